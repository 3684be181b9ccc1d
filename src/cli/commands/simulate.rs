//! `coll-tune simulate`: prints the simulated time of each requested algorithm, rank count and size.

use std::{num::NonZeroU32, path::PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use coll_tune::{
    algorithms::{self, Call, Choice, Collective, Rank, Selector},
    platform::{Model, quantity},
    rules::{Baseline, Rules},
    simulator::{self, ResourceLimit, Run, Simulator},
    units::{Bytes, Seconds},
};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use crate::cli::{
    args::{
        call::{OperationArgs, parse_simulated_size},
        cluster::{ClusterArgs, ClusterDefaults},
    },
    terminal::DataFormat,
};

/// Limit on algorithms × rank counts × sizes. It admits a grid of 1,000 choices on 20 rank counts and 25 sizes.
const MAX_ROWS: usize = 500_000;

/// Time algorithms on a platform
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune simulate --platform platforms/ethernet.xml --collective bcast \
                        --algorithm NTSB,ompi --ranks 8,13 --bytes 8,64KiB")]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,

    /// The collective to time
    #[arg(long)]
    collective: Collective,

    /// Algorithms or stock selectors by name, `all` names, the whole `grid`, or `tuned` for what --rules chooses
    #[arg(long, required = true, value_delimiter = ',', value_name = "NAMES")]
    algorithm: Vec<String>,

    /// Rank counts
    #[arg(long, required = true, value_delimiter = ',', value_name = "N,...")]
    ranks: Vec<NonZeroU32>,

    /// Sizes: the whole vector for bcast, reduce and allreduce, one rank's block for the others
    #[arg(long, required = true, value_delimiter = ',', value_name = "SIZES", value_parser = parse_simulated_size)]
    bytes: Vec<u64>,

    #[command(flatten)]
    operation: OperationArgs,

    /// Rules for `tuned`, and for the collectives that an algorithm calls
    #[arg(long, value_name = "YAML")]
    rules: Option<PathBuf>,

    /// The root of bcast, gather, reduce or scatter
    #[arg(long, default_value_t = 0, value_name = "RANK")]
    root: Rank,

    /// Let each rank enter late, by a random time up to this, such as 50us
    #[arg(long, default_value = "0", value_name = "TIME", value_parser = quantity::parse_seconds)]
    skew: f64,

    /// Seed of the random arrival times of --skew
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,

    /// Estimate the times from a sample of each algorithm's repetition, for many ranks or bytes
    #[arg(long)]
    estimate: bool,

    /// How to print the times
    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,
}

/// One value of `--algorithm`, after `all` and `grid` are expanded.
struct NamedSelector<'a> {
    /// The value of the `algorithm` column.
    name: String,
    source: ChoiceSource<'a>,
}

/// What determines the choice for a call.
#[derive(Clone, Copy)]
enum ChoiceSource<'a> {
    Fixed(Choice),
    Rules(&'a Rules),
}

impl ChoiceSource<'_> {
    /// Parses the name of a stock selector or of an algorithm of `collective`.
    fn parse(collective: Collective, name: &str) -> Result<Self> {
        match name.parse::<Baseline>() {
            Ok(baseline) if baseline != Baseline::Default && baseline.covers(collective) => {
                Ok(Self::Rules(baseline.rules()))
            }
            _ => Ok(Self::Fixed(Choice::parse(collective, name)?)),
        }
    }
}

/// The source of choices for nested calls of one collective.
#[derive(Clone, Copy)]
struct NestedOverride<'a> {
    collective: Collective,
    source: ChoiceSource<'a>,
}

/// Selects for nested calls: by the first override for their collective, or `default` if there is none.
struct OverrideSelector<'a>(Vec<NestedOverride<'a>>);

impl Selector for OverrideSelector<'_> {
    fn select(&self, collective: Collective, call: &Call) -> Choice {
        match self.0.iter().find(|entry| entry.collective == collective).map(|entry| entry.source) {
            Some(ChoiceSource::Fixed(choice)) => choice.select(collective, call),
            Some(ChoiceSource::Rules(rules)) => rules.select(collective, call),
            None => Choice::default_for(collective),
        }
    }
}

/// The inputs of one output row.
struct RowInput<'a> {
    selector: &'a NamedSelector<'a>,
    ranks: u32,
    bytes: u64,
}

impl RowInput<'_> {
    /// Names the row in an error message.
    fn describe(&self) -> String {
        format!("{} on {} ranks at {}", self.selector.name, self.ranks, Bytes(self.bytes))
    }
}

/// The result of one output row.
#[derive(Clone, Copy)]
enum RowResult {
    Seconds(f64),
    /// A time that may differ from the exact one.
    EstimatedSeconds(f64),
    /// The call does not meet the algorithm's requirements.
    Unsupported,
    TooLarge(ResourceLimit),
}

/// Prints all rows. If a simulation exceeds a resource limit, the other rows are printed and the command then fails.
pub fn run(args: Args) -> Result<()> {
    let rules = args.rules.as_deref().map(Rules::load).transpose()?;
    // The target of the rules determines what a hostfile means, but not the default model.
    let cluster = match &rules {
        Some(rules) => args.cluster.load(ClusterDefaults { model: Model::Hardware, ..rules.into() })?,
        None => args.cluster.load(Model::Hardware)?,
    };
    let overrides = args.collect_overrides(rules.as_ref())?;
    let mut selectors = Vec::new();
    for name in &args.algorithm {
        selectors.extend(args.expand_algorithm_name(name.trim(), rules.as_ref())?);
        let row_count = selectors.len().saturating_mul(args.ranks.len()).saturating_mul(args.bytes.len());
        ensure!(
            row_count <= MAX_ROWS,
            "--algorithm, --ranks and --bytes give at least {row_count} combinations, which exceeds the limit of \
             {MAX_ROWS}; shorten one of the lists"
        );
    }
    for ranks in &args.ranks {
        simulator::validate_rank_count(&cluster, ranks.get(), args.root)?;
    }

    let inputs = iproduct!(&selectors, &args.ranks, &args.bytes)
        .map(|(selector, ranks, &bytes)| RowInput { selector, ranks: ranks.get(), bytes })
        .collect_vec();
    let results: Vec<Result<RowResult>> = inputs
        .par_iter()
        .map_init(|| Simulator::new(&cluster), |simulator, input| args.simulate_row(simulator, input, &overrides))
        .collect();
    // Collecting in order reports the same error on any thread count.
    let results: Vec<RowResult> = results.into_iter().try_collect()?;

    let time_header = if args.format == DataFormat::Csv { "seconds" } else { "time" };
    let rows = inputs.iter().zip(&results).map(|(input, &result)| args.format_row(input, result));
    args.format.print(&["collective", "algorithm", "ranks", "bytes", time_header, "status"], rows)?;
    for (input, result) in inputs.iter().zip(results) {
        if let RowResult::TooLarge(limit) = result {
            return Err(anyhow!(limit).context(input.describe()));
        }
    }
    Ok(())
}

impl Args {
    /// Resolves one value of `--algorithm`.
    fn expand_algorithm_name<'a>(&self, name: &str, rules: Option<&'a Rules>) -> Result<Vec<NamedSelector<'a>>> {
        let from_choice =
            |choice: Choice| NamedSelector { name: choice.to_string(), source: ChoiceSource::Fixed(choice) };
        let source = match name {
            "all" => {
                return Ok(algorithms::list_registered(self.collective)
                    .into_iter()
                    .map(Choice::new)
                    .map(from_choice)
                    .collect());
            }
            "grid" => return Ok(algorithms::grid(self.collective).into_iter().map(from_choice).collect()),
            "tuned" => ChoiceSource::Rules(rules.context("--algorithm tuned needs --rules")?),
            _ => ChoiceSource::parse(self.collective, name)?,
        };
        Ok(vec![NamedSelector { name: name.to_owned(), source }])
    }

    /// Lists the overrides for nested calls by precedence: the last `--cfg` first, then the tables of `--rules`.
    fn collect_overrides<'a>(&self, rules: Option<&'a Rules>) -> Result<Vec<NestedOverride<'a>>> {
        let mut overrides = Vec::new();
        for (collective, name) in self.cluster.setup.collect_algorithm_settings().into_iter().rev() {
            overrides.push(NestedOverride { collective, source: ChoiceSource::parse(collective, &name)? });
        }
        if let Some(rules) = rules {
            let source = ChoiceSource::Rules(rules);
            overrides.extend(rules.tables.keys().map(|&collective| NestedOverride { collective, source }));
        }
        Ok(overrides)
    }

    /// Simulates one row. Nested calls of the timed collective use the row's own selector unless overridden.
    fn simulate_row(
        &self,
        simulator: &mut Simulator,
        input: &RowInput,
        overrides: &[NestedOverride],
    ) -> Result<RowResult> {
        if let Err(limit) = simulator::validate_rank_memory(input.ranks) {
            return Ok(RowResult::TooLarge(limit));
        }
        let source = input.selector.source;
        let nested = OverrideSelector([overrides, &[NestedOverride { collective: self.collective, source }]].concat());
        let call = self.operation.apply_to_call(simulator.call(input.ranks, input.bytes));
        let choice = match source {
            ChoiceSource::Fixed(choice) => choice,
            ChoiceSource::Rules(rules) => rules.select(self.collective, &call),
        };
        let arrivals = simulator::draw_arrival_times(input.ranks, self.skew, self.seed);
        let run = Run { root: self.root, arrivals: &arrivals, ..Run::new(choice, call, &nested) };
        let result = if self.estimate {
            simulator.estimate_time(&run)
        } else {
            simulator.time(&run).map(|seconds| (seconds, true))
        };
        match result {
            Ok((seconds, true)) => Ok(RowResult::Seconds(seconds)),
            Ok((seconds, false)) => Ok(RowResult::EstimatedSeconds(seconds)),
            Err(simulator::Error::Unsupported { .. }) => Ok(RowResult::Unsupported),
            Err(simulator::Error::TooLarge(limit)) => Ok(RowResult::TooLarge(limit)),
            Err(error) => Err(anyhow!(error).context(input.describe())),
        }
    }

    fn format_row(&self, input: &RowInput, result: RowResult) -> Vec<String> {
        let (time, status) = match (result, self.format) {
            (RowResult::Seconds(seconds) | RowResult::EstimatedSeconds(seconds), DataFormat::Csv) => {
                (format!("{seconds:.10e}"), "ok")
            }
            (RowResult::Seconds(seconds), DataFormat::Table) => (Seconds(seconds).to_string(), "ok"),
            (RowResult::EstimatedSeconds(seconds), DataFormat::Table) => (format!("~{}", Seconds(seconds)), "ok"),
            (RowResult::Unsupported, _) => (String::new(), "unsupported"),
            (RowResult::TooLarge(_), _) => (String::new(), "too_large"),
        };
        let (collective, bytes) = (self.collective.to_string(), self.format.format_bytes(input.bytes));
        vec![collective, input.selector.name.clone(), input.ranks.to_string(), bytes, time, status.to_owned()]
    }
}
