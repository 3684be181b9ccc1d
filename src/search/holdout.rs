//! A cheap estimate of the score: a few cells that the fit never saw, each against the most promising candidates.

use itertools::Itertools;

use super::{error::Error, search_result::SearchResult, task::Context};
use crate::{
    algorithms::Call,
    evaluation::Evaluator,
    rules::Rules,
    scoring::{Comparison, RandomPoint, ScoreStatistics, sample_random_points},
};

/// The effort of the exact simulations, as a fraction of its task's budget and in addition to it.
pub const BUDGET_SHARE: f64 = 0.2;
/// The number of cells, and of candidates in each.
pub const CELL_COUNT: usize = 24;
pub const CANDIDATE_COUNT: usize = 4;
/// The cost of an estimate grows with its ranks, and the budget does not keep up. Above this rank count, multiplied by
/// an effort above 1, the number of cells therefore falls in proportion, down to [`MIN_CELL_COUNT`].
const MAX_RANKS_FOR_ALL_CELLS: f64 = 2048.0;
const MIN_CELL_COUNT: usize = 6;
/// The runs of one cell that share its budget: the candidates, the rules and three baselines.
const RUNS_PER_CELL: usize = CANDIDATE_COUNT + 4;

/// Scores `rules` on held-out cells of the task of `result`, drawn from all its rank counts. All nested calls obey
/// `rules`, as they will in a job.
///
/// Excluded choices compete too, so that the loss shows what an exclusion costs.
pub fn estimate_loss(context: Context, result: &SearchResult, rules: &Rules) -> Result<ScoreStatistics, Error> {
    let (Context { evaluator, options, progress }, task) = (context, result.task);
    let excluded_choices = &options.space.collectives[&task.collective].excluded;
    let list_candidates = |call: &Call| {
        let promising = result.list_promising_choices(call, CANDIDATE_COUNT).into_iter().map(|entry| entry.choice);
        let mut candidates = promising.filter(|&choice| options.space.is_candidate(choice, call)).collect_vec();
        candidates.extend(excluded_choices.iter().filter(|&&choice| options.space.is_candidate(choice, call)));
        candidates
    };
    let max_ranks = options.ranges.get_max_ranks(&evaluator.occupancies()[task.occupancy_index]);
    let calls = sample_calls(context, result, compute_cell_count(max_ranks, options.effort), |call| call);
    let budget = BUDGET_SHARE * task.budget;
    let points = Comparison::new(&evaluator, task.collective, rules)
        .with_baselines(&options.space.baselines)
        .with_max_exact_effort(budget as u64 / (CELL_COUNT * RUNS_PER_CELL) as u64)
        .score_points(&calls, list_candidates)?;
    progress.advance(task.collective, budget as u64);
    Ok(ScoreStatistics::compute(&points))
}

fn compute_cell_count(max_ranks: u32, effort: f64) -> usize {
    let share = MAX_RANKS_FOR_ALL_CELLS * effort.max(1.0) / f64::from(max_ranks);
    ((share * CELL_COUNT as f64) as usize).clamp(MIN_CELL_COUNT, CELL_COUNT)
}

/// Returns up to `count` distinct random calls, each passed through `adjust_call`, that are not cells of the sample grid.
pub fn sample_calls(
    Context { evaluator, options, .. }: Context,
    result: &SearchResult,
    count: usize,
    adjust_call: impl Fn(Call) -> Call,
) -> Vec<Call> {
    let task = result.task;
    let build_call = |RandomPoint { ranks, bytes }| Call { bytes, ..evaluator.build_call(task.occupancy_index, ranks) };
    let max_ranks = options.ranges.get_max_ranks(&evaluator.occupancies()[task.occupancy_index]);
    // The inverted seed keeps these cells independent of those that `score` draws with the same seed.
    let points = sample_random_points(task.collective, options.ranges, max_ranks, !options.seed).take(2 * count);
    let (grid_calls, held_out_calls): (Vec<_>, Vec<_>) =
        points.map(build_call).map(adjust_call).unique().partition(|call| result.is_grid_cell(call));
    // On a small machine, every rank count of a barrier is in the grid.
    let mut calls = if held_out_calls.is_empty() { grid_calls } else { held_out_calls };
    calls.truncate(count);
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cell_count_falls_with_the_ranks_unless_the_effort_rises() {
        let cases = [(2048, 0.01), (4096, 1.0), (4096, 2.0), (65536, 1.0)];
        assert_eq!(cases.map(|(max_ranks, effort)| compute_cell_count(max_ranks, effort)), [24, 12, 24, 6]);
    }
}
