//! Selects lower bounds for estimated winners that are too expensive to simulate.
//!
//! A dense communication pattern is expensive to simulate because its flows contend for links, and contention is also
//! what extrapolation from few ranks misses. So the choices with the fewest trials are the most likely to be far slower
//! than estimated. Summing their bytes on each link costs a fraction of a simulation, and exposes most of them.

use std::{collections::BTreeMap, ops::Range};

use itertools::Itertools;

use super::{
    state::TrialRequest,
    surrogate::{
        acquisition::{NEIGHBOURS, importance},
        table::{EntryIndex, EstimateTable},
        time_estimate::TimeEstimate,
    },
};
use crate::simulator::Limits;

/// The relative uncertainty above which a winner is checked. It is reached about two doublings of ranks from a trial.
const MIN_SPREAD: f32 = 0.2;
/// The effort limit of one bound, as a fraction of the task's budget.
const BOUND_BUDGET_SHARE: f64 = 0.01;
/// The estimated effort of a simulation divided by the effort limit of a bound. Below this range the simulation itself
/// is affordable, and above it even the bound is too expensive.
const COST_RATIO_RANGE: Range<f64> = 0.5..60.0;
/// The number of bounds between two updates of the estimates.
const CHECKS_PER_ROUND: usize = 4;

/// An entry that is the estimated winner of its cell, with a large uncertainty and no trial nearby.
#[derive(Clone, Copy)]
struct UncertainWinner {
    entry: EntryIndex,
    estimate: TimeEstimate,
}

/// Returns the next bounds to compute, for the choices whose uncertain wins cover the most calls. Each is checked in
/// its most important anchor row, at the median size of those wins. `task_budget` is in simulated messages.
pub fn select_bound_checks(table: &EstimateTable, task_budget: f64) -> Vec<TrialRequest> {
    let effort_limit = BOUND_BUDGET_SHARE * task_budget;
    let mut prioritized_requests = Vec::new();
    for row in table.open_rows().filter(|&row| table.grid.rows[row].is_anchor) {
        let mut wins_by_choice = BTreeMap::<usize, Vec<UncertainWinner>>::new();
        for column in 0..table.grid.rows[row].column_count {
            if let Some(winner) = find_uncertain_winner(table, row, column, effort_limit) {
                wins_by_choice.entry(winner.entry.choice).or_default().push(winner);
            }
        }
        for wins in wins_by_choice.into_values() {
            let total_spread: f32 = wins.iter().map(|winner| winner.estimate.spread.min(1.0)).sum();
            let UncertainWinner { entry, estimate } = wins[wins.len() / 2];
            let limits = Limits { seconds: estimate.seconds.into(), effort: effort_limit as u64 };
            prioritized_requests.push((importance(&table.grid, row) * total_spread, TrialRequest { entry, limits }));
        }
    }
    prioritized_requests.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let requests = prioritized_requests.into_iter().map(|(_, request)| request);
    requests.unique_by(|request| request.entry.choice).take(CHECKS_PER_ROUND).collect()
}

fn find_uncertain_winner(
    table: &EstimateTable,
    row: usize,
    column: usize,
    effort_limit: f64,
) -> Option<UncertainWinner> {
    let (choice, estimate) =
        table.distinct(row, column).min_by(|(_, a), (_, b)| a.cautious().total_cmp(&b.cautious()))?;
    let cost_ratio = libm::exp2(estimate.log_effort.into()) / effort_limit;
    let has_trial = |column| table.outcome(EntryIndex { row, column, choice }).is_some();
    let needs_check = estimate.spread > MIN_SPREAD
        && COST_RATIO_RANGE.contains(&cost_ratio)
        && !table.grid.list_columns_around(column, NEIGHBOURS).any(has_trial);
    needs_check.then_some(UncertainWinner { entry: EntryIndex { row, column, choice }, estimate })
}
