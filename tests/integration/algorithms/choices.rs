//! Parsing and normalizing choices, parsing collectives, and the validation in `register`.

use coll_tune::algorithms::{
    Algorithm, Axis, Call, Choice,
    Collective::{self, *},
    Parameter, Requirement, grid, register,
};

fn parse_choice(collective: Collective, text: &str) -> Choice {
    Choice::parse(collective, text).unwrap()
}

#[test]
fn grid_choices_round_trip_through_text() {
    for original in Collective::ALL.into_iter().flat_map(grid) {
        assert_eq!(parse_choice(original.collective(), &original.to_string()), original);
    }
}

#[test]
fn parsing_ignores_case_spaces_and_parameter_order() {
    assert_eq!(parse_choice(Bcast, " ntsb : Segment = 16KiB ").to_string(), "NTSB:segment=16384");
    assert_eq!(parse_choice(Bcast, "two_level:inter=Ring:intra=tree").to_string(), "two_level:intra=tree:inter=ring");
}

#[test]
fn parse_errors_name_the_parameter_and_the_valid_values() {
    for (text, message) in [
        ("binomal_tree", "unknown bcast algorithm `binomal_tree`; did you mean `binomial_tree`?"),
        ("NTSB:radix=2", "`NTSB` has no parameter `radix`; it takes segment"),
        ("knomial:radix=1", "invalid value `1` for parameter `radix`; expected an integer from 2 to 1048576"),
        ("NTSB:segment=8GiB", "invalid value `8GiB` for parameter `segment`; expected an integer from 1 to 1073741824"),
        ("two_level:inter=2", "invalid value `2` for parameter `inter`; expected one of direct, tree, ring, shares"),
        ("knomial:radix=2:radix=3", "parameter `radix` is given twice"),
    ] {
        assert_eq!(Choice::parse(Bcast, text).unwrap_err().to_string(), message);
    }
}

#[test]
fn equivalent_choices_have_equal_schedules() {
    let (small_call, large_call) = (Call::new(7, 4096), Call { ranks_per_node: 8, ..Call::new(64, 1 << 17) });
    for (collective, first, second) in [
        (Bcast, "NTSB", "NTSB:segment=32768"),
        (Bcast, "knomial:radix=8", "flattree"),
        (Bcast, "two_level:inter=tree:radix=2", "knomial:radix=2"),
        (Allgather, "ompi_neighborexchange", "ring"),
        (Alltoall, "windowed:window=8:split=8192", "basic_linear"),
    ] {
        let [first, second] = [first, second].map(|text| parse_choice(collective, text));
        assert_eq!(first.resolve_schedule(&small_call), second.resolve_schedule(&small_call), "{first} and {second}");
        assert_ne!(first.resolve_schedule(&large_call), second.resolve_schedule(&large_call), "{first} and {second}");
    }
}

#[test]
fn excessive_scratch_memory_is_an_unmet_requirement() {
    let doubling = parse_choice(Alltoall, "rdb");
    assert_eq!(doubling.check(&Call::new(32, 200_000)), Ok(()));
    std::assert_matches!(doubling.check(&Call::new(128, 1 << 20)), Err(Requirement::Scratch { .. }));
}

/// A successful registration would change the grid of all other tests, so only the doctest in
/// docs/adding-an-algorithm.md covers it.
#[test]
fn register_rejects_invalid_algorithms() {
    const fn define_no_op(name: &'static str) -> Algorithm {
        Algorithm::new(Bcast, name, "", |_, _, _| Box::pin(async {}))
    }
    static INVALID_ALGORITHMS: [(Algorithm, &str); 4] = [
        (define_no_op("ntsb"), "already has an algorithm"),
        (define_no_op("a:b"), "invalid algorithm name"),
        (define_no_op("circular").calls(&[Allreduce]), "tuned after it"),
        (
            define_no_op("unary").takes(&[Axis { parameter: Parameter::Radix, values: &[1] }]),
            "invalid value `1` for parameter `radix`",
        ),
    ];
    for (algorithm, message) in &INVALID_ALGORITHMS {
        assert!(register(algorithm).unwrap_err().to_string().contains(message), "{}", algorithm.name);
    }
}

#[test]
fn untuned_mpi_collectives_are_reported_as_not_supported() {
    for name in [
        "scan",
        "Exscan",
        "MPI_Gatherv",
        "scatterv",
        "alltoallw",
        "reduce-scatter-block",
        "neighbor_alltoall",
        "ibcast",
        "iscan",
        "allreduce_init",
    ] {
        let message = name.parse::<Collective>().unwrap_err().to_string();
        assert!(message.starts_with(&format!("collective `{name}` is not supported")), "{message}");
        assert!(!message.contains("did you mean"), "{message}");
    }
    let message = "scater".parse::<Collective>().unwrap_err().to_string();
    assert_eq!(message, "unknown collective `scater`; did you mean `scatter`?");
}
