//! A global allocator that keeps small freed blocks in per-thread free lists, so that a call like an earlier one does
//! not call `malloc`. Block sizes are powers of two; a block of size class `c` has `2^c` bytes.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    ptr,
};

use super::scratch::MAX_HEAP_BYTES;
use crate::budget::Budget;

/// The smallest block has 16 bytes, which is also the alignment of every block, as with `malloc`.
const MIN_CLASS: usize = 4;
const MAX_CLASS: usize = MAX_HEAP_BYTES.ilog2() as usize;

/// Bytes in the free lists of all threads. The limit holds 64 blocks of the largest class.
static FREE_BYTES: Budget = Budget::new(4 << 20);

/// The head of the free list of each size class. A free block starts with the address of the next one.
struct FreeLists([Cell<*mut u8>; MAX_CLASS + 1]);

thread_local! {
    static FREE_LISTS: FreeLists = const { FreeLists([const { Cell::new(ptr::null_mut()) }; MAX_CLASS + 1]) };
}

impl FreeLists {
    fn pop(&self, class: usize) -> Option<*mut u8> {
        let block = Some(self.0[class].get()).filter(|block| !block.is_null())?;
        // SAFETY: `try_push` stored the link at the start of the block.
        self.0[class].set(unsafe { block.cast::<*mut u8>().read() });
        FREE_BYTES.release(1 << class);
        Some(block)
    }

    /// Takes ownership of `block` and returns true, unless that would exceed [`FREE_BYTES`].
    ///
    /// # Safety
    /// `block` must be an unused block of this class.
    unsafe fn try_push(&self, class: usize, block: *mut u8) -> bool {
        let is_within_limit = FREE_BYTES.try_acquire(1 << class);
        if is_within_limit {
            // SAFETY: the block is unused, and large and aligned enough for a pointer.
            unsafe { block.cast::<*mut u8>().write(self.0[class].replace(block)) };
        }
        is_within_limit
    }
}

impl Drop for FreeLists {
    fn drop(&mut self) {
        for class in MIN_CLASS..=MAX_CLASS {
            while let Some(block) = self.pop(class) {
                // SAFETY: every block of a class was allocated by the system with this layout.
                unsafe { System.dealloc(block, get_class_layout(class)) }
            }
        }
    }
}

/// Returns `None` for a layout that is passed straight to the system allocator.
fn get_size_class(layout: Layout) -> Option<usize> {
    let class = (layout.size().next_power_of_two().ilog2() as usize).max(MIN_CLASS);
    (class <= MAX_CLASS && layout.align() <= 1 << MIN_CLASS).then_some(class)
}

fn get_class_layout(class: usize) -> Layout {
    Layout::from_size_align(1 << class, 1 << MIN_CLASS).expect("size and alignment are small powers of two")
}

struct RecyclingAllocator;

#[global_allocator]
static ALLOCATOR: RecyclingAllocator = RecyclingAllocator;

// SAFETY: a block is at least as large and as aligned as any layout of its class, and is either in use or on one list.
unsafe impl GlobalAlloc for RecyclingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = get_size_class(layout);
        let recycled = class.and_then(|class| FREE_LISTS.try_with(|lists| lists.pop(class)).ok()?);
        // SAFETY: neither the caller's layout nor that of a class is empty.
        recycled.unwrap_or_else(|| unsafe { System.alloc(class.map_or(layout, get_class_layout)) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = get_size_class(layout);
        // SAFETY: the caller gives up a block that `alloc` returned for this class.
        let try_recycle = |class| FREE_LISTS.try_with(|lists| unsafe { lists.try_push(class, block) }).unwrap_or(false);
        if !class.is_some_and(try_recycle) {
            // SAFETY: `alloc` requested the block from the system with this layout.
            unsafe { System.dealloc(block, class.map_or(layout, get_class_layout)) }
        }
    }
}
