//! Closed intervals of integers.

use std::ops::{Bound, RangeBounds};

/// The integers from `min` to `max`, inclusive. It is empty if `min > max`. The default contains every `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval {
    pub min: u64,
    pub max: u64,
}

impl Interval {
    pub const ALL: Self = Self { min: 0, max: u64::MAX };
    const EMPTY: Self = Self { min: 1, max: 0 };

    /// Converts any range expression, such as `..8`, `8..16`, `2..=2` or `4096..`.
    pub fn new(range: impl RangeBounds<u64>) -> Self {
        let min = match range.start_bound() {
            Bound::Included(&min) => Some(min),
            Bound::Excluded(&excluded) => excluded.checked_add(1),
            Bound::Unbounded => Some(0),
        };
        let max = match range.end_bound() {
            Bound::Included(&max) => Some(max),
            Bound::Excluded(&excluded) => excluded.checked_sub(1),
            Bound::Unbounded => Some(u64::MAX),
        };
        min.zip(max).map_or(Self::EMPTY, |(min, max)| Self { min, max })
    }

    pub const fn contains(self, value: u64) -> bool {
        self.min <= value && value <= self.max
    }

    /// Returns whether `other` is a subset of this interval.
    pub const fn covers(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub const fn is_empty(self) -> bool {
        self.min > self.max
    }

    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    /// Returns `min` and `max + 1`, the thresholds `t` of the tests `value < t` that delimit the interval. An unbounded
    /// end has none.
    pub fn thresholds(self) -> impl Iterator<Item = u64> {
        [(self.min > 0).then_some(self.min), self.max.checked_add(1)].into_iter().flatten()
    }
}

impl Default for Interval {
    fn default() -> Self {
        Self::ALL
    }
}
