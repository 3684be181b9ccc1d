//! The command line: everything between the user and the library.
//!
//! | Module | Responsibility |
//! |---|---|
//! | [`commands`] | One module for each subcommand: its flags, its calls to the library and its printed tables |
//! | [`args`] | Groups of flags that several commands share, and their conversion to the library's options |
//! | [`job_file`], [`rules_file`] | Job files, and rules named on the command line |
//! | [`output_files`] | Which format each `--out` gets |
//! | [`file_writer`], [`checksum`], [`files`] | Which files may be replaced, `--check`, and atomic writes |
//! | [`terminal`], [`progress`] | Standard output and standard error |
//!
//! Nothing here takes a tuning decision.

mod args;
mod checksum;
mod commands;
mod file_writer;
mod files;
mod job_file;
mod output_files;
mod progress;
mod rules_file;
mod terminal;

use std::{
    num::NonZeroU16,
    process::{ExitCode, Termination},
};

use anyhow::Result;
use clap::{ArgMatches, Args as _, FromArgMatches, Subcommand as _};
use commands::{
    calibrate, diff, emit, explain, list, manual, platform, run, score, select, simulate, tune, validate, verify,
};

/// The exit code of a check that ran and found a difference or an incorrect algorithm.
const CHECK_FAILED: u8 = 1;
/// The exit code of invalid usage or input. clap exits with the same code.
const INVALID_INPUT: u8 = 2;

// The flags that every command accepts. A doc comment here would replace the description in `--help`.
#[derive(clap::Args)]
struct GlobalArgs {
    /// Threads to simulate on; results do not depend on it [default: all cores]
    #[arg(long, short, global = true, value_name = "N", display_order = 900)]
    jobs: Option<NonZeroU16>,
}

#[derive(clap::Subcommand)]
enum Command {
    Run(run::Args),
    Simulate(simulate::Args),
    Select(select::Args),
    Emit(emit::Args),
    Explain(explain::Args),
    Diff(diff::Args),
    Score(score::Args),
    Calibrate(calibrate::Args),
    Validate(validate::Args),
    List(list::Args),
    Verify(verify::Args),
    Platform(platform::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Simulate(args) => simulate::run(args).map(Termination::report),
            Self::Select(args) => select::run(args).map(Termination::report),
            Self::Emit(args) => emit::run(args),
            Self::Explain(args) => explain::run(args).map(Termination::report),
            Self::Diff(args) => diff::run(args).map(Termination::report),
            Self::Score(args) => score::run(args).map(Termination::report),
            Self::Calibrate(args) => calibrate::run(&args),
            Self::Validate(args) => validate::run(&args).map(Termination::report),
            Self::List(args) => list::run(args).map(Termination::report),
            Self::Verify(args) => verify::run(args).map(Termination::report),
            Self::Platform(args) => platform::run(args).map(Termination::report),
            Self::Completions(args) => manual::print_completions(args).map(Termination::report),
            Self::Man(args) => manual::generate_man_pages(args),
        }
    }
}

/// Builds the definition of the whole command line. The top-level flags are those of tuning, which has no subcommand.
fn build_command() -> clap::Command {
    let subcommands = Command::augment_subcommands(clap::Command::new("coll-tune").version(env!("CARGO_PKG_VERSION")));
    tune::Args::augment_args(GlobalArgs::augment_args(subcommands))
        .args_conflicts_with_subcommands(true)
        .subcommand_negates_reqs(true)
        .arg_required_else_help(true)
        .max_term_width(110)
}

fn run_command(matches: &ArgMatches) -> Result<ExitCode> {
    if let Some(jobs) = GlobalArgs::from_arg_matches(matches)?.jobs {
        rayon::ThreadPoolBuilder::new().num_threads(jobs.get().into()).build_global()?;
    }
    match matches.subcommand() {
        Some(_) => Command::from_arg_matches(matches)?.run(),
        None => tune::run(tune::Args::from_arg_matches(matches)?),
    }
}

/// Parses the process's arguments, runs the command, and prints its error if it fails.
pub fn run() -> ExitCode {
    run_command(&build_command().get_matches()).unwrap_or_else(|error| {
        terminal::print_error(format_args!("{error:#}"));
        ExitCode::from(INVALID_INPUT)
    })
}
