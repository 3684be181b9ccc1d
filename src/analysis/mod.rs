//! The simulations behind the reports: why one call gets its algorithm, what a change of rules does, and which
//! algorithm wins where.
//!
//! The results are plain data. This module does not know how [`crate::report`] presents them.

mod decision_map;
mod diff;
mod effective_rules;
mod explain;
mod traffic;

pub use decision_map::{ChoiceTime, DecisionMap, DecisionMaps, MapRow, MapTile};
pub use diff::{ChangedRegion, LargestChange, RulesDiff, TimedCall};
pub use explain::{CandidateTime, Explanation, MatchedRule, RankedCandidate};
pub use traffic::{LinkLoad, Traffic, TrafficProfile};

use crate::{algorithms::Choice, evaluation, simulator};

/// A failure to analyse rules.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Even an estimate of the rules' choice in the call to explain exceeds a [`simulator::ResourceLimit`].
    #[error(
        "the rules choose {choice}, which on {ranks} ranks exceeds the simulator's limit on memory or segments; lower \
         --ranks or --bytes"
    )]
    CallTooLarge { choice: Choice, ranks: u32 },
    #[error(transparent)]
    Simulator(#[from] simulator::Error),
    #[error(transparent)]
    Evaluation(#[from] evaluation::Error),
    #[error(transparent)]
    Aggregation(#[from] polars::error::PolarsError),
}
