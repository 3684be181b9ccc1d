//! The cost of estimates: against exact simulation, by ranks and bytes, and in memory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coll_tune::{
    algorithms::{self, Choice, Collective},
    simulator::{Limits, Simulator},
    statistics::compute_geometric_mean,
    units::{Bytes, Seconds},
};
use cpu_time::ThreadTime;
use itertools::iproduct;

use crate::{
    Options,
    estimate_error::{create_run, list_distinct_choices},
    platforms::{self, load_cluster},
    print_table, process,
};

/// (collective, algorithm, bytes) of the cells whose cost is compared with that of their exact simulation.
const COST_CELLS: [(Collective, &str, u64); 8] = [
    (Collective::Allgather, "NTSLR", 64 << 10),
    (Collective::Allreduce, "lr", 16 << 20),
    (Collective::Bcast, "NTSB", 16 << 20),
    (Collective::Bcast, "ompi_pipeline:segment=8192", 16 << 20),
    (Collective::Reduce, "ompi_binary:segment=8192", 16 << 20),
    (Collective::Bcast, "pipeline:fanout=2:segment=32768:window=8", 16 << 20),
    (Collective::Alltoall, "ring", 64 << 10),
    (Collective::Alltoall, "mvapich2_scatter_dest", 64 << 10),
];

/// The cells that keep the most messages in flight or the most data on each rank: the widest exchanges and windows,
/// nested weights, and lists of all ranks.
const MEMORY_CELLS: [(Collective, &str, u64); 6] = [
    (Collective::Alltoall, "basic_linear", 64 << 10),
    (Collective::Alltoall, "windowed:window=32:split=8192", 64 << 10),
    (Collective::Allgather, "loosely_lr", 64 << 10),
    (Collective::Bcast, "arrival_scatter", 16 << 20),
    (Collective::Bcast, "double_tree:segment=8192:window=32", 16 << 20),
    (Collective::Reduce, "double_tree:segment=8192:window=32", 16 << 20),
];

/// Returns the result of `compute`, and its CPU seconds.
fn measure_cpu_time<T>(compute: impl FnOnce() -> T) -> (T, f64) {
    let start = ThreadTime::now();
    (compute(), start.elapsed().as_secs_f64())
}

pub fn run(options: &Options, directory: &Path) -> Result<()> {
    let files = [platforms::write_fat_tree(directory, 128, 32)?, platforms::write_fat_tree(directory, 4096, 1)?];
    print_speedups(&files[0])?;
    print_growth(&files, options.thin)?;
    print_peak_memory(&[
        platforms::write_fat_tree(directory, 1024, 64)?,
        platforms::write_fat_tree(directory, 65_536, 1)?,
    ])
}

fn get_platform_name(file: &Path) -> String {
    file.file_stem().unwrap_or_default().display().to_string()
}

/// Times both on all ranks of a platform. Each starts with an empty path cache.
fn print_speedups(file: &Path) -> Result<()> {
    let mut rows = Vec::new();
    let cluster = load_cluster(file, None)?;
    for (collective, name, bytes) in COST_CELLS {
        let run =
            create_run(Choice::parse(collective, name)?, Simulator::new(&cluster).call(cluster.max_ranks(), bytes));
        let (estimate, estimate_cpu_seconds) = measure_cpu_time(|| Simulator::new(&cluster).estimate_time(&run));
        let (exact, exact_cpu_seconds) = measure_cpu_time(|| Simulator::new(&cluster).time(&run));
        rows.push([
            format!("{collective} {name}, {}", Bytes(bytes)),
            Seconds(estimate_cpu_seconds).to_string(),
            format!("{:.0}x", exact_cpu_seconds / estimate_cpu_seconds),
            format!("{:+.1}%", 100.0 * (estimate?.0 / exact? - 1.0)),
        ]);
    }
    print_table("Estimates on 4,096 ranks", ["cell", "CPU time", "speedup", "error"], rows);
    Ok(())
}

/// Lists every entry of the catalogue and the libraries, with its default parameters and a long vector or block.
fn list_entry_cells(simulator: &mut Simulator, ranks: u32) -> Vec<(Choice, u64)> {
    let mut cells = Vec::new();
    for collective in Collective::ALL {
        let call = simulator.call(ranks, if collective.moves_blocks() { 64 << 10 } else { 64 << 20 });
        let choices = list_distinct_choices(algorithms::list_known(collective).into_iter().map(Choice::new), &call);
        cells.extend(choices.into_iter().map(|choice| (choice, call.bytes)));
    }
    cells
}

/// Prints how the cost of every entry grows from half of each platform's ranks to all, and with 16 times the bytes.
fn print_growth(files: &[PathBuf], thin: usize) -> Result<()> {
    let mut rows = Vec::new();
    for file in files {
        let cluster = load_cluster(file, None)?;
        let ranks = cluster.max_ranks();
        let mut growths: [Vec<(f64, Choice)>; 4] = Default::default();
        for (choice, bytes) in list_entry_cells(&mut Simulator::new(&cluster), ranks).into_iter().step_by(thin) {
            let measure_cell = |ranks, bytes| {
                let mut simulator = Simulator::new(&cluster);
                let run = create_run(choice, simulator.call(ranks, bytes));
                let (estimate, cpu_seconds) = measure_cpu_time(|| simulator.estimate(&run, Limits::NONE));
                estimate.ok().map(|estimate| [estimate.effort as f64, cpu_seconds])
            };
            let (Some(base), Some(more_ranks), Some(more_bytes)) =
                (measure_cell(ranks / 2, bytes), measure_cell(ranks, bytes), measure_cell(ranks / 2, 16 * bytes))
            else {
                continue;
            };
            let ratios =
                [more_ranks, more_bytes].into_iter().flat_map(|cost| [0, 1].map(|unit| cost[unit] / base[unit]));
            growths.iter_mut().zip(ratios).for_each(|(growth, ratio)| growth.push((ratio, choice)));
        }
        let names = ["2x ranks: effort", "2x ranks: CPU time", "16x bytes: effort", "16x bytes: CPU time"];
        for (name, mut growth) in names.into_iter().zip(growths) {
            growth.sort_by(|a, b| a.0.total_cmp(&b.0));
            let &(max_ratio, max_choice) = growth.last().context("no entry applies")?;
            let mean_ratio = compute_geometric_mean(growth.iter().map(|&(ratio, _)| ratio)).unwrap_or(f64::NAN);
            rows.push([
                get_platform_name(file),
                name.to_owned(),
                growth.len().to_string(),
                format!("{mean_ratio:.2}x"),
                format!("{:.2}x", growth[growth.len() * 95 / 100].0),
                format!("{max_ratio:.2}x, {} {max_choice}", max_choice.collective()),
            ]);
        }
    }
    print_table(
        "Growth of an estimate's cost from 2,048 ranks",
        ["platform", "", "entries", "mean", "95th percentile", "largest"],
        rows,
    );
    Ok(())
}

/// Estimates each cell on all ranks of each platform, in its own process.
fn print_peak_memory(files: &[PathBuf]) -> Result<()> {
    let mut rows = Vec::new();
    for (file, (collective, name, bytes)) in iproduct!(files, MEMORY_CELLS) {
        let mut command = process::create_coll_tune_command();
        command.args([
            "simulate",
            "--estimate",
            "--ranks",
            "65536",
            "--collective",
            collective.name(),
            "--algorithm",
            name,
        ]);
        let usage = process::measure_command(command.args(["--bytes", &bytes.to_string(), "--platform"]).arg(file))?;
        rows.push([
            get_platform_name(file),
            format!("{collective} {name}, {}", Bytes(bytes)),
            Bytes(usage.peak_bytes).format_rounded(),
            Seconds(usage.cpu_seconds).to_string(),
        ]);
    }
    print_table("Estimates on 65,536 ranks", ["platform", "cell", "peak memory", "CPU time"], rows);
    Ok(())
}
