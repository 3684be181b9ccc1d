//! The search, the fit and the score.

mod command;
mod element_sizes;
mod fit;
mod keep;
mod large_runs;
mod measured;
mod score;
mod search;

use std::{path::Path, process::Output, sync::Mutex};

use coll_tune::{
    algorithms::Collective,
    search::{Options, Progress, Ranges, Space},
};

use crate::support::{coll_tune, project_path, sample};

/// Returns options for a tuning run that takes a fraction of a second.
fn small_options(collectives: &[Collective], max_ranks: u32) -> Options {
    let ranges = Ranges { max_ranks: Some(max_ranks), max_bytes: 256 << 10 };
    Options { space: Space::new(collectives.iter().copied()), ranges, effort: 0.2, ..Options::default() }
}

/// Runs the binary in `directory`. In `arguments`, which are split at spaces, `$P` stands for the sample platforms.
fn run_in(directory: &Path, arguments: &str) -> Output {
    let platforms = project_path("platforms");
    let arguments = arguments.split_whitespace().map(|argument| argument.replace("$P", platforms.to_str().unwrap()));
    coll_tune().current_dir(directory).args(arguments).output().unwrap()
}

/// As [`run_in`], for a command that must succeed. Returns its standard output followed by its standard error.
fn run_successfully(directory: &Path, arguments: &str) -> String {
    let output = run_in(directory, arguments);
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{arguments}: {text}");
    text
}

/// As [`run_in`], for a command that must exit with 2 and print `expected_error`.
fn assert_rejected(directory: &Path, arguments: &str, expected_error: &str) {
    let output = run_in(directory, arguments);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{arguments}: {stderr}");
    assert!(stderr.contains(expected_error), "{arguments}: {stderr}");
}

/// Collects the warnings of a run.
#[derive(Default)]
struct WarningLog(Mutex<Vec<String>>);

impl WarningLog {
    fn into_messages(self) -> Vec<String> {
        self.0.into_inner().unwrap()
    }
}

impl Progress for WarningLog {
    fn set_total(&self, _: u64) {}

    fn advance(&self, _: Collective, _: u64) {}

    fn warn(&self, message: &str) {
        self.0.lock().unwrap().push(message.to_owned());
    }
}
