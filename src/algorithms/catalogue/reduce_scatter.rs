//! The entries of reduce_scatter.

use super::{axes::*, build_table, define_entry, gather, reduce, setup::StageAlgorithms};
use crate::algorithms::{
    Algorithm,
    Collective::{Reduce, ReduceScatter, Scatter},
    Origin,
    Parameter::{Inter, Intra},
    Requirement::{Commutative, PowerOfTwo, UniformNodes},
    families::{
        NestedAlgorithm,
        butterfly::{BitReversedHalving, RecursiveHalvingReduceScatter},
        direct::PairwiseReduceScatter,
        doubling::RecursiveDoublingReduceScatter,
        lanes::MultiLane,
        ring::RingReduceScatter,
        rounds::{RadixReduceScatter, RoundPattern},
        sequence::ReduceThenScatter,
    },
    libraries::{
        SmpiGuard,
        SmpiSupport::{Correct, Guarded},
    },
};

pub const SIMGRID: &[Algorithm] = &build_table(
    ReduceScatter,
    Origin::SimGrid,
    [
        define_entry("default", "reduce-scatter", "Flat reduce to rank 0, then a flat scatter", |_| {
            let (reduce, scatter) = (NestedAlgorithm::fixed(&reduce::DEFAULT), NestedAlgorithm::fixed(&gather::FLAT));
            ReduceThenScatter { reduce, scatter, unequal_blocks_fallback: Some(NestedAlgorithm::FlatMpich) }.into()
        })
        .in_smpi(Correct),
        PAIRWISE.in_smpi(Correct),
        DOUBLING.in_smpi(Correct),
        BIT_REVERSED.in_smpi(Guarded(&[SmpiGuard::EqualBlocks])),
        define_entry(
            "ompi_basic_recursivehalving",
            "halve-deliver",
            "Recursive halving, the farthest peer first",
            |setup| setup.skip_if_empty(RecursiveHalvingReduceScatter::FarNonEmpty),
        )
        .needs(&[Commutative])
        .with_repair("With empty blocks, only the empty message of a step is left out")
        .in_smpi(Guarded(&[SmpiGuard::EqualBlocks])),
        define_entry("ompi_butterfly", "halve-deliver", "Recursive halving in rank order, then an exchange", |_| {
            RecursiveHalvingReduceScatter::Near.into()
        })
        .takes(&[SPLIT])
        .with_repair("One rank copies its block")
        .in_smpi(Correct),
        RING.in_smpi(Correct),
    ],
);

pub const COLL_TUNE: &[Algorithm] = &build_table(
    ReduceScatter,
    Origin::CollTune,
    [
        define_entry("direct", "bruck", "Each block goes straight to its owner, all at once", |setup| {
            RadixReduceScatter(RoundPattern::Bruck(setup.ranks)).into()
        })
        .takes(&[SPLIT])
        .needs(&[Commutative]),
        BRUCK,
        EXCHANGE,
        define_entry("reduce_then_scatter", "reduce-scatter", "The selected reduce, then the selected scatter", |_| {
            ReduceThenScatter {
                reduce: NestedAlgorithm::Selected,
                scatter: NestedAlgorithm::Selected,
                unequal_blocks_fallback: None,
            }
            .into()
        })
        .calls(&[Reduce, Scatter]),
        define_entry("lanes", "lanes", "Within each node, then among the ranks with the same local rank", |setup| {
            let intra_node = setup.select_stage(Intra, &STAGES);
            setup.collapse_trivial_level(
                &STAGES,
                MultiLane {
                    node_reduce_scatter: intra_node,
                    inter_node: setup.select_stage(Inter, &STAGES),
                    node_allgather: intra_node,
                },
            )
        })
        .takes(&[INTRA, INTER_OR_RING, LANE_RADIX, SPLIT])
        .needs(&[Commutative, UniformNodes]),
    ],
);

/// The algorithms for the values `direct`, `tree`, `ring` and `shares` of `intra` and `inter`.
pub const STAGES: StageAlgorithms = [&BRUCK, &BRUCK, &RING, &EXCHANGE];

pub const PAIRWISE: Algorithm =
    define_entry("mpich_pair", "pairwise", "Each block goes straight to its owner, one peer at a time", |setup| {
        setup.skip_if_empty(PairwiseReduceScatter)
    })
    .needs(&[Commutative]);

pub const DOUBLING: Algorithm =
    define_entry("mpich_rdb", "doubling", "Recursive doubling of nearly all blocks", |_| {
        RecursiveDoublingReduceScatter.into()
    });

pub const BIT_REVERSED: Algorithm =
    define_entry("mpich_noncomm", "halve-deliver", "Recursive halving of shuffled blocks", |_| {
        BitReversedHalving.into()
    })
    .takes(&[SPLIT])
    .needs(&[PowerOfTwo]);

const RING: Algorithm = define_entry("ompi_ring", "ring", "A reducing ring", |_| RingReduceScatter.into())
    .takes(&[SPLIT])
    .needs(&[Commutative]);

pub const BRUCK: Algorithm = define_entry("bruck", "bruck", "Bruck's k-ary allgather, backwards", |setup| {
    RadixReduceScatter(RoundPattern::Bruck(setup.get_radix(4))).into()
})
.takes(&[RADIX, SPLIT])
.needs(&[Commutative]);

pub const EXCHANGE: Algorithm =
    define_entry("recursive_exchange", "exchange", "K-ary recursive halving, with no fold", |setup| {
        RadixReduceScatter(RoundPattern::new_exchange(setup.get_radix(4), setup.ranks)).into()
    })
    .takes(&[RADIX, SPLIT])
    .needs(&[Commutative]);

/// Only a stage of other entries; it cannot be selected by name.
pub const HALVING: Algorithm =
    define_entry("halving", "halve-deliver", "", |_| RecursiveHalvingReduceScatter::Far.into());
