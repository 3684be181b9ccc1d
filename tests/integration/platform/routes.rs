//! The links of routes, against hand-derived ones and the textbook Floyd–Warshall.

use coll_tune::platform::{Model, Route};
use itertools::{Itertools, iproduct};
use proptest::prelude::*;

use super::{
    TWO_HOSTS, build_cluster_element, build_platform_xml, build_zone_element, list_route_links, load_cluster, random,
    try_load_cluster,
};
use crate::support::seeded;

#[test]
fn cluster_routes_have_the_hand_derived_links() {
    let flat = load_cluster(&build_cluster_element("0,5-6", r#"bb_bw="2GBps" limiter_link="1GBps""#));
    assert_eq!(
        list_route_links(&flat, 0, 1),
        ["c_limiter_n0", "c_link_n0_UP", "c_backbone", "c_link_n5_DOWN", "c_limiter_n5"]
    );
    let torus = load_cluster(&build_cluster_element("0-14", r#"topology="TORUS" topo_parameters="5,3""#));
    assert_eq!(list_route_links(&torus, 0, 9), ["c_dimension1_n4_DOWN", "c_dimension2_n4_UP"]);
    let tree = load_cluster(&build_cluster_element("0-7", r#"topology="FAT_TREE" topo_parameters="2;4,2;1,2;1,1""#));
    assert_eq!(
        list_route_links(&tree, 0, 5),
        ["c_level1_n0_UP", "c_level2_1_UP", "c_level2_3_DOWN", "c_level1_n5_DOWN"]
    );
}

#[test]
fn host_without_a_route_to_itself_uses_the_default_loopback() {
    let torus = load_cluster(&build_cluster_element("0-3", r#"core="2" topology="TORUS" topo_parameters="2,2""#));
    assert_eq!(list_route_links(&torus, 1, 1), ["loopback"]);
    assert_eq!(
        list_route_links(&load_cluster(&build_zone_element("None", r#"<host id="a" speed="1f" core="2"/>"#)), 0, 0),
        ["loopback"]
    );
}

#[test]
fn only_smpi_sends_messages_within_a_host_through_the_network() {
    let list_loopback_links = |attributes, model| {
        list_route_links(
            &try_load_cluster(&build_platform_xml(&build_cluster_element("0-1", attributes)), None, "", model).unwrap(),
            0,
            0,
        )
    };
    assert_eq!(list_loopback_links("", Model::Smpi), ["c_link_n0_UP", "c_link_n0_DOWN"]);
    assert_eq!(list_loopback_links("", Model::Hardware)[0], "loopback");
    assert_eq!(list_loopback_links(r#"loopback_bw="5GBps""#, Model::Hardware)[0], "c_loopback_n0");
}

#[test]
fn messages_within_a_host_share_its_memory_only_on_hardware() {
    let memory = r#"<prop id="coll-tune/memory-bandwidth" value="3GBps"/>"#;
    let xml = build_platform_xml(&build_zone_element(
        "Full",
        &format!("{memory}{}", build_cluster_element("0-1", r#"loopback_bw="5GBps""#)),
    ));
    let [smpi, hardware] = Model::ALL.map(|model| try_load_cluster(&xml, None, "", model).unwrap());
    assert_eq!(list_route_links(&smpi, 1, 1), ["c_loopback_n1"]);
    assert_eq!(list_route_links(&hardware, 1, 1), ["c_loopback_n1", "memory_n1"]);
    let memory_link = hardware.get_link(hardware.link_count() as u32 - 1);
    assert_eq!((memory_link.bandwidth, memory_link.fatpipe), (3e9, false));
}

#[test]
fn unsupported_features_outside_the_used_routes_are_accepted() {
    let unsupported_members = r#"<host id="down" speed="1f" state_file="f"/><link id="air" bandwidth="1Mbps,2Mbps" sharing_policy="WIFI"/>
        <route src="a" dst="b"><link_ctn id="l"/></route><route src="a" dst="down"><link_ctn id="air"/></route>"#;
    let xml = build_platform_xml(&build_zone_element("Floyd", &format!("{TWO_HOSTS}{unsupported_members}")));
    assert_eq!(list_route_links(&try_load_cluster(&xml, Some("a\nb"), "", Model::Smpi).unwrap(), 1, 0), ["l"]);
    assert_eq!(load_cluster(&build_zone_element("Vivaldi", &build_cluster_element("0-3", ""))).max_ranks(), 4);
}

#[test]
fn scaling_changes_links_routes_and_the_fingerprint() {
    let unscaled = load_cluster(&build_cluster_element("0-1", ""));
    let (scaled, mut route) = (unscaled.with_scaled_links(2.0, 0.5), Route::default());
    scaled.find_route(0, 1, &mut route).unwrap();
    let link = scaled.get_link(route.links[0]);
    assert_eq!((route.latency, link.latency, link.bandwidth), (4e-6, 2e-6, 0.5e9));
    assert_ne!(unscaled.compute_fingerprint(), scaled.compute_fingerprint());
}

/// Returns the predecessor matrix of the shortest paths. Each edge is (source, destination, link count).
fn run_floyd_warshall(member_count: usize, edges: &[(usize, usize, usize)]) -> Vec<Vec<usize>> {
    let (mut cost, mut predecessors) =
        (vec![vec![usize::MAX / 2; member_count]; member_count], vec![vec![0; member_count]; member_count]);
    for &(a, b, links) in edges {
        (cost[a][b], predecessors[a][b]) = (links, a);
    }
    for (via, a, b) in iproduct!(0..member_count, 0..member_count, 0..member_count) {
        if cost[a][via] + cost[via][b] < cost[a][b] {
            (cost[a][b], predecessors[a][b]) = (cost[a][via] + cost[via][b], predecessors[via][b]);
        }
    }
    predecessors
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn floyd_zones_break_ties_as_floyd_warshall_does(
        ring in (3..14_usize).prop_flat_map(|member_count| Just((0..member_count).collect_vec()).prop_shuffle()),
        chords in prop::collection::vec((0..14_usize, 0..14_usize, 1..3_usize), 0..30),
    ) {
        let member_count = ring.len();
        let ring_edges = (0..member_count).map(|index| (ring[index], ring[(index + 1) % member_count], 1));
        let edges = ring_edges.chain(chords).filter(|&(a, b, _)| a != b && a.max(b) < member_count);
        let edges = edges.unique_by(|&(a, b, _)| (a, b)).collect_vec();
        let hosts = (0..member_count).map(|host| format!("<host id='{host}' speed='1f'/>"));
        let routes = edges.iter().map(|(a, b, links)| {
            let hops = format!("<link_ctn id='{a}-{b}'/>").repeat(*links);
            format!("<link id='{a}-{b}' bandwidth='1'/><route src='{a}' dst='{b}' symmetrical='NO'>{hops}</route>")
        });
        let cluster = load_cluster(&build_zone_element("Floyd", &hosts.chain(routes).join("")));
        let predecessors = run_floyd_warshall(member_count, &edges);
        for (from, to) in iproduct!(0..member_count, 0..member_count).filter(|(from, to)| from != to) {
            let reversed_path = std::iter::successors(Some(to), |&member| (member != from).then(|| predecessors[from][member])).collect_vec();
            let expected = reversed_path.windows(2).rev().map(|step| format!("{}-{}", step[1], step[0])).collect_vec();
            prop_assert_eq!(list_route_links(&cluster, from as u32, to as u32).into_iter().dedup().collect_vec(), expected);
        }
    }

    #[test]
    fn route_latency_is_the_sum_of_its_link_latencies(seed: u64) {
        let cluster = try_load_cluster(&random::generate_platform(seed).xml, None, "", Model::Smpi).unwrap();
        let (hosts, mut route) = (cluster.platform().host_count(), Route::default());
        for (from, to) in iproduct!((0..hosts).step_by(3), 0..hosts) {
            cluster.find_route(from, to, &mut route).unwrap();
            prop_assert!(route.links.iter().all(|&link| (link as usize) < cluster.link_count()));
            let sum: f64 = route.links.iter().map(|&link| cluster.get_link(link).latency).sum();
            prop_assert!((sum - route.latency).abs() <= 1e-12 * sum);
        }
    }
}
