//! The `tuned_for` fields of the rules. The MPI runtime enforces the range that they state, so it must hold for every
//! table in the file.

use itertools::Itertools;

use super::{error::Error, options::Options, tuning::Tuning};
use crate::{
    algorithms::{Call, Collective},
    evaluation::Progress,
    platform::Cluster,
    rules::{Interval, Provenance, Rules, TunedPlacement, TunedRange},
    targets::TunedBounds,
};

/// Returns the provenance of the rules that `options` will produce, except for the `extrapolated` field.
///
/// `carried_rules` are the kept tables that are not tuned again. With any, the range is the part that both they and the
/// new tables were tuned for.
pub fn build_provenance(
    cluster: &Cluster,
    options: &Options,
    carried_rules: &Rules,
    progress: &dyn Progress,
) -> Result<Provenance, Error> {
    let mut provenance = Provenance {
        platform: options.input_names.platform.clone(),
        model: Some(cluster.model().to_string()),
        settings: options.input_names.settings.clone(),
        target: options.space.target.as_ref().map(|target| target.target.to_string()),
        ..Provenance::default()
    };
    let new_range = compute_tuned_range(cluster, options);
    if carried_rules.tables.is_empty() {
        provenance.set_tuned_range(&new_range, &options.input_names.placement_notes);
        return Ok(provenance);
    }

    let kept_range = carried_rules.provenance.tuned_range();
    // The size range does not constrain a table that cannot test the size.
    let new_bytes = new_range.bytes.filter(|_| options.space.collectives.keys().any(|key| key.selects_by_bytes()));
    let kept_bytes = kept_range.bytes.filter(|_| carried_rules.tables.keys().any(|key| key.selects_by_bytes()));
    let ranks = intersect(new_range.ranks, kept_range.ranks);
    let bytes = intersect(new_bytes, kept_bytes).or(new_range.bytes);
    provenance.set_tuned_range(&TunedRange { ranks, bytes, ..new_range }, &options.input_names.placement_notes);
    if let (Some(new), Some(kept), Some(ranks)) = (new_range.placement, kept_range.placement, ranks)
        && !covers_occupancy(kept, new, ranks)
    {
        let kept_placement = carried_rules.provenance.placement.clone().unwrap_or_default();
        if !covers_occupancy(new, kept, ranks) {
            return Err(Error::KeptPlacementConflict { kept_placement });
        }
        provenance.placement = Some(kept_placement);
    }

    let is_narrowed = |common, own: [Option<Interval>; 2]| own.iter().any(|&own| own.is_some() && own != common);
    if is_narrowed(ranks, [new_range.ranks, kept_range.ranks]) || is_narrowed(bytes, [new_bytes, kept_bytes]) {
        progress.warn(&format!(
            "the tables that --keep carries over were tuned for another range than the new ones, so the rules state \
             the common part ({}); pass the earlier --max-ranks and --max-bytes, or tune all collectives",
            TunedRange { ranks, bytes, placement: None }
        ));
    }
    Ok(provenance)
}

/// Returns the intersection of two ranges, of which `None` sets no limit.
fn intersect(first: Option<Interval>, second: Option<Interval>) -> Option<Interval> {
    first.into_iter().chain(second).reduce(Interval::intersection)
}

/// Returns whether `outer` includes every node occupancy of `inner`, at each communicator size in `ranks`.
fn covers_occupancy(outer: TunedPlacement, inner: TunedPlacement, ranks: Interval) -> bool {
    (ranks.min..=ranks.max).all(|ranks| {
        let inner_occupancy = inner.get_ranks_per_node(ranks as u32);
        outer.get_ranks_per_node(ranks as u32).intersection(inner_occupancy) == inner_occupancy
    })
}

/// Returns the range that all newly tuned tables cover.
fn compute_tuned_range(cluster: &Cluster, options: &Options) -> TunedRange {
    let (mut max_ranks, mut max_bytes) = (cluster.max_ranks(), options.ranges.max_bytes);
    let mut partly_filled_nodes = options.partly_filled_nodes;
    let full_ranks_per_node = cluster.placement().max_ranks_per_node();
    for &collective in options.space.collectives.keys() {
        let bounds = compute_tuned_bounds(collective, cluster, options);
        max_ranks = max_ranks.min(bounds.max_ranks);
        max_bytes = max_bytes.min(bounds.max_bytes);
        if let Some(calls) = list_calls_if_measurements_only(collective, options) {
            partly_filled_nodes &= calls.iter().any(|call| call.ranks_per_node < call.ranks.min(full_ranks_per_node));
        }
    }
    let placement = TunedPlacement::new(cluster.placement().hosts().iter().copied(), partly_filled_nodes);
    TunedRange::new(max_ranks, max_bytes, placement)
}

/// Returns the largest rank count and size for which the table of `collective` rests on simulated or measured times.
pub fn compute_tuned_bounds(collective: Collective, cluster: &Cluster, options: &Options) -> TunedBounds {
    let max_ranks = options.ranges.max_ranks.unwrap_or(u32::MAX).min(cluster.max_ranks());
    let mut bounds = TunedBounds { max_ranks, max_bytes: options.ranges.max_bytes };
    if let Some(calls) = list_calls_if_measurements_only(collective, options) {
        bounds.max_ranks = calls.iter().map(|call| call.ranks).fold(2, u32::max).min(bounds.max_ranks);
        if collective.selects_by_bytes() {
            bounds.max_bytes = calls.iter().map(|call| call.bytes).fold(1, u64::max).min(bounds.max_bytes);
        }
    }
    bounds
}

/// Returns the measured calls of `collective` if the run has no platform, so that nothing is known beyond them.
fn list_calls_if_measurements_only(collective: Collective, options: &Options) -> Option<Vec<Call>> {
    let correction = options.correction.as_ref().filter(|correction| correction.is_measurements_only())?;
    Some(correction.get_points(collective).iter().map(|point| point.call).collect())
}

/// Returns the `extrapolated` field: how many rules of each table rest on extrapolated times.
///
/// Tables that are unchanged from the kept rules retain the text of those, so that their file does not change.
pub fn describe_extrapolation(tuning: &Tuning, options: &Options) -> Option<String> {
    let kept_rules = options.keep.as_ref().map(|keep| &keep.rules);
    let kept_text = kept_rules.and_then(|kept| kept.provenance.extrapolated.as_deref());
    let is_unchanged =
        |kept: &Rules| kept.tables == tuning.rules.tables && kept.provenance.ranks == tuning.rules.provenance.ranks;
    if kept_rules.is_some_and(is_unchanged) {
        return kept_text.map(str::to_owned);
    }
    let mut clauses = Vec::new();
    for (collective, table) in &tuning.rules.tables {
        let suffix = format!(" {collective} rules");
        match tuning.summaries.get(collective) {
            Some(summary) if summary.extrapolated_rules.is_empty() => {}
            Some(summary) => {
                clauses.push(format!("{} of {}{suffix}", summary.extrapolated_rules.len(), table.rules().len()))
            }
            None => {
                let kept_clause = kept_text.and_then(|text| text.split(", ").find(|clause| clause.ends_with(&suffix)));
                clauses.extend(kept_clause.map(str::to_owned));
            }
        }
    }
    (!clauses.is_empty()).then(|| clauses.iter().join(", "))
}
