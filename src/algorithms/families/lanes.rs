//! Two-level algorithms without leaders, in which every rank of a node communicates with other nodes.

use super::{Family, NestedAlgorithm};
use crate::algorithms::{
    Collective::{Allgather, Allreduce, ReduceScatter},
    Comm, Operands,
    blocks::{partition::BlockPartition, regrouping::Regrouping},
};

/// Multi-lane allreduce, reduce-scatter or allgather. A *lane* is the ranks with the same local rank, and handles `1/g`
/// of the data on nodes of `g` ranks. All nodes must have equally many ranks, and a reduction must be commutative.
///
/// Source: Träff and Hunold, "Decomposing MPI collectives for exploiting multi-lane communication", 2020. Cost: the sum
/// of the stages, where the inter-node stage runs on `p/g` ranks and `1/g` of the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MultiLane {
    /// The reduce-scatter within a node, with which a reduction starts.
    pub node_reduce_scatter: NestedAlgorithm,
    /// The collective itself, within each lane.
    pub inter_node: NestedAlgorithm,
    /// The allgather within a node, with which an allreduce or allgather ends.
    pub node_allgather: NestedAlgorithm,
}

impl Family for MultiLane {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (node, lane) = (&comm.node(), &comm.lane());
        if op.collective == Allreduce {
            let by_lane = BlockPartition::balanced(op.input.len, node.size(), comm.element_size());
            let lane_data = comm.scratch(by_lane.get_block_len(node.rank()));
            self.node_reduce_scatter
                .run(node, Operands::with_blocks(ReduceScatter, op.input, lane_data, by_lane))
                .await;
            self.inter_node.run(lane, Operands::allreduce(lane_data, by_lane.get_block(op.output, node.rank()))).await;
            return self.node_allgather.run(node, Operands::allgather_in_place(node, op.output, by_lane)).await;
        }
        let regrouping = Regrouping::by_lane(comm, &op.partition);
        let (by_lane, by_member) = (regrouping.partition_by_group(), regrouping.partition_by_member(node.rank()));
        if op.collective == ReduceScatter {
            let (reordered, lane_data) =
                (regrouping.reorder_blocks(comm, op.input), comm.scratch(by_member.total_bytes()));
            self.node_reduce_scatter
                .run(node, Operands::with_blocks(ReduceScatter, reordered, lane_data, by_lane))
                .await;
            self.inter_node.run(lane, Operands::with_blocks(ReduceScatter, lane_data, op.output, by_member)).await;
        } else {
            let reordered = regrouping.allocate_buffer(comm, op.output);
            let lane_data = by_lane.get_block(reordered, node.rank());
            self.inter_node.run(lane, Operands::with_blocks(Allgather, op.input, lane_data, by_member)).await;
            self.node_allgather.run(node, Operands::allgather_in_place(node, reordered, by_lane)).await;
            regrouping.restore_rank_order(comm, reordered, op.output);
        }
    }
}
