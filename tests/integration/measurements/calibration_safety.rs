//! Calibration does not make a model worse: it keeps latency and capacity apart, changes only measured figures, and
//! rejects a fit whose error rises.

use std::fs;

use coll_tune::{
    algorithms::Collective,
    platform::{Cluster, Model},
};
use itertools::Itertools;

use super::{
    assert_warning,
    calibration::{calibrate_platform, calibrate_with_warnings, list_sizes, simulate_one_way},
    format_flat_platform, parse_cluster, read_fault_input, simulate_seconds,
};
use crate::support::{coll_tune, external_data_path, project_path};

/// A fat tree of 100 Gb/s with 64 cores per node.
fn format_fat_tree() -> String {
    let topology = r#"topology="FAT_TREE" topo_parameters="2;16,2;1,16;1,1""#;
    format_flat_platform(&format!(r#"core="64" bw="12.5GBps" lat="500ns" {topology}"#), &[])
}

/// Returns a CSV with one row of `pattern` for each of `sizes`.
fn format_csv(pattern: &str, sizes: impl IntoIterator<Item = u64>, compute_seconds: impl Fn(u64) -> f64) -> String {
    let mut rows = sizes.into_iter().map(|bytes| format!("{pattern},{bytes},{}\n", compute_seconds(bytes)));
    format!("collective,bytes,seconds\n{}", rows.join(""))
}

/// Returns a one-way time that grows by 1 ns/B up to 256 B, by 0.4 ns/B up to 16 KiB, and then by 0.08 ns/B.
fn compute_steep_seconds(bytes: u64) -> f64 {
    1e-6 + 0.6e-9 * bytes.min(256) as f64 + 0.32e-9 * bytes.min(16 << 10) as f64 + 0.08e-9 * bytes as f64
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual / expected - 1.0).abs() < tolerance, "expected {expected}, got {actual}");
}

#[track_caller]
fn assert_short_messages_have_link_capacity(fitted: &Cluster) {
    let factors = &fitted.constants().bandwidth_factor;
    for wire_bytes in [16, 100, 256, 1024] {
        assert!(factors.evaluate(wire_bytes) > 0.9 * factors.evaluate(u64::MAX), "{factors:?}");
    }
    let [smaller, larger] =
        [240, 256].map(|bytes| simulate_seconds(fitted, Collective::Alltoall, "basic_linear", 128, bytes));
    assert_close(smaller, larger, 0.1);
}

#[test]
fn steep_ping_pong_does_not_lower_link_capacity() {
    let ping_pong = format_csv("pingpong", list_sizes(), compute_steep_seconds);
    let stream =
        format_csv("stream", list_sizes(), |bytes| f64::max(0.15e-6 + 0.06e-9 * bytes as f64, 0.08e-9 * bytes as f64));
    for text in [format!("{ping_pong}{}", stream.split_once('\n').unwrap().1), ping_pong] {
        let calibration = calibrate_platform(&format_fat_tree(), &text);
        assert_short_messages_have_link_capacity(&calibration.cluster);
        for summary in calibration.summarize_errors() {
            assert!(summary.fitted_worst_error < 0.15 && summary.base_worst_error > 0.25, "{summary:?}");
        }
        // These sizes lie between the measured ones, in the range where the latency is written in steps.
        for bytes in (300..16 << 10).step_by(700) {
            assert_close(simulate_one_way(&calibration.cluster, bytes), compute_steep_seconds(bytes), 0.2);
        }
    }
}

#[test]
#[ignore = "needs COLL_TUNE_EXTERNAL_DATA"]
fn external_data_latency_and_bandwidth_are_both_within_6_percent() {
    let text = ["latency", "bw"]
        .map(|name| fs::read_to_string(external_data_path(&format!("measured/samples/osu_{name}-5.6.3.txt"))).unwrap());
    let calibration = calibrate_platform(&format_fat_tree(), &text.concat());
    assert_short_messages_have_link_capacity(&calibration.cluster);
    let summaries = calibration.summarize_errors();
    assert!(summaries.len() == 2 && summaries.iter().all(|summary| summary.fitted_worst_error < 0.06), "{summaries:?}");
}

#[test]
fn summary_reports_worst_error_of_outlier() {
    let directory = tempfile::tempdir().unwrap();
    let text = format_csv("pingpong", list_sizes(), |bytes| {
        (2e-6 + 1e-9 * bytes as f64) * if bytes == 16 { 3.0 } else { 1.0 }
    });
    fs::write(directory.path().join("times.csv"), text).unwrap();
    let mut command = coll_tune();
    command.current_dir(directory.path()).args(["calibrate", "--out", "fitted.xml", "times.csv", "--platform"]);
    let output = command.arg(project_path("tests/data/faults/two-nodes.xml")).assert().success();
    let stdout = String::from_utf8_lossy(&output.get_output().stdout);
    let (_, summary) = stdout.split_once("fitted worst").expect(&stdout);
    let percentages = summary.split_whitespace().filter_map(|word| word.strip_suffix('%')?.parse::<f64>().ok());
    let [_, fitted_median, _, fitted_worst] = percentages.collect_array().expect(summary);
    assert!(fitted_median < 2.0, "{summary}");
    assert_close(fitted_worst, 200.0, 0.05);
}

/// Returns the base platform `two-nodes.xml`, and that platform calibrated to `text`.
fn calibrate_two_nodes(text: &str) -> [Cluster; 2] {
    let base_xml = read_fault_input("two-nodes.xml");
    [parse_cluster(&base_xml, Model::Hardware), calibrate_platform(&base_xml, text).cluster]
}

#[test]
fn bulk_measurements_keep_base_latency_and_thresholds() {
    for text in [
        read_fault_input("one-large-pingpong.csv"),
        format_csv("pingpong", [1 << 20, 4 << 20, 16 << 20], |bytes| 2e-4 + 1.788e-9 * bytes as f64),
        format_csv("stream", list_sizes(), |bytes| 2e-6 + 1.788e-9 * bytes as f64),
        "collective,algorithm,ranks,bytes,seconds\nbcast,binomial_tree,2,33554432,0.06\n".to_owned(),
    ] {
        let [base, fitted] = calibrate_two_nodes(&text);
        assert_close(simulate_one_way(&fitted, 8), simulate_one_way(&base, 8), 0.005);
        assert_close(simulate_one_way(&fitted, 32 << 20), 0.06, 0.1);
        assert_eq!(fitted.constants().detached_threshold, base.constants().detached_threshold, "{text}");
    }
}

#[test]
fn short_measurements_keep_base_bandwidth() {
    for text in [
        format_csv("pingpong", [8], |_| 5e-6),
        format_csv("pingpong", list_sizes().take(11), |bytes| 100e-6 + 5e-9 * bytes as f64),
        "collective,algorithm,ranks,bytes,seconds\nbcast,binomial_tree,2,8,0.0001\n".to_owned(),
    ] {
        let [base, fitted] = calibrate_two_nodes(&text);
        assert!((simulate_one_way(&fitted, 8) / simulate_one_way(&base, 8) - 1.0).abs() > 0.3, "{text}");
        assert_close(simulate_one_way(&fitted, 1 << 30), simulate_one_way(&base, 1 << 30), 0.005);
    }
}

#[test]
fn two_distant_sizes_keep_base_rendezvous_handshake() {
    let [base, fitted] = calibrate_two_nodes("collective,bytes,seconds\npingpong,8,25e-6\npingpong,33554432,0.06\n");
    assert_close(simulate_one_way(&fitted, 8), 25e-6, 0.01);
    assert_close(simulate_one_way(&fitted, 32 << 20), 0.06, 0.01);
    assert_eq!(fitted.constants().detached_threshold, base.constants().detached_threshold);
    assert!(simulate_one_way(&fitted, 8192) > 2.0 * simulate_one_way(&fitted, 8191));
}

#[test]
fn fit_that_raises_error_keeps_base_values() {
    // A fit is written with four digits, so it cannot reproduce this latency.
    let base_xml = read_fault_input("two-nodes.xml").replace("25us", "25.4321us");
    let base = parse_cluster(&base_xml, Model::Hardware);
    let format_rows = |prefix: &str, factor: f64| {
        list_sizes().map(|bytes| format!("{prefix},2,{bytes},{}\n", factor * simulate_one_way(&base, bytes))).join("")
    };
    // The base matches the first input exactly. In the second it matches the broadcasts, and not the ping-pong.
    for (rows, expected_increase) in [
        (format_rows("pingpong,", 1.0), "the mean error"),
        (
            format_rows("pingpong,", 3.0) + &format_rows("bcast,binomial_tree", 1.0),
            "the median error of the collectives",
        ),
    ] {
        let (text, mut warnings) = (format!("collective,algorithm,ranks,bytes,seconds\n{rows}"), Vec::new());
        let calibration = calibrate_with_warnings(&base_xml, &text, &mut warnings);
        assert_warning(
            &warnings,
            &format!("kept the base platform's values, because the fit raises {expected_increase}"),
        );
        assert!(calibration.platform_xml.ends_with(&base_xml[base_xml.find("<platform").unwrap()..]));
        assert!(calibration.summarize_errors().iter().all(|summary| summary.fitted_error == summary.base_error));
    }
}
