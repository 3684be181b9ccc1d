//! The inside of a node: its sockets, NUMA domains and network adapters.
//!
//! SimGrid has no such parts, so they are `coll-tune/` properties that only the hardware model reads. Cores are
//! numbered through one NUMA domain after another, and domains through one socket after another.

use smallvec::SmallVec;

use super::HostId;

/// A node with at least this many cores has two sockets by default, as most nodes of HPC clusters do.
const MIN_CORES_OF_TWO_SOCKETS: u32 = 16;
/// The default NUMA domains have at least this many cores: a quarter of a 64-core AMD EPYC.
const MIN_CORES_PER_DOMAIN: u32 = 16;

/// Where a rank runs: one end of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub host: HostId,
    /// The index of the NUMA domain within the host.
    pub domain: u8,
}

/// The first NUMA domain of the host.
impl From<HostId> for Endpoint {
    fn from(host: HostId) -> Self {
        Self { host, domain: 0 }
    }
}

/// The order in which the ranks of a node take its cores. The names are those of Open MPI's `--map-by`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum CoreOrder {
    /// Consecutive ranks take consecutive cores.
    Core,
    /// Consecutive ranks alternate between the sockets.
    Socket,
}

/// The link by which messages leave a NUMA domain or a socket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interconnect {
    /// In bytes per second, shared by all messages that leave one domain or socket.
    pub bandwidth: f64,
    /// In seconds, in addition to the loopback's.
    pub latency: f64,
}

/// The settings that describe all nodes of a platform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NodeConstants {
    /// `None` derives the count from the host's cores.
    pub socket_count: Option<u32>,
    /// The NUMA domains of the whole node. `None` derives the count from the host's cores.
    pub domain_count: Option<u32>,
    pub core_order: CoreOrder,
    /// The adapters among which the bandwidth of the node's link is divided. One message uses one of them.
    pub adapter_count: u32,
    /// The messages per second that one adapter can send, and that it can receive.
    pub message_rate: f64,
    /// Applies only where a socket has several NUMA domains.
    pub domain_link: Interconnect,
    pub socket_link: Interconnect,
}

/// The sockets and NUMA domains of one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeLayout {
    core_count: u32,
    pub socket_count: u32,
    domains_per_socket: u32,
}

/// Identifies one [`Interconnect`] of a host by the index of the domain or socket that it leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InterconnectId {
    Domain(u8),
    Socket(u8),
}

impl NodeConstants {
    /// Nodes that have no inner structure and no limit on their message rate, as in SimGrid.
    pub const UNIFORM: Self = Self {
        socket_count: Some(1),
        domain_count: Some(1),
        core_order: CoreOrder::Core,
        adapter_count: 1,
        message_rate: f64::INFINITY,
        domain_link: Interconnect { bandwidth: f64::INFINITY, latency: 0.0 },
        socket_link: Interconnect { bandwidth: f64::INFINITY, latency: 0.0 },
    };

    /// Returns the layout of a host with `core_count` cores. Every socket and every domain has at least one core.
    pub fn get_layout(&self, core_count: u32) -> NodeLayout {
        let has_two_sockets = core_count >= MIN_CORES_OF_TWO_SOCKETS
            && self.domain_count.is_none_or(|domain_count| domain_count.is_multiple_of(2));
        let socket_count = self.socket_count.unwrap_or(if has_two_sockets { 2 } else { 1 }).min(core_count);
        let cores_per_socket = core_count / socket_count;
        let domains_per_socket = match self.domain_count {
            Some(domain_count) => domain_count / socket_count,
            None => (cores_per_socket / MIN_CORES_PER_DOMAIN).max(1).isolate_highest_one(),
        };
        let max_per_socket = cores_per_socket.min(super::limits::MAX_NODE_PARTS / socket_count);
        NodeLayout { core_count, socket_count, domains_per_socket: domains_per_socket.clamp(1, max_per_socket) }
    }

    /// Returns the links that a message crosses from the domain `source` of a host to its domain `destination`.
    pub fn list_interconnects(
        &self,
        layout: NodeLayout,
        source: u8,
        destination: u8,
    ) -> SmallVec<(InterconnectId, Interconnect), 2> {
        let mut links = SmallVec::new();
        if source != destination && layout.domains_per_socket > 1 {
            links.push((InterconnectId::Domain(source), self.domain_link));
        }
        if layout.get_socket(source) != layout.get_socket(destination) {
            links.push((InterconnectId::Socket(layout.get_socket(source)), self.socket_link));
        }
        links
    }
}

impl NodeLayout {
    pub fn count_domains(self) -> u32 {
        self.socket_count * self.domains_per_socket
    }

    fn get_socket(self, domain: u8) -> u8 {
        domain / self.domains_per_socket as u8
    }

    /// Returns the NUMA domain of the host's rank with the index `local_rank`. More ranks than cores wrap around.
    pub(super) fn find_domain(self, local_rank: u32, order: CoreOrder) -> u8 {
        let slot = local_rank % self.core_count;
        let scale_to_domains = |slot: u32, count: u32| u64::from(slot) * u64::from(count) / u64::from(self.core_count);
        match order {
            CoreOrder::Core => scale_to_domains(slot, self.count_domains()) as u8,
            CoreOrder::Socket => {
                let first_domain = slot % self.socket_count * self.domains_per_socket;
                first_domain as u8 + scale_to_domains(slot, self.domains_per_socket) as u8
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DERIVED: NodeConstants = NodeConstants { socket_count: None, domain_count: None, ..NodeConstants::UNIFORM };

    #[test]
    fn default_layouts_follow_the_core_count() {
        for (core_count, expected) in [(1, (1, 1)), (12, (1, 1)), (42, (2, 2)), (80, (2, 4)), (128, (2, 8))] {
            let layout = DERIVED.get_layout(core_count);
            assert_eq!((layout.socket_count, layout.count_domains()), expected, "{core_count} cores");
        }
        assert_eq!(DERIVED.get_layout(u32::MAX).count_domains(), super::super::limits::MAX_NODE_PARTS);
    }

    #[test]
    fn ranks_fill_domains_or_alternate_between_sockets() {
        let layout = NodeConstants { socket_count: Some(2), domain_count: Some(4), ..DERIVED }.get_layout(8);
        let list_domains = |order| (0..9).map(|rank| layout.find_domain(rank, order)).collect::<Vec<_>>();
        assert_eq!(list_domains(CoreOrder::Core), [0, 0, 1, 1, 2, 2, 3, 3, 0]);
        assert_eq!(list_domains(CoreOrder::Socket), [0, 2, 0, 2, 1, 3, 1, 3, 0]);
    }
}
