//! A buffer of symbolic data. The cost of an operation depends on the number of extents it covers, not on the bytes.

use std::ops::Range;

use super::{
    content::{Content, Fragment},
    limits::{ExceededLimit, ResourceUsage},
};

/// Moving this many extents in memory (1 KiB) takes about as long as visiting one, and counts as one step.
const MOVED_EXTENTS_PER_STEP: usize = 32;

/// The numbers of transfers that use an extent and have not been waited for.
#[derive(Clone, Copy, Debug, Default)]
pub struct PendingCounts {
    pub sends: u32,
    pub receives: u32,
}

/// A non-empty range of bytes with one content. It starts where the previous extent ends.
#[derive(Clone, Copy, Debug)]
struct Extent {
    end: u64,
    content: Content,
    pending: PendingCounts,
}

/// Extents that cover a buffer in ascending order. Callers keep their byte ranges inside the buffer.
#[derive(Debug)]
pub struct SymbolicBuffer {
    extents: Vec<Extent>,
}

impl SymbolicBuffer {
    /// The memory that a new buffer occupies in the verifier, in bytes.
    pub const INITIAL_MEMORY_BYTES: usize = size_of::<Self>() + size_of::<Extent>();

    pub fn new(len: u64, content: Content) -> Self {
        let extents =
            if len == 0 { vec![] } else { vec![Extent { end: len, content, pending: PendingCounts::default() }] };
        Self { extents }
    }

    /// The length in bytes.
    pub fn len(&self) -> u64 {
        self.get_start(self.extents.len())
    }

    /// The content of `bytes`, one fragment for each extent that it overlaps.
    pub fn read(&self, bytes: Range<u64>) -> impl Iterator<Item = Fragment> {
        self.find_overlapping(&bytes).map(move |index| {
            let (extent, extent_start) = (self.extents[index], self.get_start(index));
            let start = extent_start.max(bytes.start);
            Fragment {
                len: extent.end.min(bytes.end) - start,
                content: extent.content.skip_bytes(start - extent_start),
            }
        })
    }

    /// Writes consecutive fragments from byte `start` on. `merge` computes the new content from that of the fragment
    /// and the previous content of the buffer, in this order.
    pub fn write(
        &mut self,
        mut start: u64,
        fragments: &[Fragment],
        usage: &mut ResourceUsage,
        mut merge: impl FnMut(Content, Content, &mut ResourceUsage) -> Result<Content, ExceededLimit>,
    ) -> Result<(), ExceededLimit> {
        for fragment in fragments {
            for index in self.split_around(start..start + fragment.len, usage)? {
                let content = fragment.content.skip_bytes(self.get_start(index) - start);
                self.extents[index].content = merge(content, self.extents[index].content, usage)?;
            }
            start += fragment.len;
        }
        Ok(())
    }

    /// The pending transfers of each extent that `bytes` overlaps.
    pub fn get_pending_counts(&self, bytes: Range<u64>) -> impl Iterator<Item = PendingCounts> {
        self.extents[self.find_overlapping(&bytes)].iter().map(|extent| extent.pending)
    }

    /// Applies `update` to the pending transfers of exactly the range `bytes`.
    pub fn update_pending_counts(
        &mut self,
        bytes: Range<u64>,
        usage: &mut ResourceUsage,
        update: impl Fn(&mut PendingCounts),
    ) -> Result<(), ExceededLimit> {
        let indices = self.split_around(bytes, usage)?;
        self.extents[indices].iter_mut().for_each(|extent| update(&mut extent.pending));
        Ok(())
    }

    /// The offset at which the extent at `index` starts; the length of the buffer for the index after the last.
    fn get_start(&self, index: usize) -> u64 {
        index.checked_sub(1).map_or(0, |previous| self.extents[previous].end)
    }

    /// The index of the extent that contains the byte at `offset`.
    fn find_extent(&self, offset: u64) -> usize {
        self.extents.partition_point(|extent| extent.end <= offset)
    }

    fn find_overlapping(&self, bytes: &Range<u64>) -> Range<usize> {
        if bytes.is_empty() { 0..0 } else { self.find_extent(bytes.start)..self.find_extent(bytes.end - 1) + 1 }
    }

    /// Splits extents so that `bytes` consists of whole extents, and returns their indices.
    fn split_around(&mut self, bytes: Range<u64>, usage: &mut ResourceUsage) -> Result<Range<usize>, ExceededLimit> {
        let indices = self.split_at(bytes.start, usage)?..self.split_at(bytes.end, usage)?;
        usage.add_steps(indices.len())?;
        Ok(indices)
    }

    /// Makes an extent start at `offset`, and returns its index.
    fn split_at(&mut self, offset: u64, usage: &mut ResourceUsage) -> Result<usize, ExceededLimit> {
        let index = self.find_extent(offset);
        let start = self.get_start(index);
        if start == offset {
            return Ok(index);
        }
        usage.add_memory(size_of::<Extent>())?;
        usage.add_steps((self.extents.len() - index) / MOVED_EXTENTS_PER_STEP)?;
        let extent = self.extents[index];
        self.extents[index].end = offset;
        self.extents.insert(index + 1, Extent { content: extent.content.skip_bytes(offset - start), ..extent });
        Ok(index + 1)
    }
}
