//! Direct exchanges: every block is sent straight to the rank that needs it, in `p - 1` messages per rank.
//!
//! Except where noted, they serve allgather and alltoall alike, with equal or unequal blocks.

use std::{collections::VecDeque, ops::Range};

use super::Family;
use crate::algorithms::{
    Collective, Comm, Operands, Rank, SendMode, Transfers,
    blocks::{partial::PartialResult, partition::BlockPartition},
    sampling::{Exchange, LoopKind, Peers},
};

/// The peers of a rank in step `i`, for `i` from 1 to `p - 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PeerOrder {
    /// Sends to and receives from `rank ^ i`. The number of ranks must be a power of two.
    Xor,
    /// Sends to `rank + i` and receives from `rank - i`.
    Upward,
    /// Sends to `rank - i` and receives from `rank + i`.
    Downward,
    /// Sends to and receives from `rank + i`.
    Following,
    /// Sends to and receives from the `i`-th of the other ranks.
    Ascending,
}

/// The destination and the source of one step.
struct StepPeers {
    to: Rank,
    from: Rank,
}

impl PeerOrder {
    #[inline]
    fn get_peers(self, comm: &Comm, step: u32) -> StepPeers {
        let symmetric = |peer| StepPeers { to: peer, from: peer };
        match self {
            Self::Xor => symmetric(comm.rank() ^ step),
            Self::Upward => StepPeers { to: comm.after(step), from: comm.before(step) },
            Self::Downward => StepPeers { to: comm.before(step), from: comm.after(step) },
            Self::Following => symmetric(comm.after(step)),
            Self::Ascending => symmetric(step - u32::from(step <= comm.rank())),
        }
    }

    /// Marks `step_count` steps that are posted together.
    #[inline]
    fn mark_steps<'a>(self, comm: &Comm<'a>, step_count: u32) -> Peers<'a> {
        let successor_index = if self == Self::Ascending { comm.rank() } else { 0 };
        comm.mark_exchange_among(Exchange {
            members: comm.describe_all_members(),
            peer_count: step_count,
            successor_index,
        })
    }

    /// Posts the receives of `steps`, and then their sends.
    #[inline]
    fn post_steps<'c>(self, comm: &'c Comm, op: &Operands, steps: Range<u32>) -> Transfers<'c> {
        self.mark_steps(comm, steps.len() as u32).run_weighted(|sample| {
            let mut transfers = comm.transfers();
            let peers = sample.iter().map(|index| self.get_peers(comm, steps.start + index));
            peers.clone().for_each(|StepPeers { from, .. }| transfers.receive(from, op.received_from(comm, from)));
            peers.for_each(|StepPeers { to, .. }| transfers.send(to, op.sent_to(comm, to)));
            transfers
        })
    }
}

/// How the ranks of a pairwise exchange are kept in the same step, which avoids contention at the receivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Synchronization {
    None,
    /// The selected barrier, before the first step.
    OneBarrier,
    /// The selected barrier, before the local copy and before every step.
    EveryStep,
    /// STAR-MPI's light barrier: between steps, a 1-byte message tells the next source that it may send.
    Light,
}

/// Pairwise exchange: one `MPI_Sendrecv` per step.
///
/// Source: Thakur et al.; STAR-MPI for the synchronized variants. Cost: `(p - 1)(α + bβ)`, plus the synchronization.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PairwiseExchange(pub PeerOrder, pub Synchronization);

impl Family for PairwiseExchange {
    const SENDS_SINGLE_BLOCKS: bool = true;

    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let Self(peer_order, synchronization) = *self;
        let token_bytes = u64::from(synchronization == Synchronization::Light);
        let (sent_token, received_token) = (comm.scratch(token_bytes), comm.scratch(token_bytes));
        if matches!(synchronization, Synchronization::OneBarrier | Synchronization::EveryStep) {
            comm.run_selected(Operands::barrier()).await;
        }
        op.copy_own_block(comm);
        let width = match synchronization {
            Synchronization::None | Synchronization::OneBarrier => 1,
            Synchronization::Light => 2,
            Synchronization::EveryStep => 1 + comm.size().ilog2(),
        };
        let mut passes = comm.mark_loop(LoopKind::Rounds { width }, comm.size() - 1);
        while let Some(rounds) = passes.next_pass().await {
            for step in rounds.iter().map(|index| index + 1) {
                let StepPeers { to, from } = peer_order.get_peers(comm, step);
                match synchronization {
                    Synchronization::EveryStep => comm.run_selected(Operands::barrier()).await,
                    Synchronization::Light if step > 1 => comm.send_receive(from, sent_token, to, received_token).await,
                    _ => {}
                }
                comm.send_receive(to, op.sent_to(comm, to), from, op.received_from(comm, from)).await;
            }
        }
    }
}

/// Pairwise exchange reduce-scatter, for a commutative operation.
///
/// Source: Thakur et al. Cost: `(p - 1)(α + bβ + bγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PairwiseReduceScatter;

impl Family for PairwiseReduceScatter {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let mut partial = PartialResult::new(op.sent_to(comm, comm.rank()), op.output);
        let mut passes = comm.mark_loop(LoopKind::Rounds { width: 1 }, comm.size() - 1);
        while let Some(rounds) = passes.next_pass().await {
            for step in rounds.iter().map(|index| index + 1) {
                let StepPeers { to, from } = PeerOrder::Upward.get_peers(comm, step);
                comm.send_receive(
                    to,
                    op.sent_to(comm, to),
                    from,
                    partial.get_receive_buffer(comm, partial.full_range()),
                )
                .await;
                partial.reduce_received(comm, from, partial.full_range());
            }
        }
    }
}

/// Linear (scattered) exchange: nonblocking transfers with many peers, and one `MPI_Waitall`.
///
/// Source: Open MPI's `basic_linear` and MPICH's `scattered`. Cost: `α + (p - 1) bβ`, with one `α` per batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LinearExchange {
    /// Posts all receives, and then all sends.
    ReceivesFirst(PeerOrder),
    /// Posts a send and a receive for each other rank, in ascending order.
    Interleaved,
    /// [`PeerOrder::Downward`] in batches of `steps` steps. Step 0 is a message to the rank itself if `self_message` is
    /// set, and otherwise a local copy.
    Batches { steps: u32, self_message: bool },
}

impl Family for LinearExchange {
    const SENDS_SINGLE_BLOCKS: bool = true;

    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let first_step = u32::from(!matches!(self, Self::Batches { self_message: true, .. }));
        if first_step == 1 {
            op.copy_own_block(comm);
        }
        match *self {
            Self::ReceivesFirst(peer_order) => peer_order.post_steps(comm, op, 1..comm.size()).await,
            Self::Interleaved => {
                let mut transfers = comm.transfers();
                PeerOrder::Ascending.mark_steps(comm, comm.size() - 1).run_weighted(|steps| {
                    for peer in steps.iter().map(|index| PeerOrder::Ascending.get_peers(comm, index + 1).to) {
                        transfers.send(peer, op.sent_to(comm, peer));
                        transfers.receive(peer, op.received_from(comm, peer));
                    }
                });
                transfers.await;
            }
            Self::Batches { steps, .. } => {
                let mut passes = comm.mark_loop(LoopKind::Rounds { width: steps }, comm.size().div_ceil(steps));
                while let Some(batches) = passes.next_pass().await {
                    for start in batches.iter().map(|index| index * steps) {
                        let batch = start.max(first_step)..comm.size().min(start + steps);
                        PeerOrder::Downward.post_steps(comm, op, batch).await;
                    }
                }
            }
        }
    }
}

/// Linear exchange with a sliding window: `window` steps are in flight, and the next starts when the oldest completes.
///
/// Source: Open MPI's `linear_sync`. Cost: `⌈(p - 1)/window⌉ α + (p - 1) bβ`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlidingWindowExchange {
    pub window: u32,
}

impl Family for SlidingWindowExchange {
    const SENDS_SINGLE_BLOCKS: bool = true;

    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let mut passes = comm.mark_loop(LoopKind::Window { size: self.window }, comm.size() - 1);
        while let Some(rounds) = passes.next_pass().await {
            let mut steps = rounds.iter().map(|index| PeerOrder::Upward.post_steps(comm, op, index + 1..index + 2));
            let mut in_flight: VecDeque<_> = steps.by_ref().take(rounds.scale_window(self.window) as usize).collect();
            op.copy_own_block(comm);
            while let Some(oldest) = in_flight.pop_front() {
                oldest.await;
                in_flight.extend(steps.next());
            }
        }
    }
}

/// One-sided alltoall by `MPI_Put` on a power of two of ranks, including the collectives with which SMPI creates,
/// fences and frees the window.
///
/// Source: SimGrid's `pair_rma`. Cost: `α + (p - 1) bβ`, plus one allgather and six barriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OneSidedAlltoall;

impl Family for OneSidedAlltoall {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        const ADDRESS_BYTES: u64 = 8;
        let partition = BlockPartition::equal(comm.size(), ADDRESS_BYTES);
        let (own_address, addresses) = (comm.scratch(ADDRESS_BYTES), comm.scratch(partition.total_bytes()));
        comm.run_selected(Operands::with_blocks(Collective::Allgather, own_address, addresses, partition)).await;
        // The puts have their own tag, so that they do not match the messages of the barriers.
        let window = comm.with_tag(Comm::CONTROL_TAG);
        let mut puts = window.transfers();
        let peers = comm.mark_exchange(comm.size() - 1);
        let list_peers = || peers.sample.iter().map(|index| comm.rank() ^ (index + 1));
        peers.run_weighted(|_| list_peers().for_each(|from| puts.receive(from, op.received_from(comm, from))));
        run_barriers(comm, 2).await;
        op.copy_own_block(comm);
        peers.run_weighted(|_| {
            list_peers().for_each(|to| puts.send_unsplit(to, op.sent_to(comm, to), SendMode::OneSided))
        });
        run_barriers(comm, 1).await;
        puts.await;
        run_barriers(comm, 3).await;
    }
}

async fn run_barriers(comm: &Comm<'_>, count: u32) {
    for _ in 0..count {
        comm.run_selected(Operands::barrier()).await;
    }
}
