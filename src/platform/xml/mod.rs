//! Builds a [`Platform`] from the XML of a SimGrid platform file.
//!
//! The first pass declares zones, hosts, routers and links. The second reads the elements that refer to them by name,
//! so the order of elements in the file does not matter.

mod clusters;
pub mod document;
mod element;
mod grammar;
mod routes;

use std::{collections::hash_map::Entry, sync::Arc};

use rustc_hash::FxHashMap;

use self::{document::Document, element::Element};
use super::{
    Entity, Error, Host, HostConfigId, HostId, Platform, Setting, SettingOrigin, UnsupportedFeature,
    config::Config,
    error::Source,
    graph::{GraphRouting, RouteGraph},
    limits,
    links::{CableCount, Cables, LinkTable},
    quantity,
    star::Star,
    zone::{NetPoint, ROOT_ZONE, Routing, Zone, ZoneId},
};
use crate::text::{self, FileKind};

/// Reads the platform in `source`. `settings` override its `<config>`.
pub(super) fn read_platform(source: &Source, settings: &[Setting]) -> Result<Platform, Error> {
    build_platform(source, settings).map_err(|error| source.explain_wrong_kind(FileKind::Platform).unwrap_or(error))
}

fn build_platform(source: &Source, settings: &[Setting]) -> Result<Platform, Error> {
    if source.text.is_empty() {
        return Err(Error::new(format!("{} is empty", source.name)));
    }
    let document =
        Document::parse(&source.text).map_err(|error| source.build_error(error.offset..error.offset, error))?;
    let root = Element { node: document.root_element(), source };
    let digest = grammar::validate_and_digest(root)?;
    let mut builder = PlatformBuilder::new(root, digest, read_config(root, settings)?)?;
    builder.read_members(root, ROOT_ZONE)?;
    for (element, zone) in std::mem::take(&mut builder.deferred_elements) {
        builder.read_deferred_element(element, zone)?;
    }
    if builder.platform.hosts.is_empty() {
        return Err(root.build_error("the platform has no host; add a <cluster> or a <host>"));
    }
    check_shortest_path_memory(&builder.platform)?;
    Ok(builder.platform)
}

/// Collects the platform-wide settings. For each key, the last of `settings` applies, or else the first in the file.
fn read_config(root: Element, settings: &[Setting]) -> Result<Config, Error> {
    let mut config = Config::default();
    for Setting { key, value } in settings.iter().rev() {
        config
            .add_setting(key, value, SettingOrigin::CommandLine)
            .map_err(|cause| Error::new(format!("--cfg: {cause}")))?;
    }
    for property in root.children().filter(|child| child.tag() == "config").flat_map(Element::children) {
        let value = property.get_attribute("value").unwrap_or_default();
        property.parse_required("id", |key| config.add_setting(key, value, SettingOrigin::File))?;
    }
    for node in root.node.descendants().filter(|node| node.has_tag_name("prop")) {
        let property = Element { node, ..root };
        let value = property.get_attribute("value").unwrap_or_default();
        property.parse_optional("id", |key| config.add_platform_property(key, value))?;
    }
    Ok(config)
}

/// Fails if the shortest-path trees, which are built on demand, could exceed their limit.
fn check_shortest_path_memory(platform: &Platform) -> Result<(), Error> {
    let mut entry_count = 0;
    for zone in &platform.zones {
        let Routing::Graph(graph) = &zone.routing else { continue };
        entry_count += graph.count_shortest_path_entries();
        if entry_count > limits::MAX_SHORTEST_PATH_ENTRIES {
            let message = format!(
                "the shortest paths in `{}` need more than the limit of {} table entries; split it into nested zones",
                zone.name,
                limits::MAX_SHORTEST_PATH_ENTRIES
            );
            return Err(platform.source.build_error(zone.span.clone(), message));
        }
    }
    Ok(())
}

/// The platform read so far.
struct PlatformBuilder<'a> {
    platform: Platform,
    /// The links that a route can refer to. The halves of a duplex link also have entries, with `_UP` and `_DOWN`.
    links_by_name: FxHashMap<String, Cables>,
    /// The elements of the second pass, each with the zone that contains it.
    deferred_elements: Vec<(Element<'a>, ZoneId)>,
    /// The number of hosts in the fat trees read so far.
    fat_tree_host_count: u32,
}

/// The properties that all hosts of one element share.
struct HostTemplate {
    core_count: u32,
    config_id: HostConfigId,
    unsupported_feature: Option<UnsupportedFeature>,
}

impl<'a> PlatformBuilder<'a> {
    fn new(root: Element, digest: [u8; 32], config: Config) -> Result<Self, Error> {
        let mut links = LinkTable::default();
        // The first link gets the id `DEFAULT_LOOPBACK`.
        links
            .add_cables("loopback".into(), CableCount::One, config.build_smpi_loopback(), false)
            .map_err(Error::new)?;
        let root_point = NetPoint { zone: ROOT_ZONE, member: 0 };
        let platform = Platform {
            source: root.source.clone(),
            digest,
            config,
            hosts: Vec::new(),
            host_configs: vec![Config::default()],
            zones: vec![Zone::new(&root.source.name, root.span(), root_point, 0, Routing::None)],
            entities_by_name: FxHashMap::default(),
            links,
            has_one_way_routes: false,
            unsupported_hosts: FxHashMap::default(),
            unsupported_links: FxHashMap::default(),
        };
        Ok(Self {
            platform,
            links_by_name: FxHashMap::default(),
            deferred_elements: Vec::new(),
            fat_tree_host_count: 0,
        })
    }

    /// Runs the first pass over the children of `parent`, which declares `zone`.
    fn read_members(&mut self, parent: Element<'a>, zone: ZoneId) -> Result<(), Error> {
        for element in parent.children() {
            match element.tag() {
                "zone" => self.read_zone(element, zone)?,
                "cluster" => self.read_cluster(element, zone)?,
                "cabinet" => self.read_cabinet(element, zone)?,
                "host" | "peer" => self.read_host(element, zone)?,
                "router" => element.parse_required("id", |name| self.add_router(name, zone))?,
                "link" => self.read_link(element).map(drop)?,
                "backbone" => self.read_backbone(element, zone)?,
                _ => self.deferred_elements.push((element, zone)),
            }
        }
        Ok(())
    }

    fn read_zone(&mut self, element: Element<'a>, parent: ZoneId) -> Result<(), Error> {
        const ROUTINGS: [&str; 8] =
            ["Full", "Floyd", "Dijkstra", "DijkstraCache", "Cluster", "None", "Vivaldi", "Wifi"];
        let build_unsupported = |description| {
            Routing::Unsupported(UnsupportedFeature { description, span: element.get_attribute_span("routing") })
        };
        // Unlike other keywords, `routing` has no default.
        element.parse_name("routing")?;
        let routing = match element.parse_keyword("routing", &ROUTINGS)? {
            "Full" => Routing::Graph(RouteGraph::new(GraphRouting::Full)),
            "Floyd" => Routing::Graph(RouteGraph::new(GraphRouting::Floyd)),
            "Dijkstra" | "DijkstraCache" => Routing::Graph(RouteGraph::new(GraphRouting::Dijkstra)),
            "Cluster" => Routing::Star(Star::default()),
            "Vivaldi" => build_unsupported("Vivaldi routing"),
            "Wifi" => build_unsupported("a Wi-Fi zone"),
            _ => Routing::None,
        };
        let zone = self.add_zone(element, parent, routing)?;
        self.read_members(element, zone)
    }

    /// Reads a `<host>` or a `<peer>`.
    fn read_host(&mut self, element: Element, zone: ZoneId) -> Result<(), Error> {
        let mut template = self.read_host_template(element)?;
        if element.tag() == "peer" {
            let description = "a <peer> and its Vivaldi coordinates";
            template.unsupported_feature = Some(UnsupportedFeature { description, span: element.span() });
        }
        self.reserve_hosts(1).map_err(|cause| element.build_error(cause))?;
        let point = element.parse_required("id", |name| self.add_host(name, zone, &template))?;
        if let Routing::Star(star) = &mut self.get_zone_mut(zone).routing {
            star.host_spans.insert(point.member, element.get_attribute_span("id"));
        }
        Ok(())
    }

    fn read_host_template(&mut self, element: Element) -> Result<HostTemplate, Error> {
        element.parse_optional("speed", quantity::validate_speeds)?;
        element.parse_optional("power", quantity::validate_speeds)?;
        let mut config = Config::default();
        for property in element.children().filter(|child| child.tag() == "prop") {
            let value = property.get_attribute("value").unwrap_or_default();
            property.parse_required("id", |key| config.add_host_property(key, value))?;
        }
        let mut config_id = 0;
        if !config.is_empty() {
            config_id = self.platform.host_configs.len() as HostConfigId;
            self.platform.host_configs.push(config);
        }
        Ok(HostTemplate {
            core_count: element.parse_optional("core", quantity::parse_count)?.unwrap_or(1),
            config_id,
            unsupported_feature: element.find_dynamic_attribute(),
        })
    }

    fn add_zone(&mut self, element: Element, parent: ZoneId, routing: Routing) -> Result<ZoneId, Error> {
        let (zone, depth) = (self.platform.zones.len() as ZoneId, self.platform.get_zone(parent).depth + 1);
        if depth > limits::MAX_ZONE_DEPTH {
            return Err(
                element.build_error(format!("zones are nested deeper than the limit of {}", limits::MAX_ZONE_DEPTH))
            );
        }
        if zone > limits::MAX_ZONES {
            return Err(
                element.build_error(format!("the platform has more than the limit of {} zones", limits::MAX_ZONES))
            );
        }
        let name = element.parse_required("id", |name| self.register_name(name, Entity::Zone(zone)))?;
        let point = self.add_member(parent);
        self.platform.zones.push(Zone::new(&name, element.get_attribute_span("id"), point, depth, routing));
        Ok(zone)
    }

    /// Allocates memory for `host_count` more hosts if the limit allows them, and returns `host_count`.
    fn reserve_hosts(&mut self, host_count: u64) -> Result<u32, String> {
        if host_count > limits::MAX_HOSTS - u64::from(self.platform.host_count()) {
            return Err(format!("the platform has more than the limit of {} hosts", limits::MAX_HOSTS));
        }
        self.platform.hosts.reserve(host_count as usize);
        self.platform.entities_by_name.reserve(host_count as usize);
        Ok(host_count as u32)
    }

    fn add_host(&mut self, name: &str, zone: ZoneId, template: &HostTemplate) -> Result<NetPoint, String> {
        let host: HostId = self.platform.host_count();
        let (name, point) = (self.register_name(name, Entity::Host(host))?, self.add_member(zone));
        self.platform.hosts.push(Host { name, point, core_count: template.core_count, config_id: template.config_id });
        if let Some(feature) = &template.unsupported_feature {
            self.platform.unsupported_hosts.insert(host, feature.clone());
        }
        Ok(point)
    }

    fn add_router(&mut self, name: &str, zone: ZoneId) -> Result<(), String> {
        let point = self.add_member(zone);
        self.register_name(name, Entity::Router(point)).map(drop)
    }

    /// Allocates the next member index of `zone`.
    fn add_member(&mut self, zone: ZoneId) -> NetPoint {
        let member_count = &mut self.get_zone_mut(zone).member_count;
        *member_count += 1;
        NetPoint { zone, member: *member_count - 1 }
    }

    /// Makes `name` refer to `entity`, and returns the shared copy of the name.
    fn register_name(&mut self, name: &str, entity: Entity) -> Result<Arc<str>, String> {
        match self.platform.entities_by_name.entry(limits::check_name_length(name)?.into()) {
            Entry::Occupied(_) => Err(format!("there is already a host, router or zone named `{name}`")),
            Entry::Vacant(entry) => Ok(Arc::clone(entry.insert_entry(entity).key())),
        }
    }

    /// Returns the host, router or zone that `attribute` of `element` names.
    fn resolve_entity(&self, element: Element, attribute: &str) -> Result<Entity, Error> {
        let (name, entities) = (element.parse_name(attribute)?, &self.platform.entities_by_name);
        entities.get(name).copied().ok_or_else(|| {
            let hint = text::format_suggestion(name, entities.keys().map(|name| &**name));
            element.build_attribute_error(attribute, format!("there is no host, router or zone named `{name}`{hint}"))
        })
    }

    fn get_zone_mut(&mut self, zone: ZoneId) -> &mut Zone {
        &mut self.platform.zones[zone as usize]
    }

    /// Returns the star of `zone`, or an error that `element` is not allowed in it.
    fn get_star_mut(&mut self, element: Element, zone: ZoneId) -> Result<&mut Star, Error> {
        match &mut self.get_zone_mut(zone).routing {
            Routing::Star(star) => Ok(star),
            _ => Err(element.build_error(format!("<{}> belongs in a zone with routing=\"Cluster\"", element.tag()))),
        }
    }
}
