//! Snapshots of the help texts, of representative errors and of the text reports.
//!
//! After an intended change, run the tests with `INSTA_UPDATE=always` and review the diff of `snapshots/`.

use insta::assert_snapshot;

use super::{PLATFORM, QUICK, Sandbox, format_single_table, list_subcommands};

/// Appends the `--help` of `command` and of all its subcommands to `transcript`.
fn append_help(sandbox: &Sandbox, command: &str, transcript: &mut String) {
    let help = sandbox.capture_stdout(0, &format!("{command} --help"));
    *transcript += &format!("$ coll-tune{command} --help\n{help}\n");
    for subcommand in list_subcommands(&help) {
        append_help(sandbox, &format!("{command} {subcommand}"), transcript);
    }
}

/// Runs commands that must exit with `code`, and returns each command followed by its output.
fn record_transcript(sandbox: &Sandbox, code: i32, commands: &[&str]) -> String {
    let mut transcript = String::new();
    for command in commands {
        let result = sandbox.run(command).code(code);
        let [stdout, stderr] =
            [&result.get_output().stdout, &result.get_output().stderr].map(|bytes| String::from_utf8_lossy(bytes));
        transcript += &format!("$ coll-tune {command}\n{stdout}{stderr}\n");
    }
    transcript
}

/// Creates a sandbox with `old.yaml` and `new.yaml`, two bcast tables that differ in two regions.
fn create_rules_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("old.yaml", format_single_table("bcast", &["when: bytes < 1KiB, use: binomial_tree", "use: flattree"]));
    let new_rules =
        ["when: ranks > 4 and bytes < 64, use: NTSL", "when: bytes < 4KiB, use: binomial_tree", "use: flattree"];
    sandbox.write("new.yaml", format_single_table("bcast", &new_rules));
    sandbox
}

#[test]
fn help_matches_snapshot() {
    let mut transcript = String::new();
    append_help(&Sandbox::new(), "", &mut transcript);
    assert_snapshot!("help", transcript);
}

#[test]
fn errors_match_snapshot() {
    let sandbox = create_rules_sandbox();
    sandbox.write("broken.xml", PLATFORM.replace("125MBps", "fast"));
    sandbox.write("typo.yaml", format_single_table("bcast", &["use: binomal_tree"]));
    sandbox.write("partial.yaml", format_single_table("bcast", &["when: ranks < 4, use: flattree"]));
    sandbox.write("jobs.yaml", "format: 1\nclusters:\n  - platform: small.xml\n    out: a.rs\n    max_rank: 4\n");
    sandbox.capture_stdout(0, "emit old.yaml --out edited.rs");
    sandbox.write("edited.rs", sandbox.read("edited.rs") + "// Reviewed\n");
    let commands = [
        "--platform missing.xml --out a.rs",
        "--platform broken.xml --out a.rs",
        "--platform old.yaml --out a.rs",
        "--platform small.xml --out a.txt",
        "--platform small.xml --out edited.rs",
        "--platform small.xml --out old.yaml",
        "--platform small.xml --out a.rs --collective scan",
        "--platform small.xml --out a.rs --max-ranks 9",
        "--platform small.xml --out a.rs --max-loss 0.5",
        "--platform small.xml --out a.rs --exclude binomal_tree",
        "--platform small.xml --out a.json --target mpich --library-version 5.1",
        "emit typo.yaml --out a.rs",
        "emit partial.yaml --out a.rs",
        "emit old.yaml --out old.yaml",
        "emit old.yaml --out a.csv",
        "run jobs.yaml",
        "explain old.yaml --platform small.xml --collective bcast --ranks 4 --root 4",
        "validate --platform small.xml --measured old.yaml",
    ];
    assert_snapshot!("errors", record_transcript(&sandbox, 2, &commands));
}

#[test]
fn summary_and_markdown_report_match_snapshots() {
    let sandbox = Sandbox::new();
    assert_snapshot!("summary", record_transcript(&sandbox, 0, &[&format!("{QUICK} --out report.md")]));
    assert_snapshot!("markdown_report", sandbox.read("report.md"));
}

#[test]
fn diff_matches_snapshot() {
    let command = "diff old.yaml new.yaml --platform small.xml";
    let commands = [command, &format!("{command} --top 1 --format markdown")];
    assert_snapshot!("diff", record_transcript(&create_rules_sandbox(), 0, &commands));
}

#[test]
fn explain_matches_snapshot() {
    let command = "explain new.yaml --platform small.xml --collective bcast --ranks 7 --bytes 32 --top 3";
    let commands = [command, &format!("{command} --format markdown")];
    assert_snapshot!("explain", record_transcript(&create_rules_sandbox(), 0, &commands));
}
