//! The Markdown report: every rule of every decision table.

use std::{collections::BTreeMap, ptr};

use super::{
    Page,
    markup::{format_choices, format_condition, quote_user_text},
    statistics_table::add_statistics_table,
};
use crate::{
    algorithms::Collective,
    emit::MARKER,
    rules::{Rules, Table},
    search::Summary,
};

/// Renders one row for each rule, so that a change of the rules changes few lines.
///
/// `summaries` adds the loss and speedup statistics, which only a tuning run has.
pub fn render_tables(rules: &Rules, summaries: Option<&BTreeMap<Collective, Summary>>) -> Page {
    let mut page = Page::with_title("Decision tables");
    page.add_paragraph(format_args!(
        "{MARKER}. The first matching row decides. `bytes` is the whole vector for bcast, reduce and allreduce, \
         and one rank's block for the others."
    ));
    let provenance_rows = rules.provenance.fields().map(|(key, value)| vec![key.into(), quote_user_text(value)]);
    page.add_table(&["tuned for", ""], provenance_rows);
    if let Some(summaries) = summaries {
        add_statistics_table(&mut page, rules, summaries);
    }
    for (collective, table) in &rules.tables {
        let summary = summaries.and_then(|summaries| summaries.get(collective));
        page.add_heading(collective);
        page.add_table(&["communicator", "size", "algorithm"], format_rule_rows(table, summary));
    }
    page
}

/// Returns a row for each reachable rule: the communicators and the sizes that it decides, and its choices.
pub fn format_rule_rows(table: &Table, summary: Option<&Summary>) -> Vec<Vec<String>> {
    let partition = table.partition();
    let mut rows = Vec::new();
    for (index, rule) in table.rules().iter().enumerate() {
        let regions = partition.iter().filter(|(_, owner)| ptr::eq(*owner, rule)).map(|&(region, _)| region);
        let Some(bounds) = regions.reduce(|a, b| a.hull(&b)) else { continue };
        let (communicators, sizes) = bounds.simplify().split_sizes();
        let mut choices = format_choices(&rule.choices);
        if let Some(ranks) = summary.and_then(|summary| summary.extrapolated_rules.get(&index)) {
            choices += &format!(" (extrapolated above {ranks} ranks)");
        }
        rows.push(vec![format_condition(communicators), format_condition(sizes), choices]);
    }
    rows
}
