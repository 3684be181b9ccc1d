//! Converts a table's ordered rules into a decision tree, in which each predicate is tested at most once per call.

use crate::{
    algorithms::{Choice, Requirement},
    rules::{Condition, Predicate, Property, Rule, Table},
};

/// The limit on the candidate rules, summed over all nodes of a tree. Rules whose conditions overlap partly can make
/// the tree exponentially large. Tuned tables need a few thousand.
const MAX_RULE_VISITS: usize = 500_000;

/// One operand of the conjunction that a branch tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchCondition {
    /// The predicate evaluates to the given value.
    Predicate(Predicate, bool),
    /// The call meets a requirement of an algorithm.
    Requirement(Requirement),
}

/// A node of a decision tree.
#[derive(Debug, PartialEq, Eq)]
pub enum DecisionNode {
    Leaf(Choice),
    Branch {
        /// A conjunction of at least one condition.
        conditions: Vec<BranchCondition>,
        then: Box<DecisionNode>,
        otherwise: Box<DecisionNode>,
    },
}

/// A predicate at which a tree can branch, with what is known about the call on each side.
struct Split {
    condition: BranchCondition,
    known_if_true: Condition,
    known_if_false: Condition,
}

impl DecisionNode {
    /// Returns the tree that selects the same choices as `table`, or `None` if it exceeds [`MAX_RULE_VISITS`].
    pub fn from_table(table: &Table) -> Option<Self> {
        let mut remaining_visits = MAX_RULE_VISITS;
        Self::build_subtree(Condition::default(), &Vec::from_iter(table.rules()), &mut remaining_visits)
    }

    /// Builds the tree for the calls that match `known`.
    ///
    /// It branches on an undecided predicate of the first candidate rule: the one that leaves the fewest candidate
    /// rules on both sides together. If no predicate is undecided, that rule matches.
    fn build_subtree(known: Condition, rules: &[&Rule], remaining_visits: &mut usize) -> Option<Self> {
        *remaining_visits = remaining_visits.checked_sub(rules.len())?;
        let rules = find_candidate_rules(known, rules);
        let first_rule = rules.first().expect("the last rule of a table matches every call");
        let splits = known.list_unimplied_predicates(&first_rule.when).filter_map(|(predicate, expected)| {
            Some(Split {
                condition: BranchCondition::Predicate(predicate, expected),
                known_if_true: known.and(predicate, expected)?,
                known_if_false: known.and(predicate, !expected)?,
            })
        });
        let count_candidates = |condition| find_candidate_rules(condition, &rules).len();
        let Some(split) =
            splits.min_by_key(|split| count_candidates(split.known_if_true) + count_candidates(split.known_if_false))
        else {
            return Some(Self::build_fallback_chain(known, &first_rule.choices));
        };
        let then = Self::build_subtree(split.known_if_true, &rules, remaining_visits)?;
        let otherwise = Self::build_subtree(split.known_if_false, &rules, remaining_visits)?;
        Some(Self::build_branch(vec![split.condition], then, otherwise))
    }

    /// Builds the tree that selects the first of `choices` whose requirements a call meets. The last has none.
    fn build_fallback_chain(known: Condition, choices: &[Choice]) -> Self {
        let (&last_choice, preferred_choices) = choices.split_last().expect("a rule has at least one choice");
        // `guards` omits the requirements that `known` implies, so one whose property is decided cannot be met.
        let is_unsatisfiable = |requirement| {
            Property::from_requirement(requirement)
                .is_some_and(|property| known.get_implied_result(Predicate::Is(property)).is_some())
        };
        let mut node = Self::Leaf(last_choice);
        for &choice in preferred_choices.iter().rev() {
            if !known.list_required_guards(choice).any(is_unsatisfiable) {
                let conditions = known.list_required_guards(choice).map(BranchCondition::Requirement).collect();
                node = Self::build_branch(conditions, Self::Leaf(choice), node);
            }
        }
        node
    }

    /// Builds `if conditions { then } else { otherwise }`. A test that cannot change the result is omitted, and nested
    /// branches with the same `else` are merged into one conjunction.
    fn build_branch(mut conditions: Vec<BranchCondition>, then: Self, otherwise: Self) -> Self {
        match then {
            _ if conditions.is_empty() || then == otherwise => then,
            _ if otherwise.subsumes(&conditions, &then) => otherwise,
            Self::Branch { conditions: inner_conditions, then, otherwise: inner_otherwise }
                if *inner_otherwise == otherwise =>
            {
                conditions.extend(inner_conditions);
                Self::Branch { conditions, then, otherwise: inner_otherwise }
            }
            _ => Self::Branch { conditions, then: Box::new(then), otherwise: Box::new(otherwise) },
        }
    }

    /// Whether `conditions` is `x < a`, and this node is `if x < b { then }` with `a < b`.
    fn subsumes(&self, conditions: &[BranchCondition], then: &Self) -> bool {
        match (conditions, self.conditions()) {
            (
                [BranchCondition::Predicate(Predicate::Below(quantity, threshold), true)],
                [BranchCondition::Predicate(Predicate::Below(own_quantity, own_threshold), true)],
            ) if quantity == own_quantity && threshold < own_threshold => {
                matches!(self, Self::Branch { then: own_then, .. } if **own_then == *then)
            }
            _ => false,
        }
    }

    /// Returns this node and its descendants in pre-order, which is the order of the generated code.
    pub(super) fn iter_preorder(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let node = stack.pop()?;
            if let Self::Branch { then, otherwise, .. } = node {
                stack.extend([&**otherwise, &**then]);
            }
            Some(node)
        })
    }

    /// The conditions that this node tests. A leaf has none.
    pub(super) fn conditions(&self) -> &[BranchCondition] {
        match self {
            Self::Leaf(_) => &[],
            Self::Branch { conditions, .. } => conditions,
        }
    }
}

/// Returns the rules that match some call in `known`, up to the first that matches all of them.
fn find_candidate_rules<'a>(known: Condition, rules: &[&'a Rule]) -> Vec<&'a Rule> {
    let end_index = rules.iter().position(|rule| known.implies(&rule.when)).map_or(rules.len(), |index| index + 1);
    rules[..end_index].iter().copied().filter(|rule| known.intersection(&rule.when).is_some()).collect()
}
