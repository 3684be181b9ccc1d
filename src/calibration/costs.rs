//! The parameters that calibration varies.
//!
//! The one-way time of a message is a parameter as a whole: the [`Curve`]. The processor overheads and the link's
//! capacity are separate parameters, and the latency is the remainder of that time. So fitting them cannot degrade the
//! fit to a ping-pong, and the ping-pong of short messages has no effect on the capacity.

use std::ops::{Index, IndexMut};

use itertools::Itertools;
use strum::{EnumCount, VariantArray};

use super::{
    curve::{Curve, MAX_SHORT_BYTES, SizeTime},
    rewrite::RouteSpeed,
};
use crate::platform::{Cluster, ENVELOPE_BYTES, HostId, StepFunction};

/// Parameters are fitted by scaling, so an overhead of 0 starts at this fraction of the message time instead. That is
/// far below the noise of a benchmark.
const MIN_OVERHEAD_FRACTION: f64 = 0.002;
/// The initial loopback latency in seconds where the platform has none, for the same reason.
const MIN_LOOPBACK_LATENCY: f64 = 1e-9;
/// The initial [`CostParameter::BarrierSkew`], as a fraction of the latency.
const INITIAL_SKEW_FRACTION: f64 = 0.3;
/// The maximum initial sum of the send and receive overheads, as a fraction of the latency. It is well below the cap
/// that the platform's settings apply, because a parameter at its cap has a derivative of 0.
const MAX_INITIAL_OVERHEAD_FRACTION: f64 = 0.6;

/// One parameter of the fit. All are non-negative, and a larger value means a longer time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FitParameter {
    /// The intercept, in seconds, of the curve's piece with this index.
    Intercept(usize),
    /// The slope, in seconds per byte, of the curve's piece with this index.
    Slope(usize),
    /// The processor time per byte that each side spends on an eager message in the piece with this index.
    EagerCopy(usize),
    /// A factor on the time per byte that a message in the piece with this index occupies a link.
    LinkOccupancy(usize),
    Cost(CostParameter),
}

impl FitParameter {
    /// Returns the standard deviation of the prior of the parameter's logarithm: a factor of 1.3 for the shape of the
    /// curve, which is similar on most networks, and of 2.2 for the rest.
    pub const fn get_prior_deviation(self) -> f64 {
        match self {
            Self::Intercept(_) | Self::Slope(_) | Self::LinkOccupancy(_) => 0.25,
            Self::EagerCopy(_) | Self::Cost(_) => 0.8,
        }
    }
}

/// A parameter that does not depend on the message size. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, VariantArray)]
pub enum CostParameter {
    /// A factor on all intercepts of the curve.
    InterceptScale,
    /// A factor on all per-byte costs of a message: those of the link and those of the copies.
    SlopeScale,
    /// A factor on the time per byte that a message occupies a link. At 1, that time is the last slope of the curve.
    LinkScale,
    /// The time that an adapter needs for one message: the inverse of its message rate. 0 is no limit.
    MessageGap,
    /// The processor time to send a message.
    SendOverhead,
    /// The processor time to receive a message, divided by that to send one.
    ReceiveOverheadRatio,
    LoopbackLatency,
    /// The inverse bandwidth of one flow within a node.
    LoopbackPerByte,
    /// The inverse bandwidth of all flows within a node together.
    MemoryPerByte,
    ReducePerByte,
    CopyPerByte,
    /// The inverse bandwidth of the link that leaves a NUMA domain.
    DomainPerByte,
    DomainLatency,
    /// The inverse bandwidth of the link that leaves a socket.
    SocketPerByte,
    SocketLatency,
    /// The processor time to build a derived datatype.
    DatatypeTime,
    /// The processor time per byte of a temporary buffer that is mapped anew.
    MappingPerByte,
    /// The processor time per byte of a temporary buffer on a heap that is trimmed.
    TrimmingPerByte,
    /// The time that a benchmark adds to every collective, because ranks leave the preceding barrier at different
    /// times. It is not written to the platform.
    BarrierSkew,
}

/// The values of all [`FitParameter`]s, with the protocol thresholds that they apply to.
#[derive(Clone, Debug)]
pub struct Costs {
    pub curve: Curve,
    /// [`FitParameter::EagerCopy`] for each piece of `curve`.
    eager_copy_per_byte: Vec<f64>,
    /// [`FitParameter::LinkOccupancy`] for each piece of `curve`.
    link_occupancy: Vec<f64>,
    /// The bandwidth factors of the base platform, by wire size.
    pub base_bandwidth_factor: StepFunction<f64>,
    /// Whether `curve` was fitted to a ping-pong. If not, its slopes follow the costs of the link and of the copies.
    pub is_curve_measured: bool,
    /// The size in bytes from which a message is not transferred before its receive is posted.
    pub eager_below: u64,
    /// The size in bytes from which a send waits for its receiver.
    pub detached_below: u64,
    /// The adapters of a node. All other costs are those of a message on one of them.
    pub adapter_count: u32,
    /// Indexed by [`CostParameter`].
    scalars: [f64; CostParameter::COUNT],
}

impl Index<FitParameter> for Costs {
    type Output = f64;

    fn index(&self, parameter: FitParameter) -> &f64 {
        match parameter {
            FitParameter::Intercept(piece) => &self.curve.pieces[piece].line.seconds,
            FitParameter::Slope(piece) => &self.curve.pieces[piece].line.seconds_per_byte,
            FitParameter::EagerCopy(piece) => &self.eager_copy_per_byte[piece],
            FitParameter::LinkOccupancy(piece) => &self.link_occupancy[piece],
            FitParameter::Cost(parameter) => &self.scalars[parameter as usize],
        }
    }
}

impl IndexMut<FitParameter> for Costs {
    fn index_mut(&mut self, parameter: FitParameter) -> &mut f64 {
        match parameter {
            FitParameter::Intercept(piece) => &mut self.curve.pieces[piece].line.seconds,
            FitParameter::Slope(piece) => &mut self.curve.pieces[piece].line.seconds_per_byte,
            FitParameter::EagerCopy(piece) => &mut self.eager_copy_per_byte[piece],
            FitParameter::LinkOccupancy(piece) => &mut self.link_occupancy[piece],
            FitParameter::Cost(parameter) => &mut self.scalars[parameter as usize],
        }
    }
}

impl Costs {
    /// Reads the costs of `host` in `cluster`. `curve` and `loopback` are those of the cluster too.
    pub fn from_cluster(cluster: &Cluster, host: HostId, curve: Curve, loopback: RouteSpeed) -> Self {
        let (constants, overheads) = (cluster.constants(), cluster.get_overheads(host));
        let (send, receive) = (overheads.isend.evaluate(1), overheads.receive.evaluate(1));
        let (node, library) = (constants.node, constants.library);
        let min_overhead = MIN_OVERHEAD_FRACTION * curve.get_latency();
        let scalars = std::array::from_fn(|index| match CostParameter::VARIANTS[index] {
            CostParameter::InterceptScale | CostParameter::SlopeScale | CostParameter::LinkScale => 1.0,
            CostParameter::MessageGap => node.message_rate.recip(),
            CostParameter::SendOverhead => send.seconds.max(min_overhead),
            CostParameter::ReceiveOverheadRatio => receive.seconds.max(min_overhead) / send.seconds.max(min_overhead),
            CostParameter::LoopbackLatency => loopback.latency.max(MIN_LOOPBACK_LATENCY),
            CostParameter::LoopbackPerByte => 1.0 / loopback.bandwidth,
            CostParameter::MemoryPerByte => constants.memory_bandwidth.map_or(0.0, f64::recip),
            CostParameter::ReducePerByte => constants.reduce_seconds_per_byte,
            CostParameter::CopyPerByte => constants.copy_seconds_per_byte,
            CostParameter::DomainPerByte => node.domain_link.bandwidth.recip(),
            CostParameter::DomainLatency => node.domain_link.latency,
            CostParameter::SocketPerByte => node.socket_link.bandwidth.recip(),
            CostParameter::SocketLatency => node.socket_link.latency,
            CostParameter::DatatypeTime => library.datatype_seconds,
            CostParameter::MappingPerByte => library.mapping_seconds_per_byte,
            CostParameter::TrimmingPerByte => library.trimming_seconds_per_byte,
            CostParameter::BarrierSkew => INITIAL_SKEW_FRACTION * curve.get_latency(),
        });
        let eager_copy_per_byte = send.seconds_per_byte.max(MIN_OVERHEAD_FRACTION * curve.get_bulk_seconds_per_byte());
        Self {
            eager_copy_per_byte: vec![eager_copy_per_byte; curve.pieces.len()],
            link_occupancy: vec![1.0; curve.pieces.len()],
            base_bandwidth_factor: constants.bandwidth_factor.clone(),
            is_curve_measured: false,
            curve,
            eager_below: constants.eager_threshold,
            detached_below: constants.detached_threshold,
            adapter_count: node.adapter_count,
            scalars,
        }
    }

    /// Fits the curve to the ping-pong `points`, and adapts the initial values that depend on it.
    ///
    /// The curve's rendezvous threshold replaces both protocol thresholds, unless one is within an eighth of it.
    pub fn with_ping_pong(mut self, points: &[SizeTime]) -> Self {
        let curve = self.curve.fit_to(points);
        if let Some(threshold) = curve.find_rendezvous_threshold(points)
            && [self.eager_below, self.detached_below].iter().all(|current| current.abs_diff(threshold) > threshold / 8)
        {
            (self.eager_below, self.detached_below) = (threshold, threshold);
        }
        self.scalars[CostParameter::BarrierSkew as usize] *= curve.get_latency() / self.curve.get_latency();
        let receive_ratio = self.get_scalar(CostParameter::ReceiveOverheadRatio);
        let send_overhead = &mut self.scalars[CostParameter::SendOverhead as usize];
        *send_overhead = send_overhead.min(MAX_INITIAL_OVERHEAD_FRACTION * curve.get_latency() / (1.0 + receive_ratio));
        let eager_copy_per_byte = vec![self.eager_copy_per_byte[0]; curve.pieces.len()];
        let link_occupancy = vec![1.0; curve.pieces.len()];
        Self { curve, eager_copy_per_byte, link_occupancy, is_curve_measured: true, ..self }
    }

    /// Makes sending and receiving equally expensive, and keeps the sum of their overheads.
    pub fn equalize_overheads(&mut self) {
        let ratio = std::mem::replace(&mut self.scalars[CostParameter::ReceiveOverheadRatio as usize], 1.0);
        self.scalars[CostParameter::SendOverhead as usize] *= (1.0 + ratio) / 2.0;
    }

    /// Lowers the copy overheads so that those on both sides together take at most half of each slope. They then start
    /// below the cap that the platform's settings apply.
    pub fn limit_eager_copies(&mut self) {
        for (copy_per_byte, piece) in self.eager_copy_per_byte.iter_mut().zip(&self.curve.pieces) {
            *copy_per_byte = copy_per_byte.min(piece.line.seconds_per_byte / 4.0);
        }
    }

    /// Returns the seconds per byte that a message with a payload of `bytes` occupies a link.
    pub fn compute_link_per_byte(&self, bytes: u64) -> f64 {
        let factors = &self.base_bandwidth_factor;
        let base_ratio = factors.evaluate(u64::MAX) / factors.evaluate(bytes.saturating_add(ENVELOPE_BYTES));
        let occupancy = self.link_occupancy[self.curve.find_piece_index(bytes)];
        let scale = self.get_scalar(CostParameter::SlopeScale) * self.get_scalar(CostParameter::LinkScale);
        self.curve.get_bulk_seconds_per_byte() * scale * base_ratio * occupancy
    }

    /// Returns the link occupancy of each piece that extends beyond the short messages, whose time is latency and
    /// overhead. That of the last piece is [`CostParameter::LinkScale`].
    pub fn list_link_parameters(&self) -> Vec<FitParameter> {
        let ends = self.curve.pieces[1..].iter().map(|next| next.min_bytes);
        ends.positions(|end| end > 2 * MAX_SHORT_BYTES).map(FitParameter::LinkOccupancy).collect()
    }

    /// Returns the intercept and the slope of each piece of the curve.
    pub fn list_curve_parameters(&self) -> impl Iterator<Item = FitParameter> + use<> {
        (0..self.curve.pieces.len()).flat_map(|piece| [FitParameter::Intercept(piece), FitParameter::Slope(piece)])
    }

    pub fn list_eager_copy_parameters(&self) -> impl Iterator<Item = FitParameter> + use<> {
        (0..self.curve.pieces.len()).map(FitParameter::EagerCopy)
    }

    pub fn get_scalar(&self, parameter: CostParameter) -> f64 {
        self.scalars[parameter as usize]
    }
}
