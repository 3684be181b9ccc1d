//! SMP-aware algorithms over groups of `g` consecutive ranks, which overlap the work within groups with that between
//! them.

use super::{
    Family,
    direct::{PairwiseExchange, PeerOrder, Synchronization},
    ring::list_ring_blocks,
    two_level::allocate_node_result,
};
use crate::algorithms::{
    Collective, Comm, Operands, Rank, Span,
    blocks::{
        partition::BlockPartition,
        pipeline::{SegmentFlow, Segments, broadcast_down},
        regrouping::Grouping,
        tree::{TreeNode, TreeShape},
    },
    sampling::{LoopKind, Operation},
};

/// Pipelined two-level binomial allreduce, for a commutative operation. Its four stages (reduce within the group,
/// reduce among the leaders, and the two broadcasts back) work on four consecutive segments in each round.
///
/// Source: STAR-MPI's `smp_binomial_pipeline`. Cost: at most `(n/s + 3) log2 p (2α + 2sβ + sγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupPipelineAllreduce {
    pub group_size: u32,
    /// 0 for a single segment.
    pub segment_bytes: u64,
}

/// This rank's binomial trees on one level of a [`GroupPipelineAllreduce`].
struct BinomialLevel<'a> {
    comm: Comm<'a>,
    reduce_node: TreeNode,
    bcast_node: TreeNode,
}

impl<'a> BinomialLevel<'a> {
    /// Returns `None` if the level has only one rank.
    fn new(comm: Comm<'a>) -> Option<Self> {
        (comm.size() > 1).then(|| Self {
            comm,
            reduce_node: TreeShape::KnomialNear(2).build_node(&comm, 0),
            bcast_node: TreeShape::KnomialFar(2).build_node(&comm, 0),
        })
    }

    /// Reduces one segment with blocking calls; the root leaves the result in `output`. The two `buffers` hold the
    /// partial results, so that scratch memory does not grow with the number of segments.
    async fn reduce_segment(&self, input: Span, output: Span, buffers: [Span; 2]) {
        let TreeNode { parent, children } = &self.reduce_node;
        let mut partial = input;
        for (index, &child) in children.iter().enumerate() {
            let is_result = parent.is_none() && index + 1 == children.len();
            let incoming = if is_result { output } else { buffers[index % 2].subspan(0, input.len) };
            self.comm.receive(child, incoming).await;
            self.comm.reduce(partial, incoming);
            partial = incoming;
        }
        if let Some(parent) = *parent {
            self.comm.send(parent, partial).await;
        }
    }
}

impl Family for GroupPipelineAllreduce {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (group, leaders) = Grouping::Consecutive(self.group_size).split_comm(comm);
        let group_result =
            if leaders.is_some() { allocate_node_result(comm, &group, op.input, op.output) } else { op.output };
        let (group_level, leader_level) = (BinomialLevel::new(group), leaders.and_then(BinomialLevel::new));
        let stage_levels = [&group_level, &leader_level, &leader_level, &group_level];
        let segments = Segments::new(op.input, self.segment_bytes);
        let has_children = stage_levels.into_iter().flatten().any(|level| !level.reduce_node.children.is_empty());
        let buffer_bytes = if has_children { segments.get(0).len } else { 0 };
        let buffers = comm.scratch(2 * buffer_bytes).split_at(buffer_bytes).into();
        let mut pipeline = comm.mark_loop(LoopKind::Pipeline { window: 1 }, segments.count);
        while let Some(sample) = pipeline.next_pass().await {
            let first_index = sample.count_skipped();
            for round in first_index..segments.count + 3 {
                for (stage, level) in (0..).zip(stage_levels) {
                    let index = round.checked_sub(stage).filter(|index| (first_index..segments.count).contains(index));
                    let (Some(index), Some(level)) = (index, level) else { continue };
                    let [input, group_result, output] =
                        [op.input, group_result, op.output].map(|vector| segments.get_in(vector, index));
                    match stage {
                        0 => level.reduce_segment(input, group_result, buffers).await,
                        1 => level.reduce_segment(group_result, output, buffers).await,
                        _ => broadcast_down(&level.comm, &level.bcast_node, &SegmentFlow::BLOCKING, output).await,
                    }
                }
            }
        }
    }
}

/// Leader-ring allgather. After an allgather within each group the leaders form a ring, and each group's data that a
/// leader receives is forwarded along a chain through its group.
///
/// Source: STAR-MPI's `SMP_NTS`. Cost: `(g - 1)(α + bβ) + (p/g + g - 2)(α + g bβ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupRingAllgather {
    /// Must divide the number of ranks.
    pub group_size: u32,
}

impl Family for GroupRingAllgather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (group, leaders) = Grouping::Consecutive(self.group_size).split_comm(comm);
        let (own_group, group_count) = (comm.rank() / self.group_size, comm.size() / self.group_size);
        let by_member = BlockPartition::equal(self.group_size, op.input.len);
        let by_group = BlockPartition::equal(group_count, by_member.total_bytes());
        let get_group_data = |group| by_group.get_block(op.output, group);
        let group_operands =
            Operands::with_blocks(Collective::Allgather, op.input, get_group_data(own_group), by_member);
        PairwiseExchange(PeerOrder::Upward, Synchronization::None).run(&group, &group_operands).await;

        let incoming = list_ring_blocks((own_group + group_count - 1) % group_count, group_count).map(get_group_data);
        let next_member = Some(group.rank() + 1).filter(|&member| member < self.group_size);
        let forward_in_group = |data| next_member.map_or(group.transfers(), |member| group.send(member, data));
        let mut ring = comm.mark_loop(LoopKind::Ring, group_count - 1);
        while let Some(steps) = ring.next_pass().await {
            let incoming = steps.truncate(incoming.clone());
            let Some(leaders) = &leaders else {
                for data in incoming {
                    group.receive(group.rank() - 1, data).await;
                    forward_in_group(data).await;
                }
                continue;
            };
            let receives: Vec<_> = incoming.map(|data| (leaders.post_receive(leaders.before(1), data), data)).collect();
            let mut sends = leaders.transfers();
            sends.send(leaders.after(1), get_group_data(own_group));
            for (step, &(request, data)) in receives.iter().enumerate() {
                leaders.wait(request).await;
                if step + 1 < receives.len() {
                    sends.send(leaders.after(1), data);
                }
                forward_in_group(data).await;
            }
            sends.await;
        }
    }
}

/// Loosely synchronized multi-ring allgather. The ranks with the same index in their groups form a ring, and each rank
/// sends every block that its ring delivers to the rest of its group.
///
/// Source: STAR-MPI's `loosely_lr`. Cost: `(p/g) α + (p - 1) bβ`, of which `(p/g - 1) bβ` is between groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupLanesAllgather {
    /// Must divide the number of ranks.
    pub group_size: u32,
}

impl Family for GroupLanesAllgather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        op.copy_own_block(comm);
        let local_rank = comm.rank() % self.group_size;
        let get_block = |rank: Rank| op.partition.get_block(op.output, rank);
        let [mut group_receives, mut group_sends, mut ring_sends, mut ring_receive] =
            [(); 4].map(|()| comm.transfers());
        let mut ring = comm.mark_loop(LoopKind::Ring, comm.size() / self.group_size);
        while let Some(rounds) = ring.next_pass().await {
            for round in rounds.iter() {
                // The rank whose block this rank forwards in this round.
                let origin = comm.before(round * self.group_size);
                comm.for_each_alike(Operation::GroupMessage { own_index: local_rank }, self.group_size, |member| {
                    if member != local_rank {
                        let peer = comm.rank() - local_rank + member;
                        group_receives.receive(peer, get_block(origin - local_rank + member));
                        group_sends.send(peer, get_block(origin));
                    } else if round + 1 < rounds.count_sampled() {
                        ring_receive.receive(
                            comm.before(self.group_size),
                            get_block(comm.before((round + 1) * self.group_size)),
                        );
                        ring_sends.send(comm.after(self.group_size), get_block(origin));
                    }
                });
                (&mut ring_receive).await;
            }
            (&mut group_receives).await;
            (&mut group_sends).await;
            (&mut ring_sends).await;
        }
    }
}
