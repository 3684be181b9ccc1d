//! Open MPI's hierarchical component, coll/han: the calls that it takes, and the format of its own rules file.
//!
//! From 5.0 on, coll/han has a higher priority than coll/tuned on communicators that span nodes with several ranks. It
//! splits a call into a stage within each node and one across nodes, and passes most stages to coll/tuned. There is no
//! model of it, so a generated file neither displaces it nor gives its stages rules that were tuned for other calls.

use itertools::Itertools;

use crate::{
    algorithms::Collective,
    platform::Cluster,
    rules::{Condition, Predicate, Quantity},
    targets::{Reservation, Version},
};

/// The first release in which coll/han is enabled by default.
const FIRST_VERSION_WITH_HAN: Version = Version(5, 0, 0);

/// The names of the topology levels in a coll/han rules file.
const LEVEL_NAMES: [&str; 3] = ["intra_node", "inter_node", "global_communicator"];

/// The stages that coll/han's default algorithm for a collective passes to coll/tuned.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TunedStages {
    /// The stage across nodes uses non-blocking collectives, which do not obey the file.
    WithinNodes,
    WithinAndAcrossNodes,
}

/// Returns `None` for the collectives that coll/han does not implement.
const fn get_tuned_stages(collective: Collective) -> Option<TunedStages> {
    use Collective::*;
    match collective {
        Allreduce | Bcast | Reduce => Some(TunedStages::WithinNodes),
        Allgather | Barrier | Gather | Scatter => Some(TunedStages::WithinAndAcrossNodes),
        Allgatherv | Alltoall | Alltoallv | ReduceScatter => None,
    }
}

/// Lists the calls of `collective` on `cluster` that must stay with the library because of coll/han.
///
/// A call on `n` ranks is tuned on the first `n` ranks of the placement. While those are all on one node, or all on
/// different nodes, coll/tuned decides. A rule sees only the rank count, though, so it would also catch the stages of
/// the other layout that have as many ranks.
pub fn list_reservations(version: Version, collective: Collective, cluster: &Cluster) -> Vec<Reservation> {
    let Some(stages) = get_tuned_stages(collective).filter(|_| version >= FIRST_VERSION_WITH_HAN) else {
        return Vec::new();
    };
    let placement = cluster.placement();
    let hosts = placement.hosts();
    let ranks_on_first_node = hosts.iter().take_while(|&host| *host == hosts[0]).count();
    let ranks_on_distinct_nodes = hosts.iter().unique().zip(hosts).take_while(|(new, host)| new == host).count();
    let max_flat_ranks = ranks_on_first_node.max(ranks_on_distinct_nodes);
    if max_flat_ranks == hosts.len() {
        return Vec::new();
    }
    let max_other_stage_ranks = match stages {
        _ if ranks_on_distinct_nodes > 1 => Some(placement.max_ranks_per_node() as usize),
        TunedStages::WithinAndAcrossNodes => Some(placement.list_nodes().len()),
        TunedStages::WithinNodes => None,
    };
    let reserve = |max_ranks: usize, is_at_most: bool, reason| {
        let region =
            Condition::from_predicates([(Predicate::Below(Quantity::Ranks, max_ranks as u64 + 1), is_at_most)])?;
        Some(Reservation { region, reason })
    };
    let whole_calls = "calls across multi-core nodes, because coll/han takes them and has no model";
    let stage_calls = "rank counts that coll/han's stages have too, because a rule cannot tell the two apart";
    let stage_reservation = max_other_stage_ranks.and_then(|max_ranks| reserve(max_ranks, true, stage_calls));
    reserve(max_flat_ranks, false, whole_calls).into_iter().chain(stage_reservation).collect()
}

/// Tells whether `text`, which starts with a number, is a rules file of coll/han rather than of coll/tuned.
pub fn is_han_rules_file(text: &str) -> bool {
    let mut words = text.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    if words.clone().any(|word| LEVEL_NAMES.contains(&word)) {
        return true;
    }
    // Levels may be given by number. Then only the nesting of the lists tells the formats apart.
    let has_han_structure = skip_han_list(&mut words, 0).is_some() && words.next().is_none();
    has_han_structure && !super::parser::has_tuned_structure(text)
}

/// Skips a list of a coll/han file: its length, then a key and a nested list for each item. The lists hold collectives
/// (`depth` 0), levels, rank counts and sizes; a size is followed by a component. Returns `None` if `words` do not fit.
fn skip_han_list<'a>(words: &mut impl Iterator<Item = &'a str>, depth: usize) -> Option<()> {
    const SIZE_DEPTH: usize = 3;
    for _ in 0..words.next()?.parse::<u64>().ok()? {
        words.next()?;
        if depth == SIZE_DEPTH {
            words.next()?;
        } else {
            skip_han_list(words, depth + 1)?;
        }
    }
    Some(())
}
