//! Rejects candidates whose nested reduction depends on something that the target's file cannot test.
//!
//! Open MPI's `nonoverlapping` allreduce has one schedule for all operations, but the reduce inside it need not: the
//! built-in reduce switches algorithms for non-commutative operations, and for fewer elements than ranks. The search
//! times only commutative operations on 4-byte elements, so it cannot tell whether such a rule suits the other calls.

use std::sync::Arc;

use crate::{
    algorithms::{Call, Choice, Collective, MAX_ELEMENT_SIZE, Selector},
    rules::Rules,
    scoring::Space,
    targets::CollectiveConstraints,
};

/// Returns `space` with a candidate filter for `collective` that also checks the nested calls under `nested_rules`.
///
/// The library's built-in choice always remains a candidate. The space is unchanged for a format that can test
/// commutativity: there, non-commutative operations have their own search task.
pub fn restrict_space(space: &Space, collective: Collective, nested_rules: &Rules) -> Space {
    let mut restricted = space.clone();
    let (Some(target), Some(builtin)) = (&space.target, &space.incumbent) else { return restricted };
    let constraints = target.constraints.collectives[&collective].clone();
    if collective.reduces() && !constraints.capabilities.commutative {
        let (filter, builtin_rules, nested_rules) =
            (space.candidate_filter.clone(), builtin.rules.clone(), nested_rules.clone());
        restricted.candidate_filter = Arc::new(move |choice, call| {
            filter(choice, call)
                && (has_uniform_nested_schedules(choice, call, &constraints, &nested_rules)
                    || builtin_rules.select(collective, call) == choice)
        });
    }
    restricted
}

/// Returns whether each reduction that `choice` calls has one schedule for all calls that share a rule with `call`.
fn has_uniform_nested_schedules(
    choice: Choice,
    call: &Call,
    constraints: &CollectiveConstraints,
    nested_rules: &Rules,
) -> bool {
    // A reduce-scatter reduces all its blocks at once. Whole elements of every size keep the bytes of the calls equal.
    let block_count = if choice.collective().moves_blocks() { call.ranks.into() } else { 1 };
    let bytes = call.bytes.next_multiple_of(MAX_ELEMENT_SIZE.into()).saturating_mul(block_count);
    let nested_call = Call { bytes, ..*call };
    choice.nested().iter().filter(|callee| callee.reduces()).all(|&callee| {
        let find_schedule = |call: &Call| nested_rules.select(callee, call).resolve_schedule(call);
        let variants = constraints.list_indistinguishable_calls(&nested_call);
        variants.iter().all(|variant| find_schedule(variant) == find_schedule(&nested_call))
    })
}
