//! The command line with `--target`, and `score` on site files.

use std::fs;

use tempfile::TempDir;

use super::{assert_contains, create_mock_tools};
use crate::support::coll_tune;

const SMALL_RUN: [&str; 8] =
    ["--platform", "platforms/ethernet.xml", "--max-ranks", "8", "--max-bytes", "256KiB", "--collective", "reduce"];

/// Runs `command`, asserts its exit code, and returns its standard output and standard error.
fn run_command(command: &mut assert_cmd::Command, expected_code: i32) -> (String, String) {
    let output = command.assert().code(expected_code).get_output().clone();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn tune_writes_file_and_settings_and_emit_reproduces_the_file() {
    let directory = tempfile::tempdir().unwrap();
    let [file, rules, settings, emitted] =
        ["a.conf", "a.yaml", "a.sh", "b.conf"].map(|name| directory.path().join(name));
    let mut tune = coll_tune();
    tune.args(SMALL_RUN).args(["--collective", "scatter", "--target", "openmpi", "--library-version", "4.1"]);
    let (summary, _) =
        run_command(tune.arg("--settings").arg(&settings).arg("--out").arg(&file).arg("--out").arg(&rules), 0);
    assert_contains(&summary, "vs builtin");
    assert_contains(&summary, "`--assume commutative` gains: reduce 1.");
    assert_contains(&summary, "Not tuned in scatter");
    assert_contains(&summary, "export OMPI_MCA_coll_tuned_reduce_algorithm=0");
    assert_contains(&fs::read_to_string(settings).unwrap(), file.to_str().unwrap());

    run_command(tune.arg("--check"), 0);
    run_command(coll_tune().env("PATH", "").arg("emit").arg(&rules).arg("--out").arg(&emitted), 0);
    assert_eq!(fs::read_to_string(emitted).unwrap(), fs::read_to_string(file).unwrap());
}

#[test]
fn unknown_or_unsupported_target_is_rejected_without_output() {
    let directory = tempfile::tempdir().unwrap();
    for (arguments, expected_error) in [
        (&["--target", "openmpi", "--library-version", "6"][..], "Open MPI 6.0.0 is not supported"),
        (&["--target", "mpich", "--library-version", "5.1"], "MPICH 5.1.0 is not supported"),
        (&["--target", "mpich"], "MPICH was not found on PATH; name the release with --library-version"),
        (&["--target", "mvapich2"], "MVAPICH is not supported"),
        (&["--target", "opnempi"], "did you mean `openmpi`?"),
        (&["--assume", "commutative"], "need --target"),
        (&["--target", "smpi", "--settings", "settings.sh"], "--settings needs --target openmpi or mpich"),
    ] {
        let mut tune = coll_tune();
        tune.env("PATH", "").args(SMALL_RUN).args(arguments).arg("--out").arg(directory.path().join("rules"));
        assert_contains(&run_command(&mut tune, 2).1, expected_error);
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn mpich_derivative_on_path_is_reported_as_unsupported() {
    let create_command = |tools: &TempDir, target| {
        let mut tune = coll_tune();
        tune.env("PATH", tools.path()).args(SMALL_RUN).args(["--target", target]);
        tune.arg("--out").arg(tools.path().join("rules"));
        tune
    };
    let stock_mpich = ("mpichversion", "MPICH Version:    \t4.1.2");
    for (tools, expected_library) in [
        (&[("mpichversion", "MVAPICH2 Version:     \t2.3.7")][..], "MVAPICH"),
        (&[("mpiname", "MVAPICH 4.0")], "MVAPICH"),
        (&[("mpirun", "Intel(R) MPI Library for Linux* OS, Version 2021.11"), stock_mpich], "Intel MPI"),
        (&[("mpichversion", "MPI VERSION    : CRAY MPICH version 8.1.28.15 (ANL base 3.4a2)")], "Cray MPICH"),
    ] {
        let tools = create_mock_tools(tools);
        for target in ["mpich", "openmpi"] {
            let (_, error) = run_command(&mut create_command(&tools, target), 2);
            assert_contains(&error, &format!("is {expected_library}, which is not supported"));
        }
    }
    let tools = create_mock_tools(&[stock_mpich]);
    let (_, error) = run_command(create_command(&tools, "mpich").env("CRAY_MPICH_VERSION", "9.0.1"), 2);
    assert_contains(&error, "is Cray MPICH, which is not supported");
}

#[test]
fn score_reads_site_file_and_reports_unsafe_rules() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{feff}1\r\n11\r\n1\r\n2 1\r\n0 3 0 0\r\n").unwrap();
    let mut score = coll_tune();
    score.arg("score").arg(file.path()).args(SMALL_RUN);
    let (table, warnings) = run_command(score.args(["--library-version", "5", "--cells", "10", "--format", "csv"]), 0);
    assert_contains(&warnings, ":5: reduce `openmpi_pipeline` gives wrong results");
    let mean_loss: f64 = table.lines().nth(1).unwrap().split(',').nth(4).unwrap().parse().unwrap();
    assert!(table.contains("vs_builtin") && mean_loss > 0.2, "{table}");
}

#[test]
fn score_names_related_file_formats_and_wrong_counts() {
    for (file_name, expected_error) in [
        ("openmpi-6-rules.json", "JSON rules file of Open MPI 6"),
        ("han-rules.conf", "rules file of Open MPI's coll/han"),
        ("mpich-5.1-tree.json", "selection tree of MPICH 5.1"),
        ("device-tree.json", "selection tree of MPICH's ch4 device"),
        ("miscounted.conf", "miscounted.conf:5: the number of rules is 3, but the file lists 2"),
    ] {
        let mut score = coll_tune();
        score
            .arg("score")
            .arg(format!("tests/data/faults/{file_name}"))
            .args(SMALL_RUN)
            .args(["--library-version", "4.1"]);
        assert_contains(&run_command(&mut score, 2).1, expected_error);
    }
}
