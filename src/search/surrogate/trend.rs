//! What a choice probably takes in one row, going by other rows.

use itertools::Itertools;

use super::time_estimate::{TimeEstimate, disagreement, mix};
use crate::search::grid::{Column, SampleGrid, SizeScaling};

/// The uncertainty of a choice that nothing is known about.
const BLIND_SPREAD: f32 = 0.6;
/// The uncertainty that a doubling of the ranks adds to a trend, and the uncertainty of a rank count between two anchor
/// rows.
const DOUBLING_SPREAD: f32 = 0.1;
const BETWEEN_SPREAD: f32 = 0.09;
/// The uncertainty that a prediction from another rank class has on top of its own.
const FOREIGN_SPREAD: f32 = 0.15;
/// At this uncertainty a choice's own trend counts half.
const FADED_SPREAD: f32 = 0.6;

/// The estimates of a choice in another row.
#[derive(Clone, Copy)]
pub struct AnchorRow<'a> {
    pub ranks: f32,
    pub estimates: &'a [TimeEstimate],
}

pub struct AnchorRows<'a> {
    /// One to three, the nearest first.
    pub below: Vec<AnchorRow<'a>>,
    pub above: Option<AnchorRow<'a>>,
}

/// `usual_growth` is that of the best times, in a doubling of the ranks.
pub fn prior(
    grid: &SampleGrid,
    ranks: f32,
    AnchorRows { below, above }: &AnchorRows,
    usual_growth: &[f32],
) -> Vec<TimeEstimate> {
    let anchors = above.map_or_else(|| below.clone(), |above| vec![above, below[0]]);
    let is_slanted = matches!(anchors[..], [upper, lower, ..] if follows_slant(grid, lower, upper));
    let slanted = anchors.iter().filter(|_| is_slanted).map(|&anchor| slanted(grid, anchor, ranks)).collect_vec();
    let aligned = anchors
        .iter()
        .enumerate()
        .map(|(index, anchor)| AnchorRow {
            ranks: anchor.ranks,
            estimates: slanted.get(index).map_or(anchor.estimates, Vec::as_slice),
        })
        .collect_vec();
    match above {
        Some(_) => interpolated(aligned[1], aligned[0], ranks),
        None => extrapolated(below[0], &aligned, ranks, usual_growth),
    }
}

/// Moves towards another rank class's prediction, as far as that is the surer even with the uncertainty of being
/// foreign.
pub fn with_hearsay(own: &[TimeEstimate], foreign: &[TimeEstimate]) -> Vec<TimeEstimate> {
    let weighed = |(own, foreign): (&TimeEstimate, &TimeEstimate)| {
        let foreign = TimeEstimate { spread: foreign.spread + FOREIGN_SPREAD, ..*foreign };
        let (own_fourth, foreign_fourth) = (own.spread.powi(4), foreign.spread.powi(4));
        own.towards(foreign, own_fourth / (own_fourth + foreign_fourth))
    };
    own.iter().zip(foreign).map(weighed).collect()
}

/// For a choice that no smaller row has: a little slower than the best, in the hope of being tried.
pub fn blind(best: &[f32], ranks: f32) -> Vec<TimeEstimate> {
    let log_effort = libm::log2f(ranks * ranks * 4.0);
    best.iter()
        .map(|best| TimeEstimate { seconds: best * 1.2, spread: BLIND_SPREAD, log_effort, surprise: 0.0 })
        .collect()
}

/// Whether a choice's steps move with the ranks, as when a ring's chunks pass one of the model's size breakpoints. Then
/// one anchor row is more nearly a multiple of the other along the slant than size by size.
fn follows_slant(grid: &SampleGrid, lower: AnchorRow, upper: AnchorRow) -> bool {
    let steps = |lower: &[TimeEstimate]| -> f32 {
        let ratios = (0..lower.len()).map(|column| upper.estimates[column].seconds / lower[column].seconds);
        ratios.tuple_windows().map(|(a, b)| disagreement(a, b).powi(2)).sum()
    };
    let straight = steps(lower.estimates);
    straight > 0.02 && steps(&slanted(grid, lower, upper.ranks)) < 0.8 * straight
}

/// An anchor row's estimates, each at the size that has the messages of that column on other ranks.
fn slanted(SampleGrid { columns, size_scaling, .. }: &SampleGrid, anchor: AnchorRow, ranks: f32) -> Vec<TimeEstimate> {
    let scale = match size_scaling {
        SizeScaling::TotalBytes => ranks / anchor.ranks,
        SizeScaling::BytesPerRank => anchor.ranks / ranks,
    };
    let (size, mut above) = (|column: usize| columns[column].bytes as f32, 1);
    let at_scale = |column: &Column| {
        let bytes = column.bytes as f32 * scale;
        while above + 1 < columns.len() && size(above) < bytes {
            above += 1;
        }
        let (a, b) = (anchor.estimates[above - 1], anchor.estimates[above]);
        match (bytes - size(above - 1)) / (size(above) - size(above - 1)) {
            along @ ..=1.0 => a.towards(b, along.max(0.0)),
            _ => TimeEstimate { seconds: b.seconds * bytes / size(above), ..b },
        }
    };
    columns.iter().map(at_scale).collect()
}

fn interpolated(below: AnchorRow, above: AnchorRow, ranks: f32) -> Vec<TimeEstimate> {
    let along = (ranks - below.ranks) / (above.ranks - below.ranks);
    let between = |(a, &b): (&TimeEstimate, &TimeEstimate)| {
        let mixed = a.towards(b, along);
        TimeEstimate { spread: mixed.spread + BETWEEN_SPREAD + 0.4 * mixed.surprise, ..mixed }
    };
    below.estimates.iter().zip(above.estimates).map(between).collect()
}

/// Continues the trend of up to three anchor rows, the nearest first. A trend that no trial has confirmed for a while
/// fades into the usual one, and the further it departs from that the less it is trusted: so a choice that once fell
/// behind gets tried again.
fn extrapolated(nearest: AnchorRow, aligned: &[AnchorRow], ranks: f32, usual: &[f32]) -> Vec<TimeEstimate> {
    let (stride, doublings) = (ranks / nearest.ranks - 1.0, libm::log2f(ranks / nearest.ranks));
    let [last, earlier] = [0, 1].map(|index| aligned.get(index..index + 2).map(|pair| growth(pair[1], pair[0])));
    let continued = |(column, estimate): (usize, &TimeEstimate)| {
        let (growth, uncertainty) = match (&last, &earlier) {
            (Some(last), Some(earlier)) => (next_growth(earlier[column], last[column]), DOUBLING_SPREAD),
            (Some(last), None) => (last[column], 2.0 * DOUBLING_SPREAD),
            _ => (usual[column], 3.0 * DOUBLING_SPREAD),
        };
        let if_own = estimate.seconds * (1.0 + (growth - 1.0) * stride);
        let if_usual = nearest.estimates[column].seconds * (1.0 + (usual[column] - 1.0) * stride);
        let faded = estimate.spread.powi(2) / (estimate.spread.powi(2) + FADED_SPREAD.powi(2));
        let effort_power =
            aligned.get(1).map_or(1.5, |before| estimate.log_effort - before.estimates[column].log_effort);
        let uncertainty =
            (uncertainty + 0.2 * estimate.surprise) * doublings.max(0.5) + 0.3 * disagreement(if_own, if_usual);
        TimeEstimate {
            seconds: 1.0 / mix(1.0 / if_own, 1.0 / if_usual, faded),
            spread: estimate.spread + uncertainty,
            log_effort: estimate.log_effort + mix(effort_power.clamp(1.0, 2.5), 1.5, faded) * doublings,
            surprise: estimate.surprise,
        }
    };
    aligned[0].estimates.iter().enumerate().map(continued).collect()
}

/// By what factor times grow when the ranks double. Neighbouring sizes are averaged, because the model's size
/// breakpoints move with the ranks for some algorithms, and a step is no trend.
pub fn growth(from: AnchorRow, to: AnchorRow) -> Vec<f32> {
    let stride = to.ranks / from.ranks - 1.0;
    let ratios = Vec::from_iter(from.estimates.iter().zip(to.estimates).map(|(from, to)| to.seconds / from.seconds));
    let smoothed = |column: usize| {
        let window = &ratios[column.saturating_sub(2)..ratios.len().min(column + 3)];
        let ratio = window.iter().sum::<f32>() / window.len() as f32;
        (1.0 + (ratio - 1.0) / stride).clamp(1.0, 4.0)
    };
    (0..ratios.len()).map(smoothed).collect()
}

/// The time that a doubling adds stays the same under a + b log P, and doubles under a + b P. This is exact for
/// both, and for a power of P above the first.
fn next_growth(earlier: f32, last: f32) -> f32 {
    let added_ratio = (last - 1.0) * earlier / (earlier - 1.0).max(1e-3);
    1.0 + added_ratio.clamp(1.0, last.max(2.0)) * (1.0 - 1.0 / last)
}
