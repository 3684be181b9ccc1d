//! The `simulate` command.

use std::{fs, process::Output};

use crate::support::coll_tune;

/// Runs `simulate --format csv` on a sample platform.
pub fn run_simulate(platform: &str, arguments: &str) -> Output {
    let mut command = coll_tune();
    command.args(["simulate", "--format", "csv", "--platform", &format!("platforms/{platform}.xml")]);
    command.args(arguments.split_whitespace()).output().unwrap()
}

/// Runs `simulate`, which must succeed, and returns the `seconds` column.
fn simulate_seconds(platform: &str, arguments: &str) -> Vec<f64> {
    let output = run_simulate(platform, arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    text.lines().skip(1).map(|line| line.split(',').nth(4).unwrap().parse().unwrap()).collect()
}

fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-9 * expected, "got {actual}, expected {expected}");
}

/// The route has 27 µs and 1.25 GB/s. With its 16-byte envelope, 242 B is above SMPI's factor threshold of 257 B.
#[test]
fn single_message_time_is_latency_plus_transfer_time() {
    let arguments = "--model smpi --collective bcast --algorithm default --ranks 2 --bytes 241,242";
    let seconds = simulate_seconds("ethernet", arguments);
    assert_close(seconds[0], 27e-6 * 2.01467 + 257.0 / (1.25e9 * 0.812084));
    assert_close(seconds[1], 27e-6 * 1.95341 + 258.0 / (1.25e9 * 0.338112));
}

/// The binomial tree makes two blocking sends in sequence. The flat tree starts both at once on the root's link.
#[test]
fn concurrent_flows_share_a_link() {
    let (delay, transfer_time) = (27e-6 * 11.6436, 100_016.0 / (1.25e9 * 0.940694));
    let arguments = "--model smpi --collective bcast --algorithm binomial_tree,flattree --ranks 3 --bytes 100000";
    let seconds = simulate_seconds("ethernet", arguments);
    assert_close(seconds[0], 2.0 * (delay + transfer_time));
    assert_close(seconds[1], delay + 2.0 * transfer_time);
}

#[test]
fn only_the_hardware_model_charges_for_reduction_arithmetic() {
    let compute_reduction_overhead = |model: &str| {
        let [reduce, bcast] = ["reduce --algorithm binomial", "bcast --algorithm binomial_tree"].map(|collective| {
            let arguments = format!("--model {model} --collective {collective} --ranks 2 --bytes 16MiB");
            simulate_seconds("ethernet", &arguments)[0]
        });
        reduce / bcast - 1.0
    };
    assert!(compute_reduction_overhead("smpi").abs() < 1e-9);
    assert!(compute_reduction_overhead("hardware") > 0.05);
}

#[test]
fn nested_barrier_follows_cfg_and_rules() {
    let directory = tempfile::tempdir().unwrap();
    let rules = directory.path().join("rules.yaml");
    let tables = "  barrier:\n    - { use: ompi_doublering }\n  alltoall:\n    - { use: ring_mpi_barrier }\n";
    fs::write(&rules, format!("format: 1\ntables:\n{tables}")).unwrap();
    let time_alltoall =
        |flags: &str| simulate_seconds("ethernet", &format!("--collective alltoall --ranks 8 --bytes 8 {flags}"))[0];

    let with_double_ring = time_alltoall("--algorithm ring_mpi_barrier --cfg smpi/barrier:ompi_doublering");
    assert!(with_double_ring > 2.0 * time_alltoall("--algorithm ring_mpi_barrier --cfg smpi/barrier:ompi_bruck"));
    assert_eq!(time_alltoall(&format!("--algorithm ring_mpi_barrier --rules {}", rules.display())), with_double_ring);
    assert_eq!(time_alltoall(&format!("--algorithm tuned --rules {}", rules.display())), with_double_ring);
}

#[test]
fn root_and_skew_change_the_time() {
    let time_scatter = |flags: &str| {
        let arguments = format!("--collective scatter --algorithm default --ranks 16 --bytes 1MiB {flags}");
        simulate_seconds("twosite", &arguments)[0]
    };
    assert!(time_scatter("--root 15") > 2.0 * time_scatter(""), "the west cluster has the slower links");
    assert!((0.5..1.1).contains(&time_scatter("--skew 1s")));
}

/// A reduction moves whole elements only: 1,000 B hold one element of 600 B.
#[test]
fn element_size_rounds_the_vector_down_to_whole_elements() {
    let time_reduce = |flags: &str| {
        simulate_seconds("ethernet", &format!("--collective reduce --algorithm binomial --ranks 2 {flags}"))[0]
    };
    assert_eq!(time_reduce("--bytes 1000 --element-size 600"), time_reduce("--bytes 600"));
    assert_ne!(time_reduce("--bytes 1000"), time_reduce("--bytes 600"));
}

#[test]
fn non_commutative_flag_reaches_requirements_and_rules() {
    let directory = tempfile::tempdir().unwrap();
    let rules = directory.path().join("rules.yaml");
    fs::write(&rules, "format: 1\ntables:\n  allreduce:\n    - { use: [lr, redbcast] }\n").unwrap();
    let flags = format!("--collective allreduce --ranks 8 --bytes 1MiB --rules {}", rules.display());

    let commutative = simulate_seconds("ethernet", &format!("{flags} --algorithm tuned,lr"));
    assert_eq!(commutative[0], commutative[1]);
    let ordered = simulate_seconds("ethernet", &format!("{flags} --algorithm tuned,redbcast --non-commutative"));
    assert_eq!(ordered[0], ordered[1]);
    assert_ne!(ordered[0], commutative[0]);
    let output = run_simulate("ethernet", &format!("{flags} --algorithm lr --non-commutative"));
    assert!(String::from_utf8(output.stdout).unwrap().ends_with(",,unsupported\n"));
}

#[test]
fn unmet_requirement_gives_status_unsupported() {
    let output = run_simulate("ethernet", "--collective alltoall --algorithm pair --ranks 7 --bytes 8");
    let expected = "collective,algorithm,ranks,bytes,seconds,status\nalltoall,pair,7,8,,unsupported\n";
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
}

/// A binomial tree has no repetition. The ring has 199 steps, of which the estimate runs a sample.
#[test]
fn estimate_flag_keeps_the_columns_and_marks_inexact_times_in_the_table() {
    let arguments = "--collective bcast --algorithm binomial_tree,scatter_LR_allgather --ranks 200 --bytes 1MiB";
    let [exact, estimated] =
        ["", "--estimate"].map(|flag| simulate_seconds("ethernet", &format!("{arguments} {flag}")));
    assert_eq!(estimated[0], exact[0]);
    assert!(
        estimated[1] != exact[1] && (estimated[1] / exact[1] - 1.0).abs() < 0.15,
        "{estimated:?} against {exact:?}"
    );

    let csv = String::from_utf8(run_simulate("ethernet", &format!("{arguments} --estimate")).stdout).unwrap();
    assert!(csv.starts_with("collective,algorithm,ranks,bytes,seconds,status\n") && csv.ends_with(",ok\n"), "{csv}");
    let mut command = coll_tune();
    command.args(["simulate", "--estimate", "--platform", "platforms/ethernet.xml"]).args(arguments.split_whitespace());
    let table = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let marked_rows: Vec<_> = table.lines().filter(|line| line.contains('~')).collect();
    assert!(matches!(marked_rows[..], [row] if row.contains("scatter_LR_allgather")), "{table}");
}

#[test]
fn output_is_independent_of_the_thread_count() {
    let arguments = "--collective allreduce --algorithm all --ranks 5,24 --bytes 8,100000";
    let [one_thread, two_threads] =
        [1, 2].map(|jobs| run_simulate("torus", &format!("{arguments} --jobs {jobs}")).stdout);
    assert!(one_thread.len() > 1000 && one_thread == two_threads);
}

#[test]
fn invalid_arguments_exit_with_status_2_and_name_the_cause() {
    for (platform, arguments, expected_error) in [
        ("nowhere", "--algorithm default --ranks 2", "nowhere.xml"),
        ("ethernet", "--algorithm NTBS --ranks 2", "did you mean `NTSB`?"),
        ("ethernet", "--algorithm default --ranks 257", "room for 256"),
        ("ethernet", "--algorithm default --ranks 0", "--ranks"),
        ("ethernet", "--algorithm default --ranks 4 --root 4", "root 4"),
        ("ethernet", "--algorithm default --ranks 4 --element-size 0", "--element-size"),
        ("ethernet", "--algorithm tuned --ranks 2", "--rules"),
        ("ethernet", "--algorithm NTSB --ranks 2 --bytes 1TiB", "limited to 16 GiB"),
    ] {
        let output = run_simulate(platform, &format!("--collective bcast --bytes 8 {arguments}"));
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && error.contains(expected_error), "{arguments}: {error}");
    }
}
