//! The errors that the verifier reports, and their messages.

use std::fmt;

use itertools::Itertools;

use super::limits::ExceededLimit;
use crate::algorithms::{Rank, Span, Tag};

/// The number of blocked ranks that a deadlock message lists.
const MAX_LISTED_RANKS: usize = 8;

/// Why a program is not proved correct for a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the message of each variant explains its fields")]
pub enum VerificationError {
    #[error("rank {rank} ends with wrong data in {span}: expected {expected}, found {found}")]
    WrongData { rank: Rank, span: Span, expected: String, found: String },

    /// Two ranks of an allreduce reduce the same inputs with a different operand order or association.
    #[error(
        "ranks 0 and {rank} can get different bits in {span}: rank 0 computes {expected} where rank {rank} computes \
         {found} (xN is the input of rank N)"
    )]
    DifferentExpressions { rank: Rank, span: Span, expected: String, found: String },

    #[error("rank {rank} {access} {span} before it has waited for its {owner}")]
    BufferInUse { rank: Rank, access: Access, span: Span, owner: PostedTransfer },

    #[error("rank {rank} {access} {span}, but the buffer has {len} bytes")]
    OutOfBounds { rank: Rank, access: Access, span: Span, len: u64 },

    #[error("rank {rank}'s {send} differs in length from the {receive} that it matches")]
    LengthMismatch { rank: Rank, send: PostedTransfer, receive: PostedTransfer },

    #[error("rank {rank} returns without waiting for its {transfer}")]
    LeakedRequest { rank: Rank, transfer: PostedTransfer },

    #[error("rank {rank}'s {send} is never received")]
    UnmatchedSend { rank: Rank, send: PostedTransfer },

    #[error("rank {rank} can leave the barrier before rank {late_rank} has entered it")]
    EarlyBarrierExit { rank: Rank, late_rank: Rank },

    #[error("deadlock: {}", format_blocked_ranks(.0))]
    Deadlock(Vec<BlockedRank>),

    /// The program violates a precondition of [`Transport`](crate::algorithms::Transport).
    #[error("rank {rank} {description}")]
    TransportMisuse { rank: Rank, description: String },

    /// The run was stopped, so the program is neither proved correct nor incorrect.
    #[error(transparent)]
    LimitExceeded(#[from] ExceededLimit),
}

/// How an operation uses a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Access {
    /// A send, or the source of a copy or reduction.
    #[strum(to_string = "reads")]
    Read,
    /// A receive, or the destination of a copy or reduction.
    #[strum(to_string = "writes")]
    Write,
}

/// The arguments of a send or a receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PostedTransfer {
    /// [`Access::Read`] for a send, [`Access::Write`] for a receive.
    pub access: Access,
    /// The destination of a send, or the source of a receive.
    pub peer: Rank,
    /// The message tag.
    pub tag: Tag,
    /// The bytes that are sent or received.
    pub span: Span,
}

impl fmt::Display for PostedTransfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { access, peer, tag, span } = *self;
        match access {
            Access::Read => write!(f, "send of {span} to rank {peer} (tag {tag})"),
            Access::Write => write!(f, "receive into {span} from rank {peer} (tag {tag})"),
        }
    }
}

/// A rank that cannot proceed in a deadlock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedRank {
    /// The rank.
    pub rank: Rank,
    /// What it waits for.
    pub reason: WaitReason,
}

/// What a blocked rank waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitReason {
    /// The completion of a send or a receive.
    Transfer(PostedTransfer),
    /// A rank list from any source.
    RankListReceive,
    /// The given rank, which has to receive a rank list.
    RankListSend(Rank),
    /// A message that a polling loop never finds.
    Probe {
        /// The source that is probed.
        from: Rank,
        /// The tag that is probed.
        tag: Tag,
    },
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transfer(transfer) => write!(f, "waits for its {transfer}"),
            Self::RankListReceive => write!(f, "waits for a rank list"),
            Self::RankListSend(rank) => write!(f, "waits for rank {rank} to receive a rank list"),
            Self::Probe { from, tag } => write!(f, "keeps probing rank {from} (tag {tag})"),
        }
    }
}

fn format_blocked_ranks(blocked_ranks: &[BlockedRank]) -> String {
    let (listed, omitted) = blocked_ranks.split_at(blocked_ranks.len().min(MAX_LISTED_RANKS));
    let listed = listed.iter().map(|BlockedRank { rank, reason }| format!("rank {rank} {reason}"));
    listed.chain((!omitted.is_empty()).then(|| format!("{} more ranks are blocked", omitted.len()))).join("; ")
}
