//! The `placement` field of `tuned_for`, and the node occupancy that it implies for each communicator size.

use itertools::Itertools;

use super::{
    Interval,
    tuned_range::{format_rank_range, parse_rank_range, strip_remark},
};

const CYCLIC: &str = "mapped cyclic";
const PARTLY_FILLED: &str = "and on partly filled nodes";
const PER_NODE: &str = " per node";

/// A summary of the placement that rules were tuned on. During tuning, a communicator of `n` ranks consists of the
/// first `n` ranks of the placement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TunedPlacement {
    rank_count: u64,
    node_count: u64,
    /// The rank counts of the smallest and of the largest node.
    node_sizes: Interval,
    /// Whether ranks are assigned to nodes round-robin instead of in blocks.
    is_cyclic: bool,
    /// Whether the tuning also covered fewer ranks per node than the placement has.
    has_partly_filled_nodes: bool,
}

impl TunedPlacement {
    /// Summarises a placement. `hosts` yields the host id of each rank, in rank order.
    pub fn new(hosts: impl IntoIterator<Item = u32>, partly_filled_nodes: bool) -> Self {
        let hosts = Vec::from_iter(hosts);
        let ranks_by_host = hosts.iter().counts();
        let (min, max) = ranks_by_host.values().copied().minmax().into_option().unwrap_or((1, 1));
        Self {
            rank_count: hosts.len().max(1) as u64,
            node_count: ranks_by_host.len().max(1) as u64,
            node_sizes: Interval::new(min as u64..=max as u64),
            is_cyclic: matches!(&hosts[..], [first, second, ..] if first != second && ranks_by_host[first] > 1),
            has_partly_filled_nodes: partly_filled_nodes && max > 1,
        }
    }

    /// Returns the tuned values of `ranks_per_node`, the rank count of the fullest node, for a communicator size.
    pub fn get_ranks_per_node(&self, communicator_size: u32) -> Interval {
        let ranks = u64::from(communicator_size);
        let (min, max) = if self.is_cyclic {
            // Round-robin assignment is balanced until the smallest node is full.
            let balanced = ranks.div_ceil(self.node_count).min(self.node_sizes.max);
            (balanced, if balanced <= self.node_sizes.min { balanced } else { self.node_sizes.max })
        } else {
            (ranks.min(self.node_sizes.min), ranks.min(self.node_sizes.max))
        };
        Interval { min: if self.has_partly_filled_nodes { 1 } else { min }, max }
    }

    /// Formats the field, for example `512 ranks on 64 nodes, and on partly filled nodes`. `notes` are free-text
    /// clauses for the reader, such as the name of the hostfile.
    pub(super) fn format_with_notes(&self, notes: &[String]) -> String {
        let mut clauses = vec![format!("{} ranks on {} nodes", self.rank_count, self.node_count)];
        if self.node_sizes != compute_balanced_node_sizes(self.rank_count, self.node_count) {
            clauses.push(format!("{}{PER_NODE}", format_rank_range(self.node_sizes)));
        }
        clauses.extend_from_slice(notes);
        if self.is_cyclic && !notes.iter().any(|note| note == CYCLIC) {
            clauses.push(CYCLIC.to_owned());
        }
        if self.has_partly_filled_nodes {
            clauses.push(PARTLY_FILLED.to_owned());
        }
        clauses.join(", ")
    }

    /// Parses the field, ignoring notes. Returns `None` unless it starts with `N ranks on M nodes`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut clauses = text.split(',').map(strip_remark);
        let counts = clauses.next()?;
        let (rank_count, node_count) = match counts.split(' ').collect_array()? {
            [ranks, "ranks", "on", nodes, "nodes" | "node"] => (ranks.parse().ok()?, nodes.parse().ok()?),
            _ => return None,
        };
        if !(1..=rank_count).contains(&node_count) {
            return None;
        }
        let node_sizes = compute_balanced_node_sizes(rank_count, node_count);
        let mut placement =
            Self { rank_count, node_count, node_sizes, is_cyclic: false, has_partly_filled_nodes: false };
        for clause in clauses {
            placement.is_cyclic |= clause == CYCLIC;
            placement.has_partly_filled_nodes |= clause == PARTLY_FILLED;
            if let Some(node_sizes) = clause.strip_suffix(PER_NODE).and_then(parse_rank_range) {
                placement.node_sizes = node_sizes;
            }
        }
        Some(placement)
    }
}

/// Returns the smallest and largest node size when ranks are spread as evenly as possible.
fn compute_balanced_node_sizes(rank_count: u64, node_count: u64) -> Interval {
    Interval::new(rank_count / node_count..=rank_count.div_ceil(node_count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_per_node_follow_the_mapping() {
        for (text, communicator_size, expected) in [
            ("256 ranks on 256 nodes", 16, 1..=1),
            ("512 ranks on 64 nodes, and on partly filled nodes", 100, 1..=8),
            ("512 ranks on 64 nodes, from hosts (old).txt", 100, 8..=8),
            ("512 ranks on 64 nodes", 3, 3..=3),
            ("512 ranks on 64 nodes, mapped cyclic", 100, 2..=2),
            ("512 ranks on 64 nodes, mapped cyclic, and on partly filled nodes", 100, 1..=2),
            ("16 ranks on 2 nodes, 4 to 12 per node", 16, 4..=12),
            ("16 ranks on 2 nodes, 4 to 12 per node, mapped cyclic", 14, 7..=12),
        ] {
            let placement = TunedPlacement::parse(text).unwrap();
            assert_eq!(placement.get_ranks_per_node(communicator_size), Interval::new(expected), "{text}");
        }
    }

    #[test]
    fn text_round_trips() {
        for (hosts, expected) in [
            (&[0, 1, 2][..], "3 ranks on 3 nodes"),
            (&[0, 0, 1, 1], "4 ranks on 2 nodes, and on partly filled nodes"),
            (&[0, 1, 0, 1], "4 ranks on 2 nodes, mapped cyclic, and on partly filled nodes"),
            (&[0, 1, 1, 1], "4 ranks on 2 nodes, 1 to 3 per node, and on partly filled nodes"),
        ] {
            let placement = TunedPlacement::new(hosts.iter().copied(), true);
            assert_eq!(placement.format_with_notes(&[]), expected);
            assert_eq!(TunedPlacement::parse(expected), Some(placement));
        }
    }

    #[test]
    fn free_text_is_not_parsed() {
        for text in ["", "the whole cluster", "8 ranks on 0 nodes", "2 ranks on 8 nodes"] {
            assert_eq!(TunedPlacement::parse(text), None, "{text}");
        }
    }
}
