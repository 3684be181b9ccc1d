//! The entries of bcast. Unexplained thresholds and segment sizes in the SimGrid table are those of SimGrid 4.1.

use super::{
    DROPS_TAIL, LEAKS_PROBE_STATE, Setup, allgather,
    axes::*,
    build_table, define_entry,
    selectors::select_flat_mpich,
    setup::{STAR_MPI_SEGMENT_BYTES, StageAlgorithms},
};
use crate::algorithms::{
    Algorithm, Axis,
    Collective::Bcast,
    Origin, Parameter,
    blocks::{
        pipeline::{SegmentFlow, SendPolicy},
        tree::TreeShape,
    },
    families::{
        NestedAlgorithm, Plan,
        arrival::{ArrivalBcast, ArrivalScatterBcast, Batching, Polling},
        subtree::{ScatterAllgather, TransferMode},
        tree::{SequentialLinearBcast, TreeBcast, TreeMapping},
        two_level::TwoLevel,
        two_trees::{DoubleTree, SplitBinaryTreeBcast},
    },
    libraries::{
        SmpiGuard,
        SmpiSupport::{Correct, Guarded},
    },
};

const ANY_SEGMENT: &[Axis] = &[build_off_grid_axis(Parameter::Segment)];
const GROUP_AND_SEGMENT: &[Axis] = &[build_off_grid_axis(Parameter::Group), build_off_grid_axis(Parameter::Segment)];

pub const SIMGRID: &[Algorithm] = &build_table(
    Bcast,
    Origin::SimGrid,
    [
        BINOMIAL.to_alias("default").in_smpi(Correct),
        BINOMIAL.in_smpi(Correct),
        FLAT.in_smpi(Correct),
        define_entry(
            "flattree_pipeline",
            "down",
            "The root sends all segments to one rank, then to the next",
            |setup| match u64::from(setup.get_parameter_or(Parameter::Segment, STAR_MPI_SEGMENT_BYTES)) {
                segment_bytes if setup.bytes < segment_bytes => setup.delegate_to(&FLAT),
                segment_bytes => SequentialLinearBcast { segment_bytes }.into(),
            },
        )
        .takes(ANY_SEGMENT)
        .with_repair("The bytes after the last whole segment are sent too")
        .in_smpi(DROPS_TAIL),
        define_entry("NTSB", "down", "Pipelined binary tree from rank 0", |setup| {
            plan_star_mpi_pipeline(setup, TreeShape::Heap(2), 1, SendPolicy::DEFERRED)
        })
        .takes(&[COARSE_SEGMENT])
        .calls(&[Bcast])
        .in_smpi(Correct),
        NTSL.in_smpi(Correct),
        NTSL.to_alias("NTSL_Isend").in_smpi(Correct),
        define_entry("SMP_binomial", "down", "Binomial tree over groups of ranks, then within each", |setup| {
            let mapping = TreeMapping::FromRankZero { group_size: setup.get_group_size() };
            plan_by_groups(
                setup,
                TreeBcast { mapping, ..TreeBcast::new(TreeShape::KnomialFar(2), SegmentFlow::BLOCKING) }.into(),
            )
        })
        .takes(&[build_off_grid_axis(Parameter::Group)])
        .with_repair("A group's tree ends with the group, also where that is no power of two")
        .in_smpi(Guarded(&[SmpiGuard::PowerOfTwoPerNode])),
        define_entry("SMP_binary", "down", "Pipelined binary tree over groups of ranks, then within each", |setup| {
            plan_by_groups(
                setup,
                plan_star_mpi_pipeline(setup, TreeShape::Heap(2), setup.get_group_size(), SendPolicy::Blocking),
            )
        })
        .takes(GROUP_AND_SEGMENT)
        .calls(&[Bcast])
        .in_smpi(Correct),
        SMP_LINEAR.in_smpi(Guarded(&[SmpiGuard::SeveralPerNode])),
        define_entry("ompi_pipeline", "down", "Pipelined chain, with Open MPI's segment for the call", |setup| {
            TreeBcast::new(
                TreeShape::CHAIN,
                setup.build_double_buffered_flow(select_pipeline_segment_bytes(setup), SendPolicy::Segments(1)),
            )
            .into()
        })
        .takes(&[SEGMENT])
        .with_repair("An empty vector is one empty segment, not a division by zero")
        .in_smpi(Correct),
        define_entry(
            "ompi_split_bintree",
            "split-tree",
            "Each half goes down one side of a binary tree; the sides swap",
            |setup| match u64::from(
                setup.get_parameter_or(Parameter::Segment, if setup.bytes < 370_728 { 1024 } else { 8192 }),
            ) {
                segment if setup.bytes / 2 < segment => setup.delegate_to(&SMP_LINEAR),
                segment => SplitBinaryTreeBcast { segment }.into(),
            },
        )
        .takes(ANY_SEGMENT)
        .calls(&[Bcast])
        .with_repair("Short vectors go to the repaired `SMP_linear`")
        .in_smpi(Guarded(&[SmpiGuard::TwoSegments])),
        KNOMIAL_BY_LEVEL.in_smpi(Correct),
        SCATTER_RING.in_smpi(Correct),
        SCATTER_DOUBLING.in_smpi(Correct),
        define_entry(
            "mvapich2_inter_node",
            "leaders-rooted",
            "MPICH's choice among the leaders, then within each node",
            |_| TwoLevel::new(NestedAlgorithm::FlatMpich, NestedAlgorithm::FlatMpich).into(),
        )
        .with_repair("The leaders pass the vector on within their nodes")
        .in_smpi(Guarded(&[SmpiGuard::OnePerNode])),
        define_entry(
            "mvapich2_intra_node",
            "leaders-rooted",
            "MVAPICH2's mix of binomial, two-level and ring",
            |setup| {
                setup.skip_if_empty(match (setup.ranks, setup.bytes) {
                    (..=64, ..=16_384) => setup.delegate_to(&BINOMIAL),
                    (..=64, 524_288..) => setup.delegate_to(&SCATTER_RING),
                    (_, ..=131_072) => TwoLevel::new(NestedAlgorithm::FlatMpich, NestedAlgorithm::FlatMpich).into(),
                    _ => TwoLevel::new(NestedAlgorithm::fixed(&KNOMIAL_BY_LEVEL), NestedAlgorithm::FlatMpich).into(),
                })
            },
        )
        .with_repair("The stage within a node starts at its leader, whatever the root")
        .in_smpi(Guarded(&[SmpiGuard::RootZero])),
        define_entry(
            "arrival_pattern_aware",
            "arrival-chain",
            "Chains of ranks in the order of their arrival",
            |setup| {
                let (flow, tail) = setup.build_star_mpi_flow(SendPolicy::DEFERRED, NestedAlgorithm::Selected);
                let batching = Batching { polling: Polling::AllRanks, serves_unannounced: true, rank_list_bytes: 4096 };
                ArrivalBcast { batching, flow, coordinator_sending: SendPolicy::Blocking, tail }.into()
            },
        )
        .calls(&[Bcast])
        .polling()
        .with_repair(
            "Every announcement is received, and the tail serves no rank before it arrives; no limit of 1024 ranks",
        )
        .in_smpi(LEAKS_PROBE_STATE),
        define_entry(
            "arrival_pattern_aware_wait",
            "arrival-chain",
            "Chains in the order of arrival, serving no rank before it arrives",
            |setup| {
                let (flow, tail) = setup.build_star_mpi_flow(SendPolicy::DEFERRED, NestedAlgorithm::Selected);
                let flow = SegmentFlow { sending: SendPolicy::DEFERRED, ..flow };
                ArrivalBcast { batching: WAIT_FOR_ANNOUNCEMENTS, flow, coordinator_sending: SendPolicy::DEFERRED, tail }
                    .into()
            },
        )
        .calls(&[Bcast])
        .polling()
        .with_repair("No limit of 128 ranks")
        .in_smpi(LEAKS_PROBE_STATE),
        define_entry(
            "arrival_scatter",
            "arrival-scatter",
            "Scatter and ring within each batch of ranks that arrive",
            |setup| {
                if setup.bytes < setup.ranks.into() {
                    setup.delegate_to(&BINOMIAL)
                } else {
                    ArrivalScatterBcast(Batching { rank_list_bytes: 512, ..WAIT_FOR_ANNOUNCEMENTS }).into()
                }
            },
        )
        .polling()
        .with_repair("Fewer bytes than ranks go to `binomial_tree`, not to itself for ever; no limit of 128 ranks")
        .in_smpi(LEAKS_PROBE_STATE),
        define_entry(
            "arrival_nb",
            "arrival-chain",
            "Chains in the order of arrival, as SimGrid had them until 2013",
            |setup| {
                let (flow, tail) = setup.build_star_mpi_flow(SendPolicy::DEFERRED, NestedAlgorithm::fixed(&QUATERNARY));
                let polling =
                    if flow.segment == 0 { Polling::Unserved } else { Polling::Sweeps { count: 3, restart_rank: 2 } };
                let batching = Batching { polling, serves_unannounced: true, rank_list_bytes: 4096 };
                ArrivalBcast { batching, flow, coordinator_sending: SendPolicy::Blocking, tail }.into()
            },
        )
        .polling()
        .with_repair("Every rank announces itself, and every announcement is received; no limit of 1024 ranks")
        .in_smpi(LEAKS_PROBE_STATE),
    ],
);

pub const COLL_TUNE: &[Algorithm] = &build_table(
    Bcast,
    Origin::CollTune,
    [
        KNOMIAL,
        PIPELINE,
        define_entry(
            "double_tree",
            "double-tree",
            "Two pipelined binary trees, each with half of the vector",
            |setup| DoubleTree { flow: setup.build_pipeline_flow() }.into(),
        )
        .takes(&[COARSE_SEGMENT, WINDOW]),
        SCATTER_ALLGATHER,
        define_entry("node_pipeline", "down", "Pipelined tree over the nodes, flat within each", |setup| {
            let mapping = if setup.ranks_per_node == 1 { TreeMapping::FromRoot } else { TreeMapping::ByNode };
            TreeBcast { mapping, ..TreeBcast::new(setup.build_kary_tree(2), setup.build_pipeline_flow()) }.into()
        })
        .takes(&[FANOUT, COARSE_SEGMENT, WIDE_WINDOW]),
        define_entry("two_level", "leaders-rooted", "Among the leaders, then within each node", |setup| {
            setup.plan_rooted_two_level(&STAGES)
        })
        .takes(&[INTRA, ANY_INTER, STAGE_RADIX, build_off_grid_axis(Parameter::Segment), SPLIT]),
    ],
);

/// The algorithms for the values `direct`, `tree`, `ring` and `shares` of `intra` and `inter`.
pub const STAGES: StageAlgorithms = [&KNOMIAL, &KNOMIAL, &CHAIN, &SCATTER_ALLGATHER];

pub const BINOMIAL: Algorithm =
    define_entry("binomial_tree", "down", "Binomial tree, the largest subtree first", |_| {
        TreeBcast::new(TreeShape::KnomialFar(2), SegmentFlow::BLOCKING).into()
    });

pub const SCATTER_DOUBLING: Algorithm =
    define_entry("scatter_rdb_allgather", "scatter-allgather", "Binomial scatter, then recursive doubling", |setup| {
        setup.skip_if_empty(build_binomial_scatter(&allgather::DOUBLING))
    });

const FLAT: Algorithm = define_entry("flattree", "down", "The root sends to all ranks at once", |_| {
    TreeBcast::new(TreeShape::Flat, SegmentFlow::CONCURRENT).into()
});

const NTSL: Algorithm = define_entry("NTSL", "down", "Pipelined chain from rank 0", |setup| {
    plan_star_mpi_pipeline(setup, TreeShape::CHAIN, 1, SendPolicy::DEFERRED)
})
.takes(ANY_SEGMENT)
.calls(&[Bcast]);

const SMP_LINEAR: Algorithm =
    define_entry("SMP_linear", "down", "Pipelined chain over groups of ranks, then within each", |setup| {
        plan_by_groups(
            setup,
            match setup.get_group_size() {
                group_size if group_size == setup.ranks => setup.delegate_to(&BINOMIAL),
                group_size => plan_star_mpi_pipeline(setup, TreeShape::CHAIN, group_size, SendPolicy::Blocking),
            },
        )
    })
    .takes(GROUP_AND_SEGMENT)
    .calls(&[Bcast])
    .with_repair("With one rank on each node it is a plain chain, and sends nothing twice");

const KNOMIAL_BY_LEVEL: Algorithm =
    define_entry("mvapich2_knomial_intra_node", "down", "4-nomial tree, a level at a time", |setup| {
        let radix = setup.get_radix(4);
        TreeBcast::new(
            TreeShape::KnomialFar(radix),
            SegmentFlow { sending: SendPolicy::Levels(radix), ..SegmentFlow::BLOCKING },
        )
        .into()
    })
    .takes(&[build_axis(Parameter::Radix, &[2, 8])]);

pub const SCATTER_RING: Algorithm =
    define_entry("scatter_LR_allgather", "scatter-allgather", "Binomial scatter, then a ring", |_| {
        build_binomial_scatter(&allgather::RING).into()
    });

const KNOMIAL: Algorithm = define_entry("knomial", "down", "K-nomial tree, all children at once", |setup| {
    TreeBcast::new(setup.build_knomial_tree(TreeShape::KnomialFar, 4), setup.build_windowed_flow(0, 32)).into()
})
.takes(&[WIDE_RADIX, OPTIONAL_SEGMENT, build_off_grid_axis(Parameter::Window)]);

const PIPELINE: Algorithm =
    define_entry("pipeline", "down", "Pipelined chain or k-ary tree, with a window of segments", |setup| {
        TreeBcast::new(setup.build_kary_tree(2), setup.build_pipeline_flow()).into()
    })
    .takes(&[FANOUT, COARSE_SEGMENT, WIDE_WINDOW]);

const SCATTER_ALLGATHER: Algorithm =
    define_entry("scatter_allgather", "scatter-allgather", "K-nomial scatter, then k-ary exchange", |setup| {
        let radix = setup.get_radix(8);
        ScatterAllgather {
            radix,
            scatter_mode: TransferMode::Concurrent,
            allgather: NestedAlgorithm::with_radix(&allgather::EXCHANGE, radix),
        }
        .into()
    })
    .takes(&[SCATTER_RADIX, SPLIT]);

// The remaining entries are only stages of others, and cannot be selected by name.

pub const SEQUENTIAL_LINEAR: Algorithm =
    define_entry("one by one", "down", "", |_| TreeBcast::new(TreeShape::Flat, SegmentFlow::BLOCKING).into());
const QUATERNARY: Algorithm =
    define_entry("quaternary", "down", "", |_| TreeBcast::new(TreeShape::Heap(4), SegmentFlow::CONCURRENT).into());
const CHAIN: Algorithm = define_entry("chain", "down", "", |setup| {
    TreeBcast::new(setup.build_kary_tree(1), setup.build_pipeline_flow()).into()
});

const WAIT_FOR_ANNOUNCEMENTS: Batching = Batching {
    polling: Polling::Sweeps { count: 3, restart_rank: 1 },
    serves_unannounced: false,
    rank_list_bytes: 4096,
};

/// STAR-MPI's pipelined broadcast from rank 0. The selected broadcast sends the bytes after the last whole segment.
fn plan_star_mpi_pipeline(setup: &Setup, shape: TreeShape, group_size: u32, sending: SendPolicy) -> Plan {
    let (flow, tail) = setup.build_star_mpi_flow(sending, NestedAlgorithm::Selected);
    TreeBcast { shape, flow, mapping: TreeMapping::FromRankZero { group_size }, tail }.into()
}

/// Returns `plan`, except on nodes of different sizes without a `group` parameter, where SimGrid falls back to its
/// `mpich` selector.
fn plan_by_groups(setup: &Setup, plan: Plan) -> Plan {
    if setup.uniform_nodes || setup.get_parameter_or(Parameter::Group, 0) > 0 {
        plan
    } else {
        setup.delegate_to(select_flat_mpich(Bcast, setup))
    }
}

/// MPICH's scatter-allgather broadcast: a blocking binomial scatter, followed by `allgather`.
pub const fn build_binomial_scatter(allgather: &'static Algorithm) -> ScatterAllgather {
    ScatterAllgather { radix: 2, scatter_mode: TransferMode::Blocking, allgather: NestedAlgorithm::fixed(allgather) }
}

/// The segment size of SimGrid's `ompi_pipeline`, which follows Open MPI's old fixed decision.
fn select_pipeline_segment_bytes(setup: &Setup) -> u32 {
    // The first row with `ranks < slope * bytes + intercept` gives the segment size in KiB.
    const DECISION_LINES: [(f64, f64, u32); 3] =
        [(1.6134e-6, 2.1102, 128), (2.3679e-6, 1.1787, 64), (3.2118e-6, 8.7936, 16)];
    for (slope, intercept, segment_kib) in DECISION_LINES {
        if f64::from(setup.ranks) < slope * setup.bytes as f64 + intercept {
            return segment_kib * 1024;
        }
    }
    128 * 1024
}
