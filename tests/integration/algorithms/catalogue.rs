//! The declarations of catalogue entries agree with their behaviour.

use std::sync::Mutex;

use coll_tune::{
    algorithms::{Call, Choice, Collective, Origin, Parameter, Selector, grid, list_registered},
    rules::Baseline,
    verifier::{BlockSizes, Case, NodeLayout, verify},
};
use itertools::{Itertools, iproduct};
use proptest::{prelude::*, sample::Index};

use crate::support::{project_path, seeded};

#[test]
fn catalogue_has_exactly_the_simgrid_names() {
    let mut file = csv::Reader::from_path(project_path("tests/data/simgrid-algorithms.csv")).unwrap();
    let expected_names = file.deserialize::<(Collective, String)>().map(Result::unwrap);
    let expected_names =
        expected_names.filter(|(_, name)| !["ompi", "mpich"].contains(&name.as_str())).sorted().collect_vec();
    let algorithms = Collective::ALL.into_iter().flat_map(list_registered);
    let algorithms =
        algorithms.filter(|algorithm| algorithm.origin == Origin::SimGrid && algorithm.name != "arrival_nb");
    assert_eq!(
        algorithms.map(|algorithm| (algorithm.collective, algorithm.name.to_owned())).sorted().collect_vec(),
        expected_names
    );
    assert_eq!(expected_names.len(), 131);
}

#[test]
fn names_are_unique_and_default_has_no_requirements() {
    for collective in Collective::ALL {
        assert!(list_registered(collective).iter().map(|algorithm| algorithm.name.to_lowercase()).all_unique());
        let default = Choice::default_for(collective);
        assert_eq!((default.to_string().as_str(), default.collective()), ("default", collective));
        assert!(default.requirements().is_empty() && default.nested().is_empty());
    }
}

#[test]
fn nested_collectives_precede_their_callers_in_tuning_order() {
    for (index, collective) in Collective::TUNING_ORDER.into_iter().enumerate() {
        for algorithm in list_registered(collective) {
            let tuned = &Collective::TUNING_ORDER[..=index];
            assert!(algorithm.nested.iter().all(|nested| tuned.contains(nested)), "{collective} {}", algorithm.name);
        }
    }
}

/// Selects `default`, and records the collective and the bytes of every nested call.
#[derive(Default)]
struct RecordingSelector(Mutex<Vec<(Collective, u64)>>);

impl Selector for RecordingSelector {
    fn select(&self, collective: Collective, call: &Call) -> Choice {
        self.0.lock().unwrap().push((collective, call.bytes));
        Choice::default_for(collective)
    }
}

#[test]
fn nested_calls_are_declared_and_recursive_calls_are_smaller() {
    let algorithms = Collective::ALL.into_iter().flat_map(list_registered).map(Choice::new);
    let mut nested_call_count = 0;
    for (choice, bytes, per_node) in iproduct!(algorithms, [8, 1500, 20_004], [1, 4]) {
        let case = Case { layout: NodeLayout::PerNode(per_node), ..Case::new(choice.collective(), 8, bytes) };
        let selector = RecordingSelector::default();
        case.with_job(&selector, |job| choice.check(&job.call()).map(|()| verify(job, choice).unwrap())).ok();
        for (collective, nested_bytes) in selector.0.into_inner().unwrap() {
            assert!(choice.nested().contains(&collective), "{choice:?} calls {collective}");
            assert!(collective != choice.collective() || nested_bytes < bytes, "{choice:?} recurses");
            nested_call_count += 1;
        }
    }
    assert!(nested_call_count > 0);
}

#[test]
fn scratch_memory_is_linear_in_the_buffer_size() {
    const RANKS: u32 = 16;
    let mut verified_count = 0;
    for choice in Collective::ALL.into_iter().flat_map(list_registered).map(Choice::new) {
        let bytes = if choice.collective().moves_blocks() { 2 << 20 } else { 4 << 20 };
        if let Some(proof) = Case::new(choice.collective(), RANKS, bytes).verify(choice).unwrap() {
            // SimGrid's default reduce_scatter really keeps every rank's input at rank 0.
            let is_flat =
                choice.collective() == Collective::ReduceScatter && choice.algorithm().family == "reduce-scatter";
            let max_bytes = bytes * u64::from(RANKS * if is_flat { RANKS } else { 4 });
            assert!(proof.scratch_bytes <= max_bytes, "{choice:?} takes {} bytes", proof.scratch_bytes);
            verified_count += 1;
        }
    }
    assert!(verified_count > 100, "only {verified_count} algorithms were valid");
}

#[test]
fn grid_has_at_most_160_built_in_choices() {
    for collective in Collective::ALL {
        let built_in = grid(collective)
            .into_iter()
            .filter(|choice| matches!(choice.algorithm().origin, Origin::SimGrid | Origin::CollTune));
        assert!(built_in.count() <= 160, "{collective}");
    }
}

/// Maps a random `draw` to the default, the maximum or a small value of `parameter`.
fn generate_value(parameter: Parameter, draw: u32) -> u32 {
    let range = parameter.range();
    match draw % 8 {
        0 => 0,
        1 => *range.end(),
        _ if parameter.is_bytes() => 50 + draw % 3000,
        _ => range.start() + draw / 8 % (range.end() - range.start() + 1).min(12),
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn parameter_values_outside_the_grid_are_correct(
        index: Index, draws: [u32; 4], ranks in 1..24_u32, elements in 0..600_u64, per_node in 1..6_u32, root: u32,
    ) {
        let tunable = Collective::ALL.into_iter().flat_map(list_registered).filter(|entry| !entry.axes.is_empty());
        let algorithm = *index.get(&tunable.collect_vec());
        let settings = algorithm.parameters().zip(draws.into_iter().cycle());
        let apply_setting = |choice: Choice, (parameter, draw)| choice.with(parameter, generate_value(parameter, draw)).unwrap();
        let choice = settings.fold(Choice::new(algorithm), apply_setting);
        let layout = if root.is_multiple_of(3) { NodeLayout::RoundRobin(per_node) } else { NodeLayout::PerNode(per_node) };
        let case = Case { root: root % ranks, layout, ..Case::new(algorithm.collective, ranks, 4 * elements) };
        prop_assert!(case.verify(choice).is_ok(), "{choice:?} {case:?}: {:?}", case.verify(choice));
    }
}

/// These algorithms contain a copy of a baseline's decisions, because `algorithms` may not import `rules`.
#[test]
fn built_in_selectors_agree_with_the_baseline_rules() {
    let around_powers_of_two =
        |max_exponent: u32| (0..=max_exponent).flat_map(|exponent| [(1 << exponent) - 1, 1_u64 << exponent]);
    for (ranks, bytes) in iproduct!(around_powers_of_two(13).filter(|&ranks| ranks > 1), around_powers_of_two(22)) {
        let call = Call::new(ranks as u32, bytes);
        let expected = Baseline::Ompi.select(Collective::Alltoall, &call);
        assert_eq!(
            Choice::default_for(Collective::Alltoall).resolve_schedule(&call),
            expected.resolve_schedule(&call),
            "{call:?}"
        );
    }
    // With unequal blocks, the default reduce_scatter runs the choice of the `mpich` baseline.
    for (ranks, bytes, commutative) in iproduct!([6, 8], [64, 1 << 22], [true, false]) {
        let blocks = BlockSizes::Unequal;
        let case = Case { blocks, commutative, ..Case::new(Collective::ReduceScatter, ranks, bytes) };
        case.with_job(&Baseline::Mpich, |job| {
            let expected = Baseline::Mpich.select(Collective::ReduceScatter, &job.call());
            assert_eq!(verify(job, Choice::default_for(Collective::ReduceScatter)), verify(job, expected), "{case}");
        });
    }
}
