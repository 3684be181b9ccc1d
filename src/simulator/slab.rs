//! An arena with a free list, for records that are allocated and released millions of times.

use std::ops::{Index, IndexMut};

use super::ids::Id;

/// Maps `key` to a bucket by Fibonacci hashing. `bucket_count` must be a power of two, and at least 2.
#[inline]
pub(super) fn hash_to_bucket(key: u64, bucket_count: usize) -> usize {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - bucket_count.trailing_zeros())) as usize
}

/// Records of type `T`, indexed by `I`. A released record is not dropped: it stays readable, and the next allocation
/// reuses the buffers that it owns.
#[derive(Default)]
pub(super) struct Slab<I, T> {
    records: Vec<T>,
    /// The high-water mark: records from this index on have not been allocated since the last `clear`.
    used_count: u32,
    free_ids: Vec<I>,
}

impl<I: Id, T: Default> Slab<I, T> {
    /// Allocates a record without initialising it: it keeps the contents of its previous use.
    #[inline]
    pub fn allocate(&mut self) -> I {
        if let Some(id) = self.free_ids.pop() {
            return id;
        }
        if self.used_count as usize == self.records.len() {
            self.grow();
        }
        self.used_count += 1;
        I::from_index((self.used_count - 1) as usize)
    }

    #[cold]
    fn grow(&mut self) {
        self.records.push(T::default());
    }

    #[inline]
    pub fn insert(&mut self, record: T) -> I {
        let id = self.allocate();
        self[id] = record;
        id
    }

    #[inline]
    pub fn release(&mut self, id: I) {
        self.free_ids.push(id);
    }

    /// Releases all records. Ids then follow the sequence of a new slab, so a run does not depend on earlier runs.
    pub fn clear(&mut self) {
        self.used_count = 0;
        self.free_ids.clear();
    }

    /// Returns every record allocated since the last `clear`, including released ones.
    pub fn get_used_records(&self) -> &[T] {
        &self.records[..self.used_count as usize]
    }

    /// Returns the largest number of records that were allocated at once since the last `clear`.
    #[inline]
    pub fn get_peak_count(&self) -> usize {
        self.used_count as usize
    }
}

impl<I: Id, T> Index<I> for Slab<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.records[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Slab<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.records[id.index()]
    }
}
