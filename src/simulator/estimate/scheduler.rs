//! Decides, whenever the event loop is idle, what the groups that are blocked at a mark do next.
//!
//! Passes have their own time, so they take precedence: no rank returns to the time of its enclosing run while another
//! starts a pass.

use itertools::Itertools;

use super::{
    exchange::ExchangeRecorder,
    groups::{GroupId, Groups, Release},
    link_loads::LinkLoads,
    node_stages::{copy_exit_times, select_representatives},
    passes::PassObserver,
    samples::LoopPlan,
};
use crate::{
    algorithms::{
        Nodes, Rank,
        sampling::{Loop, LoopKind, Sample},
    },
    platform,
    simulator::state::SimulationState,
};

/// The result of [`Scheduler::resume_ranks`].
pub(super) enum Resumption {
    /// Some ranks are runnable. If they exceed `time_limit` seconds, the run exceeds its own limit.
    Resumed { time_limit: f64 },
    /// The run is projected to take at least this many seconds, which exceeds its limit.
    TimeLimitExceeded(f64),
    /// No group has all its members.
    Blocked,
}

/// A loop whose members are all blocked, before its first pass or after any.
struct BlockedLoop {
    id: GroupId,
    marked_loop: Loop,
    /// The iterations of its next pass, if it may have one.
    next_sample: Option<Sample>,
}

pub(super) struct Scheduler<'s> {
    pub groups: Groups,
    pub passes: PassObserver<'s>,
    pub exchange: ExchangeRecorder,
    /// Ranks that poll while a group is blocked. They would keep the event loop from becoming idle.
    pub suspended_ranks: Vec<Rank>,
    /// The groups that have their exit times, and wait for the passes of others to end.
    exiting_groups: Vec<GroupId>,
    node_count: u32,
    /// The effort that the event loop's counters do not hold. Creating a rank costs about as much as a message, and
    /// resuming it half as much.
    pub effort: u64,
}

impl<'s> Scheduler<'s> {
    pub fn new(link_loads: &'s mut LinkLoads, nodes: &Nodes) -> Self {
        link_loads.clear();
        Self {
            groups: Groups::new(nodes.ranks()),
            passes: PassObserver::new(link_loads),
            exchange: ExchangeRecorder::default(),
            suspended_ranks: Vec::new(),
            exiting_groups: Vec::new(),
            node_count: nodes.node_count(),
            effort: nodes.ranks().into(),
        }
    }

    /// Evaluates the blocked groups, and makes ranks runnable. `time_limit` is that of the whole run, in seconds.
    pub fn resume_ranks(
        &mut self,
        engine: &mut SimulationState,
        time_limit: f64,
    ) -> Result<Resumption, Box<platform::Error>> {
        let loops = self.take_blocked_loops(engine);
        // Concurrent loops contend for the links, so they all go on while one of them has not converged.
        let needs_pass = loops.iter().any(|blocked| {
            blocked.next_sample.is_some() && !self.groups.records[blocked.id].extrapolation.has_converged
        });
        self.passes.clear();
        let (mut runnable_ranks, mut phase_limit) = (Vec::new(), 0.0_f64);
        for BlockedLoop { id, marked_loop, next_sample } in loops {
            let group = &self.groups.records[id];
            let min_seconds = group.entry_time + group.extrapolation.compute_min_seconds();
            if min_seconds > time_limit {
                return Ok(Resumption::TimeLimitExceeded(min_seconds));
            }
            if let Some(sample) = next_sample.filter(|_| needs_pass) {
                phase_limit = phase_limit.max(self.passes.start_pass(engine, group, &marked_loop, &sample, time_limit));
                self.groups.release_group(id, &Release::Pass(sample), &mut runnable_ranks);
            } else {
                let offset = group.entry_time + group.extrapolation.skipped_seconds;
                group.ranks.iter().for_each(|&rank| engine.processes[rank as usize].clock += offset);
                self.exiting_groups.push(id);
            }
        }
        if !needs_pass {
            phase_limit = time_limit;
            self.return_to_enclosing_run(engine, &mut runnable_ranks)?;
        }
        if runnable_ranks.is_empty() {
            return Ok(Resumption::Blocked);
        }
        self.effort += runnable_ranks.len() as u64 / 2 + engine.compute_effort();
        engine.resume_ranks(&runnable_ranks);
        self.effort -= engine.compute_effort();
        Ok(Resumption::Resumed { time_limit: phase_limit })
    }

    /// Removes the loops from the blocked groups, and adds the passes that they have finished to their extrapolations.
    fn take_blocked_loops(&mut self, engine: &SimulationState) -> Vec<BlockedLoop> {
        let mut loops = Vec::new();
        self.groups.blocked.retain(|&id| {
            let group = &mut self.groups.records[id];
            let is_run_in_passes = |marked_loop: &Loop| !matches!(marked_loop.kind, LoopKind::NodeStage { .. });
            let Some(marked_loop) = group.marked_loop.filter(is_run_in_passes) else { return true };
            if let Some(sample) = &group.sample {
                let pass = self.passes.describe_pass(engine, group, sample);
                let members_per_node = f64::from(marked_loop.members.count) / f64::from(self.node_count);
                group.extrapolation.add_pass(&marked_loop, pass, self.passes.link_loads, members_per_node);
            }
            let plan = LoopPlan::new(&marked_loop, engine.processes.len() as u32);
            let next_sample =
                plan.and_then(|plan| plan.build_sample(marked_loop.count, group.extrapolation.pass_count));
            loops.push(BlockedLoop { id, marked_loop, next_sample });
            false
        });
        loops
    }

    /// Evaluates the blocked exchanges and node stages, and releases all ranks that continue in their own time.
    fn return_to_enclosing_run(
        &mut self,
        engine: &mut SimulationState,
        runnable_ranks: &mut Vec<Rank>,
    ) -> Result<(), Box<platform::Error>> {
        let (mut exchanges, mut entered_stages) = (Vec::new(), Vec::new());
        for id in std::mem::take(&mut self.groups.blocked) {
            let group = &self.groups.records[id];
            if group.marked_loop.is_none() {
                exchanges.push(id);
            } else if group.sample.is_none() {
                entered_stages.push(id);
            } else {
                copy_exit_times(engine, &self.groups, id);
                self.exiting_groups.extend(group.followers.iter().chain([&id]));
            }
        }
        if !exchanges.is_empty() {
            let ranks = exchanges.iter().flat_map(|&id| &self.groups.records[id].ranks).copied().collect_vec();
            self.effort += self.exchange.evaluate(engine, self.passes.link_loads, &ranks)? as u64;
            self.passes.clear();
        }
        for id in select_representatives(engine, &mut self.groups, &entered_stages)? {
            self.groups.release_group(id, &Release::Pass(Sample::all(1)), runnable_ranks);
        }
        for id in self.exiting_groups.drain(..).chain(exchanges) {
            self.groups.release_group(id, &Release::Exit, runnable_ranks);
        }
        runnable_ranks.append(&mut self.suspended_ranks);
        Ok(())
    }
}
