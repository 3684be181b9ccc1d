//! The result of one search task.

use itertools::Itertools;

use super::{
    surrogate::table::{EntryIndex, EstimateTable},
    task::SearchTask,
};
use crate::{
    algorithms::{Call, Choice},
    evaluation::Timings,
    fit::Samples,
};

/// A finished trial counts as evidence for this many columns on each side, which is about two octaves of size.
const EVIDENCE_RADIUS_COLUMNS: usize = 6;

/// The cost matrix that one search task produced, and the estimates and trials behind it.
pub struct SearchResult {
    pub task: SearchTask,
    pub samples: Samples,
    pub timings: Timings,
    /// Whether simulation has shown that a new table beats the kept one by more than the margin.
    pub beats_kept_table: bool,
    table: EstimateTable,
}

/// A choice that may be the fastest in a call.
pub struct PromisingChoice {
    pub choice: Choice,
    /// The estimated effort of simulating it, in simulated messages.
    pub effort: f32,
}

impl SearchResult {
    /// Collects the outputs of a task. `samples` has the same choices as `table`, in the same order.
    pub fn new(task: SearchTask, table: EstimateTable, samples: Samples, timings: Timings) -> Self {
        Self { task, samples, timings, beats_kept_table: false, table }
    }

    /// Returns the largest rank count on which a choice was simulated to completion near the size of `call`, or 0.
    pub fn find_max_simulated_ranks(&self, choice_index: usize, call: &Call) -> u32 {
        let grid = &self.table.grid;
        let (_, column) = grid.find_nearest_cell(call);
        let is_simulated = |&row: &usize| {
            grid.list_columns_around(column, EVIDENCE_RADIUS_COLUMNS)
                .filter_map(|column| self.table.outcome(EntryIndex { row, column, choice: choice_index }))
                .any(|outcome| outcome.finished_seconds().is_some())
        };
        self.table.open_rows().rev().find(is_simulated).map_or(0, |row| grid.rows[row].call.ranks)
    }

    /// Returns whether `call` is a cell of the sample grid, so that the fit has seen it.
    pub fn is_grid_cell(&self, call: &Call) -> bool {
        self.table.grid.find_cell(call).is_some()
    }

    /// Returns the `count` choices with the lowest optimistic time in the cell nearest to `call`, best first.
    pub fn list_promising_choices(&self, call: &Call, count: usize) -> Vec<PromisingChoice> {
        let (row, column) = self.table.grid.find_nearest_cell(call);
        let mut estimates = self.table.distinct(row, column).collect_vec();
        estimates.sort_by(|(_, a), (_, b)| (a.seconds / (1.0 + a.spread)).total_cmp(&(b.seconds / (1.0 + b.spread))));
        let best_estimates = estimates.into_iter().take(count);
        best_estimates
            .map(|(index, estimate)| PromisingChoice {
                choice: self.table.choices[index],
                effort: libm::exp2f(estimate.log_effort),
            })
            .collect()
    }
}
