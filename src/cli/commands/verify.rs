//! `coll-tune verify`: proves algorithms correct on symbolic data.

use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use clap::value_parser;
use coll_tune::{
    algorithms::{Choice, Collective, grid, list_registered},
    units::{Bytes, parse_bytes},
    verifier::{ChoiceResult, Coverage, MAX_BYTES, MAX_RANKS, SweepBatch},
};
use itertools::Itertools;

use crate::cli::{
    CHECK_FAILED,
    terminal::{self, DataFormat},
};

/// Without `--ranks`, every rank count up to this one is verified: five powers of two with both their neighbours.
const DEFAULT_MAX_RANKS: u32 = 33;

/// Prove algorithms correct on symbolic data
///
/// Exits with 1 if an algorithm is wrong, and prints its first counterexample.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune verify --collective bcast --algorithm NTSB:segment=16KiB --exhaustive")]
pub struct Args {
    /// Collectives to verify [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    collective: Vec<Collective>,

    /// Algorithm names with optional parameters; `all` is every name, and `grid` adds every parameter value
    #[arg(long, value_delimiter = ',', value_name = "NAME,...", default_value = "all")]
    algorithm: Vec<String>,

    /// Numbers of ranks, up to 2048 [default: 1 to 33]
    #[arg(long, value_delimiter = ',', value_name = "N,...", value_parser = value_parser!(u32).range(1..=i64::from(MAX_RANKS)))]
    ranks: Vec<u32>,

    /// Message sizes [default: a few elements, and both sides of each size at which the number of messages changes]
    #[arg(long, value_delimiter = ',', value_name = "SIZE,...", value_parser = parse_bytes)]
    bytes: Vec<u64>,

    /// Verify each size with every combination of root, placement, operation and block sizes, not with one sample
    #[arg(long)]
    exhaustive: bool,

    /// Output format of the table
    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,
}

/// Prints one row for each choice, and the first counterexample of each wrong choice on standard error.
pub fn run(args: Args) -> Result<ExitCode> {
    for &bytes in &args.bytes {
        ensure!(bytes <= MAX_BYTES, "--bytes is limited to {}, got {}", Bytes(MAX_BYTES), Bytes(bytes));
    }
    let choices = args.resolve_choices()?;
    let rank_counts = if args.ranks.is_empty() { (1..=DEFAULT_MAX_RANKS).collect() } else { args.ranks };
    let coverage = if args.exhaustive { Coverage::Exhaustive } else { Coverage::Sampled };
    let results = SweepBatch { choices: &choices, rank_counts: &rank_counts, bytes: &args.bytes, coverage }
        .run()
        .map_err(|refused_case| anyhow!("{refused_case}; reduce --ranks or --bytes, or use a larger `segment`"))?;

    let rows = choices.iter().zip(&results).map(|(choice, result)| format_row(choice, result));
    args.format.print(&["collective", "algorithm", "cases", "status"], rows)?;
    let counterexamples = results.iter().filter_map(|result| result.as_ref().err()).collect_vec();
    counterexamples.iter().for_each(terminal::print_error);
    Ok(if counterexamples.is_empty() { ExitCode::SUCCESS } else { CHECK_FAILED.into() })
}

fn format_row(choice: &Choice, result: &ChoiceResult) -> Vec<String> {
    let (case_count, status) = match result {
        Ok(0) => (0.to_string(), "unsupported"),
        Ok(case_count) => (case_count.to_string(), "ok"),
        Err(_) => (String::new(), "wrong"),
    };
    vec![choice.collective().to_string(), choice.to_string(), case_count, status.to_owned()]
}

impl Args {
    /// The choices that `--algorithm` names. A name applies to each requested collective that has such an algorithm.
    fn resolve_choices(&self) -> Result<Vec<Choice>> {
        let collectives = if self.collective.is_empty() { &Collective::ALL[..] } else { &self.collective };
        let mut choices = Vec::new();
        for name in &self.algorithm {
            let (matches, mut errors): (Vec<_>, Vec<_>) =
                collectives.iter().map(|&collective| expand_name(collective, name)).partition_result();
            if matches.is_empty() {
                ensure!(errors.len() == 1, "no collective has the algorithm `{name}`; see `coll-tune list`");
                return Err(errors.remove(0));
            }
            choices.extend(matches.into_iter().flatten());
        }
        Ok(choices.into_iter().unique().sorted_by_key(Choice::collective).collect())
    }
}

/// The choices of `collective` that one value of `--algorithm` stands for.
fn expand_name(collective: Collective, name: &str) -> Result<Vec<Choice>> {
    Ok(match name.trim() {
        "all" => list_registered(collective).into_iter().map(Choice::new).collect(),
        "grid" => grid(collective),
        _ => vec![Choice::parse(collective, name)?],
    })
}
