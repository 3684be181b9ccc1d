//! One binary for all integration tests, so that polars is linked once.
//!
//! Tests that need SimGrid, an MPI library or third-party data are ignored by default; `.ci/run` runs them.

mod algorithms;
mod docs;
mod html;
mod layers;
mod measurements;
mod outputs;
mod platform;
mod simulator;
pub mod support;
mod targets;
mod tuning;
mod verifier;
