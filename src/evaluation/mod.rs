//! Sources of times for the search and for scoring.
//!
//! An [`Evaluator`] turns a [`Trial`] into an outcome. [`Scenarios::create_evaluator`] returns the one that simulates,
//! and decorators wrap it: [`CorrectedEvaluator`] applies measured times, and [`CachedEvaluator`] reuses outcomes from
//! disk. This module does not know which trials are worth running, nor what is done with their times.

mod affordable;
mod bounded;
mod cache_files;
mod cached;
mod corrected;
mod evaluator;
mod measured_cells;
mod point;
mod progress;
mod simulated;
mod timings;

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use affordable::{BULK_MAX_EXACT_EFFORT, DEFAULT_MAX_EXACT_EFFORT, RunTime, run_or_estimate, time_run};
pub use bounded::run_bounded;
pub use cached::{CachedEvaluator, run_with_cache};
pub use corrected::CorrectedEvaluator;
pub use evaluator::{
    Evaluator, MeasuredTrial, Method, NestedSelector, NodeOccupancy, Stress, Trial, evaluate_in_parallel,
};
pub use measured_cells::{list_residuals, time_cell};
pub use point::PointEvaluator;
pub use progress::Progress;
pub use simulated::Scenarios;
pub use timings::{Timings, TrialRecord};

use crate::{platform, simulator};

/// The seed of all random draws unless `--seed` gives another.
pub const DEFAULT_SEED: u64 = 1;

/// A failure to evaluate a trial.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The simulator rejected or could not finish a run.
    #[error(transparent)]
    Simulator(#[from] simulator::Error),
    /// The platform has no route between two placed hosts, or a placement is invalid.
    #[error(transparent)]
    Platform(#[from] platform::Error),
    /// The results directory cannot be read or written.
    #[error("cannot {action} {}: {cause}; check --results", path.display())]
    Cache {
        /// What failed, such as `write to the results directory`.
        action: &'static str,
        /// The file or directory of the failed operation.
        path: PathBuf,
        /// The message of the operating system or of the Parquet writer.
        cause: String,
    },
    /// The trial belongs to another shard, which has not stored its outcome yet.
    #[error("the results directory lacks a trial that belongs to another shard")]
    NotCached,
}

/// Locks `mutex` even if it is poisoned. No lock in this module guards an invariant that a panic could break.
fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
