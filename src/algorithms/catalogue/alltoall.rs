//! The entries of alltoall and, in the tables ending in `_V`, of alltoallv. No rank knows the sizes of the other ranks'
//! blocks in an alltoallv, so its plan must not depend on the call's bytes.

use super::{MAX_SCRATCH_BYTES, axes::*, build_table, define_entry, selectors::select_ompi_alltoall};
use crate::algorithms::{
    Algorithm,
    Collective::{Allgather, Alltoall, Alltoallv, Barrier},
    Origin, Parameter,
    Requirement::{self, PowerOfTwo},
    families::{
        direct::{
            LinearExchange, OneSidedAlltoall, PairwiseExchange, PeerOrder, SlidingWindowExchange, Synchronization,
        },
        doubling::RecursiveDoublingAlltoall,
        mesh::Mesh,
        rounds::BruckAlltoall,
    },
    libraries::{
        SmpiGuard,
        SmpiSupport::{Correct, Defective, Guarded},
    },
};

/// The requirement of the algorithms that gather other ranks' whole inputs.
const ALL_INPUTS_FIT_IN_SCRATCH: &[Requirement] =
    &[Requirement::Scratch { ranks_power: 2, max_bytes: MAX_SCRATCH_BYTES }];

pub const SIMGRID: &[Algorithm] = &build_table(
    Alltoall,
    Origin::SimGrid,
    [
        define_entry("default", "selector", "The algorithm that Open MPI's rules select", |setup| {
            setup.delegate_to(select_ompi_alltoall(setup))
        })
        .with_repair("Where the rules name `pair` and the ranks are no power of two, `ring` runs")
        .in_smpi(Defective("throws on some rank counts")),
        PAIR.in_smpi(Correct),
        PAIR_LIGHT_BARRIER.in_smpi(Correct),
        PAIR_MPI_BARRIER.in_smpi(Correct),
        PAIR_ONE_BARRIER.in_smpi(Correct),
        SHIFT.in_smpi(Correct),
        RING_LIGHT_BARRIER.in_smpi(Correct),
        RING_MPI_BARRIER.in_smpi(Correct),
        RING_ONE_BARRIER.in_smpi(Correct),
        LINEAR_CONCURRENT.in_smpi(Correct),
        define_entry("mvapich2_scatter_dest", "burst", "Four ranks at a time, itself included", |setup| {
            setup.skip_if_empty(LinearExchange::Batches {
                steps: setup.get_parameter_or(Parameter::Window, 4).min(setup.ranks),
                self_message: true,
            })
        })
        .takes(&[build_off_grid_axis(Parameter::Window)])
        .in_smpi(Correct),
        BRUCK.in_smpi(Correct),
        define_entry("rdb", "doubling", "Recursive doubling of whole inputs", |_| RecursiveDoublingAlltoall.into())
            .needs(ALL_INPUTS_FIT_IN_SCRATCH)
            .in_smpi(Correct),
        define_entry(
            "2dmesh",
            "mesh",
            "Whole inputs along the rows of a 2D mesh, then blocks along its columns",
            |setup| Mesh::new_2d(setup.ranks).into(),
        )
        .needs(ALL_INPUTS_FIT_IN_SCRATCH)
        .in_smpi(Guarded(&[SmpiGuard::EvenRanks])),
        define_entry(
            "3dmesh",
            "mesh",
            "Whole inputs within the planes of a 3D mesh, then blocks across them",
            |setup| Mesh::new_3d(setup.ranks).into(),
        )
        .needs(ALL_INPUTS_FIT_IN_SCRATCH)
        .in_smpi(Guarded(&[SmpiGuard::PowerOfTwoFromFour])),
        define_entry("pair_rma", "one-sided", "One-sided puts between fences", |_| OneSidedAlltoall.into())
            .needs(&[PowerOfTwo])
            .calls(&[Allgather, Barrier])
            .with_repair("Each block lands at its own offset")
            .in_smpi(Defective("stores blocks at wrong offsets")),
    ],
);

pub const SIMGRID_V: &[Algorithm] = &build_table(
    Alltoallv,
    Origin::SimGrid,
    [
        ASCENDING.to_alias("default").in_smpi(Correct),
        ASCENDING.in_smpi(Correct),
        PAIR.in_smpi(Correct),
        PAIR_LIGHT_BARRIER.in_smpi(Correct),
        PAIR_MPI_BARRIER.in_smpi(Correct),
        PAIR_ONE_BARRIER.in_smpi(Correct),
        define_entry(
            "ring",
            "pairwise",
            "Pairwise exchange: by xor for a power of two, else at increasing distance",
            |setup| {
                PairwiseExchange(
                    if setup.ranks.is_power_of_two() { PeerOrder::Xor } else { PeerOrder::Upward },
                    Synchronization::None,
                )
                .into()
            },
        )
        .takes(&[SPLIT])
        .in_smpi(Correct),
        RING_LIGHT_BARRIER.in_smpi(Correct),
        RING_MPI_BARRIER.in_smpi(Correct),
        RING_ONE_BARRIER.in_smpi(Correct),
        define_entry("bruck", "burst", "Four ranks at a time: not Bruck's algorithm", |setup| {
            LinearExchange::Batches {
                steps: setup.get_parameter_or(Parameter::Window, 4).min(setup.ranks),
                self_message: false,
            }
            .into()
        })
        .takes(&[build_off_grid_axis(Parameter::Window)])
        .in_smpi(Correct),
    ],
);

pub const COLL_TUNE: &[Algorithm] = &build_table(Alltoall, Origin::CollTune, [WINDOWED]);
pub const COLL_TUNE_V: &[Algorithm] =
    &build_table(Alltoallv, Origin::CollTune, [LINEAR_CONCURRENT.with_name("direct"), WINDOWED]);

pub const SHIFT: Algorithm = define_entry("ring", "pairwise", "Pairwise exchange at increasing distance", |_| {
    PairwiseExchange(PeerOrder::Upward, Synchronization::None).into()
})
.takes(&[SPLIT]);

pub const BRUCK: Algorithm =
    define_entry("bruck", "bruck", "Each round moves blocks by one digit of their distance", |setup| {
        match setup.get_radix(2) {
            radix if radix == setup.ranks && radix > 2 => setup.delegate_to(&LINEAR_CONCURRENT),
            radix => BruckAlltoall { radix }.into(),
        }
    })
    .takes(&[RADIX, SPLIT]);

pub const PAIR: Algorithm = define_entry("pair", "pairwise", "With one partner at a time, by xor", |_| {
    PairwiseExchange(PeerOrder::Xor, Synchronization::None).into()
})
.needs(&[PowerOfTwo]);

const PAIR_LIGHT_BARRIER: Algorithm =
    define_entry("pair_light_barrier", "pairwise", "`pair`, with a handshake between steps", |_| {
        PairwiseExchange(PeerOrder::Xor, Synchronization::Light).into()
    })
    .needs(&[PowerOfTwo]);

const PAIR_MPI_BARRIER: Algorithm =
    define_entry("pair_mpi_barrier", "pairwise", "`pair`, with a barrier before every step", |_| {
        PairwiseExchange(PeerOrder::Xor, Synchronization::EveryStep).into()
    })
    .needs(&[PowerOfTwo])
    .calls(&[Barrier]);

const PAIR_ONE_BARRIER: Algorithm = define_entry("pair_one_barrier", "pairwise", "`pair`, after a barrier", |_| {
    PairwiseExchange(PeerOrder::Xor, Synchronization::OneBarrier).into()
})
.needs(&[PowerOfTwo])
.calls(&[Barrier]);

const RING_LIGHT_BARRIER: Algorithm =
    define_entry("ring_light_barrier", "pairwise", "`ring`, with a handshake between steps", |_| {
        PairwiseExchange(PeerOrder::Upward, Synchronization::Light).into()
    });

const RING_MPI_BARRIER: Algorithm =
    define_entry("ring_mpi_barrier", "pairwise", "`ring`, with a barrier before every step", |_| {
        PairwiseExchange(PeerOrder::Upward, Synchronization::EveryStep).into()
    })
    .calls(&[Barrier]);

const RING_ONE_BARRIER: Algorithm = define_entry("ring_one_barrier", "pairwise", "`ring`, after a barrier", |_| {
    PairwiseExchange(PeerOrder::Upward, Synchronization::OneBarrier).into()
})
.calls(&[Barrier]);

pub const LINEAR_CONCURRENT: Algorithm =
    define_entry("basic_linear", "burst", "To all ranks at once, each starting with a different one", |_| {
        LinearExchange::ReceivesFirst(PeerOrder::Downward).into()
    })
    .takes(&[SPLIT]);

const ASCENDING: Algorithm =
    define_entry("ompi_basic_linear", "burst", "To all ranks at once, in ascending order", |_| {
        LinearExchange::ReceivesFirst(PeerOrder::Ascending).into()
    });

const WINDOWED: Algorithm = define_entry("windowed", "window", "A sliding window of peers", |setup| {
    match setup.get_parameter_or(Parameter::Window, 8) {
        window if window + 1 < setup.ranks => SlidingWindowExchange { window }.into(),
        _ => setup.delegate_to(&LINEAR_CONCURRENT),
    }
})
.takes(&[WINDOW, SPLIT]);
