//! Erroneous calls, and errors while an algorithm runs.

use coll_tune::algorithms::Collective;

use crate::{
    edge_cases::run_case,
    job::{compile_program, launch},
};

#[test]
fn invalid_arguments_give_the_same_errors_as_the_library() {
    let program = compile_program("invalid_calls");
    let expected = launch(2, &["LD_PRELOAD="], &[&program]);
    let variables = Collective::ALL.map(|collective| format!("COLL_TUNE_{}=default", collective.name().to_uppercase()));
    let actual = launch(2, &variables, &[&program]);
    for (actual_line, expected_line) in actual.stdout.lines().zip(expected.stdout.lines()) {
        assert_eq!(actual_line, expected_line);
    }
    assert_eq!(actual.stdout, expected.stdout);
    assert!(expected.stdout.matches("handler calls 1").count() >= 15, "{}", expected.stdout);
    let rows = actual.list_report_rows();
    for row in ["allreduce default", "allreduce library: invalid arguments"] {
        assert!(rows.contains(&row.to_owned()), "{rows:?}");
    }
}

#[test]
fn failed_transfer_reaches_the_error_handler() {
    assert_eq!(run_case(2, &["truncated_bcast"]).list_report_rows(), ["bcast flattree"]);
}

#[test]
fn count_mismatch_at_the_root_does_not_hang() {
    let output = run_case(2, &["mismatched_counts"]);
    assert_eq!(output.list_report_rows(), ["gather ompi_binomial", "scatter ompi_binomial"]);
    output.assert_single_message("recvcount describes more data than sendcount");
}

#[test]
fn failed_allocation_returns_err_no_mem() {
    assert_eq!(run_case(2, &["out_of_memory"]).list_report_rows(), ["allreduce default"]);
}
