//! MPICH's recursive doubling for any number of ranks, in which no rank is idle.
//!
//! If the upper of two merging groups is incomplete, some ranks of the lower group have no partner. The ranks that have
//! one forward the data to them by recursive halving, which at most doubles the number of steps. The costs below are
//! for a power of two of ranks.

use std::ops::Range;

use super::Family;
use crate::algorithms::{Collective, Comm, Operands, Rank, Span, Stride, Transfers, blocks::partition::BlockPartition};

/// One round, in which two aligned groups of up to `group_size` ranks exchange their data.
struct DoublingRound {
    rank: Rank,
    group_size: u32,
    own_group: Range<Rank>,
    peer_group: Range<Rank>,
}

impl DoublingRound {
    /// The rounds in which this rank's group has a peer group.
    fn list_all(comm: &Comm) -> impl Iterator<Item = Self> + use<> {
        let (rank, size) = (comm.rank(), comm.size());
        let rounds = (0..size.next_power_of_two().ilog2()).map(move |bit| {
            let group_size = 1_u32 << bit;
            let get_group = |member: Rank| {
                let first = member & !(group_size - 1);
                first..size.min(first + group_size)
            };
            Self { rank, group_size, own_group: get_group(rank), peer_group: get_group(rank ^ group_size) }
        });
        rounds.filter(|round| !round.peer_group.is_empty())
    }

    /// Sends the result of `prepare_send` to the partner, if there is one, and receives the peer group's data in
    /// `received`.
    async fn exchange_data(&self, comm: &Comm<'_>, prepare_send: impl FnOnce() -> Span, received: Span) {
        let partner = self.rank ^ self.group_size;
        if partner < comm.size() {
            comm.swap(partner, prepare_send(), received).await;
        }
        if (self.peer_group.len() as u32) < self.group_size {
            for bit in (0..self.group_size.ilog2()).rev() {
                self.forward_data(comm, 1 << bit, received).await;
            }
        }
    }

    /// In each aligned range of `2 * distance` ranks, the first `peer_group.len()` have `data`. Each of them sends it
    /// `distance` ranks up, unless that rank has it already.
    fn forward_data<'c>(&self, comm: &'c Comm, distance: u32, data: Span) -> Transfers<'c> {
        let (holder_count, sender) = (self.peer_group.len() as u32, self.rank & !distance);
        let sender_index = sender & (distance - 1);
        let is_needed = sender_index < holder_count && sender_index + distance >= holder_count;
        if is_needed { comm.transfer_between(sender, data, sender + distance, data) } else { comm.transfers() }
    }
}

/// Recursive doubling allgather.
///
/// Source: Thakur et al. Cost: `log2 p α + (p - 1) bβ`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecursiveDoublingAllgather;

impl Family for RecursiveDoublingAllgather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        op.copy_own_block(comm);
        for round in DoublingRound::list_all(comm) {
            let get_blocks = |ranks: &Range<Rank>| op.partition.get_blocks(op.output, ranks.clone());
            round.exchange_data(comm, || get_blocks(&round.own_group), get_blocks(&round.peer_group)).await;
        }
    }
}

/// Recursive doubling alltoall: an allgather of the whole inputs, from which each rank extracts its own blocks.
///
/// Source: STAR-MPI's `rdb`. Cost: `log2 p α + (p - 1) p bβ`, and `p² b` bytes of scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecursiveDoublingAlltoall;

impl Family for RecursiveDoublingAlltoall {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let partition = BlockPartition::equal(comm.size(), op.input.len);
        let inputs = comm.scratch(partition.total_bytes());
        RecursiveDoublingAllgather
            .run(comm, &Operands::with_blocks(Collective::Allgather, op.input, inputs, partition))
            .await;
        extract_blocks(comm, &op.partition, inputs, comm.rank(), op.output);
    }
}

/// From the concatenated alltoall `inputs` of several ranks, copies the blocks for `destination` to `into`. `partition`
/// divides one input into equal blocks.
pub fn extract_blocks(comm: &Comm, partition: &BlockPartition, inputs: Span, destination: Rank, into: Span) {
    let block = partition.get_block(inputs, destination);
    let count = into.len.checked_div(block.len).unwrap_or(0) as u32;
    let stride = Stride { count, from_step: partition.total_bytes() as i64, to_step: block.len as i64 };
    comm.copy_strided(block, into.subspan(0, block.len), stride);
}

/// Recursive doubling reduce-scatter. It keeps rank order, but in each round a rank sends all blocks except those of
/// its own group.
///
/// Source: Thakur et al. Cost: `log2 p α + (p log2 p - p + 1)(bβ + bγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecursiveDoublingReduceScatter;

impl Family for RecursiveDoublingReduceScatter {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let [partials, send_buffer, receive_buffer] = [(); 3].map(|()| comm.scratch(op.input.len));
        comm.copy(op.input, partials);
        // A group's message holds the partial results of the ranks below and above the group. This pairs each of the
        // two with its position in `buffer`.
        let list_message_parts = |group: &Range<Rank>, buffer: Span| {
            let below = op.partition.get_blocks(partials, 0..group.start);
            let above = op.partition.get_blocks(partials, group.end..comm.size());
            [(below, buffer.subspan(0, below.len)), (above, buffer.subspan(below.len, above.len))]
        };
        let get_message = |group: &Range<Rank>, buffer: Span| {
            buffer.subspan(0, partials.len - op.partition.get_blocks(partials, group.clone()).len)
        };
        for round in DoublingRound::list_all(comm) {
            let pack_message = || {
                for (partial, packed) in list_message_parts(&round.own_group, send_buffer) {
                    comm.copy(partial, packed);
                }
                get_message(&round.own_group, send_buffer)
            };
            round.exchange_data(comm, pack_message, get_message(&round.peer_group, receive_buffer)).await;
            for (partial, received) in list_message_parts(&round.peer_group, receive_buffer) {
                if comm.commutative() || round.peer_group.start < comm.rank() {
                    comm.reduce(received, partial);
                } else {
                    comm.reduce(partial, received);
                    comm.copy(received, partial);
                }
            }
        }
        comm.copy(op.partition.get_block(partials, comm.rank()), op.output);
    }
}
