//! The parameters of a tuning run.

use std::path::PathBuf;

use super::shards::ShardMode;
use crate::{
    algorithms::{Choice, Collective},
    evaluation::DEFAULT_SEED,
    fit::FitGoal,
    measurements::Correction,
    rules::Table,
    scoring::{Incumbent, Ranges, Space},
};

/// The parameters of [`tune`](fn@crate::search::tune). The defaults are those of the command line.
#[derive(Clone)]
pub struct Options {
    /// The collectives, their candidates and the baselines. [`Space::for_target`] restricts them to an MPI library.
    pub space: Space,
    /// The largest communicator and the largest size to tune for.
    pub ranges: Ranges,
    /// The loss to stay under, and the limit on the number of rules.
    pub goal: FitGoal,
    /// A factor on the budget of simulated messages.
    pub effort: f64,
    /// The seed of all random draws.
    pub seed: u64,
    /// Whether multi-core nodes are also tuned with one rank each and half full. A target library may override it.
    pub partly_filled_nodes: bool,
    /// Measured times, which replace the simulated ones in their cells and correct those around them.
    pub correction: Option<Correction>,
    /// Earlier rules. Each tuned table stays unless a new one is faster by more than the margin in the mean, and a new
    /// one prefers the earlier choices and thresholds. The tables of all other collectives are carried over unchanged.
    pub keep: Option<Incumbent>,
    /// A directory that caches every outcome, so that a later run does not simulate it again.
    pub results_directory: Option<PathBuf>,
    /// The part of the work that this process simulates. Any mode but the default requires `results_directory`.
    pub shard_mode: ShardMode,
    /// Whether to fill [`Tuning::assumption_speedups`](crate::search::Tuning::assumption_speedups), at the cost of a
    /// short additional search for each assumption. It has no effect with `correction` or shards.
    pub estimate_assumption_speedups: bool,
    /// Descriptions of the inputs, for the provenance of the rules.
    pub input_names: InputNames,
}

/// The parts of the provenance that a [`Cluster`](crate::platform::Cluster) does not know. They affect no decision.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputNames {
    /// The names of the platform file and of any measurement files.
    pub platform: Option<String>,
    /// Remarks on the placement, such as `from hosts.txt`.
    pub placement_notes: Vec<String>,
    /// The settings that override those of the platform file, as `KEY:VALUE` words.
    pub settings: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            space: Space::new(Collective::ALL),
            ranges: Ranges::default(),
            goal: FitGoal::default(),
            effort: 1.0,
            seed: DEFAULT_SEED,
            partly_filled_nodes: true,
            correction: None,
            keep: None,
            results_directory: None,
            shard_mode: ShardMode::Unsharded,
            estimate_assumption_speedups: false,
            input_names: InputNames::default(),
        }
    }
}

impl Options {
    /// Returns the kept rules and the target's built-in rules, each if it has a table for `collective`.
    pub(super) fn list_incumbents(&self, collective: Collective) -> impl Iterator<Item = &Incumbent> {
        let incumbents = self.keep.iter().chain(&self.space.incumbent);
        incumbents.filter(move |incumbent| incumbent.rules.tables.contains_key(&collective))
    }

    /// Returns every choice that an incumbent's table for `collective` names, with repeats.
    pub(super) fn list_incumbent_choices(&self, collective: Collective) -> impl Iterator<Item = Choice> + '_ {
        let rules =
            self.list_incumbents(collective).flat_map(move |incumbent| incumbent.rules.tables[&collective].rules());
        rules.flat_map(|rule| rule.choices.iter().copied())
    }

    /// Returns the table for `collective` in the kept rules.
    pub(super) fn get_kept_table(&self, collective: Collective) -> Option<&Table> {
        self.keep.as_ref()?.rules.tables.get(&collective)
    }
}
