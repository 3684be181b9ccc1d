//! `osu_mbw_mr`: reading its output, and calibrating the limits of a node with it.

use std::num::NonZeroU32;

use coll_tune::{calibration::Calibration, measurements::Pattern};
use itertools::Itertools;

use super::{
    FAST_NETWORK, assert_rejected, assert_warning,
    calibration::{calibrate_platform, calibrate_with_warnings, list_sizes, simulate_one_way},
    format_flat_platform, list_timings, parse_measurements,
};

/// Returns the output of `osu_mbw_mr`. `compute_seconds` gives the time per message of all pairs together.
fn format_streams(pair_count: u32, compute_seconds: impl Fn(f64) -> f64) -> String {
    let mut rows = list_sizes().map(|bytes| {
        let rate = compute_seconds(bytes as f64).recip();
        format!("{bytes} {:.2} {rate:.2}\n", bytes as f64 * rate / 1e6)
    });
    format!(
        "# OSU MPI Multiple Bandwidth / Message Rate Test v7.4\n# [ pairs: {pair_count} ] [ window size: 64 ]\n\
         # Datatype: MPI_CHAR.\n# Size                  MB/s        Messages/s\n{}",
        rows.join("")
    )
}

/// Returns the output of `osu_latency` for 1.5 us and 10 GB/s, with copies up to 8 KiB and a handshake from there.
fn format_ping_pong() -> String {
    let compute_microseconds = |bytes: f64| if bytes < 8192.0 { 1.5 + 3e-4 * bytes } else { 5.0 + 1e-4 * bytes };
    let mut rows = list_sizes().map(|bytes| format!("{bytes} {:.2}\n", compute_microseconds(bytes as f64)));
    format!("# OSU MPI Latency Test v7.4\n# Size Latency (us)\n{}", rows.join(""))
}

/// Returns the stream of one pair on the network of [`format_ping_pong`].
fn format_single_stream() -> String {
    format_streams(1, |bytes| 0.2e-6 + 1e-10 * bytes)
}

fn format_base_platform() -> String {
    format_flat_platform(&format!(r#"core="16" {FAST_NETWORK}"#), &[])
}

#[track_caller]
fn assert_fitted(calibration: &Calibration, benchmark: &str, max_worst_error: f64) {
    let summaries = calibration.summarize_errors();
    let summary = summaries.iter().find(|summary| summary.benchmark == benchmark).expect(benchmark);
    assert!(summary.fitted_worst_error < max_worst_error && summary.base_worst_error > 0.5, "{summaries:#?}");
}

#[test]
fn placement_keys_determine_pairs_and_rate_per_node() {
    let text = format_streams(8, |_| 50e-9);
    for (settings, expected_pair_count, expected_nanoseconds, is_within_node) in [
        ("", 8, 50, false),
        ("nodes=2", 8, 50, false),
        ("nodes=1", 8, 50, true),
        ("nodes=4", 4, 100, false),
        ("ranks_per_node=8", 8, 50, false),
        ("ranks=32 nodes=2", 8, 50, true),
    ] {
        let measurements = parse_measurements(&text, settings);
        let expected = (Pattern::Stream, 2 * expected_pair_count, 1, expected_nanoseconds);
        assert_eq!(list_timings(&measurements)[0], expected, "{settings}");
        let setup = &measurements.timings[0].setup;
        assert_eq!(setup.pair_count, NonZeroU32::new(expected_pair_count), "{settings}");
        assert_eq!(setup.is_pair_within_node(), is_within_node, "{settings}");
    }
}

#[test]
fn unsupported_placement_or_window_is_skipped() {
    let text = format_streams(8, |_| 50e-9);
    assert_rejected(&text, "nodes=3", "neither on one node nor on separate nodes");
    assert_rejected(&text, "nodes=2 map=cyclic", "neither on one node nor on separate nodes");
    assert_rejected(&text.replace("size: 64", "size: varied"), "", "window size");
    assert_rejected(&text.replace("size: 64", "size: 1"), "", "window size");
    assert_rejected(&text.replace("pairs: 8", "pairs: 4000000000"), "", "skipped the table");
    assert_rejected(&text.replace("[ pairs: 8 ]", ""), "", "no line `# [ pairs");
}

#[test]
fn streams_between_nodes_determine_message_rate_of_node() {
    // 16 independent ranks would send a message every 12.5 ns, but the node sends one every 50 ns. As in LogGP,
    // the time per byte adds to that gap.
    let streams = format_streams(16, |bytes| 50e-9 + 1e-10 * bytes);
    let calibration =
        calibrate_platform(&format_base_platform(), &[format_ping_pong(), format_single_stream(), streams].concat());
    assert_fitted(&calibration, "stream of 16 pairs between nodes", 0.2);
    assert!((simulate_one_way(&calibration.cluster, 8) / 1.5e-6 - 1.0).abs() < 0.03);
    // The envelope and the acknowledgements account for part of the gap.
    let message_rate = calibration.cluster.constants().node.message_rate;
    assert!((message_rate / 20e6 - 1.0).abs() < 0.25, "{message_rate}");
}

#[test]
fn unsaturated_message_rate_does_not_lower_link_capacity() {
    let streams = format_streams(4, |bytes| f64::max(50e-9 + 0.25e-10 * bytes, 1e-10 * bytes));
    let text = [format_ping_pong(), format_single_stream(), streams].concat();
    let fitted = calibrate_platform(&format_base_platform(), &text).cluster;
    let factors = &fitted.constants().bandwidth_factor;
    assert!(factors.evaluate(24) > 0.9 * factors.evaluate(u64::MAX), "{factors:?}");
}

#[test]
fn streams_between_nodes_determine_bandwidth_of_node_unless_one_pair_does() {
    let text =
        format_ping_pong() + &format_streams(16, |bytes| f64::max((0.2e-6 + 1e-10 * bytes) / 16.0, 0.25e-10 * bytes));
    let calibration = calibrate_platform(&format_base_platform(), &text);
    assert_fitted(&calibration, "stream of 16 pairs between nodes", 0.3);
    assert!((simulate_one_way(&calibration.cluster, 1 << 20) / 109.9e-6 - 1.0).abs() < 0.03);

    let mut warnings = Vec::new();
    calibrate_with_warnings(&format_base_platform(), &(text + &format_single_stream()), &mut warnings);
    assert_warning(&warnings, "its bandwidth is 4.0 times that of one pair");
}

#[test]
fn streams_within_node_determine_bandwidth_of_memory_or_between_sockets() {
    let calibrate_node = |pair_count: u32| {
        let compute_seconds = |bytes: f64| f64::max((160e-9 + 1e-10 * bytes) / f64::from(pair_count), bytes / 20e9);
        let text = format!("# coll-tune: nodes=1\n{}", format_streams(pair_count, compute_seconds));
        let base_xml = format_flat_platform(&format!(r#"core="{}" {FAST_NETWORK}"#, 2 * pair_count), &[]);
        let calibration = calibrate_platform(&base_xml, &text);
        assert_fitted(&calibration, &format!("stream of {pair_count} pairs within a node"), 0.3);
        calibration.cluster.constants().clone()
    };
    // 12 cores are one socket. Of 16 cores, each pair has one in each of two sockets.
    for bandwidth in [calibrate_node(6).memory_bandwidth.unwrap(), calibrate_node(8).node.socket_link.bandwidth] {
        assert!((bandwidth / 20e9 - 1.0).abs() < 0.15, "{bandwidth}");
    }
}
