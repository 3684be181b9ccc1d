//! Generates a SimGrid platform file from the few parameters that an operator knows.

use std::num::NonZeroU32;

use itertools::Itertools;

use super::{Error, Model, Platform, SettingKey, limits};

/// The switch count of an irregular fat tree. Each takes up to 1 KB of XML, and the file must stay readable.
const MAX_LEAF_SWITCHES: u32 = 100_000;

/// A cluster of identical nodes.
///
/// ```
/// use std::num::NonZeroU32;
///
/// use coll_tune::platform::{NetworkSpec, Platform, PlatformSpec};
///
/// let spec = PlatformSpec {
///     network: NetworkSpec::Torus { dimensions: Vec::new() },
///     ..PlatformSpec::new(NonZeroU32::new(64).unwrap(), 12.5e9, 0.6e-6)
/// };
/// assert_eq!(Platform::parse(&spec.to_xml()?, "torus.xml", &[])?.host_count(), 64);
/// # Ok::<(), coll_tune::platform::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PlatformSpec {
    /// Each host is named by this prefix and its index.
    pub host_prefix: String,
    pub node_count: NonZeroU32,
    pub cores_per_node: NonZeroU32,
    /// `None` leaves the count to the hardware model, which derives it from the cores.
    pub sockets_per_node: Option<NonZeroU32>,
    /// `None` leaves the count to the hardware model, which derives it from the cores.
    pub numa_domains_per_node: Option<NonZeroU32>,
    /// The adapters among which `link_bandwidth` is divided. `None` is one.
    pub adapters_per_node: Option<NonZeroU32>,
    /// The bandwidth of one cable in each direction, in bytes per second.
    pub link_bandwidth: f64,
    /// The latency of one cable in seconds. Two nodes on one switch are two cables apart.
    pub link_latency: f64,
    /// The bandwidth between two ranks of one node, in bytes per second.
    pub loopback_bandwidth: f64,
    /// The latency between two ranks of one node, in seconds.
    pub loopback_latency: f64,
    pub network: NetworkSpec,
    /// A comment for the top of the file. It must not contain `--`.
    pub header_comment: Option<String>,
}

/// The topology of a [`PlatformSpec`].
///
/// `oversubscription` is the total bandwidth of the nodes' links over that of the network's core, and at least 1.
#[derive(Clone, Debug)]
pub enum NetworkSpec {
    /// One switch.
    Flat { oversubscription: f64 },
    /// Leaf switches under one level of spine switches.
    FatTree { nodes_per_switch: NonZeroU32, oversubscription: f64 },
    /// If `dimensions` is empty, the torus has up to three dimensions of nearly equal size.
    Torus { dimensions: Vec<NonZeroU32> },
    /// About as many groups as switches per group, with one chassis per group.
    Dragonfly { nodes_per_switch: NonZeroU32, oversubscription: f64 },
}

impl PlatformSpec {
    /// Returns single-core nodes `node0`, `node1` and so on, on one non-blocking switch. The loopback is that of the
    /// hardware model: 10 GB/s and 0.2 µs.
    pub fn new(node_count: NonZeroU32, link_bandwidth: f64, link_latency: f64) -> Self {
        Self {
            host_prefix: "node".to_owned(),
            node_count,
            cores_per_node: NonZeroU32::MIN,
            sockets_per_node: None,
            numa_domains_per_node: None,
            adapters_per_node: None,
            link_bandwidth,
            link_latency,
            loopback_bandwidth: super::config::SHARED_MEMORY_LINK.bandwidth,
            loopback_latency: super::config::SHARED_MEMORY_LINK.latency,
            network: NetworkSpec::Flat { oversubscription: 1.0 },
            header_comment: None,
        }
    }

    /// Returns a platform file that both coll-tune and SimGrid load.
    pub fn to_xml(&self) -> Result<String, Error> {
        self.validate()?;
        let zone = match self.network {
            NetworkSpec::Flat { oversubscription } => self.format_flat(oversubscription),
            NetworkSpec::FatTree { nodes_per_switch, oversubscription } => {
                self.format_fat_tree(nodes_per_switch.get(), oversubscription)?
            }
            NetworkSpec::Torus { ref dimensions } => self.format_torus(dimensions)?,
            NetworkSpec::Dragonfly { nodes_per_switch, oversubscription } => {
                self.format_dragonfly(nodes_per_switch.get(), oversubscription)?
            }
        };
        let header = self.header_comment.as_ref().map(|comment| format!("<!-- {comment} -->\n")).unwrap_or_default();
        let xml = format!(
            "<?xml version=\"1.0\"?>\n<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n{header}\
             <platform version=\"4.1\">\n  \
             <!-- bw and lat are those of one cable; the loopback joins ranks of one node; speed has no effect. -->\n\
             {zone}</platform>\n"
        );
        // The reader checks the remaining ranges and limits.
        Platform::parse(&xml, "the new platform", &[])?.config.build_constants(Model::Hardware)?;
        Ok(xml)
    }

    fn validate(&self) -> Result<(), Error> {
        let prefix = limits::check_name_length(&self.host_prefix).map_err(Error::new)?;
        if !prefix.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character)) {
            return Err(Error::new(format!(
                "the host prefix `{prefix}` may contain only letters, digits, `-`, `_` and `.`"
            )));
        }
        if u64::from(self.node_count.get()) > limits::MAX_HOSTS {
            let message = format!("{} nodes are more than the limit of {} hosts", self.node_count, limits::MAX_HOSTS);
            return Err(Error::new(message));
        }
        if self.header_comment.as_ref().is_some_and(|comment| comment.contains("--")) {
            return Err(Error::new("the header comment contains `--`, which XML forbids in a comment"));
        }
        for (parts, count) in [("sockets", self.sockets_per_node), ("NUMA domains", self.numa_domains_per_node)] {
            if let Some(count) = count.filter(|&count| count > self.cores_per_node) {
                let cores = self.cores_per_node;
                return Err(Error::new(format!(
                    "a node with {count} {parts} needs at least {count} cores, not {cores}"
                )));
            }
        }
        match self.network {
            NetworkSpec::Flat { oversubscription }
            | NetworkSpec::FatTree { oversubscription, .. }
            | NetworkSpec::Dragonfly { oversubscription, .. }
                if !(1.0..f64::INFINITY).contains(&oversubscription) =>
            {
                Err(Error::new(format!("the oversubscription must be finite and at least 1, not {oversubscription}")))
            }
            _ => Ok(()),
        }
    }

    fn format_flat(&self, oversubscription: f64) -> String {
        if oversubscription == 1.0 {
            return self.format_single_cluster("topology=\"FLAT\"");
        }
        let backbone_bandwidth = self.link_bandwidth * f64::from(self.node_count.get()) / oversubscription;
        self.format_single_cluster(&format!("bb_bw=\"{}\"", format_bandwidth(backbone_bandwidth)))
    }

    /// SimGrid's `FAT_TREE` needs full switches and an integer number of uplinks. Any other tree is written as one flat
    /// cluster per leaf switch, with a single uplink of the total bandwidth to a central router.
    fn format_fat_tree(&self, nodes_per_switch: u32, oversubscription: f64) -> Result<String, Error> {
        let node_count = self.node_count.get();
        let (switch_count, uplink_count) =
            (node_count.div_ceil(nodes_per_switch), f64::from(nodes_per_switch) / oversubscription);
        if node_count.is_multiple_of(nodes_per_switch) && uplink_count.fract() == 0.0 {
            let parameters = format!("2;{nodes_per_switch},{switch_count};1,{uplink_count};1,1");
            return Ok(self.format_topology("FAT_TREE", &parameters));
        }
        if switch_count > MAX_LEAF_SWITCHES {
            return Err(Error::new(format!(
                "{switch_count} switches are more than the limit of {MAX_LEAF_SWITCHES} for a fat tree with a partly \
                 filled switch or a fractional number of uplinks; put more nodes on each switch"
            )));
        }
        let (mut clusters, mut links, mut routes) = (String::new(), String::new(), String::new());
        let bandwidth = format_bandwidth(self.link_bandwidth * uplink_count);
        let latency = format_latency(self.link_latency);
        for (index, first_node) in (0..node_count).step_by(nodes_per_switch as usize).enumerate() {
            let last_node = first_node.saturating_add(nodes_per_switch).min(node_count) - 1;
            let router_attribute = format!("router_id=\"leaf{index}_switch\"");
            clusters += &self.format_cluster(&format!("leaf{index}_zone"), first_node, last_node, &router_attribute);
            links += &format!(
                "    <link id=\"uplink{index}\" bandwidth=\"{bandwidth}\" latency=\"{latency}\" \
                 sharing_policy=\"SPLITDUPLEX\"/>\n"
            );
            routes += &format!(
                "    <zoneRoute src=\"leaf{index}_zone\" dst=\"core\" gw_src=\"leaf{index}_switch\" gw_dst=\"spine\">\n      \
                 <link_ctn id=\"uplink{index}\" direction=\"UP\"/>\n    </zoneRoute>\n"
            );
        }
        let core = "    <zone id=\"core\" routing=\"Full\"><router id=\"spine\"/></zone>\n";
        Ok(self.format_outer_zone("Floyd", &format!("{core}{clusters}{links}{routes}")))
    }

    fn format_torus(&self, dimensions: &[NonZeroU32]) -> Result<String, Error> {
        let node_count = self.node_count.get();
        let mut sizes: Vec<u32> = dimensions.iter().map(|size| size.get()).collect();
        if sizes.is_empty() {
            let first_size = find_divisor_below_root(node_count, 3);
            let second_size = find_divisor_below_root(node_count / first_size, 2);
            sizes.extend([first_size, second_size].into_iter().filter(|&size| size > 1));
            sizes.push(node_count / first_size / second_size);
        }
        if sizes.iter().try_fold(1, |product: u32, &size| product.checked_mul(size)) != Some(node_count) {
            let shape = sizes.iter().format("x");
            return Err(Error::new(format!(
                "the torus dimensions {shape} must multiply to the node count, {node_count}"
            )));
        }
        Ok(self.format_topology("TORUS", &sizes.iter().join(",")))
    }

    fn format_dragonfly(&self, nodes_per_switch: u32, oversubscription: f64) -> Result<String, Error> {
        let node_count = self.node_count.get();
        if !node_count.is_multiple_of(nodes_per_switch) {
            return Err(Error::new(format!(
                "the node count of a dragonfly, {node_count}, must be a multiple of the nodes per switch, \
                 {nodes_per_switch}"
            )));
        }
        let switch_count = node_count / nodes_per_switch;
        let group_count = find_divisor_below_root(switch_count, 2);
        let switches_per_group = switch_count / group_count;
        // The bandwidth of a group's nodes is divided among the cables to all other groups.
        let other_group_count = f64::from(group_count.max(2) - 1);
        let cables_per_group_pair =
            (f64::from(node_count / group_count) / other_group_count / oversubscription).round().max(1.0);
        let parameters = format!("{group_count},{cables_per_group_pair};1,1;{switches_per_group},1;{nodes_per_switch}");
        Ok(self.format_topology("DRAGONFLY", &parameters))
    }

    fn format_topology(&self, topology: &str, parameters: &str) -> String {
        self.format_single_cluster(&format!("topology=\"{topology}\" topo_parameters=\"{parameters}\""))
    }

    /// Wraps the cluster in a zone, because SimGrid 4.1 crashes on a top-level cluster that is not flat.
    fn format_single_cluster(&self, attributes: &str) -> String {
        self.format_outer_zone("Full", &self.format_cluster("cluster", 0, self.node_count.get() - 1, attributes))
    }

    /// Returns a `<cluster>` with the nodes `first_node..=last_node` and the additional `attributes`.
    fn format_cluster(&self, id: &str, first_node: u32, last_node: u32, attributes: &str) -> String {
        let Self { host_prefix, cores_per_node, .. } = self;
        let [bandwidth, loopback_bandwidth] = [self.link_bandwidth, self.loopback_bandwidth].map(format_bandwidth);
        let [latency, loopback_latency] = [self.link_latency, self.loopback_latency].map(format_latency);
        let lines = [
            format!(
                "id=\"{id}\" prefix=\"{host_prefix}\" suffix=\"\" radical=\"{first_node}-{last_node}\" \
                 core=\"{cores_per_node}\" speed=\"1Gf\""
            ),
            format!(
                "bw=\"{bandwidth}\" lat=\"{latency}\" loopback_bw=\"{loopback_bandwidth}\" \
                 loopback_lat=\"{loopback_latency}\""
            ),
            attributes.to_owned(),
        ];
        format!("    <cluster {}/>\n", lines.join("\n             "))
    }

    /// Returns the zone around `members`, with the parts of a node as properties, which SimGrid ignores.
    fn format_outer_zone(&self, routing: &str, members: &str) -> String {
        let mut properties = String::new();
        for (key, count) in [
            (SettingKey::Sockets, self.sockets_per_node),
            (SettingKey::NumaDomains, self.numa_domains_per_node),
            (SettingKey::Adapters, self.adapters_per_node),
        ] {
            properties.extend(count.map(|count| format!("    <prop id=\"{key}\" value=\"{count}\"/>\n")));
        }
        format!("  <zone id=\"world\" routing=\"{routing}\">\n{properties}{members}  </zone>\n")
    }
}

/// Returns the largest divisor `d` of `number` with `d.pow(degree) <= number`.
fn find_divisor_below_root(number: u32, degree: u32) -> u32 {
    let candidates = (1..).take_while(|&divisor: &u32| u64::from(divisor).pow(degree) <= number.into());
    candidates.filter(|&divisor| number.is_multiple_of(divisor)).last().unwrap_or(1)
}

/// Formats in single precision, which hides the rounding error of the unit conversion.
fn format_bandwidth(bytes_per_second: f64) -> String {
    format!("{}GBps", (bytes_per_second / 1e9) as f32)
}

/// Formats in single precision, which hides the rounding error of the unit conversion.
fn format_latency(seconds: f64) -> String {
    format!("{}us", (seconds * 1e6) as f32)
}
