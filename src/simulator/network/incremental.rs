//! The solver that repairs the previous solution, and visits only the constraints that a change may affect.
//!
//! Shares are max-min fair if and only if every flow has a saturated constraint on which no flow has a larger share.
//! A constraint that may violate this is queued. When it is dequeued, it computes the share that saturates it given
//! the other groups, and becomes the bottleneck of its flows that have a larger share. A share depends only on smaller
//! shares, so the queue is in ascending order of share.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    bottlenecks::{BottleneckGraph, FlowEnd, GroupId, PathFlowsId},
    flow::{Bottleneck, Flow, SHARE_TOLERANCE},
    tournament_tree::TournamentTree,
};
use crate::simulator::{
    float::fast_max,
    ids::{ConstraintId, Id, MessageId},
    paths::{Constraint, PathCache},
};

/// The budget of one solution, per usage record. A solution exceeds it only if rounding makes constraints pass flows
/// to each other in a cycle.
const MAX_VISITS_PER_USAGE: u64 = 200;

/// The visits counted for updating one element of a path, and for dequeuing a constraint.
const UPDATE_VISITS: u64 = 4;

/// A group that uses at least this many constraints is wide, and reserves more than its share.
const WIDE_GROUP_SIZE: usize = 64;

/// A wide group reserves this multiple of its share. A larger factor means fewer new reservations, but more
/// constraints that appear saturated.
const RESERVATION_FACTOR: f64 = 1.125;

/// An entry of the work queue, ordered by share and then by insertion.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueuedConstraint {
    /// The share of the constraint's group as `f64::to_bits`; infinite if it has no group.
    share_bits: u64,
    sequence_number: u32,
    constraint: ConstraintId,
}

#[derive(Default)]
pub(super) struct IncrementalSolver {
    /// The simulated time, in seconds.
    now: f64,
    graph: BottleneckGraph,
    /// Indexed by path id; `NONE` for a path without active flows.
    flows_by_path: Vec<PathFlowsId>,
    queue: BinaryHeap<Reverse<QueuedConstraint>>,
    last_sequence_number: u32,
    /// The time at which the next flow of each group ends, indexed by [`GroupId`].
    end_times: TournamentTree,
    /// The groups whose entry in `end_times` is out of date.
    stale_groups: Vec<GroupId>,
    /// A reused buffer of `update_constraint`.
    paths_to_move: Vec<PathFlowsId>,
    has_wide_group: bool,
    /// The constraint visits since the last solution.
    visit_count: u64,
}

impl IncrementalSolver {
    /// Removes all flows.
    pub fn clear(&mut self) {
        for member in self.graph.path_flows.get_used_records() {
            self.flows_by_path[member.path.index()] = PathFlowsId::NONE;
        }
        for Reverse(entry) in self.queue.drain() {
            self.graph.constraints[entry.constraint.index()].is_queued = false;
        }
        self.graph.clear();
        self.end_times.clear();
        self.stale_groups.clear();
        (self.last_sequence_number, self.has_wide_group, self.visit_count) = (0, false, 0);
    }

    pub fn get_next_end_time(&self) -> f64 {
        self.end_times.min_value()
    }

    /// Iterates over the active flows, with their remaining work at the current time.
    pub fn iter_flows(&self) -> impl Iterator<Item = Flow> + '_ {
        self.graph.path_flows.get_used_records().iter().flat_map(|member| {
            let virtual_time =
                self.graph.groups[member.group].compute_virtual_time(self.now) + member.virtual_time_offset;
            let path = member.path;
            member.flows.iter().map(move |end| Flow {
                work: end.virtual_time - virtual_time,
                path,
                message: end.message,
            })
        })
    }

    /// Adds a flow. If its path has no active flow, it joins the group of `bottleneck`, or of a guess if that is `None`.
    pub fn start_flow(&mut self, flow: Flow, bottleneck: Option<Bottleneck>, paths: &PathCache) {
        if self.flows_by_path.len() <= flow.path.index() {
            self.flows_by_path.resize(flow.path.index() + 1, PathFlowsId::NONE);
        }
        let mut id = self.flows_by_path[flow.path.index()];
        if id == PathFlowsId::NONE {
            id = self.add_path(flow, bottleneck, paths);
            self.flows_by_path[flow.path.index()] = id;
        } else {
            self.add_flow(id, flow, paths);
        }
        self.graph.update_heap_key(id);
        self.enqueue_path_constraints(id, paths);
    }

    /// Creates the record of a path for its first flow. The path's virtual time starts at 0.
    #[inline]
    fn add_path(&mut self, flow: Flow, bottleneck: Option<Bottleneck>, paths: &PathCache) -> PathFlowsId {
        self.graph.resize_constraints(paths.get_constraints().len());
        let bottleneck = bottleneck.unwrap_or_else(|| self.graph.guess_bottleneck(flow.path, paths));
        let (id, group) = (self.graph.path_flows.allocate(), self.graph.get_or_create_group(bottleneck, self.now));
        let member = &mut self.graph.path_flows[id];
        member.path = flow.path;
        member.flows.clear();
        member.flows.push_back(FlowEnd { virtual_time: flow.work, message: flow.message });
        self.graph.join_group(id, group, 0.0, self.now, paths);
        id
    }

    /// Adds a flow to a path that has active flows.
    #[inline]
    fn add_flow(&mut self, id: PathFlowsId, flow: Flow, paths: &PathCache) {
        let end = FlowEnd { virtual_time: self.compute_virtual_time(id) + flow.work, message: flow.message };
        let flows = &mut self.graph.path_flows[id].flows;
        if flows.back().is_some_and(|last| last.virtual_time > end.virtual_time) {
            flows.insert(flows.partition_point(|other| other.virtual_time <= end.virtual_time), end);
        } else {
            flows.push_back(end);
        }
        self.graph.add_load(id, 1.0, paths);
    }

    /// See [`Network::advance`](super::Network::advance).
    pub fn advance(&mut self, now: f64, horizon: f64, paths: &PathCache, arrived: &mut Vec<MessageId>) {
        self.now = now;
        while self.end_times.min_value() <= horizon {
            let id = GroupId::from_index(self.end_times.min_index());
            self.end_times.set(id.index(), f64::INFINITY);
            let group = &self.graph.groups[id];
            // The maximum ends at least one flow, even if rounding leaves the virtual time just short of its end.
            let virtual_time =
                group.members.peek().map_or(0.0, |first| fast_max(first.key, group.compute_virtual_time(horizon)));
            while let Some(first) = self.graph.groups[id].members.peek().filter(|first| first.key <= virtual_time) {
                self.end_flows(first.item, virtual_time, paths, arrived);
            }
        }
    }

    /// Restores max-min fairness, and adds the constraint visits to `total_visits`. Returns `false` if it exceeded its
    /// budget: the caller must then solve the flows from scratch.
    pub fn solve(&mut self, paths: &PathCache, total_visits: &mut u64) -> bool {
        let max_visits = self.visit_count + MAX_VISITS_PER_USAGE * self.graph.usages.get_peak_count() as u64;
        while self.visit_count <= max_visits
            && let Some(Reverse(QueuedConstraint { constraint, .. })) = self.queue.pop()
        {
            self.update_constraint(constraint, paths);
            self.graph.constraints[constraint.index()].is_queued = false;
            if self.has_wide_group {
                self.graph.watch_constraint(constraint);
            }
        }
        self.last_sequence_number = 0;
        *total_visits += std::mem::take(&mut self.visit_count);
        for id in self.stale_groups.drain(..) {
            let group = &mut self.graph.groups[id];
            group.is_stale = false;
            if let Some(first) = group.members.peek() {
                let end_time = group.update_time + (first.key - group.virtual_time) / group.fair_share;
                self.end_times.set(id.index(), end_time.max(self.now));
            } else {
                self.end_times.set(id.index(), f64::INFINITY);
                self.graph.groups.release(id);
            }
        }
        self.queue.is_empty()
    }

    /// Returns a path's current virtual time.
    fn compute_virtual_time(&self, id: PathFlowsId) -> f64 {
        let member = &self.graph.path_flows[id];
        self.graph.groups[member.group].compute_virtual_time(self.now) + member.virtual_time_offset
    }

    /// Removes the flows of a path that end by its group's virtual time `group_time`.
    fn end_flows(&mut self, id: PathFlowsId, group_time: f64, paths: &PathCache, arrived: &mut Vec<MessageId>) {
        let member = &mut self.graph.path_flows[id];
        let old_length = arrived.len();
        while let Some(end) =
            member.flows.pop_front_if(|end| end.virtual_time - member.virtual_time_offset <= group_time)
        {
            arrived.push(end.message);
        }
        let (path, ended_count) = (member.path, (arrived.len() - old_length) as f64);
        if member.flows.is_empty() {
            self.graph.leave_group(id, ended_count, paths);
            self.graph.path_flows.release(id);
            self.flows_by_path[path.index()] = PathFlowsId::NONE;
        } else {
            self.graph.add_load(id, -ended_count, paths);
            self.graph.update_heap_key(id);
        }
        self.enqueue_path_constraints(id, paths);
    }

    /// After a change to a path's flows or group, queues the constraints that may be violated.
    fn enqueue_path_constraints(&mut self, id: PathFlowsId, paths: &PathCache) {
        let (path, group) = (self.graph.path_flows[id].path, self.graph.path_flows[id].group);
        self.mark_stale(group);
        let (reserved_share, elements) = (self.graph.groups[group].reserved_share, paths.get_elements(paths.get(path)));
        self.visit_count += UPDATE_VISITS * elements.len() as u64;
        for element in elements {
            self.enqueue_if_affected(element.constraint, reserved_share, paths);
        }
    }

    fn mark_stale(&mut self, group: GroupId) {
        if !std::mem::replace(&mut self.graph.groups[group].is_stale, true) {
            self.stale_groups.push(group);
        }
    }

    /// Queues a constraint if a change to flows with shares up to `share` may have violated its fairness condition.
    #[inline(always)]
    fn enqueue_if_affected(&mut self, id: ConstraintId, share: f64, paths: &PathCache) {
        let state = &mut self.graph.constraints[id.index()];
        let is_affected = match paths.get_constraint(id) {
            Constraint::Shared { bandwidth } => {
                (state.group != GroupId::NONE) | (state.load > bandwidth * (1.0 + SHARE_TOLERANCE))
            }
            Constraint::RateBound { max_share } => share > max_share * (1.0 + SHARE_TOLERANCE),
            Constraint::Fatpipe { .. } => true,
        };
        // Operators without short-circuiting leave one unpredictable branch instead of three.
        if is_affected & !state.is_queued {
            self.enqueue(id);
        }
    }

    #[inline(never)]
    fn enqueue(&mut self, constraint: ConstraintId) {
        let state = &mut self.graph.constraints[constraint.index()];
        state.is_queued = true;
        let priority =
            if state.group == GroupId::NONE { f64::INFINITY } else { self.graph.groups[state.group].fair_share };
        self.last_sequence_number += 1;
        let (share_bits, sequence_number) = (priority.to_bits(), self.last_sequence_number);
        self.queue.push(Reverse(QueuedConstraint { share_bits, sequence_number, constraint }));
    }

    /// Recomputes the share that saturates a constraint, and moves the paths with a larger share into its group.
    fn update_constraint(&mut self, id: ConstraintId, paths: &PathCache) {
        self.visit_count += UPDATE_VISITS + self.graph.constraints[id.index()].usages.len() as u64;
        let (fair_share, may_be_exceeded) = match paths.get_constraint(id) {
            Constraint::Shared { bandwidth } => {
                self.graph.compute_saturating_share(id, bandwidth, &mut self.visit_count)
            }
            Constraint::RateBound { max_share } => (max_share, true),
            Constraint::Fatpipe { bandwidth } => (self.graph.compute_fatpipe_share(id, bandwidth, paths), true),
        };
        let own_group = self.graph.constraints[id.index()].group;
        if own_group != GroupId::NONE && fair_share.is_finite() {
            self.set_fair_share(own_group, fair_share, paths);
        } else if own_group != GroupId::NONE {
            // The constraint cannot be saturated any more, so its paths need other bottlenecks.
            while let Some(first) = self.graph.groups[own_group].members.peek() {
                let bottleneck = self.graph.guess_bottleneck(self.graph.path_flows[first.item].path, paths);
                self.move_path(first.item, bottleneck, paths);
            }
        }
        if may_be_exceeded {
            let mut paths_to_move = std::mem::take(&mut self.paths_to_move);
            for &usage_id in &self.graph.constraints[id.index()].usages {
                let group = &self.graph.groups[self.graph.usages[usage_id].group];
                if group.fair_share > fair_share * (1.0 + SHARE_TOLERANCE) {
                    paths_to_move.extend(self.graph.iter_contributors(usage_id));
                    self.visit_count += group.members.len() as u64;
                }
            }
            for member in paths_to_move.drain(..) {
                self.move_path(member, Bottleneck { constraint: id, fair_share }, paths);
            }
            self.paths_to_move = paths_to_move;
        }
    }

    /// Changes a group's share, and queues the constraints that the change may affect.
    fn set_fair_share(&mut self, id: GroupId, fair_share: f64, paths: &PathCache) {
        let group = &mut self.graph.groups[id];
        // Ignoring changes well below the tolerance stops rounding error from propagating indefinitely.
        if (fair_share - group.fair_share).abs() <= fair_share * SHARE_TOLERANCE / 8.0 {
            return;
        }
        (group.virtual_time, group.update_time) = (group.compute_virtual_time(self.now), self.now);
        group.fair_share = fair_share;
        let reserved_share = group.reserved_share;
        let acceptable_reservations = fair_share..fair_share * RESERVATION_FACTOR * RESERVATION_FACTOR;
        if group.is_watching && acceptable_reservations.contains(&reserved_share) {
            while let Some(constraint) = self.graph.groups[id].watched.pop() {
                self.enqueue_if_affected(constraint, reserved_share, paths);
            }
        } else {
            self.reserve_rate(id, paths);
        }
        self.mark_stale(id);
    }

    /// Renews a group's reservation for its current share, and updates the load of all its constraints.
    fn reserve_rate(&mut self, id: GroupId, paths: &PathCache) {
        let group = &mut self.graph.groups[id];
        group.is_watching = group.usages.len() >= WIDE_GROUP_SIZE;
        group.watched.clear();
        self.has_wide_group |= group.is_watching;
        let reserved_share = if group.is_watching { group.fair_share * RESERVATION_FACTOR } else { group.fair_share };
        let increase = reserved_share - std::mem::replace(&mut group.reserved_share, reserved_share);
        let usages = std::mem::take(&mut group.usages);
        self.visit_count += usages.len() as u64;
        for &usage_id in &usages {
            let usage = &self.graph.usages[usage_id];
            self.graph.constraints[usage.constraint.index()].load += usage.bandwidth_per_share * increase;
            self.enqueue_if_affected(usage.constraint, reserved_share, paths);
        }
        self.graph.groups[id].usages = usages;
    }

    /// Moves a path to the group of `bottleneck`, and preserves its virtual time.
    fn move_path(&mut self, id: PathFlowsId, bottleneck: Bottleneck, paths: &PathCache) {
        let (virtual_time, flow_count) = (self.compute_virtual_time(id), self.graph.path_flows[id].flows.len() as f64);
        self.mark_stale(self.graph.path_flows[id].group);
        self.graph.leave_group(id, flow_count, paths);
        let group = self.graph.get_or_create_group(bottleneck, self.now);
        self.graph.join_group(id, group, virtual_time, self.now, paths);
        self.graph.update_heap_key(id);
        self.enqueue_path_constraints(id, paths);
    }
}
