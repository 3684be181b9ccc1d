//! Converts rules to a complete selection tree.

use std::{collections::BTreeMap, sync::LazyLock};

use itertools::Itertools;
use serde_json::Value;

use super::{
    Mpich, Tree, build_builtin_rules, get_size_measures,
    key::{CselCondition, Key, Measure, complement_key, translate_precondition},
    leaves::{IN_PLACE_ALLTOALL, format_function_name, get_general_fallback, get_leaf_fallback},
};
use crate::{
    algorithms::{Choice, Collective, Requirement},
    emit::{
        self,
        tree::{BranchCondition, DecisionNode},
    },
    rules::{Predicate, Property, Quantity, Rules, Table, is_printed_inclusive},
    targets::{Error, Library, constraints::are_equivalent},
};

/// MPICH's own tree, by collective name and then by scope. `default_tree.yaml` describes the notation.
pub static DEFAULT_TREE: LazyLock<BTreeMap<String, Tree>> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("default_tree.yaml")).expect("the default tree is valid"));

/// JSON has no comments, but MPICH ignores unknown parameters of a leaf. This collective's leaf holds the file header.
const HEADER_COLLECTIVE: &str = "gatherv";

/// The conditions whose values are known for the calls that reach a subtree.
type KnownConditions = [(CselCondition, bool)];

impl Mpich {
    /// Builds the tree for `rules`. A collective that they do not change gets the branch of MPICH's own tree.
    pub(super) fn build_tree(self, rules: &Rules) -> Result<Tree, Error> {
        let header = [emit::MARKER.to_owned()].into_iter().chain(emit::format_provenance_lines(rules));
        let header_leaf = build_leaf(&format_function_name(HEADER_COLLECTIVE, "allcomm", "linear"), header);
        let mut tree = Tree::from_iter([(format!("collective={HEADER_COLLECTIVE}"), header_leaf.into())]);
        let builtin = build_builtin_rules(1);
        for (name, scopes) in DEFAULT_TREE.iter().filter(|&(name, _)| name != HEADER_COLLECTIVE) {
            let table = name.parse().ok().and_then(|collective: Collective| rules.tables.get_key_value(&collective));
            let branch = match table {
                Some((collective, table)) if !are_equivalent(table, &builtin.tables[collective]) => {
                    let inter = self.build_default_scope(name, "inter", &scopes["inter"]);
                    build_branch(CselCondition::Intra.key(), self.convert_table(*collective, table)?, inter)
                }
                _ => self.build_default_branch(name),
            };
            tree.insert(format!("collective={name}"), branch.into());
        }
        Ok(tree)
    }

    /// Builds the branch that MPICH's own tree has for the collective with this name.
    pub(super) fn build_default_branch(self, collective_name: &str) -> Tree {
        let scopes = DEFAULT_TREE[collective_name].iter();
        let subtrees = scopes.map(|(scope, lines)| self.build_default_scope(collective_name, scope, lines));
        subtrees.reduce(|intra, inter| build_branch(CselCondition::Intra.key(), intra, inter)).unwrap_or_default()
    }

    /// Builds the subtree for one scope of [`DEFAULT_TREE`].
    fn build_default_scope(self, collective_name: &str, scope: &str, lines: &Value) -> Tree {
        let build_named_leaf = |name: &Value| match name.as_str().unwrap_or_default() {
            // The only leaf of the default tree whose name and parameters depend on the release.
            "dissemination" => {
                self.convert_choice(get_general_fallback(Collective::Barrier), &[]).expect("every release has it")
            }
            name => build_leaf(&format_function_name(collective_name, scope, name), []),
        };
        let Some(lines) = lines.as_object() else { return build_named_leaf(lines) };
        let mut later_lines = Tree::new();
        for (conditions, name) in lines.iter().rev() {
            let keys = conditions.split(' ').filter(|&key| key != "else");
            later_lines =
                keys.rfold(build_named_leaf(name), |subtree, key| build_guard(key, true, subtree, &later_lines));
        }
        later_lines
    }

    fn convert_table(self, collective: Collective, table: &Table) -> Result<Tree, Error> {
        let root = DecisionNode::from_table(table).ok_or(emit::Error::TooManyRegions(collective))?;
        if !matches!(collective, Collective::Alltoall | Collective::Alltoallv) {
            return self.convert_node(collective, &root, &[]);
        }
        // `MPI_IN_PLACE` is tested first, because MPICH computes sizes from send arguments that such a call omits.
        let in_place = build_leaf(&format_function_name(collective.name(), "intra", IN_PLACE_ALLTOALL), []);
        let not_in_place = self.convert_node(collective, &root, &[(CselCondition::InPlace, false)])?;
        Ok(build_branch(CselCondition::InPlace.key(), in_place, not_in_place))
    }

    fn convert_node(self, collective: Collective, node: &DecisionNode, known: &KnownConditions) -> Result<Tree, Error> {
        let (conditions, then, otherwise) = match node {
            DecisionNode::Leaf(choice) => return self.convert_choice(*choice, known),
            DecisionNode::Branch { conditions: all, then, otherwise } => (all, then, otherwise),
        };
        let keys: Vec<_> = conditions.iter().map(|&condition| format_key(collective, condition)).try_collect()?;
        let mut known_in_then = known.to_vec();
        for (key, expected) in &keys {
            if let Some(Key::Is(condition, true)) = Key::parse(key) {
                known_in_then.push((condition, *expected));
            }
        }
        let then = self.convert_node(collective, then, &known_in_then)?;
        let otherwise = self.convert_node(collective, otherwise, known)?;
        Ok(keys.iter().rfold(then, |subtree, (key, expected)| build_guard(key, *expected, subtree, &otherwise)))
    }

    /// Builds the leaf of `choice` under a guard for each of its preconditions that is not `known` to hold.
    fn convert_choice(self, choice: Choice, known: &KnownConditions) -> Result<Tree, Error> {
        let cannot_run = || Error::CannotRun { library: format!("MPICH {}", self.version), choice };
        let (collective, leaf) = (choice.collective(), self.find_leaf(choice).ok_or_else(cannot_run)?);
        let function_name = format_function_name(collective.name(), "intra", leaf.name);
        let mut subtree = build_leaf(&function_name, self.format_arguments(leaf, choice));
        for &precondition in leaf.preconditions.iter().rev() {
            let (condition, value) = translate_precondition(precondition).ok_or_else(cannot_run)?;
            if !known.contains(&(condition, value)) {
                let fallback = self.convert_choice(get_leaf_fallback(collective, leaf), known)?;
                subtree = build_guard(condition.key(), value, subtree, &fallback);
            }
        }
        Ok(subtree)
    }
}

/// Returns the key that tests `condition`, and whether the key must match for the condition to hold.
fn format_key(collective: Collective, condition: BranchCondition) -> Result<(String, bool), Error> {
    let reject = |predicate| Err(Error::CannotTest { library: Library::Mpich, collective, predicate });
    let (predicate, expected) = match condition {
        BranchCondition::Predicate(predicate, expected) => (predicate, expected),
        BranchCondition::Requirement(Requirement::PowerOfTwo) => (Predicate::Is(Property::PowerOfTwo), true),
        BranchCondition::Requirement(Requirement::Commutative) => (Predicate::Is(Property::Commutative), true),
        BranchCondition::Requirement(requirement) => return reject(format!("for {requirement}")),
    };
    let key = match predicate {
        Predicate::Is(Property::PowerOfTwo) => CselCondition::PowerOfTwo.key().into(),
        Predicate::Is(Property::Commutative) => CselCondition::Commutative.key().into(),
        Predicate::Is(property) => return reject(format!("`{}`", property.name())),
        Predicate::Below(Quantity::RanksPerNode, 2) => return Ok((CselCondition::Parent.key().into(), !expected)),
        Predicate::Below(Quantity::RanksPerNode, _) => return reject("`ranks_per_node` against more than 1".into()),
        // Under a key that depends on the call, MPICH evaluates `comm_size<` as `<=`, so only `<=` is reliable.
        Predicate::Below(Quantity::Ranks, threshold) => format!("{}<={}", Measure::Ranks, threshold - 1),
        Predicate::Below(quantity, _) if !get_size_measures(collective).contains(&quantity) => {
            return reject(format!("`{}`", quantity.name()));
        }
        Predicate::Below(quantity, threshold) => {
            let measure = if quantity == Quantity::Bytes { Measure::Bytes } else { Measure::TotalBytes };
            if is_printed_inclusive(threshold) {
                format!("{measure}<={}", threshold - 1)
            } else {
                format!("{measure}<{threshold}")
            }
        }
    };
    Ok((key, expected))
}

fn build_leaf(function_name: &str, arguments: impl IntoIterator<Item = String>) -> Tree {
    let arguments = arguments.into_iter().map(|argument| (argument, Tree::new().into()));
    Tree::from_iter([(format!("algorithm={function_name}"), Tree::from_iter(arguments).into())])
}

/// Builds a tree that enters `guarded` if the result of matching `key` equals `expected`, and `otherwise` if not.
fn build_guard(key: &str, expected: bool, guarded: Tree, otherwise: &Tree) -> Tree {
    if expected { build_branch(key, guarded, otherwise.clone()) } else { build_branch(key, otherwise.clone(), guarded) }
}

/// Builds a tree that enters `matching` if `key` matches, and `otherwise` if not. Consecutive comparisons of one
/// measure become siblings, because MPICH's parser limits the nesting depth.
fn build_branch(key: &str, matching: Tree, otherwise: Tree) -> Tree {
    let complement = complement_key(key);
    let continues_list =
        complement.ends_with("=any") && otherwise.contains_key(&complement) && !otherwise.contains_key(key);
    let siblings = if continues_list { otherwise } else { Tree::from_iter([(complement, otherwise.into())]) };
    [(key.to_owned(), matching.into())].into_iter().chain(siblings).collect()
}
