//! Gather and scatter, in which each tree edge carries the blocks of the subtree below it, and the broadcast built on
//! them.

use std::ops::Range;

use super::{Family, NestedAlgorithm};
use crate::algorithms::{
    Collective, Comm, Operands, Rank, Span,
    blocks::{
        cyclic::{BlockRange, CyclicBuffer, ReceiveBuffers},
        partition::BlockPartition,
        tree::{TreeNode, TreeShape, get_knomial_subtree_size},
    },
};

/// How a rank communicates with several peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TransferMode {
    /// With one peer after another, by blocking calls.
    Blocking,
    /// With all peers at once, by nonblocking calls.
    Concurrent,
}

impl TransferMode {
    async fn send_all(self, comm: &Comm<'_>, messages: impl Iterator<Item = (Rank, Span)>) {
        let mut transfers = comm.transfers();
        for (to, data) in messages {
            match self {
                Self::Blocking => comm.send(to, data).await,
                Self::Concurrent => transfers.send(to, data),
            }
        }
        transfers.await;
    }

    async fn receive_all(self, comm: &Comm<'_>, messages: impl Iterator<Item = (Rank, Span)>) {
        let mut transfers = comm.transfers();
        for (from, into) in messages {
            transfers.receive(from, into);
            if self == Self::Blocking {
                (&mut transfers).await;
            }
        }
        transfers.await;
    }
}

/// Linear gather or scatter: the root communicates directly with every other rank.
///
/// Source: Open MPI's `basic_linear` and `linear_nb`. Cost: `(p - 1)(α + bβ)` if blocking, and `α + (p - 1) bβ` if
/// concurrent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinearGatherScatter(pub TransferMode);

impl Family for LinearGatherScatter {
    const SENDS_SINGLE_BLOCKS: bool = true;

    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (Self(mode), is_root) = (*self, comm.rank() == op.root);
        match (op.collective == Collective::Gather, is_root) {
            (true, true) => {
                mode.receive_all(comm, comm.others().map(|peer| (peer, op.received_from(comm, peer)))).await
            }
            (true, false) => mode.send_all(comm, [(op.root, op.input)].into_iter()).await,
            (false, true) => mode.send_all(comm, comm.others().map(|peer| (peer, op.sent_to(comm, peer)))).await,
            (false, false) => comm.receive(op.root, op.output).await,
        }
        if is_root {
            op.copy_own_block(comm);
        }
    }
}

/// The ranks in the subtree of `rank`, itself included, in a k-nomial tree rooted at 0.
fn get_subtree_ranks(rank: Rank, size: u32, radix: u32) -> Range<Rank> {
    rank..size.min(rank + get_knomial_subtree_size(rank, size, radix))
}

/// K-nomial tree gather or scatter; radix 2 is the binomial tree.
///
/// Source: MPICH and Open MPI for radix 2. Cost: `⌈log_k p⌉ α + (p - 1) bβ`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KnomialGatherScatter {
    pub radix: u32,
    /// Whether the largest subtrees are served first.
    pub far_first: bool,
    pub transfer_mode: TransferMode,
}

impl Family for KnomialGatherScatter {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let comm = &comm.rotate_to_root(op.root);
        let shape = if self.far_first { TreeShape::KnomialFar(self.radix) } else { TreeShape::KnomialNear(self.radix) };
        let node = shape.build_node(comm, 0);
        // Ranks are relative to the root, but blocks are indexed by the original ranks.
        let get_subtree_blocks = |rank: Rank| BlockRange {
            first: comm.wrap_rank(rank + op.root),
            count: get_subtree_ranks(rank, comm.size(), self.radix).len() as u32,
        };
        let is_gather = op.collective == Collective::Gather;
        let (own_block, root_buffer) = if is_gather { (op.input, op.output) } else { (op.output, op.input) };
        let blocks = CyclicBuffer { data: root_buffer, partition: &op.partition };
        let children = node.children.iter().map(|&child| (child, get_subtree_blocks(child)));
        let Some(parent) = node.parent else { return self.run_root(comm, op, blocks, children).await };

        let own_subtree = get_subtree_blocks(comm.rank());
        let subtree_data =
            if node.children.is_empty() { own_block } else { comm.scratch(blocks.count_bytes(own_subtree)) };
        let messages =
            children.map(|(child, range)| (child, blocks.locate_packed(subtree_data, own_subtree.first, range)));
        if is_gather {
            comm.copy(own_block, subtree_data.subspan(0, own_block.len));
            self.transfer_mode.receive_all(comm, messages).await;
            comm.send(parent, subtree_data).await;
        } else {
            comm.receive(parent, subtree_data).await;
            self.transfer_mode.send_all(comm, messages).await;
            comm.copy(subtree_data.subspan(0, own_block.len), own_block);
        }
    }
}

impl KnomialGatherScatter {
    /// The root works directly in the caller's buffer `blocks`, in which at most one child's subtree wraps around.
    async fn run_root(
        &self,
        comm: &Comm<'_>,
        op: &Operands<'_>,
        blocks: CyclicBuffer<'_>,
        children: impl Iterator<Item = (Rank, BlockRange)>,
    ) {
        let root_block = op.partition.get_block(blocks.data, op.root);
        if op.collective == Collective::Gather {
            comm.copy(op.input, root_block);
            let mut buffers = ReceiveBuffers::new(comm, blocks);
            self.transfer_mode
                .receive_all(comm, children.map(|(child, range)| (child, buffers.prepare_receive(range))))
                .await;
            buffers.unpack_staged();
        } else {
            self.transfer_mode
                .send_all(comm, children.map(|(child, range)| (child, blocks.pack_range(comm, range))))
                .await;
            comm.copy(root_block, op.output);
        }
    }
}

/// Synchronized linear gather. The root sends each rank in turn an empty message, to which the rank replies with its
/// block in two segments. The root waits only for the first segment before it turns to the next rank.
///
/// Source: Open MPI's `linear_sync`. Cost: `(p - 1)(2α + bβ)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SynchronizedGather {
    /// The maximum size of the first segment.
    pub first_segment_bytes: u64,
}

impl Family for SynchronizedGather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let split_block = |block: Span| block.split_at(self.first_segment_bytes.min(block.len));
        if comm.rank() != op.root {
            let (first_segment, second_segment) = split_block(op.input);
            comm.receive(op.root, Span::EMPTY).await;
            comm.send(op.root, first_segment).await;
            return comm.send(op.root, second_segment).await;
        }
        let mut second_receives = comm.transfers();
        for peer in comm.others() {
            let (first_segment, second_segment) = split_block(op.received_from(comm, peer));
            let first_receive = comm.receive(peer, first_segment);
            comm.send(peer, Span::EMPTY).await;
            second_receives.receive(peer, second_segment);
            first_receive.await;
        }
        op.copy_own_block(comm);
        second_receives.await;
    }
}

/// Van de Geijn's broadcast: a scatter of the vector down a k-nomial tree, then an allgather.
///
/// Source: Barnett et al., "Interprocessor collective communication library (InterCom)", 1994. Cost:
/// `⌈log_k p⌉ α + (p - 1)/p nβ + allgather(n/p)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScatterAllgather {
    pub radix: u32,
    pub scatter_mode: TransferMode,
    pub allgather: NestedAlgorithm,
}

impl Family for ScatterAllgather {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (comm, data) = (&comm.rotate_to_root(op.root), op.output);
        let partition = BlockPartition::with_block_bytes(data.len, comm.size(), data.len.div_ceil(comm.size().into()));
        let get_subtree_data = |rank| partition.get_blocks(data, get_subtree_ranks(rank, comm.size(), self.radix));
        let TreeNode { parent, children } = TreeShape::KnomialFar(self.radix).build_node(comm, 0);
        if let Some(parent) = parent.filter(|_| get_subtree_data(comm.rank()).len > 0) {
            comm.receive(parent, get_subtree_data(comm.rank())).await;
        }
        let messages = children.iter().map(|&child| (child, get_subtree_data(child)));
        self.scatter_mode.send_all(comm, messages.filter(|(_, data)| data.len > 0)).await;
        self.allgather.run(comm, Operands::allgather_in_place(comm, data, partition)).await;
    }
}
