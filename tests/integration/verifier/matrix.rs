//! Every algorithm passes the verifier: by name, at each parameter value, and nested inside other algorithms.

use std::{
    hash::BuildHasher,
    panic::{AssertUnwindSafe, catch_unwind},
};

use coll_tune::{
    algorithms::{Algorithm, Call, Choice, Collective, Origin, Selector, grid, list_known, list_registered},
    verifier::{BlockSizes, Case, Coverage, NodeLayout, Sweep, verify},
};
use itertools::Itertools;
use proptest::prelude::*;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use crate::support::seeded;

/// Every registered algorithm with its default parameters.
fn list_default_choices() -> Vec<Choice> {
    Collective::ALL.into_iter().flat_map(list_registered).map(Choice::new).collect()
}

/// The choices of the grid that set at least one parameter.
fn list_parameterized_choices() -> Vec<Choice> {
    Collective::ALL.into_iter().flat_map(grid).filter(|choice| choice.parameters().next().is_some()).collect()
}

/// Runs the sweeps of `choice`, and returns the number of cases or the message of the first failure.
fn run_sweeps(choice: Choice, rank_counts: Vec<u32>, coverage: Coverage) -> Result<u64, String> {
    let mut case_count = 0;
    for ranks in rank_counts {
        let result = catch_unwind(AssertUnwindSafe(|| Sweep { choice, ranks, bytes: &[], coverage }.run()));
        let result = result.map_err(|_| format!("{choice:?} panics on {ranks} ranks"))?;
        case_count += result.map_err(|counterexample| counterexample.to_string())?;
    }
    Ok(case_count)
}

/// Verifies each choice on the rank counts that `get_rank_counts` returns for its index, and reports the first failure
/// of each algorithm.
fn assert_correct(choices: &[Choice], coverage: Coverage, get_rank_counts: impl Fn(u32) -> Vec<u32> + Sync) {
    let results: Vec<Result<u64, (&Algorithm, String)>> = choices
        .par_iter()
        .enumerate()
        .map(|(index, &choice)| {
            run_sweeps(choice, get_rank_counts(index as u32), coverage).map_err(|message| (choice.algorithm(), message))
        })
        .collect();
    let (case_counts, failures): (Vec<u64>, Vec<_>) = results.into_iter().partition_result();
    let messages = failures.into_iter().unique_by(|(algorithm, _)| *algorithm).map(|(_, message)| message).join("\n");
    assert!(messages.is_empty(), "{messages}");
    assert!(case_counts.iter().sum::<u64>() > choices.len() as u64);
}

#[test]
fn default_choices_are_correct() {
    assert_correct(&list_default_choices(), Coverage::Sampled, |index| {
        (1..=12).chain((13 + index % 4..=33).step_by(4)).collect()
    });
}

#[test]
fn parameterized_choices_are_correct() {
    assert_correct(&list_parameterized_choices(), Coverage::Sampled, |index| vec![2 + index % 17]);
}

/// Identical results depend on the node layout, so each allreduce runs on all layouts, the libraries' models too.
#[test]
fn allreduce_choices_are_correct_on_every_node_layout() {
    let library_models =
        list_known(Collective::Allreduce).into_iter().filter(|algorithm| algorithm.origin == Origin::Library);
    let choices = grid(Collective::Allreduce).into_iter().chain(library_models.map(Choice::new)).collect_vec();
    assert_correct(&choices, Coverage::Exhaustive, |_| vec![4, 6]);
}

#[test]
#[ignore = "takes half a minute"]
fn default_choices_are_correct_in_every_combination() {
    assert_correct(&list_default_choices(), Coverage::Exhaustive, |index| (1..=17).chain([18 + index % 16]).collect());
}

#[test]
#[ignore = "takes several seconds"]
fn default_choices_are_correct_on_18_to_33_ranks() {
    assert_correct(&list_default_choices(), Coverage::Sampled, |_| (18..=33).collect());
}

#[test]
#[ignore = "takes several seconds"]
fn default_choices_are_correct_on_45_to_127_ranks() {
    assert_correct(&list_default_choices(), Coverage::Sampled, |index| {
        vec![64, [45, 72, 100, 127][index as usize % 4]]
    });
}

#[test]
#[ignore = "takes several seconds"]
fn parameterized_choices_are_correct_on_up_to_33_ranks() {
    assert_correct(&list_parameterized_choices(), Coverage::Sampled, |index| vec![1, 16, 19 + index % 15]);
}

/// Selects a random valid choice of the grid, so that each choice also runs nested and on subsets of the ranks.
struct RandomSelector<'a> {
    /// The grid of each collective, in the order of [`Collective::ALL`].
    grids: &'a [Vec<Choice>],
    seed: u64,
}

impl Selector for RandomSelector<'_> {
    fn select(&self, collective: Collective, call: &Call) -> Choice {
        let mut rng = fastrand::Rng::with_seed(FxBuildHasher.hash_one((self.seed, collective, call)));
        let algorithm = rng.choice(list_registered(collective)).unwrap();
        let grid = self.grids[collective as usize].iter();
        let valid_choices =
            grid.filter(|choice| choice.algorithm() == algorithm && choice.check(call).is_ok()).collect_vec();
        rng.choice(valid_choices).copied().unwrap_or(Choice::default_for(collective))
    }
}

fn generate_case() -> impl Strategy<Value = Case> {
    let layout = prop_oneof![
        (1..9u32).prop_map(NodeLayout::PerNode),
        (1..9u32).prop_map(NodeLayout::RoundRobin),
        Just(NodeLayout::Scattered)
    ];
    let collective = prop::sample::select(&Collective::ALL);
    let blocks = prop::sample::select(&[BlockSizes::Equal, BlockSizes::Unequal, BlockSizes::Sparse]);
    let bytes = (0..20u32).prop_flat_map(|bits| 0..1u64 << bits);
    let element_size = prop::sample::select(&[1, 4, 8, 12, 2000]);
    (collective, 1..25u32, bytes, any::<u32>(), layout, blocks, element_size, any::<bool>()).prop_map(
        |(collective, ranks, bytes, root, layout, blocks, element_size, commutative)| {
            let has_unequal_blocks =
                matches!(collective, Collective::Allgatherv | Collective::Alltoallv | Collective::ReduceScatter);
            let blocks = if has_unequal_blocks { blocks } else { BlockSizes::Equal };
            Case { collective, ranks, bytes, root: root % ranks, layout, blocks, element_size, commutative }
        },
    )
}

#[test]
fn random_nested_choices_are_correct() {
    let grids = Collective::ALL.map(grid);
    proptest!(seeded(20_000), |(case in generate_case(), seed: u64)| {
        let selector = RandomSelector { grids: &grids, seed };
        case.with_job(&selector, |job| {
            let choice = selector.select(case.collective, &job.call());
            verify(job, choice).map_err(|error| TestCaseError::fail(format!("{choice:?} on {case}: {error}")))
        })?;
    });
}
