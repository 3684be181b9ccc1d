//! The time of an all-at-once exchange, without the bandwidth solver.
//!
//! Each rank's sends are recorded with their posting times. Every flow then queues on the one link of its route that
//! is busy for longest, and each receiver pays its overheads in the order of arrival.

use itertools::Itertools;

use super::{
    link_loads::{LinkLoads, LinkTraffic},
    link_queue::{QueuedFlow, drain_queue},
};
use crate::{
    algorithms::{Rank, SendMode},
    platform,
    simulator::{
        message_cost::{Protocol, SendCost, TransferCost},
        paths::Path,
        state::SimulationState,
    },
};

/// The flows that represent the traffic on a link whose bottleneck is another link.
const BACKGROUND_FLOW_COUNT: u32 = 8;

/// A send that represents `weight` consecutive ones of its rank. Times are in seconds.
#[derive(Clone, Copy)]
struct RecordedSend {
    sender: Rank,
    receiver: Rank,
    bytes: u64,
    weight: f64,
    /// The time of the first message: its posting, and after the evaluation its earliest arrival.
    first_time: f64,
    /// The time of the last message: its posting, and after the evaluation its arrival.
    last_time: f64,
    protocol: Protocol,
}

/// The receives that a rank has posted in its current exchange.
#[derive(Clone, Copy, Default)]
struct PostedReceives {
    /// The time of the first, in seconds.
    posting_time: Option<f64>,
    /// The sum of their overheads, in seconds.
    overhead: f64,
}

/// The transfers of all exchanges that have not been evaluated yet.
#[derive(Default)]
pub(super) struct ExchangeRecorder {
    sends: Vec<RecordedSend>,
    /// Indexed by rank.
    receives: Vec<PostedReceives>,
    /// Whether some rank has skipped peers, so that the loads of links are noisy.
    pub has_skipped_peers: bool,
    /// The sends recorded in this run.
    pub message_count: u64,
}

impl ExchangeRecorder {
    /// Records `weight` sends of the running rank, and charges their overheads.
    pub fn record_send(
        &mut self,
        engine: &mut SimulationState,
        receiver: Rank,
        bytes: u64,
        mode: SendMode,
        weight: f64,
    ) {
        let (sender, process) = (engine.current_rank, &mut engine.processes[engine.current_rank as usize]);
        let SendCost { protocol, overhead } = engine.costs.get(bytes, process.overheads).get_send_cost(mode);
        let first_time = process.clock + overhead;
        process.clock += weight * overhead;
        self.sends.push(RecordedSend {
            sender,
            receiver,
            bytes,
            weight,
            first_time,
            last_time: process.clock,
            protocol,
        });
        self.message_count += 1;
    }

    /// Records `weight` receives of the running rank. They need not correspond to the sends in other ranks' samples.
    pub fn record_receive(&mut self, engine: &mut SimulationState, bytes: u64, weight: f64) {
        self.receives.resize(engine.processes.len(), PostedReceives::default());
        let process = &engine.processes[engine.current_rank as usize];
        let (cost, receives) =
            (engine.costs.get(bytes, process.overheads), &mut self.receives[engine.current_rank as usize]);
        receives.posting_time.get_or_insert(process.clock);
        receives.overhead += weight * cost.protocol.get_completion_overhead(cost.receive_overhead);
    }

    /// Advances the clocks of `ranks`, which are the members of some exchanges, to the end of their waits. Returns the
    /// number of sends that it has evaluated.
    pub fn evaluate(
        &mut self,
        engine: &mut SimulationState,
        link_loads: &mut LinkLoads,
        ranks: &[Rank],
    ) -> Result<usize, Box<platform::Error>> {
        self.receives.resize(engine.processes.len(), PostedReceives::default());
        let mut sends = self.take_sends(ranks, engine.processes.len());
        let mut flows = self.load_links(engine, link_loads, &mut sends)?;
        let max_shared_seconds =
            if self.has_skipped_peers { link_loads.estimate_max_shared_seconds() } else { f64::INFINITY };
        self.has_skipped_peers &= !self.sends.is_empty();
        let links = link_loads.get_links().iter();
        let loads = links
            .map(|link| link.get_seconds().min(if link.is_private() { f64::INFINITY } else { max_shared_seconds }))
            .collect_vec();
        assign_bottlenecks(engine, link_loads, &loads, &sends, &mut flows)?;
        add_background_flows(link_loads, &loads, &mut flows);
        flows.sort_unstable_by_key(|flow| (flow.link, flow.start_time.to_bits(), flow.id));
        for queue in flows.chunk_by(|a, b| a.link == b.link) {
            drain_queue(queue, |id, seconds| {
                if let Some(send) = sends.get_mut(id as usize) {
                    send.last_time = send.last_time.max(seconds);
                }
            });
        }
        self.complete_transfers(engine, &mut sends);
        for &rank in ranks {
            self.receives[rank as usize] = PostedReceives::default();
        }
        Ok(sends.len())
    }

    /// Removes and returns the sends of `ranks`.
    fn take_sends(&mut self, ranks: &[Rank], rank_count: usize) -> Vec<RecordedSend> {
        let mut is_member = vec![false; rank_count];
        ranks.iter().for_each(|&rank| is_member[rank as usize] = true);
        let other_sends = self.sends.extract_if(.., |send| !is_member[send.sender as usize]).collect();
        std::mem::replace(&mut self.sends, other_sends)
    }

    /// Adds `sends` to the loads of their links, and sets their times to those of an uncontended network. Returns their
    /// flows, without a link yet.
    fn load_links(
        &self,
        engine: &mut SimulationState,
        link_loads: &mut LinkLoads,
        sends: &mut [RecordedSend],
    ) -> Result<Vec<QueuedFlow>, Box<platform::Error>> {
        link_loads.clear();
        let mut flows = Vec::with_capacity(sends.len());
        for (index, send) in sends.iter_mut().enumerate() {
            let (path, TransferCost { delay, work }) = find_transfer(engine, send.sender, send.receiver, send.bytes)?;
            let posting_time = self.receives[send.receiver as usize].posting_time;
            let earliest_departure = posting_time.filter(|_| send.protocol.waits_for_receive()).unwrap_or(0.0);
            let [start_time, last_start_time] =
                [send.first_time, send.last_time].map(|time| time.max(earliest_departure) + delay);
            let transfer_seconds = work / path.uncontended_share;
            (send.first_time, send.last_time) = (start_time + transfer_seconds, last_start_time + transfer_seconds);
            let hosts = [send.sender, send.receiver].map(|rank| engine.processes[rank as usize].endpoint.host);
            let traffic = LinkTraffic { start_time, work: send.weight * work, hosts, half: index % 2 };
            link_loads.add_message(&engine.paths, &path, traffic);
            flows.push(QueuedFlow { link: u32::MAX, id: index as u32, start_time, work, usage: 0.0 });
        }
        Ok(flows)
    }

    /// Advances the clocks of the senders and the receivers of `sends`, whose times are arrivals.
    fn complete_transfers(&self, engine: &mut SimulationState, sends: &mut [RecordedSend]) {
        if sends.iter().any(|send| self.receives[send.receiver as usize].overhead > 0.0) {
            sends.sort_unstable_by_key(|send| (send.receiver, send.last_time.to_bits(), send.sender));
            for incoming in sends.chunk_by(|a, b| a.receiver == b.receiver) {
                let receiver = incoming[0].receiver as usize;
                let overhead = self.receives[receiver].overhead / incoming.iter().map(|send| send.weight).sum::<f64>();
                let clock = &mut engine.processes[receiver].clock;
                for send in incoming {
                    *clock = (clock.max(send.first_time) + send.weight * overhead).max(send.last_time + overhead);
                }
            }
        }
        for send in sends {
            let waiting_sender = send.protocol.blocks_sender().then_some(send.sender);
            for rank in waiting_sender.into_iter().chain([send.receiver]) {
                let clock = &mut engine.processes[rank as usize].clock;
                *clock = clock.max(send.last_time);
            }
        }
    }
}

/// Returns the path of a message, and its cost on that path.
pub(super) fn find_transfer(
    engine: &mut SimulationState,
    sender: Rank,
    receiver: Rank,
    bytes: u64,
) -> Result<(Path, TransferCost), Box<platform::Error>> {
    engine.evict_paths_if_full();
    let [sender, receiver] = [sender, receiver].map(|rank| &engine.processes[rank as usize]);
    let cost = engine.costs.get(bytes, sender.overheads);
    let path = engine.paths.find_path(sender.endpoint, receiver.endpoint, cost.is_delayed())?;
    let path = *engine.paths.get(path);
    Ok((path, cost.compute_transfer_cost(&path)))
}

/// Assigns each flow to the link of its route that is busy for longest, and drops the flows without a shared link.
fn assign_bottlenecks(
    engine: &mut SimulationState,
    link_loads: &LinkLoads,
    loads: &[f64],
    sends: &[RecordedSend],
    flows: &mut Vec<QueuedFlow>,
) -> Result<(), Box<platform::Error>> {
    let links = link_loads.get_links();
    let mean_end_times =
        links.iter().zip(loads).map(|(link, load)| link.compute_mean_start_time() + load / 2.0).collect_vec();
    for (flow, send) in flows.iter_mut().zip(sends) {
        let (path, _) = find_transfer(engine, send.sender, send.receiver, send.bytes)?;
        let mut latest_time = f64::NEG_INFINITY;
        for &element in engine.paths.get_elements(&path) {
            if let Some(link) = link_loads.find_link(element.constraint)
                && mean_end_times[link] > latest_time
            {
                latest_time = mean_end_times[link];
                (flow.link, flow.usage) =
                    (link as u32, send.weight * path.compute_usage(element) * links[link].seconds_per_byte);
            }
        }
    }
    flows.retain(|flow| flow.usage > 0.0);
    Ok(())
}

/// Makes the flows in the queue of each link add up to its entry of `loads`. The load of the messages that queue on other
/// links becomes flows of the queue's mean size, with ids that no send has.
fn add_background_flows(link_loads: &LinkLoads, loads: &[f64], flows: &mut Vec<QueuedFlow>) {
    let (mut queued_seconds, mut queued_usages) = (vec![0.0; loads.len()], vec![0.0; loads.len()]);
    for flow in flows.iter() {
        queued_seconds[flow.link as usize] += flow.work * flow.usage;
        queued_usages[flow.link as usize] += flow.usage;
    }
    for flow in flows.iter_mut() {
        flow.usage *= (loads[flow.link as usize] / queued_seconds[flow.link as usize]).min(1.0);
    }
    for (index, link) in link_loads.get_links().iter().enumerate() {
        let other_seconds = loads[index] - queued_seconds[index];
        if queued_seconds[index] > 0.0 && other_seconds > 0.0 {
            let (work, count) = (queued_seconds[index] / queued_usages[index], f64::from(BACKGROUND_FLOW_COUNT));
            flows.extend((0..BACKGROUND_FLOW_COUNT).map(|position| QueuedFlow {
                link: index as u32,
                id: u32::MAX - position,
                start_time: link.compute_start_quantile(f64::from(position) / count),
                work,
                usage: other_seconds / (work * count),
            }));
        }
    }
}
