//! Algorithms that only the models of Open MPI and MPICH use.

use std::iter;

use super::Family;
use crate::algorithms::{
    Comm, Operands, Rank, Span, Stride,
    sampling::{Exchange, Operation},
};

/// Sparbit allgather. The number of single-block messages doubles in each round while their distance halves, so most
/// data travels a short distance.
///
/// Source: Loch and Koslovski, "Sparbit: a new logarithmic-cost and data locality-aware MPI Allgather algorithm", 2021.
/// Cost: `⌈log2 p⌉ α + (p - 1) bβ`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sparbit;

impl Family for Sparbit {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        op.copy_own_block(comm);
        // The block of the rank that is `offset` ranks below this one.
        let get_block = |offset| op.partition.get_block(op.output, comm.before(offset));
        for distance in (0..=(comm.size() - 1).ilog2()).rev().map(|bit| 1 << bit) {
            let mut transfers = comm.transfers();
            comm.for_each_alike(Operation::Message, (comm.size() - distance).div_ceil(2 * distance), |index| {
                let offset = (2 * index + 1) * distance;
                transfers.send(comm.after(distance), get_block(offset - distance));
                transfers.receive(comm.before(distance), get_block(offset));
            });
            transfers.await;
        }
    }
}

/// K-ary dissemination barrier that sends all `k - 1` messages in the last round too, even those whose distance exceeds
/// the number of ranks and wraps around.
///
/// Source: MPICH's `k_dissemination`. Cost: `⌈log_k p⌉ α`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FullDissemination {
    pub radix: u32,
}

impl Family for FullDissemination {
    async fn run(&self, comm: &Comm<'_>, _: &Operands<'_>) {
        let (radix, size) = (u64::from(self.radix), u64::from(comm.size()));
        for distance in (0..=(size - 1).ilog(radix)).map(|round| radix.pow(round)) {
            let transfers = comm.mark_exchange(self.radix - 1).run_weighted(|peers| {
                let offsets = peers.iter().map(|index| (u64::from(index + 1) * distance % size) as u32);
                let sends = offsets.clone().map(|offset| (comm.after(offset), Span::EMPTY));
                comm.post_round(sends, offsets.map(|offset| (comm.before(offset), Span::EMPTY)))
            });
            transfers.await;
        }
    }
}

/// Which ranks are idle, so that the number of active ranks is a power of the radix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Folding {
    /// The lowest ranks form groups of up to `radix`, and only the last rank of each group is active (`recexch`).
    Lowest,
    /// The highest ranks are idle, and are assigned to the active ranks round-robin (`recursive_multiplying`).
    Highest,
}

/// Recursive multiplying: a barrier or commutative allreduce by k-ary exchange of whole vectors among `q` ranks, where
/// `q` is the largest power of `k` up to `p`. The other ranks first fold their vectors into active ranks.
///
/// All members of a round's group reduce their vectors in the same order, so they get the same bits. MPICH does so too,
/// but then copies the result back to the receive buffer in each round, whereas this model alternates between two
/// buffers.
///
/// Source: MPICH's `recexch` and `recursive_multiplying`. Cost: `log_k q (α + (k - 1)(nβ + nγ))`, plus up to
/// `2α + (k - 1)(2nβ + nγ)` for the fold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecursiveMultiplying {
    pub radix: u32,
    pub folding: Folding,
}

/// The mapping between ranks and the virtual ranks `0..active_count` of a [`RecursiveMultiplying`].
struct RadixFold {
    radix: u32,
    folding: Folding,
    active_count: u32,
    idle_count: u32,
}

impl RadixFold {
    /// The virtual rank of `rank`, or of the rank into which it is folded.
    fn get_virtual_rank(&self, rank: Rank) -> u32 {
        match self.folding {
            Folding::Lowest => (rank / self.radix).max(rank.saturating_sub(self.idle_count)),
            Folding::Highest => rank % self.active_count,
        }
    }

    fn get_active_rank(&self, virtual_rank: u32) -> Rank {
        match self.folding {
            Folding::Lowest => virtual_rank + self.idle_count.min((virtual_rank + 1).saturating_mul(self.radix - 1)),
            Folding::Highest => virtual_rank,
        }
    }

    /// The idle ranks that are folded into the active `rank`; at most `radix - 1`.
    fn list_folded_ranks(&self, rank: Rank) -> impl Iterator<Item = Rank> + Clone + use<> {
        match self.folding {
            Folding::Lowest => (self.get_virtual_rank(rank).saturating_mul(self.radix)..rank).step_by(1),
            Folding::Highest => {
                (rank + self.active_count..self.active_count + self.idle_count).step_by(self.active_count as usize)
            }
        }
    }
}

impl Family for RecursiveMultiplying {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let Self { radix, folding } = *self;
        let round_count = comm.size().ilog(radix);
        let active_count = radix.pow(round_count);
        let fold = RadixFold { radix, folding, active_count, idle_count: comm.size() - active_count };
        let virtual_rank = fold.get_virtual_rank(comm.rank());
        let active_rank = fold.get_active_rank(virtual_rank);
        if active_rank != comm.rank() {
            comm.copy(op.input, op.output);
            comm.send(active_rank, op.output).await;
            return comm.receive(active_rank, op.output).await;
        }
        // In a round, the members of a group differ in one base-`radix` digit of their virtual ranks.
        let distances = (0..round_count).map(|round| radix.pow(round));
        let (get_own_digit, last_digit) = (|distance: u32| virtual_rank / distance % radix, radix - 1);

        // The result of a round accumulates in the last member's vector, so on all other members it moves between the
        // output and slot 0. The parity of these moves tells in which buffer to start in order to end in the output.
        let slots = comm.scratch(u64::from(radix.min(comm.size()) - 1) * op.input.len);
        let get_slot = |index: u32| slots.subspan(u64::from(index) * op.input.len, op.input.len);
        let buffer_change_count = distances.clone().filter(|&distance| get_own_digit(distance) < last_digit).count();
        let (mut partial, mut spare) =
            if buffer_change_count % 2 == 0 { (op.output, get_slot(0)) } else { (get_slot(0), op.output) };
        comm.copy_strided(op.input, partial, Stride::ONCE);

        let folded_ranks = fold.list_folded_ranks(comm.rank());
        let folded_vectors = folded_ranks.clone().zip(iter::once(spare).chain((1..).map(get_slot)));
        comm.post_round(iter::empty(), folded_vectors.clone()).await;
        folded_vectors.for_each(|(_, vector)| comm.reduce(vector, partial));

        for distance in distances {
            let own_digit = get_own_digit(distance);
            let get_member = |digit: u32| fold.get_active_rank(virtual_rank - own_digit * distance + digit * distance);
            // `spare` receives the last member's vector, or the first member's on the last member. Slots 1 and up take
            // the rest.
            let get_vector = |digit: u32| match digit {
                _ if digit == own_digit => partial,
                _ if digit == last_digit || (own_digit == last_digit && digit == 0) => spare,
                _ => get_slot(digit + u32::from(digit < own_digit && own_digit < last_digit)),
            };
            let members = comm.describe_members(get_member(0), get_member(last_digit), radix);
            let exchange = Exchange { members, peer_count: last_digit, successor_index: own_digit };
            let transfers = comm.mark_exchange_among(exchange).run_weighted(|peers| {
                let other_digits = peers.iter().map(|index| index + u32::from(index >= own_digit));
                let sends = other_digits.clone().map(|digit| (get_member(digit), partial));
                comm.post_round(sends, other_digits.map(|digit| (get_member(digit), get_vector(digit))))
            });
            transfers.await;
            comm.for_each_alike(Operation::Local, last_digit, |index| {
                comm.reduce(get_vector(last_digit - 1 - index), get_vector(last_digit));
            });
            if own_digit < last_digit {
                (partial, spare) = (spare, partial);
            }
        }
        comm.post_round(folded_ranks.map(|rank| (rank, partial)), iter::empty()).await;
    }
}
