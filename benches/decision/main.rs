//! How long generated selectors take to decide: the tuned ones in `results/` against the stock `ompi` rules.
//!
//! All are generated and compiled in the same way, and timed on the same random calls, which defeat branch prediction.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use coll_tune::{
    emit::{Language, render},
    platform::{Placement, Platform},
    rules::{Baseline, Rules},
};

const PLATFORMS: [&str; 6] = ["dragonfly", "ethernet", "fattree", "multicore", "torus", "twosite"];
/// Equal to `MAX_CALLS` in `time.c.tera`.
const CALL_COUNT: usize = 1 << 16;

/// (language, command that compiles the timing program).
const BUILD_COMMANDS: [(&str, &str); 2] =
    [("Rust", "rustc --edition 2021 -O time.rs -o time"), ("C", "cc -std=c99 -O2 time.c selector.c -o time")];

fn main() -> Result<()> {
    println!("| platform | language | tuned, ns | ompi, ns | ratio | worst collective |\n|---|---|---|---|---|---|");
    for platform in PLATFORMS {
        let tuned = Rules::load(&Path::new("results").join(platform).join("rules.yaml"))?;
        let calls = draw_calls(platform)?;
        for (language, build_command) in BUILD_COMMANDS {
            let (tuned_ns, stock_ns) = (
                measure_nanoseconds(&tuned, build_command, &calls)?,
                measure_nanoseconds(Baseline::Ompi.rules(), build_command, &calls)?,
            );
            let ratios = tuned
                .tables
                .keys()
                .zip(tuned_ns.iter().zip(&stock_ns))
                .map(|(name, (tuned_ns, stock_ns))| (tuned_ns / stock_ns, name));
            let (worst_ratio, name) = ratios.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are tables");
            let [tuned_ns, stock_ns] = [tuned_ns, stock_ns].map(|times| times.iter().sum::<f64>() / times.len() as f64);
            println!(
                "| {platform} | {language} | {tuned_ns:.1} | {stock_ns:.1} | {:.2} | {worst_ratio:.2} ({name}) |",
                tuned_ns / stock_ns
            );
        }
    }
    Ok(())
}

/// Returns one line of `ranks bytes ranks_per_node` per call. Ranks are uniform, and bytes log-uniform up to 16 MiB.
fn draw_calls(name: &str) -> Result<String> {
    let platform = Platform::load(&Path::new("platforms").join(name).with_extension("xml"), &[])?;
    let placement = Placement::filling(&platform)?;
    let mut random = fastrand::Rng::with_seed(1);
    let draw_call = |_| {
        let ranks = random.u32(2..=placement.hosts().len() as u32);
        let ranks_per_node = random.u32(1..=placement.max_ranks_per_node().min(ranks));
        format!("{ranks} {} {ranks_per_node}\n", (24.0 * random.f64()).exp2() as u64)
    };
    Ok((0..CALL_COUNT).map(draw_call).collect())
}

/// Generates, compiles and runs a timing program. Returns the nanoseconds per decision for each collective.
fn measure_nanoseconds(rules: &Rules, build_command: &str, calls: &str) -> Result<Vec<f64>> {
    let directory = tempfile::tempdir()?;
    for (name, language) in [
        ("selector.rs", Language::Rust),
        ("selector.c", Language::C { header: "selector.h" }),
        ("selector.h", Language::CHeader),
        ("time.rs", Language::Template { name: "time.rs", source: include_str!("time.rs.tera") }),
        ("time.c", Language::Template { name: "time.c", source: include_str!("time.c.tera") }),
    ] {
        fs::write(directory.path().join(name), render(rules, language)?)?;
    }
    fs::write(directory.path().join("calls"), calls)?;
    let output = Command::new("sh")
        .args(["-c", &format!("{build_command} && ./time < calls")])
        .current_dir(&directory)
        .output()?;
    ensure!(output.status.success(), "{build_command}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.lines().map(str::parse).collect::<Result<_, _>>()?)
}
