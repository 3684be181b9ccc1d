//! The columns of the sample grid: the sizes that are simulated.

use std::iter;

use itertools::Itertools;

use super::requirements::GridRequirements;
use crate::rules::Interval;

/// Octaves that start below `2^FINE_OCTAVE_EXPONENT` bytes have two intervals, and larger ones three. The time of a
/// small message is mostly latency, and changes little with its size.
const FINE_OCTAVE_EXPONENT: u32 = 6;
/// A round edge is dropped if a breakpoint lies within `1 / BREAKPOINT_CLEARANCE_DIVISOR` of it.
const BREAKPOINT_CLEARANCE_DIVISOR: u64 = 12;
/// Two edges are merged if they differ by less than `1 / EDGE_MERGE_DIVISOR`.
const EDGE_MERGE_DIVISOR: u64 = 50;
/// The distance in octaves that crossing one breakpoint adds to [`Column::position`].
const BREAKPOINT_DISTANCE: f32 = 0.5;

/// One size that is simulated, and the interval of sizes that it represents.
#[derive(Clone, Debug)]
pub struct Column {
    /// The size that is simulated.
    pub bytes: u64,
    /// The smallest size of the interval.
    pub min_bytes: u64,
    /// The largest size of the interval.
    pub max_bytes: u64,
    /// The width of the interval in octaves, divided among the columns that share it.
    pub weight: f32,
    /// The distance from the smallest size in octaves, plus a step at each breakpoint. The surrogate uses differences
    /// of positions as the dissimilarity of two columns.
    pub position: f32,
    /// The number of size breakpoints up to `bytes`.
    pub breakpoints_below: usize,
}

/// Returns the columns for `byte_range`, whose minimum is the size of one element.
///
/// Each interval between two edges gets its measured sizes, or else its geometric midpoint. Round sizes would be biased
/// samples: they leave a pipeline no tail, and lie on the model's breakpoints.
pub fn build_columns(byte_range: Interval, requirements: &GridRequirements) -> Vec<Column> {
    let Interval { min: element_size, max: max_bytes } = byte_range;
    if max_bytes <= element_size {
        let bytes = element_size;
        return vec![Column {
            bytes,
            min_bytes: bytes,
            max_bytes: bytes,
            weight: 1.0,
            position: 0.0,
            breakpoints_below: 0,
        }];
    }
    let breakpoints = &requirements.size_breakpoints;
    let measured_sizes = requirements.measured_calls.iter().map(|call| call.bytes).sorted().dedup().collect_vec();
    let mut columns = Vec::new();
    for (start, end) in list_edges(byte_range, breakpoints).into_iter().tuple_windows() {
        // Only the last interval includes its end.
        let interval = start..end + u64::from(end == max_bytes);
        let mut sizes = measured_sizes.iter().copied().filter(|bytes| interval.contains(bytes)).collect_vec();
        if sizes.is_empty() {
            let midpoint = libm::sqrt(start as f64 * end as f64) as u64;
            sizes.push((midpoint / element_size * element_size).max(start));
        }
        for &bytes in &sizes {
            let breakpoints_below = breakpoints.iter().filter(|&&breakpoint| breakpoint <= bytes).count();
            columns.push(Column {
                bytes,
                min_bytes: start,
                max_bytes: end - element_size,
                weight: count_octaves(start, end) / sizes.len() as f32,
                position: count_octaves(element_size, bytes) + BREAKPOINT_DISTANCE * breakpoints_below as f32,
                breakpoints_below,
            });
        }
    }
    columns
}

/// Returns the edges of the intervals in ascending order: the ends of `byte_range`, the breakpoints, and round sizes.
fn list_edges(byte_range: Interval, breakpoints: &[u64]) -> Vec<u64> {
    let Interval { min: element_size, max: max_bytes } = byte_range;
    let mut round_sizes = Vec::new();
    for exponent in 0..=max_bytes.ilog2() {
        let quarters: &[u128] = if exponent < FINE_OCTAVE_EXPONENT { &[4, 6] } else { &[4, 5, 6] };
        round_sizes.extend(quarters.iter().map(|quarters| ((quarters << exponent) / 4) as u64));
    }
    round_sizes.retain(|&size| {
        breakpoints.iter().all(|&breakpoint| size.abs_diff(breakpoint) >= size / BREAKPOINT_CLEARANCE_DIVISOR)
    });
    let inner_edges = iter::chain(&round_sizes, breakpoints)
        .map(|&edge| edge.min(max_bytes).next_multiple_of(element_size))
        .filter(|&edge| element_size < edge && edge < max_bytes)
        .sorted();
    let edges = iter::once(element_size).chain(inner_edges).chain([max_bytes]);
    edges.dedup_by(|&a, &b| a == b || a.abs_diff(b) < a / EDGE_MERGE_DIVISOR).collect()
}

fn count_octaves(start_bytes: u64, end_bytes: u64) -> f32 {
    libm::log2(end_bytes as f64 / start_bytes as f64) as f32
}
