//! Ranges of blocks that may wrap around the end of their buffer.
//!
//! A message must be contiguous, so a range that wraps is staged in scratch memory. All other ranges are sent and
//! received in place.

use super::partition::BlockPartition;
use crate::algorithms::{Comm, Span};

/// `count` consecutive blocks from block `first` on, modulo the number of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockRange {
    pub first: u32,
    pub count: u32,
}

/// A buffer whose last block is followed by its first.
#[derive(Clone, Copy)]
pub struct CyclicBuffer<'c> {
    pub data: Span,
    pub partition: &'c BlockPartition<'c>,
}

impl<'c> CyclicBuffer<'c> {
    /// The part of a range up to the end of the buffer, and the part that wraps to its start.
    #[inline]
    fn split_at_wrap(&self, BlockRange { first, count }: BlockRange) -> (Span, Span) {
        let wrapped_count = (first + count).saturating_sub(self.partition.block_count());
        let head = self.partition.get_blocks(self.data, first..first + count - wrapped_count);
        (head, self.data.subspan(0, self.partition.get_offset(wrapped_count)))
    }

    pub fn count_bytes(&self, range: BlockRange) -> u64 {
        let (head, tail) = self.split_at_wrap(range);
        head.len + tail.len
    }

    /// The part of `packed` that holds `range`, given that `packed` starts with block `first`.
    pub fn locate_packed(&self, packed: Span, first: u32, range: BlockRange) -> Span {
        let count =
            if range.first >= first { range.first - first } else { range.first + self.partition.block_count() - first };
        packed.subspan(self.count_bytes(BlockRange { first, count }), self.count_bytes(range))
    }

    /// Calls `action(part, packed_part)` for both contiguous parts of `range`, where `packed` holds the whole range.
    pub fn for_each_part(&self, range: BlockRange, packed: Span, action: impl Fn(Span, Span)) {
        let (head, tail) = self.split_at_wrap(range);
        action(head, packed.subspan(0, head.len));
        action(tail, packed.subspan(head.len, tail.len));
    }

    /// Returns the data of `range` as one span, copying it to scratch memory if it wraps.
    pub fn pack_range(&self, comm: &Comm, range: BlockRange) -> Span {
        let packed = self.allocate_contiguous(comm, range);
        if packed.buffer != self.data.buffer {
            self.for_each_part(range, packed, |part, packed_part| comm.copy(part, packed_part));
        }
        packed
    }

    /// Returns `range` itself if it is contiguous, and otherwise new scratch memory of its size.
    #[inline]
    fn allocate_contiguous(&self, comm: &Comm, range: BlockRange) -> Span {
        match self.split_at_wrap(range) {
            (head, tail) if tail.len == 0 => head,
            (head, tail) => comm.scratch(head.len + tail.len),
        }
    }
}

/// The receive buffers for disjoint ranges of a [`CyclicBuffer`], of which at most one can wrap.
pub struct ReceiveBuffers<'c> {
    comm: &'c Comm<'c>,
    blocks: CyclicBuffer<'c>,
    /// The range that wraps, and the scratch memory in which it is received.
    staged: Option<(BlockRange, Span)>,
}

impl<'c> ReceiveBuffers<'c> {
    pub const fn new(comm: &'c Comm<'c>, blocks: CyclicBuffer<'c>) -> Self {
        Self { comm, blocks, staged: None }
    }

    /// Returns the span in which to receive `range`.
    #[inline]
    pub fn prepare_receive(&mut self, range: BlockRange) -> Span {
        let buffer = self.blocks.allocate_contiguous(self.comm, range);
        if buffer.buffer != self.blocks.data.buffer {
            self.staged = Some((range, buffer));
        }
        buffer
    }

    /// Copies the staged range, if any, to its final position. All receives must have completed.
    pub fn unpack_staged(&mut self) {
        if let Some((range, packed)) = self.staged.take() {
            self.blocks.for_each_part(range, packed, |part, packed_part| self.comm.copy(packed_part, part));
        }
    }
}
