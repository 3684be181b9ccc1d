//! The fair share at which one constraint is saturated, given the current shares of the other groups.

use super::{
    bottlenecks::{BottleneckGraph, GroupId},
    flow::{Bottleneck, SHARE_TOLERANCE},
};
use crate::simulator::{
    float::{fast_max, fast_min},
    ids::{ConstraintId, Id, PathId},
    paths::{Constraint, PathCache},
};

impl BottleneckGraph {
    /// Estimates the bottleneck of a new flow on a path. A wrong guess costs solver time but does not change the result.
    pub fn guess_bottleneck(&self, path: PathId, paths: &PathCache) -> Bottleneck {
        let path = paths.get(path);
        let mut tightest = Bottleneck { constraint: ConstraintId::NONE, fair_share: f64::INFINITY };
        for &element in paths.get_elements(path) {
            let state = &self.constraints[element.constraint.index()];
            let fair_share = match paths.get_constraint(element.constraint) {
                Constraint::Fatpipe { bandwidth } => bandwidth / path.compute_usage(element),
                Constraint::RateBound { max_share } => max_share,
                Constraint::Shared { bandwidth } => {
                    // The flow gets the unused bandwidth, or an equal share with the current flows if that is more.
                    let usage = path.compute_usage(element);
                    let unused_share = (bandwidth - state.load) / usage;
                    let current_share = if state.group == GroupId::NONE {
                        path.uncontended_share
                    } else {
                        self.groups[state.group].fair_share
                    };
                    fast_max(unused_share, bandwidth / (usage + state.load / current_share))
                }
            };
            if fair_share < tightest.fair_share {
                tightest = Bottleneck { constraint: element.constraint, fair_share };
            }
        }
        tightest
    }

    /// Returns the share `s` that saturates a shared link, and whether another group on the link exceeds `s`.
    ///
    /// It solves `load(s) = bandwidth`, where the link's own group has share `s` and every other group has the minimum
    /// of `s` and its current share. The load is concave and piecewise linear in `s`, so Newton's method usually ends in
    /// one or two steps. The share is infinite if the load never reaches the bandwidth.
    #[inline]
    pub fn compute_saturating_share(&self, id: ConstraintId, bandwidth: f64, visit_count: &mut u64) -> (f64, bool) {
        let link = &self.constraints[id.index()];
        let mut share = if link.group == GroupId::NONE { 0.0 } else { self.groups[link.group].fair_share };
        for step in 0.. {
            // Between `lower_breakpoint` and `upper_breakpoint`, `load(s) = fixed_load + slope × s`.
            let (mut fixed_load, mut slope) = (0.0, 0.0);
            let (mut lower_breakpoint, mut upper_breakpoint) = (f64::NEG_INFINITY, f64::INFINITY);
            for &usage_id in &link.usages {
                let usage = &self.usages[usage_id];
                let group_share = self.groups[usage.group].fair_share;
                if usage.group == link.group {
                    slope += usage.bandwidth_per_share;
                } else if group_share > share {
                    slope += usage.bandwidth_per_share;
                    upper_breakpoint = fast_min(upper_breakpoint, group_share);
                } else {
                    fixed_load += usage.bandwidth_per_share * group_share;
                    lower_breakpoint = fast_max(lower_breakpoint, group_share);
                }
            }
            if slope == 0.0 {
                break;
            }
            share = (bandwidth - fixed_load) / slope;
            // By concavity, only the first step can start above the solution.
            let is_below_interval = step == 0 && share < lower_breakpoint * (1.0 - SHARE_TOLERANCE);
            if !is_below_interval && share <= upper_breakpoint {
                return (share, upper_breakpoint.is_finite());
            }
            *visit_count += link.usages.len() as u64;
        }
        (f64::INFINITY, false)
    }

    /// Returns the smallest share at which a single flow saturates a fatpipe, among the flows that no other constraint
    /// limits to less than that.
    pub fn compute_fatpipe_share(&self, id: ConstraintId, bandwidth: f64, paths: &PathCache) -> f64 {
        let mut share = f64::INFINITY;
        for &usage_id in &self.constraints[id.index()].usages {
            let usage = &self.usages[usage_id];
            let group = &self.groups[usage.group];
            for member in self.iter_contributors(usage_id).take_while(|_| usage.bandwidth_per_share > 0.0) {
                let path = paths.get(self.path_flows[member].path);
                for &element in paths.get_elements(path).iter().filter(|element| element.constraint == id) {
                    let saturating_share = bandwidth / path.compute_usage(element);
                    if group.bottleneck == id || group.fair_share >= saturating_share * (1.0 - SHARE_TOLERANCE) {
                        share = fast_min(share, saturating_share);
                    }
                }
            }
        }
        share
    }
}
