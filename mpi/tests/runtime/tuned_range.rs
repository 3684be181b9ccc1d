//! Calls outside the range that the rules were tuned for go to the library.

use crate::{
    job::{JobOutput, RankGroup, compile_program, launch, launch_groups, write_rules},
    toolchain::{MPICC, package_path},
};

const TABLES: &str = "tables:\n  allreduce:\n    - use: default\n  bcast:\n    - use: flattree\n";

/// Writes [`TABLES`] with the given lines under `tuned_for`.
fn write_tuned_rules(file_name: &str, tuned_for: &[&str]) -> String {
    write_rules(file_name, &format!("tuned_for:\n  {}\n{TABLES}", tuned_for.join("\n  ")))
}

/// Runs a bcast, an allreduce, an alltoall and a scatter. `nodes` has one character per rank, which names its node.
fn run_collectives(variables: &[&str], nodes: &str, bytes: u32) -> JobOutput {
    let nodes_variable = format!("TEST_NODES={nodes}");
    let variables = [variables, &[&nodes_variable]].concat();
    launch(nodes.len() as u32, &variables, &[&compile_program("edge_cases"), "four_collectives", &bytes.to_string()])
}

fn find_allreduce_row(output: &JobOutput) -> String {
    output.list_report_rows().into_iter().find_map(|row| Some(row.strip_prefix("allreduce ")?.to_owned())).unwrap()
}

#[test]
fn calls_outside_the_range_go_to_the_library_with_the_reason() {
    let tuned_for = ["placement: 8 ranks on 4 nodes", "ranks: 2 to 3", "bytes: one element to 1 KiB"];
    let rules = write_tuned_rules("small_range.yaml", &tuned_for);
    for (nodes, bytes, expected) in [
        ("001", 1024, "default"),
        ("001", 1028, "library: bytes outside the tuned range"),
        ("0011", 1024, "library: ranks outside the tuned range"),
        ("000", 1024, "library: ranks per node outside the tuned range"),
        ("012", 1024, "library: ranks per node outside the tuned range"),
    ] {
        assert_eq!(find_allreduce_row(&run_collectives(&[&rules], nodes, bytes)), expected, "{nodes} {bytes}");
    }
}

#[test]
fn rules_for_one_rank_per_node_are_not_used_on_shared_nodes() {
    let rules = format!("COLL_TUNE_RULES={}", package_path("../results/ethernet/rules.yaml"));
    let count_fallbacks = |nodes| {
        let rows = run_collectives(&[&rules], nodes, 64).list_report_rows();
        rows.iter().filter(|row| row.ends_with("library: ranks per node outside the tuned range")).count()
    };
    assert_eq!([count_fallbacks("01"), count_fallbacks("00")], [0, 4]);
}

#[test]
fn forced_algorithm_ignores_the_range() {
    let rules = write_tuned_rules("forced_range.yaml", &["bytes: one element to 8 B"]);
    let rows = run_collectives(&[&rules, "COLL_TUNE_ALLREDUCE=rdb"], "01", 64).list_report_rows();
    assert_eq!(rows[0], "allreduce rdb");
    assert_eq!(rows[2], "bcast library: bytes outside the tuned range");
}

#[test]
fn free_text_sets_no_limit_and_is_reported() {
    let rules = write_tuned_rules("free_text.yaml", &["ranks: any job of ours", "bytes: one element to 1 KiB"]);
    let output = run_collectives(&[&rules], "000", 64);
    assert_eq!(find_allreduce_row(&output), "default");
    output.assert_single_message("free text under `ranks`");
}

#[test]
fn ranks_with_different_ranges_run_untuned() {
    let command = [&compile_program("edge_cases"), "single_allreduce"];
    let groups = [("range_a.yaml", "ranks: 2 to 8"), ("range_b.yaml", "ranks: 4 to 8")]
        .map(|(file_name, range)| RankGroup::new(1, &[write_tuned_rules(file_name, &[range])], &command));
    launch_groups(MPICC, &groups).assert_single_message("differ from rank 0");
}
