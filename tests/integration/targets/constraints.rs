//! The calls that a target keeps for the library, as the candidate filter and the finalised tables show them.

use std::sync::Arc;

use coll_tune::{
    algorithms::{Call, Choice, Collective, Collective::*},
    platform::{Cluster, Model, Platform},
    targets::TunedBounds,
};

use super::{UNRESTRICTED_OPENMPI, build_cluster, parse_tables, parse_target};
use crate::support::project_path;

/// Tells whether `target` lets a rule select `algorithm` for `call`. Asserts that the filter and the table agree.
fn is_tunable(target: &str, cluster: &Cluster, collective: Collective, algorithm: &str, call: Call) -> bool {
    let constraints = parse_target(target).build_constraints(cluster);
    let choice = Choice::parse(collective, algorithm).unwrap();
    let rules = parse_tables(&format!("{collective}: [{{ use: {algorithm} }}]"));
    let bounds = TunedBounds { max_ranks: cluster.max_ranks(), max_bytes: 1 << 24 };
    let table = constraints.finalize_table(collective, &rules.tables[&collective], bounds).unwrap();
    assert_eq!(constraints.finalize_table(collective, &table, bounds).unwrap(), table, "finalising is idempotent");
    let is_admitted = (constraints.candidate_filter)(choice, &call);
    assert_eq!(table.select(&call) == choice, is_admitted, "{target}: {choice:?} for {call:?}");
    is_admitted
}

fn build_multicore_cluster(node_count: u32, ranks_per_node: u32) -> Cluster {
    build_cluster("multicore", node_count, ranks_per_node, Model::Hardware)
}

#[test]
fn openmpi_collectives_that_read_ignored_send_arguments_need_the_assumption() {
    let cluster = build_multicore_cluster(8, 1);
    let count_candidates =
        |target, collective| parse_target(target).build_constraints(&cluster).collectives[&collective].candidates.len();
    for collective in [Allgather, Allgatherv, Alltoall, Gather, Scatter] {
        assert_eq!(count_candidates("openmpi 4.1", collective), 1, "{collective}");
        assert!(count_candidates("openmpi 4.1 assuming send-arguments", collective) > 1, "{collective}");
    }
    assert!(!is_tunable("openmpi 4.1", &cluster, Scatter, "openmpi_linear_nb", Call::new(8, 64)));
}

#[test]
fn rabenseifner_is_used_only_where_it_cannot_fall_back_to_linear() {
    let cluster = build_multicore_cluster(64, 16);
    let target = "openmpi 4.1 assuming commutative";
    for collective in [Allreduce, Reduce] {
        let rabenseifner = Choice::parse(collective, "openmpi_rabenseifner").unwrap();
        let is_candidate = |target| {
            parse_target(target).build_constraints(&cluster).collectives[&collective].candidates.contains(&rabenseifner)
        };
        assert!(is_candidate(target) && !is_candidate("openmpi 4.1"));
        // It needs one element of 16 bytes for each of the largest power of two of ranks.
        for (ranks, min_bytes) in [(3, 32), (1023, 8192), (1024, 16_384)] {
            assert!(!is_tunable(target, &cluster, collective, "openmpi_rabenseifner", Call::new(ranks, min_bytes - 1)));
            assert!(is_tunable(target, &cluster, collective, "openmpi_rabenseifner", Call::new(ranks, min_bytes)));
        }
    }
}

#[test]
fn openmpi_5_rules_avoid_the_calls_and_stages_of_han() {
    let block = build_multicore_cluster(4, 8);
    let platform = Platform::load(&project_path("platforms/multicore.xml"), &[]).unwrap();
    let cyclic =
        Cluster::new(Arc::new(platform), build_multicore_cluster(8, 4).placement().to_cyclic_order(), Model::Hardware)
            .unwrap();
    let one_per_node = build_multicore_cluster(32, 1);
    for (target, cluster, collective, algorithm, expected_ranks) in [
        ("openmpi 4.1", &block, Bcast, "openmpi_binomial", 2..=32),
        (UNRESTRICTED_OPENMPI, &one_per_node, Bcast, "openmpi_binomial", 2..=32),
        (UNRESTRICTED_OPENMPI, &block, Alltoall, "openmpi_pairwise", 2..=32),
        (UNRESTRICTED_OPENMPI, &block, Bcast, "openmpi_binomial", 2..=8),
        // The stage across the 4 nodes obeys the barrier rules for up to 4 ranks.
        (UNRESTRICTED_OPENMPI, &block, Barrier, "openmpi_tree", 5..=8),
        // The stage within a node obeys the bcast rules for up to 4 ranks.
        (UNRESTRICTED_OPENMPI, &cyclic, Bcast, "openmpi_binomial", 5..=8),
    ] {
        for ranks in [2, 4, 5, 8, 9, 32] {
            let actual = is_tunable(target, cluster, collective, algorithm, Call::new(ranks, 0));
            assert_eq!(actual, expected_ranks.contains(&ranks), "{target}: {collective} on {ranks} ranks");
        }
    }
}

#[test]
fn mpich_rules_avoid_the_calls_of_the_device() {
    let cluster = build_multicore_cluster(4, 4);
    let multicore = |ranks, bytes| Call { ranks_per_node: 4, ..Call::new(ranks, bytes) };
    for (collective, algorithm, call, expected) in [
        (Allreduce, "mpir_recursive_doubling", multicore(16, 4096), false),
        (Allreduce, "mpir_recursive_doubling", Call::new(16, 4096), true),
        (Barrier, "mpir_recexch", multicore(16, 0), false),
        (Bcast, "mpir_kary_tree", multicore(16, 12 << 10), false),
        (Bcast, "mpir_kary_tree", multicore(12, 12 << 10), true),
        (Bcast, "mpir_kary_tree", multicore(7, 1 << 20), false),
        (Alltoall, "mpir_pairwise", multicore(16, 8), true),
    ] {
        assert_eq!(is_tunable("mpich 5", &cluster, collective, algorithm, call), expected, "{collective}: {call:?}");
    }
}
