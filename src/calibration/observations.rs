//! The measured times that a calibration fits, and their simulation.

use std::{collections::BTreeMap, fmt, num::NonZeroU32};

use rayon::prelude::*;

use super::{
    curve::{PING_PONG_NOISE, SizeTime},
    error::Error,
    point_to_point::RankPairs,
};
use crate::{
    measurements::{Pattern, ResolvedCell, Timing},
    platform::{Cluster, HostId},
    statistics::compute_median,
};

/// The expected relative error of a stream, which varies more than a ping-pong and has a coarser model.
const STREAM_NOISE: f64 = 0.06;
/// The expected relative error within a node, where the model has to reuse the network's factors by size.
const SHARED_MEMORY_NOISE: f64 = 0.15;
/// The expected relative error of a collective on a production machine; see `docs/accuracy.md`.
const COLLECTIVE_NOISE: f64 = 0.25;
/// One algorithm may use the effort limit divided by this, so that a fit rests on at least this many times.
const MIN_FITTED_ALGORITHMS: u64 = 25;

/// A point-to-point benchmark with the location of its ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Channel {
    pub within_node: bool,
    /// [`Pattern::PingPong`] or [`Pattern::Stream`].
    pub pattern: Pattern,
    /// The number of pairs of ranks that communicate concurrently.
    pub pair_count: u32,
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let benchmark = if self.pattern == Pattern::Stream { "stream" } else { "ping-pong" };
        let pairs = if self.pair_count > 1 { format!(" of {} pairs", self.pair_count) } else { String::new() };
        write!(f, "{benchmark}{pairs} {}", if self.within_node { "within a node" } else { "between nodes" })
    }
}

/// One measured time.
#[derive(Clone, Copy)]
pub struct Observation {
    pub bytes: u64,
    pub seconds: f64,
    /// The expected relative error of its simulation, which determines its weight in the fit.
    pub noise: f64,
}

#[derive(Clone)]
pub struct Observations<'a> {
    /// The two hosts of the point-to-point benchmarks between nodes. They are equal on a single node.
    hosts: [HostId; 2],
    /// The median time at each size, in ascending order of size. No list is empty.
    pub channels: BTreeMap<Channel, Vec<SizeTime>>,
    pub cells: Vec<ResolvedCell<'a>>,
}

impl<'a> Observations<'a> {
    /// Collects the point-to-point times among `timings`.
    pub fn from_point_to_point(hosts: [HostId; 2], timings: &[Timing]) -> Self {
        let mut repetitions = BTreeMap::<(Channel, u64), Vec<f64>>::new();
        for timing in timings.iter().filter(|timing| timing.pattern.is_point_to_point()) {
            let within_node = hosts[0] == hosts[1] || timing.setup.is_pair_within_node();
            let pair_count = timing.setup.pair_count.map_or(1, NonZeroU32::get);
            let channel = Channel { within_node, pattern: timing.pattern, pair_count };
            repetitions.entry((channel, timing.bytes)).or_default().push(timing.seconds);
        }
        let mut channels = BTreeMap::<Channel, Vec<SizeTime>>::new();
        for ((channel, bytes), times) in repetitions {
            let seconds = compute_median(times).expect("each size has at least one time");
            channels.entry(channel).or_default().push(SizeTime { bytes, seconds });
        }
        Self { hosts, channels, cells: Vec::new() }
    }

    /// Adds `cells` in their order until simulating all of them once would exceed `max_effort`.
    pub fn add_collectives(
        &mut self,
        cluster: &Cluster,
        cells: Vec<ResolvedCell<'a>>,
        max_effort: u64,
        warnings: &mut Vec<String>,
    ) -> Result<(), Error> {
        let count_times = |cells: &[ResolvedCell]| cells.iter().map(|cell| cell.algorithms.len()).sum::<usize>();
        let available_count = count_times(&cells);
        let mut remaining_effort = max_effort;
        for mut cell in cells {
            let outcomes = cell.simulate(cluster, max_effort / MIN_FITTED_ALGORITHMS)?;
            let (mut finished_algorithms, mut cell_effort) = (Vec::new(), 0);
            for (&algorithm, outcome) in cell.algorithms.iter().zip(&outcomes) {
                if outcome.finished_seconds().is_some() {
                    finished_algorithms.push(algorithm);
                    cell_effort += outcome.effort;
                }
            }
            if cell_effort > remaining_effort {
                break;
            }
            remaining_effort -= cell_effort;
            if !finished_algorithms.is_empty() {
                cell.algorithms = finished_algorithms;
                self.cells.push(cell);
            }
        }
        let skipped_count = available_count - count_times(&self.cells);
        if skipped_count > 0 {
            warnings.push(format!(
                "skipped {skipped_count} of {available_count} times of collectives, which exceed the effort limit of \
                 the fit; see --effort"
            ));
        }
        Ok(())
    }

    /// Returns the observations of `channels` only, all of which must be present.
    pub fn select_channels(&self, channels: &[Channel]) -> Self {
        let channels = channels.iter().map(|channel| (*channel, self.channels[channel].clone())).collect();
        Self { hosts: self.hosts, channels, cells: Vec::new() }
    }

    /// Returns the ping-pong and the stream that the curve describes: those between nodes, unless there is one node.
    pub fn get_main_channels(&self) -> [Channel; 2] {
        let within_node = self.hosts[0] == self.hosts[1];
        [Pattern::PingPong, Pattern::Stream].map(|pattern| Channel { within_node, pattern, pair_count: 1 })
    }

    pub fn is_main_channel(&self, channel: Channel) -> bool {
        self.get_main_channels().contains(&channel)
    }

    /// Returns all times: those of each channel, and then those of each algorithm of each cell.
    pub fn list(&self) -> Vec<Observation> {
        let mut observations = Vec::new();
        for (&channel, points) in &self.channels {
            let noise = match channel.pattern {
                _ if channel.within_node && !self.is_main_channel(channel) => SHARED_MEMORY_NOISE,
                Pattern::PingPong => PING_PONG_NOISE,
                _ => STREAM_NOISE,
            };
            observations.extend(points.iter().map(|&SizeTime { bytes, seconds }| Observation {
                bytes,
                seconds,
                noise,
            }));
        }
        for cell in &self.cells {
            let times = cell.algorithms.iter().map(|algorithm| algorithm.time.seconds);
            observations.extend(times.map(|seconds| Observation {
                bytes: cell.call.bytes,
                seconds,
                noise: COLLECTIVE_NOISE,
            }));
        }
        observations
    }

    /// Simulates the times of [`Self::list`] on `cluster`. `skew_seconds` is added to those of the collectives.
    pub fn simulate(&self, cluster: &Cluster, skew_seconds: f64) -> Result<Vec<f64>, Error> {
        let mut times = Vec::new();
        for (channel, points) in &self.channels {
            let hosts = if channel.within_node { [self.hosts[0]; 2] } else { self.hosts };
            let pairs = RankPairs::new(cluster, hosts, channel.pair_count);
            for point in points {
                times.push(pairs.simulate_message(channel.pattern, point.bytes)?);
            }
        }
        let outcomes_by_cell: Vec<_> = self.cells.par_iter().map(|cell| cell.simulate(cluster, u64::MAX)).collect();
        for (cell, outcomes) in self.cells.iter().zip(outcomes_by_cell) {
            for outcome in outcomes? {
                let seconds = outcome.finished_seconds();
                times.push(
                    seconds.ok_or_else(|| Error::SimulationTooLarge(cell.measured.key.to_string()))? + skew_seconds,
                );
            }
        }
        Ok(times)
    }
}
