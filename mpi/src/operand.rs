//! One buffer argument of a collective, and how it maps to the raw bytes that the algorithms work on.

use std::{iter, ops::Range};

use coll_tune::algorithms::Rank;
use smallvec::SmallVec;

use crate::{
    fallback::FallbackReason::{self, InvalidArguments},
    ffi::{Address, Datatype, DatatypeInfo, IntegerArray, Region},
};

/// Consecutive elements of a buffer.
#[derive(Clone, Copy, PartialEq)]
struct Block {
    /// Bytes from the buffer's address to the first element.
    offset: i64,
    /// Bytes of data, which excludes the gaps of the datatype.
    len: u64,
}

impl Block {
    /// `displacement` and `count` are in elements. Returns `None` if MPI does not allow them.
    fn new(displacement: i64, count: i64, datatype: DatatypeInfo) -> Option<Self> {
        let len = u64::try_from(count).ok()?.checked_mul(datatype.size)?;
        // The displacement of an empty block is ignored, and often uninitialised.
        let offset = if len == 0 { 0 } else { displacement.checked_mul(datatype.extent)? };
        Some(Self { offset, len })
    }
}

/// Where an algorithm expects the blocks of a buffer.
#[derive(Clone, Copy, PartialEq)]
pub enum BlockLayout {
    /// In rank order, without gaps.
    Consecutive,
    /// Anywhere, because the algorithm is told each block's range.
    Arbitrary,
}

/// A buffer of one block, or of one block per rank. The constructors fail for arguments that MPI does not allow.
#[derive(Clone, PartialEq)]
pub struct Operand {
    address: Address,
    pub datatype: DatatypeInfo,
    blocks: SmallVec<Block, 2>,
}

impl Operand {
    /// Describes `count` consecutive elements.
    pub fn new(address: Address, count: i64, datatype: Datatype) -> Result<Self, FallbackReason> {
        Self::from_blocks(address, datatype.describe(), iter::once((0, count)))
    }

    /// Describes `count` elements per rank, in rank order.
    pub fn with_equal_blocks(
        rank_count: u32,
        address: Address,
        count: i64,
        datatype: Datatype,
    ) -> Result<Self, FallbackReason> {
        Self::new(address, count.checked_mul(rank_count.into()).ok_or(InvalidArguments)?, datatype)
    }

    /// Describes the buffer of a `v` collective.
    pub fn with_varying_blocks<T: Copy + Into<i64>>(
        rank_count: u32,
        address: Address,
        counts: IntegerArray<T>,
        displacements: IntegerArray<T>,
        datatype: Datatype,
    ) -> Result<Self, FallbackReason> {
        let (displacements, counts) =
            displacements.read(rank_count).zip(counts.read(rank_count)).ok_or(InvalidArguments)?;
        Self::from_blocks(address, datatype.describe(), iter::zip(displacements, counts))
    }

    /// `blocks` yields the displacement and the count of each block, in elements.
    pub fn from_blocks(
        address: Address,
        datatype: DatatypeInfo,
        blocks: impl Iterator<Item = (i64, i64)>,
    ) -> Result<Self, FallbackReason> {
        let blocks = blocks.map(|(displacement, count)| Block::new(displacement, count, datatype));
        let operand = Self { address, datatype, blocks: blocks.collect::<Option<_>>().ok_or(InvalidArguments)? };
        let is_missing = address.is_in_place() || (address.is_null() && datatype.starts_at_zero);
        if !datatype.is_valid || (is_missing && operand.len() > 0) { Err(InvalidArguments) } else { Ok(operand) }
    }

    /// Returns the block of `rank`, from a buffer with one block per rank.
    pub fn get_block(&self, rank: Rank, rank_count: u32) -> Self {
        let block = match self.blocks[..] {
            [Block { offset, len }] => {
                let len = len / u64::from(rank_count);
                let elements_before = (u64::from(rank) * len).checked_div(self.datatype.size).unwrap_or(0);
                Block { offset: offset + elements_before as i64 * self.datatype.extent, len }
            }
            _ => self.blocks[rank as usize],
        };
        Self { blocks: SmallVec::from([block]), ..*self }
    }

    /// Returns the first `block_bytes` of each of `rank_count` equal blocks.
    pub fn truncate_blocks(&self, rank_count: u32, block_bytes: u64) -> Result<Self, FallbackReason> {
        if !block_bytes.is_multiple_of(self.datatype.size) {
            return Err(InvalidArguments);
        }
        let truncate = |rank| Block { len: block_bytes, ..self.get_block(rank, rank_count).blocks[0] };
        Ok(Self { blocks: (0..rank_count).map(truncate).collect(), ..*self })
    }

    /// Returns the bytes of data in all blocks.
    pub fn len(&self) -> u64 {
        self.blocks.iter().map(|block| block.len).sum()
    }

    /// Returns the bytes of heap memory that this value owns.
    pub fn heap_bytes(&self) -> usize {
        self.blocks.capacity() * size_of::<Block>()
    }

    /// Returns whether both operands hold data of one datatype, starting at the same address.
    pub fn aliases(&self, other: &Self) -> bool {
        let find_start = |operand: &Self| operand.find_min_offset().map(|offset| operand.address.offset(offset));
        self.datatype.handle == other.datatype.handle
            && find_start(self).is_some_and(|start| Some(start) == find_start(other))
    }

    /// Returns the offset of each block in a packed copy, followed by the copy's length.
    pub fn compute_packed_bounds(&self) -> Vec<u64> {
        iter::once(0).chain(self.iter_packed_ranges().map(|range| range.end)).collect()
    }

    /// Returns the application's memory from the first byte of data to the last, if an algorithm can use it directly.
    pub fn get_direct_region(&self, layout: BlockLayout) -> Option<Region> {
        let Some(min_offset) = self.find_min_offset() else { return Some(Region::EMPTY) };
        let mut len = 0;
        for block in self.iter_nonempty_blocks() {
            let offset = block.offset.abs_diff(min_offset);
            if offset != len && layout == BlockLayout::Consecutive {
                return None;
            }
            len = len.max(offset + block.len);
        }
        self.datatype.is_contiguous.then(|| self.address.offset(min_offset).to_region(len))
    }

    /// Returns the byte range of each block in [`Self::get_direct_region`].
    pub fn iter_direct_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let min_offset = self.find_min_offset().unwrap_or(0);
        self.blocks.iter().map(move |block| {
            let start = block.offset.abs_diff(min_offset);
            start..start + block.len
        })
    }

    /// Returns the byte range of each block in a packed copy.
    pub fn iter_packed_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.blocks.iter().scan(0, |end, block| {
            *end += block.len;
            Some(*end - block.len..*end)
        })
    }

    /// Pairs the address of each nonempty block with its part of the packed copy `packed`.
    pub fn pair_with_packed(&self, packed: Region) -> impl Iterator<Item = (Address, Region)> {
        let nonempty = iter::zip(&self.blocks, self.iter_packed_ranges()).filter(|(block, _)| block.len > 0);
        nonempty.map(move |(block, range)| (self.address.offset(block.offset), packed.slice(range.start, block.len)))
    }

    fn iter_nonempty_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| block.len > 0)
    }

    /// Returns the lowest offset of a nonempty block.
    fn find_min_offset(&self) -> Option<i64> {
        self.iter_nonempty_blocks().map(|block| block.offset).min()
    }
}
