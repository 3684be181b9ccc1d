//! The division of the work among processes that share a results directory.
//!
//! A unit of work is one search task, or the held-out estimate of one collective. The units of a dependency level need
//! only the tables of earlier levels. Every shard runs all units: it simulates its own, and replays the others from the
//! results directory.

use std::{fmt, num::NonZeroU32, str::FromStr};

use itertools::Itertools;

/// One of several processes that share the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    /// From 1 to `count`.
    number: u32,
    count: NonZeroU32,
}

/// The text of a shard is not `I/N`.
#[derive(Debug, thiserror::Error)]
#[error("expected I/N with I from 1 to N, as in 2/8")]
pub struct InvalidShard;

impl FromStr for Shard {
    type Err = InvalidShard;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, count) = text.split_once('/').ok_or(InvalidShard)?;
        match (number.trim().parse(), count.trim().parse::<NonZeroU32>()) {
            (Ok(number), Ok(count)) if (1..=count.get()).contains(&number) => Ok(Self { number, count }),
            _ => Err(InvalidShard),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.count)
    }
}

/// The part of the work that this process simulates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ShardMode {
    /// Simulates all units.
    #[default]
    Unsharded,
    /// Simulates the units of this shard.
    Shard(Shard),
    /// Runs no simulation; merges the stored results of this number of shards.
    Merge(NonZeroU32),
}

impl ShardMode {
    /// Returns the shard that simulates the unit with `unit_index`. Units are assigned round-robin.
    pub(super) fn find_owner(self, unit_index: usize) -> Option<Shard> {
        let (Self::Shard(Shard { count, .. }) | Self::Merge(count)) = self else { return None };
        Some(Shard { number: unit_index as u32 % count + 1, count })
    }

    /// Returns whether this process simulates the unit with `unit_index`.
    pub(super) fn owns_unit(self, unit_index: usize) -> bool {
        self.find_owner(unit_index).is_none_or(|owner| self == Self::Shard(owner))
    }
}

/// The results directory lacks work that belongs to other shards.
#[derive(Debug, thiserror::Error)]
#[error("level {level} of {level_count} lacks the results of shard {}", missing_shards.iter().join(" and of shard "))]
pub struct Unfinished {
    /// The first incomplete dependency level, counted from 1.
    pub level: usize,
    /// The number of dependency levels, including the last one for the held-out estimates.
    pub level_count: usize,
    /// The shards that have not finished that level, in ascending order.
    pub missing_shards: Vec<Shard>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_has_exactly_one_owner_and_merge_owns_none() {
        let shards = ["1/3", "2/3", "3/3"].map(|text| ShardMode::Shard(text.parse().unwrap()));
        for unit_index in 0..7 {
            assert_eq!(shards.iter().positions(|mode| mode.owns_unit(unit_index)).collect_vec(), [unit_index % 3]);
            assert!(!ShardMode::Merge(NonZeroU32::new(3).unwrap()).owns_unit(unit_index));
            assert!(ShardMode::Unsharded.owns_unit(unit_index));
        }
    }

    #[test]
    fn malformed_shards_are_rejected() {
        for text in ["", "1", "0/2", "3/2", "1/0", "-1/2", "a/b"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
