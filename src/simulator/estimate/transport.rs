//! The [`Transport`] of an estimate: that of the exact simulation, with marks and weighted operations.

use std::{
    cell::{Cell, RefCell},
    task::{Poll, ready},
};

use super::{
    groups::Release,
    samples::{LoopPlan, PeerSampler, WeightedIndex, sample_alike},
    scheduler::Scheduler,
};
use crate::{
    algorithms::{
        Buffer, LibraryWork, Nodes, Rank, RankList, Request, SendMode, Span, Stride, Tag, Transport,
        sampling::{Exchange, Loop, LoopKind, Members, Operation, Sample, Sampler},
    },
    simulator::{
        matching::Channel,
        message_cost::{compute_copy_time, compute_library_time, compute_reduce_time},
        state::SimulationState,
    },
};

/// The request of a transfer that is part of a recorded exchange. It differs from all requests of the event loop.
const RECORDED_REQUEST: Request = Request(u32::MAX - 1);

/// How many operations each operation of the running rank represents. A rank never blocks while that differs from 1.
#[derive(Clone, Copy)]
struct Weights {
    /// From [`Sampler::run_alike`].
    count: u32,
    /// See [`WeightedIndex::receive_weight`].
    receive: f64,
    /// From [`Sampler::begin_exchange`]. While it is present, transfers are recorded and not simulated.
    exchange: Option<f64>,
}

impl Weights {
    fn compute_total(self) -> f64 {
        f64::from(self.count) * self.exchange.unwrap_or(1.0)
    }
}

pub(super) struct SamplingTransport<'s, 'a> {
    pub engine: &'s RefCell<SimulationState<'a>>,
    pub scheduler: RefCell<Scheduler<'s>>,
    nodes: &'s Nodes,
    peer_sampler: PeerSampler,
    weights: Cell<Weights>,
    /// Per rank, the members of its latest exchange. It stays empty until there is one.
    exchange_members: RefCell<Vec<Members>>,
    has_sampled: Cell<bool>,
}

impl<'s, 'a> SamplingTransport<'s, 'a> {
    pub fn new(engine: &'s RefCell<SimulationState<'a>>, nodes: &'s Nodes, scheduler: Scheduler<'s>) -> Self {
        Self {
            engine,
            scheduler: RefCell::new(scheduler),
            nodes,
            peer_sampler: PeerSampler::new(nodes.ranks(), nodes.call(0).ranks_per_node),
            weights: Cell::new(Weights { count: 1, receive: 1.0, exchange: None }),
            exchange_members: RefCell::default(),
            has_sampled: Cell::new(false),
        }
    }

    /// Whether anything has been skipped, so that the run may differ from the exact one.
    pub fn has_sampled(&self) -> bool {
        self.has_sampled.get()
    }

    fn get_current_rank(&self) -> Rank {
        self.engine.borrow().current_rank
    }

    /// Charges the running rank for the local operations that one of `seconds` represents.
    fn charge_local_work(&self, seconds: f64) {
        let round_weight = self.scheduler.borrow().passes.get_round_weight(self.get_current_rank());
        self.engine.pause(f64::from(round_weight) * self.weights.get().compute_total() * seconds);
    }
}

impl Sampler for SamplingTransport<'_, '_> {
    fn is_sampled(&self, marked_loop: &Loop) -> bool {
        let is_on_one_host = || {
            let processes = &self.engine.borrow().processes;
            let Members { first, last, count } = marked_loop.members;
            processes[first as usize].endpoint.host == processes[last as usize].endpoint.host
                && self.nodes.get_local_rank(last) + 1 == self.nodes.get_local_rank(first) + count
        };
        LoopPlan::new(marked_loop, self.nodes.ranks()).is_some()
            && (!matches!(marked_loop.kind, LoopKind::NodeStage { .. }) || is_on_one_host())
    }

    fn poll_pass(&self, marked_loop: &Loop, is_entering: bool) -> Poll<Option<Sample>> {
        let (rank, groups) = (self.get_current_rank(), &mut self.scheduler.borrow_mut().groups);
        self.has_sampled.set(true);
        match groups.take_release(rank) {
            Some(Release::Pass(sample)) => return Poll::Ready(Some(sample)),
            Some(Release::Exit) => return Poll::Ready(None),
            None if is_entering => groups.block_at_mark(&self.engine.borrow(), marked_loop.members, Some(marked_loop)),
            None => groups.block_after_pass(rank),
        }
        Poll::Pending
    }

    fn sample_exchange(&self, exchange: &Exchange) -> Option<Sample> {
        self.peer_sampler.sample_peers(exchange, self.nodes.get_local_rank(self.get_current_rank()))
    }

    fn begin_exchange(&self, members: Members, weight: f64) {
        self.has_sampled.set(true);
        self.weights.set(Weights { exchange: Some(weight), ..self.weights.get() });
        let mut exchange_members = self.exchange_members.borrow_mut();
        exchange_members.resize(self.nodes.ranks() as usize, members);
        exchange_members[self.get_current_rank() as usize] = members;
    }

    fn end_exchange(&self) {
        self.weights.set(Weights { exchange: None, ..self.weights.get() });
    }

    fn run_alike(&self, operation: Operation, count: u32, body: &mut dyn FnMut(u32)) {
        let outer = self.weights.get();
        let calls = match outer.exchange {
            // A recorded send has times for its first and its last message, so one call is enough.
            Some(_) => {
                Some([WeightedIndex { index: 0, weight: count, receive_weight: count.into() }].into_iter().collect())
            }
            None => sample_alike(operation, count, self.nodes.ranks()),
        };
        let Some(calls) = calls else { return (0..count).for_each(body) };
        self.has_sampled.set(true);
        for WeightedIndex { index, weight, receive_weight } in calls {
            self.weights.set(Weights { count: outer.count * weight, receive: outer.receive * receive_weight, ..outer });
            body(index);
        }
        self.weights.set(outer);
    }
}

impl Transport for SamplingTransport<'_, '_> {
    fn send(&self, to: Rank, tag: Tag, data: Span, mode: SendMode) -> Request {
        let (engine, scheduler) = (&mut *self.engine.borrow_mut(), &mut *self.scheduler.borrow_mut());
        let weights = self.weights.get();
        if let Some(peer_weight) = weights.exchange {
            scheduler.exchange.has_skipped_peers |= peer_weight > 1.0;
            scheduler.exchange.record_send(engine, to, data.len, mode, weights.compute_total());
            return RECORDED_REQUEST;
        }
        let weight = weights.count * scheduler.passes.get_round_weight(engine.current_rank);
        scheduler.passes.observe_send(engine, to, data.len, weight);
        engine.post_send(Channel::new(engine.current_rank, to, tag), to, data.len, mode, weight)
    }

    fn receive(&self, from: Rank, tag: Tag, into: Span) -> Request {
        let (engine, scheduler) = (&mut *self.engine.borrow_mut(), &mut *self.scheduler.borrow_mut());
        let weights = self.weights.get();
        if weights.exchange.is_some() {
            scheduler.exchange.record_receive(engine, into.len, weights.compute_total());
            return RECORDED_REQUEST;
        }
        let weight = weights.receive * f64::from(scheduler.passes.get_round_weight(engine.current_rank));
        engine.post_receive(Channel::new(from, engine.current_rank, tag), from, into.len, weight)
    }

    fn wait_all(&self, requests: &[Request]) -> Poll<()> {
        if requests.first() != Some(&RECORDED_REQUEST) {
            ready!(self.engine.wait_all(requests));
            self.scheduler.borrow_mut().passes.observe_wait(&self.engine.borrow());
            return Poll::Ready(());
        }
        let (rank, groups) = (self.get_current_rank(), &mut self.scheduler.borrow_mut().groups);
        if groups.take_release(rank).is_some() {
            return Poll::Ready(());
        }
        groups.block_at_mark(&self.engine.borrow(), self.exchange_members.borrow()[rank as usize], None);
        Poll::Pending
    }

    fn probe(&self, from: Rank, tag: Tag) -> Poll<bool> {
        let scheduler = &mut *self.scheduler.borrow_mut();
        if scheduler.groups.blocked.is_empty() {
            return self.engine.probe(from, tag);
        }
        scheduler.suspended_ranks.push(self.get_current_rank());
        Poll::Pending
    }

    fn pause(&self, seconds: f64) {
        self.charge_local_work(seconds);
    }

    fn send_rank_list(&self, to: Rank, ranks: &RankList, wire_bytes: u64) -> Request {
        self.engine.send_rank_list(to, ranks, wire_bytes)
    }

    fn receive_rank_list(&self, ranks: &mut RankList) -> Poll<Rank> {
        self.engine.receive_rank_list(ranks)
    }

    fn allocate_scratch(&self, bytes: u64) -> Buffer {
        self.engine.allocate_scratch(bytes)
    }

    fn copy(&self, from: Span, _: Span, stride: Stride) {
        let seconds = compute_copy_time(self.engine.borrow().constants, from, stride);
        self.charge_local_work(seconds);
    }

    fn reduce(&self, left: Span, _: Span) {
        let seconds = compute_reduce_time(self.engine.borrow().constants, left);
        self.charge_local_work(seconds);
    }

    fn perform_library_work(&self, work: LibraryWork) {
        let seconds = compute_library_time(self.engine.borrow().constants, work);
        self.charge_local_work(seconds);
    }

    fn get_sampler(&self) -> Option<&dyn Sampler> {
        Some(self)
    }
}
