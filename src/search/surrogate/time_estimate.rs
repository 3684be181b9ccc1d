//! A time that may not have been simulated, and how the trials of a row correct what other rows predicted for it.

use itertools::Itertools;

use crate::{
    search::grid::Column,
    simulator::{Outcome, Status},
};

/// The distance in octaves of size over which the influence of a trial on its neighbours decays.
const REACH: f32 = 6.0;
/// A run that was stopped is estimated to take this much longer than it got, and with this uncertainty.
const STOPPED: (f32, f32) = (1.15, 0.15);

#[derive(Clone, Copy, Debug, Default)]
pub struct TimeEstimate {
    pub seconds: f32,
    /// The likely relative error of `seconds`; 0 if it was simulated.
    pub spread: f32,
    /// What simulating it costs, as a power of two.
    pub log_effort: f32,
    /// How far trials near here were from what other rows had predicted, as a fraction.
    pub surprise: f32,
}

impl TimeEstimate {
    pub fn towards(self, other: Self, along: f32) -> Self {
        Self {
            seconds: mix(self.seconds, other.seconds, along),
            spread: mix(self.spread, other.spread, along),
            log_effort: mix(self.log_effort, other.log_effort, along),
            surprise: mix(self.surprise, other.surprise, along),
        }
    }

    /// The time to decide by. Surprises are mostly bad ones, and the least of many guesses is too low, so a choice
    /// that was not simulated near here has to promise more than one that was.
    pub fn cautious(&self) -> f32 {
        self.seconds * (1.0 + self.spread * (0.05 + 0.4 * self.spread))
    }

    /// The time for the final rules. A draft may rest on a guess, which then gets simulated; they cannot.
    pub fn wary(&self) -> f32 {
        self.seconds * (1.0 + self.spread * (0.3 + 0.6 * self.spread))
    }

    /// A time that it is unlikely to exceed.
    pub fn at_worst(&self) -> f32 {
        self.seconds * (1.0 + self.spread * (1.0 + 6.0 * self.spread))
    }
}

/// What a row's own trials say about one of its columns.
#[derive(Clone, Copy)]
pub struct Evidence {
    /// Time over expected time.
    pub ratio: f32,
    /// From 0 at a trial that finished to 1 far from any.
    pub ignorance: f32,
    /// The uncertainty that comes from the trials themselves: they disagree, or were stopped.
    pub spread: f32,
}

/// Carries each trial's surprise to the columns around it, as a Brownian bridge does.
pub fn evidence(prior: &[TimeEstimate], outcomes: &[Option<Outcome>], columns: &[Column]) -> Vec<Evidence> {
    let ratio = |column: usize, seconds: f64| seconds as f32 / prior[column].seconds;
    let finished = |column: usize| Some((ratio(column, outcomes[column]?.finished_seconds()?), 0.0));
    let weigh = |sides: Sides<(f32, f32)>| match sides {
        Sides::None => Evidence { ratio: 1.0, ignorance: 1.0, spread: 0.0 },
        Sides::One { value: (ratio, spread), distance } => {
            let ignorance = distance / (distance + REACH / 2.0);
            Evidence { ratio, ignorance, spread: spread + 0.3 * ignorance * disagreement(ratio, 1.0) }
        }
        Sides::Both { values: [a, b], along, distance } => Evidence {
            ratio: mix(a.0, b.0, along),
            ignorance: distance / (distance + REACH),
            spread: mix(a.1, b.1, along) + 1.4 * along * (1.0 - along) * disagreement(a.0, b.0),
        },
    };
    let from_finished = around(columns, finished).map(weigh).collect_vec();
    // A stopped run can only raise an estimate: its limit may have come from a guess that was far too low.
    let stopped = |column: usize| match outcomes[column]? {
        Outcome { status: Status::TimeLimitExceeded(seconds), message_count: messages, .. } => {
            // With no message sent it is a bound, which may well be the time itself.
            let markup = if messages == 0 { 1.0 } else { STOPPED.0 };
            Some(((ratio(column, seconds) * markup).max(from_finished[column].ratio), STOPPED.1))
        }
        _ => None,
    };
    if (0..columns.len()).all(|column| stopped(column).is_none()) {
        return from_finished;
    }
    around(columns, |column| finished(column).or_else(|| stopped(column))).map(weigh).collect()
}

/// How the simulated choices of a cell surprised. What they share, such as a slower link that has come into play,
/// probably holds for the others too, and what they do not share makes the others more doubtful.
#[derive(Clone, Copy, Default)]
pub struct Drift {
    weight: f32,
    sum: f32,
    sum_of_squares: f32,
}

impl Drift {
    pub fn add(&mut self, evidence: &Evidence, prior: &TimeEstimate) {
        let uncertainty = (prior.spread + evidence.spread) / 0.12;
        let weight = (1.0 - evidence.ignorance).powi(2) / (uncertainty * uncertainty).max(1.0);
        let excess = evidence.ratio.clamp(0.3, 3.0) - 1.0;
        self.weight += weight;
        self.sum += weight * excess;
        self.sum_of_squares += weight * excess * excess;
    }

    pub fn posterior(&self, evidence: Evidence, prior: TimeEstimate) -> TimeEstimate {
        // A little weight on no surprise keeps a distant trial from moving all others.
        let excess = self.sum / (self.weight + 0.3);
        let variance = (self.sum_of_squares / (self.weight + 1.0) - excess * excess).max(0.0) / (1.0 + excess).powi(2);
        let inherited = evidence.ignorance * (prior.spread * prior.spread + variance);
        TimeEstimate {
            seconds: prior.seconds * mix(evidence.ratio, 1.0 + excess, evidence.ignorance * evidence.ignorance),
            spread: (inherited + evidence.spread * evidence.spread).sqrt(),
            log_effort: prior.log_effort,
            surprise: mix(disagreement(evidence.ratio, 1.0), prior.surprise, 0.4 + 0.6 * evidence.ignorance),
        }
    }
}

/// Corrects the expected efforts by those of the row's trials.
pub fn correct_efforts(estimates: &mut [TimeEstimate], outcomes: &[Option<Outcome>], columns: &[Column]) {
    let excess = |column: usize| {
        let outcome = outcomes[column]?;
        let excess = libm::log2f(outcome.effort.max(1) as f32) - estimates[column].log_effort;
        match outcome.status {
            Status::Finished(_) => Some(excess),
            Status::TimeLimitExceeded(_) => (excess > 0.0).then_some(excess),
            Status::CostLimitExceeded => Some((excess + 2.0).max(0.0)),
        }
    };
    let corrections = Vec::from_iter(around(columns, excess));
    for (estimate, sides) in estimates.iter_mut().zip(corrections) {
        estimate.log_effort += match sides {
            Sides::None => 0.0,
            Sides::One { value, .. } => value,
            Sides::Both { values: [a, b], along, .. } => mix(a, b, along),
        };
    }
    // A pipeline's effort goes on growing past its last trial.
    let mut tried = outcomes.iter().positions(Option::is_some).rev();
    if let Some((last, earlier)) = tried.next_tuple() {
        let octaves = |from: usize, to: usize| columns[to].position - columns[from].position;
        let power =
            ((estimates[last].log_effort - estimates[earlier].log_effort) / octaves(earlier, last) * 1.3).min(1.0);
        for column in (last + 1..columns.len()).filter(|_| power > 0.4) {
            let continued = estimates[last].log_effort + power * octaves(last, column);
            estimates[column].log_effort = estimates[column].log_effort.max(continued);
        }
    }
}

/// The nearest known values on the two sides of a column. Between two, the distance is the harmonic one.
enum Sides<T> {
    None,
    One { value: T, distance: f32 },
    Both { values: [T; 2], along: f32, distance: f32 },
}

fn around<T: Copy>(columns: &[Column], known: impl Fn(usize) -> Option<T>) -> impl Iterator<Item = Sides<T>> {
    let known = Vec::from_iter((0..columns.len()).filter_map(|index| Some((columns[index].position, known(index)?))));
    let mut next = 0;
    columns.iter().map(move |&Column { position, .. }| {
        next += usize::from(known.get(next).is_some_and(|known| known.0 <= position));
        match (next.checked_sub(1).map(|last| known[last]), known.get(next).copied()) {
            (None, None) => Sides::None,
            (Some((index, value)), None) | (None, Some((index, value))) => {
                Sides::One { value, distance: (index - position).abs() }
            }
            (Some((from, a)), Some((to, b))) => {
                let along = (position - from) / (to - from);
                Sides::Both { values: [a, b], along, distance: along * (to - position) }
            }
        }
    })
}

pub fn disagreement(a: f32, b: f32) -> f32 {
    (a - b).abs() / a.max(b)
}

pub fn mix(a: f32, b: f32, along: f32) -> f32 {
    a + (b - a) * along
}
