//! Runs every registered algorithm on a real MPI library.

use std::{
    cell::RefCell,
    env,
    task::{Context, Poll, Waker},
};

use coll_tune::algorithms::{
    Buffer, Choice, Collective, Job, Nodes, Parameter, Rank, RankList, Request, SendMode, Span, Stride, Tag, Transport,
    build_program, grid, list_registered,
};

use crate::{
    job::{compile_program, launch},
    toolchain::{MPICC, SELECTOR_DIRECTORY, package_path},
};

/// The choices that the harness selects between two calls of `MPI_Pcontrol`: at most one per collective.
type Round = Vec<Choice>;

/// Returns enough rounds to run every registered algorithm. A collective with fewer algorithms than there are rounds
/// fills the rest with choices from its parameter grid.
fn build_rounds() -> Vec<Round> {
    /// A prime stride spreads the filler choices over the grid.
    const GRID_STRIDE: usize = 7919;
    let round_count = Collective::ALL.map(|collective| list_registered(collective).len()).into_iter().max().unwrap();
    let mut rounds = vec![Round::new(); round_count];
    for collective in Collective::ALL {
        let (algorithms, choices) = (list_registered(collective), grid(collective));
        for (index, round) in rounds.iter_mut().enumerate() {
            let filler = choices[index * GRID_STRIDE % choices.len()];
            round.push(algorithms.get(index).map_or(filler, |&algorithm| Choice::new(algorithm)));
        }
    }
    rounds
}

/// Returns the harness's variables for `rounds`, followed by `other_variables`.
fn format_round_variables(rounds: &[Round], other_variables: &[&str]) -> Vec<String> {
    let mut variables = vec![format!("TEST_ROUNDS={}", rounds.len())];
    for (index, round) in rounds.iter().enumerate() {
        variables.extend(round.iter().map(|choice| format!("TEST_{}_{index}={choice}", choice.collective())));
    }
    variables.extend(other_variables.iter().map(|&variable| variable.to_owned()));
    variables
}

/// Returns the `COLL_TUNE_<COLLECTIVE>` variables that force `choices`.
fn format_override_variables(choices: &[Choice]) -> Vec<String> {
    let format = |choice: &Choice| format!("COLL_TUNE_{}={choice}", choice.collective().name().to_uppercase());
    choices.iter().map(format).collect()
}

#[test]
fn every_algorithm_delivers_correct_data_on_1_to_9_ranks() {
    let rounds = build_rounds();
    // With these nodes, the split communicators cover equal and unequal nodes, in block and in cyclic order.
    let variables = format_round_variables(&rounds, &["TEST_NODES=012012330"]);
    let output = launch(9, &variables, &[&compile_program("collectives"), &rounds.len().to_string()]);
    assert_eq!(output.stdout, "ok\n");
    let rows = output.list_report_rows();
    for algorithm in Collective::ALL.into_iter().flat_map(list_registered) {
        assert!(rows.contains(&format!("{:?}", Choice::new(algorithm))), "{} never ran", algorithm.name);
    }
}

#[test]
fn allreduce_gives_identical_bits_on_all_ranks() {
    let mut choices = Vec::new();
    for choice in list_registered(Collective::Allreduce).iter().map(|&algorithm| Choice::new(algorithm)) {
        choices.push(choice);
        choices.extend([3, 4].into_iter().filter_map(|radix| choice.with(Parameter::Radix, radix).ok()));
    }
    let rounds = Vec::from_iter(choices.iter().map(|&choice| vec![choice]));
    let variables = format_round_variables(&rounds, &["TEST_NODES=0011223"]);
    let output = launch(7, &variables, &[&compile_program("identical_bits"), &rounds.len().to_string()]);
    let differing = Vec::from_iter(output.stdout.lines().map(|round| choices[round.parse::<usize>().unwrap()]));
    assert_eq!(differing, []);
    let rows = output.list_report_rows();
    for choice in choices {
        assert!(rows.contains(&format!("{choice:?}")), "{choice:?} never ran");
    }
}

#[test]
fn convergence_loop_with_a_nan_residual_terminates() {
    let rules = format!("COLL_TUNE_RULES={}", package_path(&format!("{SELECTOR_DIRECTORY}/rules.yaml")));
    for selection in [&rules, "COLL_TUNE_ALLREDUCE=rdb", "COLL_TUNE_ALLREDUCE=smp_rdb"] {
        // Nodes of at most 8 ranks keep the call within the tuned range of the rules.
        let rows = launch(12, &[selection, "TEST_NODES=000000001111"], &[&compile_program("nan_convergence")])
            .list_report_rows();
        std::assert_matches!(&rows[..], [row] if !row.contains("library"));
    }
}

#[test]
fn repeated_calls_do_not_allocate() {
    let rounds = build_rounds();
    let variables = format_round_variables(&rounds, &["TEST_ALLOCATIONS=1", "TEST_NODES=0011", "COLL_TUNE_STATS=0"]);
    let output = launch(4, &variables, &[&compile_program("collectives"), &(2 * rounds.len()).to_string()]);
    let counts = output.stdout.lines().filter_map(|line| line.strip_prefix("allocations ")?.split_once(' '));
    let counts = Vec::from_iter(counts);
    assert_eq!(counts.len(), 4);
    assert!(counts.iter().all(|&(first_pass, second_pass)| first_pass != "0" && second_pass == "0"), "{counts:?}");
}

/// Records one rank's sends as ` PEER:BYTES`, the format of the harness.
#[derive(Default)]
struct SendRecorder(RefCell<String>);

impl Transport for SendRecorder {
    fn send(&self, destination: Rank, _: Tag, data: Span, _: SendMode) -> Request {
        self.0.borrow_mut().push_str(&format!(" {destination}:{}", data.len));
        Request(0)
    }
    fn receive(&self, _: Rank, _: Tag, _: Span) -> Request {
        Request(0)
    }
    fn wait_all(&self, _: &[Request]) -> Poll<()> {
        Poll::Ready(())
    }
    fn probe(&self, _: Rank, _: Tag) -> Poll<bool> {
        Poll::Pending
    }
    fn pause(&self, _: f64) {}
    fn send_rank_list(&self, _: Rank, _: &RankList, _: u64) -> Request {
        Request(0)
    }
    fn receive_rank_list(&self, _: &mut RankList) -> Poll<Rank> {
        Poll::Pending
    }
    fn allocate_scratch(&self, _: u64) -> Buffer {
        Buffer::Scratch(0)
    }
    fn copy(&self, _: Span, _: Span, _: Stride) {}
    fn reduce(&self, _: Span, _: Span) {}
}

#[test]
fn real_messages_equal_the_simulated_messages() {
    let collectives = [Collective::Bcast, Collective::Allreduce, Collective::Alltoall, Collective::Scatter];
    let nodes = Nodes::new([0, 0, 1, 1, 2, 2]);
    for (bytes, names) in [
        (20000, ["NTSB", "rab_rdb", "bruck", "ompi_binomial"]),
        (1204, ["SMP_binomial", "smp_rsag_lr", "ring", "mvapich2_two_level_direct"]),
    ] {
        let choices =
            collectives.into_iter().zip(names).map(|(collective, name)| Choice::parse(collective, name).unwrap());
        let choices = Vec::from_iter(choices);
        let mut variables = format_override_variables(&choices);
        variables.extend(["TEST_SENDS=1".into(), "TEST_NODES=001122".into()]);
        let output = launch(6, &variables, &[&compile_program("edge_cases"), "four_collectives", &bytes.to_string()]);
        for rank in 0..6 {
            let recorder = SendRecorder::default();
            for choice in &choices {
                let job = Job::new(&nodes, &nodes.call(bytes), 1, choice);
                let mut rank_program = build_program(&job, *choice, rank, &recorder);
                assert!(rank_program.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
            }
            let expected = format!("sends {rank}:{}\n", recorder.0.borrow());
            assert!(output.stdout.contains(&expected), "{expected}{}", output.stdout);
        }
    }
}

#[test]
#[ignore = "needs mpi4py: PYTHON names an interpreter that has it, and MPI4PY_TESTS the tests of its sources"]
fn mpi4py_collective_tests_pass() {
    let [python, test_directory] = ["PYTHON", "MPI4PY_TESTS"].map(|variable| env::var(variable).expect(variable));
    let abi = if MPICC.contains("mpich") { "mpich" } else { "openmpi" };
    let choices = Collective::ALL.map(|collective| Choice::new(list_registered(collective)[1]));
    let mut variables = format_override_variables(&choices);
    variables.extend([format!("MPI4PY_MPIABI={abi}"), format!("PYTHONPATH={test_directory}")]);
    let modules = ["buf", "vec", "obj", "buf_inter", "vec_inter", "obj_inter"].map(|kind| format!("test_cco_{kind}"));
    let command = [&[&python, "-m", "unittest"], &modules.each_ref().map(String::as_str)[..]].concat();
    let rows = launch(3, &variables, &command).list_report_rows();
    assert!(choices.iter().all(|choice| rows.contains(&format!("{choice:?}"))), "{rows:?}");
}
