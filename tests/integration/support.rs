//! What the test modules share.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use coll_tune::platform::{Cluster, Model, Placement, Platform};
use proptest::test_runner::{Config, RngSeed};

pub const SAMPLES: [&str; 6] = ["dragonfly", "ethernet", "fattree", "multicore", "torus", "twosite"];

pub fn project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// One of the [`SAMPLES`], with a rank on every core.
pub fn sample(name: &str, model: Model) -> Cluster {
    let platform = Arc::new(Platform::load(&project_path(&format!("platforms/{name}.xml")), &[]).unwrap());
    Cluster::new(platform.clone(), Placement::filling(&platform).unwrap(), model).unwrap()
}

/// The path of a third-party file that cannot be redistributed, under the directory in `COLL_TUNE_EXTERNAL_DATA`.
///
/// A test that calls this is ignored and has `external_data` in its name, so that `.ci/run` can skip it.
pub fn external_data_path(path: &str) -> PathBuf {
    let directory = std::env::var_os("COLL_TUNE_EXTERNAL_DATA").expect("COLL_TUNE_EXTERNAL_DATA is not set");
    Path::new(&directory).join(path)
}

/// The binary, started in the project's root.
pub fn coll_tune() -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_coll-tune"));
    command.current_dir(project_path(""));
    command
}

/// Runs a program that must succeed, and gives its standard output.
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A property test that draws the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
