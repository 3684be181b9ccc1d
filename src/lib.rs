//! Tunes MPI collectives for a cluster by simulation.
//!
//! | To | Start at |
//! |---|---|
//! | read a platform and place ranks on it | [`platform::Cluster`] |
//! | time one algorithm | [`simulator::Simulator`] |
//! | tune, or score rules | [`search::tune`], [`search::score`] |
//! | ask rules, or render them | [`rules::Rules`], [`emit::render`] |
//! | add an algorithm, and prove it | [`algorithms::register`], [`verifier::verify`] |
//!
//! This is `examples/library.rs`, which does all of that:
//!
//! ```
#![doc = include_str!("../examples/library.rs")]
//! ```

pub mod algorithms;
pub mod rules;
pub mod text;
pub mod units;
pub mod yaml;

#[cfg(feature = "tuner")]
pub mod analysis;
#[cfg(feature = "tuner")]
pub mod calibration;
#[cfg(feature = "tuner")]
pub mod emit;
#[cfg(feature = "tuner")]
pub mod evaluation;
#[cfg(feature = "tuner")]
pub mod fit;
#[cfg(feature = "tuner")]
pub mod measurements;
#[cfg(feature = "tuner")]
pub mod platform;
#[cfg(feature = "tuner")]
pub mod report;
#[cfg(feature = "tuner")]
pub mod scoring;
#[cfg(feature = "tuner")]
pub mod search;
#[cfg(feature = "tuner")]
pub mod simulator;
#[cfg(feature = "tuner")]
pub mod statistics;
#[cfg(feature = "tuner")]
pub mod targets;
#[cfg(feature = "tuner")]
pub mod verifier;
