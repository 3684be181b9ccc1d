//! Simulations that exceed a hard limit end with an error that names it.

use std::sync::Arc;

use coll_tune::{
    algorithms::{Algorithm, Choice, Collective},
    platform::{Cluster, Model, Placement, Platform},
    simulator::{Error, Limits, ResourceLimit, Run, Simulator, Status},
};

use super::command::run_simulate;

fn build_flat_cluster(host_count: u32, cores: u32) -> Cluster {
    let xml = format!(
        r#"<platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="1-{host_count}" core="{cores}"
           speed="1Gf" bw="1GBps" lat="2us"/></platform>"#
    );
    let platform = Arc::new(Platform::parse(&xml, "flat.xml", &[]).unwrap());
    Cluster::new(platform.clone(), Placement::filling(&platform).unwrap(), Model::Hardware).unwrap()
}

/// Asserts that `simulate` exits with status 2 and prints `expected_error`. Returns its standard output.
fn assert_rejected(arguments: &str, expected_error: &str) -> String {
    let output = run_simulate("ethernet", arguments);
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(2) && error.contains(expected_error), "{error}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn one_byte_segments_exceed_the_memory_limit_and_other_rows_are_printed() {
    let rows = assert_rejected(
        "--collective bcast --algorithm NTSB:segment=1,binomial_tree --ranks 8 --bytes 16MiB",
        "NTSB:segment=1 on 8 ranks at 16 MiB: the simulation exceeds the memory limit of 2 GiB",
    );
    let statuses: Vec<_> = rows.lines().skip(1).map(|row| row.rsplit(',').next().unwrap()).collect();
    assert_eq!(statuses, ["too_large", "ok"]);
}

#[test]
fn too_many_segments_are_rejected_before_simulating() {
    assert_rejected("--collective bcast --algorithm NTSB:segment=1 --ranks 8 --bytes 16GiB", "16777216 segments");
}

#[test]
fn polling_with_free_probes_exceeds_the_probe_limit() {
    let arguments = "--collective bcast --algorithm arrival_pattern_aware_wait --ranks 2 --bytes 8 --cfg smpi/iprobe:0";
    assert_rejected(arguments, "limit of 100000000 probes");
}

#[test]
fn too_many_rows_are_rejected_before_simulating() {
    let list = vec!["2"; 1000].join(",");
    assert_rejected(&format!("--collective bcast --algorithm NTSB --ranks {list} --bytes {list}"), "limit of 500000");
}

#[test]
fn trace_of_alltoall_on_8192_ranks_exceeds_the_memory_limit_and_simulator_stays_usable() {
    let (cluster, choice) = (build_flat_cluster(8192, 1), Choice::parse(Collective::Alltoall, "basic_linear").unwrap());
    let mut simulator = Simulator::new(&cluster);
    let [small, large] = [8, 8192].map(|ranks| Run::new(choice, simulator.call(ranks, 8), &choice));
    let expected = simulator.run(&small, Limits::NONE).unwrap();
    assert!(matches!(simulator.record_trace(&large), Err(Error::TooLarge(ResourceLimit::Memory))));
    assert_eq!(simulator.run(&small, Limits::NONE).unwrap(), expected);
}

#[test]
fn too_many_ranks_end_a_run_before_any_message() {
    let (cluster, choice) = (build_flat_cluster(4200, 1000), Choice::default_for(Collective::Bcast));
    let mut simulator = Simulator::new(&cluster);
    // The second count is too large even for the table of nodes to be kept.
    for ranks in [2_000_000, 4_200_000] {
        let run = Run::new(choice, simulator.call(ranks, 8), &choice);
        assert_eq!((run.call.ranks, run.call.ranks_per_node), (ranks, 1000));
        let outcome = simulator.run(&run, Limits::NONE).unwrap();
        assert_eq!((outcome.status, outcome.message_count), (Status::CostLimitExceeded, 0));
    }
}

#[test]
fn lower_bound_stops_a_rank_with_too_many_open_requests() {
    static ENDLESS_SENDS: Algorithm = Algorithm::new(Collective::Bcast, "endless_sends", "", |comm, operands, _| {
        Box::pin(async move {
            let mut transfers = comm.transfers();
            loop {
                transfers.send(comm.after(1), operands.output);
            }
        })
    });
    let (cluster, choice) = (build_flat_cluster(8, 1), Choice::new(&ENDLESS_SENDS));
    let mut simulator = Simulator::new(&cluster);
    let run = Run::new(choice, simulator.call(8, 8), &choice);
    // A time limit of 0 ends the bound after the first rank.
    let bound = simulator.compute_rank_bound(&run, 0.0).unwrap();
    assert!(bound.seconds > 0.0);
    assert_eq!(bound.effort, (1 << 22) + 1);
}

#[test]
fn message_limit_check_counts_exactly() {
    let (cluster, choice) = (build_flat_cluster(8, 1), Choice::parse(Collective::Alltoall, "ring").unwrap());
    let mut simulator = Simulator::new(&cluster);
    let run = Run::new(choice, simulator.call(8, 8), &choice);
    // Each of 8 ranks sends one block to each of the 7 others.
    assert!(simulator.exceeds_message_limit(&run, 55).unwrap());
    assert!(!simulator.exceeds_message_limit(&run, 56).unwrap());
}
