//! Platform files, hostfiles and placements.

mod commands;
mod errors;
mod file_kinds;
mod hostfiles;
mod nodes;
mod oracle;
mod placement;
mod random;
mod routes;
mod spellings;

use std::sync::Arc;

use coll_tune::platform::{Cluster, Error, HostId, Model, Placement, Platform, Route, Setting};

/// The hosts `a` and `b` and the link `l`, without a route.
const TWO_HOSTS: &str =
    r#"<host id="a" speed="1f"/><host id="b" speed="1f"/><link id="l" bandwidth="1GBps" latency="1us"/>"#;

/// Returns a platform file whose third line is `body`.
fn build_platform_xml(body: &str) -> String {
    format!("<?xml version=\"1.0\"?>\n<platform version=\"4.1\">\n{body}\n</platform>\n")
}

/// Returns the zone `z`.
fn build_zone_element(routing: &str, members: &str) -> String {
    format!("<zone id=\"z\" routing=\"{routing}\">{members}</zone>")
}

/// Returns the cluster `c` with the hosts `n0`, `n1` and so on, on cables of 1 GB/s and 1 µs.
fn build_cluster_element(radical: &str, attributes: &str) -> String {
    format!(
        r#"<cluster id="c" prefix="n" suffix="" radical="{radical}" speed="1f" bw="1GBps" lat="1us" {attributes}/>"#
    )
}

fn try_load_cluster(xml: &str, hostfile: Option<&str>, settings: &str, model: Model) -> Result<Cluster, Error> {
    let platform = Arc::new(Platform::parse(xml, "p.xml", &Setting::parse_list(settings)?)?);
    let placement = match hostfile {
        Some(text) => Placement::parse(text, "hosts", &platform)?,
        None => Placement::filling(&platform)?,
    };
    Cluster::new(platform, placement, model)
}

/// Loads a platform file with this `body` under the SMPI model, with one rank per core.
fn load_cluster(body: &str) -> Cluster {
    try_load_cluster(&build_platform_xml(body), None, "", Model::Smpi).unwrap_or_else(|error| panic!("{error}"))
}

/// Returns the names of the links between two hosts.
fn list_route_links(cluster: &Cluster, source: HostId, destination: HostId) -> Vec<String> {
    let mut route = Route::default();
    cluster.find_route(source, destination, &mut route).unwrap_or_else(|error| panic!("{error}"));
    route.links.iter().map(|&link| cluster.format_link_name(link)).collect()
}
