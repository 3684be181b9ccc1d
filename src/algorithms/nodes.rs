//! Which ranks of a communicator share a node.

use rustc_hash::FxHashMap;

use super::{Call, Rank};

/// The node of a rank, and its index among the ranks of that node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RankLocation {
    pub node: u32,
    pub local_rank: Rank,
}

/// The ranks of a communicator, grouped by node. The lowest rank of a node is its *leader*, and nodes are numbered in
/// the order of their leaders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nodes {
    /// Indexed by rank.
    locations: Vec<RankLocation>,
    /// All ranks, sorted by node and then by rank.
    pub(super) ranks_by_node: Vec<Rank>,
    /// The index in `ranks_by_node` at which each node starts, followed by the number of ranks.
    pub(super) node_offsets: Vec<u64>,
    /// Indexed by node.
    pub(super) leaders: Vec<Rank>,
    /// Whether the ranks of every node are consecutive.
    pub(super) is_block_placement: bool,
    max_ranks_per_node: u32,
}

impl Nodes {
    /// Builds the grouping from an arbitrary host id for each rank, in rank order.
    pub fn new(hosts: impl IntoIterator<Item = u32>) -> Self {
        let mut node_of_host = FxHashMap::default();
        let (mut locations, mut leaders, mut node_sizes) = (Vec::new(), Vec::new(), Vec::new());
        for (rank, host) in (0..).zip(hosts) {
            let node = *node_of_host.entry(host).or_insert_with(|| {
                leaders.push(rank);
                node_sizes.push(0);
                node_sizes.len() - 1
            });
            locations.push(RankLocation { node: node as u32, local_rank: node_sizes[node] });
            node_sizes[node] += 1;
        }
        let mut ranks_by_node: Vec<Rank> = (0..locations.len() as Rank).collect();
        ranks_by_node.sort_by_key(|&rank| locations[rank as usize]);
        let mut node_offsets = vec![0];
        for (node, &size) in node_sizes.iter().enumerate() {
            node_offsets.push(node_offsets[node] + u64::from(size));
        }
        let max_ranks_per_node = node_sizes.into_iter().max().unwrap_or(1);
        Self {
            is_block_placement: locations.is_sorted(),
            locations,
            ranks_by_node,
            node_offsets,
            leaders,
            max_ranks_per_node,
        }
    }

    /// The number of ranks.
    pub fn ranks(&self) -> u32 {
        self.locations.len() as u32
    }

    /// Describes a call of `bytes` on these nodes, with 4-byte elements and a commutative operation.
    pub fn call(&self, bytes: u64) -> Call {
        let uniform_nodes = self.leaders.len() * self.max_ranks_per_node as usize == self.locations.len();
        Call { ranks_per_node: self.max_ranks_per_node, uniform_nodes, ..Call::new(self.ranks(), bytes) }
    }

    /// The index of `rank` among the ranks of its node.
    pub fn get_local_rank(&self, rank: Rank) -> Rank {
        self.locate_rank(rank).local_rank
    }

    /// The number of nodes.
    pub fn node_count(&self) -> u32 {
        self.leaders.len() as u32
    }

    pub(super) fn locate_rank(&self, rank: Rank) -> RankLocation {
        self.locations[rank as usize]
    }
}
