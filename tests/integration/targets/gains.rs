//! Tuned rules compared with the library's built-in rules, in simulation.

use coll_tune::{
    algorithms::{Collective, Selector},
    platform::Model,
    rules::Rules,
    simulator::{Run, Simulator},
    statistics::compute_geometric_mean,
};
use itertools::iproduct;

use super::{build_cluster, parse_target, tune_for_target};

const MAX_BYTES: u64 = 16 << 20;

#[test]
fn builtin_choice_has_a_time_in_every_cell() {
    let cluster = build_cluster("ethernet", 14, 1, Model::Hardware);
    for target in ["openmpi 4.1", "openmpi 5 assuming send-arguments", "mpich 4.0", "mpich 5"].map(parse_target) {
        let builtin = target.build_builtin_rules(&cluster).unwrap();
        let mut cell_count = 0;
        for (collective, summary) in tune_for_target(&target, &cluster, &Collective::ALL, 0.05, MAX_BYTES).summaries {
            for (samples, cell) in summary.samples.iter().flat_map(|samples| iproduct!([samples], &samples.cells)) {
                let expected = builtin.select(collective, &cell.call);
                let seconds =
                    samples.choices.iter().position(|&choice| choice == expected).map(|index| cell.seconds[index]);
                assert!(seconds.is_some_and(f32::is_finite), "{target}: {expected:?} in {:?}", cell.call);
                cell_count += 1;
            }
        }
        assert!(cell_count > 0, "{target}");
    }
}

/// Without `matching-types`, an allgatherv rule cannot test the size.
#[test]
fn size_independent_choice_is_not_slower_than_builtin_in_the_mean() {
    let (target, collective) = (parse_target("openmpi 4.1 assuming send-arguments"), Collective::Allgatherv);
    for cluster in
        [build_cluster("ethernet", 32, 1, Model::Hardware), build_cluster("multicore", 2, 16, Model::Hardware)]
    {
        let builtin = target.build_builtin_rules(&cluster).unwrap();
        // Nested calls of other collectives follow the built-in rules.
        let mut tuned = builtin.clone();
        tuned.tables.extend(tune_for_target(&target, &cluster, &[collective], 1.0, MAX_BYTES).rules.tables);
        let mut simulator = Simulator::new(&cluster);
        for ranks in [5, 12, 19, 23, 27, 30] {
            let mut compute_mean_time = |rules: &Rules| {
                let simulate_size = |exponent: u32| {
                    let call = simulator.call(ranks, 3 << exponent >> 1);
                    simulator.time(&Run::new(rules.select(collective, &call), call, rules)).unwrap()
                };
                compute_geometric_mean((0..24).map(simulate_size)).unwrap()
            };
            let gain = compute_mean_time(&builtin) / compute_mean_time(&tuned);
            assert!(gain > 0.97, "the gain on {ranks} ranks is {gain}");
        }
    }
}
