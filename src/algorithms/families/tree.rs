//! Pipelined tree algorithms: a vector moves down a tree, up a tree, or both.

use super::{Family, NestedAlgorithm};
use crate::algorithms::{
    Comm, Operands, Rank, Span,
    blocks::{
        pipeline::{OperandOrder, ReceivePolicy, SegmentFlow, SendPolicy, broadcast_down, reduce_up},
        tree::{TreeNode, TreeShape},
    },
};

/// How the tree of a broadcast is mapped to the ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TreeMapping {
    /// One tree over all ranks, rooted at the call's root.
    FromRoot,
    /// A tree over groups of `group_size` consecutive ranks, and another within each group. It is rooted at rank 0, to
    /// which any other root first sends the vector.
    FromRankZero { group_size: u32 },
    /// A tree over the nodes, and a flat tree within each node.
    ByNode,
}

impl TreeMapping {
    fn build_node(self, shape: TreeShape, comm: &Comm, root: Rank) -> TreeNode {
        match self {
            Self::FromRoot => shape.build_node(comm, root),
            Self::FromRankZero { group_size } => shape.build_node_by_group(comm, group_size),
            Self::ByNode => shape.build_node_by_host(comm, root),
        }
    }
}

/// Splits `data` into the part for the pipeline and the part for the nested `tail` call, which is empty without one.
pub fn split_off_tail(flow: &SegmentFlow, tail: Option<NestedAlgorithm>, data: Span) -> (Span, Span) {
    if tail.is_some() { flow.split_tail(data) } else { data.split_at(data.len) }
}

/// Pipelined tree broadcast. Linear, chain, binary, binomial and k-nomial broadcasts differ only in the tree.
///
/// Source: Open MPI's generic segmented broadcast, and STAR-MPI. Cost: about `(d + n/s - 1)(α + k sβ)` for a tree of
/// depth `d` with `k` children per rank; an unsegmented binomial tree takes `⌈log2 p⌉ (α + nβ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TreeBcast {
    pub shape: TreeShape,
    pub flow: SegmentFlow,
    pub mapping: TreeMapping,
    /// The broadcast of the bytes after the last whole segment. Without one they are a last, shorter segment.
    pub tail: Option<NestedAlgorithm>,
}

impl TreeBcast {
    pub const fn new(shape: TreeShape, flow: SegmentFlow) -> Self {
        Self { shape, flow, mapping: TreeMapping::FromRoot, tail: None }
    }
}

impl Family for TreeBcast {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        if matches!(self.mapping, TreeMapping::FromRankZero { .. }) {
            comm.transfer_between(op.root, op.output, 0, op.output).await;
        }
        let (body, tail_data) = split_off_tail(&self.flow, self.tail, op.output);
        let node = self.mapping.build_node(self.shape, comm, op.root);
        let mut pipeline = self.flow.mark_pipeline(comm, body);
        while let Some(segments) = pipeline.next_pass().await {
            let flow = self.flow.scale_window(&segments);
            broadcast_down(comm, &node, &flow, flow.shorten_vector(body, &segments)).await;
        }
        if let Some(tail) = &self.tail {
            tail.run(comm, Operands::bcast(tail_data, op.root)).await;
        }
    }
}

/// Pipelined tree reduce, the reverse of [`TreeBcast`]. Only flat, k-nomial and in-order trees keep the rank order that
/// a non-commutative operation needs.
///
/// Source: Open MPI's generic segmented reduce. Cost: about `(d + n/s - 1)(α + k sβ + k sγ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TreeReduce {
    pub shape: TreeShape,
    pub flow: SegmentFlow,
    /// The reduce of the bytes after the last whole segment. Without one they are a last, shorter segment.
    pub tail: Option<NestedAlgorithm>,
}

impl TreeReduce {
    pub const fn new(shape: TreeShape, flow: SegmentFlow) -> Self {
        Self { shape, flow, tail: None }
    }

    /// The root of the tree, which differs from the call's `root` where rank order requires it, and this rank's order.
    fn select_tree_root_and_order(&self, comm: &Comm, root: Rank) -> (Rank, OperandOrder) {
        let last_rank = comm.size() - 1;
        match (self.shape, comm.commutative()) {
            (TreeShape::InOrder, true) => (last_rank, OperandOrder::Ascending),
            (TreeShape::InOrder, false) => (last_rank, OperandOrder::Descending { higher_child_count: 0 }),
            (TreeShape::FlatDescending, false) if comm.rank() == root => {
                (root, OperandOrder::Descending { higher_child_count: (last_rank - root) as usize })
            }
            (TreeShape::FlatDescending, _) | (_, true) => (root, OperandOrder::Ascending),
            (_, false) => (0, OperandOrder::Ascending),
        }
    }
}

impl Family for TreeReduce {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (tree_root, order) = self.select_tree_root_and_order(comm, op.root);
        let result =
            if comm.rank() == tree_root && tree_root != op.root { comm.scratch(op.input.len) } else { op.output };
        let (body, tail_input) = split_off_tail(&self.flow, self.tail, op.input);
        let node = self.shape.build_node(comm, tree_root);
        let mut pipeline = self.flow.mark_pipeline(comm, body);
        while let Some(segments) = pipeline.next_pass().await {
            let flow = self.flow.scale_window(&segments);
            reduce_up(comm, &node, &flow, order, flow.shorten_vector(body, &segments), result).await;
        }
        comm.transfer_between(tree_root, result, op.root, op.output).await;
        if let Some(tail) = &self.tail {
            tail.run(comm, Operands::reduce(tail_input, op.output.subspan(body.len, tail_input.len), op.root)).await;
        }
    }
}

/// Tree allreduce or barrier: a reduce up a k-nomial tree to rank 0, then a broadcast down the same tree.
///
/// Source: Open MPI's `tree` and `basic_linear` barriers. Cost: `⌈log2 p⌉ (2α + 2nβ + nγ)` for radix 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TreeReduceBcast {
    pub radix: u32,
    pub upward: SegmentFlow,
    pub downward: SegmentFlow,
}

impl TreeReduceBcast {
    pub const BINOMIAL: Self = Self { radix: 2, upward: SegmentFlow::BLOCKING, downward: SegmentFlow::BLOCKING };
}

impl Family for TreeReduceBcast {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (reduce_shape, bcast_shape) = (TreeShape::KnomialNear(self.radix), TreeShape::KnomialFar(self.radix));
        reduce_up(comm, &reduce_shape.build_node(comm, 0), &self.upward, OperandOrder::Ascending, op.input, op.output)
            .await;
        broadcast_down(comm, &bcast_shape.build_node(comm, 0), &self.downward, op.output).await;
    }
}

/// Segmented linear broadcast: the root sends all segments to one rank before it turns to the next.
///
/// Source: STAR-MPI's `flattree_pipeline`. Cost: `(p - 1)(n/s α + nβ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SequentialLinearBcast {
    pub segment_bytes: u64,
}

impl Family for SequentialLinearBcast {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let flow =
            SegmentFlow { segment: self.segment_bytes, receiving: ReceivePolicy::ALL, sending: SendPolicy::Blocking };
        let mut pipeline = flow.mark_pipeline(comm, op.output);
        while let Some(segments) = pipeline.next_pass().await {
            let data = flow.shorten_vector(op.output, &segments);
            if comm.rank() == op.root {
                for child in comm.others() {
                    broadcast_down(comm, &TreeNode::new(None, [child]), &flow, data).await;
                }
            } else {
                broadcast_down(comm, &TreeNode::new(Some(op.root), []), &flow, data).await;
            }
        }
    }
}
