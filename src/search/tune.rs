//! The tuning entry point: applies the target, the measurements and the kept rules around the search itself.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    error::Error,
    measured,
    options::Options,
    pipeline, provenance,
    shards::ShardMode,
    task::Context,
    tuning::{AssumptionSpeedup, Tuning},
};
use crate::{
    algorithms::Collective,
    evaluation::{CorrectedEvaluator, Evaluator, Progress, Scenarios, run_with_cache},
    platform::Cluster,
    rules::{Rules, Table},
    scoring::{Space, SpaceTarget},
    targets::RelaxedTarget,
};

/// The effort of the search under one more assumption, relative to the main search. Its result is only a hint.
const ASSUMPTION_EFFORT_FACTOR: f64 = 0.3;

/// Tunes the collectives of `options.space` for `cluster`.
///
/// If the space has a target, the rules are ready for that library's file, and leave all calls outside the tuned range
/// to its built-in rules. The rules' provenance states the range that was tuned.
pub fn tune(cluster: &Cluster, options: &Options, progress: &dyn Progress) -> Result<Tuning, Error> {
    let mut options = resolve_options(options)?;
    let carried_rules = collect_carried_rules(&options)?;
    options.space.untuned_rules.tables.extend(carried_rules.tables.clone());
    let provenance = provenance::build_provenance(cluster, &options, &carried_rules, progress)?;

    let mut tuning = run_search(cluster, &options, progress)?;
    if let Some(target) = &options.space.target {
        finalize_for_target(&mut tuning, target, cluster, &options)?;
    }
    tuning.rules.tables.extend(carried_rules.tables);
    tuning.rules.provenance = provenance;
    tuning.rules.provenance.extrapolated = provenance::describe_extrapolation(&tuning, &options);

    // The additional searches only simulate: measurements could overturn their result, and no shard has stored them.
    let may_simulate = options.correction.is_none() && options.shard_mode == ShardMode::Unsharded;
    if options.estimate_assumption_speedups && may_simulate {
        tuning.assumption_speedups = estimate_assumption_speedups(cluster, &options, &tuning)?;
    }
    Ok(tuning)
}

/// Returns `options` with the restrictions of the target and of the measurements applied.
fn resolve_options(options: &Options) -> Result<Options, Error> {
    let mut resolved = options.clone();
    if let Some(SpaceTarget { constraints, .. }) = &options.space.target {
        resolved.ranges.max_bytes = options.ranges.max_bytes.min(constraints.max_bytes);
        resolved.partly_filled_nodes = constraints.partly_filled_nodes.unwrap_or(options.partly_filled_nodes);
    }
    if let Some(correction) = &options.correction {
        resolved.space = measured::restrict_space(&options.space, correction);
        if resolved.space.collectives.is_empty() {
            return Err(Error::NoMeasuredCollective);
        }
    }
    Ok(resolved)
}

/// Returns the kept tables of the collectives that are not tuned. Fails if the target library could not load them.
fn collect_carried_rules(options: &Options) -> Result<Rules, Error> {
    let mut carried_rules = options.keep.as_ref().map(|keep| keep.rules.clone()).unwrap_or_default();
    carried_rules.tables.retain(|collective, _| !options.space.collectives.contains_key(collective));
    if let Some(SpaceTarget { target, .. }) = &options.space.target
        && !carried_rules.tables.is_empty()
    {
        target.render(&carried_rules).map_err(|error| Error::KeptTablesUnsupported(error.into()))?;
    }
    Ok(carried_rules)
}

/// Stacks the evaluators (simulation, measured corrections, cache), and runs the search on them.
fn run_search(cluster: &Cluster, options: &Options, progress: &dyn Progress) -> Result<Tuning, Error> {
    let scenarios = Scenarios::new(cluster, options.partly_filled_nodes, options.seed)?;
    let simulated = scenarios.create_evaluator();
    let corrected = options.correction.as_ref().map(|correction| CorrectedEvaluator::new(&simulated, correction));
    let evaluator: &dyn Evaluator = match &corrected {
        Some(corrected) => corrected,
        None => &simulated,
    };
    options.ranges.validate_max_ranks(evaluator)?;
    run_with_cache(evaluator, options.results_directory.as_deref(), progress, |evaluator| {
        pipeline::tune_collectives(Context { evaluator, options, progress })
    })
}

/// Replaces each fitted table by the one that the target library is given.
fn finalize_for_target(
    tuning: &mut Tuning,
    target: &SpaceTarget,
    cluster: &Cluster,
    options: &Options,
) -> Result<(), Error> {
    for (&collective, table) in &mut tuning.rules.tables {
        let bounds = provenance::compute_tuned_bounds(collective, cluster, options);
        let finalized = target.constraints.finalize_table(collective, table, bounds)?;
        if let Some(summary) = tuning.summaries.get_mut(&collective) {
            summary.extrapolated_rules = remap_rule_indices(&summary.extrapolated_rules, table, &finalized);
        }
        *table = finalized;
    }
    Ok(())
}

/// Rekeys `values` from indices of `fitted` rules to the indices of the same rules in `finalized`. A rule whose
/// condition was narrowed is identified by its choices.
fn remap_rule_indices(values: &BTreeMap<usize, u32>, fitted: &Table, finalized: &Table) -> BTreeMap<usize, u32> {
    let mut remapped = BTreeMap::new();
    for (&fitted_index, &value) in values {
        let fitted_rule = &fitted.rules()[fitted_index];
        let mut same_choices = finalized.rules().iter().positions(|rule| rule.choices == fitted_rule.choices);
        let identical_index = finalized.rules().iter().rposition(|rule| rule == fitted_rule);
        let is_narrowed = |&index: &usize| {
            let condition = finalized.rules()[index].when;
            condition.intersection(&fitted_rule.when) == Some(condition)
        };
        if let Some(index) = identical_index.or_else(|| same_choices.rfind(is_narrowed)) {
            remapped.insert(index, value);
        }
    }
    remapped
}

/// Tunes again under each assumption that was not made, and compares the result with the rules of `tuning`.
fn estimate_assumption_speedups(
    cluster: &Cluster,
    options: &Options,
    tuning: &Tuning,
) -> Result<Vec<AssumptionSpeedup>, Error> {
    let Some(current) = &options.space.target else { return Ok(Vec::new()) };
    let mut estimates = Vec::new();
    for RelaxedTarget { assumption, target: relaxed_target } in current.target.list_relaxed_targets() {
        let relaxed_constraints = relaxed_target.build_constraints(cluster);
        let is_relaxed = |collective: &Collective| {
            relaxed_constraints.collectives[collective] != current.constraints.collectives[collective]
        };
        let mut space =
            Space::for_target(&relaxed_target, cluster, tuning.summaries.keys().copied().filter(is_relaxed));
        if space.collectives.is_empty() {
            continue;
        }
        space.exclude(|choice| options.space.collectives[&choice.collective()].excluded.contains(choice));
        space.incumbent.clone_from(&options.space.incumbent);
        space.model_error.clone_from(&options.space.model_error);
        space.untuned_rules.tables.extend(tuning.rules.tables.clone());
        space.baselines = vec![(current.target.to_string(), space.untuned_rules.clone())];
        let effort = options.effort * ASSUMPTION_EFFORT_FACTOR;
        let relaxed_options = Options { space, effort, keep: None, ..options.clone() };
        let mut speedups = BTreeMap::new();
        for (collective, summary) in run_search(cluster, &relaxed_options, &())?.summaries {
            if let Some(&(_, speedup)) = summary.holdout_statistics.speedups.first() {
                speedups.insert(collective, speedup);
            }
        }
        estimates.push(AssumptionSpeedup { assumption, speedups });
    }
    Ok(estimates)
}
