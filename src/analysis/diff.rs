//! The regions in which two sets of rules choose differently, and the speedup of the new rules in each.

use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::{Error, TrafficProfile, effective_rules::add_builtin_tables};
use crate::{
    algorithms::{Call, Choice, Collective, Selector},
    evaluation::{DEFAULT_MAX_EXACT_EFFORT, RunTime, time_run},
    platform::Cluster,
    rules::{Condition, Rules},
    scoring::{aggregate_ratios, sample_region_calls, thin_cluster_to_region},
    simulator::{Run, Simulator},
    statistics::compute_time_ratio,
};

/// The effort that all regions share equally for exact simulations: about a minute of CPU time at most.
const DEFAULT_TOTAL_EFFORT: u64 = 200_000_000;

/// The result of `coll-tune diff`.
#[derive(Clone, Debug)]
pub struct RulesDiff {
    /// Sorted by collective, then by condition.
    pub regions: Vec<ChangedRegion>,
    /// `None` if no region has a sample.
    pub largest_change: Option<LargestChange>,
}

/// A set of calls in which the old rules name one list of choices and the new rules another.
#[derive(Clone, Debug)]
pub struct ChangedRegion {
    pub collective: Collective,
    pub condition: Condition,
    pub old_choices: Vec<Choice>,
    pub new_choices: Vec<Choice>,
    /// Empty if the cluster can run none of the affected calls.
    pub samples: Vec<TimedCall>,
    /// The geometric mean of the samples' speedups. `None` if there is no sample.
    pub mean_speedup: Option<f64>,
}

/// The time of one call under the old and the new rules.
#[derive(Clone, Copy, Debug)]
pub struct TimedCall {
    pub call: Call,
    pub old: RunTime,
    pub new: RunTime,
}

/// The sampled call whose time changes by the largest factor, in either direction.
#[derive(Clone, Debug)]
pub struct LargestChange {
    pub call: Call,
    pub old: TrafficProfile,
    pub new: TrafficProfile,
}

/// The two sets of rules that are compared.
#[derive(Clone, Copy)]
struct RulesPair<'a> {
    old: &'a Rules,
    new: &'a Rules,
}

impl RulesDiff {
    /// Finds the changed regions, and times both sets of rules in each on `cluster`.
    pub fn compute(cluster: &Cluster, old: &Rules, new: &Rules) -> Result<Self, Error> {
        Self::compute_with_effort(cluster, old, new, DEFAULT_TOTAL_EFFORT)
    }

    /// As [`compute`](Self::compute), with an effort of `total_effort` for the exact simulations of all regions
    /// together. A run that exceeds its share is estimated.
    pub fn compute_with_effort(cluster: &Cluster, old: &Rules, new: &Rules, total_effort: u64) -> Result<Self, Error> {
        let rules = RulesPair { old: &add_builtin_tables(old, cluster), new: &add_builtin_tables(new, cluster) };
        let mut regions =
            Collective::ALL.into_iter().flat_map(|collective| find_changed_regions(collective, rules)).collect_vec();
        let region_effort = total_effort / regions.len().max(1) as u64;
        let time_region = |region: &mut ChangedRegion| region.time_samples(cluster, rules, region_effort);
        let results: Vec<_> = regions.par_iter_mut().with_max_len(1).map(time_region).collect();
        results.into_iter().collect::<Result<(), _>>()?;
        compute_mean_speedups(&mut regions)?;
        Ok(Self { largest_change: profile_largest_change(cluster, &regions, rules)?, regions })
    }
}

impl ChangedRegion {
    /// Returns the sample whose time changes by the largest factor, in either direction.
    pub fn find_extreme_sample(&self) -> Option<TimedCall> {
        self.samples.iter().copied().max_by(|a, b| a.compute_change_factor().total_cmp(&b.compute_change_factor()))
    }

    /// Returns whether any time of a sample is an estimate.
    pub fn is_estimated(&self) -> bool {
        self.samples.iter().any(|sample| !(sample.old.is_exact && sample.new.is_exact))
    }

    /// Times the sample calls, whose runs share `region_effort` equally for exact simulation.
    fn time_samples(&mut self, cluster: &Cluster, rules: RulesPair, region_effort: u64) -> Result<(), Error> {
        let (collective, cluster) = (self.collective, thin_cluster_to_region(cluster, &self.condition));
        let is_affected = |call: &Call| rules.old.select(collective, call) != rules.new.select(collective, call);
        let calls = sample_region_calls(&cluster, collective, &self.condition, is_affected);
        let run_count = 2 * calls.len().max(1) as u64;
        let max_exact_effort = (region_effort / run_count).min(DEFAULT_MAX_EXACT_EFFORT);
        let mut simulator = Simulator::new(&cluster);
        for call in calls {
            let mut time_rules =
                |rules| time_run(&mut simulator, &create_run(rules, collective, call), max_exact_effort);
            if let (Some(old), Some(new)) = (time_rules(rules.old)?, time_rules(rules.new)?) {
                self.samples.push(TimedCall { call, old, new });
            }
        }
        Ok(())
    }
}

impl TimedCall {
    /// Returns the old time divided by the new one.
    pub fn compute_speedup(&self) -> f64 {
        compute_time_ratio(self.old.seconds, self.new.seconds)
    }

    /// Returns the speedup or the slowdown, whichever is at least 1.
    fn compute_change_factor(&self) -> f64 {
        self.compute_speedup().max(self.compute_speedup().recip())
    }
}

fn create_run(rules: &Rules, collective: Collective, call: Call) -> Run<'_> {
    Run::new(rules.select(collective, &call), call, rules)
}

/// One of the disjoint regions into which a table divides all calls.
#[derive(Clone)]
struct TableRegion {
    condition: Condition,
    choices: Vec<Choice>,
}

fn partition_table(rules: &Rules, collective: Collective) -> Vec<TableRegion> {
    let Some(table) = rules.tables.get(&collective) else {
        return vec![TableRegion { condition: Condition::default(), choices: vec![Choice::default_for(collective)] }];
    };
    let partition = table.partition().into_iter();
    partition.map(|(condition, rule)| TableRegion { condition, choices: rule.choices.clone() }).collect()
}

/// Intersects the partitions of the old and the new table, and merges adjacent regions that have the same change.
fn find_changed_regions(collective: Collective, rules: RulesPair) -> Vec<ChangedRegion> {
    let mut regions = Vec::<ChangedRegion>::new();
    for (old, new) in iproduct!(partition_table(rules.old, collective), partition_table(rules.new, collective)) {
        let Some(mut condition) = old.condition.intersection(&new.condition) else { continue };
        if old.choices == new.choices {
            continue;
        }
        let has_same_change =
            |region: &ChangedRegion| region.old_choices == old.choices && region.new_choices == new.choices;
        // A merged region can become adjacent to further ones, so this repeats until none is left.
        while let Some((index, union)) = regions
            .iter()
            .enumerate()
            .filter(|(_, region)| has_same_change(region))
            .find_map(|(index, region)| Some((index, region.condition.union(&condition)?)))
        {
            regions.remove(index);
            condition = union;
        }
        let (old_choices, new_choices) = (old.choices, new.choices);
        regions.push(ChangedRegion {
            collective,
            condition,
            old_choices,
            new_choices,
            samples: Vec::new(),
            mean_speedup: None,
        });
    }
    regions.sort_by_key(|region| region.condition);
    regions
}

/// Sets `mean_speedup` of each region that has samples.
fn compute_mean_speedups(regions: &mut [ChangedRegion]) -> Result<(), Error> {
    let timed_regions = regions.iter_mut().filter(|region| !region.samples.is_empty()).collect_vec();
    let group_names = (0..timed_regions.len()).map(|index| index.to_string()).collect_vec();
    let mut rows = Vec::new();
    for (region, name) in timed_regions.iter().zip(&group_names) {
        rows.extend(region.samples.iter().map(|sample| (name.as_str(), sample.compute_speedup())));
    }
    for (region, (_, statistics)) in timed_regions.into_iter().zip(aggregate_ratios(rows)?) {
        region.mean_speedup = Some(statistics.geometric_mean);
    }
    Ok(())
}

fn profile_largest_change(
    cluster: &Cluster,
    regions: &[ChangedRegion],
    rules: RulesPair,
) -> Result<Option<LargestChange>, Error> {
    let extremes = regions.iter().filter_map(|region| Some((region, region.find_extreme_sample()?)));
    let largest = extremes.max_by(|(_, a), (_, b)| a.compute_change_factor().total_cmp(&b.compute_change_factor()));
    let Some((region, TimedCall { call, .. })) = largest else { return Ok(None) };
    let cluster = thin_cluster_to_region(cluster, &region.condition);
    let compute_profile = |rules| TrafficProfile::compute(&cluster, &create_run(rules, region.collective, call));
    let profiles = compute_profile(rules.old)?.zip(compute_profile(rules.new)?);
    Ok(profiles.map(|(old, new)| LargestChange { call, old, new }))
}
