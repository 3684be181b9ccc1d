//! Rank orders, partly filled nodes and topology boundaries.

use coll_tune::platform::{Model, Placement, Platform};
use itertools::Itertools;

use super::{build_cluster_element, build_platform_xml, try_load_cluster};
use crate::support::{SAMPLES, project_path};

fn parse_placement(hostfile: &str) -> Placement {
    let platform = Platform::parse(&build_platform_xml(&build_cluster_element("0-9", "")), "p.xml", &[]).unwrap();
    Placement::parse(hostfile, "hosts", &platform).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn block_and_cyclic_orders_keep_the_rank_count_of_each_host() {
    let placement = parse_placement("n3:2\nn1\nn5:2\nn3");
    assert_eq!(placement.max_ranks_per_node(), 3);
    assert_eq!(placement.to_block_order().hosts(), [3, 3, 3, 1, 5, 5]);
    assert_eq!(placement.to_cyclic_order().hosts(), [3, 1, 5, 3, 5, 3]);
    assert_eq!(placement.with_ranks_per_node(2).unwrap().hosts(), [3, 3, 1, 1, 5, 5]);
}

#[test]
fn shuffling_keeps_the_ranks_of_a_node_together() {
    let placement = parse_placement(&(0..10).map(|host| format!("n{host}:2")).join("\n"));
    let scattered = placement.shuffle_nodes(1);
    assert_ne!(scattered, placement);
    assert_eq!(scattered.to_block_order(), scattered);
    assert!(scattered.hosts().iter().sorted().eq(placement.hosts()));
}

#[test]
fn boundaries_are_the_sizes_of_nodes_switches_groups_and_zones() {
    let boundaries = SAMPLES.map(|name| {
        let xml = std::fs::read_to_string(project_path(&format!("platforms/{name}.xml"))).unwrap();
        try_load_cluster(&xml, None, "", Model::Smpi).unwrap().find_topology_boundaries()
    });
    assert_eq!(boundaries, [&[4, 16, 32][..], &[], &[16], &[8], &[4, 16], &[12]]);
}

#[test]
fn limiting_ranks_per_node_preserves_block_and_cyclic_order() {
    let placement = parse_placement("n3:4\nn1:1\nn5:4");
    assert_eq!(placement.limit_ranks_per_node(2).hosts(), [3, 3, 1, 5, 5]);
    assert_eq!(placement.to_cyclic_order().limit_ranks_per_node(2).hosts(), [3, 1, 5, 3, 5]);
}

#[test]
fn summary_states_the_ranks_per_node_and_the_order() {
    for (hostfile, expected_summary) in [
        ("n0", "1 rank on 1 node"),
        ("n0,n1", "2 ranks on 2 nodes, 1 per node"),
        ("n0:2,n1:2", "4 ranks on 2 nodes, 2 per node, in block order"),
        ("n0,n1,n0", "3 ranks on 2 nodes, 1 to 2 per node, in cyclic order"),
        ("n0,n1,n1,n0", "4 ranks on 2 nodes, 2 per node, in irregular order"),
    ] {
        assert_eq!(parse_placement(hostfile).to_string(), expected_summary);
    }
}
