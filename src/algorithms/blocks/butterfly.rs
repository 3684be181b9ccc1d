//! The butterfly pattern: `log2 q` pairwise steps among `q` ranks, where `q` is a power of two.
//!
//! On `p` ranks, `q` is the largest power of two up to `p`. The lowest `2 (p - q)` ranks form pairs, and one rank of
//! each pair *folds* its vector into the other and stays idle. The `q` *active* ranks are numbered in order by *virtual
//! ranks*. With 6 ranks and [`Fold::OddStays`]:
//!
//! ```text
//! rank          0 -> 1    2 -> 3    4    5
//! virtual rank       0         1    2    3
//! ```

use std::ops::Range;

use super::{partial::PartialResult, partition::BlockPartition};
use crate::algorithms::{Comm, Rank, Span};

/// The number of an active rank within the butterfly, from 0 to `q - 1`.
pub type VirtualRank = u32;

/// How a pair of ranks is folded into one active rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// The even rank sends its vector to the odd rank.
    OddStays,
    /// The odd rank sends its vector to the even rank.
    EvenStays,
    /// Each rank reduces one half, and the odd rank then sends its half to the even rank.
    Halves,
}

/// Which virtual ranks are partners in each step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pairing {
    /// Distances 1, 2, 4, ..., which keeps contributions in rank order.
    Near,
    /// Distances `q/2`, `q/4`, ..., 1.
    Far,
    /// Distances 1, -1, 3, -5, 11, ..., negated on odd ranks. They are a third shorter on a ring or torus.
    /// De Sensi et al., "Swing: Short-cutting Rings for Higher Bandwidth Allreduce", NSDI 2024.
    Swing,
}

/// The division of a vector into one part per active rank.
#[derive(Clone, Copy)]
pub enum Parts<'c> {
    /// One block of the partition per active rank.
    PerActiveRank(BlockPartition<'c>),
    /// Repeated halving, in which the lower half is rounded down to whole elements.
    Halves { element_count: u64, element_size: u64 },
    /// One block of the partition per rank, so that the part of a folded pair has two blocks.
    PerRank(&'c BlockPartition<'c>),
}

/// One step of recursive halving: `peer` becomes responsible for the bytes `sent`, and this rank for the bytes `kept`.
pub struct HalvingStep {
    pub peer: Rank,
    pub kept: Range<u64>,
    pub sent: Range<u64>,
}

/// The mapping between the ranks of a communicator and the steps of a butterfly.
#[derive(Clone, Copy)]
pub struct Butterfly {
    fold: Fold,
    pairing: Pairing,
    /// `log2 q`.
    pub step_count: u32,
    /// `p - q`.
    folded_pair_count: u32,
    /// The rank with virtual rank 0. A reduce replaces it with the root if that is idle.
    pub first_rank: Rank,
}

impl Butterfly {
    pub fn new(comm: &Comm, fold: Fold, pairing: Pairing) -> Self {
        let step_count = comm.size().ilog2();
        let folded_pair_count = comm.size() - (1 << step_count);
        let first_rank = u32::from(folded_pair_count > 0 && fold == Fold::OddStays);
        Self { fold, pairing, step_count, folded_pair_count, first_rank }
    }

    const fn active_count(&self) -> u32 {
        1 << self.step_count
    }

    pub fn to_rank(self, virtual_rank: VirtualRank) -> Rank {
        match virtual_rank {
            0 => self.first_rank,
            _ if virtual_rank < self.folded_pair_count => 2 * virtual_rank + u32::from(self.fold == Fold::OddStays),
            _ => virtual_rank + self.folded_pair_count,
        }
    }

    /// The virtual rank of `rank`, or of the rank into which it is folded.
    pub const fn to_virtual_rank(self, rank: Rank) -> VirtualRank {
        match rank {
            _ if rank == self.first_rank => 0,
            _ if rank < 2 * self.folded_pair_count => rank / 2,
            _ => rank - self.folded_pair_count,
        }
    }

    pub fn is_active(&self, rank: Rank) -> bool {
        self.to_rank(self.to_virtual_rank(rank)) == rank
    }

    /// The other rank of the folded pair that `rank` belongs to, if any.
    pub fn get_fold_partner(&self, rank: Rank) -> Option<Rank> {
        (rank < 2 * self.folded_pair_count).then_some(rank ^ 1)
    }

    pub fn get_step_partner(&self, virtual_rank: VirtualRank, step: u32) -> VirtualRank {
        match self.pairing {
            Pairing::Near => virtual_rank ^ (1 << step),
            Pairing::Far => virtual_rank ^ (self.active_count() >> (step + 1)),
            Pairing::Swing => get_swing_partner(virtual_rank, step) & (self.active_count() - 1),
        }
    }

    /// The index of the part that `virtual_rank` holds after the last halving step.
    pub fn get_final_part(&self, virtual_rank: VirtualRank) -> u32 {
        match self.pairing {
            Pairing::Near => reverse_low_bits(virtual_rank, self.step_count),
            Pairing::Far => virtual_rank,
            Pairing::Swing => (0..self.step_count).fold(0, |part, step| {
                let partner = self.get_step_partner(virtual_rank, step);
                let keeps_upper_half = self.get_swing_group(virtual_rank, step) > self.get_swing_group(partner, step);
                2 * part + u32::from(keeps_upper_half)
            }),
        }
    }

    /// An id shared by exactly those virtual ranks that the steps after `step` connect.
    fn get_swing_group(&self, virtual_rank: VirtualRank, step: u32) -> u32 {
        let is_representative = step + 1 == self.step_count || virtual_rank.is_multiple_of(2);
        let representative = if is_representative { virtual_rank } else { get_swing_partner(virtual_rank, step + 1) };
        representative & ((4 << step) - 1)
    }

    /// The byte offset of part `index`, or the size of the vector for the index `q`.
    fn get_part_offset(&self, parts: &Parts, index: u32) -> u64 {
        match *parts {
            Parts::PerActiveRank(partition) => partition.get_offset(index),
            Parts::PerRank(partition) => partition.get_offset(index + index.min(self.folded_pair_count)),
            Parts::Halves { element_count, element_size } if index == self.active_count() => {
                element_count * element_size
            }
            Parts::Halves { element_count, element_size } => {
                let (mut start, mut len) = (0, element_count);
                for bit in (0..self.step_count).rev() {
                    (start, len) =
                        if (index >> bit) & 1 == 0 { (start, len / 2) } else { (start + len / 2, len - len / 2) };
                }
                start * element_size
            }
        }
    }

    /// The byte range of `count` parts from part `first` on.
    fn get_part_range(&self, parts: &Parts, first: u32, count: u32) -> Range<u64> {
        self.get_part_offset(parts, first)..self.get_part_offset(parts, first + count)
    }

    /// The halving steps of the active `rank`, the one with the most data first.
    pub fn list_halving_steps<'s>(
        &'s self,
        rank: Rank,
        parts: &'s Parts,
    ) -> impl DoubleEndedIterator<Item = HalvingStep> + 's {
        let virtual_rank = self.to_virtual_rank(rank);
        let final_part = self.get_final_part(virtual_rank);
        (0..self.step_count).map(move |step| {
            let part_count = self.active_count() >> (step + 1);
            let first_kept = final_part & !(part_count - 1);
            HalvingStep {
                peer: self.to_rank(self.get_step_partner(virtual_rank, step)),
                kept: self.get_part_range(parts, first_kept, part_count),
                sent: self.get_part_range(parts, first_kept ^ part_count, part_count),
            }
        })
    }

    /// The byte range that the active `rank` holds after the last halving step.
    pub fn get_final_range(&self, rank: Rank, parts: &Parts) -> Range<u64> {
        self.get_part_range(parts, self.get_final_part(self.to_virtual_rank(rank)), 1)
    }

    /// Reduces the vectors of each folded pair on its active rank.
    pub async fn fold_vectors(&self, comm: &Comm<'_>, partial: &mut PartialResult) {
        let Some(partner) = self.get_fold_partner(comm.rank()) else { return };
        let (vector, element_size) = (partial.full_range(), comm.element_size());
        let middle = vector.end / element_size / 2 * element_size;
        match (self.fold, self.is_active(comm.rank())) {
            (Fold::Halves, true) => {
                partial.exchange_and_reduce(comm, partner, middle..vector.end, 0..middle).await;
                comm.receive(partner, partial.get_value(middle..vector.end)).await;
            }
            (Fold::Halves, false) => {
                partial.exchange_and_reduce(comm, partner, 0..middle, middle..vector.end).await;
                comm.send(partner, partial.get_value(middle..vector.end)).await;
            }
            (_, true) => {
                comm.receive(partner, partial.get_receive_buffer(comm, vector.clone())).await;
                partial.reduce_received(comm, partner, vector);
            }
            (_, false) => comm.send(partner, partial.get_value(vector)).await,
        }
    }

    /// Sends `result` from the active rank of each folded pair to its idle rank.
    pub async fn unfold_result(&self, comm: &Comm<'_>, result: Span) {
        if let Some(partner) = self.get_fold_partner(comm.rank()) {
            if self.is_active(comm.rank()) { comm.send(partner, result) } else { comm.receive(partner, result) }.await;
        }
    }

    /// Reduce-scatter by recursive halving among the active ranks. Each ends with its final range fully reduced.
    pub async fn reduce_scatter(&self, comm: &Comm<'_>, parts: &Parts<'_>, partial: &mut PartialResult) {
        for HalvingStep { peer, kept, sent } in self.list_halving_steps(comm.rank(), parts) {
            partial.exchange_and_reduce(comm, peer, sent, kept).await;
        }
    }

    /// Allgather by recursive doubling among the active ranks: the halving steps in reverse.
    pub async fn allgather(&self, comm: &Comm<'_>, parts: &Parts<'_>, data: Span) {
        for HalvingStep { peer, kept, sent } in self.list_halving_steps(comm.rank(), parts).rev() {
            comm.swap(peer, data.slice(kept), data.slice(sent)).await;
        }
    }
}

/// The partner in `step` of the Swing pairing, before reduction modulo `q`.
fn get_swing_partner(virtual_rank: VirtualRank, step: u32) -> u32 {
    let distance = ((1 - (-2_i64).pow(step + 1)) / 3) as i32;
    virtual_rank.wrapping_add_signed(if virtual_rank.is_multiple_of(2) { distance } else { -distance })
}

fn reverse_low_bits(value: u32, bit_count: u32) -> u32 {
    value.reverse_bits().checked_shr(u32::BITS - bit_count).unwrap_or(0)
}
