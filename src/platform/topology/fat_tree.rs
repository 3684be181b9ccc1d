//! `topology="FAT_TREE"`: a fat tree with destination-mod-k routing.
//!
//! A node is a host or a switch. The switches of a level that have the same hosts below them form a group, and each
//! host is a group of one. The index of a node in its level is `group * group_size + position`, where the position
//! encodes the parent that was chosen at each level on the way up.

use std::fmt;

use itertools::{Itertools, izip};

use super::{CableCount, Cables, Limiters, LinkBuilder, MemberIndex, Route, Topology, count_hosts, parse_counts};

const PARAMETER_SYNTAX: &str = "the parameters of a fat tree are `levels;children;parents;cables`, where each list \
                                has one number per level, as in `2;16,64;1,8;1,1`";

pub struct FatTree {
    host_count: u32,
    /// From the leaf switches up.
    levels: Vec<Level>,
    host_limiters: Limiters,
    /// The number of hosts in earlier fat trees of the file. SimGrid numbers the hosts of all fat trees consecutively,
    /// and chooses cables by that number.
    host_number_offset: u32,
}

/// A level of switches, with the cables from it down to the nodes of the level below.
struct Level {
    /// The number of lower nodes that each switch is connected to.
    child_count: u32,
    /// The number of switches that each lower node is connected to.
    parent_count: u32,
    /// The number of cables between a switch and one of its children.
    parallel_cable_count: u32,
    /// The number of hosts under one group of lower nodes.
    hosts_per_lower_group: u32,
    /// The number of nodes in one group of lower nodes.
    lower_group_size: u32,
    /// Indexed by `(lower node * parallel_cable_count + parallel cable) * parent_count + parent`.
    cables: Cables,
    /// Indexed by switch.
    limiters: Limiters,
}

/// The switch at which a route turns from ascending to descending.
struct TurningPoint {
    /// The number of levels ascended.
    level_count: usize,
    /// The switch's position in its group.
    position: u32,
}

impl FatTree {
    /// Builds a fat tree from `topo_parameters`; see [`PARAMETER_SYNTAX`].
    pub fn new(parameters: &str, host_number_offset: u32, builder: &mut LinkBuilder) -> Result<Self, String> {
        let lists = parameters.split(';').collect_array::<4>().ok_or(PARAMETER_SYNTAX)?;
        let [depth, children, parents, parallel_cables] = lists.map(parse_counts);
        let (depth, children, parents, parallel_cables) = (depth?, children?, parents?, parallel_cables?);
        if [&children, &parents, &parallel_cables].iter().any(|list| depth != [list.len() as u32]) {
            return Err(PARAMETER_SYNTAX.into());
        }
        let host_count = count_hosts(&children)?;
        let (mut levels, mut hosts_per_lower_group, mut lower_group_size) = (Vec::new(), 1, 1);
        for (number, child_count, parent_count, parallel_cable_count) in izip!(1.., children, parents, parallel_cables)
        {
            let lower_node_count = u64::from(host_count / hosts_per_lower_group) * u64::from(lower_group_size);
            let connection_count = lower_node_count.saturating_mul(parent_count.into());
            let cable_count = match connection_count.saturating_mul(parallel_cable_count.into()) {
                count if number == 1 && count == u64::from(host_count) => builder.count_per_host(host_count),
                count => CableCount::Numbered(count),
            };
            let cables = builder.add_cables(&format!("level{number}"), cable_count, 1)?;
            let switch_count = CableCount::Numbered(connection_count / u64::from(child_count));
            let limiters = builder.add_limiters(&format!("level{number}_limiter"), switch_count)?;
            levels.push(Level {
                child_count,
                parent_count,
                parallel_cable_count,
                hosts_per_lower_group,
                lower_group_size,
                cables,
                limiters,
            });
            hosts_per_lower_group *= child_count;
            lower_group_size *= parent_count;
        }
        let host_limiters = builder.add_limiters("limiter", builder.count_per_host(host_count))?;
        Ok(Self { host_count, levels, host_limiters, host_number_offset })
    }

    /// Appends the links from `source` up to the first switch that has `destination` below it.
    fn append_ascent(&self, source: MemberIndex, destination: MemberIndex, route: &mut Route) -> TurningPoint {
        let (mut group, mut destination_group, mut position) = (source, destination, 0);
        let mut limiters = self.host_limiters;
        // Each level takes one digit of the destination's number, in a mixed radix, to choose its uplink.
        let mut uplink_selector = destination + self.host_number_offset;
        for (level_count, level) in (1..).zip(&self.levels) {
            let node = group * level.lower_group_size + position;
            let uplink_count = level.parent_count * level.parallel_cable_count;
            limiters.append(node, route);
            route.push(level.cables.get_up_hop(node * uplink_count + uplink_selector % uplink_count));
            position += uplink_selector % level.parent_count * level.lower_group_size;
            (group, destination_group) = (group / level.child_count, destination_group / level.child_count);
            (limiters, uplink_selector) = (level.limiters, uplink_selector / level.parent_count);
            if group == destination_group {
                return TurningPoint { level_count, position };
            }
        }
        unreachable!("the top level has every host below it")
    }
}

impl Level {
    /// Returns which of the parallel cables to `child` a descending message takes.
    ///
    /// SimGrid continues its scan of the ports after `previous_port`, the port of the level above, and takes the first
    /// later port that leads to the child. If there is none, the source's number selects the cable.
    fn choose_down_cable(&self, source_number: u32, child: u32, previous_port: Option<u32>) -> u32 {
        if self.parallel_cable_count == 1 {
            return 0;
        }
        let next_cable =
            previous_port.map(|port| port.checked_sub(child).map_or(0, |offset| offset / self.child_count + 1));
        next_cable
            .filter(|&cable| cable < self.parallel_cable_count)
            .unwrap_or(source_number % self.parallel_cable_count)
    }
}

impl Topology for FatTree {
    fn host_count(&self) -> u32 {
        self.host_count
    }

    fn append_route(&self, source: MemberIndex, destination: MemberIndex, route: &mut Route) {
        let TurningPoint { level_count, mut position } = self.append_ascent(source, destination, route);
        let mut port = None;
        for level in self.levels[..level_count].iter().rev() {
            let lower_group = destination / level.hosts_per_lower_group;
            let (group, child) = (lower_group / level.child_count, lower_group % level.child_count);
            let switch = group * level.lower_group_size * level.parent_count + position;
            let parent = position / level.lower_group_size;
            position %= level.lower_group_size;
            let cable = level.choose_down_cable(source + self.host_number_offset, child, port);
            port = Some(child + cable * level.child_count);
            let lower_node = lower_group * level.lower_group_size + position;
            let cable_index = (lower_node * level.parallel_cable_count + cable) * level.parent_count + parent;
            route.push(level.cables.get_down_hop(cable_index));
            level.limiters.append(switch, route);
        }
        self.host_limiters.append(destination, route);
    }

    fn find_common_level(&self, first: MemberIndex, second: MemberIndex) -> u32 {
        let separates = |level: &&Level| first / level.hosts_per_lower_group != second / level.hosts_per_lower_group;
        self.levels.iter().filter(separates).count() as u32
    }
}

impl fmt::Display for FatTree {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leaf_level = &self.levels[0];
        write!(formatter, "{}-level fat tree, {} hosts per switch", self.levels.len(), leaf_level.child_count)?;
        let cables_per_host = leaf_level.parent_count * leaf_level.parallel_cable_count;
        // The cables of the hosts under a group, over the cables from that group to the level above.
        let compute_taper = |level: &Level| {
            f64::from(level.hosts_per_lower_group) * f64::from(cables_per_host)
                / f64::from(level.lower_group_size * level.parent_count * level.parallel_cable_count)
        };
        match self.levels.iter().map(compute_taper).fold(1.0, f64::max) {
            1.0 => formatter.write_str(", non-blocking"),
            taper => write!(formatter, ", tapered {}:1", (taper * 100.0).round() / 100.0),
        }
    }
}
