//! The conditions that an output format can express.

use crate::{
    algorithms::Collective,
    rules::{Property, Quantity},
};

/// What the rules of an output format can test. The fit produces only such rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleCapabilities {
    /// The size quantities by which a band of rank counts can be split. If empty, rules test no size.
    pub sizes: Vec<Quantity>,
    /// Whether a table can instead consist of bands of bytes, each split by rank count.
    pub bands_of_bytes: bool,
    /// Whether a rule can test that the rank count is a power of two.
    pub power_of_two: bool,
    /// Whether a rule can name an algorithm that has requirements, followed by a fallback.
    pub guards: bool,
    pub ranks_per_node: OccupancyTest,
    /// Whether a rule can test that the operation commutes.
    pub commutative: bool,
}

/// What a rule can test about the number of ranks per node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OccupancyTest {
    Unsupported,
    /// Only whether there is more than one rank per node.
    SingleOrMultiple,
    /// Any threshold, and whether all nodes have the same number of ranks.
    Any,
}

impl RuleCapabilities {
    /// Returns the capabilities of coll-tune's own formats for `collective`.
    pub fn full(collective: Collective) -> Self {
        let has_size = collective.selects_by_bytes();
        let scaled_size = if collective.moves_blocks() { Quantity::TotalBytes } else { Quantity::BytesPerRank };
        Self {
            sizes: if has_size { vec![Quantity::Bytes, scaled_size] } else { Vec::new() },
            bands_of_bytes: has_size,
            power_of_two: true,
            guards: true,
            ranks_per_node: OccupancyTest::Any,
            commutative: collective.reduces(),
        }
    }

    /// Lists the Boolean properties by which a band can be divided.
    pub(super) fn list_properties(&self) -> impl Iterator<Item = Property> + use<> {
        let uniform_nodes = (self.ranks_per_node == OccupancyTest::Any).then_some(Property::UniformNodes);
        self.power_of_two.then_some(Property::PowerOfTwo).into_iter().chain(uniform_nodes)
    }
}
