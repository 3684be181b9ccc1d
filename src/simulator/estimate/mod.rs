//! Estimates the time of a run by skipping its repetition. `docs/internals/estimator.md` describes the method.
//!
//! The ranks run on the exact event loop until they reach a [mark](crate::algorithms::sampling) that is worth
//! sampling. There they block. Whenever the event loop is idle, the marks that all their members have reached are
//! evaluated together, so that concurrent ones contend for the links. A run that reaches no such mark is exact.
//!
//! | Module | Responsibility |
//! |---|---|
//! | `transport` | the ranks' view: marks, and weighted operations |
//! | `groups` | the ranks that are blocked at a mark |
//! | `scheduler` | what each complete group does next |
//! | `samples` | which repetitions are sampled, and by which iterations |
//! | `passes`, `extrapolation` | the passes through a loop, and from them the time of all its iterations |
//! | `node_stages` | one node for all that are alike |
//! | `exchange`, `link_queue` | the time of an all-at-once exchange |
//! | `link_loads` | the time that each link needs for the messages of a pass or an exchange |

mod exchange;
mod extrapolation;
mod groups;
mod link_loads;
mod link_queue;
mod node_stages;
mod passes;
mod samples;
mod scheduler;
mod transport;

use std::cell::RefCell;

pub(super) use link_loads::LinkLoads;
use scheduler::{Resumption, Scheduler};
use transport::SamplingTransport;

use super::{
    lower_bound::compute_quick_bound,
    resources::{ResourceLimit, catch_abort},
    run::{Error, Estimate, Limits, Run, Status},
    state::{EventLoop, SimulationState},
};
use crate::algorithms::Job;

/// Returns the estimate of `run`, and the resource limit that stopped it, if any.
///
/// Returns `None` if some ranks wait at a mark that the other members never reach. That takes an algorithm that
/// deadlocks, or that relies on a nested collective not to synchronise.
pub(super) fn estimate_run(
    engine: &RefCell<SimulationState>,
    link_loads: &mut LinkLoads,
    job: &Job,
    run: &Run,
    limits: Limits,
) -> Result<Option<(Estimate, Option<ResourceLimit>)>, Error> {
    let bound = compute_quick_bound(&mut engine.borrow_mut(), job, run, limits.seconds);
    if bound.seconds > limits.seconds {
        let status = Status::TimeLimitExceeded(bound.seconds);
        return Ok(Some((Estimate { status, is_exact: false, message_count: 0, effort: bound.effort }, None)));
    }
    let transport = SamplingTransport::new(engine, job.nodes, Scheduler::new(link_loads, job.nodes));
    let (status, exceeded_limit) = match catch_abort(|| run_phases(&transport, job, run, limits)) {
        Ok(status) => (status?, None),
        Err(limit) => (Some(Status::CostLimitExceeded), Some(limit)),
    };
    let (engine, scheduler) = (engine.borrow(), transport.scheduler.borrow());
    let message_count = engine.counters.message_count + scheduler.exchange.message_count;
    let effort = bound.effort + engine.compute_effort() + scheduler.effort;
    let is_exact = !transport.has_sampled();
    Ok(status.map(|status| (Estimate { status, is_exact, message_count, effort }, exceeded_limit)))
}

/// Alternates between the event loop and the scheduler.
fn run_phases(transport: &SamplingTransport, job: &Job, run: &Run, limits: Limits) -> Result<Option<Status>, Error> {
    let mut event_loop = EventLoop::new(transport.engine, transport, job, run);
    let mut phase_seconds = limits.seconds;
    loop {
        let Some(effort) = limits.effort.checked_sub(transport.scheduler.borrow().effort) else {
            return Ok(Some(Status::CostLimitExceeded));
        };
        let status = event_loop.run_until_idle(Limits { seconds: phase_seconds, effort })?;
        let engine = &mut *transport.engine.borrow_mut();
        match status {
            Some(Status::Finished(_)) => {
                let clocks = engine.processes.iter().map(|process| process.clock);
                return Ok(Some(Status::Finished(clocks.fold(0.0, f64::max))));
            }
            Some(Status::TimeLimitExceeded(seconds)) if phase_seconds < limits.seconds => {
                return Ok(Some(Status::TimeLimitExceeded(seconds.max(limits.seconds.next_up()))));
            }
            Some(status) => return Ok(Some(status)),
            None => {}
        }
        match transport.scheduler.borrow_mut().resume_ranks(engine, limits.seconds)? {
            Resumption::Resumed { time_limit } => phase_seconds = time_limit,
            Resumption::TimeLimitExceeded(seconds) => return Ok(Some(Status::TimeLimitExceeded(seconds))),
            Resumption::Blocked => return Ok(None),
        }
    }
}
