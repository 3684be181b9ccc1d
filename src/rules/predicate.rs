//! The elementary tests that a rule can apply to a call. All ranks of a call get the same result from each.

use strum::{EnumCount, EnumString, IntoStaticStr, VariantArray};

use super::Interval;
use crate::algorithms::{Call, Requirement};

/// An integer attribute of a call.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumCount, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Quantity {
    /// The number of the communicator's ranks on its fullest node.
    RanksPerNode,
    /// The size of the communicator.
    Ranks,
    /// [`Call::bytes`].
    Bytes,
    /// `ranks * bytes`, saturating. MPI libraries often decide by this size.
    TotalBytes,
    /// `bytes / ranks`, rounded down: the part of a vector that ring and scatter algorithms assign to each rank.
    BytesPerRank,
}

impl Quantity {
    pub const ALL: [Self; Self::COUNT] = *Self::VARIANTS.as_array().expect("COUNT is the number of variants");

    /// The name in a rules file, such as `total_bytes`.
    pub const fn name(self) -> &'static str {
        self.into_str()
    }

    /// Whether the unit is bytes, as opposed to ranks.
    pub const fn is_size(self) -> bool {
        matches!(self, Self::Bytes | Self::TotalBytes | Self::BytesPerRank)
    }

    /// The interval of all values that a call can have.
    pub const fn domain(self) -> Interval {
        if self.is_size() { Interval::ALL } else { Interval { min: 1, max: u32::MAX as u64 } }
    }

    /// Returns the value of this quantity for `call`.
    pub fn evaluate(self, call: &Call) -> u64 {
        match self {
            Self::RanksPerNode => call.ranks_per_node.into(),
            Self::Ranks => call.ranks.into(),
            Self::Bytes => call.bytes,
            Self::TotalBytes => call.bytes.saturating_mul(call.ranks.into()),
            Self::BytesPerRank => call.bytes / u64::from(call.ranks.max(1)),
        }
    }
}

/// A boolean attribute of a call.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumCount, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Property {
    /// The reduction operation is commutative.
    Commutative,
    /// All nodes hold the same number of the communicator's ranks.
    UniformNodes,
    /// The rank count is a power of two.
    PowerOfTwo,
    /// The rank count is even.
    Even,
}

impl Property {
    pub const ALL: [Self; Self::COUNT] = *Self::VARIANTS.as_array().expect("COUNT is the number of variants");

    /// The name in a rules file, such as `power_of_two`.
    pub const fn name(self) -> &'static str {
        self.into_str()
    }

    /// Returns the property that is equivalent to an algorithm's requirement, if there is one.
    pub const fn from_requirement(requirement: Requirement) -> Option<Self> {
        match requirement {
            Requirement::PowerOfTwo => Some(Self::PowerOfTwo),
            Requirement::Even => Some(Self::Even),
            Requirement::Commutative => Some(Self::Commutative),
            Requirement::UniformNodes => Some(Self::UniformNodes),
            _ => None,
        }
    }

    /// Returns whether `call` has this property.
    pub const fn evaluate(self, call: &Call) -> bool {
        match self {
            Self::Commutative => call.commutative,
            Self::UniformNodes => call.uniform_nodes,
            Self::PowerOfTwo => call.ranks.is_power_of_two(),
            Self::Even => call.ranks.is_multiple_of(2),
        }
    }
}

/// A boolean function of a call. Conditions pair it with an expected result: `ranks >= 8` is `Below(Ranks, 8)` with
/// the expected result `false`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Predicate {
    /// The call has the property.
    Is(Property),
    /// The quantity is strictly less than the threshold.
    Below(Quantity, u64),
}
