//! The entries of allreduce.

use super::{
    DROPS_TAIL, MAX_SCRATCH_BYTES, Setup, allgather, axes::*, bcast, build_table, define_entry, reduce, reduce_scatter,
    setup::StageAlgorithms,
};
use crate::algorithms::{
    Algorithm, Axis,
    Collective::{Allgather, Allreduce, Alltoall, Bcast, Reduce},
    Origin,
    Parameter::{self, Inter, Intra},
    Requirement::{Commutative, ElementPerRank, MaxRanks, PowerOfTwo, Scratch, UniformNodes},
    blocks::{
        butterfly::{Fold, Pairing},
        regrouping::Grouping,
    },
    families::{
        NestedAlgorithm, Plan,
        butterfly::{Partitioning, RabenseifnerAllreduce, RecursiveDoublingAllreduce},
        groups::GroupPipelineAllreduce,
        lanes::MultiLane,
        ring::RingAllreduce,
        rounds::RecursiveExchange,
        sequence::{PaddedAllreduce, ReduceBcast, ReduceScatterGather},
        tree::TreeReduceBcast,
        two_level::TwoLevel,
    },
    libraries::{
        SmpiGuard,
        SmpiSupport::{Correct, Guarded},
    },
};

const GROUP: &[Axis] = &[build_off_grid_axis(Parameter::Group)];

pub const SIMGRID: &[Algorithm] = &build_table(
    Allreduce,
    Origin::SimGrid,
    [
        define_entry("default", "reduce-bcast", "Flat reduce to rank 0, then a binomial broadcast", |_| {
            ReduceBcast {
                reduce: NestedAlgorithm::fixed(&reduce::DEFAULT),
                bcast: NestedAlgorithm::fixed(&bcast::BINOMIAL),
            }
            .into()
        })
        .in_smpi(Correct),
        REDUCE_BCAST.in_smpi(Correct),
        DOUBLING.in_smpi(Correct),
        HALVING.in_smpi(Correct),
        define_entry("mvapich2_rs", "halve-regrow", "`rab_rdb`, or `rdb` for a vector too short to halve", |setup| {
            setup.skip_if_empty(setup.delegate_to(if setup.can_halve_vector() { &HALVING } else { &DOUBLING }))
        })
        .needs(&[Commutative])
        .in_smpi(Correct),
        RABENSEIFNER.in_smpi(Guarded(&[SmpiGuard::PlainArithmetic])),
        define_entry("rab1", "halve-allgather", "Recursive halving, then the selected allgather", |setup| {
            let block_bytes = setup.count_elements().div_ceil(setup.ranks.into()) * setup.get_unit_bytes();
            PaddedAllreduce { block_bytes, reduce_scatter: Some(NestedAlgorithm::fixed(&reduce_scatter::HALVING)) }
                .into()
        })
        .needs(&[PowerOfTwo, Commutative])
        .calls(&[Allgather])
        .in_smpi(Correct),
        // SimGrid pads a short vector to `ranks * ranks` elements, so the number of ranks is limited to bound its size.
        define_entry(
            "rab2",
            "alltoall-allgather",
            "The selected alltoall, a local reduction, then the selected allgather",
            |setup| {
                let (elements, ranks) = (setup.count_elements(), u64::from(setup.ranks));
                let block_elements = if (1..ranks).contains(&elements) { ranks } else { elements.div_ceil(ranks) };
                PaddedAllreduce { block_bytes: block_elements * setup.get_unit_bytes(), reduce_scatter: None }.into()
            },
        )
        .needs(&[Commutative, MaxRanks(8192)])
        .calls(&[Allgather, Alltoall])
        .in_smpi(Correct),
        RING_WITH_TAIL.in_smpi(Correct),
        define_entry(
            "ompi_ring_segmented",
            "ring-ring",
            "Two rings, the reducing one in phases of a segment for each rank",
            |setup| match setup.count_ring_phases(1 << 20) {
                0 => setup.delegate_to(&RING_WITH_TAIL),
                phases => RingAllreduce::Phased { phases }.into(),
            },
        )
        .takes(&[build_off_grid_axis(Parameter::Segment)])
        .needs(&[Commutative])
        .calls(&[Allreduce, Bcast, Reduce])
        .with_repair("An empty vector goes to `lr`, and is no division by zero")
        .in_smpi(Correct),
        define_entry(
            "smp_binomial",
            "groups-allreduce",
            "Binomial trees within groups of ranks and between them",
            |setup| plan_by_groups(setup, &BINOMIAL_REDUCE_BCAST),
        )
        .takes(GROUP)
        .needs(&[Commutative])
        .with_repair("A group's tree ends with the group, as in all `smp_` entries")
        .in_smpi(Guarded(&[SmpiGuard::PowerOfTwoPerNode])),
        define_entry(
            "smp_rdb",
            "groups-allreduce",
            "Binomial trees within groups, recursive doubling between them",
            |setup| plan_by_groups(setup, &DOUBLING),
        )
        .takes(GROUP)
        .needs(&[Commutative])
        .in_smpi(Guarded(&[SmpiGuard::PowerOfTwoPerNode])),
        SMP_RINGS.with_repair("The last chunk takes the elements that are left over").in_smpi(DROPS_TAIL),
        SMP_RINGS
            .to_alias("smp_rsag_lr")
            .with_repair("The long chunk is identified by its index, also with fewer elements than groups")
            .in_smpi(Guarded(&[SmpiGuard::PowerOfTwoPerNode, SmpiGuard::ElementPerRank])),
        define_entry(
            "smp_rsag_rab",
            "groups-allreduce",
            "Binomial trees within groups, recursive halving and doubling between them",
            |setup| plan_by_groups(setup, &RABENSEIFNER),
        )
        .takes(GROUP)
        .needs(&[PowerOfTwo, Commutative])
        .with_repair("Halves of an odd count lose no element")
        .in_smpi(DROPS_TAIL),
        define_entry(
            "smp_binomial_pipeline",
            "groups-pipeline",
            "`smp_binomial` with each stage on another segment",
            |setup| {
                GroupPipelineAllreduce {
                    group_size: setup.get_group_size(),
                    segment_bytes: setup.get_segment_bytes(setup.element_size.saturating_mul(4096)),
                }
                .into()
            },
        )
        .takes(&[build_off_grid_axis(Parameter::Group), build_off_grid_axis(Parameter::Segment)])
        .needs(&[Commutative])
        .with_repair("The elements after the last whole segment are reduced too, and an empty vector works")
        .in_smpi(DROPS_TAIL),
        define_entry(
            "mvapich2_two_level",
            "leaders-all",
            "MPICH's choice in each node, `rdb` among leaders, selected bcast",
            |setup| {
                let stages = TwoLevel::new(NestedAlgorithm::FlatMpich, NestedAlgorithm::fixed(&DOUBLING));
                setup.skip_if_empty(TwoLevel { inward_to_all: true, outward: NestedAlgorithm::Selected, ..stages })
            },
        )
        .needs(&[Commutative])
        .calls(&[Bcast])
        .in_smpi(Correct),
    ],
);

pub const COLL_TUNE: &[Algorithm] = &build_table(
    Allreduce,
    Origin::CollTune,
    [
        EXCHANGE,
        REDUCE_SCATTER_ALLGATHER,
        define_entry("bruck", "shares", "K-ary Bruck backwards to reduce, and forwards to gather", |setup| {
            plan_reduce_scatter_allgather(setup, &reduce_scatter::BRUCK, &allgather::BRUCK)
        })
        .takes(&[build_axis(Parameter::Radix, &[2, 4, 8, 16]), SPLIT])
        .needs(&[Commutative, ElementPerRank]),
        RING,
        define_entry("swing", "halve-regrow", "Recursive halving and doubling with Swing's shorter distances", |_| {
            RabenseifnerAllreduce(Fold::Halves, Pairing::Swing, Partitioning::Halves).into()
        })
        .takes(&[SPLIT])
        .needs(&[Commutative]),
        define_entry(
            "two_level",
            "leaders-all",
            "Reduce within each node, allreduce among the leaders, broadcast",
            |setup| setup.plan_unrooted_two_level(&reduce::STAGES, &STAGES),
        )
        .takes(&[INTRA, ANY_INTER, STAGE_RADIX, SPLIT])
        .needs(&[Commutative]),
        define_entry(
            "lanes",
            "lanes",
            "Each rank of a node reduces one block, and allreduces it with the other nodes",
            |setup| {
                let node_reduce_scatter = setup.select_stage(Intra, &reduce_scatter::STAGES);
                let node_allgather = setup.select_stage(Intra, &allgather::STAGES);
                setup.collapse_trivial_level(
                    &STAGES,
                    MultiLane { node_reduce_scatter, inter_node: setup.select_stage(Inter, &STAGES), node_allgather },
                )
            },
        )
        .takes(&[INTRA, ANY_INTER, LANE_RADIX, SPLIT])
        .needs(&[Commutative, UniformNodes]),
    ],
);

/// The algorithms for the values `direct`, `tree`, `ring` and `shares` of `intra` and `inter`.
const STAGES: StageAlgorithms = [&EXCHANGE, &EXCHANGE, &RING, &REDUCE_SCATTER_ALLGATHER];

const REDUCE_BCAST: Algorithm =
    define_entry("redbcast", "reduce-bcast", "The selected reduce, then the selected broadcast", |_| {
        ReduceBcast { reduce: NestedAlgorithm::Selected, bcast: NestedAlgorithm::Selected }.into()
    })
    .calls(&[Bcast, Reduce]);

pub const DOUBLING: Algorithm =
    define_entry("rdb", "fold-exchange", "Recursive doubling of whole vectors", |_| RecursiveDoublingAllreduce.into())
        .takes(&[SPLIT]);

pub const HALVING: Algorithm =
    define_entry("rab_rdb", "halve-regrow", "Recursive halving, then recursive doubling", |_| {
        RabenseifnerAllreduce(Fold::OddStays, Pairing::Near, Partitioning::LastLonger).into()
    })
    .needs(&[Commutative]);

const RABENSEIFNER: Algorithm = define_entry("rab", "halve-regrow", "Rabenseifner's halving and doubling", |_| {
    RabenseifnerAllreduce(Fold::Halves, Pairing::Near, Partitioning::Halves).into()
})
.takes(&[SPLIT])
.with_repair("Works with any operation and type, on one rank and on an empty vector");

const RING_WITH_TAIL: Algorithm = define_entry("lr", "ring-ring", "A reducing ring, then a gathering one", |setup| {
    let tail = (!setup.count_elements().is_multiple_of(setup.ranks.into())).then_some(NestedAlgorithm::Selected);
    if setup.count_elements() < setup.ranks.into() {
        setup.delegate_to(&REDUCE_BCAST)
    } else {
        RingAllreduce::EqualBlocks { tail }.into()
    }
})
.needs(&[Commutative])
.calls(&[Allreduce, Bcast, Reduce]);

const SMP_RINGS: Algorithm =
    define_entry("smp_rsag", "groups-allreduce", "Binomial trees within groups, two rings between them", |setup| {
        plan_by_groups(setup, &EQUAL_BLOCK_RING)
    })
    .takes(GROUP)
    .needs(&[Commutative]);

const EXCHANGE: Algorithm =
    define_entry("recursive_exchange", "exchange", "K-ary exchange of whole vectors, with no fold", |setup| {
        RecursiveExchange { radix: setup.get_radix(4) }.into()
    })
    .takes(&[WIDE_RADIX, SPLIT])
    .needs(&[Scratch { ranks_power: 1, max_bytes: MAX_SCRATCH_BYTES }]);

const REDUCE_SCATTER_ALLGATHER: Algorithm =
    define_entry("reduce_scatter_allgather", "shares", "K-ary exchange to reduce, and again to gather", |setup| {
        plan_reduce_scatter_allgather(setup, &reduce_scatter::EXCHANGE, &allgather::EXCHANGE)
    })
    .takes(&[SCATTER_RADIX, SPLIT])
    .needs(&[Commutative, ElementPerRank]);

const RING: Algorithm = define_entry("ring", "ring-ring", "Two rings of balanced chunks, with no tail", |_| {
    RingAllreduce::Phased { phases: 1 }.into()
})
.takes(&[SPLIT])
.needs(&[Commutative, ElementPerRank]);

// The remaining entries are only stages of others, and cannot be selected by name.

const BINOMIAL_REDUCE_BCAST: Algorithm =
    define_entry("binomial reduce and bcast", "up-down", "", |_| TreeReduceBcast::BINOMIAL.into());
const EQUAL_BLOCK_RING: Algorithm =
    define_entry("ring with equal blocks", "ring-ring", "", |_| RingAllreduce::EqualBlocks { tail: None }.into());

/// STAR-MPI's `smp_` scheme: a binomial reduce within each group, `inter_group` among the leaders, and a binomial
/// broadcast.
fn plan_by_groups(setup: &Setup, inter_group: &'static Algorithm) -> Plan {
    let stages = TwoLevel::new(NestedAlgorithm::fixed(&reduce::BINOMIAL), NestedAlgorithm::fixed(inter_group));
    match setup.get_group_size() {
        1 => setup.delegate_to(inter_group),
        group_size => TwoLevel {
            grouping: Grouping::Consecutive(group_size),
            outward: NestedAlgorithm::fixed(&bcast::BINOMIAL),
            ..stages
        }
        .into(),
    }
}

/// A reduce-scatter followed by an allgather, both with the radix of the choice.
fn plan_reduce_scatter_allgather(
    setup: &Setup,
    reduce_scatter: &'static Algorithm,
    allgather: &'static Algorithm,
) -> Plan {
    let [reduce_scatter, collect] =
        [reduce_scatter, allgather].map(|stage| NestedAlgorithm::with_radix(stage, setup.get_radix(8)));
    ReduceScatterGather { reduce_scatter, collect }.into()
}
