//! Refines size parameters, such as a pipeline's segment, to values between those of the parameter table.

use std::{cell::RefCell, cmp::Reverse, collections::BTreeMap};

use argmin::{
    core::{CostFunction, Executor},
    solver::goldensectionsearch::GoldenSectionSearch,
};
use itertools::Itertools;

use super::{error::Error, state::SearchState};
use crate::{
    algorithms::{Call, Choice, MAX_ELEMENT_SIZE, Parameter},
    simulator::Limits,
};

/// The number of winning choices that are refined.
const MAX_REFINED_CHOICES: usize = 4;
/// The relative time that a new value must save to become a candidate. It is above the default `--max-loss`.
const MIN_GAIN: f64 = 0.015;
/// The iterations of golden-section search. Three narrow the interval to a quarter, near the rounding step.
const GOLDEN_SECTION_ITERATIONS: u64 = 3;
/// The largest estimated effort of a cell that is used, as a fraction of the task's budget.
const MAX_TRIAL_BUDGET_SHARE: f64 = 0.001;
/// A trial is stopped at this multiple of that effort. Halving the segment doubles the messages.
const COST_LIMIT_FACTOR: f64 = 4.0;
/// Values are rounded to multiples of the original value divided by this, so that they stay readable.
const ROUNDING_STEPS: u64 = 8;

/// Returns new choices that beat the winners of `row`. The choices that win the most cells are refined, each at the
/// median size of its wins.
pub fn refine_winners(state: &mut SearchState, row: usize) -> Result<Vec<Choice>, Error> {
    let table = &state.table;
    let max_log_effort = libm::log2(MAX_TRIAL_BUDGET_SHARE * state.task.budget);
    let mut wins_by_choice = BTreeMap::<Choice, Vec<Call>>::new();
    for column in 0..table.grid.rows[row].column_count {
        let winner = table.distinct(row, column).min_by(|(_, a), (_, b)| a.seconds.total_cmp(&b.seconds));
        if let Some((choice_index, estimate)) = winner
            && f64::from(estimate.log_effort) < max_log_effort
        {
            wins_by_choice.entry(table.choices[choice_index]).or_default().push(table.grid.build_call(row, column));
        }
    }
    let mut problems = Vec::new();
    for (choice, calls) in wins_by_choice.into_iter().sorted_by_key(|(_, calls)| Reverse(calls.len())) {
        if let Some((parameter, bytes)) = choice.parameters().find(|(parameter, _)| parameter.is_bytes()) {
            problems.push(RefinementProblem {
                choice,
                parameter,
                initial_bytes: bytes.into(),
                call: calls[calls.len() / 2],
            });
        }
    }
    let mut new_choices = Vec::new();
    for problem in problems.iter().take(MAX_REFINED_CHOICES) {
        new_choices.extend(problem.minimize_time(state)?);
    }
    Ok(new_choices.into_iter().unique().filter(|choice| !state.table.choices.contains(choice)).collect())
}

/// The time of one choice in one call, as a function of one size parameter.
struct RefinementProblem {
    choice: Choice,
    parameter: Parameter,
    /// The value of `parameter` in `choice`.
    initial_bytes: u64,
    call: Call,
}

impl RefinementProblem {
    /// Returns the fastest variant within a factor of 2 of the initial value, if it saves [`MIN_GAIN`].
    ///
    /// The time is smooth in the parameter except at the model's size breakpoints. So it tries the last size below each
    /// breakpoint that is a whole number of elements of any size, and then a golden-section search.
    fn minimize_time(&self, state: &mut SearchState) -> Result<Option<Choice>, Error> {
        let range = self.initial_bytes / 2..self.initial_bytes * 2;
        let alignment = u64::from(MAX_ELEMENT_SIZE);
        let breakpoints = state.table.grid.size_breakpoints.iter().filter(|breakpoint| range.contains(breakpoint));
        let sizes_below_breakpoints =
            breakpoints.map(|breakpoint| breakpoint.saturating_sub(1) / alignment * alignment).collect_vec();
        let objective = Objective { problem: self, state: RefCell::new(state), evaluated: RefCell::default() };
        let initial_seconds = objective.time_value(self.initial_bytes)?;
        for bytes in sizes_below_breakpoints {
            objective.time_value(bytes)?;
        }
        let result = GoldenSectionSearch::new(range.start as f64, range.end as f64).and_then(|solver| {
            Executor::new(&objective, solver)
                .configure(|state| state.param(self.initial_bytes as f64).max_iters(GOLDEN_SECTION_ITERATIONS))
                .run()
        });
        // An error of the solver itself, such as an empty range, only means that it found nothing.
        if let Some(error) = result.err().and_then(|error| error.downcast::<Error>().ok()) {
            return Err(error);
        }
        let fastest = objective.evaluated.take().into_iter().min_by(|(_, a), (_, b)| a.total_cmp(b));
        Ok(fastest.filter(|&(_, seconds)| seconds < initial_seconds * (1.0 - MIN_GAIN)).map(|(choice, _)| choice))
    }
}

/// The cost function for argmin, which calls it through a shared reference.
struct Objective<'a, 'state> {
    problem: &'a RefinementProblem,
    state: RefCell<&'a mut SearchState<'state>>,
    /// Each variant that was simulated, with its time in seconds.
    evaluated: RefCell<Vec<(Choice, f64)>>,
}

impl Objective<'_, '_> {
    /// Returns the time in seconds with the parameter set to `bytes`, or `f64::MAX` if that is invalid or too
    /// expensive.
    fn time_value(&self, bytes: u64) -> Result<f64, Error> {
        let RefinementProblem { choice, parameter, call, .. } = *self.problem;
        let Ok(variant) = choice.with(parameter, bytes.try_into().unwrap_or(u32::MAX)) else { return Ok(f64::MAX) };
        if let Some(&(_, seconds)) = self.evaluated.borrow().iter().find(|(choice, _)| *choice == variant) {
            return Ok(seconds);
        }
        let mut state = self.state.borrow_mut();
        let effort = (COST_LIMIT_FACTOR * MAX_TRIAL_BUDGET_SHARE * state.task.budget) as u64;
        let trial = state.build_trial(variant, call, Limits { effort, ..Limits::NONE });
        let seconds = state.run_trials(&[trial])?[0].finished_seconds().unwrap_or(f64::MAX);
        self.evaluated.borrow_mut().push((variant, seconds));
        Ok(seconds)
    }
}

impl CostFunction for &Objective<'_, '_> {
    type Param = f64;
    type Output = f64;

    fn cost(&self, bytes: &f64) -> Result<f64, argmin::core::Error> {
        let step = (self.problem.initial_bytes / ROUNDING_STEPS).max(1);
        Ok(self.time_value((*bytes as u64 + step / 2) / step * step)?)
    }
}
