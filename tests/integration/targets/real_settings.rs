//! What the generated settings do, and leave alone, in real Open MPI and MPICH.

use std::fs;

use coll_tune::{
    algorithms::Collective,
    targets::{Assumption, Library},
};
use itertools::{Itertools, iproduct};

use super::{
    assert_contains,
    launcher::{Case, Installation},
    parse_tables, parse_target,
};
use crate::support::{project_path, stdout_of};

#[test]
#[ignore = "needs Open MPI"]
fn null_send_type_runs_under_a_default_openmpi_file() {
    let mpi = Installation::new(Library::OpenMpi);
    mpi.compile_program(&project_path("tests/data/faults/null-send-type.c"), "scatter");
    mpi.tune_and_install(&["--collective=bcast,scatter"]);
    stdout_of(&mut mpi.create_launcher(4, 1, "scatter"));

    // The program does depend on the absence of scatter rules.
    let rules = parse_tables("scatter: [{ use: openmpi_linear_nb }]");
    mpi.install_rules(&mpi.build_target(&[Assumption::SendArguments]), &rules);
    assert!(!mpi.create_launcher(4, 1, "scatter").output().unwrap().status.success());
}

#[test]
#[ignore = "needs Open MPI"]
fn settings_for_another_openmpi_release_have_no_effect() {
    let mpi = Installation::new(Library::OpenMpi);
    mpi.compile_program(&project_path("tests/data/faults/mixed-type-alltoall.c"), "alltoall");
    // Bruck's alltoall gives wrong data for mixed datatypes in 4.1, but not in 5.0.
    let other_release = match mpi.build_target(&[]).version().unwrap().0 {
        4 => "openmpi 5.0 assuming send-arguments",
        _ => "openmpi 4.1 assuming send-arguments,matching-types",
    };
    let rules = parse_tables(
        "alltoall: [{ when: total_bytes < 1 MiB, use: openmpi_modified_bruck }, { use: openmpi_builtin }]",
    );
    mpi.install_rules(&parse_target(other_release), &rules);
    let output = mpi.create_launcher(4, 1, "alltoall").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_contains(&String::from_utf8_lossy(&output.stderr), "is not applied: it is for Open MPI");
}

#[test]
#[ignore = "needs MPICH"]
fn settings_for_another_mpich_release_have_no_effect() {
    let mpi = Installation::new(Library::Mpich);
    mpi.compile_program(&project_path("tests/data/faults/null-send-type.c"), "scatter");
    // MPICH 4.0 and its successors abort on each other's barrier leaves.
    let other_release = if mpi.build_target(&[]).version().unwrap().0 == 4 { "mpich 5.0" } else { "mpich 4.0" };
    mpi.install_rules(&parse_target(other_release), &parse_tables("barrier: [{ use: mpir_dissemination }]"));
    let output = mpi.create_launcher(2, 1, "scatter").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_contains(&String::from_utf8_lossy(&output.stderr), "is not applied: it is for MPICH");
}

#[test]
#[ignore = "needs Open MPI"]
fn openmpi_settings_keep_the_priority_and_cancel_forced_algorithms_of_tuned_collectives() {
    let mpi = Installation::new(Library::OpenMpi);
    mpi.install_rules(&mpi.build_target(&[]), &parse_tables("bcast: [{ use: openmpi_binomial }]"));
    let parameter_file = mpi.get_path("mca-params.conf");
    // The site forces two algorithms. Open MPI applies them only if the site has also turned dynamic rules on.
    for (use_dynamic_rules, expected_reduce_algorithm) in [(1, "linear"), (0, "ignore")] {
        let forced = "coll_tuned_bcast_algorithm = 1\ncoll_tuned_reduce_algorithm = 1";
        fs::write(&parameter_file, format!("coll_tuned_use_dynamic_rules = {use_dynamic_rules}\n{forced}\n")).unwrap();
        let mut info = mpi.create_shell();
        info.args(["ompi_info", "--param", "coll", "tuned", "--level", "9", "--parsable"]);
        let parameters = stdout_of(info.env("OMPI_MCA_mca_base_param_files", &parameter_file));
        assert_contains(&parameters, "coll_tuned_use_dynamic_rules:value:true");
        assert_contains(&parameters, "coll_tuned_priority:value:30");
        assert_contains(&parameters, "coll_tuned_bcast_algorithm:value:ignore");
        assert_contains(&parameters, &format!("coll_tuned_reduce_algorithm:value:{expected_reduce_algorithm}"));
    }
}

#[test]
#[ignore = "needs MPICH"]
fn mpich_file_for_gather_leaves_the_traffic_of_other_collectives_unchanged() {
    let mpi = Installation::new(Library::Mpich);
    let cases = iproduct!(Collective::ALL, [3, 8], [8, 4000, 40_000]);
    let cases = cases.map(|(collective, ranks, bytes)| Case::new(collective, ranks, bytes)).collect_vec();
    let observe_traffic =
        || mpi.run_probe(8, 2, &cases).into_iter().map(|observation| observation.traffic).collect_vec();
    let expected_traffic = observe_traffic();
    assert!(expected_traffic.iter().any(|traffic| !traffic.is_empty()));
    mpi.tune_and_install(&["--collective=gather"]);
    for ((case, expected), actual) in cases.iter().zip(expected_traffic).zip(observe_traffic()) {
        assert_eq!(actual, expected, "{case}");
    }
    let environment = stdout_of(mpi.create_shell().arg("env"));
    assert!(environment.contains("TUNING_JSON_FILE") && !environment.contains("DEVICE_COLLECTIVE"), "{environment}");
}
