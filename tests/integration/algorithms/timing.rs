//! Properties of algorithms that are visible only in simulated time: nested barriers, and ranks that arrive late.

use std::process::Command;

use coll_tune::{
    algorithms::{Choice, Collective},
    platform::Model,
    simulator::{Run, Simulator},
};
use itertools::iproduct;

use crate::support::{project_path, sample, stdout_of};

fn parse_choice(collective: Collective, name: &str) -> Choice {
    Choice::parse(collective, name).unwrap()
}

#[test]
fn alltoall_with_barrier_runs_the_selected_barrier() {
    let cluster = sample("ethernet", Model::Smpi);
    let mut simulator = Simulator::new(&cluster);
    let call = simulator.call(8, 1000);
    let barriers = ["ompi_bruck", "ompi_doublering"].map(|name| parse_choice(Collective::Barrier, name));
    for name in ["pair_mpi_barrier", "pair_one_barrier", "ring_mpi_barrier", "ring_one_barrier", "ring"] {
        let alltoall = parse_choice(Collective::Alltoall, name);
        let [fast, slow] = barriers.map(|barrier| simulator.time(&Run::new(alltoall, call, &barrier)).unwrap());
        assert_eq!(slow > 1.2 * fast, name.ends_with("barrier"), "{name}: {fast} and {slow}");
    }
}

#[test]
fn arrival_nb_serves_early_ranks_before_a_late_one_enters() {
    const LATE_SECONDS: f64 = 1.0;
    let cluster = sample("ethernet", Model::Smpi);
    let mut simulator = Simulator::new(&cluster);
    // Rank 4 is the parent of ranks 5 and 6 in a binomial tree, and so delays rank 7 too.
    let arrivals = [0.0, 0.0, 0.0, 0.0, LATE_SECONDS];
    for (bytes, (name, expected_delayed_count)) in iproduct!([1000, 32_768], [("arrival_nb", 0), ("binomial_tree", 3)])
    {
        let (bcast, call) = (parse_choice(Collective::Bcast, name), simulator.call(8, bytes));
        let trace = simulator.record_trace(&Run { arrivals: &arrivals, ..Run::new(bcast, call, &bcast) }).unwrap();
        let delayed_ranks = (5..8)
            .filter(|&rank| trace.transfers.iter().any(|transfer| transfer.to == rank && transfer.end > LATE_SECONDS));
        assert_eq!(delayed_ranks.count(), expected_delayed_count, "{name}, {bytes} bytes");
    }
}

/// SMPI carries its probe counter from call to call, so each size gets a run of its own.
#[test]
#[ignore = "needs SimGrid"]
fn arrival_algorithms_match_the_first_call_under_smpi() {
    let cluster = sample("ethernet", Model::Smpi);
    let mut simulator = Simulator::new(&cluster);
    let bcasts = ["arrival_pattern_aware", "arrival_pattern_aware_wait", "arrival_scatter"];
    let bcasts = bcasts.map(|name| parse_choice(Collective::Bcast, name));
    let choices = bcasts.into_iter().chain([parse_choice(Collective::Reduce, "arrival_pattern_aware")]);
    for (choice, bytes) in iproduct!(choices, [200, 20_000, 65_536]) {
        let mut oracle = Command::new(project_path("tests/oracle/smpi-time"));
        oracle.current_dir(project_path("platforms")).args([
            "--platform",
            "ethernet.xml",
            "--hostfile",
            "ethernet.hosts",
        ]);
        oracle.args(["--fast", "--cfg", "network/optim:Full", "--ranks", "7", "--bytes", &bytes.to_string()]);
        oracle.args(["--collective", choice.collective().name(), "--algorithm", choice.algorithm().name]);
        let smpi_seconds: f64 = stdout_of(&mut oracle).rsplit(',').nth(1).unwrap().parse().unwrap();
        let call = simulator.call(7, bytes);
        let simulated_seconds = simulator.time(&Run::new(choice, call, &choice)).unwrap();
        assert!(
            (simulated_seconds / smpi_seconds - 1.0).abs() < 1e-6,
            "{choice:?}, {bytes} bytes: {simulated_seconds} for {smpi_seconds}"
        );
    }
}
