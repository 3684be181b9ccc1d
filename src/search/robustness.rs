//! Breaks near ties in favour of the choice that stays fast when a job differs from the one that was tuned for.

use itertools::Itertools;

use super::{
    error::Error,
    grid::RankClass,
    state::SearchState,
    surrogate::table::{EntryIndex, EstimateTable},
};
use crate::{
    evaluation::{Stress, Trial},
    simulator::{Limits, Outcome},
};

/// Choices whose time is within this fraction of the best are tied. It is twice the default `--max-loss`.
const TIE_TOLERANCE: f32 = 0.02;
/// The largest number of tied choices that are simulated in one cell.
const MAX_TIED_CHOICES: usize = 4;
/// One column of each group of this many is simulated under stress, and its penalties apply to the whole group.
const COLUMN_GROUP_SIZE: usize = 4;
/// The penalty of a choice is its mean loss under stress multiplied by this weight, up to [`MAX_PENALTY`].
const STRESS_LOSS_WEIGHT: f32 = 0.2;
/// The largest loss without stress that robustness may cost: half the default `--max-loss`.
const MAX_PENALTY: f32 = 0.005;
/// A stressed run is stopped after the base effort plus this multiple of its estimated effort.
const COST_LIMIT_FACTOR: u64 = 10;
const BASE_COST_LIMIT: u64 = 10_000;

/// The fractions that are added to the times of the choices before fitting.
#[derive(Default)]
pub struct RobustnessPenalties {
    /// Indexed by column group, and then by choice.
    by_column_group: Vec<Vec<f32>>,
}

impl RobustnessPenalties {
    /// Returns the penalty of a choice in a column, or 0 if that column was not simulated under stress.
    pub fn get(&self, column: usize, choice_index: usize) -> f32 {
        self.by_column_group.get(column / COLUMN_GROUP_SIZE).map_or(0.0, |penalties| penalties[choice_index])
    }
}

/// A choice that is tied for the best time in a cell.
struct TiedChoice {
    choice_index: usize,
    /// The estimated effort of simulating it, in simulated messages.
    effort: f32,
}

/// Simulates the tied choices under every stress, in the largest irregular anchor row that the budget allows.
pub fn measure_penalties(state: &mut SearchState) -> Result<RobustnessPenalties, Error> {
    let Some(row) = find_largest_affordable_row(state) else { return Ok(RobustnessPenalties::default()) };
    let mut by_column_group = Vec::new();
    for column in list_stressed_columns(&state.table, row) {
        by_column_group.push(measure_cell_penalties(state, row, column)?);
    }
    Ok(RobustnessPenalties { by_column_group })
}

fn find_largest_affordable_row(state: &SearchState) -> Option<usize> {
    let table = &state.table;
    let stress_count = Stress::list_for(state.task.collective).count() as f32;
    let is_affordable = |&row: &usize| {
        let tied =
            list_stressed_columns(table, row).into_iter().flat_map(|column| list_tied_choices(table, row, column));
        f64::from(stress_count * tied.map(|tied| tied.effort).sum::<f32>()) < state.remaining_budget
    };
    table.open_rows().rev().filter(|&row| table.grid.rows[row].is_anchor_of(RankClass::Irregular)).find(is_affordable)
}

/// Returns the middle column of each column group of `row`.
fn list_stressed_columns(table: &EstimateTable, row: usize) -> Vec<usize> {
    let column_count = table.grid.rows[row].column_count;
    let group_starts = (0..column_count).step_by(COLUMN_GROUP_SIZE);
    group_starts.map(|start| (start + COLUMN_GROUP_SIZE / 2).min(column_count - 1)).collect()
}

/// Returns the choices that tie for the best time in a cell, or none if one choice wins clearly.
fn list_tied_choices(table: &EstimateTable, row: usize, column: usize) -> Vec<TiedChoice> {
    let max_seconds = table.best(row)[column].seconds * (1.0 + TIE_TOLERANCE);
    let mut tied = table.distinct(row, column).filter(|(_, estimate)| estimate.seconds <= max_seconds).collect_vec();
    if tied.len() < 2 {
        return Vec::new();
    }
    tied.sort_by(|(_, a), (_, b)| a.seconds.total_cmp(&b.seconds));
    tied.into_iter()
        .take(MAX_TIED_CHOICES)
        .map(|(choice_index, estimate)| TiedChoice { choice_index, effort: libm::exp2f(estimate.log_effort) })
        .collect()
}

/// Returns the penalty of every choice in one cell. A choice that is not tied gets the largest penalty of those that
/// are.
fn measure_cell_penalties(state: &mut SearchState, row: usize, column: usize) -> Result<Vec<f32>, Error> {
    let tied_choices = list_tied_choices(&state.table, row, column);
    let call = state.table.grid.build_call(row, column);
    let stresses = Stress::list_for(state.task.collective).collect_vec();
    let mut trials = Vec::new();
    for (&stress, tied) in stresses.iter().cartesian_product(&tied_choices) {
        let effort = BASE_COST_LIMIT.saturating_add(COST_LIMIT_FACTOR.saturating_mul(tied.effort as u64));
        let trial = state.build_trial(state.table.choices[tied.choice_index], call, Limits { effort, ..Limits::NONE });
        trials.push(Trial { stress: Some(stress), ..trial });
    }
    let sensitivities = compute_sensitivities(&state.run_trials(&trials)?, tied_choices.len());
    let max_sensitivity = sensitivities.iter().copied().fold(0.0, f32::max);
    let compute_penalty = |choice| {
        let representative = state.table.twin(EntryIndex { row, column, choice });
        let tied_index = tied_choices.iter().position(|tied| Some(tied.choice_index) == representative);
        let sensitivity = tied_index.map_or(max_sensitivity, |index| sensitivities[index]);
        (STRESS_LOSS_WEIGHT * sensitivity / stresses.len() as f32).min(MAX_PENALTY)
    };
    Ok((0..state.table.choices.len()).map(compute_penalty).collect())
}

/// Returns the sum of each choice's losses over the stresses. `outcomes` holds `choice_count` outcomes for each stress.
/// A stress under which any run was stopped is skipped.
fn compute_sensitivities(outcomes: &[Outcome], choice_count: usize) -> Vec<f32> {
    let mut sensitivities = vec![0.0; choice_count];
    for stress_outcomes in outcomes.chunks(choice_count.max(1)) {
        let times = stress_outcomes.iter().map(|&outcome| Some(outcome.finished_seconds()? as f32));
        let Some(times) = times.collect::<Option<Vec<_>>>() else { continue };
        let best_seconds = times.iter().copied().fold(f32::MAX, f32::min).max(f32::MIN_POSITIVE);
        for (sensitivity, seconds) in sensitivities.iter_mut().zip(times) {
            *sensitivity += (seconds / best_seconds - 1.0).max(0.0);
        }
    }
    sensitivities
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulator::Status;

    #[test]
    fn sensitivity_sums_losses_and_skips_stresses_with_a_stopped_run() {
        let ends = [1.0, 1.5, 4.0, 2.0, 9.0].map(Status::Finished).into_iter().chain([Status::CostLimitExceeded]);
        let outcomes = ends.map(|end| Outcome { status: end, message_count: 0, effort: 0 }).collect_vec();
        // The first choice loses 100% under the second stress, and the second choice 50% under the first.
        assert_eq!(compute_sensitivities(&outcomes, 2), [1.0, 0.5]);
    }
}
