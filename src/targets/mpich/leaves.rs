//! Maps between choices and the leaves of a selection tree. The modelled leaves are declared on the registry entries.

use super::{Mpich, Tree, list_children};
use crate::{
    algorithms::{
        Algorithm, Choice,
        Collective::{self, *},
        Parameter,
        libraries::{LibraryBinding, MpichLeaf, MpichPrecondition::*, MpichTreeType},
        list_mpich_algorithms,
    },
    targets::Version,
};

/// The only alltoall and alltoallv algorithm that accepts `MPI_IN_PLACE`.
pub const IN_PLACE_ALLTOALL: &str = "pairwise_sendrecv_replace";

const RECEXCH_PARAMETERS: &[&str] = &["k", "single_phase_recv"];

/// The leaves that have no model. They are never selected, but those of a site file are checked for hazards.
static UNMODELLED_LEAVES: [(Collective, MpichLeaf); 7] = [
    (
        Allreduce,
        MpichLeaf::new("tree", &[]).added_in(4, 1).with_parameters(&[
            "tree_type",
            "k",
            "chunk_size",
            "buffer_per_child",
        ]),
    ),
    (
        Allreduce,
        MpichLeaf::new("k_reduce_scatter_allgather", &[Commutative]).added_in(4, 1).with_parameters(RECEXCH_PARAMETERS),
    ),
    (Allgather, MpichLeaf::new("recexch_doubling", &[]).added_in(4, 2).with_parameters(RECEXCH_PARAMETERS)),
    (Allgather, MpichLeaf::new("recexch_halving", &[]).added_in(4, 2).with_parameters(RECEXCH_PARAMETERS)),
    (Alltoall, MpichLeaf::new("k_brucks", &[NotInPlace, MatchingTypes]).added_in(4, 1).with_parameters(&["k"])),
    (Alltoall, MpichLeaf::new(IN_PLACE_ALLTOALL, &[InPlace])),
    (Alltoallv, MpichLeaf::new(IN_PLACE_ALLTOALL, &[InPlace])),
];

/// Formats the name of one of MPICH's functions, as in `MPIR_Reduce_scatter_intra_pairwise`, where `scope` is `intra`.
pub fn format_function_name(collective_name: &str, scope: &str, algorithm_name: &str) -> String {
    let (initial, rest) = collective_name.split_at(1);
    format!("MPIR_{}{rest}_{scope}_{algorithm_name}", initial.to_uppercase())
}

/// Returns the algorithm that takes the calls that violate another's preconditions. The models fall back to the same.
pub fn get_general_fallback(collective: Collective) -> Choice {
    let name = match collective {
        Bcast | Gather | Reduce | Scatter => "mpir_binomial",
        Allreduce | ReduceScatter => "mpir_recursive_doubling",
        Allgather | Allgatherv => "mpir_ring",
        Alltoall | Alltoallv => "mpir_scattered",
        Barrier => "mpir_dissemination",
    };
    Choice::parse(collective, name).expect("the registry has every fallback")
}

/// Returns the algorithm that takes the calls that violate the preconditions of `leaf`.
pub fn get_leaf_fallback(collective: Collective, leaf: &MpichLeaf) -> Choice {
    match leaf.fallback {
        Some(name) => Choice::parse(collective, name).expect("the registry has every fallback"),
        None => get_general_fallback(collective),
    }
}

/// Returns the name under which a leaf takes `parameter`.
const fn get_parameter_key(parameter: Parameter) -> &'static str {
    if parameter.is_bytes() { "chunk_size" } else { "k" }
}

/// Returns the value of the parameter `name`, where `arguments` is the subtree under a leaf. The last value wins.
pub fn find_argument(arguments: &Tree, name: &str) -> Option<String> {
    list_children(arguments).filter_map(|(key, _)| Some(key.strip_prefix(name)?.strip_prefix('=')?.to_owned())).last()
}

impl Mpich {
    /// Iterates over the leaves of this release that run `algorithm`.
    fn list_leaves(self, algorithm: &Algorithm) -> impl Iterator<Item = &'static MpichLeaf> + use<> {
        let leaves = match algorithm.binding {
            Some(LibraryBinding::Mpich(leaves)) => leaves,
            _ => &[],
        };
        leaves.iter().filter(move |leaf| leaf.releases.contains(&self.version))
    }

    /// Returns the first leaf that runs `choice` and takes all its parameters.
    pub(super) fn find_leaf(self, choice: Choice) -> Option<&'static MpichLeaf> {
        self.list_leaves(choice.algorithm()).find(|leaf| {
            choice.parameters().all(|(parameter, _)| leaf.parameters.contains(&get_parameter_key(parameter)))
        })
    }

    /// Returns the leaf of this release, modelled or not, whose function is `function_name`.
    pub(super) fn find_leaf_by_name(self, collective: Collective, function_name: &str) -> Option<&'static MpichLeaf> {
        let modelled = list_mpich_algorithms(collective).iter().flat_map(|algorithm| self.list_leaves(algorithm));
        let unmodelled = UNMODELLED_LEAVES
            .iter()
            .filter(|(owner, leaf)| *owner == collective && leaf.releases.contains(&self.version));
        let mut leaves = modelled.chain(unmodelled.map(|(_, leaf)| leaf));
        leaves.find(|leaf| format_function_name(collective.name(), "intra", leaf.name) == function_name)
    }

    /// Formats a value of `tree_type`, whose spelling changed in 4.3. The other spelling silently means a k-ary tree.
    fn format_tree_type(self, tree_type: MpichTreeType) -> &'static str {
        match (tree_type, self.version < Version(4, 3, 0)) {
            (MpichTreeType::Kary, true) => "0",
            (MpichTreeType::Knomial, true) => "1",
            (MpichTreeType::Kary, false) => "kary",
            (MpichTreeType::Knomial, false) => "knomial_1",
        }
    }

    /// Formats the `name=value` keys under `leaf` that make it run `choice`.
    pub(super) fn format_arguments(self, leaf: &MpichLeaf, choice: Choice) -> Vec<String> {
        let format_argument = |&name: &&str| {
            let value = choice
                .parameters()
                .find(|&(parameter, _)| get_parameter_key(parameter) == name)
                .map(|(_, value)| value);
            match (name, leaf.tree_type) {
                ("tree_type", Some(tree_type)) => format!("{name}={}", self.format_tree_type(tree_type)),
                ("k", _) => format!("{name}={}", value.unwrap_or(2)),
                ("is_non_blocking" | "recv_pre_posted", _) => format!("{name}=1"),
                _ => format!("{name}={}", value.unwrap_or(0)),
            }
        };
        leaf.parameters.iter().map(format_argument).collect()
    }

    /// Returns the model of the function `function_name` with `arguments`, or `None` if there is none.
    pub(super) fn find_model(self, collective: Collective, function_name: &str, arguments: &Tree) -> Option<Choice> {
        let tree_type = find_argument(arguments, "tree_type");
        let is_match = |leaf: &&MpichLeaf| {
            let tree_types = tree_type.as_deref().zip(leaf.tree_type);
            format_function_name(collective.name(), "intra", leaf.name) == function_name
                && tree_types.is_none_or(|(actual, expected)| actual == self.format_tree_type(expected))
        };
        let (algorithm, leaf) = list_mpich_algorithms(collective)
            .iter()
            .find_map(|algorithm| Some((algorithm, self.list_leaves(algorithm).find(is_match)?)))?;
        let mut choice = Choice::new(algorithm);
        for parameter in algorithm.parameters() {
            let key = get_parameter_key(parameter);
            if leaf.parameters.contains(&key) {
                choice = choice.with(parameter, find_argument(arguments, key)?.parse().ok()?).ok()?;
            }
        }
        Some(choice)
    }
}
