//! The tuning command: determinism of its outputs, `--check`, its summary and its input validation.

use std::fs::{self, File};

use itertools::Itertools;
use polars::prelude::{ParquetReader, SerReader};

use super::{PLATFORM, QUICK, Sandbox, assert_contains};

const OUTPUTS: [&str; 7] = ["out.c", "out.csv", "out.h", "out.md", "out.parquet", "out.rs", "out.yaml"];

fn format_all_outputs_args() -> String {
    format!("{QUICK} {}", OUTPUTS.iter().map(|name| format!("--out {name}")).join(" "))
}

#[test]
fn outputs_depend_on_neither_threads_nor_directory() {
    let [single_threaded, multi_threaded] = [1, 2].map(|jobs| {
        let sandbox = Sandbox::new();
        let platform = sandbox.path("small.xml");
        let summary = sandbox.capture_stdout(
            0,
            &format!("{} --jobs {jobs}", format_all_outputs_args().replace("small.xml", platform.to_str().unwrap())),
        );
        (summary, OUTPUTS.map(|name| fs::read(sandbox.path(name)).unwrap()))
    });
    assert!(single_threaded == multi_threaded);
    let (summary, _) = single_threaded;
    assert_contains(&summary, "vs ompi");
    assert!(summary.lines().all(|line| line.len() <= 120), "{}", summary);
    assert!(!summary.contains('\x1b'), "output to a pipe must have no colour codes");
}

#[test]
fn repeated_run_preserves_modification_times_and_matches_emit() {
    let sandbox = Sandbox::new();
    let get_modification_times = || OUTPUTS.map(|name| fs::metadata(sandbox.path(name)).unwrap().modified().unwrap());
    sandbox.capture_stdout(0, &format_all_outputs_args());
    let initial_times = get_modification_times();
    assert_contains(&sandbox.capture_stdout(0, &format_all_outputs_args()), "Up to date:");
    sandbox.capture_stdout(0, "emit out.yaml --out out.rs --out out.c --check");
    assert_eq!(get_modification_times(), initial_times);
    assert_eq!(sandbox.list_files(), [&OUTPUTS[..], &["small.xml"]].concat());

    let timings = ParquetReader::new(File::open(sandbox.path("out.parquet")).unwrap()).finish().unwrap();
    assert!(timings.height() > 0);
    assert_eq!(sandbox.read("out.csv").lines().count(), 1 + timings.height());
}

#[test]
fn check_writes_nothing_and_prints_differences() {
    let sandbox = Sandbox::new();
    let job = format!("{QUICK} --out out.yaml --out out.rs");
    let check = format!("{job} --check");
    assert_contains(&sandbox.capture_stdout(1, &check), "out.rs is missing");
    assert_eq!(sandbox.list_files(), ["small.xml"]);

    sandbox.capture_stdout(0, &job);
    let selector = sandbox.read("out.rs");
    sandbox.write("out.rs", selector.replace('\n', "\r\n"));
    sandbox.capture_stdout(0, &check);
    sandbox.write("out.rs", selector + "// An edit\n");
    assert_contains(&sandbox.capture_stdout(1, &check), "-// An edit");

    let rules = sandbox
        .read("out.yaml")
        .replace("  barrier:\n", "  barrier:\n    - { when: ranks = 8, use: ompi_doublering }\n");
    sandbox.write("out.yaml", &rules);
    let difference = sandbox.capture_stdout(1, &check);
    assert_contains(&difference, "Decisions changed in 1 region of 1 collective: 1 faster");
    assert_contains(&difference, "ranks = 8");
    assert_eq!(sandbox.read("out.yaml"), rules);
}

#[test]
fn invalid_input_is_rejected_before_simulation() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("directory.rs")).unwrap();
    sandbox.write("broken.xml", PLATFORM.replace("125MBps", "fast"));
    for (arguments, expected_error) in [
        ("--platform small.xml --out missing/out.rs", "its directory does not exist"),
        ("--platform small.xml --out directory.rs", "not a regular file"),
        ("--platform small.xml --out out.txt", "must end in one of .rs"),
        ("--platform missing.xml --out out.rs", "missing.xml"),
        ("--platform broken.xml --out out.rs", "broken.xml:3"),
        ("--platform small.xml --out out.rs --max-ranks 9", "exceeds the 8 ranks"),
        ("--platform small.xml --out out.rs --exclude binomal_tree", "did you mean `binomial_tree`"),
        ("--platform small.xml --out out.rs --cfg smpi/barrier:ompi_bruck", "only `simulate`"),
    ] {
        sandbox.assert_rejected(&format!("{arguments} --results timings"), expected_error);
    }
    assert_eq!(sandbox.list_files(), ["broken.xml", "directory.rs", "small.xml"]);
}

#[test]
fn summary_states_the_placement() {
    let sandbox = Sandbox::new();
    sandbox.write("hosts", "node0\nnode1\nnode2\n");
    let job = "--platform small.xml --collective barrier --effort 0.05 --out out.yaml";
    assert_contains(&sandbox.capture_stdout(0, job), "Placement: 8 ranks on 8 nodes");
    assert_contains(&sandbox.capture_stdout(0, &format!("{job} --hostfile hosts")), "Placement: 3 ranks on 3 nodes");
}
