//! Equivalent spellings of a platform file, units, and the constants that settings produce.

use std::{fs, sync::Arc};

use coll_tune::platform::{Cluster, Constants, Model, Placement, Platform, quantity};

use super::{build_cluster_element, build_platform_xml, try_load_cluster};
use crate::support::coll_tune;

const MODERN_XML: &str = r#"<?xml version="1.0"?>
<platform version="4.1">
  <config>
    <prop id="network/bandwidth-factor" value="0:0.5;1000:0.9"/>
    <prop id="smpi/async-small-thresh" value="4096"/>
  </config>
  <zone id="été" routing="Full">
    <cluster id="a" prefix="a" suffix="" radical="0-1" speed="1Gf" bw="1GBps" lat="1us" sharing_policy="SPLITDUPLEX"/>
    <cluster id="b" prefix="né" suffix="" radical="0-1" speed="1Gf" bw="1GBps" lat="1us" router_id="gate"/>
    <link id="l" bandwidth="2GBps" latency="5us"/>
    <zoneRoute src="a" dst="b" gw_src="aa_router" gw_dst="gate"><link_ctn id="l"/></zoneRoute>
  </zone>
</platform>
"#;
const HOSTFILE: &str = "a0:2\nné1\n";

fn compute_file_fingerprint(xml: &[u8], hostfile: &[u8]) -> [u8; 32] {
    let directory = tempfile::tempdir().unwrap();
    let [xml, hostfile] = [("p.xml", xml), ("hosts", hostfile)].map(|(name, bytes)| {
        let path = directory.path().join(name);
        fs::write(&path, bytes).map(|()| path).unwrap()
    });
    let platform = Arc::new(Platform::load(&xml, &[]).unwrap_or_else(|error| panic!("{error}")));
    let placement = Placement::load(&hostfile, &platform).unwrap_or_else(|error| panic!("{error}"));
    Cluster::new(platform, placement, Model::Smpi).unwrap().compute_fingerprint()
}

fn compute_edited_fingerprint(changes: &[(&str, &str)]) -> [u8; 32] {
    let xml = changes.iter().fold(MODERN_XML.to_owned(), |xml, (from, to)| xml.replace(from, to));
    compute_file_fingerprint(xml.as_bytes(), HOSTFILE.as_bytes())
}

#[test]
fn version_3_spellings_give_the_same_fingerprint() {
    let old = [
        ("4.1", "3"),
        ("zoneRoute", "ASroute"),
        ("zone", "AS"),
        ("speed", "power"),
        ("SPLITDUPLEX", "FULLDUPLEX"),
        ("network/bandwidth-factor", "smpi/bw_factor"),
        ("async-small-thresh", "async_small_thres"),
        (
            "<config>",
            r#"<config id="General"><prop id="smpi/running_power" value="1"/><prop id="cpu/optim" value="TI"/>"#,
        ),
    ];
    assert_eq!(compute_edited_fingerprint(&old), compute_edited_fingerprint(&[]));
    for change in [("5us", "6us"), ("4096", "4097"), ("SPLITDUPLEX", "SHARED")] {
        assert_ne!(compute_edited_fingerprint(&[change]), compute_edited_fingerprint(&[]));
    }
}

#[test]
fn encodings_line_ends_and_whitespace_give_the_same_fingerprint() {
    let encoders: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            format!(
                "\n \t{}",
                text.replace('\n', " \u{a0}\n\n").replacen("?> \u{a0}", "?>", 1).replace("m> \u{a0}", "m>")
            )
            .into()
        },
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for encode in encoders {
        assert_eq!(compute_file_fingerprint(&encode(MODERN_XML), &encode(HOSTFILE)), compute_edited_fingerprint(&[]));
    }
    assert_eq!(
        compute_edited_fingerprint(&[("<link ", "<!-- câble --><link "), ("\"5us\"", "' 5us '")]),
        compute_edited_fingerprint(&[])
    );
    assert_eq!(
        compute_edited_fingerprint(&[
            ("?>", "?><!DOCTYPE platform [<!ENTITY one '1GBps'>]>"),
            ("\"1GBps\"", "'&one;'")
        ]),
        compute_edited_fingerprint(&[])
    );
}

#[test]
fn units_are_converted_to_bytes_and_seconds() {
    let rates = [
        ("8", 8.0),
        ("8bps", 1.0),
        ("1.5kBps", 1500.0),
        ("1KiBps", 1024.0),
        ("1E2Gbps", 12.5e9),
        ("1EBps", 1e18),
        ("2 Mibps", 262_144.0),
    ];
    for (text, rate) in rates {
        assert_eq!(quantity::parse_bandwidth(text), Ok(rate), "{text}");
    }
    for (text, time) in [("2", 2.0), ("2.ms", 2e-3), (".5us", 5e-7), ("1ps", 1e-12), ("2m", 120.0), ("1w", 604_800.0)] {
        assert_eq!(quantity::parse_seconds(text), Ok(time), "{text}");
    }
}

fn load_constants(properties_in_file: &[(&str, &str)], settings: &str, model: Model) -> Constants {
    let properties: String =
        properties_in_file.iter().map(|(key, value)| format!("<prop id='{key}' value='{value}'/>")).collect();
    let xml = build_platform_xml(&format!("<config>{properties}</config>{}", build_cluster_element("0", "")));
    try_load_cluster(&xml, None, settings, model).unwrap().constants().clone()
}

#[test]
fn last_command_line_setting_overrides_first_file_setting() {
    let properties_in_file = [("network/weight-S", "1"), ("network/weight_S", "2")];
    assert_eq!(load_constants(&properties_in_file, "", Model::Smpi).weight_s, 1.0);
    assert_eq!(
        load_constants(&properties_in_file, "network/weight-S:3 network/optim:Full,network/weight-S:4", Model::Smpi)
            .weight_s,
        4.0
    );
}

#[test]
fn table_entry_applies_strictly_above_its_size() {
    let factor = |model| load_constants(&[("smpi/lat-factor", "4e+05:3;100:2")], "", model).latency_factor;
    assert_eq!([100, 101, 400_000, 400_001].map(|size| factor(Model::Hardware).evaluate(size)), [1.0, 2.0, 2.0, 3.0]);
    assert_eq!([4, 5, 101].map(|size| factor(Model::Smpi).evaluate(size)), [1.0, 3.0, 2.0]);
}

#[test]
fn overhead_for_size_0_covers_empty_messages_only_in_hardware_model() {
    let cost = |model| load_constants(&[("smpi/os", "0:1e-6:1e-9")], "", model).overheads.send.evaluate(0).evaluate(0);
    assert_eq!(Model::ALL.map(cost), [0.0, 1e-6]);
}

#[test]
fn hardware_costs_change_at_the_configured_protocol_threshold() {
    for key in ["smpi/async-small-thresh", "smpi/send-is-detached-thresh"] {
        let constants = load_constants(&[(key, "1000")], "", Model::Hardware);
        assert_eq!((constants.eager_threshold, constants.detached_threshold), (1000, 1000));
        assert_eq!(constants.latency_factor.breakpoints().collect::<Vec<_>>(), [1016]);
        assert!(constants.overheads.send.evaluate(0).evaluate(0) > 0.0);
    }
}

#[test]
fn attributes_without_a_separating_space_give_the_time_of_simgrid() {
    const SIMGRID_SECONDS: f64 = 1.010_438_127_3e-5;
    let arguments = "simulate --platform tests/data/faults/no-space.xml --model smpi --format csv \
                     --collective bcast --algorithm binomial_tree --ranks 2 --bytes 8";
    let assertion = coll_tune().args(arguments.split(' ')).assert().success();
    let csv = String::from_utf8_lossy(&assertion.get_output().stdout);
    let seconds: f64 = csv.lines().nth(1).unwrap().split(',').nth(4).unwrap().parse().unwrap();
    assert!((seconds / SIMGRID_SECONDS - 1.0).abs() < 1e-9, "{csv}");
}
