//! `validate`, through the library and through the command line.

use std::fs;

use coll_tune::{
    algorithms::Collective,
    platform::Model,
    scoring::validation::{ValidationOptions, validate},
};
use itertools::Itertools;

use super::{
    FAST_NETWORK, assert_warning, format_flat_platform, parse_cluster, parse_measurements, read_fault_input,
    simulate_seconds,
};
use crate::support::coll_tune;

/// The simulator chooses `flattree` in both cells. That is the best in one, and loses 44% in the other.
const BCAST_TIMES: &str = "collective,algorithm,ranks,bytes,seconds\nbcast,flattree,32,64,1e-5\nbcast,NTSL,32,64,4e-5\n\
    bcast,flattree,31,64,1.44e-5\nbcast,NTSL,31,64,1e-5\nbcast,no_such_algorithm,31,64,1\n";

/// Runs `coll-tune validate` with `measurements` in the file `times`, and returns its standard output.
fn run_validate(measurements: &str, arguments: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("platform.xml"), format_flat_platform(FAST_NETWORK, &[])).unwrap();
    fs::write(directory.path().join("times"), measurements).unwrap();
    let mut command = coll_tune();
    command.current_dir(directory.path()).args(["validate", "--platform", "platform.xml"]).args(arguments.split(' '));
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

#[test]
fn summary_matches_hand_derived_losses() {
    let cluster = parse_cluster(&format_flat_platform(FAST_NETWORK, &[]), Model::Hardware);
    let simulate_bcast = |algorithm| simulate_seconds(&cluster, Collective::Bcast, algorithm, 32, 64);
    assert!(simulate_bcast("flattree") < 0.5 * simulate_bcast("NTSL"));

    // On 2 ranks both gathers send one message, so the library's own selection is kept, and loses 100%.
    let other_rows = "gather,,2,8,2e-6\ngather,ompi_basic_linear,2,8,1e-6\nbcast,NTSL,4,8,1e-6\npingpong,,2,8,1e-6\n";
    let measurements = parse_measurements(&format!("{BCAST_TIMES}{other_rows}"), "");
    let validation = validate(&cluster, &measurements, &ValidationOptions::default()).unwrap();
    let summary = validation.summarize().unwrap();
    let get_accuracy = |collective| summary.by_collective.iter().find(|entry| entry.0 == collective).unwrap().1;
    let (bcast, gather) = (get_accuracy(Collective::Bcast), get_accuracy(Collective::Gather));
    let is_close = |actual: f64, expected: f64| (actual - expected).abs() < 1e-9;
    // sqrt(1 * 1.44) = 1.2
    assert!(is_close(bcast.mean_loss, 0.2) && is_close(bcast.max_loss, 0.44), "{bcast:?}");
    assert_eq!((bcast.cell_count, bcast.default_loss, bcast.concordant_pair_fraction), (2, None, Some(0.5)));
    assert!(is_close(gather.mean_loss, 1.0) && is_close(gather.default_loss.unwrap(), 1.0), "{gather:?}");
    assert!(is_close(summary.overall.mean_loss, 2.88f64.cbrt() - 1.0), "{summary:?}");

    assert_warning(&validation.warnings, "no_such_algorithm");
    assert_warning(&validation.warnings, "skipped 1 cell(s) in which only one algorithm was measured");
    assert_warning(&validation.warnings, "skipped 1 point-to-point time(s)");
}

#[test]
fn cell_beyond_effort_limit_is_validated_with_all_algorithms() {
    let cluster = parse_cluster(&format_flat_platform(FAST_NETWORK, &[]), Model::Hardware);
    let text = "algorithm,bytes,seconds\nNTSB:segment=1024,8MiB,1\nNTSL:segment=1024,8MiB,2\n";
    let options = ValidationOptions { max_effort: 1000, ..ValidationOptions::default() };
    let validation = validate(&cluster, &parse_measurements(text, "collective=bcast ranks=32"), &options).unwrap();
    let predictions = &validation.results[0].predictions;
    assert_eq!((predictions.len(), validation.warnings.len()), (2, 0));
    assert_eq!(validation.summarize().unwrap().overall.estimated_cell_count, 1);
    for prediction in predictions {
        let exact_seconds = simulate_seconds(&cluster, Collective::Bcast, &prediction.measured.algorithm, 32, 8 << 20);
        assert!((prediction.predicted_seconds / exact_seconds - 1.0).abs() < 0.1, "{prediction:?}, {exact_seconds}");
    }
}

#[test]
fn cell_beyond_segment_limit_is_skipped_with_warning() {
    let cluster = parse_cluster(&format_flat_platform(FAST_NETWORK, &[]), Model::Hardware);
    let text = "algorithm,bytes,seconds\nNTSB:segment=1,1TiB,100\nNTSB:segment=2,1TiB,100\n";
    let measurements = parse_measurements(text, "collective=bcast ranks=8");
    let validation = validate(&cluster, &measurements, &ValidationOptions::default()).unwrap();
    assert_eq!(validation.summarize(), None);
    assert_warning(&validation.warnings, "skipped bcast of 1 TiB on 8 ranks: an algorithm exceeds the simulator's");
}

#[test]
fn command_prints_summary_and_worst_cells() {
    let words = run_validate(BCAST_TIMES, "--measured times").split_whitespace().join(" ");
    assert!(words.contains("all 2 20.0% 44.0% 50.0%") && words.contains("on 31 ranks flattree NTSL 44.0%"), "{words}");
}

#[test]
fn command_validates_tuning_script_table() {
    let arguments = "--measured times,collective=gather --target openmpi --library-version 4.1 --format csv";
    let output = run_validate(&read_fault_input("tuning-script-table.out"), arguments);
    let best_algorithms = output.lines().skip(1).map(|row| row.split(',').nth(6).unwrap()).collect_vec();
    assert_eq!(best_algorithms, ["basic_linear"; 2]);
}

#[test]
fn csv_output_does_not_start_a_field_with_a_formula() {
    let text = "run,algorithm,ranks,bytes,us\n@run,flattree,4,8,2.5\n@run,=SUM(1+1),4,8,1.5\n";
    let output = run_validate(text, "--measured times,collective=bcast --format csv");
    assert!(output.contains("=SUM(1+1)") && output.contains("@run"), "{output}");
    assert!(output.split([',', '\n']).all(|field| !field.trim_start_matches('"').starts_with(['=', '@'])), "{output}");
}
