//! The tunable parameters of algorithms.

use std::ops::RangeInclusive;

use strum::{Display, EnumCount, IntoStaticStr, VariantArray, VariantNames};

/// A tunable parameter; see [`Self::summary`] for its meaning. Values are positive, and 0 means the algorithm's
/// default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumCount, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Parameter {
    Intra,
    Inter,
    Group,
    Radix,
    Fanout,
    Segment,
    Window,
    Split,
}

impl Parameter {
    /// All parameters in the order of their discriminants, in which a choice also prints them.
    pub const ALL: [Self; Self::COUNT] = *Self::VARIANTS.as_array().expect("COUNT is the number of variants");

    /// The name that precedes `=` in a choice.
    pub const fn name(self) -> &'static str {
        self.into_str()
    }

    /// A one-line description for documentation and generated code.
    pub const fn summary(self) -> &'static str {
        match self {
            Self::Intra => "The stage within each node",
            Self::Inter => "The stage between nodes",
            Self::Group => "Consecutive ranks that count as one node",
            Self::Radix => "Ranks that meet in one round",
            Self::Fanout => "Children of a rank, or chains from the root",
            Self::Segment => "Bytes in one segment of a pipeline",
            Self::Window => "Segments or peers in flight at once",
            Self::Split => "Bytes in one piece: a message of up to 32 pieces travels as all of them at once",
        }
    }

    /// Whether values are sizes in bytes, which may be written with a unit.
    pub const fn is_bytes(self) -> bool {
        matches!(self, Self::Segment | Self::Split)
    }

    /// The names of the values 1, 2, ..., or an empty list if values are numbers.
    pub const fn value_names(self) -> &'static [&'static str] {
        match self {
            Self::Intra | Self::Inter => <Stage as VariantNames>::VARIANTS,
            _ => &[],
        }
    }

    /// The values that every algorithm with this parameter accepts.
    pub const fn range(self) -> RangeInclusive<u32> {
        match self {
            Self::Intra | Self::Inter => 1..=Stage::ALL.len() as u32,
            Self::Radix => 2..=1 << 20,
            Self::Group | Self::Fanout | Self::Window => 1..=1 << 20,
            Self::Segment | Self::Split => 1..=1 << 30,
        }
    }

    /// Formats `value` as it is written after `=`.
    pub fn format(self, value: u32) -> String {
        let name = self.value_names().get((value as usize).wrapping_sub(1));
        name.map_or_else(|| value.to_string(), |&name| name.to_owned())
    }

    /// Parses the text after `=`, without checking its range.
    pub(super) fn parse_value(self, text: &str) -> Option<u32> {
        match self.value_names() {
            [] if self.is_bytes() => parse_size::Config::new().with_binary().parse_size(text).ok()?.try_into().ok(),
            [] => text.parse().ok(),
            names => names.iter().zip(1..).find_map(|(name, value)| name.eq_ignore_ascii_case(text).then_some(value)),
        }
    }

    /// Describes the valid values for an error message.
    pub(super) fn describe_valid_values(self) -> String {
        match self.value_names() {
            [] => format!("an integer from {} to {}", self.range().start(), self.range().end()),
            names => format!("one of {}", names.join(", ")),
        }
    }
}

/// A parameter that an algorithm accepts, with the values that it takes in the grid.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub parameter: Parameter,
    /// 0 means the algorithm's default. An empty list keeps the parameter out of the grid.
    pub values: &'static [u32],
}

/// The kind of algorithm on one level of a two-level algorithm: a value of [`Parameter::Intra`] or
/// [`Parameter::Inter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumCount, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    /// One round, in which all data is sent directly to its destination.
    Direct = 1,
    /// A logarithmic number of rounds: a k-nomial tree, or recursive exchange if there is no root.
    Tree,
    /// Communication between neighbours only: a pipelined chain, or a ring if there is no root.
    Ring,
    /// A scatter or reduce-scatter of the vector, followed by a gather or allgather.
    Shares,
}

impl Stage {
    /// All stages. The parameter value of a stage is its index plus one.
    pub const ALL: [Self; Self::COUNT] =
        *<Self as VariantArray>::VARIANTS.as_array().expect("COUNT is the number of variants");
}
