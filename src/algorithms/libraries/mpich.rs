//! MPICH's blocking algorithms, 4.0 to 5.0, named after its `MPIR_` functions.
//!
//! Where a call violates a precondition that is not a [`Requirement`](crate::algorithms::Requirement), an entry falls
//! back to the same algorithm as a generated selection tree does.

use super::{
    binding::{
        MpichLeaf,
        MpichPrecondition::{self, BuiltInOperation, EnoughElements, EqualBlocks, NotInPlace, ParentCommunicator},
        MpichTreeType,
    },
    build_library_table,
};
use crate::algorithms::{
    Algorithm, Axis,
    Collective::{self, *},
    Parameter,
    Requirement::{Commutative, PowerOfTwo},
    blocks::{
        butterfly::{Fold, Pairing},
        pipeline::{ReceivePolicy, SegmentFlow, SendPolicy},
        tree::TreeShape,
    },
    catalogue::{Setup, allgather, axes::build_off_grid_axis, bcast, define_entry, reduce},
    families::{
        NestedAlgorithm, Plan,
        butterfly::{
            BitReversedHalving, Partitioning, RabenseifnerAllreduce, RabenseifnerReduce, RecursiveDoublingAllreduce,
            RecursiveHalvingReduceScatter,
        },
        direct::{LinearExchange, PairwiseExchange, PairwiseReduceScatter, PeerOrder, Synchronization},
        doubling::RecursiveDoublingReduceScatter,
        ring::{RingReduceScatter, SegmentedRingAllgather},
        rounds::{BruckAlltoall, Dissemination, RadixAllgather, RoundPattern},
        sequence::ReduceScatterGather,
        subtree::{KnomialGatherScatter, TransferMode},
        tree::TreeBcast,
        two_level::TwoLevel,
        variants::{Folding, FullDissemination, RecursiveMultiplying},
    },
};

/// Lists the models of MPICH's blocking intra-communicator algorithms for a collective.
pub const fn list_mpich_algorithms(collective: Collective) -> &'static [Algorithm] {
    match collective {
        Allgather => ALLGATHER,
        Allgatherv => ALLGATHERV,
        Allreduce => ALLREDUCE,
        Alltoall => ALLTOALL,
        Alltoallv => const { &build_library_table(Alltoallv, [SCATTERED]) },
        Barrier => BARRIER,
        Bcast => BCAST,
        Gather => const { &build_library_table(Gather, [SUBTREES]) },
        Reduce => REDUCE,
        ReduceScatter => REDUCE_SCATTER,
        Scatter => const { &build_library_table(Scatter, [SUBTREES]) },
    }
}

/// The defaults of `MPIR_CVAR_ALLTOALL_THROTTLE` and `MPIR_CVAR_ALLGATHERV_PIPELINE_MSG_SIZE`.
const ALLTOALL_THROTTLE: u32 = 32;
const RING_SEGMENT_BYTES: u64 = 32 << 10;

const RADIX: &[Axis] = &[build_off_grid_axis(Parameter::Radix)];

/// The stages of `mpir_smp`, which also models the ch4 device's compositions. The stage among the node leaders obeys
/// the selection tree; those within a node do not.
const BY_NODES: TwoLevel = TwoLevel::new(NestedAlgorithm::fixed(&NODE_STAGE), NestedAlgorithm::SelectedWithoutNodes);

/// A stage within a node. The device runs it in shared memory, of which there is no model, so the flat algorithm of
/// MPICH's default tree approximates it.
const NODE_STAGE: Algorithm = define_entry("node stage", "selector", "", |setup| {
    let is_power_of_two = setup.ranks.is_power_of_two();
    setup.delegate_to(match setup.collective {
        Bcast if setup.ranks < 8 || setup.bytes <= 12 << 10 => &bcast::BINOMIAL,
        Bcast if is_power_of_two && setup.bytes <= 512 << 10 => &SCATTER_DOUBLING,
        Bcast => &SCATTER_RING,
        Reduce if setup.bytes <= 2 << 10 => &reduce::BINOMIAL,
        Reduce => &REDUCE_SCATTER_GATHER,
        _ => &DISSEMINATION,
    })
});

const BCAST: &[Algorithm] = &build_library_table(
    Bcast,
    [
        bcast::BINOMIAL.with_name("mpir_binomial").in_mpich(const { &[MpichLeaf::new("binomial", &[])] }),
        SCATTER_DOUBLING.in_mpich(const { &[MpichLeaf::new("scatter_recursive_doubling_allgather", &[])] }),
        SCATTER_RING.in_mpich(const { &[MpichLeaf::new("scatter_ring_allgather", &[])] }),
        define_entry("mpir_kary_tree", "down", "K-ary tree, perhaps pipelined", |setup| {
            plan_tree_bcast(setup, setup.build_kary_tree(2))
        })
        .takes(&[build_off_grid_axis(Parameter::Fanout), build_off_grid_axis(Parameter::Segment)])
        .in_mpich(const { &define_tree_leaves(MpichTreeType::Kary) }),
        define_entry("mpir_knomial_tree", "down", "K-nomial tree, perhaps pipelined", |setup| {
            plan_tree_bcast(setup, TreeShape::KnomialPreorder(setup.get_parameter_or(Parameter::Radix, 2)))
        })
        .takes(&[build_off_grid_axis(Parameter::Radix), build_off_grid_axis(Parameter::Segment)])
        .in_mpich(const { &define_tree_leaves(MpichTreeType::Knomial) }),
        define_entry(
            "mpir_smp",
            "leaders-rooted",
            "Among the leaders, then within each node; a ring if long",
            |setup| {
                let is_short =
                    setup.ranks < 8 || setup.bytes < if setup.ranks.is_power_of_two() { 512 << 10 } else { 12 << 10 };
                plan_if_multicore(
                    setup,
                    if is_short { BY_NODES.into() } else { setup.delegate_to(&SCATTER_RING) },
                    &bcast::BINOMIAL,
                )
            },
        )
        .calls(&[Bcast])
        .in_mpich(const { &[MpichLeaf::new("smp", &[ParentCommunicator])] }),
    ],
);

const REDUCE: &[Algorithm] = &build_library_table(
    Reduce,
    [
        Algorithm { summary: "Binomial tree", ..reduce::BINOMIAL.with_name("mpir_binomial") }
            .in_mpich(const { &[MpichLeaf::new("binomial", &[])] }),
        REDUCE_SCATTER_GATHER
            .in_mpich(const { &[MpichLeaf::new("reduce_scatter_gather", &[BuiltInOperation, EnoughElements])] }),
        define_entry("mpir_smp", "leaders-rooted", "Within each node, then among the leaders", |setup| {
            plan_if_multicore(setup, BY_NODES, &reduce::BINOMIAL)
        })
        .needs(&[Commutative])
        .calls(&[Reduce])
        .in_mpich(const { &[MpichLeaf::new("smp", &[ParentCommunicator, MpichPrecondition::Commutative])] }),
    ],
);

const ALLREDUCE: &[Algorithm] = &build_library_table(
    Allreduce,
    [
        DOUBLING.in_mpich(const { &[MpichLeaf::new("recursive_doubling", &[])] }),
        define_entry(
            "mpir_reduce_scatter_allgather",
            "halve-regrow",
            "Recursive halving, then recursive doubling",
            |setup| {
                let halving = RabenseifnerAllreduce(Fold::OddStays, Pairing::Near, Partitioning::Balanced);
                if setup.commutative && setup.can_halve_vector() {
                    halving.into()
                } else {
                    setup.delegate_to(&DOUBLING)
                }
            },
        )
        .in_mpich(const { &[MpichLeaf::new("reduce_scatter_allgather", &[BuiltInOperation, EnoughElements])] }),
        define_entry("mpir_ring", "shares", "A reducing ring, then a gathering one", |_| {
            const REDUCING_RING: Algorithm = define_entry("reducing ring", "ring", "", |_| RingReduceScatter.into());
            ReduceScatterGather {
                reduce_scatter: NestedAlgorithm::fixed(&REDUCING_RING),
                collect: NestedAlgorithm::fixed(&SEGMENTED_RING),
            }
            .into()
        })
        .needs(&[Commutative])
        .in_mpich(const { &[MpichLeaf::new("ring", &[MpichPrecondition::Commutative]).added_in(4, 1)] }),
        EXCHANGE.needs(&[Commutative]).in_mpich(
            const { &[MpichLeaf::new("recexch", &[]).added_in(4, 1).with_parameters(&["k", "single_phase_recv"])] },
        ),
        define_entry(
            "mpir_recursive_multiplying",
            "folded-exchange",
            "K-ary exchange; the highest ranks sit out",
            |setup| {
                RecursiveMultiplying { radix: setup.get_parameter_or(Parameter::Radix, 2), folding: Folding::Highest }
                    .into()
            },
        )
        .takes(RADIX)
        .needs(&[Commutative])
        .in_mpich(
            const {
                &[MpichLeaf::new("recursive_multiplying", &[MpichPrecondition::Commutative])
                    .added_in(4, 3)
                    .with_parameters(&["k"])]
            },
        ),
        define_entry(
            "mpir_smp",
            "leaders-all",
            "Reduce within each node, allreduce among the leaders, broadcast",
            |setup| plan_if_multicore(setup, BY_NODES, &DOUBLING),
        )
        .needs(&[Commutative])
        .calls(&[Allreduce])
        .in_mpich(const { &[MpichLeaf::new("smp", &[ParentCommunicator, MpichPrecondition::Commutative])] }),
    ],
);

const REDUCE_SCATTER: &[Algorithm] = &build_library_table(
    ReduceScatter,
    [
        define_entry(
            "mpir_recursive_halving",
            "halve-deliver",
            "Recursive halving, the farthest peer first",
            |setup| setup.skip_if_empty(RecursiveHalvingReduceScatter::Far),
        )
        .needs(&[Commutative])
        .in_mpich(const { &[MpichLeaf::new("recursive_halving", &[MpichPrecondition::Commutative])] }),
        define_entry("mpir_pairwise", "pairwise", "To one owner at a time", |setup| {
            setup.skip_if_empty(PairwiseReduceScatter)
        })
        .needs(&[Commutative])
        // In place, it aborts on an overlapping copy if a block is longer than all blocks before it.
        .in_mpich(
            const {
                &[MpichLeaf::new("pairwise", &[MpichPrecondition::Commutative, EqualBlocks])
                    .with_fallback("mpir_recursive_halving")]
            },
        ),
        define_entry("mpir_recursive_doubling", "doubling", "Recursive doubling of nearly all blocks", |_| {
            RecursiveDoublingReduceScatter.into()
        })
        .in_mpich(const { &[MpichLeaf::new("recursive_doubling", &[])] }),
        define_entry("mpir_noncommutative", "halve-deliver", "Recursive halving of shuffled blocks", |_| {
            BitReversedHalving.into()
        })
        .needs(&[PowerOfTwo])
        .in_mpich(const { &[MpichLeaf::new("noncommutative", &[MpichPrecondition::PowerOfTwo, EqualBlocks])] }),
    ],
);

const ALLGATHER: &[Algorithm] = &build_library_table(
    Allgather,
    [
        BRUCK.takes(RADIX).in_mpich(
            const {
                &[MpichLeaf::new("brucks", &[]), MpichLeaf::new("k_brucks", &[]).added_in(4, 1).with_parameters(&["k"])]
            },
        ),
        DOUBLING_GATHER,
        allgather::RING.with_name("mpir_ring").takes(&[]).in_mpich(const { &[MpichLeaf::new("ring", &[])] }),
    ],
);

const ALLGATHERV: &[Algorithm] = &build_library_table(
    Allgatherv,
    [
        BRUCK.in_mpich(const { &[MpichLeaf::new("brucks", &[])] }),
        DOUBLING_GATHER,
        SEGMENTED_RING.in_mpich(const { &[MpichLeaf::new("ring", &[])] }),
    ],
);

const ALLTOALL: &[Algorithm] = &build_library_table(
    Alltoall,
    [
        define_entry("mpir_brucks", "bruck", "Each round moves blocks by one bit of their distance", |_| {
            BruckAlltoall { radix: 2 }.into()
        })
        .in_mpich(const { &[MpichLeaf::new("brucks", &[NotInPlace])] }),
        SCATTERED,
        define_entry("mpir_pairwise", "pairwise", "One rank at a time: by xor for a power of two", |setup| {
            PairwiseExchange(
                if setup.ranks.is_power_of_two() { PeerOrder::Xor } else { PeerOrder::Upward },
                Synchronization::None,
            )
            .into()
        })
        .in_mpich(const { &[MpichLeaf::new("pairwise", &[NotInPlace])] }),
    ],
);

const BARRIER: &[Algorithm] = &build_library_table(
    Barrier,
    [
        DISSEMINATION.in_mpich(
            const {
                &[
                    MpichLeaf::new("dissemination", &[]).removed_in(4, 1),
                    MpichLeaf::new("k_dissemination", &[]).added_in(4, 1).with_parameters(&["k"]),
                ]
            },
        ),
        EXCHANGE.in_mpich(const { &[MpichLeaf::new("recexch", &[]).added_in(4, 1).with_parameters(&["k"])] }),
        define_entry("mpir_smp", "leaders-all", "Within each node, among the leaders, then a release", |setup| {
            let stages =
                TwoLevel { inward_to_all: true, outward: NestedAlgorithm::fixed(&bcast::BINOMIAL), ..BY_NODES };
            plan_if_multicore(setup, stages, &DISSEMINATION)
        })
        .calls(&[Barrier])
        .in_mpich(const { &[MpichLeaf::new("smp", &[ParentCommunicator])] }),
    ],
);

const SCATTER_DOUBLING: Algorithm =
    define_entry("mpir_scatter_recursive_doubling_allgather", "scatter-allgather", "Scatter, then doubling", |setup| {
        plan_scatter_allgather(setup, &allgather::DOUBLING)
    });
const REDUCE_SCATTER_GATHER: Algorithm =
    define_entry("mpir_reduce_scatter_gather", "halve-collect", "Recursive halving, then a binomial gather", |setup| {
        let halving = RabenseifnerReduce {
            fold: Fold::EvenStays,
            vector_partitioning: Partitioning::Balanced,
            min_vector_bytes: 0,
            keeps_ranks_active: false,
        };
        if setup.commutative && setup.can_halve_vector() {
            halving.into()
        } else {
            setup.delegate_to(&reduce::BINOMIAL)
        }
    });
const SCATTER_RING: Algorithm =
    define_entry("mpir_scatter_ring_allgather", "scatter-allgather", "Scatter, then a ring", |setup| {
        plan_scatter_allgather(setup, &allgather::RING)
    });
const DOUBLING: Algorithm = define_entry("mpir_recursive_doubling", "fold-exchange", "Recursive doubling", |_| {
    RecursiveDoublingAllreduce.into()
});
const EXCHANGE: Algorithm =
    define_entry("mpir_recexch", "folded-exchange", "K-ary exchange; the lowest ranks team up", |setup| {
        RecursiveMultiplying { radix: setup.get_radix(2), folding: Folding::Lowest }.into()
    })
    .takes(RADIX);
const DISSEMINATION: Algorithm =
    define_entry("mpir_dissemination", "bruck", "K-ary dissemination", |setup| match setup.get_radix(2) {
        2 => Dissemination { radix: 2 }.into(),
        radix => FullDissemination { radix }.into(),
    })
    .takes(RADIX);
const BRUCK: Algorithm = define_entry("mpir_brucks", "bruck", "Bruck's rounds", |setup| {
    RadixAllgather(RoundPattern::Bruck(setup.get_radix(2))).into()
});
const DOUBLING_GATHER: Algorithm = allgather::DOUBLING
    .with_name("mpir_recursive_doubling")
    .needs(&[PowerOfTwo])
    .in_mpich(const { &[MpichLeaf::new("recursive_doubling", &[MpichPrecondition::PowerOfTwo])] });
const SEGMENTED_RING: Algorithm =
    define_entry("mpir_ring", "ring", "A ring that cuts blocks into pieces of 32 KiB", |_| {
        SegmentedRingAllgather { min_segment_bytes: RING_SEGMENT_BYTES, max_segment_bytes: RING_SEGMENT_BYTES }.into()
    });
const SCATTERED: Algorithm = define_entry("mpir_scattered", "burst", "32 ranks at a time, itself included", |setup| {
    LinearExchange::Batches { steps: ALLTOALL_THROTTLE.min(setup.ranks), self_message: true }.into()
})
.in_mpich(const { &[MpichLeaf::new("scattered", &[NotInPlace])] });
const SUBTREES: Algorithm = define_entry("mpir_binomial", "subtrees", "Binomial tree", |setup| {
    KnomialGatherScatter { radix: 2, far_first: setup.collective == Scatter, transfer_mode: TransferMode::Blocking }
        .into()
})
.in_mpich(const { &[MpichLeaf::new("binomial", &[])] });

/// Defines the unsegmented and the pipelined broadcast leaf for one tree shape.
const fn define_tree_leaves(tree_type: MpichTreeType) -> [MpichLeaf; 2] {
    let unsegmented = MpichLeaf::new("tree", &[]).with_parameters(&["tree_type", "k", "is_non_blocking"]);
    let pipelined = MpichLeaf::new("pipelined_tree", &[]).with_parameters(&[
        "tree_type",
        "k",
        "is_non_blocking",
        "chunk_size",
        "recv_pre_posted",
    ]);
    [unsegmented.added_in(4, 1).with_tree_type(tree_type), pipelined.added_in(4, 1).with_tree_type(tree_type)]
}

/// Plans a tree broadcast with `is_non_blocking` and `recv_pre_posted`, which a generated tree always sets.
fn plan_tree_bcast(setup: &Setup, tree: TreeShape) -> Plan {
    TreeBcast::new(
        tree,
        SegmentFlow {
            segment: setup.get_segment_bytes(0),
            receiving: ReceivePolicy::ALL,
            sending: SendPolicy::DEFERRED,
        },
    )
    .into()
}

fn plan_scatter_allgather(setup: &Setup, allgather: &'static Algorithm) -> Plan {
    setup.skip_if_empty(bcast::build_binomial_scatter(allgather))
}

/// Returns `plan` if some node holds several ranks, and the plan of `flat_algorithm` otherwise.
fn plan_if_multicore(setup: &Setup, plan: impl Into<Plan>, flat_algorithm: &'static Algorithm) -> Plan {
    if setup.ranks_per_node > 1 { plan.into() } else { setup.delegate_to(flat_algorithm) }
}
