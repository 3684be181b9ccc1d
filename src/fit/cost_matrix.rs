//! The objective of the fit: the cost of each choice in each cell.
//!
//! A choice's cost is `weight × (loss + 2 × max(loss - 0.07, 0))`, and a table's cost is the sum over its cells. Cells
//! and choices are identified by their indices in [`Samples`].

use itertools::Itertools;

use super::samples::{SampleCell, Samples};
use crate::algorithms::Choice;

/// Loss above this threshold is penalised, since users notice one slow call before many slightly slow ones. It lies
/// below [`BAD_LOSS`](super::BAD_LOSS) to leave a margin for calls between the samples.
const PENALTY_THRESHOLD: f32 = 0.07;

/// The additional cost per unit of loss above [`PENALTY_THRESHOLD`].
const PENALTY_SLOPE: f32 = 2.0;

/// Losses are clamped to this, so that every timed choice costs less than [`UNTIMED_COST`].
const MAX_LOSS: f32 = 100.0;

/// The cost of a choice in a cell that has no time for it. It exceeds the cost of any table in all other cells.
const UNTIMED_COST: f32 = 1e4;

/// A choice, and the fallback that runs where its requirements fail. Both are equal if it needs no guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GuardedCandidate {
    pub primary: usize,
    pub fallback: usize,
}

impl GuardedCandidate {
    /// Returns the list of choices for a rule.
    pub fn to_choices(self, samples: &Samples) -> Vec<Choice> {
        [samples.choices[self.primary], samples.choices[self.fallback]].into_iter().dedup().collect()
    }
}

/// The costs by cell and choice; `None` where the choice's requirements fail.
pub struct CostMatrix(Vec<Vec<Option<f32>>>);

impl CostMatrix {
    pub fn new(samples: &Samples) -> Self {
        Self(samples.cells.iter().map(|cell| compute_cell_costs(&samples.choices, cell)).collect())
    }

    /// Whether `choice` meets its requirements in `cell`.
    pub fn is_applicable(&self, choice: usize, cell: usize) -> bool {
        self.0[cell][choice].is_some()
    }

    pub fn get_cost(&self, candidate: GuardedCandidate, cell: usize) -> f32 {
        self.0[cell][candidate.primary].or(self.0[cell][candidate.fallback]).unwrap_or(UNTIMED_COST)
    }

    pub fn sum_costs(&self, candidate: GuardedCandidate, cells: &[usize]) -> f32 {
        cells.iter().map(|&cell| self.get_cost(candidate, cell)).sum()
    }

    /// Sorts `candidates` by their cost in `cells`. Ties keep their order.
    pub fn sort_by_cost(
        &self,
        candidates: impl Iterator<Item = GuardedCandidate>,
        cells: &[usize],
    ) -> impl Iterator<Item = GuardedCandidate> {
        let with_costs = candidates.map(|candidate| (self.sum_costs(candidate, cells), candidate));
        with_costs.sorted_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, candidate)| candidate)
    }

    /// Returns the cheapest of `choices` in `cells`, as its own fallback. `choices` must not be empty.
    pub fn find_best_unguarded(&self, choices: &[usize], cells: &[usize]) -> GuardedCandidate {
        let candidates = choices.iter().map(|&choice| GuardedCandidate { primary: choice, fallback: choice });
        self.sort_by_cost(candidates, cells).next().expect("the list of choices is not empty")
    }
}

fn compute_cell_costs(choices: &[Choice], cell: &SampleCell) -> Vec<Option<f32>> {
    let best_seconds = cell.find_best_time();
    let costs = choices.iter().zip(&cell.seconds).map(|(choice, &seconds)| {
        if seconds.is_infinite() {
            return choice.check(&cell.call).is_ok().then_some(UNTIMED_COST);
        }
        let loss = (seconds / best_seconds - 1.0).min(MAX_LOSS);
        Some(cell.weight * (loss + PENALTY_SLOPE * (loss - PENALTY_THRESHOLD).max(0.0)))
    });
    costs.collect()
}

#[cfg(test)]
mod tests {
    use super::{super::samples::tests::build_samples, *};

    fn assert_cost(samples: &Samples, primary: usize, fallback: usize, expected: f32) {
        let cost = CostMatrix::new(samples).get_cost(GuardedCandidate { primary, fallback }, 0);
        assert!((cost - expected).abs() < 1e-6, "got {cost}, expected {expected}");
    }

    /// At weight 0.5, a loss of 5% costs 0.5 × 0.05, and a loss of 50% costs 0.5 × (0.5 + 2 × 0.43).
    #[test]
    fn loss_above_the_threshold_costs_three_times_as_much() {
        let samples = build_samples(&[(4, 8, 0.5, [2.0, 2.1, 3.0])]);
        assert_cost(&samples, 0, 0, 0.0);
        assert_cost(&samples, 1, 1, 0.025);
        assert_cost(&samples, 2, 2, 0.68);
    }

    /// `pair` does not apply to 3 ranks, so its fallback's loss of 5% counts. On 4 ranks it applies and would run, so
    /// its missing time must rule it out.
    #[test]
    fn fallback_counts_only_where_requirements_fail() {
        let times = [2.0, 2.1, f32::INFINITY];
        assert_cost(&build_samples(&[(3, 8, 1.0, times)]), 2, 1, 0.05);
        assert_cost(&build_samples(&[(4, 8, 1.0, times)]), 2, 1, UNTIMED_COST);
    }
}
