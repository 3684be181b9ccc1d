//! One rank's arguments to a collective.

use super::{Buffer, Collective, Comm, Rank, Span, blocks::partition::BlockPartition};

/// The buffers and the root of one call on one rank.
///
/// The input is never written. It overlaps the output only in a gather or allgather whose own block is already in
/// place.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a> {
    pub collective: Collective,
    /// The send buffer. In a scatter, only the root may access it.
    pub input: Span,
    /// The receive buffer, and the only buffer of a broadcast. In a gather or reduce, only the root may access it.
    pub output: Span,
    /// 0 in collectives without a root.
    pub root: Rank,
    /// The blocks of whichever buffer holds one block per rank.
    pub(super) partition: BlockPartition<'a>,
}

impl<'a> Operands<'a> {
    /// The operands of a nested barrier.
    pub const fn barrier() -> Self {
        Self::with_vectors(Collective::Barrier, Span::EMPTY, Span::EMPTY, 0)
    }

    /// The operands of a nested broadcast.
    pub const fn bcast(data: Span, root: Rank) -> Self {
        Self::with_vectors(Collective::Bcast, data, data, root)
    }

    /// The operands of a nested reduce.
    pub const fn reduce(input: Span, output: Span, root: Rank) -> Self {
        Self::with_vectors(Collective::Reduce, input, output, root)
    }

    /// The operands of a nested allreduce.
    pub const fn allreduce(input: Span, output: Span) -> Self {
        Self::with_vectors(Collective::Allreduce, input, output, 0)
    }

    const fn with_vectors(collective: Collective, input: Span, output: Span, root: Rank) -> Self {
        Self { collective, input, output, root, partition: BlockPartition::equal(1, input.len) }
    }

    /// The operands of a nested collective with one block per rank, rooted at 0.
    pub(super) const fn with_blocks(
        collective: Collective,
        input: Span,
        output: Span,
        partition: BlockPartition<'a>,
    ) -> Self {
        Self { collective, input, output, root: 0, partition }
    }

    /// The operands of an allgather with `MPI_IN_PLACE`: each rank's block is already at its position in `data`.
    pub(super) fn allgather_in_place(comm: &Comm, data: Span, partition: BlockPartition<'a>) -> Self {
        Self::with_blocks(Collective::Allgather, partition.get_block(data, comm.rank()), data, partition)
    }

    pub(super) const fn with_root(self, root: Rank) -> Self {
        Self { root, ..self }
    }

    /// The part of the input that is destined for `peer`.
    #[inline]
    pub fn sent_to(&self, comm: &Comm, peer: Rank) -> Span {
        use Collective::*;
        match (self.collective, comm.job.exchange) {
            (Alltoallv, Some(layout)) => Span::whole(Buffer::Input, 0).slice(layout.get_send_range(comm.rank(), peer)),
            (Alltoall | Alltoallv | Scatter | ReduceScatter, _) => self.partition.get_block(self.input, peer),
            _ => self.input,
        }
    }

    /// The part of the output to which `peer` contributes.
    #[inline]
    pub fn received_from(&self, comm: &Comm, peer: Rank) -> Span {
        use Collective::*;
        match (self.collective, comm.job.exchange) {
            (Alltoallv, Some(layout)) => {
                Span::whole(Buffer::Output, 0).slice(layout.get_receive_range(comm.rank(), peer))
            }
            (Alltoall | Alltoallv | Gather | Allgather | Allgatherv, _) => self.partition.get_block(self.output, peer),
            _ => self.output,
        }
    }

    /// Copies the data that this rank sends to itself from the input to the output.
    pub fn copy_own_block(&self, comm: &Comm) {
        comm.copy(self.sent_to(comm, comm.rank()), self.received_from(comm, comm.rank()));
    }

    /// The [`Call::bytes`](super::Call::bytes) by which an algorithm is selected for these operands.
    pub(super) fn get_call_bytes(&self) -> u64 {
        if self.collective.moves_blocks() { self.partition.mean_block_len() } else { self.input.len }
    }
}
