//! `coll-tune diff`: where two sets of rules differ, and the effect on time.

use std::path::PathBuf;

use anyhow::Result;
use coll_tune::{analysis::RulesDiff, platform::Cluster, report, rules::Rules};

use crate::cli::{args::cluster::ClusterArgs, rules_file, terminal::ReportFormat};

/// The default of `--top`. With it, a diff of all collectives fits in a comment on a pull request.
pub const DEFAULT_MAX_REGIONS: usize = 8;

/// Show where two sets of rules differ, and the time gained or lost there
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  coll-tune diff ompi results/ethernet/rules.yaml --platform platforms/ethernet.xml --format markdown"
)]
pub struct Args {
    /// A rules file, or a stock selector: default, ompi, mpich or ompi_2013
    old: PathBuf,
    /// The rules that are to replace them
    new: PathBuf,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// How many regions of each collective to list, by the size of their change in time
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_REGIONS)]
    top: usize,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

/// Loads both sets of rules and the cluster, and prints their diff.
pub fn run(args: Args) -> Result<()> {
    let (old, new) = (rules_file::load(&args.old)?, rules_file::load(&args.new)?);
    print_diff(&args.cluster.load(&new)?, &old, &new, args.top, args.format)
}

/// Times `old` and `new` on `cluster`, and prints up to `max_regions` regions of each collective.
pub fn print_diff(cluster: &Cluster, old: &Rules, new: &Rules, max_regions: usize, format: ReportFormat) -> Result<()> {
    let diff = RulesDiff::compute(cluster, old, new)?;
    format.print(&report::render_diff(&diff, &old.provenance, &new.provenance, max_regions))
}
