//! A rule for a reduction must suit the element sizes and the operations that its format cannot test.

use std::sync::Arc;

use coll_tune::{
    algorithms::{Call, Collective, Selector},
    platform::{Cluster, Model, Placement, Platform},
    rules::Rules,
    search::{Options, Ranges, Space, tune},
    simulator::{Run, Simulator},
    targets::Target,
};
use itertools::iproduct;

use super::{sample, small_options};
use crate::support::project_path;

const ELEMENT_SIZES: [u32; 5] = [1, 2, 4, 8, 16];

fn time_allreduce(simulator: &mut Simulator, rules: &Rules, call: Call) -> f64 {
    simulator.time(&Run::new(rules.select(Collective::Allreduce, &call), call, rules)).unwrap()
}

/// Open MPI replaces `rabenseifner` by a linear algorithm for fewer elements than ranks, and for non-commutative
/// operations. On 1,024 ranks at 4 KiB that takes 12 times as long as the built-in choice. `nonoverlapping` inherits
/// such switches from the reduce that it calls.
#[test]
fn open_mpi_allreduce_is_not_slower_than_builtin_for_any_element_size_or_operation() {
    let platform = Arc::new(Platform::load(&project_path("tests/data/faults/eight-fat-nodes.xml"), &[]).unwrap());
    let placement = Placement::from_slots((0..platform.host_count()).map(|host| (host, 128))).unwrap();
    let cluster = Cluster::new(platform, placement, Model::Hardware).unwrap();
    let builtin_rules = Rules::load(&project_path("tests/data/faults/builtin.yaml")).unwrap();
    let mut simulator = Simulator::new(&cluster);
    for (target, operations) in [("openmpi 4.1", &[true, false][..]), ("openmpi 4.1 assuming commutative", &[true])] {
        let target: Target = target.parse().unwrap();
        let options = Options {
            space: Space::for_target(&target, &cluster, [Collective::Allreduce]),
            ranges: Ranges { max_ranks: None, max_bytes: 64 << 10 },
            effort: 0.05,
            ..Options::default()
        };
        let mut rules = target.build_builtin_rules(&cluster).unwrap();
        rules.tables.extend(tune(&cluster, &options, &()).unwrap().rules.tables);
        for ((ranks, bytes), element_size, &commutative) in
            iproduct!([(1024, 4096), (600, 12_000), (100, 40_000)], ELEMENT_SIZES, operations)
        {
            let call = Call { element_size, commutative, ..simulator.call(ranks, bytes) };
            let [tuned_seconds, builtin_seconds] =
                [&rules, &builtin_rules].map(|rules| time_allreduce(&mut simulator, rules, call));
            assert!(tuned_seconds <= builtin_seconds, "{target}, {call:?}: {tuned_seconds} s > {builtin_seconds} s");
        }
    }
}

/// `rab2` pads a vector with fewer elements than ranks to `ranks * ranks` elements, and has no requirement that says
/// so.
#[test]
fn own_rules_avoid_an_algorithm_that_is_slow_only_for_wide_elements() {
    let cluster = sample("ethernet", Model::Hardware);
    let mut options = small_options(&[Collective::Allreduce], 64);
    options.ranges.max_bytes = 8 << 10;
    options.space.candidate_filter = Arc::new(|choice, _| ["rab2", "rab"].contains(&choice.to_string().as_str()));
    let rules = tune(&cluster, &options, &()).unwrap().rules;
    let mut simulator = Simulator::new(&cluster);
    assert_eq!(rules.select(Collective::Allreduce, &simulator.call(61, 4096)).to_string(), "rab2");
    for bytes in [256, 512, 768] {
        let call = simulator.call(61, bytes);
        let float_seconds = time_allreduce(&mut simulator, &rules, call);
        let complex_seconds = time_allreduce(&mut simulator, &rules, Call { element_size: 16, ..call });
        assert!(complex_seconds < 1.5 * float_seconds, "{bytes} B: {complex_seconds} s against {float_seconds} s");
    }
}
