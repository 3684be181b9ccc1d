//! Launches a program under the runtime and the test harness, and parses what it prints.

use std::{
    collections::BTreeMap,
    fs,
    sync::{Mutex, PoisonError},
};

use coll_tune::algorithms::Collective;

use crate::toolchain::{MPICC, build_runtime, compile, create_mpiexec_command, temporary_path};

/// The output of a job that succeeded.
pub struct JobOutput {
    pub stdout: String,
    pub stderr: String,
}

impl JobOutput {
    /// Parses the report of `COLL_TUNE_STATS` into call counts, by `COLLECTIVE ALGORITHM` or, for the calls that the
    /// library ran, by `COLLECTIVE library: REASON`.
    pub fn parse_call_counts(&self) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for line in self.stderr.lines() {
            let words = Vec::from_iter(line.split_whitespace());
            // The four words after the count are two times with their units.
            if let [collective, algorithm, count, _, _, _, _, reason @ ..] = &words[..]
                && collective.parse::<Collective>().is_ok()
                && let Ok(count) = count.parse()
            {
                let reason = if reason.is_empty() { String::new() } else { format!(": {}", reason.join(" ")) };
                counts.insert(format!("{collective} {algorithm}{reason}"), count);
            }
        }
        counts
    }

    /// Returns the keys of [`Self::parse_call_counts`], sorted.
    pub fn list_report_rows(&self) -> Vec<String> {
        self.parse_call_counts().into_keys().collect()
    }

    /// Returns the runtime's messages, except for the report.
    pub fn list_messages(&self) -> Vec<&str> {
        let messages = self.stderr.lines().filter_map(|line| line.strip_prefix("coll-tune: "));
        messages.filter(|message| !message.starts_with("collectives, ")).collect()
    }

    /// Asserts that the runtime printed exactly one message, which contains `expected`.
    pub fn assert_single_message(&self, expected: &str) {
        std::assert_matches!(self.list_messages()[..], [message] if message.contains(expected), "{}", self.stderr);
    }
}

/// Ranks that run the same command in the same environment.
pub struct RankGroup {
    rank_count: u32,
    /// `NAME=VALUE` assignments followed by the command, as `env` takes them.
    env_arguments: Vec<String>,
}

impl RankGroup {
    /// `variables` are `NAME=VALUE` assignments. They override the defaults, which preload the harness and the runtime
    /// and enable the statistics.
    pub fn new(rank_count: u32, variables: &[impl AsRef<str>], command: &[&str]) -> Self {
        let harness = compile(MPICC, "tests/runtime/programs/harness.c", "harness.so", &["-shared", "-fPIC"]);
        let mut env_arguments = vec!["COLL_TUNE_STATS=1".into(), format!("LD_PRELOAD={harness}:{}", build_runtime())];
        env_arguments.extend(variables.iter().map(|variable| variable.as_ref().to_owned()));
        env_arguments.extend(command.iter().map(|&argument| argument.to_owned()));
        Self { rank_count, env_arguments }
    }
}

/// Launches one job with the `mpiexec` that belongs to `mpicc`, and asserts that it succeeds.
pub fn launch_groups(mpicc: &str, groups: &[RankGroup]) -> JobOutput {
    /// Jobs have more ranks than the host has cores, so they run one at a time.
    static HOST: Mutex<()> = Mutex::new(());
    let mut command = create_mpiexec_command(mpicc);
    command.envs([("OMPI_MCA_mpi_yield_when_idle", "1"), ("OMPI_MCA_hwloc_base_binding_policy", "none")]);
    for (index, group) in groups.iter().enumerate() {
        command.args((index > 0).then_some(":"));
        command.args(["-n", &group.rank_count.to_string(), "env"]).args(&group.env_arguments);
    }
    let output = {
        let _guard = HOST.lock().unwrap_or_else(PoisonError::into_inner);
        command.output().unwrap()
    };
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{}\n{stdout}\n{stderr}", output.status);
    JobOutput { stdout, stderr }
}

/// Launches a single [`RankGroup`] with the library that the runtime was built for.
pub fn launch(rank_count: u32, variables: &[impl AsRef<str>], command: &[&str]) -> JobOutput {
    launch_groups(MPICC, &[RankGroup::new(rank_count, variables, command)])
}

/// Compiles `programs/NAME.c`, and returns the path of the executable.
pub fn compile_program(name: &str) -> String {
    compile(MPICC, &format!("tests/runtime/programs/{name}.c"), name, &[])
}

/// Writes a rules file whose text after the `format` line is `body`, and returns the assignment that selects it.
pub fn write_rules(file_name: &str, body: &str) -> String {
    let path = temporary_path(file_name);
    fs::write(&path, format!("format: 1\n{body}")).unwrap();
    format!("COLL_TUNE_RULES={}", path.display())
}
