//! A flow-level simulator that computes the time of one collective call on a cluster.
//!
//! Each rank is a future, and the simulator is the [`Transport`](crate::algorithms::Transport) that those futures
//! call. There are no threads and no payloads. A result depends only on the cluster and the [`Run`], bit for bit, and
//! not on earlier runs. This module reads no files and does not know which algorithm it runs.
//!
//! | Module | Responsibility |
//! |---|---|
//! | `state` | the event loop and the state of a run |
//! | `transport` | the semantics of MPI's point-to-point calls |
//! | `matching` | pairing sends with receives |
//! | `message_cost` | protocols, overheads and size-dependent factors |
//! | `paths` | routes as constraints for the solver |
//! | `network` | bandwidth sharing between flows |
//! | `estimate` | the same run with a sample of its repetition |
//! | `lower_bound`, `message_count` | cheaper transports that run one rank at a time |
//! | `resources` | hard limits on memory and length |

mod deadlock;
mod estimate;
mod event_queue;
mod float;
mod ids;
mod lower_bound;
mod matching;
mod message_cost;
mod message_count;
mod network;
mod paths;
mod resources;
mod run;
mod slab;
mod state;
mod trace;
mod transport;

use std::cell::RefCell;

pub use deadlock::Deadlock;
use estimate::LinkLoads;
use resources::{LargeRunPermit, catch_abort, validate_run_size};
pub use resources::{ResourceLimit, validate_rank_memory};
pub use run::{Error, Estimate, Limits, LowerBound, Outcome, Run, Status};
use state::{EventLoop, SimulationState};
use trace::TraceRecorder;
pub use trace::{Trace, Transfer};

use crate::{
    algorithms::{Call, Job, Nodes, Rank},
    platform::Cluster,
};

/// Simulates calls on one cluster. It caches routes and reuses buffers between runs, so keep one per thread.
pub struct Simulator<'a> {
    cluster: &'a Cluster,
    state: RefCell<SimulationState<'a>>,
    /// The nodes of the most recently used rank count.
    nodes: Nodes,
    /// A reused buffer of estimates.
    link_loads: LinkLoads,
}

impl<'a> Simulator<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            state: RefCell::new(SimulationState::new(cluster)),
            nodes: Nodes::new([0]),
            link_loads: LinkLoads::default(),
        }
    }

    /// Creates a simulator that solves all flows from scratch at every event. It is slower, and is the reference
    /// against which the incremental solver and the solution cache are tested.
    pub fn with_reference_solver(cluster: &'a Cluster) -> Self {
        let mut simulator = Self::new(cluster);
        simulator.state.get_mut().network.is_reference = true;
        simulator
    }

    /// Returns the call of `bytes` bytes on the first `ranks` ranks of the placement.
    pub fn call(&mut self, ranks: u32, bytes: u64) -> Call {
        let rank_count = ranks.clamp(1, self.cluster.max_ranks());
        if validate_rank_memory(rank_count).is_err() {
            let _permit = LargeRunPermit::acquire();
            let nodes = build_nodes(self.cluster, rank_count);
            return Call { ranks, ..nodes.call(bytes) };
        }
        self.update_nodes(rank_count);
        Call { ranks, ..self.nodes.call(bytes) }
    }

    /// Simulates `run`, and returns the seconds until the last rank leaves the collective.
    pub fn time(&mut self, run: &Run) -> Result<f64, Error> {
        let (outcome, exceeded_limit) = self.simulate(run, Limits::NONE)?;
        extract_seconds(outcome.status, exceeded_limit)
    }

    /// Simulates `run` and records every message.
    pub fn record_trace(&mut self, run: &Run) -> Result<Trace, Error> {
        self.state.get_mut().recorder = Some(TraceRecorder::default());
        let seconds = self.time(run);
        let transfers = self.state.get_mut().recorder.take().unwrap_or_default().transfers;
        Ok(Trace { seconds: seconds?, transfers })
    }

    /// Simulates `run` until it finishes or exceeds `limits`. Exceeding a [`ResourceLimit`] counts as exceeding the
    /// effort limit, even under [`Limits::NONE`].
    pub fn run(&mut self, run: &Run, limits: Limits) -> Result<Outcome, Error> {
        Ok(self.simulate(run, limits)?.0)
    }

    /// Estimates the time of `run` from a sample of its repetition, at a cost that is about linear in its ranks and
    /// independent of its bytes. The result is exact if there is too little repetition to gain from that.
    ///
    /// It stops once the estimate is projected to exceed `limits.seconds`, which rejects a slow algorithm cheaply, or
    /// once it has exceeded `limits.effort`.
    pub fn estimate(&mut self, run: &Run, limits: Limits) -> Result<Estimate, Error> {
        Ok(self.compute_estimate(run, limits)?.0)
    }

    /// Estimates `run` without limits. Returns its seconds, and whether they are exact.
    pub fn estimate_time(&mut self, run: &Run) -> Result<(f64, bool), Error> {
        let (Estimate { status, is_exact, .. }, exceeded_limit) = self.compute_estimate(run, Limits::NONE)?;
        Ok((extract_seconds(status, exceeded_limit)?, is_exact))
    }

    /// Computes a lower bound on the time of `run` from up to four ranks, each simulated alone. The effort is the
    /// number of their messages. Stops once the bound exceeds `time_limit` seconds.
    pub fn compute_rank_bound(&mut self, run: &Run, time_limit: f64) -> Result<LowerBound, Error> {
        if self.prepare_run(run)?.is_some() {
            return Ok(LowerBound::default());
        }
        let limits = Limits { seconds: time_limit, ..Limits::NONE };
        Ok(lower_bound::compute_rank_bound(self.state.get_mut(), &create_job(&self.nodes, run), run, limits))
    }

    /// Computes a lower bound on the time of `run` from the bytes that all ranks send over the busiest link.
    ///
    /// Returns a weaker bound, from only some ranks, once it exceeds `limits.seconds` or the effort extrapolated to
    /// all ranks exceeds `limits.effort`.
    pub fn compute_traffic_bound(&mut self, run: &Run, limits: Limits) -> Result<LowerBound, Error> {
        if self.prepare_run(run)?.is_some() {
            return Ok(LowerBound::default());
        }
        Ok(lower_bound::compute_traffic_bound(self.state.get_mut(), &create_job(&self.nodes, run), run, limits))
    }

    /// Whether `run` has more than `max_messages` messages, which it counts without timing them. It is also true for a
    /// run with too many ranks or segments to be simulated.
    pub fn exceeds_message_limit(&mut self, run: &Run, max_messages: u64) -> Result<bool, Error> {
        if self.prepare_run(run)?.is_some() {
            return Ok(true);
        }
        Ok(message_count::exceeds_message_limit(&create_job(&self.nodes, run), run, max_messages))
    }

    /// Returns the outcome of `run`, and the resource limit that stopped it, if any.
    fn simulate(&mut self, run: &Run, limits: Limits) -> Result<(Outcome, Option<ResourceLimit>), Error> {
        if let Some(limit) = self.prepare_run(run)? {
            return Ok((Outcome { status: Status::CostLimitExceeded, message_count: 0, effort: 0 }, Some(limit)));
        }
        let job = create_job(&self.nodes, run);
        let result = catch_abort(|| EventLoop::new(&self.state, &self.state, &job, run).run_to_end(limits));
        let state = self.state.get_mut();
        let (message_count, effort) = (state.counters.message_count, state.compute_effort());
        state.free_large_buffers();
        let (status, exceeded_limit) = match result {
            Ok(status) => (status?, None),
            Err(limit) => (Status::CostLimitExceeded, Some(limit)),
        };
        Ok((Outcome { status, message_count, effort }, exceeded_limit))
    }

    /// Returns the estimate of `run`, and the resource limit that stopped it, if any.
    fn compute_estimate(&mut self, run: &Run, limits: Limits) -> Result<(Estimate, Option<ResourceLimit>), Error> {
        if self.prepare_run(run)?.is_none() {
            let job = create_job(&self.nodes, run);
            let result = estimate::estimate_run(&self.state, &mut self.link_loads, &job, run, limits);
            self.state.get_mut().free_large_buffers();
            if let Some(result) = result? {
                return Ok(result);
            }
        }
        let (Outcome { status, message_count, effort }, exceeded_limit) = self.simulate(run, limits)?;
        Ok((Estimate { status, is_exact: true, message_count, effort }, exceeded_limit))
    }

    /// Validates the ranks, the root and the algorithm's requirements. Returns the resource limit that `run` is known
    /// to exceed, or else updates `self.nodes`.
    fn prepare_run(&mut self, run: &Run) -> Result<Option<ResourceLimit>, Error> {
        validate_rank_count(self.cluster, run.call.ranks, run.root)?;
        run.choice.check(&run.call).map_err(|requirement| Error::Unsupported { choice: run.choice, requirement })?;
        if let Err(limit) = validate_run_size(run) {
            return Ok(Some(limit));
        }
        self.update_nodes(run.call.ranks);
        Ok(None)
    }

    fn update_nodes(&mut self, rank_count: u32) {
        if self.nodes.ranks() != rank_count {
            self.nodes = build_nodes(self.cluster, rank_count);
        }
    }
}

/// Returns the seconds of a run without [`Limits`], or the resource limit that stopped it.
fn extract_seconds(status: Status, exceeded_limit: Option<ResourceLimit>) -> Result<f64, Error> {
    match (status, exceeded_limit) {
        (_, Some(limit)) => Err(limit.into()),
        (Status::Finished(seconds), None) => Ok(seconds),
        _ => unreachable!("a run without limits finishes or exceeds a resource limit"),
    }
}

fn build_nodes(cluster: &Cluster, rank_count: u32) -> Nodes {
    Nodes::new((0..rank_count).map(|rank| cluster.get_host(rank)))
}

fn create_job<'a>(nodes: &'a Nodes, run: &Run<'a>) -> Job<'a> {
    Job::new(nodes, &run.call, run.root, run.selector)
}

/// Checks that the placement has `ranks` ranks and that `root` is one of them.
pub fn validate_rank_count(cluster: &Cluster, ranks: u32, root: Rank) -> Result<(), Error> {
    match cluster.max_ranks() {
        max_ranks if ranks > max_ranks => Err(Error::TooManyRanks { ranks, max_ranks }),
        _ if root >= ranks => Err(Error::InvalidRoot { root, ranks }),
        _ => Ok(()),
    }
}

/// Draws an arrival time for each of `ranks` ranks, uniformly from 0 to `max_skew` seconds.
pub fn draw_arrival_times(ranks: u32, max_skew: f64, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..ranks).map(|_| max_skew * random.f64()).collect()
}
