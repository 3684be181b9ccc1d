//! The speedup of coll-tune's simulator over SMPI on single cells.

use std::{fs, path::Path};

use anyhow::Result;
use coll_tune::{
    algorithms::Collective,
    platform::{Model, Placement, Platform},
    statistics::compute_geometric_mean,
};
use itertools::{Itertools, iproduct};
use serde::Serialize;

use crate::{
    Options,
    cell::{Cell, CellTimer, Engine, Setting, list_simgrid_algorithms},
    platforms::write_limited_torus,
    print_table,
};

const LIMITED_TORUS: &str = "torus-4d";

/// The samples, and a generated platform.
const PLATFORMS: [&str; 7] = ["dragonfly", "ethernet", "fattree", "multicore", "torus", LIMITED_TORUS, "twosite"];

/// A placement, and the rank counts that are measured with it.
#[derive(Clone, Copy)]
struct Layout {
    name: &'static str,
    is_shuffled: bool,
    rank_counts: [u32; 2],
}

const LAYOUTS: [Layout; 3] = [
    Layout { name: "64 and 256 ranks", is_shuffled: false, rank_counts: [64, 256] },
    Layout { name: "61 and 250 ranks", is_shuffled: false, rank_counts: [61, 250] },
    Layout { name: "shuffled", is_shuffled: true, rank_counts: [64, 256] },
];

/// The CPU seconds of one cell in each engine: a row of the `--cells` file.
#[derive(Serialize)]
struct CellTimes {
    layout: &'static str,
    platform: &'static str,
    ranks: u32,
    collective: Collective,
    algorithm: &'static str,
    bytes: u64,
    smpi: f64,
    coll_tune: f64,
    coll_tune_hardware: f64,
}

pub fn run(options: &Options, directory: &Path) -> Result<()> {
    let (mut timer, mut random) = (CellTimer::new(options), fastrand::Rng::with_seed(options.seed));
    let algorithms = list_simgrid_algorithms();
    let (mut results, mut rotation) = (Vec::new(), 0);
    for (Layout { name: layout, is_shuffled, rank_counts }, platform, index) in iproduct!(LAYOUTS, PLATFORMS, 0..2) {
        let ranks = rank_counts[index];
        let Some(setting) = prepare_setting(platform, ranks, is_shuffled, options, directory)? else { continue };
        rotation += 1;
        for &algorithm in algorithms.iter().skip(rotation % options.thin).step_by(options.thin) {
            let cells = (3..=20).map(|power| Cell { setting: &setting, algorithm, bytes: 1 << power });
            let Some(cell) = random.choice(cells.filter(Cell::fits_smpi).collect_vec()) else { continue };
            if let Some(coll_tune) = timer.time_cell(Engine::CollTune(Model::Smpi), cell)?
                && let Some(smpi) = timer.time_cell(Engine::Smpi, cell)?
                && let Some(coll_tune_hardware) = timer.time_cell(Engine::CollTune(Model::Hardware), cell)?
            {
                let (collective, algorithm, bytes) = (algorithm.collective, algorithm.name, cell.bytes);
                results.push(CellTimes {
                    layout,
                    platform,
                    ranks,
                    collective,
                    algorithm,
                    bytes,
                    smpi,
                    coll_tune,
                    coll_tune_hardware,
                });
            }
        }
        eprintln!("{platform}, {layout}: {ranks} ranks done");
    }
    if let Some(path) = &options.cells {
        let mut file = csv::Writer::from_path(path)?;
        results.iter().try_for_each(|cell| file.serialize(cell))?;
    }
    let ordered = results.iter().filter(|cell| cell.layout != "shuffled").collect_vec();
    print_speedups("By layout", results.iter(), usize::MAX, |cell| cell.layout.to_owned());
    print_speedups("By platform", results.iter(), usize::MAX, |cell| cell.platform.to_owned());
    print_speedups("By platform and layout", results.iter(), usize::MAX, |cell| {
        format!("{}, {}", cell.platform, cell.layout)
    });
    print_speedups("By rank count, not shuffled", ordered.iter().copied(), usize::MAX, |cell| cell.ranks.to_string());
    print_speedups("By collective, not shuffled", ordered.iter().copied(), usize::MAX, |cell| {
        cell.collective.to_string()
    });
    print_speedups("The ten worst, not shuffled", ordered.into_iter(), 10, |cell| {
        format!("{} {}", cell.collective, cell.algorithm)
    });
    Ok(())
}

/// Returns the setting, or `None` if the platform is too small or `--ranks` excludes the rank count.
fn prepare_setting(
    name: &str,
    ranks: u32,
    is_shuffled: bool,
    options: &Options,
    directory: &Path,
) -> Result<Option<Setting>> {
    let platform_path = match name {
        LIMITED_TORUS => write_limited_torus(directory)?,
        _ => Setting::from_sample(name, ranks).platform,
    };
    let platform = Platform::load(&platform_path, &[])?;
    let mut hosts = Placement::filling(&platform)?.hosts().to_vec();
    if is_shuffled {
        fastrand::Rng::with_seed(options.seed).shuffle(&mut hosts);
    }
    let hostfile = directory.join(format!("{name}-{is_shuffled}.hosts"));
    fs::write(&hostfile, hosts.iter().map(|&host| platform.host_name(host)).join("\n") + "\n")?;
    let setting = Setting { platform: platform_path, hostfile, ranks };
    let is_requested = options.ranks.is_empty() || options.ranks.contains(&ranks);
    Ok((is_requested && ranks as usize <= hosts.len()).then_some(setting))
}

/// Groups `cells` by `get_group`, and prints the `max_rows` groups with the lowest mean speedup.
fn print_speedups<'a>(
    title: &str,
    cells: impl Iterator<Item = &'a CellTimes>,
    max_rows: usize,
    get_group: impl Fn(&CellTimes) -> String,
) {
    let mut rows = Vec::new();
    for (name, cells) in cells.into_group_map_by(|cell| get_group(cell)) {
        let compute_mean =
            |ratio: fn(&&CellTimes) -> f64| compute_geometric_mean(cells.iter().map(ratio)).unwrap_or(f64::NAN);
        let speedup = compute_mean(|cell| cell.smpi / cell.coll_tune);
        let hardware_cost = compute_mean(|cell| cell.coll_tune_hardware / cell.coll_tune);
        rows.push((speedup, [name, cells.len().to_string(), format!("{speedup:.0}x"), format!("{hardware_cost:.2}x")]));
    }
    rows.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    let header = ["", "cells", "speedup over SMPI", "cost of the hardware model"];
    print_table(title, header, rows.into_iter().take(max_rows).map(|(_, row)| row));
}
