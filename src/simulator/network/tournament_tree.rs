//! A tournament tree: the minimum of an array whose values change, with logarithmic updates.

use crate::simulator::float::fast_min;

/// A complete binary tree in an array, with its root at index 1. The leaves are the values, which are infinite until
/// set. Each inner node holds the minimum of its children.
#[derive(Default)]
pub(super) struct TournamentTree {
    nodes: Vec<f64>,
}

impl TournamentTree {
    pub fn clear(&mut self) {
        self.nodes.clear();
    }

    pub fn min_value(&self) -> f64 {
        self.nodes.get(1).copied().unwrap_or(f64::INFINITY)
    }

    /// Returns the lowest index whose value is the minimum. Some value must have been set.
    pub fn min_index(&self) -> usize {
        let (leaf_count, mut node) = (self.nodes.len() / 2, 1);
        while node < leaf_count {
            node = 2 * node + usize::from(self.nodes[2 * node] != self.nodes[node]);
        }
        node - leaf_count
    }

    #[inline]
    pub fn set(&mut self, index: usize, mut value: f64) {
        if index >= self.nodes.len() / 2 {
            self.grow((index + 1).next_power_of_two());
        }
        let mut node = self.nodes.len() / 2 + index;
        while node > 0 && self.nodes[node] != value {
            self.nodes[node] = value;
            value = fast_min(value, self.nodes[node ^ 1]);
            node /= 2;
        }
    }

    #[cold]
    fn grow(&mut self, leaf_count: usize) {
        let old_leaf_count = self.nodes.len() / 2;
        self.nodes.resize(2 * leaf_count, f64::INFINITY);
        self.nodes.copy_within(old_leaf_count..2 * old_leaf_count, leaf_count);
        for node in (1..leaf_count).rev() {
            self.nodes[node] = fast_min(self.nodes[2 * node], self.nodes[2 * node + 1]);
        }
    }
}
