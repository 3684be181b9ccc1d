//! The rank counts and sizes that a sample grid must resolve.

use itertools::Itertools;

use crate::{
    algorithms::{Call, Choice, Parameter},
    evaluation::NodeOccupancy,
    rules::Table,
    scoring::Ranges,
};

/// The number of octaves below the largest rank count that are sampled densely. They hold 94% of a uniform distribution
/// of ranks. Further down, only anchor rows and rank counts that break a pattern are sampled.
pub const DENSE_OCTAVES: usize = 4;

/// Limits on the distinct values that measurements, kept rules and the model may add to the grid. The memory of a task
/// is proportional to rows times columns, and these keep it under 1 GB. A benchmark that doubles the size has about 25
/// sizes, and a tuned table has at most 96 thresholds by default.
const MAX_MEASURED_RANK_COUNTS: usize = 64;
const MAX_MEASURED_SIZES: usize = 96;
const MAX_RANK_BOUNDARIES: usize = 128;
const MAX_SIZE_BREAKPOINTS: usize = 128;
/// The number of logarithmic bins per octave with which thinning starts, and the factor on it for each further attempt.
const INITIAL_BINS_PER_OCTAVE: f64 = 256.0;
const BIN_COARSENING_FACTOR: f64 = 0.8;

/// The inputs that determine the rows and columns of a sample grid.
pub struct GridRequirements {
    pub(super) max_ranks: u32,
    pub(super) ranks_per_node: u32,
    /// Rank counts `n` such that `n + 1` ranks may behave differently.
    pub(super) rank_boundaries: Vec<u32>,
    /// Sizes `n` in bytes that may behave differently from `n - 1`.
    pub(super) size_breakpoints: Vec<u64>,
    /// Calls that should be cells, because they have measured times.
    pub(super) measured_calls: Vec<Call>,
}

impl GridRequirements {
    /// Starts with the boundaries of `occupancy` and the powers of each radix in `choices`, above which a tree needs
    /// another round.
    pub fn new(occupancy: &NodeOccupancy, ranges: Ranges, size_breakpoints: Vec<u64>, choices: &[Choice]) -> Self {
        let max_ranks = ranges.get_max_ranks(occupancy);
        let mut rank_boundaries = occupancy.boundaries.clone();
        for radix in choices.iter().filter_map(|choice| choice.get(Parameter::Radix)).unique() {
            let powers = (2..u32::BITS).map_while(|exponent| radix.checked_pow(exponent));
            rank_boundaries.extend(powers.filter(|&power| power >= max_ranks >> DENSE_OCTAVES));
        }
        let ranks_per_node = occupancy.ranks_per_node;
        Self { max_ranks, ranks_per_node, rank_boundaries, size_breakpoints, measured_calls: Vec::new() }
    }

    /// Requires a cell for each of `calls`.
    pub fn add_measured_calls(&mut self, calls: impl Iterator<Item = Call>) {
        self.measured_calls.extend(calls.dedup());
    }

    /// Requires a row or a column on each side of every threshold of `table`, so that a new table can reuse them.
    pub fn add_table_thresholds(&mut self, table: &Table) {
        for rule in table.rules() {
            let rank_thresholds = rule.when.ranks.thresholds().filter_map(|ranks| u32::try_from(ranks).ok());
            self.rank_boundaries.extend(rank_thresholds.filter_map(|ranks| ranks.checked_sub(1)));
            self.size_breakpoints.extend(rule.when.bytes.thresholds());
        }
        self.size_breakpoints = self.size_breakpoints.iter().copied().unique().collect();
    }

    /// Thins each list that exceeds its limit. A measured call that is dropped still corrects the cells around it.
    pub(super) fn limit_size(mut self) -> Self {
        self.rank_boundaries.retain(|&ranks| ranks <= self.max_ranks);
        self.measured_calls.retain(|call| call.ranks <= self.max_ranks);
        thin_logarithmically(&mut self.rank_boundaries, |&ranks| ranks.into(), MAX_RANK_BOUNDARIES);
        thin_logarithmically(&mut self.size_breakpoints, |&bytes| bytes, MAX_SIZE_BREAKPOINTS);
        thin_logarithmically(&mut self.measured_calls, |call| call.ranks.into(), MAX_MEASURED_RANK_COUNTS);
        thin_logarithmically(&mut self.measured_calls, |call| call.bytes, MAX_MEASURED_SIZES);
        self
    }
}

/// Removes items until at most `max_key_count` distinct keys remain, spaced evenly in their logarithm. Preserves the
/// order.
fn thin_logarithmically<T>(items: &mut Vec<T>, get_key: impl Fn(&T) -> u64, max_key_count: usize) {
    let mut keys = items.iter().map(&get_key).sorted_unstable().dedup().collect_vec();
    let mut bins_per_octave = INITIAL_BINS_PER_OCTAVE;
    while keys.len() > max_key_count {
        keys.dedup_by_key(|&mut key| (libm::log2(key as f64) * bins_per_octave) as u64);
        bins_per_octave *= BIN_COARSENING_FACTOR;
    }
    items.retain(|item| keys.binary_search(&get_key(item)).is_ok());
}
