//! The result of a tuning run.

use std::collections::BTreeMap;

use crate::{
    algorithms::Collective,
    evaluation::Timings,
    fit::{Loss, Samples},
    rules::Rules,
    scoring::ScoreStatistics,
    targets::Assumption,
};

/// Tuned rules, and the evidence for them.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// The tuned tables and those carried over from the kept rules, with their provenance.
    pub rules: Rules,
    /// One entry for each collective that was tuned. A table that was carried over has none.
    pub summaries: BTreeMap<Collective, Summary>,
    /// The trials of the search.
    pub timings: Timings,
    /// The selectors that speedups are measured against, each with its name.
    pub baselines: Vec<(String, Rules)>,
    /// The predicted effect of each assumption that the target library supports and the user did not make.
    pub assumption_speedups: Vec<AssumptionSpeedup>,
}

/// The quality of one table. Losses and speedups refer to full nodes and commutative operations.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The statistics of a few random cells that the fit never saw, against the most promising candidates and all
    /// excluded ones.
    pub holdout_statistics: ScoreStatistics,
    /// The loss in the cost matrix that the table was fitted to. A cost is a simulated or estimated time multiplied by
    /// penalties, for example for uncertainty, so this is the objective of the fit and not a ratio of times.
    pub fitted_loss: Loss,
    /// Whether `fitted_loss` is within the goal. If not, the rule limit is too low or the format can test too little.
    pub meets_goal: bool,
    /// Each number of rules, with the smallest fitted loss that it can reach.
    pub pareto_front: Vec<(usize, Loss)>,
    /// The index of each rule that rests on extrapolated times, with the largest rank count on which its choice was
    /// simulated.
    pub extrapolated_rules: BTreeMap<usize, u32>,
    /// The cost matrices of the fit, by ascending node occupancy. Commutative operations come first at each.
    pub samples: Vec<Samples>,
}

/// The predicted effect of making one more assumption about the user's programs.
#[derive(Clone, Debug, PartialEq)]
pub struct AssumptionSpeedup {
    /// The assumption that was not made.
    pub assumption: Assumption,
    /// For each collective whose constraints it relaxes, the time without it divided by the time with it.
    pub speedups: BTreeMap<Collective, f64>,
}
