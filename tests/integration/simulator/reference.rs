//! `simulate --model smpi` against the times of SimGrid 4.1.

use std::{collections::BTreeMap, path::Path};

use itertools::Itertools;
use serde::Deserialize;

use crate::support::{SAMPLES, coll_tune, external_data_path, project_path};

#[derive(Deserialize)]
struct Row {
    collective: String,
    algorithm: String,
    ranks: u32,
    bytes: u64,
    seconds: Option<f64>,
    status: String,
}

fn parse_rows(csv: &[u8]) -> Vec<Row> {
    csv::Reader::from_reader(csv).deserialize().try_collect().unwrap()
}

/// Returns the SimGrid defect that invalidates a row's time although its result was correct.
fn find_simgrid_defect(row: &Row) -> Option<&'static str> {
    let fewer_elements_than_groups = row.algorithm == "smp_rsag_lr" && row.bytes == 4;
    fewer_elements_than_groups
        .then_some("every step sends the whole vector, which gives the correct sum for two groups")
}

/// Returns the simulated times by (algorithm, ranks, bytes), for all combinations in `expected_rows`.
fn simulate_rows(platform: &str, collective: &str, expected_rows: &[Row]) -> BTreeMap<(String, u32, u64), Option<f64>> {
    let mut command = coll_tune();
    command.args(["simulate", "--model", "smpi", "--format", "csv", "--collective", collective]);
    command.args(["--platform", &format!("platforms/{platform}.xml")]);
    command.args(["--hostfile", &format!("platforms/{platform}.hosts")]);
    command.args(["--algorithm", &expected_rows.iter().map(|row| &row.algorithm).unique().join(",")]);
    command.args(["--ranks", &expected_rows.iter().map(|row| row.ranks).unique().join(",")]);
    command.args(["--bytes", &expected_rows.iter().map(|row| row.bytes).unique().join(",")]);
    let simulated = parse_rows(&command.assert().success().get_output().stdout);
    simulated.into_iter().map(|row| ((row.algorithm, row.ranks, row.bytes), row.seconds)).collect()
}

/// Asserts that 99% of the times in `directory` are matched within 1e-6, and all within 1%.
fn assert_matches_reference(directory: &Path) {
    let mut errors = Vec::new();
    for platform in SAMPLES {
        let rows = parse_rows(&std::fs::read(directory.join(format!("{platform}.csv"))).unwrap());
        let valid_rows = rows.into_iter().filter(|row| row.status == "ok" && find_simgrid_defect(row).is_none());
        for (collective, expected_rows) in valid_rows.into_group_map_by(|row| row.collective.clone()) {
            let simulated = simulate_rows(platform, &collective, &expected_rows);
            for Row { algorithm, ranks, bytes, seconds, .. } in expected_rows {
                let (actual, expected) = (simulated[&(algorithm.clone(), ranks, bytes)], seconds.unwrap());
                let error = actual.map_or(f64::INFINITY, |actual| (actual - expected).abs() / expected.max(1e-12));
                errors.push((
                    error,
                    format!("{platform} {collective} {algorithm} {ranks} {bytes}: got {actual:?}, expected {expected}"),
                ));
            }
        }
    }
    let inexact = errors.iter().filter(|(error, _)| *error > 1e-6).sorted_by_key(|(_, cell)| cell).collect_vec();
    let report = inexact.iter().map(|(error, cell)| format!("{cell} ({error:.1e})")).join("\n");
    println!("{} of {} cells differ by more than 1e-6\n{report}", inexact.len(), errors.len());
    assert!(errors.len() > 2000);
    assert!(inexact.len() * 100 <= errors.len(), "more than 1% of the cells are inexact");
    assert!(inexact.iter().all(|(error, _)| *error <= 0.01), "a cell is off by more than 1%");
}

#[test]
fn times_match_a_fifth_of_the_simgrid_reference() {
    assert_matches_reference(&project_path("tests/data/reference"));
}

#[test]
#[ignore = "needs COLL_TUNE_EXTERNAL_DATA"]
fn times_match_the_whole_simgrid_reference_in_external_data() {
    assert_matches_reference(&external_data_path("reference"));
}
