//! Temporary buffers for the algorithms.
//!
//! Large buffers are mapped directly, because `malloc` may keep freed memory without limit. A bounded pool reuses the
//! mappings, so that a repeated call does not incur the page faults again.

use std::{
    mem::MaybeUninit,
    ptr::NonNull,
    sync::{Mutex, PoisonError},
};

use smallvec::SmallVec;

use super::{error::MpiError, memory::Region};

/// Larger buffers are mapped. The next power of two is glibc's initial threshold for using `mmap`.
pub(super) const MAX_HEAP_BYTES: usize = 64 << 10;

/// Limit on the size of all pooled mappings of the process: two buffers of the default `--max-bytes`.
const MAX_POOLED_BYTES: usize = 32 << 20;

/// As many of the smallest mappings as fit the limit, and the one that is being added.
const POOL_CAPACITY: usize = MAX_POOLED_BYTES / (2 * MAX_HEAP_BYTES) + 1;

/// The unused bytes at the start of a mapping: half a page. `malloc` starts a large block 16 bytes into a page, and a
/// reduction between such a block and a page-aligned buffer takes over twice as long (4K aliasing of loads and stores).
const PADDING_BYTES: usize = 2048;

/// Unused mappings, from the least to the most recently used.
static POOL: Mutex<SmallVec<Mapping, POOL_CAPACITY>> = Mutex::new(SmallVec::new());

unsafe extern "C" {
    safe fn ct_map_memory(bytes: usize) -> Option<NonNull<u8>>;
    fn ct_unmap_memory(start: NonNull<u8>, bytes: usize);
}

/// An anonymous memory mapping, which is unmapped on drop.
struct Mapping {
    start: NonNull<u8>,
    /// The usable size, after [`PADDING_BYTES`].
    bytes: usize,
}

// SAFETY: a mapping has one owner, and is not tied to a thread.
unsafe impl Send for Mapping {}

impl Mapping {
    /// Takes a mapping of at least `min_bytes` from the pool, or creates one.
    fn acquire(min_bytes: usize) -> Option<Self> {
        // Rounding lets calls of similar sizes share a mapping. Pages that are never touched cost no memory.
        let bytes = if min_bytes <= MAX_POOLED_BYTES { min_bytes.next_power_of_two() } else { min_bytes };
        let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        match pool.iter().rposition(|mapping| mapping.bytes == bytes) {
            Some(index) => Some(pool.remove(index)),
            None => ct_map_memory(bytes.checked_add(PADDING_BYTES)?).map(|start| Self { start, bytes }),
        }
    }

    /// Returns the mapping to the pool, evicting the least recently used ones to stay within the limit.
    fn release(self) {
        if self.bytes > MAX_POOLED_BYTES {
            return;
        }
        let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        pool.push(self);
        let mut pooled_bytes: usize = pool.iter().map(|mapping| mapping.bytes).sum();
        while pooled_bytes > MAX_POOLED_BYTES {
            pooled_bytes -= pool.remove(0).bytes;
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is exactly the range that `ct_map_memory` returned.
        unsafe { ct_unmap_memory(self.start, self.bytes + PADDING_BYTES) }
    }
}

/// An uninitialised buffer, aligned for any predefined MPI type.
pub struct Scratch {
    region: Region,
    /// Owns the memory of a small buffer.
    _heap_words: Vec<MaybeUninit<u128>>,
    /// Owns the memory of a large buffer.
    mapping: Option<Mapping>,
}

impl Scratch {
    pub fn new(bytes: u64) -> Result<Self, MpiError> {
        let len = bytes as usize;
        if len <= MAX_HEAP_BYTES {
            let mut words = Vec::<MaybeUninit<u128>>::with_capacity(len.div_ceil(size_of::<u128>()));
            return Ok(Self { region: Region::new(words.as_mut_ptr().cast(), len), _heap_words: words, mapping: None });
        }
        let mapping = Mapping::acquire(len).ok_or_else(MpiError::out_of_memory)?;
        let start = mapping.start.as_ptr().wrapping_add(PADDING_BYTES);
        Ok(Self { region: Region::new(start, len), _heap_words: Vec::new(), mapping: Some(mapping) })
    }

    /// Returns the buffer's memory, which stays valid until `self` is dropped, even if `self` moves.
    pub fn region(&self) -> Region {
        self.region
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(mapping) = self.mapping.take() {
            mapping.release();
        }
    }
}
