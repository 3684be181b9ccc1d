//! Routes in the solver's form: a *path* is a penalty and a list of weighted constraints.
//!
//! Paths are computed on first use and cached, since a table of all host pairs would be too large. The
//! [`network`](super::network) module defines penalties, weights and fair shares.

use rustc_hash::FxHashMap;

use super::{
    ids::{ConstraintId, Id, PathId},
    slab::Slab,
};
use crate::platform::{self, Cluster, Endpoint, HostId, InterconnectId, LinkId, Route};

/// SimGrid loads the reverse route with 0.05 of a flow's rate, for acknowledgements. Weights are in units of 0.05, so
/// that their sums are exact.
const REVERSE_WEIGHT: u32 = 1;
const FORWARD_WEIGHT: u32 = 20;

/// The most concurrent flows that one path can represent.
pub(super) const MAX_PATH_WIDTH: u32 = 32;

/// Unused paths that stay cached: enough for an alltoall among 512 hosts.
const SPARE_PATHS: usize = 1 << 18;

/// Elements of unused paths that stay cached, which is 64 MiB. It takes effect where routes are long.
const SPARE_ELEMENTS: usize = 1 << 23;

/// A rate bound within this relative distance of a shared link's limit is implied by that link.
const BOUND_TOLERANCE: f64 = 1e-14;

/// A limit on the flows that use it. Bandwidths are in bytes per second.
#[derive(Clone, Copy)]
pub(super) enum Constraint {
    /// A link on which the weighted rates add up to at most `bandwidth`.
    Shared { bandwidth: f64 },
    /// A limit on the fair share of each flow, from the TCP window or a loopback. The paths that start at one host and
    /// have the same limit use one such constraint.
    RateBound { max_share: f64 },
    /// A link that limits each flow separately. As in SimGrid, once one flow reaches `bandwidth`, all other flows on
    /// the link are limited to that flow's fair share.
    Fatpipe { bandwidth: f64 },
}

/// The use of one constraint by one path.
#[derive(Clone, Copy)]
pub(super) struct ConstraintElement {
    pub constraint: ConstraintId,
    /// The sum of [`FORWARD_WEIGHT`] and [`REVERSE_WEIGHT`] over the link's occurrences; the maximum on a fatpipe.
    pub weight: u32,
}

/// Stable key made of source, destination, `is_delayed` and width. A [`PathId`] is reused after eviction.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct PathKey(u64);

impl PathKey {
    /// NUMA domains distinguish only the paths within a host. A host id has at most 21 bits, and a domain at most 6.
    #[inline]
    fn new(source: Endpoint, destination: Endpoint, is_delayed: bool, width: u32) -> Self {
        let domain_mask = if source.host == destination.host { u8::MAX } else { 0 };
        let pack = |Endpoint { host, domain }| u64::from(domain & domain_mask) << 21 | u64::from(host);
        Self(u64::from(width - 1) << 59 | pack(source) << 28 | pack(destination) << 1 | u64::from(is_delayed))
    }
}

/// The route from one host to another, with the reverse route if cross traffic is on.
#[derive(Clone, Copy, Default)]
pub(super) struct Path {
    pub key: PathKey,
    /// The sum of the link latencies, in seconds.
    pub latency: f64,
    /// The bytes that the narrowest link could carry in the time that a node's adapters need for one message. They are
    /// added to each message between hosts, so that the ranks of a node share its message rate.
    pub overhead_bytes: f64,
    /// A flow's rate is its fair share divided by this.
    pub penalty: f64,
    /// `1 / (FORWARD_WEIGHT × penalty)`.
    usage_per_weight: f64,
    /// The fair share of a flow that has the network to itself.
    pub uncontended_share: f64,
    pub has_fatpipe: bool,
    /// The range of the path's elements in [`PathCache::elements`].
    first_element: u32,
    end_element: u32,
}

impl Path {
    #[inline]
    pub fn count_elements(&self) -> u32 {
        self.end_element - self.first_element
    }

    /// Returns the bandwidth that a flow takes from the element's link, per unit of its fair share.
    #[inline]
    pub fn compute_usage(&self, element: ConstraintElement) -> f64 {
        self.usage_per_weight * f64::from(element.weight)
    }
}

/// The paths and constraints that a simulator has used.
///
/// Ids are assigned in order of first use, which depends on earlier runs. No result may depend on their order.
pub(super) struct PathCache<'a> {
    cluster: &'a Cluster,
    ids_by_key: FxHashMap<PathKey, PathId>,
    paths: Slab<PathId, Path>,
    /// The elements of all paths, concatenated.
    elements: Vec<ConstraintElement>,
    /// The cache is full at this many paths.
    path_capacity: usize,
    /// The cache is full above this many elements.
    element_capacity: usize,
    /// Indexed by [`ConstraintId`]. Constraints are never evicted.
    constraints: Vec<Constraint>,
    /// Per link of the platform, the index of its constraint plus 1, or 0. Zeroed pages take no memory until written.
    constraint_numbers: Vec<u32>,
    /// The rate bounds, by source host and the bits of `max_share`.
    rate_bounds: FxHashMap<(HostId, u64), ConstraintId>,
    /// The constraints of the links between the NUMA domains and sockets of each host.
    interconnects: FxHashMap<(HostId, InterconnectId), ConstraintId>,
    /// Per constraint, the index of its latest element. It detects a repeated link in a path without a search.
    latest_elements: Vec<u32>,
    /// A reused buffer.
    route: Route,
}

impl<'a> PathCache<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            ids_by_key: FxHashMap::default(),
            paths: Slab::default(),
            elements: Vec::new(),
            path_capacity: SPARE_PATHS,
            element_capacity: SPARE_ELEMENTS,
            constraints: Vec::new(),
            constraint_numbers: vec![0; cluster.link_count()],
            rate_bounds: FxHashMap::default(),
            interconnects: FxHashMap::default(),
            latest_elements: Vec::new(),
            route: Route::default(),
        }
    }

    #[inline]
    pub fn get(&self, id: PathId) -> &Path {
        &self.paths[id]
    }

    #[inline]
    pub fn get_elements(&self, path: &Path) -> &[ConstraintElement] {
        &self.elements[path.first_element as usize..path.end_element as usize]
    }

    #[inline]
    pub fn get_constraint(&self, id: ConstraintId) -> Constraint {
        self.constraints[id.index()]
    }

    /// Returns all constraints, indexed by [`ConstraintId`].
    #[inline]
    pub fn get_constraints(&self) -> &[Constraint] {
        &self.constraints
    }

    /// Returns the path between two endpoints, and computes it if it is not cached.
    ///
    /// `is_delayed` is false for a message whose latency factor is 0. SimGrid gives such a message a penalty of 1.
    #[inline]
    pub fn find_path(
        &mut self,
        source: Endpoint,
        destination: Endpoint,
        is_delayed: bool,
    ) -> Result<PathId, Box<platform::Error>> {
        self.find_wide_path(source, destination, is_delayed, 1)
    }

    /// Like [`Self::find_path`], for a flow that represents `width` equal concurrent flows, up to [`MAX_PATH_WIDTH`].
    /// Its fair share is that of each of them, so it loads the shared links `width` times as much.
    #[inline]
    pub fn find_wide_path(
        &mut self,
        source: Endpoint,
        destination: Endpoint,
        is_delayed: bool,
        width: u32,
    ) -> Result<PathId, Box<platform::Error>> {
        let key = PathKey::new(source, destination, is_delayed, width);
        if let Some(&id) = self.ids_by_key.get(&key) {
            return Ok(id);
        }
        let id = self.add_path(source, destination, is_delayed, width)?;
        self.paths[id].key = key;
        self.ids_by_key.insert(key, id);
        Ok(id)
    }

    /// Whether [`Self::evict_unused`] should be called before the next path is added.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.ids_by_key.len() >= self.path_capacity
    }

    /// Evicts all paths except `used_paths`, which keep their ids. The capacity then grows with the remaining paths,
    /// so that the amortised cost of eviction is constant.
    pub fn evict_unused(&mut self, used_paths: impl Iterator<Item = PathId>) {
        let mut is_used = vec![false; self.paths.get_peak_count()];
        used_paths.for_each(|id| is_used[id.index()] = true);
        let mut kept_elements = Vec::new();
        self.ids_by_key.retain(|_, &mut id| {
            if is_used[id.index()] {
                let path = &mut self.paths[id];
                let elements = &self.elements[path.first_element as usize..path.end_element as usize];
                path.first_element = kept_elements.len() as u32;
                kept_elements.extend_from_slice(elements);
                path.end_element = kept_elements.len() as u32;
            } else {
                self.paths.release(id);
            }
            is_used[id.index()]
        });
        self.elements.clear();
        self.elements.append(&mut kept_elements);
        self.path_capacity = 2 * self.ids_by_key.len() + SPARE_PATHS;
        self.element_capacity = 2 * self.elements.len() + SPARE_ELEMENTS;
    }

    /// Computes and stores a path. Floating-point operations are in SimGrid's order, because the last bit decides
    /// whether a flow's rate bound or a fatpipe limits it first.
    #[inline(never)]
    fn add_path(
        &mut self,
        source: Endpoint,
        destination: Endpoint,
        is_delayed: bool,
        width: u32,
    ) -> Result<PathId, Box<platform::Error>> {
        let constants = self.cluster.constants();
        let mut route = std::mem::take(&mut self.route);
        self.cluster.find_route(source.host, destination.host, &mut route)?;

        let first_element = self.elements.len();
        let mut latency = route.latency;
        let (mut penalty, mut max_rate) = (latency, f64::INFINITY);
        for &link in &route.links {
            let bandwidth = self.add_link(link, FORWARD_WEIGHT, first_element);
            penalty += constants.weight_s / bandwidth;
            max_rate = max_rate.min(bandwidth);
        }
        let (is_loopback, mut overhead_bytes) = (source.host == destination.host, 0.0);
        if !is_loopback {
            let adapter_count = f64::from(constants.node.adapter_count);
            overhead_bytes = max_rate / (constants.node.message_rate * adapter_count);
            if constants.node.adapter_count > 1 {
                max_rate = max_rate.min(self.cluster.get_link(route.links[0]).bandwidth / adapter_count);
            }
        }
        if latency == 0.0 || !is_delayed {
            penalty = 1.0;
        }
        if latency > 0.0 && constants.tcp_gamma > 0.0 {
            max_rate = max_rate.min(constants.tcp_gamma / (2.0 * latency));
        }
        // A missing reverse route is no error: the path then has no cross traffic.
        if constants.cross_traffic && self.cluster.find_route(destination.host, source.host, &mut route).is_ok() {
            for &link in &route.links {
                self.add_link(link, REVERSE_WEIGHT, first_element);
            }
        }
        self.route = route;
        // The penalty omits this latency: shared memory has no round trips that would favour short routes.
        if is_loopback && source.domain != destination.domain {
            latency += self.add_interconnects(source, destination);
        }
        if width > 1 {
            for element in &mut self.elements[first_element..] {
                if let Constraint::Shared { .. } = self.constraints[element.constraint.index()] {
                    element.weight *= width;
                }
            }
        }

        let usage_per_weight = 1.0 / (f64::from(FORWARD_WEIGHT) * penalty);
        let mut path = Path {
            latency,
            overhead_bytes,
            penalty,
            usage_per_weight,
            first_element: first_element as u32,
            ..Path::default()
        };
        let max_share = (max_rate * penalty).min(f64::MAX);
        path.uncontended_share = self.apply_rate_bound(&path, max_share, source.host, is_loopback);
        path.end_element = self.elements.len() as u32;
        path.has_fatpipe = self
            .get_elements(&path)
            .iter()
            .any(|element| matches!(self.get_constraint(element.constraint), Constraint::Fatpipe { .. }));
        if self.elements.len() > self.element_capacity {
            // This makes `is_full` true without a second comparison on the hot path.
            self.path_capacity = 0;
        }
        Ok(self.paths.insert(path))
    }

    /// Adds one occurrence of a link to the path whose elements start at `first_element`. Returns its bandwidth.
    #[inline(always)]
    fn add_link(&mut self, link_id: LinkId, weight: u32, first_element: usize) -> f64 {
        if self.constraint_numbers[link_id as usize] == 0 {
            let link = self.cluster.get_link(link_id);
            let bandwidth = link.bandwidth;
            let constraint =
                if link.fatpipe { Constraint::Fatpipe { bandwidth } } else { Constraint::Shared { bandwidth } };
            self.constraint_numbers[link_id as usize] = self.add_constraint(constraint).index() as u32 + 1;
        }
        let id = ConstraintId::from_index((self.constraint_numbers[link_id as usize] - 1) as usize);
        let (constraint, latest_index) = (self.get_constraint(id), self.latest_elements[id.index()] as usize);
        let existing = self
            .elements
            .get_mut(latest_index)
            .filter(|element| latest_index >= first_element && element.constraint == id);
        match (existing, constraint) {
            (Some(element), Constraint::Shared { .. }) => element.weight += weight,
            (Some(element), _) => element.weight = element.weight.max(weight),
            (None, _) => {
                self.latest_elements[id.index()] = self.elements.len() as u32;
                self.elements.push(ConstraintElement { constraint: id, weight });
            }
        }
        let (Constraint::Shared { bandwidth }
        | Constraint::Fatpipe { bandwidth }
        | Constraint::RateBound { max_share: bandwidth }) = constraint;
        bandwidth
    }

    /// Adds the links between two NUMA domains of one host to the path under construction. Returns their latency.
    fn add_interconnects(&mut self, source: Endpoint, destination: Endpoint) -> f64 {
        let (node, layout) = (self.cluster.constants().node, self.cluster.get_node_layout(source.host));
        let mut latency = 0.0;
        for (id, link) in node.list_interconnects(layout, source.domain, destination.domain) {
            let next_id = ConstraintId::from_index(self.constraints.len());
            let constraint = *self.interconnects.entry((source.host, id)).or_insert(next_id);
            if constraint == next_id {
                self.add_constraint(Constraint::Shared { bandwidth: link.bandwidth });
            }
            self.elements.push(ConstraintElement { constraint, weight: FORWARD_WEIGHT });
            latency += link.latency;
        }
        latency
    }

    /// Appends a [`Constraint::RateBound`] of `max_share` to the path under construction, unless one of its links
    /// implies the bound. Returns [`Path::uncontended_share`].
    fn apply_rate_bound(&mut self, path: &Path, max_share: f64, source: HostId, is_loopback: bool) -> f64 {
        let first_element = path.first_element as usize;
        // The fair shares at which a single flow saturates a shared link and a fatpipe.
        let (mut shared_limit, mut fatpipe_limit) = (f64::INFINITY, f64::INFINITY);
        for element in &mut self.elements[first_element..] {
            match self.constraints[element.constraint.index()] {
                Constraint::Shared { bandwidth } => {
                    shared_limit = shared_limit.min(bandwidth / path.compute_usage(*element))
                }
                Constraint::Fatpipe { bandwidth } => {
                    let saturating_share =
                        bandwidth / (f64::from(element.weight) / f64::from(FORWARD_WEIGHT) / path.penalty);
                    if max_share < saturating_share {
                        // The rate bound limits the flow first, so it never limits other flows on the fatpipe.
                        element.weight = 0;
                    } else {
                        fatpipe_limit = fatpipe_limit.min(saturating_share);
                    }
                }
                Constraint::RateBound { .. } => {}
            }
        }
        // All flows on a loopback have the same penalty, so a rate bound is equivalent to its fatpipe.
        if is_loopback && shared_limit.is_infinite() && self.elements.len() == first_element + 1 {
            self.elements.pop();
            fatpipe_limit = f64::INFINITY;
        }
        // A flow that can saturate a fatpipe gets no rate bound, which would fix its share before it limits others.
        if max_share * (1.0 + BOUND_TOLERANCE) < shared_limit && fatpipe_limit.is_infinite() {
            let next_id = ConstraintId::from_index(self.constraints.len());
            let constraint = *self.rate_bounds.entry((source, max_share.to_bits())).or_insert(next_id);
            if constraint == next_id {
                self.add_constraint(Constraint::RateBound { max_share });
            }
            self.elements.push(ConstraintElement { constraint, weight: 0 });
        }
        shared_limit.min(fatpipe_limit).min(max_share)
    }

    fn add_constraint(&mut self, constraint: Constraint) -> ConstraintId {
        self.constraints.push(constraint);
        self.latest_elements.push(0);
        ConstraintId::from_index(self.constraints.len() - 1)
    }
}
