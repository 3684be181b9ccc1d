//! One call of a collective, and the program that each rank runs for it.

use std::{ops::Range, pin::Pin};

use super::{
    Buffer, Call, Choice, Collective, Comm, Nodes, Operands, Rank, Span, Transport, blocks::partition::BlockPartition,
};

/// One rank's part of a collective. It never uses its waker: the caller polls it again when the transport can proceed.
pub type Program<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// A function from a call to an algorithm. It also selects the collectives that algorithms call themselves.
pub trait Selector: Sync {
    /// Returns a choice whose requirements `call` meets. All ranks must get the same choice.
    fn select(&self, collective: Collective, call: &Call) -> Choice;
}

/// The counts and displacements of an alltoallv, in bytes. A rank only asks about its own buffers.
pub trait AlltoallvLayout: Sync {
    /// The range of the input of `rank` that is sent to `to`.
    fn get_send_range(&self, rank: Rank, to: Rank) -> Range<u64>;

    /// The range of the output of `rank` that is received from `from`.
    fn get_receive_range(&self, rank: Rank, from: Rank) -> Range<u64>;
}

/// The arguments of one call that all its ranks share.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub nodes: &'a Nodes,
    /// As [`Call::bytes`], or the mean block size if blocks are unequal. A reduction rounds it down to whole elements.
    pub bytes: u64,
    /// Ignored by collectives without a root.
    pub root: Rank,
    /// As [`Call::element_size`].
    pub element_size: u32,
    /// As [`Call::commutative`].
    pub commutative: bool,
    /// Selects the algorithms of nested collectives.
    pub selector: &'a dyn Selector,
    /// The unequal blocks of an allgatherv or reduce_scatter. Block `i` is the bytes `bounds[i]..bounds[i + 1]`, and
    /// `bounds[0]` is 0.
    pub bounds: Option<&'a [u64]>,
    /// The unequal blocks of an alltoallv.
    pub exchange: Option<&'a dyn AlltoallvLayout>,
}

impl<'a> Job<'a> {
    /// A job with equal blocks.
    pub fn new(nodes: &'a Nodes, call: &Call, root: Rank, selector: &'a dyn Selector) -> Self {
        let Call { bytes, element_size, commutative, .. } = *call;
        Self { nodes, bytes, root, element_size, commutative, selector, bounds: None, exchange: None }
    }

    /// The job as a selector sees it.
    pub fn call(&self) -> Call {
        Call { element_size: self.element_size, commutative: self.commutative, ..self.nodes.call(self.bytes) }
    }

    fn build_operands(&self, collective: Collective, rank: Rank) -> Operands<'a> {
        use Collective::*;
        let bytes = self.bytes - if collective.reduces() { self.bytes % u64::from(self.element_size) } else { 0 };
        let partition = match self.bounds {
            Some(bounds) if matches!(collective, Allgatherv | ReduceScatter) => {
                BlockPartition::Explicit { bounds, unit_bytes: 1 }
            }
            _ => BlockPartition::equal(self.nodes.ranks(), bytes),
        };
        let (input_len, output_len) = match collective {
            Barrier => return Operands::barrier(),
            Bcast => return Operands::bcast(Span::whole(Buffer::Output, bytes), self.root),
            Reduce | Allreduce => (bytes, bytes),
            Gather | Allgather | Allgatherv => (partition.get_block_len(rank), partition.total_bytes()),
            Scatter | ReduceScatter => (partition.total_bytes(), partition.get_block_len(rank)),
            Alltoall | Alltoallv => (partition.total_bytes(), partition.total_bytes()),
        };
        let (input, output) = (Span::whole(Buffer::Input, input_len), Span::whole(Buffer::Output, output_len));
        Operands { collective, input, output, root: if collective.has_root() { self.root } else { 0 }, partition }
    }
}

/// Returns the program of `rank`, which does nothing until it is polled. `job` must meet the requirements of `choice`.
pub fn build_program<'a>(job: &'a Job<'a>, choice: Choice, rank: Rank, transport: &'a dyn Transport) -> Program<'a> {
    Comm::world(job, rank, transport).run_choice(choice, job.build_operands(choice.collective(), rank))
}
