//! Symbolic data: the origin of a range of bytes, in place of their values.

use super::expression::{ExpressionId, InvalidReductionId};
use crate::algorithms::Rank;

/// What a contiguous range of a buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Scratch memory that has not been written.
    Uninitialized,
    /// What the output buffer held before the call.
    Unmodified,
    /// The value of `expression`, applied to the ranks' inputs from byte `offset` on.
    Data { expression: ExpressionId, offset: u64 },
    /// The result of reducing operands that do not belong together. It is harmless as padding, and an error only if it
    /// reaches an output.
    Invalid(InvalidReductionId),
}

impl Content {
    /// The input of `rank` from byte `offset` on.
    pub fn from_input(rank: Rank, offset: u64) -> Self {
        Self::Data { expression: ExpressionId::from_input(rank), offset }
    }

    /// The content that starts `bytes` bytes later.
    pub fn skip_bytes(self, bytes: u64) -> Self {
        match self {
            Self::Data { expression, offset } => Self::Data { expression, offset: offset + bytes },
            position_independent => position_independent,
        }
    }
}

/// A range of `len` bytes with one content, detached from any buffer.
#[derive(Clone, Copy, Debug)]
pub struct Fragment {
    pub len: u64,
    pub content: Content,
}
