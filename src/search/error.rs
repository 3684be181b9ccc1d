//! The error type of a tuning run.

use super::shards::Unfinished;
use crate::{evaluation, fit::NoFallbackError, rules::TableError, scoring, targets};

/// The reason why a tuning run produced no rules.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Every remaining candidate of a collective has requirements.
    #[error(transparent)]
    NoSafeChoice(#[from] NoFallbackError),
    /// A trial could not be evaluated.
    #[error(transparent)]
    Evaluation(#[from] evaluation::Error),
    /// The range of calls is invalid.
    #[error(transparent)]
    Range(#[from] scoring::Error),
    /// The fit produced a table that fails validation.
    #[error("the fitted rules are invalid: {0}")]
    InvalidTable(#[from] TableError),
    /// Without a platform, none of the requested collectives has a measured time.
    #[error("--measured has no time of any collective that --collective names; add --platform to simulate them")]
    NoMeasuredCollective,
    /// The kept rules have tables that are not tuned again, and the target library cannot load them.
    #[error(
        "--keep has tables that are not tuned again and do not suit --target ({0}); add them to --collective, or \
         remove them from the kept rules"
    )]
    KeptTablesUnsupported(Box<targets::Error>),
    /// The kept rules have tables that are not tuned again, and were tuned for another node occupancy.
    #[error(
        "--keep has tables that are not tuned again and were tuned for another number of ranks per node (placement: \
         {kept_placement}); use the same placement, or add those collectives to --collective"
    )]
    KeptPlacementConflict {
        /// The `placement` field of the kept rules.
        kept_placement: String,
    },
    /// The results of other shards are missing. For a shard, this is the normal end of a dependency level.
    #[error(transparent)]
    Unfinished(#[from] Unfinished),
}
