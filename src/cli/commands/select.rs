//! `coll-tune select`: evaluates rules for every combination of the given collectives, ranks and sizes.

use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use coll_tune::{
    algorithms::{Call, Collective, Selector},
    units::parse_bytes,
};
use itertools::iproduct;

use crate::cli::{args::call::OperationArgs, rules_file, terminal::DataFormat};

/// Show the algorithm that rules select for each of some calls
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  coll-tune select results/ethernet/rules.yaml --collective bcast --ranks 8,13 --bytes 8,64KiB"
)]
pub struct Args {
    /// A rules file, or a stock selector: default, ompi, mpich or ompi_2013
    rules: PathBuf,
    #[arg(long, required = true, value_delimiter = ',', value_name = "NAME,...")]
    collective: Vec<Collective>,
    /// Communicator sizes
    #[arg(long, required = true, value_delimiter = ',', value_name = "N,...", value_parser = value_parser!(u32).range(1..))]
    ranks: Vec<u32>,
    /// The whole vector for bcast, reduce and allreduce; one rank's block for the others
    #[arg(long, default_value = "0", value_delimiter = ',', value_name = "SIZE,...", value_parser = parse_bytes)]
    bytes: Vec<u64>,
    /// Ranks on each node; the last node has the remainder
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    ranks_per_node: u32,
    #[command(flatten)]
    operation: OperationArgs,
    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,
}

pub fn run(args: Args) -> Result<()> {
    let rules = rules_file::load(&args.rules)?;
    let rows = iproduct!(&args.collective, &args.ranks, &args.bytes).map(|(&collective, &ranks, &bytes)| {
        let ranks_per_node = args.ranks_per_node.min(ranks);
        let call = Call { ranks_per_node, uniform_nodes: ranks % ranks_per_node == 0, ..Call::new(ranks, bytes) };
        let choice = rules.select(collective, &args.operation.apply_to_call(call));
        vec![collective.to_string(), choice.to_string(), ranks.to_string(), args.format.format_bytes(bytes)]
    });
    args.format.print(&["collective", "algorithm", "ranks", "bytes"], rows)
}
