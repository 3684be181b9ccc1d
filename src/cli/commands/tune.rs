//! The default command: tunes a cluster, and writes rules, selectors and reports.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, bail, ensure};
use coll_tune::{
    platform::Cluster,
    report,
    search::{self, AssumptionSpeedup, Options, ShardMode, Tuning},
    units::Factor,
};
use itertools::Itertools;

use crate::cli::{
    args::{
        machine::{Machine, MachineArgs},
        search::{self as search_args, SearchArgs},
        target::{self as target_args, Instructions, SettingsArgs, TargetArgs},
    },
    commands::diff,
    file_writer::{FileWriter, WriteArgs},
    output_files::{Outputs, TuningRun},
    progress::TerminalProgress,
    terminal::{self, ReportFormat},
};

/// Tunes MPI collectives for a cluster by simulation, and writes the selector
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  coll-tune --platform platforms/ethernet.xml --out selector.rs --out rules.yaml\n\n\
    Exit codes: 0 done, 1 a check found a difference, 2 bad usage or input."
)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    write: WriteArgs,
    /// How to print the summary, or the difference under --check
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

/// The flags of one tuning job. They are also the keys of one cluster in a job file.
#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    pub machine: MachineArgs,
    /// A file to write, by its extension: a selector (.rs; .c with its .h), the rules (.yaml), a report (.md, .html)
    /// or the timings (.csv, .parquet). With --target, any other name gets the library's file
    #[arg(long, short, value_name = "FILE", required_unless_present = "shard")]
    out: Vec<PathBuf>,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    /// Keep the library's own choice unless another is predicted to gain more than this [default: the model's error]
    #[arg(long, value_name = "PERCENT", value_parser = search_args::parse_percent, requires = "target")]
    margin: Option<f64>,
}

/// Runs the job that the command line describes.
pub fn run(args: Args) -> Result<ExitCode> {
    Job::prepare(&args.job, args.write)?.run(args.format)
}

/// A tuning job whose inputs have been read and whose outputs have been checked, so that only the search remains.
pub struct Job {
    cluster: Cluster,
    options: Options,
    outputs: Outputs,
    pub writer: FileWriter,
    instructions: Instructions,
}

impl Job {
    /// Reads all inputs, and fails on any conflict among the flags or with an existing output file.
    pub fn prepare(args: &JobArgs, write: WriteArgs) -> Result<Self> {
        reject_ignored_flags(args, write)?;
        let target = args.target.resolve_target(None)?;
        let Machine { cluster, correction } = args.machine.load_machine(target.as_ref())?;
        let mut options = Options {
            correction,
            partly_filled_nodes: args.machine.allows_partly_filled_nodes(),
            estimate_assumption_speedups: !write.check,
            input_names: args.machine.describe_inputs(),
            ..args.search.build_options(&cluster, target.as_ref(), &args.out)?
        };
        if let Some(margin) = args.margin {
            let Some(builtin) = &mut options.space.incumbent else {
                bail!("--margin has no effect with --target smpi, which has no built-in choices to keep; remove it");
            };
            builtin.margin = margin;
            options.space.model_error = None;
        }
        let outputs = Outputs::from_paths(&args.out, target)?;
        let input_paths = args.machine.list_input_paths();
        let writer = outputs.reserve(write, &input_paths, args.search.keep_path(), args.settings.path())?;
        let kept_collectives = options.keep.iter().flat_map(|keep| keep.rules.tables.keys());
        let collectives = options.space.collectives.keys().chain(kept_collectives).copied().sorted().dedup();
        let instructions = args.settings.build_instructions(&outputs, collectives)?;
        Ok(Self { cluster, options, outputs, writer, instructions })
    }

    /// Tunes, and then writes or checks the outputs. A shard only fills the results directory.
    pub fn run(self, style: ReportFormat) -> Result<ExitCode> {
        let result = search::tune(&self.cluster, &self.options, &TerminalProgress::new("Tuning"));
        match (result, self.options.shard_mode) {
            (Err(search::Error::Unfinished(unfinished)), ShardMode::Shard(_)) => terminal::print_note(unfinished),
            (Ok(_), ShardMode::Shard(_)) => terminal::print_note("All levels are done: --merge writes the outputs."),
            (result, _) => return self.write_outputs(&result?, style),
        }
        Ok(ExitCode::SUCCESS)
    }

    fn write_outputs(self, tuning: &Tuning, style: ReportFormat) -> Result<ExitCode> {
        let run = TuningRun { tuning, cluster: &self.cluster, options: &self.options };
        let mut files = self.outputs.render(&tuning.rules, Some(run))?;
        files.extend(self.instructions.script);
        let outcome = self.writer.write_or_check(files)?;
        if !self.writer.is_check() {
            style.print(&report::render_summary(tuning))?;
            if let Some(target) = self.outputs.target() {
                target_args::print_reserved_calls(target, &self.cluster, &tuning.rules)?;
            }
            print_assumption_speedups(&tuning.assumption_speedups)?;
            self.instructions.text.iter().try_for_each(terminal::print)?;
        } else if let Some(old_rules) =
            self.outputs.load_previous_rules().filter(|old| old.tables != tuning.rules.tables)
        {
            diff::print_diff(&self.cluster, &old_rules, &tuning.rules, diff::DEFAULT_MAX_REGIONS, style)?;
        } else {
            outcome.print_differences()?;
        }
        outcome.print_status()
    }
}

/// Fails on combinations of flags in which one flag would have no effect.
fn reject_ignored_flags(args: &JobArgs, write: WriteArgs) -> Result<()> {
    if let Some((collective, name)) = args.machine.setup.collect_algorithm_settings().first() {
        bail!(
            "--cfg smpi/{collective}:{name} selects an algorithm, which only `simulate` supports; use --exclude to \
             restrict the candidates"
        );
    }
    if args.search.is_shard() {
        ensure!(!write.check, "--check cannot be used with --shard, which produces no output; pass it with --merge");
        // With --out, a shard checks early that the merge will be allowed to write, and --force takes part in that.
        ensure!(
            !write.force || !args.out.is_empty(),
            "--force has no effect with --shard and no --out; pass it with --merge"
        );
    }
    Ok(())
}

/// Prints the predicted speedup of each assumption that was not made.
fn print_assumption_speedups(estimates: &[AssumptionSpeedup]) -> Result<()> {
    let mut text = String::new();
    for AssumptionSpeedup { assumption, speedups } in estimates {
        let speedups =
            speedups.iter().map(|(collective, &speedup)| format!("{collective} {}", Factor(speedup))).join(", ");
        text += &format!("- If {}, `--assume {assumption}` gains: {speedups}\n", assumption.description());
    }
    if text.is_empty() { Ok(()) } else { terminal::print(text) }
}
