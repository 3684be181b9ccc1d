//! The stages of a fit: which observations determine which costs, and in which order.

use itertools::{Itertools, chain};
use strum::VariantArray;

use super::{
    base_platform::BasePlatform,
    costs::{CostParameter, Costs, FitParameter},
    curve::{MAX_SHORT_BYTES, MIN_BULK_BYTES},
    error::Error,
    observations::{Channel, Observations},
    optimizer::Optimizer,
    outliers,
};
use crate::{
    measurements::Pattern,
    units::{Bytes, Seconds},
};

/// The maximum number of sizes per benchmark that is fitted. The benchmarks measure about 25, and every further size
/// is simulated once per parameter and round.
const MAX_FITTED_SIZES: usize = 256;
/// The lowest one-way latency of any network. A shorter one was measured over shared memory.
const MIN_NETWORK_LATENCY_SECONDS: f64 = 0.5e-6;
/// Up to this size, the time of a message is its latency.
const MAX_LATENCY_BOUND_BYTES: u64 = 64;
/// A stream whose small messages each take more than this fraction of the latency had one message in flight at a time.
const MAX_OVERLAPPED_FRACTION: f64 = 0.8;
/// Two rates differ if their ratio exceeds this, which is twice the noise of a stream.
const MIN_DISTINCT_RATE_RATIO: f64 = 1.12;
/// Where streams do not saturate a node's adapters, these start at most this busy, so that they limit no stream.
const UNSATURATED_GAP_FRACTION: f64 = 0.25;

/// Removes the implausible point-to-point times from `observations`, each kind with a message in `warnings`.
pub fn remove_implausible_times(observations: &mut Observations, warnings: &mut Vec<String>) {
    select_sizes(observations, warnings);
    validate_latencies(observations, warnings);
}

/// Returns the costs after each stage that had observations to fit. The last are fitted to all observations.
pub fn fit_costs(
    base: &BasePlatform,
    observations: &Observations,
    warnings: &mut Vec<String>,
) -> Result<Vec<Costs>, Error> {
    let mut stages = Vec::from_iter(fit_main_channels(base, observations)?);
    let has_other_channels = observations.channels.keys().any(|&channel| !observations.is_main_channel(channel));
    if stages.is_empty() || has_other_channels || !observations.cells.is_empty() {
        let mut costs = stages.last().unwrap_or(&base.costs).clone();
        estimate_node_limits(observations, &mut costs, warnings);
        stages.push(fit_remaining_costs(base, observations, &costs)?);
    }
    Ok(stages)
}

/// Removes the outliers of each point-to-point benchmark, and keeps at most [`MAX_FITTED_SIZES`] of its sizes.
fn select_sizes(observations: &mut Observations, warnings: &mut Vec<String>) {
    for (channel, points) in &mut observations.channels {
        let inliers = outliers::remove_outliers(points);
        if let Some(index) = (0..points.len()).find(|&index| inliers.get(index) != Some(&points[index])) {
            warnings.push(format!(
                "{channel}: skipped {} size(s) whose time contradicts the neighbouring sizes, first {}",
                points.len() - inliers.len(),
                Bytes(points[index].bytes)
            ));
        }
        *points = inliers;
        if points.len() > MAX_FITTED_SIZES {
            warnings.push(format!("{channel}: fitted {MAX_FITTED_SIZES} evenly spaced sizes of {}", points.len()));
            let last_index = points.len() - 1;
            *points = (0..MAX_FITTED_SIZES).map(|step| points[step * last_index / (MAX_FITTED_SIZES - 1)]).collect();
        }
    }
}

/// Warns of a latency that no network has, and removes a stream that was run without a window of messages.
fn validate_latencies(observations: &mut Observations, warnings: &mut Vec<String>) {
    let [ping_pong, stream] = observations.get_main_channels();
    let get_smallest = |channel| observations.channels.get(&channel).map(|points| points[0]);
    let Some(latency) = get_smallest(ping_pong).map(|point| point.seconds) else { return };
    if latency < MIN_NETWORK_LATENCY_SECONDS && !ping_pong.within_node {
        warnings.push(format!(
            "the latency between nodes is {}, which is typical of shared memory; if it was measured within a node, \
             write `,nodes=1` after the file's name",
            Seconds(latency)
        ));
    }
    if let Some(point) = get_smallest(stream)
        && point.bytes <= MAX_LATENCY_BOUND_BYTES
        && point.seconds > MAX_OVERLAPPED_FRACTION * latency
    {
        warnings
            .push(format!("{stream}: skipped, as its messages did not overlap; run osu_bw with its default window"));
        observations.channels.remove(&stream);
    }
}

/// Returns the seconds per byte at the largest size of `channel`, if that is a bulk size.
fn find_bulk_seconds_per_byte(observations: &Observations, channel: Channel) -> Option<f64> {
    let point = observations.channels.get(&channel)?.last()?;
    (point.bytes >= MIN_BULK_BYTES).then(|| point.seconds / point.bytes as f64)
}

/// Returns the seconds per message at the smallest size of `channel`, if the size has no effect on that time.
fn find_message_seconds(observations: &Observations, channel: Channel) -> Option<f64> {
    let point = observations.channels.get(&channel)?.first()?;
    (point.bytes <= MAX_LATENCY_BOUND_BYTES).then_some(point.seconds)
}

/// Raises the capacity of the link to the bandwidth of the stream `channel`, if that exceeds a single message's.
fn raise_link_capacity(observations: &Observations, channel: Channel, costs: &mut Costs) {
    if let Some(seconds_per_byte) = find_bulk_seconds_per_byte(observations, channel)
        && !channel.within_node
        && costs.compute_link_per_byte(u64::MAX) > MIN_DISTINCT_RATE_RATIO * seconds_per_byte
    {
        costs[FitParameter::Cost(CostParameter::LinkScale)] =
            seconds_per_byte / costs.curve.get_bulk_seconds_per_byte();
    }
}

/// Fits the curve to the ping-pong, and the processor overheads and the link's capacity to the stream. Returns `None`
/// if there is no ping-pong.
fn fit_main_channels(base: &BasePlatform, observations: &Observations) -> Result<Option<Costs>, Error> {
    let [ping_pong, stream] = observations.get_main_channels();
    let Some(points) = observations.channels.get(&ping_pong) else { return Ok(None) };
    let mut costs = base.costs.clone().with_ping_pong(points);
    if let Some(stream_points) = observations.channels.get(&stream) {
        raise_link_capacity(observations, stream, &mut costs);
        costs.limit_eager_copies();
        // A stream shows only the slower side, so the receiver is as slow as the sender unless the file says otherwise.
        if base.has_default_overheads() {
            costs.equalize_overheads();
        }
        let send_overhead =
            (stream_points[0].bytes <= MAX_SHORT_BYTES).then_some(FitParameter::Cost(CostParameter::SendOverhead));
        let parameters = chain!(
            costs.list_curve_parameters(),
            costs.list_eager_copy_parameters(),
            costs.list_link_parameters(),
            send_overhead
        );
        let observations = &observations.select_channels(&[ping_pong, stream]);
        costs = Optimizer { base, observations, initial_costs: &costs }.optimize(parameters.collect())?;
    }
    // The ping-pong is fitted last and alone, so it takes precedence where the model cannot match both benchmarks.
    let observations = &observations.select_channels(&[ping_pong]);
    Optimizer { base, observations, initial_costs: &costs }.optimize(costs.list_curve_parameters().collect()).map(Some)
}

/// Sets a node's bandwidth and message rate from the stream with the most pairs between nodes. The optimizer cannot
/// find these limits, because a limit that is not reached has a derivative of 0.
fn estimate_node_limits(observations: &Observations, costs: &mut Costs, warnings: &mut Vec<String>) {
    let [_, stream] = observations.get_main_channels();
    let Some(&channel) = observations.channels.keys().rfind(|channel| !channel.within_node && channel.pair_count > 1)
    else {
        return;
    };
    match [stream, channel].map(|channel| find_bulk_seconds_per_byte(observations, channel)) {
        // Without a ping-pong, the optimizer fits the capacity as the slope of the curve.
        [None, _] if costs.is_curve_measured => raise_link_capacity(observations, channel, costs),
        [Some(single), Some(total)] if single > MIN_DISTINCT_RATE_RATIO * total => warnings.push(format!(
            "{channel}: its bandwidth is {:.1} times that of one pair, and the model has one bandwidth for both; omit \
             the stream of one pair to fit the bandwidth of the whole node",
            single / total
        )),
        _ => {}
    }
    if let [single, Some(total)] = [stream, channel].map(|channel| find_message_seconds(observations, channel)) {
        let measured_gap = total * f64::from(costs.adapter_count);
        // Only a comparison with one pair distinguishes the node's message rate from the overhead of each rank.
        let is_saturated =
            single.is_some_and(|single| total * f64::from(channel.pair_count) > MIN_DISTINCT_RATE_RATIO * single);
        let gap = &mut costs[FitParameter::Cost(CostParameter::MessageGap)];
        // The gap is 0 only under a model that has no message rate.
        *gap = if is_saturated && *gap > 0.0 { measured_gap } else { gap.min(UNSATURATED_GAP_FRACTION * measured_gap) };
    }
}

/// The kinds of messages that some observations include.
#[derive(Clone, Copy, Default)]
struct SizeCoverage {
    /// Whether a message is below the bulk sizes, so that fixed costs have an effect on its time.
    has_fixed_costs: bool,
    /// Whether a message is above the short sizes, so that per-byte costs have an effect on its time.
    has_per_byte_costs: bool,
}

impl SizeCoverage {
    /// Covers the channels that satisfy `is_included`, and `collective_sizes`.
    fn new(observations: &Observations, is_included: impl Fn(Channel) -> bool, collective_sizes: &[u64]) -> Self {
        let channels = observations.channels.iter().filter(|&(&channel, _)| is_included(channel));
        let channel_sizes = channels.flat_map(|(_, points)| points).map(|point| point.bytes);
        let sizes = chain(channel_sizes, collective_sizes.iter().copied()).minmax().into_option();
        sizes.map_or_default(|(min_bytes, max_bytes)| Self {
            has_fixed_costs: min_bytes < MIN_BULK_BYTES,
            has_per_byte_costs: max_bytes > MAX_SHORT_BYTES,
        })
    }
}

/// Fits the costs that [`fit_main_channels`] left open and that the sizes of the observations determine. They include
/// the network if there is no ping-pong but another benchmark used its route.
fn fit_remaining_costs(base: &BasePlatform, observations: &Observations, costs: &Costs) -> Result<Costs, Error> {
    let [ping_pong, stream] = observations.get_main_channels();
    let [has_ping_pong, has_stream] = [ping_pong, stream].map(|channel| observations.channels.contains_key(&channel));
    let calls = observations.cells.iter().map(|cell| &cell.call);
    let collective_sizes = calls.clone().map(|call| call.bytes).collect_vec();
    let route_calls = calls.filter(|call| base.is_single_node() || call.ranks > call.ranks_per_node);
    let route_sizes = route_calls.map(|call| call.bytes).collect_vec();

    let uses_route = |channel: Channel| channel.within_node == ping_pong.within_node;
    let collectives = SizeCoverage::new(observations, |_| false, &collective_sizes);
    let route = SizeCoverage::new(observations, uses_route, &route_sizes);
    // A stream overlaps the latencies of its messages, so it does not measure them.
    let route_latency = SizeCoverage::new(observations, |_| false, &route_sizes);
    let is_stream = |channel: Channel| channel.pattern == Pattern::Stream;
    let overheads = SizeCoverage::new(observations, is_stream, &collective_sizes);
    let loopback = SizeCoverage::new(observations, |channel| channel.within_node, &collective_sizes);
    let loopback_latency =
        SizeCoverage::new(observations, |channel| channel.within_node && !is_stream(channel), &collective_sizes);
    let memory =
        SizeCoverage::new(observations, |channel| channel.within_node && channel.pair_count > 1, &collective_sizes);
    let node_rate =
        SizeCoverage::new(observations, |channel| !channel.within_node && channel.pair_count > 1, &route_sizes);

    let is_free = |parameter: &FitParameter| match *parameter {
        FitParameter::Intercept(_) => !has_ping_pong && route_latency.has_fixed_costs,
        FitParameter::Slope(_) => false,
        FitParameter::LinkOccupancy(_) => !has_ping_pong && route.has_per_byte_costs,
        FitParameter::EagerCopy(_) => !(has_ping_pong && has_stream) && overheads.has_fixed_costs,
        FitParameter::Cost(cost) => match cost {
            CostParameter::InterceptScale => !has_ping_pong && route_latency.has_fixed_costs,
            // The copies of eager messages follow the bandwidth only if smaller sizes were measured too.
            CostParameter::SlopeScale => !has_ping_pong && route.has_per_byte_costs && route.has_fixed_costs,
            CostParameter::LinkScale => !has_ping_pong && route.has_per_byte_costs && !route.has_fixed_costs,
            CostParameter::MessageGap => node_rate.has_fixed_costs,
            CostParameter::SendOverhead => !(has_ping_pong && has_stream) && overheads.has_fixed_costs,
            // Only collectives distinguish sending from receiving.
            CostParameter::ReceiveOverheadRatio | CostParameter::BarrierSkew => collectives.has_fixed_costs,
            CostParameter::LoopbackLatency => loopback_latency.has_fixed_costs,
            CostParameter::LoopbackPerByte => loopback.has_per_byte_costs,
            CostParameter::MemoryPerByte | CostParameter::DomainPerByte | CostParameter::SocketPerByte => {
                memory.has_per_byte_costs
            }
            CostParameter::DomainLatency | CostParameter::SocketLatency | CostParameter::DatatypeTime => {
                collectives.has_fixed_costs
            }
            CostParameter::ReducePerByte
            | CostParameter::CopyPerByte
            | CostParameter::MappingPerByte
            | CostParameter::TrimmingPerByte => collectives.has_per_byte_costs,
        },
    };
    let scalars = CostParameter::VARIANTS.iter().copied().map(FitParameter::Cost);
    let parameters = chain!(
        costs.list_curve_parameters(),
        costs.list_eager_copy_parameters(),
        costs.list_link_parameters(),
        scalars
    );
    Optimizer { base, observations, initial_costs: costs }.optimize(parameters.filter(is_free).collect_vec())
}
