//! The cheapest partition of points into bands, and of each band into segments that take one option each.
//!
//! Two nested dynamic programs solve it exactly. The inner one, in [`mod@line`], divides one band. The outer one chooses
//! the bands: with `h(j, k)` the minimum cost of the first `j` elementary bands in at most `k` segments,
//!
//! ```text
//! h(j, k) = min over i < j and m ≤ k of  h(i, k - m) + (cost of bands i..j, merged, in m segments)
//! ```

mod line;

use std::ops::Range;

use itertools::Itertools;
use line::{Bin, LineSegment, MAX_LINE_SEGMENTS, add_costs, backtrack_line, compute_prefix_curves};
pub use line::{OPTION_COUNT, OptionCosts};
use rayon::prelude::*;

/// One way to arrange the points of a band: on one line, or on two lines that are divided independently. Line 0 has
/// the points with some property, and line 1 all others.
pub struct SplitStrategy {
    /// Per point, its bin along its line.
    pub bins: Vec<usize>,
    /// Per point, whether it has the property; `None` if there is only one line.
    pub has_property: Option<Vec<bool>>,
}

impl SplitStrategy {
    fn is_on_property_line(&self, point: usize) -> bool {
        self.has_property.as_ref().is_some_and(|has_property| has_property[point])
    }
}

/// Points are identified by their index in `costs`.
pub struct PartitionProblem<'a> {
    pub costs: &'a [OptionCosts],
    /// The points of each elementary band, in band order. No band is empty. A partition merges adjacent bands.
    pub bands: Vec<Vec<usize>>,
    pub strategies: Vec<SplitStrategy>,
}

/// The points that one rule covers. A partition lists its segments by band, then by line, then by ascending bin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The elementary bands that it spans.
    pub bands: Range<usize>,
    /// An index into [`PartitionProblem::strategies`].
    pub strategy: usize,
    /// Whether it is on the line of the points that have the strategy's property.
    pub has_property: bool,
    /// See [`LineSegment::gap`].
    pub gap: Option<Range<usize>>,
    pub option: usize,
}

/// A division of one merged band into segments.
#[derive(Clone, Copy)]
struct BandSplit {
    /// The cost of the band. In the table of the outer program, it includes the cost of all earlier bands.
    cost: f32,
    first_band: usize,
    strategy: usize,
    /// The number of segments on each line.
    segment_counts: [usize; 2],
}

impl BandSplit {
    const INFEASIBLE: Self = Self { cost: f32::INFINITY, first_band: 0, strategy: 0, segment_counts: [0; 2] };

    fn count_segments(&self) -> usize {
        self.segment_counts[0] + self.segment_counts[1]
    }
}

impl PartitionProblem<'_> {
    /// Returns the cheapest partition into at most `k` segments, for each `k` from 1 to `max_segments`.
    pub fn solve(&self, max_segments: usize) -> Vec<Vec<Segment>> {
        let splits_by_first_band: Vec<_> =
            (0..self.bands.len()).into_par_iter().map(|first| self.list_splits(first)).collect();
        // `best[j][k]` is the split of the last band in the solution of `h(j, k)`.
        let mut best = vec![vec![BandSplit { cost: 0.0, ..BandSplit::INFEASIBLE }; max_segments + 1]];
        for end in 1..=self.bands.len() {
            let mut row = vec![BandSplit::INFEASIBLE; max_segments + 1];
            for split in (0..end).flat_map(|first| &splits_by_first_band[first][end - first - 1]) {
                for (entry, prefix) in row.iter_mut().skip(split.count_segments()).zip(&best[split.first_band]) {
                    if prefix.cost + split.cost < entry.cost {
                        *entry = BandSplit { cost: prefix.cost + split.cost, ..*split };
                    }
                }
            }
            best.push(row);
        }
        (1..=max_segments).map(|segment_count| self.backtrack_bands(&best, segment_count)).collect()
    }

    /// Returns the option that `partition` gives to each point.
    pub fn assign_options(&self, partition: &[Segment]) -> Vec<usize> {
        let mut options = vec![0; self.costs.len()];
        // Segments have only upper bounds, so earlier ones overwrite later ones.
        for segment in partition.iter().rev() {
            let strategy = &self.strategies[segment.strategy];
            for &point in self.bands[segment.bands.clone()].iter().flatten() {
                let is_below_bound = segment.gap.as_ref().is_none_or(|gap| strategy.bins[point] < gap.end);
                if is_below_bound && strategy.is_on_property_line(point) == segment.has_property {
                    options[point] = segment.option;
                }
            }
        }
        options
    }

    /// For each merged band that starts at `first_band`, by increasing width, lists its best split for each segment
    /// count that lowers the cost.
    fn list_splits(&self, first_band: usize) -> Vec<Vec<BandSplit>> {
        let mut binned_costs = self.strategies.iter().map(BinnedCosts::new).collect_vec();
        let mut splits_by_width = Vec::new();
        for band in &self.bands[first_band..] {
            let mut splits = vec![BandSplit::INFEASIBLE; 2 * MAX_LINE_SEGMENTS + 1];
            for (strategy, binned) in binned_costs.iter_mut().enumerate() {
                binned.add_points(band, self.costs);
                let Some([property_curve, other_curve]) = binned.compute_cost_curves() else { continue };
                for (property_count, property_cost) in property_curve.iter().enumerate() {
                    for (other_count, other_cost) in other_curve.iter().enumerate() {
                        let (cost, best) = (property_cost + other_cost, &mut splits[property_count + other_count]);
                        if cost < best.cost {
                            *best =
                                BandSplit { cost, first_band, strategy, segment_counts: [property_count, other_count] };
                        }
                    }
                }
            }
            retain_improvements(&mut splits, |split| split.cost);
            splits_by_width.push(splits);
        }
        splits_by_width
    }

    /// Reconstructs the partition into at most `max_segments` segments from the table of the outer program.
    fn backtrack_bands(&self, best: &[Vec<BandSplit>], mut max_segments: usize) -> Vec<Segment> {
        let (mut end, mut segments) = (self.bands.len(), Vec::new());
        while end > 0 {
            let split @ BandSplit { first_band, strategy, segment_counts, .. } = best[end][max_segments];
            let mut binned = BinnedCosts::new(&self.strategies[strategy]);
            for band in &self.bands[first_band..end] {
                binned.add_points(band, self.costs);
            }
            for line in [1, 0] {
                for LineSegment { gap, option } in backtrack_line(&binned.list_bins(line), segment_counts[line]) {
                    segments.push(Segment { bands: first_band..end, strategy, has_property: line == 0, gap, option });
                }
            }
            (end, max_segments) = (first_band, max_segments - split.count_segments());
        }
        segments.reverse();
        segments
    }
}

/// The costs of a merged band under one strategy, summed per line and bin.
struct BinnedCosts<'a> {
    strategy: &'a SplitStrategy,
    /// `None` for a bin without points.
    sums: [Vec<Option<OptionCosts>>; 2],
}

impl<'a> BinnedCosts<'a> {
    fn new(strategy: &'a SplitStrategy) -> Self {
        let bin_count = strategy.bins.iter().max().map_or(0, |last| last + 1);
        Self { strategy, sums: [vec![None; bin_count], vec![None; bin_count]] }
    }

    fn add_points(&mut self, points: &[usize], costs: &[OptionCosts]) {
        for &point in points {
            let sum = &mut self.sums[usize::from(!self.strategy.is_on_property_line(point))][self.strategy.bins[point]];
            add_costs(sum.get_or_insert([0.0; OPTION_COUNT]), &costs[point]);
        }
    }

    fn list_bins(&self, line: usize) -> Vec<Bin<'_>> {
        self.sums[line]
            .iter()
            .enumerate()
            .filter_map(|(index, sum)| Some(Bin { index, costs: sum.as_ref()? }))
            .collect()
    }

    /// Returns each line's minimum cost for 0, 1, ... segments, up to its number of bins. Returns `None` if the
    /// strategy's property does not divide this band, so that no rule tests it needlessly.
    fn compute_cost_curves(&self) -> Option<[Vec<f32>; 2]> {
        let lines = [self.list_bins(0), self.list_bins(1)];
        if self.strategy.has_property.is_some() && lines.iter().any(Vec::is_empty) {
            return None;
        }
        Some(lines.map(|line| compute_prefix_curves(&line)[line.len()][..=line.len().min(MAX_LINE_SEGMENTS)].to_vec()))
    }
}

/// Retains each item that costs less than all items before it.
pub fn retain_improvements<T>(items: &mut Vec<T>, get_cost: impl Fn(&T) -> f32) {
    let mut min_cost = f32::INFINITY;
    items.retain(|item| {
        let is_improvement = get_cost(item) < min_cost;
        min_cost = min_cost.min(get_cost(item));
        is_improvement
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    const USED_OPTIONS: usize = 3;

    /// Draws integer costs, so that sums are exact in any order.
    fn draw_costs(random: &mut fastrand::Rng) -> OptionCosts {
        std::array::from_fn(|option| if option < USED_OPTIONS { f32::from(random.u8(..20)) } else { 1e4 })
    }

    /// Returns the minimum cost of `bands` by trying every width and strategy for the first merged band.
    fn search_bands(problem: &PartitionProblem, bands: &[Vec<usize>], max_segments: usize) -> f32 {
        let totals = (1..=bands.len()).cartesian_product(&problem.strategies).map(|(width, strategy)| {
            let mut points = bands[..width].concat();
            points.sort_by_key(|&point| (strategy.is_on_property_line(point), strategy.bins[point]));
            search_segments(problem, strategy, &points, &bands[width..], max_segments)
        });
        totals.reduce(f32::min).unwrap_or(0.0)
    }

    /// Returns the minimum cost of `points`, which are sorted by line and bin, and of `later_bands`, by trying every
    /// first segment.
    fn search_segments(
        problem: &PartitionProblem,
        strategy: &SplitStrategy,
        points: &[usize],
        later_bands: &[Vec<usize>],
        max_segments: usize,
    ) -> f32 {
        if points.is_empty() {
            return search_bands(problem, later_bands, max_segments);
        }
        let is_on_same_line =
            |end: usize| strategy.is_on_property_line(points[end - 1]) == strategy.is_on_property_line(points[0]);
        let locate_point =
            |index: usize| points.get(index).map(|&point| (strategy.is_on_property_line(point), strategy.bins[point]));
        let mut min_total = f32::INFINITY;
        for end in (1..=points.len()).take_while(|&end| max_segments > 0 && is_on_same_line(end)) {
            if locate_point(end) != locate_point(end - 1) {
                let sum_costs =
                    |option: usize| points[..end].iter().map(|&point| problem.costs[point][option]).sum::<f32>();
                let segment_cost = (0..USED_OPTIONS).map(sum_costs).fold(f32::INFINITY, f32::min);
                min_total = min_total.min(
                    segment_cost + search_segments(problem, strategy, &points[end..], later_bands, max_segments - 1),
                );
            }
        }
        min_total
    }

    #[test]
    fn partition_cost_equals_the_minimum_of_an_exhaustive_search() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (rows, columns) = (random.usize(1..=4), random.usize(1..=4));
            let points = 0..rows * columns;
            let costs = points.clone().map(|_| draw_costs(&mut random)).collect_vec();
            let column_bins = points.clone().map(|point| point % columns).collect_vec();
            let diagonal_bins = points.clone().map(|point| point % columns + point / columns).collect();
            let is_odd_row = points.clone().map(|point| point / columns % 2 == 1).collect();
            let strategies = vec![
                SplitStrategy { bins: column_bins.clone(), has_property: None },
                SplitStrategy { bins: diagonal_bins, has_property: None },
                SplitStrategy { bins: column_bins, has_property: Some(is_odd_row) },
            ];
            let bands = points.collect_vec().chunks(columns).map(<[_]>::to_vec).collect();
            let problem = PartitionProblem { costs: &costs, bands, strategies };
            for (partition, max_segments) in problem.solve(5).iter().zip(1..) {
                assert!(partition.len() <= max_segments);
                let cost: f32 =
                    costs.iter().zip(problem.assign_options(partition)).map(|(costs, option)| costs[option]).sum();
                assert_eq!(
                    cost,
                    search_bands(&problem, &problem.bands, max_segments),
                    "seed {seed}, {max_segments} segments"
                );
            }
        }
    }
}
