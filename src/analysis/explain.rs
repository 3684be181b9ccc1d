//! For one call: the rule that matches, and how its choice ranks among all valid algorithms.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Error, TrafficProfile, effective_rules::add_builtin_tables};
use crate::{
    algorithms::{self, Call, Choice, Collective, Rank, Requirement, Selector},
    evaluation::{DEFAULT_MAX_EXACT_EFFORT, RunTime, run_or_estimate},
    platform::Cluster,
    rules::{Rule, Rules},
    simulator::{self, Run, Simulator, Status},
};

/// A candidate is stopped at this multiple of the chosen algorithm's time. Its exact time is of no interest beyond.
const TIMEOUT_FACTOR: f64 = 10.0;

/// The result of `coll-tune explain`.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub call: Call,
    /// `None` if the rules have no table for the collective.
    pub matched_rule: Option<MatchedRule>,
    /// The traffic of the rules' choice.
    pub chosen: TrafficProfile,
    /// The traffic of the fastest candidate, if that is faster than the rules' choice.
    pub faster: Option<TrafficProfile>,
    /// The rules' choice, and each valid algorithm at its best parameters, sorted by time.
    pub candidates: Vec<RankedCandidate>,
    /// The names of the algorithms that are invalid for the call, grouped by the requirement that it fails.
    pub invalid_algorithms: BTreeMap<Requirement, Vec<&'static str>>,
}

/// The first rule of a table whose condition matches a call.
#[derive(Clone, Debug)]
pub struct MatchedRule {
    /// The index in the table, from 0.
    pub index: usize,
    pub rule: Rule,
}

/// A choice and its time in the explained call.
#[derive(Clone, Copy, Debug)]
pub struct RankedCandidate {
    pub choice: Choice,
    pub time: CandidateTime,
}

/// What the simulation of a candidate established.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CandidateTime {
    /// The run finished.
    Finished(RunTime),
    /// The run was stopped by the timeout, and would have taken at least this time.
    LowerBound(RunTime),
    /// Even an estimate exceeds a [`simulator::ResourceLimit`].
    TooLarge,
}

impl CandidateTime {
    /// Returns the time or its lower bound, if there is one.
    pub fn get_run_time(self) -> Option<RunTime> {
        match self {
            Self::Finished(time) | Self::LowerBound(time) => Some(time),
            Self::TooLarge => None,
        }
    }
}

impl Explanation {
    /// Times the rules' choice and every valid choice of the parameter grid in `call`.
    pub fn compute(
        cluster: &Cluster,
        rules: &Rules,
        collective: Collective,
        call: Call,
        root: Rank,
    ) -> Result<Self, Error> {
        let effective_rules = add_builtin_tables(rules, cluster);
        let create_run = |choice| Run { root, ..Run::new(choice, call, &effective_rules) };
        let choice = effective_rules.select(collective, &call);
        let compute_profile = |choice| TrafficProfile::compute(cluster, &create_run(choice));
        let chosen = compute_profile(choice)?.ok_or(Error::CallTooLarge { choice, ranks: call.ranks })?;

        let chosen_candidate = RankedCandidate { choice, time: CandidateTime::Finished(chosen.time) };
        let others = time_valid_choices(cluster, create_run, collective, &call, TIMEOUT_FACTOR * chosen.time.seconds)?;
        let candidates = rank_candidates(chosen_candidate, others, &call);
        let fastest_choice = candidates[0].choice;
        let fastest = if fastest_choice == choice { None } else { compute_profile(fastest_choice)? };
        // The ranking may rest on an estimate that the exact time of the profile refutes.
        let faster = fastest.filter(|fastest| fastest.time.seconds < chosen.time.seconds);
        let matched_rule = rules.tables.get(&collective).map(|table| {
            let index = table.find_rule_index(&call);
            MatchedRule { index, rule: table.rules()[index].clone() }
        });
        Ok(Self {
            call,
            matched_rule,
            chosen,
            faster,
            candidates,
            invalid_algorithms: group_invalid_algorithms(collective, &call),
        })
    }
}

/// Times each choice of the parameter grid that is valid for `call`. Choices with one schedule share a simulation.
fn time_valid_choices<'a>(
    cluster: &Cluster,
    create_run: impl Fn(Choice) -> Run<'a> + Sync,
    collective: Collective,
    call: &Call,
    timeout_seconds: f64,
) -> Result<Vec<RankedCandidate>, Error> {
    let choices = algorithms::grid(collective).into_iter().filter(|choice| choice.check(call).is_ok()).collect_vec();
    let representatives = algorithms::find_schedule_representatives(choices.iter().copied(), call);
    let distinct_indices = representatives.iter().copied().unique().collect_vec();
    let results: Vec<_> = distinct_indices
        .par_iter()
        .map_init(
            || Simulator::new(cluster),
            |simulator, &index| time_candidate(simulator, &create_run(choices[index]), timeout_seconds),
        )
        .collect();
    let mut time_by_index = FxHashMap::default();
    for (index, result) in distinct_indices.into_iter().zip(results) {
        time_by_index.insert(index, result?);
    }
    let candidates = choices.into_iter().zip(representatives);
    Ok(candidates.map(|(choice, index)| RankedCandidate { choice, time: time_by_index[&index] }).collect())
}

fn time_candidate(
    simulator: &mut Simulator,
    run: &Run,
    timeout_seconds: f64,
) -> Result<CandidateTime, simulator::Error> {
    let estimate = run_or_estimate(simulator, run, timeout_seconds, DEFAULT_MAX_EXACT_EFFORT)?;
    let is_exact = estimate.is_exact;
    Ok(match estimate.status {
        Status::Finished(seconds) => CandidateTime::Finished(RunTime { seconds, is_exact }),
        Status::TimeLimitExceeded(seconds) => CandidateTime::LowerBound(RunTime { seconds, is_exact }),
        Status::CostLimitExceeded => CandidateTime::TooLarge,
    })
}

/// Sorts by time, and keeps `chosen` and the fastest candidate of each algorithm. `chosen` wins its ties.
fn rank_candidates(chosen: RankedCandidate, mut others: Vec<RankedCandidate>, call: &Call) -> Vec<RankedCandidate> {
    let get_sort_key = |candidate: &RankedCandidate| match candidate.time {
        CandidateTime::Finished(time) => time.seconds,
        CandidateTime::LowerBound(_) | CandidateTime::TooLarge => f64::INFINITY,
    };
    // The time of `chosen` may be exact where that of the same schedule in `others` is an estimate.
    let chosen_schedule = chosen.choice.resolve_schedule(call);
    for candidate in others.iter_mut().filter(|other| other.choice.resolve_schedule(call) == chosen_schedule) {
        candidate.time = chosen.time;
    }
    let mut ranking = vec![chosen];
    ranking.extend(others.into_iter().filter(|candidate| candidate.choice != chosen.choice));
    ranking.sort_by(|a, b| get_sort_key(a).total_cmp(&get_sort_key(b)));
    let mut seen_algorithms = FxHashSet::default();
    ranking
        .retain(|candidate| seen_algorithms.insert(candidate.choice.algorithm()) || candidate.choice == chosen.choice);
    ranking
}

fn group_invalid_algorithms(collective: Collective, call: &Call) -> BTreeMap<Requirement, Vec<&'static str>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for algorithm in algorithms::list_registered(collective) {
        if let Err(unmet_requirement) = Choice::new(algorithm).check(call) {
            groups.entry(unmet_requirement).or_default().push(algorithm.name);
        }
    }
    groups
}
