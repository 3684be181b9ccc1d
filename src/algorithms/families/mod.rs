//! The parameterized algorithms to which the catalogue's names resolve.
//!
//! A family is a small value that holds its settings and implements [`Family`]. Equal values send the same messages.
//!
//! # Cost formulas
//!
//! Each family states the cost of its critical path in the Hockney model, without contention and local copies. The
//! formulas are documentation only; the simulator runs the code.
//!
//! | Symbol | Meaning |
//! |---|---|
//! | `p` | the number of ranks |
//! | `n` | the size of the vector in bytes (bcast, reduce, allreduce) |
//! | `b` | the size of one rank's block in bytes (all other collectives) |
//! | `k`, `s` | the radix or fan-out, and the segment size in bytes |
//! | `α` | the latency of a message; messages that are posted together pay it once |
//! | `β`, `γ` | the time to transfer one byte, and to reduce one byte |
//!
//! # Sources
//!
//! - *Thakur et al.*: Thakur, Rabenseifner and Gropp, "Optimization of collective communication operations in MPICH",
//!   2005.
//! - *STAR-MPI*: Faraj, Yuan and Lowenthal, "STAR-MPI: self tuned adaptive routines for MPI collective operations",
//!   2006, whose algorithms SimGrid includes.
//! - *Open MPI* and *MPICH*: the algorithms in `ompi/mca/coll/base` and in `src/mpi/coll`.

pub mod arrival;
pub mod butterfly;
pub mod direct;
pub mod doubling;
pub mod groups;
pub mod lanes;
pub mod mesh;
mod nested;
pub mod ring;
pub mod rounds;
pub mod sequence;
pub mod subtree;
pub mod tree;
pub mod two_level;
pub mod two_trees;
pub mod variants;

pub use nested::NestedAlgorithm;

use super::{Choice, Comm, Operands, Program, algorithm::Body};

/// An algorithm with all its settings.
pub trait Family {
    /// Whether every message is known to be exactly one block, which lets more choices share a schedule.
    const SENDS_SINGLE_BLOCKS: bool = false;

    /// Runs one rank's part of the collective.
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>);
}

/// Declares [`Plan`] with one variant per family. Each family's future is boxed at its own size, and not at that of the
/// largest.
macro_rules! declare_plans {
    ($($module:ident::{$($family:ident),*};)*) => {
        /// Any family with its settings.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Plan {
            $($($family($module::$family),)*)*
        }

        $($(impl From<$module::$family> for Plan {
            fn from(family: $module::$family) -> Self {
                Self::$family(family)
            }
        })*)*

        impl Plan {
            /// Returns the future of [`Family::run`].
            pub fn start_program<'a>(self, comm: Comm<'a>, operands: Operands<'a>) -> Program<'a> {
                match self {
                    $($(Self::$family(family) => Box::pin(async move { family.run(&comm, &operands).await }),)*)*
                }
            }

            /// See [`Family::SENDS_SINGLE_BLOCKS`].
            pub fn sends_single_blocks(&self) -> bool {
                match self {
                    $($(Self::$family(_) => $module::$family::SENDS_SINGLE_BLOCKS,)*)*
                }
            }
        }
    };
}

declare_plans! {
    self::{NoOperation, SingleRank, UserDefined};
    arrival::{ArrivalBcast, ArrivalReduce, ArrivalScatterBcast};
    butterfly::{BitReversedHalving, DistanceHalvingAllgather, RabenseifnerAllreduce, RabenseifnerReduce};
    butterfly::{RecursiveDoublingAllreduce, RecursiveDoublingBarrier, RecursiveHalvingReduceScatter};
    direct::{LinearExchange, OneSidedAlltoall, PairwiseExchange, PairwiseReduceScatter, SlidingWindowExchange};
    doubling::{RecursiveDoublingAllgather, RecursiveDoublingAlltoall, RecursiveDoublingReduceScatter};
    groups::{GroupLanesAllgather, GroupPipelineAllreduce, GroupRingAllgather};
    lanes::{MultiLane};
    mesh::{Mesh};
    ring::{DoubleRingBarrier, NeighborExchange, PrepostedRingAllgather, RingAllgather, RingAllreduce};
    ring::{RingReduceScatter, SegmentedRingAllgather};
    rounds::{BruckAlltoall, Dissemination, RadixAllgather, RadixReduceScatter, RecursiveExchange};
    sequence::{GatherBcast, PaddedAllreduce, ReduceBcast, ReduceScatterGather, ReduceThenScatter};
    subtree::{KnomialGatherScatter, LinearGatherScatter, ScatterAllgather, SynchronizedGather};
    tree::{SequentialLinearBcast, TreeBcast, TreeReduce, TreeReduceBcast};
    two_level::{TwoLevel};
    two_trees::{DoubleTree, SplitBinaryTreeBcast};
    variants::{FullDissemination, RecursiveMultiplying, Sparbit};
}

/// Any collective on one rank, where it is at most a local copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SingleRank;

impl Family for SingleRank {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        op.copy_own_block(comm);
    }
}

/// A call of 0 bytes, in the algorithms that then return without sending empty messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NoOperation;

impl Family for NoOperation {
    async fn run(&self, _: &Comm<'_>, _: &Operands<'_>) {}
}

/// An algorithm from [`Algorithm::new`](super::Algorithm::new), which has its own `async fn`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UserDefined(pub Choice);

impl Family for UserDefined {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        if let Body::Custom(start) = self.0.algorithm().body {
            start(*comm, *op, self.0).await;
        }
    }
}
