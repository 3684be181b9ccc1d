//! Rules that select every candidate of a target somewhere, and the calls that exercise them in a single launch.

use coll_tune::{
    algorithms::{Choice, Collective, Parameter},
    platform::Cluster,
    rules::{Condition, Predicate, Quantity, Rule, Rules, Table},
    targets::Target,
};
use itertools::{Itertools, iproduct};

use super::launcher::Case;

/// The width in bytes of each algorithm's size band: whole 4-byte elements for any count of up to 8 ranks.
const BAND_BYTES: u64 = 4 * 840;

/// A size that every table is probed at, whatever its thresholds.
const BASE_BYTES: u64 = 100;

/// Builds rules that give each algorithm a band of sizes. Where the file cannot test sizes, each gets some rank
/// counts instead, and `rotation` shifts that assignment.
pub fn build_coverage_rules(target: &Target, cluster: &Cluster, rotation: usize) -> Rules {
    let constraints = target.build_constraints(cluster);
    let mut coverage = Rules::default();
    for (&collective, allowed) in &constraints.collectives {
        let choices = allowed.candidates.iter().copied().filter(|&choice| has_sample_parameters(choice)).collect_vec();
        let bands = match allowed.capabilities.sizes.first() {
            Some(&size) => choices
                .iter()
                .zip(1..)
                .map(|(&choice, band)| (Predicate::Below(size, band * BAND_BYTES), choice))
                .collect_vec(),
            None => (2..=cluster.max_ranks() as usize)
                .map(|ranks| {
                    (Predicate::Below(Quantity::Ranks, ranks as u64 + 1), choices[(ranks + rotation) % choices.len()])
                })
                .collect(),
        };
        let fallback = *choices.iter().find(|choice| choice.requirements().is_empty()).unwrap();
        let mut rules = Vec::new();
        for (predicate, choice) in bands {
            let choices = if choice.requirements().is_empty() { vec![choice] } else { vec![choice, fallback] };
            rules.push(Rule { when: Condition::from_predicates([(predicate, true)]).unwrap(), choices });
        }
        match &constraints.builtin {
            Some(builtin) => rules.extend_from_slice(builtin.rules.tables[&collective].rules()),
            None => rules.push(Rule { when: Condition::default(), choices: vec![fallback] }),
        }
        coverage.tables.insert(collective, Table::new(collective, rules).unwrap());
    }
    coverage
}

/// Tells whether each parameter of `choice` is unset or has the one value that represents all others.
fn has_sample_parameters(choice: Choice) -> bool {
    choice.parameters().all(|setting| {
        matches!(
            setting,
            (Parameter::Segment, 1024) | (Parameter::Fanout | Parameter::Radix, 3) | (Parameter::Window, 2)
        )
    })
}

/// Lists, for each rank count, plain calls just below and at each size threshold of `rules` up to `max_bytes`.
pub fn list_threshold_cases(rules: &Rules, rank_counts: &[u32], max_bytes: u64) -> Vec<Case> {
    let mut cases = Vec::new();
    for ((&collective, table), &ranks) in iproduct!(&rules.tables, rank_counts) {
        let element_size = if collective.reduces() { 4 } else { 1 };
        let mut sizes = vec![BASE_BYTES];
        for (predicate, _) in table.rules().iter().flat_map(|rule| rule.when.predicates()) {
            let threshold = match predicate {
                Predicate::Below(Quantity::Bytes, bytes) => bytes.next_multiple_of(element_size),
                Predicate::Below(Quantity::TotalBytes, total) => {
                    total.div_ceil(ranks.into()).next_multiple_of(element_size)
                }
                _ => continue,
            };
            sizes.extend([threshold - element_size, threshold]);
        }
        for bytes in sizes.into_iter().filter(|bytes| (1..=max_bytes).contains(bytes)).sorted().dedup() {
            cases.push(Case::new(collective, ranks, if collective == Collective::Barrier { 0 } else { bytes }));
        }
    }
    cases
}

/// Lists legal calls that unsafe rules would break: with each set of `probe.c`'s flags, in each size band and with
/// few or no elements.
pub fn list_corner_cases(rules: &Rules, rank_counts: &[u32], max_bytes: u64) -> Vec<Case> {
    let mut plain_cases = list_threshold_cases(rules, rank_counts, max_bytes);
    plain_cases.retain(|case| case.collective != Collective::Barrier);
    let base_cases = plain_cases.iter().filter(|case| case.bytes == BASE_BYTES);
    let tiny_cases = base_cases.cartesian_product([0, 4, 12]).map(|(&case, bytes)| Case { bytes, ..case });
    let mut cases = Vec::new();
    for case in plain_cases.iter().copied().step_by(2).chain(tiny_cases) {
        let flag_sets = if case.collective.reduces() { ["n", "pnv", "puv", "p"] } else { ["z", "pz", "mzv", "pmv"] };
        cases.extend((1..).zip(flag_sets).map(|(root, flags)| Case { flags, root: root % case.ranks, ..case }));
    }
    cases
}
