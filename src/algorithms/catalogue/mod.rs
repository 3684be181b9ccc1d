//! The built-in algorithms by name. An entry holds a name, parameters, requirements and a function that maps a call to
//! a family with its settings.
//!
//! Each collective has two tables: SimGrid's algorithms, with `default` first, and coll-tune's own.

pub mod allgather;
mod allreduce;
mod alltoall;
pub mod axes;
mod barrier;
pub mod bcast;
mod gather;
pub mod reduce;
mod reduce_scatter;
pub mod selectors;
mod setup;

pub use setup::Setup;

use super::{Algorithm, Collective, Origin, algorithm::Body, families::Plan, libraries::SmpiSupport};

/// The scratch memory per rank above which an algorithm that needs a multiple of its buffers is invalid. Such
/// algorithms save latency at the cost of bandwidth, so they are meant for short messages.
const MAX_SCRATCH_BYTES: u64 = 256 << 20;

/// The defect of SimGrid's copies of the arrival-pattern-aware algorithms.
const LEAKS_PROBE_STATE: SmpiSupport =
    SmpiSupport::Defective("leaves messages and a counter behind, which change the next call");
/// The defect of SimGrid's copies of some segmented algorithms.
const DROPS_TAIL: SmpiSupport = SmpiSupport::Defective("drops the data after the last whole segment");

/// The SimGrid table and the coll-tune table of `collective`.
pub const fn get_tables(collective: Collective) -> [&'static [Algorithm]; 2] {
    match collective {
        Collective::Allgather => [allgather::SIMGRID, allgather::COLL_TUNE],
        Collective::Allgatherv => [allgather::SIMGRID_V, allgather::COLL_TUNE_V],
        Collective::Allreduce => [allreduce::SIMGRID, allreduce::COLL_TUNE],
        Collective::Alltoall => [alltoall::SIMGRID, alltoall::COLL_TUNE],
        Collective::Alltoallv => [alltoall::SIMGRID_V, alltoall::COLL_TUNE_V],
        Collective::Barrier => [barrier::SIMGRID, barrier::COLL_TUNE],
        Collective::Bcast => [bcast::SIMGRID, bcast::COLL_TUNE],
        Collective::Gather => [gather::SIMGRID_GATHER, gather::COLL_TUNE_GATHER],
        Collective::Reduce => [reduce::SIMGRID, reduce::COLL_TUNE],
        Collective::ReduceScatter => [reduce_scatter::SIMGRID, reduce_scatter::COLL_TUNE],
        Collective::Scatter => [gather::SIMGRID_SCATTER, gather::COLL_TUNE_SCATTER],
    }
}

/// Defines an entry whose `planner` maps a call to a plan. [`build_table`] sets its collective and origin.
pub const fn define_entry(
    name: &'static str,
    family: &'static str,
    summary: &'static str,
    planner: fn(&Setup) -> Plan,
) -> Algorithm {
    Algorithm::with_body(name, family, summary, Body::Planned(planner))
}

/// Sets the `collective` and `origin` of all `entries`. Compilation fails if one models a library but has no binding.
pub const fn build_table<const N: usize>(
    collective: Collective,
    origin: Origin,
    mut entries: [Algorithm; N],
) -> [Algorithm; N] {
    let mut index = 0;
    while index < N {
        let needs_binding = matches!(origin, Origin::SimGrid | Origin::Library);
        assert!(
            !needs_binding || entries[index].binding.is_some(),
            "an algorithm of SimGrid or a library needs a binding"
        );
        entries[index] = Algorithm { collective, origin, ..entries[index] };
        index += 1;
    }
    entries
}
