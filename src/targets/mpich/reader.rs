//! Converts a branch of a selection tree to rules.
//!
//! The rules describe the calls that are simulated: not in place, with equal blocks, and with a predefined operation
//! if it is commutative.

use super::{
    Mpich, Tree,
    key::{CselCondition, Key, Measure},
    leaves::get_general_fallback,
    list_children,
};
use crate::{
    algorithms::{Call, Collective},
    rules::{Condition, Predicate, Property, Quantity, Rule},
    text,
};

struct BranchReader {
    library: Mpich,
    collective: Collective,
    ranks_per_node: u32,
    rules: Vec<Rule>,
}

impl Mpich {
    /// Converts the branch of `collective` to rules that cover every call. Fails with the name of an algorithm that
    /// has no model.
    pub(super) fn convert_branch(
        self,
        collective: Collective,
        branch: &Tree,
        ranks_per_node: u32,
    ) -> Result<Vec<Rule>, String> {
        let mut reader = BranchReader { library: self, collective, ranks_per_node, rules: Vec::new() };
        reader.add_leaf_rules(branch, Condition::default(), false)?;
        // MPICH aborts on a call that reaches no leaf, which the audit reports.
        if reader.rules.last().is_none_or(|last| !last.when.is_always()) {
            reader.rules.push(Rule { when: Condition::default(), choices: vec![get_general_fallback(collective)] });
        }
        Ok(reader.rules)
    }
}

impl BranchReader {
    /// Adds a rule for each leaf of `tree`, which the calls that match `when` reach. `is_per_call` tells whether an
    /// earlier key depends on the call, so that MPICH cannot evaluate this list when it creates the communicator.
    fn add_leaf_rules(&mut self, tree: &Tree, when: Condition, mut is_per_call: bool) -> Result<(), String> {
        for (key_text, subtree) in list_children(tree) {
            let (Some(key), Some(subtree)) = (Key::parse(&key_text), subtree) else { continue };
            if let Key::Algorithm(name) = key {
                let model = self.library.find_model(self.collective, name, subtree);
                let choice = model.ok_or_else(|| text::truncate_message(name.into()))?;
                let fallback = when.list_required_guards(choice).next().map(|_| get_general_fallback(self.collective));
                self.rules.push(Rule { when, choices: [choice].into_iter().chain(fallback).collect() });
                break;
            }
            is_per_call |= depends_on_call(key);
            let Some(predicates) = self.translate_key(key, is_per_call) else { continue };
            let narrowed =
                predicates.iter().try_fold(when, |when, &(predicate, expected)| when.and(predicate, expected));
            if let Some(narrowed) = narrowed {
                self.add_leaf_rules(subtree, narrowed, is_per_call)?;
            }
            if predicates.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Returns the predicates, with their expected values, under which `key` matches a simulated call. The list is
    /// empty if it always matches, and `None` if it never does.
    fn translate_key(&self, key: Key, is_per_call: bool) -> Option<Vec<(Predicate, bool)>> {
        use CselCondition::*;
        let Key::Is(condition, value) = key else {
            return Some(Vec::from_iter(self.translate_comparison(key, is_per_call)));
        };
        let one_per_node = Predicate::Below(Quantity::RanksPerNode, 2);
        match condition {
            Parent | NodesConsecutive => Some(vec![(one_per_node, !value)]),
            OneNode => Some(vec![
                (one_per_node, false),
                (Predicate::Below(Quantity::Ranks, u64::from(self.ranks_per_node) + 1), true),
            ]),
            PowerOfTwo => Some(vec![(Predicate::Is(Property::PowerOfTwo), value)]),
            Commutative | BuiltInOperation if self.collective.reduces() => {
                Some(vec![(Predicate::Is(Property::Commutative), value)])
            }
            Intra | EqualBlocks | Commutative | BuiltInOperation => value.then(Vec::new),
            // The models that need an element for each rank fall back by themselves.
            InPlace | MultiThreaded | FewElements => (!value).then(Vec::new),
        }
    }

    /// Returns the predicate of a key that compares a number, or `None` if the key matches every call. A collective
    /// without a size passes every comparison of a size.
    fn translate_comparison(&self, key: Key, is_per_call: bool) -> Option<(Predicate, bool)> {
        let Key::Below { measure, bound, inclusive } = key else { return None };
        // When MPICH evaluates `comm_size<N` per call, it compares with `<=`.
        let inclusive = inclusive || (measure == Measure::Ranks && is_per_call);
        let element_size = if self.collective.reduces() { Call::new(2, 0).element_size.into() } else { 1 };
        let counts_all_blocks = matches!(self.collective, Collective::Allgatherv | Collective::ReduceScatter);
        let (quantity, unit) = match measure {
            Measure::Ranks => (Quantity::Ranks, 1),
            Measure::RanksPerNode => (Quantity::RanksPerNode, 1),
            _ if !self.collective.selects_by_bytes() => return None,
            Measure::Bytes => (Quantity::Bytes, 1),
            Measure::TotalBytes => (Quantity::TotalBytes, 1),
            Measure::Elements => (if counts_all_blocks { Quantity::TotalBytes } else { Quantity::Bytes }, element_size),
        };
        Some((Predicate::Below(quantity, bound.saturating_add(inclusive.into()).saturating_mul(unit)), true))
    }
}

/// Tells whether `key` tests a property of the call rather than of the communicator.
const fn depends_on_call(key: Key) -> bool {
    use CselCondition::*;
    match key {
        Key::Is(Intra | Parent | OneNode | PowerOfTwo | NodesConsecutive, _) => false,
        Key::Is(FewElements | Commutative | BuiltInOperation | InPlace | EqualBlocks | MultiThreaded, _) => true,
        Key::Below { measure, .. } => !matches!(measure, Measure::Ranks | Measure::RanksPerNode),
        Key::Any | Key::Algorithm(_) => false,
    }
}
