//! Benchmarks of coll-tune's commands, alone and against SimGrid's SMPI. See `cargo bench --bench speed -- --help`.

mod cell;
mod commands;
mod estimate_cost;
mod estimate_error;
mod platforms;
mod process;
mod scaling;
mod simulation;
mod tuning;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// Single cells against SMPI
    Simulation,
    /// The cost of a message from 256 to 4,096 ranks
    Scaling,
    /// Estimates against exact times, on random cells
    EstimateError,
    /// The CPU time and memory of estimates
    EstimateCost,
    /// A whole tuning run against a sweep with SMPI
    Sweep,
    /// A tuning run on one thread and on two
    Threads,
    /// Tuning runs on the largest machines
    Machines,
    /// Each subcommand and output, on a small and a large input
    Commands,
}

#[derive(Parser)]
struct Options {
    /// What to measure [default: everything]
    benchmarks: Vec<Benchmark>,
    /// The script that runs SMPI
    #[arg(long, default_value = "tests/oracle/smpi-time")]
    oracle: PathBuf,
    /// CPU seconds after which SMPI is stopped; the cell then counts at this time
    #[arg(long, default_value_t = 20)]
    time_limit: u32,
    /// Give each platform, placement and rank count only every Nth algorithm, in rotation
    #[arg(long, default_value_t = 1, value_name = "N")]
    thin: usize,
    /// Use only these rank counts of the `simulation` benchmark
    #[arg(long, value_delimiter = ',')]
    ranks: Vec<u32>,
    /// The number of cells drawn to estimate SMPI's sweep
    #[arg(long, default_value_t = 200)]
    sample: usize,
    /// The cells of the `estimate-error` benchmark on each platform
    #[arg(long, default_value_t = 20, value_name = "N")]
    estimate_cells: usize,
    /// The effort after which `estimate-error` stops an exact simulation; the candidate then counts as unchecked
    #[arg(long, default_value_t = 50_000_000, value_name = "N")]
    exact_effort: u64,
    /// Seed of the random sizes, cells and host orders
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Write the cells of the `simulation` benchmark to this CSV file
    #[arg(long, value_name = "FILE")]
    cells: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let directory = tempfile::tempdir()?;
    for benchmark in if options.benchmarks.is_empty() { Benchmark::value_variants() } else { &options.benchmarks } {
        match benchmark {
            Benchmark::Simulation => simulation::run(&options, directory.path())?,
            Benchmark::Scaling => scaling::run(directory.path())?,
            Benchmark::EstimateError => estimate_error::run(&options, directory.path())?,
            Benchmark::EstimateCost => estimate_cost::run(&options, directory.path())?,
            Benchmark::Sweep => tuning::compare_with_sweep(&options, directory.path())?,
            Benchmark::Threads => tuning::compare_thread_counts(directory.path())?,
            Benchmark::Machines => tuning::measure_large_machines(directory.path())?,
            Benchmark::Commands => commands::run(directory.path())?,
        }
    }
    Ok(())
}

/// Prints a Markdown table.
fn print_table<const N: usize>(title: &str, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::ASCII_MARKDOWN).set_header(header).add_rows(rows);
    println!("\n{title}\n\n{table}");
}
