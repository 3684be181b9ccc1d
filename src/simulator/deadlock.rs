//! The error of a run in which ranks are blocked and no event is pending.

use std::fmt;

use super::matching::{Message, Side};
use crate::algorithms::Rank;

/// The error message lists at most this many ranks.
const MAX_LISTED_RANKS: usize = 8;

/// A rank, and one of the requests that it is blocked on.
#[derive(Debug)]
struct BlockedRank {
    rank: Rank,
    side: Side,
    peer: Rank,
}

/// A deadlock. Its message says which rank waits for which.
#[derive(Debug, thiserror::Error)]
pub struct Deadlock {
    /// Sorted by rank.
    blocked_ranks: Vec<BlockedRank>,
}

impl Deadlock {
    /// Finds the blocked ranks from the messages of the run.
    pub(super) fn from_messages(messages: &[Message]) -> Self {
        let mut blocked_ranks = Vec::new();
        for &Message { sender, receiver, state, .. } in messages.iter().filter(|message| !message.state.has_arrived) {
            for (rank, side, peer) in [(sender, Side::Send, receiver), (receiver, Side::Receive, sender)] {
                if state.is_awaited[side as usize] {
                    blocked_ranks.push(BlockedRank { rank, side, peer });
                }
            }
        }
        blocked_ranks.sort_by_key(|blocked| blocked.rank);
        blocked_ranks.dedup_by_key(|blocked| blocked.rank);
        Self { blocked_ranks }
    }
}

impl fmt::Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("deadlock: ")?;
        for (index, BlockedRank { rank, side, peer }) in self.blocked_ranks.iter().take(MAX_LISTED_RANKS).enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            let operation = if *side == Side::Send { "send to" } else { "receive from" };
            write!(f, "{separator}rank {rank} waits to {operation} rank {peer}")?;
        }
        match self.blocked_ranks.len().saturating_sub(MAX_LISTED_RANKS) {
            0 => Ok(()),
            unlisted_count => write!(f, ", and {unlisted_count} more ranks wait"),
        }
    }
}
