//! The conditions under which an algorithm is valid.

use std::fmt;

use super::Call;

/// A precondition of an algorithm. It depends only on the [`Call`], so that generated selectors can test it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Requirement {
    /// The number of ranks is a power of two.
    PowerOfTwo,
    /// The number of ranks is even.
    Even,
    /// There are at most this many ranks.
    MaxRanks(u32),
    /// `bytes / element_size >= ranks`.
    ElementPerRank,
    /// The operation of the reduction is commutative.
    Commutative,
    /// All nodes hold equally many ranks.
    UniformNodes,
    /// `bytes * ranks.pow(ranks_power) <= max_bytes`, which bounds the scratch memory of a rank.
    Scratch { ranks_power: u32, max_bytes: u64 },
}

impl Requirement {
    pub fn is_met_by(self, call: &Call) -> bool {
        match self {
            Self::PowerOfTwo => call.ranks.is_power_of_two(),
            Self::Even => call.ranks.is_multiple_of(2),
            Self::MaxRanks(max_ranks) => call.ranks <= max_ranks,
            Self::ElementPerRank => call.bytes >= u64::from(call.ranks) * u64::from(call.element_size),
            Self::Commutative => call.commutative,
            Self::UniformNodes => call.uniform_nodes,
            Self::Scratch { ranks_power, max_bytes } => {
                call.bytes.saturating_mul(u64::from(call.ranks).saturating_pow(ranks_power)) <= max_bytes
            }
        }
    }
}

/// Formats as a noun phrase that completes "needs ...".
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::PowerOfTwo => f.write_str("a power of two of ranks"),
            Self::Even => f.write_str("an even number of ranks"),
            Self::MaxRanks(max_ranks) => write!(f, "at most {max_ranks} ranks"),
            Self::ElementPerRank => f.write_str("an element for each rank"),
            Self::Commutative => f.write_str("a commutative operation"),
            Self::UniformNodes => f.write_str("equally many ranks on all nodes"),
            Self::Scratch { ranks_power, max_bytes } => {
                let ranks = " x ranks".repeat(ranks_power as usize);
                write!(f, "bytes{ranks} within {} MiB", max_bytes as f64 / f64::from(1 << 20))
            }
        }
    }
}
