//! The keys of a selection tree, as MPICH's `csel.c` parses them.

use strum::{Display, IntoStaticStr, VariantArray};

use crate::algorithms::libraries::MpichPrecondition;

/// A quantity that a key compares with a number. It displays as its name in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
pub enum Measure {
    #[strum(to_string = "comm_size")]
    Ranks,
    #[strum(to_string = "comm_avg_ppn")]
    RanksPerNode,
    #[strum(to_string = "avg_msg_size")]
    Bytes,
    #[strum(to_string = "total_msg_size")]
    TotalBytes,
    #[strum(to_string = "count")]
    Elements,
}

/// A boolean property of a call or of its communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
pub enum CselCondition {
    #[strum(to_string = "comm_type=intra")]
    Intra,
    /// Some node holds several ranks, and the communicator is not itself a stage of an `smp` algorithm.
    #[strum(to_string = "comm_hierarchy=parent")]
    Parent,
    #[strum(to_string = "comm_size=node_comm_size")]
    OneNode,
    #[strum(to_string = "comm_size=pow2")]
    PowerOfTwo,
    /// The element count is below the largest power of two that is at most the rank count.
    #[strum(to_string = "count<pow2")]
    FewElements,
    #[strum(to_string = "is_commutative=yes")]
    Commutative,
    #[strum(to_string = "is_op_built_in=yes")]
    BuiltInOperation,
    #[strum(to_string = "is_sendbuf_inplace=yes")]
    InPlace,
    #[strum(to_string = "is_block_regular=yes")]
    EqualBlocks,
    #[strum(to_string = "is_node_consecutive=yes")]
    NodesConsecutive,
    #[strum(to_string = "is_multi_threaded=yes")]
    MultiThreaded,
}

impl CselCondition {
    /// The key that matches the calls for which the condition is true.
    pub fn key(self) -> &'static str {
        self.into()
    }
}

/// Returns the condition and the value that establish `precondition`, or `None` if the tree cannot test it.
pub const fn translate_precondition(precondition: MpichPrecondition) -> Option<(CselCondition, bool)> {
    Some(match precondition {
        MpichPrecondition::Commutative => (CselCondition::Commutative, true),
        MpichPrecondition::BuiltInOperation => (CselCondition::BuiltInOperation, true),
        MpichPrecondition::PowerOfTwo => (CselCondition::PowerOfTwo, true),
        MpichPrecondition::EnoughElements => (CselCondition::FewElements, false),
        MpichPrecondition::EqualBlocks => (CselCondition::EqualBlocks, true),
        MpichPrecondition::ParentCommunicator => (CselCondition::Parent, true),
        MpichPrecondition::InPlace => (CselCondition::InPlace, true),
        MpichPrecondition::NotInPlace => (CselCondition::InPlace, false),
        MpichPrecondition::MatchingTypes => return None,
    })
}

/// A parsed key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    /// A leaf, with the name of its function.
    Algorithm(&'a str),
    /// Matches every call.
    Any,
    /// Matches the calls for which the condition has this value.
    Is(CselCondition, bool),
    /// Matches if `measure < bound`, or `measure <= bound` if `inclusive`.
    Below { measure: Measure, bound: u64, inclusive: bool },
}

impl<'a> Key<'a> {
    /// Parses a key that has no spaces.
    pub fn parse(key: &'a str) -> Option<Self> {
        match key.split_once('=') {
            Some(("algorithm", name)) => Some(Self::Algorithm(name)),
            Some((_, "any")) => Some(Self::Any),
            Some(("comm_hierarchy", "flat" | "node" | "node_roots")) => Some(Self::Is(CselCondition::Parent, false)),
            _ => Self::parse_condition(key).or_else(|| Self::parse_comparison(key)),
        }
    }

    fn parse_condition(key: &str) -> Option<Self> {
        CselCondition::VARIANTS.iter().find_map(|&condition| {
            let is_true = key == condition.key();
            (is_true || key == complement_key(condition.key())).then_some(Self::Is(condition, is_true))
        })
    }

    fn parse_comparison(key: &str) -> Option<Self> {
        let (name, bound) = key.split_once('<')?;
        let measure = *Measure::VARIANTS.iter().find(|&measure| <&str>::from(measure) == name)?;
        let (bound, inclusive) = bound.strip_prefix('=').map_or((bound, false), |bound| (bound, true));
        // MPICH uses `atoi`, which stops at the first character that is not a digit.
        let digits = bound.split(|c: char| !c.is_ascii_digit()).next()?;
        Some(Self::Below { measure, bound: digits.parse().ok()?, inclusive })
    }
}

/// Returns the key that, placed after `key`, matches all remaining calls.
pub fn complement_key(key: &str) -> String {
    match key.split_once(['<', '=']).unwrap_or((key, "")) {
        (name, "yes") => format!("{name}=no"),
        (name, "no") => format!("{name}=yes"),
        (name, "intra") => format!("{name}=inter"),
        (name, _) => format!("{name}=any"),
    }
}
