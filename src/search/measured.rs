//! Adapts the search space to measured times.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::{
    algorithms::{Call, Choice, Selector},
    measurements::Correction,
    rules::Rules,
    scoring::Space,
};

/// Returns `space` with the measured choices first, so that they win ties.
///
/// Without a platform, only the measured collectives remain, and an unmeasured choice is a candidate only where no
/// measured one is valid.
pub fn restrict_space(space: &Space, correction: &Correction) -> Space {
    let mut space = space.clone();
    for (&collective, candidates) in &mut space.collectives {
        let points = correction.get_points(collective).iter();
        let measured_choices: FxHashSet<Choice> = points.flat_map(|point| point.get_choices()).collect();
        candidates.choices.sort_by_key(|choice| !measured_choices.contains(choice));
        if correction.is_measurements_only() {
            let fallback = candidates.choices.iter().copied().find(|choice| choice.requirements().is_empty());
            candidates.choices.retain(|choice| measured_choices.contains(choice) || Some(*choice) == fallback);
            candidates.excluded.retain(|choice| measured_choices.contains(choice));
            candidates.refine_parameters = false;
        }
    }
    if correction.is_measurements_only() {
        space.collectives.retain(|&collective, _| !correction.get_points(collective).is_empty());
        space.baselines.retain(|(_, rules)| is_measured_everywhere(rules, correction));
        let (correction, unfiltered) = (correction.clone(), space.clone());
        space.candidate_filter = Arc::new(move |choice, call| {
            (unfiltered.candidate_filter)(choice, call)
                && is_supported_by_nearest_point(choice, call, &unfiltered, &correction)
        });
    }
    space
}

/// Returns whether the choice of `rules` has a time at every measured point, so that a speedup over them is known.
fn is_measured_everywhere(rules: &Rules, correction: &Correction) -> bool {
    correction.get_collectives().all(|collective| {
        let mut points = correction.get_points(collective).iter();
        points.all(|point| point.get_choices().contains(&rules.select(collective, &point.call)))
    })
}

/// Returns whether the measured point nearest to `call` has a time for `choice`, or has none for any valid candidate.
fn is_supported_by_nearest_point(choice: Choice, call: &Call, space: &Space, correction: &Correction) -> bool {
    let collective = choice.collective();
    let Some(point) = correction.find_nearest_point(collective, call) else { return true };
    let candidates = &space.collectives[&collective].choices;
    let is_usable = |measured: &Choice| candidates.contains(measured) && space.is_candidate(*measured, call);
    let usable_choices = point.get_choices().filter(is_usable).collect_vec();
    usable_choices.is_empty() || usable_choices.contains(&choice)
}
