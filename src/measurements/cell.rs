//! Groups measured times of collectives into cells: one call, with the median time of each algorithm.

use std::{collections::BTreeMap, fmt};

use sha2::{Digest, Sha256};

use super::{Measurements, Pattern, Timing};
use crate::{algorithms::Collective, platform::Placement, statistics::compute_median, units::Bytes};

/// The algorithm names that mean that the MPI library selected the algorithm itself.
const DEFAULT_ALGORITHM_NAMES: [&str; 4] = ["", "0", "auto", "default"];

/// The conditions that all times of one cell share. Times with different keys are never compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MeasurementKey {
    /// The collective that was timed.
    pub collective: Collective,
    /// The size of the communicator, at least 2.
    pub ranks: u32,
    /// The maximum number of ranks on a node, or `None` if the cluster's own placement applies.
    pub ranks_per_node: Option<u32>,
    /// Whether ranks were mapped round-robin over the nodes instead of in blocks.
    pub cyclic: bool,
    /// The message size, as in [`Call::bytes`](crate::algorithms::Call::bytes).
    pub bytes: u64,
    /// The user's label of the benchmark run; empty if there is none.
    pub run: String,
}

/// The algorithms that were measured under one [`MeasurementKey`].
#[derive(Clone, Debug, PartialEq)]
pub struct MeasuredCell {
    /// The call and its placement.
    pub key: MeasurementKey,
    /// One time per algorithm, sorted by name. Never empty.
    pub times: Vec<AlgorithmTime>,
}

/// The measured time of one algorithm in one cell.
#[derive(Clone, Debug, PartialEq)]
pub struct AlgorithmTime {
    /// The algorithm's name as the input file spells it, with any parameters.
    pub algorithm: String,
    /// The median over all repetitions.
    pub seconds: f64,
}

/// A partition of cells into a random sample and the remaining cells.
#[derive(Clone, Debug, PartialEq)]
pub struct CellSplit {
    /// The sampled cells, in random order.
    pub sample: Vec<MeasuredCell>,
    /// The other cells, sorted by key.
    pub held_out: Vec<MeasuredCell>,
}

impl AlgorithmTime {
    /// Returns whether the MPI library selected the algorithm itself.
    pub fn is_default(&self) -> bool {
        DEFAULT_ALGORITHM_NAMES.iter().any(|name| name.eq_ignore_ascii_case(&self.algorithm))
    }
}

impl Measurements {
    /// Groups the times of collectives into cells, sorted by key. Point-to-point times belong to no cell.
    pub fn group_into_cells(&self) -> Vec<MeasuredCell> {
        let mut repetitions = BTreeMap::<MeasurementKey, BTreeMap<&str, Vec<f64>>>::new();
        for timing in &self.timings {
            if let Some(key) = MeasurementKey::from_timing(timing) {
                repetitions.entry(key).or_default().entry(&timing.setup.algorithm).or_default().push(timing.seconds);
            }
        }
        let mut cells = Vec::with_capacity(repetitions.len());
        for (key, seconds_by_algorithm) in repetitions {
            let times = seconds_by_algorithm.into_iter().map(|(algorithm, seconds)| AlgorithmTime {
                algorithm: algorithm.to_owned(),
                seconds: compute_median(seconds).expect("each group has at least one time"),
            });
            cells.push(MeasuredCell { key, times: times.collect() });
        }
        cells
    }

    /// Returns a warning if there are point-to-point times, for the callers that use collectives only.
    pub fn describe_unused_point_to_point_times(&self) -> Option<String> {
        let count = self.timings.iter().filter(|timing| timing.pattern.is_point_to_point()).count();
        (count > 0).then(|| format!("skipped {count} point-to-point time(s): only `coll-tune calibrate` uses them"))
    }

    /// Returns a platform file with enough nodes and cores for all measured collectives, or `None` if there are none.
    ///
    /// Tuning from measurements alone needs hosts to place ranks on. It never simulates the links.
    pub fn synthesize_platform_xml(&self) -> Option<String> {
        let (mut node_count, mut core_count) = (0, 0);
        for key in self.timings.iter().filter_map(MeasurementKey::from_timing) {
            let ranks_per_node = key.ranks_per_node.unwrap_or(1).min(key.ranks);
            node_count = node_count.max(key.ranks.div_ceil(ranks_per_node));
            core_count = core_count.max(ranks_per_node);
        }
        let last_node = node_count.checked_sub(1)?;
        let nodes = format!(r#"prefix="n" suffix="" radical="0-{last_node}" core="{core_count}" speed="1Gf""#);
        Some(format!(r#"<platform version="4.1"><cluster id="c" {nodes} bw="12.5GBps" lat="600ns"/></platform>"#))
    }
}

impl CellSplit {
    /// Samples `fraction` of `cells`, rounded down.
    ///
    /// The sample depends only on `seed` and the keys, so `calibrate` and `validate` agree on it.
    pub fn new(mut cells: Vec<MeasuredCell>, fraction: f64, seed: u64) -> Self {
        cells.sort_by_cached_key(|cell| cell.key.compute_shuffle_key(seed));
        let sample_size = ((cells.len() as f64 * fraction) as usize).min(cells.len());
        let mut held_out = cells.split_off(sample_size);
        held_out.sort_by(|a, b| a.key.cmp(&b.key));
        Self { sample: cells, held_out }
    }
}

impl MeasurementKey {
    /// Returns the key of a collective on at least two ranks, and `None` for any other timing.
    fn from_timing(Timing { pattern, bytes, setup, .. }: &Timing) -> Option<Self> {
        let &Pattern::Collective(collective) = pattern else { return None };
        let ranks = setup.ranks?.get();
        (ranks > 1).then(|| Self {
            collective,
            ranks,
            ranks_per_node: setup.compute_ranks_per_node(ranks),
            cyclic: setup.cyclic,
            bytes: if collective == Collective::Barrier { 0 } else { *bytes },
            run: setup.run.clone(),
        })
    }

    /// Returns a hash that orders cells pseudo-randomly and independently of their order in the input.
    fn compute_shuffle_key(&self, seed: u64) -> [u8; 32] {
        let Self { collective, ranks, ranks_per_node, bytes, run, .. } = self;
        Sha256::digest(format!("{seed} {run} {collective} {ranks} {} {bytes}", ranks_per_node.unwrap_or(0))).into()
    }

    /// Places the ranks of this cell on the first nodes of `available`. Returns `None` if there are too few nodes.
    pub(super) fn place_ranks(&self, available: &Placement) -> Option<Placement> {
        let ranks_per_node = match self.ranks_per_node {
            None if self.ranks as usize > available.hosts().len() => return None,
            None if !self.cyclic => return Some(available.clone()),
            None => available.max_ranks_per_node(),
            Some(ranks_per_node) => ranks_per_node.min(self.ranks),
        };
        let nodes = available.list_nodes();
        let used_nodes = nodes.get(..self.ranks.div_ceil(ranks_per_node) as usize)?;
        let placement = Placement::from_slots(used_nodes.iter().map(|&host| (host, ranks_per_node))).ok()?;
        Some(if self.cyclic { placement.to_cyclic_order() } else { placement })
    }
}

impl fmt::Display for MeasurementKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} on {} ranks", self.collective, Bytes(self.bytes).format_rounded(), self.ranks)?;
        match self.ranks_per_node {
            Some(ranks_per_node @ 2..) => write!(f, ", {ranks_per_node} per node"),
            _ => Ok(()),
        }
    }
}
