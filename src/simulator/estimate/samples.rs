//! Which repetitions are sampled, and by which iterations. Nothing here depends on earlier runs or on random state.
//!
//! The sample sizes trade error against cost. They were chosen on random cells of the sample platforms, and the
//! benchmarks `estimate-error` and `estimate-cost` measure the result.

use smallvec::SmallVec;

use crate::algorithms::sampling::{Exchange, Loop, LoopKind, Operation, Sample};

/// The fractional part of the golden ratio. Its multiples are evenly spread modulo 1, and have no period that could
/// coincide with that of a topology.
const GOLDEN_FRACTION: f64 = 0.618_033_988_749_895;

/// A loop with fewer messages on all ranks together is simulated in full, which takes a few milliseconds.
const MIN_LOOP_MESSAGES: u32 = 8192;

/// The iterations in the first pass through a ring or a pipeline. A pipeline rounds them up to whole windows.
const FIRST_PREFIX_LENGTH: u32 = 4;
/// Passes double up to this length on any number of ranks.
const MIN_PREFIX_LIMIT: u32 = 16;
/// They double further while they have at most this many messages on all ranks together.
const MAX_PREFIX_MESSAGES: u32 = 1 << 16;
/// A pipeline with a larger window is sampled like one without a window. That bounds the length of its passes.
const MAX_PIPELINE_WINDOW: u32 = 64;
/// On this many ranks, each message of a pipeline with a wide window represents several segments.
const MIN_WEIGHTED_PIPELINE_RANKS: u32 = 2048;
/// The window of such messages. A smaller one hides too little of a reduction's arithmetic.
const WEIGHTED_WINDOW: u32 = 8;

/// The messages per rank in a sample of rounds.
const ROUND_MESSAGES: u32 = 32;
/// A sample of rounds on few ranks is longer, and has this many messages on all ranks together.
const ROUND_MESSAGES_PER_JOB: u32 = 1 << 14;
/// The fewest rounds in a sample, since rounds differ in their distances.
const MIN_ROUNDS: u32 = 6;

/// A larger sliding window is represented by this many weighted rounds, which bounds the flows per rank.
const MAX_SLIDING_WINDOW: u32 = 8;
/// A sample covers at least this many sliding windows.
const MIN_SLIDING_WINDOWS: u32 = 6;

/// The steps per rank in a sample of phases.
const PHASE_STEPS: u32 = 16;

/// One node represents others only in a job with this many ranks. A smaller one is cheap to simulate in full.
const MIN_NODE_STAGE_RANKS: u32 = 128;
/// The job must also have ranks for this many such nodes.
const MIN_NODE_STAGE_NODES: u32 = 4;

/// An exchange with fewer peers is narrow: the solver is fast on it, and link queues are least accurate.
const MIN_WIDE_PEERS: u32 = 12;
/// A wide exchange with fewer messages on all ranks together is simulated in full.
const MIN_WIDE_MESSAGES: u32 = 2048;
/// The same for a narrow exchange. It bounds the flows in flight, at about 800 bytes each.
const MIN_NARROW_MESSAGES: u32 = 1 << 16;
/// A sample of peers has at least this many messages per rank.
const PEERS_PER_RANK: u32 = 8;
/// It also has at least this many per node.
const PEERS_PER_NODE: u32 = 32;
/// It also has at least this many on all ranks together.
const PEERS_PER_JOB: u32 = 4096;

/// Fewer alike messages are all sent, since their sample has three.
const MIN_ALIKE_MESSAGES: u32 = 5;
/// Fewer alike local operations all run, since each costs only a few nanoseconds.
const MIN_ALIKE_LOCAL_OPERATIONS: u32 = 33;
/// Alike operations all run if all ranks together have fewer.
const MIN_ALIKE_TOTAL: u32 = 256;
/// The fraction of the receive overheads of alike messages that overlaps with their transfer. Messages that share a
/// saturated link end closer together than they started. If sending and receiving cost the same, that leaves
/// `1 - ln 2` of the overheads after the last arrival.
const OVERLAPPED_RECEIVE_FRACTION: f64 = std::f64::consts::LN_2;

/// The passes through a loop.
#[derive(Clone, Copy)]
pub(super) enum LoopPlan {
    /// Prefixes of the iterations, each twice as long as the one before. There are at least three.
    Doubling { first_length: u32, max_length: u32 },
    /// Prefixes of two and of three windows, where doubling would cost too much. One window alone is not in a steady
    /// state. Each message represents `round_weight` segments.
    Windows { window: u32, round_weight: u32 },
    /// One sample of `length` iterations, each representing `round_weight` consecutive ones.
    Spread { length: u32, round_weight: u32 },
    /// One node runs the collective for all nodes that are alike.
    NodeStage,
}

impl LoopPlan {
    /// Returns `None` if the whole loop, in a job of `rank_count` ranks, is about as cheap as a sample.
    pub fn new(marked_loop: &Loop, rank_count: u32) -> Option<Self> {
        let Loop { kind, count, members } = *marked_loop;
        // Rings and rounds may run in all lanes at once. A pipeline has no concurrent ones, apart from node stages.
        let busy_rank_count = if let LoopKind::Pipeline { .. } = kind { members.count } else { rank_count };
        let round_messages = ROUND_MESSAGES.max(ROUND_MESSAGES_PER_JOB / rank_count);
        let (plan, width) = match kind {
            LoopKind::Ring => (Self::new_prefixes(count, 1, busy_rank_count), 1),
            LoopKind::Pipeline { window } => (Self::new_prefixes(count, window, busy_rank_count), 1),
            LoopKind::Rounds { width } => {
                (Self::Spread { length: (round_messages / width).max(MIN_ROUNDS), round_weight: 1 }, width)
            }
            LoopKind::Window { size } => {
                let round_weight = size.div_ceil(MAX_SLIDING_WINDOW);
                let length = round_messages.max(MIN_SLIDING_WINDOWS * size.div_ceil(round_weight));
                (Self::Spread { length: length.min(count as u32 / round_weight).max(1), round_weight }, 1)
            }
            LoopKind::Phases { width } => {
                (Self::Spread { length: PHASE_STEPS.div_ceil(width), round_weight: 1 }, width)
            }
            LoopKind::NodeStage { .. } => {
                let min_rank_count = MIN_NODE_STAGE_RANKS.max(MIN_NODE_STAGE_NODES * members.count);
                return (members.count > 1 && rank_count >= min_rank_count).then_some(Self::NodeStage);
            }
        };
        let min_count = match plan {
            Self::Doubling { first_length, .. } => 8 * first_length,
            Self::Windows { window, round_weight } => 6 * window / round_weight,
            Self::Spread { length, .. } => length + length / 2,
            Self::NodeStage => 0,
        };
        let message_count = count.saturating_mul(u64::from(width) * u64::from(busy_rank_count));
        (count > min_count.into() && message_count >= MIN_LOOP_MESSAGES.into()).then_some(plan)
    }

    /// Plans the prefixes of `count` iterations, of which `window` are in flight on each of `rank_count` ranks.
    fn new_prefixes(count: u64, window: u32, rank_count: u32) -> Self {
        let window = FIRST_PREFIX_LENGTH.next_multiple_of(if window > MAX_PIPELINE_WINDOW { 1 } else { window });
        let max_length = MIN_PREFIX_LIMIT.max(MAX_PREFIX_MESSAGES / rank_count);
        if 4 * window <= max_length {
            return Self::Doubling { first_length: window, max_length };
        }
        let is_weighted = rank_count >= MIN_WEIGHTED_PIPELINE_RANKS && window.is_multiple_of(WEIGHTED_WINDOW);
        let round_weight = if is_weighted { window / WEIGHTED_WINDOW } else { 1 };
        if count > u64::from(3 * window) {
            Self::Windows { window, round_weight }
        } else {
            // The whole vector is shorter than the prefixes, so it is the only pass.
            Self::Spread { length: (count as u32).div_ceil(round_weight), round_weight }
        }
    }

    /// Returns the iterations of pass `pass_index` through a loop of `count` iterations, if there is such a pass.
    pub fn build_sample(self, count: u64, pass_index: usize) -> Option<Sample> {
        match self {
            Self::Doubling { first_length, max_length } => {
                let length = first_length << pass_index;
                // All passes together stay shorter than the loop.
                (length <= max_length && 2 * u64::from(length) <= count).then(|| Sample::prefix(length, count, 1))
            }
            Self::Windows { window, round_weight } if pass_index < 2 => {
                Some(Sample::prefix((2 + pass_index as u32) * window / round_weight, count, round_weight))
            }
            Self::Spread { length, round_weight } if pass_index == 0 => {
                Some(Sample::from_indices(spread_indices(length, count as u32, 0.5).collect(), count, round_weight))
            }
            Self::Windows { .. } | Self::Spread { .. } | Self::NodeStage => None,
        }
    }
}

/// Returns element `index` of a sequence that starts at `first` and is evenly spread from 0 to 1.
pub(super) fn spread_fraction(first: f64, index: u32) -> f64 {
    (first + f64::from(index) * GOLDEN_FRACTION).fract()
}

/// Divides `0..count` into `len` equal strata, and returns one index of each. `phase`, from 0 to 1, is the relative
/// position in the first stratum.
fn spread_indices(len: u32, count: u32, phase: f64) -> impl Iterator<Item = u32> {
    (0..len).map(move |stratum| {
        let [start, end] =
            [stratum, stratum + 1].map(|bound| (u64::from(bound) * u64::from(count) / u64::from(len)) as u32);
        start + (spread_fraction(phase, stratum) * f64::from(end - start)) as u32
    })
}

/// Chooses the peers of exchanges. Ranks with the same local rank use the same distances, so every node sends and
/// receives equally much, and the ranks of one node together cover many distances.
pub(super) struct PeerSampler {
    rank_count: u32,
    ranks_per_node: u32,
}

impl PeerSampler {
    pub const fn new(rank_count: u32, ranks_per_node: u32) -> Self {
        Self { rank_count, ranks_per_node }
    }

    /// Returns the peers of the rank with `local_rank`, or `None` if simulating the exchange is about as cheap.
    pub fn sample_peers(&self, exchange: &Exchange, local_rank: u32) -> Option<Sample> {
        let Exchange { peer_count, successor_index, .. } = *exchange;
        let message_count = u64::from(peer_count) * u64::from(self.rank_count);
        let min_message_count = if peer_count < MIN_WIDE_PEERS { MIN_NARROW_MESSAGES } else { MIN_WIDE_MESSAGES };
        if message_count < min_message_count.into() {
            return None;
        }
        let len = (PEERS_PER_NODE / self.ranks_per_node).max(PEERS_PER_RANK).max(PEERS_PER_JOB / self.rank_count);
        if peer_count <= len + len / 2 {
            return Some(Sample::all(peer_count.into()));
        }
        let phase = (f64::from(local_rank) + 0.5) / f64::from(self.ranks_per_node);
        let mut indices: SmallVec<u32, 64> =
            spread_indices(len, peer_count, phase).map(|distance| (distance + successor_index) % peer_count).collect();
        indices.sort_unstable();
        Some(Sample::from_indices(indices[..].into(), peer_count.into(), 1))
    }
}

/// One call of the body of [`Sampler::run_alike`](crate::algorithms::sampling::Sampler::run_alike).
#[derive(Clone, Copy)]
pub(super) struct WeightedIndex {
    pub index: u32,
    /// The number of calls that it represents.
    pub weight: u32,
    /// The number of receive overheads that its message costs.
    pub receive_weight: f64,
}

/// Returns the calls that represent `count` alike operations, or `None` if running all is about as cheap.
pub(super) fn sample_alike(operation: Operation, count: u32, rank_count: u32) -> Option<SmallVec<WeightedIndex, 3>> {
    let weigh = |index, weight: u32| WeightedIndex { index, weight, receive_weight: weight.into() };
    let min_count = if operation == Operation::Local { MIN_ALIKE_LOCAL_OPERATIONS } else { MIN_ALIKE_MESSAGES };
    if count < min_count || u64::from(count) * u64::from(rank_count) < MIN_ALIKE_TOTAL.into() {
        return None;
    }
    Some(match operation {
        Operation::Local | Operation::Message => {
            let mut calls: SmallVec<_, 3> =
                SmallVec::from([weigh(0, 1), weigh(count / 2, count - 2), weigh(count - 1, 1)]);
            let overlapped = OVERLAPPED_RECEIVE_FRACTION * f64::from(count - 2);
            calls[0].receive_weight += overlapped;
            calls[1].receive_weight -= overlapped;
            calls
        }
        Operation::GroupMessage { own_index } => {
            let (previous, next) = ((own_index + count - 1) % count, (own_index + 1) % count);
            let mut calls: SmallVec<_, 3> =
                SmallVec::from([weigh(previous, (count - 1) / 2), weigh(own_index, 1), weigh(next, count / 2)]);
            calls.sort_unstable_by_key(|call| call.index);
            calls
        }
    })
}
