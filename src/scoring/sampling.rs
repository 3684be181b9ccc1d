//! The range of calls that is tuned or scored, and samples of calls from it.

use std::iter;

use itertools::{Itertools, iproduct};

use super::Error;
use crate::{
    algorithms::{Call, Collective},
    evaluation::{Evaluator, NodeOccupancy},
    platform::Cluster,
    rules::{Condition, Interval, MAX_TUNED_TOTAL_BYTES, Quantity},
    simulator::Simulator,
};

/// The number of rank counts that [`sample_region_calls`] takes, and the number of sizes at each of them.
const REGION_SAMPLES_PER_AXIS: usize = 3;

/// The upper limits of the calls that are tuned or scored. The lower limits are 2 ranks and one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ranges {
    /// The largest communicator, or `None` for the whole placement.
    pub max_ranks: Option<u32>,
    /// The largest vector or block, in bytes.
    pub max_bytes: u64,
}

impl Default for Ranges {
    fn default() -> Self {
        Self { max_ranks: None, max_bytes: 16 << 20 }
    }
}

impl Ranges {
    /// The limit in bytes on all blocks of one rank together.
    pub const MAX_BUFFER: u64 = MAX_TUNED_TOTAL_BYTES;

    /// Returns the largest rank count that lies within both this range and `occupancy`.
    pub fn get_max_ranks(self, occupancy: &NodeOccupancy) -> u32 {
        self.max_ranks.map_or(occupancy.max_ranks, |max_ranks| max_ranks.min(occupancy.max_ranks))
    }

    /// Returns the largest rank count at the full occupancy of `evaluator`, or an error if it is below 2.
    pub(crate) fn validate_max_ranks(self, evaluator: &dyn Evaluator) -> Result<u32, Error> {
        match self.get_max_ranks(&evaluator.occupancies()[evaluator.get_full_occupancy_index()]) {
            max_ranks @ ..2 => Err(Error::TooFewRanks(max_ranks)),
            max_ranks => Ok(max_ranks),
        }
    }

    /// Returns the sizes in bytes of `collective` on `ranks` ranks. The minimum is one element, or 0 for a barrier.
    pub fn get_byte_range(self, collective: Collective, ranks: u32) -> Interval {
        if collective == Collective::Barrier {
            return Interval { min: 0, max: 0 };
        }
        let element_size = if collective.reduces() { Call::new(ranks, 0).element_size.into() } else { 1 };
        let max_block_bytes = if collective.moves_blocks() { Self::MAX_BUFFER / u64::from(ranks) } else { u64::MAX };
        Interval { min: element_size, max: self.max_bytes.min(max_block_bytes).max(element_size) }
    }
}

/// A rank count and a size that were drawn at random.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RandomPoint {
    /// The communicator's size.
    pub ranks: u32,
    /// The vector or block, in bytes. It is a whole number of elements.
    pub bytes: u64,
}

/// Returns an endless sequence of points: ranks uniform from 2 to `max_ranks`, and bytes log-uniform within `ranges`.
pub fn sample_random_points(
    collective: Collective,
    ranges: Ranges,
    max_ranks: u32,
    seed: u64,
) -> impl Iterator<Item = RandomPoint> {
    let collective_seed = seed.wrapping_mul(Collective::ALL.len() as u64).wrapping_add(collective as u64);
    let mut random = fastrand::Rng::with_seed(collective_seed);
    iter::repeat_with(move || {
        let ranks = 2 + (random.f64() * f64::from(max_ranks - 1)) as u32;
        let Interval { min: element_size, max: max_bytes } = ranges.get_byte_range(collective, ranks);
        let element_count = libm::pow((max_bytes / element_size.max(1) + 1) as f64, random.f64()) as u64;
        RandomPoint { ranks, bytes: (element_count * element_size).min(max_bytes) }
    })
}

/// Returns `cluster` with no more ranks per node than `region` allows.
pub fn thin_cluster_to_region(cluster: &Cluster, region: &Condition) -> Cluster {
    let max_ranks_per_node = region.get_clamped_interval(Quantity::RanksPerNode).max.try_into().unwrap_or(u32::MAX);
    cluster.with_placement(cluster.placement().limit_ranks_per_node(max_ranks_per_node))
}

/// Returns up to nine calls that satisfy `is_relevant`, spread over the part of `region` that `cluster` can run. They
/// are sorted by ranks, and then by bytes.
pub fn sample_region_calls(
    cluster: &Cluster,
    collective: Collective,
    region: &Condition,
    is_relevant: impl Fn(&Call) -> bool,
) -> Vec<Call> {
    let mut simulator = Simulator::new(cluster);
    let rank_range = region.ranks.intersection(Interval::new(2..=cluster.max_ranks().into()));
    let mut rows = Vec::new();
    for ranks in list_key_values(rank_range, 1) {
        let call = Call { commutative: region.commutative.unwrap_or(true), ..simulator.call(ranks as u32, 0) };
        let calls = list_region_sizes(collective, region, call.ranks).into_iter().map(|bytes| Call { bytes, ..call });
        let row = pick_evenly(&calls.filter(|call| region.matches(call) && is_relevant(call)).collect_vec());
        if !row.is_empty() {
            rows.push(row);
        }
    }
    pick_evenly(&rows).concat()
}

/// Returns sizes in bytes, in whole elements, that lie in both `region` and the default range. If the region lies above
/// the default range, returns its smallest size.
fn list_region_sizes(collective: Collective, region: &Condition, ranks: u32) -> Vec<u64> {
    let Interval { min: element_size, max: default_max_bytes } = Ranges::default().get_byte_range(collective, ranks);
    if element_size == 0 {
        return vec![0];
    }
    let region_bytes = region.compute_byte_range(ranks);
    let min_count = region_bytes.min.div_ceil(element_size).max(1);
    let max_count = region_bytes.max.min(Ranges::MAX_BUFFER) / element_size;
    let counts = Interval::new(min_count..=max_count.min(min_count.max(default_max_bytes / element_size)));
    list_key_values(counts, 0).into_iter().map(|count| count * element_size).collect()
}

/// Returns the ends of `interval` and the powers of two in it, each with `neighbor_count` values on either side.
fn list_key_values(interval: Interval, neighbor_count: i64) -> Vec<u64> {
    let centers = (0..u64::BITS).map(|exponent| 1 << exponent).chain([interval.min, interval.max]);
    iproduct!(centers, -neighbor_count..=neighbor_count)
        .filter_map(|(center, offset): (u64, _)| center.checked_add_signed(offset))
        .filter(|&value| interval.contains(value))
        .sorted()
        .dedup()
        .collect()
}

/// Returns up to [`REGION_SAMPLES_PER_AXIS`] evenly spaced items, the first and the last included.
fn pick_evenly<T: Clone>(items: &[T]) -> Vec<T> {
    let last_index = items.len().saturating_sub(1);
    let indices = (0..REGION_SAMPLES_PER_AXIS).map(|step| step * last_index / (REGION_SAMPLES_PER_AXIS - 1)).dedup();
    indices.filter_map(|index| items.get(index).cloned()).collect()
}
