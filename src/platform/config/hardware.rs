//! The defaults of the hardware model, which are typical of real machines.
//!
//! Under SimGrid's defaults, sends and reductions take no processor time, so flat trees win in simulation where they
//! lose on hardware. The values are a rounded fit to collectives on five machines, which `docs/accuracy.md` describes.

use super::smpi;
use crate::platform::{
    AffineCost, Constants, ENVELOPE_BYTES, Interconnect, LibraryCosts, Link, NodeConstants, Overheads, StepFunction,
};

/// The payload size from which messages use the rendezvous protocol.
const RENDEZVOUS_THRESHOLD_BYTES: u64 = 8192;
/// A rendezvous crosses the route four times (request, clear-to-send, data and acknowledgement), and each side handles
/// the control messages.
const RENDEZVOUS_LATENCY_FACTOR: f64 = 5.0;
/// The fraction of a link's nominal bandwidth that carries payload.
const BANDWIDTH_FACTOR: f64 = 0.95;
/// The sender stalls on its writes to the adapter or to the receiver's cache lines.
const SEND_SECONDS: f64 = 0.45e-6;
const RECEIVE_SECONDS: f64 = 0.1e-6;
/// The sender and the receiver each copy an eager message. A rendezvous message is not copied.
const EAGER_SECONDS_PER_BYTE: f64 = 0.13e-9;
const REDUCE_BYTES_PER_SECOND: f64 = 7.5e9;
const COPY_BYTES_PER_SECOND: f64 = 16e9;
/// The total payload rate of all messages within one node.
const MEMORY_BYTES_PER_SECOND: f64 = 60e9;
/// The default loopback: a copy through shared memory.
pub const SHARED_MEMORY_LINK: Link = Link { bandwidth: 10e9, latency: 0.2e-6, fatpipe: true };
const NODE: NodeConstants = NodeConstants {
    socket_count: None,
    domain_count: None,
    message_rate: 14e6,
    domain_link: Interconnect { bandwidth: 16e9, latency: 0.18e-6 },
    socket_link: Interconnect { bandwidth: 24e9, latency: 0.28e-6 },
    ..NodeConstants::UNIFORM
};
const LIBRARY: LibraryCosts = LibraryCosts {
    datatype_seconds: 2e-6,
    datatype_block_seconds: 10e-9,
    mapping_seconds_per_byte: 1.0 / 3e9,
    trimming_seconds_per_byte: 1.0 / 12e9,
};

/// Returns the defaults. Costs change with the protocol, at `rendezvous_threshold` bytes if the platform sets one.
pub fn build_defaults(rendezvous_threshold: Option<u64>) -> Constants {
    let threshold = rendezvous_threshold.unwrap_or(RENDEZVOUS_THRESHOLD_BYTES);
    let [send, receive] = [SEND_SECONDS, RECEIVE_SECONDS].map(|seconds| {
        let eager_cost = AffineCost { seconds, seconds_per_byte: EAGER_SECONDS_PER_BYTE };
        StepFunction::new(eager_cost, [(threshold, AffineCost { seconds, seconds_per_byte: 0.0 })])
    });
    Constants {
        latency_factor: StepFunction::new(1.0, [(threshold.saturating_add(ENVELOPE_BYTES), RENDEZVOUS_LATENCY_FACTOR)]),
        bandwidth_factor: StepFunction::constant(BANDWIDTH_FACTOR),
        eager_threshold: threshold,
        detached_threshold: threshold,
        overheads: Overheads { isend: send.clone(), send, receive },
        loopback: SHARED_MEMORY_LINK,
        reduce_seconds_per_byte: 1.0 / REDUCE_BYTES_PER_SECOND,
        copy_seconds_per_byte: 1.0 / COPY_BYTES_PER_SECOND,
        memory_bandwidth: Some(MEMORY_BYTES_PER_SECOND),
        node: NODE,
        library: LIBRARY,
        ..smpi::build_defaults()
    }
}
