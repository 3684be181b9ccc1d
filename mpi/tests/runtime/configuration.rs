//! The sources of the runtime's decisions, and its behaviour when they are missing or inconsistent.

use std::path::Path;

use coll_tune::{
    algorithms::{Call, Collective, Nodes, Selector},
    rules::Rules,
};

use crate::{
    job::{JobOutput, RankGroup, compile_program, launch, launch_groups, write_rules},
    toolchain::{MPICC, SELECTOR_DIRECTORY, build_artifact, build_runtime, compile, package_path},
};

const ALLREDUCE_TABLE: &str = "tables:\n  allreduce:\n    - use: default\n";

/// Runs one allreduce on groups of (rank count, variables).
fn run_single_allreduce(groups: &[(u32, &[&str])]) -> JobOutput {
    let command = [&compile_program("edge_cases"), "single_allreduce"];
    let groups = groups.iter().map(|&(rank_count, variables)| RankGroup::new(rank_count, variables, &command));
    launch_groups(MPICC, &Vec::from_iter(groups))
}

fn assert_ran_untuned(output: &JobOutput, expected_message: &str) {
    output.assert_single_message(expected_message);
    assert_eq!(output.stdout, "ok\n");
    assert_eq!(output.list_report_rows(), ["allreduce library: tuning disabled at MPI_Init"]);
}

#[test]
fn rules_are_evaluated_with_the_real_size_and_placement() {
    let tables = "tables:
  bcast:
    - { when: bytes >= 1KiB and ranks_per_node >= 3, use: flattree }
    - use: default
  allreduce:
    - use: rdb
  alltoall:
    - use: ring
";
    let rules = write_rules("placement.yaml", tables);
    let variables = [&rules, "TEST_NODES=0100", "COLL_TUNE_ALLREDUCE=lr", "COLL_TUNE_ALLTOALL=library"];
    let output = launch(4, &variables, &[&compile_program("edge_cases"), "four_collectives", "1024"]);
    assert_eq!(
        output.list_report_rows(),
        ["allreduce lr", "alltoall library: forced by the environment", "bcast flattree", "scatter library: no rule"]
    );
}

#[test]
fn rules_decide_where_a_forced_algorithm_is_not_valid() {
    let rules = write_rules("fallback.yaml", ALLREDUCE_TABLE);
    let output = run_single_allreduce(&[(3, &[&rules, "COLL_TUNE_ALLREDUCE=rab1"])]);
    assert_eq!(output.list_report_rows(), ["allreduce default"]);
}

#[test]
fn invalid_configuration_prints_one_message_and_runs_untuned() {
    let misspelt_rules = write_rules("misspelt.yaml", "tables:\n  allreduce:\n    - use: defualt\n");
    for (variable, expected_message) in [
        ("COLL_TUNE_RULES=", "COLL_TUNE_RULES is not set"),
        ("COLL_TUNE_RULES=absent.yaml", "absent.yaml: No such file"),
        (&misspelt_rules, "misspelt.yaml:4"),
        ("COLL_TUNE_ALLREDUCE=defualt", "did you mean `default`"),
    ] {
        assert_ran_untuned(&run_single_allreduce(&[(2, &[variable])]), expected_message);
    }
}

#[test]
fn ranks_with_different_rules_run_untuned() {
    let plain = write_rules("plain.yaml", ALLREDUCE_TABLE);
    let commented = write_rules("commented.yaml", &format!("# The same rules\n{ALLREDUCE_TABLE}"));
    assert_eq!(run_single_allreduce(&[(1, &[&plain]), (1, &[&commented])]).list_report_rows(), ["allreduce default"]);
    let forced = [&plain, "COLL_TUNE_BCAST=default"];
    assert_ran_untuned(&run_single_allreduce(&[(1, &[&plain]), (2, &forced)]), "rank 1: the rules, forced");
    assert_ran_untuned(&run_single_allreduce(&[(2, &[&plain]), (1, &["COLL_TUNE_RULES=absent.yaml"])]), "rank 2: ");
}

#[test]
fn gpu_support_on_one_rank_disables_tuning_on_all() {
    let variables = ["COLL_TUNE_ALLREDUCE=default", "TEST_GPU_RANK=1", "COLL_TUNE_HOST_BUFFERS=1"];
    assert_ran_untuned(&run_single_allreduce(&[(2, &variables[..2])]), "GPU memory");
    assert_eq!(run_single_allreduce(&[(2, &variables)]).list_report_rows(), ["allreduce default"]);
}

#[test]
fn examples_run_their_compiled_selectors_within_the_tuned_range() {
    let rules = Rules::load(Path::new(&package_path(&format!("{SELECTOR_DIRECTORY}/rules.yaml")))).unwrap();
    let mut expected_rows = Vec::from([8, 800_000].map(|bytes| {
        let call = Call { element_size: 8, ..Nodes::new([0; 4]).call(bytes) };
        format!("{:?}", rules.select(Collective::Allreduce, &call))
    }));
    expected_rows.sort();
    expected_rows.dedup();

    let selector_source = package_path(&format!("{SELECTOR_DIRECTORY}/selector.c"));
    let c_example = compile(MPICC, "examples/sum.c", "sum", &[&selector_source, &build_runtime()]);
    for example in [c_example, build_artifact("examples/sum")] {
        let output = launch(4, &["LD_PRELOAD="], &[&example]);
        assert_eq!(output.stdout, "1 sums of 6\n100000 sums of 6\n");
        assert_eq!(output.list_report_rows(), expected_rows);
        // The selector was tuned for at most 8 ranks per node.
        let rows = launch(9, &["LD_PRELOAD="], &[&example]).list_report_rows();
        assert_eq!(rows, ["allreduce library: ranks per node outside the tuned range"]);
    }
}
