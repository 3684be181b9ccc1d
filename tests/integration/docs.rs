//! The commands and links in the README and the docs.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use itertools::Itertools;

use crate::support::{project_path, stdout_of};

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    /// The contents of the fenced code blocks in `language`, concatenated.
    fn join_code_blocks(&self, language: &str) -> String {
        let blocks = self.text.split("```").skip(1).step_by(2);
        blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).join("\n")
    }
}

fn load_pages() -> Vec<Page> {
    let entries = ["", "docs", "docs/internals"].into_iter().flat_map(|path| fs::read_dir(project_path(path)).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()));
    paths.sorted().map(|path| Page { text: fs::read_to_string(&path).unwrap(), path }).collect()
}

/// The anchors that GitHub derives from the headings of a Markdown file.
fn list_anchors(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let headings = text.lines().filter_map(|line| line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' '));
    let is_dropped = |character: char| !character.is_alphanumeric() && !" -_".contains(character);
    headings.map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

/// Runs a script in a copy of the project's data, where `coll-tune` and `cargo run` are the binary under test.
fn run_script(script: &str) {
    let directory = tempfile::tempdir().unwrap();
    let data = ["docs", "platforms", "results", "templates"].map(project_path);
    stdout_of(Command::new("cp").arg("-r").args(data).arg(directory.path()));
    let prelude = r#"coll-tune() { "$BINARY" "$@"; }
        cargo() { [ "$1" = run ]; while [ "$1" != -- ]; do shift; done; shift; coll-tune "$@"; }"#;
    let mut shell = Command::new("bash");
    shell.args(["-euo", "pipefail", "-c", &format!("{prelude}\n{script}")]);
    stdout_of(shell.env("BINARY", env!("CARGO_BIN_EXE_coll-tune")).current_dir(directory.path()));
}

#[test]
#[ignore = "needs a few minutes"]
fn every_sh_block_runs() {
    let scripts = load_pages().iter().map(|page| page.join_code_blocks("sh")).collect_vec();
    assert!(scripts.iter().any(|script| script.contains("cargo run --release")));
    scripts.iter().for_each(|script| run_script(script));
}

/// These commands are slow or need other software. A trailing `--help` makes them stop after parsing their arguments.
#[test]
fn every_command_in_a_console_block_parses() {
    let mut command_count = 0;
    for page in load_pages() {
        for line in page.join_code_blocks("console").replace("\\\n", " ").lines() {
            if let Some(rest) = line.strip_prefix("$ coll-tune ") {
                let words = shlex::split(rest).unwrap();
                let arguments = words.iter().take_while(|word| !["|", ">", "&&", "&"].contains(&word.as_str()));
                stdout_of(Command::new(env!("CARGO_BIN_EXE_coll-tune")).args(arguments).arg("--help"));
                command_count += 1;
            }
        }
    }
    assert!(command_count > 0);
}

#[test]
fn every_relative_link_resolves() {
    let mut link_count = 0;
    let mut broken_links = Vec::new();
    for Page { path, text } in load_pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name("").join(file) };
            if !target.exists() || !(anchor.is_empty() || list_anchors(&target).contains(&anchor.to_owned())) {
                broken_links.push(format!("{}: {link}", path.display()));
            }
            link_count += 1;
        }
    }
    assert!(link_count > 0);
    assert_eq!(broken_links, [""; 0]);
}

#[test]
fn readme_quotes_rules_from_the_results() {
    let [readme, report] =
        ["README.md", "results/ethernet/report.md"].map(|path| fs::read_to_string(project_path(path)).unwrap());
    let rules = readme.lines().filter(|line| line.starts_with("| `")).collect_vec();
    assert!(!rules.is_empty());
    rules.iter().for_each(|rule| assert!(report.contains(rule), "{rule}"));
}
