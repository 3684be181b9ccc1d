//! The nondeterministic decisions of an MPI library and a machine: which rank runs next, whether a send is buffered,
//! and whether a probe sees a message. They affect only programs that probe or receive from any source.

use std::{collections::VecDeque, hash::BuildHasher};

use fastrand::Rng;
use rustc_hash::FxBuildHasher;

use crate::algorithms::{Job, Rank};

/// The `probes_per_yield` of successive interleavings, from ranks that arrive together to ranks that arrive very late.
const PROBES_PER_YIELD: [usize; 5] = [1, 32, 4, 1, 12];

/// The decisions of one interleaving. Interleaving 0 runs ranks round-robin and buffers no send; the others draw every
/// decision from a seeded generator.
pub struct Scheduler {
    runnable: VecDeque<Rank>,
    rng: Option<Rng>,
    /// The mean number of probes after which a rank yields. The larger it is, the later the other ranks seem to arrive.
    probes_per_yield: usize,
    may_buffer_sends: bool,
}

impl Scheduler {
    pub fn new(interleaving: u32, job: &Job) -> Self {
        let seed = FxBuildHasher.hash_one((interleaving, job.call(), job.root));
        Self {
            runnable: (0..job.nodes.ranks()).collect(),
            rng: (interleaving > 0).then(|| Rng::with_seed(seed)),
            probes_per_yield: PROBES_PER_YIELD[interleaving as usize % PROBES_PER_YIELD.len()],
            may_buffer_sends: interleaving % 2 == 1,
        }
    }

    pub fn push_runnable(&mut self, rank: Rank) {
        self.runnable.push_back(rank);
    }

    pub fn pop_runnable(&mut self) -> Option<Rank> {
        let index = self.draw_below(self.runnable.len().max(1));
        self.runnable.swap_remove_front(index)
    }

    /// Whether the running rank lets the others run before its probe is answered.
    pub fn should_yield(&mut self) -> bool {
        self.draw_below(self.probes_per_yield) == 0
    }

    /// Whether a send completes before it is matched: three times in four, in the interleavings that buffer.
    pub fn should_buffer_send(&mut self) -> bool {
        self.may_buffer_sends && self.draw_below(4) > 0
    }

    /// Whether a probe misses a message that is still in flight: one time in four, in the random interleavings.
    pub fn should_delay_message(&mut self) -> bool {
        self.draw_below(4) == 1
    }

    /// A random number below `bound`, or always 0 in interleaving 0.
    fn draw_below(&mut self, bound: usize) -> usize {
        self.rng.as_mut().map_or(0, |rng| rng.usize(..bound))
    }
}
