//! Fits a decision table to a matrix of times: the fewest rules whose loss meets a goal. It does not know where the
//! times come from.
//!
//! A table consists of bands of rank counts, each split by size, or of bands of sizes, each split by rank count. A
//! band may have separate rules for powers of two or for uniform nodes. The steps are:
//!
//! 1. `shortlist` reduces hundreds of choices to 32 options, each a choice with a fallback.
//! 2. `table_shape` states each shape of table as a problem that `partition` solves exactly, for every rule count.
//!    [`compute_pareto_front`] returns the best table of each length.
//! 3. [`FitGoal::select_fit`] takes the shortest table that meets the goal.
//! 4. [`Fit::refine_thresholds`] chooses again for each rule among all choices, and moves the size thresholds.

mod capabilities;
mod cost_matrix;
mod goal;
mod partition;
mod samples;
mod shortlist;
mod table_shape;
mod thresholds;

pub use capabilities::{OccupancyTest, RuleCapabilities};
pub use goal::FitGoal;
use itertools::Itertools;
pub use samples::{BAD_LOSS, Loss, SampleCell, Samples, find_chosen_index};
use shortlist::Shortlist;
use table_shape::TableShape;

use crate::{
    algorithms::Collective,
    rules::{Condition, Rule},
};

/// A rule is removed if that adds less than this to the weighted loss: 1/200 of the default goal.
const PRUNE_TOLERANCE: f32 = 5e-5;

/// A table, and its loss on the samples that it was fitted to.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The first matching rule applies. The last rule matches every call.
    pub rules: Vec<Rule>,
    pub loss: Loss,
}

impl Fit {
    /// Gives each rule the best choice for its own cells, and moves each size threshold to a round number near the
    /// point where the times of its two choices cross. `self.loss` is not recomputed.
    pub fn refine_thresholds(mut self, samples: &Samples) -> Self {
        shortlist::refine_choices(&mut self.rules, samples);
        thresholds::move_to_crossovers(&mut self.rules, samples);
        self
    }
}

/// No table can cover all calls of the collective.
#[derive(Debug, thiserror::Error)]
#[error("no fallback algorithm for {0}: every remaining candidate has requirements; remove an --exclude entry")]
pub struct NoFallbackError(Collective);

/// Returns the best table of each length up to `max_rules`, shortest first. A length that is no better than a shorter
/// one is omitted.
///
/// The rules will be applied only to calls that satisfy `scope`, so requirements that `scope` implies need no guard.
pub fn compute_pareto_front(
    collective: Collective,
    samples: &Samples,
    capabilities: &RuleCapabilities,
    scope: Condition,
    max_rules: usize,
) -> Result<Vec<Fit>, NoFallbackError> {
    let needs_no_guard = |&choice: &usize| scope.list_required_guards(samples.choices[choice]).next().is_none();
    let (unguarded, guarded): (Vec<_>, Vec<_>) = (0..samples.choices.len()).partition(needs_no_guard);
    if unguarded.is_empty() {
        return Err(NoFallbackError(collective));
    }
    let shortlist = Shortlist::new(samples, &unguarded, if capabilities.guards { &guarded } else { &[] });
    let mut tables = Vec::new();
    for shape in TableShape::list_supported(samples, capabilities) {
        tables.extend(shape.fit_tables(&shortlist, max_rules.max(1)));
    }
    tables.sort_by(|a, b| a.rules.len().cmp(&b.rules.len()).then(a.cost.total_cmp(&b.cost)));
    partition::retain_improvements(&mut tables, |table| table.cost);
    let fits = tables
        .into_iter()
        .map(|table| Fit { loss: samples.compute_loss_of_choices(&table.choice_indices), rules: table.rules });
    Ok(fits.collect())
}

/// Removes each rule for whose cells the later rules are almost as fast. This merges the tables of different node
/// occupancies where they agree.
pub fn prune_rules(rules: &mut Vec<Rule>, all_samples: &[&Samples]) {
    let all_cells = all_samples.iter().flat_map(|&samples| samples.cells.iter().map(move |cell| (samples, cell)));
    let mut cells_by_rule = all_cells.into_group_map_by(|(_, cell)| samples::find_rule_index(rules, &cell.call));
    for index in (0..rules.len() - 1).rev() {
        let cells = cells_by_rule.remove(&Some(index)).unwrap_or_default();
        let added_losses = cells.iter().map(|&(samples, cell)| compute_removal_loss(&rules[index..], samples, cell));
        if added_losses.sum::<Option<f32>>().is_some_and(|loss| loss < PRUNE_TOLERANCE) {
            rules.remove(index);
        }
    }
}

/// Returns the weighted loss that removing the first of `rules` adds in `cell`, or `None` if the loss is unknown or
/// at least [`BAD_LOSS`].
fn compute_removal_loss(rules: &[Rule], samples: &Samples, cell: &SampleCell) -> Option<f32> {
    let find_time = |rules: &[Rule]| Some(cell.seconds[find_chosen_index(rules, &samples.choices, &cell.call)?]);
    let loss = find_time(&rules[1..])? / find_time(rules)? - 1.0;
    (f64::from(loss) < BAD_LOSS).then_some(cell.weight * loss)
}
