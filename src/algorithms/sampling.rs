//! The marks with which an algorithm declares its repetition, so that an estimate can run a sample of it.
//!
//! | Mark | Repetition |
//! |---|---|
//! | `Comm::mark_loop` | Steps that wait for each other: a ring, a pipeline, pairwise rounds |
//! | `Comm::mark_exchange` | Transfers with many peers that are posted together and waited for together |
//! | `Comm::for_each_alike` | Equal messages to one peer that are posted together, or equal local operations |
//!
//! A mark states what the code does and never what it costs. Under a transport without a [`Sampler`] the marked code
//! runs once and in full. Unmarked code always runs in full.

use std::{future::poll_fn, rc::Rc, task::Poll};

use super::{Comm, Rank};

/// Shorter repetitions are never sampled, so their marks do not call the transport.
const MIN_SAMPLED_COUNT: u32 = 4;

/// The ranks that run a marked loop or exchange together. All of them must reach the mark.
///
/// No two communicators of a job have the same first world rank, last world rank and size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Members {
    pub first: Rank,
    pub last: Rank,
    pub count: u32,
}

/// How the iterations of a loop relate to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopKind {
    /// Every step moves data over the same edges. A sample is the first steps.
    Ring,
    /// Every iteration moves one segment through a tree, with up to `window` segments in flight on each edge. A sample
    /// is a shorter vector. A body with a window must use `Sample::scale_window`.
    Pipeline { window: u32 },
    /// Every round has other peers, and about `width` messages per rank. A sample is spread over all rounds.
    Rounds { width: u32 },
    /// Rounds of one message per rank, of which `size` are in flight. The body must use `Sample::scale_window`.
    Window { size: u32 },
    /// Every iteration is the same loop of `width` steps.
    Phases { width: u32 },
    /// The single iteration is a collective within one node. Nodes with the same `signature` run the same collective.
    NodeStage { signature: u64 },
}

/// A loop of `count` iterations, which all `members` mark with the same values.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub kind: LoopKind,
    pub count: u64,
    pub members: Members,
}

/// Transfers of every member with `peer_count` peers, which the algorithm indexes in the order of its sends.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    pub members: Members,
    pub peer_count: u32,
    /// The index of the peer that follows this rank: 0 if each rank starts with its successor, and the rank's own
    /// index if all ranks send in ascending order.
    pub successor_index: u32,
}

/// What `Comm::for_each_alike` repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A send to one peer, a receive from one peer, or both. The peers must mark the same count.
    Message,
    /// A send to and a receive from the member of a group with the iteration's index, unless that is `own_index`.
    GroupMessage { own_index: u32 },
    /// A copy or a reduction.
    Local,
}

/// The indices of a repetition that are to be run, in ascending order.
#[derive(Clone, Debug)]
pub struct Sample {
    len: u32,
    /// The number of iterations that are left out.
    skipped_count: u64,
    /// `None` for the first `len` indices.
    indices: Option<Rc<[u32]>>,
    /// The number of consecutive iterations that each one represents. It is 1 unless the loop has a window.
    round_weight: u32,
}

impl Sample {
    /// All of `count` iterations. Only pipelines, which do not iterate over their sample, can exceed `u32::MAX`.
    pub const fn all(count: u64) -> Self {
        Self { len: count as u32, skipped_count: 0, indices: None, round_weight: 1 }
    }

    /// The first `len` of `count` iterations, each of which represents `round_weight` consecutive ones.
    pub const fn prefix(len: u32, count: u64, round_weight: u32) -> Self {
        Self { len, skipped_count: count - len as u64, indices: None, round_weight }
    }

    /// The iterations `indices` of `count`, each of which represents `round_weight` consecutive ones.
    pub fn from_indices(indices: Rc<[u32]>, count: u64, round_weight: u32) -> Self {
        let len = indices.len() as u32;
        Self { len, skipped_count: count - u64::from(len), indices: Some(indices), round_weight }
    }

    pub const fn count_sampled(&self) -> u32 {
        self.len
    }

    /// The number of consecutive rounds that each sampled one represents.
    pub const fn get_round_weight(&self) -> u32 {
        self.round_weight
    }

    pub const fn count_skipped(&self) -> u64 {
        self.skipped_count
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u32> + Clone + '_ {
        let indices = self.indices.as_deref().unwrap_or(&[]);
        (0..self.len).map(move |position| indices.get(position as usize).copied().unwrap_or(position))
    }

    /// Shortens the steps of a [`LoopKind::Ring`] to this sample.
    #[inline]
    pub(super) fn truncate<I: Iterator>(&self, steps: I) -> std::iter::Take<I> {
        steps.take(if self.skipped_count == 0 { usize::MAX } else { self.len as usize })
    }

    /// The number of sampled rounds that must be in flight to represent a window of `size` rounds.
    pub(super) const fn scale_window(&self, size: u32) -> u32 {
        size.div_ceil(self.round_weight)
    }
}

/// The part of a transport that decides which repetitions run. Like the transport, it acts for the running rank.
pub trait Sampler {
    /// Whether `marked_loop` is run in sampled passes.
    fn is_sampled(&self, marked_loop: &Loop) -> bool;

    /// Ends the rank's previous pass through a sampled loop, unless `is_entering`. Returns the iterations of the next
    /// pass, or `None` once the rank's clock has been advanced to the end of the whole loop.
    fn poll_pass(&self, marked_loop: &Loop, is_entering: bool) -> Poll<Option<Sample>>;

    /// Returns the peers that represent `exchange`, or `None` if its transfers are to be run like any others.
    fn sample_exchange(&self, exchange: &Exchange) -> Option<Sample>;

    /// Until [`Self::end_exchange`], each operation is part of the exchange of `members` and counts `weight` times.
    fn begin_exchange(&self, members: Members, weight: f64);

    fn end_exchange(&self);

    /// Calls `body` for some or all of the indices `0..count`, and weights its operations accordingly.
    fn run_alike(&self, operation: Operation, count: u32, body: &mut dyn FnMut(u32));
}

/// A marked loop. The algorithm runs its body once for each pass, and each pass must complete its own transfers.
pub(super) struct Passes<'a> {
    marked_loop: Loop,
    /// `None` if the loop has a single pass over all iterations.
    sampler: Option<&'a dyn Sampler>,
    is_entering: bool,
}

impl Passes<'_> {
    pub const fn is_sampled(&self) -> bool {
        self.sampler.is_some()
    }

    /// Returns the iterations of the next pass, or `None` after the last.
    #[inline]
    pub fn next_pass(&mut self) -> impl Future<Output = Option<Sample>> {
        poll_fn(|_| {
            let sample = match self.sampler {
                Some(sampler) => std::task::ready!(sampler.poll_pass(&self.marked_loop, self.is_entering)),
                None => self.is_entering.then(|| Sample::all(self.marked_loop.count)),
            };
            self.is_entering = false;
            Poll::Ready(sample)
        })
    }
}

/// The peers of a marked exchange.
pub(super) struct Peers<'a> {
    pub sample: Sample,
    members: Members,
    /// `None` if the transfers are run like any others.
    sampler: Option<&'a dyn Sampler>,
}

impl Peers<'_> {
    /// Runs `body`, which posts the transfers with the peers of the sample, or does local work for each of them. Every
    /// member must post at least one transfer, and wait for them all at once.
    #[inline]
    pub fn run_weighted<T>(&self, body: impl FnOnce(&Sample) -> T) -> T {
        if let Some(sampler) = self.sampler {
            let Sample { len, skipped_count, .. } = self.sample;
            sampler.begin_exchange(self.members, 1.0 + skipped_count as f64 / f64::from(len));
        }
        let result = body(&self.sample);
        if let Some(sampler) = self.sampler {
            sampler.end_exchange();
        }
        result
    }
}

impl<'a> Comm<'a> {
    /// The `count` ranks of this communicator that start with `first` and end with `last`.
    #[inline]
    pub(super) fn describe_members(&self, first: Rank, last: Rank, count: u32) -> Members {
        Members { first: self.get_world_rank(first), last: self.get_world_rank(last), count }
    }

    #[inline]
    pub(super) fn describe_all_members(&self) -> Members {
        self.describe_members(0, self.size() - 1, self.size())
    }

    /// Marks a loop of `count` iterations that all ranks of this communicator run.
    #[inline]
    pub(super) fn mark_loop(&self, kind: LoopKind, count: impl Into<u64>) -> Passes<'a> {
        self.mark_loop_among(self.describe_all_members(), kind, count.into())
    }

    #[inline]
    pub(super) fn mark_loop_among(&self, members: Members, kind: LoopKind, count: u64) -> Passes<'a> {
        let marked_loop = Loop { kind, count, members };
        let sampler = self.transport.get_sampler().filter(|sampler| sampler.is_sampled(&marked_loop));
        Passes { marked_loop, sampler, is_entering: true }
    }

    /// Marks an exchange of all ranks of this communicator, in which each starts with the peer that follows it.
    #[inline]
    pub(super) fn mark_exchange(&self, peer_count: u32) -> Peers<'a> {
        self.mark_exchange_among(Exchange { members: self.describe_all_members(), peer_count, successor_index: 0 })
    }

    #[inline]
    pub(super) fn mark_exchange_among(&self, exchange: Exchange) -> Peers<'a> {
        let Exchange { members, peer_count, .. } = exchange;
        if let Some(sampler) = self.get_sampler_for(peer_count)
            && let Some(sample) = sampler.sample_exchange(&exchange)
        {
            return Peers { sample, members, sampler: Some(sampler) };
        }
        Peers { sample: Sample::all(peer_count.into()), members, sampler: None }
    }

    /// Calls `body` for the indices `0..count`. The calls must do about equally much, and must not wait.
    #[inline]
    pub(super) fn for_each_alike(&self, operation: Operation, count: u32, mut body: impl FnMut(u32)) {
        match self.get_sampler_for(count) {
            Some(sampler) => sampler.run_alike(operation, count, &mut body),
            None => (0..count).for_each(body),
        }
    }

    #[inline]
    fn get_sampler_for(&self, count: u32) -> Option<&'a dyn Sampler> {
        if count < MIN_SAMPLED_COUNT { None } else { self.transport.get_sampler() }
    }
}
