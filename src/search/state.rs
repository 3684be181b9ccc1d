//! The mutable state of one search task: its estimates, its budget and its log of trials.

use itertools::Itertools;

use super::{
    error::Error,
    grid::{GridRequirements, SampleGrid},
    surrogate::{
        acquisition::set_up_effort,
        table::{EntryIndex, EstimateTable},
    },
    task::{Context, SearchTask},
};
use crate::{
    algorithms::{Call, Choice},
    evaluation::{Evaluator, MeasuredTrial, Method, NestedSelector, Timings, Trial, TrialRecord, evaluate_in_parallel},
    rules::Rules,
    scoring::Ranges,
    simulator::{Limits, Outcome},
};

/// A request to evaluate one entry of the estimate table.
#[derive(Clone, Copy)]
pub struct TrialRequest {
    pub entry: EntryIndex,
    pub limits: Limits,
}

/// Everything that the stages of one search task read and update.
pub struct SearchState<'a> {
    pub task: SearchTask,
    pub context: Context<'a>,
    pub table: EstimateTable,
    /// The effort that has been granted and not spent, in simulated messages. An overrun makes it negative.
    pub remaining_budget: f64,
    /// The trials of the task's candidates that have a measured time.
    pub measured_trials: Vec<MeasuredTrial>,
    pub timings: Timings,
    nested: NestedSelector<'a>,
}

impl<'a> SearchState<'a> {
    /// Lays out the sample grid for `choices` within `ranges`. No row is open, and no budget is granted.
    pub fn new(
        task: SearchTask,
        context: Context<'a>,
        choices: Vec<Choice>,
        ranges: Ranges,
        nested_rules: &'a Rules,
    ) -> Self {
        let Context { evaluator, options, .. } = context;
        let mut measured_trials = evaluator.list_measured_trials(task.collective, task.occupancy_index);
        measured_trials.retain(|trial| options.space.collectives[&task.collective].choices.contains(&trial.choice));

        let occupancy = &evaluator.occupancies()[task.occupancy_index];
        let mut requirements = GridRequirements::new(occupancy, ranges, evaluator.list_size_breakpoints(), &choices);
        requirements.add_measured_calls(measured_trials.iter().map(|trial| trial.call));
        if let Some(table) = options.get_kept_table(task.collective) {
            requirements.add_table_thresholds(table);
        }
        let build_call =
            |ranks| Call { commutative: task.commutative, ..evaluator.build_call(task.occupancy_index, ranks) };
        Self {
            task,
            context,
            table: EstimateTable::new(SampleGrid::new(task.collective, ranges, requirements, build_call), choices),
            remaining_budget: 0.0,
            measured_trials,
            timings: Timings::default(),
            nested: NestedSelector::new(nested_rules),
        }
    }

    /// Grants the fraction `budget_share` of the task's budget, and reports it as progress.
    pub fn add_budget(&mut self, budget_share: f64) {
        self.remaining_budget += budget_share * self.task.budget;
        self.context.progress.advance(self.task.collective, (budget_share * self.task.budget) as u64);
    }

    /// Returns a full simulation without stress at the task's occupancy.
    pub fn build_trial(&self, choice: Choice, call: Call, limits: Limits) -> Trial {
        Trial { occupancy_index: self.task.occupancy_index, stress: None, choice, call, limits, method: Method::Exact }
    }

    /// Evaluates `trials`, charges them to the budget and logs them. The estimates do not change.
    pub fn run_trials(&mut self, trials: &[Trial]) -> Result<Vec<Outcome>, Error> {
        let outcomes = evaluate_in_parallel(&self.context.evaluator, trials, &self.nested)?;
        for (&trial, &outcome) in trials.iter().zip(&outcomes) {
            self.remaining_budget -= (outcome.effort + set_up_effort(trial.call.ranks)) as f64;
            self.timings.push(TrialRecord { trial, outcome });
        }
        Ok(outcomes)
    }

    /// Simulates entries of the table, and updates all estimates.
    pub fn simulate_entries(&mut self, requests: &[TrialRequest]) -> Result<(), Error> {
        self.evaluate_entries(requests, false)
    }

    /// Computes lower bounds for entries of the table, and updates all estimates.
    pub fn bound_entries(&mut self, requests: &[TrialRequest]) -> Result<(), Error> {
        self.evaluate_entries(requests, true)
    }

    fn evaluate_entries(&mut self, requests: &[TrialRequest], is_lower_bound: bool) -> Result<(), Error> {
        let build_trial = |&TrialRequest { entry, limits }: &TrialRequest| {
            let call = self.table.grid.build_call(entry.row, entry.column);
            let method = if is_lower_bound { Method::LowerBound } else { Method::Exact };
            Trial { method, ..self.build_trial(self.table.choices[entry.choice], call, limits) }
        };
        let outcomes = self.run_trials(&requests.iter().map(build_trial).collect_vec())?;
        for (request, outcome) in requests.iter().zip(outcomes) {
            self.table.record(request.entry, outcome);
        }
        self.table.refresh();
        Ok(())
    }
}
