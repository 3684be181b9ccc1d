//! The placement of a threshold between two sampled values.

use std::ops::RangeInclusive;

use argmin::{
    core::{CostFunction, Executor, State},
    solver::brent::BrentRoot,
};
use itertools::Itertools;

use super::samples::{SampleCell, Samples, find_chosen_index};
use crate::{
    rules::{Quantity, Rule},
    statistics::compute_weighted_mean,
};

/// A threshold may move from the crossover to a rounder size as long as the slower choice loses less than this there.
const ROUNDING_TOLERANCE: f64 = 0.005;

/// If the time ratio of two choices changes by more than this between adjacent sampled sizes, one of them probably has
/// a discontinuity there, and linear interpolation would misplace the crossover.
const MAX_SMOOTH_CHANGE: f64 = 0.12;

/// The root finder stops at this precision in bytes, or after this many iterations.
const ROOT_TOLERANCE_BYTES: f64 = 0.5;
const MAX_ROOT_ITERATIONS: u64 = 30;

/// Returns the number in `range` with the most trailing zero bits.
fn find_roundest(range: RangeInclusive<u64>) -> u64 {
    let (first, last) = range.into_inner();
    let differing_bits = (first.saturating_sub(1) ^ last).checked_ilog2().unwrap_or(0);
    last >> differing_bits << differing_bits
}

/// The sampled values of one quantity, grouped into bins. A threshold can only lie between two bins.
pub struct BinnedAxis<'a> {
    pub quantity: Quantity,
    /// The range of sampled values in each bin, ascending.
    bins: Vec<RangeInclusive<u64>>,
    /// Preferred thresholds.
    breakpoints: &'a [u64],
}

impl<'a> BinnedAxis<'a> {
    pub fn new(quantity: Quantity, samples: &'a Samples) -> Self {
        // Almost every cell has a distinct total or per-rank size. Keeping three leading bits gives four bins per octave.
        let compute_bin_key = |&value: &u64| match quantity {
            Quantity::TotalBytes | Quantity::BytesPerRank => {
                let dropped_bits = value.max(4).ilog2() - 2;
                value >> dropped_bits << dropped_bits
            }
            _ => value,
        };
        let values = samples.cells.iter().map(|cell| quantity.evaluate(&cell.call)).sorted().collect_vec();
        let bins =
            values.chunk_by(|a, b| compute_bin_key(a) == compute_bin_key(b)).map(|bin| bin[0]..=bin[bin.len() - 1]);
        Self {
            quantity,
            bins: bins.collect(),
            breakpoints: if quantity == Quantity::Bytes { &samples.size_breakpoints } else { &[] },
        }
    }

    pub fn count_bins(&self) -> usize {
        self.bins.len()
    }

    pub fn find_bin(&self, cell: &SampleCell) -> usize {
        self.bins.partition_point(|bin| *bin.end() < self.quantity.evaluate(&cell.call))
    }

    /// Returns a threshold above all values of `lower_bin` and not above any of `upper_bin`: the roundest breakpoint
    /// in that range, or else the roundest number.
    pub fn choose_threshold(&self, lower_bin: usize, upper_bin: usize) -> u64 {
        let gap = self.bins[lower_bin].end() + 1..=*self.bins[upper_bin].start();
        let breakpoints = self.breakpoints.iter().copied().filter(|breakpoint| gap.contains(breakpoint));
        breakpoints.max_by_key(|breakpoint| breakpoint.trailing_zeros()).unwrap_or_else(|| find_roundest(gap))
    }
}

/// Moves each threshold in bytes to the roundest size at which the choices on its two sides are about equally fast.
/// A threshold stays if it is on a breakpoint, or if it would pass another threshold.
pub fn move_to_crossovers(rules: &mut [Rule], samples: &Samples) {
    let thresholds = rules.iter().filter_map(|rule| rule.when.bytes.max.checked_add(1)).unique().collect_vec();
    for old in thresholds.into_iter().filter(|threshold| !samples.size_breakpoints.contains(threshold)) {
        let Some(new) = Crossover::new(old, rules, samples).and_then(|crossover| crossover.find_threshold()) else {
            continue;
        };
        // Rules store inclusive maxima, which are thresholds minus 1.
        let passed_maxima = old.min(new) - 1..old.max(new);
        if rules.iter().map(|rule| rule.when.bytes.max).any(|max| max != old - 1 && passed_maxima.contains(&max)) {
            continue;
        }
        for rule in rules.iter_mut().filter(|rule| rule.when.bytes.max == old - 1) {
            rule.when.bytes.max = new - 1;
        }
    }
}

/// The times of the choices on the two sides of a threshold, at the nearest sampled size on each side.
struct Crossover {
    /// The two sampled sizes, in bytes.
    sizes: [f64; 2],
    /// One for each rank count at which the threshold changes the choice.
    rows: Vec<CrossoverRow>,
}

/// The times for one rank count, in seconds at the two [`Crossover::sizes`].
struct CrossoverRow {
    weight: f64,
    /// Of the choice below the threshold.
    lower_choice_seconds: [f64; 2],
    /// Of the choice from the threshold on.
    upper_choice_seconds: [f64; 2],
}

impl CrossoverRow {
    /// Returns `None` unless `rules` select two different sampled choices in the two cells.
    fn new(cells: [&SampleCell; 2], rules: &[Rule], samples: &Samples) -> Option<Self> {
        let [lower_choice, upper_choice] = cells.map(|cell| find_chosen_index(rules, &samples.choices, &cell.call));
        let get_times = |choice: usize| cells.map(|cell| f64::from(cell.seconds[choice]));
        (lower_choice != upper_choice).then_some(Self {
            weight: f64::from(cells[0].weight),
            lower_choice_seconds: get_times(lower_choice?),
            upper_choice_seconds: get_times(upper_choice?),
        })
    }
}

impl Crossover {
    /// Returns `None` if one side of `threshold` has no sample.
    fn new(threshold: u64, rules: &[Rule], samples: &Samples) -> Option<Self> {
        let sizes = samples.cells.iter().map(|cell| cell.call.bytes);
        let lower_size = sizes.clone().filter(|&size| size < threshold).max()?;
        let upper_size = sizes.filter(|&size| size >= threshold).min()?;
        let mut rows = Vec::new();
        for lower in samples.cells.iter().filter(|cell| cell.call.bytes == lower_size) {
            let upper =
                samples.cells.iter().find(|cell| cell.call.bytes == upper_size && cell.call.ranks == lower.call.ranks);
            rows.extend(upper.and_then(|upper| CrossoverRow::new([lower, upper], rules, samples)));
        }
        Some(Self { sizes: [lower_size as f64, upper_size as f64], rows })
    }

    /// Returns the mean of `t_lower_choice / t_upper_choice - 1` at `size`, with times linear in bytes. It is NaN if
    /// there are no rows.
    fn interpolate_loss(&self, size: f64) -> f64 {
        let fraction = (size - self.sizes[0]) / (self.sizes[1] - self.sizes[0]);
        let interpolate = |[lower, upper]: [f64; 2]| lower + fraction * (upper - lower);
        let losses = self.rows.iter().map(|row| {
            (interpolate(row.lower_choice_seconds) / interpolate(row.upper_choice_seconds) - 1.0, row.weight)
        });
        compute_weighted_mean(losses).unwrap_or(f64::NAN)
    }

    /// Returns the roundest size at which the loss is within [`ROUNDING_TOLERANCE`] of 0, if it crosses 0 smoothly.
    fn find_threshold(&self) -> Option<u64> {
        let [lower_loss, upper_loss] = self.sizes.map(|size| self.interpolate_loss(size));
        if !(lower_loss < 0.0 && 0.0 < upper_loss && upper_loss - lower_loss < MAX_SMOOTH_CHANGE) {
            return None;
        }
        let first = self.find_size_with_loss(-ROUNDING_TOLERANCE).unwrap_or(self.sizes[0]) as u64 + 1;
        let last = self.find_size_with_loss(ROUNDING_TOLERANCE).unwrap_or(self.sizes[1]) as u64;
        (first <= last).then(|| find_roundest(first..=last))
    }

    /// Solves `interpolate_loss(size) = target_loss` by Brent's method. Returns `None` if the sizes bracket no root.
    fn find_size_with_loss(&self, target_loss: f64) -> Option<f64> {
        let solver = BrentRoot::new(self.sizes[0], self.sizes[1], ROOT_TOLERANCE_BYTES);
        let executor = Executor::new(LossResidual { crossover: self, target_loss }, solver);
        executor.configure(|state| state.max_iters(MAX_ROOT_ITERATIONS)).run().ok()?.state.get_best_param().copied()
    }
}

/// The function whose root [`Crossover::find_size_with_loss`] finds.
struct LossResidual<'a> {
    crossover: &'a Crossover,
    target_loss: f64,
}

impl CostFunction for LossResidual<'_> {
    type Param = f64;
    type Output = f64;

    fn cost(&self, size: &f64) -> Result<f64, argmin::core::Error> {
        Ok(self.crossover.interpolate_loss(*size) - self.target_loss)
    }
}

#[cfg(test)]
mod tests {
    use super::{super::samples::tests::build_samples, *};

    #[test]
    fn roundest_number_has_the_most_trailing_zeros() {
        for (first, last) in (1..70).flat_map(|first| (first..70).map(move |last| (first, last))) {
            assert_eq!(Some(find_roundest(first..=last)), (first..=last).max_by_key(|n: &u64| n.trailing_zeros()));
        }
    }

    /// Between samples of 100 B and 1,000 B, the roundest number is 512. Of the breakpoints, only 300 lies there.
    #[test]
    fn threshold_prefers_a_breakpoint_to_a_round_number() {
        let mut samples = build_samples(&[(4, 100, 1.0, [1.0; 3]), (4, 1000, 1.0, [1.0; 3])]);
        assert_eq!(BinnedAxis::new(Quantity::Bytes, &samples).choose_threshold(0, 1), 512);
        samples.size_breakpoints = vec![64, 300, 1024];
        assert_eq!(BinnedAxis::new(Quantity::Bytes, &samples).choose_threshold(0, 1), 300);
    }

    /// From 1,000 B to 2,000 B the loss rises linearly from -2% to 8%, or 1% per 100 B. It is within 0.5% of 0 from
    /// 1,150 B to 1,250 B, where 1,152 = 9 × 128 is the roundest size. A rise to 20% counts as a discontinuity.
    #[test]
    fn threshold_moves_to_the_roundest_size_near_a_smooth_crossover() {
        let find_threshold = |upper_size_seconds: f64| {
            let row = CrossoverRow {
                weight: 1.0,
                lower_choice_seconds: [0.98, upper_size_seconds],
                upper_choice_seconds: [1.0; 2],
            };
            Crossover { sizes: [1000.0, 2000.0], rows: vec![row] }.find_threshold()
        };
        assert_eq!(find_threshold(1.08), Some(1152));
        assert_eq!(find_threshold(1.2), None);
    }
}
