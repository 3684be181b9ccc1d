//! Fits the table of one collective to the results of all its search tasks.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{error::Error, fallbacks, options::Options, search_result::SearchResult, task::SearchTask};
use crate::{
    algorithms::Collective,
    evaluation::NodeOccupancy,
    fit::{self, Fit, FitGoal, Loss, RuleCapabilities, SampleCell, Samples},
    rules::{Condition, Interval, Rule, Table},
};

/// Non-commutative operations are rare, so they get at most one rule in this many: 5 of the default 32.
const NON_COMMUTATIVE_RULE_DIVISOR: usize = 7;
/// A rule is extrapolated if it decides calls on more than this many times the ranks on which its choice was simulated,
/// and on more than [`MAX_UNMARKED_RANKS`].
const MAX_EXTRAPOLATION_FACTOR: u32 = 2;
/// No rule is marked for calls up to this rank count, where simulations are cheap and trends are short.
const MAX_UNMARKED_RANKS: u32 = 64;

/// The table of one collective. The losses refer to full nodes and commutative operations.
pub struct Decision {
    pub table: Table,
    /// Each number of rules, with the smallest fitted loss that it can reach.
    pub pareto_front: Vec<(usize, Loss)>,
    /// The fitted loss of `table`.
    pub loss: Loss,
}

/// The cells of one task that its own rules will decide.
struct TaskSamples {
    task: SearchTask,
    samples: Samples,
}

/// The rules for one task or one occupancy, and the alternatives that they were picked from.
struct FittedRules {
    rules: Vec<Rule>,
    pareto_front: Vec<Fit>,
}

/// Returns the table for `goal`, which is the kept table if that still holds.
///
/// `results` belong to one collective. They are sorted by occupancy, with the commutative one first at each.
pub fn fit_table(
    results: &[SearchResult],
    occupancies: &[NodeOccupancy],
    options: &Options,
    goal: FitGoal,
) -> Result<Decision, Error> {
    let collective = results[0].task.collective;
    let capabilities = &options.space.collectives[&collective].capabilities;
    let mut tasks = results.iter().map(|result| select_own_cells(result, results, occupancies)).collect_vec();
    if options.space.has_builtin_rules() && capabilities.sizes.is_empty() {
        // One choice must serve all sizes. The fit penalises large losses, so without merging it could pick a choice
        // that is slower in the mean than the library's own.
        for task in &mut tasks {
            task.samples.merge_sizes();
        }
    }
    let (mut rules, mut pareto_front) = (Vec::new(), Vec::new());
    for occupancy_tasks in tasks.chunk_by(|a, b| a.task.occupancy_index == b.task.occupancy_index) {
        let occupancy_index = occupancy_tasks[0].task.occupancy_index;
        let mut fitted = fit_occupancy(occupancy_tasks, capabilities, goal)?;
        // The rules for full nodes come last, and so need no condition on the occupancy.
        if occupancy_index + 1 < occupancies.len() {
            for rule in &mut fitted.rules {
                rule.when.ranks_per_node = Interval::new(..=u64::from(occupancies[occupancy_index].ranks_per_node));
            }
        }
        rules.append(&mut fitted.rules);
        pareto_front = fitted.pareto_front;
    }
    let all_samples = tasks.iter().map(|task| &task.samples).collect_vec();
    fit::prune_rules(&mut rules, &all_samples);
    fallbacks::choose_fallbacks_for_wide_elements(&mut rules, &all_samples);
    let table = match find_valid_kept_table(results, options) {
        Some(kept_table) => kept_table.clone(),
        None => build_table(collective, rules)?,
    };
    let primary_samples = all_samples[tasks.iter().rposition(|task| task.task.commutative).unwrap_or(0)];
    Ok(Decision {
        loss: primary_samples.compute_loss(table.rules()).unwrap_or_default(),
        pareto_front: pareto_front.iter().map(|fit| (fit.rules.len(), fit.loss)).collect(),
        table,
    })
}

/// Returns the cells of `result` that no lower occupancy decides. A call on few ranks fills no node, so it matches the
/// rules of a lower occupancy first. If that leaves no cell, all are returned.
fn select_own_cells(result: &SearchResult, all_results: &[SearchResult], occupancies: &[NodeOccupancy]) -> TaskSamples {
    let lower_ranks_per_node = all_results
        .iter()
        .filter(|other| other.task.occupancy_index < result.task.occupancy_index)
        .map(|other| occupancies[other.task.occupancy_index].ranks_per_node)
        .fold(0, u32::max);
    let is_own_cell = |cell: &SampleCell| cell.call.ranks_per_node > lower_ranks_per_node;
    let mut samples = result.samples.clone();
    if samples.cells.iter().any(is_own_cell) {
        samples.cells.retain(is_own_cell);
    }
    TaskSamples { task: result.task, samples }
}

/// Fits the rules of one occupancy: first those for commutative operations, then those for all others. The Pareto front
/// is that of the commutative task.
fn fit_occupancy(tasks: &[TaskSamples], capabilities: &RuleCapabilities, goal: FitGoal) -> Result<FittedRules, Error> {
    match tasks {
        [commutative, non_commutative] if goal.max_rules > 1 => {
            let max_general_rules = goal.max_rules.div_ceil(NON_COMMUTATIVE_RULE_DIVISOR);
            let general = fit_task(non_commutative, capabilities, Condition::default(), goal, max_general_rules)?;
            let scope = commutative.task.build_scope(capabilities);
            let mut fitted = fit_task(commutative, capabilities, scope, goal, goal.max_rules - general.rules.len())?;
            fitted.rules.extend(general.rules);
            Ok(fitted)
        }
        _ => fit_task(&tasks[0], capabilities, Condition::default(), goal, goal.max_rules),
    }
}

/// Fits at most `max_rules` rules for the calls in `scope`. The Pareto front extends to `goal.max_rules`.
fn fit_task(
    TaskSamples { task, samples }: &TaskSamples,
    capabilities: &RuleCapabilities,
    scope: Condition,
    goal: FitGoal,
    max_rules: usize,
) -> Result<FittedRules, Error> {
    let pareto_front = fit::compute_pareto_front(task.collective, samples, capabilities, scope, goal.max_rules)?;
    let mut rules = FitGoal { max_rules, ..goal }.select_fit(&pareto_front).clone().refine_thresholds(samples).rules;
    for rule in &mut rules {
        rule.when.commutative = scope.commutative;
    }
    Ok(FittedRules { rules, pareto_front })
}

/// Returns the kept table, unless a task beats it, it chooses what is no longer a candidate, or it has too many rules.
fn find_valid_kept_table<'a>(results: &[SearchResult], options: &'a Options) -> Option<&'a Table> {
    let collective = results[0].task.collective;
    let table = options.get_kept_table(collective)?;
    let holds =
        |result: &SearchResult| !result.beats_kept_table && result.samples.compute_loss(table.rules()).is_some();
    let occupancy_count = results.iter().map(|result| result.task.occupancy_index).dedup().count();
    // Rules that only hand calls back to a target library were added after the fit, and do not count.
    let builtin_rules = options.space.incumbent.iter().flat_map(|builtin| builtin.rules.tables[&collective].rules());
    let is_fitted = |rule: &&Rule| builtin_rules.clone().all(|builtin| builtin.choices != rule.choices);
    let rule_count = table.rules().iter().filter(is_fitted).count();
    (rule_count <= options.goal.max_rules * occupancy_count && results.iter().all(holds)).then_some(table)
}

/// Builds a table from `rules`, without the fallbacks that no call can reach.
fn build_table(collective: Collective, mut rules: Vec<Rule>) -> Result<Table, Error> {
    let table = Table::new(collective, rules.clone())?;
    for (index, rule) in rules.iter_mut().enumerate() {
        if table
            .compute_region(index)
            .is_some_and(|region| region.list_required_guards(rule.choices[0]).next().is_none())
        {
            rule.choices.truncate(1);
        }
    }
    Ok(Table::new(collective, rules)?)
}

/// Returns the index of each rule that rests on extrapolated times, with the largest rank count on which its choice was
/// simulated.
pub fn find_extrapolated_rules(table: &Table, results: &[SearchResult]) -> BTreeMap<usize, u32> {
    /// The largest rank counts over the cells of one rule.
    #[derive(Default)]
    struct MaxRanks {
        decided: u32,
        simulated: u32,
    }

    let mut max_ranks_by_rule = BTreeMap::<usize, MaxRanks>::new();
    for result in results {
        for SampleCell { call, .. } in &result.samples.cells {
            let Some(choice_index) = fit::find_chosen_index(table.rules(), &result.samples.choices, call) else {
                continue;
            };
            let max_ranks = max_ranks_by_rule.entry(table.find_rule_index(call)).or_default();
            max_ranks.decided = max_ranks.decided.max(call.ranks);
            max_ranks.simulated = max_ranks.simulated.max(result.find_max_simulated_ranks(choice_index, call));
        }
    }
    max_ranks_by_rule.retain(|_, max_ranks| {
        max_ranks.decided > max_ranks.simulated.saturating_mul(MAX_EXTRAPOLATION_FACTOR).max(MAX_UNMARKED_RANKS)
    });
    max_ranks_by_rule.into_iter().map(|(index, max_ranks)| (index, max_ranks.simulated)).collect()
}
