//! `coll-tune run`: tunes or checks all clusters of a job file.

use std::{
    env,
    path::{self, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use coll_tune::{report::Page, text};
use itertools::Itertools;

use crate::cli::{
    commands::tune::Job,
    file_writer::{FileWriter, WriteArgs},
    job_file::JobFile,
    terminal::{self, ReportFormat},
};

/// Regenerate or check the outputs of all clusters in a job file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune run results/jobs.yaml --check --only ethernet")]
pub struct Args {
    /// The job file; paths in it are relative to its directory
    file: PathBuf,
    /// Only the clusters whose platform files have these names, without the extension
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    write: WriteArgs,
    /// How to print the summaries, or the differences under --check
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

/// Validates the inputs and outputs of all selected clusters, then tunes them in the order of the file.
pub fn run(args: Args) -> Result<ExitCode> {
    let job_file = JobFile::read(&args.file)?;
    let mut entries = job_file.parse_entries()?;
    let names = entries.iter().map(|entry| entry.name.as_str()).collect_vec();
    if let Some(unknown) = args.only.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("--only: no cluster is named `{unknown}`{}", text::format_suggestion(unknown, names));
    }
    entries.retain(|entry| args.only.is_empty() || args.only.contains(&entry.name));

    let job_file_path = path::absolute(&args.file)?;
    env::set_current_dir(job_file_path.parent().context("the job file has no directory")?)?;
    let mut jobs = Vec::new();
    for entry in &entries {
        jobs.push(Job::prepare(&entry.args, args.write).map_err(|error| job_file.locate_error(entry, &error))?);
    }
    let writers = jobs.iter().map(|job| &job.writer).collect_vec();
    FileWriter::ensure_disjoint(&writers, &job_file_path).with_context(|| args.file.display().to_string())?;

    let mut exit_code = ExitCode::SUCCESS;
    for (entry, job) in entries.iter().zip(jobs) {
        args.format.print(&Page::with_user_title(&entry.name))?;
        let job_exit_code = job.run(args.format)?;
        if job_exit_code != ExitCode::SUCCESS {
            exit_code = job_exit_code;
        }
        terminal::print("")?;
    }
    Ok(exit_code)
}
