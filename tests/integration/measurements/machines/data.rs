//! The published measurements of real machines, with an outline of each.

use std::{fs, sync::Arc};

use coll_tune::{
    algorithms::Collective,
    measurements::{AlgorithmTime, MeasuredCell, Timing},
    platform::{Cluster, Model, Placement, Platform, Setting},
    targets::Target,
};
use itertools::Itertools;

use crate::{
    measurements::parse_measurements,
    support::{external_data_path, project_path},
};

const OPEN_MPI: &str = "openmpi 4.1";
/// ORFEO's values of `--map-by`, which label its runs.
const ORFEO_MAPPINGS: [&str; 3] = ["core", "socket", "node"];

/// The measurements of one machine.
pub struct Machine {
    /// The stem of its files in `platforms/machines`.
    pub name: &'static str,
    pub target: Target,
    /// The cells that have the library's own selection and at least one other algorithm, sorted by key.
    pub cells: Vec<MeasuredCell>,
    pub ping_pongs: Vec<Timing>,
}

impl Machine {
    fn new(name: &'static str, target: &str, mut cells: Vec<MeasuredCell>) -> Self {
        cells.retain(|cell| cell.times.len() > 1 && cell.times.iter().any(AlgorithmTime::is_default));
        cells.sort_by(|a, b| a.key.cmp(&b.key));
        Self { name, target: target.parse().unwrap(), cells, ping_pongs: Vec::new() }
    }

    pub fn load(name: &'static str) -> Self {
        match name {
            "summit" | "peak" => {
                let text = read_external_data(&format!("{name}/timings.csv"));
                Self::new("summit", OPEN_MPI, parse_measurements(&text, "").group_into_cells())
            }
            "orfeo-epyc" => Self::load_orfeo_epyc(),
            "orfeo-thin" => Self::load_orfeo_thin(),
            _ => {
                let cells = parse_pico_cells(&read_external_data(&format!("pico-eurohpc/{name}.csv")));
                Self::new(name, if name == "lumi" { "mpich 4.0" } else { OPEN_MPI }, cells)
            }
        }
    }

    fn load_orfeo_epyc() -> Self {
        let mut cells = Vec::new();
        for (mapping, collective) in ORFEO_MAPPINGS.into_iter().cartesian_product(["bcast", "reduce"]) {
            let text = read_external_data(&format!("orfeo-epyc/{collective}_{mapping}.csv"));
            let settings = format!("collective={collective} {}", format_orfeo_settings(mapping, 128));
            cells.extend(parse_measurements(&text, &settings).group_into_cells());
        }
        // The columns `mapby` and `recv` locate the two cores. All pairs within a node count as repetitions.
        let table = read_external_data("orfeo-epyc/p2p.csv").replacen("mapby", "note", 1).replacen("recv", "id", 1);
        let ping_pongs = [(true, "nodes=2"), (false, "nodes=1")].map(|(is_between_nodes, nodes)| {
            let mut rows =
                table.lines().filter(|row| row.starts_with("note") || row.starts_with("node") == is_between_nodes);
            parse_measurements(&rows.join("\n"), &format!("collective=pingpong unit=us {nodes}")).timings
        });
        Self { ping_pongs: ping_pongs.concat(), ..Self::new("orfeo-epyc", OPEN_MPI, cells) }
    }

    /// Loads the scatter, because the broadcast has no default. Each algorithm has a file of its own.
    fn load_orfeo_thin() -> Self {
        let mut cells = Vec::new();
        for mapping in ORFEO_MAPPINGS {
            let mut table = "algorithm,ranks,bytes,time\n".to_owned();
            for algorithm in 0..4 {
                let text = read_external_data(&format!("orfeo-thin/scatter{algorithm}_{mapping}_thin.csv"));
                let rows = text.lines().skip(1).map(str::trim).filter(|row| !row.is_empty() && !row.ends_with(','));
                table.extend(rows.map(|row| format!("{algorithm},{row}\n")));
            }
            let settings = format!("collective=scatter {}", format_orfeo_settings(mapping, 24));
            cells.extend(parse_measurements(&table, &settings).group_into_cells());
        }
        Self::new("orfeo-thin", OPEN_MPI, cells)
    }

    /// Returns the platform that has only the machine's published figures.
    pub fn read_outline(&self) -> String {
        read_platform(&format!("published/{}", self.name))
    }
}

fn format_orfeo_settings(mapping: &str, core_count: u32) -> String {
    let placement =
        if mapping == "node" { "nodes=2 map=cyclic".into() } else { format!("ranks_per_node={core_count}") };
    format!("unit=us run={mapping} {placement}")
}

fn read_external_data(path: &str) -> String {
    fs::read_to_string(external_data_path("measured").join(path)).unwrap()
}

pub fn read_platform(stem: &str) -> String {
    fs::read_to_string(project_path(&format!("platforms/machines/{stem}.xml"))).unwrap()
}

/// Returns the value of `coll-tune/map-by` under which `cell` was measured.
pub fn get_core_order(cell: &MeasuredCell) -> &'static str {
    if cell.key.run == "socket" { "socket" } else { "core" }
}

/// Parses a platform with `settings` as `--cfg` takes them, and places one rank on each core.
pub fn build_cluster(platform_xml: &str, settings: &str) -> Cluster {
    let platform = Platform::parse(platform_xml, "machine.xml", &Setting::parse_list(settings).unwrap()).unwrap();
    let placement = Placement::filling(&platform).unwrap();
    Cluster::new_unchecked(Arc::new(platform), placement, Model::Hardware).unwrap()
}

/// Parses a CSV of PICO, without its authors' own algorithms, and with the libraries' names for the others.
fn parse_pico_cells(text: &str) -> Vec<MeasuredCell> {
    let library_rows = text.lines().filter(|row| !row.contains(",user,")).join("\n");
    let mut cells = parse_measurements(&library_rows, "").group_into_cells();
    for MeasuredCell { key, times } in &mut cells {
        for time in times {
            let name = match (key.collective, time.algorithm.trim_start_matches("default-")) {
                (Collective::Bcast, "binary_ompi") => "binary_tree",
                (Collective::Gather | Collective::Scatter, "linear_ompi") => "basic_linear",
                (Collective::Allreduce, "rabenseifner_mpich") => "reduce_scatter_allgather",
                (_, "rabenseifner_mpich") => "reduce_scatter_gather",
                (_, "split_binary_ompi") => "split_binary_tree",
                (_, "linear_synch_ompi") => "linear_sync",
                (_, "in_order_ompi") => "in_order_binary",
                (_, "ring_segmented_ompi") => "segmented_ring",
                (_, name) => name.trim_end_matches("_ompi").trim_end_matches("_mpich"),
            };
            time.algorithm = name.to_owned();
        }
    }
    cells
}
