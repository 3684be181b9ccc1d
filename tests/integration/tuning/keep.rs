//! `--keep`: stability of tuned tables, and tables that are carried over.

use std::{assert_matches, fs};

use coll_tune::{
    algorithms::Collective,
    platform::{Cluster, Model},
    rules::{Interval, Rules},
    search::{Error, Incumbent, Options, Space, tune},
    targets::Target,
};

use super::{WarningLog, run_successfully, sample, small_options};

fn with_kept_rules(rules: &Rules, options: Options) -> Options {
    Options { keep: Some(Incumbent { rules: rules.clone(), margin: 0.02 }), ..options }
}

/// Returns rules for scatter on up to 16 ranks and 256 KiB.
fn tune_scatter(cluster: &Cluster, partly_filled_nodes: bool) -> Rules {
    let options = Options { partly_filled_nodes, effort: 0.02, ..small_options(&[Collective::Scatter], 16) };
    tune(cluster, &options, &()).unwrap().rules
}

#[test]
fn keep_preserves_rules_after_1_percent_bandwidth_change_but_not_after_90_percent() {
    let (cluster, options) = (sample("ethernet", Model::Hardware), small_options(&[Collective::Bcast], 24));
    let old_rules = tune(&cluster, &options, &()).unwrap().rules;
    let options = with_kept_rules(&old_rules, options);
    assert_eq!(tune(&cluster.with_scaled_links(1.0, 1.01), &options, &()).unwrap().rules, old_rules);
    assert_ne!(tune(&cluster.with_scaled_links(1.0, 0.1), &options, &()).unwrap().rules, old_rules);
}

#[test]
fn keep_preserves_the_rules_of_a_target() {
    let cluster = sample("ethernet", Model::Hardware);
    let target: Target = "openmpi 4.1 assuming commutative".parse().unwrap();
    let space = Space::for_target(&target, &cluster, [Collective::Allreduce, Collective::Bcast]);
    let options = Options { space, ..small_options(&[], 24) };
    let old_rules = tune(&cluster, &options, &()).unwrap().rules;
    assert_eq!(
        tune(&cluster.with_scaled_links(1.0, 1.01), &with_kept_rules(&old_rules, options), &()).unwrap().rules,
        old_rules
    );
}

#[test]
fn keep_carries_over_the_tables_that_are_not_tuned() {
    let directory = tempfile::tempdir().unwrap();
    let job =
        "--platform $P/ethernet.xml --max-ranks 6 --max-bytes 1KiB --effort 0.01 --keep full.yaml --out full.yaml";
    let read_rules = || fs::read_to_string(directory.path().join("full.yaml")).unwrap();
    assert!(run_successfully(directory.path(), job).contains("full.yaml does not exist yet"));
    let full_rules = read_rules();
    assert_eq!(Rules::parse(&full_rules, "full.yaml").unwrap().tables.len(), Collective::ALL.len());
    run_successfully(directory.path(), &format!("{job} --collective barrier --out report.md --out report.html"));
    assert_eq!(read_rules(), full_rules);
}

#[test]
fn carried_tables_limit_the_stated_range_to_the_common_part() {
    let cluster = sample("ethernet", Model::Hardware);
    let kept_rules = tune_scatter(&cluster, true);
    // A barrier has no size, so its `max_bytes` must not narrow the range of the scatter table.
    for (max_ranks, expected_max_ranks, expected_warning_count) in [(16, 16, 0), (8, 8, 1), (24, 16, 1)] {
        let mut options = with_kept_rules(&kept_rules, small_options(&[Collective::Barrier], max_ranks));
        options.ranges.max_bytes = 8;
        let warnings = WarningLog::default();
        let rules = tune(&cluster, &options, &warnings).unwrap().rules;
        assert_eq!(rules.tables[&Collective::Scatter], kept_rules.tables[&Collective::Scatter]);
        assert_eq!(rules.provenance.tuned_range().ranks, Some(Interval::new(2..=expected_max_ranks)));
        assert_eq!(rules.provenance.bytes, kept_rules.provenance.bytes);
        assert_eq!(warnings.into_messages().len(), expected_warning_count);
    }
}

#[test]
fn carried_tables_limit_the_stated_occupancy_or_conflict_with_it() {
    let cluster = sample("multicore", Model::Hardware);
    let kept_rules = tune_scatter(&cluster, false);
    let options = with_kept_rules(&kept_rules, Options { effort: 0.02, ..small_options(&[Collective::Barrier], 16) });
    assert_eq!(tune(&cluster, &options, &()).unwrap().rules.provenance.placement, kept_rules.provenance.placement);

    let one_rank_per_node = cluster.with_placement(cluster.placement().limit_ranks_per_node(1));
    assert_matches!(tune(&one_rank_per_node, &options, &()), Err(Error::KeptPlacementConflict { .. }));
}

#[test]
fn carried_tables_that_the_target_cannot_load_are_rejected() {
    let cluster = sample("ethernet", Model::Hardware);
    let space = Space::for_target(&"openmpi 4.1".parse().unwrap(), &cluster, [Collective::Barrier]);
    let options = with_kept_rules(&tune_scatter(&cluster, true), Options { space, ..small_options(&[], 16) });
    assert_matches!(tune(&cluster, &options, &()), Err(Error::KeptTablesUnsupported(_)));
}
