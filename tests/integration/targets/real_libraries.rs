//! What real Open MPI and MPICH do under generated files: the messages that they send and the results that they give.

use std::{fs, io::Write, process::Command};

use coll_tune::{
    algorithms::{Call, Choice, Collective, Parameter, Selector},
    platform::{Cluster, Model},
    rules::Rules,
    simulator::{Run, Simulator},
    targets::{Assumption, Library},
};
use itertools::{Itertools, iproduct};

use super::{
    build_cluster,
    coverage::{build_coverage_rules, list_corner_cases, list_threshold_cases},
    launcher::{Case, Installation, Traffic},
    parse_tables,
};
use crate::support::{project_path, stdout_of};

const RANKS: u32 = 8;
const MAX_BYTES: u64 = 300_000;

fn build_test_cluster(ranks_per_node: u32) -> Cluster {
    build_cluster("multicore", RANKS / ranks_per_node, ranks_per_node, Model::Hardware)
}

/// Returns the choice of `rules` for `case`, and the traffic of its model.
fn simulate_traffic(simulator: &mut Simulator, rules: &Rules, case: &Case) -> (Choice, Traffic) {
    let call = Call { commutative: !case.flags.contains('n'), ..simulator.call(case.ranks, case.bytes) };
    let (choice, mut traffic) = (rules.select(case.collective, &call), Traffic::new());
    let trace = simulator.record_trace(&Run { root: case.root, ..Run::new(choice, call, rules) }).unwrap();
    for transfer in trace.transfers.iter().filter(|transfer| transfer.from != transfer.to) {
        let volume = traffic.entry((transfer.from, transfer.to)).or_default();
        volume.message_count += 1;
        volume.bytes += transfer.bytes;
    }
    (choice, traffic)
}

/// Runs `cases` with one rank per node, and asserts that the library sends what the models of `rules` send.
fn assert_traffic_matches_models(mpi: &Installation, rules: &Rules, cases: &[Case]) {
    let cluster = build_test_cluster(1);
    let mut simulator = Simulator::new(&cluster);
    let mut differences = Vec::new();
    for (case, observation) in cases.iter().zip(mpi.run_probe(RANKS, 1, cases)) {
        let (choice, mut expected) = simulate_traffic(&mut simulator, rules, case);
        let mut actual = observation.traffic;
        // MPICH's ring allreduce rounds its chunks up, whereas the model balances them.
        let is_ring = (case.collective, choice.algorithm().name) == (Collective::Allreduce, "mpir_ring");
        if is_ring && !case.bytes.is_multiple_of(4 * u64::from(case.ranks)) {
            expected.values_mut().chain(actual.values_mut()).for_each(|volume| volume.bytes = 0);
        }
        if expected != actual {
            differences.push((choice, format!("{case}: {choice}\n  model {expected:?}\n  real  {actual:?}")));
        }
    }
    let report = differences.iter().unique_by(|(choice, _)| *choice).map(|(_, text)| text).join("\n");
    assert!(report.is_empty(), "{report}");
}

fn every_algorithm_matches_its_model(library: Library) {
    let mpi = Installation::new(library);
    let target = mpi.build_target(Assumption::ALL);
    for (rotation, rank_counts) in [(0, &[2, 3, 4, 5, 6, 7, 8][..]), (2, &[5, 6, 7, 8])] {
        let rules = build_coverage_rules(&target, &build_test_cluster(1), rotation);
        // The rotation changes only the collectives that have no size.
        let is_selected =
            |case: &Case| !case.collective.selects_by_bytes() || (rotation == 0 && [2, 6, 7, 8].contains(&case.ranks));
        let cases = list_threshold_cases(&rules, rank_counts, MAX_BYTES).into_iter().filter(is_selected);
        let cases = cases.zip(0..).map(|(case, index)| Case { root: index % case.ranks, ..case }).collect_vec();
        mpi.install_rules(&target, &rules);
        assert_traffic_matches_models(&mpi, &rules, &cases);
    }
}

fn builtin_rules_match_the_library(library: Library) {
    let mpi = Installation::new(library);
    let sizes = (2..=18).step_by(2).map(|exponent| 1 << exponent).chain([8, 12_288, 12_292, 32_768]);
    let mut cases = Vec::new();
    for (collective, ranks, bytes) in iproduct!(Collective::ALL, [2, 3, 6, 8], sizes) {
        let case = Case::new(collective, ranks, bytes);
        cases.extend((collective.selects_by_bytes() || bytes == 4).then_some(case));
        cases.extend(collective.reduces().then_some(Case { flags: "n", ..case }));
    }
    assert_traffic_matches_models(
        &mpi,
        &mpi.build_target(&[]).build_builtin_rules(&build_test_cluster(1)).unwrap(),
        &cases,
    );
}

/// Covers the substitutions that depend on the element count and on commutativity.
fn models_fall_back_as_the_library_does(library: Library) {
    let mpi = Installation::new(library);
    let rules = parse_tables(match library {
        Library::OpenMpi => "allreduce: [{ use: openmpi_rabenseifner }], reduce: [{ use: openmpi_rabenseifner }]",
        _ => "allreduce: [{ use: mpir_reduce_scatter_allgather }], reduce: [{ use: mpir_reduce_scatter_gather }]",
    });
    mpi.install_rules(&mpi.build_target(&[]), &rules);
    let cases = iproduct!(rules.tables.keys(), [4, 7, 8], [12, 16, 28, 32, 4096], ["-", "n"]);
    let cases = cases.map(|(&collective, ranks, bytes, flags)| Case { flags, ..Case::new(collective, ranks, bytes) });
    assert_traffic_matches_models(&mpi, &rules, &cases.collect_vec());
}

/// Lists the corner cases for rules that `build_coverage_rules` built.
fn list_coverage_corner_cases(rules: &Rules) -> Vec<Case> {
    [list_corner_cases(rules, &[1, 2, 7, 8], 60_000), list_corner_cases(rules, &[3, 4, 5, 6], 100)].concat()
}

fn every_default_candidate_serves_every_legal_call(library: Library) {
    let mpi = Installation::new(library);
    let target = mpi.build_target(&[]);
    let rules = build_coverage_rules(&target, &build_test_cluster(4), 0);
    mpi.install_rules(&target, &rules);
    // Without its device, MPICH passes every call to the file, so that all leaves and guards are exercised.
    let mut settings = fs::OpenOptions::new().append(true).open(mpi.get_path("settings")).unwrap();
    writeln!(settings, "\nexport MPIR_CVAR_DEVICE_COLLECTIVES=none").unwrap();
    let mut cases = list_coverage_corner_cases(&rules);
    cases.push(Case { collective: Collective::Bcast, ranks: 2, bytes: (1 << 31) + 8, root: 1, flags: "w" });
    mpi.run_probe(RANKS, 4, &cases);
}

fn tuned_file_is_followed_and_serves_every_legal_call(library: Library) {
    let mpi = Installation::new(library);
    let rules = mpi.tune_and_install(&[]);
    assert_ne!(rules.tables, mpi.build_target(&[]).build_builtin_rules(&build_test_cluster(1)).unwrap().tables);
    assert_traffic_matches_models(&mpi, &rules, &list_threshold_cases(&rules, &[2, 4, 7, 8], MAX_BYTES));
    mpi.run_probe(RANKS, 1, &list_corner_cases(&rules, &[2, 7], 60_000));
}

/// Defines an `openmpi` and an `mpich` test for each of the functions.
macro_rules! test_both_libraries {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            #[ignore = "needs Open MPI"]
            fn openmpi() {
                super::$test(super::Library::OpenMpi);
            }

            #[test]
            #[ignore = "needs MPICH"]
            fn mpich() {
                super::$test(super::Library::Mpich);
            }
        }
    )*};
}

test_both_libraries!(
    every_algorithm_matches_its_model,
    builtin_rules_match_the_library,
    models_fall_back_as_the_library_does,
    every_default_candidate_serves_every_legal_call,
    tuned_file_is_followed_and_serves_every_legal_call
);

#[test]
#[ignore = "needs Open MPI"]
fn openmpi_candidates_under_send_arguments_serve_in_place_and_mixed_type_calls() {
    let mpi = Installation::new(Library::OpenMpi);
    let target = mpi.build_target(&[Assumption::SendArguments]);
    let rules = build_coverage_rules(&target, &build_test_cluster(4), 0);
    mpi.install_rules(&target, &rules);
    let mut cases = list_coverage_corner_cases(&rules);
    cases.retain(|case| case.flags == "pmv");
    let not_in_place = cases.iter().map(|&case| Case { flags: "mv", ..case }).collect_vec();
    mpi.run_probe(RANKS, 4, &[cases, not_in_place].concat());
}

/// Only the traffic between nodes is compared, because the probe does not see shared memory.
#[test]
#[ignore = "needs MPICH"]
fn mpich_device_runs_its_stage_across_nodes_by_the_rules_for_one_rank_per_node() {
    let (mpi, cluster) = (Installation::new(Library::Mpich), build_test_cluster(2));
    let rules = parse_tables(
        "allreduce: [{ when: ranks_per_node > 1 and commutative, use: mpir_smp }, { use: mpir_recursive_doubling }], \
         barrier: [{ when: ranks_per_node > 1, use: mpir_smp }, { use: mpir_dissemination }], \
         bcast: [{ when: ranks_per_node > 1, use: mpir_smp }, { use: mpir_scatter_ring_allgather }], \
         reduce: [{ when: ranks_per_node > 1 and commutative, use: mpir_smp }, { use: mpir_binomial }]",
    );
    mpi.install_rules(&mpi.build_target(&[]), &rules);
    let cases = iproduct!(rules.tables.keys(), [5, 8], [8, 4000, 40_000]);
    let cases = cases.map(|(&collective, ranks, bytes)| Case::new(collective, ranks, bytes)).collect_vec();
    let keep_inter_node =
        |traffic: Traffic| traffic.into_iter().filter(|((from, to), _)| from / 2 != to / 2).collect_vec();
    for (case, observation) in cases.iter().zip(mpi.run_probe(RANKS, 2, &cases)) {
        let (_, expected) = simulate_traffic(&mut Simulator::new(&cluster), &rules, case);
        assert_eq!(keep_inter_node(observation.traffic), keep_inter_node(expected), "{case}");
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn openmpi_calls_the_function_and_segment_size_that_a_rule_names() {
    let mpi = Installation::new(Library::OpenMpi);
    let rules = mpi.tune_and_install(&["--collective=bcast", "--assume=matching-types"]);
    let sizes = list_threshold_cases(&rules, &[7], MAX_BYTES).iter().map(|case| case.bytes).collect_vec();
    let mut oracle = Command::new(project_path("tests/oracle/mpi-which"));
    oracle.arg("--mpi").arg(mpi.get_oracle_name()).arg("--rules").arg(mpi.get_path("rules"));
    oracle.args(["--collective", "bcast", "--ranks", "7", "--timeout", "120", "--bytes", &sizes.iter().join(",")]);
    let mut segmented_count = 0;
    for (&bytes, line) in sizes.iter().zip_eq(stdout_of(&mut oracle).lines().skip(1)) {
        let choice = rules.select(Collective::Bcast, &Call::new(7, bytes));
        let function = choice.algorithm().name.replace("openmpi_", "bcast_intra_").replace("binary_tree", "bintree");
        let segment = choice.get(Parameter::Segment).map(|segment| format!("(segsize={segment}"));
        segmented_count += usize::from(segment.is_some());
        assert!(
            function.ends_with("builtin") || line.contains(&(function + &segment.unwrap_or_default())),
            "{choice}: {line}"
        );
    }
    assert!(segmented_count > 0);
}
