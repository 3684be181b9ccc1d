//! Both solvers on small systems whose end times are derived by hand.

use std::sync::Arc;

use super::*;
use crate::{
    platform::{Cluster, HostId, Model, Placement, Platform},
    simulator::ids::Id,
};

const A: HostId = 0;
const B: HostId = 1;
const C: HostId = 2;

/// Builds `a -left- b -right- c` from the attributes of the two links. Unless `config` overrides it, weights are 1,
/// a path's penalty is its latency (1 if that is 0), and there is no TCP window.
fn build_line(left: &str, right: &str, config: &[(&str, &str)]) -> Cluster {
    let mut properties =
        std::collections::BTreeMap::from([("crosstraffic", "0"), ("weight-S", "0"), ("TCP-gamma", "0")]);
    properties.extend(config.iter().copied());
    let properties: String =
        properties.iter().map(|(key, value)| format!(r#"<prop id="network/{key}" value="{value}"/>"#)).collect();
    let xml = format!(
        r#"<platform version="4.1"><config>{properties}</config><zone id="line" routing="Full">
             <host id="a" speed="1Gf"/><host id="b" speed="1Gf"/><host id="c" speed="1Gf"/>
             <link id="left" {left}/><link id="right" {right}/>
             <route src="a" dst="b"><link_ctn id="left"/></route>
             <route src="b" dst="c"><link_ctn id="right"/></route>
             <route src="a" dst="c"><link_ctn id="left"/><link_ctn id="right"/></route>
           </zone></platform>"#
    );
    let platform = Arc::new(Platform::parse(&xml, "line.xml", &[]).unwrap());
    Cluster::new(platform.clone(), Placement::filling(&platform).unwrap(), Model::Smpi).unwrap()
}

/// Starts flows of (source, destination, bytes) at time 0, and asserts their end times under each solver.
fn assert_end_times(cluster: &Cluster, flows: &[(HostId, HostId, f64)], expected_times: &[f64]) {
    for is_incremental in [false, true] {
        let (mut paths, mut network) = (PathCache::new(cluster), Network { is_incremental, ..Network::default() });
        for (index, &(source, destination, bytes)) in flows.iter().enumerate() {
            let path = paths.find_path(source.into(), destination.into(), true).unwrap();
            let flow = Flow { work: bytes * paths.get(path).penalty, path, message: MessageId::from_index(index) };
            network.start_flow(flow, &paths);
        }
        let (mut now, mut arrived, mut end_times) = (0.0, Vec::new(), vec![f64::NAN; flows.len()]);
        while network.flow_count > 0 {
            now = network.solve(now, &paths);
            assert_eq!(network.is_incremental, is_incremental, "the network switched solvers");
            network.advance(now, now * (1.0 + 1e-10), &paths, &mut arrived);
            arrived.drain(..).for_each(|message| end_times[message.index()] = now);
        }
        let is_close = end_times.iter().zip(expected_times).all(|(actual, expected)| (actual - expected).abs() < 1e-9);
        assert!(is_close, "is_incremental = {is_incremental}: got {end_times:?}, expected {expected_times:?}");
    }
}

/// The example in the module's documentation, which has the derivation.
#[test]
fn bandwidth_left_by_a_bottlenecked_flow_goes_to_the_other_flow() {
    let cluster = build_line(r#"bandwidth="10Bps""#, r#"bandwidth="4Bps""#, &[]);
    assert_end_times(&cluster, &[(A, B, 24.0), (A, C, 4.0), (B, C, 12.0)], &[2.8, 2.0, 4.0]);
}

/// Three flows get 12/3 = 4 B/s, so 4 B end at 1 s. The others have 12 B and 6 B left at 6 B/s: one ends at 2 s, and
/// the other's last 6 B take 0.5 s.
#[test]
fn flows_of_one_path_end_in_order_of_size() {
    let cluster = build_line(r#"bandwidth="12Bps""#, r#"bandwidth="12Bps""#, &[]);
    assert_end_times(&cluster, &[(A, B, 16.0), (A, B, 4.0), (A, B, 10.0)], &[2.5, 1.0, 2.0]);
}

/// The penalties are 1 and 2, so s/1 + s/2 = 9 gives s = 6 and rates of 6 and 3 B/s. The first flow ends at 1 s. The
/// second then has 9 B left at 9 B/s.
#[test]
fn rates_are_inversely_proportional_to_penalties() {
    let cluster = build_line(r#"bandwidth="9Bps" latency="1s""#, r#"bandwidth="100Bps" latency="1s""#, &[]);
    assert_end_times(&cluster, &[(A, B, 6.0), (A, C, 12.0)], &[1.0, 2.0]);
}

/// The window limits the flow with 1 s of latency to 4/(2 × 1) = 2 B/s, below its equal share of 5 B/s, so 6 B take
/// 3 s. The flow without latency gets the other 8 B/s, so 16 B take 2 s.
#[test]
fn tcp_window_bounds_the_rate_of_a_long_route() {
    let cluster = build_line(r#"bandwidth="10Bps""#, r#"bandwidth="100Bps" latency="1s""#, &[("TCP-gamma", "4")]);
    assert_end_times(&cluster, &[(A, C, 6.0), (A, B, 16.0)], &[3.0, 2.0]);
}

/// A shared link is on both the forward and the reverse route, so 1.05 x = 21 gives x = 20 B/s.
#[test]
fn cross_traffic_adds_five_percent_of_load() {
    let cluster = build_line(r#"bandwidth="21Bps""#, r#"bandwidth="21Bps""#, &[("crosstraffic", "1")]);
    assert_end_times(&cluster, &[(A, B, 40.0)], &[2.0]);
}

/// Each flow may use the fatpipe's whole 5 B/s. The right link limits one to 2 B/s, which does not affect the others.
#[test]
fn fatpipe_limits_each_flow_separately() {
    let cluster = build_line(r#"bandwidth="5Bps" sharing_policy="FATPIPE""#, r#"bandwidth="2Bps""#, &[]);
    assert_end_times(&cluster, &[(A, B, 5.0), (A, B, 10.0), (A, C, 6.0)], &[1.0, 2.0, 3.0]);
}
