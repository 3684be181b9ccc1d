//! Generates random rules and calls pool a seed.

use coll_tune::{
    algorithms::{Call, Choice, Collective, grid, list_registered},
    rules::{Condition, Predicate, Property, Quantity, Rule, Rules, Table},
};
use fastrand::Rng;
use itertools::{Itertools, iproduct};

/// Returns a number below `2^bits` with a uniformly distributed bit length. Half of the results are powers of two.
fn generate_log_uniform(rng: &mut Rng, bits: u32) -> u64 {
    let power_of_two = 1 << rng.u32(..bits);
    if rng.bool() { power_of_two } else { power_of_two + rng.u64(..power_of_two) }
}

/// Returns a call with fewer than `2^rank_bits` ranks.
pub fn generate_call(rng: &mut Rng, rank_bits: u32) -> Call {
    let ranks = generate_log_uniform(rng, rank_bits) as u32;
    let byte_bits = if rng.u8(..4) == 0 { 64 } else { 26 };
    Call {
        ranks,
        bytes: generate_log_uniform(rng, byte_bits) - rng.u64(..2),
        ranks_per_node: ranks.min(generate_log_uniform(rng, 7) as u32),
        uniform_nodes: rng.bool(),
        element_size: generate_log_uniform(rng, 5) as u32,
        commutative: rng.bool(),
    }
}

fn generate_condition(rng: &mut Rng, collective: Collective) -> Option<Condition> {
    let predicates = (0..rng.usize(1..4)).map(|_| {
        let predicate = match rng.choice(Quantity::ALL).unwrap() {
            _ if rng.u8(..3) == 0 => Predicate::Is(rng.choice(Property::ALL).unwrap()),
            size if size.is_size() => {
                let bits = if rng.u8(..8) == 0 { 64 } else { 26 };
                Predicate::Below(size, generate_log_uniform(rng, bits))
            }
            count => Predicate::Below(count, 1 + generate_log_uniform(rng, 9)),
        };
        (predicate, rng.bool())
    });
    Condition::from_predicates(predicates.filter(|(predicate, _)| match predicate {
        Predicate::Below(quantity, _) => collective.selects_by_bytes() || !quantity.is_size(),
        Predicate::Is(property) => collective.reduces() || *property != Property::Commutative,
    }))
}

/// Returns rules with overlapping conditions, choices that have requirements, and parameters of every kind.
pub fn generate_rules(rng: &mut Rng) -> Rules {
    let generate_table = |collective| {
        let (grid_choices, default_choices) =
            (grid(collective), list_registered(collective).into_iter().map(Choice::new).collect_vec());
        let conditions = (0..10).filter_map(|_| generate_condition(rng, collective).filter(|when| !when.is_always()));
        let rules = conditions.chain([Condition::default()]).collect_vec().into_iter().map(|when| {
            let mut choices: Vec<Choice> = Vec::new();
            while choices.last().is_none_or(|last| !last.requirements().is_empty()) {
                let pool = if rng.bool() { &grid_choices } else { &default_choices };
                choices.push(pool[rng.usize(..pool.len())]);
            }
            Rule { when, choices }
        });
        (collective, Table::new(collective, rules.collect()).unwrap())
    };
    Rules { tables: Collective::ALL.map(generate_table).into(), ..Rules::default() }
}

/// Returns random calls and, for each rule, calls on both list_boundary_values of each threshold of its region.
pub fn generate_probe_calls(rng: &mut Rng, table: &Table) -> Vec<Call> {
    let mut calls = (0..300).map(|_| generate_call(rng, 32)).collect_vec();
    for region in (0..table.rules().len()).filter_map(|index| table.compute_region(index)) {
        let list_boundary_values = |quantity| {
            let thresholds =
                region.get_clamped_interval(quantity).thresholds().flat_map(|threshold| [threshold - 1, threshold]);
            thresholds.filter(|&value| quantity.domain().contains(value)).collect_vec()
        };
        let rank_counts = list_boundary_values(Quantity::Ranks)
            .into_iter()
            .chain([region.get_clamped_interval(Quantity::Ranks).min.next_power_of_two()]);
        for (ranks, ranks_per_node) in iproduct!(rank_counts, list_boundary_values(Quantity::RanksPerNode)) {
            let sizes =
                region.compute_byte_range(ranks as u32).thresholds().flat_map(|threshold| [threshold - 1, threshold]);
            calls.extend(sizes.chain(list_boundary_values(Quantity::Bytes)).chain([0, u64::MAX]).map(|bytes| Call {
                ranks: ranks as u32,
                bytes,
                ranks_per_node: ranks_per_node as u32,
                uniform_nodes: region.uniform_nodes.unwrap_or(rng.bool()),
                commutative: region.commutative.unwrap_or(rng.bool()),
                element_size: 4,
            }));
        }
    }
    calls
}
