//! Estimates against exact simulations: their error, their cost, and their limits.

use std::sync::Arc;

use coll_tune::{
    algorithms::{self, Algorithm, Choice, Collective, Comm, Operands},
    platform::{Cluster, Model, Placement, Platform},
    rules::Baseline,
    simulator::{Error, Estimate, Limits, Run, Simulator, Status},
};
use itertools::Itertools;
use proptest::prelude::*;

use super::properties::{Case, generate_cases_with_ranks};
use crate::support::{sample, seeded};

fn create_run(simulator: &mut Simulator, choice: Choice, ranks: u32, bytes: u64) -> Run<'static> {
    Run::new(choice, simulator.call(ranks, bytes), Baseline::Ompi.rules())
}

fn estimate_cell(simulator: &mut Simulator, choice: Choice, ranks: u32, bytes: u64) -> Estimate {
    let run = create_run(simulator, choice, ranks, bytes);
    simulator.estimate(&run, Limits::NONE).unwrap()
}

/// One cell for each kind of mark: (platform, collective, algorithm, ranks, bytes).
const MARKED_CELLS: [(&str, Collective, &str, u32, u64); 14] = [
    ("multicore", Collective::Allgather, "NTSLR", 300, 256),
    ("dragonfly", Collective::Allreduce, "lr", 120, 4 << 20),
    ("ethernet", Collective::Allreduce, "ompi_ring_segmented:segment=4096", 60, 2 << 20),
    ("ethernet", Collective::Bcast, "ompi_pipeline:segment=16384", 40, 16 << 20),
    ("fattree", Collective::Reduce, "pipeline:fanout=2:segment=32768:window=2", 100, 8 << 20),
    ("torus", Collective::Bcast, "NTSB", 50, 4 << 20),
    ("torus", Collective::Alltoall, "ring", 200, 20_000),
    ("multicore", Collective::Alltoall, "windowed:window=32", 256, 100_000),
    ("ethernet", Collective::Alltoall, "mvapich2_scatter_dest", 200, 5000),
    ("multicore", Collective::Alltoall, "basic_linear", 200, 64 << 10),
    ("multicore", Collective::Allgather, "default", 200, 64),
    ("multicore", Collective::Allgather, "bruck:radix=2:split=8192", 128, 4096),
    ("multicore", Collective::Allgather, "loosely_lr", 400, 1024),
    ("multicore", Collective::Allreduce, "lanes", 512, 1 << 20),
];

#[test]
fn every_kind_of_repetition_is_sampled_and_estimated_within_10_percent() {
    for (platform, collective, name, ranks, bytes) in MARKED_CELLS {
        let cluster = sample(platform, Model::Hardware);
        let mut simulator = Simulator::new(&cluster);
        let run = create_run(&mut simulator, Choice::parse(collective, name).unwrap(), ranks, bytes);
        let (exact, estimate) =
            (simulator.run(&run, Limits::NONE).unwrap(), simulator.estimate(&run, Limits::NONE).unwrap());
        let ratio = estimate.finished_seconds().unwrap() / exact.finished_seconds().unwrap();
        assert!((0.9..1.1).contains(&ratio), "{collective} {name}: the estimate is {ratio} times the exact time");
        assert!(
            !estimate.is_exact && estimate.message_count < exact.message_count,
            "{collective} {name}: {estimate:?}"
        );
    }
}

/// An unmarked loop over the ranks or the segments would take a message for each pair of ranks, or more.
#[test]
fn every_entry_is_estimated_from_few_messages_per_rank() {
    const RANKS: u32 = 512;
    let cluster = sample("multicore", Model::Hardware);
    let mut simulator = Simulator::new(&cluster);
    for collective in Collective::ALL {
        let call = simulator.call(RANKS, if collective.moves_blocks() { 64 << 10 } else { 1 << 30 });
        let choices = algorithms::list_known(collective).into_iter().map(Choice::new);
        for choice in
            choices.filter(|choice| choice.check(&call).is_ok()).unique_by(|choice| choice.resolve_schedule(&call))
        {
            let message_count = estimate_cell(&mut simulator, choice, RANKS, call.bytes).message_count;
            assert!(message_count < u64::from(RANKS * (RANKS - 1)), "{collective} {choice}: {message_count} messages");
        }
    }
}

/// Passes double up to a limit, which both vectors exceed.
#[test]
fn message_count_of_a_pipeline_is_independent_of_the_bytes() {
    let cluster = sample("fattree", Model::Hardware);
    let (mut simulator, choice) = (Simulator::new(&cluster), Choice::parse(Collective::Bcast, "NTSB").unwrap());
    let [short, long] = [16 << 20, 16 << 30].map(|bytes| estimate_cell(&mut simulator, choice, 100, bytes));
    assert_eq!(short.message_count, long.message_count);
    assert!(long.finished_seconds().unwrap() > 500.0 * short.finished_seconds().unwrap());
}

/// On this many ranks, each message of the sample represents several segments of the window.
#[test]
fn wide_pipeline_on_2048_ranks_is_estimated_within_20_percent() {
    let xml = r#"<platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="0-2047" speed="1Gf"
                 bw="10GBps" lat="1us"/></platform>"#;
    let platform = Arc::new(Platform::parse(xml, "flat.xml", &[]).unwrap());
    let cluster = Cluster::new(platform.clone(), Placement::filling(&platform).unwrap(), Model::Hardware).unwrap();
    let mut simulator = Simulator::new(&cluster);
    for collective in [Collective::Bcast, Collective::Reduce] {
        let choice = Choice::parse(collective, "pipeline:fanout=2:segment=32768:window=16").unwrap();
        let run = create_run(&mut simulator, choice, 2048, 4 << 20);
        let estimate = simulator.estimate(&run, Limits::NONE).unwrap();
        let ratio = estimate.finished_seconds().unwrap() / simulator.time(&run).unwrap();
        assert!((0.8..1.2).contains(&ratio), "{collective}: the estimate is {ratio} times the exact time");
        assert!(estimate.message_count <= 40 * 2048, "{collective}: {estimate:?}");
    }
}

#[test]
fn limits_stop_an_estimate_early() {
    for (platform, collective, name, ranks, bytes) in MARKED_CELLS {
        let cluster = sample(platform, Model::Hardware);
        let mut simulator = Simulator::new(&cluster);
        let run = create_run(&mut simulator, Choice::parse(collective, name).unwrap(), ranks, bytes);
        let unlimited = simulator.estimate(&run, Limits::NONE).unwrap();
        let seconds = unlimited.finished_seconds().unwrap();
        let mut estimate_within = |seconds, effort| simulator.estimate(&run, Limits { seconds, effort }).unwrap();

        assert_eq!(estimate_within(1.01 * seconds, u64::MAX).status, unlimited.status, "{collective} {name}");
        let rejected = estimate_within(seconds / 20.0, u64::MAX);
        let exceeds_limit =
            matches!(rejected.status, Status::TimeLimitExceeded(min_seconds) if min_seconds > seconds / 20.0);
        assert!(exceeds_limit && rejected.effort < unlimited.effort, "{collective} {name}: {rejected:?}");
        let stopped = estimate_within(f64::INFINITY, unlimited.effort / 4);
        assert_eq!(stopped.status, Status::CostLimitExceeded, "{collective} {name}");
    }
}

async fn run_unmarked_ring(comm: Comm<'_>, op: Operands<'_>) {
    for step in 1..comm.size() {
        let (sent, received) =
            (op.received_from(&comm, comm.before(step - 1)), op.received_from(&comm, comm.before(step)));
        comm.send_receive(comm.after(1), sent, comm.before(1), received).await;
    }
}

#[test]
fn algorithm_without_marks_is_simulated_exactly() {
    static RING: Algorithm =
        Algorithm::new(Collective::Allgather, "unmarked_ring", "", |comm, op, _| Box::pin(run_unmarked_ring(comm, op)));
    let cluster = sample("torus", Model::Hardware);
    let mut simulator = Simulator::new(&cluster);
    let run = create_run(&mut simulator, Choice::new(&RING), 100, 5000);
    assert_eq!(simulator.estimate_time(&run).unwrap(), (simulator.time(&run).unwrap(), true));
}

/// Rank 0 never enters the nested allreduce, so the other ranks wait for it at the mark of its ring.
#[test]
fn deadlock_at_a_mark_is_reported_as_in_the_exact_simulation() {
    static INCOMPLETE: Algorithm = Algorithm::new(Collective::Allreduce, "incomplete", "", |comm, op, _| {
        Box::pin(async move {
            if comm.rank() > 0 {
                comm.run_choice(Choice::parse(Collective::Allreduce, "lr").unwrap(), op).await;
            }
        })
    });
    let cluster = sample("ethernet", Model::Hardware);
    let mut simulator = Simulator::new(&cluster);
    let run = create_run(&mut simulator, Choice::new(&INCOMPLETE), 100, 400_000);
    let error = simulator.estimate(&run, Limits::NONE).unwrap_err();
    assert!(matches!(error, Error::Deadlock(_)), "{error}");
    assert_eq!(error.to_string(), simulator.time(&run).unwrap_err().to_string());
}

proptest! {
    #![proptest_config(seeded(400))]

    /// The tolerance is wide because the cases include algorithms that are far from the best, and late ranks.
    #[test]
    fn estimate_is_exact_if_it_says_so_and_otherwise_close(case in generate_cases_with_ranks(2..=28), scale in 1..=2_u32) {
        let mut simulator = Simulator::new(case.get_cluster());
        let ranks = (scale * case.ranks).min(case.get_cluster().max_ranks());
        let run = Run { call: simulator.call(ranks, case.bytes), ..case.build_run() };
        prop_assume!(case.choice.check(&run.call).is_ok());
        let (exact, (seconds, is_exact)) = (simulator.time(&run).unwrap(), simulator.estimate_time(&run).unwrap());
        let skew = case.arrivals.iter().copied().fold(0.0, f64::max);
        let expected = if is_exact { exact..=exact } else { exact / 1.5..=1.5 * exact + skew };
        prop_assert!(expected.contains(&seconds), "got {seconds}, expected {expected:?}");
    }

    #[test]
    fn estimate_is_independent_of_earlier_runs(
        earlier in generate_cases_with_ranks(20..=28),
        case in generate_cases_with_ranks(20..=28),
        effort in 0..20_000_u64,
    ) {
        let earlier = Case { cluster_index: case.cluster_index, ..earlier };
        let mut used = Simulator::new(case.get_cluster());
        let _ = used.estimate(&earlier.build_run(), Limits { effort, ..Limits::NONE });
        let fresh = Simulator::new(case.get_cluster()).estimate(&case.build_run(), Limits::NONE).unwrap();
        prop_assert_eq!(used.estimate(&case.build_run(), Limits::NONE).unwrap(), fresh);
    }
}
