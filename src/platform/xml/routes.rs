//! Reads individually declared links, and the elements that refer to links: routes, bypasses and host links.

use super::{Element, PlatformBuilder};
use crate::{
    platform::{
        Entity, Error, Link, UnsupportedFeature,
        links::{CableCount, Cables, Hop},
        quantity,
        star::HostLinks,
        zone::{DeclaredRoute, NetPoint, Routing, ZoneId},
    },
    text,
};

/// The source or the destination of a declared route.
#[derive(Clone, Copy)]
struct Endpoint {
    point: NetPoint,
    /// The host or router at which the route starts or ends. It is `point` itself, unless that is a zone.
    gateway: NetPoint,
}

/// The links of a declared route, and those of the same route in the opposite direction.
#[derive(Default)]
struct RouteHops {
    forward: Vec<Hop>,
    reverse: Vec<Hop>,
}

impl PlatformBuilder<'_> {
    /// Reads a `<link>` or a `<backbone>`.
    pub(super) fn read_link(&mut self, element: Element) -> Result<Cables, Error> {
        const POLICIES: [&str; 5] = ["SHARED", "SPLITDUPLEX", "FULLDUPLEX", "FATPIPE", "WIFI"];
        let name = element.parse_name("id")?;
        let policy = element.parse_keyword("sharing_policy", &POLICIES)?;
        let parse_bandwidth = |text: &str| match policy {
            // A Wi-Fi link has a list of bandwidths.
            "WIFI" => quantity::parse_bandwidth(text.split([',', ';']).next().unwrap_or_default()),
            _ => quantity::parse_bandwidth(text),
        };
        let link = Link {
            bandwidth: element.parse_required("bandwidth", parse_bandwidth)?,
            latency: element.parse_optional("latency", quantity::parse_seconds)?.unwrap_or(0.0),
            fatpipe: policy == "FATPIPE",
        };
        let cables = self.platform.links.add_cables(name.to_owned(), CableCount::One, link, policy.ends_with("DUPLEX"));
        let cables = cables.map_err(|cause| element.build_error(cause))?;
        if cables.is_duplex {
            self.register_link_name(element, format!("{name}_UP"), cables.get_up_hop(0).into())?;
            self.register_link_name(element, format!("{name}_DOWN"), cables.get_down_hop(0).into())?;
        }
        self.register_link_name(element, name.to_owned(), cables)?;
        if policy == "WIFI" {
            let span = element.get_attribute_span("sharing_policy");
            self.mark_unsupported(cables, &UnsupportedFeature { description: "a Wi-Fi link", span });
        } else if let Some(feature) = element.find_dynamic_attribute() {
            self.mark_unsupported(cables, &feature);
        }
        Ok(cables)
    }

    fn register_link_name(&mut self, element: Element, name: String, cables: Cables) -> Result<(), Error> {
        if self.links_by_name.contains_key(&name) {
            return Err(element.build_attribute_error("id", format!("there is already a link named `{name}`")));
        }
        self.links_by_name.insert(name, cables);
        Ok(())
    }

    pub(super) fn read_backbone(&mut self, element: Element, zone: ZoneId) -> Result<(), Error> {
        let backbone = self.read_link(element)?.get_up_hop(0);
        match self.get_star_mut(element, zone)?.backbone.replace(backbone) {
            Some(_) => Err(element.build_error("this zone already has a <backbone>")),
            None => Ok(()),
        }
    }

    /// Runs the second pass over one child of `zone`. Elements that do not affect communication are ignored.
    pub(super) fn read_deferred_element(&mut self, element: Element, zone: ZoneId) -> Result<(), Error> {
        match element.tag() {
            "route" | "zoneRoute" => self.read_route(element, zone),
            "bypassRoute" | "bypassZoneRoute" => self.read_bypass(element, zone),
            "host_link" => self.read_host_link(element, zone),
            "trace_connect" => self.read_trace_connect(element),
            _ => Ok(()),
        }
    }

    fn read_route(&mut self, element: Element, zone: ZoneId) -> Result<(), Error> {
        let source = self.resolve_endpoint(element, "src", zone)?;
        let destination = self.resolve_endpoint(element, "dst", zone)?;
        let hops = self.read_hops(element)?;
        let is_symmetrical = element.parse_keyword("symmetrical", &["YES", "NO"])? == "YES";
        self.platform.has_one_way_routes |= !is_symmetrical;
        self.add_route(source, destination, hops.forward).map_err(|cause| element.build_error(cause))?;
        if is_symmetrical && source.point != destination.point {
            self.add_route(destination, source, hops.reverse).map_err(|cause| element.build_error(cause))?;
        }
        Ok(())
    }

    /// Adds a one-way route between two members of the same zone.
    fn add_route(&mut self, source: Endpoint, destination: Endpoint, hops: Vec<Hop>) -> Result<(), &'static str> {
        let (source_member, destination_member) = (source.point.member, destination.point.member);
        match &mut self.get_zone_mut(source.point.zone).routing {
            Routing::Graph(graph) if graph.get_declared_route(source_member, destination_member).is_none() => {
                let route = DeclaredRoute { source: source.gateway, destination: destination.gateway, hops };
                graph.add_route(source_member, destination_member, route);
            }
            Routing::Star(_) if source_member != destination_member => {
                return Err("with routing=\"Cluster\", `src` and `dst` must be the same host; use <host_link> instead");
            }
            Routing::Star(star) if !star.loopbacks.contains_key(&source_member) => {
                star.loopbacks.insert(source_member, hops);
            }
            Routing::Graph(_) | Routing::Star(_) => {
                return Err(
                    "`src` and `dst` already have a route; a route serves both directions unless symmetrical=\"NO\"",
                );
            }
            Routing::Unsupported(_) => {}
            Routing::None | Routing::Cluster { .. } => return Err("a zone with routing=\"None\" allows no routes"),
        }
        Ok(())
    }

    fn read_bypass(&mut self, element: Element, zone: ZoneId) -> Result<(), Error> {
        let source = self.resolve_endpoint(element, "src", zone)?;
        let destination = self.resolve_endpoint(element, "dst", zone)?;
        let contains = |outer: Endpoint, inner: Endpoint| {
            self.platform.iter_ancestors(inner.point).any(|point| point == outer.point)
        };
        if element.tag() == "bypassZoneRoute" && (contains(source, destination) || contains(destination, source)) {
            return Err(element.build_error("a bypass cannot connect a zone to itself or to a zone inside it"));
        }
        let hops = self.read_hops(element)?.forward;
        let bypass = DeclaredRoute { source: source.gateway, destination: destination.gateway, hops };
        self.platform.has_one_way_routes = true;
        match self.get_zone_mut(zone).bypasses.insert((source.point, destination.point), bypass) {
            Some(_) => Err(element.build_error("`src` and `dst` already have a bypass")),
            None => Ok(()),
        }
    }

    fn read_host_link(&mut self, element: Element, zone: ZoneId) -> Result<(), Error> {
        let host = self.resolve_endpoint(element, "id", zone)?.point;
        let links = HostLinks {
            up: self.resolve_link(element, "up")?.get_up_hop(0),
            down: self.resolve_link(element, "down")?.get_down_hop(0),
        };
        match self.get_star_mut(element, zone)?.host_links.insert(host.member, links) {
            Some(_) => Err(element.build_attribute_error("id", "this host already has a <host_link>")),
            None => Ok(()),
        }
    }

    /// Marks the host or link that a trace changes over time as unsupported. Traces of processor speed are ignored.
    fn read_trace_connect(&mut self, element: Element) -> Result<(), Error> {
        let feature = UnsupportedFeature { description: "a trace", span: element.span() };
        match element.parse_keyword("kind", &["HOST_AVAIL", "LINK_AVAIL", "BANDWIDTH", "LATENCY", "SPEED", "POWER"])? {
            "SPEED" | "POWER" => {}
            "HOST_AVAIL" => {
                let Entity::Host(host) = self.resolve_entity(element, "element")? else {
                    return Err(element.build_attribute_error("element", "a HOST_AVAIL trace needs a host"));
                };
                self.platform.unsupported_hosts.insert(host, feature);
            }
            _ => self.mark_unsupported(self.resolve_link(element, "element")?, &feature),
        }
        Ok(())
    }

    fn mark_unsupported(&mut self, cables: Cables, feature: &UnsupportedFeature) {
        for hop in [cables.get_up_hop(0), cables.get_down_hop(0)] {
            self.platform.unsupported_links.insert(hop.link, feature.clone());
        }
    }

    /// Returns the member of `zone` that `attribute` names. A `<bypassZoneRoute>` may name a zone at any depth.
    fn resolve_endpoint(&self, element: Element, attribute: &str, zone: ZoneId) -> Result<Endpoint, Error> {
        let (name, entity) = (element.parse_name(attribute)?, self.resolve_entity(element, attribute)?);
        let point = self.get_point(entity);
        let max_depth = if element.tag() == "bypassZoneRoute" { usize::MAX } else { 1 };
        let reject = |problem: &str| Err(element.build_attribute_error(attribute, format!("`{name}` {problem}")));
        if !self.platform.iter_ancestors(point).take(max_depth).any(|ancestor| ancestor.zone == zone) {
            return reject(&format!("is not a member of `{}`", self.platform.get_zone(zone).name));
        }
        let connects_zones = matches!(element.tag(), "zoneRoute" | "bypassZoneRoute");
        match (entity, connects_zones) {
            (Entity::Zone(inner_zone), true) => {
                Ok(Endpoint { point, gateway: self.resolve_gateway(element, &format!("gw_{attribute}"), inner_zone)? })
            }
            (Entity::Zone(_), false) => reject("is a zone; connect zones with <zoneRoute>"),
            (_, true) => reject("is not a zone; connect hosts and routers with <route>"),
            (_, false) => Ok(Endpoint { point, gateway: point }),
        }
    }

    /// Returns the host or router that `attribute` names, which must be inside `zone`.
    fn resolve_gateway(&self, element: Element, attribute: &str, zone: ZoneId) -> Result<NetPoint, Error> {
        let entity = self.resolve_entity(element, attribute)?;
        let point = self.get_point(entity);
        let is_inside_zone = self.platform.iter_ancestors(point).any(|ancestor| ancestor.zone == zone);
        if matches!(entity, Entity::Zone(_)) || !is_inside_zone {
            let message =
                format!("`{attribute}` must be a host or router inside `{}`", self.platform.get_zone(zone).name);
            return Err(element.build_attribute_error(attribute, message));
        }
        Ok(point)
    }

    fn get_point(&self, entity: Entity) -> NetPoint {
        match entity {
            Entity::Host(host) => self.platform.get_host(host).point,
            Entity::Router(point) => point,
            Entity::Zone(zone) => self.platform.get_zone(zone).point,
        }
    }

    /// Reads the `<link_ctn>` children of `route`.
    fn read_hops(&self, route: Element) -> Result<RouteHops, Error> {
        let mut hops = RouteHops::default();
        for element in route.children() {
            let cables = self.resolve_link(element, "id")?;
            let direction = element.parse_keyword("direction", &["NONE", "UP", "DOWN"])?;
            if cables.is_duplex && direction == "NONE" {
                return Err(
                    element.build_attribute_error("id", "a SPLITDUPLEX link needs direction=\"UP\" or \"DOWN\"")
                );
            } else if !cables.is_duplex && direction != "NONE" {
                return Err(element.build_attribute_error("direction", "only a SPLITDUPLEX link has directions"));
            }
            hops.forward.push(cables.get_hop(0, direction == "UP"));
            hops.reverse.push(cables.get_hop(0, direction != "UP"));
        }
        if hops.forward.is_empty() {
            return Err(route.build_error("a route needs at least one <link_ctn>"));
        }
        hops.reverse.reverse();
        Ok(hops)
    }

    /// Returns the link that `attribute` of `element` names.
    fn resolve_link(&self, element: Element, attribute: &str) -> Result<Cables, Error> {
        let name = element.parse_name(attribute)?;
        self.links_by_name.get(name).copied().ok_or_else(|| {
            let hint = text::format_suggestion(name, self.links_by_name.keys().map(String::as_str));
            element.build_attribute_error(attribute, format!("there is no link named `{name}`{hint}"))
        })
    }
}
