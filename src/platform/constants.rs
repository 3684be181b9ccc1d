//! The parameters of the timing model that do not belong to a single link.

use std::{collections::BTreeMap, sync::Arc};

use itertools::{Itertools, chain};

use super::{Link, NodeConstants};

/// The bytes that SMPI adds to the payload of every message. The sum is the message's wire size.
pub const ENVELOPE_BYTES: u64 = 16;

/// A piecewise constant function of the message size in bytes. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct StepFunction<T> {
    /// The value below the first step.
    initial_value: T,
    /// (minimum size, value), sorted by size.
    steps: Arc<[(u64, T)]>,
}

impl<T: Copy> StepFunction<T> {
    /// `steps` are (minimum size, value) pairs in any order. Of two steps with the same size, the later one applies.
    pub fn new(initial_value: T, steps: impl IntoIterator<Item = (u64, T)>) -> Self {
        Self { initial_value, steps: steps.into_iter().sorted_by_key(|&(min_bytes, _)| min_bytes).collect() }
    }

    /// Returns the function that has `value` at all sizes.
    pub fn constant(value: T) -> Self {
        Self::new(value, [])
    }

    /// Returns the value for a message of `bytes` bytes.
    pub fn evaluate(&self, bytes: u64) -> T {
        let step = self.steps.iter().rev().find(|&&(min_bytes, _)| min_bytes <= bytes);
        step.map_or(self.initial_value, |&(_, value)| value)
    }

    /// Returns the sizes, ascending, at which a new value starts.
    pub fn breakpoints(&self) -> impl Iterator<Item = u64> + '_ {
        self.steps.iter().map(|&(min_bytes, _)| min_bytes)
    }
}

/// A processor time that is an affine function of the message size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AffineCost {
    pub seconds: f64,
    pub seconds_per_byte: f64,
}

impl AffineCost {
    /// Returns the time in seconds for `bytes` bytes, clamped to 0 because a fitted intercept may be negative.
    pub fn evaluate(self, bytes: u64) -> f64 {
        (self.seconds + self.seconds_per_byte * bytes as f64).max(0.0)
    }
}

/// The processor time that a host spends on one message, by payload size.
#[derive(Clone, Debug, PartialEq)]
pub struct Overheads {
    /// `smpi/os`: a blocking send that does not wait for its receiver.
    pub send: StepFunction<AffineCost>,
    /// `smpi/ois`: any non-blocking send.
    pub isend: StepFunction<AffineCost>,
    /// `smpi/or`: the completion of a receive whose sender did not wait.
    pub receive: StepFunction<AffineCost>,
}

/// The processor time of the work that an MPI library adds to an algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LibraryCosts {
    /// To create, commit and free one derived datatype.
    pub datatype_seconds: f64,
    /// In addition, for each block of the datatype.
    pub datatype_block_seconds: f64,
    /// The page faults and the registration of a temporary buffer that is mapped anew.
    pub mapping_seconds_per_byte: f64,
    /// The same for a buffer on a heap that the allocator trims, which depends on the rest of the heap.
    pub trimming_seconds_per_byte: f64,
}

/// The distribution of `ln(measured / predicted)` in a group of predictions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PredictionError {
    /// The mean. It is positive where the model is too optimistic.
    pub bias: f64,
    /// The standard deviation.
    pub deviation: f64,
}

/// The effective parameters: the values that the platform file or `--cfg` sets, and the model's defaults for the rest.
#[derive(Clone, Debug, PartialEq)]
pub struct Constants {
    /// `network/latency-factor`: multiplies a route's latency. A function of the wire size.
    pub latency_factor: StepFunction<f64>,
    /// `network/bandwidth-factor`: multiplies a flow's share of the bandwidth. A function of the wire size.
    pub bandwidth_factor: StepFunction<f64>,
    /// `network/weight-S`, in bytes. Each link adds `weight_s / bandwidth` seconds to a flow's sharing penalty.
    pub weight_s: f64,
    /// `network/TCP-gamma`: the TCP window in bytes, which caps a flow's rate. 0 disables the cap.
    pub tcp_gamma: f64,
    /// `network/crosstraffic`: whether acknowledgements load the reverse route.
    pub cross_traffic: bool,
    /// `smpi/async-small-thresh`: a smaller payload, in bytes, is transferred before its receive is posted.
    pub eager_threshold: u64,
    /// `smpi/send-is-detached-thresh`: the send of a smaller payload, in bytes, returns without waiting.
    pub detached_threshold: u64,
    /// The overheads of hosts that set none as properties.
    pub overheads: Overheads,
    /// The link from a host to itself where the file declares none.
    pub loopback: Link,
    /// `smpi/iprobe`: the time that an unsuccessful probe takes.
    pub probe_seconds: f64,
    /// `smpi/grow-injected-times`: whether each unsuccessful probe lengthens the next one.
    pub probes_back_off: bool,
    pub reduce_seconds_per_byte: f64,
    pub copy_seconds_per_byte: f64,
    /// The bandwidth in bytes per second that all messages within a host share. `None` is unlimited.
    pub memory_bandwidth: Option<f64>,
    pub node: NodeConstants,
    pub library: LibraryCosts,
    /// `coll-tune/model-error`: what calibration found the model to miss on this machine, by the name of a group of
    /// predictions. It affects no simulated time.
    pub model_errors: Arc<BTreeMap<String, PredictionError>>,
}

impl Constants {
    /// Returns the payload sizes above 1 byte, ascending, at which a factor, an overhead or the protocol changes.
    pub fn list_size_breakpoints(&self) -> Vec<u64> {
        let wire_sizes = self.latency_factor.breakpoints().chain(self.bandwidth_factor.breakpoints());
        let Overheads { send, isend, receive } = &self.overheads;
        let payload_sizes = chain!(
            wire_sizes.map(|bytes| bytes.saturating_sub(ENVELOPE_BYTES)),
            [send, isend, receive].into_iter().flat_map(|overhead| overhead.breakpoints()),
            [self.eager_threshold, self.detached_threshold],
        );
        payload_sizes.filter(|&bytes| bytes > 1).sorted().dedup().collect()
    }
}
