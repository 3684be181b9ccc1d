//! The errors of calibration.

use crate::{platform, simulator};

/// A failure to calibrate a platform.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// All measurements were skipped.
    #[error(
        "no measured time can be fitted; calibration needs point-to-point times, or the slowest rank's times of \
         collectives that can be simulated on the platform"
    )]
    NoUsableMeasurements,
    /// Latencies are fitted by scaling, which cannot change 0.
    #[error(
        "the route from {source_host} to {destination_host} has latency 0; set a nonzero `lat` or `latency` as the \
         initial value for calibration"
    )]
    ZeroLatency { source_host: String, destination_host: String },
    /// A collective that could be simulated on the base platform cannot be on a candidate.
    #[error("simulating {0} exceeds the simulator's memory limit; lower --effort")]
    SimulationTooLarge(String),
    /// The text of the base platform is not well-formed XML.
    #[error("cannot parse the base platform: {0}")]
    InvalidXml(String),
    #[error(transparent)]
    Platform(#[from] platform::Error),
    #[error(transparent)]
    Simulator(#[from] simulator::Error),
}
