//! The solver that computes all fair shares from scratch. It needs no list of the flows on each link.
//!
//! It works in rounds. Each constraint computes its *limit*: the share that saturates it if all its unfixed flows get
//! that share. Each unfixed flow takes the minimum limit on its path. A constraint whose flows all took its limit is
//! saturated regardless of the other constraints, so those flows are fixed. The number of rounds is the length of the
//! longest chain of dependent bottlenecks, which is usually small.

use std::hint::select_unpredictable;

use super::{
    flow::{Bottleneck, Flow, SHARE_TOLERANCE},
    solution_cache::{CachedShare, SolutionCache},
};
use crate::simulator::{
    float::{fast_max, fast_min},
    ids::{ConstraintId, Id, MessageId, define_id},
    paths::{Constraint, PathCache},
};

define_id! {
    /// An index into [`BatchSolver::flows`], valid during one solution.
    FlowId
}

/// The use of one constraint by one flow. Loops over a flat list of these have no unpredictable branches.
#[derive(Clone, Copy)]
struct FlowElement {
    flow: FlowId,
    constraint: ConstraintId,
    /// The bandwidth used per unit of the flow's fair share.
    usage: f64,
}

/// The working values of one constraint. Bandwidths are in bytes per second.
#[derive(Clone, Copy)]
struct ConstraintState {
    /// Infinite unless the constraint is a shared link.
    bandwidth: f64,
    /// The limit of a rate bound or a fatpipe; infinite for a shared link.
    max_share: f64,
    /// The bandwidth that the fixed flows leave.
    remaining_bandwidth: f64,
    /// The bandwidth that the unfixed flows use per unit of fair share.
    usage: f64,
    /// The share that saturates the constraint in this round.
    limit: f64,
    /// The smallest share of the constraint's unfixed flows in this round.
    min_flow_share: f64,
}

impl From<&Constraint> for ConstraintState {
    fn from(constraint: &Constraint) -> Self {
        let (bandwidth, max_share) = match *constraint {
            Constraint::Shared { bandwidth } => (bandwidth, f64::INFINITY),
            Constraint::RateBound { max_share } => (f64::INFINITY, max_share),
            Constraint::Fatpipe { .. } => (f64::INFINITY, f64::INFINITY),
        };
        Self { bandwidth, max_share, remaining_bandwidth: 0.0, usage: 0.0, limit: 0.0, min_flow_share: 0.0 }
    }
}

#[derive(Clone, Copy)]
struct FlowState {
    flow: Flow,
    fair_share: f64,
    /// Whether an earlier round has made `fair_share` final.
    is_fixed: bool,
}

#[derive(Default)]
pub(super) struct BatchSolver {
    /// The active flows, in order of their start.
    flows: Vec<FlowState>,
    /// The time to which the flows' work has been updated, in seconds.
    now: f64,
    next_end_time: f64,
    /// The elements of the unfixed flows, grouped by flow.
    elements: Vec<FlowElement>,
    /// Indexed by [`ConstraintId`].
    constraints: Vec<ConstraintState>,
}

impl BatchSolver {
    /// Removes all flows and sets the time.
    pub fn reset(&mut self, now: f64) {
        self.flows.clear();
        (self.now, self.next_end_time) = (now, f64::INFINITY);
    }

    #[inline]
    pub fn start_flow(&mut self, flow: Flow) {
        self.flows.push(FlowState { flow, fair_share: 0.0, is_fixed: false });
    }

    #[inline]
    pub fn get_next_end_time(&self) -> f64 {
        self.next_end_time
    }

    /// See [`Network::advance`](super::Network::advance).
    #[inline]
    pub fn advance(&mut self, now: f64, horizon: f64, arrived: &mut Vec<MessageId>) {
        let (elapsed, elapsed_at_horizon) = (now - self.now, horizon - self.now);
        self.now = now;
        self.flows.retain_mut(|FlowState { flow, fair_share, .. }| {
            let is_active = flow.work > *fair_share * elapsed_at_horizon;
            flow.work -= *fair_share * elapsed;
            if !is_active {
                arrived.push(flow.message);
            }
            is_active
        });
    }

    /// Sets the fair share of every flow and the next end time. Returns the number of constraint visits.
    #[inline]
    pub fn solve(&mut self, paths: &PathCache, cache: &mut SolutionCache) -> u64 {
        let mut visit_count = self.flows.len() as u64;
        let get_key = |state: &FlowState| paths.get(state.flow.path).key;
        if self.flows.len() <= 1 {
            if let Some(state) = self.flows.first_mut() {
                state.fair_share = paths.get(state.flow.path).uncontended_share;
            }
        } else if let Some(solution) = cache.get(self.flows.iter().map(get_key)) {
            for (state, cached) in self.flows.iter_mut().zip(solution) {
                state.fair_share = cached.fair_share;
            }
        } else {
            visit_count += self.compute_shares(paths);
            cache.insert(
                self.flows.iter().map(|state| CachedShare { path: get_key(state), fair_share: state.fair_share }),
            );
        }
        let durations = self.flows.iter().map(|state| state.flow.work / state.fair_share);
        self.next_end_time = self.now + durations.fold(f64::INFINITY, fast_min);
        visit_count
    }

    /// Solves without the cache, and returns each flow with its bottleneck: the first constraint of minimum limit.
    pub fn find_bottlenecks<'a>(&'a mut self, paths: &'a PathCache) -> impl Iterator<Item = (Flow, Bottleneck)> + 'a {
        self.compute_shares(paths);
        self.flows.iter().map(|&FlowState { flow, fair_share, .. }| {
            let constraints = paths.get_elements(paths.get(flow.path)).iter().map(|element| element.constraint);
            let get_limit = |id: ConstraintId| self.constraints[id.index()].limit;
            let tightest =
                constraints.reduce(|a, b| if get_limit(b) < get_limit(a) * (1.0 - SHARE_TOLERANCE) { b } else { a });
            (flow, Bottleneck { constraint: tightest.expect("every path has a constraint"), fair_share })
        })
    }

    /// Runs rounds until all shares are final. Returns the number of constraint visits.
    fn compute_shares(&mut self, paths: &PathCache) -> u64 {
        let has_fatpipe = self.build_elements(paths);
        let mut visit_count = 0;
        while !self.elements.is_empty() {
            visit_count += self.elements.len() as u64;
            if has_fatpipe {
                self.update_fatpipe_limits(paths);
            }
            if self.assign_tentative_shares() {
                break;
            }
            self.fix_saturated_flows();
        }
        visit_count
    }

    /// Lists the elements of all flows and initialises their constraints. Returns whether any flow uses a fatpipe.
    fn build_elements(&mut self, paths: &PathCache) -> bool {
        self.constraints.extend(paths.get_constraints()[self.constraints.len()..].iter().map(ConstraintState::from));
        self.elements.clear();
        let mut has_fatpipe = false;
        for (index, state) in self.flows.iter_mut().enumerate() {
            let path = paths.get(state.flow.path);
            (state.fair_share, state.is_fixed) = (f64::INFINITY, false);
            has_fatpipe |= path.has_fatpipe;
            self.elements.extend(paths.get_elements(path).iter().map(|&element| FlowElement {
                flow: FlowId::from_index(index),
                constraint: element.constraint,
                usage: path.compute_usage(element),
            }));
        }
        let constraints = &mut self.constraints[..];
        for element in &self.elements {
            let constraint = &mut constraints[element.constraint.index()];
            (constraint.remaining_bandwidth, constraint.usage) = (constraint.bandwidth, 0.0);
        }
        for element in &self.elements {
            constraints[element.constraint.index()].usage += element.usage;
        }
        has_fatpipe
    }

    /// Gives each unfixed flow the minimum limit on its path. Returns whether these shares are all equal, in which
    /// case they are final.
    fn assign_tentative_shares(&mut self) -> bool {
        let (constraints, flows) = (&mut self.constraints[..], &mut self.flows[..]);
        let (mut flow, mut share) = (FlowId::default(), f64::INFINITY);
        for element in &self.elements {
            let constraint = &mut constraints[element.constraint.index()];
            // Rounding can leave a slightly negative usage on a constraint whose remaining flows have weight 0.
            constraint.limit = fast_min(constraint.max_share, constraint.remaining_bandwidth / constraint.usage.abs());
            constraint.min_flow_share = f64::INFINITY;
            // The running minimum restarts at the first element of each flow.
            share = fast_min(constraint.limit, select_unpredictable(element.flow == flow, share, f64::INFINITY));
            flow = element.flow;
            flows[flow.index()].fair_share = share;
        }
        let reference = flows[flow.index()].fair_share;
        flows.iter().all(|state| state.is_fixed || (state.fair_share - reference).abs() <= reference * SHARE_TOLERANCE)
    }

    /// Fixes the flows of saturated constraints, subtracts their bandwidth, and removes their elements.
    fn fix_saturated_flows(&mut self) {
        let (constraints, flows, elements) = (&mut self.constraints[..], &mut self.flows[..], &mut self.elements[..]);
        for element in &*elements {
            let constraint = &mut constraints[element.constraint.index()];
            constraint.min_flow_share = fast_min(constraint.min_flow_share, flows[element.flow.index()].fair_share);
        }
        for element in &*elements {
            let ConstraintState { limit, min_flow_share, .. } = constraints[element.constraint.index()];
            // The maximum keeps the tolerance on the right side if rounding has made the share negative.
            flows[element.flow.index()].is_fixed |=
                limit <= fast_max(min_flow_share * (1.0 + SHARE_TOLERANCE), min_flow_share);
        }
        let mut kept_count = 0;
        for index in 0..elements.len() {
            let element = elements[index];
            let (constraint, state) = (&mut constraints[element.constraint.index()], &flows[element.flow.index()]);
            let fixed_usage = element.usage * f64::from(u8::from(state.is_fixed));
            (constraint.remaining_bandwidth, constraint.usage) =
                (constraint.remaining_bandwidth - fixed_usage * state.fair_share, constraint.usage - fixed_usage);
            elements[kept_count] = element;
            kept_count += usize::from(!state.is_fixed);
        }
        self.elements.truncate(kept_count);
    }

    /// Limits each fatpipe to the smallest share at which one of its unfixed flows saturates it.
    fn update_fatpipe_limits(&mut self, paths: &PathCache) {
        for element in &self.elements {
            if let Constraint::Fatpipe { .. } = paths.get_constraint(element.constraint) {
                self.constraints[element.constraint.index()].max_share = f64::INFINITY;
            }
        }
        for element in &self.elements {
            if let Constraint::Fatpipe { bandwidth } = paths.get_constraint(element.constraint) {
                let max_share = &mut self.constraints[element.constraint.index()].max_share;
                *max_share = fast_min(*max_share, bandwidth / element.usage);
            }
        }
    }
}
