//! The state of a run, and the event loop that advances it.
//!
//! Each rank has its own clock, and runs ahead of the network's clock until it blocks. This is exact because matching
//! depends on the order in which each rank posts, not on the posting times. Only a probe can observe those times, so
//! it first waits for the network's clock.

use std::{
    cell::RefCell,
    task::{Context, Waker},
};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    deadlock::Deadlock,
    event_queue::EventQueue,
    float::{fast_max, fast_min},
    ids::MessageId,
    matching::{MessageMatcher, Side},
    message_cost::MessageCostCache,
    network::{Flow, Network},
    paths::PathCache,
    resources::{
        LARGE_RUN_BYTES, LargeRunPermit, MAX_MEMORY_BYTES, MAX_MESSAGES, MAX_PROBES, MemoryUsage, ResourceLimit,
        abort_run,
    },
    run::{Error, Limits, Run, Status},
    trace::TraceRecorder,
};
use crate::{
    algorithms::{self, Job, Program, Rank, RankList, Request, Transport},
    platform::{self, Cluster, Constants, Endpoint, Overheads},
};

/// Times within this relative distance are simultaneous: they differ only by accumulated rounding error.
const TIME_TOLERANCE: f64 = 1e-10;

/// The number of constraint visits by a solver that take about as much CPU time as one message.
const VISITS_PER_EFFORT: u64 = 24;

#[derive(Clone, Copy)]
pub(super) enum Event {
    /// A message's delay has elapsed, and its flow starts to use bandwidth.
    StartFlow(Flow),
    /// The network's clock has reached the clock of a probing rank.
    WakeRank(Rank),
}

impl Default for Event {
    fn default() -> Self {
        Self::WakeRank(0)
    }
}

/// The transport call that a rank is blocked in. The rank repeats that call when it is polled again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PendingCall {
    None,
    Wait,
    Probe,
    ReceiveRankList(Request),
}

/// The state of one rank.
pub(super) struct Process<'a> {
    /// The rank's own time, in seconds.
    pub clock: f64,
    pub endpoint: Endpoint,
    /// The number of messages that must arrive before the rank is runnable again.
    pub awaited_count: u32,
    pub overheads: &'a Overheads,
    pub pending_call: PendingCall,
}

/// A list of ranks that has been sent and not yet received: the only payload that is simulated.
pub(super) struct RankListMessage {
    /// The size for which the message is timed.
    pub bytes: u64,
    pub ranks: RankList,
}

/// The time at which a request completes, and the overhead of waiting for it, in seconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Completion {
    pub time: f64,
    pub overhead: f64,
}

/// Counts of the current run, for its effort and its resource limits.
#[derive(Default)]
pub(super) struct Counters {
    /// Sends and probes.
    pub message_count: u64,
    pub probe_count: u64,
    arrival_count: u64,
    /// The id of the latest scratch buffer. Ids must differ, because a copy between equal spans is skipped.
    pub scratch_count: u32,
    /// See [`MemoryUsage::max_path_length`].
    pub max_path_length: u32,
    /// The number of distinct hosts, counted on first use.
    host_count: Option<u64>,
}

/// Everything that changes during a run, and the caches that persist between runs.
pub(super) struct SimulationState<'a> {
    pub cluster: &'a Cluster,
    pub constants: &'a Constants,
    pub costs: MessageCostCache<'a>,
    pub paths: PathCache<'a>,
    pub matcher: MessageMatcher,
    pub events: EventQueue<Event>,
    pub network: Network,
    /// Indexed by rank.
    pub processes: Vec<Process<'a>>,
    /// The rank that is being polled, on whose behalf the transport is called.
    pub current_rank: Rank,
    runnable_ranks: Vec<Rank>,
    /// The network's time, in seconds.
    now: f64,
    pub counters: Counters,
    /// The next probe takes this multiple of `smpi/iprobe`. As in SMPI, all ranks share the counter.
    pub probe_multiplier: u32,
    /// By receiver.
    pub rank_lists: FxHashMap<Rank, RankListMessage>,
    /// The first missing route. Transport calls cannot fail, so the event loop reports it.
    pub route_error: Option<Box<platform::Error>>,
    /// Present while a trace is recorded.
    pub recorder: Option<TraceRecorder>,
    /// A reused buffer of `wait_all`.
    pub completions: Vec<Completion>,
    /// A reused buffer of `advance_to_next_event`.
    arrived_messages: Vec<MessageId>,
    /// Declared last, so that it is released after the buffers are freed.
    large_run_permit: Option<LargeRunPermit>,
}

/// The ranks of a run, and the loop that advances them. The caller must catch the unwinding of [`abort_run`].
pub(super) struct EventLoop<'p, 'a> {
    shared: &'p RefCell<SimulationState<'a>>,
    /// Indexed by rank; `None` once the rank has returned.
    programs: Vec<Option<Program<'p>>>,
    unfinished_count: usize,
}

impl<'p, 'a> EventLoop<'p, 'a> {
    /// Resets `shared`, and creates the ranks of `run`. `transport` is `shared` itself, or wraps it.
    pub fn new(
        shared: &'p RefCell<SimulationState<'a>>,
        transport: &'p dyn Transport,
        job: &'p Job,
        run: &Run,
    ) -> Self {
        shared.borrow_mut().reset(run);
        let build_program = |rank| Some(algorithms::build_program(job, run.choice, rank, transport));
        let programs = (0..run.call.ranks).map(build_program).collect_vec();
        Self { shared, unfinished_count: programs.len(), programs }
    }

    /// Runs until all ranks have returned or a limit is exceeded.
    pub fn run_to_end(&mut self, limits: Limits) -> Result<Status, Error> {
        self.run_until_idle(limits)?.ok_or_else(|| self.shared.borrow().describe_deadlock().into())
    }

    /// Alternates between polling the runnable ranks and advancing the network. Returns `None` if ranks are blocked and
    /// no event is pending. The times of a [`Status`] cover only the ranks that this call has polled.
    pub fn run_until_idle(&mut self, limits: Limits) -> Result<Option<Status>, Error> {
        let (shared, mut max_clock, mut ranks_to_poll) = (self.shared, 0.0, Vec::new());
        loop {
            std::mem::swap(&mut ranks_to_poll, &mut shared.borrow_mut().runnable_ranks);
            for rank in ranks_to_poll.drain(..) {
                shared.borrow_mut().current_rank = rank;
                let Some(program) = &mut self.programs[rank as usize] else { continue };
                if program.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
                    self.programs[rank as usize] = None;
                    self.unfinished_count -= 1;
                }
                let state = shared.borrow();
                max_clock = fast_max(max_clock, state.processes[rank as usize].clock);
                // Unmatched receives count too: they take time and memory before any message is sent.
                if state.counters.message_count.max(state.matcher.messages.get_peak_count() as u64) > limits.effort {
                    return Ok(Some(Status::CostLimitExceeded));
                }
            }
            let mut state = shared.borrow_mut();
            if let Some(error) = state.route_error.take() {
                return Err(error.into());
            }
            if self.unfinished_count == 0 {
                return Ok(Some(Status::Finished(max_clock)));
            }
            while state.runnable_ranks.is_empty() {
                let elapsed = fast_max(max_clock, state.now);
                if elapsed > limits.seconds {
                    return Ok(Some(Status::TimeLimitExceeded(elapsed)));
                }
                if state.compute_effort() > limits.effort {
                    return Ok(Some(Status::CostLimitExceeded));
                }
                if !state.advance_to_next_event() {
                    return Ok(None);
                }
            }
        }
    }
}

impl<'a> SimulationState<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            constants: cluster.constants(),
            costs: MessageCostCache::new(cluster.constants()),
            paths: PathCache::new(cluster),
            matcher: MessageMatcher::default(),
            events: EventQueue::new(),
            network: Network::default(),
            processes: Vec::new(),
            current_rank: 0,
            runnable_ranks: Vec::new(),
            now: 0.0,
            counters: Counters::default(),
            probe_multiplier: 1,
            rank_lists: FxHashMap::default(),
            route_error: None,
            recorder: None,
            completions: Vec::new(),
            arrived_messages: Vec::new(),
            large_run_permit: None,
        }
    }

    /// Discards the previous run, finished or not, and makes all ranks of `run` runnable.
    fn reset(&mut self, run: &Run) {
        let rank_count = run.call.ranks;
        self.events.clear();
        self.network.clear();
        self.rank_lists.clear();
        (self.now, self.counters, self.probe_multiplier, self.route_error) = (0.0, Counters::default(), 1, None);
        self.reserve_memory(MemoryUsage { rank_count: rank_count.into(), ..MemoryUsage::default() });
        self.matcher.reset(rank_count);
        self.processes.clear();
        self.processes.extend((0..rank_count).map(|rank| {
            let endpoint = self.cluster.get_endpoint(rank);
            let (clock, overheads) = (run.get_arrival_time(rank), self.cluster.get_overheads(endpoint.host));
            Process { clock, endpoint, awaited_count: 0, overheads, pending_call: PendingCall::None }
        }));
        self.runnable_ranks.clear();
        self.runnable_ranks.extend(0..rank_count);
    }

    /// Makes `ranks` runnable in a run in which no event is pending, and sets the network's time back to 0, so that
    /// their clocks may have any value. The solver's share of the effort starts again from 0.
    pub fn resume_ranks(&mut self, ranks: &[Rank]) {
        self.events.clear();
        self.network.clear();
        (self.now, self.probe_multiplier) = (0.0, 1);
        self.runnable_ranks.extend(ranks);
    }

    /// Lists the blocked ranks of a run in which no event is pending.
    pub fn describe_deadlock(&self) -> Deadlock {
        Deadlock::from_messages(self.matcher.messages.get_used_records())
    }

    /// Returns [`Outcome::effort`](super::Outcome::effort) for the run so far.
    #[inline]
    pub fn compute_effort(&self) -> u64 {
        self.counters.message_count + self.network.get_visit_count() / VISITS_PER_EFFORT
    }

    /// Returns the latest time that is simultaneous with the network's time.
    #[inline]
    pub fn compute_horizon(&self) -> f64 {
        self.now * (1.0 + TIME_TOLERANCE)
    }

    /// Advances the network to the next event or arrival, and handles all that are simultaneous with it. Returns
    /// `false` if there is none.
    #[inline]
    fn advance_to_next_event(&mut self) -> bool {
        let next_time = fast_min(self.network.solve(self.now, &self.paths), self.events.get_next_time());
        if next_time.is_infinite() {
            return false;
        }
        self.now = fast_max(self.now, next_time);
        let horizon = self.compute_horizon();
        self.network.advance(self.now, horizon, &self.paths, &mut self.arrived_messages);
        self.events.pop_until(horizon, |event| match event {
            Event::StartFlow(flow) => self.network.start_flow(flow, &self.paths),
            Event::WakeRank(rank) => self.runnable_ranks.push(rank),
        });
        self.counters.arrival_count += self.arrived_messages.len() as u64;
        for &id in &self.arrived_messages {
            let message = &mut self.matcher.messages[id];
            if let Some(recorder) = &mut self.recorder {
                recorder.record_arrival(id, message, self.now);
            }
            (message.time, message.state.has_arrived) = (self.now, true);
            for (side, rank) in [(Side::Send, message.sender), (Side::Receive, message.receiver)] {
                if message.state.is_awaited[side as usize] {
                    let process = &mut self.processes[rank as usize];
                    process.awaited_count -= 1;
                    if process.awaited_count == 0 {
                        self.runnable_ranks.push(rank);
                    }
                }
            }
        }
        self.arrived_messages.clear();
        true
    }

    /// Aborts the run if it has exceeded a [`ResourceLimit`].
    #[cold]
    pub fn check_resource_limits(&mut self) {
        let Counters { message_count, probe_count, arrival_count, max_path_length, .. } = self.counters;
        if message_count > MAX_MESSAGES {
            abort_run(ResourceLimit::Messages);
        }
        if probe_count > MAX_PROBES {
            abort_run(ResourceLimit::Probes);
        }
        let send_count = message_count - probe_count;
        let flow_count = send_count - arrival_count;
        let mut usage = MemoryUsage {
            rank_count: self.processes.len() as u64,
            peak_message_count: self.matcher.messages.get_peak_count() as u64,
            peak_queue_count: self.matcher.get_peak_queue_count() as u64,
            flow_count,
            path_count: flow_count,
            max_path_length: max_path_length.into(),
            transfer_count: if self.recorder.is_some() { send_count } else { 0 },
        };
        if usage.estimate_bytes() > LARGE_RUN_BYTES {
            // Flows between the same hosts share a path. Only large runs pay for counting the hosts.
            let count_hosts = || self.processes.iter().map(|process| process.endpoint.host).unique().count() as u64;
            usage.path_count = flow_count.min(self.counters.host_count.get_or_insert_with(count_hosts).pow(2));
            self.reserve_memory(usage);
        }
    }

    /// Aborts the run if `usage` exceeds the memory limit, and waits for a permit if the run has become large.
    fn reserve_memory(&mut self, usage: MemoryUsage) {
        let bytes = usage.estimate_bytes();
        if bytes > MAX_MEMORY_BYTES {
            abort_run(ResourceLimit::Memory);
        }
        if bytes > LARGE_RUN_BYTES {
            self.large_run_permit.get_or_insert_with(LargeRunPermit::acquire);
        }
    }

    /// After a large run, frees all buffers except the trace, and releases the permit.
    pub fn free_large_buffers(&mut self) {
        if self.large_run_permit.is_some() {
            let mut empty_state = Self { recorder: self.recorder.take(), ..Self::new(self.cluster) };
            empty_state.network.is_reference = self.network.is_reference;
            *self = empty_state;
        }
    }
}
