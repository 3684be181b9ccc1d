//! Rules files, generated selectors, reports, and the commands that write and review them.

mod command_line;
mod file_safety;
mod job_file;
mod main_job;
mod random;
mod review;
mod rules_file;
mod selectors;
mod slurm;
mod snapshots;
mod tables;

use std::{fs, path::PathBuf};

use assert_cmd::assert::Assert;
use coll_tune::rules::Rules;
use tempfile::TempDir;

use crate::support::{SAMPLES, coll_tune, project_path};

/// Eight hosts behind one backbone, named `small.xml` in every sandbox.
const PLATFORM: &str = r#"<?xml version="1.0"?>
<platform version="4.1">
  <cluster id="small" prefix="node" suffix="" radical="0-7" speed="1Gf" bw="125MBps" lat="20us"
           bb_bw="1GBps" bb_lat="1us"/>
</platform>"#;

/// The arguments of a tuning run that takes well under a second.
const QUICK: &str = "--platform small.xml --collective barrier,scatter --max-bytes 64KiB --effort 0.05";

/// A temporary working directory for the binary, which initially holds only [`PLATFORM`].
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("small.xml", PLATFORM);
        sandbox
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The sorted names of the directory's entries.
    fn list_files(&self) -> Vec<String> {
        let names = fs::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        itertools::sorted(names).collect()
    }

    /// Runs the binary with `arguments`, which are split as a shell would split them.
    fn run(&self, arguments: &str) -> Assert {
        // clap wraps its help to `COLUMNS`.
        coll_tune().current_dir(self.path("")).env_remove("COLUMNS").args(shlex::split(arguments).unwrap()).assert()
    }

    /// Asserts that the command exits with `code`, and returns its standard output.
    #[track_caller]
    fn capture_stdout(&self, code: i32, arguments: &str) -> String {
        String::from_utf8(self.run(arguments).code(code).get_output().stdout.clone()).unwrap()
    }

    /// Asserts that the command exits with 2 and prints `expected_error` on standard error.
    #[track_caller]
    fn assert_rejected(&self, arguments: &str, expected_error: &str) {
        let result = self.run(arguments).code(2);
        assert_contains(&String::from_utf8_lossy(&result.get_output().stderr), expected_error);
    }
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

/// Returns the subcommands that a `--help` text lists, except for `help`.
fn list_subcommands(help: &str) -> Vec<&str> {
    let lines = help.lines().skip_while(|&line| line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|&name| !matches!(name, "" | "help")).collect()
}

/// Formats a rules file with one table. Its first rule is on line 4.
fn format_single_table(collective: &str, rules: &[&str]) -> String {
    let rules = String::from_iter(rules.iter().map(|rule| format!("    - {{ {rule} }}\n")));
    format!("format: 1\ntables:\n  {collective}:\n{rules}")
}

/// Loads the committed rules of every sample platform.
fn load_sample_rules() -> impl Iterator<Item = Rules> {
    SAMPLES.into_iter().map(|name| Rules::load(&project_path(&format!("results/{name}/rules.yaml"))).unwrap())
}
