//! Invalid platform files are rejected with the location and the cause.

use coll_tune::platform::Model;
use itertools::Itertools;

use super::{TWO_HOSTS, build_cluster_element, build_platform_xml, build_zone_element, try_load_cluster};
use crate::support::project_path;

fn get_load_error(xml: &str, hostfile: Option<&str>, settings: &str) -> String {
    try_load_cluster(xml, hostfile, settings, Model::Smpi)
        .err()
        .unwrap_or_else(|| panic!("accepted: {xml}"))
        .to_string()
}

/// Asserts that the error contains `expected_error` and points at the last occurrence of `expected_location` in the one-line `body`.
#[track_caller]
fn assert_rejected(body: &str, expected_location: &str, expected_error: &str) {
    let error = get_load_error(&build_platform_xml(body), None, "");
    let position = format!("p.xml:3:{}\n", body.rfind(expected_location).unwrap() + 1);
    assert!(
        error.contains(expected_error) && error.contains(&position) && error.contains('^'),
        "not at {position}{error}"
    );
}

fn build_two_host_zone(routing: &str, extra_members: &str) -> String {
    build_zone_element(routing, &format!("{TWO_HOSTS}{extra_members}"))
}

const ROUTE: &str = r#"<route src="a" dst="b"><link_ctn id="l"/></route>"#;

#[test]
fn error_quotes_and_underlines_the_attribute() {
    let error = get_load_error(&build_platform_xml(r#"<zone id="é" routing="Flyod"/>"#), None, "");
    let excerpt = "did you mean `Floyd`?\n --> p.xml:3:14\n  |\n3 | <zone id=\"é\" routing=\"Flyod\"/>\n  |              ^^^^^^^^^^^^^^^";
    assert!(error.ends_with(excerpt), "{error}");
}

#[test]
fn names_must_exist_and_be_unique() {
    assert_rejected(
        &build_two_host_zone("Full", &ROUTE.replace("\"l\"", "\"ll\"")),
        "id=\"ll",
        "no link named `ll`; did you mean `l`?",
    );
    assert_rejected(
        &build_two_host_zone("Full", &ROUTE.replace("\"b\"", "\"x\"")),
        "dst=",
        "no host, router or zone named `x`",
    );
    assert_rejected(
        &build_two_host_zone("Full", r#"<router id="a"/>"#),
        "id=\"a",
        "already a host, router or zone named `a`",
    );
    assert_rejected(
        &build_two_host_zone("Full", r#"<link id="l" bandwidth="1"/>"#),
        "id=\"l",
        "already a link named `l`",
    );
    assert_rejected(&build_cluster_element("0-3,2", ""), "radical", "named `n2`");
    assert_rejected(&build_two_host_zone("Full", &ROUTE.repeat(2)), "<route", "already have a route");
}

#[test]
fn invalid_values_are_rejected() {
    let with_bandwidth = |bandwidth: &str| build_cluster_element("0-1", "").replace("1GBps", bandwidth);
    assert_rejected(&with_bandwidth("0Bps"), "bw=", "above zero");
    assert_rejected(&with_bandwidth("-1GBps"), "bw=", "negative");
    assert_rejected(&with_bandwidth("1Gb/s"), "bw=", "unknown unit `Gb/s`");
    assert_rejected(&with_bandwidth("1,5GBps"), "bw=", "decimals with a point");
    assert_rejected(&with_bandwidth("1e999"), "bw=", "out of range");
    assert_rejected(&build_cluster_element("5-2", ""), "radical", "descending");
    assert_rejected(&build_cluster_element("0-1", r#"bb_lat="1us""#), "bb_lat", "needs a `bb_bw`");
    assert_rejected(
        &build_cluster_element("0-9", r#"topology="TORUS" topo_parameters="4,4""#),
        "radical",
        "needs 16 hosts",
    );
    assert_rejected(
        &build_cluster_element("0-9", r#"topology="FAT_TREE" topo_parameters="2;4;1;1""#),
        "topo_p",
        "one number per level",
    );
    assert_rejected(
        &build_cluster_element("0-9", r#"topology="DRAGONFLY" topo_parameters="3,1;1,1;2,1;1""#),
        "topo_p",
        "3 groups need",
    );
}

#[test]
fn misspelled_names_are_rejected_with_a_suggestion() {
    let build_config = |key, value| {
        format!(r#"<config><prop id="{key}" value="{value}"/></config>{}"#, build_cluster_element("0", ""))
    };
    assert_rejected(&build_cluster_element("0", r#"loopback_bandw="1""#), "loopback_b", "did you mean `loopback_bw`?");
    assert_rejected(&build_two_host_zone("Full", "<rout/>"), "<rout", "did you mean `route`?");
    assert_rejected(&build_two_host_zone("Full", r#"host id="c"/>"#), "host id", "unexpected text");
    assert_rejected(&build_config("smpi/bw-facter", "1"), "id=\"smpi", "did you mean `smpi/bw-factor`?");
    assert_rejected(&build_config("smpi/os", "0:1e-6:x"), "id=\"smpi", "expected a number, found `x`");
    assert_rejected(&build_config("network/model", "ns-3"), "id=\"net", "not `ns-3`");
    assert_rejected(&build_two_host_zone("Full", "<host id=c/>"), "c/>", "malformed XML");
    assert!(
        get_load_error(&build_platform_xml(&build_cluster_element("0", "")), None, "smpi/oss:0")
            .contains("--cfg: unknown setting `smpi/oss`")
    );
    assert!(
        get_load_error(&build_platform_xml(&build_cluster_element("0", "")), None, "smpi/async-small-thresh:70000")
            .contains("must not exceed")
    );
}

#[test]
fn coll_tune_properties_are_validated() {
    let build_property = |key, value| format!(r#"<prop id="coll-tune/{key}" value="{value}"/>"#);
    assert_rejected(
        &build_two_host_zone("Full", &build_property("copy-bandwith", "1")),
        "id=\"coll",
        "did you mean `coll-tune/copy-bandwidth`?",
    );
    assert_rejected(
        &build_two_host_zone("Full", &(build_property("copy-bandwidth", "1") + &build_property("copy-bandwidth", "2"))),
        "id=\"coll",
        "already 1",
    );
    assert_rejected(
        &format!("<config>{}</config>", build_property("copy-bandwidth", "1")),
        "id=\"coll",
        "SimGrid refuses",
    );
}

#[test]
fn placed_hosts_without_a_route_are_rejected() {
    assert_rejected(&build_two_host_zone("Full", ""), "id=\"z", "no route from `a` to `b`");
    assert_rejected(
        &build_two_host_zone("Floyd", &ROUTE.replace("dst", "symmetrical=\"NO\" dst")),
        "id=\"z",
        "no route from `b` to `a`",
    );
    let (inner, gateway) = (
        build_two_host_zone("Full", ROUTE).replace("</zone>", "<router id=\"r\"/></zone>"),
        "gw_src=\"r\" gw_dst=\"n0\"",
    );
    let joined = format!(
        r#"<zone id="top" routing="Full">{inner}{}<zoneRoute src="z" dst="c" {gateway}><link_ctn id="l"/></zoneRoute></zone>"#,
        build_cluster_element("0", "")
    );
    assert_rejected(&joined, "id=\"z\"", "no route from `a` to `n0` in `z`");
    assert_rejected(&joined.replace("gw_src=\"r\"", "gw_src=\"n0\""), "gw_src", "inside `z`");
}

#[test]
fn unsupported_features_on_a_used_route_are_rejected() {
    let link_with =
        |attribute: &str| build_two_host_zone("Full", ROUTE).replace("latency=", &format!("{attribute} latency="));
    assert_rejected(&build_two_host_zone("Vivaldi", ""), "routing", "Vivaldi");
    assert_rejected(&link_with(r#"sharing_policy="WIFI""#), "sharing", "Wi-Fi");
    assert_rejected(&link_with(r#"bandwidth_file="f""#), "bandwidth_file", "bandwidth trace");
    assert_rejected(
        &build_two_host_zone("Full", &format!(r#"{ROUTE}<trace_connect kind="LATENCY" trace="t" element="l"/>"#)),
        "<trace_c",
        "a trace",
    );
    let own_route =
        link_with(r#"state_file="f""#).replace(r#"<host id="b" speed="1f"/>"#, "").replace("\"b\"", "\"a\"");
    assert_rejected(&own_route, "state_file", "from `a` to `a` depends on a trace of failures");
    assert_rejected(&build_zone_element("Full", r#"<include file="other.xml"/>"#), "<include", "not read");
}

#[test]
fn input_above_a_limit_is_rejected_with_the_limit() {
    assert_rejected(&build_cluster_element("0-99999999999", ""), "radical", "limit of 2000000 hosts");
    assert_rejected(
        &build_cluster_element("0-3", r#"topology="FAT_TREE" topo_parameters="2;2,2;99999,99999;1,1""#),
        "topo_p",
        "limit of 100000000 links",
    );
    assert!(
        get_load_error(&build_platform_xml(&build_cluster_element("0-3", r#"core="4000000000""#)), None, "")
            .contains("limit of 50000000")
    );
    let nested: String = (0..5000).map(|depth| format!("<zone id='{depth}' routing='Full'>\n")).collect();
    assert!(
        get_load_error(&build_platform_xml(&(nested + &"</zone>".repeat(5000))), None, "")
            .contains("deeper than the limit")
    );
    let bomb = format!(
        "<!DOCTYPE platform [<!ENTITY x '{}'>]><platform version='{}'/>",
        "x".repeat(100_000),
        "&x;".repeat(10_000)
    );
    assert!(get_load_error(&bomb, None, "").contains("limit of 8 MiB"));
}

#[test]
fn external_entity_is_not_read() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("cluster.xml");
    std::fs::write(&path, build_cluster_element("0-1", "")).unwrap();
    let xml =
        format!("<!DOCTYPE platform [<!ENTITY x SYSTEM '{}'>]><platform version='4'>&x;</platform>", path.display());
    assert!(get_load_error(&xml, None, "").contains("malformed XML"));
}

#[test]
fn topologies_and_tables_above_a_limit_are_rejected_with_the_limit() {
    let ring = build_cluster_element("0-19999", r#"topology="TORUS" topo_parameters="20000""#);
    assert_rejected(&ring, "topo_p", "larger than the limit of 10000");
    let table = format!("smpi/os:{}", (0..10_001).map(|size| format!("{size}:1")).join(";"));
    let xml = build_platform_xml(&build_cluster_element("0", ""));
    assert!(get_load_error(&xml, None, &table).contains("limit of 10000 entries"));

    // Every member of a one-way ring is the root of a shortest-path tree with an entry for every member.
    let host_count = 22_500;
    let members = (0..host_count).map(|host| {
        let next_host = (host + 1) % host_count;
        format!(
            "<host id='{host}'/><route src='{host}' dst='{next_host}' symmetrical='NO'><link_ctn id='l'/></route>\n"
        )
    });
    let xml = build_platform_xml(&build_two_host_zone("Floyd", &String::from_iter(members)));
    assert!(get_load_error(&xml, None, "").contains("limit of 500000000 table entries"));
}

#[test]
fn error_in_a_very_long_line_is_short_and_has_the_position() {
    let error = get_load_error(&build_platform_xml(&build_cluster_element(&"x".repeat(100_000), "")), None, "");
    assert!(error.len() < 2000 && error.contains("p.xml:3:38"), "{error}");
}

#[test]
fn malformed_xml_is_rejected_with_the_position() {
    assert_rejected(r#"<zone id="z" routing="Full"></zoen>"#, "</zoen", "</zone>");
    assert_rejected(r#"<zone id="z" id="y"/>"#, "id=", "appears twice");
    assert_rejected(r#"<zone id="z/><zone routing="Full" a="/>"#, "id=", "closing quote missing");
    assert_rejected(r#"<zone id="&unknown;"/>"#, "id=", "unknown");
    for (xml, expected_error) in [
        ("<platform version='4'>\n<zone id='z' routing='Full'>", "ends before the end tag </zone>"),
        ("<platform version='4'/><platform version='4'/>", "second root element"),
        ("<platform version='4'/> text", "text outside the root element"),
        ("<!-- nothing -->", "no root element"),
    ] {
        let error = get_load_error(xml, None, "");
        assert!(error.contains(expected_error), "{error}");
    }
}

#[test]
fn host_without_host_link_is_named_with_its_line() {
    let xml = std::fs::read_to_string(project_path("tests/data/faults/no-host-link.xml")).unwrap();
    let error = get_load_error(&xml, None, "");
    assert!(error.contains("host `a` has no <host_link>") && error.contains("p.xml:5:"), "{error}");

    // `b` and `c` both reach `a`, but not each other.
    let xml = xml.replace("</AS>", "<host_link id='a' up='la' down='la'/></AS>");
    let error = get_load_error(&xml, None, "");
    assert!(error.contains("host `b` has no <host_link>") && error.contains("p.xml:6:"), "{error}");
}
