//! The files that are generated for Open MPI and MPICH, checked by reading them back.

use coll_tune::{
    algorithms::{Call, Collective, Selector},
    platform::{Cluster, Model},
    rules::Rules,
    targets::{Library, Target, Version, identify_site_file},
};
use itertools::{Itertools, iproduct};
use serde_json::{Value, json};

use super::{
    UNRESTRICTED_OPENMPI, assert_contains, build_cluster, coverage::build_coverage_rules, parse_tables, parse_target,
    tune_for_target,
};

fn render_tables(target: &str, tables: &str) -> Result<String, String> {
    parse_target(target).render(&parse_tables(tables)).map_err(|error| error.to_string())
}

/// Asserts that the file for `rules`, read back, selects the same schedules as `rules`.
fn assert_round_trip(target: &Target, cluster: &Cluster, rules: &Rules) {
    let text = target.render(rules).unwrap();
    assert_eq!(identify_site_file(&text, "site").unwrap(), Some(target.library()));
    let mut site = target.read_site_file(&text, "site", cluster).unwrap();
    assert!(site.hazards.is_empty() && site.unmodelled.is_empty(), "{site:?}");
    let constraints = target.build_constraints(cluster);
    let builtin = constraints.builtin.unwrap().rules;
    for (&collective, table) in &builtin.tables {
        site.rules.tables.entry(collective).or_insert_with(|| table.clone());
    }
    let sizes = (0..100).map(|step| 1.25_f64.powi(step) as u64 * 4).collect_vec();
    let rank_counts = (2..19).chain([32, 1000]);
    for (collective, ranks, &bytes, ranks_per_node) in iproduct!(Collective::ALL, rank_counts, &sizes, [1, 2]) {
        let call = Call { ranks_per_node, ..Call::new(ranks, bytes) };
        let reservations = &constraints.collectives[&collective].reservations;
        let is_device_call =
            target.library() == Library::Mpich && reservations.iter().any(|reserved| reserved.region.matches(&call));
        let expected_rules = if is_device_call || !rules.tables.contains_key(&collective) { &builtin } else { rules };
        let [expected, actual] = [expected_rules, &site.rules].map(|rules| rules.select(collective, &call));
        assert_eq!(
            expected.resolve_schedule(&call),
            actual.resolve_schedule(&call),
            "{target}: {call:?}: {expected:?}, {actual:?}"
        );
    }
}

#[test]
fn every_algorithm_survives_a_round_trip() {
    let cluster = build_cluster("multicore", 4, 4, Model::Hardware);
    for target in ["openmpi 4.1", UNRESTRICTED_OPENMPI, "mpich 4.0", "mpich 4.2", "mpich 5"].map(parse_target) {
        assert_round_trip(&target, &cluster, &build_coverage_rules(&target, &cluster, 0));
    }
}

#[test]
fn untuned_collectives_keep_the_builtin_choices() {
    let cluster = build_cluster("multicore", 4, 4, Model::Hardware);
    for target in ["openmpi 4.1", "mpich 4.0", "mpich 5"].map(parse_target) {
        assert_round_trip(&target, &cluster, &Rules::default());
    }
    // MPICH's own tree has no guard for unequal blocks here, unlike a tuned branch.
    let tree: Value =
        serde_json::from_str(&render_tables("mpich 5", "gather: [{ use: mpir_binomial }]").unwrap()).unwrap();
    let long_commutative =
        &tree["collective=reduce_scatter"]["comm_type=intra"]["is_commutative=yes"]["total_msg_size=any"];
    assert_eq!(long_commutative["is_commutative=yes"], json!({"algorithm=MPIR_Reduce_scatter_intra_pairwise": {}}));
}

#[test]
fn tuned_rules_round_trip_and_leave_out_of_range_calls_to_the_library() {
    let cluster = build_cluster("multicore", 3, 4, Model::Hardware);
    for target in ["openmpi 4.1", UNRESTRICTED_OPENMPI, "mpich 5"].map(parse_target) {
        let rules = tune_for_target(&target, &cluster, &Collective::ALL, 0.1, 64 << 10).rules;
        assert_round_trip(&target, &cluster, &rules);
        let builtin = target.build_builtin_rules(&cluster).unwrap();
        for (collective, call) in
            iproduct!([Collective::Alltoall, Collective::Bcast], [Call::new(13, 8), Call::new(7, 1 << 31)])
        {
            assert_eq!(rules.select(collective, &call), builtin.select(collective, &call));
        }
    }
}

#[test]
fn unsafe_or_inexpressible_rules_are_rejected() {
    let by_size = "allgatherv: [{ when: bytes < 8, use: openmpi_bruck }, { use: openmpi_ring }]";
    for (target, tables, expected_error) in [
        ("openmpi 4.1", "reduce: [{ use: [openmpi_binomial, openmpi_linear] }]", "non-commutative"),
        ("openmpi 4.1", "bcast: [{ use: 'openmpi_pipeline:segment=1024' }]", "--assume matching-types"),
        ("openmpi 5", "scatter: [{ use: openmpi_linear_nb }]", "--assume send-arguments"),
        ("openmpi 5", "alltoall: [{ use: openmpi_pairwise }]", "--assume send-arguments"),
        ("openmpi 4.1 assuming send-arguments", by_size, "choosing allgatherv by size"),
        ("openmpi 4.1", "allgatherv: [{ use: openmpi_sparbit }]", "Open MPI 4.1.0 cannot run"),
        ("openmpi 5.0.6", "alltoall: [{ use: 'openmpi_linear_sync:window=4' }]", "cannot run"),
        (UNRESTRICTED_OPENMPI, "barrier: [{ use: openmpi_two_proc }]", "exactly 2 ranks"),
        (UNRESTRICTED_OPENMPI, "scatter: [{ use: openmpi_binomial }]", "2^31"),
        (UNRESTRICTED_OPENMPI, "bcast: [{ use: NTSB }]", "cannot run the bcast algorithm `NTSB`"),
        (
            UNRESTRICTED_OPENMPI,
            "alltoall: [{ when: bytes < 8, use: openmpi_pairwise }, { use: openmpi_linear }]",
            "cannot test `bytes`",
        ),
        ("mpich 4.0", "bcast: [{ use: mpir_kary_tree }]", "MPICH 4.0.0 cannot run"),
        ("mpich 5", "bcast: [{ when: bytes < 4 GiB, use: mpir_kary_tree }, { use: mpir_binomial }]", "32 bits"),
        ("mpich 5", "bcast: [{ when: ranks_per_node < 4, use: mpir_kary_tree }, { use: mpir_smp }]", "cannot test"),
        ("smpi", "bcast: [{ use: flattree_pipeline }]", "SMPI cannot run"),
        ("smpi", "bcast: [{ use: 'NTSB:segment=1024' }]", "SMPI cannot run"),
    ] {
        assert_contains(&render_tables(target, tables).unwrap_err(), expected_error);
    }
}

#[test]
fn format_2_header_is_written_only_for_request_limits() {
    let target = "openmpi 4.1.8 assuming send-arguments";
    let windowed = render_tables(target, "alltoall: [{ use: 'openmpi_linear_sync:window=4' }]").unwrap();
    assert!(windowed.starts_with("rule-file-version-2\n"));
    assert_contains(&windowed, "0 4 0 0 4 ");
    assert!(render_tables(target, "alltoall: [{ use: openmpi_pairwise }]").unwrap().starts_with("# Generated"));
    let cluster = build_cluster("ethernet", 4, 1, Model::Hardware);
    let error = parse_target("openmpi 4.1.7").read_site_file(&windowed, "site", &cluster).unwrap_err();
    assert_contains(&error.to_string(), "site:1: Open MPI 4.1.7 misreads");
}

#[test]
fn versions_and_targets_parse_in_their_common_spellings() {
    for (text, version) in [("4.1", Version(4, 1, 0)), ("v5.0.7rc1", Version(5, 0, 7)), ("5.x", Version(5, 0, 0))] {
        assert_eq!(text.parse::<Version>().unwrap(), version);
    }
    assert!(["4", "", "latest", "4.1.2.3"].iter().all(|text| text.parse::<Version>().is_err()));
    assert_eq!(parse_target(UNRESTRICTED_OPENMPI).to_string(), UNRESTRICTED_OPENMPI);
}
