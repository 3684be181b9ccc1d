//! Summarizes a platform, so that an operator can compare it with the real machine.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    AffineCost, Cluster, HostId, Platform, Route, SettingKey, SettingOrigin, StepFunction,
    graph::GraphRouting,
    zone::{Routing, ZoneId},
};
use crate::units::{Bytes, Rate, Seconds};

/// The number of evenly spaced hosts among which the extreme routes are searched. It bounds the time on any platform.
const MAX_SAMPLED_HOSTS: usize = 10_000;

/// A cluster or zone that directly contains hosts.
pub struct ZoneSummary<'a> {
    pub name: &'a str,
    pub host_count: u32,
    pub core_count: u64,
    /// The topology or routing method as a phrase, such as `4x4x32 torus`.
    pub network: String,
}

/// The route between two hosts, without the model's factors and overheads.
#[derive(Clone, Copy)]
pub struct RouteSummary {
    pub source: HostId,
    pub destination: HostId,
    pub link_count: usize,
    /// In seconds.
    pub latency: f64,
    /// The minimum over the links, in bytes per second.
    pub bandwidth: f64,
}

impl Platform {
    /// Returns the zones that directly contain hosts, in file order.
    pub fn summarize_zones(&self) -> Vec<ZoneSummary<'_>> {
        let mut summaries = BTreeMap::<ZoneId, ZoneSummary>::new();
        for host in &self.hosts {
            let summary = summaries.entry(host.point.zone).or_insert_with(|| {
                let zone = self.get_zone(host.point.zone);
                ZoneSummary { name: &zone.name, host_count: 0, core_count: 0, network: describe_network(&zone.routing) }
            });
            summary.host_count += 1;
            summary.core_count += u64::from(host.core_count);
        }
        summaries.into_values().collect()
    }
}

fn describe_network(routing: &Routing) -> String {
    match routing {
        Routing::Cluster { topology, .. } => topology.to_string(),
        Routing::Star(_) => "star".into(),
        Routing::Graph(graph) if graph.routing == GraphRouting::Full => "declared routes".into(),
        Routing::Graph(_) => "shortest paths".into(),
        Routing::None => "no routes".into(),
        Routing::Unsupported(feature) => feature.description.into(),
    }
}

impl Cluster {
    /// Returns representative routes from the host of rank 0: the loopback first, then the others by latency.
    ///
    /// They lead to the first host after each topology boundary, and to the hosts with the minimum latency, the maximum
    /// latency and the minimum bandwidth. Unreachable hosts are omitted.
    pub fn summarize_routes(&self) -> Vec<RouteSummary> {
        let (source, nodes) = (self.get_host(0), self.placement().list_nodes());
        let sampled_hosts = nodes[1..].iter().step_by(nodes.len().div_ceil(MAX_SAMPLED_HOSTS));
        let sampled_routes = sampled_hosts.filter_map(|&host| self.summarize_route(source, host)).collect_vec();
        let find_min = |key: fn(&RouteSummary) -> f64| sampled_routes.iter().min_by(|a, b| key(a).total_cmp(&key(b)));
        let extreme_routes =
            [find_min(|route| route.latency), find_min(|route| -route.latency), find_min(|route| route.bandwidth)];

        let mut destinations = vec![source];
        destinations.extend(self.find_topology_boundaries().into_iter().map(|rank| self.get_host(rank)));
        destinations.extend(extreme_routes.into_iter().flatten().map(|route| route.destination));
        let mut routes =
            destinations.into_iter().unique().filter_map(|host| self.summarize_route(source, host)).collect_vec();
        let is_remote = |route: &RouteSummary| route.destination != source;
        routes.sort_by(|a, b| is_remote(a).cmp(&is_remote(b)).then(a.latency.total_cmp(&b.latency)));
        routes
    }

    fn summarize_route(&self, source: HostId, destination: HostId) -> Option<RouteSummary> {
        let mut route = Route::default();
        self.find_route(source, destination, &mut route).ok()?;
        let bandwidth = route.links.iter().map(|&link| self.get_link(link).bandwidth).fold(f64::INFINITY, f64::min);
        Some(RouteSummary { source, destination, link_count: route.links.len(), latency: route.latency, bandwidth })
    }

    /// Returns where the effective value of `key` on the host of rank 0 comes from.
    pub fn get_setting_origin(&self, key: SettingKey) -> SettingOrigin {
        let platform = self.platform();
        let host_config = &platform.host_configs[platform.get_host(self.get_host(0)).config_id as usize];
        let origin = host_config.get_origin(key).or(platform.config.get_origin(key));
        origin.filter(|_| key.applies_to(self.model())).unwrap_or(SettingOrigin::Default)
    }

    /// Returns the effective value of `key` on the host of rank 0, with one line per range of message sizes.
    pub fn format_setting(&self, key: SettingKey) -> String {
        let (constants, overheads) = (self.constants(), self.get_overheads(self.get_host(0)));
        let (node, library, layout) = (constants.node, constants.library, self.get_node_layout(self.get_host(0)));
        // Single precision hides rounding errors in the last digits.
        let format_factor = |factor: f64| (factor as f32).to_string();
        let format_boolean = |value| if value { "yes" } else { "no" }.to_owned();
        match key {
            SettingKey::LatencyFactor => format_steps(&constants.latency_factor, format_factor),
            SettingKey::BandwidthFactor => format_steps(&constants.bandwidth_factor, format_factor),
            SettingKey::EagerThreshold => Bytes(constants.eager_threshold).to_string(),
            SettingKey::DetachedThreshold => Bytes(constants.detached_threshold).to_string(),
            SettingKey::SendOverhead => format_steps(&overheads.send, format_cost),
            SettingKey::IsendOverhead => format_steps(&overheads.isend, format_cost),
            SettingKey::ReceiveOverhead => format_steps(&overheads.receive, format_cost),
            SettingKey::WeightS => Bytes(constants.weight_s as u64).to_string(),
            SettingKey::TcpGamma => Bytes(constants.tcp_gamma as u64).to_string(),
            SettingKey::CrossTraffic => format_boolean(constants.cross_traffic),
            SettingKey::LoopbackBandwidth => Rate(constants.loopback.bandwidth).to_string(),
            SettingKey::LoopbackLatency => Seconds(constants.loopback.latency).to_string(),
            SettingKey::ProbeTime => Seconds(constants.probe_seconds).to_string(),
            SettingKey::ProbeBackoff => format_boolean(constants.probes_back_off),
            SettingKey::ReduceBandwidth => format_bandwidth(1.0 / constants.reduce_seconds_per_byte),
            SettingKey::CopyBandwidth => format_bandwidth(1.0 / constants.copy_seconds_per_byte),
            SettingKey::MemoryBandwidth => format_bandwidth(constants.memory_bandwidth.unwrap_or(f64::INFINITY)),
            SettingKey::Sockets => layout.socket_count.to_string(),
            SettingKey::NumaDomains => layout.count_domains().to_string(),
            SettingKey::MapBy => node.core_order.to_string(),
            SettingKey::Adapters => node.adapter_count.to_string(),
            SettingKey::MessageRate if node.message_rate.is_infinite() => "unlimited".into(),
            SettingKey::MessageRate => format!("{} million/s", (node.message_rate / 1e6) as f32),
            SettingKey::NumaBandwidth => format_bandwidth(node.domain_link.bandwidth),
            SettingKey::NumaLatency => Seconds(node.domain_link.latency).to_string(),
            SettingKey::SocketBandwidth => format_bandwidth(node.socket_link.bandwidth),
            SettingKey::SocketLatency => Seconds(node.socket_link.latency).to_string(),
            SettingKey::DatatypeTime => Seconds(library.datatype_seconds).to_string(),
            SettingKey::DatatypeBlockTime => Seconds(library.datatype_block_seconds).to_string(),
            SettingKey::MappingBandwidth => format_bandwidth(1.0 / library.mapping_seconds_per_byte),
            SettingKey::TrimmingBandwidth => format_bandwidth(1.0 / library.trimming_seconds_per_byte),
            SettingKey::ModelError => format!("{} calibrated groups", constants.model_errors.len()),
        }
    }
}

/// Formats the value at 1 byte, and then one line per later step.
fn format_steps<T: Copy>(function: &StepFunction<T>, format_value: impl Fn(T) -> String) -> String {
    let mut lines = vec![format_value(function.evaluate(1))];
    for min_bytes in function.breakpoints().filter(|&min_bytes| min_bytes > 1) {
        lines.push(format!("{} from {}", format_value(function.evaluate(min_bytes)), Bytes(min_bytes)));
    }
    lines.join("\n")
}

fn format_bandwidth(bytes_per_second: f64) -> String {
    if bytes_per_second.is_finite() { Rate(bytes_per_second).to_string() } else { "unlimited".into() }
}

fn format_cost(AffineCost { seconds, seconds_per_byte }: AffineCost) -> String {
    match seconds_per_byte {
        0.0 => Seconds(seconds).to_string(),
        _ => format!("{} + {}/KiB", Seconds(seconds), Seconds(seconds_per_byte * 1024.0)),
    }
}
