//! Measures the time that the runtime adds to a call, on two ranks of an idle host: `cargo bench -p coll-tune-mpi`.

#[path = "../tests/runtime/toolchain.rs"]
mod toolchain;

use std::{fs, process::Stdio};

use toolchain::{MPICC, build_runtime, compile, create_mpiexec_command, temporary_path};

/// One algorithm per collective that all three implement: (collective, coll-tune's name, Open MPI's id, MPICH's name).
const COMMON_ALGORITHMS: [(&str, &str, u32, &str); 11] = [
    ("allgather", "NTSLR", 4, "ring"),
    ("allgatherv", "ompi_bruck", 2, "brucks"),
    ("allreduce", "rdb", 3, "recursive_doubling"),
    ("alltoall", "ring", 2, "pairwise"),
    ("alltoallv", "ompi_basic_linear", 1, "scattered"),
    ("barrier", "ompi_bruck", 4, "dissemination"),
    ("bcast", "binomial_tree", 6, "binomial"),
    ("gather", "ompi_binomial", 2, "binomial"),
    ("reduce", "binomial", 5, "binomial"),
    ("reduce_scatter", "ompi_basic_recursivehalving", 2, "recursive_halving"),
    ("scatter", "ompi_binomial", 2, "binomial"),
];

fn main() {
    let program = compile(MPICC, "benches/overhead.c", "overhead", &[]);
    let mut command = create_mpiexec_command(MPICC);
    command.envs([("OMPI_MCA_coll_tuned_use_dynamic_rules", "1"), ("MPIR_CVAR_DEVICE_COLLECTIVES", "none")]);
    // A table of realistic length, whose last rule decides.
    let unmatched_rules: String =
        (3..23).rev().map(|ranks| format!("    - {{ when: ranks >= {ranks}, use: default }}\n")).collect();
    let mut rules = "format: 1\ntables:\n".to_owned();
    for (collective, name, open_mpi_id, mpich_name) in COMMON_ALGORITHMS {
        rules += &format!("  {collective}:\n{unmatched_rules}    - use: [{name}, default]\n");
        command.env(format!("OMPI_MCA_coll_tuned_{collective}_algorithm"), open_mpi_id.to_string());
        command.env(format!("MPIR_CVAR_{}_INTRA_ALGORITHM", collective.to_uppercase()), mpich_name);
    }
    fs::write(temporary_path("overhead.yaml"), rules).expect("the target directory is writable");
    command.env("COLL_TUNE_RULES", temporary_path("overhead.yaml"));
    command.args(["-n", "2", "--bind-to", "core", "env", &format!("LD_PRELOAD={}", build_runtime()), &program]);
    let output =
        command.args(["8", "1024", "65536", "1048576"]).stdout(Stdio::inherit()).output().expect("mpiexec starts");
    // A message from the loader or the runtime means that the library was timed against itself.
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && stderr.is_empty(), "{stderr}");
}
