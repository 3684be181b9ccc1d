//! Chooses the fallbacks that only reductions of wide elements reach.
//!
//! Some algorithms require an element for each rank. With 8 or 16 bytes per element, a call fails that requirement at
//! sizes where the simulated 4-byte elements meet it. The fit has no cell in which such a call reaches the fallback, so
//! it picks one that suits the rule's large sizes, although only the smallest sizes will use it.

use itertools::Itertools;

use crate::{
    algorithms::{Call, Choice, MAX_ELEMENT_SIZE},
    fit::{SampleCell, Samples},
    rules::Rule,
    statistics::compute_weighted_geometric_mean,
};

/// The speedup for which a fallback is replaced. It equals the default margin of `--keep`, so a near tie changes
/// nothing.
const MIN_SPEEDUP: f64 = 1.05;

/// A cell, and the samples whose choices index its costs.
struct SampledCell<'a> {
    samples: &'a Samples,
    cell: &'a SampleCell,
}

/// Replaces the fallback of each rule by the choice with the lowest cost in the cells where wide elements reach it.
///
/// A fallback that 4-byte elements reach in some cell stays, because the fit chose it for those cells.
pub fn choose_fallbacks_for_wide_elements(rules: &mut [Rule], all_samples: &[&Samples]) {
    let all_cells =
        all_samples.iter().flat_map(|&samples| samples.cells.iter().map(move |cell| SampledCell { samples, cell }));
    let mut cells_by_rule =
        all_cells.into_group_map_by(|sampled| rules.iter().position(|rule| rule.when.matches(&sampled.cell.call)));
    for (index, rule) in rules.iter_mut().enumerate() {
        let &[first_choice, fallback] = &rule.choices[..] else { continue };
        let mut cells = cells_by_rule.remove(&Some(index)).unwrap_or_default();
        if cells.iter().any(|sampled| first_choice.check(&sampled.cell.call).is_err()) {
            continue;
        }
        cells.retain(|sampled| {
            first_choice.check(&Call { element_size: MAX_ELEMENT_SIZE, ..sampled.cell.call }).is_err()
        });
        if let Some(better_fallback) = find_better_fallback(fallback, &cells) {
            rule.choices[1] = better_fallback;
        }
    }
}

/// Returns the choice with the lowest mean cost over `cells`, if it beats `fallback` by [`MIN_SPEEDUP`]. It has no
/// requirement that `fallback` lacks, and does not call its own collective, so that the table stays valid.
fn find_better_fallback(fallback: Choice, cells: &[SampledCell]) -> Option<Choice> {
    let is_eligible = |choice: &Choice| {
        choice.requirements().iter().all(|requirement| fallback.requirements().contains(requirement))
            && !choice.nested().contains(&choice.collective())
    };
    let eligible_choices = cells.first()?.samples.choices.iter().copied().filter(is_eligible);
    let costs = eligible_choices.filter_map(|choice| Some((choice, compute_mean_cost(choice, cells)?)));
    let (best_choice, best_cost) = costs.min_by(|(_, a), (_, b)| a.total_cmp(b))?;
    compute_mean_cost(fallback, cells).is_none_or(|cost| cost > best_cost * MIN_SPEEDUP).then_some(best_choice)
}

/// Returns the weighted geometric mean of the cost of `choice`, or `None` unless it is a candidate in all `cells`.
fn compute_mean_cost(choice: Choice, cells: &[SampledCell]) -> Option<f64> {
    let mut weighted_costs = Vec::new();
    for SampledCell { samples, cell } in cells {
        let index = samples.choices.iter().position(|&other| other == choice)?;
        weighted_costs.push((f64::from(cell.seconds[index]), f64::from(cell.weight)));
    }
    compute_weighted_geometric_mean(weighted_costs).filter(|cost| cost.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{algorithms::Collective, rules::Condition};

    /// Returns the fallback of the rule `[ring, rab]` after the pass, on 64 ranks with a cell at each of `sizes`.
    fn choose_fallback(sizes: &[u64]) -> String {
        let choices = ["ring", "rab", "rdb"].map(|name| Choice::parse(Collective::Allreduce, name).unwrap());
        let build_cell = |&bytes: &u64| {
            let seconds = if bytes < 1024 { vec![1.0, 4.0, 2.0] } else { vec![1.0, 2.0, 400.0] };
            SampleCell { call: Call::new(64, bytes), weight: 1.0, seconds }
        };
        let samples = Samples {
            choices: choices.to_vec(),
            cells: sizes.iter().map(build_cell).collect(),
            size_breakpoints: vec![],
        };
        let mut rules = [Rule { when: Condition::default(), choices: choices[..2].to_vec() }];
        choose_fallbacks_for_wide_elements(&mut rules, &[&samples]);
        rules[0].choices[1].to_string()
    }

    #[test]
    fn fallback_is_chosen_for_the_sizes_where_wide_elements_reach_it() {
        // 512 bytes hold 128 floats, but only 32 elements of 16 bytes. Only that cell counts, and `rdb` wins it.
        assert_eq!(choose_fallback(&[512, 1 << 20]), "rdb");
    }

    #[test]
    fn fallback_stays_if_no_element_size_or_every_element_size_reaches_it() {
        assert_eq!(choose_fallback(&[1024, 1 << 20]), "rab");
        assert_eq!(choose_fallback(&[128, 512, 1 << 20]), "rab");
    }
}
