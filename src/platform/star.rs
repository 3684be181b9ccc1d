//! A zone with `routing="Cluster"`: each host has its own links to a switch, which may have a backbone link.

use rustc_hash::FxHashMap;

use super::{
    error::Span,
    links::{Hop, Route},
    zone::MemberIndex,
};

/// The links of a star zone.
#[derive(Default)]
pub struct Star {
    /// From `<host_link>` and `<cabinet>`. A member without an entry is attached directly to the switch.
    pub host_links: FxHashMap<MemberIndex, HostLinks>,
    pub loopbacks: FxHashMap<MemberIndex, Vec<Hop>>,
    pub backbone: Option<Hop>,
    /// The span of the `id` of each `<host>`, for the error about a missing `<host_link>`.
    pub host_spans: FxHashMap<MemberIndex, Span>,
}

/// The links from a host to the switch and back.
pub struct HostLinks {
    pub up: Hop,
    pub down: Hop,
}

impl Star {
    /// Appends the route between two members. It is empty if neither has host links.
    pub fn append_route(&self, source: MemberIndex, destination: MemberIndex, route: &mut Route) {
        if source == destination
            && let Some(loopback) = self.loopbacks.get(&source)
        {
            return route.extend(loopback.iter().copied());
        }
        let up = self.host_links.get(&source).map(|links| links.up);
        let down = self.host_links.get(&destination).map(|links| links.down);
        route.extend_distinct(&[up, up.or(down).and(self.backbone), down]);
    }

    /// Returns the span of `member` if it is a host that has no `<host_link>`.
    pub fn find_unlinked_host(&self, member: MemberIndex) -> Option<&Span> {
        self.host_spans.get(&member).filter(|_| !self.host_links.contains_key(&member))
    }
}
