//! Deadlocks, effort limits, lower bounds, path eviction and traces.

use coll_tune::{
    algorithms::{Algorithm, Choice, Collective},
    platform::Model,
    simulator::{Limits, Run, Simulator, Status},
};

use crate::support::sample;

#[test]
fn deadlock_error_names_the_blocked_ranks() {
    static SEND_FIRST: Algorithm = Algorithm::new(Collective::Bcast, "send_first", "", |comm, op, _| {
        Box::pin(async move {
            comm.send(comm.after(1), op.output).await;
            comm.receive(comm.before(1), op.output).await;
        })
    });
    let (cluster, choice) = (sample("fattree", Model::Smpi), Choice::new(&SEND_FIRST));
    let mut simulator = Simulator::new(&cluster);
    let [buffered, rendezvous] = [8, 1 << 20].map(|bytes| Run::new(choice, simulator.call(2, bytes), &choice));
    let error = simulator.time(&rendezvous).unwrap_err().to_string();
    assert_eq!(error, "deadlock: rank 0 waits to send to rank 1, rank 1 waits to send to rank 0");
    assert!(simulator.time(&buffered).unwrap() > 0.0);
}

#[test]
fn run_stops_within_one_rank_of_the_effort_limit() {
    let (cluster, choice) =
        (sample("fattree", Model::Smpi), Choice::parse(Collective::Alltoall, "basic_linear").unwrap());
    let mut simulator = Simulator::new(&cluster);
    let run = Run::new(choice, simulator.call(1024, 8), &choice);
    let outcome = simulator.run(&run, Limits { effort: 5000, ..Limits::NONE }).unwrap();
    assert_eq!(outcome.status, Status::CostLimitExceeded);
    assert!(outcome.message_count < 5000 + 1024);
}

#[test]
fn unmatched_receives_count_towards_the_effort_limit() {
    let (cluster, choice) = (sample("fattree", Model::Smpi), Choice::parse(Collective::Bcast, "NTSB").unwrap());
    let mut simulator = Simulator::new(&cluster);
    let run = Run { root: 63, ..Run::new(choice, simulator.call(64, 1 << 30), &choice) };
    let outcome = simulator.run(&run, Limits { effort: 300_000, ..Limits::NONE }).unwrap();
    assert_eq!((outcome.status, outcome.message_count), (Status::CostLimitExceeded, 0));
}

#[test]
fn traffic_bound_detects_saturated_uplinks_that_the_rank_bound_misses() {
    let (cluster, choice) =
        (sample("fattree", Model::Smpi), Choice::parse(Collective::Alltoall, "basic_linear").unwrap());
    let mut simulator = Simulator::new(&cluster);
    let run = Run::new(choice, simulator.call(64, 1 << 20), &choice);
    let seconds = simulator.time(&run).unwrap();
    assert!(simulator.compute_rank_bound(&run, f64::INFINITY).unwrap().seconds < 0.7 * seconds);
    assert!(simulator.compute_traffic_bound(&run, Limits::NONE).unwrap().seconds > 0.9 * seconds);
    assert!(simulator.compute_traffic_bound(&run, Limits { effort: 1000, ..Limits::NONE }).unwrap().effort < 1000);
}

/// 530² host pairs exceed the path cache, so the second run evicts paths at other times than the first.
#[test]
fn path_eviction_does_not_change_the_outcome() {
    let (cluster, choice) =
        (sample("fattree", Model::Smpi), Choice::parse(Collective::Alltoall, "ring_mpi_barrier").unwrap());
    let mut simulator = Simulator::new(&cluster);
    let run = Run::new(choice, simulator.call(530, 8), &choice);
    let [first, second] = [(); 2].map(|()| simulator.run(&run, Limits::NONE).unwrap());
    assert_eq!(first, second);
}

#[test]
fn trace_of_binomial_tree_on_16_ranks_has_15_transfers_in_4_rounds() {
    let (cluster, choice) =
        (sample("fattree", Model::Smpi), Choice::parse(Collective::Bcast, "binomial_tree").unwrap());
    let mut simulator = Simulator::new(&cluster);
    let run = Run::new(choice, simulator.call(16, 1 << 20), &choice);
    let trace = simulator.record_trace(&run).unwrap();
    assert_eq!((trace.transfers.len(), trace.count_rounds(), trace.count_bytes()), (15, 4, 15 << 20));
    assert_eq!(trace.find_busiest_link(&cluster).unwrap().map(|(_, bytes)| bytes), Some(4 << 20));
}
