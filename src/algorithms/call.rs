//! The input of a selector.

/// The largest element size in bytes that rules must suit: that of `MPI_DOUBLE_COMPLEX`.
pub const MAX_ELEMENT_SIZE: u32 = 16;

/// The properties of a collective call by which an algorithm is selected. Every rank knows all of them, so all ranks
/// select the same algorithm without communicating.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The size of the communicator.
    pub ranks: u32,
    /// The size of the whole vector for bcast, reduce and allreduce; of one rank's block for the other collectives; 0
    /// for barrier.
    pub bytes: u64,
    /// The maximum number of ranks on any node.
    pub ranks_per_node: u32,
    /// Whether every node holds exactly `ranks_per_node` ranks.
    pub uniform_nodes: bool,
    /// The size in bytes of one element of a reduction. The other collectives move plain bytes and ignore it.
    pub element_size: u32,
    /// Whether the operation of a reduction is commutative.
    pub commutative: bool,
}

impl Call {
    /// A call with one rank per node, 4-byte elements and a commutative operation.
    pub const fn new(ranks: u32, bytes: u64) -> Self {
        Self { ranks, bytes, ranks_per_node: 1, uniform_nodes: true, element_size: 4, commutative: true }
    }
}
