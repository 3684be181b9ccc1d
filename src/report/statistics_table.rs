//! The table of losses and speedups that ends the summary and starts the Markdown report.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Page;
use crate::{
    algorithms::Collective,
    rules::Rules,
    search::Summary,
    units::{Factor, Percent},
};

/// Adds one row for each tuned collective, and a note on the collectives that exceed `--max-loss`.
pub fn add_statistics_table(page: &mut Page, rules: &Rules, summaries: &BTreeMap<Collective, Summary>) {
    let all_speedups = summaries.values().flat_map(|summary| &summary.holdout_statistics.speedups);
    let baseline_names = all_speedups.map(|(name, _)| name.as_str()).unique().collect_vec();
    let mut header = ["collective", "rules", "fitted loss", "held-out loss", "worst"].map(String::from).to_vec();
    header.extend(baseline_names.iter().map(|name| format!("vs {name}")));
    header.extend(["cells", "estimated", "to ranks"].map(String::from));

    let mut rows = Vec::new();
    for (collective, summary) in summaries {
        let held_out = &summary.holdout_statistics;
        let losses = [summary.fitted_loss.mean, held_out.loss.mean, held_out.max_loss];
        let mut row = vec![collective.to_string(), rules.tables[collective].rules().len().to_string()];
        row.extend(losses.map(|loss| Percent(loss).to_string()));
        row.extend(baseline_names.iter().map(|name| format_speedup(summary, name).unwrap_or_default()));
        row.extend([
            held_out.cell_count.to_string(),
            held_out.estimated_cell_count.to_string(),
            held_out.max_ranks.to_string(),
        ]);
        rows.push(row);
    }
    page.add_table(&header, rows);
    page.add_paragraph(
        "Held-out values come from a small sample of cells and candidates; `coll-tune score` takes more of both.",
    );

    let above_goal = summaries.iter().filter(|(_, summary)| !summary.meets_goal).map(|(name, _)| name).join(", ");
    if !above_goal.is_empty() {
        page.add_paragraph(format_args!(
            "The fitted loss exceeds `--max-loss` for {above_goal}: too few rules or conditions are allowed."
        ));
    }
}

/// Formats the held-out speedup over a baseline. `None` if the baseline was not timed for this collective.
pub fn format_speedup(summary: &Summary, baseline_name: &str) -> Option<String> {
    let &(_, speedup) = summary.holdout_statistics.speedups.iter().find(|(name, _)| name == baseline_name)?;
    Some(Factor(speedup).to_string())
}
