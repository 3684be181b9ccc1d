//! A rank's partial result of a reduction, which alternates between two buffers so that it is rarely copied.

use std::ops::Range;

use crate::algorithms::{Comm, Rank, Span, Stride};

/// What a rank has reduced so far. Each step may narrow the byte range that is up to date.
///
/// With a commutative operation the operand order depends on the buffers and not on the ranks. This type therefore
/// serves only algorithms in which each element is reduced on one rank; two ranks would get different bits.
pub struct PartialResult {
    /// The buffer that holds the partial result: the input at first, and then `output` or `spare`.
    current: Span,
    output: Span,
    /// Scratch memory, allocated on first use.
    spare: Option<Span>,
}

impl PartialResult {
    /// Starts a reduction of `input`, whose result is to end in `output`.
    pub const fn new(input: Span, output: Span) -> Self {
        Self { current: input, output, spare: None }
    }

    /// The byte range of the whole vector.
    pub const fn full_range(&self) -> Range<u64> {
        0..self.output.len
    }

    /// The current value of the bytes in `range`.
    pub const fn get_value(&self, range: Range<u64>) -> Span {
        self.current.slice(range)
    }

    /// The span in which to receive the next contribution to `range`.
    pub fn get_receive_buffer(&mut self, comm: &Comm, range: Range<u64>) -> Span {
        self.get_other_buffer(comm, self.current).slice(range)
    }

    /// A writable buffer other than `used`.
    fn get_other_buffer(&mut self, comm: &Comm, used: Span) -> Span {
        if used == self.output { *self.spare.get_or_insert_with(|| comm.scratch(used.len)) } else { self.output }
    }

    /// Reduces the contribution in the receive buffer into `range`. It must come from ranks that are all below this
    /// rank or all above it, as `from` is.
    pub fn reduce_received(&mut self, comm: &Comm, from: Rank, range: Range<u64>) {
        let received = self.get_other_buffer(comm, self.current);
        let is_received_left = if comm.commutative() { self.current == self.output } else { from < comm.rank() };
        if !is_received_left {
            comm.reduce(self.get_value(range.clone()), received.slice(range));
            self.current = received;
            return;
        }
        // The right operand is overwritten, so it cannot be the input.
        if self.current != self.output && Some(self.current) != self.spare {
            let writable = self.get_other_buffer(comm, received);
            comm.copy(self.get_value(range.clone()), writable.slice(range.clone()));
            self.current = writable;
        }
        comm.reduce(received.slice(range.clone()), self.get_value(range));
    }

    /// Sends the range `sent` to `peer`, and reduces the peer's contribution into the range `kept`.
    pub async fn exchange_and_reduce(&mut self, comm: &Comm<'_>, peer: Rank, sent: Range<u64>, kept: Range<u64>) {
        comm.swap(peer, self.get_value(sent), self.get_receive_buffer(comm, kept.clone())).await;
        self.reduce_received(comm, peer, kept);
    }

    /// Copies the finished `range` to the output, unless it is already there.
    pub fn copy_to_output(&self, comm: &Comm, range: Range<u64>) {
        comm.copy(self.get_value(range.clone()), self.output.slice(range));
    }
}

/// Returns `input` extended to `len` bytes. The padding repeats the first element, so that a user-defined operation
/// never sees uninitialized values.
pub fn pad_input(comm: &Comm, input: Span, len: u64) -> Span {
    if len == input.len {
        return input;
    }
    let (padded, element_size) = (comm.scratch(len), comm.element_size());
    comm.copy(input, padded.subspan(0, input.len));
    let stride =
        Stride { count: ((len - input.len) / element_size) as u32, from_step: 0, to_step: element_size as i64 };
    comm.copy_strided(input.subspan(0, element_size), padded.subspan(input.len, element_size), stride);
    padded
}
