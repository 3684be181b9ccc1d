//! `coll-tune score`: the loss of rules against the whole grid, and their speedup over the baselines.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use coll_tune::{
    evaluation::{BULK_MAX_EXACT_EFFORT, Stress},
    scoring::{self, PointScore, Score, ScoreOptions, ScoreStatistics},
    units::{Factor, Percent, Seconds},
};
use itertools::Itertools;
use strum::VariantArray;

use crate::cli::{
    args::{
        cluster::ClusterArgs,
        search::{ScopeArgs, parse_effort},
        target::{LoadedRules, TargetArgs},
    },
    progress::TerminalProgress,
    terminal::{self, DataFormat},
};

/// Measure the loss of rules against the best algorithm, on random cells
///
/// Draws ranks uniformly and bytes log-uniformly, and runs every valid algorithm at every parameter value of the grid.
/// Reports the loss, the speedup over each baseline, and the loss when the job differs from the one tuned for.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune score rules.yaml --platform platforms/ethernet.xml --max-ranks 64")]
pub struct Args {
    /// The rules to score, or a rules file of Open MPI or MPICH; by default on the collectives that they have tables
    /// for
    rules: PathBuf,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    scope: ScopeArgs,

    /// Cells for each collective
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    cells: u32,

    /// Cells for each collective under each stress: another root, skewed arrivals, a scattered allocation, 20% more
    /// latency, 20% less bandwidth [default: a tenth of --cells]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    stressed_cells: Option<u32>,

    /// Reduce with an operation that does not commute
    #[arg(long)]
    non_commutative: bool,

    /// Multiply the effort up to which a time is simulated exactly instead of estimated
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = parse_effort)]
    effort: f64,

    /// List every cell instead of the statistics
    #[arg(long)]
    each_cell: bool,

    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,

    #[command(flatten)]
    target: TargetArgs,
}

/// The columns of the statistics, before one `vs_NAME` column for each baseline and [`ESTIMATED_COLUMN`].
const STATISTICS_COLUMNS: [&str; 8] =
    ["collective", "stress", "cells", "max_ranks", "mean_loss", "p99_loss", "worst_loss", "over_10%"];
/// Counts the cells in which some time is an estimate, or says whether a cell is one of them.
const ESTIMATED_COLUMN: &str = "estimated";
/// The columns of `--each-cell`.
const CELL_COLUMNS: [&str; 9] =
    ["collective", "stress", "ranks", "bytes", "algorithm", "seconds", "best", "loss", ESTIMATED_COLUMN];

/// Scores the rules, and prints the statistics or the cells.
pub fn run(args: Args) -> Result<()> {
    let LoadedRules { rules, target, cluster, hazards } =
        args.target.load_rules(&args.rules, |defaults| args.cluster.load(defaults))?;
    for hazard in &hazards {
        terminal::print_warning(format_args!("unsafe: {hazard}"));
    }
    ensure!(
        !rules.tables.is_empty() || !args.scope.collective.is_empty(),
        "{} has no rules to score; name collectives with --collective to score their defaults",
        args.rules.display()
    );
    let options = ScoreOptions {
        space: args.scope.build_space(rules.tables.keys().copied(), &cluster, target.as_ref())?,
        ranges: args.scope.build_ranges(&cluster)?,
        cell_count: args.cells as usize,
        stressed_cell_count: args.stressed_cells.unwrap_or(args.cells.div_ceil(10)) as usize,
        commutative: !args.non_commutative,
        max_exact_effort: (args.effort * BULK_MAX_EXACT_EFFORT as f64) as u64,
        seed: args.scope.seed,
        results_directory: args.scope.results.clone(),
    };
    ensure!(
        options.commutative || options.space.collectives.keys().any(|collective| collective.reduces()),
        "--non-commutative has no effect, because no scored collective is a reduction; remove it"
    );
    if let Some(tuned_model) = rules.provenance.model.as_ref().filter(|&model| *model != cluster.model().to_string()) {
        terminal::print_warning(format_args!(
            "the rules were tuned with --model {tuned_model}, and are scored with {}",
            cluster.model()
        ));
    }
    let scores = scoring::score(&cluster, &rules, &options, &TerminalProgress::new("Scoring"))?;
    if args.each_cell { print_cells(&scores, args.format) } else { print_statistics(&scores, args.format) }
}

/// One line of the statistics.
struct StatisticsRow {
    /// A collective's name, or `all`.
    label: &'static str,
    stress: Option<Stress>,
    statistics: ScoreStatistics,
}

/// Returns a row for each collective and one for all of them, first without stress and then under each stress. For
/// stresses, a table has only the row for all collectives.
fn aggregate_scores(scores: &[Score], format: DataFormat) -> Vec<StatisticsRow> {
    let mut rows = Vec::new();
    for stress in [None].into_iter().chain(Stress::VARIANTS.iter().copied().map(Some)) {
        let stress_scores = scores.iter().filter(|score| score.stress == stress).collect_vec();
        if stress.is_none() || format == DataFormat::Csv {
            for score in &stress_scores {
                let statistics = ScoreStatistics::compute(&score.points);
                rows.push(StatisticsRow { label: score.collective.name(), stress, statistics });
            }
        }
        if !stress_scores.is_empty() {
            let statistics = ScoreStatistics::compute(stress_scores.iter().flat_map(|score| &score.points));
            rows.push(StatisticsRow { label: "all", stress, statistics });
        }
    }
    rows
}

fn print_statistics(scores: &[Score], format: DataFormat) -> Result<()> {
    let rows = aggregate_scores(scores, format);
    let baseline_names =
        rows.iter().flat_map(|row| &row.statistics.speedups).map(|(name, _)| name).unique().collect_vec();
    let speedup_columns = baseline_names.iter().map(|name| format!("vs_{name}")).collect_vec();
    let header = STATISTICS_COLUMNS
        .into_iter()
        .chain(speedup_columns.iter().map(String::as_str))
        .chain([ESTIMATED_COLUMN])
        .collect_vec();
    let format_row = |StatisticsRow { label, stress, statistics }: &StatisticsRow| {
        let mut fields = vec![label.to_string(), format_stress(*stress)];
        fields.extend([statistics.cell_count.to_string(), statistics.max_ranks.to_string()]);
        for fraction in [statistics.loss.mean, statistics.p99_loss, statistics.max_loss, statistics.loss.bad_share] {
            // A sample whose cells all exceed the simulator's limits has no loss, which differs from a loss of 0.
            fields.push(if statistics.cell_count == 0 {
                String::new()
            } else {
                format_number(format, fraction, Percent)
            });
        }
        for &baseline_name in &baseline_names {
            let speedup = statistics.speedups.iter().find(|(name, _)| name == baseline_name);
            fields.push(speedup.map(|&(_, speedup)| format_number(format, speedup, Factor)).unwrap_or_default());
        }
        fields.push(statistics.estimated_cell_count.to_string());
        fields
    };
    format.print(&header, rows.iter().map(format_row))
}

fn print_cells(scores: &[Score], format: DataFormat) -> Result<()> {
    let format_row = |score: &Score, point: &PointScore| {
        vec![
            score.collective.to_string(),
            format_stress(score.stress),
            point.call.ranks.to_string(),
            format.format_bytes(point.call.bytes),
            point.choice.to_string(),
            format_number(format, point.seconds, Seconds),
            point.best.to_string(),
            format_number(format, point.compute_loss(), Percent),
            (!point.is_exact).to_string(),
        ]
    };
    let rows = scores.iter().flat_map(|score| score.points.iter().map(|point| format_row(score, point)));
    format.print(&CELL_COLUMNS, rows)
}

fn format_stress(stress: Option<Stress>) -> String {
    stress.map_or_else(|| "none".into(), |stress| stress.to_string())
}

/// Formats `value` exactly for CSV, and through the unit type that `with_unit` constructs for a table.
fn format_number<T: ToString>(format: DataFormat, value: f64, with_unit: fn(f64) -> T) -> String {
    if format == DataFormat::Csv { value.to_string() } else { with_unit(value).to_string() }
}
