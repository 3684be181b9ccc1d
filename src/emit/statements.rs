//! Converts a decision tree into the statements of one function, in the syntax that Rust and C share.
//!
//! Thresholds are named constants, declared in the outermost block that compares their quantity. Each range of ranks
//! thus has its own `SMALL_BLOCK_SIZE`, and a change in one range renames nothing in another.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::{
    context::ChoiceView,
    names,
    tree::{BranchCondition, DecisionNode},
};
use crate::{
    algorithms::{Collective, Requirement},
    rules::{Predicate, Property, Quantity, is_printed_inclusive},
    units::Bytes,
};

/// One line of a function. The names of the fields are template variables.
#[derive(Serialize)]
pub struct Statement {
    indent: String,
    #[serde(flatten)]
    kind: StatementKind,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum StatementKind {
    /// Declares a threshold. `remark` is a size in a binary unit, such as `64 KiB`.
    Constant {
        name: String,
        value: u64,
        is_size: bool,
        remark: Option<String>,
    },
    If {
        test: String,
    },
    ElseIf {
        test: String,
    },
    Else,
    End,
    Choose {
        choice: ChoiceView,
    },
}

/// The exclusive upper bound in the predicate `quantity < value`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Threshold {
    quantity: Quantity,
    value: u64,
}

/// The name of the constant for each threshold that is in scope.
type Scope = BTreeMap<Threshold, String>;

/// One `if` or `else if` of a chain.
struct Arm<'a> {
    conditions: &'a [BranchCondition],
    body: &'a DecisionNode,
}

/// The statements of a selector function, and the names of the helper functions that they call.
pub struct FunctionBody {
    collective: Collective,
    pub statements: Vec<Statement>,
    pub helpers: BTreeSet<&'static str>,
}

impl FunctionBody {
    pub fn new(collective: Collective, tree: &DecisionNode) -> Self {
        let mut body = Self { collective, statements: Vec::new(), helpers: BTreeSet::new() };
        body.add_block(tree, Scope::new(), 1);
        body
    }

    fn add_statement(&mut self, depth: usize, kind: StatementKind) {
        self.statements.push(Statement { indent: "    ".repeat(depth), kind });
    }

    /// Adds the statements for the subtree `node`, indented by `depth` levels.
    fn add_block(&mut self, mut node: &DecisionNode, mut scope: Scope, depth: usize) {
        if let DecisionNode::Leaf(choice) = node {
            return self.add_statement(depth, StatementKind::Choose { choice: ChoiceView::new(*choice) });
        }
        for quantity in find_undeclared_quantities(node, &scope) {
            self.declare_thresholds(quantity, node, &mut scope, depth);
        }
        // An `else` branch continues the chain as `else if`, unless it needs declarations of its own.
        let mut arms = Vec::new();
        while let DecisionNode::Branch { conditions, then, otherwise } = node
            && find_undeclared_quantities(node, &scope).is_empty()
        {
            arms.push(Arm { conditions, body: then });
            node = otherwise;
        }
        // Consecutive arms with equal bodies become one arm that tests a disjunction.
        for (index, equal_arms) in arms.chunk_by(|first, second| first.body == second.body).enumerate() {
            let is_disjunct = equal_arms.len() > 1;
            let test =
                equal_arms.iter().map(|arm| self.format_conjunction(arm.conditions, is_disjunct, &scope)).join(" || ");
            self.add_statement(
                depth,
                if index == 0 { StatementKind::If { test } } else { StatementKind::ElseIf { test } },
            );
            self.add_block(equal_arms[0].body, scope.clone(), depth + 1);
        }
        self.add_statement(depth, StatementKind::Else);
        self.add_block(node, scope, depth + 1);
        self.add_statement(depth, StatementKind::End);
    }

    /// Declares a constant for each threshold of `quantity` in the subtree `node`, and adds it to `scope`.
    fn declare_thresholds(&mut self, quantity: Quantity, node: &DecisionNode, scope: &mut Scope, depth: usize) {
        let thresholds: BTreeSet<Threshold> =
            node.iter_preorder().flat_map(list_thresholds).filter(|threshold| threshold.quantity == quantity).collect();
        for (index, &threshold) in thresholds.iter().enumerate() {
            let name = names::format_threshold_name(self.collective, quantity, index, thresholds.len());
            // `x < 1025` is written `x <= 1024`.
            let value = threshold.value - u64::from(is_printed_inclusive(threshold.value));
            let is_size = quantity.is_size();
            let remark = (is_size && Bytes(value).find_unit_power() > 0).then(|| Bytes(value).to_string());
            self.add_statement(depth, StatementKind::Constant { name: name.clone(), value, is_size, remark });
            scope.insert(threshold, name);
        }
    }

    /// Joins `conditions` with `&&`, in parentheses if the result is an operand of `||`.
    fn format_conjunction(&mut self, conditions: &[BranchCondition], is_disjunct: bool, scope: &Scope) -> String {
        let test = conditions.iter().map(|&condition| self.format_condition(condition, scope)).join(" && ");
        if is_disjunct && conditions.len() > 1 { format!("({test})") } else { test }
    }

    fn format_condition(&mut self, condition: BranchCondition, scope: &Scope) -> String {
        match condition {
            BranchCondition::Predicate(Predicate::Is(property), true) => self.format_property(property),
            BranchCondition::Predicate(Predicate::Is(property), false) => {
                format!("!{}", self.format_property(property))
            }
            BranchCondition::Predicate(Predicate::Below(quantity, value), expected) => {
                let operator = match (expected, is_printed_inclusive(value)) {
                    (true, false) => "<",
                    (true, true) => "<=",
                    (false, false) => ">=",
                    (false, true) => ">",
                };
                format!("{} {operator} {}", self.format_quantity(quantity), scope[&Threshold { quantity, value }])
            }
            BranchCondition::Requirement(requirement) => self.format_requirement(requirement),
        }
    }

    fn format_requirement(&mut self, requirement: Requirement) -> String {
        match requirement {
            Requirement::PowerOfTwo => self.format_property(Property::PowerOfTwo),
            Requirement::Even => self.format_property(Property::Even),
            Requirement::Commutative => self.format_property(Property::Commutative),
            Requirement::UniformNodes => self.format_property(Property::UniformNodes),
            Requirement::MaxRanks(max_ranks) => format!("call.ranks <= {max_ranks}"),
            Requirement::ElementPerRank => self.format_helper_call("has_element_per_rank", ""),
            Requirement::Scratch { ranks_power, max_bytes } => {
                self.format_helper_call("scratch_fits", &format!(", {ranks_power}, {max_bytes}"))
            }
        }
    }

    fn format_quantity(&mut self, quantity: Quantity) -> String {
        match quantity {
            Quantity::TotalBytes | Quantity::BytesPerRank => self.format_helper_call(quantity.name(), ""),
            Quantity::Ranks | Quantity::Bytes | Quantity::RanksPerNode => format!("call.{}", quantity.name()),
        }
    }

    fn format_property(&mut self, property: Property) -> String {
        match property {
            Property::PowerOfTwo => self.format_helper_call("is_power_of_two", ""),
            Property::Even => self.format_helper_call("is_even", ""),
            Property::UniformNodes | Property::Commutative => format!("call.{}", property.name()),
        }
    }

    /// Returns a call of the helper function `name`, and records that the template must define it.
    fn format_helper_call(&mut self, name: &'static str, extra_arguments: &str) -> String {
        self.helpers.insert(name);
        format!("{name}(call{extra_arguments})")
    }
}

/// Returns the thresholds that `node` itself compares with.
fn list_thresholds(node: &DecisionNode) -> impl Iterator<Item = Threshold> {
    node.conditions().iter().filter_map(|condition| match *condition {
        BranchCondition::Predicate(Predicate::Below(quantity, value), _) => Some(Threshold { quantity, value }),
        _ => None,
    })
}

/// Returns the quantities that `node` compares with a threshold that is not in `scope`.
fn find_undeclared_quantities(node: &DecisionNode, scope: &Scope) -> BTreeSet<Quantity> {
    list_thresholds(node)
        .filter(|threshold| !scope.contains_key(threshold))
        .map(|threshold| threshold.quantity)
        .collect()
}
