//! `coll-tune calibrate`: writes a platform file that is fitted to measurements, and prints the errors of the fit.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use coll_tune::{
    calibration::{self, Calibration, CalibrationOptions, ChannelFit, DEFAULT_MAX_EFFORT},
    measurements::Source,
    platform::Model,
    text,
    units::{Bytes, Percent, Seconds},
};

use crate::cli::{
    args::{
        cluster::{ClusterArgs, ClusterDefaults},
        measured::{SOURCE_VALUE_NAME, SampleArgs, load_measurements},
        search as search_args,
        target::TargetArgs,
    },
    file_writer::{FileWriter, OutputFile, WriteArgs},
    terminal,
};

/// Fit a platform file to the output of OSU or Intel MPI Benchmarks
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    coll-tune calibrate --platform cluster.xml --out fitted.xml latency.txt bandwidth.txt one-node.txt,nodes=1")]
pub struct Args {
    /// Benchmark output or a CSV. Keys state what the file does not: ranks, nodes, ranks_per_node, map, algorithm,
    /// run, collective, unit
    #[arg(value_name = SOURCE_VALUE_NAME, required = true)]
    measured: Vec<Source>,

    #[command(flatten)]
    cluster: ClusterArgs,

    /// The platform file to write
    #[arg(long, short, value_name = "XML")]
    out: PathBuf,

    /// Multiply the simulation effort that limits how many measured collectives are fitted
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = search_args::parse_effort)]
    effort: f64,

    #[command(flatten)]
    sample: SampleArgs,

    #[command(flatten)]
    write: WriteArgs,

    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let target = args.target.resolve_target(None)?;
    let base = args.cluster.load(ClusterDefaults { model: Model::Hardware, ..target.as_ref().into() })?;
    let platform_path = args.cluster.platform.as_path();
    let platform_xml = text::read(platform_path).with_context(|| format!("cannot read {}", platform_path.display()))?;

    let mut inputs = vec![platform_path];
    inputs.extend(args.cluster.setup.hostfile.as_deref());
    inputs.extend(args.measured.iter().map(|source| source.path.as_path()));
    let writer = FileWriter::reserve(args.write, &inputs, &[&args.out])?;

    let options = CalibrationOptions {
        target: target.as_ref(),
        max_effort: (args.effort * DEFAULT_MAX_EFFORT as f64) as u64,
        sample_fraction: args.sample.sample.unwrap_or(CalibrationOptions::default().sample_fraction),
        seed: args.sample.seed,
    };
    let mut warnings = Vec::new();
    let result =
        calibration::calibrate(&platform_xml, &base, &load_measurements(&args.measured)?, &options, &mut warnings);
    warnings.iter().for_each(terminal::print_warning);
    let calibration = result?;

    let output = OutputFile { path: args.out.clone(), content: calibration.platform_xml.clone().into_bytes() };
    let outcome = writer.write_or_check(vec![output])?;
    for table in calibration.channels.iter().map(format_channel).chain([format_summary(&calibration)]) {
        terminal::print(table + "\n")?;
    }
    outcome.print_differences()?;
    outcome.print_status()
}

/// Returns a table of the measured and simulated times of one point-to-point benchmark.
fn format_channel(ChannelFit { channel, times }: &ChannelFit) -> String {
    let rows = times.iter().map(|time| {
        vec![
            Bytes(time.bytes).to_string(),
            Seconds(time.measured_seconds).to_string(),
            Seconds(time.base_seconds).to_string(),
            Seconds(time.fitted_seconds).to_string(),
            format!("{:+.1}%", 100.0 * (time.fitted_seconds / time.measured_seconds - 1.0)),
        ]
    });
    format!("{channel}\n{}", terminal::format_table(&["size", "measured", "base", "fitted", "error"], rows))
}

fn format_summary(calibration: &Calibration) -> String {
    let rows = calibration.summarize_errors().into_iter().map(|summary| {
        let errors = [summary.base_error, summary.fitted_error, summary.base_worst_error, summary.fitted_worst_error]
            .map(|error| Percent(error).to_string());
        [summary.benchmark, summary.time_count.to_string()].into_iter().chain(errors).collect()
    });
    terminal::format_table(&["error", "times", "base median", "fitted median", "base worst", "fitted worst"], rows)
}
