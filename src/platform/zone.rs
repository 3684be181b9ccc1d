//! Zones: the nested parts of a platform. Each has its own method of routing between its members.

use rustc_hash::FxHashMap;

use super::{
    UnsupportedFeature,
    error::Span,
    graph::RouteGraph,
    links::{Cables, Hop},
    star::Star,
    topology::Topology,
};

/// An index into [`Platform::zones`](super::Platform::zones).
pub type ZoneId = u32;

/// The index of a host, router or nested zone among the members of its zone, in order of declaration.
pub type MemberIndex = u32;

/// The zone that represents the `<platform>` element.
pub const ROOT_ZONE: ZoneId = 0;

/// A host, router or zone, identified as a member of the zone that contains it. SimGrid uses the same term.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NetPoint {
    pub zone: ZoneId,
    pub member: MemberIndex,
}

/// A `<zone>` or a `<cluster>`.
pub struct Zone {
    pub name: String,
    /// The span of the `id` attribute.
    pub span: Span,
    /// This zone as a member of its parent. The root zone is its own parent.
    pub point: NetPoint,
    /// The number of zones that contain this one.
    pub depth: u32,
    pub member_count: u32,
    pub routing: Routing,
    /// One-way routes that override `routing`, by (source, destination): two members, or two zones at any depth below.
    pub bypasses: FxHashMap<(NetPoint, NetPoint), DeclaredRoute>,
}

impl Zone {
    /// Returns a zone without members.
    pub fn new(name: &str, span: Span, point: NetPoint, depth: u32, routing: Routing) -> Self {
        Self { name: name.to_owned(), span, point, depth, member_count: 0, routing, bypasses: FxHashMap::default() }
    }
}

/// How a zone finds the route between two of its members.
pub enum Routing {
    /// A `<cluster>`. `loopbacks` has one link per host.
    Cluster {
        topology: Box<dyn Topology>,
        loopbacks: Option<Cables>,
    },
    /// `routing="Cluster"`.
    Star(Star),
    /// `routing="Full"`, `"Floyd"`, `"Dijkstra"` or `"DijkstraCache"`.
    Graph(RouteGraph),
    /// `routing="None"`: no two members are connected.
    None,
    Unsupported(UnsupportedFeature),
}

/// A route that the file lists link by link. Its ends are hosts or routers: the gateways, if it connects zones.
pub struct DeclaredRoute {
    pub source: NetPoint,
    pub destination: NetPoint,
    pub hops: Vec<Hop>,
}

impl Routing {
    /// Whether the file declares a route from `member` to itself.
    pub fn has_loopback(&self, member: MemberIndex) -> bool {
        match self {
            Self::Cluster { loopbacks, .. } => loopbacks.is_some(),
            Self::Star(star) => star.loopbacks.contains_key(&member),
            Self::Graph(graph) => graph.get_declared_route(member, member).is_some(),
            Self::None | Self::Unsupported(_) => false,
        }
    }
}
