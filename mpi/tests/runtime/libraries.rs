//! How the runtime finds the application's MPI library, and what it does under an incompatible one.

use std::{fs, os::unix::fs::symlink, path::Path};

use crate::{
    job::{JobOutput, RankGroup, compile_program, launch, launch_groups},
    toolchain::{MPICC, build_runtime, compile, temporary_path},
};

const EDGE_CASES_SOURCE: &str = "tests/runtime/programs/edge_cases.c";

/// Runs `command` on 2 ranks under the runtime but without the harness, which is linked with an MPI library.
fn launch_without_harness(mpicc: &str, extra_variables: &[&str], command: &[&str]) -> JobOutput {
    let preload = format!("LD_PRELOAD={}", build_runtime());
    let variables = [&[&preload, "COLL_TUNE_ALLREDUCE=default"], extra_variables].concat();
    launch_groups(mpicc, &[RankGroup::new(2, &variables, command)])
}

/// Runs one allreduce from a shared object that a program without MPI loads with `RTLD_LOCAL`.
fn launch_plugin(mpicc: &str) -> JobOutput {
    let host = compile("cc", "tests/runtime/programs/plugin_host.c", "plugin_host", &["-ldl"]);
    let plugin = compile(mpicc, EDGE_CASES_SOURCE, "edge_cases.so", &["-shared", "-fPIC"]);
    launch_without_harness(mpicc, &[], &[&host, &plugin, "single_allreduce"])
}

fn assert_ran_untuned(output: &JobOutput) {
    assert_eq!(output.stdout, "ok\n");
    output.assert_single_message("the runtime was built for ");
    assert_eq!(output.list_report_rows(), [""; 0]);
}

#[test]
fn library_loaded_with_rtld_local_is_tuned() {
    assert_eq!(launch_plugin(MPICC).list_report_rows(), ["allreduce default"]);
}

#[test]
#[ignore = "needs both mpicc.openmpi and mpicc.mpich"]
fn job_under_the_other_implementation_runs_untuned() {
    let other_mpicc = if env!("MPI_LIBRARY_PATH").contains("mpich") { "mpicc.openmpi" } else { "mpicc.mpich" };
    // This program checks the result of all 11 collectives, so it shows that every argument is forwarded intact.
    let program = compile(other_mpicc, "tests/runtime/programs/collectives.c", "collectives", &[]);
    assert_ran_untuned(&launch_without_harness(other_mpicc, &[], &[&program, "1"]));
    assert_ran_untuned(&launch_plugin(other_mpicc));
}

/// `libmpi_abi` reports the same version string as the `libmpi` beside it, and so does this renamed copy.
#[test]
fn library_with_the_standard_abi_soname_runs_untuned() {
    let library = Path::new(env!("MPI_LIBRARY_PATH"));
    let file_name = library.file_name().unwrap().to_str().unwrap();
    let soname = Vec::from_iter(file_name.split('.').take(3)).join(".");
    let directory = temporary_path(&format!("renamed-{file_name}"));
    let _ = fs::remove_dir_all(&directory);
    fs::create_dir(&directory).unwrap();
    fs::copy(library, directory.join("libmpi_abi.so.1.0.0")).unwrap();
    symlink("libmpi_abi.so.1.0.0", directory.join(&soname)).unwrap();

    // Preloading overrides any run path of the program.
    let preload = format!("LD_PRELOAD={}:{}", build_runtime(), directory.join(soname).display());
    let output = launch_without_harness(MPICC, &[&preload], &[&compile_program("edge_cases"), "single_allreduce"]);
    assert_ran_untuned(&output);
    output.assert_single_message("libmpi_abi.so.1.0.0");
}

#[test]
#[ignore = "needs a Fortran compiler"]
fn job_of_c_and_fortran_ranks_completes() {
    let mpifort = MPICC.replace("mpicc", "mpifort");
    let fortran_program = compile(&mpifort, "tests/runtime/programs/single_allreduce.f90", "single_allreduce", &[]);
    let variables = ["COLL_TUNE_ALLREDUCE=default"];
    let groups = [
        RankGroup::new(1, &variables, &[&compile_program("edge_cases"), "single_allreduce"]),
        RankGroup::new(1, &variables, &[&fortran_program]),
    ];
    let output = launch_groups(MPICC, &groups);
    assert_eq!(output.stdout, "ok\n");
    if env!("MPI_LIBRARY_PATH").contains("mpich") {
        assert_eq!(output.list_report_rows(), ["allreduce default"]);
    } else {
        output.assert_single_message("rank 1: this MPI library's Fortran calls bypass the runtime");
        let promised = launch(2, &[variables[0], "COLL_TUNE_NO_MIXED_CALLS=1"], &[&fortran_program]);
        assert_eq!(promised.list_messages(), [""; 0]);
    }
}
