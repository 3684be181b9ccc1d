//! The [`Evaluator`] trait, and the trials that it evaluates.

use std::{cmp::Reverse, fmt::Debug};

use itertools::Itertools;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use strum::VariantArray;

use super::Error;
use crate::{
    algorithms::{Call, Choice, Collective, Selector},
    simulator::{Estimate, Limits, Outcome},
};

/// A source of times. It must be deterministic: the same trial always has the same outcome.
pub trait Evaluator: Sync {
    /// Returns the placements that can be evaluated, from the fewest ranks per node to the most. There is at least one.
    fn occupancies(&self) -> &[NodeOccupancy];

    /// Returns the call of the first `ranks` ranks of an occupancy, with 0 bytes and a commutative operation.
    fn build_call(&self, occupancy_index: usize, ranks: u32) -> Call;

    /// Returns the message sizes in bytes at which the cost of a message changes discontinuously.
    fn list_size_breakpoints(&self) -> Vec<u64>;

    /// Returns the trials of `collective` in an occupancy whose times are measured, and so cost nothing to evaluate.
    fn list_measured_trials(&self, _collective: Collective, _occupancy_index: usize) -> Vec<MeasuredTrial> {
        Vec::new()
    }

    /// Returns a digest of everything that affects an outcome and is not part of the trial.
    fn compute_fingerprint(&self) -> [u8; 32];

    /// Evaluates `trial`. The collectives that its algorithm calls obey `nested`.
    fn evaluate(&self, trial: &Trial, nested: &NestedSelector) -> Result<Estimate, Error>;

    /// Returns the index of the occupancy with the most ranks per node, which is the cluster's own placement.
    fn get_full_occupancy_index(&self) -> usize {
        self.occupancies().len() - 1
    }
}

/// Evaluates `trials` on all threads, and returns their outcomes in the same order.
pub fn evaluate_in_parallel(
    evaluator: &dyn Evaluator,
    trials: &[Trial],
    nested: &NestedSelector,
) -> Result<Vec<Outcome>, Error> {
    // Trials with the largest effort limit start first, so that no thread is left with a long one at the end. Equal
    // rank counts are adjacent, because a simulator keeps the node list of its last run.
    let longest_first = trials
        .iter()
        .enumerate()
        .sorted_by_key(|(_, trial)| Reverse((trial.limits.effort.checked_ilog2(), trial.call.ranks)));
    let mut outcomes: Vec<_> =
        longest_first.par_bridge().map(|(index, trial)| (index, evaluator.evaluate(trial, nested))).collect();
    outcomes.sort_by_key(|&(index, _)| index);
    outcomes.into_iter().map(|(_, outcome)| outcome.map(Outcome::from)).collect()
}

/// A placement of ranks on the cluster's nodes, with a given number of ranks per node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeOccupancy {
    /// The largest number of ranks on any node.
    pub ranks_per_node: u32,
    /// The number of ranks in the whole placement.
    pub max_ranks: u32,
    /// The rank counts at which a node, a switch or a group is exactly full.
    pub boundaries: Vec<u32>,
}

/// The unit of evaluation: one choice in one call.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// An index into [`Evaluator::occupancies`].
    pub occupancy_index: usize,
    /// The perturbation of the job, if any.
    pub stress: Option<Stress>,
    /// The algorithm and its parameters.
    pub choice: Choice,
    /// The ranks, bytes and operation.
    pub call: Call,
    /// The limits on the simulated time and on the effort.
    pub limits: Limits,
    /// How the time is computed.
    pub method: Method,
}

/// How the time of a [`Trial`] is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// By exact simulation, which is stopped at the effort limit.
    Exact,
    /// By exact simulation within the effort limit, and by an estimate beyond it.
    ExactOrEstimate,
    /// Only a lower bound, from the traffic on each link. The outcome's status says that the time limit is exceeded if
    /// the bound exceeds it, and otherwise that the cost limit is.
    LowerBound,
}

/// A choice and a call for which a measured time exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MeasuredTrial {
    /// The algorithm that was measured.
    pub choice: Choice,
    /// The call that it was measured in.
    pub call: Call,
}

/// A way in which a real job differs from the one that was tuned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Stress {
    /// The middle rank is the root.
    Root,
    /// Ranks enter the call at random times within ten network latencies.
    Skew,
    /// The job's nodes are drawn at random from the whole placement.
    Scatter,
    /// All latencies are 20% higher.
    Latency,
    /// All bandwidths are 20% lower.
    Bandwidth,
}

impl Stress {
    /// Returns the stresses that can change the time of `collective`.
    pub fn list_for(collective: Collective) -> impl Iterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied().filter(move |&stress| stress != Self::Root || collective.has_root())
    }
}

/// The selector for the collectives that an algorithm calls, with a digest that identifies it in cache keys.
#[derive(Clone, Copy)]
pub struct NestedSelector<'a> {
    selector: &'a dyn Selector,
    digest: [u8; 32],
}

impl<'a> NestedSelector<'a> {
    /// Wraps `selector`, whose `Debug` output must determine all its choices.
    pub fn new(selector: &'a (impl Selector + Debug)) -> Self {
        Self { selector, digest: Sha256::digest(format!("{selector:?}")).into() }
    }

    /// Returns the wrapped selector.
    pub fn as_selector(&self) -> &'a dyn Selector {
        self.selector
    }

    /// Returns the digest, or `None` if `choice` calls no collective, so that its time does not depend on the selector.
    pub(super) fn get_digest_for(&self, choice: Choice) -> Option<[u8; 32]> {
        (!choice.nested().is_empty()).then_some(self.digest)
    }
}
