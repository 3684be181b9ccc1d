//! Translates fitted [`Costs`] into SimGrid's settings: link speeds, factors by size, and overheads by size.

use std::ops::Range;

use itertools::{Itertools, chain};
use libm::exp2;

use super::{
    costs::{CostParameter, Costs, FitParameter},
    rewrite::{PlatformChanges, RouteSpeed, format_bandwidth, format_latency, format_rounded},
};
use crate::platform::{AffineCost, ENVELOPE_BYTES, SettingKey};

/// The maximum fraction of a message's latency that the send and receive overheads may take together.
const MAX_OVERHEAD_FRACTION: f64 = 0.9;
/// The minimum fraction of a message's fixed time that stays on the link, so that its latency factor is positive.
const MIN_LINK_LATENCY_FRACTION: f64 = 0.02;
/// The fraction of the link's latency that may offset per-byte costs above the slope of the curve. The slope among
/// short messages is mostly noise, and must not lower those costs.
const MAX_LATENCY_OFFSET_FRACTION: f64 = 0.25;
/// SimGrid's factors are constant between thresholds, so a latency that grows with the size is written in steps. Each
/// is exact at its centre, and every power of two is a centre.
const STEPS_PER_DOUBLING: u32 = 2;
/// The binary logarithm of the size of the last step, 1 GiB.
const MAX_STEP_EXPONENT: u32 = 30;
/// The load that one flow puts on a shared link: its data, plus 5% for acknowledgements as in SimGrid's cross traffic.
const SINGLE_FLOW_LOAD: f64 = 1.05;

/// The cost of the messages from `min_bytes` up to the next range, divided between the link and the processors.
struct SizeRange {
    min_bytes: u64,
    link: AffineCost,
    send: AffineCost,
    receive: AffineCost,
}

/// Returns the changes that turn a platform with `base_costs` into one with `costs`.
///
/// If `is_single_node`, the curve describes the loopback and the network is left unchanged. A step is omitted if that
/// changes the one-way time by less than the fraction `step_tolerance`.
pub fn compute_changes(
    costs: &Costs,
    base_costs: &Costs,
    is_single_node: bool,
    step_tolerance: f64,
) -> PlatformChanges {
    let ranges = split_into_ranges(costs, base_costs, is_single_node, step_tolerance);
    // Bulk messages keep the base's factor, which also applies to the links that were not measured.
    let bulk_factor = costs.base_bandwidth_factor.evaluate(u64::MAX);
    let bandwidth = 1.0 / (ranges[ranges.len() - 1].link.seconds_per_byte * bulk_factor);
    let route = RouteSpeed { latency: ranges[0].link.seconds, bandwidth };
    let separate_loopback = RouteSpeed {
        latency: costs.get_scalar(CostParameter::LoopbackLatency),
        bandwidth: costs.get_scalar(CostParameter::LoopbackPerByte).recip(),
    };
    let (network, loopback) = if is_single_node { (None, route) } else { (Some(route), separate_loopback) };

    // SimGrid looks up factors by the size with the envelope, and overheads by the size without it.
    let latency_factors =
        format_by_size(&ranges, ENVELOPE_BYTES, |range| format_rounded(range.link.seconds / route.latency));
    let bandwidth_factors = format_by_size(&ranges, ENVELOPE_BYTES, |range| {
        format_rounded(1.0 / (range.link.seconds_per_byte * route.bandwidth))
    });
    let send_overheads = format_by_size(&ranges, 0, |range| format_overhead(range.send));
    let settings = vec![
        (SettingKey::EagerThreshold, costs.eager_below.to_string()),
        (SettingKey::DetachedThreshold, costs.detached_below.to_string()),
        (SettingKey::LatencyFactor, latency_factors),
        (SettingKey::BandwidthFactor, bandwidth_factors),
        (SettingKey::SendOverhead, send_overheads.clone()),
        (SettingKey::IsendOverhead, send_overheads),
        (SettingKey::ReceiveOverhead, format_by_size(&ranges, 0, |range| format_overhead(range.receive))),
    ];

    PlatformChanges { network, loopback, settings, properties: list_properties(costs, base_costs, loopback) }
}

/// Returns the `coll-tune/` properties of the costs that differ from `base_costs`.
fn list_properties(costs: &Costs, base_costs: &Costs, loopback: RouteSpeed) -> Vec<(SettingKey, String)> {
    type Formatter<'a> = &'a dyn Fn(f64) -> String;
    let format_inverse = |seconds_per_byte: f64| format_bandwidth(seconds_per_byte.recip());
    // The memory bandwidth must not limit a single flow, whose speed is that of the loopback.
    let format_memory =
        |seconds_per_byte: f64| format_bandwidth(seconds_per_byte.recip().max(SINGLE_FLOW_LOAD * loopback.bandwidth));
    let properties: [(SettingKey, CostParameter, Formatter); _] = [
        (SettingKey::ReduceBandwidth, CostParameter::ReducePerByte, &format_inverse),
        (SettingKey::CopyBandwidth, CostParameter::CopyPerByte, &format_inverse),
        (SettingKey::MemoryBandwidth, CostParameter::MemoryPerByte, &format_memory),
        (SettingKey::MessageRate, CostParameter::MessageGap, &|gap| format!("{:.3e}", gap.recip())),
        (SettingKey::NumaBandwidth, CostParameter::DomainPerByte, &format_inverse),
        (SettingKey::NumaLatency, CostParameter::DomainLatency, &format_latency),
        (SettingKey::SocketBandwidth, CostParameter::SocketPerByte, &format_inverse),
        (SettingKey::SocketLatency, CostParameter::SocketLatency, &format_latency),
        (SettingKey::DatatypeTime, CostParameter::DatatypeTime, &format_latency),
        (SettingKey::MappingBandwidth, CostParameter::MappingPerByte, &format_inverse),
        (SettingKey::TrimmingBandwidth, CostParameter::TrimmingPerByte, &format_inverse),
    ];
    let mut changed = Vec::new();
    for (key, parameter, format_value) in properties {
        if costs.get_scalar(parameter) != base_costs.get_scalar(parameter) {
            changed.push((key, format_value(costs.get_scalar(parameter))));
        }
    }
    changed
}

/// Divides the one-way time at each size into processor overheads, link occupancy and latency.
fn split_into_ranges(costs: &Costs, base_costs: &Costs, is_single_node: bool, step_tolerance: f64) -> Vec<SizeRange> {
    // The simulator adds an adapter's time for a message between nodes, so the ranges have to leave it out.
    let gap = if is_single_node { 0.0 } else { costs.get_scalar(CostParameter::MessageGap) };
    let curve = costs.curve.scale(costs.get_scalar(CostParameter::InterceptScale), 1.0);
    let is_detached = |bytes: u64| bytes < costs.detached_below;
    let detached_pieces = curve.pieces.iter().filter(|piece| is_detached(piece.min_bytes));
    let min_intercept = detached_pieces.map(|piece| piece.line.seconds).fold(curve.get_latency(), f64::min);
    let receive_ratio = costs.get_scalar(CostParameter::ReceiveOverheadRatio);
    let max_send_seconds = MAX_OVERHEAD_FRACTION * (min_intercept - gap).max(0.0) / (1.0 + receive_ratio);
    let send_seconds = costs.get_scalar(CostParameter::SendOverhead).min(max_send_seconds);

    let breakpoints = chain!(
        curve.pieces.iter().map(|piece| piece.min_bytes),
        costs.base_bandwidth_factor.breakpoints().map(|wire_bytes| wire_bytes.saturating_sub(ENVELOPE_BYTES)),
        [costs.detached_below, u64::MAX],
    );
    let mut ranges = Vec::new();
    for (min_bytes, end_bytes) in breakpoints.sorted().dedup().tuple_windows() {
        let mut line = curve.get_line(min_bytes);
        let copy = FitParameter::EagerCopy(curve.find_piece_index(min_bytes));
        let link_per_byte = costs.compute_link_per_byte(min_bytes);
        // A blocking send pays no overhead under the rendezvous protocol, so all of that time is on the link.
        let (mut receive_seconds, mut processor_seconds, mut copy_per_byte) = (0.0, 0.0, 0.0);
        if is_detached(min_bytes) {
            receive_seconds = send_seconds * receive_ratio;
            processor_seconds = send_seconds + receive_seconds;
            copy_per_byte = costs[copy] * costs.get_scalar(CostParameter::SlopeScale);
        }
        if !costs.is_curve_measured {
            let copy_change = if is_detached(min_bytes) { copy_per_byte - base_costs[copy] } else { 0.0 };
            let change = link_per_byte - base_costs.compute_link_per_byte(min_bytes) + 2.0 * copy_change;
            line.seconds_per_byte = (line.seconds_per_byte + change).max(link_per_byte);
        }
        // The per-byte costs are capped so that the latency stays positive, and the link takes precedence.
        let link_seconds = (line.seconds - processor_seconds - gap).max(0.0);
        let max_per_byte = line.seconds_per_byte + MAX_LATENCY_OFFSET_FRACTION * link_seconds / end_bytes as f64;
        let link_per_byte = link_per_byte.min(max_per_byte);
        let copy_per_byte = copy_per_byte.min((max_per_byte - link_per_byte) / 2.0);

        for Step { start, centre } in list_steps(min_bytes..end_bytes) {
            let wire_bytes = centre as f64 + ENVELOPE_BYTES as f64;
            let overhead = processor_seconds + 2.0 * copy_per_byte * centre as f64;
            let latency = line.evaluate(centre) - overhead - gap - link_per_byte * wire_bytes;
            let link = AffineCost {
                seconds: latency.max(MIN_LINK_LATENCY_FRACTION * line.seconds),
                seconds_per_byte: link_per_byte,
            };
            let is_within_tolerance = |previous: &SizeRange| {
                (previous.link.seconds - link.seconds).abs() <= step_tolerance * line.evaluate(centre)
            };
            if start == min_bytes || !ranges.last().is_some_and(is_within_tolerance) {
                ranges.push(SizeRange {
                    min_bytes: start,
                    link,
                    send: AffineCost { seconds: send_seconds, seconds_per_byte: copy_per_byte },
                    receive: AffineCost { seconds: receive_seconds, seconds_per_byte: copy_per_byte },
                });
            }
        }
    }
    ranges
}

/// The sizes from `start` up to the next step, which share the factors of the size `centre`.
struct Step {
    start: u64,
    centre: u64,
}

/// Returns the steps that cover `sizes`, which must not be empty.
fn list_steps(sizes: Range<u64>) -> Vec<Step> {
    let compute_size = |index: f64| exp2(index / f64::from(STEPS_PER_DOUBLING)).round() as u64;
    let mut steps = vec![Step { start: sizes.start, centre: sizes.start }];
    for index in (0..=MAX_STEP_EXPONENT * STEPS_PER_DOUBLING).map(f64::from) {
        let (start, centre) = (compute_size(index - 0.5), compute_size(index).min(sizes.end - 1));
        if start <= sizes.start {
            steps[0].centre = centre.max(sizes.start);
        } else if start < sizes.end {
            steps.push(Step { start, centre });
        }
    }
    steps.dedup_by_key(|step| step.start);
    steps
}

/// Formats a size-dependent setting as `threshold:value;...`, merging adjacent ranges with equal values.
///
/// An entry applies to messages strictly larger than its threshold. `size_offset` is added to each threshold.
fn format_by_size(ranges: &[SizeRange], size_offset: u64, format_value: impl Fn(&SizeRange) -> String) -> String {
    let mut entries = Vec::new();
    let mut previous_value = None;
    for range in ranges {
        let value = format_value(range);
        if previous_value.as_ref() != Some(&value) {
            let threshold = if range.min_bytes == 0 { 0 } else { range.min_bytes + size_offset - 1 };
            entries.push(format!("{threshold}:{value}"));
        }
        previous_value = Some(value);
    }
    entries.join(";")
}

/// Formats an overhead as `seconds:seconds_per_byte`.
fn format_overhead(AffineCost { seconds, seconds_per_byte }: AffineCost) -> String {
    [seconds, seconds_per_byte].map(|value| if value == 0.0 { "0".into() } else { format!("{value:.3e}") }).join(":")
}
