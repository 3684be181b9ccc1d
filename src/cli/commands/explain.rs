//! `coll-tune explain`: why one call gets its algorithm.

use std::path::PathBuf;

use anyhow::Result;
use coll_tune::{
    algorithms::{Collective, Rank},
    analysis::Explanation,
    report,
    simulator::Simulator,
};

use crate::cli::{
    args::{
        call::{OperationArgs, parse_simulated_size},
        cluster::ClusterArgs,
    },
    rules_file,
    terminal::ReportFormat,
};

/// Show why one call gets its algorithm, and the times of the other algorithms
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  coll-tune explain results/ethernet/rules.yaml --platform platforms/ethernet.xml \\\n      \
    --collective bcast --ranks 13 --bytes 64KiB"
)]
pub struct Args {
    /// A rules file, or a stock selector: default, ompi, mpich or ompi_2013
    rules: PathBuf,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The collective of the call
    #[arg(long, value_name = "NAME")]
    collective: Collective,
    /// The size of the communicator
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    ranks: u32,
    /// The whole vector for bcast, reduce and allreduce; one rank's block for the others
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = parse_simulated_size)]
    bytes: u64,
    /// The root, for collectives that have one
    #[arg(long, value_name = "RANK", default_value_t = 0)]
    root: Rank,
    #[command(flatten)]
    operation: OperationArgs,
    /// How many candidates to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

/// Simulates every valid algorithm in the call, and prints the report.
pub fn run(args: Args) -> Result<()> {
    let rules = rules_file::load(&args.rules)?;
    let cluster = args.cluster.load(&rules)?;
    let call = args.operation.apply_to_call(Simulator::new(&cluster).call(args.ranks, args.bytes));
    let explanation = Explanation::compute(&cluster, &rules, args.collective, call, args.root)?;
    args.format.print(&report::render_explanation(&explanation, args.top))
}
