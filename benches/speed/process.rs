//! Measures the time and memory of a child process.

use std::{
    io::read_to_string,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// The resource usage and the output of a finished command.
pub struct Usage {
    /// User plus system time, including that of the command's children.
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    /// The maximum resident set size.
    pub peak_bytes: u64,
    pub stdout: String,
}

pub fn create_coll_tune_command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_coll-tune"))
}

/// Runs `command`, and fails if its exit status is not 0.
pub fn measure_command(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = child.with_context(|| format!("cannot start {command:?}"))?;
    let stdout = read_to_string(child.stdout.take().context("standard output is not piped")?)?;
    let exit = child.wait4()?;
    ensure!(exit.status.success(), "{command:?}: {}", exit.status);
    let cpu_seconds = (exit.rusage.utime + exit.rusage.stime).as_secs_f64();
    Ok(Usage { cpu_seconds, wall_seconds: start.elapsed().as_secs_f64(), peak_bytes: exit.rusage.maxrss, stdout })
}
