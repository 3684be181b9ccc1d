//! Measurements: reading them, and calibrating, tuning and validating with them.

mod benchmarks;
mod calibration;
mod calibration_safety;
mod corrections;
mod csv;
mod machines;
mod multi_pair;
mod testbed;
mod validation;

use std::{fs, num::NonZeroU32, sync::Arc};

use coll_tune::{
    algorithms::{Choice, Collective},
    measurements::{Measurements, Pattern, ReadError, Setup},
    platform::{Cluster, Model, Placement, Platform},
    simulator::{Run, Simulator},
};
use itertools::Itertools;

use crate::support::project_path;

/// The link attributes of a 100 Gb/s network.
const FAST_NETWORK: &str = r#"bw="12.5GBps" lat="600ns""#;

/// Parses a platform, and places one rank on each core.
fn parse_cluster(platform_xml: &str, model: Model) -> Cluster {
    let platform =
        Platform::parse(platform_xml, "platform.xml", &[]).unwrap_or_else(|error| panic!("{error}\n{platform_xml}"));
    let placement = Placement::filling(&platform).unwrap();
    Cluster::new(Arc::new(platform), placement, model).unwrap()
}

/// Returns the XML of a flat cluster of 32 nodes with `attributes`, and with `settings` in its `<config>`.
fn format_flat_platform(attributes: &str, settings: &[(&str, &str)]) -> String {
    let props = settings.iter().map(|(key, value)| format!(r#"<prop id="{key}" value="{value}"/>"#)).join("");
    format!(
        r#"<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config>{props}</config>
  <cluster id="c" prefix="n" suffix="" radical="0-31" speed="1Gf" {attributes}/>
</platform>"#
    )
}

fn simulate_seconds(cluster: &Cluster, collective: Collective, algorithm: &str, ranks: u32, bytes: u64) -> f64 {
    let (choice, mut simulator) = (Choice::parse(collective, algorithm).unwrap(), Simulator::new(cluster));
    let call = simulator.call(ranks, bytes);
    simulator.time(&Run::new(choice, call, &choice)).unwrap()
}

fn read_fault_input(file_name: &str) -> String {
    fs::read_to_string(project_path(&format!("tests/data/faults/{file_name}"))).unwrap()
}

/// Parses `text` as the file `times`. `settings` are `key=value` pairs separated by spaces.
fn try_parse_measurements(text: &str, settings: &str) -> Result<Measurements, ReadError> {
    let mut setup = Setup::default();
    setup.apply_settings(settings.split_whitespace()).unwrap();
    Measurements::parse(text, "times", &setup)
}

#[track_caller]
fn parse_measurements(text: &str, settings: &str) -> Measurements {
    try_parse_measurements(text, settings).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
fn assert_rejected(text: &str, settings: &str, expected_error: &str) {
    let error = try_parse_measurements(text, settings).expect_err(text).to_string();
    assert!(error.contains(expected_error), "expected `{expected_error}` in `{error}` for\n{text}");
}

#[track_caller]
fn assert_warning(warnings: &[String], expected_warning: &str) {
    let is_present = warnings.iter().any(|warning| warning.contains(expected_warning));
    assert!(is_present, "expected `{expected_warning}` in {warnings:#?}");
}

/// Returns the pattern, the ranks (0 if unknown), the bytes and the nanoseconds of each time.
fn list_timings(measurements: &Measurements) -> Vec<(Pattern, u32, u64, u64)> {
    let timings = measurements.timings.iter().map(|timing| {
        let ranks = timing.setup.ranks.map_or(0, NonZeroU32::get);
        (timing.pattern, ranks, timing.bytes, (timing.seconds * 1e9).round() as u64)
    });
    timings.collect()
}
