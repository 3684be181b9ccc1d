//! A priority queue of timed events.
//!
//! Ranks that run in lockstep schedule many events for the same time. Those events form one linked list, which takes
//! a single heap entry.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    ids::{Id, define_id},
    slab::{Slab, hash_to_bucket},
};

/// Size of the direct-mapped cache of list tails. On a miss, an event starts a second list for its time.
const TAIL_CACHE_SIZE: usize = 64;

define_id!(NodeId);

#[derive(Default)]
struct Node<T> {
    event: T,
    next: NodeId,
}

/// The head or the tail of a list of simultaneous events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ListEnd {
    /// The time as `f64::to_bits`, which preserves the order of non-negative values.
    time_bits: u64,
    node: NodeId,
}

const NO_TAIL: ListEnd = ListEnd { time_bits: u64::MAX, node: NodeId::NONE };

pub(super) struct EventQueue<T> {
    nodes: Slab<NodeId, Node<T>>,
    heads: BinaryHeap<Reverse<ListEnd>>,
    tails: [ListEnd; TAIL_CACHE_SIZE],
}

impl<T: Copy + Default> EventQueue<T> {
    pub fn new() -> Self {
        Self { nodes: Slab::default(), heads: BinaryHeap::new(), tails: [NO_TAIL; TAIL_CACHE_SIZE] }
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        if !self.heads.is_empty() {
            self.heads.clear();
            self.tails.fill(NO_TAIL);
        }
    }

    /// Schedules `event` at `time` seconds, which must not be negative.
    #[inline]
    pub fn schedule(&mut self, time: f64, event: T) {
        let node = self.nodes.insert(Node { event, next: NodeId::NONE });
        let new_tail = ListEnd { time_bits: time.to_bits(), node };
        let old_tail =
            std::mem::replace(&mut self.tails[hash_to_bucket(new_tail.time_bits, TAIL_CACHE_SIZE)], new_tail);
        if old_tail.time_bits == new_tail.time_bits {
            self.nodes[old_tail.node].next = node;
        } else {
            self.heads.push(Reverse(new_tail));
        }
    }

    /// Returns the time of the earliest event, or infinity if there is none.
    pub fn get_next_time(&self) -> f64 {
        self.heads.peek().map_or(f64::INFINITY, |Reverse(head)| f64::from_bits(head.time_bits))
    }

    /// Removes all events up to and including `time`, and passes them to `handle_event`, earliest first.
    #[inline]
    pub fn pop_until(&mut self, time: f64, mut handle_event: impl FnMut(T)) {
        while let Some(&Reverse(ListEnd { time_bits, mut node })) = self.heads.peek()
            && time_bits <= time.to_bits()
        {
            self.heads.pop();
            let tail = &mut self.tails[hash_to_bucket(time_bits, TAIL_CACHE_SIZE)];
            if tail.time_bits == time_bits {
                *tail = NO_TAIL;
            }
            while node != NodeId::NONE {
                handle_event(self.nodes[node].event);
                self.nodes.release(node);
                node = self.nodes[node].next;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_popped_by_time_then_in_scheduling_order() {
        let mut queue = EventQueue::new();
        for (time, event) in [(2.0, 'c'), (1.0, 'a'), (3.0, 'e'), (1.0, 'b'), (2.0, 'd')] {
            queue.schedule(time, event);
        }
        let mut events = String::new();
        queue.pop_until(2.0, |event| events.push(event));
        assert_eq!((events.as_str(), queue.get_next_time()), ("abcd", 3.0));
    }
}
