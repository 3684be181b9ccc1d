//! The models of Open MPI's and MPICH's algorithms, as registry entries.

use coll_tune::{
    algorithms::{Choice, Collective, Origin, grid, list_known},
    verifier::{Coverage, Sweep},
};
use itertools::Itertools;
use rayon::prelude::*;

/// Lists each library algorithm without parameters, and with an uneven value for all of them.
fn list_library_choices(collective: Collective) -> Vec<Choice> {
    let mut choices = Vec::new();
    for algorithm in list_known(collective).into_iter().filter(|algorithm| algorithm.origin == Origin::Library) {
        let mut configured = Choice::new(algorithm);
        for parameter in algorithm.parameters() {
            configured = configured.with(parameter, if parameter.is_bytes() { 1000 } else { 3 }).unwrap();
        }
        choices.extend([Choice::new(algorithm), configured].into_iter().dedup());
    }
    choices
}

#[test]
fn library_models_pass_the_verifier() {
    for collective in Collective::ALL {
        let choices = list_library_choices(collective);
        assert!(!choices.is_empty(), "{collective} has no library algorithms");
        choices.into_par_iter().for_each(|choice| {
            let verify_ranks = |ranks| {
                let sweep = Sweep { choice, ranks, bytes: &[], coverage: Coverage::Sampled };
                sweep.run().unwrap_or_else(|counterexample| panic!("{counterexample}"))
            };
            verify_ranks(1);
            let case_count: u64 = (2..=14).chain([17, 27, 34]).map(verify_ranks).sum();
            assert!(case_count > 0, "no case ran for {choice:?}");
        });
    }
}

#[test]
fn library_models_are_not_candidates_without_a_target() {
    let candidates = Collective::ALL.into_iter().flat_map(grid).collect_vec();
    assert!(!candidates.is_empty());
    assert!(candidates.iter().all(|choice| choice.algorithm().origin != Origin::Library));
}
