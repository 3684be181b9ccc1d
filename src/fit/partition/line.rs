//! The inner dynamic program: the cheapest division of a line of bins into `k` segments with one option each.
//!
//! Let `f(i, k, o)` be the minimum cost of the first `i` bins in at most `k` segments, the last of which has option
//! `o`, and `g(i, k)` its minimum over `o`. Bin `i` either extends the last segment or starts a new one:
//!
//! ```text
//! f(i, k, o) = min(f(i - 1, k, o), g(i - 1, k - 1)) + cost(i, o)
//! ```

use std::ops::Range;

/// The number of options. It is a constant so that the loop over options compiles to a few vector instructions.
pub const OPTION_COUNT: usize = 32;

/// The maximum number of segments on one line: half of the default limit on the rules of a table.
pub const MAX_LINE_SEGMENTS: usize = 16;

/// The cost of each option at one point, or summed over several points.
pub type OptionCosts = [f32; OPTION_COUNT];

/// Element `k` is the minimum cost with at most `k` segments.
pub type CostCurve = [f32; MAX_LINE_SEGMENTS + 1];

/// A bin that contains points.
pub struct Bin<'a> {
    /// The index among all bins of the axis, including empty ones.
    pub index: usize,
    pub costs: &'a OptionCosts,
}

/// A run of bins that share an option.
#[derive(Debug, PartialEq, Eq)]
pub struct LineSegment {
    /// From the index of the segment's last bin to that of the next segment's first; `None` for the last segment.
    pub gap: Option<Range<usize>>,
    pub option: usize,
}

/// Returns `g(i, ·)` for every prefix length `i` from 0 to `line.len()`.
pub fn compute_prefix_curves(line: &[Bin]) -> Vec<CostCurve> {
    let mut curves = Vec::with_capacity(line.len() + 1);
    curves.push([0.0; MAX_LINE_SEGMENTS + 1]);
    // Element `k - 1` is `f(i, k, ·)` for the current prefix.
    let mut costs_by_last_option = [[f32::INFINITY; OPTION_COUNT]; MAX_LINE_SEGMENTS];
    for (prefix_length, bin) in line.iter().enumerate() {
        let mut curve = [f32::INFINITY; MAX_LINE_SEGMENTS + 1];
        for (earlier_segments, totals) in costs_by_last_option.iter_mut().enumerate() {
            let cost_before_new_segment = curves[prefix_length][earlier_segments];
            combine_elementwise(totals, bin.costs, |total, cost| fast_min(total, cost_before_new_segment) + cost);
            curve[earlier_segments + 1] = find_min_cost(totals);
        }
        curves.push(curve);
    }
    curves
}

/// Returns the cheapest division of `line` into at most `max_segments` segments, last segment first. Ties go to the
/// longer last segment, then to the lower option.
pub fn backtrack_line(line: &[Bin], mut max_segments: usize) -> Vec<LineSegment> {
    let curves = compute_prefix_curves(line);
    let (mut end, mut segments) = (line.len(), Vec::<LineSegment>::new());
    while end > 0 {
        let (mut best_total, mut best_start, mut best_option) = (f32::INFINITY, 0, 0);
        let mut segment_costs = [0.0; OPTION_COUNT];
        for start in (0..end).rev() {
            add_costs(&mut segment_costs, line[start].costs);
            let min_cost = find_min_cost(&segment_costs);
            let total = curves[start][max_segments - 1] + min_cost;
            if total <= best_total {
                (best_total, best_start) = (total, start);
                best_option = segment_costs.iter().position(|&cost| cost == min_cost).expect("no cost is NaN");
            }
        }
        // Rounding can split a segment into two with the same option. They are merged again.
        if segments.last().is_none_or(|next| next.option != best_option) {
            let gap = line.get(end).map(|next_bin| line[end - 1].index..next_bin.index);
            segments.push(LineSegment { gap, option: best_option });
        }
        (end, max_segments) = (best_start, max_segments - 1);
    }
    segments
}

pub fn add_costs(sum: &mut OptionCosts, costs: &OptionCosts) {
    combine_elementwise(sum, costs, |sum, cost| sum + cost);
}

#[inline(always)]
fn combine_elementwise<const N: usize>(target: &mut [f32; N], source: &[f32; N], combine: impl Fn(f32, f32) -> f32) {
    for index in 0..N {
        target[index] = combine(target[index], source[index]);
    }
}

/// Unlike `f32::min`, this compiles to one vector instruction.
fn fast_min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// Returns the minimum, computed in four lanes so that it is vectorised.
#[inline(always)]
fn find_min_cost(costs: &OptionCosts) -> f32 {
    let mut lanes = [f32::INFINITY; 4];
    for chunk in costs.as_chunks::<4>().0 {
        combine_elementwise(&mut lanes, chunk, fast_min);
    }
    fast_min(fast_min(lanes[0], lanes[1]), fast_min(lanes[2], lanes[3]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// ```text
    /// bin        0  1  4  5
    /// option 0   0  0  5  0
    /// option 1   3  4  0  2
    /// ```
    /// One segment costs min(5, 9) = 5. Two cost 0 + 2, with the boundary between bins 1 and 4. Three cost 0.
    #[test]
    fn cost_curve_and_segments_match_hand_derived_values() {
        let costs = [[0.0, 3.0], [0.0, 4.0], [5.0, 0.0], [0.0, 2.0]]
            .map(|pair: [f32; 2]| std::array::from_fn(|option| pair.get(option).copied().unwrap_or(f32::INFINITY)));
        let line: Vec<_> = [0, 1, 4, 5].into_iter().zip(&costs).map(|(index, costs)| Bin { index, costs }).collect();
        assert_eq!(compute_prefix_curves(&line)[4][..5], [f32::INFINITY, 5.0, 2.0, 0.0, 0.0]);
        let expected = [LineSegment { gap: None, option: 1 }, LineSegment { gap: Some(1..4), option: 0 }];
        assert_eq!(backtrack_line(&line, 2), expected);
    }
}
