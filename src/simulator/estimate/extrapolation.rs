//! From the passes through a loop to the time of all its iterations.

use itertools::izip;

use super::{link_loads::LinkLoads, samples::spread_fraction};
use crate::algorithms::sampling::{Loop, LoopKind};

/// Messages whose sizes differ by at most this fraction, or by at most a cache line, take about equally long.
const UNIFORM_SIZE_FRACTION: f64 = 0.125;
const CACHE_LINE_BYTES: f64 = 64.0;

/// A pipeline is deep if its time grows by less than this fraction of the relative growth in segments. The time is then
/// mostly that to fill it.
const DEEP_PIPELINE_GROWTH: f64 = 0.25;

/// The ranks that end after this fraction of a pass are behind the slowest edge of a deep pipeline.
const DOWNSTREAM_FRACTION: f64 = 0.75;

/// Ranks that end a first pass further apart than this many steps drift out of phase.
const MIN_DRIFT_PERIODS: f64 = 0.25;

/// They keep the period of the first pass until the delay of a slow edge has crossed their node this many times. Exact
/// runs on nodes of 32 ranks gave 2 to 4.
const LOCKSTEP_NODE_CROSSINGS: f64 = 2.5;

/// Two projections within this relative distance end the doubling of passes.
const CONVERGENCE_TOLERANCE: f64 = 0.01;

/// The fraction of a projection that is taken as certain although longer passes may follow.
const CERTAIN_FRACTION: f64 = 0.5;

/// What the messages of a pass have in common.
#[derive(Clone, Copy)]
pub(super) struct PassTraffic {
    /// Whether no message waits for its receive, so that a slow rank does not hold back its predecessors.
    pub is_eager: bool,
    pub min_bytes: u64,
    pub max_bytes: u64,
}

impl PassTraffic {
    pub const EMPTY: Self = Self { is_eager: true, min_bytes: u64::MAX, max_bytes: 0 };

    /// Whether every message takes about as long as any other would on the same edge.
    fn is_uniform(&self) -> bool {
        let difference = self.max_bytes.saturating_sub(self.min_bytes) as f64;
        difference <= CACHE_LINE_BYTES.max(UNIFORM_SIZE_FRACTION * self.max_bytes as f64)
    }
}

/// The result of one pass, which starts at time 0. Only a ring or a pipeline needs more than its length
/// and its end times.
pub(super) struct Pass {
    /// The number of iterations that it represents.
    pub length: f64,
    /// Per member, in seconds.
    pub end_times: Vec<f64>,
    /// The time at which each member's first wait ended, in seconds, or infinity.
    pub first_wait_times: Vec<f64>,
    /// The seconds that the busiest link needs for the messages of all concurrent passes.
    pub max_link_seconds: f64,
    pub traffic: PassTraffic,
}

impl Pass {
    fn compute_mean_end(&self) -> f64 {
        self.end_times.iter().sum::<f64>() / self.end_times.len() as f64
    }

    fn compute_max_end(&self) -> f64 {
        self.end_times.iter().copied().fold(0.0, f64::max)
    }

    /// Lists the seconds from each member's first wait to its end.
    fn list_active_seconds(&self) -> impl Iterator<Item = f64> {
        self.end_times.iter().zip(&self.first_wait_times).map(|(end, start)| (end - start).max(0.0))
    }
}

/// What the passes so far say about a whole loop. Times are in seconds.
#[derive(Default)]
pub(super) struct Extrapolation {
    pub pass_count: usize,
    last_pass: Option<Pass>,
    /// The mean duration of a step in the first pass through a ring.
    ring_period: f64,
    /// Whether that pass showed eager edges of unequal speed.
    has_drifting_ranks: bool,
    /// What the iterations that the last pass left out add to the time of every member.
    pub skipped_seconds: f64,
    /// The duration of the whole loop, once the passes allow a projection.
    projected_seconds: Option<f64>,
    /// Whether a longer pass is unlikely to change the projection.
    pub has_converged: bool,
}

impl Extrapolation {
    /// Adds a pass, whose messages are in `link_loads` if it is a prefix of the loop. Each node holds about
    /// `members_per_node` of the members.
    pub fn add_pass(&mut self, marked_loop: &Loop, pass: Pass, link_loads: &LinkLoads, members_per_node: f64) {
        let (count, max_end) = (marked_loop.count as f64, pass.compute_max_end());
        if marked_loop.kind == LoopKind::Ring && self.pass_count == 0 {
            self.ring_period = pass.compute_mean_end() / pass.length;
            let spread = max_end - pass.end_times.iter().copied().fold(max_end, f64::min);
            self.has_drifting_ranks = pass.traffic.is_eager && spread > MIN_DRIFT_PERIODS * self.ring_period;
        }
        let mut is_steady = true;
        let skipped_seconds = match (marked_loop.kind, &self.last_pass) {
            (LoopKind::Ring | LoopKind::Pipeline { .. }, None) => None,
            (LoopKind::Ring, Some(previous)) => {
                let (period, skipped_count) = (measure_ring_period(previous, &pass), count - pass.length);
                let lockstep_count = if self.has_drifting_ranks {
                    skipped_count.min(LOCKSTEP_NODE_CROSSINGS * members_per_node)
                } else {
                    0.0
                };
                Some(skipped_count * period + lockstep_count * (self.ring_period - period).max(0.0))
            }
            (LoopKind::Pipeline { .. }, Some(previous)) => {
                let min_growth = DEEP_PIPELINE_GROWTH * (pass.length / previous.length - 1.0);
                is_steady = max_end >= (1.0 + min_growth) * previous.compute_max_end();
                let growth =
                    if is_steady { max_end - previous.compute_max_end() } else { measure_dispersion(previous, &pass) };
                // A short vector occupies only some levels at a time, and so misses contention between them.
                let min_seconds = link_loads.compute_max_extension(count / pass.length);
                Some(min_seconds.max(growth * (count - pass.length) / (pass.length - previous.length)))
            }
            // The spread between the ranks arises once, so only their mean is scaled.
            _ => Some(pass.compute_mean_end() * (count / pass.length - 1.0)),
        };
        let projected_seconds = skipped_seconds.map(|seconds| max_end + seconds);
        if let (Some(old), Some(new)) = (self.projected_seconds, projected_seconds) {
            self.has_converged = is_steady && (new - old).abs() <= CONVERGENCE_TOLERANCE * new;
        }
        (self.skipped_seconds, self.projected_seconds) = (skipped_seconds.unwrap_or(0.0), projected_seconds);
        (self.pass_count, self.last_pass) = (self.pass_count + 1, Some(pass));
    }

    /// Returns the time at which the member with `index` starts the next pass, given that it entered the loop
    /// `entry_delay` seconds after the first member.
    ///
    /// Ranks that are out of phase overlap their latencies with each other's transfers, so a ring is faster than in
    /// lockstep. They are so if they entered so, and in an eager ring once its slow edges have delayed them unequally,
    /// which can take more steps than a pass has.
    pub fn compute_start_time(&self, index: u32, entry_delay: f64) -> f64 {
        match self.ring_period {
            0.0 => 0.0,
            period if self.has_drifting_ranks => period * spread_fraction(0.0, index),
            period => entry_delay % period,
        }
    }

    /// Returns a duration that the final projection is unlikely to fall below.
    pub fn compute_min_seconds(&self) -> f64 {
        CERTAIN_FRACTION * self.projected_seconds.unwrap_or(0.0)
    }
}

/// Returns the seconds per step in the steady state of a ring.
fn measure_ring_period(shorter: &Pass, longer: &Pass) -> f64 {
    let mut growth = longer.compute_mean_end() - shorter.compute_mean_end();
    // An eager block passes every edge once, so it advances at the mean speed of all edges. Otherwise the slowest
    // edge or the longest block sets the period of all ranks, although only its neighbours have noticed so far.
    if !longer.traffic.is_eager || !longer.traffic.is_uniform() {
        growth = growth.max(longer.compute_max_end() - shorter.compute_max_end());
    }
    growth.max(longer.max_link_seconds - shorter.max_link_seconds) / (longer.length - shorter.length)
}

/// Returns the seconds by which the further segments of the `longer` pass spread out the arrivals at the end of a deep
/// pipeline. It leaves out the time to fill the pipeline, in which a small change would outweigh them.
fn measure_dispersion(shorter: &Pass, longer: &Pass) -> f64 {
    let min_end = DOWNSTREAM_FRACTION * longer.compute_max_end();
    let members = izip!(&longer.end_times, longer.list_active_seconds(), shorter.list_active_seconds());
    let mut growths: Vec<f64> =
        members.filter(|&(&end, ..)| end >= min_end).map(|(_, long, short)| long - short).collect();
    let middle = growths.len() / 2;
    *growths.select_nth_unstable_by(middle, f64::total_cmp).1
}
