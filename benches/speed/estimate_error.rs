//! The error of estimates against exact times, on random cells.

use std::path::Path;

use anyhow::{Context, Result};
use coll_tune::{
    algorithms::{self, Call, Choice, Collective},
    rules::Baseline,
    simulator::{Limits, Run, Simulator, Status},
    units::Bytes,
};
use itertools::Itertools;

use crate::{
    Options,
    platforms::{self, load_cluster},
    print_table,
};

const SAMPLES: [&str; 6] = ["dragonfly", "ethernet", "fattree", "multicore", "torus", "twosite"];

/// A candidate counts if its exact time is within this factor of the cell's best.
const NEAR_BEST_FACTOR: f64 = 2.0;

/// An estimate within this relative error counts as accurate.
const TOLERANCE: f64 = 0.1;

/// The largest size of a cell, as a power of two: 16 MiB for a vector, and 1 MiB for one rank's block.
const MAX_LOG_VECTOR_BYTES: f64 = 24.0;
const MAX_LOG_BLOCK_BYTES: f64 = 20.0;

/// Creates a run whose nested collectives follow Open MPI's decisions.
pub fn create_run(choice: Choice, call: Call) -> Run<'static> {
    Run::new(choice, call, Baseline::Ompi.rules())
}

/// Keeps one of `choices` for each schedule that applies to `call`.
pub fn list_distinct_choices(choices: impl IntoIterator<Item = Choice>, call: &Call) -> Vec<Choice> {
    choices
        .into_iter()
        .filter(|choice| choice.check(call).is_ok())
        .unique_by(|choice| choice.resolve_schedule(call))
        .collect()
}

/// The results of some cells.
#[derive(Default)]
struct Accuracy {
    /// Per near-best candidate whose estimate is not exact, its relative error.
    errors: Vec<f64>,
    /// The near-best candidates whose estimate is exact.
    exact_count: usize,
    /// The candidates whose exact simulation exceeded a limit before it was known to be slow.
    unchecked_count: usize,
    /// Per cell, the exact time of the candidate with the best estimate, divided by the best exact time.
    winner_ratios: Vec<f64>,
}

impl Accuracy {
    /// Adds one cell. Every candidate of the grid is simulated exactly, whatever its estimate, until it is known not
    /// to be near the best.
    fn add_cell(
        &mut self,
        simulator: &mut Simulator,
        collective: Collective,
        call: Call,
        max_effort: u64,
    ) -> Result<()> {
        let mut estimates = Vec::new();
        for choice in list_distinct_choices(algorithms::grid(collective), &call) {
            let (seconds, is_exact) = simulator.estimate_time(&create_run(choice, call))?;
            estimates.push((choice, seconds, is_exact));
        }
        estimates.sort_by(|a, b| a.1.total_cmp(&b.1));
        // (estimated seconds, exact seconds, whether the estimate is exact), by estimated seconds.
        let (mut times, mut best_seconds) = (Vec::new(), f64::INFINITY);
        for (choice, estimated_seconds, is_exact) in estimates {
            // The winner needs its exact time however slow it is, so it comes first, without a time limit.
            let limits = Limits { seconds: NEAR_BEST_FACTOR * best_seconds, effort: max_effort };
            let status = if is_exact {
                Status::Finished(estimated_seconds)
            } else {
                simulate_within(simulator, &create_run(choice, call), limits)?
            };
            match status {
                Status::Finished(seconds) => {
                    best_seconds = best_seconds.min(seconds);
                    times.push((estimated_seconds, seconds, is_exact));
                }
                Status::TimeLimitExceeded(_) => {}
                Status::CostLimitExceeded => self.unchecked_count += usize::from(estimated_seconds <= limits.seconds),
            }
        }
        self.winner_ratios.extend(times.first().map(|&(_, seconds, _)| seconds / best_seconds));
        for (estimated_seconds, seconds, is_exact) in times {
            if seconds <= NEAR_BEST_FACTOR * best_seconds {
                if is_exact {
                    self.exact_count += 1
                } else {
                    self.errors.push((estimated_seconds / seconds - 1.0).abs())
                }
            }
        }
        Ok(())
    }

    fn append(&mut self, other: &Self) {
        self.errors.extend(&other.errors);
        self.winner_ratios.extend(&other.winner_ratios);
        self.exact_count += other.exact_count;
        self.unchecked_count += other.unchecked_count;
    }

    fn format_row(&self, name: &str) -> [String; 9] {
        let format_percent = |fraction: f64| format!("{:.1}%", 100.0 * fraction);
        let inaccurate_count = self.errors.iter().filter(|&&error| error > TOLERANCE).count() as f64;
        let candidate_count = self.errors.len() + self.exact_count;
        [
            name.to_owned(),
            self.winner_ratios.len().to_string(),
            candidate_count.to_string(),
            format_percent(1.0 - inaccurate_count / candidate_count as f64),
            self.errors.len().to_string(),
            format_percent(1.0 - inaccurate_count / self.errors.len() as f64),
            format_percent(self.winner_ratios.iter().sum::<f64>() / self.winner_ratios.len() as f64 - 1.0),
            format_percent(self.winner_ratios.iter().copied().fold(1.0, f64::max) - 1.0),
            self.unchecked_count.to_string(),
        ]
    }
}

/// Simulates `run` exactly, unless its lower bound already exceeds the time limit.
fn simulate_within(simulator: &mut Simulator, run: &Run, limits: Limits) -> Result<Status> {
    let bound_seconds = simulator.compute_rank_bound(run, limits.seconds)?.seconds;
    Ok(if bound_seconds > limits.seconds {
        Status::TimeLimitExceeded(bound_seconds)
    } else if simulator.exceeds_message_limit(run, limits.effort)? {
        Status::CostLimitExceeded
    } else {
        simulator.run(run, limits)?.status
    })
}

/// Compares estimates with exact times on random cells: collectives uniformly, and bytes log-uniformly. Ranks are
/// log-uniform over the top three doublings of each platform. Every second cell has scattered nodes.
pub fn run(options: &Options, directory: &Path) -> Result<()> {
    let samples = SAMPLES.map(|name| (name, Path::new("platforms").join(name).with_extension("xml")));
    let large = ("fat tree, 128 nodes of 32 cores", platforms::write_fat_tree(directory, 128, 32)?);
    let mut random = fastrand::Rng::with_seed(options.seed);
    let (mut rows, mut total) = (Vec::new(), Accuracy::default());
    for (name, file) in samples.into_iter().chain([large]) {
        let mut accuracy = Accuracy::default();
        for cell_index in 0..options.estimate_cells {
            let cluster = load_cluster(&file, (cell_index % 2 == 1).then(|| random.u64(..)))?;
            let mut simulator = Simulator::new(&cluster);
            let collective = random.choice(Collective::ALL).context("there is no collective")?;
            let ranks = (f64::from(cluster.max_ranks()) / (3.0 * random.f64()).exp2()) as u32;
            let max_log_bytes = if collective.moves_blocks() { MAX_LOG_BLOCK_BYTES } else { MAX_LOG_VECTOR_BYTES };
            let bytes = if collective == Collective::Barrier {
                0
            } else {
                4 * ((max_log_bytes - 2.0) * random.f64()).exp2() as u64
            };
            eprintln!("{name}: {collective} on {ranks} ranks at {}", Bytes(bytes));
            let call = simulator.call(ranks, bytes);
            accuracy.add_cell(&mut simulator, collective, call, options.exact_effort)?;
        }
        eprintln!("{}", accuracy.format_row(name).join(", "));
        rows.push(accuracy.format_row(name));
        total.append(&accuracy);
    }
    rows.push(total.format_row("all"));
    let header =
        ["", "cells", "candidates", "within 10%", "not exact", "within 10%", "mean loss", "max loss", "unchecked"];
    print_table(
        "Estimates of the candidates within 2x of the best, and the loss of the estimated winner",
        header,
        rows,
    );
    Ok(())
}
