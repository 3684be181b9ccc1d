//! Reads `<cluster>` and `<cabinet>`, which declare many hosts and their links in one element.

use super::{Element, PlatformBuilder};
use crate::platform::{
    Error, Link,
    links::{CableCount, Cables},
    quantity,
    radical::Radical,
    star::HostLinks,
    topology::{Dragonfly, FatTree, Flat, LinkBuilder, Topology, Torus},
    zone::{NetPoint, Routing, ZoneId},
};

/// The links of a `<cluster>`.
struct ClusterNetwork {
    topology: Box<dyn Topology>,
    /// One link per host.
    loopbacks: Option<Cables>,
}

impl PlatformBuilder<'_> {
    pub(super) fn read_cluster(&mut self, element: Element, parent: ZoneId) -> Result<(), Error> {
        let (radical, radical_host_count) = self.read_radical(element)?;
        let topology_name = element.parse_keyword("topology", &["FLAT", "FAT_TREE", "TORUS", "DRAGONFLY"])?;
        let ClusterNetwork { topology, loopbacks } = self.read_network(element, topology_name, radical_host_count)?;
        // As in SimGrid, the numbers of the radical that the topology does not need are ignored.
        let host_count = topology.host_count();
        if host_count > radical_host_count {
            let message =
                format!("the topology needs {host_count} hosts, but the radical has only {radical_host_count}");
            return Err(element.build_attribute_error("radical", message));
        }
        let zone = self.add_zone(element, parent, Routing::Cluster { topology, loopbacks })?;
        self.add_hosts(element, radical, host_count, zone)?;
        if topology_name == "FLAT" {
            let default_name = add_affixes(element, format_args!("{}_router", element.parse_name("id")?));
            let router_name = element.get_attribute("router_id").unwrap_or(&default_name);
            self.add_router(router_name, zone).map_err(|cause| element.build_attribute_error("router_id", cause))?;
        }
        Ok(())
    }

    /// Adds the hosts of a `<cabinet>` to the star zone `zone`, each with a duplex link.
    pub(super) fn read_cabinet(&mut self, element: Element, zone: ZoneId) -> Result<(), Error> {
        let (radical, host_count) = self.read_radical(element)?;
        let per_host = CableCount::PerHost { first_host: self.platform.host_count(), host_count: host_count.into() };
        let cables = self.platform.links.add_cables("link".into(), per_host, read_cable(element)?, true);
        let cables = cables.map_err(|cause| element.build_error(cause))?;
        let points = self.add_hosts(element, radical, host_count, zone)?;
        let star = self.get_star_mut(element, zone)?;
        for (index, point) in (0..).zip(points) {
            let links = HostLinks { up: cables.get_up_hop(index), down: cables.get_down_hop(index) };
            star.host_links.insert(point.member, links);
        }
        Ok(())
    }

    /// Returns the `radical` of `element` and its number of hosts, which is within the limit.
    fn read_radical(&mut self, element: Element) -> Result<(Radical, u32), Error> {
        element.parse_required("radical", |text| {
            let radical = Radical::parse(text)?;
            let host_count = self.reserve_hosts(radical.count_hosts())?;
            Ok((radical, host_count))
        })
    }

    /// Adds the links of a cluster. Only a flat cluster takes its size from `radical_host_count`.
    fn read_network(
        &mut self,
        element: Element,
        topology_name: &str,
        radical_host_count: u32,
    ) -> Result<ClusterNetwork, Error> {
        let policy = element.parse_keyword("sharing_policy", &["SPLITDUPLEX", "FULLDUPLEX", "SHARED", "FATPIPE"])?;
        let builder = &mut LinkBuilder {
            first_host: self.platform.host_count(),
            links: &mut self.platform.links,
            cluster_name: element.parse_name("id")?,
            // As in SimGrid, a cluster's FATPIPE policy acts as SHARED.
            cable: read_cable(element)?,
            is_duplex: policy.ends_with("DUPLEX"),
            limiter_bandwidth: element
                .parse_optional("limiter_link", quantity::parse_bandwidth_or_zero)?
                .filter(|&bandwidth| bandwidth > 0.0),
        };
        let locate_error = |cause| element.build_error(cause);
        let is_backbone_fatpipe = element.parse_keyword("bb_sharing_policy", &["SHARED", "FATPIPE"])? == "FATPIPE";
        let topology: Box<dyn Topology> = match topology_name {
            "FAT_TREE" => {
                let offset = self.fat_tree_host_count;
                let fat_tree = element.parse_required("topo_parameters", |text| FatTree::new(text, offset, builder))?;
                self.fat_tree_host_count += fat_tree.host_count();
                Box::new(fat_tree)
            }
            "TORUS" => Box::new(element.parse_required("topo_parameters", |text| Torus::new(text, builder))?),
            "DRAGONFLY" => Box::new(element.parse_required("topo_parameters", |text| Dragonfly::new(text, builder))?),
            _ => {
                let mut backbone = None;
                if let Some(link) = read_optional_link(element, "bb_bw", "bb_lat", is_backbone_fatpipe)? {
                    let cables = builder.add_shared_links("backbone", CableCount::One, link).map_err(locate_error)?;
                    self.links_by_name.insert(format!("{}_backbone", builder.cluster_name), cables);
                    backbone = Some(cables);
                }
                Box::new(Flat::new(radical_host_count, backbone, builder).map_err(locate_error)?)
            }
        };
        let per_host = builder.count_per_host(topology.host_count());
        let loopback = read_optional_link(element, "loopback_bw", "loopback_lat", true)?;
        let loopbacks = loopback.map(|link| builder.add_shared_links("loopback", per_host, link)).transpose();
        Ok(ClusterNetwork { topology, loopbacks: loopbacks.map_err(locate_error)? })
    }

    /// Adds a host to `zone` for each of the first `host_count` numbers of `radical`.
    fn add_hosts(
        &mut self,
        element: Element,
        radical: Radical,
        host_count: u32,
        zone: ZoneId,
    ) -> Result<Vec<NetPoint>, Error> {
        let template = self.read_host_template(element)?;
        let mut points = Vec::new();
        for number in radical.into_numbers().take(host_count as usize) {
            let point = self.add_host(&add_affixes(element, number), zone, &template);
            points.push(point.map_err(|cause| element.build_attribute_error("radical", cause))?);
        }
        Ok(points)
    }
}

/// Returns `stem` between the `prefix` and the `suffix` of `element`.
fn add_affixes(element: Element, stem: impl std::fmt::Display) -> String {
    let [prefix, suffix] = ["prefix", "suffix"].map(|attribute| element.get_attribute(attribute).unwrap_or_default());
    format!("{prefix}{stem}{suffix}")
}

/// Reads `bw` and `lat`.
fn read_cable(element: Element) -> Result<Link, Error> {
    let bandwidth = element.parse_required("bw", quantity::parse_bandwidth)?;
    Ok(Link { bandwidth, latency: element.parse_required("lat", quantity::parse_seconds)?, fatpipe: false })
}

/// Reads a link that exists only if its bandwidth or its latency is positive.
fn read_optional_link(
    element: Element,
    bandwidth_attribute: &str,
    latency_attribute: &str,
    fatpipe: bool,
) -> Result<Option<Link>, Error> {
    let bandwidth = element.parse_optional(bandwidth_attribute, quantity::parse_bandwidth_or_zero)?.unwrap_or(0.0);
    match (bandwidth, element.parse_optional(latency_attribute, quantity::parse_seconds)?.unwrap_or(0.0)) {
        (0.0, 0.0) => Ok(None),
        (0.0, _) => Err(element.build_attribute_error(
            latency_attribute,
            format!("`{latency_attribute}` needs a `{bandwidth_attribute}` above zero"),
        )),
        (bandwidth, latency) => Ok(Some(Link { bandwidth, latency, fatpipe })),
    }
}
