//! `topology="DRAGONFLY"`: a dragonfly with minimal routing. Groups contain chassis, chassis contain routers, and
//! routers have hosts.
//!
//! As on a Cray XC, green cables connect the routers of a chassis, black cables connect the routers in the same slot of
//! a group's chassis, and blue cables connect groups. The router in slot `g` of a group's first chassis has the blue
//! cable to group `g`.

use std::fmt;

use itertools::Itertools;

use super::{CableCount, Cables, Limiters, LinkBuilder, MemberIndex, Route, Topology, count_hosts, parse_counts};

const PARAMETER_SYNTAX: &str =
    "the parameters of a dragonfly are `groups,links;chassis,links;routers,links;hosts`, as in `4,2;2,2;4,1;4`";

pub struct Dragonfly {
    /// One clique whose vertices are the groups.
    blue: Cliques,
    /// One clique per group and slot, whose vertices are the chassis.
    black: Cliques,
    /// One clique per chassis, whose vertices are the slots.
    green: Cliques,
    hosts_per_router: u32,
    host_cables: Cables,
    host_limiters: Limiters,
    router_limiters: Limiters,
}

/// Complete graphs of `size` vertices each, with one cable per edge.
struct Cliques {
    size: u32,
    cables: Cables,
}

impl Cliques {
    /// Each edge models `parallel_cable_count` cables as one with their total bandwidth.
    fn new(
        colour: &str,
        clique_count: u32,
        size: u32,
        parallel_cable_count: u32,
        builder: &mut LinkBuilder,
    ) -> Result<Self, String> {
        let edge_count = CableCount::Numbered(u64::from(clique_count) * count_pairs(size));
        Ok(Self { size, cables: builder.add_cables(colour, edge_count, parallel_cable_count)? })
    }

    /// Appends the link from the vertex `source` to the vertex `destination` of one clique.
    fn append_edge(&self, clique_index: u32, source: u32, destination: u32, route: &mut Route) {
        // The edges of a clique are numbered row by row in the lower triangle of its adjacency matrix.
        let edge_index = count_pairs(source.max(destination)) as u32 + source.min(destination);
        route
            .push(self.cables.get_hop(clique_index * count_pairs(self.size) as u32 + edge_index, source < destination));
    }
}

/// Returns the number of unordered pairs of `item_count` items.
fn count_pairs(item_count: u32) -> u64 {
    u64::from(item_count) * u64::from(item_count.saturating_sub(1)) / 2
}

/// The coordinates of a router. `chassis` is an index within the group, and `slot` within the chassis.
#[derive(Clone, Copy)]
struct Router {
    group: u32,
    chassis: u32,
    slot: u32,
}

impl Dragonfly {
    /// Builds a dragonfly from `topo_parameters`; see [`PARAMETER_SYNTAX`]. The three `links` are the numbers of
    /// parallel blue, black and green cables.
    pub fn new(parameters: &str, builder: &mut LinkBuilder) -> Result<Self, String> {
        let lists = parameters.split(';').collect_array::<4>().ok_or(PARAMETER_SYNTAX)?.map(parse_counts);
        let lists: Vec<Vec<u32>> = lists.into_iter().collect::<Result<_, _>>()?;
        let (
            &[group_count, blue_count],
            &[chassis_count, black_count],
            &[slot_count, green_count],
            &[hosts_per_router],
        ) = (&*lists[0], &*lists[1], &*lists[2], &*lists[3])
        else {
            return Err(PARAMETER_SYNTAX.into());
        };
        if group_count > slot_count {
            return Err(format!(
                "{group_count} groups need at least {group_count} routers per chassis, but there are {slot_count}"
            ));
        }
        let per_host =
            builder.count_per_host(count_hosts(&[group_count, chassis_count, slot_count, hosts_per_router])?);
        let per_router = CableCount::Numbered((group_count * chassis_count * slot_count).into());
        Ok(Self {
            blue: Cliques::new("blue", 1, group_count, blue_count, builder)?,
            black: Cliques::new("black", group_count * slot_count, chassis_count, black_count, builder)?,
            green: Cliques::new("green", group_count * chassis_count, slot_count, green_count, builder)?,
            hosts_per_router,
            host_cables: builder.add_cables("link", per_host, 1)?,
            host_limiters: builder.add_limiters("limiter", per_host)?,
            router_limiters: builder.add_limiters("router_limiter", per_router)?,
        })
    }

    fn find_router(&self, host: MemberIndex) -> Router {
        let router_index = host / self.hosts_per_router;
        let chassis_index = router_index / self.green.size;
        Router {
            group: chassis_index / self.black.size,
            chassis: chassis_index % self.black.size,
            slot: router_index % self.green.size,
        }
    }

    /// Returns the index of the chassis of `router` among those of all groups.
    fn get_global_chassis_index(&self, router: Router) -> u32 {
        router.group * self.black.size + router.chassis
    }

    fn append_router_limiter(&self, router: Router, route: &mut Route) {
        self.router_limiters.append(self.get_global_chassis_index(router) * self.green.size + router.slot, route);
    }

    /// Moves `router` to `slot` of its chassis over a green cable, unless it is already there.
    fn move_to_slot(&self, router: &mut Router, slot: u32, route: &mut Route) {
        if router.slot != slot {
            self.append_router_limiter(*router, route);
            self.green.append_edge(self.get_global_chassis_index(*router), router.slot, slot, route);
            router.slot = slot;
        }
    }

    /// Moves `router` to `chassis` of its group over a black cable, unless it is already there.
    fn move_to_chassis(&self, router: &mut Router, chassis: u32, route: &mut Route) {
        if router.chassis != chassis {
            self.append_router_limiter(*router, route);
            self.black.append_edge(router.group * self.green.size + router.slot, router.chassis, chassis, route);
            router.chassis = chassis;
        }
    }
}

impl Topology for Dragonfly {
    fn host_count(&self) -> u32 {
        self.blue.size * self.black.size * self.green.size * self.hosts_per_router
    }

    fn append_route(&self, source: MemberIndex, destination: MemberIndex, route: &mut Route) {
        let (mut router, target) = (self.find_router(source), self.find_router(destination));
        self.host_limiters.append(source, route);
        route.push(self.host_cables.get_up_hop(source));
        if router.group != target.group {
            self.move_to_slot(&mut router, target.group, route);
            self.move_to_chassis(&mut router, 0, route);
            self.blue.append_edge(0, router.group, target.group, route);
            self.append_router_limiter(router, route);
            router = Router { group: target.group, chassis: 0, slot: router.group };
        }
        if router.slot != target.slot {
            self.move_to_slot(&mut router, target.slot, route);
            // SimGrid resets the chassis to 0 after this hop. That is reproduced so that the times are equal.
            router.chassis = 0;
        }
        self.move_to_chassis(&mut router, target.chassis, route);
        self.append_router_limiter(target, route);
        route.push(self.host_cables.get_down_hop(destination));
        self.host_limiters.append(destination, route);
    }

    fn find_common_level(&self, first: MemberIndex, second: MemberIndex) -> u32 {
        let hosts_per_chassis = self.hosts_per_router * self.green.size;
        let unit_sizes = [1, self.hosts_per_router, hosts_per_chassis, hosts_per_chassis * self.black.size];
        unit_sizes.iter().filter(|&size| first / size != second / size).count() as u32
    }
}

impl fmt::Display for Dragonfly {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "dragonfly, {} groups x {} chassis x {} routers x {} hosts",
            self.blue.size, self.black.size, self.green.size, self.hosts_per_router
        )
    }
}
