//! The one path by which commands write files, and the implementation of `--check` and `--force`.
//!
//! An output replaces an existing file only if that file is empty, already has the new content, or is an unedited
//! output of coll-tune (see [`checksum`]). `--force` lifts this rule for the files as they were when the command
//! started. An output may never be an input or another output.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use coll_tune::report;
use diffy::DiffOptions;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::cli::{
    CHECK_FAILED,
    checksum::{self, Origin},
    files::{self, ExistingFile, StagedFile},
    terminal,
};

/// Lines of a unified diff that `--check` prints per file: enough to show the kind of change.
const MAX_DIFF_LINES: usize = 40;
/// Columns at which a line of that diff is truncated. The HTML report has lines of many kilobytes.
const MAX_DIFF_COLUMNS: usize = 160;

/// The flags of every command that writes files.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct WriteArgs {
    /// Write nothing; show what is out of date, and exit with 1 if anything is
    #[arg(long)]
    pub check: bool,
    /// Also replace files that were edited, or that coll-tune did not generate
    #[arg(long, conflicts_with = "check")]
    pub force: bool,
}

/// A generated file. Its content must contain [`coll_tune::emit::MARKER`] for a later run to replace it.
pub struct OutputFile {
    pub path: PathBuf,
    pub content: Vec<u8>,
}

/// Writes or checks `outputs` in one step, for a command that generates them quickly from the files `inputs`.
pub fn write_or_check(args: WriteArgs, inputs: &[&Path], outputs: Vec<OutputFile>) -> Result<WriteOutcome> {
    let paths = outputs.iter().map(|output| output.path.as_path()).collect_vec();
    let writer = FileWriter::new(args, inputs, &paths)?;
    for output in outputs.iter().filter(|_| !args.check) {
        let check_output = || {
            let existing = ExistingFile::read(&output.path)?;
            if has_same_content(&existing, output) {
                Ok(())
            } else {
                writer.ensure_replaceable(&output.path, &existing)
            }
        };
        check_output().with_context(|| describe_write_failure(&output.path))?;
    }
    writer.write_or_check(outputs)
}

/// The outputs of one job, validated before its content exists so that a long run cannot end in a refusal.
pub struct FileWriter {
    args: WriteArgs,
    inputs: Vec<PathBuf>,
    destinations: Vec<Destination>,
}

/// The path of an output, and the state of the file there when the command started.
struct Destination {
    path: PathBuf,
    initial_digest: Option<Vec<u8>>,
}

impl FileWriter {
    /// Fails if one of `outputs` is an input, is another output, or may not be replaced.
    pub fn reserve(args: WriteArgs, inputs: &[&Path], outputs: &[&Path]) -> Result<Self> {
        let writer = Self::new(args, inputs, outputs)?;
        for path in outputs.iter().filter(|_| !args.check) {
            ExistingFile::read(path)
                .and_then(|existing| writer.ensure_replaceable(path, &existing))
                .with_context(|| describe_write_failure(path))?;
        }
        Ok(writer)
    }

    fn new(args: WriteArgs, inputs: &[&Path], outputs: &[&Path]) -> Result<Self> {
        if let Some(path) = find_duplicate(outputs.iter().copied()) {
            bail!("two outputs name the same file, {}; give each its own path", path.display());
        }
        let mut destinations = Vec::new();
        for &path in outputs {
            let existing = ExistingFile::read(path).with_context(|| describe_write_failure(path))?;
            destinations.push(Destination { path: path.to_owned(), initial_digest: compute_digest(&existing) });
        }
        let writer = Self { args, inputs: inputs.iter().map(|&path| path.to_owned()).collect(), destinations };
        inputs.iter().try_for_each(|input| writer.ensure_not_output(input))?;
        Ok(writer)
    }

    /// Fails if two of the clusters of `job_file` write one file, or if one writes a file that is read.
    pub fn ensure_disjoint(writers: &[&Self], job_file: &Path) -> Result<()> {
        let outputs = writers.iter().flat_map(|writer| &writer.destinations);
        if let Some(path) = find_duplicate(outputs.map(|destination| destination.path.as_path())) {
            bail!("two clusters write {}; give each its own path", path.display());
        }
        let inputs = writers.iter().flat_map(|writer| &writer.inputs).map(PathBuf::as_path).chain([job_file]);
        for input in inputs.unique() {
            writers.iter().try_for_each(|writer| writer.ensure_not_output(input))?;
        }
        Ok(())
    }

    /// Whether `--check` was given.
    pub fn is_check(&self) -> bool {
        self.args.check
    }

    /// Adds checksums to `outputs` and writes those that are out of date; under `--check`, only compares them.
    ///
    /// Files that are up to date keep their modification times. No file is replaced until all are staged on disk.
    pub fn write_or_check(&self, outputs: Vec<OutputFile>) -> Result<WriteOutcome> {
        let mut outcome = WriteOutcome { is_check: self.args.check, ..WriteOutcome::default() };
        let mut outdated = Vec::new();
        for mut output in outputs {
            checksum::add_checksum(&mut output.content);
            let existing = ExistingFile::read(&output.path).with_context(|| describe_write_failure(&output.path))?;
            if has_same_content(&existing, &output) && (self.args.check || !needs_checksum(&existing)) {
                outcome.current.push(output.path);
                continue;
            }
            outcome.differences.extend(self.args.check.then(|| describe_difference(&existing, &output)));
            outcome.outdated.push(output.path.clone());
            outdated.push(output);
        }
        if !self.args.check {
            self.replace_files(&outdated)?;
        }
        Ok(outcome)
    }

    /// Replaces all files or none. If one was edited during the run, the new contents are saved under other names.
    fn replace_files(&self, outputs: &[OutputFile]) -> Result<()> {
        let mut staged_files = Vec::new();
        for OutputFile { path, content } in outputs {
            staged_files.push(StagedFile::create(path, content).with_context(|| describe_write_failure(path))?);
        }
        if let Some(edited) = outputs.iter().find(|output| self.was_edited_since_start(&output.path)) {
            let mut message = format!(
                "{} was edited while coll-tune ran, so no file was replaced. The new contents are saved:",
                edited.path.display()
            );
            for (output, staged) in outputs.iter().zip(staged_files) {
                message += &format!("\n  {} in {}", output.path.display(), staged.keep_beside_destination()?.display());
            }
            bail!(message);
        }
        for (output, staged) in outputs.iter().zip(staged_files) {
            staged.replace_destination().with_context(|| describe_write_failure(&output.path))?;
        }
        Ok(())
    }

    fn was_edited_since_start(&self, path: &Path) -> bool {
        let Ok(existing) = ExistingFile::read(path) else { return true };
        let destination = self.destinations.iter().find(|destination| destination.path == path);
        let is_unchanged = destination.is_some_and(|reserved| reserved.initial_digest == compute_digest(&existing));
        !is_unchanged && find_objection(&existing).is_some()
    }

    fn ensure_replaceable(&self, path: &Path, existing: &ExistingFile) -> Result<()> {
        if let Some(objection) = find_objection(existing).filter(|_| !self.args.force) {
            bail!("{objection}; choose another path, or pass --force to replace it");
        }
        files::ensure_writable(path)
    }

    fn ensure_not_output(&self, input: &Path) -> Result<()> {
        let resolved_input = files::resolve_path(input);
        for Destination { path, .. } in &self.destinations {
            ensure!(
                files::resolve_path(path) != resolved_input,
                "{} is both an input and an --out or --settings; write to another path",
                path.display()
            );
        }
        Ok(())
    }
}

/// Returns the first path that names the same file as an earlier one.
fn find_duplicate<'a>(paths: impl Iterator<Item = &'a Path>) -> Option<&'a Path> {
    paths.duplicates_by(|path| files::resolve_path(path)).next()
}

/// Returns the reason why replacing `existing` could destroy a user's work, if there is one.
fn find_objection(existing: &ExistingFile) -> Option<&'static str> {
    let content = match existing {
        ExistingFile::Missing => return None,
        ExistingFile::TooLarge => return Some("it is too large to check for edits"),
        ExistingFile::Content(content) if content.is_empty() => return None,
        ExistingFile::Content(content) => content,
    };
    match checksum::detect_origin(content) {
        Origin::Unedited => None,
        Origin::Edited => Some("it was edited after coll-tune generated it"),
        Origin::Unverifiable => Some("it has no checksum, so it may hold edits (coll-tune 0.1.0 wrote no checksums)"),
        Origin::Foreign => Some("coll-tune did not generate it, or generated it without a checksum"),
    }
}

fn compute_digest(existing: &ExistingFile) -> Option<Vec<u8>> {
    match existing {
        ExistingFile::Missing => None,
        ExistingFile::TooLarge => Some(Vec::new()),
        ExistingFile::Content(content) => Some(Sha256::digest(content).to_vec()),
    }
}

/// Compares the contents apart from checksums and line endings.
fn has_same_content(existing: &ExistingFile, output: &OutputFile) -> bool {
    matches!(existing, ExistingFile::Content(content)
        if checksum::normalize_content(content) == checksum::normalize_content(&output.content))
}

/// Whether the file has the marker but no valid checksum. Rewriting it lets later runs replace it.
fn needs_checksum(existing: &ExistingFile) -> bool {
    matches!(existing, ExistingFile::Content(content)
        if matches!(checksum::detect_origin(content), Origin::Edited | Origin::Unverifiable))
}

fn describe_write_failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Formats the start of a unified diff as Markdown, for a comment on a pull request.
fn describe_difference(existing: &ExistingFile, output: &OutputFile) -> String {
    let name = format_path(&output.path);
    let old_content = match existing {
        ExistingFile::Missing => return format!("{name} is missing.\n"),
        ExistingFile::TooLarge => return format!("{name} differs.\n"),
        ExistingFile::Content(content) => checksum::normalize_content(content),
    };
    let new_content = checksum::normalize_content(&output.content);
    let (Ok(old_text), Ok(new_text)) = (str::from_utf8(&old_content), str::from_utf8(&new_content)) else {
        return format!("{name} differs.\n");
    };
    let mut options = DiffOptions::new();
    options.set_context_len(1).set_original_filename(name.clone()).set_modified_filename(name);
    let diff = options.create_patch(old_text, new_text).to_string();
    let mut lines = diff.lines().map(|line| console::truncate_str(line, MAX_DIFF_COLUMNS, "..."));
    let mut excerpt = lines.by_ref().take(MAX_DIFF_LINES).join("\n");
    if let omitted_count @ 1.. = lines.count() {
        excerpt += &format!("\n... and {omitted_count} more lines");
    }
    // The fence is longer than any run of backticks in the files, so that their text cannot close it.
    let longest_run = excerpt.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}diff\n{excerpt}\n{fence}\n")
}

/// Formats a path for standard output, which CI jobs publish as Markdown.
fn format_path(path: &Path) -> String {
    report::escape_markdown(&path.to_string_lossy())
}

/// Which files were up to date, and which were written or, under `--check`, would have been.
#[derive(Default)]
pub struct WriteOutcome {
    current: Vec<PathBuf>,
    outdated: Vec<PathBuf>,
    /// Under `--check`, a Markdown description of how each outdated file differs.
    differences: Vec<String>,
    is_check: bool,
}

impl WriteOutcome {
    /// Under `--check`, prints how each outdated file differs from its new content.
    pub fn print_differences(&self) -> Result<()> {
        self.differences.iter().try_for_each(terminal::print)
    }

    /// Prints the names of the files, and returns the command's exit code.
    pub fn print_status(self) -> Result<ExitCode> {
        let outdated_label = if self.is_check { "Out of date:" } else { "Wrote" };
        for (label, paths) in [("Up to date:", &self.current), (outdated_label, &self.outdated)] {
            if !paths.is_empty() {
                terminal::print(format_args!("{label} {}", paths.iter().map(|path| format_path(path)).join(", ")))?;
            }
        }
        Ok(if self.is_check && !self.outdated.is_empty() { ExitCode::from(CHECK_FAILED) } else { ExitCode::SUCCESS })
    }
}
