//! Times on random and public platforms, against SimGrid's.

use std::{
    env,
    fmt::Display,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
};

use itertools::Itertools;
use tempfile::tempdir;

use super::random;
use crate::support::{coll_tune, external_data_path, project_path, stdout_of};

const RELATIVE_TOLERANCE: f64 = 1e-6;
const ALGORITHMS: [(&str, &str); 3] = [("alltoall", "basic_linear"), ("alltoall", "ring"), ("bcast", "binomial_tree")];

/// Returns the arguments, common to `simulate` and `smpi-time`, for two message sizes on all ranks of `hostfile`.
fn build_arguments(platform: &Path, hostfile: &Path, (collective, algorithm): (&str, &str)) -> Vec<String> {
    let ranks = fs::read_to_string(hostfile).unwrap().lines().count().to_string();
    let [platform, hostfile] = [platform, hostfile].map(|path| path.to_str().unwrap());
    let words = ["--platform", platform, "--hostfile", hostfile, "--collective", collective, "--algorithm", algorithm];
    words.into_iter().chain(["--ranks", &ranks, "--bytes", "1000,100000"]).map(String::from).collect()
}

/// Writes the platform and the hostfile for `seed` into `directory`, and returns the arguments that use them.
fn write_random_platform(seed: u64, directory: &Path) -> Vec<String> {
    let (generated, platform, hostfile) = (
        random::generate_platform(seed),
        directory.join(format!("{seed}.xml")),
        directory.join(format!("{seed}.hosts")),
    );
    fs::write(&platform, generated.xml).unwrap();
    fs::write(&hostfile, generated.hosts.join("\n") + "\n").unwrap();
    build_arguments(&platform, &hostfile, ALGORITHMS[seed as usize % ALGORITHMS.len()])
}

fn parse_seconds_column(csv: &str) -> Vec<f64> {
    csv.lines().skip(1).map(|row| row.split(',').nth(4).unwrap().parse().unwrap_or(f64::NAN)).collect()
}

fn simulate_with_coll_tune(arguments: &[String]) -> Vec<f64> {
    let run = coll_tune()
        .args(["simulate", "--model", "smpi", "--format", "csv", "--jobs", "1"])
        .args(arguments)
        .assert()
        .success();
    parse_seconds_column(str::from_utf8(&run.get_output().stdout).unwrap())
}

fn simulate_with_smpi(arguments: &[String]) -> Vec<f64> {
    parse_seconds_column(&stdout_of(Command::new(project_path("tests/oracle/smpi-time")).args(arguments)))
}

fn describe_mismatch(case: impl Display, actual: &[f64], expected: &[f64]) -> Option<String> {
    let is_close = |(actual, expected): (&f64, &f64)| (actual / expected - 1.0).abs() <= RELATIVE_TOLERANCE;
    let is_equal = actual.len() == 2 && actual.iter().zip_eq(expected).all(is_close);
    (!is_equal).then(|| format!("{case}: {actual:?}, not {expected:?}"))
}

#[test]
fn random_platforms_match_recorded_smpi_times() {
    let directory = tempdir().unwrap();
    let rows = include_str!("smpi-times.csv").lines().skip(1).collect_vec();
    assert!(rows.len() >= 100);
    let mismatches = rows.iter().filter_map(|row| {
        let (seed, recorded) = row.split_once(',').unwrap();
        let recorded = recorded.split(',').map(|time| time.parse().unwrap()).collect_vec();
        describe_mismatch(
            seed,
            &simulate_with_coll_tune(&write_random_platform(seed.parse().unwrap(), directory.path())),
            &recorded,
        )
    });
    assert_eq!(mismatches.collect_vec(), [""; 0]);
}

/// `PLATFORM_SEEDS=0..500` selects other seeds. With `--nocapture` the test prints the rows of `smpi-times.csv`.
#[test]
#[ignore = "needs SimGrid"]
fn random_platforms_agree_with_smpi() {
    let seeds: Range<u64> = env::var("PLATFORM_SEEDS").map_or(100..130, |range| {
        let (first, end) = range.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    assert!(!seeds.is_empty(), "PLATFORM_SEEDS selects no seed");
    let directory = tempdir().unwrap();
    let mut mismatches = seeds.filter_map(|seed| {
        let arguments = write_random_platform(seed, directory.path());
        let (actual, expected) = (simulate_with_coll_tune(&arguments), simulate_with_smpi(&arguments));
        println!("{seed},{:e}", expected.iter().format(","));
        describe_mismatch(seed, &actual, &expected)
    });
    let mismatches = mismatches.join("\n");
    assert!(mismatches.is_empty(), "{mismatches}\nThe files are in {}", directory.keep().display());
}

/// Returns the third-party platform files, except the one with Vivaldi routing, which is not modelled.
fn list_public_platforms() -> Vec<PathBuf> {
    let files = fs::read_dir(external_data_path("wild-platforms")).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "xml"));
    let files = files.filter(|path| !path.ends_with("simgrid-vivaldi.xml")).sorted().collect_vec();
    assert!(files.len() > 20);
    files
}

/// Rewrites an old platform file so that SimGrid 3.32 accepts it.
fn convert_to_version_4_1(xml: &str) -> String {
    let renamed = [
        ("<platform version=\"3\">", "<platform version=\"4.1\">"),
        ("http://simgrid.gforge.inria.fr/simgrid.dtd", "https://simgrid.org/simgrid.dtd"),
        ("power=", "speed="),
        ("_factor", "-factor"),
        ("TCP_gamma", "TCP-gamma"),
        ("-thres\"", "-thresh\""),
        ("\"Vivaldi\"", "\"Full\""),
    ];
    let dropped = ["privatize-global", "running-power", "sender_gap", "workstation/", "host/model", "cpu/optim"];
    let kept = xml.lines().filter(|line| !dropped.iter().any(|key| line.contains(key))).join("\n");
    renamed.into_iter().fold(kept, |xml, (old, new)| xml.replace(old, new))
}

#[test]
#[ignore = "needs COLL_TUNE_EXTERNAL_DATA"]
fn external_data_platforms_match_smpi_times_of_their_modern_spelling() {
    let files = list_public_platforms();
    let directory = tempdir().unwrap();
    let mismatches = files.iter().filter_map(|path| {
        let (hostfile, modern) = (path.with_extension("hosts"), directory.path().join("modern.xml"));
        fs::write(&modern, convert_to_version_4_1(&fs::read_to_string(path).unwrap())).unwrap();
        let [original, modern] = [path, &modern].map(|platform| build_arguments(platform, &hostfile, ALGORITHMS[0]));
        describe_mismatch(path.display(), &simulate_with_coll_tune(&original), &simulate_with_smpi(&modern))
    });
    assert_eq!(mismatches.collect_vec(), [""; 0]);
}

#[test]
#[ignore = "needs COLL_TUNE_EXTERNAL_DATA"]
fn external_data_platforms_tune_with_a_hostfile_and_if_connected_without() {
    let directory = tempdir().unwrap();
    for path in list_public_platforms() {
        let tune = || {
            let mut command = coll_tune();
            command.args(["--collective", "bcast", "--max-bytes", "64KiB", "--platform"]).arg(&path);
            command.arg("--out").arg(directory.path().join("selector.rs"));
            command
        };
        tune().arg("--hostfile").arg(path.with_extension("hosts")).assert().success();
        let is_connected =
            !["batsim-heterogeneous.xml", "elastisim-crossbar.xml"].iter().any(|name| path.ends_with(name));
        tune().args(["--max-ranks", "2"]).assert().code(if is_connected { 0 } else { 2 });
    }
}
