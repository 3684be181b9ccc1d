//! Compiles the C shim with the MPI compiler wrapper that `MPICC` names (default: `mpicc`), and records which shared
//! library that wrapper links. The runtime itself is not linked with it: see `shim/library.h`.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

const SHIM_SOURCES: [&str; 4] = ["shim/arguments.c", "shim/communicators.c", "shim/library.c", "shim/messages.c"];

fn main() {
    println!("cargo::rerun-if-env-changed=MPICC");
    println!("cargo::rerun-if-changed=shim");
    let mpicc = env::var("MPICC").unwrap_or_else(|_| "mpicc".into());
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let library_path = match locate_library(&mpicc, &output_directory) {
        Ok(path) => path,
        Err(message) => return println!("cargo::error={message}; install Open MPI or MPICH, or set MPICC"),
    };
    println!("cargo::rustc-env=MPICC={mpicc}");
    println!("cargo::rustc-env=MPI_LIBRARY_PATH={library_path}");

    let mut compiler = cc::Build::new();
    compiler.compiler(&mpicc);
    set_cfg_if(&compiler, &output_directory, "int_handles", "sizeof(MPI_Comm) == sizeof(int)");
    set_cfg_if(&compiler, &output_directory, "large_counts", "MPI_VERSION >= 4");
    compiler.files(SHIM_SOURCES).opt_level(2).compile("shim");
    // A direct reference to an MPI symbol must fail here, and not when a job loads the runtime.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,defs");
}

/// Returns the canonical path of the shared MPI library, by compiling and running `shim/locate_library.c`.
fn locate_library(mpicc: &str, output_directory: &Path) -> Result<String, String> {
    let executable = output_directory.join("locate_library");
    let mut compile = Command::new(mpicc);
    compile.arg("shim/locate_library.c").arg("-ldl").arg("-o").arg(&executable);
    // Some wrappers pass the library's directory to the linker only, and rely on LD_LIBRARY_PATH at run time.
    for argument in run_command(Command::new(mpicc).arg("-show"))?.split_whitespace() {
        if let Some(directory) = argument.replace('"', "").strip_prefix("-L") {
            compile.arg(format!("-Wl,-rpath,{directory}"));
        }
    }
    run_command(&mut compile)?;
    let path = run_command(&mut Command::new(executable))?;
    let canonical_path = fs::canonicalize(&path).map_err(|error| format!("cannot resolve {path}: {error}"))?;
    Ok(canonical_path.display().to_string())
}

/// Returns the standard output of a command that succeeds.
fn run_command(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr).replace('\n', " ")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Sets the `cfg` flag `name` if `condition`, a constant C expression over `mpi.h`, is true.
fn set_cfg_if(compiler: &cc::Build, output_directory: &Path, name: &str, condition: &str) {
    let source = output_directory.join(name).with_extension("c");
    fs::write(&source, format!("#include <mpi.h>\n_Static_assert({condition}, \"\");\n")).expect("OUT_DIR is writable");
    println!("cargo::rustc-check-cfg=cfg({name})");
    if compiler.clone().cargo_warnings(false).file(source).try_compile_intermediates().is_ok() {
        println!("cargo::rustc-cfg={name}");
    }
}
