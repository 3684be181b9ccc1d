//! `topology="FLAT"`: hosts on one switch, whose capacity is that of the backbone link if there is one.

use std::fmt;

use super::{Cables, Limiters, LinkBuilder, MemberIndex, Route, Topology};

/// A flat cluster. The member after the last host is the cluster's router, which has no link of its own.
pub struct Flat {
    host_count: u32,
    host_cables: Cables,
    limiters: Limiters,
    backbone: Option<Cables>,
}

impl Flat {
    pub fn new(host_count: u32, backbone: Option<Cables>, builder: &mut LinkBuilder) -> Result<Self, String> {
        let per_host = builder.count_per_host(host_count);
        Ok(Self {
            host_count,
            host_cables: builder.add_cables("link", per_host, 1)?,
            limiters: builder.add_limiters("limiter", per_host)?,
            backbone,
        })
    }
}

impl Topology for Flat {
    fn host_count(&self) -> u32 {
        self.host_count
    }

    fn append_route(&self, source: MemberIndex, destination: MemberIndex, route: &mut Route) {
        let (is_source_host, is_destination_host) = (source < self.host_count, destination < self.host_count);
        if is_source_host {
            self.limiters.append(source, route);
            route.push(self.host_cables.get_up_hop(source));
        }
        if is_source_host || is_destination_host {
            route.extend(self.backbone.map(|backbone| backbone.get_up_hop(0)));
        }
        // The route from a host to itself lists no link twice.
        if is_destination_host && (source != destination || self.host_cables.is_duplex) {
            route.push(self.host_cables.get_down_hop(destination));
        }
        if is_destination_host && source != destination {
            self.limiters.append(destination, route);
        }
    }

    fn find_common_level(&self, _: MemberIndex, _: MemberIndex) -> u32 {
        1
    }
}

impl fmt::Display for Flat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.backbone.is_some() {
            "one switch with a backbone"
        } else {
            "one non-blocking switch"
        })
    }
}
