//! The inputs, results and errors of a simulation.

use super::{deadlock::Deadlock, resources::ResourceLimit};
use crate::{
    algorithms::{Call, Choice, Rank, Requirement, Selector},
    platform,
};

/// One call of one algorithm: the input of a simulation.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub choice: Choice,
    pub call: Call,
    pub root: Rank,
    /// Selects the algorithms of nested collectives.
    pub selector: &'a dyn Selector,
    /// The time at which each rank enters the collective, in seconds. Ranks beyond the list enter at time 0.
    pub arrivals: &'a [f64],
}

impl<'a> Run<'a> {
    /// Creates a run with root 0 in which all ranks enter at time 0.
    pub fn new(choice: Choice, call: Call, selector: &'a dyn Selector) -> Self {
        Self { choice, call, root: 0, selector, arrivals: &[] }
    }

    pub(super) fn get_arrival_time(&self, rank: Rank) -> f64 {
        self.arrivals.get(rank as usize).copied().unwrap_or(0.0)
    }
}

/// The caller's limits, beyond which a simulation stops early.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Limit on the simulated time.
    pub seconds: f64,
    /// Limit on [`Outcome::effort`].
    pub effort: u64,
}

impl Limits {
    pub const NONE: Self = Self { seconds: f64::INFINITY, effort: u64::MAX };
}

/// How a simulation ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// The last rank left the collective at this time, in seconds.
    Finished(f64),
    /// The call takes at least this time, in seconds, which exceeds [`Limits::seconds`].
    TimeLimitExceeded(f64),
    /// The simulation exceeded [`Limits::effort`] or a [`ResourceLimit`].
    CostLimitExceeded,
}

impl Status {
    const fn finished_seconds(self) -> Option<f64> {
        if let Self::Finished(seconds) = self { Some(seconds) } else { None }
    }
}

/// The result of a simulation, and the cost of computing it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    pub status: Status,
    /// The number of sends and probes.
    pub message_count: u64,
    /// The number of messages plus the solver's work in units of one message. Unlike CPU time, it is the same on
    /// every machine.
    pub effort: u64,
}

impl Outcome {
    /// Returns the simulated time of a run that finished, and `None` for one that was stopped.
    pub const fn finished_seconds(&self) -> Option<f64> {
        self.status.finished_seconds()
    }
}

/// The result of [`Simulator::estimate`](super::Simulator::estimate), and the cost of computing it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// Unless the estimate is exact, the time of [`Status::TimeLimitExceeded`] is a bound on the estimated time, and
    /// not on the exact one.
    pub status: Status,
    /// Whether `status` is that of the exact simulation, bit for bit.
    pub is_exact: bool,
    /// The number of sends and probes that were simulated. An exact estimate simulates all of them.
    pub message_count: u64,
    /// In the unit of [`Outcome::effort`].
    pub effort: u64,
}

impl Estimate {
    /// Returns the estimated time of a run that finished, and `None` for one that was stopped.
    pub const fn finished_seconds(&self) -> Option<f64> {
        self.status.finished_seconds()
    }
}

/// A lower bound on the time of a run, and the cost of computing it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LowerBound {
    pub seconds: f64,
    /// The number of sends and receives that were timed.
    pub effort: u64,
}

/// Why a run cannot be simulated.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{ranks} ranks requested, but the placement has room for {max_ranks} ranks; check --ranks, --hostfile and \
         --ranks-per-node"
    )]
    TooManyRanks { ranks: u32, max_ranks: u32 },
    #[error("root {root} is out of range: it must be less than the rank count, {ranks}")]
    InvalidRoot { root: Rank, ranks: u32 },
    #[error("{choice} does not apply to this call: it needs {requirement}")]
    Unsupported { choice: Choice, requirement: Requirement },
    #[error(transparent)]
    Deadlock(#[from] Deadlock),
    /// The platform has no route between two communicating hosts.
    #[error(transparent)]
    Route(#[from] Box<platform::Error>),
    #[error(transparent)]
    TooLarge(#[from] ResourceLimit),
}
