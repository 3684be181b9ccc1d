//! The cost of messages and of local operations. The exact simulation and the lower bounds both use this definition.
//!
//! A payload of `s` bytes is `S = s + 16` bytes on the wire. After its departure it waits for
//! `latency × latency_factor(S)` seconds, and then drains at `rate × bandwidth_factor(S)` bytes per second, where the
//! solver determines `rate`. Between hosts it also occupies the links for [`Path::overhead_bytes`].
//! The [`Protocol`] determines the departure, and which overheads the two ranks pay.

use std::ptr;

use super::{paths::Path, slab::hash_to_bucket};
use crate::{
    algorithms::{LibraryWork, SendMode, Span, Stride},
    platform::{Constants, ENVELOPE_BYTES, Overheads},
};

/// Entries of the direct-mapped [`MessageCostCache`]. A run uses few distinct sizes.
const CACHE_SIZE: usize = 64;

/// SMPI's point-to-point protocols, by increasing payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Protocol {
    /// The message departs when the send is posted, and the send completes immediately.
    #[default]
    Eager,
    /// The message departs when both sides are posted, but the send completes immediately.
    Detached,
    /// The message departs when both sides are posted, and the send completes when it has arrived.
    Rendezvous,
}

impl Protocol {
    /// Whether the message departs only once its receive is posted.
    #[inline]
    pub fn waits_for_receive(self) -> bool {
        self != Self::Eager
    }

    /// Whether the send completes only once the message has arrived.
    #[inline]
    pub fn blocks_sender(self) -> bool {
        self == Self::Rendezvous
    }

    /// Returns the seconds that a wait spends on a completed request. A rendezvous is free on both sides.
    #[inline]
    pub fn get_completion_overhead(self, receive_overhead: f64) -> f64 {
        if self == Self::Rendezvous { 0.0 } else { receive_overhead }
    }
}

/// The sender's side of the cost of a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SendCost {
    pub protocol: Protocol,
    /// Seconds that the sender spends before the send is posted.
    pub overhead: f64,
}

/// The network's side of the cost of a message.
#[derive(Clone, Copy)]
pub(super) struct TransferCost {
    /// Seconds from the departure until the flow starts to use bandwidth.
    pub delay: f64,
    /// The initial [`Flow::work`](super::network::Flow::work).
    pub work: f64,
}

/// The model's values for one payload size on one host. Overheads are in seconds.
#[derive(Clone, Copy)]
pub(super) struct MessageCost {
    latency_factor: f64,
    /// The bytes on the wire divided by the bandwidth factor, so that they drain at the solver's rate.
    effective_bytes: f64,
    /// `smpi/or`. See [`Protocol::get_completion_overhead`].
    pub receive_overhead: f64,
    /// The protocol of a two-sided send.
    pub protocol: Protocol,
    /// `smpi/os`.
    send_overhead: f64,
    /// `smpi/ois`.
    isend_overhead: f64,
}

impl MessageCost {
    #[cold]
    fn new(constants: &Constants, overheads: &Overheads, bytes: u64) -> Self {
        let wire_bytes = bytes.saturating_add(ENVELOPE_BYTES);
        Self {
            latency_factor: constants.latency_factor.evaluate(wire_bytes),
            effective_bytes: wire_bytes as f64 / constants.bandwidth_factor.evaluate(wire_bytes),
            receive_overhead: overheads.receive.evaluate(bytes).evaluate(bytes),
            protocol: match bytes {
                _ if bytes < constants.eager_threshold => Protocol::Eager,
                _ if bytes < constants.detached_threshold => Protocol::Detached,
                _ => Protocol::Rendezvous,
            },
            send_overhead: overheads.send.evaluate(bytes).evaluate(bytes),
            isend_overhead: overheads.isend.evaluate(bytes).evaluate(bytes),
        }
    }

    /// Whether the route's latency delays the message. This selects the path's penalty.
    #[inline]
    pub fn is_delayed(&self) -> bool {
        self.latency_factor > 0.0
    }

    #[inline]
    pub fn compute_transfer_cost(&self, path: &Path) -> TransferCost {
        TransferCost {
            delay: path.latency * self.latency_factor,
            work: (self.effective_bytes + path.overhead_bytes) * path.penalty,
        }
    }

    #[inline]
    pub fn get_send_cost(&self, mode: SendMode) -> SendCost {
        let (protocol, overhead) = match (mode, self.protocol) {
            (SendMode::Immediate, protocol) => (protocol, self.isend_overhead),
            (SendMode::Blocking, Protocol::Rendezvous) => (Protocol::Rendezvous, 0.0),
            (SendMode::Blocking, protocol) => (protocol, self.send_overhead),
            (SendMode::OneSided, _) => (Protocol::Eager, self.isend_overhead),
        };
        SendCost { protocol, overhead }
    }
}

/// Returns the seconds that a rank spends on `stride.count` copies of `source`.
#[inline]
pub(super) fn compute_copy_time(constants: &Constants, source: Span, stride: Stride) -> f64 {
    constants.copy_seconds_per_byte * source.len as f64 * f64::from(stride.count)
}

/// Returns the seconds that a rank spends on reducing `operand` into another vector.
#[inline]
pub(super) fn compute_reduce_time(constants: &Constants, operand: Span) -> f64 {
    constants.reduce_seconds_per_byte * operand.len as f64
}

/// Returns the seconds that a rank spends on an MPI library's own `work`.
pub(super) fn compute_library_time(constants: &Constants, work: LibraryWork) -> f64 {
    let costs = &constants.library;
    costs.datatype_seconds * work.datatype_count as f64
        + costs.datatype_block_seconds * work.datatype_block_count as f64
        + constants.copy_seconds_per_byte * work.copied_bytes as f64
        + costs.mapping_seconds_per_byte * work.mapped_bytes as f64
        + costs.trimming_seconds_per_byte * work.trimmed_bytes as f64
}

#[derive(Clone, Copy)]
struct CacheEntry<'a> {
    bytes: u64,
    /// Compared by address.
    overheads: &'a Overheads,
    cost: MessageCost,
}

/// Caches [`MessageCost`] by payload size and host overheads, which saves five table searches per message.
pub(super) struct MessageCostCache<'a> {
    constants: &'a Constants,
    entries: [CacheEntry<'a>; CACHE_SIZE],
}

impl<'a> MessageCostCache<'a> {
    pub fn new(constants: &'a Constants) -> Self {
        let overheads = &constants.overheads;
        let entry = CacheEntry { bytes: 0, overheads, cost: MessageCost::new(constants, overheads, 0) };
        Self { constants, entries: [entry; CACHE_SIZE] }
    }

    /// Returns the cost of a payload of `bytes` bytes for a host with `overheads`.
    #[inline]
    pub fn get(&mut self, bytes: u64, overheads: &'a Overheads) -> &MessageCost {
        let entry = &mut self.entries[hash_to_bucket(bytes, CACHE_SIZE)];
        if entry.bytes != bytes || !ptr::eq(entry.overheads, overheads) {
            *entry = CacheEntry { bytes, overheads, cost: MessageCost::new(self.constants, overheads, bytes) };
        }
        &entry.cost
    }
}
