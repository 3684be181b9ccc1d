//! The arguments and environments that `scripts/coll-tune-slurm` accepts or rejects.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use super::{Sandbox, assert_contains};
use crate::support::{project_path, stdout_of};

const PROGRAM: &str = env!("CARGO_BIN_EXE_coll-tune");
const JOB: &str = "--platform small.xml --collective barrier --effort 0.05";

#[test]
fn invalid_arguments_are_rejected_before_submission() {
    let sandbox = Sandbox::new();
    sandbox.write("sbatch", "#!/bin/sh\ntouch submitted\n");
    fs::set_permissions(sandbox.path("sbatch"), PermissionsExt::from_mode(0o755)).unwrap();
    let search_path = format!("{}:{}", sandbox.path("").display(), std::env::var("PATH").unwrap());
    for (program, directory, arguments, expected_error) in [
        (PROGRAM, "results", "--out a.yaml --results other", "--results is set from"),
        (PROGRAM, "results", "--out a.yaml --shard=1/2", "--shard is set from"),
        (PROGRAM, "results", "--out a.yaml --jobs many", "positive integers"),
        (PROGRAM, "results", "--out a.yaml --efort 2", "--efort"),
        (PROGRAM, "results", "--seed 1", "need an --out"),
        (PROGRAM, "back\\slash", "--out a.yaml", "contains a backslash"),
        ("no-such-program", "results", "--out a.yaml", "set COLL_TUNE"),
    ] {
        let mut script = Command::new(project_path("scripts/coll-tune-slurm"));
        script.args(["2", directory]).args(JOB.split(' ')).args(arguments.split(' '));
        script.env("COLL_TUNE", program).env("PATH", &search_path).current_dir(sandbox.path(""));
        let output = script.output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}");
        assert_contains(&String::from_utf8_lossy(&output.stderr), expected_error);
    }
    assert_eq!(sandbox.list_files(), ["sbatch", "small.xml"]);
}

#[test]
#[ignore = "needs Slurm"]
fn jobs_succeed_without_exported_environment_with_jobs_flag_and_with_percent_in_paths() {
    let sandbox = Sandbox::new();
    sandbox.capture_stdout(0, &format!("{JOB} --out expected.yaml"));
    fs::create_dir(sandbox.path("50%j")).unwrap();
    fs::copy(sandbox.path("small.xml"), sandbox.path("50%j/small.xml")).unwrap();

    let submit_and_wait = r#""$@" && while [ -n "$(squeue --noheader)" ]; do sleep 0.5; done"#;
    let mut command = Command::new(project_path(".ci/slurm"));
    command.args(["timeout", "300", "sh", "-c", submit_and_wait, "sh"]).arg(project_path("scripts/coll-tune-slurm"));
    command.args(["2", "100%a"]).args(JOB.split(' ')).args(["--jobs", "1", "--out", "rules.yaml"]);
    stdout_of(command.env("COLL_TUNE", PROGRAM).env("SBATCH_EXPORT", "NONE").current_dir(sandbox.path("50%j")));

    assert_contains(&sandbox.read("50%j/100%a/logs/merge.log"), "Wrote rules.yaml");
    assert_eq!(sandbox.read("50%j/rules.yaml"), sandbox.read("expected.yaml"));
}
