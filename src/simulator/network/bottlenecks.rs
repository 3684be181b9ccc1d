//! The data structure of the incremental solver: flows grouped by bottleneck, and each group's use of each link.
//!
//! The flows of one path form a [`PathFlows`]. The paths with the same bottleneck form a [`BottleneckGroup`], and have
//! the same fair share. A [`LinkUsage`] sums a group's use of one constraint. A change of a group's share therefore
//! costs one step per constraint that the group uses, regardless of its number of flows.
//!
//! Flows are not updated individually. Each group has a *virtual time*: the work that each of its flows has done, which
//! grows at the group's fair share. A flow ends at a fixed virtual time.
//!
//! One step per constraint is still too slow for a backbone, whose group uses the links of all hosts and changes its
//! share with every message. Such a *wide* group *reserves* slightly more than its share. While the share stays within
//! the reservation, the group checks only its *watched* constraints: those that were found saturated or over-reserved.

use std::{collections::VecDeque, hint::select_unpredictable};

use super::{
    flow::Bottleneck,
    indexed_heap::{HeapEntry, IndexedMinHeap},
};
use crate::simulator::{
    ids::{ConstraintId, Id, MessageId, PathId, define_id},
    paths::PathCache,
    slab::Slab,
};

define_id!(pub(super) PathFlowsId);
define_id!(pub(super) GroupId);
define_id!(pub(super) UsageId);

/// One flow of a [`PathFlows`].
#[derive(Clone, Copy)]
pub(super) struct FlowEnd {
    /// The path's virtual time at which the flow ends.
    pub virtual_time: f64,
    pub message: MessageId,
}

/// The active flows of one path. They always have the same fair share.
#[derive(Default)]
pub(super) struct PathFlows {
    pub path: PathId,
    pub group: GroupId,
    /// Sorted by virtual end time.
    pub flows: VecDeque<FlowEnd>,
    /// The path's virtual time minus its group's. With it, the path can change groups without updating `flows`.
    pub virtual_time_offset: f64,
    /// The index in the group's `members`.
    heap_index: u32,
    /// One for each element of the path, in the same order.
    usages: Vec<UsageId>,
}

/// The paths that have the same bottleneck.
#[derive(Default)]
pub(super) struct BottleneckGroup {
    pub bottleneck: ConstraintId,
    pub fair_share: f64,
    /// The share with which the group's flows count in [`ConstraintLoad::load`]. It is at least `fair_share`.
    pub reserved_share: f64,
    /// Whether `watched` lists every constraint that a change of share within the reservation can affect.
    pub is_watching: bool,
    pub watched: Vec<ConstraintId>,
    /// The virtual time at `update_time`.
    pub virtual_time: f64,
    /// The simulated time of the last change of `fair_share`, in seconds.
    pub update_time: f64,
    /// The paths, keyed by the group's virtual time at which their first flow ends.
    pub members: IndexedMinHeap<PathFlowsId>,
    pub usages: Vec<UsageId>,
    /// Whether the time at which the group's next flow ends must be recomputed.
    pub is_stale: bool,
}

impl BottleneckGroup {
    /// Returns the virtual time at `time` seconds.
    #[inline]
    pub fn compute_virtual_time(&self, time: f64) -> f64 {
        self.virtual_time + self.fair_share * (time - self.update_time)
    }
}

/// The use of one constraint by one group.
#[derive(Clone, Copy, Default)]
pub(super) struct LinkUsage {
    pub group: GroupId,
    pub constraint: ConstraintId,
    /// The bandwidth used per unit of the group's fair share.
    pub bandwidth_per_share: f64,
    /// The number of the group's paths that use the constraint.
    path_count: u32,
    /// The indices in [`BottleneckGroup::usages`] and [`ConstraintLoad::usages`], for removal in constant time.
    index_in_group: u32,
    index_in_constraint: u32,
}

/// The groups that use one constraint.
pub(super) struct ConstraintLoad {
    /// The group whose bottleneck this is, or `NONE`.
    pub group: GroupId,
    /// Whether the constraint is in the solver's work queue.
    pub is_queued: bool,
    /// The bandwidth that the groups have reserved, in bytes per second.
    pub load: f64,
    pub usages: Vec<UsageId>,
    /// The index in `usages` that a search tries first. Consecutive paths usually join the same group.
    recent_usage_index: u32,
}

/// The bipartite graph of groups and constraints, whose edges are [`LinkUsage`] records.
#[derive(Default)]
pub(super) struct BottleneckGraph {
    pub path_flows: Slab<PathFlowsId, PathFlows>,
    pub groups: Slab<GroupId, BottleneckGroup>,
    pub usages: Slab<UsageId, LinkUsage>,
    /// Indexed by [`ConstraintId`].
    pub constraints: Vec<ConstraintLoad>,
}

impl BottleneckGraph {
    /// Removes all flows. It touches only the constraints that were used.
    pub fn clear(&mut self) {
        for usage in self.usages.get_used_records() {
            let constraint = &mut self.constraints[usage.constraint.index()];
            (constraint.group, constraint.load) = (GroupId::NONE, 0.0);
            constraint.usages.clear();
        }
        self.path_flows.clear();
        self.groups.clear();
        self.usages.clear();
    }

    pub fn resize_constraints(&mut self, constraint_count: usize) {
        let create_idle = || ConstraintLoad {
            group: GroupId::NONE,
            is_queued: false,
            load: 0.0,
            usages: Vec::new(),
            recent_usage_index: 0,
        };
        self.constraints.resize_with(constraint_count, create_idle);
    }

    /// Returns the group of `bottleneck.constraint`. If it has none, creates one with `bottleneck.fair_share`.
    #[inline]
    pub fn get_or_create_group(&mut self, bottleneck: Bottleneck, now: f64) -> GroupId {
        let Bottleneck { constraint, fair_share } = bottleneck;
        if self.constraints[constraint.index()].group == GroupId::NONE {
            let id = self.groups.allocate();
            let group = &mut self.groups[id];
            (group.bottleneck, group.fair_share, group.reserved_share) = (constraint, fair_share, fair_share);
            (group.virtual_time, group.update_time) = (0.0, now);
            (group.is_watching, group.is_stale) = (false, false);
            group.members.clear();
            group.usages.clear();
            self.constraints[constraint.index()].group = id;
        }
        self.constraints[constraint.index()].group
    }

    /// Adds a path, whose own virtual time is `virtual_time`, to a group, with the load of its flows.
    pub fn join_group(&mut self, id: PathFlowsId, group_id: GroupId, virtual_time: f64, now: f64, paths: &PathCache) {
        let (member, group) = (&mut self.path_flows[id], &mut self.groups[group_id]);
        (member.group, member.virtual_time_offset) = (group_id, virtual_time - group.compute_virtual_time(now));
        member.heap_index = group.members.push(id);
        member.usages.clear();
        let has_other_members = member.heap_index > 0;
        let (path, flow_count) = (paths.get(member.path), member.flows.len() as f64);
        for &element in paths.get_elements(path) {
            let constraint = element.constraint;
            let ConstraintLoad { load, usages: constraint_usages, recent_usage_index, .. } =
                &mut self.constraints[constraint.index()];
            // An existing record is in both lists, so search the shorter one.
            let shorter =
                if group.usages.len() < constraint_usages.len() { &group.usages } else { &*constraint_usages };
            let is_match =
                |&&id: &&UsageId| (self.usages[id].group, self.usages[id].constraint) == (group_id, constraint);
            let existing = if has_other_members {
                let recent = constraint_usages.get(*recent_usage_index as usize).filter(is_match);
                recent.or_else(|| shorter.iter().find(is_match)).copied()
            } else {
                None
            };
            let usage_id = existing.unwrap_or_else(|| {
                let usage_id = self.usages.insert(LinkUsage {
                    group: group_id,
                    constraint,
                    bandwidth_per_share: 0.0,
                    path_count: 0,
                    index_in_group: group.usages.len() as u32,
                    index_in_constraint: constraint_usages.len() as u32,
                });
                group.usages.push(usage_id);
                constraint_usages.push(usage_id);
                usage_id
            });
            let (usage, bandwidth_per_share) = (&mut self.usages[usage_id], flow_count * path.compute_usage(element));
            usage.path_count += 1;
            usage.bandwidth_per_share += bandwidth_per_share;
            *load += bandwidth_per_share * group.reserved_share;
            *recent_usage_index = usage.index_in_constraint;
            member.usages.push(usage_id);
        }
    }

    /// Removes a path, and the load of `flow_count` flows, from its group. An empty group is detached from its
    /// bottleneck, and the solver releases it later.
    pub fn leave_group(&mut self, id: PathFlowsId, flow_count: f64, paths: &PathCache) {
        let member = &self.path_flows[id];
        let (group, heap_index) = (&mut self.groups[member.group], member.heap_index);
        let is_last_member = group.members.len() == 1;
        let path = paths.get(member.path);
        for (&element, &usage_id) in paths.get_elements(path).iter().zip(&member.usages) {
            let (usage, constraint) = (&mut self.usages[usage_id], &mut self.constraints[element.constraint.index()]);
            let bandwidth_per_share = flow_count * path.compute_usage(element);
            usage.path_count -= 1;
            usage.bandwidth_per_share -= bandwidth_per_share;
            constraint.load -= bandwidth_per_share * group.reserved_share;
            let LinkUsage { path_count: 0, index_in_group, index_in_constraint, .. } = *usage else { continue };
            if !is_last_member {
                let moved = replace_with_last(&mut group.usages, index_in_group);
                self.usages[moved].index_in_group = index_in_group;
            }
            let moved = replace_with_last(&mut constraint.usages, index_in_constraint);
            self.usages[moved].index_in_constraint = index_in_constraint;
            // Resetting the load of an idle constraint discards its accumulated rounding error.
            constraint.load = select_unpredictable(constraint.usages.is_empty(), 0.0, constraint.load);
            self.usages.release(usage_id);
        }
        group.members.remove(heap_index, |moved, index| self.path_flows[moved].heap_index = index);
        if is_last_member {
            self.constraints[group.bottleneck.index()].group = GroupId::NONE;
        }
    }

    /// Adds the load of `flow_count` flows of a path to its constraints. A negative count removes load.
    #[inline]
    pub fn add_load(&mut self, id: PathFlowsId, flow_count: f64, paths: &PathCache) {
        let member = &self.path_flows[id];
        let (path, reserved_share) = (paths.get(member.path), self.groups[member.group].reserved_share);
        for (&element, &usage_id) in paths.get_elements(path).iter().zip(&member.usages) {
            let bandwidth_per_share = flow_count * path.compute_usage(element);
            self.usages[usage_id].bandwidth_per_share += bandwidth_per_share;
            self.constraints[element.constraint.index()].load += bandwidth_per_share * reserved_share;
        }
    }

    /// Sets a path's key in its group's heap to the end of its first flow.
    #[inline]
    pub fn update_heap_key(&mut self, id: PathFlowsId) {
        let PathFlows { group, heap_index, virtual_time_offset, ref flows, .. } = self.path_flows[id];
        let entry = HeapEntry { key: flows[0].virtual_time - virtual_time_offset, item: id };
        self.groups[group].members.replace(heap_index, entry, |moved, index| self.path_flows[moved].heap_index = index);
    }

    /// Makes the wide groups that use `constraint` check it at their next change of share. A group stops watching
    /// when its list is as long as the list of all its constraints.
    pub fn watch_constraint(&mut self, constraint: ConstraintId) {
        for &usage_id in &self.constraints[constraint.index()].usages {
            let group = &mut self.groups[self.usages[usage_id].group];
            if group.is_watching {
                group.watched.push(constraint);
                group.is_watching = group.watched.len() < group.usages.len();
            }
        }
    }

    /// Iterates over the paths that contribute to a [`LinkUsage`].
    pub fn iter_contributors(&self, usage_id: UsageId) -> impl Iterator<Item = PathFlowsId> + '_ {
        let LinkUsage { group, path_count, .. } = self.usages[usage_id];
        let members = self.groups[group].members.iter().rev();
        members.filter(move |&id| self.path_flows[id].usages.contains(&usage_id)).take(path_count as usize)
    }
}

/// Like `Vec::swap_remove`, but returns the last item, whose index has changed, instead of the removed one.
#[inline]
fn replace_with_last<T: Copy>(list: &mut Vec<T>, index: u32) -> T {
    let last = list[list.len() - 1];
    list.swap_remove(index as usize);
    last
}
