//! The decorator that reuses outcomes from a results directory.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::{
    Error, Evaluator, MeasuredTrial, NestedSelector, NodeOccupancy, Progress, Trial,
    cache_files::{ResultCache, TrialKey},
};
use crate::{
    algorithms::{Call, Collective},
    simulator::Estimate,
};

/// An evaluator that looks each trial up in a results directory, and passes only the missing ones to another evaluator.
#[derive(Clone, Copy)]
pub struct CachedEvaluator<'a> {
    inner: &'a dyn Evaluator,
    /// `None` without a results directory: every trial then goes to `inner`.
    cache: Option<&'a ResultCache>,
    /// Whether a missing trial is an [`Error::NotCached`] instead of being evaluated.
    is_read_only: bool,
}

/// Runs `work` with `evaluator` wrapped in the cache of `results_directory`, if there is one.
///
/// New outcomes are saved even if `work` fails. Damaged cache files are reported to `progress` and ignored.
pub fn run_with_cache<T, E: From<Error>>(
    evaluator: &dyn Evaluator,
    results_directory: Option<&Path>,
    progress: &dyn Progress,
    work: impl FnOnce(CachedEvaluator) -> Result<T, E>,
) -> Result<T, E> {
    let open_cache = |directory| ResultCache::open(directory, evaluator.compute_fingerprint(), progress);
    let cache = results_directory.map(open_cache).transpose()?;
    let result = work(CachedEvaluator { inner: evaluator, cache: cache.as_ref(), is_read_only: false });
    if let Some(cache) = &cache {
        cache.save()?;
    }
    result
}

impl CachedEvaluator<'_> {
    /// Returns an evaluator that only replays cached outcomes, for work that belongs to another shard.
    pub fn into_read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }
}

impl Evaluator for CachedEvaluator<'_> {
    fn occupancies(&self) -> &[NodeOccupancy] {
        self.inner.occupancies()
    }

    fn build_call(&self, occupancy_index: usize, ranks: u32) -> Call {
        self.inner.build_call(occupancy_index, ranks)
    }

    fn list_size_breakpoints(&self) -> Vec<u64> {
        self.inner.list_size_breakpoints()
    }

    fn list_measured_trials(&self, collective: Collective, occupancy_index: usize) -> Vec<MeasuredTrial> {
        self.inner.list_measured_trials(collective, occupancy_index)
    }

    fn compute_fingerprint(&self) -> [u8; 32] {
        self.inner.compute_fingerprint()
    }

    fn evaluate(&self, trial: &Trial, nested: &NestedSelector) -> Result<Estimate, Error> {
        let Some(cache) = self.cache else { return self.inner.evaluate(trial, nested) };
        let key = compute_key(trial, nested);
        if let Some(outcome) = cache.get(key) {
            return Ok(outcome);
        }
        if self.is_read_only {
            return Err(Error::NotCached);
        }
        let outcome = self.inner.evaluate(trial, nested)?;
        cache.insert(key, trial, outcome)?;
        Ok(outcome)
    }
}

/// Hashes all fields of `trial`, and `nested` if the trial's algorithm calls other collectives.
fn compute_key(trial: &Trial, nested: &NestedSelector) -> TrialKey {
    let digest = Sha256::new_with_prefix(format!("{trial:?}"))
        .chain_update(nested.get_digest_for(trial.choice).unwrap_or_default())
        .finalize();
    u128::from_le_bytes(digest.as_chunks().0[0])
}
