//! Selects the choices that pass from the anchor rows to all other rows, by a greedy weighted set cover.

use itertools::Itertools;

use super::surrogate::table::{EntryIndex, EstimateTable};

/// The loss at which a choice no longer covers a cell at all.
const MAX_USEFUL_LOSS: f32 = 0.3;
/// Coverage is `(1 - loss / MAX_USEFUL_LOSS)` to this power, so that it halves at a loss of about 3%.
const COVERAGE_EXPONENT: i32 = 6;
/// The factor applied to a cell's weight once a shortlisted choice is optimal there. It is not 0, because the second
/// best choice may win between the anchor rows.
const COVERED_WEIGHT_FACTOR: f32 = 0.3;

/// A choice that is not on the shortlist yet, and the cells in which it is near the best.
struct CoverageProfile {
    choice_index: usize,
    covered_cells: Vec<CellCoverage>,
}

struct CellCoverage {
    /// An index into the list of all cells of the open rows.
    cell_index: usize,
    /// From 0 at [`MAX_USEFUL_LOSS`] to 1 for the best choice.
    coverage: f32,
}

/// Returns the indices of `length` choices, and of their variants with one parameter unset. Indices may repeat.
///
/// Each step takes the choice that covers the largest uncovered weight. The first step takes a choice without
/// requirements, so that every rule can have a fallback.
pub fn select_shortlist(table: &EstimateTable, length: usize) -> Vec<usize> {
    let list_cells = |row: usize| (0..table.grid.rows[row].column_count).map(move |column| (row, column));
    let cells = table.open_rows().flat_map(list_cells).collect_vec();
    let mut profiles = (0..table.choices.len()).map(|choice| measure_coverage(table, choice, &cells)).collect_vec();
    // Larger rank counts weigh more, because they stand for more of the calls.
    let mut uncovered_weights =
        cells.iter().map(|&(row, _)| (table.grid.rows[row].call.ranks as f32).sqrt()).collect_vec();
    let mut shortlist = Vec::new();
    while shortlist.len() < length {
        // The smallest key wins: first a needed fallback, then the largest covered weight.
        let compute_key = |profile: &CoverageProfile| {
            let is_fallback = shortlist.is_empty() && table.choices[profile.choice_index].requirements().is_empty();
            let covered_weights =
                profile.covered_cells.iter().map(|cell| uncovered_weights[cell.cell_index] * cell.coverage);
            (!is_fallback, -covered_weights.sum::<f32>())
        };
        let keys = profiles.iter().map(compute_key);
        let Some(best_index) = keys.position_min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))) else { break };
        let selected = profiles.remove(best_index);
        for CellCoverage { cell_index, coverage } in selected.covered_cells {
            uncovered_weights[cell_index] *= 1.0 - (1.0 - COVERED_WEIGHT_FACTOR) * coverage;
        }
        shortlist.push(selected.choice_index);
    }
    let simpler_variants = shortlist.iter().flat_map(|&index| list_simpler_variants(table, index)).collect_vec();
    shortlist.extend(simpler_variants);
    shortlist
}

/// Computes the coverage of a choice in each of `cells`, which are (row, column) pairs.
fn measure_coverage(table: &EstimateTable, choice_index: usize, cells: &[(usize, usize)]) -> CoverageProfile {
    let mut covered_cells = Vec::new();
    for (cell_index, &(row, column)) in cells.iter().enumerate() {
        let Some(estimate) = table.estimate(EntryIndex { row, column, choice: choice_index }) else { continue };
        let loss = estimate.seconds / table.best(row)[column].seconds - 1.0;
        let closeness = 1.0 - loss / MAX_USEFUL_LOSS;
        if closeness > 0.0 {
            covered_cells.push(CellCoverage { cell_index, coverage: closeness.powi(COVERAGE_EXPONENT) });
        }
    }
    CoverageProfile { choice_index, covered_cells }
}

/// Returns the indices of the choices that equal a choice with one parameter unset. Where that parameter has no effect,
/// a rule is easier to read without it.
fn list_simpler_variants(table: &EstimateTable, choice_index: usize) -> impl Iterator<Item = usize> {
    let choice = table.choices[choice_index];
    let variants = choice.parameters().filter_map(move |(parameter, _)| choice.with(parameter, 0).ok());
    variants.filter_map(|variant| table.choices.iter().position(|&other| other == variant))
}
