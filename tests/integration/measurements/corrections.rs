//! Tuning with `--measured`.

use std::fs;

use coll_tune::{
    algorithms::{Call, Choice, Collective, Selector},
    measurements::{Correction, CorrectionBasis},
    platform::Model,
    rules::Rules,
};
use itertools::{Itertools, iproduct};

use super::{FAST_NETWORK, assert_warning, format_flat_platform, parse_cluster, parse_measurements};
use crate::support::coll_tune;

const CSV_HEADER: &str = "algorithm,ranks,bytes,seconds\n";

/// Tunes with `rows` of bcast times as `--measured`. The working directory has a `platform.xml`.
fn tune_with_measurements(rows: &str, arguments: &str) -> Rules {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("platform.xml"), format_flat_platform(FAST_NETWORK, &[])).unwrap();
    fs::write(directory.path().join("times.csv"), format!("{CSV_HEADER}{rows}")).unwrap();
    let mut command = coll_tune();
    command.current_dir(directory.path()).args(["--out", "rules.yaml"]).args(arguments.split(' '));
    command.args(["--measured", "times.csv,collective=bcast"]).assert().success();
    Rules::load(&directory.path().join("rules.yaml")).unwrap()
}

fn select_bcast(rules: &Rules, ranks: u32, bytes: u64) -> Choice {
    rules.select(Collective::Bcast, &Call::new(ranks, bytes))
}

#[test]
fn measured_time_decides_in_its_cell_and_nearby_but_not_far_away() {
    // In simulation, the chain `NTSL` is the slowest algorithm for a small message.
    let rules =
        tune_with_measurements("NTSL,16,256,1e-7\n", "--platform platform.xml --collective bcast --max-bytes 1MiB");
    let is_chain = |ranks, bytes| select_bcast(&rules, ranks, bytes).algorithm().name == "NTSL";
    assert!(is_chain(16, 256) && is_chain(17, 300), "{rules:?}");
    assert!(!is_chain(32, 65536), "{rules:?}");
}

#[test]
fn rules_without_platform_select_fastest_measured_algorithm() {
    // The two lines cross at 5000 bytes.
    let compute_seconds = |algorithm, bytes: u64| match algorithm {
        "flattree" => 1e-6 + bytes as f64 * 1e-9,
        _ => 5e-6 + bytes as f64 * 2e-10,
    };
    let list_cells = || iproduct!([4, 8, 16], (0..=20).step_by(2).map(|exponent| 1 << exponent));
    let mut rows = iproduct!(["flattree", "NTSB"], list_cells()).map(|(algorithm, (ranks, bytes))| {
        format!("{algorithm},{ranks},{bytes},{}\n", compute_seconds(algorithm, bytes))
    });
    let rules = tune_with_measurements(&rows.join(""), "--max-bytes 1MiB");
    assert_eq!(rules.tables.keys().collect_vec(), [&Collective::Bcast]);
    for (ranks, bytes) in list_cells().chain([(6, 100), (13, 500_000)]).filter(|&(_, bytes)| bytes != 4096) {
        let expected = if bytes < 5000 { "flattree" } else { "NTSB" };
        assert_eq!(select_bcast(&rules, ranks, bytes).to_string(), expected, "{ranks} ranks, {bytes} bytes");
    }
}

#[test]
fn library_default_is_kept_unless_gain_exceeds_margin() {
    let select_with = |pipeline_seconds: f64, extra_arguments| {
        let mut rows = iproduct!([8, 16], [1, 32, 1024])
            .map(|(ranks, bytes)| format!("0,{ranks},{bytes},1e-5\n3,{ranks},{bytes},{pipeline_seconds}\n"));
        let arguments = format!("--max-bytes 1KiB --target openmpi --library-version 4.1{extra_arguments}");
        select_bcast(&tune_with_measurements(&rows.join(""), &arguments), 16, 32).to_string()
    };
    assert_eq!(select_with(0.97e-5, ""), "openmpi_builtin");
    assert_eq!(select_with(0.6e-5, ""), "openmpi_pipeline");
    assert_eq!(select_with(0.6e-5, " --margin 100%"), "openmpi_builtin");
}

#[test]
fn correction_returns_each_of_10000_measured_sizes() {
    let cluster = parse_cluster(&format_flat_platform(FAST_NETWORK, &[]), Model::Hardware);
    let mut rows = (1..=10_000).map(|bytes| format!("flattree,4,{bytes},{bytes}\n"));
    let measurements = parse_measurements(&format!("{CSV_HEADER}{}", rows.join("")), "collective=bcast");
    let basis = CorrectionBasis::MeasurementsOnly;
    let correction = Correction::from_measurements(&cluster, &measurements, None, basis, &mut Vec::new()).unwrap();
    let choice = Choice::parse(Collective::Bcast, "flattree").unwrap();
    for bytes in 1..=10_000 {
        assert_eq!(correction.get_measured_seconds(choice, &Call::new(4, bytes)), Some(bytes as f64));
        assert_eq!(correction.find_nearest_point(Collective::Bcast, &Call::new(5, bytes)).unwrap().call.bytes, bytes);
    }
}

#[test]
fn cells_with_another_mapping_are_skipped_with_warning() {
    let cluster = parse_cluster(&format_flat_platform(FAST_NETWORK, &[]), Model::Hardware);
    let measurements =
        parse_measurements(&format!("{CSV_HEADER}flattree,8,8,1e-5\n"), "collective=bcast nodes=2 map=cyclic");
    let (basis, mut warnings) = (CorrectionBasis::Simulation, Vec::new());
    assert!(Correction::from_measurements(&cluster, &measurements, None, basis, &mut warnings).unwrap().is_empty());
    assert_warning(&warnings, "skipped 1 measured cell(s) whose `map` differs");
}
