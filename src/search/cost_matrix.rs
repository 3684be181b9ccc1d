//! Turns the estimates of a task into the cost matrix that rules are fitted to.
//!
//! A cost is a time in seconds multiplied by penalties: for the uncertainty of an estimate, for a nearby switch to a
//! slower schedule, for sensitivity to stress, and for each parameter. An incumbent's choice gets a discount.

use super::{
    options::Options,
    robustness::RobustnessPenalties,
    surrogate::{
        table::{EntryIndex, EstimateTable},
        time_estimate::TimeEstimate,
    },
};
use crate::{
    algorithms::{Call, Choice, MAX_ELEMENT_SIZE, Selector},
    fit::{SampleCell, Samples},
};

/// The relative penalty for each parameter that a choice sets. It only breaks ties, in favour of the simpler rule.
const PARAMETER_PENALTY: f32 = 0.0005;
/// The smallest slowdown that counts as a switch of schedules. Smaller steps can be errors of the estimates.
const MIN_CLIFF_FACTOR: f32 = 1.3;

/// Returns the costs for a draft. Its choices are simulated afterwards, so uncertainty is penalised only slightly.
pub fn build_draft_samples(table: &EstimateTable, options: &Options) -> Samples {
    build_samples(table, options, &RobustnessPenalties::default(), |_, estimate| estimate.cautious())
}

/// Returns the costs for the final rules, with all penalties.
pub fn build_final_samples(table: &EstimateTable, penalties: &RobustnessPenalties, options: &Options) -> Samples {
    build_samples(table, options, penalties, |entry, estimate| {
        estimate.wary() * compute_element_size_factor(table, entry, options)
    })
}

/// Returns a cell for each column of each open row that has a candidate. `compute_seconds` gives the time of an entry
/// before the penalties that drafts and final rules share.
fn build_samples(
    table: &EstimateTable,
    options: &Options,
    penalties: &RobustnessPenalties,
    compute_seconds: impl Fn(EntryIndex, TimeEstimate) -> f32,
) -> Samples {
    let grid = &table.grid;
    let compute_cost = |entry: EntryIndex| {
        let Some(estimate) = table.estimate(entry) else { return f32::INFINITY };
        let parameter_penalty = PARAMETER_PENALTY * table.choices[entry.choice].parameters().count() as f32;
        let penalty_factor = 1.0 + penalties.get(entry.column, entry.choice) + parameter_penalty;
        compute_seconds(entry, estimate) * compute_size_cliff_factor(table, entry) * penalty_factor
    };
    let mut cells = Vec::new();
    for row in table.open_rows() {
        for column in 0..grid.rows[row].column_count {
            let mut cell = SampleCell {
                call: grid.build_call(row, column),
                weight: grid.rows[row].weight * grid.columns[column].weight,
                seconds: (0..table.choices.len())
                    .map(|choice| compute_cost(EntryIndex { row, column, choice }))
                    .collect(),
            };
            discount_incumbents(&mut cell, &table.choices, options);
            apply_model_error(&mut cell, &table.choices, options);
            if cell.find_best_time().is_finite() {
                cells.push(cell);
            }
        }
    }
    Samples { choices: table.choices.clone(), cells, size_breakpoints: grid.size_breakpoints.clone() }
}

/// Returns the estimated time of `entry` divided by the best time of its cell, or `None` if it is no candidate there.
fn compute_slowdown(table: &EstimateTable, entry: EntryIndex) -> Option<f32> {
    let best = table.best(entry.row).get(entry.column)?;
    Some(table.estimate(entry)?.seconds / best.seconds)
}

/// Returns the penalty factor for an algorithm that switches to a much slower schedule inside the column of `entry`.
///
/// A column is simulated at one size only. Without the penalty, a rule could extend past the size of the switch.
fn compute_size_cliff_factor(table: &EstimateTable, entry: EntryIndex) -> f32 {
    let (choice, call) = (table.choices[entry.choice], table.grid.build_call(entry.row, entry.column));
    let column = &table.grid.columns[entry.column];
    let mut factor = 1.0f32;
    for (neighbor, edge_bytes) in
        [(entry.column.saturating_sub(1), column.min_bytes), (entry.column + 1, column.max_bytes)]
    {
        let edge_call = Call { bytes: edge_bytes, ..call };
        if let Some(neighbor_slowdown) = compute_slowdown(table, EntryIndex { column: neighbor, ..entry })
            && let Some(own_slowdown) = compute_slowdown(table, entry)
            && neighbor_slowdown / own_slowdown > MIN_CLIFF_FACTOR
            && choice.check(&edge_call).is_ok()
            && choice.resolve_schedule(&edge_call) != choice.resolve_schedule(&call)
        {
            factor = factor.max(neighbor_slowdown / own_slowdown);
        }
    }
    factor
}

/// Returns the penalty factor for a reduction that switches to a much slower schedule with another element size.
///
/// No rule can test the element size, and the search simulates only 4-byte elements. Algorithms switch schedules by the
/// element count, so the same row already shows the switch: at the size where 4-byte elements reach that count. The
/// time there, scaled down if that size is larger, is a lower bound for the other element size.
fn compute_element_size_factor(table: &EstimateTable, entry: EntryIndex, options: &Options) -> f32 {
    let (choice, call) = (table.choices[entry.choice], table.grid.build_call(entry.row, entry.column));
    let collective = choice.collective();
    // A library's own choice is the reference that the other choices must not fall behind.
    let is_builtin = || options.space.incumbent.iter().any(|builtin| builtin.rules.select(collective, &call) == choice);
    let Some(own_estimate) = table.estimate(entry).filter(|_| collective.reduces() && !is_builtin()) else {
        return 1.0;
    };
    let column = &table.grid.columns[entry.column];
    let mut factor = 1.0f32;
    for element_size in (0..=MAX_ELEMENT_SIZE.ilog2()).map(|exponent| 1 << exponent) {
        // A rule covers the whole column, so the edge that lies furthest towards the switch decides.
        let edge_bytes = if element_size > call.element_size { column.min_bytes } else { column.max_bytes };
        let element_count = edge_bytes / u64::from(element_size);
        let variant = Call { bytes: element_count * u64::from(element_size), element_size, ..call };
        if element_size == call.element_size || element_count == 0 || choice.check(&variant).is_err() {
            continue;
        }
        let equal_count_call = Call { bytes: element_count.saturating_mul(call.element_size.into()), ..call };
        let column = table.grid.find_nearest_column(entry.row, equal_count_call.bytes);
        let Some(estimate) = table.estimate(EntryIndex { column, ..entry }) else { continue };
        let size_ratio = (call.bytes as f32 / table.grid.columns[column].bytes as f32).min(1.0);
        let slowdown = estimate.seconds * size_ratio / own_estimate.seconds;
        // The schedule tells a switch apart from a breakpoint of the model, which depends on the bytes alone.
        let four_byte_call = Call { element_size: call.element_size, ..variant };
        if slowdown > MIN_CLIFF_FACTOR
            && choice.check(&four_byte_call).is_ok()
            && choice.resolve_schedule(&variant) != choice.resolve_schedule(&four_byte_call)
        {
            factor = factor.max(slowdown);
        }
    }
    factor
}

/// Scales the cost of each choice other than the library's own, so that the margin which the model's error requires
/// replaces the constant one. Measured times have no such error, so a corrected tuning keeps the constant.
fn apply_model_error(cell: &mut SampleCell, choices: &[Choice], options: &Options) {
    let (Some(builtin), Some(model_error), None, Some(first_choice)) =
        (&options.space.incumbent, &options.space.model_error, &options.correction, choices.first())
    else {
        return;
    };
    let baseline = builtin.rules.select(first_choice.collective(), &cell.call);
    for (cost, &choice) in cell.seconds.iter_mut().zip(choices) {
        if choice != baseline && cost.is_finite() {
            let margin = model_error.compute_margin(baseline, choice, &cell.call);
            *cost *= ((1.0 + margin) / (1.0 + builtin.margin)) as f32;
        }
    }
}

/// Divides the cost of each incumbent's choice by `1 + margin`, so that another choice must gain the margin to replace it. A
/// choice that two incumbents share gets the larger margin.
fn discount_incumbents(cell: &mut SampleCell, choices: &[Choice], options: &Options) {
    let Some(collective) = choices.first().map(Choice::collective) else { return };
    let mut margins = vec![0.0f64; choices.len()];
    for incumbent in options.list_incumbents(collective) {
        let incumbent_choice = incumbent.rules.select(collective, &cell.call);
        if let Some(index) = choices.iter().position(|&choice| choice == incumbent_choice) {
            margins[index] = margins[index].max(incumbent.margin);
        }
    }
    for (cost, margin) in cell.seconds.iter_mut().zip(margins) {
        *cost /= 1.0 + margin as f32;
    }
}
