//! Ring algorithms. A rank communicates only with its two neighbours, and moves the minimum of data in `p - 1` steps.

use std::ops::Range;

use itertools::Itertools;

use super::{Family, NestedAlgorithm};
use crate::algorithms::{
    Comm, Operands, Rank, Span,
    blocks::partition::BlockPartition,
    sampling::{LoopKind, Sample},
};

/// The `size - 1` block indices `first`, `first - 1`, ... modulo `size`: the order in which blocks pass a rank of a
/// ring.
pub fn list_ring_blocks(first: u32, size: u32) -> impl Iterator<Item = u32> + Clone {
    (0..=first).rev().chain((first + 1..size).rev()).take(size as usize - 1)
}

/// A ring allgather within `data`. This rank starts with block `first`, and in each step forwards the block it last
/// received.
pub async fn run_ring_allgather(comm: &Comm<'_>, data: Span, partition: &BlockPartition<'_>, first: u32) {
    let (next, previous) = (comm.after(1), comm.before(1));
    let mut ring = comm.mark_loop(LoopKind::Ring, comm.size() - 1);
    while let Some(steps) = ring.next_pass().await {
        let mut sent = partition.get_block(data, first);
        for index in steps.truncate(list_ring_blocks(comm.wrap_rank(first + comm.size() - 1), comm.size())) {
            let received = partition.get_block(data, index);
            comm.send_receive(next, sent, previous, received).await;
            sent = received;
        }
    }
}

/// A ring reduce-scatter. The rank sends block `first_block` of its input. It then reduces its own contribution into
/// each block that it receives and forwards the result. The last block, `first_block + 1`, ends fully reduced in
/// `result`.
struct RingReduction<F> {
    input: Span,
    /// Maps the index of a block to its byte range in `input`.
    get_block_range: F,
    first_block: u32,
    result: Span,
    /// Two receive buffers that are used alternately, each as long as the longest block.
    buffers: [Span; 2],
}

/// The operands of one step of a [`RingReduction`].
struct RingStep {
    contribution: Span,
    receive_buffer: Span,
}

impl<F: Fn(u32) -> Range<u64>> RingReduction<F> {
    fn list_steps(&self, comm: &Comm, steps: &Sample) -> impl Iterator<Item = RingStep> {
        let last_step = comm.size() as usize - 2;
        let blocks = list_ring_blocks(comm.wrap_rank(self.first_block + comm.size() - 1), comm.size());
        steps.truncate(blocks).enumerate().map(move |(step, block)| {
            let contribution = self.input.slice((self.get_block_range)(block));
            let receive_buffer =
                if step == last_step { self.result } else { self.buffers[step % 2].subspan(0, contribution.len) };
            RingStep { contribution, receive_buffer }
        })
    }

    /// Runs each step as one `MPI_Sendrecv`.
    async fn run_with_send_receive(&self, comm: &Comm<'_>) {
        let mut ring = comm.mark_loop(LoopKind::Ring, comm.size() - 1);
        while let Some(steps) = ring.next_pass().await {
            let mut sent = self.input.slice((self.get_block_range)(self.first_block));
            for RingStep { contribution, receive_buffer } in self.list_steps(comm, &steps) {
                comm.send_receive(comm.after(1), sent, comm.before(1), receive_buffer).await;
                comm.reduce(contribution, receive_buffer);
                sent = receive_buffer;
            }
        }
    }

    /// Posts each receive before it waits for the previous one, as Open MPI does.
    async fn run_double_buffered(&self, comm: &Comm<'_>) {
        let mut ring = comm.mark_loop(LoopKind::Ring, comm.size() - 1);
        while let Some(steps) = ring.next_pass().await {
            let mut posted_steps =
                self.list_steps(comm, &steps).map(|step| (comm.receive(comm.before(1), step.receive_buffer), step));
            let mut sent = self.input.slice((self.get_block_range)(self.first_block));
            let mut current = posted_steps.next();
            while let Some((receive, RingStep { contribution, receive_buffer })) = current {
                comm.send(comm.after(1), sent).await;
                current = posted_steps.next();
                receive.await;
                comm.reduce(contribution, receive_buffer);
                sent = receive_buffer;
            }
        }
    }
}

/// Allocates the buffers of a [`RingReduction`]. On two ranks the only block is received directly in the result.
fn allocate_ring_buffers(comm: &Comm, partition: &BlockPartition) -> [Span; 2] {
    let buffer_bytes = if comm.size() > 2 { partition.max_block_len() } else { 0 };
    comm.scratch(2 * buffer_bytes).split_at(buffer_bytes).into()
}

/// Ring allgather.
///
/// Source: Thakur et al. Cost: `(p - 1)(α + bβ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RingAllgather;

impl Family for RingAllgather {
    const SENDS_SINGLE_BLOCKS: bool = true;

    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        op.copy_own_block(comm);
        run_ring_allgather(comm, op.output, &op.partition, comm.rank()).await;
    }
}

/// Ring allgather in which all receives are posted at the start.
///
/// Source: STAR-MPI's `NTSLR_NB`. Cost: `(p - 1)(α + bβ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PrepostedRingAllgather;

impl Family for PrepostedRingAllgather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        op.copy_own_block(comm);
        let list_blocks =
            |first| list_ring_blocks(first, comm.size()).map(|index| op.partition.get_block(op.output, index));
        let mut ring = comm.mark_loop(LoopKind::Ring, comm.size() - 1);
        while let Some(steps) = ring.next_pass().await {
            let receives: Vec<_> = steps
                .truncate(list_blocks(comm.before(1)))
                .map(|block| comm.post_receive(comm.before(1), block))
                .collect();
            for (block, receive) in list_blocks(comm.rank()).zip(receives) {
                let mut send = comm.transfers();
                send.send(comm.after(1), block);
                comm.wait(receive).await;
                send.await;
            }
        }
    }
}

/// Pipelined ring allgatherv. It divides long blocks into segments, so that one long block does not delay every step.
/// The segment size is that of the shortest block, clamped to the two bounds.
///
/// Source: Träff et al., "A simple, pipelined algorithm for large, irregular all-gather problems", 2008. Cost:
/// `(α + sβ)` times the number of segments in `p - 1` blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SegmentedRingAllgather {
    pub min_segment_bytes: u64,
    pub max_segment_bytes: u64,
}

impl Family for SegmentedRingAllgather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        op.copy_own_block(comm);
        let min_block_bytes = op.partition.list_runs().map(|(len, _)| len).min().unwrap_or(0);
        let segment_bytes = min_block_bytes.clamp(self.min_segment_bytes, self.max_segment_bytes);
        // An empty block takes one step but no message, and so yields `None`.
        let list_block_segments = |index| {
            let block = op.partition.get_block(op.output, index);
            let offsets = (0..block.len.max(1)).step_by(segment_bytes as usize);
            offsets.map(move |offset| {
                (block.len > 0).then(|| block.subspan(offset, segment_bytes.min(block.len - offset)))
            })
        };
        let list_segments = |first| list_ring_blocks(first, comm.size()).flat_map(list_block_segments);
        let (next, previous) = (comm.after(1), comm.before(1));
        let count_segments = |(len, count): (u64, u32)| len.div_ceil(segment_bytes).max(1) * u64::from(count);
        let segment_count: u64 = op.partition.list_runs().map(count_segments).sum();
        let mut ring = comm.mark_loop(LoopKind::Ring, segment_count - segment_count / u64::from(comm.size()));
        while let Some(steps) = ring.next_pass().await {
            for step in steps.truncate(list_segments(comm.rank()).zip_longest(list_segments(previous))) {
                match step.or_default() {
                    (Some(data), Some(into)) => comm.send_receive(next, data, previous, into),
                    (Some(data), None) => comm.send(next, data),
                    (None, Some(into)) => comm.receive(previous, into),
                    (None, None) => continue,
                }
                .await;
            }
        }
    }
}

/// Ring reduce-scatter, for a commutative operation.
///
/// Source: Open MPI. Cost: `(p - 1)(α + bβ + bγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RingReduceScatter;

impl Family for RingReduceScatter {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let reduction = RingReduction {
            input: op.input,
            get_block_range: |index| op.partition.get_range(index),
            first_block: comm.before(1),
            result: op.output,
            buffers: allocate_ring_buffers(comm, &op.partition),
        };
        reduction.run_double_buffered(comm).await;
    }
}

/// Ring allreduce, for a commutative operation: a ring reduce-scatter, then a ring allgather.
///
/// Source: Patarasuk and Yuan, "Bandwidth optimal all-reduce algorithms for clusters of workstations", 2009. Cost:
/// `(phases + 1)(p - 1) α + (p - 1)/p (2nβ + nγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RingAllreduce {
    /// STAR-MPI's variant, with equal blocks and one phase. The remaining elements go to a nested allreduce by `tail`,
    /// or without one to the last block.
    EqualBlocks { tail: Option<NestedAlgorithm> },
    /// Open MPI's segmented variant, with balanced blocks. Each of the `phases` reduces one segment of every block.
    Phased { phases: u32 },
}

impl Family for RingAllreduce {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        match *self {
            Self::EqualBlocks { tail } => run_allreduce_with_equal_blocks(comm, op, tail).await,
            Self::Phased { phases } => run_allreduce_in_phases(comm, op, phases).await,
        }
    }
}

async fn run_allreduce_with_equal_blocks(comm: &Comm<'_>, op: &Operands<'_>, tail: Option<NestedAlgorithm>) {
    let (input, element_size) = (op.input, comm.element_size());
    let tail_bytes = if tail.is_some() { input.len % (element_size * u64::from(comm.size())) } else { 0 };
    let partition = BlockPartition::with_longer_last_block(input.len - tail_bytes, comm.size(), element_size);
    let reduction = RingReduction {
        input,
        get_block_range: |index| partition.get_range(index),
        first_block: comm.before(1),
        result: partition.get_block(op.output, comm.rank()),
        buffers: allocate_ring_buffers(comm, &partition),
    };
    reduction.run_with_send_receive(comm).await;
    run_ring_allgather(comm, op.output, &partition, comm.rank()).await;
    if let Some(tail) = tail {
        let [input, output] = [input, op.output].map(|vector| vector.subspan(partition.total_bytes(), tail_bytes));
        tail.run(comm, Operands::allreduce(input, output)).await;
    }
}

async fn run_allreduce_in_phases(comm: &Comm<'_>, op: &Operands<'_>, phase_count: u32) {
    let (input, element_size) = (op.input, comm.element_size());
    let blocks = BlockPartition::balanced(input.len, comm.size(), element_size);
    // Balanced blocks have at most two lengths: that of the first block and that of the last.
    let [long_segments, short_segments] = [0, comm.size() - 1]
        .map(|index| BlockPartition::balanced(blocks.get_block_len(index), phase_count, element_size));
    let buffers = allocate_ring_buffers(comm, &long_segments);
    let mut passes = comm.mark_loop(LoopKind::Phases { width: comm.size() - 1 }, phase_count);
    while let Some(phases) = passes.next_pass().await {
        for phase in phases.iter() {
            let get_block_range = |index| {
                let is_short = blocks.get_block_len(index) < long_segments.total_bytes();
                let segment = if is_short { short_segments.get_range(phase) } else { long_segments.get_range(phase) };
                blocks.get_offset(index) + segment.start..blocks.get_offset(index) + segment.end
            };
            let result = op.output.slice(get_block_range(comm.after(1)));
            RingReduction { input, get_block_range, first_block: comm.rank(), result, buffers }
                .run_double_buffered(comm)
                .await;
        }
    }
    run_ring_allgather(comm, op.output, &blocks, comm.after(1)).await;
}

/// Neighbor exchange allgather on an even number of ranks. A rank exchanges pairs of blocks with its left and right
/// neighbours alternately.
///
/// Source: Chen et al., "Performance evaluation of Allgather algorithms on terascale Linux cluster with fast Ethernet",
/// 2005. Cost: `(p/2) α + (p - 1) bβ`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NeighborExchange;

impl Family for NeighborExchange {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        op.copy_own_block(comm);
        let (partner, even_rank) = (comm.rank() ^ 1, comm.rank() & !1);
        comm.swap(partner, op.input, op.received_from(comm, partner)).await;
        let get_block_pair = |first: Rank| op.partition.get_blocks(op.output, first..first + 2);
        let mut ring = comm.mark_loop(LoopKind::Ring, comm.size() / 2 - 1);
        while let Some(steps) = ring.next_pass().await {
            let mut sent = get_block_pair(even_rank);
            for step in 1..steps.count_sampled() + 1 {
                let distance = step.next_multiple_of(2);
                let (peer, first_block) = match (comm.rank() + step) % 2 {
                    0 => (comm.after(1), even_rank + distance),
                    _ => (comm.before(1), even_rank + comm.size() - distance),
                };
                let received = get_block_pair(comm.wrap_rank(first_block));
                comm.swap(peer, sent, received).await;
                sent = received;
            }
        }
    }
}

/// Double ring barrier: a token passes around the ring once to collect the ranks, and again to release them.
///
/// Source: Open MPI. Cost: `2p α`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DoubleRingBarrier;

impl Family for DoubleRingBarrier {
    async fn run(&self, comm: &Comm<'_>, _: &Operands<'_>) {
        for _ in 0..2 {
            if comm.rank() > 0 {
                comm.receive(comm.before(1), Span::EMPTY).await;
            }
            comm.send(comm.after(1), Span::EMPTY).await;
            if comm.rank() == 0 {
                comm.receive(comm.before(1), Span::EMPTY).await;
            }
        }
    }
}
