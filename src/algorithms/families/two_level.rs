//! Hierarchical collectives, in which only the leader of each node communicates with other nodes.

use super::{Family, NestedAlgorithm};
use crate::algorithms::{
    Collective::*,
    Comm, Operands, Rank, Span,
    blocks::regrouping::{Grouping, Regrouping},
};

/// Leader-based two-level algorithm with up to three stages: within each node to its leader, among the leaders, and
/// from each leader back to its node. A root that is not a leader exchanges one more message with its leader.
/// Reductions must be commutative.
///
/// Source: MPICH's `smp` and MVAPICH2's `two_level` algorithms. Cost: the sum of the stages, on `g`, `p/g` and `g`
/// ranks for nodes of `g` ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TwoLevel {
    /// Must be [`Grouping::Hosts`] for a collective with a root.
    pub grouping: Grouping,
    /// The first stage: a reduce or gather to the leader.
    pub inward: NestedAlgorithm,
    /// Whether the first stage is the collective itself (an allreduce, allgather or barrier), and not its rooted form.
    pub inward_to_all: bool,
    /// The collective itself, among the leaders.
    pub inter_node: NestedAlgorithm,
    /// The last stage: a broadcast or scatter from the leader.
    pub outward: NestedAlgorithm,
}

/// One rank's communicators in a [`TwoLevel`] algorithm, and the position of the root.
struct Hierarchy<'a> {
    comm: &'a Comm<'a>,
    node: Comm<'a>,
    /// `None` if this rank is not a leader.
    leaders: Option<Comm<'a>>,
    /// The index of the root's node, which is the rank of its leader among the leaders.
    root_node: u32,
    /// The leader of the root's node, as a rank of `comm`.
    root_leader: Rank,
}

/// Returns the buffer for a node's partial result between `input` and `output`. It is scratch memory only if both
/// levels have more than one rank.
pub fn allocate_node_result(comm: &Comm, node: &Comm, input: Span, output: Span) -> Span {
    match node.size() {
        1 => input,
        size if size == comm.size() => output,
        _ => comm.scratch(input.len),
    }
}

impl Family for TwoLevel {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let (node, leaders) = self.grouping.split_comm(comm);
        let root = comm.locate_rank(op.root);
        let root_leader = comm.nodes().map_or(op.root - root.local_rank, |nodes| nodes.leaders[root.node as usize]);
        let hierarchy = &Hierarchy { comm, node, leaders, root_node: root.node, root_leader };
        match op.collective {
            Bcast => self.run_bcast(hierarchy, op).await,
            Reduce => self.run_reduce(hierarchy, op).await,
            Allreduce | Barrier => self.run_allreduce(hierarchy, op).await,
            Scatter => self.run_scatter(hierarchy, op).await,
            Gather => self.run_gather(hierarchy, op).await,
            _ => self.run_allgather(hierarchy, op).await,
        }
    }
}

impl TwoLevel {
    /// Groups ranks by host, and uses `intra_node` in both directions within a node.
    pub const fn new(intra_node: NestedAlgorithm, inter_node: NestedAlgorithm) -> Self {
        Self { grouping: Grouping::Hosts, inward: intra_node, inward_to_all: false, inter_node, outward: intra_node }
    }

    async fn run_bcast(&self, hierarchy: &Hierarchy<'_>, op: &Operands<'_>) {
        hierarchy.comm.transfer_between(op.root, op.output, hierarchy.root_leader, op.output).await;
        if let Some(leaders) = &hierarchy.leaders {
            self.inter_node.run(leaders, op.with_root(hierarchy.root_node)).await;
        }
        self.outward.run(&hierarchy.node, op.with_root(0)).await;
    }

    async fn run_reduce(&self, hierarchy: &Hierarchy<'_>, op: &Operands<'_>) {
        let &Hierarchy { comm, ref node, ref leaders, root_node, root_leader } = hierarchy;
        let result =
            if comm.rank() == root_leader && root_leader != op.root { comm.scratch(op.input.len) } else { op.output };
        let node_result = if leaders.is_some() { allocate_node_result(comm, node, op.input, result) } else { result };
        self.inward.run(node, Operands::reduce(op.input, node_result, 0)).await;
        if let Some(leaders) = leaders {
            self.inter_node.run(leaders, Operands::reduce(node_result, result, root_node)).await;
        }
        comm.transfer_between(root_leader, result, op.root, op.output).await;
    }

    /// Runs an allreduce, or a barrier as an allreduce of 0 bytes.
    async fn run_allreduce(&self, hierarchy: &Hierarchy<'_>, op: &Operands<'_>) {
        let Hierarchy { comm, node, leaders, .. } = hierarchy;
        let node_result =
            if leaders.is_some() { allocate_node_result(comm, node, op.input, op.output) } else { op.output };
        let collective = if self.inward_to_all { op.collective } else { Reduce };
        self.inward.run(node, Operands { collective, output: node_result, ..*op }).await;
        if let Some(leaders) = leaders {
            self.inter_node.run(leaders, Operands { input: node_result, ..*op }).await;
        }
        // MPICH's `smp` barrier releases the node with a broadcast of one byte.
        let result = if op.collective == Barrier && self.inward_to_all { comm.scratch(1) } else { op.output };
        self.outward.run(node, Operands::bcast(result, 0)).await;
    }

    async fn run_gather(&self, hierarchy: &Hierarchy<'_>, op: &Operands<'_>) {
        let &Hierarchy { comm, ref node, ref leaders, root_node, root_leader } = hierarchy;
        let regrouping = Regrouping::by_group(comm, self.grouping, &op.partition);
        let all_blocks = if comm.rank() == op.root {
            regrouping.allocate_buffer(comm, op.output)
        } else {
            hierarchy.allocate_all_blocks(op.output)
        };
        let node_blocks = hierarchy.allocate_node_blocks(&regrouping, all_blocks, op.input);
        let by_member = regrouping.partition_by_member(hierarchy.get_own_node());
        self.inward.run(node, Operands::with_blocks(Gather, op.input, node_blocks, by_member)).await;
        if let Some(leaders) = leaders {
            let operands = Operands::with_blocks(Gather, node_blocks, all_blocks, regrouping.partition_by_group());
            self.inter_node.run(leaders, operands.with_root(root_node)).await;
        }
        comm.transfer_between(root_leader, all_blocks, op.root, all_blocks).await;
        if comm.rank() == op.root {
            regrouping.restore_rank_order(comm, all_blocks, op.output);
        }
    }

    async fn run_scatter(&self, hierarchy: &Hierarchy<'_>, op: &Operands<'_>) {
        let &Hierarchy { comm, ref node, ref leaders, root_node, root_leader } = hierarchy;
        let regrouping = Regrouping::by_group(comm, self.grouping, &op.partition);
        let all_blocks = if comm.rank() == op.root {
            regrouping.reorder_blocks(comm, op.input)
        } else {
            hierarchy.allocate_all_blocks(op.input)
        };
        let node_blocks = hierarchy.allocate_node_blocks(&regrouping, all_blocks, op.output);
        comm.transfer_between(op.root, all_blocks, root_leader, all_blocks).await;
        if let Some(leaders) = leaders {
            let operands = Operands::with_blocks(Scatter, all_blocks, node_blocks, regrouping.partition_by_group());
            self.inter_node.run(leaders, operands.with_root(root_node)).await;
        }
        let by_member = regrouping.partition_by_member(hierarchy.get_own_node());
        self.outward.run(node, Operands::with_blocks(Scatter, node_blocks, op.output, by_member)).await;
    }

    async fn run_allgather(&self, hierarchy: &Hierarchy<'_>, op: &Operands<'_>) {
        let Hierarchy { comm, node, leaders, .. } = hierarchy;
        let regrouping = Regrouping::by_group(comm, self.grouping, &op.partition);
        let (all_blocks, group) = (regrouping.allocate_buffer(comm, op.output), self.grouping.get_group_index(comm));
        let node_blocks = regrouping.partition_by_group().get_block(all_blocks, group);
        let collective = if self.inward_to_all { Allgather } else { Gather };
        self.inward
            .run(node, Operands::with_blocks(collective, op.input, node_blocks, regrouping.partition_by_member(group)))
            .await;
        if let Some(leaders) = leaders {
            self.inter_node
                .run(leaders, Operands::allgather_in_place(leaders, all_blocks, regrouping.partition_by_group()))
                .await;
        }
        self.outward.run(node, Operands::bcast(all_blocks, 0)).await;
        regrouping.restore_rank_order(comm, all_blocks, op.output);
    }
}

impl Hierarchy<'_> {
    fn get_own_node(&self) -> u32 {
        self.comm.locate_rank(self.comm.rank()).node
    }

    /// Returns the buffer for all blocks of a gather or scatter on a rank other than the root. Only the root's leader
    /// needs memory; the other ranks get `root_buffer`, of which they use just the length.
    fn allocate_all_blocks(&self, root_buffer: Span) -> Span {
        if self.comm.rank() == self.root_leader { self.comm.scratch(root_buffer.len) } else { root_buffer }
    }

    /// Returns the buffer for the blocks of this rank's node. Only a leader with other ranks on its node needs more
    /// than its `own_block`.
    fn allocate_node_blocks(&self, regrouping: &Regrouping, all_blocks: Span, own_block: Span) -> Span {
        let (by_node, own_node) = (regrouping.partition_by_group(), self.get_own_node());
        match self.leaders {
            Some(_) if self.comm.rank() == self.root_leader => by_node.get_block(all_blocks, own_node),
            Some(_) if self.node.size() > 1 => self.comm.scratch(by_node.get_block_len(own_node)),
            _ => own_block,
        }
    }
}
