//! The one definition of "exact where affordable, and estimated otherwise".

use crate::simulator::{Error, Estimate, Limits, LowerBound, Outcome, Run, Simulator, Status};

/// The effort up to which a command simulates a run exactly, unless it times very many. It is about half a second of
/// CPU time, and covers a ring allreduce on 500 ranks.
pub const DEFAULT_MAX_EXACT_EFFORT: u64 = 1_000_000;

/// The same for the many thousands of runs behind a score or a map. It is a few milliseconds, and covers a ring
/// allreduce on 64 ranks.
pub const BULK_MAX_EXACT_EFFORT: u64 = 10_000;

/// The traffic bound is tried from this rank count on. On fewer ranks, a run is about as cheap as the bound.
const MIN_RANKS_FOR_TRAFFIC_BOUND: u32 = 64;
/// The traffic bound gives up on a run with more messages per rank, such as a ring or a long pipeline, whose estimate
/// is cheaper than counting them. It admits the rounds of every radix of the grid.
const MAX_BOUND_MESSAGES_PER_RANK: u64 = 128;

/// The time of a run that finished.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunTime {
    /// The time until the last rank leaves the collective.
    pub seconds: f64,
    /// Whether `seconds` is the time of the exact simulation, and not an estimate.
    pub is_exact: bool,
}

impl RunTime {
    /// Returns the time of `estimate`, or `None` if its run was stopped.
    pub fn from_estimate(estimate: &Estimate) -> Option<Self> {
        Some(Self { seconds: estimate.finished_seconds()?, is_exact: estimate.is_exact })
    }
}

impl From<Outcome> for Estimate {
    fn from(Outcome { status, message_count, effort }: Outcome) -> Self {
        Self { status, is_exact: true, message_count, effort }
    }
}

impl From<Estimate> for Outcome {
    fn from(Estimate { status, message_count, effort, .. }: Estimate) -> Self {
        Self { status, message_count, effort }
    }
}

/// Simulates `run` exactly if that takes an effort of at most `max_exact_effort`, and estimates its time otherwise.
///
/// Both stop once the time exceeds `max_seconds`. The status is [`Status::CostLimitExceeded`] only if the estimate also
/// exceeds a [`ResourceLimit`](crate::simulator::ResourceLimit).
pub fn run_or_estimate(
    simulator: &mut Simulator,
    run: &Run,
    max_seconds: f64,
    max_exact_effort: u64,
) -> Result<Estimate, Error> {
    let mut spent_effort = 0;
    // On multi-core nodes, the first few ranks of most losing algorithms already overload their node's link.
    if max_seconds.is_finite() && run.call.ranks >= MIN_RANKS_FOR_TRAFFIC_BOUND {
        let limits = Limits { seconds: max_seconds, effort: MAX_BOUND_MESSAGES_PER_RANK * u64::from(run.call.ranks) };
        let LowerBound { seconds, effort } = simulator.compute_traffic_bound(run, limits)?;
        if seconds > max_seconds {
            return Ok(Outcome { status: Status::TimeLimitExceeded(seconds), message_count: 0, effort }.into());
        }
        spent_effort = effort;
    }
    if max_exact_effort > 0 && !simulator.exceeds_message_limit(run, max_exact_effort)? {
        let outcome = super::run_bounded(simulator, run, Limits { seconds: max_seconds, effort: max_exact_effort })?;
        if outcome.status != Status::CostLimitExceeded {
            return Ok(Outcome { effort: spent_effort + outcome.effort, ..outcome }.into());
        }
        spent_effort += outcome.effort;
    }
    let estimate = simulator.estimate(run, Limits { seconds: max_seconds, ..Limits::NONE })?;
    Ok(Estimate { effort: spent_effort + estimate.effort, ..estimate })
}

/// As [`run_or_estimate`] without a time limit. Returns `None` if even the estimate exceeds a resource limit.
pub fn time_run(simulator: &mut Simulator, run: &Run, max_exact_effort: u64) -> Result<Option<RunTime>, Error> {
    Ok(RunTime::from_estimate(&run_or_estimate(simulator, run, f64::INFINITY, max_exact_effort)?))
}
