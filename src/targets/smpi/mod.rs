//! The SMPI target: a C++ file that makes SimGrid dispatch each collective by the rules.

mod guards;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use guards::get_guards;
use itertools::Itertools;
use serde::Serialize;

use super::{
    CandidateFilter, CollectiveConstraints, Error, RelaxedTarget, SiteRules, TargetLibrary, TuningConstraints,
    template::render_template,
};
use crate::{
    algorithms::{Choice, Collective, Requirement, list_registered},
    fit::RuleCapabilities,
    platform::Cluster,
    rules::{Condition, Predicate, Property, Rule, Rules, Table, TableError},
};

/// SimGrid's implementation of MPI.
pub struct Smpi;

impl TargetLibrary for Smpi {
    fn build_constraints(&self, cluster: &Cluster) -> TuningConstraints {
        let constrain_collective =
            |collective| CollectiveConstraints::new(list_candidates(collective), RuleCapabilities::full(collective));
        TuningConstraints {
            collectives: Collective::ALL.map(|collective| (collective, constrain_collective(collective))).into(),
            builtin: None,
            candidate_filter: build_candidate_filter(cluster),
            max_bytes: u64::MAX,
            partly_filled_nodes: None,
        }
    }

    fn list_relaxed_targets(&self) -> Vec<RelaxedTarget> {
        Vec::new()
    }

    fn render(&self, rules: &Rules) -> Result<String, Error> {
        let tables: Vec<_> =
            rules.tables.iter().map(|(&collective, table)| Dispatch::new(collective, table)).try_collect()?;
        let mut context = tera::Context::new();
        context.insert("tables", &tables);
        render_template(include_str!("../../../templates/smpi.cpp.tera"), rules, context)
    }

    fn render_settings(&self, _: &Path, _: &[Collective]) -> Result<Option<String>, Error> {
        Ok(None)
    }

    fn read_site_file(&self, _: &str, _: &str, _: &Cluster) -> Result<SiteRules, Error> {
        Err(Error::NoSiteFileFormat)
    }
}

/// Lists the algorithms that SimGrid implements and that are correct under some guard. They take no parameters.
fn list_candidates(collective: Collective) -> Vec<Choice> {
    list_registered(collective).into_iter().map(Choice::new).filter(|&choice| get_guards(choice).is_some()).collect()
}

/// Builds the filter that rejects a candidate for a call if the generated code would skip it there.
fn build_candidate_filter(cluster: &Cluster) -> Arc<CandidateFilter> {
    let is_block_order = cluster.placement().is_in_block_order();
    Arc::new(move |choice, call| {
        get_guards(choice)
            .is_some_and(|guards| guards.iter().all(|&guard| guards::holds_in_simulation(guard, call, is_block_order)))
    })
}

/// Returns an algorithm whose SimGrid implementation is correct for every call.
fn get_fallback_algorithm(collective: Collective) -> Choice {
    let name = if collective == Collective::Alltoall { "basic_linear" } else { "default" };
    Choice::parse(collective, name).expect("the catalogue has every fallback algorithm")
}

/// Iterates over the parts of the guards of `choice` that a rule can express.
fn list_guard_predicates(choice: Choice) -> impl Iterator<Item = (Predicate, bool)> {
    get_guards(choice).into_iter().flatten().flat_map(|&guard| guards::get_predicates(guard)).copied()
}

/// Adds each choice's guards to the condition of its rule, so that the table also shows what runs for the calls that
/// the search did not sample.
pub fn add_guards(collective: Collective, table: &Table) -> Result<Table, TableError> {
    let narrow_rule = |rule: &Rule| {
        let mut predicates = rule.choices.iter().flat_map(|&choice| list_guard_predicates(choice));
        let when = predicates.try_fold(rule.when, |when, (predicate, expected)| when.and(predicate, expected))?;
        let needs_fallback = rule.choices.last().is_some_and(|&last| when.list_required_guards(last).next().is_some());
        Some(Rule {
            when,
            choices: rule
                .choices
                .iter()
                .copied()
                .chain(needs_fallback.then(|| get_fallback_algorithm(collective)))
                .collect(),
        })
    };
    let catch_all = Rule { when: Condition::default(), choices: vec![get_fallback_algorithm(collective)] };
    let rules = table.rules().iter().filter_map(narrow_rule).chain([catch_all]);
    Table::new(collective, rules.take_while_inclusive(|rule| !rule.when.is_always()).collect())
}

/// The selection function of one collective, as `smpi.cpp.tera` sees it.
#[derive(Serialize)]
struct Dispatch {
    collective: Collective,
    /// The algorithm for the calls that no case matches, and for empty, huge and derived-datatype calls.
    fallback: &'static str,
    /// The first case whose condition holds decides.
    cases: Vec<Case>,
    /// The functions that the file must declare.
    algorithms: BTreeSet<&'static str>,
}

/// One `if` statement of a selection function.
#[derive(Serialize)]
struct Case {
    /// A C++ expression. An empty one always holds.
    condition: String,
    algorithm: &'static str,
}

impl Dispatch {
    fn new(collective: Collective, table: &Table) -> Result<Self, Error> {
        let fallback = get_fallback_algorithm(collective).algorithm().name;
        let choices =
            table.rules().iter().flat_map(|rule| rule.choices.iter().map(|&choice| Case::new(rule.when, choice)));
        let all_cases: Vec<_> =
            choices.chain([Ok(Case { condition: String::new(), algorithm: fallback })]).try_collect()?;
        let cases = all_cases.into_iter().take_while_inclusive(|case| !case.condition.is_empty()).collect_vec();
        let algorithms = cases.iter().map(|case| case.algorithm).chain([fallback]).collect();
        Ok(Self { collective, fallback, cases, algorithms })
    }
}

impl Case {
    fn new(when: Condition, choice: Choice) -> Result<Self, Error> {
        let guards = get_guards(choice).ok_or_else(|| Error::CannotRun { library: "SMPI".into(), choice })?;
        let terms = when
            .predicates()
            .chain(list_guard_predicates(choice))
            .map(format_predicate)
            .chain(when.list_required_guards(choice).map(format_requirement));
        let condition = terms
            .chain(guards.iter().filter_map(|&guard| guards::get_code(guard)).map(String::from))
            .unique()
            .join(" && ");
        Ok(Self { condition, algorithm: choice.algorithm().name })
    }
}

/// Formats the C++ expression that holds if `predicate` has the value `expected`.
fn format_predicate((predicate, expected): (Predicate, bool)) -> String {
    match predicate {
        Predicate::Is(property) => format!("{}call.{}", if expected { "" } else { "!" }, property.name()),
        Predicate::Below(quantity, threshold) => {
            let suffix = if threshold <= i64::MAX as u64 { "" } else { "u" };
            format!("call.{} {} {threshold}{suffix}", quantity.name(), if expected { "<" } else { ">=" })
        }
    }
}

/// Formats the C++ expression that holds if a call meets `requirement`.
fn format_requirement(requirement: Requirement) -> String {
    let format_property = |property| format_predicate((Predicate::Is(property), true));
    match requirement {
        Requirement::PowerOfTwo => format_property(Property::PowerOfTwo),
        Requirement::Even => format_property(Property::Even),
        Requirement::Commutative => format_property(Property::Commutative),
        Requirement::UniformNodes => format_property(Property::UniformNodes),
        Requirement::MaxRanks(max_ranks) => format!("call.ranks <= {max_ranks}"),
        Requirement::ElementPerRank => guards::ELEMENT_PER_RANK_CODE.into(),
        Requirement::Scratch { ranks_power, max_bytes } => {
            format!("call.bytes <= {max_bytes}{}", " / call.ranks".repeat(ranks_power as usize))
        }
    }
}
