//! Algorithms that send the two halves of a vector through two different trees.

use super::Family;
use crate::algorithms::{
    Collective, Comm, Operands, Rank, Span,
    blocks::{
        pipeline::{
            OperandOrder, ReceivePolicy, SegmentFlow, Segments, SendPolicy, broadcast_down, get_window_limit, reduce_up,
        },
        tree::{TreeNode, TreeShape},
    },
};

/// Splits `data` into two multiples of `unit_bytes`. With an odd number of units the first half is longer.
fn split_in_halves(data: Span, unit_bytes: u64) -> [Span; 2] {
    data.split_at((data.len / unit_bytes).div_ceil(2) * unit_bytes).into()
}

/// Segment `index` of half 0 or 1.
#[derive(Clone, Copy)]
struct HalfSegment {
    half: usize,
    index: u64,
}

/// The segments of both halves, alternating between them.
fn interleave_segments(halves: [Segments; 2]) -> impl Iterator<Item = HalfSegment> {
    let segments = (0..halves[0].count).flat_map(|index| [0, 1].map(|half| HalfSegment { half, index }));
    segments.filter(move |segment| segment.index < halves[segment.half].count)
}

/// Split binary tree broadcast. Each half of the vector is pipelined down one subtree of the root, and each rank then
/// exchanges its half with a rank of the other subtree.
///
/// Source: Open MPI's `split_bintree`. Cost: about `(log2 p + n/2s)(α + 2sβ) + α + nβ/2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SplitBinaryTreeBcast {
    /// The segment size in bytes, or 0 for one message per half.
    pub segment: u64,
}

impl Family for SplitBinaryTreeBcast {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let comm = &comm.rotate_to_root(op.root);
        let (halves, node) = (split_in_halves(op.output, 1), TreeShape::Strided.build_node(comm, 0));
        let receiving = ReceivePolicy::Ahead(if node.children.is_empty() { 1 } else { 2 });
        let flow = SegmentFlow { segment: self.segment, receiving, sending: SendPolicy::Blocking };
        let (rank, last_rank) = (comm.rank(), comm.size() - 1);
        // Odd ranks are in the subtree of half 0, and even ranks in that of half 1.
        let own_half = (rank as usize + 1) % 2;
        // The second half is at most one byte shorter, so both halves can lose the same number of segments.
        let mut pipeline = flow.mark_pipeline(comm, halves[1]);
        while let Some(sample) = pipeline.next_pass().await {
            let halves = halves.map(|half| flow.shorten_vector(half, &sample));
            if rank == 0 {
                let segments = halves.map(|half| Segments::new(half, self.segment));
                for HalfSegment { half, index } in interleave_segments(segments) {
                    if let Some(&child) = node.children.get(half) {
                        comm.send(child, segments[half].get(index)).await;
                    }
                }
            } else {
                broadcast_down(comm, &node, &flow, halves[own_half]).await;
            }
        }
        let partner = if own_half == 0 { rank + 1 } else { rank.saturating_sub(1) };
        if rank > 0 && partner <= last_rank {
            comm.swap(partner, halves[own_half], halves[1 - own_half]).await;
        } else if last_rank % 2 == 1 {
            // The last rank has no partner, and gets the second half from the root.
            comm.transfer_between(0, halves[1], last_rank, halves[1]).await;
        }
    }
}

/// Two-tree (double binary tree) broadcast, or commutative reduce. The leaves of each tree are the inner ranks of the
/// other, so a rank sends as much as it receives. That gives the bandwidth of a chain at logarithmic depth.
///
/// Source: Sanders, Speck and Träff, "Two-tree algorithms for full bandwidth broadcast, reduction and scan", 2009.
/// Cost: about `(log2 p + n/2s)(α + 2sβ)`, plus `nγ` in a reduce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DoubleTree {
    pub flow: SegmentFlow,
}

impl Family for DoubleTree {
    /// The root and the leaves post all their transfers at once, so a vector with more segments than the request limit
    /// allows is processed in batches.
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        // One iteration moves a segment of each half.
        let pairs = SegmentFlow { segment: 2 * self.flow.segment, ..self.flow };
        let mut pipeline = pairs.mark_pipeline(comm, op.input);
        while let Some(sample) = pipeline.next_pass().await {
            let batches =
                Segments::new(pairs.shorten_vector(op.input, &sample), pairs.segment * get_window_limit(2) as u64);
            for index in 0..batches.count {
                let (input, output) = (batches.get(index), batches.get_in(op.output, index));
                Self { flow: self.flow.scale_window(&sample) }
                    .run_batch(comm, &Operands { input, output, ..*op })
                    .await;
            }
        }
    }
}

impl DoubleTree {
    async fn run_batch(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        // Each tree has its own tag, because two ranks can be neighbours in both.
        let comms = [0, 1].map(|half| comm.rotate_to_root(op.root).with_tag(half));
        let nodes = [0, 1].map(|half| build_double_tree_node(comms[0].rank(), comm.size() - 1, half));
        let is_reduce = op.collective == Collective::Reduce;
        let unit_bytes = if is_reduce { comm.element_size() } else { 1 };
        let (inputs, outputs) = (split_in_halves(op.input, unit_bytes), split_in_halves(op.output, unit_bytes));
        let segments = inputs.map(|half| Segments::new(half, self.flow.segment));
        if comm.rank() == op.root {
            let children = [0, 1].map(|half| nodes[half].children[0]);
            return if is_reduce {
                run_reduce_root(&comms, children, segments, outputs).await
            } else {
                run_bcast_root(&comms, children, segments).await
            };
        }
        // In the tree in which it is a leaf, the rank posts all transfers at once, and its parent sets the rate.
        let mut leaf_transfers = comms.each_ref().map(Comm::transfers);
        for HalfSegment { half, index } in interleave_segments(segments) {
            match nodes[half].parent.filter(|_| nodes[half].children.is_empty()) {
                Some(parent) if is_reduce => leaf_transfers[half].send(parent, segments[half].get(index)),
                Some(parent) => leaf_transfers[half].receive(parent, segments[half].get(index)),
                None => {}
            }
        }
        match nodes.iter().position(|node| !node.children.is_empty()) {
            Some(half) if is_reduce => {
                reduce_up(&comms[half], &nodes[half], &self.flow, OperandOrder::Ascending, inputs[half], outputs[half])
                    .await;
            }
            Some(half) => broadcast_down(&comms[half], &nodes[half], &self.flow, inputs[half]).await,
            None => {}
        }
        for transfers in leaf_transfers {
            transfers.await;
        }
    }
}

/// Sends each half to the root's only child in its tree.
async fn run_bcast_root(comms: &[Comm<'_>; 2], children: [Rank; 2], segments: [Segments; 2]) {
    let mut sends = comms.each_ref().map(Comm::transfers);
    for HalfSegment { half, index } in interleave_segments(segments) {
        sends[half].send(children[half], segments[half].get(index));
    }
    for transfers in sends {
        transfers.await;
    }
}

/// Receives each half from the root's only child in its tree, and reduces the root's own `segments` into it.
async fn run_reduce_root(comms: &[Comm<'_>; 2], children: [Rank; 2], segments: [Segments; 2], outputs: [Span; 2]) {
    let get_output = |HalfSegment { half, index }| segments[half].get_in(outputs[half], index);
    let post_receive =
        |segment: HalfSegment| comms[segment.half].post_receive(children[segment.half], get_output(segment));
    let requests: Vec<_> = interleave_segments(segments).map(post_receive).collect();
    for (segment @ HalfSegment { half, index }, request) in interleave_segments(segments).zip(requests) {
        comms[half].wait(request).await;
        comms[half].reduce(segments[half].get(index), get_output(segment));
    }
}

/// The neighbours of `rank` in the tree of `half`. The positions `1..=last_rank` form a binary search tree whose leaves
/// are the odd positions, and whose top is the only child of rank 0. In tree 0 a rank's position is its rank; in tree 1
/// it is one higher, cyclically.
fn build_double_tree_node(rank: Rank, last_rank: Rank, half: u32) -> TreeNode {
    let get_rank = |position: u32| if position == 1 && half == 1 { last_rank } else { position.saturating_sub(half) };
    let top_position = last_rank.isolate_highest_one();
    if rank == 0 {
        return TreeNode::new(None, [get_rank(top_position)]);
    }
    let position = if rank + half > last_rank { 1 } else { rank + half };
    let height = position.trailing_zeros();
    let mut ancestors = (height + 1..).map(|level| (position >> level | 1) << level);
    let parent = if position == top_position { Some(0) } else { ancestors.find(|&ancestor| ancestor <= last_rank) };
    let left_child = height.checked_sub(1).map(|level| position - (1 << level));
    let right_child = (0..height).rev().map(|level| position + (1 << level)).find(|&child| child <= last_rank);
    TreeNode::new(parent, left_child.into_iter().chain(right_child)).map_ranks(get_rank)
}
