//! Legal calls that few programs make, and the runtime's limits on resources.

use crate::job::{JobOutput, compile_program, launch};

/// Runs a case of `programs/edge_cases.c` with forced algorithms.
pub fn run_case(rank_count: u32, arguments: &[&str]) -> JobOutput {
    let variables = [
        "COLL_TUNE_ALLREDUCE=default",
        "COLL_TUNE_BCAST=flattree",
        "COLL_TUNE_GATHER=ompi_binomial",
        "COLL_TUNE_SCATTER=ompi_binomial",
    ];
    let output = launch(rank_count, &variables, &[&[compile_program("edge_cases").as_str()], arguments].concat());
    assert_eq!(output.stdout, "ok\n");
    output
}

#[test]
fn only_unsupported_calls_go_to_the_library() {
    let expected = [
        ("allreduce default", 2),
        ("allreduce library: intercommunicator, or processes of another job", 1),
        ("allreduce library: reduction on a derived or padded datatype", 1),
        ("bcast flattree", 5),
    ];
    let call_counts = run_case(3, &["unusual_calls"]).parse_call_counts();
    assert_eq!(call_counts, expected.map(|(row, count)| (row.to_owned(), count)).into());
}

#[test]
fn contiguous_type_of_an_f90_real_is_broadcast() {
    let output = launch(2, &["COLL_TUNE_BCAST=flattree"], &[&compile_program("f90_real_bcast")]);
    assert_eq!(output.list_report_rows(), ["bcast flattree"]);
}

#[test]
fn duplicates_are_freed_with_their_communicators() {
    assert_eq!(run_case(2, &["short_lived_communicators"]).parse_call_counts()["allreduce default"], 2100);
}

#[test]
fn communicators_beyond_the_duplicate_limit_go_to_the_library() {
    let call_counts = run_case(2, &["long_lived_communicators"]).parse_call_counts();
    // Rank 0 uses one of its 128 duplicates for MPI_COMM_SELF.
    assert_eq!(call_counts["allreduce library: too many communicators"], 1100 - 127);
}

#[test]
fn retained_memory_stays_within_the_documented_limit() {
    assert_eq!(run_case(2, &["growing_vectors", &(40 << 20).to_string()]).list_report_rows(), ["allreduce default"]);
}

#[test]
fn threads_can_call_collectives_concurrently() {
    assert_eq!(run_case(2, &["threads"]).parse_call_counts()["allreduce default"], 300);
}

#[test]
#[ignore = "needs 3 GiB of memory"]
fn message_above_2_gib_is_delivered() {
    assert_eq!(run_case(2, &["bcast_above_2_gib"]).list_report_rows(), ["bcast flattree"]);
}
