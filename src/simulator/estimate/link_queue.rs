//! The flows of one link under max-min fairness, as if no other link limited them: a processor-sharing queue.

use std::{cmp::Reverse, collections::BinaryHeap};

/// A flow in the queue of its bottleneck link.
#[derive(Clone, Copy)]
pub(super) struct QueuedFlow {
    /// The index of the link.
    pub link: u32,
    /// The caller's index of the flow.
    pub id: u32,
    pub start_time: f64,
    /// See [`Flow::work`](crate::simulator::network::Flow::work).
    pub work: f64,
    /// The fraction of the link that the flow takes per unit of its fair share.
    pub usage: f64,
}

/// Calls `finish(id, seconds)` with the end time of each of `flows`, which are sorted by their start times.
pub(super) fn drain_queue(flows: &[QueuedFlow], mut finish: impl FnMut(u32, f64)) {
    // The virtual time is the work that a flow would have done since time 0. It is not negative, so its bits order it.
    let mut active: BinaryHeap<Reverse<(u64, u32)>> = BinaryHeap::with_capacity(flows.len());
    let (mut now, mut virtual_time, mut usage) = (0.0, 0.0, 0.0);
    for index in 0..=flows.len() {
        let start_time = flows.get(index).map_or(f64::INFINITY, |flow| flow.start_time);
        while let Some(&Reverse((end_bits, first))) = active.peek() {
            let end_time = now + (f64::from_bits(end_bits) - virtual_time) * usage;
            if end_time > start_time {
                virtual_time += (start_time - now) / usage;
                break;
            }
            active.pop();
            (now, virtual_time) = (end_time, f64::from_bits(end_bits));
            usage = if active.is_empty() { 0.0 } else { usage - flows[first as usize].usage };
            finish(flows[first as usize].id, now);
        }
        if let Some(flow) = flows.get(index) {
            (now, usage) = (start_time, usage + flow.usage);
            active.push(Reverse(((virtual_time + flow.work).to_bits(), index as u32)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_end_times(flows: &[(f64, f64)]) -> Vec<f64> {
        let build_flow = |(id, &(start_time, work))| QueuedFlow { link: 0, id, start_time, work, usage: 0.5 };
        let queue: Vec<_> = (0..).zip(flows).map(build_flow).collect();
        let mut end_times = vec![f64::NAN; flows.len()];
        drain_queue(&queue, |id, seconds| end_times[id as usize] = seconds);
        end_times
    }

    /// The link moves 2 units per second. The first flow has 4 left when the second starts at 1 s. They share the link
    /// until the second ends at 3 s, and the first then needs 1 s. The third finds the link idle.
    #[test]
    fn flows_share_the_link_equally_while_they_overlap() {
        assert_eq!(compute_end_times(&[(0.0, 6.0), (1.0, 2.0), (10.0, 2.0)]), [4.0, 3.0, 11.0]);
    }

    #[test]
    fn equal_flows_that_start_together_end_together() {
        assert_eq!(compute_end_times(&[(1.0, 2.0), (1.0, 2.0), (1.0, 2.0)]), [4.0; 3]);
    }
}
