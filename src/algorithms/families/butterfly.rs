//! Recursive doubling and recursive halving on a [`Butterfly`].
//!
//! The costs are for a power of two of ranks. Folding in the other ranks adds up to two messages of the whole vector
//! and one reduction.

use super::Family;
use crate::algorithms::{
    Comm, Operands, Rank, Span, Stride,
    blocks::{
        butterfly::{Butterfly, Fold, HalvingStep, Pairing, Parts},
        partial::{PartialResult, pad_input},
        partition::BlockPartition,
    },
    sampling::Operation,
};

/// Recursive doubling allreduce: partners at distances 1, 2, 4, ... exchange and reduce whole vectors.
///
/// Both partners compute `lower rank's vector ⊕ higher rank's vector`, even if the operation is commutative. With NaN
/// operands `a ⊕ b` and `b ⊕ a` have different bits, and all ranks must get the same result.
///
/// Source: Thakur et al. Cost: `log2 p (α + nβ + nγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecursiveDoublingAllreduce;

/// One reduction of a [`RecursiveDoublingAllreduce`] with the vector of `peer`.
#[derive(Clone, Copy)]
struct DoublingStep {
    peer: Rank,
    /// Whether this rank's partial result is the left operand.
    is_left_operand: bool,
}

impl Family for RecursiveDoublingAllreduce {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let butterfly = Butterfly::new(comm, Fold::OddStays, Pairing::Near);
        let fold_partner = butterfly.get_fold_partner(comm.rank());
        if let Some(active_rank) = fold_partner.filter(|_| !butterfly.is_active(comm.rank())) {
            comm.send(active_rank, op.input).await;
            return comm.receive(active_rank, op.output).await;
        }
        // No other rank repeats the reduction of the fold, so a commutative operation may use the order that needs no
        // copy of the input.
        let fold_step = fold_partner.map(|peer| DoublingStep { peer, is_left_operand: comm.commutative() });
        let virtual_rank = butterfly.to_virtual_rank(comm.rank());
        let exchange_steps = (0..butterfly.step_count).map(|step| {
            let peer = butterfly.to_rank(butterfly.get_step_partner(virtual_rank, step));
            DoublingStep { peer, is_left_operand: comm.rank() < peer }
        });
        let steps = fold_step.into_iter().chain(exchange_steps);

        // A reduction overwrites its right operand, so the partial result changes buffers whenever it is the left
        // operand. The parity of these changes tells in which buffer to start in order to end in the output.
        let buffer_change_count = steps.clone().filter(|step| step.is_left_operand).count();
        let needs_spare = comm.size() > 2 || buffer_change_count == 0;
        let spare = if needs_spare { comm.scratch(op.input.len) } else { Span::EMPTY };
        let (mut accumulator, mut incoming) =
            if buffer_change_count % 2 == 0 { (op.output, spare) } else { (spare, op.output) };
        for (index, DoublingStep { peer, is_left_operand }) in steps.enumerate() {
            let partial = if index == 0 { op.input } else { accumulator };
            let transfers = if Some(peer) == fold_partner {
                comm.receive(peer, incoming)
            } else {
                comm.swap(peer, partial, incoming)
            };
            if index == 0 && !is_left_operand {
                // The input is read-only and cannot be a right operand. Copying it overlaps with the transfers.
                comm.copy_strided(op.input, accumulator, Stride::ONCE);
            }
            transfers.await;
            if is_left_operand {
                comm.reduce(partial, incoming);
                (accumulator, incoming) = (incoming, accumulator);
            } else {
                comm.reduce(incoming, accumulator);
            }
        }
        butterfly.unfold_result(comm, op.output).await;
    }
}

/// Recursive doubling barrier. Unlike in a [`Butterfly`], the ranks beyond the largest power of two are the idle ones.
///
/// Source: Open MPI. Cost: `log2 p α`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecursiveDoublingBarrier;

impl Family for RecursiveDoublingBarrier {
    async fn run(&self, comm: &Comm<'_>, _: &Operands<'_>) {
        let step_count = comm.size().ilog2();
        let fold_partner = comm.rank() ^ (1 << step_count);
        if fold_partner < comm.rank() {
            return comm.swap(fold_partner, Span::EMPTY, Span::EMPTY).await;
        }
        if fold_partner < comm.size() {
            comm.receive(fold_partner, Span::EMPTY).await;
        }
        for step in 0..step_count {
            comm.swap(comm.rank() ^ (1 << step), Span::EMPTY, Span::EMPTY).await;
        }
        if fold_partner < comm.size() {
            comm.send(fold_partner, Span::EMPTY).await;
        }
    }
}

/// How a vector is divided into one part per active rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Partitioning {
    /// Repeated halving, as in Rabenseifner's own implementation.
    Halves,
    /// Equal parts, of which the last also takes the remainder.
    LastLonger,
    /// Parts that differ by at most one element.
    Balanced,
}

impl Partitioning {
    fn divide_vector(self, comm: &Comm, bytes: u64) -> Parts<'static> {
        let (part_count, element_size) = (comm.size().isolate_highest_one(), comm.element_size());
        match self {
            Self::Halves => Parts::Halves { element_count: bytes / element_size, element_size },
            Self::LastLonger => {
                Parts::PerActiveRank(BlockPartition::with_longer_last_block(bytes, part_count, element_size))
            }
            Self::Balanced => Parts::PerActiveRank(BlockPartition::balanced(bytes, part_count, element_size)),
        }
    }
}

/// Rabenseifner's allreduce: a reduce-scatter by recursive halving, then an allgather by recursive doubling.
///
/// Source: Thakur et al. Cost: `2 log2 p α + (p - 1)/p (2nβ + nγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RabenseifnerAllreduce(pub Fold, pub Pairing, pub Partitioning);

impl Family for RabenseifnerAllreduce {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let Self(fold, pairing, partitioning) = *self;
        let (butterfly, parts) = (Butterfly::new(comm, fold, pairing), partitioning.divide_vector(comm, op.input.len));
        let mut partial = PartialResult::new(op.input, op.output);
        butterfly.fold_vectors(comm, &mut partial).await;
        if butterfly.is_active(comm.rank()) {
            butterfly.reduce_scatter(comm, &parts, &mut partial).await;
            partial.copy_to_output(comm, butterfly.get_final_range(comm.rank(), &parts));
            butterfly.allgather(comm, &parts, op.output).await;
        }
        butterfly.unfold_result(comm, op.output).await;
    }
}

/// Rabenseifner's reduce: a reduce-scatter by recursive halving, then a binomial gather to the root.
///
/// Source: Thakur et al. Cost: `2 log2 p α + (p - 1)/p (2nβ + nγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RabenseifnerReduce {
    pub fold: Fold,
    pub vector_partitioning: Partitioning,
    /// A shorter vector is padded to this number of bytes.
    pub min_vector_bytes: u64,
    /// Whether a rank that has sent its data in the gather still takes part in the later steps, with useless messages,
    /// as in SimGrid's `rab`.
    pub keeps_ranks_active: bool,
}

impl Family for RabenseifnerReduce {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (rank, input) = (comm.rank(), pad_input(comm, op.input, op.input.len.max(self.min_vector_bytes)));
        let result = if rank == op.root && input == op.input { op.output } else { comm.scratch(input.len) };
        let mut butterfly = Butterfly::new(comm, self.fold, Pairing::Near);
        let parts = self.vector_partitioning.divide_vector(comm, input.len);
        let mut partial = PartialResult::new(input, result);
        butterfly.fold_vectors(comm, &mut partial).await;
        if butterfly.is_active(rank) {
            butterfly.reduce_scatter(comm, &parts, &mut partial).await;
            partial.copy_to_output(comm, butterfly.get_final_range(rank, &parts));
        }
        // An idle root takes over the data and the role of virtual rank 0.
        if !butterfly.is_active(op.root) {
            let part = result.slice(butterfly.get_final_range(butterfly.first_rank, &parts));
            comm.transfer_between(butterfly.first_rank, part, op.root, part).await;
            butterfly.first_rank = op.root;
        }
        if butterfly.is_active(rank) {
            self.gather_parts(comm, &butterfly, &parts, op.root, result).await;
        }
        if rank == op.root {
            comm.copy(result.subspan(0, op.output.len), op.output);
        }
    }
}

impl RabenseifnerReduce {
    /// Runs the halving steps in reverse. In each, the partner that differs from the root in that step's bit sends.
    async fn gather_parts(&self, comm: &Comm<'_>, butterfly: &Butterfly, parts: &Parts<'_>, root: Rank, data: Span) {
        let get_xor_distance = |rank| butterfly.to_virtual_rank(rank) ^ butterfly.to_virtual_rank(root);
        for HalvingStep { peer, kept, sent } in butterfly.list_halving_steps(comm.rank(), parts).rev() {
            let is_sender = get_xor_distance(comm.rank()) > get_xor_distance(peer);
            if is_sender { comm.send(peer, data.slice(kept)) } else { comm.receive(peer, data.slice(sent)) }.await;
            if is_sender && !self.keeps_ranks_active {
                return;
            }
        }
    }
}

/// Recursive halving reduce-scatter.
///
/// Source: Thakur et al.; Open MPI for `Near`. Cost: `log2 p α + (p - 1)(bβ + bγ)`, plus `α + bβ` for `Near`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RecursiveHalvingReduceScatter {
    /// The longest distance first, so that each block ends on its owner. The operation must be commutative.
    Far,
    /// As `Far`, but with a posted receive and a blocking send in each step, and without empty messages.
    FarNonEmpty,
    /// The shortest distance first, which keeps rank order. A final exchange moves each block to its owner.
    Near,
}

impl Family for RecursiveHalvingReduceScatter {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let pairing = if *self == Self::Near { Pairing::Near } else { Pairing::Far };
        let (butterfly, parts) = (Butterfly::new(comm, Fold::OddStays, pairing), Parts::PerRank(&op.partition));
        let mut partial = PartialResult::new(op.input, comm.scratch(op.input.len));
        butterfly.fold_vectors(comm, &mut partial).await;
        // The mapping to final parts is its own inverse: this rank reduces the part of `owner`, and `owner` reduces the
        // part of this rank.
        let owner = butterfly.to_rank(butterfly.get_final_part(butterfly.to_virtual_rank(comm.rank())));
        let is_sent = |block: Span| block.len > 0 || *self != Self::FarNonEmpty;
        if !butterfly.is_active(comm.rank()) {
            if is_sent(op.output) {
                comm.receive(owner, op.output).await;
            }
            return;
        }
        match self {
            Self::FarNonEmpty => halve_without_empty_messages(comm, &butterfly, &parts, &mut partial).await,
            _ => butterfly.reduce_scatter(comm, &parts, &mut partial).await,
        }
        let get_block = |rank| partial.get_value(op.partition.get_range(rank));
        if let Some(idle_rank) = butterfly.get_fold_partner(owner).filter(|&rank| is_sent(get_block(rank))) {
            comm.send(idle_rank, get_block(idle_rank)).await;
        }
        if owner == comm.rank() {
            comm.copy(get_block(owner), op.output)
        } else {
            comm.swap(owner, get_block(owner), op.output).await
        }
    }
}

async fn halve_without_empty_messages(
    comm: &Comm<'_>,
    butterfly: &Butterfly,
    parts: &Parts<'_>,
    partial: &mut PartialResult,
) {
    for HalvingStep { peer, kept, sent } in butterfly.list_halving_steps(comm.rank(), parts) {
        let mut receives = comm.transfers();
        if !kept.is_empty() {
            receives.receive(peer, partial.get_receive_buffer(comm, kept.clone()));
        }
        if !sent.is_empty() {
            comm.send(peer, partial.get_value(sent)).await;
        }
        receives.await;
        partial.reduce_received(comm, peer, kept);
    }
}

/// Recursive halving reduce-scatter in rank order on a power of two of ranks. The blocks are first permuted into
/// bit-reversed order, which replaces the final exchange of [`RecursiveHalvingReduceScatter::Near`].
///
/// Source: MPICH's `noncommutative` algorithm. Cost: `log2 p α + (p - 1)(bβ + bγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BitReversedHalving;

impl Family for BitReversedHalving {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        if !op.partition.has_equal_blocks() {
            return comm.run_plan(RecursiveHalvingReduceScatter::Near, *op).await;
        }
        let (butterfly, parts) = (Butterfly::new(comm, Fold::OddStays, Pairing::Near), Parts::PerRank(&op.partition));
        let permuted = comm.scratch(op.input.len);
        comm.for_each_alike(Operation::Local, comm.size(), |rank| {
            comm.copy(
                op.partition.get_block(op.input, rank),
                op.partition.get_block(permuted, butterfly.get_final_part(rank)),
            );
        });
        let mut partial = PartialResult::new(permuted, permuted);
        butterfly.reduce_scatter(comm, &parts, &mut partial).await;
        comm.copy(partial.get_value(butterfly.get_final_range(comm.rank(), &parts)), op.output);
    }
}

/// Distance-halving, vector-doubling allgather on a power of two of ranks, in which the longest messages travel the
/// shortest distance. An initial exchange moves each block to the bit-reversed rank.
///
/// Source: STAR-MPI's `rhv`. Cost: `(log2 p + 1) α + p bβ`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DistanceHalvingAllgather;

impl Family for DistanceHalvingAllgather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let butterfly = Butterfly::new(comm, Fold::OddStays, Pairing::Near);
        match butterfly.get_final_part(comm.rank()) {
            peer if peer == comm.rank() => op.copy_own_block(comm),
            peer => comm.swap(peer, op.input, op.received_from(comm, peer)).await,
        }
        butterfly.allgather(comm, &Parts::PerRank(&op.partition), op.output).await;
    }
}
