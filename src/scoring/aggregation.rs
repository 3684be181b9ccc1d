//! Statistics over many scored calls, grouped and aggregated with polars.

use polars::prelude::{
    ChunkAgg, ChunkApply, ChunkCompareIneq, ChunkQuantile, Column, DataFrame, PolarsResult, QuantileMethod,
};

use super::PointScore;
use crate::{
    fit::{BAD_LOSS, Loss},
    statistics::compute_time_ratio,
};

/// Statistics of one group of time ratios.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RatioStatistics {
    /// The number of ratios, which is at least 1.
    pub count: usize,
    /// Their geometric mean.
    pub geometric_mean: f64,
    /// Their 99th percentile by the nearest-rank method.
    pub p99: f64,
    /// The largest ratio.
    pub max: f64,
    /// The fraction of the ratios that exceed `1 + BAD_LOSS`.
    pub bad_share: f64,
}

/// Groups `(group name, ratio)` rows by name, and returns the statistics of each group in order of first appearance.
///
/// Each group is reduced sequentially in the order of its rows, so the result does not depend on the thread count.
pub fn aggregate_ratios<'a>(
    rows: impl IntoIterator<Item = (&'a str, f64)>,
) -> PolarsResult<Vec<(String, RatioStatistics)>> {
    let (names, ratios): (Vec<&str>, Vec<f64>) = rows.into_iter().unzip();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let columns = vec![Column::new("group".into(), names), Column::new("ratio".into(), ratios)];
    let summary = DataFrame::new_infer_height(columns)?.group_by_stable(["group"])?.apply(summarize_group)?;
    let mut groups = Vec::new();
    for (row, name) in summary.column("group")?.str()?.iter().enumerate() {
        let get_value = |column| PolarsResult::Ok(summary.column(column)?.f64()?.get(row).unwrap_or(f64::NAN));
        let statistics = RatioStatistics {
            count: get_value("count")? as usize,
            geometric_mean: libm::exp(get_value("mean_log")?),
            p99: get_value("p99")?,
            max: get_value("max")?,
            bad_share: get_value("bad_share")?,
        };
        groups.push((name.unwrap_or_default().to_owned(), statistics));
    }
    Ok(groups)
}

/// Reduces the rows of one group to a frame with one row.
fn summarize_group(group: DataFrame) -> PolarsResult<DataFrame> {
    let ratios = group.column("ratio")?.f64()?;
    DataFrame::new_infer_height(vec![
        group.column("group")?.head(Some(1)),
        Column::new("count".into(), [ratios.len() as f64]),
        Column::new("mean_log".into(), [ratios.apply_values(libm::log).mean()]),
        Column::new("p99".into(), [ratios.quantile(0.99, QuantileMethod::Equiprobable)?]),
        Column::new("max".into(), [ratios.max()]),
        Column::new("bad_share".into(), [ratios.gt(1.0 + BAD_LOSS).mean()]),
    ])
}

/// The loss of some rules, and their speedups, over a sample of cells. A loss is `t / t_best - 1`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScoreStatistics {
    /// The number of cells.
    pub cell_count: usize,
    /// The number of cells in which some time is an estimate.
    pub estimated_cell_count: usize,
    /// The largest rank count of a cell.
    pub max_ranks: u32,
    /// The mean loss, and the fraction of cells that lose more than [`BAD_LOSS`].
    pub loss: Loss,
    /// The 99th percentile of the loss.
    pub p99_loss: f64,
    /// The largest loss.
    pub max_loss: f64,
    /// For each baseline, its name and the geometric mean of its time divided by the rules' time.
    pub speedups: Vec<(String, f64)>,
}

impl ScoreStatistics {
    /// Aggregates `points`. All statistics are 0 if there is no point.
    pub fn compute<'a>(points: impl IntoIterator<Item = &'a PointScore>) -> Self {
        let points = Vec::from_iter(points);
        let loss_rows = points.iter().map(|point| ("loss", compute_time_ratio(point.seconds, point.best_seconds)));
        let speedup_rows = points.iter().flat_map(|point| {
            let baselines = point.baselines.iter();
            baselines.map(|baseline| (baseline.name.as_str(), compute_time_ratio(baseline.seconds, point.seconds)))
        });
        let invariant = "the frame is built with the columns and types that the aggregation reads";
        let Some((_, losses)) = aggregate_ratios(loss_rows).expect(invariant).pop() else { return Self::default() };
        let speedups = aggregate_ratios(speedup_rows).expect(invariant);
        Self {
            cell_count: losses.count,
            estimated_cell_count: points.iter().filter(|point| !point.is_exact).count(),
            max_ranks: points.iter().map(|point| point.call.ranks).max().unwrap_or(0),
            loss: Loss { mean: losses.geometric_mean - 1.0, bad_share: losses.bad_share },
            p99_loss: losses.p99 - 1.0,
            max_loss: losses.max - 1.0,
            speedups: speedups.into_iter().map(|(name, statistics)| (name, statistics.geometric_mean)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_keep_order_of_first_appearance_and_match_hand_derived_values() {
        let groups = aggregate_ratios([("z", 1.0), ("a", 1.05), ("z", 4.0)]).unwrap();
        assert_eq!([&groups[0].0, &groups[1].0], ["z", "a"]);
        let RatioStatistics { count, geometric_mean, p99, max, bad_share } = groups[0].1;
        assert_eq!((count, p99, max, bad_share), (2, 4.0, 4.0, 0.5));
        assert!((geometric_mean - 2.0).abs() < 1e-12, "{geometric_mean}");
        assert_eq!(groups[1].1.bad_share, 0.0);
    }

    #[test]
    fn p99_of_200_ratios_is_the_198th_smallest() {
        let groups = aggregate_ratios((1..=200).rev().map(|ratio| ("all", f64::from(ratio)))).unwrap();
        assert_eq!(groups[0].1.p99, 198.0);
    }

    #[test]
    fn no_rows_give_no_groups() {
        assert!(aggregate_ratios([]).unwrap().is_empty());
    }
}
