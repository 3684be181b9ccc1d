//! K-ary algorithms for any number of ranks, with `r = ⌈log_k p⌉` rounds and up to `k - 1` peers in each.

use super::Family;
use crate::algorithms::{
    Comm, Operands, Span, Stride,
    blocks::{
        cyclic::{BlockRange, CyclicBuffer, ReceiveBuffers},
        rounds::{BruckRound, ExchangeRound, Round},
    },
    sampling::{Operation, Sample},
};

/// A communication pattern, with its radix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RoundPattern {
    /// See [`BruckRound`].
    Bruck(u32),
    /// See [`ExchangeRound`].
    Exchange(u32),
}

impl RoundPattern {
    /// Recursive exchange. With a single round both patterns are identical, and are normalized to `Bruck`.
    pub const fn new_exchange(radix: u32, rank_count: u32) -> Self {
        if radix < rank_count { Self::Exchange(radix) } else { Self::Bruck(rank_count) }
    }
}

/// Bruck's allgather, or k-ary recursive doubling. Each rank receives every block exactly once.
///
/// Source: Bruck et al. (see [`BruckRound`]); Thakur et al. Cost: `r α + (p - 1) bβ`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RadixAllgather(pub RoundPattern);

impl Family for RadixAllgather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        op.copy_own_block(comm);
        let blocks = CyclicBuffer { data: op.output, partition: &op.partition };
        match self.0 {
            RoundPattern::Bruck(radix) => run_allgather(comm, blocks, &BruckRound::list_all(comm, radix)).await,
            RoundPattern::Exchange(radix) => run_allgather(comm, blocks, &ExchangeRound::list_all(comm, radix)).await,
        }
    }
}

async fn run_allgather(comm: &Comm<'_>, blocks: CyclicBuffer<'_>, rounds: &[impl Round]) {
    let mut receive_buffers = ReceiveBuffers::new(comm, blocks);
    for round in rounds {
        // Every message of a round is a prefix of the longest one.
        let longest = round.get_longest_send();
        let packed = blocks.pack_range(comm, longest);
        let get_message = |(to, count)| (to, packed.subspan(0, blocks.count_bytes(BlockRange { count, ..longest })));
        let transfers = comm.mark_exchange_among(round.describe_exchange(comm)).run_weighted(|peers| {
            let receives =
                round.list_receives(peers).map(|(from, range)| (from, receive_buffers.prepare_receive(range)));
            comm.post_round(round.list_sends(peers).map(get_message), receives)
        });
        transfers.await;
        receive_buffers.unpack_staged();
    }
}

/// The reverse of [`RadixAllgather`]: a reduce-scatter for a commutative operation.
///
/// Source: Träff, "Optimal, non-pipelined reduce-scatter and allreduce algorithms", 2024. Cost:
/// `r α + (p - 1)(bβ + bγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RadixReduceScatter(pub RoundPattern);

impl Family for RadixReduceScatter {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        match self.0 {
            RoundPattern::Bruck(radix) => run_reduce_scatter(comm, op, &BruckRound::list_all(comm, radix)).await,
            RoundPattern::Exchange(radix) => run_reduce_scatter(comm, op, &ExchangeRound::list_all(comm, radix)).await,
        }
    }
}

/// Runs the allgather's `rounds` from the last to the first.
async fn run_reduce_scatter(comm: &Comm<'_>, op: &Operands<'_>, rounds: &[impl Round]) {
    let input = CyclicBuffer { data: op.input, partition: &op.partition };
    let Some((initial_round, other_rounds)) = rounds.split_last() else { return };
    let kept = initial_round.held_blocks();
    let partials = if other_rounds.is_empty() { op.output } else { comm.scratch(input.count_bytes(kept)) };
    let get_partials = |range| input.locate_packed(partials, kept.first, range);

    // The first message is received directly in `partials`, and the input is then reduced into it. Only the blocks that
    // this message does not cover have to be copied from the input.
    let covered = initial_round.get_longest_send();
    let uncovered = BlockRange { first: comm.wrap_rank(kept.first + covered.count), count: kept.count - covered.count };
    input.for_each_part(uncovered, get_partials(uncovered), |part, partial| comm.copy(part, partial));
    run_reversed_round(comm, initial_round, input, |range| input.pack_range(comm, range), get_partials(kept), true)
        .await;
    input.for_each_part(covered, get_partials(covered), |part, partial| comm.reduce(part, partial));

    for round in other_rounds.iter().rev() {
        run_reversed_round(comm, round, input, get_partials, get_partials(round.held_blocks()), false).await;
    }
    comm.copy(get_partials(BlockRange { first: comm.rank(), count: 1 }), op.output);
}

/// Runs an allgather round with its messages reversed. The rank sends the ranges that it would receive, and reduces the
/// contributions to its held blocks into `partials`. With `is_first_direct`, the first contribution overwrites them.
async fn run_reversed_round(
    comm: &Comm<'_>,
    round: &impl Round,
    blocks: CyclicBuffer<'_>,
    prepare_send: impl Fn(BlockRange) -> Span,
    partials: Span,
    is_first_direct: bool,
) {
    let (first, peers) = (round.held_blocks().first, comm.mark_exchange_among(round.describe_exchange(comm)));
    let direct_source = round.get_first_send().filter(|_| is_first_direct).map(|(from, _)| from);
    let slot_count = round.list_sends(&peers.sample).filter(|&(from, _)| Some(from) != direct_source).count();
    let slots = comm.scratch(slot_count as u64 * partials.len);
    let list_receives = || {
        let mut free_slots = slots;
        round.list_sends(&peers.sample).map(move |(from, count)| {
            let mut buffer = partials;
            if Some(from) != direct_source {
                (buffer, free_slots) = free_slots.split_at(partials.len);
            }
            (from, buffer.subspan(0, blocks.count_bytes(BlockRange { first, count })))
        })
    };
    let sends = round.list_receives(&peers.sample).map(|(to, range)| (to, prepare_send(range)));
    peers.run_weighted(|_| comm.post_round(sends, list_receives())).await;
    peers.run_weighted(|_| {
        for (_, received) in list_receives().filter(|&(from, _)| Some(from) != direct_source) {
            comm.reduce(received, partials.subspan(0, received.len));
        }
    });
}

/// K-ary recursive exchange of whole vectors: an allreduce, or a barrier. In each round all ranks compute
/// `v₀ ⊕ (v₁ ⊕ ...)` over the groups' vectors in rank order, so they get the same bits.
///
/// Source: the k-ary form of recursive doubling (Thakur et al.), with uneven groups in place of a fold. Cost:
/// `r (α + (k - 1)(nβ + nγ))`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecursiveExchange {
    pub radix: u32,
}

impl Family for RecursiveExchange {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (rounds, mut partial) = (ExchangeRound::list_all(comm, self.radix), op.input);
        let max_group_count = rounds.iter().map(|round| round.group_count).max().unwrap_or(0);
        let slots = comm.scratch(u64::from(max_group_count) * op.input.len);
        let get_slot = |group: u32| slots.subspan(u64::from(group) * op.input.len, op.input.len);
        for round in &rounds {
            // The result accumulates in the last group's vector, which needs a writable buffer that is not otherwise in
            // use.
            let last_group = round.group_count - 1;
            let accumulator = if round.own_group == last_group && partial != op.input {
                partial
            } else if partial == op.output {
                get_slot(max_group_count - 1)
            } else {
                op.output
            };
            let get_buffer = |group| if group == last_group { accumulator } else { get_slot(group) };
            let transfers = comm.mark_exchange_among(round.describe_exchange(comm)).run_weighted(|peers| {
                let sources = round.list_receives(peers).zip(round.list_other_groups(peers));
                let receives = sources.map(|((from, _), group)| (from, get_buffer(group)));
                comm.post_round(round.list_sends(peers).map(|(to, _)| (to, partial)), receives)
            });
            transfers.await;
            if round.own_group == last_group {
                comm.copy(partial, accumulator);
            }
            comm.for_each_alike(Operation::Local, last_group, |index| {
                let group = last_group - 1 - index;
                comm.reduce(if group == round.own_group { partial } else { get_slot(group) }, accumulator);
            });
            partial = accumulator;
        }
        comm.copy(partial, op.output);
    }
}

/// K-ary dissemination barrier.
///
/// Source: Hensgen, Finkel and Manber, "Two algorithms for barrier synchronization", 1988. Cost: `r α`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dissemination {
    pub radix: u32,
}

impl Family for Dissemination {
    async fn run(&self, comm: &Comm<'_>, _: &Operands<'_>) {
        for round in &BruckRound::list_all(comm, self.radix) {
            let transfers = comm.mark_exchange(round.count_peers()).run_weighted(|peers| {
                let sends = round.list_offsets(peers).map(|offset| (comm.after(offset), Span::EMPTY));
                comm.post_round(sends, round.list_offsets(peers).map(|offset| (comm.before(offset), Span::EMPTY)))
            });
            transfers.await;
        }
    }
}

/// Bruck's alltoall. The distance from a block's source to its destination is written in base `k`, and each round moves
/// the block by one digit.
///
/// Source: Bruck et al. (see [`BruckRound`]). Cost: about `r (α + (k - 1)/k p bβ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BruckAlltoall {
    pub radix: u32,
}

impl Family for BruckAlltoall {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (block_bytes, size, rank) = (op.partition.get_block_len(0), comm.size(), comm.rank());
        // Block `d` of `by_distance` is always one whose destination is `d` ranks above its source.
        let [by_distance, send_buffer, receive_buffer] = [(); 3].map(|()| comm.scratch(op.input.len));
        let input = CyclicBuffer { data: op.input, partition: &op.partition };
        input.for_each_part(BlockRange { first: rank, count: size }, by_distance, |part, rotated| {
            comm.copy(part, rotated)
        });
        for round in &BruckRound::list_all(comm, self.radix) {
            let peers = comm.mark_exchange(round.count_peers());
            let list_messages = || BruckMessage::list_all(round, &peers.sample, self.radix, block_bytes, by_distance);
            let sends = list_messages().map(|message| {
                message
                    .for_each_copy(send_buffer, |strided, packed, stride| comm.copy_strided(strided, packed, stride));
                (comm.after(message.rank_offset), message.locate_in(send_buffer))
            });
            let receives =
                list_messages().map(|message| (comm.before(message.rank_offset), message.locate_in(receive_buffer)));
            peers.run_weighted(|_| comm.post_round(sends, receives)).await;
            let unpack = |strided, packed, stride: Stride| comm.copy_strided(packed, strided, stride.reversed());
            peers.run_weighted(|_| list_messages().for_each(|message| message.for_each_copy(receive_buffer, unpack)));
        }
        // Block `d` now comes from rank `rank - d`, so the output is in reverse order, with one wrap-around.
        for (distance, source, count) in [(0, rank, rank + 1), (rank + 1, size - 1, size - 1 - rank)] {
            let reversal = Stride { count, from_step: block_bytes as i64, to_step: -(block_bytes as i64) };
            comm.copy_strided(
                op.partition.get_block(by_distance, distance),
                op.partition.get_block(op.output, source),
                reversal,
            );
        }
    }
}

/// The blocks whose distance has one particular value in the digit of the current round. They form `full_run_count`
/// equal runs of consecutive blocks, `period_bytes` apart, which may be followed by one shorter run.
struct BruckMessage {
    /// The number of ranks that the message travels.
    rank_offset: u32,
    first_run: Span,
    period_bytes: u64,
    full_run_count: u64,
    short_run_bytes: u64,
    /// The byte offset of the message in the buffer in which all messages of the round are packed.
    packed_offset: u64,
}

impl BruckMessage {
    /// The messages of `round` to `peers`, taken from the buffer `blocks`.
    fn list_all(
        round: &BruckRound,
        peers: &Sample,
        radix: u32,
        block_bytes: u64,
        blocks: Span,
    ) -> impl Iterator<Item = Self> {
        let run_bytes = u64::from(round.distance) * block_bytes;
        let period_bytes = run_bytes.saturating_mul(radix.into()).min(blocks.len).max(1);
        let (full_run_count, remainder_bytes) = (blocks.len / period_bytes, blocks.len % period_bytes);
        let mut packed_offset = 0;
        round.list_offsets(peers).map(move |rank_offset| {
            let start = u64::from(rank_offset) * block_bytes;
            let first_run = blocks.subspan(start, run_bytes.min(blocks.len - start));
            let short_run_bytes = remainder_bytes.saturating_sub(start).min(run_bytes);
            let message = Self { rank_offset, first_run, period_bytes, full_run_count, short_run_bytes, packed_offset };
            packed_offset += message.len();
            message
        })
    }

    const fn len(&self) -> u64 {
        self.full_run_count * self.first_run.len + self.short_run_bytes
    }

    const fn locate_in(&self, packed_buffer: Span) -> Span {
        packed_buffer.subspan(self.packed_offset, self.len())
    }

    /// Calls `action(strided, packed, stride)` for the copies that pack the message into `packed_buffer`.
    fn for_each_copy(&self, packed_buffer: Span, action: impl Fn(Span, Span, Stride)) {
        let (packed, run_bytes) = (self.locate_in(packed_buffer), self.first_run.len);
        let stride = Stride {
            count: self.full_run_count as u32,
            from_step: self.period_bytes as i64,
            to_step: run_bytes as i64,
        };
        action(self.first_run, packed.subspan(0, run_bytes), stride);
        let short_run = self.first_run.subspan(self.full_run_count * self.period_bytes, self.short_run_bytes);
        action(short_run, packed.subspan(self.full_run_count * run_bytes, self.short_run_bytes), Stride::ONCE);
    }
}
