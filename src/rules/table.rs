//! One collective's rules, validated so that every call gets an algorithm whose requirements it meets.

use super::{Condition, Predicate, Property, Quantity};
use crate::algorithms::{Call, Choice, Collective, Requirement};

/// Bounds the time of validation, which is quadratic. The largest stock table has under 60 rules.
const MAX_RULES: usize = 1000;

/// Bounds the number of disjoint regions that are still unmatched after each rule. Rules that test different
/// quantities multiply it; tuned tables reach a few dozen.
const MAX_UNMATCHED_REGIONS: usize = 2000;

/// A condition, and the algorithms for the calls that match it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub when: Condition,
    /// In order of preference: the first whose requirements the call meets is selected.
    pub choices: Vec<Choice>,
}

/// An ordered list of rules, in which the first matching rule decides. The last rule matches every call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    rules: Vec<Rule>,
}

/// The reason why a list of rules is not a valid table.
#[derive(Debug, thiserror::Error)]
#[error("{kind}")]
pub struct TableError {
    /// The index of the invalid rule, from 0.
    pub rule_index: usize,
    kind: TableErrorKind,
}

#[derive(Debug, thiserror::Error)]
enum TableErrorKind {
    #[error("a table must end with a rule that has no `when`, so that every call gets an algorithm")]
    MissingDefaultRule,
    #[error("a table may have at most {MAX_RULES} rules, got {0}; merge rules that use the same algorithm")]
    TooManyRules(usize),
    #[error(
        "the conditions of rules 1 to {0} leave more than {MAX_UNMATCHED_REGIONS} disjoint regions; sort the rules by \
         `ranks` or by `bytes`"
    )]
    TooManyRegions(usize),
    #[error("no call matches `{0}`; correct the condition or delete the rule")]
    Unsatisfiable(Box<Condition>),
    #[error("the rule names no algorithm; list at least one under `use`")]
    NoChoice,
    #[error("`{0}` is an algorithm of {collective}, not of this table's collective", collective = .0.collective())]
    WrongCollective(Choice),
    #[error("this collective has no size that all its ranks know, so a rule cannot test `{}`", .0.name())]
    SizeNotShared(Quantity),
    #[error("only a reduction has an operation, so a rule cannot test `commutative`")]
    NotAReduction,
    #[error(
        "`{0}` needs {1}, which some calls that match this rule lack; add a fallback, as in `use: [{0}, {fallback}]`",
        fallback = Choice::default_for(.0.collective())
    )]
    UnmetRequirement(Choice, Requirement),
}

impl Table {
    /// Validates `rules` as the table of `collective`.
    pub fn new(collective: Collective, rules: Vec<Rule>) -> Result<Self, TableError> {
        if rules.len() > MAX_RULES {
            return Err(TableError { rule_index: MAX_RULES, kind: TableErrorKind::TooManyRules(rules.len()) });
        }
        let table = Self { rules };
        table.try_partition()?;
        for (rule_index, rule) in table.rules.iter().enumerate() {
            rule.validate(collective, table.compute_region(rule_index))
                .map_err(|kind| TableError { rule_index, kind })?;
        }
        if !table.rules.last().is_some_and(|rule| rule.when.is_always()) {
            let rule_index = table.rules.len().saturating_sub(1);
            return Err(TableError { rule_index, kind: TableErrorKind::MissingDefaultRule });
        }
        Ok(table)
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Returns the index of the first rule that matches `call`.
    pub fn find_rule_index(&self, call: &Call) -> usize {
        self.rules.iter().position(|rule| rule.when.matches(call)).unwrap_or(self.rules.len() - 1)
    }

    /// Returns the choice for `call`, whose requirements the call meets.
    pub fn select(&self, call: &Call) -> Choice {
        let choices = &self.rules[self.find_rule_index(call)].choices;
        let (fallback, preferred) = choices.split_last().expect("a validated rule has a choice");
        *preferred.iter().find(|choice| choice.check(call).is_ok()).unwrap_or(fallback)
    }

    /// Partitions all calls into disjoint conditions, each paired with the rule that decides its calls.
    pub fn partition(&self) -> Vec<(Condition, &Rule)> {
        self.try_partition().expect("the table was validated")
    }

    fn try_partition(&self) -> Result<Vec<(Condition, &Rule)>, TableError> {
        let mut matched = Vec::new();
        let mut unmatched = vec![Condition::default()];
        for (rule_index, rule) in self.rules.iter().enumerate() {
            for mut region in std::mem::take(&mut unmatched) {
                let Some(overlap) = region.intersection(&rule.when) else {
                    unmatched.push(region);
                    continue;
                };
                // The rest of the region is split by which of the rule's predicates fails first.
                for (predicate, expected) in rule.when.predicates() {
                    unmatched.extend(region.and(predicate, !expected));
                    region = region.and(predicate, expected).unwrap_or(overlap);
                }
                matched.push((overlap, rule));
            }
            if unmatched.len() > MAX_UNMATCHED_REGIONS {
                return Err(TableError { rule_index, kind: TableErrorKind::TooManyRegions(rule_index + 1) });
            }
        }
        Ok(matched)
    }

    /// Returns a superset of the calls that a rule decides, or `None` if earlier rules match all of its calls.
    ///
    /// The result is the rule's condition minus each earlier condition that differs from it by a single predicate, so
    /// that the difference is again a condition. After `ranks < 8`, the rule `ranks < 64` has `8 <= ranks < 64`.
    pub fn compute_region(&self, rule_index: usize) -> Option<Condition> {
        let mut region = Condition::from_predicates(self.rules[rule_index].when.predicates())?;
        loop {
            let previous_region = region;
            for earlier_rule in &self.rules[..rule_index] {
                let mut unimplied = region.list_unimplied_predicates(&earlier_rule.when);
                match (unimplied.next(), unimplied.next()) {
                    (None, _) => return None,
                    (Some((predicate, expected)), None) => region = region.and(predicate, !expected)?,
                    (Some(_), Some(_)) => {}
                }
            }
            if region == previous_region {
                return Some(region);
            }
        }
    }
}

impl Rule {
    /// `region` bounds the calls that reach this rule; it is `None` if there are none.
    fn validate(&self, collective: Collective, region: Option<Condition>) -> Result<(), TableErrorKind> {
        Condition::from_predicates(self.when.predicates())
            .ok_or_else(|| TableErrorKind::Unsatisfiable(Box::new(self.when)))?;
        for (predicate, _) in self.when.predicates() {
            match predicate {
                Predicate::Below(quantity, _) if quantity.is_size() && !collective.selects_by_bytes() => {
                    return Err(TableErrorKind::SizeNotShared(quantity));
                }
                Predicate::Is(Property::Commutative) if !collective.reduces() => {
                    return Err(TableErrorKind::NotAReduction);
                }
                _ => {}
            }
        }
        if let Some(&choice) = self.choices.iter().find(|choice| choice.collective() != collective) {
            return Err(TableErrorKind::WrongCollective(choice));
        }
        let &fallback = self.choices.last().ok_or(TableErrorKind::NoChoice)?;
        match region.and_then(|region| region.list_required_guards(fallback).next()) {
            Some(requirement) => Err(TableErrorKind::UnmetRequirement(fallback, requirement)),
            None => Ok(()),
        }
    }
}
