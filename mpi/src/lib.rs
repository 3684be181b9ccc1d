//! Runs the collective algorithms that coll-tune selects in real MPI jobs.
//!
//! Preloaded or linked, this library replaces `MPI_Bcast` and ten other collectives. An intercepted call passes through
//! these modules in order:
//!
//! 1. `exports` defines the MPI symbols, and `runtime` dispatches each call.
//! 2. `operation` validates the arguments and describes them as raw bytes.
//! 3. `policy` selects the algorithm.
//! 4. `communicator` and `execution` run it over `transport`, which makes point-to-point calls through `ffi`.
//!
//! Any step can leave the call to the MPI library, with a `fallback::FallbackReason`. For a legal call, all ranks make
//! that decision identically.

mod budget;
mod communicator;
mod execution;
mod exports;
mod fallback;
mod ffi;
mod log;
mod operand;
mod operation;
mod policy;
mod runtime;
mod schedule_cache;
mod startup;
mod statistics;
mod transport;

pub use coll_tune::algorithms::{Call, Collective};
pub use exports::World;
pub use policy::{select_with, set_tuned_range};
