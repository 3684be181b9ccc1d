//! Patterns that distribute every rank's block to all ranks in `⌈log_radix p⌉` rounds, for any number of ranks `p`.
//!
//! Run forwards, they are an allgather. Run backwards with every message reversed, they are a reduce-scatter.

use std::ops::Range;

use smallvec::SmallVec;

use super::cyclic::BlockRange;
use crate::algorithms::{
    Comm, Rank,
    sampling::{Exchange, Sample},
};

/// One round of an allgather, as seen by one rank.
pub trait Round {
    /// The blocks that the rank holds at the start of the round.
    fn held_blocks(&self) -> BlockRange;

    /// The number of ranks from which this rank receives.
    fn count_peers(&self) -> u32;

    /// The ranks of `comm` that take part in the round together with this rank, and their number of peers.
    fn describe_exchange(&self, comm: &Comm) -> Exchange;

    /// The destinations among `peers`, each with the number of held blocks, counted from the first, that it is sent.
    fn list_sends(&self, peers: &Sample) -> impl Iterator<Item = (Rank, u32)>;

    /// The sources among `peers`, each with the blocks that it sends to this rank.
    fn list_receives(&self, peers: &Sample) -> impl Iterator<Item = (Rank, BlockRange)>;

    /// The first item of [`Self::list_sends`] for all peers.
    fn get_first_send(&self) -> Option<(Rank, u32)> {
        self.list_sends(&Sample::all(self.count_peers().into())).next()
    }

    /// The blocks of the first message, which is the longest one.
    fn get_longest_send(&self) -> BlockRange {
        BlockRange { first: self.held_blocks().first, count: self.get_first_send().map_or(0, |(_, count)| count) }
    }
}

/// All rounds of one rank. Six of them, which need no allocation, cover 4096 ranks at radix 4.
pub type Rounds<R> = SmallVec<R, 6>;

/// A round of Bruck's algorithm. A rank holds the `distance` blocks from its own on, and receives from the ranks at
/// multiples of that distance.
///
/// Bruck et al., "Efficient Algorithms for All-to-All Communications in Multiport Message-Passing Systems", 1997.
#[derive(Clone, Copy)]
pub struct BruckRound {
    rank: Rank,
    rank_count: u32,
    /// `radix` to the power of the round's index.
    pub distance: u32,
    /// `radix - 1`, or fewer in the last round.
    peer_count: u32,
}

impl BruckRound {
    pub fn list_all(comm: &Comm, radix: u32) -> Rounds<Self> {
        let (rank, rank_count) = (comm.rank(), comm.size());
        let (mut distance, mut rounds) = (1_u32, Rounds::new());
        while distance < rank_count {
            let next_distance = distance.saturating_mul(radix).min(rank_count);
            let peer_count = if radix == 2 { 1 } else { (next_distance - 1) / distance };
            rounds.push(Self { rank, rank_count, distance, peer_count });
            distance = next_distance;
        }
        rounds
    }

    /// The differences in rank between this rank and `peers`.
    pub fn list_offsets(&self, peers: &Sample) -> impl Iterator<Item = u32> {
        peers.iter().map(|index| (index + 1) * self.distance)
    }

    fn get_peer(&self, offset: u32) -> Rank {
        if self.rank + offset >= self.rank_count { self.rank + offset - self.rank_count } else { self.rank + offset }
    }

    /// The number of blocks in the message that travels `offset` ranks. It is smaller at the end of the last round.
    fn count_blocks(&self, offset: u32) -> u32 {
        self.distance.min(self.rank_count - offset)
    }
}

impl Round for BruckRound {
    fn held_blocks(&self) -> BlockRange {
        BlockRange { first: self.rank, count: self.distance }
    }

    fn count_peers(&self) -> u32 {
        self.peer_count
    }

    fn describe_exchange(&self, comm: &Comm) -> Exchange {
        Exchange { members: comm.describe_all_members(), peer_count: self.peer_count, successor_index: 0 }
    }

    fn list_sends(&self, peers: &Sample) -> impl Iterator<Item = (Rank, u32)> {
        self.list_offsets(peers).map(|offset| (self.get_peer(self.rank_count - offset), self.count_blocks(offset)))
    }

    fn list_receives(&self, peers: &Sample) -> impl Iterator<Item = (Rank, BlockRange)> {
        self.list_offsets(peers).map(|offset| {
            let peer = self.get_peer(offset);
            (peer, BlockRange { first: peer, count: self.count_blocks(offset) })
        })
    }
}

/// A round of k-ary recursive exchange. Up to `radix` groups of consecutive ranks merge: each rank receives from the
/// rank with the same local rank in every other group.
///
/// The groups differ in size by at most one, so no rank has to be idle. The last rank of a larger group has no
/// counterpart in a smaller group. A different member of the smaller group serves each such rank, which spreads the
/// extra load.
#[derive(Clone, Copy)]
pub struct ExchangeRound {
    /// The lowest rank of the groups that merge.
    first_rank: Rank,
    pub group_count: u32,
    /// The size of the smaller groups.
    min_group_size: u32,
    /// The number of groups with one more rank. They come first.
    larger_group_count: u32,
    /// The index of this rank's group.
    pub own_group: u32,
    /// This rank's index within its group.
    local_rank: u32,
}

impl ExchangeRound {
    /// Splits the ranks recursively, and returns the merges from the smallest to the largest.
    pub fn list_all(comm: &Comm, radix: u32) -> Rounds<Self> {
        let (mut ranks, mut rounds) = (0..comm.size(), Rounds::new());
        while let size @ 2.. = ranks.len() as u32 {
            let group_count = size.div_ceil(radix.pow((size - 1).ilog(radix)));
            let (min_group_size, larger_group_count) = (size / group_count, size % group_count);
            let index = comm.rank() - ranks.start;
            let is_in_larger_group = index < larger_group_count * (min_group_size + 1);
            let own_group = if is_in_larger_group {
                index / (min_group_size + 1)
            } else {
                (index - larger_group_count) / min_group_size
            };
            let round = Self {
                first_rank: ranks.start,
                group_count,
                min_group_size,
                larger_group_count,
                own_group,
                local_rank: 0,
            };
            ranks = round.get_members(own_group);
            rounds.push(Self { local_rank: comm.rank() - ranks.start, ..round });
        }
        rounds.reverse();
        rounds
    }

    fn get_members(&self, group: u32) -> Range<Rank> {
        let get_first_rank =
            |group: u32| self.first_rank + group * self.min_group_size + group.min(self.larger_group_count);
        get_first_rank(group)..get_first_rank(group + 1)
    }

    /// The groups of `peers`, which start after this rank's own so that not all ranks address the same group first.
    pub fn list_other_groups(&self, peers: &Sample) -> impl Iterator<Item = u32> {
        let groups = peers.iter().map(|index| self.own_group + 1 + index);
        groups.map(|group| if group >= self.group_count { group - self.group_count } else { group })
    }
}

impl Round for ExchangeRound {
    fn held_blocks(&self) -> BlockRange {
        let members = self.get_members(self.own_group);
        BlockRange { first: members.start, count: members.len() as u32 }
    }

    fn count_peers(&self) -> u32 {
        self.group_count - 1
    }

    fn describe_exchange(&self, comm: &Comm) -> Exchange {
        let end_rank = self.get_members(self.group_count).start;
        let members = comm.describe_members(self.first_rank, end_rank - 1, end_rank - self.first_rank);
        Exchange { members, peer_count: self.count_peers(), successor_index: 0 }
    }

    fn list_sends(&self, peers: &Sample) -> impl Iterator<Item = (Rank, u32)> {
        let block_count = self.held_blocks().count;
        let counterparts =
            self.list_other_groups(peers).filter_map(|group| self.get_members(group).nth(self.local_rank as usize));
        let has_extra_ranks = self.own_group >= self.larger_group_count && self.local_rank < self.larger_group_count;
        let extra_ranks = self
            .list_other_groups(peers)
            .take_while(move |_| has_extra_ranks)
            .filter(|group| *group < self.larger_group_count && group % self.min_group_size == self.local_rank)
            .map(|group| self.get_members(group).end - 1);
        counterparts.chain(extra_ranks).map(move |peer| (peer, block_count))
    }

    fn list_receives(&self, peers: &Sample) -> impl Iterator<Item = (Rank, BlockRange)> {
        self.list_other_groups(peers).map(|group| {
            let members = self.get_members(group);
            let count = members.len() as u32;
            let sender_index = if self.local_rank < count { self.local_rank } else { self.own_group % count };
            (members.start + sender_index, BlockRange { first: members.start, count })
        })
    }
}
