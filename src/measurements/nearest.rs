//! Nearest-neighbour search among calls, by distance on logarithmic axes.

use itertools::Itertools;

use crate::algorithms::Call;

/// The distance of one doubling of bytes, where one doubling of ranks is 1. In measured data the fastest algorithm
/// changes more quickly with ranks than with bytes.
const BYTES_AXIS_SCALE: f64 = 0.7;

/// The coordinates of a call, as base-2 logarithms.
#[derive(Clone, Copy, Debug)]
struct Position {
    ranks: f64,
    ranks_per_node: f64,
    /// Scaled by [`BYTES_AXIS_SCALE`].
    bytes: f64,
}

impl Position {
    fn from_call(call: &Call) -> Self {
        Self {
            ranks: libm::log2(call.ranks.into()),
            ranks_per_node: libm::log2(call.ranks_per_node.into()),
            bytes: BYTES_AXIS_SCALE * libm::log2(call.bytes.max(1) as f64),
        }
    }

    fn compute_distance(self, other: Self) -> f64 {
        let differences =
            [self.ranks - other.ranks, self.ranks_per_node - other.ranks_per_node, self.bytes - other.bytes];
        differences.iter().map(|difference| difference.powi(2)).sum::<f64>().sqrt()
    }
}

/// One result of [`NearestCallIndex::find_nearest`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Neighbour {
    /// The Euclidean distance from the query, in doublings of ranks.
    pub distance: f64,
    /// The index among the calls that the [`NearestCallIndex`] was built from.
    pub index: usize,
}

/// An indexed call.
#[derive(Clone, Copy, Debug)]
struct IndexEntry {
    position: Position,
    index: usize,
}

/// Finds the calls nearest to a query without visiting all of them.
#[derive(Clone, Debug)]
pub(super) struct NearestCallIndex {
    /// One row per combination of ranks and ranks per node, sorted by ranks. Each row is sorted by bytes.
    rows: Vec<Vec<IndexEntry>>,
}

impl NearestCallIndex {
    pub fn new(calls: impl Iterator<Item = Call>) -> Self {
        let sorted = calls.enumerate().sorted_by_key(|(_, call)| (call.ranks, call.ranks_per_node, call.bytes));
        let mut rows = Vec::new();
        for (_, row) in &sorted.chunk_by(|(_, call)| (call.ranks, call.ranks_per_node)) {
            rows.push(row.map(|(index, call)| IndexEntry { position: Position::from_call(&call), index }).collect());
        }
        Self { rows }
    }

    /// Returns the `count` calls nearest to `call`, or all if there are fewer, sorted by distance and then by index.
    pub fn find_nearest(&self, call: &Call, count: usize) -> Vec<Neighbour> {
        let query = Position::from_call(call);
        let get_row_distance = |row: &[IndexEntry]| (row[0].position.ranks - query.ranks).abs();
        let (below, above) = self.rows.split_at(self.rows.partition_point(|row| row[0].position.ranks < query.ranks));
        let rows_by_distance = below.iter().rev().merge_by(above, |a, b| get_row_distance(a) <= get_row_distance(b));

        let mut nearest: Vec<Neighbour> = Vec::new();
        for row in rows_by_distance {
            // The distance along the ranks axis is a lower bound for this row and for all later ones.
            if nearest.get(count - 1).is_some_and(|farthest| farthest.distance < get_row_distance(row)) {
                break;
            }
            let middle = row.partition_point(|entry| entry.position.bytes < query.bytes);
            for entry in &row[middle.saturating_sub(count)..row.len().min(middle + count)] {
                nearest.push(Neighbour { distance: entry.position.compute_distance(query), index: entry.index });
            }
            nearest.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.index.cmp(&b.index)));
            nearest.truncate(count);
        }
        nearest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distance_counts_doublings_with_bytes_scaled() {
        let index = NearestCallIndex::new([Call::new(64, 1024), Call::new(16, 2048)].into_iter());
        let [first, second] = index.find_nearest(&Call::new(16, 1024), 8)[..] else { panic!("two calls are indexed") };
        // One doubling of bytes is 0.7, and two doublings of ranks are 2.
        assert_eq!((first.index, second.index), (1, 0));
        assert!((first.distance - 0.7).abs() < 1e-12 && (second.distance - 2.0).abs() < 1e-12);
    }

    #[test]
    fn nearest_distances_match_exhaustive_search() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw_call = || Call {
            ranks_per_node: 1 << random.u32(0..3),
            ..Call::new(random.u32(2..40), random.u64(0..4) << random.u32(0..12))
        };
        let calls = Vec::from_iter((0..500).map(|_| draw_call()));
        let index = NearestCallIndex::new(calls.iter().copied());
        for query in (0..200).map(|_| draw_call()) {
            let distances =
                calls.iter().map(|call| Position::from_call(call).compute_distance(Position::from_call(&query)));
            let expected = distances.sorted_by(f64::total_cmp).take(8).collect_vec();
            let actual = index.find_nearest(&query, 8).iter().map(|neighbour| neighbour.distance).collect_vec();
            assert_eq!(actual, expected, "{query:?}");
        }
    }
}
