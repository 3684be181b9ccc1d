//! Identifies the MPI library on `PATH` from the output of its own tools.

use std::{
    env,
    process::{Command, Stdio},
};

use super::{Error, Library, Version};

/// A derivative of MPICH that has its own algorithms and tuning files.
struct UnsupportedLibrary {
    title: &'static str,
    /// Text in the `--version` output of its launchers or of `mpichversion`, in lower case.
    banner: &'static str,
    /// Prefixes of the names by which a user may ask for it, in lower case.
    name_prefixes: &'static [&'static str],
}

const CRAY_MPICH: UnsupportedLibrary =
    UnsupportedLibrary { title: "Cray MPICH", banner: "cray mpich", name_prefixes: &["cray"] };
const UNSUPPORTED_LIBRARIES: [UnsupportedLibrary; 3] = [
    UnsupportedLibrary { title: "MVAPICH", banner: "mvapich", name_prefixes: &["mvapich"] },
    UnsupportedLibrary { title: "Intel MPI", banner: "intel(r) mpi", name_prefixes: &["intel", "impi"] },
    CRAY_MPICH,
];

/// Returns the title of the unsupported library that `name`, a value of `--target`, refers to.
pub fn find_unsupported_library(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let is_named = |library: &UnsupportedLibrary| library.name_prefixes.iter().any(|prefix| name.starts_with(prefix));
    UNSUPPORTED_LIBRARIES.into_iter().find(is_named).map(|library| library.title)
}

/// The program that prints a library's release when given `--version`.
pub struct VersionTool {
    pub program: &'static str,
    /// The text before the release number.
    pub prefix: &'static str,
}

pub const OPENMPI_VERSION_TOOL: VersionTool = VersionTool { program: "ompi_info", prefix: "Open MPI v" };
pub const MPICH_VERSION_TOOL: VersionTool = VersionTool { program: "mpichversion", prefix: "MPICH Version:" };

/// Returns the release of `library` on `PATH`.
///
/// Fails if an unsupported library comes first on `PATH`: `tool` then belongs to another installation than the one
/// that launches jobs, or reports the MPICH release that the derivative is based on.
pub fn detect_version(library: Library, tool: &VersionTool) -> Result<Version, Error> {
    let tool_output = query_version(tool.program);
    let version = tool_output.lines().find_map(|line| line.strip_prefix(tool.prefix)?.parse().ok());
    let mut outputs = vec![tool_output, query_version("mpiexec"), query_version("mpirun")];
    if version.is_none() {
        outputs.extend([query_version(MPICH_VERSION_TOOL.program), query_version("mpiname")]);
    }
    if let Some(title) = outputs.iter().find_map(|output| find_unsupported_banner(output)) {
        return Err(Error::UnsupportedInstallation(title));
    }
    // Cray MPICH has no launcher of its own, but its environment module sets this variable.
    if (version.is_none() || library == Library::Mpich) && env::var_os("CRAY_MPICH_VERSION").is_some() {
        return Err(Error::UnsupportedInstallation(CRAY_MPICH.title));
    }
    version.ok_or(Error::NotInstalled(library))
}

/// Returns the standard output of `program --version`, which is empty if the program is not on `PATH`.
fn query_version(program: &str) -> String {
    let output = Command::new(program).arg("--version").stdin(Stdio::null()).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

/// Returns the title of the unsupported library whose banner is in `output`. Words with a `/` are skipped, because
/// build paths can contain any name.
fn find_unsupported_banner(output: &str) -> Option<&'static str> {
    let words: Vec<&str> = output.split_whitespace().filter(|word| !word.contains('/')).collect();
    let text = words.join(" ").to_ascii_lowercase();
    UNSUPPORTED_LIBRARIES.into_iter().find(|library| text.contains(library.banner)).map(|library| library.title)
}
