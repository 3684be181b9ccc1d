//! A binary min-heap in which any entry can be updated or removed.

/// An item and its priority.
#[derive(Clone, Copy)]
pub(super) struct HeapEntry<T> {
    pub key: f64,
    pub item: T,
}

/// A min-heap that reports each move through an `on_move(item, index)` callback, so that the caller can store the
/// index of every item.
#[derive(Default)]
pub(super) struct IndexedMinHeap<T>(Vec<HeapEntry<T>>);

impl<T: Copy> IndexedMinHeap<T> {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns the entry with the smallest key.
    #[inline]
    pub fn peek(&self) -> Option<HeapEntry<T>> {
        self.0.first().copied()
    }

    /// Iterates over the items in heap order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> + '_ {
        self.0.iter().map(|entry| entry.item)
    }

    /// Appends an item with an infinite key, and returns its index.
    #[inline]
    pub fn push(&mut self, item: T) -> u32 {
        self.0.push(HeapEntry { key: f64::INFINITY, item });
        self.0.len() as u32 - 1
    }

    #[inline]
    pub fn remove(&mut self, index: u32, on_move: impl FnMut(T, u32)) {
        if let Some(last) = self.0.pop().filter(|_| (index as usize) < self.0.len()) {
            self.replace(index, last, on_move);
        }
    }

    /// Replaces the entry at `index`, and sifts the new entry up or down.
    #[inline]
    pub fn replace(&mut self, index: u32, entry: HeapEntry<T>, mut on_move: impl FnMut(T, u32)) {
        let (heap, mut hole) = (&mut self.0[..], index as usize);
        loop {
            let (parent, left) = (hole.saturating_sub(1) / 2, 2 * hole + 1);
            let min_child = left + usize::from(left + 1 < heap.len() && heap[left + 1].key < heap[left].key);
            let next_hole = match heap.get(min_child) {
                _ if hole > 0 && entry.key < heap[parent].key => parent,
                Some(child) if child.key < entry.key => min_child,
                _ => break,
            };
            heap[hole] = heap[next_hole];
            on_move(heap[hole].item, hole as u32);
            hole = next_hole;
        }
        heap[hole] = entry;
        on_move(entry.item, hole as u32);
    }
}
