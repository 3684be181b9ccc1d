//! The interface between an algorithm and whatever executes it: the simulator, the verifier or a real MPI library.
//!
//! Algorithms never see memory. They name bytes by [`Span`], and the transport decides what a buffer is.

use std::{fmt, ops::Range, sync::Arc, task::Poll};

use super::sampling::Sampler;

/// The index of a process in a communicator.
pub type Rank = u32;

/// A list of ranks that is sent as a message. A simulation shares one copy among all ranks that receive it.
pub type RankList = Arc<[Rank]>;

/// A message tag within one collective call. The built-in algorithms use 0 to 2.
pub type Tag = u8;

/// One of a rank's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Buffer {
    /// MPI's send buffer, which is never written.
    Input,
    /// MPI's receive buffer, and the only buffer of a broadcast.
    Output,
    /// A buffer from [`Transport::allocate_scratch`], with an id that the transport assigns.
    Scratch(u32),
}

/// A contiguous range of `len` bytes that starts at byte `offset` of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub buffer: Buffer,
    pub offset: u64,
    pub len: u64,
}

impl Span {
    /// The payload of a message without data, as in a barrier.
    pub const EMPTY: Self = Self::whole(Buffer::Output, 0);

    /// The first `len` bytes of `buffer`.
    pub const fn whole(buffer: Buffer, len: u64) -> Self {
        Self { buffer, offset: 0, len }
    }

    /// The `len` bytes from `offset` on, relative to the start of this span. Bounds are not checked.
    pub const fn subspan(self, offset: u64, len: u64) -> Self {
        Self { buffer: self.buffer, offset: self.offset + offset, len }
    }

    /// The bytes in `range`, relative to the start of this span. Bounds are not checked.
    pub const fn slice(self, range: Range<u64>) -> Self {
        self.subspan(range.start, range.end - range.start)
    }

    /// The first `len` bytes, and the remainder.
    pub const fn split_at(self, len: u64) -> (Self, Self) {
        (self.subspan(0, len), self.slice(len..self.len))
    }
}

/// Formats as in `output[8..24]`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.buffer {
            Buffer::Input => write!(f, "input")?,
            Buffer::Output => write!(f, "output")?,
            Buffer::Scratch(id) => write!(f, "scratch{id}")?,
        }
        write!(f, "[{}..{}]", self.offset, self.offset.saturating_add(self.len))
    }
}

/// A strided copy: `count` copies, after each of which the source advances by `from_step` bytes and the destination by
/// `to_step` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stride {
    pub count: u32,
    pub from_step: i64,
    pub to_step: i64,
}

impl Stride {
    /// A single contiguous copy.
    pub const ONCE: Self = Self { count: 1, from_step: 0, to_step: 0 };

    /// The source and destination of each copy, given those of the first.
    pub fn list_copies(self, from: Span, to: Span) -> impl Iterator<Item = (Span, Span)> {
        let shift = |span: Span, bytes: i64| Span { offset: span.offset.wrapping_add_signed(bytes), ..span };
        (0..i64::from(self.count))
            .map(move |index| (shift(from, index * self.from_step), shift(to, index * self.to_step)))
    }

    /// The stride of the copy in the opposite direction.
    pub const fn reversed(self) -> Self {
        Self { count: self.count, from_step: self.to_step, to_step: self.from_step }
    }
}

/// The handle of a pending transfer, which owns its span until it is waited for. That must happen exactly once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request(pub u32);

/// The MPI call that a send models. All modes deliver the same data, but their costs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SendMode {
    /// `MPI_Send`. The request must be waited for before another is posted.
    Blocking,
    /// `MPI_Isend`.
    Immediate,
    /// `MPI_Put` into a receive that the target has already posted. It is buffered at any size.
    OneSided,
}

/// Processor work that an MPI library's implementation adds to an algorithm. It has a cost, but no effect on the data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LibraryWork {
    /// The derived datatypes that are created, committed and freed.
    pub datatype_count: u64,
    /// The blocks of all these datatypes.
    pub datatype_block_count: u64,
    pub copied_bytes: u64,
    /// The size of the temporary buffers that the operating system maps anew on every call.
    pub mapped_bytes: u64,
    /// The size of the temporary buffers that the allocator may return to the operating system after every call.
    pub trimmed_bytes: u64,
}

/// The point-to-point and local operations of the running rank. All ranks are those of the job's whole communicator.
///
/// Messages with the same sender, receiver and tag match in the order posted. A receive is exactly as long as its
/// message. A call that returns [`Poll::Pending`] is repeated with the same arguments until it is ready.
pub trait Transport {
    /// Posts a send. Until it is waited for, `data` may be read but not written.
    fn send(&self, to: Rank, tag: Tag, data: Span, mode: SendMode) -> Request;

    /// `MPI_Irecv`. Until it is waited for, `into` may not be accessed.
    fn receive(&self, from: Rank, tag: Tag, into: Span) -> Request;

    /// `MPI_Waitall`.
    fn wait_all(&self, requests: &[Request]) -> Poll<()>;

    /// `MPI_Iprobe`: whether a message has been sent that no receive has matched yet.
    fn probe(&self, from: Rank, tag: Tag) -> Poll<bool>;

    /// Sleeps for `seconds`.
    fn pause(&self, seconds: f64);

    /// A blocking send of a list of ranks, by which an algorithm distributes a schedule that depends on arrival order.
    /// Its cost is that of a message of `wire_bytes`.
    fn send_rank_list(&self, to: Rank, ranks: &RankList, wire_bytes: u64) -> Request;

    /// Receives a rank list from any source into `ranks`, and returns the source. At most one rank list may be in
    /// flight to a rank.
    fn receive_rank_list(&self, ranks: &mut RankList) -> Poll<Rank>;

    /// Allocates an uninitialized buffer, which lasts until the collective returns.
    fn allocate_scratch(&self, bytes: u64) -> Buffer;

    /// Copies between spans that have equal length and do not overlap.
    fn copy(&self, from: Span, to: Span, stride: Stride);

    /// `MPI_Reduce_local`: replaces `right` by `left ⊕ right`.
    fn reduce(&self, left: Span, right: Span);

    /// Accounts for the time of `work`. Only transports that model time implement it.
    fn perform_library_work(&self, _work: LibraryWork) {}

    /// Returns the sampler of a transport that skips repetition. Without one, every loop runs in full.
    fn get_sampler(&self) -> Option<&dyn Sampler> {
        None
    }
}
