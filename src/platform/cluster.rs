//! A platform with ranks placed on it, under one timing model: the input of the simulator.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::{
    Constants, Endpoint, Error, HostId, Link, LinkId, Model, NodeLayout, Overheads, Placement, Platform, Route,
    SettingKey,
    links::{DEFAULT_LOOPBACK, Hop},
    routing::Separation,
};

/// The load of one flow on a link that also carries its acknowledgements, which SimGrid weights by 0.05.
const LOAD_WITH_CROSS_TRAFFIC: f64 = 1.05;

/// Everything that determines the time of a message between two ranks. Cheap to clone.
///
/// If the model limits memory bandwidth, the platform's links are followed by one link per host, which all messages
/// within that host cross.
#[derive(Clone)]
pub struct Cluster {
    platform: Arc<Platform>,
    placement: Placement,
    /// The NUMA domain of each rank of `placement`, computed on first use.
    domains: Arc<OnceLock<Box<[u8]>>>,
    model: Model,
    constants: Arc<Constants>,
    /// Parallel to [`Platform::host_configs`].
    host_overheads: Arc<[Overheads]>,
    /// Multiplies the latency of every link.
    latency_scale: f64,
    /// Multiplies the bandwidth of every link.
    bandwidth_scale: f64,
}

impl Cluster {
    /// Fails if the platform's settings contradict each other, or if two placed hosts have no route.
    pub fn new(platform: Arc<Platform>, placement: Placement, model: Model) -> Result<Self, Error> {
        let cluster = Self::new_unchecked(platform, placement, model)?;
        cluster.check_connectivity().map(|()| cluster)
    }

    /// Like [`new`](Self::new), but a missing route is reported only when it is requested.
    pub fn new_unchecked(platform: Arc<Platform>, placement: Placement, model: Model) -> Result<Self, Error> {
        let constants = platform.config.build_constants(model)?;
        let host_configs = platform.host_configs.iter();
        let host_overheads = host_configs.map(|config| config.apply_to(constants.clone(), model).overheads).collect();
        Ok(Self {
            platform,
            placement,
            domains: Arc::default(),
            model,
            constants: constants.into(),
            host_overheads,
            latency_scale: 1.0,
            bandwidth_scale: 1.0,
        })
    }

    /// Fails if two placed hosts have no route, or if a placed host or a route uses a feature that is not modelled.
    pub fn check_connectivity(&self) -> Result<(), Error> {
        self.platform.check_connectivity(&self.placement.list_nodes())
    }

    /// Returns this cluster with another placement. A missing route is reported only when it is requested.
    pub fn with_placement(&self, placement: Placement) -> Self {
        Self { placement, domains: Arc::default(), ..self.clone() }
    }

    /// Returns this cluster with the latency and the bandwidth of every link multiplied by the given factors.
    pub fn with_scaled_links(&self, latency_scale: f64, bandwidth_scale: f64) -> Self {
        Self {
            latency_scale: self.latency_scale * latency_scale,
            bandwidth_scale: self.bandwidth_scale * bandwidth_scale,
            ..self.clone()
        }
    }

    pub fn platform(&self) -> &Arc<Platform> {
        &self.platform
    }

    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    pub fn model(&self) -> Model {
        self.model
    }

    pub fn constants(&self) -> &Constants {
        &self.constants
    }

    /// The number of ranks in the placement, which is the size of the largest communicator.
    pub fn max_ranks(&self) -> u32 {
        self.placement.hosts().len() as u32
    }

    /// Returns the host on which `rank` runs.
    pub fn get_host(&self, rank: u32) -> HostId {
        self.placement.hosts()[rank as usize]
    }

    /// Returns the host and the NUMA domain on which `rank` runs.
    #[inline]
    pub fn get_endpoint(&self, rank: u32) -> Endpoint {
        Endpoint {
            host: self.get_host(rank),
            domain: self.domains.get_or_init(|| self.assign_domains())[rank as usize],
        }
    }

    fn assign_domains(&self) -> Box<[u8]> {
        let mut rank_counts = FxHashMap::<HostId, u32>::default();
        let mut domains = vec![0; self.placement.hosts().len()];
        for (&host, domain) in self.placement.hosts().iter().zip(&mut domains) {
            let layout = self.get_node_layout(host);
            if layout.count_domains() > 1 {
                let rank_count = rank_counts.entry(host).or_default();
                *domain = layout.find_domain(*rank_count, self.constants.node.core_order);
                *rank_count += 1;
            }
        }
        domains.into()
    }

    pub fn get_node_layout(&self, host: HostId) -> NodeLayout {
        self.constants.node.get_layout(self.platform.core_count(host))
    }

    pub fn host_name(&self, host: HostId) -> &str {
        self.platform.host_name(host)
    }

    /// Returns the per-message processor costs of `host`, which may differ from those in [`Constants`].
    pub fn get_overheads(&self, host: HostId) -> &Overheads {
        &self.host_overheads[self.platform.get_host(host).config_id as usize]
    }

    /// The number of links, including the memory links. Every [`LinkId`] is below it.
    pub fn link_count(&self) -> usize {
        let memory_link_count = self.constants.memory_bandwidth.map_or(0, |_| self.platform.hosts.len());
        self.platform.links.link_count() + memory_link_count
    }

    pub fn get_link(&self, link_id: LinkId) -> Link {
        let link = self.get_unscaled_link(link_id);
        Link { bandwidth: link.bandwidth * self.bandwidth_scale, latency: link.latency * self.latency_scale, ..link }
    }

    /// Returns a link's name: its `id` in the file, or one derived from its cluster and host.
    pub fn format_link_name(&self, link_id: LinkId) -> String {
        match self.find_memory_link_host(link_id) {
            Some(host) => format!("memory_{}", self.host_name(host)),
            None => self.platform.links.format_name(link_id, &self.platform),
        }
    }

    /// Overwrites `route` with the route between two hosts, which may be the same. It has at least one link.
    pub fn find_route(&self, source: HostId, destination: HostId, route: &mut Route) -> Result<(), Error> {
        route.links.clear();
        route.latency = 0.0;
        if source != destination || !self.uses_default_loopback(source) {
            self.platform.find_route(source, destination, route)?;
        }
        if route.links.is_empty() {
            route.push(Hop { link: DEFAULT_LOOPBACK, latency: self.constants.loopback.latency });
        }
        if source == destination && self.constants.memory_bandwidth.is_some() {
            route.links.push(self.platform.links.link_count() as LinkId + source);
        }
        route.latency *= self.latency_scale;
        Ok(())
    }

    fn get_unscaled_link(&self, link_id: LinkId) -> Link {
        match self.find_memory_link_host(link_id).zip(self.constants.memory_bandwidth) {
            Some((host, bandwidth)) => {
                Link { bandwidth: bandwidth.max(self.compute_min_memory_bandwidth(host)), latency: 0.0, fatpipe: false }
            }
            None if link_id == DEFAULT_LOOPBACK => self.constants.loopback,
            None => self.platform.links.get(link_id),
        }
    }

    /// Returns the host whose memory `link_id` represents, or `None` for a link of the platform.
    fn find_memory_link_host(&self, link_id: LinkId) -> Option<HostId> {
        link_id.checked_sub(self.platform.links.link_count() as LinkId)
    }

    /// Returns the memory bandwidth in bytes per second that one flow needs to reach the bandwidth of the loopback of
    /// `host`. The model's default is raised to this value. A bandwidth that the user set is not, so it gives 0.
    fn compute_min_memory_bandwidth(&self, host: HostId) -> f64 {
        let mut route = Route::default();
        let is_set_by_user = self.platform.config.get_origin(SettingKey::MemoryBandwidth).is_some();
        if is_set_by_user || self.find_route(host, host, &mut route).is_err() {
            return 0.0;
        }
        let loopback_links = route.links.iter().filter(|&&link_id| self.find_memory_link_host(link_id).is_none());
        let bandwidths = loopback_links.map(|&link_id| self.get_unscaled_link(link_id).bandwidth);
        LOAD_WITH_CROSS_TRAFFIC * bandwidths.fold(f64::INFINITY, f64::min)
    }

    /// If the file declares no loopback, SimGrid routes messages within a host through the network. Real MPI libraries
    /// use shared memory, so the hardware model uses the default loopback instead.
    fn uses_default_loopback(&self, host: HostId) -> bool {
        let point = self.platform.get_host(host).point;
        self.model == Model::Hardware && !self.platform.get_zone(point.zone).routing.has_loopback(point.member)
    }

    /// Returns the rank counts of at least 2, ascending, that exactly fill the first node, switch, group or zone: the
    /// next rank is farther from rank 0 than all earlier ranks.
    pub fn find_topology_boundaries(&self) -> Vec<u32> {
        let hosts = self.placement.hosts();
        let mut max_separation = Separation::default();
        let mut boundaries = Vec::new();
        for rank in 1..self.max_ranks() {
            let separation = self.platform.measure_separation(hosts[0], hosts[rank as usize]);
            if separation > max_separation && rank > 1 {
                boundaries.push(rank);
            }
            max_separation = max_separation.max(separation);
        }
        boundaries
    }

    /// Returns a SHA-256 digest of all that affects times. A file's name, layout and comments do not change it.
    pub fn compute_fingerprint(&self) -> [u8; 32] {
        let Self { model, constants, latency_scale, bandwidth_scale, .. } = self;
        // The platform's digest covers the properties from which `host_overheads` derives.
        let mut hasher = Sha256::new_with_prefix(self.platform.digest);
        let is_memory_bandwidth_set = self.platform.config.get_origin(SettingKey::MemoryBandwidth).is_some();
        hasher.update(format!("{:?}", (model, constants, is_memory_bandwidth_set, latency_scale, bandwidth_scale)));
        self.placement.hosts().iter().for_each(|host| hasher.update(host.to_le_bytes()));
        hasher.finalize().into()
    }
}
