//! Lower bounds on the time of a run, which let the search discard slow algorithms without simulating them.
//!
//! Ranks run one at a time under optimistic assumptions: peers are always ready, and each flow has the network to
//! itself. The bound is the maximum of the ranks' clocks, the messages' arrival times, and the time that each link
//! needs for the bytes sent over it. Costs come from [`message_cost`](super::message_cost), as in an exact run.

use std::{
    cell::RefCell,
    task::{Context, Poll, Waker},
};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    ids::{ConstraintId, Id, define_id},
    message_cost::{
        MessageCost, MessageCostCache, SendCost, TransferCost, compute_copy_time, compute_library_time,
        compute_reduce_time,
    },
    paths::{Constraint, PathCache},
    resources::{ResourceLimit, abort_run, catch_abort},
    run::{Limits, LowerBound, Run},
    slab::Slab,
    state::{Completion, SimulationState},
};
use crate::{
    algorithms::{self, Buffer, Job, LibraryWork, Rank, RankList, Request, SendMode, Span, Stride, Tag, Transport},
    platform::Cluster,
};

/// A bound is lowered by this fraction, since the exact run adds the same terms in another order.
const ROUNDING_MARGIN: f64 = 1e-7;

/// Limit on the open requests of one rank: 96 MiB with their handles. A rank that exceeds it is stopped.
const MAX_OPEN_REQUESTS: usize = 1 << 22;

/// When extrapolating the effort to all ranks, up to this many of the first ranks may be busier than the others.
const ATYPICAL_RANK_COUNT: u64 = 8;

/// With fewer ranks, running some of them alone costs about as much as running all.
const MIN_QUICK_BOUND_RANKS: u32 = 32;

/// Computes [`compute_rank_bound`] if that could reject `run` at a fraction of the cost of an estimate.
pub(super) fn compute_quick_bound(state: &mut SimulationState, job: &Job, run: &Run, time_limit: f64) -> LowerBound {
    if time_limit.is_infinite() || run.call.ranks < MIN_QUICK_BOUND_RANKS {
        return LowerBound::default();
    }
    // This admits one rank's sends to and receives from all others.
    compute_rank_bound(state, job, run, Limits { seconds: time_limit, effort: 2 * u64::from(run.call.ranks) })
}

/// Computes the bound from four ranks: the root, a rank near the top of most trees, and two ranks far from both.
pub(super) fn compute_rank_bound(state: &mut SimulationState, job: &Job, run: &Run, limits: Limits) -> LowerBound {
    let transport = RefCell::new(LowerBoundTransport::new(state, BoundKind::PerRank, limits));
    let rank_count = run.call.ranks;
    let ranks = [0, 1, rank_count / 2, rank_count - 1].map(|offset| (run.root + offset) % rank_count);
    for rank in ranks.into_iter().unique() {
        run_single_rank(&transport, job, run, rank);
        if transport.borrow().exceeds_limits() {
            break;
        }
    }
    transport.into_inner().get_bound()
}

/// Computes the bound from the sends of all ranks. The root, which is often atypical, runs last.
pub(super) fn compute_traffic_bound(state: &mut SimulationState, job: &Job, run: &Run, limits: Limits) -> LowerBound {
    let transport = RefCell::new(LowerBoundTransport::new(state, BoundKind::Traffic, Limits::NONE));
    let rank_count = run.call.ranks;
    for finished_count in 1..=rank_count {
        run_single_rank(&transport, job, run, (run.root + finished_count) % rank_count);
        let LowerBound { seconds, effort } = transport.borrow().get_bound();
        let projected_effort = effort * u64::from(rank_count) / (u64::from(finished_count) + ATYPICAL_RANK_COUNT);
        if seconds > limits.seconds || projected_effort > limits.effort {
            break;
        }
    }
    transport.into_inner().get_bound()
}

/// Runs `rank` until it returns, exceeds a limit, or makes a call whose result depends on other ranks. The bound is
/// valid wherever the rank stops.
fn run_single_rank(transport: &RefCell<LowerBoundTransport>, job: &Job, run: &Run, rank: Rank) {
    transport.borrow_mut().start_rank(rank, run.get_arrival_time(rank));
    let mut program = algorithms::build_program(job, run.choice, rank, transport);
    let _ = catch_abort(|| program.as_mut().poll(&mut Context::from_waker(Waker::noop())));
}

/// Which messages load the links.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BoundKind {
    /// The sends and receives of the current rank.
    PerRank,
    /// The sends of all ranks so far. Receives are free, so that no message counts twice.
    Traffic,
}

define_id!(RequestId);

/// A transport for one rank at a time, in which no call waits for a peer.
struct LowerBoundTransport<'s, 'a> {
    cluster: &'a Cluster,
    paths: &'s mut PathCache<'a>,
    costs: &'s mut MessageCostCache<'a>,
    kind: BoundKind,
    /// Once the bound or the number of messages exceeds these, the rank's next wait stops it.
    limits: Limits,
    rank: Rank,
    /// The current rank's time, in seconds.
    clock: f64,
    /// The earliest completion of each open request.
    requests: Slab<RequestId, Completion>,
    /// Per shared link, the seconds that it needs at full bandwidth for the messages counted so far.
    busy_seconds: FxHashMap<ConstraintId, f64>,
    bound_seconds: f64,
    message_count: u64,
    /// The id of the latest scratch buffer.
    scratch_count: u32,
}

impl<'s, 'a> LowerBoundTransport<'s, 'a> {
    /// Creates a transport that shares the caches of `state`.
    fn new(state: &'s mut SimulationState<'a>, kind: BoundKind, limits: Limits) -> Self {
        Self {
            cluster: state.cluster,
            paths: &mut state.paths,
            costs: &mut state.costs,
            kind,
            limits,
            rank: 0,
            clock: 0.0,
            requests: Slab::default(),
            busy_seconds: FxHashMap::default(),
            bound_seconds: 0.0,
            message_count: 0,
            scratch_count: 0,
        }
    }

    fn get_bound(&self) -> LowerBound {
        LowerBound { seconds: self.bound_seconds * (1.0 - ROUNDING_MARGIN), effort: self.message_count }
    }

    #[inline]
    fn exceeds_limits(&self) -> bool {
        self.bound_seconds > self.limits.seconds || self.message_count >= self.limits.effort
    }

    fn start_rank(&mut self, rank: Rank, arrival_time: f64) {
        (self.rank, self.clock) = (rank, arrival_time);
        if self.kind == BoundKind::PerRank {
            self.busy_seconds.clear();
        }
        self.requests.clear();
    }

    fn advance_clock(&mut self, seconds: f64) {
        self.clock += seconds;
        self.bound_seconds = self.bound_seconds.max(self.clock);
    }

    /// Returns the cost of a payload of `bytes` bytes on the current rank's host.
    #[inline]
    fn get_message_cost(&mut self, bytes: u64) -> MessageCost {
        *self.costs.get(bytes, self.cluster.get_overheads(self.cluster.get_host(self.rank)))
    }

    #[inline]
    fn open_request(&mut self, completion: Completion) -> Request {
        let index = self.requests.insert(completion).index();
        if index >= MAX_OPEN_REQUESTS {
            abort_run(ResourceLimit::Memory);
        }
        Request(index as u32)
    }

    /// Adds a message to the load of its links, and returns its earliest arrival time.
    fn add_message(&mut self, sender: Rank, receiver: Rank, cost: &MessageCost, departure_time: f64) -> f64 {
        if self.message_count >= self.limits.effort {
            return departure_time;
        }
        self.message_count += 1;
        if self.paths.is_full() {
            self.paths.evict_unused(std::iter::empty());
        }
        let (source, destination) = (self.cluster.get_endpoint(sender), self.cluster.get_endpoint(receiver));
        // The exact run reports a missing route.
        let Ok(path) = self.paths.find_path(source, destination, cost.is_delayed()) else { return departure_time };
        let path = self.paths.get(path);
        let TransferCost { delay, work } = cost.compute_transfer_cost(path);
        let arrival_time = departure_time + delay + work / path.uncontended_share;
        self.bound_seconds = self.bound_seconds.max(arrival_time);
        for &element in self.paths.get_elements(path) {
            if let Constraint::Shared { bandwidth } = self.paths.get_constraint(element.constraint) {
                let busy_seconds = self.busy_seconds.entry(element.constraint).or_insert(0.0);
                *busy_seconds += work * path.compute_usage(element) / bandwidth;
                self.bound_seconds = self.bound_seconds.max(*busy_seconds);
            }
        }
        arrival_time
    }
}

impl Transport for RefCell<LowerBoundTransport<'_, '_>> {
    fn send(&self, to: Rank, _: Tag, data: Span, mode: SendMode) -> Request {
        let transport = &mut *self.borrow_mut();
        let cost = transport.get_message_cost(data.len);
        let SendCost { protocol, overhead } = cost.get_send_cost(mode);
        transport.advance_clock(overhead);
        let arrival_time = transport.add_message(transport.rank, to, &cost, transport.clock);
        transport
            .open_request(Completion { time: if protocol.blocks_sender() { arrival_time } else { 0.0 }, overhead: 0.0 })
    }

    fn receive(&self, from: Rank, _: Tag, into: Span) -> Request {
        let transport = &mut *self.borrow_mut();
        if transport.kind == BoundKind::Traffic {
            return transport.open_request(Completion::default());
        }
        let cost = transport.get_message_cost(into.len);
        // An eager message may have departed at any time. A put is eager too, but never precedes its receive.
        let departure_time = if cost.protocol.waits_for_receive() { transport.clock } else { 0.0 };
        let time = transport.add_message(from, transport.rank, &cost, departure_time);
        transport
            .open_request(Completion { time, overhead: cost.protocol.get_completion_overhead(cost.receive_overhead) })
    }

    /// The wait ends no earlier than the sum of all overheads, nor than any completion plus its own overhead.
    fn wait_all(&self, requests: &[Request]) -> Poll<()> {
        let transport = &mut *self.borrow_mut();
        let (mut overheads_end, mut last_completion) = (transport.clock, 0.0_f64);
        for &Request(index) in requests {
            let id = RequestId::from_index(index as usize);
            let Completion { time, overhead } = transport.requests[id];
            transport.requests.release(id);
            overheads_end += overhead;
            last_completion = last_completion.max(time + overhead);
        }
        transport.clock = overheads_end.max(last_completion);
        transport.bound_seconds = transport.bound_seconds.max(transport.clock);
        if transport.exceeds_limits() { Poll::Pending } else { Poll::Ready(()) }
    }

    /// The result depends on other ranks, so the rank stops here.
    fn probe(&self, _: Rank, _: Tag) -> Poll<bool> {
        Poll::Pending
    }

    /// The result depends on other ranks, so the rank stops here.
    fn receive_rank_list(&self, _: &mut RankList) -> Poll<Rank> {
        Poll::Pending
    }

    fn send_rank_list(&self, _: Rank, _: &RankList, _: u64) -> Request {
        self.borrow_mut().open_request(Completion::default())
    }

    fn pause(&self, seconds: f64) {
        self.borrow_mut().advance_clock(seconds);
    }

    fn allocate_scratch(&self, _: u64) -> Buffer {
        let scratch_count = &mut self.borrow_mut().scratch_count;
        *scratch_count = scratch_count.wrapping_add(1);
        Buffer::Scratch(*scratch_count)
    }

    fn copy(&self, from: Span, _: Span, stride: Stride) {
        let transport = &mut *self.borrow_mut();
        transport.advance_clock(compute_copy_time(transport.cluster.constants(), from, stride));
    }

    fn reduce(&self, left: Span, _: Span) {
        let transport = &mut *self.borrow_mut();
        transport.advance_clock(compute_reduce_time(transport.cluster.constants(), left));
    }

    fn perform_library_work(&self, work: LibraryWork) {
        let transport = &mut *self.borrow_mut();
        transport.advance_clock(compute_library_time(transport.cluster.constants(), work));
    }
}
