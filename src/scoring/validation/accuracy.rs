//! Aggregates the results of a validation with polars.

use polars::prelude::{ChunkAgg, ChunkQuantile, Column, DataFrame, PolarsResult};

use super::cell::{PairCounts, ValidationResult};
use crate::algorithms::Collective;

/// The accuracy of the simulator over a set of cells. A loss is `t / t_best - 1` in measured times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accuracy {
    pub cell_count: usize,
    /// The number of cells in which a predicted time is an estimate.
    pub estimated_cell_count: usize,
    /// The geometric mean loss of the simulator's choices.
    pub mean_loss: f64,
    pub max_loss: f64,
    /// The geometric mean loss of the library's own selection, over the cells in which it was measured.
    pub default_loss: Option<f64>,
    /// Of the pairs of algorithms in a cell that are not a tie, the fraction that is predicted in the measured order.
    pub concordant_pair_fraction: Option<f64>,
    /// The median of `max(measured, predicted) / min(measured, predicted) - 1` over all predicted times.
    pub median_time_error: f64,
}

/// The accuracy for each collective, and over all cells.
#[derive(Clone, Debug, PartialEq)]
pub struct AccuracySummary {
    /// In the order in which the collectives first appear in the results.
    pub by_collective: Vec<(Collective, Accuracy)>,
    pub overall: Accuracy,
}

impl AccuracySummary {
    /// Aggregates `results`. Returns `None` if there are none.
    pub fn compute(results: &[ValidationResult]) -> Option<Self> {
        let invariant = "the frame is built with the columns and types that the aggregation reads";
        (!results.is_empty()).then(|| Self::aggregate(results).expect(invariant))
    }

    fn aggregate(results: &[ValidationResult]) -> PolarsResult<Self> {
        let frame = build_frame(results)?;
        // Each group is reduced sequentially in the order of its rows, so the thread count has no effect.
        let groups = frame.group_by_stable(["collective"])?.apply(|group| {
            let mut summary = summarize_rows(&group)?;
            summary.with_column(group.column("collective")?.head(Some(1)))?;
            Ok(summary)
        })?;
        let mut by_collective = Vec::new();
        for (row, name) in groups.column("collective")?.str()?.iter().enumerate() {
            let collective = name.and_then(|name| name.parse().ok()).expect("the column holds names of collectives");
            by_collective.push((collective, read_accuracy(&groups, row)?));
        }
        Ok(Self { by_collective, overall: read_accuracy(&summarize_rows(&frame)?, 0)? })
    }
}

/// Builds a frame with one row per prediction. The columns that describe a whole cell are null except in the cell's
/// first row, and polars skips nulls when it aggregates. Ratios are stored as logarithms.
fn build_frame(results: &[ValidationResult]) -> PolarsResult<DataFrame> {
    let (mut collectives, mut log_time_errors) = (Vec::new(), Vec::new());
    let (mut log_losses, mut log_default_losses) = (Vec::new(), Vec::new());
    let (mut pairs, mut concordant_pairs) = (Vec::new(), Vec::new());
    let mut estimated_cells = Vec::new();
    for result in results {
        for (index, prediction) in result.predictions.iter().enumerate() {
            collectives.push(result.key.collective.name());
            log_time_errors.push(libm::log(prediction.predicted_seconds / prediction.measured.seconds).abs());
            let cell = (index == 0).then_some(result);
            log_losses.push(cell.map(|cell| libm::log1p(cell.compute_loss())));
            log_default_losses.push(cell.and_then(ValidationResult::compute_default_loss).map(libm::log1p));
            estimated_cells.push(cell.map(|cell| f64::from(cell.is_estimated())));
            let counts = cell.map(|cell| PairCounts::count(&cell.predictions));
            pairs.push(counts.map(|counts| counts.total as f64));
            concordant_pairs.push(counts.map(|counts| counts.concordant as f64));
        }
    }
    DataFrame::new_infer_height(vec![
        Column::new("collective".into(), collectives),
        Column::new("log_time_error".into(), log_time_errors),
        Column::new("log_loss".into(), log_losses),
        Column::new("log_default_loss".into(), log_default_losses),
        Column::new("estimated_cells".into(), estimated_cells),
        Column::new("pairs".into(), pairs),
        Column::new("concordant_pairs".into(), concordant_pairs),
    ])
}

/// Reduces rows of [`build_frame`] to a frame with one row.
fn summarize_rows(rows: &DataFrame) -> PolarsResult<DataFrame> {
    let get_values = |name| rows.column(name)?.f64();
    let log_losses = get_values("log_loss")?;
    DataFrame::new_infer_height(vec![
        Column::new("cell_count".into(), [(log_losses.len() - log_losses.null_count()) as f64]),
        Column::new("estimated_cell_count".into(), [get_values("estimated_cells")?.sum()]),
        Column::new("mean_log_loss".into(), [log_losses.mean()]),
        Column::new("max_log_loss".into(), [log_losses.max()]),
        Column::new("mean_log_default_loss".into(), [get_values("log_default_loss")?.mean()]),
        Column::new("pairs".into(), [get_values("pairs")?.sum()]),
        Column::new("concordant_pairs".into(), [get_values("concordant_pairs")?.sum()]),
        Column::new("median_log_time_error".into(), [get_values("log_time_error")?.median()]),
    ])
}

/// Converts one row of [`summarize_rows`] from logarithms to losses.
fn read_accuracy(summary: &DataFrame, row: usize) -> PolarsResult<Accuracy> {
    let get_optional = |name| PolarsResult::Ok(summary.column(name)?.f64()?.get(row));
    let get_required = |name| PolarsResult::Ok(get_optional(name)?.expect("each group has at least one cell"));
    let pair_count = get_required("pairs")?;
    Ok(Accuracy {
        cell_count: get_required("cell_count")? as usize,
        estimated_cell_count: get_required("estimated_cell_count")? as usize,
        mean_loss: libm::expm1(get_required("mean_log_loss")?),
        max_loss: libm::expm1(get_required("max_log_loss")?),
        default_loss: get_optional("mean_log_default_loss")?.map(libm::expm1),
        concordant_pair_fraction: (pair_count > 0.0).then_some(get_required("concordant_pairs")? / pair_count),
        median_time_error: libm::expm1(get_required("median_log_time_error")?),
    })
}
