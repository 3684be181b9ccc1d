//! Runs `probe.c` and other MPI programs on a real library, on this host only.
//!
//! Debian's libraries are used unless `OPENMPI_PREFIX` or `MPICH_PREFIX` names another installation.

use std::{
    collections::BTreeMap,
    env, fmt, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use coll_tune::{
    algorithms::{Collective, Rank},
    rules::Rules,
    targets::{Assumption, Library, Target},
};
use itertools::Itertools;
use tempfile::TempDir;

use crate::support::{coll_tune, project_path, stdout_of};

/// One call for the probe to make. `probe.c` describes the flags.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub collective: Collective,
    pub ranks: u32,
    pub bytes: u64,
    pub root: Rank,
    pub flags: &'static str,
}

impl Case {
    /// Creates a call with root 0 and no flags.
    pub const fn new(collective: Collective, ranks: u32, bytes: u64) -> Self {
        Self { collective, ranks, bytes, root: 0, flags: "-" }
    }
}

/// Formats a line of the probe's input.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {} {}", self.collective, self.ranks, self.bytes, self.root, self.flags)
    }
}

/// What one rank sends to another during a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    pub message_count: u64,
    pub bytes: u64,
}

/// The volume for each `(source, destination)` pair of distinct ranks that communicate.
pub type Traffic = BTreeMap<(Rank, Rank), Volume>;

/// What the probe recorded for one call.
#[derive(Clone, Default)]
pub struct Observation {
    correct_rank_count: u32,
    /// The time on the slowest rank.
    pub seconds: f64,
    pub traffic: Traffic,
}

/// Runs `launcher` in `directory`, which holds the probe, and asserts that every case gives the correct result.
pub fn observe_cases(directory: &Path, launcher: &mut Command, cases: &[Case]) -> Vec<Observation> {
    fs::write(directory.join("calls"), cases.iter().join("\n")).unwrap();
    let output = launcher.current_dir(directory).stdin(Stdio::null()).output().unwrap();
    let mut observations = vec![Observation::default(); cases.len()];
    for rank in 0..cases.iter().map(|case| case.ranks).max().expect("there is at least one case") {
        let path = directory.join(format!("results.{rank}"));
        for line in fs::read_to_string(&path).unwrap_or_default().lines() {
            let numbers = line.split(' ').map(|word| word.parse::<f64>().unwrap()).collect_vec();
            let (&[case_index, is_correct, seconds], peers) = numbers.split_first_chunk().unwrap();
            let observation = &mut observations[case_index as usize];
            observation.correct_rank_count += is_correct as u32;
            observation.seconds = observation.seconds.max(seconds);
            for &[peer, message_count, bytes] in peers.as_chunks().0 {
                if peer as Rank != rank {
                    let volume = Volume { message_count: message_count as u64, bytes: bytes as u64 };
                    observation.traffic.insert((rank, peer as Rank), volume);
                }
            }
        }
        fs::remove_file(path).ok();
    }
    let failures =
        cases.iter().zip(&observations).filter(|(case, observation)| observation.correct_rank_count < case.ranks);
    let (failures, log) = (failures.map(|(case, _)| case).take(12).join("\n"), String::from_utf8_lossy(&output.stderr));
    assert!(failures.is_empty(), "incorrect or unfinished:\n{failures}\n{}", log.lines().take(30).join("\n"));
    assert!(!log.contains("is not applied"), "{log}");
    observations
}

pub fn get_probe_source() -> PathBuf {
    project_path("tests/integration/targets/probe.c")
}

/// An installation of Open MPI or MPICH, and a working directory with the probe built against it.
pub struct Installation {
    library: Library,
    directory: TempDir,
    prefix: Option<PathBuf>,
}

impl Installation {
    pub fn new(library: Library) -> Self {
        let prefix = env::var_os(format!("{}_PREFIX", library.to_string().to_uppercase())).map(PathBuf::from);
        let installation = Self { library, directory: tempfile::tempdir().unwrap(), prefix };
        installation.compile_program(&get_probe_source(), "probe");
        installation
    }

    /// Compiles `source` to the executable `name` in the working directory.
    pub fn compile_program(&self, source: &Path, name: &str) {
        let mut compiler = Command::new(self.get_tool_path("mpicc"));
        compiler.args(["-O2", "-rdynamic", "-o"]).arg(self.get_path(name)).arg(source).arg("-ldl");
        compiler.args(self.prefix.iter().map(|prefix| format!("-Wl,-rpath,{}/lib", prefix.display())));
        stdout_of(compiler.env("OMPI_CC", "cc").env("MPICH_CC", "cc"));
    }

    fn get_tool_path(&self, name: &str) -> PathBuf {
        self.prefix.as_ref().map_or(format!("{name}.{}", self.library).into(), |prefix| prefix.join("bin").join(name))
    }

    /// Returns the path of a file in the working directory.
    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Returns the value of `mpi-which --mpi` for this installation.
    pub fn get_oracle_name(&self) -> PathBuf {
        self.prefix.clone().unwrap_or(self.library.to_string().into())
    }

    /// Builds the target for the release that the launcher reports.
    pub fn build_target(&self, assumptions: &[Assumption]) -> Target {
        let banner = stdout_of(Command::new(self.get_tool_path("mpirun")).arg("--version"));
        Target::new(self.library, banner.split_whitespace().find_map(|word| word.parse().ok()), assumptions).unwrap()
    }

    /// Writes the library's file for `rules`, and the settings that later commands source.
    pub fn install_rules(&self, target: &Target, rules: &Rules) {
        let (file, collectives) = (self.get_path("rules"), rules.tables.keys().copied().collect_vec());
        fs::write(&file, target.render(rules).unwrap()).unwrap();
        fs::write(self.get_path("settings"), target.render_settings(&file, &collectives).unwrap().unwrap()).unwrap();
    }

    /// Tunes for up to 7 ranks on the command line with the extra `arguments`, and installs the file and its settings.
    pub fn tune_and_install(&self, arguments: &[&str]) -> Rules {
        let version = self.build_target(&[]).version().unwrap();
        let mut tune = coll_tune();
        tune.args(["--platform=platforms/ethernet.xml", "--max-ranks=7", "--max-bytes=256KiB", "--effort=0.3"]);
        tune.args([format!("--target={}", self.library), format!("--library-version={version}")]).args(arguments);
        tune.arg("--out").arg(self.get_path("rules")).arg("--out").arg(self.get_path("rules.yaml"));
        tune.arg("--settings").arg(self.get_path("settings")).assert().success();
        Rules::load(&self.get_path("rules.yaml")).unwrap()
    }

    /// Creates a command that sources the installed settings, if any, and then runs its arguments with a timeout.
    pub fn create_shell(&self) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"if [ -f settings ]; then . ./settings; fi; exec timeout -k 5 300 "$@""#, "sh"]);
        if let Some(prefix) = &self.prefix {
            shell.env("PATH", format!("{}/bin:{}", prefix.display(), env::var("PATH").unwrap()));
        }
        shell.current_dir(&self.directory).stdin(Stdio::null());
        shell
    }

    /// Creates the command that launches `program`. MPICH is made to see nodes of `ranks_per_node` ranks.
    pub fn create_launcher(&self, ranks: u32, ranks_per_node: u32, program: &str) -> Command {
        let mut launcher = self.create_shell();
        launcher.arg(self.get_tool_path("mpirun")).args(["-n", &ranks.to_string()]);
        if self.library == Library::OpenMpi {
            let parameters = [
                ("pml", "ob1"),
                ("mpi_yield_when_idle", "1"),
                ("btl", "self,vader"),
                ("btl_vader_single_copy_mechanism", "none"),
                ("oob_tcp_if_include", "lo"),
            ];
            launcher.envs(parameters.map(|(name, value)| (format!("OMPI_MCA_{name}"), value)));
            launcher.args(["--oversubscribe", "--bind-to", "none", "--allow-run-as-root"]);
        } else {
            launcher.envs([("MPIR_CVAR_CH4_NETMOD", "ucx"), ("UCX_TLS", "self,sm"), ("HYDRA_IFACE", "lo")]);
            launcher.env("MPIR_CVAR_NOLOCAL", if ranks_per_node == 1 { "1" } else { "0" });
            launcher.env("MPIR_CVAR_NUM_CLIQUES", (ranks / ranks_per_node).to_string());
            launcher.env("MPIR_CVAR_CLIQUES_BY_BLOCK", "1");
        }
        launcher.arg(format!("./{program}"));
        launcher
    }

    /// Runs the probe, and asserts that every case gives the correct result.
    pub fn run_probe(&self, ranks: u32, ranks_per_node: u32, cases: &[Case]) -> Vec<Observation> {
        let mut launcher = self.create_launcher(ranks, ranks_per_node, "probe");
        // Open MPI's monitoring crashes on a null send type, so a run with the flag `z` records no traffic.
        if self.library == Library::OpenMpi && !cases.iter().any(|case| case.flags.contains('z')) {
            launcher.envs([("OMPI_MCA_pml", "ob1,monitoring"), ("OMPI_MCA_pml_monitoring_enable", "1")]);
        }
        observe_cases(self.directory.path(), &mut launcher, cases)
    }
}
