//! The sweeps of many choices, run in parallel within one memory limit for all threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::{
    Counterexample, Coverage, Sweep, VerificationError,
    limits::{ExceededLimit, MAX_MEMORY_BYTES},
};
use crate::algorithms::Choice;

/// The number of cases in which a choice was proved correct, or its first counterexample.
pub type ChoiceResult = Result<u64, Box<Counterexample>>;

/// A [`Sweep`] for every combination of a choice and a number of ranks.
#[derive(Clone, Copy, Debug)]
pub struct SweepBatch<'a> {
    /// The choices to verify.
    pub choices: &'a [Choice],
    /// The numbers of ranks.
    pub rank_counts: &'a [u32],
    /// See [`Sweep::bytes`].
    pub bytes: &'a [u64],
    /// See [`Sweep::coverage`].
    pub coverage: Coverage,
}

impl SweepBatch<'_> {
    /// Returns one result for each choice, or the case of the first choice that exceeds a limit of the verifier.
    ///
    /// Each thread gets an equal share of the memory limit. A choice that needs more runs again afterwards, alone and
    /// with the whole limit, so the result does not depend on the number of threads.
    pub fn run(&self) -> Result<Vec<ChoiceResult>, Box<Counterexample>> {
        let thread_count = rayon::current_num_threads().min(self.choices.len()).max(1);
        let memory_share_bytes = MAX_MEMORY_BYTES / thread_count as u64;
        let first_refused_index = AtomicUsize::new(usize::MAX);
        let run_in_parallel = |(index, &choice): (usize, &Choice)| {
            if index > first_refused_index.load(Ordering::Relaxed) {
                return None;
            }
            let result = self.run_choice(choice, memory_share_bytes);
            match get_exceeded_limit(&result) {
                Some(ExceededLimit::Memory(limit_bytes)) if limit_bytes < MAX_MEMORY_BYTES => return None,
                Some(_) => _ = first_refused_index.fetch_min(index, Ordering::Relaxed),
                None => {}
            }
            Some(result)
        };
        let parallel_results: Vec<_> = self.choices.par_iter().enumerate().map(run_in_parallel).collect();

        let mut results = Vec::new();
        for (&choice, parallel_result) in self.choices.iter().zip(parallel_results) {
            let result = parallel_result.unwrap_or_else(|| self.run_choice(choice, MAX_MEMORY_BYTES));
            if get_exceeded_limit(&result).is_some() {
                return result.map(|_| results);
            }
            results.push(result);
        }
        Ok(results)
    }

    fn run_choice(&self, choice: Choice, memory_limit_bytes: u64) -> ChoiceResult {
        let Self { bytes, coverage, .. } = *self;
        self.rank_counts
            .iter()
            .map(|&ranks| Sweep { choice, ranks, bytes, coverage }.run_within(memory_limit_bytes))
            .sum()
    }
}

fn get_exceeded_limit(result: &ChoiceResult) -> Option<ExceededLimit> {
    match result.as_ref().err()?.error {
        VerificationError::LimitExceeded(limit) => Some(limit),
        _ => None,
    }
}
