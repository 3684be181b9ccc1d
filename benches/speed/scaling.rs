//! The CPU time per simulated message, from 256 to 4,096 ranks.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use coll_tune::{
    algorithms::{Choice, Collective},
    platform::{Cluster, Model, Placement, Platform},
    simulator::{Limits, Run, Simulator},
    statistics::compute_geometric_mean,
    units::{Bytes, Seconds},
};
use cpu_time::ThreadTime;

use crate::{platforms, print_table, process};

const RANKS: [u32; 2] = [256, 4096];

/// The effort limit of the untimed first run.
const WARM_UP_EFFORT: u64 = 1_000_000;

/// A cell is repeated until it has taken this much CPU time.
const MIN_MILLISECONDS: u128 = 100;

/// (collective, algorithm, bytes) for each communication pattern: tree, pipeline, star, butterfly, dissemination,
/// ring and pairwise exchange.
const CELLS: [(Collective, &str, u64); 9] = [
    (Collective::Bcast, "binomial_tree", 1 << 10),
    (Collective::Bcast, "NTSB", 1 << 20),
    (Collective::Gather, "default", 1 << 16),
    (Collective::Allreduce, "rdb", 1 << 10),
    (Collective::Allreduce, "rab_rdb", 1 << 20),
    (Collective::Barrier, "ompi_bruck", 0),
    (Collective::Alltoall, "bruck", 8),
    (Collective::Allgather, "NTSLR", 1 << 10),
    (Collective::Alltoall, "ring", 8),
];

pub fn run(directory: &Path) -> Result<()> {
    let file = platforms::write_fat_tree(directory, RANKS[1], 1)?;
    print_growth("on a fat tree", &file)?;
    print_growth("behind one backbone", &platforms::write_backbone_cluster(directory, RANKS[1])?)?;

    let mut command = process::create_coll_tune_command();
    command.args(["simulate", "--collective", "alltoall", "--algorithm", "ring", "--bytes", "8", "--ranks", "4096"]);
    let peak = process::measure_command(command.arg("--platform").arg(&file))?.peak_bytes;
    println!("\nPeak memory for alltoall ring on 4,096 ranks, 16.8 million messages: {}", Bytes(peak).format_rounded());
    Ok(())
}

/// Prints the time per message at both rank counts, and their ratio.
fn print_growth(title: &str, file: &Path) -> Result<()> {
    let platform = Arc::new(Platform::load(file, &[])?);
    let cluster = Cluster::new(platform.clone(), Placement::filling(&platform)?, Model::Smpi)?;
    let (mut rows, mut growths) = (Vec::new(), Vec::new());
    for (collective, name, bytes) in CELLS {
        let choice = Choice::parse(collective, name)?;
        let [small, large] = RANKS.map(|ranks| measure_seconds_per_message(&cluster, choice, ranks, bytes));
        let (small, large) = (small?, large?);
        growths.push(large / small);
        let [small_text, large_text] = [small, large].map(|seconds| Seconds(seconds).to_string());
        rows.push([
            format!("{collective} {name}, {}", Bytes(bytes)),
            small_text,
            large_text,
            format!("{:.2}x", large / small),
        ]);
    }
    rows.push([
        "geometric mean".into(),
        String::new(),
        String::new(),
        format!("{:.2}x", compute_geometric_mean(growths).unwrap_or(f64::NAN)),
    ]);
    print_table(&format!("Time per message, {title}"), ["", "256 ranks", "4,096 ranks", "growth"], rows);
    Ok(())
}

fn measure_seconds_per_message(cluster: &Cluster, choice: Choice, ranks: u32, bytes: u64) -> Result<f64> {
    let mut simulator = Simulator::new(cluster);
    let run = Run::new(choice, simulator.call(ranks, bytes), &choice);
    // The first run fills the path cache, as the first cell of a tuning run does for later cells.
    simulator.run(&run, Limits { effort: WARM_UP_EFFORT, ..Limits::NONE })?;
    let (start, mut messages) = (ThreadTime::now(), 0);
    while start.elapsed().as_millis() < MIN_MILLISECONDS {
        messages += simulator.run(&run, Limits::NONE)?.message_count;
    }
    Ok(start.elapsed().as_secs_f64() / messages as f64)
}
