//! The flags that say what to tune or score, and with how much effort.

use std::{
    num::{NonZeroU8, NonZeroU32},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use coll_tune::{
    algorithms::{Algorithm, Collective, list_known},
    evaluation::DEFAULT_SEED,
    fit::FitGoal,
    platform::Cluster,
    search::{Incumbent, Options, Ranges, Shard, ShardMode, Space},
    targets::Target,
    text,
};

use crate::cli::{args::call, rules_file, terminal};

/// The cells and the algorithms that tuning and scoring consider.
#[derive(Clone, Debug, clap::Args)]
pub struct ScopeArgs {
    /// Only these collectives [default: all]
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    pub collective: Vec<Collective>,

    /// The largest communicator [default: the whole placement]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..))]
    max_ranks: Option<u32>,

    /// The largest vector or block; a rank's blocks together stay within 1 GiB
    #[arg(long, value_name = "SIZE", default_value = "16MiB", value_parser = parse_max_bytes)]
    max_bytes: u64,

    /// Algorithms to remove from the candidates, in one collective or in all; their aliases remain
    #[arg(long, value_name = "[COLLECTIVE:]NAME,..", value_delimiter = ',')]
    exclude: Vec<String>,

    /// The seed of all random draws
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEED)]
    pub seed: u64,

    /// Store every simulated time here, so that a later or resumed run does not simulate it again
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
}

impl ScopeArgs {
    /// Returns the search space of `--collective`, or of `default_collectives` without it, minus `--exclude`.
    pub fn build_space(
        &self,
        default_collectives: impl IntoIterator<Item = Collective>,
        cluster: &Cluster,
        target: Option<&Target>,
    ) -> Result<Space> {
        let collectives =
            if self.collective.is_empty() { Vec::from_iter(default_collectives) } else { self.collective.clone() };
        let mut space = match target {
            Some(target) => Space::for_target(target, cluster, collectives),
            None => Space::new(collectives),
        };
        for exclusion in &self.exclude {
            let algorithms = resolve_exclusion(exclusion).with_context(|| format!("--exclude {exclusion}"))?;
            space.exclude(|choice| algorithms.contains(&choice.algorithm()));
            let mut excluded_choices = space.collectives.values().flat_map(|candidates| &candidates.excluded);
            // It is no error, because the defaults of a job file apply to clusters with different candidates.
            if !excluded_choices.any(|choice| algorithms.contains(&choice.algorithm())) {
                terminal::print_warning(format_args!(
                    "--exclude {exclusion} removes nothing: it is not a candidate for this --collective and --target"
                ));
            }
        }
        Ok(space)
    }

    /// Returns the range of `--max-ranks` and `--max-bytes`, or an error if `cluster` has too few ranks for it.
    pub fn build_ranges(&self, cluster: &Cluster) -> Result<Ranges> {
        let placed_ranks = cluster.max_ranks();
        if let Some(max_ranks) = self.max_ranks {
            ensure!(
                max_ranks <= placed_ranks,
                "--max-ranks {max_ranks} exceeds the {placed_ranks} ranks of the placement; lower it, or raise \
                 --ranks-per-node"
            );
        }
        Ok(Ranges { max_ranks: self.max_ranks, max_bytes: self.max_bytes })
    }
}

/// Returns the registry entries that `[COLLECTIVE:]NAME` names. An alias is an entry of its own.
fn resolve_exclusion(exclusion: &str) -> Result<Vec<&'static Algorithm>> {
    let (collectives, name) = match exclusion.split_once(':') {
        Some((collective, name)) => (vec![collective.parse()?], name.trim()),
        None => (Collective::ALL.to_vec(), exclusion.trim()),
    };
    let algorithms = Vec::from_iter(collectives.into_iter().flat_map(list_known));
    let matches =
        Vec::from_iter(algorithms.iter().copied().filter(|algorithm| algorithm.name.eq_ignore_ascii_case(name)));
    if matches.is_empty() {
        bail!(
            "unknown algorithm `{name}`{}",
            text::format_suggestion(name, algorithms.iter().map(|algorithm| algorithm.name))
        );
    }
    Ok(matches)
}

/// The flags of the search and of the fit.
#[derive(Clone, Debug, clap::Args)]
pub struct SearchArgs {
    #[command(flatten)]
    scope: ScopeArgs,

    /// Take the fewest rules that lose at most this much in the mean
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = parse_percent)]
    max_loss: f64,

    /// The limit on the rules for one collective and one number of ranks per node
    #[arg(long, value_name = "N", default_value = "32")]
    max_rules: NonZeroU8,

    /// A factor on the number of simulated messages
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = parse_effort)]
    effort: f64,

    /// Earlier rules. Their tables, choices and thresholds stay unless a change gains more than the margin, and their
    /// tables for collectives that are not tuned are carried over
    #[arg(long, value_name = "YAML")]
    keep: Option<PathBuf>,

    /// The mean speedup that a change must exceed under --keep
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = parse_percent, requires = "keep")]
    keep_margin: f64,

    /// Simulate only part I of N, as far as the results of the other shards allow, and write no output
    #[arg(long, value_name = "I/N", requires = "results")]
    shard: Option<Shard>,

    /// Fit the results of N shards, and simulate nothing
    #[arg(long, value_name = "N", requires = "results", conflicts_with = "shard")]
    merge: Option<NonZeroU32>,
}

impl SearchArgs {
    /// Returns the options that these flags determine; all others have their defaults. `output_paths` are those of
    /// `--out`.
    pub fn build_options(
        &self,
        cluster: &Cluster,
        target: Option<&Target>,
        output_paths: &[PathBuf],
    ) -> Result<Options> {
        Ok(Options {
            space: self.scope.build_space(Collective::ALL, cluster, target)?,
            ranges: self.scope.build_ranges(cluster)?,
            goal: FitGoal { max_loss: self.max_loss, max_rules: self.max_rules.get().into() },
            effort: self.effort,
            seed: self.scope.seed,
            keep: self.load_kept_rules(output_paths)?,
            results_directory: self.scope.results.clone(),
            shard_mode: self.shard.map(ShardMode::Shard).or(self.merge.map(ShardMode::Merge)).unwrap_or_default(),
            ..Options::default()
        })
    }

    /// Loads `--keep`. A missing file is accepted only if this run will create it, so that a mistyped path is an error.
    fn load_kept_rules(&self, output_paths: &[PathBuf]) -> Result<Option<Incumbent>> {
        let Some(keep_path) = self.keep_path() else { return Ok(None) };
        let is_keep_path = |output: &PathBuf| path::absolute(output).ok() == path::absolute(keep_path).ok();
        if output_paths.iter().any(is_keep_path) && matches!(keep_path.try_exists(), Ok(false)) {
            terminal::print_note(format_args!(
                "{} does not exist yet, so there are no rules to keep.",
                keep_path.display()
            ));
            return Ok(None);
        }
        Ok(Some(Incumbent { rules: rules_file::load(keep_path)?, margin: self.keep_margin }))
    }

    /// Returns the value of `--keep`.
    pub fn keep_path(&self) -> Option<&Path> {
        self.keep.as_deref()
    }

    /// Returns whether `--shard` was given.
    pub fn is_shard(&self) -> bool {
        self.shard.is_some()
    }
}

fn parse_max_bytes(text: &str) -> Result<u64> {
    let bytes = call::parse_simulated_size(text)?;
    ensure!(bytes > 0, "the size must be at least 1 byte");
    Ok(bytes)
}

/// Parses a percentage into a fraction. The sign is required, because `0.5` could mean either 50% or 0.5%.
pub fn parse_percent(text: &str) -> Result<f64> {
    let number = text.trim().strip_suffix('%').or((text == "0").then_some(text));
    let percentage: f64 = number.context("the value needs a percent sign, as in 0.5%")?.trim().parse()?;
    ensure!((0.0..=1000.0).contains(&percentage), "the percentage must be from 0% to 1000%");
    Ok(percentage / 100.0)
}

/// Parses the factor of `--effort`.
pub fn parse_effort(text: &str) -> Result<f64> {
    let factor = text.parse()?;
    ensure!((0.01..=1e6).contains(&factor), "the factor must be from 0.01 to 1000000");
    Ok(factor)
}
