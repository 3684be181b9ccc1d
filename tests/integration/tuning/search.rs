//! Properties of `search::tune`.

use std::{assert_matches, sync::Arc};

use coll_tune::{
    algorithms::{Call, Collective, Selector},
    evaluation::{DEFAULT_SEED, Evaluator, Scenarios},
    fit::FitGoal,
    platform::Model,
    rules::Interval,
    scoring::{self, ScoreStatistics},
    search::{Error, Options, Ranges, ScoreOptions, Space, score, tune},
    targets::Target,
};
use proptest::{prelude::*, test_runner::TestRunner};

use super::{sample, small_options};
use crate::support::seeded;

#[test]
fn rules_meet_the_loss_goal_on_held_out_cells_and_beat_the_baselines() {
    let cluster = sample("dragonfly", Model::Hardware);
    let collectives = [Collective::Barrier, Collective::Bcast, Collective::Allgather];
    let options = Options { effort: 1.0, ..small_options(&collectives, 32) };
    let tuning = tune(&cluster, &options, &()).unwrap();
    let Options { space, ranges, .. } = options;
    let options = ScoreOptions { space, ranges, cell_count: 40, stressed_cell_count: 0, ..ScoreOptions::default() };
    let scores = score(&cluster, &tuning.rules, &options, &()).unwrap();
    let statistics = ScoreStatistics::compute(scores.iter().flat_map(|score| &score.points));
    assert!(FitGoal::default().is_met_by(statistics.loss), "{statistics:?}");
    assert_eq!(statistics.speedups.iter().filter(|(_, speedup)| *speedup > 1.1).count(), 4, "{statistics:?}");
}

#[test]
fn rules_timings_and_statistics_do_not_depend_on_the_thread_count() {
    let cluster = sample("twosite", Model::Smpi);
    let options = small_options(&[Collective::Bcast, Collective::Allreduce], 20);
    let [sequential, parallel] = [1, 3].map(|thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        pool.install(|| tune(&cluster, &options, &())).unwrap()
    });
    assert_eq!(sequential.rules, parallel.rules);
    assert!(sequential.timings.to_frame().unwrap().equals_missing(&parallel.timings.to_frame().unwrap()));
    for (collective, summary) in &sequential.summaries {
        assert_eq!(summary.holdout_statistics, parallel.summaries[collective].holdout_statistics);
    }
}

prop_compose! {
    /// Calls with up to 2^20 ranks and any size, both distributed over all orders of magnitude.
    fn arbitrary_call()(
        ranks in 0..1u32 << 20,
        rank_shift in 0..=20u32,
        bytes in any::<u64>(),
        byte_shift in 0..64u32,
        ranks_per_node in 1..200u32,
        element_size in 1..=16u32,
        uniform_nodes in any::<bool>(),
        commutative in any::<bool>(),
    ) -> Call {
        let (ranks, bytes) = ((ranks >> rank_shift) + 1, bytes >> byte_shift);
        Call { ranks, bytes, ranks_per_node, uniform_nodes, element_size, commutative }
    }
}

#[test]
fn every_call_gets_a_valid_algorithm_inside_and_outside_the_tuned_range() {
    let options = Options { effort: 0.05, ..small_options(&Collective::ALL, 12) };
    let rules = tune(&sample("multicore", Model::Hardware), &options, &()).unwrap().rules;
    let check_call = |call: Call| {
        for collective in Collective::ALL {
            prop_assert!(rules.select(collective, &call).check(&call).is_ok());
        }
        Ok(())
    };
    TestRunner::new(seeded(3000)).run(&arbitrary_call(), check_call).unwrap();
}

#[test]
fn node_occupancies_and_non_commutative_operations_get_separate_rules() {
    let options = small_options(&[Collective::Reduce], 32);
    let rules = tune(&sample("multicore", Model::Hardware), &options, &()).unwrap().rules;
    let list_choices = |ranks_per_node, commutative| {
        let build_call = |exponent: u32| Call { ranks_per_node, commutative, ..Call::new(32, 1 << exponent) };
        Vec::from_iter((2..18).map(|exponent| rules.select(Collective::Reduce, &build_call(exponent))))
    };
    assert_ne!(list_choices(1, true), list_choices(8, true));
    assert_ne!(list_choices(1, false), list_choices(1, true));
    assert_ne!(list_choices(1, false).first(), list_choices(1, false).last());
}

#[test]
fn cyclic_mapping_applies_to_partly_filled_nodes() {
    let block_cluster = sample("multicore", Model::Hardware);
    let cyclic_cluster = block_cluster.with_placement(block_cluster.placement().to_cyclic_order());
    // The sample has 64 nodes of 8 cores. 128 ranks fill 32 half-full nodes in block order, and all 64 in cyclic order.
    for (cluster, expected_ranks_per_node) in [(block_cluster, 4), (cyclic_cluster, 2)] {
        let scenarios = Scenarios::new(&cluster, true, DEFAULT_SEED).unwrap();
        let evaluator = scenarios.create_evaluator();
        assert_eq!(evaluator.occupancies()[1].ranks_per_node, 4);
        assert_eq!(evaluator.build_call(1, 128).ranks_per_node, expected_ranks_per_node);
    }
}

#[test]
fn minimal_ranges_and_rule_limits_give_a_table_for_every_collective() {
    let cluster = sample("ethernet", Model::Smpi);
    for (max_ranks, max_bytes, max_rules) in [(2, 1, 32), (3, 5, 2), (4, 64, 1), (9, 4096, 3)] {
        let (ranges, goal) = (Ranges { max_ranks: Some(max_ranks), max_bytes }, FitGoal { max_rules, max_loss: 0.0 });
        let tuning = tune(&cluster, &Options { ranges, goal, effort: 0.01, ..Options::default() }, &()).unwrap();
        assert_eq!(tuning.rules.tables.len(), Collective::ALL.len());
        assert!(tuning.rules.tables.values().all(|table| table.rules().len() <= max_rules));
    }
}

#[test]
fn a_single_rank_is_rejected() {
    let result = tune(&sample("ethernet", Model::Smpi), &small_options(&Collective::ALL, 1), &());
    assert_matches!(result, Err(Error::Range(scoring::Error::TooFewRanks(1))));
}

#[test]
fn rules_beyond_the_simulated_ranks_are_marked_as_extrapolated() {
    let cluster = sample("fattree", Model::Hardware);
    let run_tuning = |max_ranks| {
        tune(&cluster, &Options { effort: 0.03, ..small_options(&[Collective::Alltoallv], max_ranks) }, &()).unwrap()
    };
    assert_eq!(run_tuning(16).rules.provenance.extrapolated, None);
    let tuning = run_tuning(1024);
    assert!(
        tuning.summaries[&Collective::Alltoallv]
            .extrapolated_rules
            .values()
            .any(|&simulated_ranks| simulated_ranks < 512)
    );
    assert!(tuning.rules.provenance.extrapolated.unwrap().ends_with("alltoallv rules"));
}

#[test]
fn excluding_every_fallback_algorithm_is_an_error() {
    let cluster = sample("ethernet", Model::Smpi);
    let mut options = small_options(&[Collective::Alltoall], 8);
    options.space.exclude(|choice| choice.requirements().is_empty());
    assert_matches!(tune(&cluster, &options, &()), Err(Error::NoSafeChoice(_)));
    options.space.exclude(|_| true);
    assert_matches!(tune(&cluster, &options, &()), Err(Error::NoSafeChoice(_)));
}

#[test]
fn held_out_loss_includes_the_cost_of_an_exclusion() {
    let cluster = sample("ethernet", Model::Hardware);
    let mut options = small_options(&[Collective::Bcast], 24);
    options.space.exclude(|choice| choice.to_string() != "flattree");
    let summary = &tune(&cluster, &options, &()).unwrap().summaries[&Collective::Bcast];
    assert_eq!(summary.fitted_loss.mean, 0.0);
    assert!(summary.holdout_statistics.max_loss > 1.0, "{:?}", summary.holdout_statistics);
}

/// `ompi_split_bintree` takes several times as long from 370,728 bytes on, which is inside a column of the sample grid.
#[test]
fn no_rule_extends_past_a_switch_to_a_slower_schedule() {
    let mut options = small_options(&[Collective::Bcast], 46);
    options.ranges.max_bytes = 1 << 20;
    options.space.candidate_filter =
        Arc::new(|choice, _| ["ompi_split_bintree", "binomial_tree"].contains(&choice.to_string().as_str()));
    let rules = tune(&sample("twosite", Model::Hardware), &options, &()).unwrap().rules;
    let select = |bytes| rules.select(Collective::Bcast, &Call::new(46, bytes)).to_string();
    assert_eq!([select(200_000), select(380_000)], ["ompi_split_bintree", "binomial_tree"]);
}

#[test]
fn provenance_states_the_tuned_range() {
    let cluster = sample("multicore", Model::Hardware);
    let options = Options { effort: 0.01, ..small_options(&[Collective::Barrier], 16) };
    let half_full_call = Call { ranks_per_node: 4, ..Call::new(16, 0) };
    for partly_filled_nodes in [true, false] {
        let rules = tune(&cluster, &Options { partly_filled_nodes, ..options.clone() }, &()).unwrap().rules;
        let range = rules.provenance.tuned_range();
        assert_eq!((range.ranks, range.bytes), (Some(Interval::new(2..=16)), Some(Interval::new(1..=256 << 10))));
        assert_eq!(range.check_call(Collective::Barrier, &half_full_call).is_ok(), partly_filled_nodes);
    }
}

#[test]
fn provenance_states_the_limits_that_a_target_imposes() {
    let cluster = sample("multicore", Model::Hardware);
    let target: Target = "openmpi 4.1".parse().unwrap();
    let options = Options {
        space: Space::for_target(&target, &cluster, [Collective::Barrier]),
        ranges: Ranges { max_ranks: Some(16), max_bytes: 4 << 30 },
        effort: 0.01,
        ..Options::default()
    };
    let rules = tune(&cluster, &options, &()).unwrap().rules;
    let range = rules.provenance.tuned_range();
    assert_eq!(range.bytes, Some(Interval::new(1..=1 << 30)));
    assert_eq!(range.placement.unwrap().get_ranks_per_node(16), Interval::new(8..=8));
    assert_eq!(rules.provenance.target, Some(target.to_string()));
    target.render(&rules).unwrap();
}

#[test]
fn assumption_speedups_cover_only_the_collectives_that_an_assumption_relaxes() {
    let cluster = sample("ethernet", Model::Hardware);
    let target: Target = "openmpi 4.1".parse().unwrap();
    let options = Options {
        space: Space::for_target(&target, &cluster, [Collective::Barrier, Collective::Reduce]),
        estimate_assumption_speedups: true,
        ..small_options(&[], 16)
    };
    let estimates = tune(&cluster, &options, &()).unwrap().assumption_speedups;
    let commutative = estimates.iter().find(|estimate| estimate.assumption.to_string() == "commutative").unwrap();
    assert_eq!(Vec::from_iter(commutative.speedups.keys()), [&Collective::Reduce]);
    assert!(commutative.speedups[&Collective::Reduce] > 0.95, "{commutative:?}");
}
