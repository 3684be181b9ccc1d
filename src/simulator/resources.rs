//! Hard limits on the memory and the length of one simulation.
//!
//! Memory is estimated from counts that depend on the simulated call alone, so a call passes or fails on every
//! machine and thread count alike. A rank can post any number of requests without yielding, so the transport stops
//! it by unwinding the stack: [`abort_run`] starts the unwinding and [`catch_abort`] ends it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Condvar, Mutex, PoisonError},
};

use super::run::Run;
use crate::{algorithms::Parameter, units::Bytes};

/// Limit on [`MemoryUsage::estimate_bytes`]. It admits about 1.3 million ranks, 30 million posted receives, or
/// 2.8 million messages in flight between distinct hosts of a fat tree.
pub(super) const MAX_MEMORY_BYTES: u64 = 2 << 30;

/// A simulation whose estimate exceeds this needs a [`LargeRunPermit`], and frees its buffers when it ends.
pub(super) const LARGE_RUN_BYTES: u64 = 256 << 20;

/// Above this rank count, even the table of nodes (about 24 bytes per rank) is too large to keep in every simulator.
/// The ranks alone then exceed [`MAX_MEMORY_BYTES`].
const MAX_PREPARED_RANKS: u32 = 1 << 22;

/// Limit on the messages of one call. A ring allreduce on 65,536 ranks sends 8.6 billion.
pub(super) const MAX_MESSAGES: u64 = 10_000_000_000;

/// Limit on the probes of one call. It ends polling loops whose probes take little or no simulated time.
pub(super) const MAX_PROBES: u64 = 100_000_000;

/// Limit on the segments of one vector: 16 GiB in segments of 1 KiB, the smallest of the parameter grid.
const MAX_SEGMENTS: u64 = 1 << 24;

/// The limits are checked once per this many messages, which keeps the check off the hot path.
pub(super) const CHECK_INTERVAL: usize = 256;

/// The hard limit that a simulation exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResourceLimit {
    /// The ranks, outstanding messages, routes and trace need too much memory.
    #[error(
        "the simulation exceeds the memory limit of {}; use fewer ranks, fewer bytes or a larger segment",
        Bytes(MAX_MEMORY_BYTES)
    )]
    Memory,
    /// The call sends too many messages.
    #[error("the simulation exceeds the limit of {MAX_MESSAGES} messages; use fewer ranks or a larger segment")]
    Messages,
    /// The ranks poll too often.
    #[error("the simulation exceeds the limit of {MAX_PROBES} probes; reduce --skew or increase smpi/iprobe")]
    Probes,
    /// The `segment` parameter is too small for the vector.
    #[error("the simulation exceeds the limit of {MAX_SEGMENTS} segments per vector; use a larger segment")]
    Segments,
}

/// Rejects a rank count that is far beyond the memory limit. Call it before allocating anything per rank.
pub fn validate_rank_memory(ranks: u32) -> Result<(), ResourceLimit> {
    if ranks > MAX_PREPARED_RANKS { Err(ResourceLimit::Memory) } else { Ok(()) }
}

/// Rejects too many ranks, or a `segment` parameter that is too small for the vector, without simulating anything.
pub(super) fn validate_run_size(run: &Run) -> Result<(), ResourceLimit> {
    validate_rank_memory(run.call.ranks)?;
    let Some(segment_bytes) = run.choice.get(Parameter::Segment) else { return Ok(()) };
    // A reduction never splits an element.
    let element_bytes = if run.choice.collective().reduces() { run.call.element_size } else { 1 };
    let max_bytes = MAX_SEGMENTS * u64::from(segment_bytes.max(element_bytes));
    if run.call.bytes > max_bytes { Err(ResourceLimit::Segments) } else { Ok(()) }
}

/// The counts that determine the memory of a simulation.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MemoryUsage {
    pub rank_count: u64,
    /// Peak number of messages that were posted by either side and not yet waited for.
    pub peak_message_count: u64,
    /// Peak number of channels with unmatched messages.
    pub peak_queue_count: u64,
    /// Messages that were sent and have not arrived.
    pub flow_count: u64,
    /// Upper bound on the distinct paths of those messages.
    pub path_count: u64,
    /// Constraints on the longest path used so far.
    pub max_path_length: u64,
    /// Transfers recorded for a trace.
    pub transfer_count: u64,
}

impl MemoryUsage {
    /// Estimates the heap memory. Each coefficient is the size of the records named beside it, rounded up for free
    /// lists and hash tables.
    pub fn estimate_bytes(&self) -> u64 {
        // The rank's future (measured on a binomial broadcast), its state and its hash buckets.
        let ranks = self.rank_count * 1280;
        // The message and its two requests; the queue and its hash buckets.
        let matching = self.peak_message_count * 72 + self.peak_queue_count * 64;
        // The start event and the solver's variable, with one solver element per constraint.
        let flows = self.flow_count * (104 + 16 * self.max_path_length);
        // The cached path and the incremental solver's records for it.
        let paths = self.path_count * (272 + 16 * self.max_path_length);
        // The transfer, and the two entries that counting the rounds of a trace adds for it.
        let trace = self.transfer_count * 96;
        ranks + matching + flows + paths + trace
    }
}

/// Unwinds to the enclosing [`catch_abort`]. Unlike a panic, it prints nothing.
#[cold]
pub(super) fn abort_run(limit: ResourceLimit) -> ! {
    resume_unwind(Box::new(limit))
}

/// Runs `simulate`, and returns the limit if it calls [`abort_run`]. Panics propagate.
///
/// The caller must reset all state that `simulate` mutates before using it again.
pub(super) fn catch_abort<T>(simulate: impl FnOnce() -> T) -> Result<T, ResourceLimit> {
    catch_unwind(AssertUnwindSafe(simulate)).map_err(|payload| match payload.downcast() {
        Ok(limit) => *limit,
        Err(panic) => resume_unwind(panic),
    })
}

/// Permission to exceed [`LARGE_RUN_BYTES`]: a process-wide semaphore that bounds the memory of concurrent
/// simulations. It delays a simulation and never changes its result.
pub(super) struct LargeRunPermit(());

static LARGE_RUN_COUNT: Mutex<usize> = Mutex::new(0);
static LARGE_RUN_ENDED: Condvar = Condvar::new();

impl LargeRunPermit {
    /// Blocks until a permit is free. A holder waits for nothing else, so this cannot deadlock.
    pub fn acquire() -> Self {
        // With this many threads per permit, large runs take as much memory in total as small ones.
        let threads_per_permit = (MAX_MEMORY_BYTES / LARGE_RUN_BYTES) as usize;
        let permit_count = (rayon::current_num_threads() / threads_per_permit).max(1);
        let count = LARGE_RUN_COUNT.lock().unwrap_or_else(PoisonError::into_inner);
        *LARGE_RUN_ENDED.wait_while(count, |count| *count >= permit_count).unwrap_or_else(PoisonError::into_inner) += 1;
        Self(())
    }
}

impl Drop for LargeRunPermit {
    fn drop(&mut self) {
        *LARGE_RUN_COUNT.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        LARGE_RUN_ENDED.notify_one();
    }
}
