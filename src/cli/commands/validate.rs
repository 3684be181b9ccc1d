//! `coll-tune validate`: prints how well the simulator's choices do by measured times.

use anyhow::{Context, Result};
use coll_tune::{
    measurements::{AlgorithmTime, Source},
    platform::Model,
    scoring::validation::{self, Accuracy, AccuracySummary, Validation, ValidationOptions, ValidationResult},
    units::Percent,
};

use crate::cli::{
    args::{
        cluster::{ClusterArgs, ClusterDefaults},
        measured::{SOURCE_VALUE_NAME, SampleArgs, load_measurements},
        search as search_args,
        target::TargetArgs,
    },
    terminal::{self, DataFormat},
};

/// The number of rows in the table of the cells with the largest loss.
const WORST_CELL_COUNT: usize = 5;

const CSV_HEADER: [&str; 11] = [
    "run",
    "collective",
    "ranks",
    "ranks_per_node",
    "bytes",
    "chosen",
    "best",
    "chosen_seconds",
    "best_seconds",
    "default_seconds",
    "estimated",
];

/// Compare the simulator's choices, and the MPI library's own, with times from a real machine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune validate --platform fitted.xml --measured times.csv --target openmpi")]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,

    /// Times of several algorithms in the same cells: a CSV, or benchmark output with `,ranks=N,algorithm=NAME`
    #[arg(long, value_name = SOURCE_VALUE_NAME, required = true, num_args = 1..)]
    measured: Vec<Source>,

    /// Keep the library's own choice unless another is predicted to gain more than this [default: the model's error]
    #[arg(long, value_name = "PERCENT", value_parser = search_args::parse_percent)]
    margin: Option<f64>,

    #[command(flatten)]
    sample: SampleArgs,

    /// Correct the simulated times by the sample's measured times, as --measured does in tuning
    #[arg(long, requires = "sample")]
    correct: bool,

    /// Multiply the effort up to which a time is simulated exactly instead of estimated
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = search_args::parse_effort)]
    effort: f64,

    /// `csv` prints one row per cell
    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,

    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let target = args.target.resolve_target(None)?;
    let cluster = args.cluster.load(ClusterDefaults { model: Model::Hardware, ..target.as_ref().into() })?;
    let measurements = load_measurements(&args.measured)?;
    let defaults = ValidationOptions::default();
    let options = ValidationOptions {
        target: target.as_ref(),
        margin: args.margin,
        max_effort: (args.effort * defaults.max_effort as f64) as u64,
        sample_fraction: args.sample.sample.unwrap_or(defaults.sample_fraction),
        seed: args.sample.seed,
        correct_with_sample: args.correct,
    };
    let validation = validation::validate(&cluster, &measurements, &options)?;
    validation.warnings.iter().for_each(terminal::print_warning);
    let summary = validation.summarize().context(
        "--measured has no cell to validate; a cell needs the times of at least two algorithms, one of which can be \
         simulated on the platform",
    )?;
    match args.format {
        DataFormat::Table => terminal::print([format_summary(&summary), format_worst_cells(&validation)].join("\n\n")),
        DataFormat::Csv => DataFormat::Csv.print(&CSV_HEADER, validation.results.iter().map(format_csv_row)),
    }
}

fn format_summary(summary: &AccuracySummary) -> String {
    let format_row = |name: &str, accuracy: &Accuracy| {
        vec![
            name.to_owned(),
            accuracy.cell_count.to_string(),
            Percent(accuracy.mean_loss).to_string(),
            format_optional_percent(accuracy.default_loss),
            Percent(accuracy.max_loss).to_string(),
            format_optional_percent(accuracy.concordant_pair_fraction),
            Percent(accuracy.median_time_error).to_string(),
            accuracy.estimated_cell_count.to_string(),
        ]
    };
    let rows = summary.by_collective.iter().map(|(collective, accuracy)| format_row(collective.name(), accuracy));
    terminal::format_table(
        &["collective", "cells", "we lose", "default loses", "our worst", "pairs in order", "time error", "estimated"],
        rows.chain([format_row("all", &summary.overall)]),
    )
}

fn format_worst_cells(validation: &Validation) -> String {
    let rows = validation.find_worst_results(WORST_CELL_COUNT).into_iter().map(|result| {
        vec![
            result.key.to_string(),
            format_algorithm(&result.chosen),
            format_algorithm(&result.best),
            Percent(result.compute_loss()).to_string(),
            format_optional_percent(result.compute_default_loss()),
        ]
    });
    terminal::format_table(&["worst cells", "we choose", "best", "we lose", "default loses"], rows)
}

/// Returns the fields of [`CSV_HEADER`].
fn format_csv_row(result: &ValidationResult) -> Vec<String> {
    let ValidationResult { key, chosen, best, default, .. } = result;
    let format_seconds = |time: &AlgorithmTime| format!("{:e}", time.seconds);
    vec![
        key.run.clone(),
        key.collective.to_string(),
        key.ranks.to_string(),
        key.ranks_per_node.map(|ranks_per_node| ranks_per_node.to_string()).unwrap_or_default(),
        key.bytes.to_string(),
        format_algorithm(chosen),
        format_algorithm(best),
        format_seconds(chosen),
        format_seconds(best),
        default.as_ref().map(format_seconds).unwrap_or_default(),
        result.is_estimated().to_string(),
    ]
}

fn format_algorithm(time: &AlgorithmTime) -> String {
    if time.is_default() { "default".into() } else { time.algorithm.clone() }
}

fn format_optional_percent(fraction: Option<f64>) -> String {
    fraction.map(|fraction| Percent(fraction).to_string()).unwrap_or_default()
}
