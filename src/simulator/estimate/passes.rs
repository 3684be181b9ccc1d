//! Starts the passes through loops, and observes them.
//!
//! A pass is a simulation of its own: it starts at time 0 on an empty network.

use itertools::izip;

use super::{
    exchange::find_transfer,
    extrapolation::{Pass, PassTraffic},
    groups::Group,
    link_loads::{LinkLoads, LinkTraffic},
};
use crate::{
    algorithms::{
        Rank,
        sampling::{Loop, LoopKind, Sample},
    },
    simulator::{message_cost::TransferCost, state::SimulationState},
};

/// A sample of rounds is stopped once its time, scaled to all rounds, exceeds the time limit by this factor. The margin
/// covers the spread between the ranks, which is not scaled.
const PROJECTION_MARGIN: f64 = 1.25;

/// The observations of the passes that are running.
pub(super) struct PassObserver<'s> {
    /// The messages of these passes, if they are prefixes. Between passes, exchanges use it.
    pub link_loads: &'s mut LinkLoads,
    /// Present while prefixes run.
    traffic: Option<PassTraffic>,
    /// Per rank, the time at which its first wait ended, or infinity. It is empty unless prefixes run.
    first_wait_times: Vec<f64>,
    /// Per rank, [`Sample::get_round_weight`]. It is empty if that is 1 for all ranks.
    round_weights: Vec<u32>,
}

impl<'s> PassObserver<'s> {
    pub const fn new(link_loads: &'s mut LinkLoads) -> Self {
        Self { link_loads, traffic: None, first_wait_times: Vec::new(), round_weights: Vec::new() }
    }

    /// Discards the observations of the passes that have ended.
    pub fn clear(&mut self) {
        self.link_loads.clear();
        self.traffic = None;
        self.first_wait_times.clear();
        self.round_weights.clear();
    }

    /// Prepares the members of `group` for a pass over `sample`. Returns the seconds after which that pass implies that
    /// the run exceeds `time_limit`.
    pub fn start_pass(
        &mut self,
        engine: &mut SimulationState,
        group: &Group,
        marked_loop: &Loop,
        sample: &Sample,
        time_limit: f64,
    ) -> f64 {
        let first_entry_time = group.entry_times.iter().copied().fold(f64::INFINITY, f64::min);
        for (index, &rank, entry_time) in izip!(0.., &group.ranks, &group.entry_times) {
            engine.processes[rank as usize].clock =
                group.extrapolation.compute_start_time(index, entry_time - first_entry_time);
        }
        if sample.get_round_weight() > 1 {
            self.round_weights.resize(engine.processes.len(), 1);
            group.ranks.iter().for_each(|&rank| self.round_weights[rank as usize] = sample.get_round_weight());
        }
        let remaining_seconds = time_limit - group.entry_time;
        if let LoopKind::Ring | LoopKind::Pipeline { .. } = marked_loop.kind {
            self.traffic = Some(PassTraffic::EMPTY);
            self.first_wait_times.resize(engine.processes.len(), f64::INFINITY);
            return remaining_seconds;
        }
        remaining_seconds * (PROJECTION_MARGIN * count_represented(sample) / marked_loop.count as f64).min(1.0)
    }

    /// Returns the result of the pass over `sample` that the members of `group` have finished.
    pub fn describe_pass(&self, engine: &SimulationState, group: &Group, sample: &Sample) -> Pass {
        let first_wait_times = group.ranks.iter().filter_map(|&rank| self.first_wait_times.get(rank as usize));
        Pass {
            length: count_represented(sample),
            end_times: group.list_clocks(engine).collect(),
            first_wait_times: first_wait_times.copied().collect(),
            max_link_seconds: self.link_loads.compute_max_seconds(),
            traffic: self.traffic.unwrap_or(PassTraffic::EMPTY),
        }
    }

    /// The number of rounds that each message of `rank` represents in its current pass.
    #[inline]
    pub fn get_round_weight(&self, rank: Rank) -> u32 {
        self.round_weights.get(rank as usize).copied().unwrap_or(1)
    }

    /// Notes that the running rank sends `weight` messages of `bytes` bytes to `receiver`.
    #[inline]
    pub fn observe_send(&mut self, engine: &mut SimulationState, receiver: Rank, bytes: u64, weight: u32) {
        let Some(traffic) = &mut self.traffic else { return };
        // The event loop reports a missing route.
        let Ok((path, TransferCost { work, .. })) = find_transfer(engine, engine.current_rank, receiver, bytes) else {
            return;
        };
        let process = &engine.processes[engine.current_rank as usize];
        traffic.is_eager &= !engine.costs.get(bytes, process.overheads).protocol.waits_for_receive();
        (traffic.min_bytes, traffic.max_bytes) = (traffic.min_bytes.min(bytes), traffic.max_bytes.max(bytes));
        self.link_loads.add_message(
            &engine.paths,
            &path,
            LinkTraffic { start_time: process.clock, work: f64::from(weight) * work, hosts: [0; 2], half: 0 },
        );
    }

    /// Notes that a wait of the running rank has ended.
    #[inline]
    pub fn observe_wait(&mut self, engine: &SimulationState) {
        let rank = engine.current_rank as usize;
        if let Some(time) = self.first_wait_times.get_mut(rank) {
            *time = time.min(engine.processes[rank].clock);
        }
    }
}

/// The number of iterations whose work a pass over `sample` does.
fn count_represented(sample: &Sample) -> f64 {
    f64::from(sample.count_sampled()) * f64::from(sample.get_round_weight())
}
