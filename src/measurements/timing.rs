//! One measured time, and the setup of the benchmark run that produced it.

use std::num::NonZeroU32;

use crate::{algorithms::Collective, text};

/// The number of messages that each sender of a [`Pattern::Stream`] has in flight: the default of OSU.
pub const STREAM_WINDOW: u32 = 64;

/// The communication pattern of a benchmark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pattern {
    /// Two ranks exchange one message at a time. The time is half the round trip.
    PingPong,
    /// One rank sends a window of concurrent messages to another. The time is the total divided by the message count.
    Stream,
    /// One call of a collective. The time is that of the slowest rank, unless [`Setup::is_rooted_mean`] is set.
    Collective(Collective),
}

/// One row of a benchmark's output.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// What was timed.
    pub pattern: Pattern,
    /// The message size, as in [`Call::bytes`](crate::algorithms::Call::bytes).
    pub bytes: u64,
    /// The measured time, which is positive and finite.
    pub seconds: f64,
    /// The conditions of the run.
    pub setup: Setup,
}

/// The conditions of a benchmark run. Benchmarks print few of them, so users supply the rest as `key=value`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Setup {
    /// The pattern of rows that do not state their own; the key is `collective`.
    pub pattern: Option<Pattern>,
    /// The size of the communicator.
    pub ranks: Option<NonZeroU32>,
    /// The number of nodes.
    pub nodes: Option<NonZeroU32>,
    /// The maximum number of ranks on a node.
    pub ranks_per_node: Option<NonZeroU32>,
    /// Whether ranks were mapped round-robin over the nodes instead of in blocks; the key is `map`.
    pub cyclic: bool,
    /// The name of the algorithm that was forced, or empty if the MPI library selected it.
    pub algorithm: String,
    /// A label of the run. Times are compared only within a run.
    pub run: String,
    /// The unit of a time column whose header states none.
    pub unit: Option<TimeUnit>,
    /// Whether the time is the mean over the ranks of a rooted collective. Most ranks return long before such a
    /// collective ends, so calibration cannot use the time.
    pub is_rooted_mean: bool,
    /// The number of concurrent streams from one node, if the benchmark states it. The time is then the total divided
    /// by the message count of all those streams.
    pub pair_count: Option<NonZeroU32>,
}

impl Setup {
    /// The keys that [`Self::set_value`] accepts.
    pub const KEYS: [&str; 8] = ["collective", "ranks", "nodes", "ranks_per_node", "map", "algorithm", "run", "unit"];

    /// Sets the field that `key` names. The error message names the key and the value.
    pub fn set_value(&mut self, key: &str, value: &str) -> Result<(), String> {
        let parse_count = || value.parse().map_err(|_| format!("`{key}` must be a positive integer, got `{value}`"));
        match key {
            "collective" => self.pattern = Some(Pattern::parse(value)?),
            "ranks" => self.ranks = Some(parse_count()?),
            "nodes" => self.nodes = Some(parse_count()?),
            "ranks_per_node" => self.ranks_per_node = Some(parse_count()?),
            "map" if value.eq_ignore_ascii_case("block") => self.cyclic = false,
            "map" if value.eq_ignore_ascii_case("cyclic") => self.cyclic = true,
            "map" => return Err(format!("`map` must be `block` or `cyclic`, got `{value}`")),
            "algorithm" => value.clone_into(&mut self.algorithm),
            "run" => value.clone_into(&mut self.run),
            "unit" => {
                let unit = TimeUnit::parse(value);
                self.unit = Some(unit.ok_or_else(|| format!("`unit` must be s, ms, us or ns, got `{value}`"))?);
            }
            _ => return Err(format!("unknown key `{key}`{}", text::format_suggestion(key, Self::KEYS))),
        }
        Ok(())
    }

    /// Applies each of `settings`, which have the form `key=value`.
    pub fn apply_settings<'a>(&mut self, settings: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
        for setting in settings {
            let (key, value) = setting.split_once('=').ok_or_else(|| format!("expected key=value, got `{setting}`"))?;
            self.set_value(&key.trim().replace('-', "_"), value.trim())?;
        }
        Ok(())
    }

    /// Returns the maximum number of ranks on a node in a run of `ranks` ranks, if the setup determines it.
    pub fn compute_ranks_per_node(&self, ranks: u32) -> Option<u32> {
        let stated = self.ranks_per_node.map(NonZeroU32::get);
        let evenly_spread = self.nodes.map(|nodes| ranks.div_ceil(nodes.get()));
        // A round-robin mapping uses every node, however many ranks one node could hold.
        if self.cyclic { evenly_spread.or(stated) } else { stated.or(evenly_spread) }
    }

    /// Returns whether the two ranks of a point-to-point benchmark are known to have shared a node.
    pub fn is_pair_within_node(&self) -> bool {
        match self.nodes {
            Some(nodes) => nodes.get() == 1,
            None => !self.cyclic && self.ranks_per_node.is_some_and(|ranks_per_node| ranks_per_node.get() > 1),
        }
    }

    /// Changes a placement that describes a job of `job_ranks` ranks into that of the job's first `ranks` ranks.
    pub(super) fn restrict_to_first_ranks(&mut self, ranks: u32, job_ranks: u32) {
        let Some(job_ranks_per_node) = self.compute_ranks_per_node(job_ranks) else { return };
        let (nodes, ranks_per_node) = if self.cyclic {
            let nodes = self.nodes.map_or(job_ranks.div_ceil(job_ranks_per_node), NonZeroU32::get).min(ranks);
            (nodes, ranks.div_ceil(nodes))
        } else {
            (ranks.div_ceil(job_ranks_per_node), job_ranks_per_node.min(ranks))
        };
        (self.nodes, self.ranks_per_node) = (NonZeroU32::new(nodes), NonZeroU32::new(ranks_per_node));
    }
}

impl Pattern {
    /// Parses a name as coll-tune, the MPI standard, OSU or IMB spell it.
    pub(super) fn parse(name: &str) -> Result<Self, String> {
        let name = name.to_lowercase().replace([' ', '-'], "_");
        let collective = match name.trim_start_matches("mpi_") {
            "pingpong" | "ping_pong" => return Ok(Self::PingPong),
            "stream" => return Ok(Self::Stream),
            "broadcast" => "bcast",
            "all_to_all_personalized_exchange" => "alltoall",
            "all_to_allv_personalized_exchange" => "alltoallv",
            other => other,
        };
        collective.parse::<Collective>().map(Self::Collective).map_err(|error| error.to_string())
    }

    /// Returns whether the pattern is a ping-pong or a stream.
    pub const fn is_point_to_point(self) -> bool {
        !matches!(self, Self::Collective(_))
    }
}

/// The unit of a time in an input file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TimeUnit {
    units_per_second: u32,
}

impl TimeUnit {
    /// The unit in which OSU and IMB print times.
    pub const MICROSECOND: Self = Self { units_per_second: 1_000_000 };

    /// Parses a symbol or a name, such as `us` or `microseconds`.
    pub(super) fn parse(name: &str) -> Option<Self> {
        let units_per_second = match name.to_lowercase().as_str() {
            "s" | "sec" | "secs" | "seconds" => 1,
            "ms" | "msec" | "milliseconds" => 1_000,
            "us" | "µs" | "μs" | "usec" | "microseconds" => 1_000_000,
            "ns" | "nsec" | "nanoseconds" => 1_000_000_000,
            _ => return None,
        };
        Some(Self { units_per_second })
    }

    pub(super) fn convert_to_seconds(self, amount: f64) -> f64 {
        amount / f64::from(self.units_per_second)
    }
}
