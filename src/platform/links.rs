//! Links and routes. Identical links are stored as one range of ids, so a cluster's links take constant memory.

use super::{HostId, Platform, limits};

/// The index of a link. Ids are dense, so they can index an array.
pub type LinkId = u32;

/// The link from a host to itself where the platform file declares none.
pub const DEFAULT_LOOPBACK: LinkId = 0;

/// The properties of a link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// In bytes per second.
    pub bandwidth: f64,
    /// In seconds.
    pub latency: f64,
    /// SimGrid's `FATPIPE` policy: `bandwidth` limits each flow, not the sum of all flows.
    pub fatpipe: bool,
}

/// The links that a message crosses between two hosts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    /// A link that is listed twice carries the message twice.
    pub links: Vec<LinkId>,
    /// The sum of the links' latencies in seconds, added in SimGrid's order so that it is rounded identically.
    pub latency: f64,
}

impl Route {
    pub(super) fn push(&mut self, hop: Hop) {
        self.links.push(hop.link);
        self.latency += hop.latency;
    }

    pub(super) fn extend(&mut self, hops: impl IntoIterator<Item = Hop>) {
        hops.into_iter().for_each(|hop| self.push(hop));
    }

    /// Appends each link of `hops` once, even if `hops` lists it several times.
    pub(super) fn extend_distinct(&mut self, hops: &[Option<Hop>]) {
        let start_index = self.links.len();
        for &hop in hops.iter().flatten() {
            if !self.links[start_index..].contains(&hop.link) {
                self.push(hop);
            }
        }
    }
}

/// A link with a copy of its latency in seconds, so that building a route needs no look-up in the [`LinkTable`].
#[derive(Clone, Copy)]
pub struct Hop {
    pub link: LinkId,
    pub latency: f64,
}

/// Identical cables, indexed from 0. A duplex cable is two links, up and down; any other is one shared link.
#[derive(Clone, Copy)]
pub struct Cables {
    first_link: LinkId,
    latency: f64,
    pub is_duplex: bool,
}

impl Cables {
    pub fn get_up_hop(self, cable_index: u32) -> Hop {
        self.get_hop(cable_index, true)
    }

    pub fn get_down_hop(self, cable_index: u32) -> Hop {
        self.get_hop(cable_index, false)
    }

    pub fn get_hop(self, cable_index: u32, is_up: bool) -> Hop {
        let offset = if self.is_duplex { 2 * cable_index + u32::from(!is_up) } else { cable_index };
        Hop { link: self.first_link + offset, latency: self.latency }
    }
}

/// One link as a single cable that serves both directions.
impl From<Hop> for Cables {
    fn from(Hop { link, latency }: Hop) -> Self {
        Self { first_link: link, latency, is_duplex: false }
    }
}

/// The number of cables in a range, and the suffix that distinguishes their names.
#[derive(Clone, Copy)]
pub enum CableCount {
    /// A single cable, without a suffix.
    One,
    /// Cables whose suffix is their index.
    Numbered(u64),
    /// One cable for each of some consecutive hosts. The suffix is the host's name.
    PerHost { first_host: HostId, host_count: u64 },
}

/// Consecutive link ids with the same properties.
struct LinkRange {
    name: String,
    cable_count: CableCount,
    cables: Cables,
    link: Link,
}

/// All links of a platform.
#[derive(Default)]
pub struct LinkTable {
    /// Sorted by link id.
    ranges: Vec<LinkRange>,
    link_count: u32,
}

impl LinkTable {
    /// Allocates ids for cables with the properties of `link`.
    pub fn add_cables(
        &mut self,
        name: String,
        cable_count: CableCount,
        link: Link,
        is_duplex: bool,
    ) -> Result<Cables, String> {
        let count = match cable_count {
            CableCount::One => 1,
            CableCount::Numbered(count) | CableCount::PerHost { host_count: count, .. } => count,
        };
        let new_link_count = count.saturating_mul(1 + u64::from(is_duplex)).saturating_add(self.link_count.into());
        if new_link_count > limits::MAX_LINKS {
            return Err(format!("the platform has more than the limit of {} links", limits::MAX_LINKS));
        }
        if self.ranges.len() >= limits::MAX_LINK_RANGES {
            return Err(format!(
                "the platform has more than the limit of {} link declarations",
                limits::MAX_LINK_RANGES
            ));
        }
        let cables = Cables { first_link: self.link_count, latency: link.latency, is_duplex };
        self.ranges.push(LinkRange { name, cable_count, cables, link });
        self.link_count = new_link_count as u32;
        Ok(cables)
    }

    pub fn link_count(&self) -> usize {
        self.link_count as usize
    }

    pub fn get(&self, link: LinkId) -> Link {
        self.find_range(link).link
    }

    /// Returns the name of `link`, such as `cluster_link_node3_UP`.
    pub fn format_name(&self, link: LinkId, platform: &Platform) -> String {
        let LinkRange { name, cable_count, cables, .. } = self.find_range(link);
        let offset = link - cables.first_link;
        let (cable_index, direction) =
            if cables.is_duplex { (offset / 2, ["_UP", "_DOWN"][offset as usize % 2]) } else { (offset, "") };
        match cable_count {
            CableCount::One => format!("{name}{direction}"),
            CableCount::Numbered(_) => format!("{name}_{cable_index}{direction}"),
            CableCount::PerHost { first_host, .. } => {
                format!("{name}_{}{direction}", platform.host_name(first_host + cable_index))
            }
        }
    }

    fn find_range(&self, link: LinkId) -> &LinkRange {
        &self.ranges[self.ranges.partition_point(|range| range.cables.first_link <= link) - 1]
    }
}
