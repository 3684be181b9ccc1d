//! The `verify` command.

use crate::support::coll_tune;

/// Runs `coll-tune verify`, and returns its exit code, standard output and standard error.
fn run_verify(arguments: &str) -> (i32, String, String) {
    let output = coll_tune().arg("verify").args(arguments.split(' ')).output().unwrap();
    let decode = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), decode(output.stdout), decode(output.stderr))
}

#[test]
fn table_lists_the_case_count_of_each_choice() {
    let (code, table, _) = run_verify("--algorithm flattree --ranks 3,5 --bytes 0,1KiB,1GiB --format csv");
    assert_eq!((code, table.as_str()), (0, "collective,algorithm,cases,status\nbcast,flattree,6,ok\n"));
}

#[test]
fn invalid_arguments_exit_with_2_and_name_the_cause() {
    for (arguments, message) in [
        ("--collective bcast --algorithm flatree", "did you mean `flattree`"),
        ("--algorithm nothing", "no collective has the algorithm `nothing`"),
        ("--collective scan", "collective `scan` is not supported"),
        ("--ranks 0", "1..=2048"),
        ("--bytes 2TiB", "limited to 1 TiB"),
    ] {
        let (code, _, error) = run_verify(arguments);
        assert!(code == 2 && error.contains(message), "{arguments}: {error}");
    }
}
