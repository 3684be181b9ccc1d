//! The entries of reduce. Unexplained thresholds and segment sizes in the SimGrid table are those of SimGrid 4.1.

use super::{
    LEAKS_PROBE_STATE, Setup, axes::*, build_table, define_entry, gather, reduce_scatter, setup::StageAlgorithms,
};
use crate::algorithms::{
    Algorithm,
    Collective::Reduce,
    Origin, Parameter,
    Requirement::{Commutative, ElementPerRank},
    blocks::{
        butterfly::Fold,
        pipeline::{ReceivePolicy, SegmentFlow, SendPolicy},
        tree::TreeShape,
    },
    families::{
        NestedAlgorithm, Plan,
        arrival::{ArrivalReduce, Batching, Polling},
        butterfly::{Partitioning, RabenseifnerReduce},
        sequence::ReduceScatterGather,
        tree::TreeReduce,
        two_level::TwoLevel,
        two_trees::DoubleTree,
    },
    libraries::{
        SmpiGuard,
        SmpiSupport::{Correct, Guarded},
    },
};

const SINGLE_RANK_AND_EMPTY_REPAIR: &str = "One rank copies its vector, and an empty vector is one empty segment";

pub const SIMGRID: &[Algorithm] = &build_table(
    Reduce,
    Origin::SimGrid,
    [
        DEFAULT.in_smpi(Correct),
        LINEAR.in_smpi(Correct),
        LINEAR.to_alias("flat_tree").in_smpi(Correct),
        BINOMIAL_UNLESS_EMPTY.in_smpi(Correct),
        CONCURRENT_KNOMIAL.in_smpi(Correct),
        define_entry("NTSL", "up", "Pipelined chain", |setup| {
            let (flow, tail) = setup.build_star_mpi_flow(SendPolicy::DEFERRED, NestedAlgorithm::fixed(&DEFAULT));
            TreeReduce { tail, ..TreeReduce::new(TreeShape::CHAIN, flow) }.into()
        })
        .takes(&[build_off_grid_axis(Parameter::Segment)])
        .needs(&[Commutative])
        .with_repair("One rank copies its vector")
        .in_smpi(Correct),
        define_entry("ompi_chain", "up", "Pipelined chains, up to 32 of them", |setup| {
            let chains = setup.get_parameter_or(Parameter::Fanout, (setup.ranks / 2).min(32)).min(setup.ranks - 1);
            plan_open_mpi_pipeline(setup, TreeShape::Chains(chains), 65_536)
        })
        .takes(&[build_off_grid_axis(Parameter::Fanout), build_off_grid_axis(Parameter::Segment)])
        .needs(&[Commutative])
        .with_repair(SINGLE_RANK_AND_EMPTY_REPAIR)
        .in_smpi(Correct),
        define_entry("ompi_pipeline", "up", "Pipelined chain, with Open MPI's segment for the call", |setup| {
            let segment_kib = match (is_above_line(setup, 0.0410, 9.7128), is_above_line(setup, 0.0033, 1.6761)) {
                (true, _) => 1,
                (_, true) => 32,
                _ => 64,
            };
            plan_open_mpi_pipeline(setup, TreeShape::CHAIN, segment_kib * 1024)
        })
        .takes(&[SEGMENT])
        .needs(&[Commutative])
        .with_repair(SINGLE_RANK_AND_EMPTY_REPAIR)
        .in_smpi(Correct),
        define_entry("ompi_binary", "up", "Pipelined binary tree", |setup| {
            plan_open_mpi_pipeline(setup, TreeShape::Strided, 32_768)
        })
        .takes(&[build_off_grid_axis(Parameter::Segment)])
        .needs(&[Commutative])
        .with_repair(SINGLE_RANK_AND_EMPTY_REPAIR)
        .in_smpi(Correct),
        define_entry("ompi_binomial", "up", "Binomial tree, pipelined where Open MPI would", |setup| {
            let is_segmented = setup.bytes >= 2048
                && (setup.ranks >= 8 || setup.bytes >= 20_480)
                && is_above_line(setup, 0.6016, 1.3496);
            plan_open_mpi_pipeline(setup, TreeShape::KnomialNear(2), if is_segmented { 1024 } else { 0 })
        })
        .takes(&[build_off_grid_axis(Parameter::Segment)])
        .needs(&[Commutative])
        .with_repair(SINGLE_RANK_AND_EMPTY_REPAIR)
        .in_smpi(Correct),
        define_entry("ompi_in_order_binary", "up", "Binary tree that keeps rank order", |setup| {
            plan_open_mpi_pipeline(setup, TreeShape::InOrder, 0)
        })
        .takes(&[COARSE_SEGMENT])
        .with_repair(SINGLE_RANK_AND_EMPTY_REPAIR)
        .in_smpi(Correct),
        SCATTER_GATHER.in_smpi(Guarded(&[SmpiGuard::ElementPerRank])),
        define_entry("rab", "halve-collect", "Rabenseifner's halving and gathering", |_| {
            RabenseifnerReduce {
                fold: Fold::Halves,
                vector_partitioning: Partitioning::Halves,
                min_vector_bytes: 0,
                keeps_ranks_active: true,
            }
            .into()
        })
        .with_repair("Works with any operation and type, on one rank and on an empty vector")
        .in_smpi(Guarded(&[SmpiGuard::PlainArithmetic])),
        define_entry(
            "arrival_pattern_aware",
            "arrival-chain",
            "Chains of ranks in the order of their arrival",
            |setup| {
                let (flow, tail) = setup.build_star_mpi_flow(SendPolicy::DEFERRED, NestedAlgorithm::fixed(&DEFAULT));
                let polling = if flow.segment == 0 {
                    Polling::UnservedWithPause
                } else {
                    Polling::Sweeps { count: 1, restart_rank: 2 }
                };
                ArrivalReduce {
                    batching: Batching { polling, serves_unannounced: false, rank_list_bytes: 4096 },
                    flow,
                    tail,
                }
                .into()
            },
        )
        .needs(&[Commutative])
        .polling()
        .with_repair("No limit of 1024 ranks")
        .in_smpi(LEAKS_PROBE_STATE),
        define_entry(
            "mvapich2_two_level",
            "leaders-rooted",
            "MPICH's choice within each node, then among the leaders",
            |setup| {
                setup.skip_if_empty(match setup.bytes {
                    _ if !setup.is_single_node() => {
                        TwoLevel::new(NestedAlgorithm::FlatMpich, NestedAlgorithm::FlatMpich).into()
                    }
                    ..=2048 => TwoLevel::new(NestedAlgorithm::fixed(&LINEAR), NestedAlgorithm::FlatMpich).into(),
                    _ => setup.delegate_to(&CONCURRENT_KNOMIAL),
                })
            },
        )
        .needs(&[Commutative])
        .in_smpi(Correct),
    ],
);

pub const COLL_TUNE: &[Algorithm] = &build_table(
    Reduce,
    Origin::CollTune,
    [
        KNOMIAL,
        define_entry("pipeline", "up", "Pipelined chain or k-ary tree, with a window of segments", |setup| {
            TreeReduce::new(setup.build_kary_tree(2), setup.build_pipeline_flow()).into()
        })
        .takes(&[FANOUT, COARSE_SEGMENT, WIDE_WINDOW])
        .needs(&[Commutative]),
        define_entry(
            "double_tree",
            "double-tree",
            "Two pipelined binary trees, each with half of the vector",
            |setup| DoubleTree { flow: setup.build_pipeline_flow() }.into(),
        )
        .takes(&[COARSE_SEGMENT, WINDOW])
        .needs(&[Commutative]),
        REDUCE_SCATTER_GATHER,
        define_entry("two_level", "leaders-rooted", "Within each node, then among the leaders", |setup| {
            setup.plan_rooted_two_level(&STAGES)
        })
        .takes(&[ANY_INTRA, ANY_INTER, STAGE_RADIX, build_off_grid_axis(Parameter::Segment), SPLIT])
        .needs(&[Commutative]),
    ],
);

/// The algorithms for the values `direct`, `tree`, `ring` and `shares` of `intra` and `inter`.
pub const STAGES: StageAlgorithms = [&KNOMIAL, &KNOMIAL, &CHAIN, &REDUCE_SCATTER_GATHER];

pub const DEFAULT: Algorithm = define_entry("default", "up", "The root receives from all ranks at once", |setup| {
    let flow = SegmentFlow { receiving: ReceivePolicy::Together, ..SegmentFlow::CONCURRENT };
    if setup.commutative { TreeReduce::new(TreeShape::Flat, flow).into() } else { setup.delegate_to(&LINEAR) }
});

pub const SCATTER_GATHER: Algorithm =
    define_entry("scatter_gather", "halve-collect", "Recursive halving, then a binomial gather", |setup| {
        setup.skip_if_empty(RabenseifnerReduce {
            fold: Fold::EvenStays,
            vector_partitioning: Partitioning::LastLonger,
            min_vector_bytes: u64::from(setup.ranks) * setup.get_unit_bytes(),
            keeps_ranks_active: false,
        })
    })
    .needs(&[Commutative])
    .with_repair("A padded vector is also received at its padded length");

pub const BINOMIAL_UNLESS_EMPTY: Algorithm =
    define_entry("binomial", "up", "Binomial tree", |setup| setup.skip_if_empty(setup.delegate_to(&BINOMIAL)));

const LINEAR: Algorithm =
    define_entry("ompi_basic_linear", "up", "The root receives from one rank after another", |_| {
        TreeReduce::new(TreeShape::FlatDescending, SegmentFlow::BLOCKING).into()
    });

const CONCURRENT_KNOMIAL: Algorithm =
    define_entry("mvapich2_knomial", "up", "4-nomial tree, all children at once", |setup| {
        let flow = SegmentFlow { receiving: ReceivePolicy::Together, ..SegmentFlow::CONCURRENT };
        setup.skip_if_empty(TreeReduce::new(setup.build_knomial_tree(TreeShape::KnomialNear, 4), flow))
    })
    .takes(&[build_off_grid_axis(Parameter::Radix)])
    .needs(&[Commutative])
    .with_repair("Declines a non-commutative operation, for which SimGrid ignores the children");

const KNOMIAL: Algorithm = define_entry("knomial", "up", "K-nomial tree, all children at once", |setup| {
    TreeReduce::new(setup.build_knomial_tree(TreeShape::KnomialNear, 4), setup.build_windowed_flow(0, 32)).into()
})
.takes(&[WIDE_RADIX, OPTIONAL_SEGMENT, build_off_grid_axis(Parameter::Window)]);

const REDUCE_SCATTER_GATHER: Algorithm =
    define_entry("reduce_scatter_gather", "shares", "K-ary reduce-scatter, then a k-nomial gather", |setup| {
        let [reduce_scatter, collect] = [&reduce_scatter::EXCHANGE, &gather::KNOMIAL]
            .map(|algorithm| NestedAlgorithm::with_radix(algorithm, setup.get_radix(8)));
        ReduceScatterGather { reduce_scatter, collect }.into()
    })
    .takes(&[SCATTER_RADIX, SPLIT])
    .needs(&[Commutative, ElementPerRank]);

// The remaining entries are only stages of others, and cannot be selected by name.

pub const BINOMIAL: Algorithm =
    define_entry("binomial up", "up", "", |_| TreeReduce::new(TreeShape::KnomialNear(2), SegmentFlow::BLOCKING).into());
const CHAIN: Algorithm = define_entry("chain up", "up", "", |setup| {
    TreeReduce::new(setup.build_kary_tree(1), setup.build_pipeline_flow()).into()
});

fn plan_open_mpi_pipeline(setup: &Setup, shape: TreeShape, default_segment_bytes: u32) -> Plan {
    TreeReduce::new(shape, setup.build_double_buffered_flow(default_segment_bytes, SendPolicy::Blocking)).into()
}

/// Whether `ranks > slope * size in KiB + intercept`, which is the form of the tests in Open MPI's old fixed decision.
fn is_above_line(setup: &Setup, slope: f64, intercept: f64) -> bool {
    f64::from(setup.ranks) > slope * setup.bytes as f64 / 1024.0 + intercept
}
