//! Simulation that tries a cheap lower bound first.

use crate::simulator::{Error, Limits, LowerBound, Outcome, Run, Simulator, Status};

/// The smallest rank count at which a lower bound is tried. The bound runs four ranks, so on fewer ranks than this it
/// costs about as much as the simulation that it might save.
const MIN_RANKS_FOR_BOUND: u32 = 12;

/// Simulates `run` within `limits`, unless a lower bound already exceeds the time limit.
///
/// The bound rejects most slow algorithms after running only a few ranks. A run that finishes within the time limit
/// has exactly the time that [`Simulator::run`] gives it.
pub fn run_bounded(simulator: &mut Simulator, run: &Run, limits: Limits) -> Result<Outcome, Error> {
    if limits.seconds.is_infinite() || run.call.ranks < MIN_RANKS_FOR_BOUND {
        return simulator.run(run, limits);
    }
    let mut bound = simulator.compute_rank_bound(run, limits.seconds)?;
    // Counting the traffic of all ranks is worth its cost only if no effort limit would stop a long run.
    if bound.seconds <= limits.seconds && limits.effort == u64::MAX {
        let traffic_bound = simulator.compute_traffic_bound(run, limits)?;
        bound = LowerBound { effort: bound.effort + traffic_bound.effort, ..traffic_bound };
    }
    if bound.seconds > limits.seconds {
        return Ok(Outcome {
            status: Status::TimeLimitExceeded(bound.seconds),
            message_count: 0,
            effort: bound.effort,
        });
    }
    let outcome = simulator.run(run, limits)?;
    Ok(Outcome { effort: outcome.effort + bound.effort, ..outcome })
}

/// Computes only the lower bound from the traffic on each link, and reports it as the outcome of a stopped run.
pub(super) fn run_traffic_bound(simulator: &mut Simulator, run: &Run, limits: Limits) -> Result<Outcome, Error> {
    let LowerBound { seconds, effort } =
        simulator.compute_traffic_bound(run, Limits { seconds: f64::INFINITY, ..limits })?;
    let end = if seconds > limits.seconds { Status::TimeLimitExceeded(seconds) } else { Status::CostLimitExceeded };
    Ok(Outcome { status: end, message_count: 0, effort })
}
