//! Decides by simulation whether new rules beat the rules of `--keep`.
//!
//! Two searches on one cluster differ in their estimates for the cells that they could not afford. Comparing estimates
//! would find a speedup where there is none, so only simulated times count here.

use std::iter;

use itertools::Itertools;

use super::{error::Error, holdout, search_result::SearchResult, task::Context};
use crate::{
    algorithms::{Call, Choice, Collective, Selector},
    evaluation::Evaluator,
    fit,
    rules::Rules,
    scoring::Comparison,
    statistics::compute_mean,
};

/// The number of random cells on which both tables are simulated: twice that of the held-out estimate.
const CELL_COUNT: usize = 48;
/// The rank count below which a cell is not reduced further to fit the budget.
const MIN_REDUCED_RANKS: u32 = 8;
/// The assumed number of peers of each rank in a kept choice, except in collectives where all ranks exchange blocks.
const TYPICAL_PEER_COUNT: u32 = 30;

/// Returns whether a fit of `result` beats the kept table by more than the margin plus the standard error of the
/// sample.
///
/// It is false without a kept table, and for non-commutative operations, which never justify replacing a table.
pub fn beats_kept_table(context: Context, result: &SearchResult, nested_rules: &Rules) -> Result<bool, Error> {
    let (Context { evaluator, options, .. }, SearchResult { task, samples, .. }) = (context, result);
    let is_audited = task.commutative && options.get_kept_table(task.collective).is_some();
    let Some(keep) = options.keep.as_ref().filter(|_| is_audited) else { return Ok(false) };
    let capabilities = &options.space.collectives[&task.collective].capabilities;
    let scope = task.build_scope(capabilities);
    let pareto_front =
        fit::compute_pareto_front(task.collective, samples, capabilities, scope, options.goal.max_rules)?;
    let new_rules = FittedSelector { fit: options.goal.select_fit(&pareto_front), choices: &samples.choices };

    let calls = holdout::sample_calls(context, result, CELL_COUNT, |call| reduce_to_budget(context, result, call));
    let points = Comparison::new(&evaluator, task.collective, &new_rules)
        .with_baseline("kept", &keep.rules)
        .with_nested_rules(nested_rules)
        .with_occupancy(task.occupancy_index)
        .with_max_exact_effort((holdout::BUDGET_SHARE * task.budget / 3.0) as u64)
        .score_points(&calls, |_| Vec::new())?;
    let log_speedups = points
        .iter()
        .filter_map(|point| Some(libm::log(point.baselines.first()?.seconds / point.seconds)))
        .filter(|log_speedup| log_speedup.is_finite())
        .collect_vec();
    Ok(compute_lower_confidence_bound(&log_speedups).is_some_and(|bound| bound > libm::log1p(keep.margin)))
}

/// Reduces the rank count of `call` in steps of a quarter until its exact simulations fit the budget of one cell.
fn reduce_to_budget(Context { evaluator, .. }: Context, result: &SearchResult, call: Call) -> Call {
    let task = result.task;
    let cell_budget = holdout::BUDGET_SHARE * task.budget / holdout::CELL_COUNT as f64;
    let is_affordable = |call: &Call| {
        let candidates = result.list_promising_choices(call, holdout::CANDIDATE_COUNT);
        let candidate_effort: f32 = candidates.iter().map(|candidate| candidate.effort).sum();
        f64::from(candidate_effort) + estimate_kept_effort(task.collective, call.ranks) <= cell_budget
    };
    iter::successors(Some(call.ranks), |&ranks| (ranks > MIN_REDUCED_RANKS).then_some(ranks - ranks / 4))
        .map(|ranks| Call { bytes: call.bytes, ..evaluator.build_call(task.occupancy_index, ranks) })
        .find_or_last(is_affordable)
        .unwrap_or(call)
}

/// Returns a rough effort of simulating the kept choice, for which the surrogate may have no estimate.
fn estimate_kept_effort(collective: Collective, ranks: u32) -> f64 {
    let peer_count = if collective.moves_blocks() && !collective.has_root() { ranks } else { TYPICAL_PEER_COUNT };
    2.0 * f64::from(ranks) * f64::from(peer_count)
}

/// The rules of one task as a selector. They need not form a valid table, because they cover only the task's scope.
#[derive(Debug)]
struct FittedSelector<'a> {
    fit: &'a fit::Fit,
    choices: &'a [Choice],
}

impl Selector for FittedSelector<'_> {
    fn select(&self, collective: Collective, call: &Call) -> Choice {
        let index = fit::find_chosen_index(&self.fit.rules, self.choices, call);
        index.map_or_else(|| Choice::default_for(collective), |index| self.choices[index])
    }
}

/// Returns the mean of `values` minus its standard error, or `None` if there are none. A single outlier adds about as
/// much to the error as to the mean, so it cannot replace a table.
fn compute_lower_confidence_bound(values: &[f64]) -> Option<f64> {
    let mean = compute_mean(values.iter().copied())?;
    let sum_of_squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Some(mean - sum_of_squares.sqrt() / values.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lower_confidence_bound_subtracts_the_standard_error() {
        // The mean is 2, and the standard error is sqrt(1 + 1 + 1 + 1) / 4.
        assert_eq!(compute_lower_confidence_bound(&[1.0, 3.0, 1.0, 3.0]), Some(1.5));
        assert_eq!(compute_lower_confidence_bound(&[]), None);
    }
}
