//! What a choice probably takes at one size, going by its times at other sizes on the same ranks.

use std::ops::Range;

use itertools::Itertools;

use super::time_estimate::{TimeEstimate, disagreement, mix};
use crate::{
    search::grid::Column,
    simulator::{Outcome, Status},
};

/// The uncertainty of a line for each octave from a trial, and for each of the model's size breakpoints that it
/// crosses.
const OCTAVE_SPREAD: f32 = 0.02;
const BREAKPOINT_SPREAD: f32 = 0.15;
/// How much of the room for a bend, where latency gives way to bandwidth, counts as uncertainty.
const KINK_SPREAD: f32 = 0.2;

/// Time is piecewise linear in bytes, so a row's finished trials predict its other sizes without any help from other
/// rows. Each estimate moves towards that line as far as the line is the surer of the two.
pub fn straighten(estimates: &mut [TimeEstimate], outcomes: &[Option<Outcome>], columns: &[Column]) {
    let point = |(column, outcome): (usize, &Option<Outcome>)| match outcome.as_ref()?.status {
        Status::Finished(seconds) => {
            Some(Some(Point { column, bytes: columns[column].bytes as f32, seconds: seconds as f32 }))
        }
        Status::TimeLimitExceeded(_) => Some(None),
        Status::CostLimitExceeded => None,
    };
    let points = Vec::from_iter(outcomes.iter().enumerate().filter_map(point));
    let mut follow = |from: Point, to: Point, along: Range<usize>| {
        for column in along {
            let (seconds, spread) = from.predict(to, column, columns, estimates[column].surprise);
            let estimate = &mut estimates[column];
            let share = estimate.spread.powi(2) / (estimate.spread.powi(2) + spread.powi(2));
            (estimate.seconds, estimate.spread) = (mix(estimate.seconds, seconds, share), spread * share.sqrt());
        }
    };
    for (from, to) in points.iter().tuple_windows().filter_map(|(from, to)| from.zip(*to)) {
        follow(from, to, from.column + 1..to.column);
    }
    let mut last_run = points.iter().rev().map_while(|&point| point);
    if let Some(last) = last_run.next()
        && let Some(earlier) = last_run.find(|earlier| earlier.bytes < last.bytes / 1.4)
    {
        follow(earlier, last, last.column + 1..columns.len());
    }
}

/// A finished trial.
#[derive(Clone, Copy)]
struct Point {
    column: usize,
    bytes: f32,
    seconds: f32,
}

impl Point {
    /// The time on the line to another point, and its uncertainty.
    fn predict(self, to: Self, column: usize, columns: &[Column], surprise: f32) -> (f32, f32) {
        let (index, bytes) = (&columns[column], columns[column].bytes as f32);
        let [first, second] = [self, to].map(|point| &columns[point.column]);
        let breakpoints = (index.breakpoints_below.max(second.breakpoints_below) - first.breakpoints_below) as f32;
        let slope = (to.seconds - self.seconds) / (to.bytes - self.bytes);
        let distance = (index.position - second.position).abs().min(index.position - first.position);
        let (seconds, uncertainty) = if bytes < to.bytes {
            // More bytes take no less time, and no more than in proportion.
            let min = self.seconds.max(to.seconds * bytes / to.bytes);
            let max = to.seconds.min(self.seconds * bytes / self.bytes);
            (self.seconds + slope * (bytes - self.bytes), KINK_SPREAD * disagreement(min, max))
        } else {
            let slope = slope.clamp(0.0, to.seconds / to.bytes);
            let fixed_share = 1.0 - slope * to.bytes / to.seconds;
            (to.seconds + slope * (bytes - to.bytes), KINK_SPREAD * fixed_share * distance)
        };
        (seconds, uncertainty + (OCTAVE_SPREAD + 0.3 * surprise) * distance + BREAKPOINT_SPREAD * breakpoints)
    }
}
