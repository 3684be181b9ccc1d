//! `coll-tune run`, and the CI examples that call it.

use std::{fs, process::Command};

use super::{PLATFORM, QUICK, Sandbox, assert_contains};
use crate::support::{coll_tune, project_path, stdout_of};

const JOBS: &str = "\
format: 1
defaults:
  collective: [barrier, scatter]
  max_bytes: 64KiB
  effort: 0.05
clusters:
  - platform: ../small.xml
    out: [small.yaml, small.rs]
  - platform: ../other.xml
    out: other.yaml
    collective: barrier
    exclude: [ompi_bruck]
";

fn create_job_sandbox(jobs: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("tuned")).unwrap();
    sandbox.write("tuned/jobs.yaml", jobs);
    sandbox.write("other.xml", PLATFORM.replace("20us", "2us"));
    sandbox
}

#[test]
fn job_file_is_equivalent_to_flags() {
    let sandbox = create_job_sandbox(JOBS);
    sandbox.capture_stdout(1, "run tuned/jobs.yaml --check");
    sandbox.capture_stdout(0, "run tuned/jobs.yaml");
    sandbox.capture_stdout(0, &format!("{QUICK} --out tuned/small.yaml --out tuned/small.rs --check"));
    let other = sandbox.read("tuned/other.yaml");
    assert!(other.contains("barrier:") && !other.contains("scatter:") && !other.contains("ompi_bruck"), "{other}");

    fs::remove_file(sandbox.path("tuned/small.rs")).unwrap();
    assert_contains(&sandbox.capture_stdout(1, "run tuned/jobs.yaml --check"), "Out of date: small.rs");
    sandbox.capture_stdout(0, "run tuned/jobs.yaml --check --only other");
    sandbox.assert_rejected("run tuned/jobs.yaml --only othre", "did you mean `other`");
}

#[test]
fn error_in_any_cluster_is_reported_before_tuning() {
    for (valid, invalid, expected_error) in [
        ("exclude:", "exlude:", "jobs.yaml:12: unknown key `exlude`; did you mean `exclude`?"),
        ("max_bytes:", "max_byte:", "jobs.yaml:4: unknown key `max_byte`"),
        ("defaults:", "default:", "jobs.yaml:2: unknown field `default`"),
        ("64KiB", "lots", "jobs.yaml:4: invalid value 'lots' for 'max_bytes'"),
        ("[ompi_bruck]", "{ barrier: ompi_bruck }", "jobs.yaml:12: `exclude` takes a value or a list"),
        ("    out: other.yaml\n", "", "jobs.yaml:9: the key `out` is missing"),
        ("../other.xml", "absent.xml", "jobs.yaml:9: "),
        ("other.yaml", "../tuned/small.yaml", "two clusters write"),
    ] {
        let sandbox = create_job_sandbox(&JOBS.replace(valid, invalid));
        sandbox.assert_rejected("run tuned/jobs.yaml", expected_error);
        assert!(!sandbox.path("tuned/small.yaml").exists());
    }
}

#[test]
fn scalars_keep_their_spelling() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "jobs.yaml",
        "format: 1
defaults: { collective: barrier, effort: 5e-2, max_ranks: 0x4, target: openmpi, library_version: &version 4.10 }
clusters:
  - { platform: small.xml, out: [rules.yaml, *version, 1e3, 0x10, True, .inf], settings: 1.50 }",
    );
    sandbox.capture_stdout(0, "run jobs.yaml");
    assert_contains(&sandbox.read("rules.yaml"), "openmpi 4.10");
    assert_contains(&sandbox.read("rules.yaml"), "2 to 4");
    let expected = [".inf", "0x10", "1.50", "1e3", "4.10", "True", "jobs.yaml", "rules.yaml", "small.xml"];
    assert_eq!(sandbox.list_files(), expected);
}

#[test]
fn first_run_succeeds_without_the_keep_file() {
    let sandbox = create_job_sandbox(&JOBS.replace("    out: [small", "    keep: small.yaml\n    out: [small"));
    assert_contains(&sandbox.capture_stdout(1, "run tuned/jobs.yaml --only small --check"), "small.yaml is missing");
    sandbox.capture_stdout(0, "run tuned/jobs.yaml --only small");
    assert_contains(&sandbox.capture_stdout(0, "run tuned/jobs.yaml --only small"), "Up to date: small.yaml, small.rs");
}

#[test]
#[ignore = "needs a whole tuning run"]
fn committed_twosite_results_are_up_to_date() {
    coll_tune().args(["run", "results/jobs.yaml", "--check", "--only", "twosite"]).assert().success();
}

#[test]
#[ignore = "needs check-jsonschema"]
fn ci_examples_match_their_schemas() {
    for (schema, example) in [("vendor.github-workflows", "github-actions.yml"), ("vendor.gitlab-ci", "gitlab-ci.yml")]
    {
        stdout_of(
            Command::new("check-jsonschema")
                .args(["--builtin-schema", schema])
                .arg(project_path("docs/ci").join(example)),
        );
    }
}
