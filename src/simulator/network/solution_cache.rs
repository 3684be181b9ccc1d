//! A cache of the batch solver's solutions. Rings, pipelines and repeated barriers have the same flows in every step.

use std::{
    hash::{Hash, Hasher},
    ops::Range,
};

use rustc_hash::{FxHashMap, FxHasher};

use crate::simulator::paths::PathKey;

/// The cache is cleared when it would hold more flows than this. At 512 KiB, it fits a core's L2 cache.
const CAPACITY: usize = 1 << 15;

/// The fair share of one flow in a solution.
#[derive(Clone, Copy)]
pub(super) struct CachedShare {
    pub path: PathKey,
    pub fair_share: f64,
}

/// Maps the sequence of the flows' paths to their fair shares, which depend on nothing else.
#[derive(Default)]
pub(super) struct SolutionCache {
    /// The range of each solution in `shares`, by the hash of its paths.
    ranges: FxHashMap<u64, Range<u32>>,
    shares: Vec<CachedShare>,
}

impl SolutionCache {
    pub fn clear(&mut self) {
        if !self.shares.is_empty() {
            self.ranges.clear();
            self.shares.clear();
        }
    }

    #[inline]
    pub fn get(&self, paths: impl Iterator<Item = PathKey> + Clone) -> Option<&[CachedShare]> {
        let range = self.ranges.get(&hash_paths(paths.clone()))?;
        let solution = &self.shares[range.start as usize..range.end as usize];
        solution.iter().map(|share| share.path).eq(paths).then_some(solution)
    }

    /// Stores a solution, unless it is too large to stay in the cache beside a few others.
    #[inline]
    pub fn insert(&mut self, solution: impl ExactSizeIterator<Item = CachedShare> + Clone) {
        if solution.len() > CAPACITY / 4 {
            return;
        }
        if self.shares.len() + solution.len() > CAPACITY {
            self.clear();
        }
        let start = self.shares.len() as u32;
        self.shares.extend(solution.clone());
        self.ranges.insert(hash_paths(solution.map(|share| share.path)), start..self.shares.len() as u32);
    }
}

#[inline]
fn hash_paths(paths: impl Iterator<Item = PathKey>) -> u64 {
    let mut hasher = FxHasher::default();
    paths.for_each(|path| path.hash(&mut hasher));
    hasher.finish()
}
