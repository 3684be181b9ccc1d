//! Assigns colours to the algorithms of one collective.

use polars::prelude::{ChunkAgg, Column, DataFrame, PolarsResult, SortMultipleOptions};
use serde::Serialize;

use crate::{algorithms::Choice, analysis::MapRow};

/// The shade of an algorithm that is not in the legend. The style sheet has no colour for it, so it is grey.
const UNLISTED_SHADE: usize = u8::MAX as usize;

/// The algorithms of a map, sorted by the number of tiles in which they are fastest.
///
/// An algorithm's index is its shade. The style sheet gives the lowest shades the most distinct colours.
#[derive(Serialize)]
pub struct Legend(Vec<LegendEntry>);

#[derive(Serialize)]
struct LegendEntry {
    name: String,
    win_count: u32,
}

impl Legend {
    /// Counts each algorithm's wins in `rows`. Ties in the count are ordered by name.
    pub fn new(rows: &[&MapRow]) -> PolarsResult<Self> {
        let rankings = rows.iter().flat_map(|row| &row.tiles).flat_map(|tile| tile.ranking.iter().enumerate());
        let (names, wins): (Vec<&str>, Vec<u32>) =
            rankings.map(|(index, time)| (time.choice.algorithm().name, u32::from(index == 0))).unzip();
        let columns = vec![Column::new("algorithm".into(), names), Column::new("wins".into(), wins)];
        let totals = DataFrame::new_infer_height(columns)?
            .group_by_stable(["algorithm"])?
            .apply(sum_wins)?
            .sort(["wins", "algorithm"], SortMultipleOptions::new().with_order_descending_multi([true, false]))?;
        let names = totals.column("algorithm")?.str()?.iter().flatten();
        let entries = names.zip(totals.column("wins")?.u32()?.into_no_null_iter());
        Ok(Self(entries.map(|(name, win_count)| LegendEntry { name: name.to_owned(), win_count }).collect()))
    }

    /// Returns the shade of the algorithm of `choice`.
    pub fn get_shade(&self, choice: Choice) -> usize {
        self.0.iter().position(|entry| entry.name == choice.algorithm().name).unwrap_or(UNLISTED_SHADE)
    }
}

/// Reduces the rows of one algorithm to a frame with one row.
fn sum_wins(group: DataFrame) -> PolarsResult<DataFrame> {
    let win_count = group.column("wins")?.u32()?.sum();
    DataFrame::new_infer_height(vec![group.column("algorithm")?.head(Some(1)), Column::new("wins".into(), [win_count])])
}
