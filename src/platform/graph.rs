//! Zones whose routes are declared one by one, and the shortest paths over those routes.
//!
//! Floyd–Warshall takes cubic time, so it is never run. `Floyd` and `Dijkstra` zones both use Dijkstra's algorithm,
//! run for a source when it is first needed, with the number of links as the distance. They differ in how they break
//! ties, which determines the links that flows share.

use std::{cmp::Reverse, collections::BinaryHeap, sync::OnceLock};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::zone::{DeclaredRoute, MemberIndex};

/// The `routing` attribute of a zone with declared routes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphRouting {
    /// Routes are not concatenated: every pair of members needs its own.
    Full,
    Floyd,
    Dijkstra,
}

/// A directed graph whose vertices are the members of a zone and whose edges are its declared routes.
pub struct RouteGraph {
    pub routing: GraphRouting,
    edges: Vec<Edge>,
    /// By (source, destination).
    edge_ids: FxHashMap<(MemberIndex, MemberIndex), EdgeId>,
    /// Indexed by member, up to the last member that a route names.
    vertices: Vec<Vertex>,
}

/// An index into [`RouteGraph::edges`].
type EdgeId = u32;
/// The entry of a shortest-path tree for its root and for unreachable members.
const NO_EDGE: EdgeId = EdgeId::MAX;

struct Edge {
    source: MemberIndex,
    destination: MemberIndex,
    route: DeclaredRoute,
}

#[derive(Default)]
struct Vertex {
    /// Without the loopback route.
    outgoing_edges: Vec<EdgeId>,
    /// Increases with the position of the first route that names this member. SimGrid's Dijkstra breaks ties by it.
    first_use_order: Option<usize>,
    /// For each member, the last edge of the shortest path to it from this vertex.
    shortest_path_tree: OnceLock<Vec<EdgeId>>,
}

/// Declared routes in the order in which a message traverses them.
pub type RoutePath<'a> = SmallVec<&'a DeclaredRoute, 16>;

impl RouteGraph {
    pub fn new(routing: GraphRouting) -> Self {
        Self { routing, edges: Vec::new(), edge_ids: FxHashMap::default(), vertices: Vec::new() }
    }

    /// Adds a one-way route between two members that have none yet.
    pub fn add_route(&mut self, source: MemberIndex, destination: MemberIndex, route: DeclaredRoute) {
        let edge_index = self.edges.len();
        self.vertices.resize_with(self.vertices.len().max(source.max(destination) as usize + 1), Vertex::default);
        self.vertices[source as usize].first_use_order.get_or_insert(2 * edge_index);
        self.vertices[destination as usize].first_use_order.get_or_insert(2 * edge_index + 1);
        if source != destination {
            self.vertices[source as usize].outgoing_edges.push(edge_index as EdgeId);
        }
        self.edge_ids.insert((source, destination), edge_index as EdgeId);
        self.edges.push(Edge { source, destination, route });
    }

    pub fn get_declared_route(&self, source: MemberIndex, destination: MemberIndex) -> Option<&DeclaredRoute> {
        self.edge_ids.get(&(source, destination)).map(|&edge_id| &self.get_edge(edge_id).route)
    }

    /// Returns the shortest path between two members, or under `Full` routing their declared route.
    pub fn find_path(&self, source: MemberIndex, destination: MemberIndex) -> Option<RoutePath<'_>> {
        if self.routing == GraphRouting::Full || source == destination {
            return self.get_declared_route(source, destination).map(|route| SmallVec::from([route]));
        }
        let root = self.find_tree_root(source)?;
        let tree = self.vertices[root as usize].shortest_path_tree.get_or_init(|| self.build_shortest_path_tree(root));
        let (mut path, mut member) = (RoutePath::new(), destination);
        while member != root {
            let edge = self.edges.get(*tree.get(member as usize)? as usize)?;
            path.push(&edge.route);
            member = edge.source;
        }
        if root != source {
            path.push(&self.get_edge(self.vertices[source as usize].outgoing_edges[0]).route);
        }
        path.reverse();
        Some(path)
    }

    /// Returns the total number of entries in the shortest-path trees once every member has been a source.
    pub fn count_shortest_path_entries(&self) -> u64 {
        if self.routing == GraphRouting::Full {
            return 0;
        }
        let roots = (0..self.vertices.len() as MemberIndex).filter_map(|member| self.find_tree_root(member));
        roots.unique().count() as u64 * self.vertices.len() as u64
    }

    /// Returns the member whose tree serves paths from `source`, or `None` if `source` has no outgoing edge. A member
    /// with a single outgoing edge uses the tree of its neighbour, so all hosts of a switch share one tree.
    fn find_tree_root(&self, source: MemberIndex) -> Option<MemberIndex> {
        match self.vertices.get(source as usize)?.outgoing_edges[..] {
            [] => None,
            [only_edge_id] => Some(self.get_edge(only_edge_id).destination),
            _ => Some(source),
        }
    }

    fn get_edge(&self, edge_id: EdgeId) -> &Edge {
        &self.edges[edge_id as usize]
    }

    /// Runs Dijkstra's algorithm from `root`.
    fn build_shortest_path_tree(&self, root: MemberIndex) -> Vec<EdgeId> {
        let mut tree = vec![NO_EDGE; self.vertices.len()];
        let mut distances = vec![usize::MAX; self.vertices.len()];
        // A min-heap of (distance, first use order, member).
        let mut queue = BinaryHeap::from([Reverse((0, None, root))]);
        distances[root as usize] = 0;
        while let Some(Reverse((distance, _, member))) = queue.pop() {
            if distance > distances[member as usize] {
                continue;
            }
            for &edge_id in &self.vertices[member as usize].outgoing_edges {
                let edge = self.get_edge(edge_id);
                let (neighbour, new_distance) = (edge.destination as usize, distance + edge.route.hops.len());
                if new_distance < distances[neighbour] {
                    (distances[neighbour], tree[neighbour]) = (new_distance, edge_id);
                    queue.push(Reverse((new_distance, self.vertices[neighbour].first_use_order, edge.destination)));
                } else if new_distance == distances[neighbour]
                    && self.routing == GraphRouting::Floyd
                    && self.is_preferred_by_floyd([member, self.get_edge(tree[neighbour]).source], &tree, &distances)
                {
                    tree[neighbour] = edge_id;
                }
            }
        }
        tree
    }

    /// Whether Floyd–Warshall prefers the path through the first of two `predecessors` to the equally long path
    /// through the second.
    ///
    /// It admits intermediate members in index order and keeps the first shortest path that it finds. Of the parts in
    /// which two paths differ, it therefore prefers the one whose highest member index is lower.
    fn is_preferred_by_floyd(&self, predecessors: [MemberIndex; 2], tree: &[EdgeId], distances: &[usize]) -> bool {
        let (mut members, mut max_members) = (predecessors, [None, None]);
        while members[0] != members[1] {
            let farther_index = usize::from(distances[members[1] as usize] > distances[members[0] as usize]);
            max_members[farther_index] = max_members[farther_index].max(Some(members[farther_index]));
            members[farther_index] = self.get_edge(tree[members[farther_index] as usize]).source;
        }
        max_members[0] < max_members[1]
    }
}
