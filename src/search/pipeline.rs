//! Runs the search tasks level by level, fits the table of each collective, and summarises the result.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    decision::{self, Decision},
    error::Error,
    holdout,
    search_result::SearchResult,
    shards::Unfinished,
    stages,
    task::{self, Context},
    tuning::{Summary, Tuning},
};
use crate::{
    algorithms::Collective,
    evaluation::{self, Evaluator},
    fit::FitGoal,
    rules::{Rules, Table},
};

/// Tunes every collective of the search space. The rules of the result have no provenance yet.
pub fn tune_collectives(context: Context) -> Result<Tuning, Error> {
    let Context { evaluator, options, progress } = context;
    let dependency_levels = task::plan_dependency_levels(context);
    let mut total_budget = 0.0;
    for task in dependency_levels.iter().flatten() {
        total_budget += task.budget * if task.is_primary(&evaluator) { 1.0 + holdout::BUDGET_SHARE } else { 1.0 };
    }
    progress.set_total(total_budget as u64);

    // The held-out estimates form one more level.
    let mut scheduler = LevelScheduler { context, level: 0, level_count: dependency_levels.len() + 1, unit_count: 0 };
    // Nested calls obey the tables for the default goal. The trials of the search then do not depend on the user's
    // goal, and a refit to another goal finds all of them in the results directory.
    let mut default_goal_rules = Rules::default();
    let mut tuned_collectives = BTreeMap::new();
    for tasks in dependency_levels {
        let nested_rules = options.space.complete_rules(&default_goal_rules);
        let results = scheduler.run_level(&tasks, |context, &task| stages::run_task(task, context, &nested_rules))?;
        let results_by_collective = results.into_iter().into_group_map_by(|result| result.task.collective);
        let fitted: BTreeMap<_, _> = results_by_collective
            .into_par_iter()
            .map(|(collective, results)| (collective, TunedCollective::fit(results, context)))
            .collect();
        for (collective, tuned) in fitted {
            let tuned = tuned?;
            default_goal_rules.tables.insert(collective, tuned.default_goal_table.clone());
            tuned_collectives.insert(collective, tuned);
        }
    }
    summarize(scheduler, tuned_collectives)
}

/// Estimates the loss of each table on held-out cells, and assembles the result.
fn summarize(
    mut scheduler: LevelScheduler,
    tuned_collectives: BTreeMap<Collective, TunedCollective>,
) -> Result<Tuning, Error> {
    let Context { evaluator, options, .. } = scheduler.context;
    let mut tuning = Tuning { baselines: options.space.baselines.clone(), ..Tuning::default() };
    for (&collective, tuned) in &tuned_collectives {
        tuning.rules.tables.insert(collective, tuned.decision.table.clone());
    }
    let complete_rules = options.space.complete_rules(&tuning.rules);
    let all_results = tuned_collectives.values().flat_map(|tuned| &tuned.results);
    let primary_results = all_results.filter(|result| result.task.is_primary(&evaluator)).collect_vec();
    let holdout_statistics = scheduler
        .run_level(&primary_results, |context, result| holdout::estimate_loss(context, result, &complete_rules))?;

    for ((collective, tuned), statistics) in tuned_collectives.into_iter().zip(holdout_statistics) {
        let TunedCollective { results, decision, .. } = tuned;
        let mut summary = Summary {
            holdout_statistics: statistics,
            fitted_loss: decision.loss,
            meets_goal: options.goal.is_met_by(decision.loss),
            pareto_front: decision.pareto_front,
            extrapolated_rules: decision::find_extrapolated_rules(&decision.table, &results),
            samples: Vec::new(),
        };
        for result in results {
            tuning.timings.append(result.timings);
            summary.samples.push(result.samples);
        }
        tuning.summaries.insert(collective, summary);
    }
    Ok(tuning)
}

/// The search results of one collective, and the tables fitted to them.
struct TunedCollective {
    results: Vec<SearchResult>,
    /// The fit for the user's goal.
    decision: Decision,
    /// The table for [`FitGoal::default`], which nested calls obey during the search.
    default_goal_table: Table,
}

impl TunedCollective {
    fn fit(results: Vec<SearchResult>, Context { evaluator, options, .. }: Context) -> Result<Self, Error> {
        let fit_for_goal = |goal| decision::fit_table(&results, evaluator.occupancies(), options, goal);
        let default_decision = fit_for_goal(FitGoal::default())?;
        let default_goal_table = default_decision.table.clone();
        let decision = if options.goal == FitGoal::default() { default_decision } else { fit_for_goal(options.goal)? };
        Ok(Self { results, decision, default_goal_table })
    }
}

/// Runs dependency levels in turn, and numbers their units so that every process assigns them to the same shards.
struct LevelScheduler<'a> {
    context: Context<'a>,
    /// The number of levels started so far.
    level: usize,
    level_count: usize,
    /// The number of units started so far.
    unit_count: usize,
}

impl LevelScheduler<'_> {
    /// Runs the `units` of the next level in parallel. Fails with [`Unfinished`] if a unit of another shard is not in
    /// the results directory.
    fn run_level<Unit: Sync, Output: Send>(
        &mut self,
        units: &[Unit],
        run_unit: impl Fn(Context, &Unit) -> Result<Output, Error> + Sync,
    ) -> Result<Vec<Output>, Error> {
        let (context, first_unit_index) = (self.context, self.unit_count);
        let shard_mode = context.options.shard_mode;
        self.level += 1;
        self.unit_count += units.len();
        let replay_context = Context { evaluator: context.evaluator.into_read_only(), ..context };
        let run_or_replay = |(offset, unit)| {
            run_unit(if shard_mode.owns_unit(first_unit_index + offset) { context } else { replay_context }, unit)
        };
        let results: Vec<_> = units.par_iter().with_max_len(1).enumerate().map(run_or_replay).collect();

        let (mut outputs, mut missing_shards) = (Vec::new(), BTreeSet::new());
        for (unit_index, result) in (first_unit_index..).zip(results) {
            match result {
                Err(Error::Evaluation(evaluation::Error::NotCached)) => {
                    missing_shards.extend(shard_mode.find_owner(unit_index));
                }
                result => outputs.push(result?),
            }
        }
        if missing_shards.is_empty() {
            return Ok(outputs);
        }
        let missing_shards = Vec::from_iter(missing_shards);
        Err(Unfinished { level: self.level, level_count: self.level_count, missing_shards }.into())
    }
}
