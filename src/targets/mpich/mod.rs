//! The MPICH target: the JSON tree that selects collective algorithms in MPICH 4.0 to 5.0.
//!
//! Each key of the tree is a condition or a leaf. MPICH enters the first sibling whose condition holds, and never
//! backtracks. The ch4 device decides before the tree does; a generated file leaves the device enabled.

mod hazards;
mod key;
mod leaves;
mod reader;
mod writer;

use std::path::Path;

use serde_json::{Map, Value};

use super::{
    CollectiveConstraints, Error, Library, RelaxedTarget, Reservation, SiteRules, TargetLibrary, TuningConstraints,
    Version,
    candidates::{SEGMENT_SIZES, expand_parameters},
    constraints::{build_table_of_reachable_rules, restrict_rules},
    installation::MPICH_VERSION_TOOL,
    settings::Settings,
    site_file,
};
use crate::{
    algorithms::{Choice, Collective, Parameter, list_mpich_algorithms},
    fit::{OccupancyTest, RuleCapabilities},
    platform::Cluster,
    rules::{Condition, Predicate, Property, Quantity, Rules},
};

/// A JSON object of the selection tree, with its keys in file order.
type Tree = Map<String, Value>;

/// A release of MPICH.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mpich {
    pub(super) version: Version,
}

impl TargetLibrary for Mpich {
    fn build_constraints(&self, cluster: &Cluster) -> TuningConstraints {
        let ranks_per_node = cluster.placement().max_ranks_per_node();
        let reason = "calls on multi-core nodes that the ch4 device runs in shared memory, except for their stage \
                      across nodes";
        let constrain_collective = |collective| CollectiveConstraints {
            reservations: list_device_regions(collective)
                .into_iter()
                .map(|region| Reservation { region, reason })
                .collect(),
            ..CollectiveConstraints::for_any_element_size(
                collective,
                self.list_candidates(collective),
                get_capabilities(collective),
            )
        };
        // The stage across nodes obeys the rules for one rank per node, so that layout is always tuned.
        TuningConstraints::with_builtin_rules(build_builtin_rules(ranks_per_node), true, constrain_collective)
    }

    fn list_relaxed_targets(&self) -> Vec<RelaxedTarget> {
        Vec::new()
    }

    fn render(&self, rules: &Rules) -> Result<String, Error> {
        let tree = self.build_tree(rules)?;
        let hazards = self.audit_tree(&tree);
        if !hazards.is_empty() {
            return Err(Error::UnsafeRules(hazards));
        }
        Ok(format!("{:#}\n", Value::Object(tree)))
    }

    fn render_settings(&self, file: &Path, collectives: &[Collective]) -> Result<Option<String>, Error> {
        // A forced algorithm overrides the file. An explicit `auto` also cancels one set under an alias of the variable.
        let cancel_forced_algorithm =
            |collective: &Collective| format!("MPIR_CVAR_{}_INTRA_ALGORITHM=auto", collective.name().to_uppercase());
        let settings = Settings {
            library: Library::Mpich,
            version_tool: MPICH_VERSION_TOOL,
            min_version: Version(self.version.0, self.version.1, 0),
            file_variable: "MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE",
            assignments: collectives.iter().map(cancel_forced_algorithm).collect(),
        };
        settings.render(file).map(Some)
    }

    fn read_site_file(&self, text: &str, file_name: &str, cluster: &Cluster) -> Result<SiteRules, Error> {
        site_file::validate_size(text, file_name)?;
        let tree: Tree = serde_json::from_str(text).map_err(|error| Error::InvalidSiteFile {
            location: file_name.into(),
            problem: format!("{error}; MPICH would crash on this file"),
        })?;
        let ranks_per_node = cluster.placement().max_ranks_per_node();
        let builtin = build_builtin_rules(ranks_per_node);
        let hazards = self.audit_tree(&tree).iter().map(|hazard| format!("{file_name}: {hazard}")).collect();
        let mut site = SiteRules { hazards, ..SiteRules::default() };
        for collective in Collective::ALL {
            let Some(branch) = find_branch(&tree, collective.name()) else { continue };
            let file_rules = match self.convert_branch(collective, branch, ranks_per_node) {
                Ok(rules) => rules,
                Err(algorithm_name) => {
                    site.unmodelled.push((collective, algorithm_name));
                    continue;
                }
            };
            let mut rules = restrict_rules(&builtin.tables[&collective], list_device_regions(collective));
            rules.extend(file_rules);
            let table = build_table_of_reachable_rules(collective, rules);
            site.rules
                .tables
                .insert(collective, table.map_err(|error| Error::from_table_error(file_name, collective, &error))?);
        }
        Ok(site)
    }
}

impl Mpich {
    /// Lists the choices that this release has a leaf for.
    fn list_candidates(self, collective: Collective) -> Vec<Choice> {
        let get_values = |parameter| match parameter {
            Parameter::Segment => SEGMENT_SIZES,
            Parameter::Fanout => &[1, 3, 4, 8],
            Parameter::Radix => &[3, 4, 6, 8],
            _ => &[],
        };
        let choices =
            list_mpich_algorithms(collective).iter().flat_map(|algorithm| expand_parameters(algorithm, get_values));
        choices.filter(|&choice| self.find_leaf(choice).is_some()).collect()
    }
}

/// Builds the rules that MPICH follows without a file, on nodes that hold `ranks_per_node` ranks.
fn build_builtin_rules(ranks_per_node: u32) -> Rules {
    let text = include_str!("builtin.yaml").replace("NODE_SIZE", &ranks_per_node.to_string());
    Rules::parse(&text, "builtin.yaml").expect("the built-in rules are valid")
}

/// Lists the calls that the ch4 device runs itself, with shared memory within each node
/// (`maint/tuning/coll/ch4/generic.json`). It passes all other calls, and its stages across nodes, to the tree.
fn list_device_regions(collective: Collective) -> Vec<Condition> {
    use Collective::*;
    let below = |quantity, threshold| (Predicate::Below(quantity, threshold), true);
    let alternatives = match collective {
        Allreduce | Reduce => vec![vec![(Predicate::Is(Property::Commutative), true)]],
        Barrier => vec![vec![]],
        Bcast => vec![
            vec![below(Quantity::Ranks, 8)],
            vec![below(Quantity::Bytes, 12 << 10)],
            vec![(Predicate::Is(Property::PowerOfTwo), true), below(Quantity::Bytes, 512 << 10)],
        ],
        Allgather | Allgatherv | Alltoall | Alltoallv | Gather | ReduceScatter | Scatter => vec![],
    };
    let is_multicore = (Predicate::Below(Quantity::RanksPerNode, 2), false);
    alternatives
        .into_iter()
        .filter_map(|predicates| Condition::from_predicates(predicates.into_iter().chain([is_multicore])))
        .collect()
}

/// Returns the size quantities on which all ranks of a call agree.
const fn get_size_measures(collective: Collective) -> &'static [Quantity] {
    use Collective::*;
    match collective {
        Allreduce | Alltoall | Bcast | Reduce => &[Quantity::Bytes, Quantity::TotalBytes],
        Allgather | Allgatherv | ReduceScatter => &[Quantity::TotalBytes],
        Alltoallv | Barrier | Gather | Scatter => &[],
    }
}

/// Returns the conditions that the tree can express for `collective`.
fn get_capabilities(collective: Collective) -> RuleCapabilities {
    let sizes = get_size_measures(collective).to_vec();
    let bands_of_bytes = sizes.contains(&Quantity::Bytes);
    RuleCapabilities {
        sizes,
        bands_of_bytes,
        ranks_per_node: OccupancyTest::SingleOrMultiple,
        ..RuleCapabilities::full(collective)
    }
}

/// Iterates over the keys of `tree` without their spaces, which MPICH ignores. Each comes with its subtree, or `None`
/// if its value is not an object.
fn list_children(tree: &Tree) -> impl Iterator<Item = (String, Option<&Tree>)> {
    tree.iter().map(|(key, value)| (key.replace(' ', ""), value.as_object()))
}

/// Returns the subtree under the key `collective=<collective_name>`.
fn find_branch<'a>(tree: &'a Tree, collective_name: &str) -> Option<&'a Tree> {
    list_children(tree).find(|(key, _)| key.strip_prefix("collective=") == Some(collective_name))?.1
}
