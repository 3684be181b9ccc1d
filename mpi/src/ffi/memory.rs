//! Pointers to memory that MPI reads and writes asynchronously. No Rust reference to such memory is ever created.

use std::ptr;

unsafe extern "C" {
    safe fn ct_is_in_place(buffer: Address) -> bool;
}

/// A buffer argument of an MPI call.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Address(*mut u8);

impl Address {
    pub fn is_in_place(self) -> bool {
        ct_is_in_place(self)
    }

    /// Returns whether this is a null pointer, which is also the value of `MPI_BOTTOM`.
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn offset(self, bytes: i64) -> Self {
        Self(self.0.wrapping_offset(bytes as isize))
    }

    /// Returns the `len` bytes at this address. The call's counts and datatype must cover them.
    pub fn to_region(self, len: u64) -> Region {
        Region::new(self.0, len as usize)
    }
}

/// An array argument with one count or displacement per rank.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct IntegerArray<T>(*const T);

impl<T: Copy + Into<i64>> IntegerArray<T> {
    /// Iterates over the array, or returns `None` for a null pointer.
    pub fn read(self, rank_count: u32) -> Option<impl Iterator<Item = i64> + Clone> {
        // SAFETY: MPI requires one element per rank of the communicator.
        let read_element = move |rank| unsafe { self.0.add(rank).read() }.into();
        (!self.0.is_null()).then(|| (0..rank_count as usize).map(read_element))
    }
}

/// A range of bytes that is valid until the collective returns, and again during a call with equal arguments.
#[derive(Clone, Copy)]
pub struct Region {
    start: *mut u8,
    len: usize,
}

impl Region {
    pub const EMPTY: Self = Self::new(ptr::dangling_mut(), 0);

    pub(super) const fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len }
    }

    pub(super) fn start(self) -> *mut u8 {
        self.start
    }

    pub fn len(self) -> usize {
        self.len
    }

    /// Returns the `len` bytes that start at `offset`.
    ///
    /// # Panics
    /// If the slice is not empty and extends past the end of the region.
    pub fn slice(self, offset: u64, len: u64) -> Self {
        let is_in_bounds = len == 0 || offset.checked_add(len).is_some_and(|end| end <= self.len as u64);
        assert!(is_in_bounds, "{len} bytes at offset {offset} exceed a region of {} bytes", self.len);
        Self::new(self.start.wrapping_add(offset as usize), len as usize)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.start.wrapping_add(self.len).min(other.start.wrapping_add(other.len))
    }

    pub fn copy_to(self, target: Self) {
        assert_eq!(self.len, target.len);
        // SAFETY: both regions are valid for that length.
        unsafe { ptr::copy(self.start, target.start, self.len) }
    }
}
