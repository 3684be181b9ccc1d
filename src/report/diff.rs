//! The report of `coll-tune diff`, which `--check` also prints.

use itertools::Itertools;

use super::{
    Page,
    explain::add_traffic_table,
    markup::{
        ESTIMATE_NOTE, format_call, format_choices, format_condition, format_count, format_time, mark_estimate,
        quote_user_text,
    },
};
use crate::{
    analysis::{ChangedRegion, LargestChange, RulesDiff, TimedCall},
    rules::Provenance,
    units::Factor,
};

/// A smaller speedup or slowdown counts as no change, because it would be printed as `1.00x`.
const MIN_REPORTED_FACTOR: f64 = 1.005;
/// A slowdown ranks like a speedup of its factor to this power, since regressions matter more to a reviewer.
const SLOWDOWN_EXPONENT: i32 = 4;

/// Renders the totals, the changes in provenance, and the `max_regions` most important regions of each collective.
pub fn render_diff(diff: &RulesDiff, old: &Provenance, new: &Provenance, max_regions: usize) -> Page {
    let mut page = Page::default();
    page.add_paragraph(describe_totals(&diff.regions));
    page.add_table(&["tuned for", "old", "new"], format_provenance_changes(old, new));
    if let Some(LargestChange { call, old, new }) = &diff.largest_change {
        let collective = old.choice.collective();
        page.add_paragraph(format_args!("The largest change is in {collective} on {}:", format_call(collective, call)));
        add_traffic_table(&mut page, [("old", old), ("new", new)]);
    }
    for regions in diff.regions.chunk_by(|a, b| a.collective == b.collective) {
        let mut listed = regions.iter().collect_vec();
        listed.sort_by(|a, b| compute_importance(b).total_cmp(&compute_importance(a)));
        let omitted = listed.split_off(max_regions.min(listed.len()));
        listed.sort_by_key(|region| region.condition);

        page.add_heading(regions[0].collective);
        page.add_table(&["calls", "old", "new", "mean change", "largest change"], listed.into_iter().map(format_row));
        if !omitted.is_empty() {
            page.add_paragraph(format_args!(
                "And {}: {}. `coll-tune diff --top {}` lists all.",
                format_count(omitted.len(), "more region"),
                format_effect_counts(omitted),
                regions.len()
            ));
        }
    }
    if diff.regions.iter().any(ChangedRegion::is_estimated) {
        page.add_paragraph(ESTIMATE_NOTE);
    }
    page
}

/// What the new rules do to the mean time of a region.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Effect {
    #[strum(to_string = "faster")]
    Faster,
    #[strum(to_string = "SLOWER")]
    Slower,
    #[strum(to_string = "as fast")]
    Unchanged,
    #[strum(to_string = "beyond this platform")]
    BeyondPlatform,
}

fn classify_effect(region: &ChangedRegion) -> Effect {
    match region.mean_speedup {
        Some(speedup) if speedup >= MIN_REPORTED_FACTOR => Effect::Faster,
        Some(speedup) if speedup.recip() >= MIN_REPORTED_FACTOR => Effect::Slower,
        Some(_) => Effect::Unchanged,
        None => Effect::BeyondPlatform,
    }
}

fn compute_importance(region: &ChangedRegion) -> f64 {
    region.mean_speedup.map_or(0.0, |speedup| speedup.max(speedup.powi(-SLOWDOWN_EXPONENT)))
}

fn describe_totals(regions: &[ChangedRegion]) -> String {
    if regions.is_empty() {
        return "No decision changed.".into();
    }
    format!(
        "Decisions changed in {} of {}: {}. Old and new rules are timed on the same platform.",
        format_count(regions.len(), "region"),
        format_count(regions.iter().map(|region| region.collective).dedup().count(), "collective"),
        format_effect_counts(regions),
    )
}

/// Formats the number of regions with each effect, as in `3 faster, 1 SLOWER`.
fn format_effect_counts<'a>(regions: impl IntoIterator<Item = &'a ChangedRegion>) -> String {
    let counts = regions.into_iter().map(classify_effect).sorted().dedup_with_count();
    counts.map(|(count, effect)| format!("{count} {effect}")).join(", ")
}

/// Returns a row for each field whose value differs.
fn format_provenance_changes(old: &Provenance, new: &Provenance) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for key in old.fields().chain(new.fields()).map(|(key, _)| key).unique() {
        let [old_value, new_value] = [old, new].map(|provenance| {
            let field = provenance.fields().find(|&(name, _)| name == key);
            field.map(|(_, value)| quote_user_text(value)).unwrap_or_default()
        });
        if old_value != new_value {
            rows.push(vec![key.to_owned(), old_value, new_value]);
        }
    }
    rows
}

fn format_row(region: &ChangedRegion) -> Vec<String> {
    let effect = classify_effect(region);
    let mean_change = match region.mean_speedup {
        Some(speedup) if effect != Effect::Unchanged => {
            format!("{} {effect}", mark_estimate(Factor(speedup.max(speedup.recip())), !region.is_estimated()))
        }
        _ => effect.to_string(),
    };
    let largest_change = region.find_extreme_sample().map(|TimedCall { call, old, new }| {
        format!("{} to {} on {}", format_time(old), format_time(new), format_call(region.collective, &call))
    });
    vec![
        format_condition(region.condition.simplify()),
        format_choices(&region.old_choices),
        format_choices(&region.new_choices),
        mean_change,
        largest_change.unwrap_or_default(),
    ]
}
