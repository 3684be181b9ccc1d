//! Builds the runtime and the C programs, and creates `mpiexec` commands. The benchmark shares this module.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{LazyLock, Mutex},
};

/// The compiler wrapper of the MPI library that the runtime was built for.
pub const MPICC: &str = env!("MPICC");

/// The directory of the generated selector that the examples include, relative to the package.
pub const SELECTOR_DIRECTORY: &str = "../results/multicore";

/// Restricts both libraries to shared memory and the loopback interface. Each ignores the other's variables.
const LOCAL_HOST_ENVIRONMENT: [(&str, &str); 9] = [
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("MPIR_CVAR_CH4_NETMOD", "ucx"),
    ("UCX_TLS", "self,sm"),
    ("HYDRA_IFACE", "lo"),
];

/// Seconds after which a job counts as hung.
const TIMEOUT_SECONDS: &str = "300";

pub fn package_path(relative_path: &str) -> String {
    format!("{}/{relative_path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn temporary_path(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    fs::create_dir_all(directory).unwrap();
    directory.join(name)
}

/// Returns the path of the shared library to preload.
pub fn build_runtime() -> String {
    build_artifact("libcoll_tune_mpi.so")
}

/// Runs `cargo build` once, because a test build puts the library and the examples at no fixed path, and returns the
/// path of one of its outputs.
pub fn build_artifact(name: &str) -> String {
    static OUTPUT_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let (profile, directory) = if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--lib", "--examples", "--profile", profile]).current_dir(package_path(""));
        assert!(cargo.arg("--target-dir").arg(temporary_path("..")).status().unwrap().success());
        temporary_path("..").join(directory)
    });
    // The loader only warns about a missing preloaded library, so its existence is checked here.
    OUTPUT_DIRECTORY.join(name).canonicalize().expect("cargo has built the artifact").display().to_string()
}

/// Compiles a source file of the package, once per compiler and `output_name`, and returns the path of the output.
pub fn compile(compiler: &str, source: &str, output_name: &str, flags: &[&str]) -> String {
    static COMPILED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let compiler_name = Path::new(compiler).file_name().unwrap().display();
    let output = temporary_path(&format!("{compiler_name}-{output_name}"));
    let mut compiled = COMPILED.lock().unwrap();
    if compiled.insert(output.clone()) {
        let mut command = Command::new(compiler);
        command.args(["-O2", "-Wall", "-Wextra", "-pthread"]);
        command.args(["-I", &package_path("include"), "-I", &package_path(SELECTOR_DIRECTORY)]);
        assert!(
            command.arg(package_path(source)).args(flags).arg("-lm").arg("-o").arg(&output).status().unwrap().success()
        );
    }
    output.display().to_string()
}

/// Returns the launcher that belongs to the compiler wrapper `mpicc`, under a timeout.
pub fn create_mpiexec_command(mpicc: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=5", TIMEOUT_SECONDS, &mpicc.replace("mpicc", "mpiexec")]);
    command.envs(LOCAL_HOST_ENVIRONMENT).stdin(Stdio::null());
    command
}
