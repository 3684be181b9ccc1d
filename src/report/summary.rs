//! The summary that a tuning run prints, limited to about two screens.

use std::{cmp::Reverse, collections::BTreeSet};

use itertools::Itertools;

use super::{
    Page,
    markup::{NO_BREAK_SPACE, format_code, quote_user_text},
    statistics_table::add_statistics_table,
    tables::format_rule_rows,
};
use crate::{
    algorithms::{Call, Choice, Collective, Requirement},
    rules::{Rule, Table},
    search::{Summary, Tuning},
    units::Bytes,
};

/// The rows that all decision tables share equally. A table with more rules than its share is abridged.
const MAX_RULE_ROWS: usize = 70;
/// The number of rank counts at which an abridged table is shown.
const ABRIDGED_ROW_COUNT: usize = 3;

/// Renders the decision tables, the placement, and then the statistics, which thus stay visible in a terminal.
pub fn render_summary(Tuning { rules, summaries, .. }: &Tuning) -> Page {
    let (mut complete_rows, mut abridged_rows) = (Vec::new(), Vec::new());
    for (&collective, summary) in summaries {
        let table = &rules.tables[&collective];
        if table.rules().len() <= MAX_RULE_ROWS / summaries.len() {
            complete_rows.extend(prepend_label(collective, format_rule_rows(table, Some(summary))));
        } else {
            abridged_rows.extend(prepend_label(collective, format_abridged_rows(table, summary)));
        }
    }
    let mut page = Page::default();
    page.add_table(&["collective", "communicator", "size", "algorithm"], complete_rows);
    if !abridged_rows.is_empty() {
        page.add_table(&["collective", "ranks", "algorithms, from small sizes to large"], abridged_rows);
        page.add_paragraph(
            "These tables are abridged to a few rank counts. The `.yaml` and `.md` outputs hold every rule.",
        );
    }
    let untuned = rules.tables.keys().filter(|collective| !summaries.contains_key(collective)).join(", ");
    if !untuned.is_empty() {
        page.add_paragraph(format_args!("Copied from `--keep` without tuning: {untuned}."));
    }
    if let Some(extrapolated) = &rules.provenance.extrapolated {
        // `--keep` can carry this text over from a user's file.
        page.add_paragraph(format_args!("Extrapolated from fewer ranks: {}.", quote_user_text(extrapolated)));
    }
    if let Some(placement) = &rules.provenance.placement {
        page.add_paragraph(format_args!("Placement: {}.", quote_user_text(placement)));
    }
    add_statistics_table(&mut page, rules, summaries);
    page
}

/// Adds a first column that names `collective` in the first row only.
fn prepend_label(collective: Collective, mut rows: Vec<Vec<String>>) -> Vec<Vec<String>> {
    for (index, row) in rows.iter_mut().enumerate() {
        row.insert(0, if index == 0 { collective.to_string() } else { String::new() });
    }
    rows
}

/// Formats the table at a few of the sampled rank counts, at the full node occupancy and for a commutative operation.
fn format_abridged_rows(table: &Table, summary: &Summary) -> Vec<Vec<String>> {
    let all_calls = summary.samples.iter().flat_map(|samples| &samples.cells).map(|cell| cell.call);
    let mut calls = all_calls.filter(|call| call.commutative).collect_vec();
    calls.sort_by_key(|call| (call.ranks, Reverse(call.ranks_per_node)));
    calls.dedup_by_key(|call| call.ranks);
    let last_index = calls.len().saturating_sub(1);
    let indices = (1..=ABRIDGED_ROW_COUNT).map(|step| step * last_index / ABRIDGED_ROW_COUNT).dedup();
    let selected_calls = indices.filter_map(|index| calls.get(index));
    selected_calls.map(|&call| vec![call.ranks.to_string(), format_algorithms_by_size(table, call)]).collect()
}

/// Formats the algorithms for all sizes of `call`, as in `bruck < 256 B, ring`. Omitting parameters merges many rules.
fn format_algorithms_by_size(table: &Table, call: Call) -> String {
    let select_name = |bytes| table.select(&Call { bytes, ..call }).algorithm().name;
    let mut parts = Vec::new();
    for bytes in list_size_thresholds(table, &call) {
        if bytes > 0 && select_name(bytes - 1) != select_name(bytes) {
            let part = format!("{} < {}", format_code(select_name(bytes - 1)), Bytes(bytes).format_rounded());
            parts.push(part.replace(' ', NO_BREAK_SPACE));
        }
    }
    parts.push(format_code(select_name(u64::MAX)));
    parts.join(", ")
}

/// Returns the sizes in bytes at which a condition or a requirement changes its value, for the ranks of `call`.
fn list_size_thresholds(table: &Table, call: &Call) -> BTreeSet<u64> {
    let ranks = u64::from(call.ranks);
    let mut thresholds = BTreeSet::new();
    for Rule { when, choices } in table.rules() {
        thresholds.extend(when.compute_byte_range(call.ranks).thresholds());
        for requirement in choices.iter().flat_map(Choice::requirements) {
            thresholds.extend(match *requirement {
                Requirement::ElementPerRank => Some(ranks * u64::from(call.element_size)),
                Requirement::Scratch { ranks_power, max_bytes } => {
                    Some(max_bytes / ranks.saturating_pow(ranks_power) + 1)
                }
                _ => None,
            });
        }
    }
    thresholds
}
