//! Computes the route between two hosts across the tree of zones, as SimGrid's `NetZoneImpl::get_global_route` does.
//!
//! The innermost zone that contains both hosts supplies the middle of the route. If that part ends at gateways, the
//! routes from the source to the first gateway and from the last gateway to the destination are found recursively.

use smallvec::SmallVec;

use super::{
    Error, HostId, Platform,
    graph::{GraphRouting, RoutePath},
    limits,
    links::{DEFAULT_LOOPBACK, Hop, Route},
    zone::{DeclaredRoute, NetPoint, ROOT_ZONE, Routing, Zone, ZoneId},
};

/// The reason why a route cannot be computed.
enum RouteError {
    /// This zone does not connect two of its members.
    Disconnected(ZoneId),
    /// The route exceeds [`limits::MAX_ROUTE_LINKS`].
    TooLong,
}

/// The distance between two hosts in the hierarchy of the platform. Greater values are farther apart.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Separation {
    /// The number of zones that a message leaves on its way from the first host.
    exited_zone_count: u32,
    /// 0 for the same host; see [`Topology::find_common_level`](super::topology::Topology::find_common_level).
    topology_level: u32,
}

impl Platform {
    /// Fills `route`, which must be empty. It stays empty if `source` is `destination` and has no route to itself.
    pub(super) fn find_route(&self, source: HostId, destination: HostId, route: &mut Route) -> Result<(), Error> {
        let (source_point, destination_point) = (self.get_host(source).point, self.get_host(destination).point);
        match self.append_route(source_point, destination_point, route) {
            Err(_) if source == destination => Ok(()),
            Err(error) => Err(self.build_route_error(source, destination, error)),
            Ok(()) if route.links.is_empty() && source != destination => {
                Err(self.build_empty_route_error(source, destination))
            }
            Ok(()) if self.unsupported_links.is_empty() => Ok(()),
            Ok(()) => match route.links.iter().find_map(|link| self.unsupported_links.get(link)) {
                Some(feature) => {
                    let subject = format!("the {}", self.describe_route(source, destination));
                    Err(self.build_unsupported_error(&subject, feature))
                }
                None => Ok(()),
            },
        }
    }

    /// Returns how far `destination` is from `source`, without computing a route.
    pub(super) fn measure_separation(&self, source: HostId, destination: HostId) -> Separation {
        let (source, destination) = (self.get_host(source).point, self.get_host(destination).point);
        let common_zone = self.get_zone(self.find_sibling_ancestors(source, destination).0.zone);
        let topology_level = match &common_zone.routing {
            _ if source == destination => 0,
            Routing::Cluster { topology, .. } => topology.find_common_level(source.member, destination.member),
            _ => 1,
        };
        Separation { exited_zone_count: self.get_zone(source.zone).depth - common_zone.depth, topology_level }
    }

    /// Returns `point` and then each zone that contains it, innermost first, without the root zone.
    pub(super) fn iter_ancestors(&self, point: NetPoint) -> impl Iterator<Item = NetPoint> {
        std::iter::successors(Some(point), |point| (point.zone != ROOT_ZONE).then(|| self.get_zone(point.zone).point))
    }

    /// Returns the ancestors of `first` and `second` that are members of the innermost zone that contains both.
    fn find_sibling_ancestors(&self, mut first: NetPoint, mut second: NetPoint) -> (NetPoint, NetPoint) {
        while first.zone != second.zone {
            let is_first_deeper = self.get_zone(first.zone).depth >= self.get_zone(second.zone).depth;
            let deeper = if is_first_deeper { &mut first } else { &mut second };
            *deeper = self.get_zone(deeper.zone).point;
        }
        (first, second)
    }

    /// Appends the route between two hosts or routers.
    fn append_route(&self, source: NetPoint, destination: NetPoint, route: &mut Route) -> Result<(), RouteError> {
        let (source_ancestor, destination_ancestor) = self.find_sibling_ancestors(source, destination);
        let zone = self.get_zone(source_ancestor.zone);
        if !zone.bypasses.is_empty()
            && let Some(bypass) = self.find_bypass(zone, source, destination)
        {
            return self.append_bypass(source, destination, bypass, route);
        }
        match &zone.routing {
            Routing::Cluster { loopbacks: Some(loopbacks), topology }
                if source == destination && source.member < topology.host_count() =>
            {
                route.push(loopbacks.get_up_hop(source.member));
            }
            Routing::Cluster { topology, .. } => topology.append_route(source.member, destination.member, route),
            Routing::Star(star) if source.zone == destination.zone => {
                star.append_route(source.member, destination.member, route);
            }
            Routing::Graph(graph) => match graph.find_path(source_ancestor.member, destination_ancestor.member) {
                Some(path) => self.append_path(source, destination, &path, graph.routing, route)?,
                None if source == destination => {
                    route.push(Hop { link: DEFAULT_LOOPBACK, latency: self.links.get(DEFAULT_LOOPBACK).latency });
                }
                None => return Err(RouteError::Disconnected(source_ancestor.zone)),
            },
            Routing::Star(_) | Routing::None | Routing::Unsupported(_) => {
                return Err(RouteError::Disconnected(source_ancestor.zone));
            }
        }
        Ok(())
    }

    /// Appends the declared routes of `path`, with the routes to, between and from their gateways.
    ///
    /// How flows share a `FATPIPE` link can depend on the last bit of a floating-point sum over their route. Latencies
    /// are therefore added, and links listed, in SimGrid's order: the latency of `path` is added first, and a
    /// `Dijkstra` zone traverses `path` backwards.
    fn append_path(
        &self,
        source: NetPoint,
        destination: NetPoint,
        path: &RoutePath,
        routing: GraphRouting,
        route: &mut Route,
    ) -> Result<(), RouteError> {
        let (start_index, last_index) = (route.links.len(), path.len() - 1);
        let is_reversed = routing == GraphRouting::Dijkstra;
        for index in (0..=last_index).map(|index| if is_reversed { last_index - index } else { index }) {
            if index > 0 {
                self.append_gateway_route(path[index - 1].destination, path[index].source, route)?;
            }
            route.extend(path[index].hops.iter().copied());
        }
        if is_reversed {
            route.links[start_index..].reverse();
        }
        let path_link_count = route.links.len() - start_index;
        self.append_gateway_route(source, path[0].source, route)?;
        route.links[start_index..].rotate_left(path_link_count);
        self.append_gateway_route(path[last_index].destination, destination, route)
    }

    /// Appends the route to or from a gateway. Nothing is appended if both ends are the same point.
    fn append_gateway_route(
        &self,
        source: NetPoint,
        destination: NetPoint,
        route: &mut Route,
    ) -> Result<(), RouteError> {
        match route.links.len() {
            _ if source == destination => Ok(()),
            ..limits::MAX_ROUTE_LINKS => self.append_route(source, destination, route),
            _ => Err(RouteError::TooLong),
        }
    }

    /// Returns the bypass of `zone` that connects the innermost zones around `source` and `destination`.
    fn find_bypass<'a>(&self, zone: &'a Zone, source: NetPoint, destination: NetPoint) -> Option<&'a DeclaredRoute> {
        if source.zone == destination.zone {
            return zone.bypasses.get(&(source, destination));
        }
        let list_zones = |point| self.iter_ancestors(point).skip(1).collect::<SmallVec<NetPoint, 8>>();
        let (source_zones, destination_zones) = (list_zones(source), list_zones(destination));
        for outer_index in 0..source_zones.len().max(destination_zones.len()) {
            for inner_index in 0..=outer_index {
                for (source_index, destination_index) in [(inner_index, outer_index), (outer_index, inner_index)] {
                    if let Some(&source_zone) = source_zones.get(source_index)
                        && let Some(&destination_zone) = destination_zones.get(destination_index)
                        && let Some(bypass) = zone.bypasses.get(&(source_zone, destination_zone))
                    {
                        return Some(bypass);
                    }
                }
            }
        }
        None
    }

    fn append_bypass(
        &self,
        source: NetPoint,
        destination: NetPoint,
        bypass: &DeclaredRoute,
        route: &mut Route,
    ) -> Result<(), RouteError> {
        if route.links.len() >= limits::MAX_ROUTE_LINKS {
            return Err(RouteError::TooLong);
        }
        // As in SimGrid, an end that is itself the gateway adds its loopback route.
        let connects_zones = source.zone != destination.zone;
        if connects_zones {
            self.append_route(source, bypass.source, route)?;
        }
        route.extend(bypass.hops.iter().copied());
        if connects_zones { self.append_route(bypass.destination, destination, route) } else { Ok(()) }
    }

    fn describe_route(&self, source: HostId, destination: HostId) -> String {
        format!("route from `{}` to `{}`", self.host_name(source), self.host_name(destination))
    }

    /// Returns the error for a route without links between two different hosts.
    #[cold]
    fn build_empty_route_error(&self, source: HostId, destination: HostId) -> Error {
        let point = self.get_host(source).point;
        if let Routing::Star(star) = &self.get_zone(point.zone).routing
            && let Some(span) = star.find_unlinked_host(point.member)
        {
            let (name, route) = (self.host_name(source), self.describe_route(source, destination));
            let message = format!(
                "host `{name}` has no <host_link>, so there is no {route}; a zone with routing=\"Cluster\" needs \
                 <host_link id=\"{name}\" up=\"LINK\" down=\"LINK\"/> for each host"
            );
            return self.source.build_error(span.clone(), message);
        }
        self.build_route_error(source, destination, RouteError::Disconnected(point.zone))
    }

    #[cold]
    fn build_route_error(&self, source: HostId, destination: HostId, error: RouteError) -> Error {
        let route = self.describe_route(source, destination);
        let RouteError::Disconnected(zone) = error else {
            return Error::new(format!("the {route} has more than the limit of {} links", limits::MAX_ROUTE_LINKS));
        };
        match self.get_zone(zone) {
            Zone { routing: Routing::Unsupported(feature), .. } => {
                self.build_unsupported_error(&format!("the {route}"), feature)
            }
            Zone { name, span, .. } => self.source.build_error(
                span.clone(),
                format!("no {route} in `{name}`; declare one, or pass a --hostfile that lists only connected hosts"),
            ),
        }
    }
}
