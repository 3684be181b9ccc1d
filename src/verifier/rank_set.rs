//! A set of ranks that is compact if its members are mostly consecutive.

use std::{fmt, ops::Range};

use itertools::Itertools;
use smallvec::SmallVec;

use crate::algorithms::Rank;

/// Ascending ranges of ranks that neither overlap nor touch, so that equal sets compare equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankSet(SmallVec<Range<Rank>, 2>);

impl RankSet {
    pub fn from_rank(rank: Rank) -> Self {
        Self::from_range(rank..rank + 1)
    }

    /// The set of the non-empty range `ranks`.
    pub fn from_range(ranks: Range<Rank>) -> Self {
        Self(SmallVec::from([ranks]))
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|range| range.len()).sum()
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut ranges = SmallVec::<Range<Rank>, 2>::new();
        for range in self.0.iter().merge_by(&other.0, |a, b| a.start <= b.start) {
            match ranges.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => ranges.push(range.clone()),
            }
        }
        Self(ranges)
    }

    pub fn iter(&self) -> impl Iterator<Item = Rank> {
        self.0.iter().cloned().flatten()
    }

    pub fn contains(&self, rank: Rank) -> bool {
        self.0.iter().any(|range| range.contains(&rank))
    }

    /// Whether the lowest rank of `other` is one above the highest rank of this set.
    pub fn directly_precedes(&self, other: &Self) -> bool {
        self.0.last().map(|range| range.end) == other.0.first().map(|range| range.start)
    }
}

/// Formats as `rank 3` or `ranks 0, 2-5`.
impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self.0.iter().format_with(", ", |range, write| match range.len() {
            1 => write(&range.start),
            _ => write(&format_args!("{}-{}", range.start, range.end - 1)),
        });
        write!(f, "{} {ranges}", if self.count() == 1 { "rank" } else { "ranks" })
    }
}
