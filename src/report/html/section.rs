//! The data from which `collective.html.tera` renders the section on one collective.

use polars::error::PolarsResult;
use serde::Serialize;

use super::{
    curves::{LossChart, TimeChart},
    legend::Legend,
    map::MapChart,
    tooltip::format_tooltip_data,
};
use crate::{
    algorithms::{Choice, Collective},
    analysis::DecisionMap,
    report::statistics_table::format_speedup,
    rules::Table,
    search::{Summary, Tuning},
    units::Percent,
};

/// The template's context for one collective. Losses and speedups are already formatted.
#[derive(Serialize)]
pub struct Section<'a> {
    name: &'static str,
    /// False for the barrier.
    has_sizes: bool,
    is_reduction: bool,
    ranks_per_node: u32,
    fitted_loss: String,
    held_out_loss: String,
    max_loss: String,
    meets_goal: bool,
    held_out_cell_count: usize,
    held_out_estimated_cell_count: usize,
    held_out_max_ranks: u32,
    baselines: Vec<BaselineSpeedup<'a>>,
    rules: Vec<RuleItem>,
    legend: Legend,
    map: MapChart,
    /// JSON for the page's script.
    tooltip_data: String,
    time_chart: TimeChart,
    loss_chart: LossChart,
}

#[derive(Serialize)]
struct BaselineSpeedup<'a> {
    name: &'a str,
    /// `None` if the baseline was not timed on the held-out cells.
    speedup: Option<String>,
}

/// One item in the list of rules beside the map.
#[derive(Serialize)]
struct RuleItem {
    /// `None` for the last rule, which matches every call.
    condition: Option<String>,
    choices: Vec<ChoiceLabel>,
    /// The largest rank count at which the rule's choice was simulated, if the rule also covers larger ones.
    extrapolated_above_ranks: Option<u32>,
}

#[derive(Serialize)]
struct ChoiceLabel {
    name: String,
    shade: usize,
}

impl<'a> Section<'a> {
    /// Draws the charts of `map` with at most `max_rows` rank counts.
    pub fn new(tuning: &'a Tuning, map: &DecisionMap, max_rows: usize) -> PolarsResult<Self> {
        let collective = map.collective;
        let (table, summary) = (&tuning.rules.tables[&collective], &tuning.summaries[&collective]);
        let rows = map.select_rows(max_rows);
        let legend = Legend::new(&rows)?;
        let has_sizes = collective != Collective::Barrier;
        let time_chart = match has_sizes {
            // Each rank count adds a curve for every algorithm, so this chart takes half as many as the map.
            true => TimeChart::over_sizes(collective, &map.select_rows(max_rows / 2), &legend),
            false => TimeChart::over_ranks(&rows, &legend),
        };
        let baselines =
            tuning.baselines.iter().map(|(name, _)| BaselineSpeedup { name, speedup: format_speedup(summary, name) });
        let held_out = &summary.holdout_statistics;
        Ok(Self {
            name: collective.name(),
            has_sizes,
            is_reduction: collective.reduces(),
            ranks_per_node: rows.iter().map(|row| row.get_first_call().ranks_per_node).max().unwrap_or(1),
            fitted_loss: Percent(summary.fitted_loss.mean).to_string(),
            held_out_loss: Percent(held_out.loss.mean).to_string(),
            max_loss: Percent(held_out.max_loss).to_string(),
            meets_goal: summary.meets_goal,
            held_out_cell_count: held_out.cell_count,
            held_out_estimated_cell_count: held_out.estimated_cell_count,
            held_out_max_ranks: held_out.max_ranks,
            baselines: baselines.collect(),
            rules: list_rules(table, summary, &legend),
            map: MapChart::new(collective, table, &rows, &legend),
            tooltip_data: format_tooltip_data(&rows, &legend),
            time_chart,
            loss_chart: LossChart::new(summary),
            legend,
        })
    }
}

fn list_rules(table: &Table, summary: &Summary, legend: &Legend) -> Vec<RuleItem> {
    let create_label = |&choice: &Choice| ChoiceLabel { name: choice.to_string(), shade: legend.get_shade(choice) };
    let items = table.rules().iter().enumerate().map(|(index, rule)| RuleItem {
        condition: (!rule.when.is_always()).then(|| rule.when.to_string()),
        choices: rule.choices.iter().map(create_label).collect(),
        extrapolated_above_ranks: summary.extrapolated_rules.get(&index).copied(),
    });
    items.collect()
}
