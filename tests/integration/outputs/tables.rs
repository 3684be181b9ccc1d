//! Invariants of every decision table: tuned, stock or random.

use coll_tune::{
    algorithms::{Call, Collective, Selector, list_registered},
    emit::{Language, render},
    rules::{Baseline, Rules},
};
use fastrand::Rng;
use itertools::{Itertools, chain};

use super::{load_sample_rules, random};

/// Returns the sample rules, the stock selectors and ten random rule sets.
fn collect_test_rules() -> impl Iterator<Item = Rules> {
    let random = (0..10).map(|seed| random::generate_rules(&mut Rng::with_seed(seed)));
    chain!(load_sample_rules(), Baseline::ALL.map(|baseline| baseline.rules().clone()), random)
}

#[test]
fn selected_choice_always_meets_its_requirements() {
    let rng = &mut Rng::with_seed(1);
    for rules in collect_test_rules() {
        for (&collective, table) in &rules.tables {
            let extremes = [Call::new(1, 0), Call::new(1 << 20, 0), Call::new(1 << 20, u64::MAX)];
            let calls = (0..2000).map(|_| random::generate_call(rng, 20)).collect_vec();
            for call in chain!(extremes, calls, random::generate_probe_calls(rng, table)) {
                let choice = rules.select(collective, &call);
                assert_eq!(choice.check(&call), Ok(()), "{choice:?} for {call:?}");
            }
        }
    }
}

/// This rules out unbounded recursion under any table, because the verifier also checks that an algorithm calls its
/// own collective only with fewer bytes.
#[test]
fn nested_calls_lead_only_to_collectives_that_are_tuned_earlier() {
    for (index, &collective) in Collective::TUNING_ORDER.iter().enumerate() {
        for algorithm in list_registered(collective) {
            let allowed = &Collective::TUNING_ORDER[..=index];
            assert!(algorithm.nested.iter().all(|nested| allowed.contains(nested)), "{collective} {}", algorithm.name);
        }
    }
}

#[test]
fn partition_and_regions_agree_with_rule_lookup() {
    let rng = &mut Rng::with_seed(2);
    for table in collect_test_rules().flat_map(|rules| rules.tables.into_values()) {
        let partition = table.partition();
        let regions = (0..table.rules().len()).map(|index| table.compute_region(index)).collect_vec();
        for call in (0..200).map(|_| random::generate_call(rng, 12)) {
            let index = table.find_rule_index(&call);
            let matching_rules =
                partition.iter().filter(|(condition, _)| condition.matches(&call)).map(|&(_, rule)| rule);
            assert_eq!(matching_rules.collect_vec(), [&table.rules()[index]]);
            assert!(regions[index].unwrap().matches(&call));
            for sizes in table.rules().iter().map(|rule| rule.when.split_sizes().1) {
                assert_eq!(
                    sizes.compute_byte_range(call.ranks).contains(call.bytes),
                    sizes.matches(&call),
                    "{sizes} {call:?}"
                );
            }
        }
    }
}

#[test]
fn rules_round_trip_through_yaml() {
    let rng = &mut Rng::with_seed(3);
    for rules in collect_test_rules() {
        let text = render(&rules, Language::Yaml).unwrap();
        let parsed = Rules::parse(&text, "rules.yaml").unwrap();
        assert_eq!(render(&parsed, Language::Yaml).unwrap(), text);
        for (collective, table) in &rules.tables {
            let calls = random::generate_probe_calls(rng, table);
            assert!(calls.iter().all(|call| table.select(call) == parsed.tables[collective].select(call)), "{text}");
        }
    }
}
