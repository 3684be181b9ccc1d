//! The entries of allgather and, in the tables ending in `_V`, of allgatherv.

use super::{axes::*, bcast, build_table, define_entry, gather, setup::StageAlgorithms};
use crate::algorithms::{
    Algorithm,
    Collective::{Allgather, Allgatherv, Bcast, Gather},
    Origin,
    Parameter::{Inter, Intra},
    Requirement::{Even, PowerOfTwo, UniformNodes},
    blocks::regrouping::Grouping,
    families::{
        NestedAlgorithm,
        butterfly::DistanceHalvingAllgather,
        direct::{LinearExchange, PairwiseExchange, PeerOrder, Synchronization},
        doubling::RecursiveDoublingAllgather,
        groups::{GroupLanesAllgather, GroupRingAllgather},
        lanes::MultiLane,
        mesh::Mesh,
        ring::{NeighborExchange, PrepostedRingAllgather, RingAllgather, SegmentedRingAllgather},
        rounds::{RadixAllgather, RoundPattern},
        sequence::GatherBcast,
        two_level::TwoLevel,
    },
    libraries::{
        SmpiGuard,
        SmpiSupport::{Correct, Guarded},
    },
};

pub const SIMGRID: &[Algorithm] = &build_table(
    Allgather,
    Origin::SimGrid,
    [
        DEFAULT.in_smpi(Correct),
        define_entry("spreading_simple", "burst", "To all ranks at once, starting with the next", |_| {
            LinearExchange::ReceivesFirst(PeerOrder::Following).into()
        })
        .in_smpi(Correct),
        PAIR.in_smpi(Correct),
        SHIFT.in_smpi(Correct),
        RING.in_smpi(Correct),
        define_entry("NTSLR_NB", "ring", "A ring with all receives posted at the start", |_| {
            PrepostedRingAllgather.into()
        })
        .in_smpi(Correct),
        NEIGHBOUR.in_smpi(Correct),
        BRUCK.in_smpi(Correct),
        DOUBLING.in_smpi(Correct),
        define_entry("rhv", "reverse-regrow", "An exchange, then recursive doubling from the farthest peer in", |_| {
            DistanceHalvingAllgather.into()
        })
        .needs(&[PowerOfTwo])
        .in_smpi(Correct),
        define_entry("2dmesh", "mesh", "Along the rows of a 2D mesh, then its columns", |setup| {
            Mesh::new_2d(setup.ranks).into()
        })
        .in_smpi(Guarded(&[SmpiGuard::EvenRanks])),
        define_entry("3dmesh", "mesh", "Along each dimension of a 3D mesh", |setup| Mesh::new_3d(setup.ranks).into())
            .in_smpi(Guarded(&[SmpiGuard::PowerOfTwoFromFour])),
        define_entry("GB", "gather-bcast", "The selected gather, then the selected broadcast", |_| {
            GatherBcast { gather: NestedAlgorithm::Selected, bcast: NestedAlgorithm::Selected }.into()
        })
        .calls(&[Bcast, Gather])
        .in_smpi(Correct),
        define_entry(
            "smp_simple",
            "groups-burst",
            "Within groups of ranks, among their leaders at once, and back",
            |setup| {
                let stages = TwoLevel::new(NestedAlgorithm::fixed(&SHIFT), NestedAlgorithm::fixed(&DIRECT));
                let (grouping, outward) =
                    (Grouping::Consecutive(setup.get_group_size()), NestedAlgorithm::fixed(&bcast::SEQUENTIAL_LINEAR));
                TwoLevel { grouping, inward_to_all: true, outward, ..stages }.into()
            },
        )
        .in_smpi(Correct),
        define_entry("SMP_NTS", "groups-ring", "A ring of group leaders, each feeding a chain of its group", |setup| {
            if setup.is_single_node() {
                setup.delegate_to(&DEFAULT)
            } else {
                GroupRingAllgather { group_size: setup.get_group_size() }.into()
            }
        })
        .in_smpi(Correct),
        define_entry(
            "loosely_lr",
            "groups-lanes",
            "A ring for each position in a group, shared within the group",
            |setup| GroupLanesAllgather { group_size: setup.get_group_size() }.into(),
        )
        .with_repair("No limit of 128 transfers")
        .in_smpi(Guarded(&[SmpiGuard::AtMost128Ranks])),
        define_entry(
            "mvapich2_smp",
            "leaders-all",
            "Selected gather, MPICH's choice among the leaders, selected bcast",
            |setup| setup.skip_if_empty(TwoLevel::new(NestedAlgorithm::Selected, NestedAlgorithm::FlatMpich)),
        )
        .needs(&[UniformNodes])
        .calls(&[Bcast, Gather])
        .in_smpi(Guarded(&[SmpiGuard::BlockPlacement])),
    ],
);

pub const SIMGRID_V: &[Algorithm] = &build_table(
    Allgatherv,
    Origin::SimGrid,
    [
        DEFAULT.in_smpi(Correct),
        PAIR.in_smpi(Correct),
        SHIFT.in_smpi(Correct),
        NEIGHBOUR.in_smpi(Correct),
        BRUCK.with_name("ompi_bruck").in_smpi(Correct),
        define_entry("mpich_rdb", "doubling", "Recursive doubling", |setup| {
            setup.skip_if_empty(RecursiveDoublingAllgather)
        })
        .in_smpi(Correct),
        define_entry(
            "mpich_ring",
            "ring",
            "A ring that cuts blocks much longer than the others into pieces",
            |setup| {
                setup
                    .skip_if_empty(SegmentedRingAllgather { min_segment_bytes: 256 << 10, max_segment_bytes: u64::MAX })
            },
        )
        .takes(&[SPLIT])
        .in_smpi(Correct),
        define_entry("GB", "gather-bcast", "A flat gather, then the selected broadcast", |_| {
            GatherBcast { gather: NestedAlgorithm::fixed(&gather::FLAT), bcast: NestedAlgorithm::Selected }.into()
        })
        .calls(&[Bcast])
        .in_smpi(Correct),
    ],
);

const COLL_TUNE_ENTRIES: [Algorithm; 5] = [
    define_entry("direct", "burst", "To all ranks at once, each starting with a different one", |setup| {
        setup.delegate_to(&DIRECT)
    })
    .takes(&[SPLIT]),
    EXCHANGE,
    define_entry("neighbor_exchange", "neighbour", "`ompi_neighborexchange` without its slow fallback", |_| {
        NeighborExchange.into()
    })
    .takes(&[SPLIT])
    .needs(&[Even]),
    define_entry(
        "two_level",
        "leaders-all",
        "Gather within each node, allgather among the leaders, broadcast",
        |setup| setup.plan_unrooted_two_level(&gather::STAGES, &STAGES),
    )
    .takes(&[INTRA, INTER_OR_RING, STAGE_RADIX, SPLIT]),
    define_entry("lanes", "lanes", "Among the ranks with the same local rank, then within each node", |setup| {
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
    .needs(&[UniformNodes]),
];

pub const COLL_TUNE: &[Algorithm] = &build_table(Allgather, Origin::CollTune, COLL_TUNE_ENTRIES);
pub const COLL_TUNE_V: &[Algorithm] = &build_table(Allgatherv, Origin::CollTune, COLL_TUNE_ENTRIES);

/// The algorithms for the values `direct`, `tree`, `ring` and `shares` of `intra` and `inter`.
pub const STAGES: StageAlgorithms = [&DIRECT, &EXCHANGE, &RING, &BRUCK];

const DEFAULT: Algorithm =
    define_entry("default", "burst", "To all ranks at once", |_| LinearExchange::Interleaved.into());

const PAIR: Algorithm = define_entry("pair", "pairwise", "With one partner at a time, by xor", |_| {
    PairwiseExchange(PeerOrder::Xor, Synchronization::None).into()
})
.needs(&[PowerOfTwo]);

pub const SHIFT: Algorithm =
    define_entry("ring", "pairwise", "Pairwise exchange at increasing distance; not a ring", |_| {
        PairwiseExchange(PeerOrder::Upward, Synchronization::None).into()
    });

pub const RING: Algorithm = define_entry("NTSLR", "ring", "A ring", |_| RingAllgather.into()).takes(&[SPLIT]);

const NEIGHBOUR: Algorithm =
    define_entry("ompi_neighborexchange", "neighbour", "Pairs of blocks go left and right in turn", |setup| {
        if setup.ranks.is_multiple_of(2) { NeighborExchange.into() } else { setup.delegate_to(&SHIFT) }
    });

pub const BRUCK: Algorithm =
    define_entry("bruck", "bruck", "Bruck's rounds, each multiplying the blocks held", |setup| {
        RadixAllgather(RoundPattern::Bruck(setup.get_radix(2))).into()
    })
    .takes(&[RADIX, SPLIT]);

pub const DOUBLING: Algorithm =
    define_entry("rdb", "doubling", "Recursive doubling", |_| RecursiveDoublingAllgather.into());

pub const EXCHANGE: Algorithm =
    define_entry("recursive_exchange", "exchange", "K-ary recursive doubling, with no fold", |setup| {
        if setup.get_radix(4) < setup.ranks {
            RadixAllgather(RoundPattern::Exchange(setup.get_radix(4))).into()
        } else {
            setup.delegate_to(&DIRECT)
        }
    })
    .takes(&[RADIX, SPLIT]);

/// Only a stage of other entries; it cannot be selected by name.
const DIRECT: Algorithm =
    define_entry("all at once", "burst", "", |_| LinearExchange::ReceivesFirst(PeerOrder::Upward).into());
