//! Tree shapes, as pure functions of rank, number of ranks and root.
//!
//! Shapes are defined on the relative rank `v = (rank - root) mod size`, so that the root has `v = 0`.

use smallvec::SmallVec;

use crate::algorithms::{Comm, Rank};

/// One rank's neighbours in a tree.
#[derive(Debug, Default)]
pub struct TreeNode {
    /// `None` on the root.
    pub parent: Option<Rank>,
    /// In the order in which the rank sends to them or receives from them.
    pub children: SmallVec<Rank, 8>,
}

/// The shape of a tree, including the order of each rank's children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TreeShape {
    /// All other ranks are children of the root, in ascending order of absolute rank.
    Flat,
    /// As `Flat`, in descending order.
    FlatDescending,
    /// This number of chains of consecutive ranks start at the root.
    Chains(u32),
    /// The k-ary tree of a heap: with fan-out `k`, the children are `kv + 1 ..= kv + k`.
    Heap(u32),
    /// The k-nomial tree of this radix, whose subtrees are consecutive ranks. The smallest subtree comes first.
    KnomialNear(u32),
    /// The same tree, with the level of the largest subtrees first.
    KnomialFar(u32),
    /// MPICH's k-nomial tree, numbered in preorder: the largest subtrees have the lowest ranks and come first.
    KnomialPreorder(u32),
    /// Open MPI's binary tree. At depth `d` the children are `v + 2^d` and `v + 2^(d+1)`, so odd and even `v` form the
    /// two subtrees of the root.
    Strided,
    /// Open MPI's binomial tree. The children are `v + 2^k` for each `2^k > v`, and the nearest has the largest
    /// subtree.
    StridedBinomial,
    /// Open MPI's in-order binary tree, always rooted at the last rank. Each subtree is a range of ranks whose highest
    /// is its root, and the higher subtree comes first.
    InOrder,
}

impl TreeShape {
    pub const CHAIN: Self = Self::Chains(1);

    /// This rank's neighbours in the tree over all ranks of `comm`.
    pub fn build_node(self, comm: &Comm, root: Rank) -> TreeNode {
        self.build_node_among(comm.size(), comm.rank(), root)
    }

    /// This rank's neighbours in a two-level tree rooted at rank 0: this shape over the first ranks of groups of
    /// `group_size` consecutive ranks, and again within each group.
    pub fn build_node_by_group(self, comm: &Comm, group_size: u32) -> TreeNode {
        let (group, local_rank) = (comm.rank() / group_size, comm.rank() % group_size);
        let leader = comm.rank() - local_rank;
        let member_count = group_size.min(comm.size() - leader);
        let within_group = self.build_node_among(member_count, local_rank, 0).map_ranks(|member| leader + member);
        if local_rank > 0 {
            return within_group;
        }
        let mut node =
            self.build_node_among(comm.size().div_ceil(group_size), group, 0).map_ranks(|group| group * group_size);
        node.children.extend(within_group.children);
        node
    }

    /// This rank's neighbours in a two-level tree: this shape over the hosts, and a flat tree within each host. `root`
    /// replaces the leader of its host.
    pub fn build_node_by_host(self, comm: &Comm, root: Rank) -> TreeNode {
        let Some(nodes) = comm.nodes() else { return self.build_node(comm, root) };
        let (host, root_host) = (nodes.locate_rank(comm.rank()).node, nodes.locate_rank(root).node);
        let get_leader = |host: u32| if host == root_host { root } else { nodes.leaders[host as usize] };
        if comm.rank() != get_leader(host) {
            return TreeNode::new(Some(get_leader(host)), []);
        }
        let mut node = self.build_node_among(nodes.node_count(), host, root_host).map_ranks(get_leader);
        let members = comm.node();
        node.children.extend(members.others().map(|member| members.get_world_rank(member)));
        node
    }

    fn build_node_among(self, size: u32, rank: Rank, root: Rank) -> TreeNode {
        let v = if rank >= root { rank - root } else { rank + size - root };
        let relative_node = match self {
            Self::Flat | Self::FlatDescending if v > 0 => return TreeNode::new(Some(root), []),
            Self::Flat => return TreeNode::new(None, (0..root).chain(root + 1..size)),
            Self::FlatDescending => return TreeNode::new(None, (0..root).chain(root + 1..size).rev()),
            Self::InOrder => return build_in_order_node(rank, size),
            Self::Chains(chain_count) => build_chain_node(v, size, chain_count),
            Self::Heap(fanout) => build_heap_node(v, size, fanout),
            Self::KnomialNear(radix) => build_knomial_node(v, size, radix, false),
            Self::KnomialFar(radix) => build_knomial_node(v, size, radix, true),
            Self::KnomialPreorder(radix) => build_preorder_knomial_node(v, size, radix),
            Self::Strided => build_strided_binary_node(v, size),
            Self::StridedBinomial => build_strided_binomial_node(v, size),
        };
        if root == 0 {
            return relative_node;
        }
        relative_node.map_ranks(|v| if v + root >= size { v + root - size } else { v + root })
    }
}

impl TreeNode {
    pub fn new(parent: Option<Rank>, children: impl IntoIterator<Item = Rank>) -> Self {
        Self { parent, children: children.into_iter().collect() }
    }

    /// Applies `renumber` to the parent and the children.
    pub fn map_ranks(mut self, renumber: impl Fn(Rank) -> Rank) -> Self {
        self.parent = self.parent.map(&renumber);
        self.children.iter_mut().for_each(|child| *child = renumber(*child));
        self
    }
}

/// The chains differ in length by at most one, and the longer ones come first.
fn build_chain_node(v: Rank, size: u32, chain_count: u32) -> TreeNode {
    let chain_count = chain_count.min(size - 1).max(1);
    let (min_length, longer_count) = ((size - 1) / chain_count, (size - 1) % chain_count);
    let Some(index) = v.checked_sub(1) else {
        let chains = 0..chain_count.min(size - 1);
        return TreeNode::new(None, chains.map(|chain| 1 + chain * min_length + chain.min(longer_count)));
    };
    let (depth, length) = match index.checked_sub(longer_count * (min_length + 1)) {
        Some(index_among_shorter) => (index_among_shorter % min_length, min_length),
        None => (index % (min_length + 1), min_length + 1),
    };
    TreeNode::new(Some(if depth == 0 { 0 } else { v - 1 }), (depth + 1 < length).then_some(v + 1))
}

fn build_heap_node(v: Rank, size: u32, fanout: u32) -> TreeNode {
    let first_child = v.saturating_mul(fanout).saturating_add(1).min(size);
    TreeNode::new(v.checked_sub(1).map(|index| index / fanout), first_child..size.min(first_child + fanout))
}

/// The size of the k-nomial subtree of `v` before it is truncated at `size`: the largest power of `radix` that divides
/// `v`.
pub fn get_knomial_subtree_size(v: Rank, size: u32, radix: u32) -> u32 {
    match v {
        0 => size,
        _ if radix == 2 => v.isolate_lowest_one(),
        _ => {
            let (mut power, mut quotient) = (1, v);
            while quotient.is_multiple_of(radix) {
                (power, quotient) = (power * radix, quotient / radix);
            }
            power
        }
    }
}

/// Within one level the children are always ascending; `is_far_first` reverses the order of the levels.
fn build_knomial_node(v: Rank, size: u32, radix: u32, is_far_first: bool) -> TreeNode {
    let full_subtree_size = get_knomial_subtree_size(v, size, radix);
    let mut node = TreeNode::new((v > 0).then(|| v - v % full_subtree_size.saturating_mul(radix)), []);
    let (subtree_size, mut step) = (full_subtree_size.min(size - v), 1);
    while step < subtree_size {
        let (level_start, next_step) = (node.children.len(), step.saturating_mul(radix));
        let mut distance = step;
        while distance < subtree_size.min(next_step) {
            node.children.push(v + distance);
            distance += step;
        }
        if is_far_first {
            node.children[level_start..].reverse();
        }
        step = next_step;
    }
    if is_far_first {
        node.children.reverse();
    }
    node
}

/// A subtree of a preorder k-nomial tree. It has `radix^height` ranks from `root` on, if there are enough.
#[derive(Clone, Copy)]
struct PreorderSubtree {
    root: Rank,
    height: u32,
}

impl PreorderSubtree {
    /// The subtrees of the root's children: `radix - 1` of each smaller height, the highest first.
    fn list_children(self, size: u32, radix: u32) -> impl Iterator<Item = Self> {
        let heights = (0..self.height).rev().flat_map(move |height| (1..radix).map(move |_| height));
        let mut next_root = self.root + 1;
        heights.map_while(move |height| {
            let child = (next_root < size).then_some(Self { root: next_root, height })?;
            next_root += radix.pow(height);
            Some(child)
        })
    }
}

/// Descends from the root into the subtree that contains `v`, until `v` is its root.
fn build_preorder_knomial_node(v: Rank, size: u32, radix: u32) -> TreeNode {
    let height = (size - 1).checked_ilog(radix).map_or(0, |exponent| exponent + 1);
    let (mut parent, mut subtree) = (None, PreorderSubtree { root: 0, height });
    while let Some(child) = subtree.list_children(size, radix).take_while(|child| child.root <= v).last() {
        (parent, subtree) = (Some(subtree.root), child);
    }
    TreeNode::new(parent, subtree.list_children(size, radix).map(|child| child.root))
}

fn build_strided_binary_node(v: Rank, size: u32) -> TreeNode {
    let level_width = (v + 1).isolate_highest_one();
    let is_first_child = v + 1 - level_width < level_width / 2;
    let parent = (v > 0).then(|| if is_first_child { v - level_width / 2 } else { v - level_width });
    TreeNode::new(parent, [v + level_width, v + 2 * level_width].into_iter().filter(|&child| child < size))
}

fn build_strided_binomial_node(v: Rank, size: u32) -> TreeNode {
    let highest_bit = v.checked_ilog2();
    let children = (highest_bit.map_or(0, |bit| bit + 1)..u32::BITS).map(|bit| v | 1 << bit);
    TreeNode::new(highest_bit.map(|bit| v ^ 1 << bit), children.take_while(|&child| child < size))
}

fn build_in_order_node(rank: Rank, size: u32) -> TreeNode {
    let (mut subtree, mut parent) = (0..size, None);
    loop {
        let (subtree_root, middle) = (subtree.end - 1, subtree.start + subtree.len() as u32 / 2);
        let (higher, lower) = (middle..subtree_root, subtree.start..middle);
        if rank == subtree_root {
            return TreeNode::new(parent, [higher, lower].into_iter().filter_map(Iterator::last));
        }
        (subtree, parent) = (if rank < middle { lower } else { higher }, Some(subtree_root));
    }
}
