//! The defaults of SimGrid 4.1 under `smpirun`.

use crate::platform::{AffineCost, Constants, LibraryCosts, Link, NodeConstants, Overheads, StepFunction};

/// (threshold in bytes, latency factor, bandwidth factor) for wire sizes strictly above the threshold. These are the
/// defaults of `smpi/lat-factor` and `smpi/bw-factor`, which SimGrid's authors fitted to TCP over Ethernet.
const SIZE_FACTORS: [(u64, f64, f64); 9] = [
    (0, 2.01467, 0.812084),
    (257, 1.95341, 0.338112),
    (732, 1.9503, 0.341987),
    (1426, 1.61075, 0.608902),
    (3484, 1.88101, 0.77493),
    (5776, 2.18796, 1.08739),
    (9376, 2.59299, 0.58729),
    (15424, 3.48845, 0.697866),
    (65472, 11.6436, 0.940694),
];

/// Returns SimGrid's defaults.
pub fn build_defaults() -> Constants {
    let zero_overhead = || StepFunction::constant(AffineCost::default());
    Constants {
        latency_factor: StepFunction::new(1.0, SIZE_FACTORS.map(|(threshold, latency, _)| (threshold + 1, latency))),
        bandwidth_factor: StepFunction::new(
            1.0,
            SIZE_FACTORS.map(|(threshold, _, bandwidth)| (threshold + 1, bandwidth)),
        ),
        weight_s: 8775.0,
        tcp_gamma: 4_194_304.0,
        cross_traffic: true,
        eager_threshold: 0,
        detached_threshold: 65536,
        overheads: Overheads { send: zero_overhead(), isend: zero_overhead(), receive: zero_overhead() },
        loopback: Link { bandwidth: 10e9, latency: 0.0, fatpipe: true },
        probe_seconds: 1e-4,
        probes_back_off: true,
        reduce_seconds_per_byte: 0.0,
        copy_seconds_per_byte: 0.0,
        memory_bandwidth: None,
        node: NodeConstants::UNIFORM,
        library: LibraryCosts::default(),
        model_errors: Default::default(),
    }
}
