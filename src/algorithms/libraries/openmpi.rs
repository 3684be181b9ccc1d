//! The algorithms of Open MPI's coll/tuned component, 4.1 and 5.0 (`ompi/mca/coll/base/coll_base_*.c`).
//!
//! An entry without parameters runs as under a rule whose fan-out, segment size and request limit are 0. Where the
//! library substitutes another algorithm for a call, so does the entry.

use super::{
    binding::{MinElements, OpenMpiRestriction::*},
    build_library_table, openmpi_builtin,
    version::Version,
};
use crate::algorithms::{
    Algorithm, Axis,
    Collective::{self, *},
    Parameter,
    Requirement::Commutative,
    blocks::{
        butterfly::{Fold, Pairing},
        pipeline::{ReceivePolicy, SegmentFlow, SendPolicy},
        tree::TreeShape,
    },
    catalogue::{Setup, allgather, axes::build_off_grid_axis, bcast, define_entry},
    families::{
        NestedAlgorithm, Plan,
        butterfly::{
            Partitioning, RabenseifnerAllreduce, RabenseifnerReduce, RecursiveDoublingAllreduce,
            RecursiveDoublingBarrier, RecursiveHalvingReduceScatter,
        },
        direct::{LinearExchange, PairwiseExchange, PeerOrder, SlidingWindowExchange, Synchronization},
        doubling::RecursiveDoublingAllgather,
        ring::{DoubleRingBarrier, NeighborExchange, RingAllgather, RingAllreduce, RingReduceScatter},
        rounds::{BruckAlltoall, Dissemination, RadixAllgather, RoundPattern},
        sequence::{GatherBcast, ReduceBcast, ReduceThenScatter},
        subtree::{KnomialGatherScatter, LinearGatherScatter, SynchronizedGather, TransferMode},
        tree::{TreeBcast, TreeReduce, TreeReduceBcast},
        two_trees::SplitBinaryTreeBcast,
        variants::Sparbit,
    },
};

/// Lists Open MPI's algorithms for a collective, indexed by their ids. Id 0 is the library's fixed decision.
pub const fn list_openmpi_algorithms(collective: Collective) -> &'static [Algorithm] {
    match collective {
        Allgather => ALLGATHER,
        Allgatherv => ALLGATHERV,
        Allreduce => ALLREDUCE,
        Alltoall => ALLTOALL,
        Alltoallv => ALLTOALLV,
        Barrier => BARRIER,
        Bcast => BCAST,
        Gather => GATHER,
        Reduce => REDUCE,
        ReduceScatter => REDUCE_SCATTER,
        Scatter => SCATTER,
    }
}

/// Open MPI 5.0 added `sparbit`, and stopped laying out the receive buffer of Bruck's alltoall by the send type.
const VERSION_5: Version = Version(5, 0, 0);

const SEGMENT: &[Axis] = &[build_off_grid_axis(Parameter::Segment)];
const CHAINS: &[Axis] = &[build_off_grid_axis(Parameter::Fanout), build_off_grid_axis(Parameter::Segment)];

const BUILTIN: Algorithm =
    define_entry("openmpi_builtin", "selector", "Whatever Open MPI's fixed decision chooses", |setup| {
        setup.delegate_to(
            &list_openmpi_algorithms(setup.collective)[openmpi_builtin::select_algorithm_id(setup.collective, setup)],
        )
    });

const BCAST: &[Algorithm] = &build_library_table(
    Bcast,
    [
        BUILTIN.in_openmpi(0, &[]),
        FLAT_BCAST.in_openmpi(1, &[]),
        define_entry("openmpi_chain", "down", "Pipelined chains", |setup| plan_tree_bcast(setup, build_chains(setup)))
            .takes(CHAINS)
            .in_openmpi(2, &[MatchingTypesIfSegmented]),
        define_entry("openmpi_pipeline", "down", "One pipelined chain", |setup| {
            plan_tree_bcast(setup, TreeShape::CHAIN)
        })
        .takes(SEGMENT)
        .in_openmpi(3, &[MatchingTypesIfSegmented]),
        define_entry(
            "openmpi_split_binary_tree",
            "split-tree",
            "Each half goes down one side of a binary tree",
            |setup| {
                let segment_fits = u64::from(setup.get_parameter_or(Parameter::Segment, 1)) <= setup.bytes / 2;
                if segment_fits {
                    SplitBinaryTreeBcast { segment: setup.get_segment_bytes(0) }.into()
                } else {
                    plan_tree_bcast(setup, TreeShape::CHAIN)
                }
            },
        )
        .takes(SEGMENT)
        .in_openmpi(4, &[MatchingTypes, FallsBackBelow(MinElements::Two)]),
        define_entry("openmpi_binary_tree", "down", "Pipelined binary tree", |setup| {
            plan_tree_bcast(setup, TreeShape::Strided)
        })
        .takes(SEGMENT)
        .in_openmpi(5, &[MatchingTypesIfSegmented]),
        define_entry("openmpi_binomial", "down", "Pipelined binomial tree", |setup| {
            plan_tree_bcast(setup, TreeShape::StridedBinomial)
        })
        .takes(SEGMENT)
        .in_openmpi(6, &[MatchingTypesIfSegmented]),
        define_entry("openmpi_knomial", "down", "Pipelined 4-nomial tree", |setup| {
            plan_tree_bcast(setup, setup.build_knomial_tree(TreeShape::KnomialFar, 4))
        })
        .takes(&[build_off_grid_axis(Parameter::Radix), build_off_grid_axis(Parameter::Segment)])
        .in_openmpi(7, &[MatchingTypesIfSegmented]),
        define_entry(
            "openmpi_scatter_allgather",
            "scatter-allgather",
            "Binomial scatter, then recursive doubling",
            |setup| plan_scatter_allgather(setup, &allgather::DOUBLING),
        )
        .in_openmpi(8, &[MatchingTypes, FallsBackBelow(MinElements::Ranks)]),
        define_entry("openmpi_scatter_allgather_ring", "scatter-allgather", "Binomial scatter, then a ring", |setup| {
            plan_scatter_allgather(setup, &allgather::RING)
        })
        .in_openmpi(9, &[MatchingTypes, FallsBackBelow(MinElements::Ranks)]),
    ],
);

const REDUCE: &[Algorithm] = &build_library_table(
    Reduce,
    [
        BUILTIN.in_openmpi(0, &[]),
        FLAT_REDUCE.in_openmpi(1, &[]),
        define_entry("openmpi_chain", "up", "Pipelined chains", |setup| plan_tree_reduce(setup, build_chains(setup)))
            .takes(CHAINS)
            .needs(&[Commutative])
            .in_openmpi(2, &[]),
        define_pipelined_reduce("openmpi_pipeline", "One pipelined chain", |setup| {
            plan_tree_reduce(setup, TreeShape::CHAIN)
        })
        .in_openmpi(3, &[]),
        define_pipelined_reduce("openmpi_binary", "Pipelined binary tree", |setup| {
            plan_tree_reduce(setup, TreeShape::Strided)
        })
        .in_openmpi(4, &[]),
        define_pipelined_reduce("openmpi_binomial", "Pipelined binomial tree", |setup| {
            plan_tree_reduce(setup, TreeShape::KnomialNear(2))
        })
        .in_openmpi(5, &[]),
        define_pipelined_reduce("openmpi_in_order_binary", "Pipelined binary tree in rank order", |setup| {
            plan_tree_reduce(setup, TreeShape::InOrder)
        })
        .needs(&[])
        .in_openmpi(6, &[]),
        define_entry("openmpi_rabenseifner", "halve-collect", "Recursive halving, then a binomial gather", |setup| {
            let halving = RabenseifnerReduce {
                fold: Fold::Halves,
                vector_partitioning: Partitioning::Halves,
                min_vector_bytes: 0,
                keeps_ranks_active: false,
            };
            if setup.commutative && setup.can_halve_vector() { halving.into() } else { setup.delegate_to(&FLAT_REDUCE) }
        })
        .in_openmpi(7, &[FallsBackIfNonCommutative, FallsBackBelow(MinElements::PowerOfTwoOfRanks)]),
    ],
);

const ALLREDUCE: &[Algorithm] = &build_library_table(
    Allreduce,
    [
        BUILTIN.calls(&[Bcast, Reduce]).in_openmpi(0, &[]),
        FLAT_ALLREDUCE.in_openmpi(1, &[]),
        define_entry(
            "openmpi_nonoverlapping",
            "reduce-bcast",
            "The selected reduce, then the selected broadcast",
            |_| ReduceBcast { reduce: NestedAlgorithm::Selected, bcast: NestedAlgorithm::Selected }.into(),
        )
        .calls(&[Bcast, Reduce])
        .in_openmpi(2, &[]),
        define_entry("openmpi_recursive_doubling", "fold-exchange", "Recursive doubling", |_| {
            RecursiveDoublingAllreduce.into()
        })
        .in_openmpi(3, &[]),
        define_entry("openmpi_ring", "ring-ring", "A reducing ring, then a gathering one", plan_ring_allreduce)
            .needs(&[Commutative])
            .in_openmpi(4, &[FallsBackBelow(MinElements::Ranks)]),
        define_entry(
            "openmpi_segmented_ring",
            "ring-ring",
            "Two rings, the reducing one in phases",
            plan_ring_allreduce,
        )
        .takes(SEGMENT)
        .needs(&[Commutative])
        .in_openmpi(5, &[FallsBackBelow(MinElements::Ranks)]),
        define_entry("openmpi_rabenseifner", "halve-regrow", "Recursive halving, then recursive doubling", |setup| {
            let halving = RabenseifnerAllreduce(Fold::Halves, Pairing::Near, Partitioning::Halves);
            if setup.commutative && setup.can_halve_vector() {
                halving.into()
            } else {
                setup.delegate_to(&FLAT_ALLREDUCE)
            }
        })
        .in_openmpi(6, &[FallsBackIfNonCommutative, FallsBackBelow(MinElements::PowerOfTwoOfRanks)]),
    ],
);

const REDUCE_SCATTER: &[Algorithm] = &build_library_table(
    ReduceScatter,
    [
        BUILTIN.calls(&[Reduce]).in_openmpi(0, &[]),
        define_entry("openmpi_non_overlapping", "reduce-scatter", "The selected reduce, then a flat scatter", |_| {
            ReduceThenScatter {
                reduce: NestedAlgorithm::Selected,
                scatter: NestedAlgorithm::fixed(&SEQUENTIAL_LINEAR),
                unequal_blocks_fallback: None,
            }
            .into()
        })
        .calls(&[Reduce])
        .in_openmpi(1, &[]),
        define_entry(
            "openmpi_recursive_halving",
            "halve-deliver",
            "Recursive halving, the farthest peer first",
            |setup| setup.skip_if_empty(RecursiveHalvingReduceScatter::FarNonEmpty),
        )
        .needs(&[Commutative])
        .in_openmpi(2, &[]),
        define_entry("openmpi_ring", "ring", "A reducing ring", |_| RingReduceScatter.into())
            .needs(&[Commutative])
            .in_openmpi(3, &[]),
        define_entry("openmpi_butterfly", "halve-deliver", "Recursive halving in rank order", |_| {
            RecursiveHalvingReduceScatter::Near.into()
        })
        .in_openmpi(4, &[]),
    ],
);

const ALLGATHER: &[Algorithm] = &build_library_table(
    Allgather,
    [
        BUILTIN.in_openmpi(0, &[]),
        define_entry("openmpi_linear", "gather-bcast", "The selected gather, then the selected broadcast", |_| {
            GatherBcast { gather: NestedAlgorithm::Selected, bcast: NestedAlgorithm::Selected }.into()
        })
        .calls(&[Bcast, Gather])
        .in_openmpi(1, &[MatchingTypes, TotalCountFitsInt]),
        BRUCK.in_openmpi(2, &[TotalCountFitsInt]),
        define_entry(
            "openmpi_recursive_doubling",
            "doubling",
            "Recursive doubling on a power of two, else Bruck",
            |setup| {
                if setup.ranks.is_power_of_two() {
                    RecursiveDoublingAllgather.into()
                } else {
                    setup.delegate_to(&BRUCK)
                }
            },
        )
        .in_openmpi(3, &[TotalCountFitsInt]),
        RING.in_openmpi(4, &[]),
        NEIGHBOUR.in_openmpi(5, &[]),
        TWO_RANKS.in_openmpi(6, &[TwoRanks]),
        SPARBIT.in_openmpi(7, &[Since(VERSION_5), MatchingTypes]),
    ],
);

const ALLGATHERV: &[Algorithm] = &build_library_table(
    Allgatherv,
    [
        BUILTIN.calls(&[Bcast]).in_openmpi(0, &[]),
        define_entry("openmpi_default", "gather-bcast", "A flat gather, then the selected broadcast", |_| {
            GatherBcast {
                gather: NestedAlgorithm::fixed(&SEQUENTIAL_LINEAR),
                bcast: NestedAlgorithm::SelectedUnsegmented,
            }
            .into()
        })
        .calls(&[Bcast])
        .in_openmpi(1, &[]),
        BRUCK.in_openmpi(2, &[]),
        RING.in_openmpi(3, &[]),
        NEIGHBOUR.in_openmpi(4, &[]),
        TWO_RANKS.in_openmpi(5, &[TwoRanks]),
        SPARBIT.in_openmpi(6, &[Since(VERSION_5)]),
    ],
);

const ALLTOALL: &[Algorithm] = &build_library_table(
    Alltoall,
    [
        BUILTIN.in_openmpi(0, &[]),
        LINEAR_ALLTOALL.in_openmpi(1, &[]),
        PAIRWISE.in_openmpi(2, &[]),
        define_entry("openmpi_modified_bruck", "bruck", "Each round moves blocks by one bit of their distance", |_| {
            BruckAlltoall { radix: 2 }.into()
        })
        .in_openmpi(3, &[MatchingTypesBefore(VERSION_5), TotalCountFitsInt]),
        define_entry("openmpi_linear_sync", "window", "A sliding window of peers", |setup| {
            match setup.get_parameter_or(Parameter::Window, setup.ranks) {
                window if window + 1 < setup.ranks => SlidingWindowExchange { window }.into(),
                _ => setup.delegate_to(&LINEAR_ALLTOALL),
            }
        })
        .takes(&[build_off_grid_axis(Parameter::Window)])
        .in_openmpi(4, &[]),
        TWO_RANKS.in_openmpi(5, &[TwoRanks]),
    ],
);

const ALLTOALLV: &[Algorithm] = &build_library_table(
    Alltoallv,
    [
        BUILTIN.in_openmpi(0, &[]),
        define_entry("openmpi_basic_linear", "burst", "To all ranks at once, in ascending order", |_| {
            LinearExchange::ReceivesFirst(PeerOrder::Ascending).into()
        })
        .in_openmpi(1, &[]),
        PAIRWISE.in_openmpi(2, &[]),
    ],
);

const BARRIER: &[Algorithm] = &build_library_table(
    Barrier,
    [
        BUILTIN.in_openmpi(0, &[]),
        define_entry("openmpi_linear", "up-down", "All ranks report to rank 0, which releases them in turn", |setup| {
            let upward = SegmentFlow { receiving: ReceivePolicy::Together, ..SegmentFlow::BLOCKING };
            TreeReduceBcast { radix: setup.ranks, upward, downward: SegmentFlow::BLOCKING }.into()
        })
        .in_openmpi(1, &[]),
        define_entry("openmpi_double_ring", "token", "A token goes round a ring twice", |_| DoubleRingBarrier.into())
            .in_openmpi(2, &[]),
        DOUBLING_BARRIER.in_openmpi(3, &[]),
        define_entry("openmpi_bruck", "bruck", "Dissemination", |_| Dissemination { radix: 2 }.into())
            .in_openmpi(4, &[]),
        DOUBLING_BARRIER.with_name(TWO_RANKS.name).in_openmpi(5, &[TwoRanks]),
        define_entry("openmpi_tree", "up-down", "Up a binomial tree and down again", |_| {
            TreeReduceBcast::BINOMIAL.into()
        })
        .in_openmpi(6, &[]),
    ],
);

const GATHER: &[Algorithm] = &build_library_table(
    Gather,
    [
        BUILTIN.in_openmpi(0, &[]),
        SEQUENTIAL_LINEAR.in_openmpi(1, &[]),
        define_entry("openmpi_binomial", "subtrees", "Binomial tree, the smallest subtree first", |_| {
            KnomialGatherScatter { radix: 2, far_first: false, transfer_mode: TransferMode::Blocking }.into()
        })
        .in_openmpi(2, &[TotalCountFitsInt]),
        define_entry(
            "openmpi_linear_sync",
            "handshake",
            "The root asks each rank for a first segment and the rest",
            |setup| {
                SynchronizedGather { first_segment_bytes: setup.get_parameter_or(Parameter::Segment, u32::MAX).into() }
                    .into()
            },
        )
        .takes(SEGMENT)
        .in_openmpi(3, &[MatchingTypesIfSegmented]),
    ],
);

const SCATTER: &[Algorithm] = &build_library_table(
    Scatter,
    [
        BUILTIN.in_openmpi(0, &[]),
        SEQUENTIAL_LINEAR.in_openmpi(1, &[]),
        define_entry("openmpi_binomial", "subtrees", "Binomial tree, the largest subtree first", |_| {
            KnomialGatherScatter { radix: 2, far_first: true, transfer_mode: TransferMode::Blocking }.into()
        })
        .in_openmpi(2, &[TotalCountFitsInt]),
        define_entry("openmpi_linear_nb", "flat", "The root sends to all ranks at once", |_| {
            LinearGatherScatter(TransferMode::Concurrent).into()
        })
        .in_openmpi(3, &[]),
    ],
);

const FLAT_BCAST: Algorithm =
    define_entry("openmpi_basic_linear", "down", "The root sends to all ranks at once", |_| {
        TreeBcast::new(TreeShape::Flat, SegmentFlow::CONCURRENT).into()
    });
const FLAT_REDUCE: Algorithm =
    define_entry("openmpi_linear", "up", "The root receives from one rank after another", |_| {
        TreeReduce::new(TreeShape::FlatDescending, SegmentFlow::BLOCKING).into()
    });
const FLAT_ALLREDUCE: Algorithm =
    define_entry("openmpi_basic_linear", "reduce-bcast", "Flat to rank 0 and back", |_| {
        ReduceBcast { reduce: NestedAlgorithm::fixed(&FLAT_REDUCE), bcast: NestedAlgorithm::fixed(&FLAT_BCAST) }.into()
    });
const SEQUENTIAL_LINEAR: Algorithm =
    define_entry("openmpi_basic_linear", "flat", "The root deals with one rank at a time", |_| {
        LinearGatherScatter(TransferMode::Blocking).into()
    });
const BRUCK: Algorithm =
    define_entry("openmpi_bruck", "bruck", "Bruck's rounds", |_| RadixAllgather(RoundPattern::Bruck(2)).into());
const RING: Algorithm = define_entry("openmpi_ring", "ring", "A ring", |_| RingAllgather.into());
const NEIGHBOUR: Algorithm =
    define_entry("openmpi_neighbor", "neighbour", "Pairs of blocks go left and right in turn", |setup| {
        if setup.ranks.is_multiple_of(2) { NeighborExchange.into() } else { RingAllgather.into() }
    });
const SPARBIT: Algorithm =
    define_entry("openmpi_sparbit", "sparbit", "Single blocks over distances that halve", |_| Sparbit.into());
const LINEAR_ALLTOALL: Algorithm = define_entry("openmpi_linear", "burst", "To all ranks at once", |_| {
    LinearExchange::ReceivesFirst(PeerOrder::Downward).into()
});
const PAIRWISE: Algorithm = define_entry("openmpi_pairwise", "pairwise", "To one rank at a time", |_| {
    PairwiseExchange(PeerOrder::Upward, Synchronization::None).into()
});
const TWO_RANKS: Algorithm = PAIRWISE.with_name("openmpi_two_proc");
const DOUBLING_BARRIER: Algorithm =
    define_entry("openmpi_recursive_doubling", "fold-exchange", "Recursive doubling", |_| {
        RecursiveDoublingBarrier.into()
    });

const fn define_pipelined_reduce(name: &'static str, summary: &'static str, plan: fn(&Setup) -> Plan) -> Algorithm {
    define_entry(name, "up", summary, plan).takes(SEGMENT).needs(&[Commutative])
}

fn plan_tree_bcast(setup: &Setup, tree: TreeShape) -> Plan {
    TreeBcast::new(tree, setup.build_double_buffered_flow(0, SendPolicy::Segments(1))).into()
}

fn plan_tree_reduce(setup: &Setup, tree: TreeShape) -> Plan {
    TreeReduce::new(tree, setup.build_double_buffered_flow(0, SendPolicy::Blocking)).into()
}

fn build_chains(setup: &Setup) -> TreeShape {
    /// `MAXTREEFANOUT` in `coll_base_topo.h`.
    const MAX_FANOUT: u32 = 32;
    TreeShape::Chains(setup.get_parameter_or(Parameter::Fanout, 1).min(MAX_FANOUT).min(setup.ranks - 1))
}

/// Plans a scatter and then `allgather`, or the linear broadcast if there are fewer bytes than ranks.
fn plan_scatter_allgather(setup: &Setup, allgather: &'static Algorithm) -> Plan {
    if setup.bytes < setup.ranks.into() {
        setup.delegate_to(&FLAT_BCAST)
    } else {
        bcast::build_binomial_scatter(allgather).into()
    }
}

/// Plans the ring allreduce, which Open MPI replaces by recursive doubling if there are fewer elements than ranks.
fn plan_ring_allreduce(setup: &Setup) -> Plan {
    if setup.count_elements() < setup.ranks.into() {
        RecursiveDoublingAllreduce.into()
    } else {
        RingAllreduce::Phased { phases: setup.count_ring_phases(u32::MAX).max(1) }.into()
    }
}
