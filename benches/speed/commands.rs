//! The CPU time and memory of each subcommand and output format, on a small and a large input.

use std::path::Path;

use anyhow::Result;
use coll_tune::units::{Bytes, Seconds};

use crate::{platforms, print_table, process};

/// Later commands read the files of earlier ones. The first stores its simulations, so the next four simulate nothing.
/// `PLATFORM` and `RANKS` are placeholders.
const COMMANDS: [&str; 17] = [
    "--platform PLATFORM --results sweep --out rules.yaml",
    "--platform PLATFORM --results sweep --out rules.yaml --check",
    "--platform PLATFORM --results sweep --out report.md",
    "--platform PLATFORM --results sweep --out report.html",
    "--platform PLATFORM --results sweep --out timings.parquet",
    "--platform PLATFORM --target openmpi --library-version 5.0 --out openmpi.conf",
    "emit rules.yaml --out selector.rs",
    "emit rules.yaml --out selector.c",
    "select rules.yaml --collective bcast --ranks RANKS --bytes 64KiB",
    "explain rules.yaml --platform PLATFORM --collective bcast --ranks RANKS --bytes 64KiB",
    "diff ompi rules.yaml --platform PLATFORM",
    "score rules.yaml --platform PLATFORM --collective allreduce --max-bytes 64KiB --cells 5",
    "simulate --platform PLATFORM --collective allreduce --algorithm all --ranks RANKS --bytes 64KiB",
    "verify --collective allreduce --algorithm rab_rdb --ranks RANKS",
    "list",
    "platform show PLATFORM",
    "platform new --nodes RANKS --bandwidth 100Gbps --latency 1us --out new.xml",
];

pub fn run(directory: &Path) -> Result<()> {
    let mut rows = COMMANDS.map(|command| [format!("`{command}`"), String::new(), String::new()]);
    for (column, (nodes, cores)) in [(1, (32, 1)), (2, (128, 8))] {
        let working_directory = tempfile::tempdir_in(directory)?;
        let platform = platforms::write_fat_tree(directory, nodes, cores)?;
        for (command, row) in COMMANDS.iter().zip(&mut rows) {
            let words = command.split(' ').map(|word| match word {
                "PLATFORM" => platform.display().to_string(),
                "RANKS" => (nodes * cores).to_string(),
                _ => word.to_owned(),
            });
            let usage = process::measure_command(
                process::create_coll_tune_command().current_dir(&working_directory).args(words),
            )?;
            row[column] = format!("{}, {}", Seconds(usage.cpu_seconds), Bytes(usage.peak_bytes).format_rounded());
        }
    }
    print_table("CPU time and peak memory", ["command", "32 ranks", "1,024 ranks on 128 nodes"], rows);
    Ok(())
}
