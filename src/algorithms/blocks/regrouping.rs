//! Reorders per-rank blocks so that the blocks of one node, or of one lane, are contiguous.
//!
//! A *lane* consists of the ranks that have the same local rank on their nodes.

use std::ops::Range;

use super::partition::BlockPartition;
use crate::algorithms::{Comm, Nodes, Rank, Span, Stride, sampling::Operation};

/// What a two-level algorithm treats as a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grouping {
    /// The ranks of one host.
    Hosts,
    /// This number of consecutive ranks, whatever their hosts, as in SimGrid's `smp` algorithms.
    Consecutive(u32),
}

impl Grouping {
    /// The index of this rank's group.
    pub fn get_group_index(self, comm: &Comm) -> u32 {
        match self {
            Self::Hosts => comm.locate_rank(comm.rank()).node,
            Self::Consecutive(group_size) => comm.rank() / group_size,
        }
    }

    /// Returns the communicator of this rank's group and, if this rank leads its group, that of all leaders.
    pub fn split_comm<'a>(self, comm: &Comm<'a>) -> (Comm<'a>, Option<Comm<'a>>) {
        let Self::Consecutive(group_size) = self else { return (comm.node(), comm.leaders()) };
        let leader = comm.rank() - comm.rank() % group_size;
        let leaders =
            (leader == comm.rank()).then(|| comm.select_subset(0, group_size, comm.size().div_ceil(group_size)));
        (comm.select_subset(leader, 1, group_size.min(comm.size() - leader)), leaders)
    }
}

/// A permutation of the ranks in which groups are consecutive.
#[derive(Clone, Copy)]
enum RankOrder<'c> {
    /// The identity, with groups of this number of ranks.
    Identity(u32),
    ByNode(&'c Nodes),
    /// The first rank of each node, then the second, and so on. All nodes have equally many ranks.
    ByLane(&'c Nodes),
}

/// The byte offsets of unequal blocks in the new order. Both lists end with the total size.
struct UnequalOffsets {
    blocks: Vec<u64>,
    groups: Vec<u64>,
}

/// The layout of per-rank blocks after they are reordered by group.
pub struct Regrouping<'c> {
    order: RankOrder<'c>,
    /// The blocks in rank order.
    partition: &'c BlockPartition<'c>,
    /// `None` if all blocks are equal.
    unequal_offsets: Option<UnequalOffsets>,
}

impl<'c> Regrouping<'c> {
    /// The size of [`Grouping::Consecutive`] groups must divide the number of ranks.
    pub fn by_group(comm: &Comm<'c>, grouping: Grouping, partition: &'c BlockPartition<'c>) -> Self {
        let order = match (grouping, comm.nodes()) {
            (Grouping::Consecutive(group_size), _) => RankOrder::Identity(group_size),
            (Grouping::Hosts, Some(nodes)) => RankOrder::ByNode(nodes),
            (Grouping::Hosts, None) => RankOrder::Identity(comm.node().size()),
        };
        Self::new(order, partition)
    }

    /// All nodes must have equally many ranks.
    pub fn by_lane(comm: &Comm<'c>, partition: &'c BlockPartition<'c>) -> Self {
        Self::new(comm.nodes().map_or(RankOrder::Identity(comm.lane().size()), RankOrder::ByLane), partition)
    }

    fn new(order: RankOrder<'c>, partition: &'c BlockPartition<'c>) -> Self {
        let mut regrouping = Self { order, partition, unequal_offsets: None };
        if !partition.has_equal_blocks() {
            let mut blocks = vec![0];
            for index in 0..partition.block_count() {
                blocks.push(blocks[index as usize] + partition.get_block_len(regrouping.get_rank(index)));
            }
            let group_indices = regrouping.partition_equal_blocks(1);
            let groups = (0..=group_indices.block_count())
                .map(|group| blocks[group_indices.get_offset(group) as usize])
                .collect();
            regrouping.unequal_offsets = Some(UnequalOffsets { blocks, groups });
        }
        regrouping
    }

    /// The partition by group if every rank has `block_bytes`. With 1, its offsets are indices into the new order.
    fn partition_equal_blocks(&self, block_bytes: u64) -> BlockPartition<'c> {
        let group_size = match self.order {
            RankOrder::ByNode(nodes) => {
                return BlockPartition::Explicit { bounds: &nodes.node_offsets, unit_bytes: block_bytes };
            }
            RankOrder::ByLane(nodes) => nodes.node_count(),
            RankOrder::Identity(group_size) => group_size,
        };
        BlockPartition::equal(self.partition.block_count() / group_size, u64::from(group_size) * block_bytes)
    }

    /// The rank at `index` of the new order.
    fn get_rank(&self, index: u32) -> Rank {
        match self.order {
            RankOrder::Identity(_) => index,
            RankOrder::ByNode(nodes) => nodes.ranks_by_node[index as usize],
            RankOrder::ByLane(nodes) => {
                let (lane, node) = (index / nodes.node_count(), index % nodes.node_count());
                nodes.ranks_by_node[(nodes.node_offsets[node as usize] + u64::from(lane)) as usize]
            }
        }
    }

    /// The partition of the reordered buffer into one block per group.
    pub fn partition_by_group(&self) -> BlockPartition<'_> {
        match &self.unequal_offsets {
            Some(offsets) => BlockPartition::Explicit { bounds: &offsets.groups, unit_bytes: 1 },
            None => self.partition_equal_blocks(self.partition.mean_block_len()),
        }
    }

    /// The partition of the data of `group` into one block per member.
    pub fn partition_by_member(&self, group: u32) -> BlockPartition<'_> {
        let Range { start, end } = self.partition_equal_blocks(1).get_range(group);
        match &self.unequal_offsets {
            Some(offsets) => {
                BlockPartition::Explicit { bounds: &offsets.blocks[start as usize..=end as usize], unit_bytes: 1 }
            }
            None => BlockPartition::equal((end - start) as u32, self.partition.mean_block_len()),
        }
    }

    /// Returns a buffer for the new order: `in_rank_order` itself if the two orders are the same.
    pub fn allocate_buffer(&self, comm: &Comm, in_rank_order: Span) -> Span {
        match self.order {
            RankOrder::Identity(_) | RankOrder::ByNode(Nodes { is_block_placement: true, .. }) => in_rank_order,
            _ => comm.scratch(in_rank_order.len),
        }
    }

    /// Returns the blocks of `in_rank_order` in the new order.
    pub fn reorder_blocks(&self, comm: &Comm, in_rank_order: Span) -> Span {
        let reordered = self.allocate_buffer(comm, in_rank_order);
        self.for_each_copy(comm, in_rank_order, reordered, &|from, to, stride| comm.copy_strided(from, to, stride));
        reordered
    }

    /// The inverse of [`Self::reorder_blocks`].
    pub fn restore_rank_order(&self, comm: &Comm, reordered: Span, in_rank_order: Span) {
        self.for_each_copy(comm, in_rank_order, reordered, &|to, from, stride| {
            comm.copy_strided(from, to, stride.reversed())
        });
    }

    /// Calls `action(from, to, stride)` for each strided copy that turns `in_rank_order` into `reordered`.
    fn for_each_copy(&self, comm: &Comm, in_rank_order: Span, reordered: Span, action: &dyn Fn(Span, Span, Stride)) {
        match self.order {
            _ if reordered == in_rank_order => {}
            // This case is a matrix transposition, with one strided copy per lane.
            RankOrder::ByLane(nodes) if nodes.is_block_placement && self.unequal_offsets.is_none() => {
                let (lanes, block_bytes) = (self.partition_by_group(), self.partition.mean_block_len());
                let node_bytes = block_bytes * u64::from(lanes.block_count());
                let stride =
                    Stride { count: nodes.node_count(), from_step: node_bytes as i64, to_step: block_bytes as i64 };
                comm.for_each_alike(Operation::Local, lanes.block_count(), |lane| {
                    action(
                        self.partition.get_block(in_rank_order, lane),
                        reordered.subspan(lanes.get_offset(lane), block_bytes),
                        stride,
                    );
                });
            }
            _ => {
                let mut offset = 0;
                comm.for_each_alike(Operation::Local, self.partition.block_count(), |index| {
                    let block = self.partition.get_block(in_rank_order, self.get_rank(index));
                    action(block, reordered.subspan(offset, block.len), Stride::ONCE);
                    offset += block.len;
                });
            }
        }
    }
}
