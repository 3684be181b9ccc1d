//! Collectives that are composed of two others in sequence. The cost of each is the sum of its two stages.
//!
//! Source: Chan et al., "Collective communication: theory, practice, and experience", 2007.

use super::{Family, NestedAlgorithm};
use crate::algorithms::{
    Collective::{Allgather, Alltoall, Gather, Reduce, ReduceScatter, Scatter},
    Comm, Operands,
    blocks::{partial::pad_input, partition::BlockPartition},
    sampling::Operation,
};

/// Allreduce as a reduce to rank 0 and a broadcast.
///
/// Cost: `reduce(n) + bcast(n)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReduceBcast {
    pub reduce: NestedAlgorithm,
    pub bcast: NestedAlgorithm,
}

impl Family for ReduceBcast {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        self.reduce.run(comm, Operands::reduce(op.input, op.output, 0)).await;
        self.bcast.run(comm, Operands::bcast(op.output, 0)).await;
    }
}

/// Allgather as a gather to rank 0 and a broadcast.
///
/// Cost: `gather(b) + bcast(pb)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GatherBcast {
    pub gather: NestedAlgorithm,
    pub bcast: NestedAlgorithm,
}

impl Family for GatherBcast {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        self.gather.run(comm, Operands::with_blocks(Gather, op.input, op.output, op.partition)).await;
        self.bcast.run(comm, Operands::bcast(op.output, 0)).await;
    }
}

/// Reduce-scatter as a reduce to rank 0 and a scatter.
///
/// Cost: `reduce(pb) + scatter(b)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReduceThenScatter {
    pub reduce: NestedAlgorithm,
    pub scatter: NestedAlgorithm,
    /// The reduce-scatter that runs instead if the blocks are unequal.
    pub unequal_blocks_fallback: Option<NestedAlgorithm>,
}

impl Family for ReduceThenScatter {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        if let Some(fallback) = self.unequal_blocks_fallback.filter(|_| !op.partition.has_equal_blocks()) {
            return fallback.run(comm, *op).await;
        }
        // Only the root accesses this buffer; the other ranks need just its length.
        let reduced = if comm.rank() == 0 { comm.scratch(op.input.len) } else { op.input };
        self.reduce.run(comm, Operands::reduce(op.input, reduced, 0)).await;
        self.scatter.run(comm, Operands::with_blocks(Scatter, reduced, op.output, op.partition)).await;
    }
}

/// Reduce or allreduce as a reduce-scatter of balanced blocks, and then a gather or an allgather.
///
/// Cost: `reduce_scatter(n/p) + gather(n/p)`, or `+ allgather(n/p)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReduceScatterGather {
    pub reduce_scatter: NestedAlgorithm,
    /// The gather of a reduce, or the allgather of an allreduce.
    pub collect: NestedAlgorithm,
}

impl Family for ReduceScatterGather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let partition = BlockPartition::balanced(op.input.len, comm.size(), comm.element_size());
        let (collective, has_output) = match op.collective {
            Reduce => (Gather, comm.rank() == op.root),
            _ => (Allgather, true),
        };
        let own_block = if has_output {
            partition.get_block(op.output, comm.rank())
        } else {
            comm.scratch(partition.get_block_len(comm.rank()))
        };
        self.reduce_scatter.run(comm, Operands::with_blocks(ReduceScatter, op.input, own_block, partition)).await;
        self.collect
            .run(comm, Operands::with_blocks(collective, own_block, op.output, partition).with_root(op.root))
            .await;
    }
}

/// Allreduce as a reduce-scatter and the selected allgather, on a vector that is padded to equal blocks. These are
/// STAR-MPI's `rab1` and `rab2`.
///
/// Cost: `reduce_scatter(b) + allgather(b)`, where `b` is `block_bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PaddedAllreduce {
    pub block_bytes: u64,
    /// If it is `None`, the reduce-scatter is the selected alltoall followed by a local reduction.
    pub reduce_scatter: Option<NestedAlgorithm>,
}

impl Family for PaddedAllreduce {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let partition = BlockPartition::equal(comm.size(), self.block_bytes);
        let input = pad_input(comm, op.input, partition.total_bytes());
        let result = if input == op.input { op.output } else { comm.scratch(partition.total_bytes()) };
        let own_block = if let Some(reduce_scatter) = self.reduce_scatter {
            let own_block = partition.get_block(result, comm.rank());
            reduce_scatter.run(comm, Operands::with_blocks(ReduceScatter, input, own_block, partition)).await;
            own_block
        } else {
            let contributions = comm.scratch(partition.total_bytes());
            comm.run_selected(Operands::with_blocks(Alltoall, input, contributions, partition)).await;
            let accumulator = partition.get_block(contributions, comm.size() - 1);
            comm.for_each_alike(Operation::Local, comm.size() - 1, |index| {
                comm.reduce(partition.get_block(contributions, comm.size() - 2 - index), accumulator);
            });
            accumulator
        };
        comm.run_selected(Operands::with_blocks(Allgather, own_block, result, partition)).await;
        comm.copy(result.subspan(0, op.output.len), op.output);
    }
}
