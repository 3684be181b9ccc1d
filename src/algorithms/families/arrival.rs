//! Arrival-pattern-aware algorithms: rank 0 serves the other ranks in the order in which they enter the call, so that a
//! late rank delays no other.
//!
//! Each rank announces its arrival to rank 0, the *coordinator*, with one byte. The coordinator polls for
//! announcements, and the ranks that it finds together form a *batch*. The members of a batch learn about each other
//! from a *rank list*. The costs below are per batch of `m` ranks, and exclude the polling.
//!
//! Source: Patarasuk and Yuan, "Efficient MPI_Bcast across different process arrival patterns", 2008, and STAR-MPI.

use std::{borrow::Cow, future::poll_fn};

use super::{Family, NestedAlgorithm, ring::run_ring_allgather, tree::split_off_tail};
use crate::algorithms::{
    Comm, Operands, Rank, RankList, SendMode, Span,
    blocks::{
        partition::BlockPartition,
        pipeline::{OperandOrder, ReceivePolicy, SegmentFlow, SendPolicy, broadcast_down, reduce_up},
        tree::TreeNode,
    },
};

/// The sleep after each probe of [`Polling::UnservedWithPause`], as in SimGrid's `arrival_pattern_aware` reduce.
const PROBE_PAUSE_SECONDS: f64 = 1e-4;

/// How the coordinator polls for announcements. The variants reproduce SimGrid's loops, since every probe costs time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Polling {
    /// Probes each rank that has not been served, and then receives the announcements found.
    Unserved,
    /// As `Unserved`, with a pause after each probe.
    UnservedWithPause,
    /// As `Unserved`, but also probes the ranks that have been served.
    AllRanks,
    /// Makes `count` passes over the unserved ranks. It receives an announcement at once, and then continues at
    /// `restart_rank`.
    Sweeps { count: u32, restart_rank: Rank },
}

/// How batches are formed and communicated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Batching {
    pub polling: Polling,
    /// Whether a poll that finds no announcement serves the lowest unserved rank anyway.
    pub serves_unannounced: bool,
    /// The modelled size of a rank list, which in SimGrid is a fixed array.
    pub rank_list_bytes: u64,
}

/// What the coordinator knows about another rank.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PeerState {
    Unserved,
    /// The rank has been served, but its announcement still has to be received.
    ServedUnannounced,
    Announced,
}

/// The state of rank 0.
struct Coordinator<'c> {
    /// The communicator with the tag of announcements.
    comm: Comm<'c>,
    batching: Batching,
    announcement_buffer: Span,
    /// Indexed by rank.
    peer_states: Vec<PeerState>,
}

impl<'c> Coordinator<'c> {
    fn new(comm: &Comm<'c>, batching: Batching) -> Self {
        let mut peer_states = vec![PeerState::Unserved; comm.size() as usize];
        peer_states[0] = PeerState::Announced;
        Self { comm: comm.with_tag(Comm::CONTROL_TAG), batching, announcement_buffer: comm.scratch(1), peer_states }
    }

    fn find_first_unserved(&self) -> Option<Rank> {
        self.peer_states.iter().position(|&state| state == PeerState::Unserved).map(|rank| rank as Rank)
    }

    /// Polls until there are ranks to serve, and returns them in ascending order. Once all ranks have been served, it
    /// receives the outstanding announcements and returns `None`.
    async fn collect_next_batch(&mut self) -> Option<RankList> {
        while let Some(first_unserved) = self.find_first_unserved() {
            let batch = match self.batching.polling {
                Polling::Sweeps { count, restart_rank } => self.poll_in_sweeps(count, restart_rank).await,
                polling => self.poll_once(polling).await,
            };
            if !batch.is_empty() {
                return Some(batch.into());
            }
            // A rank that has not announced itself may still be waiting for a rank list of the enclosing collective,
            // which this one could overtake.
            if self.batching.serves_unannounced && !self.comm.has_pending_rank_lists {
                self.peer_states[first_unserved as usize] = PeerState::ServedUnannounced;
                return Some([first_unserved].into());
            }
        }
        for rank in self.comm.others() {
            if self.peer_states[rank as usize] == PeerState::ServedUnannounced {
                self.receive_announcement(rank).await;
            }
        }
        None
    }

    async fn poll_once(&mut self, polling: Polling) -> Vec<Rank> {
        let mut arrived_ranks = Vec::new();
        for rank in self.comm.others() {
            let is_unserved = self.peer_states[rank as usize] == PeerState::Unserved;
            if is_unserved || polling == Polling::AllRanks {
                if self.comm.probe(rank).await && is_unserved {
                    arrived_ranks.push(rank);
                }
                if polling == Polling::UnservedWithPause {
                    self.comm.transport.pause(PROBE_PAUSE_SECONDS);
                }
            }
        }
        for &rank in &arrived_ranks {
            self.receive_announcement(rank).await;
        }
        arrived_ranks
    }

    async fn poll_in_sweeps(&mut self, sweep_count: u32, mut restart_rank: Rank) -> Vec<Rank> {
        let mut arrived_ranks = Vec::new();
        for _ in 0..sweep_count {
            let mut rank = 1;
            while rank < self.comm.size() {
                if self.peer_states[rank as usize] == PeerState::Unserved && self.comm.probe(rank).await {
                    self.receive_announcement(rank).await;
                    arrived_ranks.push(rank);
                    // A served rank is never probed again, so later restarts can skip it too.
                    while self.peer_states.get(restart_rank as usize).is_some_and(|&state| state != PeerState::Unserved)
                    {
                        restart_rank += 1;
                    }
                    rank = restart_rank;
                } else {
                    rank += 1;
                }
            }
        }
        arrived_ranks.sort_unstable();
        arrived_ranks
    }

    async fn receive_announcement(&mut self, rank: Rank) {
        self.comm.receive(rank, self.announcement_buffer).await;
        self.peer_states[rank as usize] = PeerState::Announced;
    }
}

/// The batch of a rank other than the coordinator.
struct BatchMembership {
    batch: RankList,
    /// The index of this rank in `batch`.
    index: usize,
}

impl BatchMembership {
    fn previous_member(&self) -> Option<Rank> {
        self.index.checked_sub(1).map(|index| self.batch[index])
    }

    fn next_member(&self) -> Option<Rank> {
        self.batch.get(self.index + 1).copied()
    }
}

impl Batching {
    /// Announces this rank, receives its batch, and runs `body`. The announcement is waited for last, because the
    /// coordinator may receive it only after serving the rank.
    async fn join_batch(&self, comm: &Comm<'_>, body: impl AsyncFnOnce(BatchMembership)) {
        let announcement = comm.with_tag(Comm::CONTROL_TAG).post_send(0, comm.scratch(1), SendMode::Immediate);
        let mut batch = RankList::default();
        poll_fn(|_| comm.transport.receive_rank_list(&mut batch)).await;
        let index = batch.partition_point(|&rank| rank < comm.rank());
        body(BatchMembership { batch, index }).await;
        comm.wait(announcement).await;
    }

    /// Sends the rank list of `batch` to `to`, if there is such a rank.
    async fn send_batch(&self, comm: &Comm<'_>, to: Option<Rank>, batch: &RankList) {
        if let Some(to) = to {
            comm.wait(comm.transport.send_rank_list(comm.get_world_rank(to), batch, self.rank_list_bytes)).await;
        }
    }
}

/// Arrival-aware chain broadcast: each batch is a pipelined chain that starts at the coordinator.
///
/// Cost: `(m + n/s - 1)(α + sβ)`, plus `m` rank lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrivalBcast {
    pub batching: Batching,
    /// How members forward the data. With [`SegmentFlow::BLOCKING`] they forward the rank list only once they have the
    /// data.
    pub flow: SegmentFlow,
    pub coordinator_sending: SendPolicy,
    /// The broadcast of the bytes after the last whole segment.
    pub tail: Option<NestedAlgorithm>,
}

impl Family for ArrivalBcast {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        comm.transfer_between(op.root, op.output, 0, op.output).await;
        let (body, tail_data) = split_off_tail(&self.flow, self.tail, op.output);
        let mut pipeline = self.flow.mark_pipeline(comm, body);
        while let Some(segments) = pipeline.next_pass().await {
            let body = self.flow.shorten_vector(body, &segments);
            if comm.rank() == 0 {
                let mut coordinator = Coordinator::new(comm, self.batching);
                let flow = SegmentFlow { sending: self.coordinator_sending, ..self.flow };
                while let Some(batch) = coordinator.collect_next_batch().await {
                    self.batching.send_batch(comm, Some(batch[0]), &batch).await;
                    broadcast_down(comm, &TreeNode::new(None, [batch[0]]), &flow, body).await;
                }
            } else {
                self.batching.join_batch(comm, async |membership| self.run_member(comm, &membership, body).await).await;
            }
        }
        if let Some(tail) = self.tail {
            tail.run(&comm.with_pending_rank_lists(), Operands::bcast(tail_data, op.root)).await;
        }
    }
}

impl ArrivalBcast {
    async fn run_member(&self, comm: &Comm<'_>, membership: &BatchMembership, data: Span) {
        let mut node = TreeNode::new(membership.previous_member().or(Some(0)), membership.next_member());
        if let Some(parent) = node.parent.take_if(|_| self.flow == SegmentFlow::BLOCKING) {
            comm.receive(parent, data).await;
        }
        self.batching.send_batch(comm, membership.next_member(), &membership.batch).await;
        broadcast_down(comm, &node, &self.flow, data).await;
    }
}

/// Arrival-aware scatter-allgather broadcast: the coordinator scatters the vector over each batch, which then runs a
/// ring allgather.
///
/// Cost: `(2m - 1)(α + nβ/m)`, plus `m` rank lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrivalScatterBcast(pub Batching);

impl Family for ArrivalScatterBcast {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (Self(batching), data) = (self, op.output);
        let partition_data = |batch: &[Rank]| BlockPartition::with_longer_last_block(data.len, batch.len() as u32, 1);
        comm.transfer_between(op.root, data, 0, data).await;
        if comm.rank() > 0 {
            let run_member = async |BatchMembership { batch, index }| {
                // On the world communicator all members share one list, whose copies would take quadratic memory.
                let world_ranks: Cow<[Rank]> = match comm.nodes() {
                    Some(_) => Cow::Borrowed(&batch),
                    None => batch.iter().map(|&rank| comm.get_world_rank(rank)).collect(),
                };
                let (ring, partition) = (comm.select_world_ranks(&world_ranks, index as Rank), partition_data(&batch));
                comm.receive(0, partition.get_block(data, ring.rank())).await;
                run_ring_allgather(&ring, data, &partition, ring.rank()).await;
            };
            return batching.join_batch(comm, run_member).await;
        }
        let mut coordinator = Coordinator::new(comm, *batching);
        while let Some(batch) = coordinator.collect_next_batch().await {
            for &member in batch.iter() {
                batching.send_batch(comm, Some(member), &batch).await;
            }
            for (index, &member) in (0..).zip(batch.iter()) {
                comm.send(member, partition_data(&batch).get_block(data, index)).await;
            }
        }
    }
}

/// Arrival-aware chain reduce, for a commutative operation: each batch is a pipelined chain that ends at the
/// coordinator.
///
/// Cost: `(m + n/s - 1)(α + sβ + sγ)`, plus `m` rank lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrivalReduce {
    pub batching: Batching,
    pub flow: SegmentFlow,
    /// The reduce of the bytes after the last whole segment.
    pub tail: Option<NestedAlgorithm>,
}

impl Family for ArrivalReduce {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (body, tail_input) = split_off_tail(&self.flow, self.tail, op.input);
        let result = if comm.rank() == 0 && op.root != 0 { comm.scratch(op.input.len) } else { op.output };
        let mut pipeline = self.flow.mark_pipeline(comm, body);
        while let Some(segments) = pipeline.next_pass().await {
            let body = self.flow.shorten_vector(body, &segments);
            if comm.rank() == 0 {
                self.run_coordinator(comm, body, result).await;
            } else {
                let run_member = async |membership: BatchMembership| {
                    self.batching.send_batch(comm, membership.next_member(), &membership.batch).await;
                    let node = TreeNode::new(membership.next_member().or(Some(0)), membership.previous_member());
                    reduce_up(comm, &node, &self.flow, OperandOrder::Ascending, body, result).await;
                };
                self.batching.join_batch(comm, run_member).await;
            }
        }
        comm.transfer_between(0, result, op.root, op.output).await;
        if let Some(tail) = self.tail {
            tail.run(comm, Operands::reduce(tail_input, op.output.subspan(body.len, tail_input.len), op.root)).await;
        }
    }
}

impl ArrivalReduce {
    /// Reduces each batch's vector with the partial result so far. The partial result alternates between two buffers,
    /// and the last batch leaves it in `result`.
    async fn run_coordinator(&self, comm: &Comm<'_>, input: Span, result: Span) {
        let mut coordinator = Coordinator::new(comm, self.batching);
        let flow = SegmentFlow { receiving: ReceivePolicy::Ahead(1), ..self.flow };
        let (mut partial, mut buffers) = (input, [(); 2].map(|()| comm.scratch(input.len)));
        while let Some(batch) = coordinator.collect_next_batch().await {
            self.batching.send_batch(comm, Some(batch[0]), &batch).await;
            let accumulator = if coordinator.find_first_unserved().is_some() { buffers[0] } else { result };
            let node = TreeNode::new(None, batch.last().copied());
            reduce_up(comm, &node, &flow, OperandOrder::Ascending, partial, accumulator).await;
            partial = accumulator;
            buffers.reverse();
        }
    }
}
