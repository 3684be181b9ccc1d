//! The assignment of ranks to hosts.

use std::{fmt, iter, path::Path, sync::Arc};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Error, HostId, HostfileDialect, Platform, error::Source, hostfile, limits};

/// The host of each rank. A communicator of `n` ranks uses the first `n` entries. Cheap to clone.
///
/// Displays as a summary, such as `128 ranks on 32 nodes, 4 per node, in block order`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement(Arc<[HostId]>);

impl Placement {
    /// Places one rank on each core of each host, in the order of the platform file.
    pub fn filling(platform: &Platform) -> Result<Self, Error> {
        Self::from_slots((0..platform.host_count()).map(|host| (host, platform.core_count(host))))
    }

    /// Reads a hostfile in the default dialect, in which a host without a slot count gets one rank.
    pub fn load(hostfile: &Path, platform: &Platform) -> Result<Self, Error> {
        Self::load_with_dialect(hostfile, platform, HostfileDialect::default())
    }

    /// Reads a hostfile as the launchers of `dialect` interpret it.
    pub fn load_with_dialect(hostfile: &Path, platform: &Platform, dialect: HostfileDialect) -> Result<Self, Error> {
        hostfile::read_placement(&Source::load(hostfile)?, platform, dialect)
    }

    /// Parses the text of a hostfile in the default dialect. `file_name` appears in error messages.
    pub fn parse(text: &str, file_name: &str, platform: &Platform) -> Result<Self, Error> {
        Self::parse_with_dialect(text, file_name, platform, HostfileDialect::default())
    }

    /// Parses the text of a hostfile as the launchers of `dialect` interpret it.
    pub fn parse_with_dialect(
        text: &str,
        file_name: &str,
        platform: &Platform,
        dialect: HostfileDialect,
    ) -> Result<Self, Error> {
        hostfile::read_placement(&Source::new(file_name, text), platform, dialect)
    }

    /// Builds a placement from `(host, rank count)` pairs. Each pair adds that number of consecutive ranks.
    pub fn from_slots(slots: impl Iterator<Item = (HostId, u32)> + Clone) -> Result<Self, Error> {
        match slots.clone().map(|(_, rank_count)| u64::from(rank_count)).sum() {
            0 => Err(Error::new("the placement has 0 ranks; give at least one host a slot")),
            1..=limits::MAX_RANKS => {
                Ok(Self(slots.flat_map(|(host, rank_count)| iter::repeat_n(host, rank_count as usize)).collect()))
            }
            rank_count => Err(Error::new(format!(
                "the placement has {rank_count} ranks, more than the limit of {}; use fewer hosts or ranks per node",
                limits::MAX_RANKS
            ))),
        }
    }

    /// The host of each rank, indexed by rank.
    pub fn hosts(&self) -> &[HostId] {
        &self.0
    }

    /// Returns the distinct hosts, ordered by their lowest rank.
    pub fn list_nodes(&self) -> Vec<HostId> {
        self.0.iter().copied().dedup().unique().collect()
    }

    /// Returns the maximum number of ranks on one host.
    pub fn max_ranks_per_node(&self) -> u32 {
        self.count_ranks_by_host().into_values().max().unwrap_or(1)
    }

    /// Returns a placement on the same hosts with `rank_count` consecutive ranks on each.
    pub fn with_ranks_per_node(&self, rank_count: u32) -> Result<Self, Error> {
        Self::from_slots(self.list_nodes().iter().map(|&host| (host, rank_count)))
    }

    /// Returns the placement of a job that fills the same nodes partly: only the first `max_rank_count` ranks of each
    /// host remain (at least one). The order is preserved, so a block placement stays block and a cyclic one cyclic.
    pub fn limit_ranks_per_node(&self, max_rank_count: u32) -> Self {
        let mut rank_counts = FxHashMap::<HostId, u32>::default();
        let is_retained = |host: &HostId| {
            let rank_count = rank_counts.entry(*host).or_default();
            *rank_count += 1;
            *rank_count <= max_rank_count.max(1)
        };
        Self(self.0.iter().copied().filter(is_retained).collect())
    }

    /// Reorders the ranks so that those of each host are consecutive.
    pub fn to_block_order(&self) -> Self {
        let rank_counts = self.count_ranks_by_host();
        Self(self.list_nodes().into_iter().flat_map(|host| iter::repeat_n(host, rank_counts[&host] as usize)).collect())
    }

    /// Reorders the ranks round-robin over the hosts, skipping hosts that have no slot left.
    pub fn to_cyclic_order(&self) -> Self {
        let rank_counts = self.count_ranks_by_host();
        let mut hosts_with_free_slots = self.list_nodes();
        let mut hosts = Vec::with_capacity(self.0.len());
        let mut round_count = 0;
        while !hosts_with_free_slots.is_empty() {
            hosts.extend(&hosts_with_free_slots);
            round_count += 1;
            hosts_with_free_slots.retain(|host| rank_counts[host] > round_count);
        }
        Self(hosts.into())
    }

    /// Whether the ranks of each host are consecutive.
    pub fn is_in_block_order(&self) -> bool {
        self.0.iter().dedup().all_unique()
    }

    /// Permutes the hosts at random, to model a fragmented allocation. Ranks that shared a host still share one.
    pub fn shuffle_nodes(&self, seed: u64) -> Self {
        let nodes = self.list_nodes();
        let mut shuffled_nodes = nodes.clone();
        fastrand::Rng::with_seed(seed).shuffle(&mut shuffled_nodes);
        let permutation: FxHashMap<HostId, HostId> = iter::zip(nodes, shuffled_nodes).collect();
        Self(self.0.iter().map(|host| permutation[host]).collect())
    }

    fn count_ranks_by_host(&self) -> FxHashMap<HostId, u32> {
        let mut rank_counts = FxHashMap::default();
        for (run_length, &host) in self.0.iter().dedup_with_count() {
            *rank_counts.entry(host).or_default() += run_length as u32;
        }
        rank_counts
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rank_counts = self.count_ranks_by_host();
        let plural_suffix = |count: usize| if count == 1 { "" } else { "s" };
        let (rank_count, node_count) = (self.0.len(), rank_counts.len());
        write!(
            formatter,
            "{rank_count} rank{} on {node_count} node{}",
            plural_suffix(rank_count),
            plural_suffix(node_count)
        )?;
        if node_count == 1 {
            return Ok(());
        }
        match rank_counts.values().minmax().into_option().expect("a placement has at least one rank") {
            (1, 1) => return formatter.write_str(", 1 per node"),
            (min, max) if min == max => write!(formatter, ", {max} per node")?,
            (min, max) => write!(formatter, ", {min} to {max} per node")?,
        }
        let order = if self.is_in_block_order() {
            "block"
        } else if *self == self.to_cyclic_order() {
            "cyclic"
        } else {
            "irregular"
        };
        write!(formatter, ", in {order} order")
    }
}
