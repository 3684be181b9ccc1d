//! The entries of barrier.

use super::{axes::*, bcast, build_table, define_entry, reduce, setup::StageAlgorithms};
use crate::algorithms::{
    Algorithm,
    Collective::Barrier,
    Origin, Parameter,
    Requirement::MaxRanks,
    blocks::pipeline::{ReceivePolicy, SegmentFlow},
    families::{
        NestedAlgorithm,
        butterfly::RecursiveDoublingBarrier,
        ring::DoubleRingBarrier,
        rounds::{Dissemination, RecursiveExchange},
        tree::TreeReduceBcast,
        two_level::TwoLevel,
    },
    libraries::SmpiSupport::Correct,
};

pub const SIMGRID: &[Algorithm] = &build_table(
    Barrier,
    Origin::SimGrid,
    [
        LINEAR.to_alias("default").in_smpi(Correct),
        LINEAR.in_smpi(Correct),
        define_entry("ompi_tree", "up-down", "Up a binomial tree and down again", |_| TreeReduceBcast::BINOMIAL.into())
            .in_smpi(Correct),
        DOUBLING.in_smpi(Correct),
        DOUBLING.to_alias("mvapich2_pair").in_smpi(Correct),
        define_entry("ompi_two_procs", "fold-exchange", "One exchange between two ranks", |setup| {
            setup.delegate_to(&DOUBLING)
        })
        .needs(&[MaxRanks(2)])
        .in_smpi(Correct),
        BRUCK.in_smpi(Correct),
        TOKEN.in_smpi(Correct),
        define_entry(
            "mpich_smp",
            "leaders-all",
            "Dissemination in each node and among the leaders, then a release",
            |_| {
                let stages = TwoLevel::new(NestedAlgorithm::fixed(&BRUCK), NestedAlgorithm::fixed(&BRUCK));
                TwoLevel { inward_to_all: true, outward: NestedAlgorithm::fixed(&bcast::BINOMIAL), ..stages }.into()
            },
        )
        .in_smpi(Correct),
    ],
);

pub const COLL_TUNE: &[Algorithm] = &build_table(
    Barrier,
    Origin::CollTune,
    [
        DISSEMINATION,
        define_entry("recursive_exchange", "exchange", "K-ary recursive doubling, with no fold", |setup| {
            RecursiveExchange { radix: setup.get_radix(4) }.into()
        })
        .takes(&[RADIX]),
        define_entry(
            "two_level",
            "leaders-all",
            "In to each node's leader, among the leaders, and out again",
            |setup| setup.plan_unrooted_two_level(&reduce::STAGES, &STAGES),
        )
        .takes(&[INTRA, INTER, build_axis(Parameter::Radix, &[2, 4, 8])]),
    ],
);

/// The algorithms for the values `direct`, `tree`, `ring` and `shares` of `intra` and `inter`.
const STAGES: StageAlgorithms = [&DISSEMINATION, &DISSEMINATION, &TOKEN, &DISSEMINATION];

const LINEAR: Algorithm =
    define_entry("ompi_basic_linear", "up-down", "All ranks report to rank 0, which releases them", |setup| {
        let upward = SegmentFlow { receiving: ReceivePolicy::Together, ..SegmentFlow::BLOCKING };
        TreeReduceBcast { radix: setup.ranks, upward, downward: SegmentFlow::CONCURRENT }.into()
    });

const DOUBLING: Algorithm =
    define_entry("ompi_recursivedoubling", "fold-exchange", "Recursive doubling", |_| RecursiveDoublingBarrier.into());

const TOKEN: Algorithm =
    define_entry("ompi_doublering", "token", "A token goes round a ring twice", |_| DoubleRingBarrier.into());

const BRUCK: Algorithm =
    define_entry("ompi_bruck", "bruck", "Dissemination: distances 1, 2, 4, ...", |_| Dissemination { radix: 2 }.into());

const DISSEMINATION: Algorithm = define_entry("dissemination", "bruck", "K-ary dissemination", |setup| {
    Dissemination { radix: setup.get_radix(4) }.into()
})
.takes(&[build_axis(Parameter::Radix, &[3, 4, 6, 8, 12, 16, 32, 128])]);
