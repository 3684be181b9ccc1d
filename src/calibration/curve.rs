//! The one-way time of a message as a piecewise linear function of its size, with one piece per protocol.

use std::ops::Range;

use itertools::Itertools;
use libm::{exp, log};

use super::regression::{Prior, Regression, Residual};
use crate::{platform::AffineCost, statistics::compute_median};

/// The relative standard deviation of a ping-pong's time between runs.
pub const PING_PONG_NOISE: f64 = 0.03;
/// The size from which bandwidth dominates the time on any cluster: 10 us at 100 Gb/s.
pub const MIN_BULK_BYTES: u64 = 128 << 10;
/// The maximum number of points that are segmented. Segmentation takes cubic time, and benchmarks have about 25 sizes.
pub const MAX_SEGMENTED_POINTS: usize = 64;
/// The reduction in negative log-likelihood that a further piece must achieve. Akaike's criterion would charge 3.
const PIECE_PENALTY: f64 = 2.5;
/// The size up to which latency dominates the time on any cluster: 0.08 us at 100 Gb/s.
pub const MAX_SHORT_BYTES: u64 = 1024;
/// The sizes between two adjacent points are unmeasured if the points differ in size by more than this factor.
const MAX_INTERPOLATED_RATIO: u64 = 16;
/// A point determines the time of sizes up to this multiple of its own.
const MAX_EXTRAPOLATED_RATIO: u64 = 4;
/// The smallest rendezvous threshold that is detected. Steps below it come from inlining data in the adapter.
const MIN_RENDEZVOUS_BYTES: u64 = 1024;
/// The ratio of a piece's intercept to the latency that indicates a handshake. An extra round trip would give 3.
const MIN_RENDEZVOUS_LATENCY_RATIO: f64 = 1.8;

/// The measured time at one size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SizeTime {
    pub bytes: u64,
    pub seconds: f64,
}

/// The line that applies from `min_bytes` up to the next piece.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub min_bytes: u64,
    pub line: AffineCost,
}

#[derive(Clone, Debug)]
pub struct Curve {
    /// In ascending order of size. The first starts at 0 bytes.
    pub pieces: Vec<Piece>,
}

/// A line with the negative log-likelihood of the points that it was fitted to.
struct LineFit {
    line: AffineCost,
    loss: f64,
}

/// The best pieces for a prefix of the points, with their loss including [`PIECE_PENALTY`].
#[derive(Default)]
struct Segmentation {
    pieces: Vec<Piece>,
    loss: f64,
}

impl Curve {
    pub fn find_piece_index(&self, bytes: u64) -> usize {
        self.pieces.partition_point(|piece| piece.min_bytes <= bytes) - 1
    }

    pub fn get_line(&self, bytes: u64) -> AffineCost {
        self.pieces[self.find_piece_index(bytes)].line
    }

    pub fn compute_seconds(&self, bytes: u64) -> f64 {
        self.get_line(bytes).evaluate(bytes)
    }

    /// Returns the time of an empty message, in seconds.
    pub fn get_latency(&self) -> f64 {
        self.pieces[0].line.seconds
    }

    /// Returns the slope for the largest messages.
    pub fn get_bulk_seconds_per_byte(&self) -> f64 {
        self.get_line(u64::MAX).seconds_per_byte
    }

    /// Returns this curve with all intercepts and all slopes multiplied by the given factors.
    pub fn scale(&self, intercept_factor: f64, slope_factor: f64) -> Self {
        let mut scaled = self.clone();
        for Piece { line, .. } in &mut scaled.pieces {
            line.seconds *= intercept_factor;
            line.seconds_per_byte *= slope_factor;
        }
        scaled
    }

    /// Fits a curve to `points`. They must be sorted by size, and there must be at least one.
    ///
    /// Unmeasured sizes keep the pieces of `self`. Their intercepts follow the latency only if a short message was
    /// measured, and their slopes follow the bandwidth only if a bulk message was.
    pub fn fit_to(&self, points: &[SizeTime]) -> Self {
        let (first, last) = (points[0], points[points.len() - 1]);
        let (has_latency, has_bandwidth) = (first.bytes <= MAX_SHORT_BYTES, last.bytes >= MIN_BULK_BYTES);
        let intercept_factor = if has_latency {
            first.seconds / self.compute_seconds(first.bytes)
        } else {
            // A larger message gives only an upper bound on the latency.
            (first.seconds / self.get_line(first.bytes).seconds).min(1.0)
        };
        let slope_factor = if has_bandwidth {
            let line = self.get_line(last.bytes);
            let transfer_seconds = (last.seconds - intercept_factor * line.seconds).max(0.1 * last.seconds);
            transfer_seconds / (line.seconds_per_byte * last.bytes as f64)
        } else {
            1.0
        };
        let prior = self.scale(intercept_factor, slope_factor);

        // A new bandwidth changes the link's part of each slope, and not the part that copies take.
        let mut curve = self.scale(intercept_factor, 1.0);
        for Piece { line, .. } in &mut curve.pieces {
            line.seconds_per_byte += (slope_factor - 1.0) * line.seconds_per_byte.min(self.get_bulk_seconds_per_byte());
        }
        let is_adjacent = |lower: &SizeTime, upper: &SizeTime| {
            upper.bytes <= MAX_INTERPOLATED_RATIO * lower.bytes.max(MAX_SHORT_BYTES / MAX_INTERPOLATED_RATIO)
        };
        let mut min_start = 0;
        for series in points.chunk_by(is_adjacent) {
            let (series_first, series_last) = (series[0], series[series.len() - 1]);
            let start = match series_first.bytes {
                0..=MAX_SHORT_BYTES => 0,
                bytes => curve.pieces[curve.find_piece_index(bytes)].min_bytes.max(min_start),
            };
            let mut pieces = prior.segment_points(series);
            pieces[0].min_bytes = start;
            min_start = MAX_EXTRAPOLATED_RATIO * series_last.bytes.max(1);
            if !(has_bandwidth && series_last == last) {
                pieces.extend(curve.list_pieces_from(min_start, series_last.seconds));
            }
            curve.pieces.retain(|piece| piece.min_bytes < start);
            curve.pieces.extend(pieces);
        }
        curve
    }

    /// Returns the pieces from `min_bytes` up, with intercepts raised so that no time is below `min_seconds`.
    fn list_pieces_from(&self, min_bytes: u64, min_seconds: f64) -> Vec<Piece> {
        let mut pieces = self.pieces[self.find_piece_index(min_bytes)..].to_vec();
        pieces[0].min_bytes = min_bytes;
        for Piece { min_bytes, line } in &mut pieces {
            line.seconds += (min_seconds - line.evaluate(*min_bytes)).max(0.0);
        }
        pieces
    }

    /// Fits pieces to `points` by segmented regression. `self` is the prior for what the points do not determine, such
    /// as the exact size of a breakpoint or the slope for small messages.
    fn segment_points(&self, points: &[SizeTime]) -> Vec<Piece> {
        let points = points.iter().copied().step_by(points.len().div_ceil(MAX_SEGMENTED_POINTS)).collect_vec();
        let (min_intercept, noise) = (0.5 * self.get_latency(), estimate_noise(&points));

        // Dynamic programming: `best[count]` is the optimal segmentation of the first `count` points.
        let mut best = vec![Segmentation::default()];
        for end in 1..=points.len() {
            let candidates = (0..end).map(|start| {
                let segment = &points[start..end];
                let fit = fit_line(segment, self.get_line(segment[segment.len() / 2].bytes), min_intercept, noise);
                (start, LineFit { loss: best[start].loss + fit.loss + PIECE_PENALTY, ..fit })
            });
            let (start, LineFit { line, loss }) =
                candidates.min_by(|(_, a), (_, b)| a.loss.total_cmp(&b.loss)).expect("`end` is at least 1");
            let min_bytes = if start == 0 { 0 } else { self.find_breakpoint(points[start - 1], points[start]) };
            best.push(Segmentation { pieces: [&best[start].pieces[..], &[Piece { min_bytes, line }]].concat(), loss });
        }
        best.swap_remove(points.len()).pieces
    }

    /// Returns this curve's last breakpoint between two adjacent points, or else the size of the upper point.
    fn find_breakpoint(&self, lower: SizeTime, upper: SizeTime) -> u64 {
        let mut breakpoints = self.pieces.iter().map(|piece| piece.min_bytes);
        breakpoints.rfind(|&bytes| lower.bytes < bytes && bytes <= upper.bytes).unwrap_or(upper.bytes)
    }

    /// Returns the size at which the rendezvous protocol starts, if its handshake is visible in an intercept, and if
    /// `points` include a short message and sizes on both sides of that threshold.
    pub fn find_rendezvous_threshold(&self, points: &[SizeTime]) -> Option<u64> {
        let min_intercept = MIN_RENDEZVOUS_LATENCY_RATIO * self.get_latency();
        let mut pieces = self.pieces.iter();
        let piece =
            pieces.find(|piece| piece.min_bytes >= MIN_RENDEZVOUS_BYTES && piece.line.seconds >= min_intercept)?;
        let threshold = piece.min_bytes;
        let required_ranges = [
            0..MAX_SHORT_BYTES + 1,
            threshold / MAX_EXTRAPOLATED_RATIO..threshold,
            threshold..threshold.saturating_mul(MAX_EXTRAPOLATED_RATIO),
        ];
        let is_measured = |range: &Range<u64>| points.iter().any(|point| range.contains(&point.bytes));
        required_ranges.iter().all(is_measured).then_some(threshold)
    }
}

/// Returns the time at `bytes` on the straight line through two points, of which `lower` has the smaller size.
pub fn interpolate_seconds(lower: SizeTime, upper: SizeTime, bytes: u64) -> f64 {
    let offset = bytes as f64 - lower.bytes as f64;
    lower.seconds + (upper.seconds - lower.seconds) * offset / (upper.bytes - lower.bytes) as f64
}

/// Estimates the relative noise of `points` from their deviations from the lines between their neighbours.
///
/// It uses the median deviation, which the few protocol switches do not affect, and stays near [`PING_PONG_NOISE`].
fn estimate_noise(points: &[SizeTime]) -> f64 {
    /// The median of those deviations under Gaussian noise with a standard deviation of 1.
    const MEDIAN_DEVIATION: f64 = 0.84;
    let deviations = points
        .iter()
        .tuple_windows()
        .map(|(&previous, point, &next)| log(point.seconds / interpolate_seconds(previous, next, point.bytes)).abs());
    compute_median(deviations).map_or(PING_PONG_NOISE, |deviation| {
        (deviation / MEDIAN_DEVIATION).clamp(0.5 * PING_PONG_NOISE, 1.1 * PING_PONG_NOISE)
    })
}

/// Fits a line with an intercept above `min_intercept` to `points`, whose relative standard deviation is `noise`.
fn fit_line(points: &[SizeTime], prior_line: AffineCost, min_intercept: f64, noise: f64) -> LineFit {
    // The two parameters are the intercept's excess over `min_intercept`, and the slope.
    let priors = [Prior { offset: 0.0, deviation: 1.0 }; 2];
    let prior_excess = (prior_line.seconds - min_intercept).max(0.1 * min_intercept);
    let compute_residual = |point: &SizeTime| {
        let terms = [prior_excess, prior_line.seconds_per_byte * point.bytes as f64];
        let predicted = min_intercept + terms[0] + terms[1];
        let sensitivities = terms.map(|term| term / predicted).into();
        Residual { log_error: log(predicted / point.seconds), noise, sensitivities }
    };
    let steps = Regression { residuals: points.iter().map(compute_residual).collect(), priors: priors.into() }.solve();
    let line = AffineCost {
        seconds: min_intercept + prior_excess * exp(steps[0]),
        seconds_per_byte: prior_line.seconds_per_byte * exp(steps[1]),
    };
    // The loss is Gaussian, unlike that of the regression, so that a step in the times counts and starts a new piece.
    let data_losses =
        points.iter().map(|point| 0.5 * (log(line.evaluate(point.bytes) / point.seconds) / noise).powi(2));
    let prior_losses = priors.iter().zip(steps).map(|(prior, step)| prior.compute_negative_log_likelihood(step));
    LineFit { line, loss: data_losses.chain(prior_losses).sum() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fit_recovers_two_protocols_from_exact_times() {
        // 1 us + 0.1 ns/B, with a handshake of 4 us from 8 KiB.
        let compute_seconds = |bytes: u64| (if bytes < 8192 { 1e-6 } else { 5e-6 }) + bytes as f64 * 1e-10;
        let points =
            (0..=22).map(|exponent| SizeTime { bytes: 1 << exponent, seconds: compute_seconds(1 << exponent) });
        let points = points.collect_vec();
        let line = AffineCost { seconds: 2e-6, seconds_per_byte: 3e-10 };
        let fitted = Curve { pieces: vec![Piece { min_bytes: 0, line }] }.fit_to(&points);
        assert_eq!(fitted.pieces.iter().map(|piece| piece.min_bytes).collect_vec(), [0, 8192]);
        assert_eq!(fitted.find_rendezvous_threshold(&points), Some(8192));
        assert!(points.iter().all(|point| (fitted.compute_seconds(point.bytes) / point.seconds - 1.0).abs() < 0.01));
    }
}
