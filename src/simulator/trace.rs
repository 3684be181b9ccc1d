//! A record of all messages of a run, and statistics of it.

use std::collections::BTreeMap;

use super::{
    ids::{Id, MessageId},
    matching::Message,
};
use crate::{
    algorithms::Rank,
    platform::{self, Cluster, LinkId, Route},
};

/// One message of a [`Trace`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub from: Rank,
    pub to: Rank,
    /// The payload.
    pub bytes: u64,
    /// The departure time in seconds: when the send was posted if it is eager, else when both sides were posted.
    pub start: f64,
    /// The arrival time in seconds.
    pub end: f64,
}

/// Collects the transfers during a run.
#[derive(Default)]
pub(super) struct TraceRecorder {
    /// The payload of each message in flight, indexed by [`MessageId`]. A [`Message`] does not store it.
    payload_bytes: Vec<u64>,
    pub transfers: Vec<Transfer>,
}

impl TraceRecorder {
    #[cold]
    pub fn record_send(&mut self, id: MessageId, bytes: u64) {
        self.payload_bytes.resize(self.payload_bytes.len().max(id.index() + 1), 0);
        self.payload_bytes[id.index()] = bytes;
    }

    /// Records a transfer. `message.time` must still be the departure time.
    #[cold]
    pub fn record_arrival(&mut self, id: MessageId, message: &Message, arrival_time: f64) {
        let (from, to, bytes) = (message.sender, message.receiver, self.payload_bytes[id.index()]);
        self.transfers.push(Transfer { from, to, bytes, start: message.time, end: arrival_time });
    }
}

/// The time and the messages of a run.
#[derive(Clone, Debug)]
pub struct Trace {
    pub seconds: f64,
    /// Sorted by arrival time.
    pub transfers: Vec<Transfer>,
}

/// The longest chain of transfers that has ended at a rank by `time`.
#[derive(Clone, Copy)]
struct ChainEnd {
    time: f64,
    length: u32,
}

impl Trace {
    /// Returns the total payload.
    pub fn count_bytes(&self) -> u64 {
        self.transfers.iter().map(|transfer| transfer.bytes).sum()
    }

    /// Returns the length of the longest chain of transfers in which each shares a rank with its predecessor and
    /// departs after the predecessor has arrived.
    pub fn count_rounds(&self) -> u32 {
        // Per rank, sorted by time and by length.
        let mut chain_ends = BTreeMap::<Rank, Vec<ChainEnd>>::new();
        let mut max_length = 0;
        for transfer in &self.transfers {
            let get_length_at_departure = |rank: Rank| {
                let ends = chain_ends.get(&rank)?;
                ends[..ends.partition_point(|end| end.time <= transfer.start)].last().map(|end| end.length)
            };
            let length =
                1 + get_length_at_departure(transfer.from).max(get_length_at_departure(transfer.to)).unwrap_or(0);
            for rank in [transfer.from, transfer.to] {
                let ends = chain_ends.entry(rank).or_default();
                if ends.last().is_none_or(|last| last.length < length) {
                    ends.push(ChainEnd { time: transfer.end, length });
                }
            }
            max_length = max_length.max(length);
        }
        max_length
    }

    /// Returns the shared link with the largest ratio of payload to bandwidth, and its payload in bytes. Of equal
    /// links, it returns the one with the lowest id.
    pub fn find_busiest_link(&self, cluster: &Cluster) -> Result<Option<(LinkId, u64)>, platform::Error> {
        let (mut bytes_by_link, mut route) = (BTreeMap::<LinkId, u64>::new(), Route::default());
        for transfer in &self.transfers {
            cluster.find_route(cluster.get_host(transfer.from), cluster.get_host(transfer.to), &mut route)?;
            for &link in route.links.iter().filter(|&&link| !cluster.get_link(link).fatpipe) {
                *bytes_by_link.entry(link).or_default() += transfer.bytes;
            }
        }
        let compute_busy_time = |&(link, bytes): &(LinkId, u64)| bytes as f64 / cluster.get_link(link).bandwidth;
        Ok(bytes_by_link.into_iter().rev().max_by(|a, b| compute_busy_time(a).total_cmp(&compute_busy_time(b))))
    }
}
