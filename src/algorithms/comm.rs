//! One rank's handle on a communicator, or on a subset of it such as a node.

use super::{
    Call, Choice, Job, LibraryWork, Nodes, Operands, Program, Rank, Schedule, Span, Stride, Tag, Transport,
    families::Plan, nodes::RankLocation,
};

/// How the ranks of a [`Comm`] are distributed over nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Distribution {
    /// The communicator is the whole job, so the job's [`Nodes`] apply.
    World,
    SingleNode,
    OneRankPerNode,
}

/// A group of ranks, numbered from 0, with the point-to-point and local operations of this rank. Deriving a
/// sub-communicator needs no allocation and no communication.
#[derive(Clone, Copy)]
pub struct Comm<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) transport: &'a dyn Transport,
    /// The world rank of rank `r` is element `first_index + stride * ((r + rotation) % size)` of this table. An empty
    /// table is the identity.
    world_ranks: &'a [Rank],
    first_index: u32,
    stride: u32,
    rotation: u32,
    rank: Rank,
    size: u32,
    distribution: Distribution,
    pub(super) tag: Tag,
    /// The value of [`Parameter::Split`](super::Parameter::Split), or 0 if messages are not split.
    pub(super) split_bytes: u32,
    /// Whether some rank may still be waiting for a rank list of the enclosing collective.
    pub(super) has_pending_rank_lists: bool,
}

impl<'a> Comm<'a> {
    /// The tag of control messages, which data messages and nested collectives may overtake. Data uses tags 0 and 1.
    pub(super) const CONTROL_TAG: Tag = 2;

    /// The communicator of all ranks of `job`.
    pub(super) fn world(job: &'a Job<'a>, rank: Rank, transport: &'a dyn Transport) -> Self {
        Self {
            job,
            transport,
            world_ranks: &[],
            first_index: 0,
            stride: 1,
            rotation: 0,
            rank,
            size: job.nodes.ranks(),
            distribution: Distribution::World,
            tag: 0,
            split_bytes: 0,
            has_pending_rank_lists: false,
        }
    }

    /// `MPI_Comm_rank`.
    pub const fn rank(&self) -> Rank {
        self.rank
    }

    /// `MPI_Comm_size`.
    pub const fn size(&self) -> u32 {
        self.size
    }

    /// `(rank + distance) mod size`, for a `distance` of at most `size`.
    pub const fn after(&self, distance: u32) -> Rank {
        self.wrap_rank(self.rank + distance)
    }

    /// `(rank - distance) mod size`, for a `distance` of at most `size`.
    pub const fn before(&self, distance: u32) -> Rank {
        self.wrap_rank(self.rank + self.size - distance)
    }

    /// `value mod size` without a division, for a `value` below `2 * size`.
    pub(super) const fn wrap_rank(&self, value: u32) -> Rank {
        if value >= self.size { value - self.size } else { value }
    }

    /// All other ranks, in ascending order.
    pub fn others(&self) -> impl DoubleEndedIterator<Item = Rank> + Clone + use<> {
        (0..self.rank).chain(self.rank + 1..self.size)
    }

    #[inline]
    pub(super) fn get_world_rank(&self, rank: Rank) -> Rank {
        let index = self.first_index + self.stride * self.wrap_rank(rank + self.rotation);
        self.world_ranks.get(index as usize).copied().unwrap_or(index)
    }

    /// The same ranks, renumbered so that `root` is rank 0. The result no longer knows the job's nodes.
    pub(super) fn rotate_to_root(&self, root: Rank) -> Self {
        let distribution =
            if self.distribution == Distribution::World { Distribution::OneRankPerNode } else { self.distribution };
        Self { rotation: self.wrap_rank(self.rotation + root), rank: self.before(root), distribution, ..*self }
    }

    /// The same ranks with another tag. Messages with different tags are not ordered relative to each other.
    pub(super) fn with_tag(&self, tag: Tag) -> Self {
        Self { tag, ..*self }
    }

    /// The same ranks, for a collective that is nested after one that sends rank lists.
    pub(super) fn with_pending_rank_lists(&self) -> Self {
        Self { has_pending_rank_lists: true, ..*self }
    }

    /// The `size` ranks `first`, `first + stride`, ..., which must include this rank. `self` must not be rotated.
    pub(super) fn select_subset(&self, first: Rank, stride: u32, size: u32) -> Self {
        debug_assert_eq!(self.rotation, 0);
        Self {
            first_index: self.first_index + self.stride * first,
            stride: self.stride * stride,
            rank: (self.rank - first) / stride,
            size,
            distribution: if stride == 1 { Distribution::SingleNode } else { Distribution::OneRankPerNode },
            ..*self
        }
    }

    /// The communicator of `world_ranks`, in which this rank has the index `rank`.
    pub(super) fn select_world_ranks(&self, world_ranks: &'a [Rank], rank: Rank) -> Self {
        let (size, distribution) = (world_ranks.len() as u32, Distribution::OneRankPerNode);
        Self { world_ranks, first_index: 0, stride: 1, rotation: 0, rank, size, distribution, ..*self }
    }

    /// Allocates an uninitialized buffer, which lasts until the collective returns.
    pub fn scratch(&self, bytes: u64) -> Span {
        if bytes == 0 { Span::EMPTY } else { Span::whole(self.transport.allocate_scratch(bytes), bytes) }
    }

    /// Copies `from` to `to`, unless they are the same span.
    pub fn copy(&self, from: Span, to: Span) {
        if from != to {
            self.copy_strided(from, to, Stride::ONCE);
        }
    }

    /// Copies `from` to `to`, and repeats that at the offsets that `stride` gives.
    pub fn copy_strided(&self, from: Span, to: Span, stride: Stride) {
        if from.len > 0 && stride.count > 0 {
            self.transport.copy(from, to, stride);
        }
    }

    /// `MPI_Reduce_local`: replaces `right` by `left ⊕ right`.
    pub fn reduce(&self, left: Span, right: Span) {
        if left.len > 0 {
            self.transport.reduce(left, right);
        }
    }

    /// The size in bytes of one element of a reduction. The operands of [`Self::reduce`] consist of whole elements.
    pub fn element_size(&self) -> u64 {
        self.job.element_size.into()
    }

    /// Whether the operation of a reduction is commutative.
    pub const fn commutative(&self) -> bool {
        self.job.commutative
    }

    /// Describes a nested call of `bytes` on these ranks.
    pub(super) fn describe_call(&self, bytes: u64) -> Call {
        let world_call = Call { bytes, ..self.job.call() };
        let ranks_per_node = match self.distribution {
            Distribution::World => return world_call,
            Distribution::SingleNode => self.size,
            Distribution::OneRankPerNode => 1,
        };
        Call { ranks: self.size, ranks_per_node, uniform_nodes: true, ..world_call }
    }

    /// Runs a nested collective on these ranks, with the algorithm that the job's selector chooses.
    pub fn run_selected(&self, operands: Operands<'a>) -> Program<'a> {
        self.run_choice(
            self.job.selector.select(operands.collective, &self.describe_call(operands.get_call_bytes())),
            operands,
        )
    }

    /// Runs a nested collective on these ranks with `choice`, whose requirements must hold.
    pub fn run_choice(&self, choice: Choice, operands: Operands<'a>) -> Program<'a> {
        let Schedule { plan, split_bytes, library_work } =
            choice.resolve_schedule(&self.describe_call(operands.get_call_bytes()));
        let (program, transport) = (Self { split_bytes, ..*self }.run_plan(plan, operands), self.transport);
        if library_work == LibraryWork::default() {
            return program;
        }
        Box::pin(async move {
            transport.perform_library_work(library_work);
            program.await;
        })
    }

    /// Runs a nested collective with a fixed plan, which splits messages as its caller does.
    pub(super) fn run_plan(&self, plan: impl Into<Plan>, operands: Operands<'a>) -> Program<'a> {
        plan.into().start_program(*self, operands)
    }
}

/// Sub-communicators by node.
impl<'a> Comm<'a> {
    /// The job's nodes, or `None` on a sub-communicator or a rotated one.
    pub(super) fn nodes(&self) -> Option<&'a Nodes> {
        (self.distribution == Distribution::World).then_some(self.job.nodes)
    }

    /// Whether this is the communicator of one node, or of one group of consecutive ranks.
    pub(super) fn is_node(&self) -> bool {
        self.distribution == Distribution::SingleNode
    }

    pub(super) fn locate_rank(&self, rank: Rank) -> RankLocation {
        match self.distribution {
            Distribution::World => self.job.nodes.locate_rank(rank),
            Distribution::SingleNode => RankLocation { node: 0, local_rank: rank },
            Distribution::OneRankPerNode => RankLocation { node: rank, local_rank: 0 },
        }
    }

    /// The communicator of the ranks on this rank's node.
    pub fn node(&self) -> Self {
        match self.distribution {
            Distribution::World => {
                let nodes = self.job.nodes;
                let RankLocation { node, local_rank } = nodes.locate_rank(self.rank);
                let [first_index, end_index] = [node, node + 1].map(|node| nodes.node_offsets[node as usize] as u32);
                let (size, distribution) = (end_index - first_index, Distribution::SingleNode);
                Self { world_ranks: &nodes.ranks_by_node, first_index, rank: local_rank, size, distribution, ..*self }
            }
            Distribution::SingleNode => *self,
            Distribution::OneRankPerNode => self.select_subset(self.rank, 1, 1),
        }
    }

    /// The communicator of the lowest rank of each node, or `None` if this rank is not one of them.
    pub fn leaders(&self) -> Option<Self> {
        let RankLocation { node, local_rank } = self.locate_rank(self.rank);
        (local_rank == 0).then(|| match self.distribution {
            Distribution::World => self.select_world_ranks(&self.job.nodes.leaders, node),
            _ => self.lane(),
        })
    }

    /// The communicator of the ranks that have this rank's local rank. All nodes must have equally many ranks.
    pub(super) fn lane(&self) -> Self {
        match self.distribution {
            Distribution::World => {
                let nodes = self.job.nodes;
                let RankLocation { node, local_rank } = nodes.locate_rank(self.rank);
                Self {
                    world_ranks: &nodes.ranks_by_node,
                    first_index: local_rank,
                    stride: nodes.node_offsets[1] as u32,
                    rank: node,
                    size: nodes.node_count(),
                    distribution: Distribution::OneRankPerNode,
                    ..*self
                }
            }
            Distribution::SingleNode => self.select_subset(self.rank, 1, 1),
            Distribution::OneRankPerNode => *self,
        }
    }
}
