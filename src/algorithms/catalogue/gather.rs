//! The entries of gather and scatter, which share their families.

use super::{Setup, axes::*, build_table, define_entry, setup::StageAlgorithms};
use crate::algorithms::{
    Algorithm,
    Collective::{Gather, Scatter},
    Origin, Parameter,
    families::{
        NestedAlgorithm, Plan,
        subtree::{KnomialGatherScatter, LinearGatherScatter, SynchronizedGather, TransferMode},
        two_level::TwoLevel,
    },
    libraries::{
        SmpiGuard,
        SmpiSupport::{Correct, Defective, Guarded},
    },
};

pub const SIMGRID_GATHER: &[Algorithm] = &build_table(
    Gather,
    Origin::SimGrid,
    [
        FLAT.with_name("default").in_smpi(Correct),
        LINEAR.in_smpi(Correct),
        BINOMIAL.in_smpi(Correct),
        define_entry(
            "ompi_linear_sync",
            "handshake",
            "The root asks one rank after another for its block in two segments",
            |setup| {
                let segment_bytes =
                    setup.get_parameter_or(Parameter::Segment, if setup.bytes > 92_160 { 32_768 } else { 1024 });
                SynchronizedGather { first_segment_bytes: segment_bytes.into() }.into()
            },
        )
        .takes(&[build_off_grid_axis(Parameter::Segment)])
        .with_repair("The two segments match in the order posted, also where only the first is eager")
        .in_smpi(Defective("hangs on some sizes")),
        define_entry(
            "mvapich2_two_level",
            "leaders-rooted",
            "Binomial within each node, then linear among the leaders",
            |setup| plan_mvapich2_two_level(setup, &LINEAR),
        )
        .with_repair("Works for uneven nodes and any root, and orders blocks by rank on any placement")
        .in_smpi(Guarded(&[SmpiGuard::BlockPlacement, SmpiGuard::RootZero])),
    ],
);

pub const SIMGRID_SCATTER: &[Algorithm] = &build_table(
    Scatter,
    Origin::SimGrid,
    [
        FLAT.to_alias("default").in_smpi(Correct),
        FLAT.in_smpi(Correct),
        LINEAR.in_smpi(Correct),
        BINOMIAL.in_smpi(Correct),
        define_entry(
            "mvapich2_two_level_direct",
            "leaders-rooted",
            "Linear among the leaders, then binomial in each node",
            |setup| plan_mvapich2_scatter(setup, &LINEAR),
        )
        .with_repair("Blocks reach their ranks on any placement")
        .in_smpi(Guarded(&[SmpiGuard::BlockPlacement])),
        define_entry(
            "mvapich2_two_level_binomial",
            "leaders-rooted",
            "Binomial among the leaders, then within each node",
            |setup| plan_mvapich2_scatter(setup, &BINOMIAL),
        )
        .with_repair("Blocks reach their ranks on any placement")
        .in_smpi(Guarded(&[SmpiGuard::BlockPlacement])),
    ],
);

const COLL_TUNE_ENTRIES: [Algorithm; 3] = [
    FLAT.with_name("direct").takes(&[SPLIT]),
    KNOMIAL,
    define_entry("two_level", "leaders-rooted", "One stage within each node, and one among the leaders", |setup| {
        setup.plan_rooted_two_level(&STAGES)
    })
    .takes(&[INTRA, INTER, STAGE_RADIX, SPLIT]),
];

pub const COLL_TUNE_GATHER: &[Algorithm] = &build_table(Gather, Origin::CollTune, COLL_TUNE_ENTRIES);
pub const COLL_TUNE_SCATTER: &[Algorithm] = &build_table(Scatter, Origin::CollTune, COLL_TUNE_ENTRIES);

/// The algorithms for the values `direct`, `tree`, `ring` and `shares` of `intra` and `inter`.
pub const STAGES: StageAlgorithms = [&FLAT, &KNOMIAL, &LINEAR, &FLAT];

pub const FLAT: Algorithm = define_entry("ompi_linear_nb", "flat", "Linear, with all transfers concurrent", |_| {
    LinearGatherScatter(TransferMode::Concurrent).into()
});

const LINEAR: Algorithm =
    define_entry("ompi_basic_linear", "flat", "Linear, with one blocking transfer at a time", |_| {
        LinearGatherScatter(TransferMode::Blocking).into()
    });

const BINOMIAL: Algorithm =
    define_entry("ompi_binomial", "subtrees", "Binomial tree, the smallest subtree first", |_| {
        KnomialGatherScatter { radix: 2, far_first: false, transfer_mode: TransferMode::Blocking }.into()
    });

pub const KNOMIAL: Algorithm =
    define_entry("knomial", "subtrees", "K-nomial tree, all children at once", |setup| match setup.get_radix(4) {
        radix if radix < setup.ranks => {
            KnomialGatherScatter { radix, far_first: true, transfer_mode: TransferMode::Concurrent }.into()
        }
        _ => setup.delegate_to(&FLAT),
    })
    .takes(&[RADIX, SPLIT]);

/// MVAPICH2's two-level gather or scatter. On nodes of different sizes its leaders always use the linear algorithm.
fn plan_mvapich2_two_level(setup: &Setup, inter_node: &'static Algorithm) -> Plan {
    let inter_node = if setup.uniform_nodes { inter_node } else { &FLAT };
    setup.skip_if_empty(TwoLevel::new(NestedAlgorithm::fixed(&BINOMIAL), NestedAlgorithm::fixed(inter_node)))
}

fn plan_mvapich2_scatter(setup: &Setup, inter_node: &'static Algorithm) -> Plan {
    if setup.is_single_node() {
        setup.skip_if_empty(setup.delegate_to(&LINEAR))
    } else {
        plan_mvapich2_two_level(setup, inter_node)
    }
}
