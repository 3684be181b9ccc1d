//! Reduces all pairs of a choice and a fallback to the few options among which the partition chooses.
//!
//! The cells are covered with overlapping *tiles* of several sizes. Each tile nominates its cheapest candidate, and a
//! greedy pass selects the nominees that together serve all tiles best. Cells and choices are identified by their
//! indices in [`Samples`].

use itertools::Itertools;

use super::{
    cost_matrix::{CostMatrix, GuardedCandidate},
    partition::{OPTION_COUNT, OptionCosts},
    samples::{SampleCell, Samples, find_rule_index},
};
use crate::{
    algorithms::Choice,
    rules::{Property, Rule},
};

/// The sizes of tiles, in (octaves of ranks, octaves of bytes). Large tiles nominate the compromises that short tables
/// need, and the last size covers all cells.
const TILE_OCTAVES: [(u32, u32); 5] = [(1, 1), (1, 4), (3, 2), (4, 8), (64, 64)];

/// The number of guarded choices per tile for which the best fallback is searched.
const GUARDED_PER_TILE: usize = 2;

/// A rule keeps its guard only if that lowers its mean loss by more than this: a tenth of the default goal.
const MIN_GUARD_GAIN: f32 = 0.001;

/// The options of the partition problem.
pub struct Shortlist {
    /// At most [`OPTION_COUNT`].
    pub candidates: Vec<GuardedCandidate>,
    /// Per cell, the cost of each candidate. Unused options cost infinity.
    pub costs: Vec<OptionCosts>,
}

impl Shortlist {
    /// Builds the shortlist from the choices that need no guard, of which there must be one, and those that do.
    pub fn new(samples: &Samples, unguarded: &[usize], guarded: &[usize]) -> Self {
        let matrix = CostMatrix::new(samples);
        let tiles = build_tiles(&samples.cells);
        let nominees =
            tiles.iter().map(|tile| find_best_candidate(&matrix, tile, unguarded, guarded)).unique().collect_vec();
        let candidates = select_greedily(&matrix, nominees, &tiles);
        let mut costs = vec![[f32::INFINITY; OPTION_COUNT]; samples.cells.len()];
        for (cell, cell_costs) in costs.iter_mut().enumerate() {
            for (cost, &candidate) in cell_costs.iter_mut().zip(&candidates) {
                *cost = matrix.get_cost(candidate, cell);
            }
        }
        Self { candidates, costs }
    }
}

/// Returns the cells of each tile. Powers of two and uniform nodes favour other algorithms than neighbouring rank
/// counts do, so those cells of a tile also form tiles of their own.
fn build_tiles(cells: &[SampleCell]) -> Vec<Vec<usize>> {
    let mut tiles = Vec::new();
    for (rank_octaves, byte_octaves) in TILE_OCTAVES {
        let cells_by_tile = (0..cells.len()).into_group_map_by(|&cell| {
            let call = &cells[cell].call;
            (call.ranks.ilog2() / rank_octaves, call.bytes.max(1).ilog2() / byte_octaves)
        });
        for tile in cells_by_tile.into_values().sorted() {
            let filter_cells = |property: Property| {
                tile.iter().copied().filter(|&cell| property.evaluate(&cells[cell].call)).collect_vec()
            };
            let variants = [filter_cells(Property::PowerOfTwo), filter_cells(Property::UniformNodes), tile];
            tiles.extend(variants.into_iter().unique().filter(|variant| !variant.is_empty()));
        }
    }
    tiles
}

/// Returns the cheapest candidate for a tile: the best unguarded choice, or one of the best guarded choices with the
/// fallback that is best where its requirements fail.
fn find_best_candidate(
    matrix: &CostMatrix,
    tile: &[usize],
    unguarded: &[usize],
    guarded: &[usize],
) -> GuardedCandidate {
    let best_unguarded = matrix.find_best_unguarded(unguarded, tile);
    let guarded = guarded.iter().map(|&primary| GuardedCandidate { primary, ..best_unguarded });
    let mut candidates = vec![best_unguarded];
    for mut candidate in matrix.sort_by_cost(guarded, tile).take(GUARDED_PER_TILE) {
        let fallback_cells =
            tile.iter().copied().filter(|&cell| !matrix.is_applicable(candidate.primary, cell)).collect_vec();
        if !fallback_cells.is_empty() {
            candidate.fallback = matrix.find_best_unguarded(unguarded, &fallback_cells).primary;
        }
        candidates.push(candidate);
    }
    matrix.sort_by_cost(candidates.into_iter(), tile).next().unwrap_or(best_unguarded)
}

/// Selects up to [`OPTION_COUNT`] nominees. Each step adds the one that minimises the sum, over all tiles, of the cost
/// of the tile's cheapest selected nominee.
fn select_greedily(
    matrix: &CostMatrix,
    mut nominees: Vec<GuardedCandidate>,
    tiles: &[Vec<usize>],
) -> Vec<GuardedCandidate> {
    let compute_tile_costs =
        |&nominee: &GuardedCandidate| tiles.iter().map(|tile| matrix.sum_costs(nominee, tile)).collect_vec();
    let mut nominee_costs = nominees.iter().map(compute_tile_costs).collect_vec();
    let (mut selected, mut min_costs) = (Vec::new(), vec![f32::MAX; tiles.len()]);
    while selected.len() < OPTION_COUNT {
        let compute_total =
            |costs: &Vec<f32>| costs.iter().zip(&min_costs).map(|(a, &b)| f64::from(a.min(b))).sum::<f64>();
        let Some(best) = nominee_costs.iter().map(compute_total).position_min_by(f64::total_cmp) else { break };
        selected.push(nominees.remove(best));
        for (min_cost, cost) in min_costs.iter_mut().zip(nominee_costs.remove(best)) {
            *min_cost = min_cost.min(cost);
        }
    }
    selected
}

/// Chooses again for each rule, among all choices and not only the shortlist.
pub fn refine_choices(rules: &mut [Rule], samples: &Samples) {
    let matrix = CostMatrix::new(samples);
    let cells_by_rule =
        (0..samples.cells.len()).into_group_map_by(|&cell| find_rule_index(rules, &samples.cells[cell].call));
    for (index, rule) in rules.iter_mut().enumerate() {
        let mut choice_indices =
            rule.choices.iter().filter_map(|choice| samples.choices.iter().position(|other| other == choice));
        let (Some(primary), Some(cells)) = (choice_indices.next(), cells_by_rule.get(&Some(index))) else { continue };
        let current = GuardedCandidate { primary, fallback: choice_indices.next().unwrap_or(primary) };
        rule.choices = refine_candidate(&matrix, samples, current, cells).to_choices(samples);
    }
}

/// Returns the best candidate for `cells` that has no requirement that `current` lacks. A guard that gains too little
/// is dropped. A fallback that no cell reaches is replaced by one without parameters, which is easier to read.
fn refine_candidate(
    matrix: &CostMatrix,
    samples: &Samples,
    current: GuardedCandidate,
    cells: &[usize],
) -> GuardedCandidate {
    let fallbacks = list_substitutes(&samples.choices, current.fallback);
    let unguarded = matrix.find_best_unguarded(&fallbacks, cells);
    let candidates = list_substitutes(&samples.choices, current.primary)
        .into_iter()
        .map(|primary| GuardedCandidate { primary, ..current });
    let mut best = matrix.sort_by_cost(candidates, cells).next().unwrap_or(unguarded);
    let weight: f32 = cells.iter().map(|&cell| samples.cells[cell].weight).sum();
    if matrix.sum_costs(unguarded, cells) <= matrix.sum_costs(best, cells) + MIN_GUARD_GAIN * weight {
        return unguarded;
    }
    if cells.iter().all(|&cell| matrix.is_applicable(best.primary, cell)) {
        let parameterless =
            fallbacks.into_iter().filter(|&choice| samples.choices[choice].parameters().next().is_none()).collect_vec();
        if !parameterless.is_empty() {
            best.fallback = matrix.find_best_unguarded(&parameterless, cells).primary;
        }
    }
    best
}

/// Lists the choices whose requirements are a subset of those of `choices[original]`.
fn list_substitutes(choices: &[Choice], original: usize) -> Vec<usize> {
    let allowed = choices[original].requirements();
    choices
        .iter()
        .positions(|choice| choice.requirements().iter().all(|requirement| allowed.contains(requirement)))
        .collect()
}
