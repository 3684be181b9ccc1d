//! The division of a buffer into consecutive blocks, usually one per rank.

use std::ops::Range;

use crate::algorithms::Span;

/// The offsets of consecutive blocks. All sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub enum BlockPartition<'a> {
    /// `count` blocks of `block_bytes`, of which the first `longer_count` have `extra_bytes` more. Blocks are truncated
    /// at `total_bytes`, and the last one extends to it.
    Regular { count: u32, block_bytes: u64, longer_count: u32, extra_bytes: u32, total_bytes: u64 },
    /// Block `i` starts at `(bounds[i] - bounds[0]) * unit_bytes`.
    Explicit { bounds: &'a [u64], unit_bytes: u64 },
}

impl BlockPartition<'_> {
    /// `count` blocks of `block_bytes` each.
    pub const fn equal(count: u32, block_bytes: u64) -> Self {
        Self::with_block_bytes(block_bytes * count as u64, count, block_bytes)
    }

    /// Blocks of `block_bytes`. The last block takes the remainder, and blocks beyond `total_bytes` are empty.
    pub const fn with_block_bytes(total_bytes: u64, count: u32, block_bytes: u64) -> Self {
        Self::Regular { count, block_bytes, longer_count: 0, extra_bytes: 0, total_bytes }
    }

    /// Equal blocks that are multiples of `unit_bytes`, except that the last one also takes the remainder.
    pub fn with_longer_last_block(total_bytes: u64, count: u32, unit_bytes: u64) -> Self {
        Self::with_block_bytes(total_bytes, count, total_bytes / (unit_bytes * u64::from(count)) * unit_bytes)
    }

    /// Blocks that are multiples of `unit_bytes` and differ by at most one unit, the longer ones first.
    pub fn balanced(total_bytes: u64, count: u32, unit_bytes: u64) -> Self {
        let unit_count = total_bytes / unit_bytes;
        let block_bytes = unit_count / u64::from(count) * unit_bytes;
        let longer_count = (unit_count % u64::from(count)) as u32;
        Self::Regular { count, block_bytes, longer_count, extra_bytes: unit_bytes as u32, total_bytes }
    }

    pub const fn block_count(&self) -> u32 {
        match *self {
            Self::Regular { count, .. } => count,
            Self::Explicit { bounds, .. } => bounds.len() as u32 - 1,
        }
    }

    /// The offset of block `index`, or the total size if `index` is the number of blocks.
    #[inline]
    pub fn get_offset(&self, index: u32) -> u64 {
        match *self {
            Self::Regular { count, total_bytes, .. } if index >= count => total_bytes,
            Self::Regular { block_bytes, longer_count, extra_bytes, total_bytes, .. } => total_bytes
                .min(u64::from(index) * block_bytes + u64::from(index.min(longer_count)) * u64::from(extra_bytes)),
            Self::Explicit { bounds, unit_bytes } => (bounds[index as usize] - bounds[0]) * unit_bytes,
        }
    }

    pub fn total_bytes(&self) -> u64 {
        self.get_offset(self.block_count())
    }

    pub fn get_block_len(&self, index: u32) -> u64 {
        self.get_offset(index + 1) - self.get_offset(index)
    }

    /// Whether the blocks are known to be equal. An `Explicit` partition is never inspected.
    pub fn has_equal_blocks(&self) -> bool {
        matches!(*self, Self::Regular { count, block_bytes, total_bytes, .. } if block_bytes * u64::from(count) == total_bytes)
    }

    /// The mean block size, rounded up so that it is 0 only if all blocks are empty.
    pub fn mean_block_len(&self) -> u64 {
        match *self {
            Self::Regular { block_bytes, .. } if self.has_equal_blocks() => block_bytes,
            _ => self.total_bytes().div_ceil(self.block_count().into()),
        }
    }

    /// Lists runs of consecutive equal blocks, as (block size, number of blocks). A `Regular` partition has at most
    /// five, and an `Explicit` one has a run for each block.
    pub fn list_runs(&self) -> impl Iterator<Item = (u64, u32)> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let len = (start < self.block_count()).then(|| self.get_block_len(start))?;
            let mut end = start + 1;
            // Before the last block, regular blocks never grow, so a binary search finds the end of the run.
            let mut limit = if let Self::Regular { count, .. } = *self { count - 1 } else { end };
            while end < limit {
                let middle = end.midpoint(limit);
                if self.get_block_len(middle) == len { end = middle + 1 } else { limit = middle }
            }
            Some((len, end - std::mem::replace(&mut start, end)))
        })
    }

    pub fn max_block_len(&self) -> u64 {
        match *self {
            Self::Regular { count, .. } => self.get_block_len(0).max(self.get_block_len(count - 1)),
            Self::Explicit { .. } => self.list_runs().map(|(len, _)| len).max().unwrap_or(0),
        }
    }

    /// The byte range of block `index`.
    pub fn get_range(&self, index: u32) -> Range<u64> {
        self.get_offset(index)..self.get_offset(index + 1)
    }

    /// Block `index` of `buffer`.
    #[inline]
    pub fn get_block(&self, buffer: Span, index: u32) -> Span {
        self.get_blocks(buffer, index..index + 1)
    }

    /// The consecutive blocks `indices` of `buffer`, as one span.
    #[inline]
    pub fn get_blocks(&self, buffer: Span, indices: Range<u32>) -> Span {
        buffer.slice(self.get_offset(indices.start)..self.get_offset(indices.end))
    }
}
