//! The rows of the sample grid: the rank counts that are simulated, and the share of all calls that each represents.

use std::{collections::BTreeSet, iter};

use itertools::{Itertools, chain};

use super::{
    columns::Column,
    requirements::{DENSE_OCTAVES, GridRequirements},
};
use crate::algorithms::Call;

/// The assumed shares of calls on a power of two of ranks, and on another number of full multi-core nodes. Few rank
/// counts are of these classes, but many jobs use them.
const POWER_OF_TWO_SHARE: f64 = 0.1;
const FULL_NODES_SHARE: f64 = 0.15;
/// Within a class, this share of the calls is log-uniform in ranks and represents small jobs. The rest is uniform.
const LOG_UNIFORM_SHARE: f64 = 0.2;
/// The same for powers of two, which are evenly spaced in their logarithm.
const POWER_OF_TWO_LOG_UNIFORM_SHARE: f64 = 0.8;
/// The lower end of the continuous distribution of rank counts, so that 2 ranks represent 1.5 to 2.5.
const MIN_CONTINUOUS_RANKS: f64 = 1.5;

/// A geometric sequence of rank counts starts this fraction of a step below the largest rank count, so that most calls
/// lie between two of its members.
const TOP_OFFSET: f64 = 0.3;
/// The number of rows in each dense octave.
const ROWS_PER_OCTAVE: u32 = 4;
/// The same in a grid with one column, whose budget allows many more rows.
const SINGLE_COLUMN_ROWS_PER_OCTAVE: u32 = 24;
/// Every rank count up to this one is a row.
const MAX_EXHAUSTIVE_RANKS: u32 = 8;
/// The neighbours of each power of two below this are rows, even outside the dense octaves.
const SMALL_POWER_LIMIT: u32 = 64;

/// Classes of rank counts whose times differ too much to predict each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum RankClass {
    /// Every rank count that is in no other class.
    Irregular,
    PowersOfTwo,
    /// A whole number of multi-core nodes that is not a power of two of ranks.
    FullNodes,
}

impl RankClass {
    /// Returns the class of `ranks` ranks on nodes that hold `ranks_per_node` each.
    pub fn classify(ranks: u32, ranks_per_node: u32) -> Self {
        if ranks.is_power_of_two() {
            Self::PowersOfTwo
        } else if ranks_per_node > 1 && ranks.is_multiple_of(ranks_per_node) {
            Self::FullNodes
        } else {
            Self::Irregular
        }
    }
}

/// One rank count that is simulated.
#[derive(Clone, Debug)]
pub struct Row {
    /// The call of this rank count, with 0 bytes.
    pub call: Call,
    /// The class whose anchor rows predict this row.
    pub rank_class: RankClass,
    /// Whether this is an anchor row. The anchor rows of a class double in ranks, and each is predicted from those
    /// below it. The other rows are interpolated between them.
    pub is_anchor: bool,
    /// The row's share of all calls, divided by the total weight of its columns.
    pub weight: f32,
    /// The number of leading columns whose size is within the tuned range at this rank count.
    pub column_count: usize,
}

impl Row {
    /// Returns whether this is an anchor row of `rank_class`.
    pub fn is_anchor_of(&self, rank_class: RankClass) -> bool {
        self.is_anchor && self.rank_class == rank_class
    }
}

/// Returns the rows in ascending order. `get_max_bytes` and `build_call` take a rank count.
pub fn build_rows(
    requirements: &GridRequirements,
    columns: &[Column],
    get_max_bytes: impl Fn(u32) -> u64,
    build_call: impl Fn(u32) -> Call,
) -> Vec<Row> {
    let GridRequirements { max_ranks, ranks_per_node, .. } = *requirements;
    let anchor_ranks = list_anchor_ranks(requirements);
    let rows_per_octave = if columns.len() == 1 { SINGLE_COLUMN_ROWS_PER_OCTAVE } else { ROWS_PER_OCTAVE };
    let rank_counts = chain(list_intermediate_ranks(requirements, rows_per_octave), anchor_ranks.iter().copied())
        .filter(|ranks| (2..=max_ranks).contains(ranks))
        .sorted()
        .dedup()
        .collect_vec();
    let build_row = |&ranks: &u32| {
        let column_count = columns.partition_point(|column| column.bytes <= get_max_bytes(ranks)).max(1);
        let total_column_weight: f32 = columns[..column_count].iter().map(|column| column.weight).sum();
        let rank_class = match RankClass::classify(ranks, ranks_per_node) {
            // The doublings of such a node are powers of two, so this class has no anchor rows of its own.
            RankClass::FullNodes if ranks_per_node.is_power_of_two() => RankClass::PowersOfTwo,
            rank_class => rank_class,
        };
        Row {
            call: build_call(ranks),
            rank_class,
            is_anchor: anchor_ranks.contains(&ranks),
            weight: compute_call_share(ranks, &rank_counts, ranks_per_node) as f32 / total_column_weight,
            column_count,
        }
    };
    rank_counts.iter().map(build_row).collect()
}

/// Returns the rank counts of the anchor rows: odd primes, powers of two, and doublings of one full node.
fn list_anchor_ranks(&GridRequirements { max_ranks, ranks_per_node, .. }: &GridRequirements) -> BTreeSet<u32> {
    let primes = descend_geometrically(max_ranks, 1).map(find_next_odd_prime);
    chain!(primes, [3], list_doublings(2, max_ranks), list_doublings(ranks_per_node.max(2), max_ranks)).collect()
}

/// Returns the rank counts that break a pattern, and enough others to fill the dense octaves. They are unsorted, and
/// may repeat or lie outside the range.
fn list_intermediate_ranks(requirements: &GridRequirements, rows_per_octave: u32) -> Vec<u32> {
    let GridRequirements { max_ranks, ranks_per_node, .. } = *requirements;
    let fill_dense_octaves =
        |per_octave: u32| descend_geometrically(max_ranks, per_octave).take(DENSE_OCTAVES * per_octave as usize);
    let mut rank_counts = chain(2..=MAX_EXHAUSTIVE_RANKS, [max_ranks]).collect_vec();
    for power in list_doublings(MAX_EXHAUSTIVE_RANKS, max_ranks) {
        if power < SMALL_POWER_LIMIT || power >= max_ranks >> DENSE_OCTAVES {
            rank_counts.extend([power - 1, power + 1]);
        }
    }
    for &boundary in &requirements.rank_boundaries {
        rank_counts.extend([boundary, boundary.saturating_add(1)]);
    }
    // Most of the rank counts above are odd, so a sparse filling uses even ones.
    let is_sparse = rows_per_octave == ROWS_PER_OCTAVE;
    rank_counts.extend(fill_dense_octaves(rows_per_octave).map(|ranks| if is_sparse { ranks / 2 * 2 } else { ranks }));
    if ranks_per_node > 1 {
        rank_counts.extend(fill_dense_octaves(rows_per_octave / 2).map(|ranks| ranks.next_multiple_of(ranks_per_node)));
    }
    rank_counts.extend(requirements.measured_calls.iter().map(|call| call.ranks));
    rank_counts
}

/// Returns `first`, `2 * first`, and so on up to `max_ranks`.
fn list_doublings(first: u32, max_ranks: u32) -> impl Iterator<Item = u32> {
    iter::successors(Some(first), |ranks| ranks.checked_mul(2)).take_while(move |&ranks| ranks <= max_ranks)
}

/// Returns rank counts from just below `max_ranks` down to 2, with `steps_per_octave` in each octave.
fn descend_geometrically(max_ranks: u32, steps_per_octave: u32) -> impl Iterator<Item = u32> {
    let compute_ranks = move |step: u32| {
        let octaves_below_max = (f64::from(step) + TOP_OFFSET) / f64::from(steps_per_octave);
        (f64::from(max_ranks) * libm::exp2(-octaves_below_max)) as u32
    };
    (0..).map(compute_ranks).take_while(|&ranks| ranks > 1)
}

/// Returns the smallest odd prime that is at least `ranks`. No algorithm has a special case that favours a prime.
fn find_next_odd_prime(ranks: u32) -> u32 {
    let is_prime = |&number: &u32| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
    (ranks.max(3)..).find(is_prime).unwrap_or(ranks)
}

/// Returns the share of all calls that the row of `ranks` represents: those that are closer to it than to any other row
/// of its class. `rank_counts` are those of all rows, in ascending order.
fn compute_call_share(ranks: u32, rank_counts: &[u32], ranks_per_node: u32) -> f64 {
    let rank_class = RankClass::classify(ranks, ranks_per_node);
    let (class_share, log_uniform_share) = match rank_class {
        RankClass::Irregular => (1.0 - POWER_OF_TWO_SHARE, LOG_UNIFORM_SHARE),
        RankClass::PowersOfTwo => (POWER_OF_TWO_SHARE, POWER_OF_TWO_LOG_UNIFORM_SHARE),
        RankClass::FullNodes => (FULL_NODES_SHARE, LOG_UNIFORM_SHARE),
    };
    let (min, max) = (MIN_CONTINUOUS_RANKS, f64::from(rank_counts[rank_counts.len() - 1]) + 0.5);
    let compute_cumulative_share = |ranks: f64| {
        let uniform = (ranks - min) / (max - min);
        let log_uniform = libm::log(ranks / min) / libm::log(max / min);
        class_share * (uniform + log_uniform_share * (log_uniform - uniform))
    };
    let class_members =
        rank_counts.iter().copied().filter(|&other| RankClass::classify(other, ranks_per_node) == rank_class);
    let compute_midpoint = |other: u32| f64::from(ranks + other) / 2.0;
    // The first row of a class starts halfway to half its rank count.
    let start = class_members.clone().rfind(|&other| other < ranks).map_or(f64::from(ranks) * 0.75, compute_midpoint);
    let end = class_members.clone().find(|&other| other > ranks).map_or(max, compute_midpoint);
    compute_cumulative_share(end) - compute_cumulative_share(start)
}
