//! Evaluates the guards that keep calls away from SimGrid's incorrect implementations, in rules and in C++.

use crate::{
    algorithms::{
        Call, Choice, Requirement,
        libraries::{LibraryBinding, SmpiGuard, SmpiSupport},
    },
    rules::{Condition, Predicate, Property, Quantity},
};

/// The C++ expression for [`Requirement::ElementPerRank`].
pub const ELEMENT_PER_RANK_CODE: &str = "call.bytes >= call.ranks * call.element_size";

/// Returns the guards that `choice` needs in addition to its requirements, or `None` if SMPI must not run it.
pub fn get_guards(choice: Choice) -> Option<&'static [SmpiGuard]> {
    // SimGrid's implementations have their parameters compiled in.
    if choice.parameters().next().is_some() {
        return None;
    }
    match choice.algorithm().binding? {
        LibraryBinding::Smpi(SmpiSupport::Correct) => Some(&[]),
        LibraryBinding::Smpi(SmpiSupport::Guarded(guards)) => Some(guards),
        LibraryBinding::Smpi(SmpiSupport::Defective(_)) | LibraryBinding::OpenMpi(_) | LibraryBinding::Mpich(_) => None,
    }
}

/// Returns the part of `guard` that a rule can express, as predicates with their expected values.
pub const fn get_predicates(guard: SmpiGuard) -> &'static [(Predicate, bool)] {
    use SmpiGuard::*;
    match guard {
        OnePerNode => &[(Predicate::Below(Quantity::RanksPerNode, 2), true)],
        SeveralPerNode => &[(Predicate::Below(Quantity::RanksPerNode, 2), false)],
        BlockPlacement => &[(Predicate::Is(Property::UniformNodes), true)],
        TwoSegments => &[(Predicate::Below(Quantity::Bytes, 2048), false)],
        AtMost128Ranks => &[(Predicate::Below(Quantity::Ranks, 129), true)],
        EvenRanks => &[(Predicate::Is(Property::Even), true)],
        PowerOfTwoFromFour => {
            &[(Predicate::Is(Property::PowerOfTwo), true), (Predicate::Below(Quantity::Ranks, 4), false)]
        }
        PowerOfTwoPerNode | RootZero | ElementPerRank | EqualBlocks | PlainArithmetic => &[],
    }
}

/// Returns the rest of `guard` as a C++ expression.
pub const fn get_code(guard: SmpiGuard) -> Option<&'static str> {
    use SmpiGuard::*;
    match guard {
        PowerOfTwoPerNode => Some("(!call.uniform_nodes || is_power_of_two(call.ranks_per_node))"),
        BlockPlacement => Some("call.blocked"),
        ElementPerRank => Some(ELEMENT_PER_RANK_CODE),
        PlainArithmetic => Some("call.plain_arithmetic"),
        RootZero => Some("call.root == 0"),
        EqualBlocks => Some("call.equal_blocks"),
        OnePerNode | SeveralPerNode | TwoSegments | AtMost128Ranks | EvenRanks | PowerOfTwoFromFour => None,
    }
}

/// Evaluates `guard` for a simulated call, which has root 0, equal blocks and, if commutative, a plain sum.
pub fn holds_in_simulation(guard: SmpiGuard, call: &Call, is_block_order: bool) -> bool {
    use SmpiGuard::*;
    let code_holds = match guard {
        PowerOfTwoPerNode => !call.uniform_nodes || call.ranks_per_node.is_power_of_two(),
        BlockPlacement => is_block_order,
        ElementPerRank => Requirement::ElementPerRank.is_met_by(call),
        PlainArithmetic => call.commutative,
        RootZero | EqualBlocks => true,
        OnePerNode | SeveralPerNode | TwoSegments | AtMost128Ranks | EvenRanks | PowerOfTwoFromFour => true,
    };
    code_holds
        && Condition::from_predicates(get_predicates(guard).iter().copied()).is_some_and(|when| when.matches(call))
}
