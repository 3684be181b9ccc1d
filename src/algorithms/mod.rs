//! The collective algorithms, each written once as the `async fn` that one rank runs against a [`Transport`]. This
//! module knows nothing of time, network links or decision tables.
//!
//! - `blocks` has the patterns that algorithms share: trees, pipelines, butterflies and k-ary rounds.
//! - `families` has the parameterized algorithms that are built from them, each with its source and cost.
//! - [`sampling`] has the marks by which they declare their repetition to an estimate.
//! - `catalogue` and [`libraries`] have the named entries, each of which maps a call to a family and its settings.

mod algorithm;
mod blocks;
mod call;
mod catalogue;
mod choice;
mod collective;
mod comm;
mod families;
mod job;
pub mod libraries;
mod nodes;
mod operands;
mod parameter;
mod registry;
mod requirement;
pub mod sampling;
mod schedule_kind;
mod transfers;
mod transport;

#[cfg(all(doctest, feature = "tuner"))]
#[doc = include_str!("../../docs/adding-an-algorithm.md")]
struct AddingAnAlgorithmDoctests;

pub use algorithm::{Algorithm, Origin, Start};
pub use call::{Call, MAX_ELEMENT_SIZE};
pub use choice::{Choice, ChoiceError, Schedule, find_schedule_representatives};
pub use collective::{Collective, ParseCollectiveError};
pub use comm::Comm;
pub use job::{AlltoallvLayout, Job, Program, Selector, build_program};
pub use libraries::{list_mpich_algorithms, list_openmpi_algorithms};
pub use nodes::Nodes;
pub use operands::Operands;
pub use parameter::{Axis, Parameter, Stage};
pub use registry::{RegisterError, grid, list_known, list_registered, register};
pub use requirement::Requirement;
pub use schedule_kind::ScheduleKind;
pub use transfers::Transfers;
pub use transport::{Buffer, LibraryWork, Rank, RankList, Request, SendMode, Span, Stride, Tag, Transport};
