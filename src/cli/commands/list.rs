//! `coll-tune list`: prints the registry of algorithms.

use anyhow::Result;
use coll_tune::algorithms::{Algorithm, Collective, list_known, list_registered};
use itertools::Itertools;

use crate::cli::terminal::DataFormat;

/// List the algorithms, with their parameters and requirements
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune list --collective bcast,allreduce")]
pub struct Args {
    /// Collectives to list [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    collective: Vec<Collective>,
    /// Also list the models of Open MPI's and MPICH's own algorithms
    #[arg(long)]
    libraries: bool,
    /// How to print the list
    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,
}

pub fn run(args: Args) -> Result<()> {
    let is_requested = |collective: &Collective| args.collective.is_empty() || args.collective.contains(collective);
    let list_algorithms = if args.libraries { list_known } else { list_registered };
    let rows = Collective::ALL.into_iter().filter(is_requested).flat_map(list_algorithms).map(format_row);
    args.format.print(&["collective", "algorithm", "family", "parameters", "requirements", "description"], rows)
}

fn format_row(algorithm: &Algorithm) -> Vec<String> {
    vec![
        algorithm.collective.to_string(),
        algorithm.name.to_owned(),
        algorithm.family.to_owned(),
        algorithm.parameters().join(" "),
        algorithm.requirements.iter().join("; "),
        algorithm.describe(),
    ]
}
