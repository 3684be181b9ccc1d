//! The input of the fit, and the loss of rules on it.

use crate::{
    algorithms::{Call, Choice},
    rules::Rule,
    statistics::{compute_weighted_mean, compute_weighted_mean_log},
};

/// A cell whose loss exceeds this counts towards [`Loss::bad_share`].
pub const BAD_LOSS: f64 = 0.1;

/// The times of the choices of one collective, for calls that differ in ranks and bytes.
#[derive(Clone, Debug)]
pub struct Samples {
    pub choices: Vec<Choice>,
    /// Must not be empty.
    pub cells: Vec<SampleCell>,
    /// Sizes in bytes at which times are discontinuous, such as protocol thresholds. A size threshold between two
    /// samples is placed on a breakpoint if one lies between them.
    pub size_breakpoints: Vec<u64>,
}

/// The times of all choices for one call.
#[derive(Clone, Debug)]
pub struct SampleCell {
    pub call: Call,
    /// The fraction of all calls that this cell represents.
    pub weight: f32,
    /// Indexed like [`Samples::choices`]. A value is infinite where the choice is no candidate, and at least one is
    /// finite. Values may be estimates and may include penalties: the fit treats them as costs.
    pub seconds: Vec<f32>,
}

impl SampleCell {
    pub fn find_best_time(&self) -> f32 {
        self.seconds.iter().copied().fold(f32::INFINITY, f32::min)
    }
}

/// The loss `t / t_best - 1` of a table, aggregated over weighted cells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loss {
    /// The geometric mean of `t / t_best`, minus 1.
    pub mean: f64,
    /// The fraction of the weight in cells whose loss exceeds [`BAD_LOSS`].
    pub bad_share: f64,
}

impl Samples {
    /// Replaces the cells of each rank count, which must be adjacent, by one cell. Its times are the weighted geometric
    /// means over the sizes, in `f32` like the times themselves.
    pub(crate) fn merge_sizes(&mut self) {
        let merge_row = |row: &[SampleCell]| {
            let weight = row.iter().map(|cell| cell.weight).sum();
            let sum_logs =
                |choice: usize| row.iter().map(|cell| cell.weight * libm::logf(cell.seconds[choice])).sum::<f32>();
            let seconds = (0..self.choices.len()).map(|choice| libm::expf(sum_logs(choice) / weight)).collect();
            SampleCell { call: row[0].call, weight, seconds }
        };
        self.cells = self.cells.chunk_by(|a, b| a.call.ranks == b.call.ranks).map(merge_row).collect();
    }

    /// Returns the loss of `rules`, or `None` if they select a choice that has no time in some cell.
    pub fn compute_loss(&self, rules: &[Rule]) -> Option<Loss> {
        let choice_indices: Option<Vec<_>> =
            self.cells.iter().map(|cell| find_chosen_index(rules, &self.choices, &cell.call)).collect();
        Some(self.compute_loss_of_choices(&choice_indices?)).filter(|loss| loss.mean.is_finite())
    }

    /// Returns the loss of using the choice `choice_indices[i]` in cell `i`.
    pub(super) fn compute_loss_of_choices(&self, choice_indices: &[usize]) -> Loss {
        let mut weighted_ratios = Vec::with_capacity(self.cells.len());
        for (cell, &choice) in self.cells.iter().zip(choice_indices) {
            weighted_ratios.push((f64::from(cell.seconds[choice] / cell.find_best_time()), f64::from(cell.weight)));
        }
        let is_bad = weighted_ratios.iter().map(|&(ratio, weight)| (f64::from(ratio > 1.0 + BAD_LOSS), weight));
        let bad_share = compute_weighted_mean(is_bad).unwrap_or(f64::NAN);
        Loss { mean: compute_weighted_mean_log(weighted_ratios).map_or(f64::NAN, libm::expm1), bad_share }
    }
}

/// Returns the index of the first rule that matches `call`.
pub(super) fn find_rule_index(rules: &[Rule], call: &Call) -> Option<usize> {
    rules.iter().position(|rule| rule.when.matches(call))
}

/// Returns the index in `choices` of the choice that `rules` select for `call`.
pub fn find_chosen_index(rules: &[Rule], choices: &[Choice], call: &Call) -> Option<usize> {
    let selected = rules[find_rule_index(rules, call)?].choices.iter().find(|choice| choice.check(call).is_ok())?;
    choices.iter().position(|choice| choice == selected)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::algorithms::Collective;

    /// Builds samples of allgather `ring`, `NTSLR` and `pair` from (ranks, bytes, weight, times). `pair` requires a
    /// power of two of ranks.
    pub fn build_samples(cells: &[(u32, u64, f32, [f32; 3])]) -> Samples {
        let choices = ["ring", "NTSLR", "pair"].map(|name| Choice::parse(Collective::Allgather, name).unwrap());
        let cells = cells.iter().map(|&(ranks, bytes, weight, seconds)| SampleCell {
            call: Call::new(ranks, bytes),
            weight,
            seconds: seconds.into(),
        });
        Samples { choices: choices.into(), cells: cells.collect(), size_breakpoints: Vec::new() }
    }

    /// The ratios are 1 with weight 3 and 16 with weight 1: (1³ × 16)^(1/4) = 2, and a quarter of the weight is bad.
    #[test]
    fn loss_is_the_weighted_geometric_mean_ratio_minus_one() {
        let samples = build_samples(&[(4, 8, 3.0, [1.0, 2.0, 2.0]), (4, 16, 1.0, [32.0, 2.0, 4.0])]);
        let loss = samples.compute_loss_of_choices(&[0, 0]);
        assert!((loss.mean - 1.0).abs() < 1e-12, "{loss:?}");
        assert_eq!(loss.bad_share, 0.25);
    }

    /// With equal weights, sqrt(1 × 4) = 2 and sqrt(2 × 8) = 4. The cell of 8 ranks stays separate.
    #[test]
    fn merging_sizes_takes_geometric_means_per_rank_count() {
        let mut samples =
            build_samples(&[(4, 8, 1.0, [1.0, 2.0, 1.0]), (4, 16, 1.0, [4.0, 8.0, 1.0]), (8, 8, 1.0, [1.0; 3])]);
        samples.merge_sizes();
        let [merged, _] = &samples.cells[..] else { panic!("expected 2 cells, got {:?}", samples.cells) };
        assert_eq!(merged.weight, 2.0);
        assert!((merged.seconds[0] - 2.0).abs() < 1e-5 && (merged.seconds[1] - 4.0).abs() < 1e-5, "{merged:?}");
    }
}
