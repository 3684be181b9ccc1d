//! The cost of a whole tuning run: against a sweep with SMPI, on two threads, and on the largest machines.

use std::{iter, path::Path};

use anyhow::{Context, Result};
use coll_tune::{
    algorithms::{Algorithm, Collective},
    units::{Bytes, Seconds},
};
use itertools::{Itertools, iproduct};

use crate::{
    Options,
    cell::{Cell, CellTimer, Engine, Setting, list_simgrid_algorithms},
    platforms, print_table,
    process::{self, Usage},
};

/// The largest rank count of the comparison with SMPI.
const RANKS: u32 = 256;

/// The sample platforms that have at least [`RANKS`] ranks.
const SAMPLES: [&str; 4] = ["ethernet", "fattree", "multicore", "torus"];

fn measure_tuning(platform: &Path, flags: &[&str], directory: &Path) -> Result<Usage> {
    let mut command = process::create_coll_tune_command();
    process::measure_command(
        command.arg("--platform").arg(platform).arg("--out").arg(directory.join("rules.yaml")).args(flags),
    )
}

fn measure_sample_tuning(name: &str, jobs: &str, directory: &Path) -> Result<Usage> {
    let setting = Setting::from_sample(name, RANKS);
    let hostfile = setting.hostfile.to_string_lossy();
    measure_tuning(
        &setting.platform,
        &["--hostfile", &hostfile, "--max-ranks", &RANKS.to_string(), "--jobs", jobs],
        directory,
    )
}

/// Prints the CPU time of tuning, and the estimated CPU time of an exhaustive sweep with SMPI.
pub fn compare_with_sweep(options: &Options, directory: &Path) -> Result<()> {
    let rows = SAMPLES.into_iter().map(|name| {
        let tuning_seconds = measure_sample_tuning(name, "1", directory)?.cpu_seconds;
        let (sweep_seconds, standard_error) = estimate_smpi_sweep(options, name)?;
        eprintln!("{name} done");
        Ok([
            name.to_owned(),
            format!("{sweep_seconds:.0} ± {standard_error:.0} s"),
            Seconds(tuning_seconds).to_string(),
            format!("{:.0}x", sweep_seconds / tuning_seconds),
        ])
    });
    let header = ["platform", "SMPI's sweep", "tuning", "speedup"];
    print_table("CPU time up to 256 ranks", header, rows.collect::<Result<Vec<_>>>()?);
    Ok(())
}

/// Prints the wall-clock speedup of two threads over one.
pub fn compare_thread_counts(directory: &Path) -> Result<()> {
    let [one_thread, two_threads] = ["1", "2"].map(|jobs| measure_sample_tuning(SAMPLES[0], jobs, directory));
    println!(
        "\nTwo threads tune {} {:.2}x as fast as one",
        SAMPLES[0],
        one_thread?.wall_seconds / two_threads?.wall_seconds
    );
    Ok(())
}

/// Prints the CPU time and peak memory of the default run on 1,024, 16,384 and 65,536 ranks.
pub fn measure_large_machines(directory: &Path) -> Result<()> {
    let machines = [
        Setting::from_sample("fattree", 0).platform,
        platforms::write_fat_tree(directory, 256, 64)?,
        platforms::write_flat_cluster(directory, 1 << 16)?,
    ];
    let runs: Vec<Usage> = machines.iter().map(|platform| measure_tuning(platform, &[], directory)).try_collect()?;
    let rows = machines.iter().zip(&runs).map(|(platform, run)| {
        [
            platform.file_stem().unwrap_or_default().display().to_string(),
            Seconds(run.cpu_seconds).to_string(),
            format!("{:.1}x", run.cpu_seconds / runs[0].cpu_seconds),
            Bytes(run.peak_bytes).format_rounded(),
        ]
    });
    print_table(
        "The default run on whole machines",
        ["platform", "CPU time", "relative to the first", "peak memory"],
        rows,
    );
    Ok(())
}

/// Estimates SMPI's CPU seconds for every algorithm on a grid, and returns the estimate and its standard error. The
/// grid has powers of two and their midpoints in ranks, and powers of two in bytes. Start-up, crashes and cells too
/// large for SMPI count as free.
///
/// The largest rank counts take nearly all the time, so cells are drawn in proportion to their squared rank count.
fn estimate_smpi_sweep(options: &Options, platform: &str) -> Result<(f64, f64)> {
    let counts = (1..=RANKS.ilog2()).flat_map(|power| [1 << power, 3 << (power - 1)]).filter(|&ranks| ranks <= RANKS);
    let settings = counts.map(|ranks| Setting::from_sample(platform, ranks)).collect_vec();
    let grid = iproduct!(&settings, list_simgrid_algorithms())
        .flat_map(|(setting, algorithm)| list_sizes(algorithm).map(move |bytes| Cell { setting, algorithm, bytes }))
        .filter(Cell::fits_smpi)
        .collect_vec();
    let compute_weight = |cell: &Cell| u64::from(cell.setting.ranks).pow(2);
    let running_totals = grid
        .iter()
        .scan(0, |total, cell| {
            *total += compute_weight(cell);
            Some(*total)
        })
        .collect_vec();
    let total = *running_totals.last().context("the grid is empty")?;

    let (mut timer, mut random) = (CellTimer::new(options), fastrand::Rng::with_seed(options.seed));
    let draws = iter::repeat_with(|| random.u64(..total)).take(options.sample);
    let estimates = draws.map(|draw| {
        let cell = grid[running_totals.partition_point(|&running_total| running_total <= draw)];
        Ok(timer.time_once(Engine::Smpi, cell)?.unwrap_or(0.0) * total as f64 / compute_weight(&cell) as f64)
    });
    let estimates = estimates.collect::<Result<Vec<f64>>>()?;
    let count = estimates.len() as f64;
    let mean = estimates.iter().sum::<f64>() / count;
    let variance = estimates.iter().map(|estimate| (estimate - mean).powi(2)).sum::<f64>() / (count - 1.0);
    Ok((mean, (variance / count).sqrt()))
}

/// Lists the powers of two from one element to 16 MiB.
fn list_sizes(algorithm: &Algorithm) -> impl Iterator<Item = u64> + use<> {
    let powers = match algorithm.collective {
        Collective::Barrier => 0..=0,
        collective if collective.reduces() => 2..=24,
        _ => 0..=24,
    };
    powers.map(|power| 1 << power)
}
