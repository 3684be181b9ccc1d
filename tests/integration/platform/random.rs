//! Seeded platforms that use every routing, topology, sharing policy and setting, in a form that SimGrid 3.32 loads.

use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;

pub struct RandomPlatform {
    pub xml: String,
    /// The host name of each rank.
    pub hosts: Vec<String>,
}

/// Returns a platform with up to 3 levels of zones, and a placement of at max 14 ranks on it.
///
/// `smpi-times.csv` depends on the sequence of random numbers that this module draws.
pub fn generate_platform(seed: u64) -> RandomPlatform {
    let mut generator = Generator { rng: Rng::with_seed(seed), name_count: 0 };
    let config = generator.generate_config();
    let depth = generator.rng.u32(0..=2);
    let RandomZone { xml, mut hosts, .. } = generator.generate_zone(depth);
    let xml = format!(
        "<?xml version='1.0'?>\n<!DOCTYPE platform SYSTEM 'https://simgrid.org/simgrid.dtd'>\n\
         <platform version='4.1'>\n{config}<zone id='world' routing='Full'>\n{xml}</zone>\n</platform>\n"
    );
    generator.rng.shuffle(&mut hosts);
    hosts.truncate(12);
    hosts.extend_from_within(..generator.rng.usize(0..=2));
    RandomPlatform { xml, hosts }
}

fn count_switches(fat_tree: &str) -> u32 {
    let numbers = |list: &str| list.split(',').map(|number| number.parse().unwrap()).collect::<Vec<u32>>();
    let [_, children, parents, _] = fat_tree.split(';').map(numbers).collect_array().unwrap();
    (1..=children.len()).map(|level| children[level..].iter().chain(&parents[..level]).product::<u32>()).sum()
}

struct Generator {
    rng: Rng,
    name_count: u32,
}

/// A zone or cluster with at least two hosts.
struct RandomZone {
    id: String,
    xml: String,
    hosts: Vec<String>,
    routers: Vec<String>,
}

impl Generator {
    fn allocate_name(&mut self, kind: &str) -> String {
        self.name_count += 1;
        format!("{kind}{}", self.name_count)
    }

    fn allocate_names(&mut self, kind: &str, min: u32, max: u32) -> Vec<String> {
        (0..self.rng.u32(min..=max)).map(|_| self.allocate_name(kind)).collect()
    }

    fn choose<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// Returns the result of `text` with probability 1/3, and otherwise an empty string.
    fn generate_optional(&mut self, text: impl FnOnce(&mut Self) -> String) -> String {
        if self.rng.u32(..3) == 0 { text(self) } else { String::new() }
    }

    fn generate_bandwidth(&mut self) -> String {
        format!("{}{}", self.rng.u32(200..2000), self.choose(&["MBps", "MiBps", "0Mbps", "e6", "000kBps"]))
    }

    fn generate_latency(&mut self) -> String {
        format!("{}{}", self.rng.u32(1..40), self.choose(&["us", "00ns", "e-6", "e-3ms"]))
    }

    fn generate_overhead(&mut self) -> String {
        format!("0:{}e-7:{}e-11;2000:{}e-7:0", self.rng.u32(1..30), self.rng.u32(..20), self.rng.u32(..30))
    }

    fn generate_config(&mut self) -> String {
        let settings = [
            ("smpi/lat-factor", format!("0:1.{};3000:{}", self.rng.u32(..10), self.rng.u32(1..5))),
            ("smpi/bw-factor", format!("50000:0.9{};500:0.{}", self.rng.u32(..10), self.rng.u32(2..10))),
            ("smpi/async-small-thresh", self.choose(&["512", "4096"]).into()),
            ("smpi/send-is-detached-thresh", self.choose(&["4096", "1000000"]).into()),
            ("smpi/os", self.generate_overhead()),
            ("smpi/ois", self.generate_overhead()),
            ("smpi/or", self.generate_overhead()),
            ("network/weight-S", self.choose(&["0", "20537"]).into()),
            ("network/TCP-gamma", self.choose(&["0", "20000"]).into()),
            ("network/crosstraffic", "0".into()),
            ("network/loopback-bw", "3e9".into()),
            ("network/loopback-lat", "2e-7".into()),
        ];
        let properties =
            settings.map(|(key, value)| self.generate_optional(|_| format!("<prop id='{key}' value='{value}'/>\n")));
        format!("<config>\n{}</config>\n", properties.concat())
    }

    fn generate_zone(&mut self, depth: u32) -> RandomZone {
        match self.rng.u32(..8) {
            kind if depth > 1 || (depth == 1 && kind > 1) => self.generate_nested_zone(depth),
            0..4 => self.generate_cluster(),
            4 => self.generate_star_zone(),
            _ => self.generate_leaf_zone(),
        }
    }

    /// Returns (`topology`, `topo_parameters`, host count).
    fn generate_topology(&mut self) -> (&'static str, String, u32) {
        let (kind, levels) = (self.rng.u32(..4), self.rng.usize(1..=3));
        let mut list = |min: u32, max: u32| (0..levels).map(|_| self.rng.u32(min..=max)).collect_vec();
        let (sizes, parents, cables) = (list(2, 5 - levels as u32 / 2), list(1, 2), list(1, 3));
        let (hosts, [sizes, parents, cables]) =
            (sizes.iter().product(), [sizes, parents, cables].map(|list| list.iter().join(",")));
        let [groups, chassis, nodes, blue, black, green] = [(); 6].map(|()| self.rng.u32(1..=3));
        let routers = self.rng.u32(groups.max(2)..=4);
        match kind {
            0 => ("FLAT", String::new(), hosts),
            1 => ("TORUS", sizes, hosts),
            2 => ("FAT_TREE", format!("{levels};{sizes};{parents};{cables}"), hosts),
            _ => (
                "DRAGONFLY",
                format!("{groups},{blue};{chassis},{black};{routers},{green};{nodes}"),
                groups * chassis * routers * nodes,
            ),
        }
    }

    fn generate_cluster(&mut self) -> RandomZone {
        let (id, (topology, parameters, count)) = (self.allocate_name("c"), self.generate_topology());
        let (bandwidth, latency) = (self.generate_bandwidth(), self.generate_latency());
        let mut xml = format!(
            "<cluster id='{id}' prefix='{id}-' suffix='' radical='0,3-{}' speed='1Gf' bw='{bandwidth}' lat='{latency}' \
             topology='{topology}' topo_parameters='{parameters}' sharing_policy='{}'",
            count + 1,
            self.choose(&["SPLITDUPLEX", "SPLITDUPLEX", "SHARED", "FATPIPE"])
        );
        let limiter = self.generate_optional(|generator| format!(" limiter_link='{}'", generator.generate_bandwidth()));
        // SimGrid gives two limiters one name in a fat tree with more switches than hosts.
        if topology != "FAT_TREE" || count_switches(&parameters) <= count {
            xml += &limiter;
        }
        // SimGrid has no other route from a host of a torus to itself.
        if topology == "TORUS" || self.rng.bool() {
            write!(xml, " loopback_bw='{}' loopback_lat='{}'", self.generate_bandwidth(), self.generate_latency())
                .unwrap();
        }
        if topology == "FLAT" && self.rng.bool() {
            let policy = self.choose(&["SHARED", "FATPIPE"]);
            write!(
                xml,
                " bb_bw='{}' bb_lat='{}' bb_sharing_policy='{policy}'",
                self.generate_bandwidth(),
                self.generate_latency()
            )
            .unwrap();
        }
        let property = self
            .generate_optional(|generator| format!("<prop id='smpi/or' value='{}'/>", generator.generate_overhead()));
        writeln!(xml, ">{property}</cluster>").unwrap();
        let hosts = [0].into_iter().chain(3..=count + 1).map(|number| format!("{id}-{number}")).collect();
        let routers = Vec::from_iter((topology == "FLAT").then(|| format!("{id}-{id}_router")));
        RandomZone { id, xml, hosts, routers }
    }

    fn generate_star_zone(&mut self) -> RandomZone {
        let (id, router, mut hosts) =
            (self.allocate_name("z"), self.allocate_name("r"), self.allocate_names("h", 2, 4));
        let mut xml = format!("<zone id='{id}' routing='Cluster'>\n");
        for host in &hosts {
            let (policy, up, down) = self.choose(&[("SHARED", "", ""), ("SPLITDUPLEX", "_UP", "_DOWN")]);
            writeln!(xml, "<host id='{host}' speed='1Gf'/>{}", self.generate_link(&format!("{host}-l"), policy))
                .unwrap();
            writeln!(xml, "<host_link id='{host}' up='{host}-l{up}' down='{host}-l{down}'/>").unwrap();
        }
        if self.rng.bool() {
            let attributes =
                format!("speed='1Gf' bw='{}' lat='{}'", self.generate_bandwidth(), self.generate_latency());
            writeln!(xml, "<cabinet id='cabinet' prefix='{id}-' suffix='' radical='1-2' {attributes}/>").unwrap();
            hosts.extend([1, 2].map(|number| format!("{id}-{number}")));
        }
        let backbone = format!(
            "<backbone id='{id}-bb' bandwidth='{}' latency='{}'/>",
            self.generate_bandwidth(),
            self.generate_latency()
        );
        writeln!(xml, "<router id='{router}'/>{backbone}</zone>").unwrap();
        RandomZone { id, xml, hosts, routers: vec![router] }
    }

    fn generate_leaf_zone(&mut self) -> RandomZone {
        let (id, hosts, routers) =
            (self.allocate_name("z"), self.allocate_names("h", 2, 7), self.allocate_names("r", 0, 3));
        let routing = self.choose(&["Full", "Floyd", "Floyd", "Dijkstra", "DijkstraCache"]);
        let mut xml = format!("<zone id='{id}' routing='{routing}'>\n");
        xml.extend(hosts.iter().map(|host| format!("<host id='{host}' speed='1Gf'/>\n")));
        xml.extend(routers.iter().map(|router| format!("<router id='{router}'/>\n")));
        let (links, members) = (self.generate_links(&mut xml), [&hosts[..], &routers].concat());
        for (a, b, symmetrical) in self.generate_route_endpoints(members.len(), routing) {
            let endpoints = format!("src='{}' dst='{}' symmetrical='{symmetrical}'", members[a], members[b]);
            xml += &self.generate_route("route", &endpoints, &links);
        }
        xml += &self.generate_optional(|generator| {
            generator.generate_route("bypassRoute", &format!("src='{}' dst='{}'", hosts[0], hosts[1]), &links)
        });
        RandomZone { id, xml: xml + "</zone>\n", hosts, routers }
    }

    fn generate_nested_zone(&mut self, depth: u32) -> RandomZone {
        let (id, routing) = (self.allocate_name("z"), self.choose(&["Full", "Floyd", "Dijkstra"]));
        let zones = (0..self.rng.u32(2..=4)).map(|_| self.generate_zone(depth - 1)).collect_vec();
        let mut xml = format!("<zone id='{id}' routing='{routing}'>\n{}", zones.iter().map(|zone| &zone.xml).join(""));
        let links = self.generate_links(&mut xml);
        let endpoints = |generator: &mut Self, a: usize, b: usize| {
            // SimGrid's Dijkstra crashes on a zone that is entered by one gateway and left by another.
            let [from, to] = [a, b].map(|index| {
                let gateways = [&zones[index].routers[..], &zones[index].hosts[..2]].concat();
                if routing == "Dijkstra" { gateways[0].clone() } else { generator.choose(&gateways) }
            });
            format!("src='{}' dst='{}' gw_src='{from}' gw_dst='{to}'", zones[a].id, zones[b].id)
        };
        for (a, b, symmetrical) in self.generate_route_endpoints(zones.len(), routing) {
            let endpoints = format!("{} symmetrical='{symmetrical}'", endpoints(self, a, b));
            xml += &self.generate_route("zoneRoute", &endpoints, &links);
        }
        let bypass = endpoints(self, 0, 1);
        xml += &self.generate_optional(|generator| generator.generate_route("bypassZoneRoute", &bypass, &links));
        let hosts = zones.iter().flat_map(|zone| zone.hosts.iter().take(5).cloned()).collect();
        RandomZone {
            id,
            xml: xml + "</zone>\n",
            hosts,
            routers: zones.into_iter().flat_map(|zone| zone.routers).collect(),
        }
    }

    /// Returns (source, destination, `symmetrical`) for routes that connect all members, in random order.
    fn generate_route_endpoints(&mut self, members: usize, routing: &str) -> Vec<(usize, usize, &'static str)> {
        let mut order = (0..members).collect_vec();
        self.rng.shuffle(&mut order);
        let mut pairs = Vec::new();
        for later in 1..members {
            let parent = self.rng.usize(..later);
            for earlier in 0..later {
                let (a, b) = (order[earlier], order[later]);
                if routing == "Full" || earlier == parent || self.rng.u32(..4) == 0 {
                    pairs.extend(self.choose(&[&[(a, b, "YES")][..], &[(b, a, "YES")], &[(a, b, "NO"), (b, a, "NO")]]));
                }
            }
        }
        self.rng.shuffle(&mut pairs);
        pairs
    }

    fn generate_link(&mut self, id: &str, policy: &str) -> String {
        let (bandwidth, latency) = (self.generate_bandwidth(), self.generate_latency());
        format!("<link id='{id}' bandwidth='{bandwidth}' latency='{latency}' sharing_policy='{policy}'/>\n")
    }

    /// Appends link declarations to `xml`, and returns the `<link_ctn>` elements that can refer to them.
    fn generate_links(&mut self, xml: &mut String) -> Vec<String> {
        let mut references = Vec::new();
        for id in self.allocate_names("l", 3, 10) {
            let policy = self.choose(&["SHARED", "SHARED", "SPLITDUPLEX", "SPLITDUPLEX", "FATPIPE"]);
            *xml += &self.generate_link(&id, policy);
            let directions = if policy == "SPLITDUPLEX" { ["UP", "DOWN"] } else { ["NONE"; 2] };
            references.extend(directions.map(|direction| format!("<link_ctn id='{id}' direction='{direction}'/>")));
        }
        references
    }

    fn generate_route(&mut self, tag: &str, endpoints: &str, links: &[String]) -> String {
        let hops: String = (0..self.choose(&[1, 1, 1, 2, 3])).map(|_| self.choose(links)).collect();
        format!("<{tag} {endpoints}>{hops}</{tag}>\n")
    }
}
