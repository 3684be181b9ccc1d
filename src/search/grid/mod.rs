//! The sample grid: the cells that a search task may simulate, as rows of rank counts and columns of sizes.

mod columns;
mod requirements;
mod rows;

use std::ops::Range;

pub use columns::Column;
use itertools::Itertools;
pub use requirements::GridRequirements;
pub use rows::{RankClass, Row};

use crate::{
    algorithms::{Call, Collective},
    scoring::Ranges,
};

/// The cells of one search task.
#[derive(Clone, Debug)]
pub struct SampleGrid {
    /// Sorted by rank count.
    pub rows: Vec<Row>,
    /// Sorted by size.
    pub columns: Vec<Column>,
    pub size_scaling: SizeScaling,
    /// The sizes in bytes at which a time may change discontinuously.
    pub size_breakpoints: Vec<u64>,
}

/// The measure of size, other than the call's bytes, that the messages of a collective's algorithms may follow.
#[derive(Clone, Copy, Debug)]
pub enum SizeScaling {
    /// `bytes * ranks`: all blocks together.
    TotalBytes,
    /// `bytes / ranks`: one rank's share of the vector.
    BytesPerRank,
}

impl SampleGrid {
    /// Lays out the grid of `collective`. `build_call` returns the call of a rank count, with 0 bytes.
    pub fn new(
        collective: Collective,
        ranges: Ranges,
        requirements: GridRequirements,
        build_call: impl Fn(u32) -> Call,
    ) -> Self {
        let requirements = requirements.limit_size();
        let columns = columns::build_columns(ranges.get_byte_range(collective, 2), &requirements);
        let get_max_bytes = |ranks| ranges.get_byte_range(collective, ranks).max;
        Self {
            rows: rows::build_rows(&requirements, &columns, get_max_bytes, build_call),
            columns,
            size_scaling: if collective.moves_blocks() { SizeScaling::TotalBytes } else { SizeScaling::BytesPerRank },
            size_breakpoints: requirements.size_breakpoints,
        }
    }

    /// Returns the call of a cell.
    pub fn build_call(&self, row: usize, column: usize) -> Call {
        Call { bytes: self.columns[column].bytes, ..self.rows[row].call }
    }

    /// Returns the row and the column whose call is exactly `call`.
    pub fn find_cell(&self, call: &Call) -> Option<(usize, usize)> {
        let row = self.rows.binary_search_by_key(&call.ranks, |row| row.call.ranks).ok()?;
        let column = self.columns.partition_point(|column| column.bytes < call.bytes);
        (column < self.rows[row].column_count && self.build_call(row, column) == *call).then_some((row, column))
    }

    /// Returns the row and the column of the cell that is most similar to `call`. A row of the same rank class is
    /// preferred to a closer row of another class.
    pub fn find_nearest_cell(&self, call: &Call) -> (usize, usize) {
        let classify = |call: &Call| RankClass::classify(call.ranks, call.ranks_per_node);
        let compute_distance = |row: &Row| (classify(&row.call) != classify(call), row.call.ranks.abs_diff(call.ranks));
        let row = self.rows.iter().map(compute_distance).position_min().unwrap_or(0);
        (row, self.find_nearest_column(row, call.bytes))
    }

    /// Returns the column of `row` whose size is closest to `bytes`, and the smaller one in a tie.
    pub fn find_nearest_column(&self, row: usize, bytes: u64) -> usize {
        let columns = &self.columns[..self.rows[row].column_count];
        let upper = columns.partition_point(|column| column.bytes < bytes).min(columns.len() - 1);
        let lower = upper.saturating_sub(1);
        if columns[lower].bytes.abs_diff(bytes) <= columns[upper].bytes.abs_diff(bytes) { lower } else { upper }
    }

    /// Returns `column` and up to `radius` columns on each side of it.
    pub fn list_columns_around(&self, column: usize, radius: usize) -> Range<usize> {
        column.saturating_sub(radius)..self.columns.len().min(column + radius + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluation::NodeOccupancy;

    fn build_grid(breakpoints: Vec<u64>, measured_calls: impl Iterator<Item = Call>) -> SampleGrid {
        let occupancy = NodeOccupancy { ranks_per_node: 1, max_ranks: 20_000, boundaries: vec![48] };
        let mut requirements = GridRequirements::new(&occupancy, Ranges::default(), breakpoints, &[]);
        requirements.add_measured_calls(measured_calls);
        SampleGrid::new(Collective::Bcast, Ranges::default(), requirements, |ranks| Call::new(ranks, 0))
    }

    #[test]
    fn grid_resolves_boundaries_breakpoints_and_measured_calls() {
        let measured_call = Call::new(37, 12_345);
        let grid = build_grid(vec![5000], [measured_call].into_iter());
        for ranks in [2, 48, 49, 20_000] {
            assert!(grid.rows.iter().any(|row| row.call.ranks == ranks), "{ranks}");
        }
        assert!(grid.columns.iter().any(|column| column.max_bytes == 4999));
        assert!(grid.columns.iter().any(|column| column.min_bytes == 5000));
        assert_eq!(grid.find_cell(&measured_call), Some(grid.find_nearest_cell(&measured_call)));
        assert_eq!(grid.find_cell(&Call::new(37, 12_346)), None);
    }

    #[test]
    fn grid_size_is_bounded_for_any_number_of_measured_calls_and_breakpoints() {
        let measured_calls = (1..=10_000).map(|index| Call::new(index + 1, u64::from(index) * 100));
        let grid = build_grid((1..=10_000).map(|index| index * 1000).collect(), measured_calls);
        assert!(grid.rows.len() < 200 && grid.columns.len() < 300, "{} x {}", grid.rows.len(), grid.columns.len());
    }
}
