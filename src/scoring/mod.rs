//! Loss and speedup of rules on sampled calls, and validation against measurements.
//!
//! [`Comparison`] is the one piece of code that times rules against baselines and candidates. [`score`](fn@score) and
//! the held-out estimate of a tuning run differ only in the calls and the candidates that they pass to it. This module
//! does not know how the rules were found.

mod aggregation;
mod comparison;
mod sampling;
mod score;
mod space;
pub mod validation;

pub use aggregation::{RatioStatistics, ScoreStatistics, aggregate_ratios};
pub use comparison::{BEST_OF_SIMGRID, BaselineTime, Comparison, PointScore};
pub use sampling::{RandomPoint, Ranges, sample_random_points, sample_region_calls, thin_cluster_to_region};
pub use score::{MAX_SCORED_CELLS, Score, ScoreOptions, score};
pub use space::{Candidates, Incumbent, Space, SpaceTarget};

use crate::evaluation;

/// A failure to score rules.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The placement or the requested range has fewer than 2 ranks.
    #[error(
        "a collective requires at least 2 ranks, got {0}; check --max-ranks, --hostfile and the platform's host count"
    )]
    TooFewRanks(u32),
    /// The number of cells over all collectives and stresses exceeds [`MAX_SCORED_CELLS`].
    #[error(
        "{0} cells over all collectives and stresses exceed the limit of {MAX_SCORED_CELLS}; lower --cells or \
         --stressed-cells, or name fewer collectives with --collective"
    )]
    TooManyCells(usize),
    /// A trial could not be evaluated.
    #[error(transparent)]
    Evaluation(#[from] evaluation::Error),
}
