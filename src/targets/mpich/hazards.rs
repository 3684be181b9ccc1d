//! Finds the parts of a tree that MPICH loads without a message and that then abort, hang or give wrong data.

use std::fmt;

use itertools::Itertools;

use super::{
    Mpich, Tree, find_branch, get_size_measures,
    key::{CselCondition, Key, Measure, complement_key, translate_precondition},
    leaves::{find_argument, format_function_name},
    list_children,
    writer::DEFAULT_TREE,
};
use crate::{algorithms::Collective, rules::Quantity, text};

/// The limit on the keys above a leaf. MPICH's JSON parser stops at 32 levels, of which the root and a leaf take the rest.
const MAX_DEPTH: usize = 27;

/// The audit stops reporting after this many hazards, so that its output is bounded for any file.
const MAX_HAZARDS: usize = 200;

/// The path from the root of the tree to one list of sibling keys.
#[derive(Clone, Default)]
struct TreePath {
    /// For messages only; very long keys are truncated.
    keys: Vec<String>,
    /// The conditions whose values are known for the calls that take this path.
    known_conditions: Vec<(CselCondition, bool)>,
}

impl TreePath {
    fn implies(&self, condition: CselCondition, value: bool) -> bool {
        self.known_conditions.contains(&(condition, value))
    }

    fn add_condition(&mut self, condition: CselCondition, value: bool) {
        if !self.implies(condition, value) {
            self.known_conditions.push((condition, value));
        }
    }

    /// Tells whether no call can take this path.
    fn is_contradictory(&self) -> bool {
        self.known_conditions.iter().any(|&(condition, value)| self.implies(condition, !value))
    }
}

struct Auditor {
    library: Mpich,
    /// `None` for a collective that coll-tune does not model, of which only the structure of the branch is checked.
    collective: Option<Collective>,
    hazards: Vec<String>,
}

impl Mpich {
    /// Lists the hazards of `tree`. Each message names a path in the tree and what fails there.
    pub(super) fn audit_tree(self, tree: &Tree) -> Vec<String> {
        let mut auditor = Auditor { library: self, collective: None, hazards: Vec::new() };
        let missing = DEFAULT_TREE.keys().filter(|name| find_branch(tree, name).is_none()).join(", ");
        if !missing.is_empty() {
            auditor
                .hazards
                .push(format!("a call of any of these crashes, as the file has no branch for it: {missing}"));
        }
        for name in DEFAULT_TREE.keys() {
            let Some(branch) = find_branch(tree, name) else { continue };
            // A branch that restates the library's own choices breaks no call that works without the file.
            if !branch.iter().eq(&self.build_default_branch(name)) {
                auditor.collective = name.parse().ok();
                auditor.audit_siblings(branch, TreePath { keys: vec![name.clone()], ..TreePath::default() });
            }
        }
        auditor.hazards
    }
}

impl Auditor {
    fn report(&mut self, path: &TreePath, problem: impl fmt::Display) {
        if self.hazards.len() < MAX_HAZARDS {
            self.hazards.push(format!("{}: {}", path.keys.join(" / "), text::truncate_message(problem.to_string())));
        } else if self.hazards.len() == MAX_HAZARDS {
            self.hazards.push(format!("further hazards are not listed, beyond the limit of {MAX_HAZARDS}"));
        }
    }

    /// Checks one list of sibling keys and everything below it.
    fn audit_siblings(&mut self, tree: &Tree, mut path: TreePath) {
        if path.keys.len() > MAX_DEPTH {
            return self.report(&path, format_args!("MPICH cannot parse more than {MAX_DEPTH} nested conditions"));
        }
        let mut has_catch_all = false;
        for (key_text, subtree) in list_children(tree) {
            let (Some(key), Some(subtree)) = (Key::parse(&key_text), subtree) else {
                return self
                    .report(&path, format_args!("MPICH aborts on {key_text:?}, which is no condition or no object"));
            };
            let mut child_path = path.clone();
            match key {
                Key::Algorithm(name) => return self.audit_leaf(name, subtree, &path),
                _ if has_catch_all => {
                    return self.report(&path, format_args!("MPICH aborts on `{key_text}`, which follows `any`"));
                }
                Key::Any => has_catch_all = true,
                Key::Below { measure, bound, .. } => self.audit_comparison(measure, bound, &path),
                Key::Is(condition, value) => {
                    child_path.add_condition(condition, value);
                    path.add_condition(condition, !value);
                }
            }
            child_path.keys.push(text::truncate_message(key_text));
            self.audit_siblings(subtree, child_path);
        }
        // Some collectives, such as scan, are not defined on inter-communicators.
        let is_intra_only =
            self.collective.is_none() && tree.len() == 1 && tree.contains_key(CselCondition::Intra.key());
        if !has_catch_all && !path.is_contradictory() && !is_intra_only {
            let missing = list_children(tree).last().map_or("algorithm=".into(), |(last, _)| complement_key(&last));
            self.report(&path, format_args!("without {missing:?}, some calls find no algorithm and abort"));
        }
    }

    /// Returns the collective if it is modelled and `path` can be taken by an intra-communicator.
    fn get_modelled_collective(&self, path: &TreePath) -> Option<Collective> {
        self.collective.filter(|_| !path.implies(CselCondition::Intra, false))
    }

    fn audit_comparison(&mut self, measure: Measure, bound: u64, path: &TreePath) {
        if i32::try_from(bound).is_err() {
            self.report(path, format_args!("the `{measure}` of {bound} overflows, as MPICH keeps it in 32 bits"));
        }
        let Some(collective) = self.get_modelled_collective(path) else { return };
        let is_equal_on_all_ranks = match measure {
            Measure::Ranks | Measure::RanksPerNode => true,
            Measure::Bytes => get_size_measures(collective).contains(&Quantity::Bytes),
            Measure::TotalBytes => get_size_measures(collective).contains(&Quantity::TotalBytes),
            Measure::Elements => collective.reduces(),
        };
        if !is_equal_on_all_ranks {
            self.report(
                path,
                format_args!("the ranks of a call need not agree on its `{measure}`, and then hang or abort"),
            );
        }
    }

    fn audit_leaf(&mut self, name: &str, arguments: &Tree, path: &TreePath) {
        let Some(collective) = self.get_modelled_collective(path) else { return };
        // This leaf calls the non-blocking form of the collective, which accepts every call.
        if name == format_function_name(collective.name(), "allcomm", "nb") {
            return;
        }
        let Some(leaf) = self.library.find_leaf_by_name(collective, name) else {
            let version = self.library.version;
            return self
                .report(path, format_args!("MPICH {version} has no {name:?}: it aborts, or skips the collective"));
        };
        for &precondition in leaf.preconditions {
            let Some((condition, value)) = translate_precondition(precondition) else {
                self.report(
                    path,
                    format_args!("`{name}` gives wrong data with mixed datatypes, which no condition can test"),
                );
                continue;
            };
            // All predefined operations are commutative.
            let is_implied = (condition, value) == (CselCondition::Commutative, true)
                && path.implies(CselCondition::BuiltInOperation, true);
            if !is_implied && !path.implies(condition, value) {
                let (conjunction, key) = (if value { "unless" } else { "if" }, condition.key());
                self.report(path, format_args!("`{name}` aborts or gives wrong data {conjunction} `{key}` holds"));
            }
        }
        for parameter in leaf.parameters.iter().filter(|parameter| find_argument(arguments, parameter).is_none()) {
            self.report(path, format_args!("`{name}` reads uninitialised memory, because `{parameter}` is missing"));
        }
    }
}
