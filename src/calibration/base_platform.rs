//! The platform that calibration starts from, and the candidates derived from it.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    costs::Costs,
    error::Error,
    point_to_point::RankPairs,
    rewrite::{PlatformDocument, RouteSpeed},
    settings,
};
use crate::platform::{
    Cluster, HostId, Link, Platform, PredictionError, Route, SettingKey, SettingOrigin, xml::document::Document,
};

/// The base platform, as a cluster, as XML and as the initial values of the fit.
pub struct BasePlatform<'a> {
    cluster: &'a Cluster,
    document: PlatformDocument<'a>,
    pub costs: Costs,
    /// The host of rank 0 and the next host of the placement. They are equal if the placement has one node.
    pub hosts: [HostId; 2],
}

impl<'a> BasePlatform<'a> {
    /// `platform_xml` is the file from which `cluster` was loaded.
    pub fn new(platform_xml: &'a str, cluster: &'a Cluster) -> Result<Self, Error> {
        let first_host = cluster.get_host(0);
        let second_host = cluster.placement().hosts().iter().copied().find(|&host| host != first_host);
        let hosts = [first_host, second_host.unwrap_or(first_host)];
        let (network_route, loopback_route) = (find_route(cluster, hosts)?, find_route(cluster, [first_host; 2])?);
        if network_route.latency == 0.0 && second_host.is_some() {
            let [source_host, destination_host] = hosts.map(|host| cluster.platform().host_name(host).to_string());
            return Err(Error::ZeroLatency { source_host, destination_host });
        }
        let get_links =
            |route: &Route| -> Vec<Link> { route.links.iter().map(|&link| cluster.get_link(link)).collect() };
        let loopback = RouteSpeed {
            latency: loopback_route.latency,
            bandwidth: get_links(&loopback_route).iter().map(|link| link.bandwidth).fold(f64::INFINITY, f64::min),
        };
        let curve = RankPairs::new(cluster, hosts, 1).simulate_curve()?;
        // The bandwidth comes from the simulated ping-pong, because cross traffic and the TCP window can keep a flow
        // below the bandwidth of its narrowest link.
        let bandwidth =
            1.0 / (curve.get_bulk_seconds_per_byte() * cluster.constants().bandwidth_factor.evaluate(u64::MAX));
        let document = PlatformDocument {
            xml: Document::parse(platform_xml.trim_start()).map_err(|error| Error::InvalidXml(error.to_string()))?,
            measured_links: get_links(&network_route),
            network: RouteSpeed { latency: network_route.latency, bandwidth },
            loopback,
        };
        Ok(Self { cluster, document, costs: Costs::from_cluster(cluster, first_host, curve, loopback), hosts })
    }

    pub fn is_single_node(&self) -> bool {
        self.hosts[0] == self.hosts[1]
    }

    /// Returns whether the cost of a receive is the model's default.
    pub fn has_default_overheads(&self) -> bool {
        self.cluster.get_setting_origin(SettingKey::ReceiveOverhead) == SettingOrigin::Default
    }

    /// Returns the platform file with `costs` in place of the base's. See [`settings::compute_changes`] for
    /// `step_tolerance`. The file also states `errors`, the model's remaining errors by group.
    pub fn render_xml(&self, costs: &Costs, step_tolerance: f64, errors: &[(String, PredictionError)]) -> String {
        let mut changes = settings::compute_changes(costs, &self.costs, self.is_single_node(), step_tolerance);
        let mut entries =
            errors.iter().map(|(group, error)| format!("{group}:{:.2}:{:.2}", error.bias, error.deviation));
        if !errors.is_empty() {
            changes.properties.push((SettingKey::ModelError, entries.join(";\n      ")));
        }
        self.document.render(Some(&changes))
    }

    /// Returns the platform file with the base's values, marked as an output of calibration.
    pub fn render_unchanged_xml(&self) -> String {
        self.document.render(None)
    }

    /// Returns the cluster that `platform_xml` describes, with the base's placement and model.
    pub fn build_cluster(&self, platform_xml: &str) -> Result<Cluster, Error> {
        let platform = Platform::parse(platform_xml, "the calibrated platform", &[])?;
        Ok(Cluster::new_unchecked(Arc::new(platform), self.cluster.placement().clone(), self.cluster.model())?)
    }
}

fn find_route(cluster: &Cluster, [source, destination]: [HostId; 2]) -> Result<Route, Error> {
    let mut route = Route::default();
    cluster.find_route(source, destination, &mut route)?;
    Ok(route)
}
