//! The limits that a target library puts on a tuning run, as plain data for the search to obey.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::smpi;
use crate::{
    algorithms::{Algorithm, Call, Choice, Collective, MAX_ELEMENT_SIZE},
    fit::RuleCapabilities,
    rules::{Condition, Predicate, Quantity, Rule, Rules, Table, TableError},
};

/// The relative gain that a rule must predict to replace the library's own choice. A smaller gain is within the
/// simulation model's error, which `docs/accuracy.md` reports.
pub const BUILTIN_MARGIN: f64 = 0.05;

/// The largest call size in bytes that a library file is tuned for. Open MPI and MPICH store counts and thresholds
/// in 32-bit signed integers; this is the largest power of two that fits.
const MAX_LIBRARY_BYTES: u64 = 1 << 30;

/// The element sizes in bytes of MPI's predefined datatypes, from `MPI_CHAR` to `MPI_DOUBLE_COMPLEX`.
const PREDEFINED_ELEMENT_SIZES: [u32; 5] = [1, 2, 4, 8, MAX_ELEMENT_SIZE];

/// Tells whether the library would run a choice for a call that meets the choice's own requirements.
pub type CandidateFilter = dyn Fn(Choice, &Call) -> bool + Send + Sync;

/// Everything that the search must know about a target library on one cluster.
#[derive(Clone)]
pub struct TuningConstraints {
    /// One entry for every collective.
    pub collectives: BTreeMap<Collective, CollectiveConstraints>,
    /// What the library chooses without a file, if that is worth keeping.
    pub builtin: Option<BuiltinRules>,
    /// Rejects the candidates that the library's file would skip for a given call.
    pub candidate_filter: Arc<CandidateFilter>,
    /// The upper limit on the tuned call size, in bytes.
    pub max_bytes: u64,
    /// Whether partly filled nodes must (`Some(true)`) or must not (`Some(false)`) get rules of their own. `None`
    /// leaves it to the user.
    pub partly_filled_nodes: Option<bool>,
}

/// What a library's file may choose and test for one collective.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CollectiveConstraints {
    /// The choices that the library can run safely, in order of preference among equally fast ones. Parameters must
    /// not take other values.
    pub candidates: Vec<Choice>,
    /// The conditions that the file format can express.
    pub capabilities: RuleCapabilities,
    /// The element sizes in bytes that a rule cannot tell apart, so that it must hold up for each of them. Empty if
    /// the collective does not reduce, or if the file can test the element count wherever it matters.
    pub element_sizes: Vec<u32>,
    /// Whether a rule also receives non-commutative operations without being able to test for them.
    pub includes_non_commutative: bool,
    /// The calls that must stay with the library's built-in rules.
    pub reservations: Vec<Reservation>,
    /// For some algorithms, the calls that the library may pass to a slower algorithm, depending on the element size.
    /// The built-in rules take these calls instead.
    pub fallback_regions: BTreeMap<&'static Algorithm, Vec<Condition>>,
}

/// A set of calls that a file must leave to the library, because its rules would not reach them or would be unsafe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservation {
    pub region: Condition,
    /// For the user: which calls these are and why they are not tuned, as a clause.
    pub reason: &'static str,
}

/// A library's own decision rules. They are the baseline, the incumbent, and the selector of untuned collectives.
#[derive(Clone, Debug)]
pub struct BuiltinRules {
    pub rules: Rules,
    /// The relative gain that a tuned choice must exceed to replace the built-in choice.
    pub margin: f64,
}

impl BuiltinRules {
    /// The name of this baseline in summaries and reports.
    pub const BASELINE_NAME: &str = "builtin";
}

/// The inclusive upper bounds of the calls that a table was fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TunedBounds {
    pub max_ranks: u32,
    /// In the unit of [`Call::bytes`].
    pub max_bytes: u64,
}

impl CollectiveConstraints {
    /// Constraints that restrict only the candidates and the conditions.
    pub(super) const fn new(candidates: Vec<Choice>, capabilities: RuleCapabilities) -> Self {
        Self {
            candidates,
            capabilities,
            element_sizes: Vec::new(),
            includes_non_commutative: false,
            reservations: Vec::new(),
            fallback_regions: BTreeMap::new(),
        }
    }

    /// Constraints for a file format that cannot test the element size of a reduction.
    pub(super) fn for_any_element_size(
        collective: Collective,
        candidates: Vec<Choice>,
        capabilities: RuleCapabilities,
    ) -> Self {
        let element_sizes = if collective.reduces() { PREDEFINED_ELEMENT_SIZES.to_vec() } else { Vec::new() };
        Self { element_sizes, ..Self::new(candidates, capabilities) }
    }

    /// Lists the other calls that get the same rule as `call`: the same ranks and bytes, with another element size
    /// or a non-commutative operation. The bytes are rounded down to whole elements.
    pub fn list_indistinguishable_calls(&self, call: &Call) -> Vec<Call> {
        let element_sizes = self.element_sizes.iter().copied().chain([call.element_size]).unique();
        let operations = [call.commutative].into_iter().chain(self.includes_non_commutative.then_some(false)).unique();
        let mut variants = Vec::new();
        for (element_size, commutative) in element_sizes.cartesian_product(operations) {
            let bytes = call.bytes - call.bytes % u64::from(element_size);
            if bytes > 0 && (element_size, commutative) != (call.element_size, call.commutative) {
                variants.push(Call { bytes, element_size, commutative, ..*call });
            }
        }
        variants
    }

    fn get_fallback_regions(&self, choice: Choice) -> &[Condition] {
        self.fallback_regions.get(choice.algorithm()).map_or(&[], Vec::as_slice)
    }

    /// Tells whether a rule may select `choice`, which is not the built-in choice, for `call`.
    fn allows_choice(&self, choice: Choice, call: &Call) -> bool {
        let reserved_regions = self.reservations.iter().map(|reservation| &reservation.region);
        !reserved_regions.chain(self.get_fallback_regions(choice)).any(|region| region.matches(call))
    }

    /// Lists the predicates that every call within `bounds` satisfies, as far as the file format can express them.
    fn list_range_predicates(&self, collective: Collective, bounds: TunedBounds) -> Vec<Predicate> {
        let max_total_bytes = bounds.max_bytes.saturating_mul(bounds.max_ranks.into()).min(MAX_LIBRARY_BYTES);
        let size_limit = match self.capabilities.sizes[..] {
            [] => None,
            [.., Quantity::TotalBytes] if collective.moves_blocks() => {
                Some(Predicate::Below(Quantity::TotalBytes, max_total_bytes + 1))
            }
            _ => Some(Predicate::Below(Quantity::Bytes, bounds.max_bytes.min(MAX_LIBRARY_BYTES) + 1)),
        };
        [Predicate::Below(Quantity::Ranks, u64::from(bounds.max_ranks) + 1)].into_iter().chain(size_limit).collect()
    }
}

impl TuningConstraints {
    /// Constraints for a library that loads a rules file and has built-in rules to fall back on.
    pub(super) fn with_builtin_rules(
        rules: Rules,
        partly_filled_nodes: bool,
        constrain_collective: impl Fn(Collective) -> CollectiveConstraints,
    ) -> Self {
        let collectives =
            BTreeMap::from(Collective::ALL.map(|collective| (collective, constrain_collective(collective))));
        let (filter_constraints, builtin_tables) = (collectives.clone(), rules.tables.clone());
        let candidate_filter = move |choice: Choice, call: &Call| {
            filter_constraints[&choice.collective()].allows_choice(choice, call)
                || builtin_tables[&choice.collective()].select(call) == choice
        };
        Self {
            collectives,
            builtin: Some(BuiltinRules { rules, margin: BUILTIN_MARGIN }),
            candidate_filter: Arc::new(candidate_filter),
            max_bytes: MAX_LIBRARY_BYTES,
            partly_filled_nodes: Some(partly_filled_nodes),
        }
    }

    /// Converts a fitted table to the one that is written. With built-in rules, those take the calls outside
    /// `bounds`, the reserved calls and those in a fallback region. Without (SMPI), the guards of the generated code
    /// become part of the conditions.
    ///
    /// Rules can be added and dropped, so indices into `fitted` are not valid in the result.
    pub fn finalize_table(
        &self,
        collective: Collective,
        fitted: &Table,
        bounds: TunedBounds,
    ) -> Result<Table, TableError> {
        let Some(builtin) = &self.builtin else { return smpi::add_guards(collective, fitted) };
        let (constraints, builtin) = (&self.collectives[&collective], &builtin.rules.tables[&collective]);
        let reserved = constraints.reservations.iter().map(|reservation| reservation.region);
        let range = constraints.list_range_predicates(collective, bounds);
        let out_of_range = range.into_iter().filter_map(|predicate| Condition::from_predicates([(predicate, false)]));
        let mut rules = restrict_rules(builtin, reserved.chain(out_of_range));
        for rule in fitted.rules() {
            let fallback_regions = rule.choices.iter().flat_map(|&choice| constraints.get_fallback_regions(choice));
            rules
                .extend(restrict_rules(builtin, fallback_regions.filter_map(|region| region.intersection(&rule.when))));
            rules.push(rule.clone());
        }
        let table = build_table_of_reachable_rules(collective, rules)?;
        Ok(if are_equivalent(&table, builtin) { builtin.clone() } else { table })
    }
}

/// Lists rules that decide as `table` does for the calls in any of `regions`, and match no other call.
pub(super) fn restrict_rules(table: &Table, regions: impl IntoIterator<Item = Condition>) -> Vec<Rule> {
    let mut rules = Vec::new();
    for region in regions {
        for rule in table.rules() {
            rules.extend(rule.when.intersection(&region).map(|when| Rule { when, choices: rule.choices.clone() }));
        }
    }
    rules
}

/// Builds a table of `rules` without those that earlier rules hide.
pub(super) fn build_table_of_reachable_rules(collective: Collective, rules: Vec<Rule>) -> Result<Table, TableError> {
    let table =
        Table::new(collective, rules.into_iter().take_while_inclusive(|rule| !rule.when.is_always()).collect())?;
    let is_reachable = |&(index, rule): &(usize, &Rule)| rule.when.is_always() || table.compute_region(index).is_some();
    let reachable = table.rules().iter().enumerate().filter(is_reachable).map(|(_, rule)| rule.clone());
    Table::new(collective, reachable.collect())
}

/// Tells whether two tables have the same list of choices for every call.
pub(super) fn are_equivalent(first: &Table, second: &Table) -> bool {
    let second_regions = second.partition();
    first.partition().iter().all(|(region, rule)| {
        let agrees = |(other_region, other_rule): &(Condition, &Rule)| {
            rule.choices == other_rule.choices || region.intersection(other_region).is_none()
        };
        second_regions.iter().all(agrees)
    })
}
