//! A compact description of one call, from which a [`Job`] is generated deterministically.

use std::{fmt, ops::Range};

use fastrand::Rng;

use super::{
    Proof, Verification, VerificationError,
    limits::{self, ExceededLimit, MAX_BYTES, MAX_MEMORY_BYTES},
};
use crate::algorithms::{AlltoallvLayout, Choice, Collective, Job, Nodes, Rank, Selector};

/// Which ranks share a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeLayout {
    /// This number of consecutive ranks on each node. The last node may have fewer.
    PerNode(u32),
    /// Rank `r` is on node `r % n`, for this number of nodes `n`.
    RoundRobin(u32),
    /// Each rank is on a random node, with about three ranks per node.
    Scattered,
}

/// The block sizes of allgatherv, alltoallv and reduce_scatter. The other collectives always have equal blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BlockSizes {
    /// Every block has the case's bytes.
    Equal,
    /// Random sizes up to twice the case's bytes, one in four of them 0. The blocks of an alltoallv are also in random
    /// order, with gaps between them.
    Unequal,
    /// Like `Unequal`, but three in four blocks are empty.
    Sparse,
}

/// The parameters of one call to verify.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    /// The collective that is called.
    pub collective: Collective,
    /// The number of ranks.
    pub ranks: u32,
    /// The size, as in [`Call::bytes`](crate::algorithms::Call::bytes).
    pub bytes: u64,
    /// The root of a rooted collective.
    pub root: Rank,
    /// Which ranks share a node.
    pub layout: NodeLayout,
    /// Whether the blocks differ in size.
    pub blocks: BlockSizes,
    /// The size in bytes of one element of a reduction.
    pub element_size: u32,
    /// Whether the operation of a reduction is commutative.
    pub commutative: bool,
}

impl Case {
    /// A case with root 0, one rank per node, equal blocks, 4-byte elements and a commutative operation.
    pub const fn new(collective: Collective, ranks: u32, bytes: u64) -> Self {
        let (layout, blocks) = (NodeLayout::PerNode(1), BlockSizes::Equal);
        Self { collective, ranks, bytes, root: 0, layout, blocks, element_size: 4, commutative: true }
    }

    /// Verifies `choice`, which is also the selector of nested collectives. Returns `None` if the case does not meet
    /// the choice's requirements.
    pub fn verify(&self, choice: Choice) -> Result<Option<Proof>, VerificationError> {
        self.verify_within(choice, MAX_MEMORY_BYTES)
    }

    /// [`Self::verify`] under a given memory limit.
    pub(super) fn verify_within(
        &self,
        choice: Choice,
        memory_limit_bytes: u64,
    ) -> Result<Option<Proof>, VerificationError> {
        limits::check_rank_count(self.ranks)?;
        if self.bytes > MAX_BYTES {
            return Err(ExceededLimit::Bytes(self.bytes).into());
        }
        if self.has_random_exchange() && RandomExchange::estimate_memory_bytes(self.ranks) > memory_limit_bytes {
            return Err(ExceededLimit::Memory(memory_limit_bytes).into());
        }
        self.with_job(&choice, |job| match choice.check(&job.call()) {
            Ok(()) => Verification::new(job, choice, memory_limit_bytes).run().map(Some),
            Err(_) => Ok(None),
        })
    }

    /// Generates the job that the case describes, and passes it to `body`.
    pub fn with_job<T>(&self, selector: &dyn Selector, body: impl FnOnce(&Job) -> T) -> T {
        let mut rng = Rng::with_seed(self.bytes ^ u64::from(self.ranks) << 40);
        let nodes = self.generate_nodes(&mut rng);
        let Self { element_size, commutative, .. } = *self;
        let job = Job { element_size, commutative, ..Job::new(&nodes, &nodes.call(self.bytes), self.root, selector) };
        if self.blocks == BlockSizes::Equal {
            return body(&job);
        }
        if self.has_random_exchange() {
            // As in a real alltoallv, no rank knows the mean block size.
            return body(&Job { bytes: 0, exchange: Some(&RandomExchange::new(self, &mut rng)), ..job });
        }
        let (mut bounds, mut total_bytes) = (vec![0], 0);
        for _ in 0..self.ranks {
            total_bytes += self.generate_block_len(&mut rng);
            bounds.push(total_bytes);
        }
        body(&Job { bytes: total_bytes / u64::from(self.ranks), bounds: Some(&bounds), ..job })
    }

    /// The size in bytes of the smallest indivisible unit: an element in a reduction, and otherwise a byte.
    pub(super) fn get_unit_bytes(&self) -> u64 {
        if self.collective.reduces() { self.element_size.into() } else { 1 }
    }

    fn has_random_exchange(&self) -> bool {
        self.collective == Collective::Alltoallv && self.blocks != BlockSizes::Equal
    }

    fn generate_nodes(&self, rng: &mut Rng) -> Nodes {
        Nodes::new((0..self.ranks).map(|rank| match self.layout {
            NodeLayout::PerNode(ranks_per_node) => rank / ranks_per_node,
            NodeLayout::RoundRobin(node_count) => rank % node_count,
            NodeLayout::Scattered => rng.u32(..=self.ranks / 3),
        }))
    }

    fn generate_block_len(&self, rng: &mut Rng) -> u64 {
        let is_empty = rng.u8(..4) < if self.blocks == BlockSizes::Sparse { 3 } else { 1 };
        let unit = self.get_unit_bytes();
        if is_empty { 0 } else { rng.u64(..=2 * self.bytes / unit) * unit }
    }
}

/// Random counts and displacements of an alltoallv, indexed by rank and then by peer.
struct RandomExchange {
    send_blocks: Vec<Vec<Range<u64>>>,
    receive_blocks: Vec<Vec<Range<u64>>>,
}

impl RandomExchange {
    /// The memory that [`Self::new`] allocates: two ranges and one length for each pair of ranks.
    fn estimate_memory_bytes(rank_count: u32) -> u64 {
        u64::from(rank_count).pow(2) * (2 * size_of::<Range<u64>>() + size_of::<u64>()) as u64
    }

    fn new(case: &Case, rng: &mut Rng) -> Self {
        let rank_count = case.ranks as usize;
        let lengths: Vec<u64> = (0..rank_count * rank_count).map(|_| case.generate_block_len(rng)).collect();
        let get_len = |from: usize, to: usize| lengths[from * rank_count + to];
        let ranks = 0..rank_count;
        Self {
            send_blocks: ranks.clone().map(|from| generate_blocks(rank_count, |to| get_len(from, to), rng)).collect(),
            receive_blocks: ranks.map(|to| generate_blocks(rank_count, |from| get_len(from, to), rng)).collect(),
        }
    }
}

/// Lays out one block for each peer in random order, with gaps of up to 2 bytes.
fn generate_blocks(peer_count: usize, get_len: impl Fn(usize) -> u64, rng: &mut Rng) -> Vec<Range<u64>> {
    let mut peers: Vec<usize> = (0..peer_count).collect();
    rng.shuffle(&mut peers);
    let (mut blocks, mut end) = (vec![0..0; peer_count], 0);
    for peer in peers {
        let start = end + rng.u64(..3);
        end = start + get_len(peer);
        blocks[peer] = start..end;
    }
    blocks
}

impl AlltoallvLayout for RandomExchange {
    fn get_send_range(&self, rank: Rank, to: Rank) -> Range<u64> {
        self.send_blocks[rank as usize][to as usize].clone()
    }

    fn get_receive_range(&self, rank: Rank, from: Rank) -> Range<u64> {
        self.receive_blocks[rank as usize][from as usize].clone()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ranks ", self.ranks)?;
        match self.layout {
            NodeLayout::PerNode(ranks_per_node) => write!(f, "({ranks_per_node} per node)")?,
            NodeLayout::RoundRobin(node_count) => write!(f, "(round-robin over {node_count} nodes)")?,
            NodeLayout::Scattered => write!(f, "(on random nodes)")?,
        }
        match self.blocks {
            BlockSizes::Equal => write!(f, ", {} bytes", self.bytes)?,
            BlockSizes::Unequal => write!(f, ", unequal blocks around {} bytes", self.bytes)?,
            BlockSizes::Sparse => write!(f, ", mostly empty blocks, the others around {} bytes", self.bytes)?,
        }
        if self.collective.has_root() {
            write!(f, ", root {}", self.root)?;
        }
        if self.collective.reduces() {
            let operation = if self.commutative { "commutative" } else { "non-commutative" };
            write!(f, ", {}-byte elements, {operation}", self.element_size)?;
        }
        Ok(())
    }
}
