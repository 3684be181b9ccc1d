//! Evaluation of many choices in one call, with each distinct schedule evaluated once.

use rustc_hash::FxHashMap;

use super::{Error, Evaluator, Method, NestedSelector, RunTime, Stress, Trial};
use crate::{
    algorithms::{Call, Choice, Schedule},
    simulator::{Estimate, Limits, Status},
};

/// Times choices in one call. Choices that send the same messages share one evaluation.
pub struct PointEvaluator<'a> {
    evaluator: &'a dyn Evaluator,
    occupancy_index: usize,
    stress: Option<Stress>,
    call: Call,
    max_exact_effort: u64,
    /// The result of the latest run of each schedule.
    known_results: FxHashMap<ScheduleKey, Estimate>,
}

/// Everything that determines the messages of a run within one call.
#[derive(PartialEq, Eq, Hash)]
struct ScheduleKey {
    schedule: Schedule,
    /// `None` if the algorithm calls no other collective.
    nested_digest: Option<[u8; 32]>,
}

impl<'a> PointEvaluator<'a> {
    /// Prepares to time `call` at the full occupancy, without stress. A run is exact up to `max_exact_effort`, and
    /// estimated beyond it.
    pub fn new(evaluator: &'a dyn Evaluator, call: Call, max_exact_effort: u64) -> Self {
        let occupancy_index = evaluator.get_full_occupancy_index();
        Self { evaluator, occupancy_index, stress: None, call, max_exact_effort, known_results: FxHashMap::default() }
    }

    /// Selects another occupancy and a stress, and forgets the times found so far.
    pub fn with_scenario(self, occupancy_index: usize, stress: Option<Stress>) -> Self {
        Self { occupancy_index, stress, known_results: FxHashMap::default(), ..self }
    }

    /// Returns whether every result so far is exact, those of stopped runs included.
    pub fn is_exact(&self) -> bool {
        self.known_results.values().all(|result| result.is_exact)
    }

    /// Returns whether even the estimate of some run exceeded a resource limit of the simulator.
    pub fn has_exceeded_resource_limit(&self) -> bool {
        self.known_results.values().any(|result| result.status == Status::CostLimitExceeded)
    }

    /// Returns the time of `choice`, or `None` if it exceeds `max_seconds` or a resource limit of the simulator.
    pub fn time_choice(
        &mut self,
        choice: Choice,
        nested: &NestedSelector,
        max_seconds: f64,
    ) -> Result<Option<RunTime>, Error> {
        let Self { occupancy_index, stress, call, .. } = *self;
        let key =
            ScheduleKey { schedule: choice.resolve_schedule(&call), nested_digest: nested.get_digest_for(choice) };
        // A run that was stopped at a lower time limit says nothing about this one.
        let is_conclusive =
            |known: &Estimate| !matches!(known.status, Status::TimeLimitExceeded(seconds) if seconds < max_seconds);
        let result = match self.known_results.get(&key).copied().filter(is_conclusive) {
            Some(result) => result,
            None => {
                let limits = Limits { seconds: max_seconds, effort: self.max_exact_effort };
                let trial = Trial { occupancy_index, stress, choice, call, limits, method: Method::ExactOrEstimate };
                let result = self.evaluator.evaluate(&trial, nested)?;
                self.known_results.insert(key, result);
                result
            }
        };
        Ok(RunTime::from_estimate(&result).filter(|time| time.seconds <= max_seconds))
    }
}
