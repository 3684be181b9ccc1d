//! The limits on the memory and the work of verifying one call. All are counted, so they are deterministic.

use crate::units::Bytes;

/// The maximum number of ranks. A direct alltoall on this many ranks just fits the message limit.
pub const MAX_RANKS: u32 = 2048;

/// The maximum [`Case::bytes`](super::Case::bytes). Offsets of `bytes * ranks * ranks` still fit in 64 bits.
pub const MAX_BYTES: u64 = 1 << 40;

/// The maximum number of messages in one call. It also ends a program that sends forever.
const MAX_MESSAGES: u64 = 5_000_000;

/// The maximum size of the symbolic state. Spare capacity of vectors and hash tables can double the real allocation.
pub(super) const MAX_MEMORY_BYTES: u64 = 1 << 30;

/// The maximum number of steps in one call. A step is one transport call or one visit to a byte range of a buffer.
const MAX_STEPS: u64 = 500_000_000;

/// The limit because of which a call was not verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExceededLimit {
    /// The number of ranks is 0 or above [`MAX_RANKS`].
    #[error("the verifier is limited to between 1 and {MAX_RANKS} ranks, got {0}")]
    Ranks(u32),
    /// The size is above [`MAX_BYTES`].
    #[error("the verifier is limited to {limit} per call, got {size}", limit = Bytes(MAX_BYTES), size = Bytes(*.0))]
    Bytes(u64),
    /// The call sends too many messages.
    #[error("the call exceeds the verifier's limit of {MAX_MESSAGES} messages")]
    Messages,
    /// The symbolic buffers, expressions and pending transfers are larger than this number of bytes.
    #[error("the call exceeds the verifier's memory limit of {limit}", limit = Bytes(*.0))]
    Memory(u64),
    /// The call performs too many operations on buffers.
    #[error("the call exceeds the verifier's limit of {MAX_STEPS} buffer operations")]
    Steps,
}

/// Checks `rank_count` against [`MAX_RANKS`].
pub(super) fn check_rank_count(rank_count: u32) -> Result<(), ExceededLimit> {
    if (1..=MAX_RANKS).contains(&rank_count) { Ok(()) } else { Err(ExceededLimit::Ranks(rank_count)) }
}

/// The resources that one run has used. Each method that adds to a counter fails once its limit is exceeded.
pub(super) struct ResourceUsage {
    message_count: u64,
    step_count: u64,
    memory_bytes: u64,
    memory_limit_bytes: u64,
}

impl ResourceUsage {
    pub fn new(memory_limit_bytes: u64) -> Self {
        Self { message_count: 0, step_count: 0, memory_bytes: 0, memory_limit_bytes }
    }

    pub fn message_count(&self) -> u64 {
        self.message_count
    }

    pub fn add_message(&mut self) -> Result<(), ExceededLimit> {
        self.message_count += 1;
        if self.message_count > MAX_MESSAGES { Err(ExceededLimit::Messages) } else { Ok(()) }
    }

    pub fn add_steps(&mut self, step_count: usize) -> Result<(), ExceededLimit> {
        self.step_count += step_count as u64;
        if self.step_count > MAX_STEPS { Err(ExceededLimit::Steps) } else { Ok(()) }
    }

    pub fn add_memory(&mut self, bytes: usize) -> Result<(), ExceededLimit> {
        self.memory_bytes += bytes as u64;
        if self.memory_bytes > self.memory_limit_bytes {
            Err(ExceededLimit::Memory(self.memory_limit_bytes))
        } else {
            Ok(())
        }
    }

    pub fn release_memory(&mut self, bytes: usize) {
        self.memory_bytes -= bytes as u64;
    }
}
