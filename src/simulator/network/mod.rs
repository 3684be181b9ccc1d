//! Bandwidth sharing between flows under weighted max-min fairness. It knows nothing of ranks or MPI.
//!
//! # The problem
//!
//! Flow `i` has a penalty `p[i]`, which grows with the latency of its route, and a weight `w[i][l]` on each link `l`
//! that it uses. The solver finds the rates `x[i]`, in bytes per second, subject to
//!
//! ```text
//! sum over i of w[i][l] · x[i]  ≤  bandwidth[l]    for each shared link l
//!               w[i][l] · x[i]  ≤  bandwidth[l]    for each flow i on a fatpipe l
//!                         x[i]  ≤  bound[i]        for each flow i (the TCP window)
//! ```
//!
//! The *fair share* of a flow is `x[i] · p[i]`. The solution is max-min fair in these shares: none can grow unless a
//! smaller or equal one shrinks. Progressive filling finds it: raise all shares together from zero, and whenever a
//! constraint is saturated, fix the shares of its flows. That constraint is their *bottleneck*.
//!
//! # Example
//!
//! With all penalties and weights equal to 1:
//!
//! ```text
//!     a ────── 10 B/s ────── b ────── 4 B/s ────── c
//!       ── flow 0, 24 B ──▶    ── flow 2, 12 B ──▶
//!       ─────────────── flow 1, 4 B ─────────────▶
//!
//!     x[0] + x[1] ≤ 10        x[1] + x[2] ≤ 4
//! ```
//!
//! The right link is saturated first, at a share of 2, which fixes `x[1] = x[2] = 2`. Flow 0 takes the rest of the
//! left link: `x[0] = 8`. Flow 1 ends at 2 s, when both others have 8 B left. Each then has a link to itself, so flow
//! 0 ends at 2.8 s and flow 2 at 4 s.
//!
//! # Two solvers
//!
//! [`BatchSolver`] solves from scratch at each event, which is cheapest when many flows start and end together.
//! [`IncrementalSolver`] repairs the previous solution, which is cheapest when few do. [`Network`] estimates the cost
//! of both from operation counts, and moves the flows to the cheaper one.

mod batch;
mod bottlenecks;
mod flow;
mod incremental;
mod indexed_heap;
mod saturation;
mod solution_cache;
#[cfg(test)]
mod tests;
mod tournament_tree;

use batch::BatchSolver;
pub(super) use flow::Flow;
use incremental::IncrementalSolver;
use solution_cache::SolutionCache;

use super::{ids::MessageId, paths::PathCache};

/// The incremental solver's estimated cost for the start or end of a flow, in constraint visits of the batch solver.
const CHANGE_COST: i64 = 32;

/// The fixed part of the saving, in constraint visits, that justifies a switch of solvers. It prevents oscillation.
const SWITCH_THRESHOLD: i64 = 256;

/// The active flows, and the solver that currently holds them.
#[derive(Default)]
pub(super) struct Network {
    batch: BatchSolver,
    incremental: IncrementalSolver,
    solution_cache: SolutionCache,
    is_incremental: bool,
    /// Whether only the batch solver is used, without the cache. Tests compare the optimised solvers with this.
    pub is_reference: bool,
    flow_count: i64,
    /// The flows that have started or ended since the last solution.
    change_count: i64,
    /// The constraint visits that the other solver would have saved recently. It never falls below 0.
    regret: i64,
    /// The constraint visits per flow in the batch solver's last solution before the switch.
    batch_cost_per_flow: i64,
    /// The constraint visits of both solvers in this run.
    visit_count: u64,
}

impl Network {
    /// Removes all flows and sets the time to 0.
    pub fn clear(&mut self) {
        self.batch.reset(0.0);
        self.incremental.clear();
        self.solution_cache.clear();
        (self.is_incremental, self.flow_count, self.change_count, self.regret, self.visit_count) = (false, 0, 0, 0, 0);
    }

    pub fn get_visit_count(&self) -> u64 {
        self.visit_count
    }

    /// Advances the time to `now`. Removes the flows that end by `horizon`, which is `now` plus a rounding tolerance,
    /// and appends their messages to `arrived`.
    #[inline]
    pub fn advance(&mut self, now: f64, horizon: f64, paths: &PathCache, arrived: &mut Vec<MessageId>) {
        let old_length = arrived.len();
        if self.is_incremental {
            self.incremental.advance(now, horizon, paths, arrived);
        } else {
            self.batch.advance(now, horizon, arrived);
        }
        let ended_count = (arrived.len() - old_length) as i64;
        self.flow_count -= ended_count;
        self.change_count += ended_count;
    }

    /// Adds a flow at the current time. It gets its share from the next [`Self::solve`].
    #[inline]
    pub fn start_flow(&mut self, flow: Flow, paths: &PathCache) {
        self.flow_count += 1;
        self.change_count += 1;
        if self.is_incremental {
            self.incremental.start_flow(flow, None, paths);
        } else {
            self.batch.start_flow(flow);
        }
    }

    /// Updates the shares if flows have started or ended. Returns the time at which the next flow ends, or infinity.
    #[inline]
    pub fn solve(&mut self, now: f64, paths: &PathCache) -> f64 {
        if self.change_count > 0 {
            let incremental_cost = CHANGE_COST * std::mem::take(&mut self.change_count);
            if self.is_incremental {
                let should_switch = self.add_regret(incremental_cost - self.batch_cost_per_flow * self.flow_count);
                if should_switch || !self.incremental.solve(paths, &mut self.visit_count) {
                    self.switch_to_batch(now, paths);
                }
            } else {
                let batch_cost = self.solve_batch(paths);
                if self.add_regret(batch_cost - incremental_cost) && !self.is_reference {
                    self.batch_cost_per_flow = batch_cost / self.flow_count;
                    self.switch_to_incremental(now, paths);
                }
            }
        }
        if self.is_incremental { self.incremental.get_next_end_time() } else { self.batch.get_next_end_time() }
    }

    /// Adds the visits that the other solver would have saved in this step. Returns whether the total exceeds the
    /// cost of a switch, which removes every flow and starts it again.
    #[inline]
    fn add_regret(&mut self, saving: i64) -> bool {
        self.regret = (self.regret + saving).max(0);
        saving > 0 && self.regret > SWITCH_THRESHOLD + 2 * CHANGE_COST * self.flow_count
    }

    /// Runs the batch solver, and returns its constraint visits.
    #[inline]
    fn solve_batch(&mut self, paths: &PathCache) -> i64 {
        if self.is_reference {
            self.solution_cache.clear();
        }
        let visit_count = self.batch.solve(paths, &mut self.solution_cache);
        self.visit_count += visit_count;
        visit_count as i64
    }

    #[cold]
    fn switch_to_batch(&mut self, now: f64, paths: &PathCache) {
        (self.is_incremental, self.regret) = (false, 0);
        self.batch.reset(now);
        self.incremental.iter_flows().for_each(|flow| self.batch.start_flow(flow));
        self.incremental.clear();
        self.solve_batch(paths);
    }

    #[cold]
    fn switch_to_incremental(&mut self, now: f64, paths: &PathCache) {
        (self.is_incremental, self.regret) = (true, 0);
        self.incremental.advance(now, now, paths, &mut Vec::new());
        for (flow, bottleneck) in self.batch.find_bottlenecks(paths) {
            self.incremental.start_flow(flow, Some(bottleneck), paths);
        }
        if !self.incremental.solve(paths, &mut self.visit_count) {
            self.switch_to_batch(now, paths);
        }
    }
}
