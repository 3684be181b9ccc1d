//! The topologies of `<cluster>`. Routes are computed arithmetically from host indices, and equal SimGrid's.

mod dragonfly;
mod fat_tree;
mod flat;
mod torus;

use std::fmt::Display;

pub use self::{dragonfly::Dragonfly, fat_tree::FatTree, flat::Flat, torus::Torus};
use super::{
    HostId, limits,
    links::{CableCount, Cables, Link, LinkTable, Route},
    quantity,
    zone::MemberIndex,
};

/// The network of one cluster. Displays as a phrase such as `4x4x32 torus`.
pub trait Topology: Display + Send + Sync {
    fn host_count(&self) -> u32;

    /// Appends the route between two members, which may be the same.
    fn append_route(&self, source: MemberIndex, destination: MemberIndex, route: &mut Route);

    /// Returns the level, from 1, of the smallest unit (switch, chassis, group, torus dimension) that contains two
    /// different hosts.
    fn find_common_level(&self, first: MemberIndex, second: MemberIndex) -> u32;
}

/// Adds the links of one cluster to the platform. The name of each starts with the cluster's name and its role.
pub struct LinkBuilder<'a> {
    pub links: &'a mut LinkTable,
    pub cluster_name: &'a str,
    pub first_host: HostId,
    /// The cluster's `bw` and `lat`.
    pub cable: Link,
    pub is_duplex: bool,
    /// The cluster's `limiter_link`, in bytes per second.
    pub limiter_bandwidth: Option<f64>,
}

impl LinkBuilder<'_> {
    /// Returns the count of one cable for each of the cluster's `host_count` hosts.
    pub fn count_per_host(&self, host_count: u32) -> CableCount {
        CableCount::PerHost { first_host: self.first_host, host_count: host_count.into() }
    }

    /// Adds links that each serve both directions.
    pub fn add_shared_links(&mut self, role: &str, count: CableCount, link: Link) -> Result<Cables, String> {
        self.links.add_cables(format!("{}_{role}", self.cluster_name), count, link, false)
    }

    /// Adds cables that have `bandwidth_multiple` times the cluster's bandwidth.
    fn add_cables(&mut self, role: &str, count: CableCount, bandwidth_multiple: u32) -> Result<Cables, String> {
        let link = Link { bandwidth: self.cable.bandwidth * f64::from(bandwidth_multiple), ..self.cable };
        self.links.add_cables(format!("{}_{role}", self.cluster_name), count, link, self.is_duplex)
    }

    fn add_limiters(&mut self, role: &str, count: CableCount) -> Result<Limiters, String> {
        let link = self.limiter_bandwidth.map(|bandwidth| Link { bandwidth, latency: 0.0, fatpipe: false });
        link.map(|link| self.add_shared_links(role, count, link)).transpose().map(Limiters)
    }
}

/// One link per host or switch that caps its total traffic in all directions. `None` without `limiter_link`.
#[derive(Clone, Copy)]
struct Limiters(Option<Cables>);

impl Limiters {
    /// Appends the limiter of the host or switch with `index`, if the cluster has limiters.
    fn append(self, index: u32, route: &mut Route) {
        route.extend(self.0.map(|limiters| limiters.get_up_hop(index)));
    }
}

/// Parses a list of positive integers, such as `4,4,32`.
fn parse_counts(text: &str) -> Result<Vec<u32>, String> {
    if text.split(',').count() > limits::MAX_DIMENSIONS {
        return Err(format!("the list has more than the limit of {} levels or dimensions", limits::MAX_DIMENSIONS));
    }
    text.split(',').map(quantity::parse_count).collect()
}

/// Returns the product of `sizes`, if it is within the limit on hosts.
fn count_hosts(sizes: &[u32]) -> Result<u32, String> {
    match sizes.iter().map(|&size| u64::from(size)).fold(1, u64::saturating_mul) {
        host_count @ ..=limits::MAX_HOSTS => Ok(host_count as u32),
        _ => Err(format!("the topology has more than the limit of {} hosts", limits::MAX_HOSTS)),
    }
}
