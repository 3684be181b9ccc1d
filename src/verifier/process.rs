//! The state of one rank: its buffers, and the pending transfers that own parts of them.

use std::{collections::VecDeque, ops::Range, rc::Rc};

use smallvec::SmallVec;

use super::{
    buffer::{PendingCounts, SymbolicBuffer},
    content::{Content, Fragment},
    error::{Access, PostedTransfer, VerificationError},
    limits::{ExceededLimit, ResourceUsage},
    rank_set::RankSet,
};
use crate::algorithms::{Buffer, Rank, Request, Span};

/// The ranks that are known to have entered a barrier, because a chain of messages leads from each of them to the
/// holder of this set. `None` in all other collectives.
pub type EnteredRanks = Option<Rc<RankSet>>;

/// The content of a span, copied out of its buffer.
pub type Fragments = SmallVec<Fragment, 1>;

/// The index of the first scratch buffer, after the input and the output.
const FIRST_SCRATCH_INDEX: usize = 2;

/// A request that has not been waited for.
struct PendingRequest {
    transfer: PostedTransfer,
    is_complete: bool,
    /// Of a completed receive, what its sender knew when it sent the message.
    entered_ranks: EnteredRanks,
}

/// One rank of a run.
pub struct Process {
    rank: Rank,
    /// The input, the output, and then the scratch buffers.
    buffers: Vec<SymbolicBuffer>,
    /// Element `i` is request number `first_request + i`, or `None` once that has been waited for.
    requests: VecDeque<Option<PendingRequest>>,
    first_request: u32,
    pub entered_ranks: EnteredRanks,
    /// The latest send, if it is blocking. `MPI_Send` returns only on completion, so nothing may be posted until then.
    pub blocking_send: Option<Request>,
}

impl Process {
    pub fn new(rank: Rank, input: SymbolicBuffer, output: SymbolicBuffer, entered_ranks: EnteredRanks) -> Self {
        let buffers = vec![input, output];
        Self { rank, buffers, requests: VecDeque::new(), first_request: 0, entered_ranks, blocking_send: None }
    }

    /// The error for a violated precondition. `description` completes the sentence "rank N ...".
    pub fn report_misuse(&self, description: impl Into<String>) -> VerificationError {
        VerificationError::TransportMisuse { rank: self.rank, description: description.into() }
    }

    pub fn allocate_scratch(&mut self, bytes: u64, usage: &mut ResourceUsage) -> Result<Buffer, ExceededLimit> {
        usage.add_memory(SymbolicBuffer::INITIAL_MEMORY_BYTES)?;
        let id = self.buffers.len() - FIRST_SCRATCH_INDEX;
        self.buffers.push(SymbolicBuffer::new(bytes, Content::Uninitialized));
        Ok(Buffer::Scratch(id as u32))
    }

    pub fn count_scratch_bytes(&self) -> u64 {
        self.buffers[FIRST_SCRATCH_INDEX..].iter().map(SymbolicBuffer::len).fold(0, u64::saturating_add)
    }

    /// Starts `transfer`, which owns its span until [`Self::release_request`].
    pub fn post_transfer(
        &mut self,
        transfer: PostedTransfer,
        usage: &mut ResourceUsage,
    ) -> Result<Request, VerificationError> {
        if let Some(send) = self.blocking_send.and_then(|request| self.find_request(request)) {
            return Err(self.report_misuse(format!("posts a {transfer} during its blocking {}", send.transfer)));
        }
        self.check_access(transfer.access, transfer.span)?;
        self.add_pending_count(transfer, 1, usage)?;
        usage.add_memory(size_of::<Option<PendingRequest>>())?;
        self.requests.push_back(Some(PendingRequest { transfer, is_complete: false, entered_ranks: None }));
        Ok(Request(self.first_request + self.requests.len() as u32 - 1))
    }

    fn find_request(&self, request: Request) -> Option<&PendingRequest> {
        self.requests.get(request.0.checked_sub(self.first_request)? as usize)?.as_ref()
    }

    /// The transfer of `request`, which must be pending.
    pub fn get_transfer(&self, request: Request) -> Result<PostedTransfer, VerificationError> {
        let transfer = self.find_request(request).map(|pending| pending.transfer);
        transfer.ok_or_else(|| self.report_misuse("waits for a request that is not pending"))
    }

    /// Whether `request` is pending and a wait for it would return at once.
    pub fn is_complete(&self, request: Request) -> bool {
        self.find_request(request).is_some_and(|pending| pending.is_complete)
    }

    /// Marks the pending `request` as complete.
    pub fn complete_request(&mut self, request: Request, entered_ranks: EnteredRanks) {
        let slot = &mut self.requests[(request.0 - self.first_request) as usize];
        let pending = slot.as_mut().expect("a request is released only after it has completed");
        (pending.is_complete, pending.entered_ranks) = (true, entered_ranks);
    }

    /// Ends the wait for the complete `request`, and returns its span to the rank.
    ///
    /// Only a receive adds to `entered_ranks`. A completed send proves nothing about the receiver, since the library
    /// may have buffered the message.
    pub fn release_request(&mut self, request: Request, usage: &mut ResourceUsage) -> Result<(), VerificationError> {
        self.add_pending_count(self.get_transfer(request)?, -1, usage)?;
        let released = self.requests[(request.0 - self.first_request) as usize].take();
        if let (Some(known), Some(received)) =
            (&mut self.entered_ranks, released.and_then(|pending| pending.entered_ranks))
        {
            *known = Rc::new(known.union(&received));
        }
        while self.requests.pop_front_if(|slot| slot.is_none()).is_some() {
            self.first_request += 1;
            usage.release_memory(size_of::<Option<PendingRequest>>());
        }
        Ok(())
    }

    /// The transfers that have not been waited for, in the order posted.
    pub fn list_pending_transfers(&self) -> impl Iterator<Item = PostedTransfer> {
        self.requests.iter().flatten().map(|pending| pending.transfer)
    }

    /// The content of `span`, which must be empty or within bounds.
    pub fn read(&self, span: Span) -> impl Iterator<Item = Fragment> {
        self.buffers.get(get_buffer_index(span.buffer)).into_iter().flat_map(move |buffer| buffer.read(get_bytes(span)))
    }

    /// Stores a message in the `span` of its receive.
    pub fn store_message(
        &mut self,
        span: Span,
        fragments: &[Fragment],
        usage: &mut ResourceUsage,
    ) -> Result<(), ExceededLimit> {
        if span.len == 0 {
            return Ok(());
        }
        self.buffers[get_buffer_index(span.buffer)].write(span.offset, fragments, usage, |new, _, _| Ok(new))
    }

    /// Performs a local copy or reduction. `merge` computes the new content of `to` from the contents of `from` and
    /// `to`.
    pub fn combine_spans(
        &mut self,
        from: Span,
        to: Span,
        usage: &mut ResourceUsage,
        merge: impl FnMut(Content, Content, &mut ResourceUsage) -> Result<Content, ExceededLimit>,
    ) -> Result<(), VerificationError> {
        self.check_access(Access::Read, from)?;
        self.check_access(Access::Write, to)?;
        if from.len != to.len || spans_overlap(from, to) {
            let problem = if from.len == to.len { "overlap" } else { "differ in length" };
            return Err(self.report_misuse(format!("copies or reduces {from} into {to}, which {problem}")));
        }
        if from.len > 0 {
            let fragments: Fragments = self.read(from).collect();
            self.buffers[get_buffer_index(to.buffer)].write(to.offset, &fragments, usage, merge)?;
        }
        Ok(())
    }

    /// Checks that `span` is within bounds, writable if it is written, and not in use by a conflicting transfer. An
    /// empty span is valid at any offset.
    fn check_access(&self, access: Access, span: Span) -> Result<(), VerificationError> {
        if span.len == 0 {
            return Ok(());
        }
        let (rank, buffer_index) = (self.rank, get_buffer_index(span.buffer));
        let len = self.buffers.get(buffer_index).map_or(0, SymbolicBuffer::len);
        if span.offset.checked_add(span.len).is_none_or(|end| end > len) {
            return Err(VerificationError::OutOfBounds { rank, access, span, len });
        }
        let is_write = access == Access::Write;
        if is_write && span.buffer == Buffer::Input {
            return Err(self.report_misuse(format!("writes {span}, which is read-only")));
        }
        let conflicts = |pending: PendingCounts| pending.receives > 0 || (is_write && pending.sends > 0);
        if self.buffers[buffer_index].get_pending_counts(get_bytes(span)).any(conflicts) {
            let owner = self
                .list_pending_transfers()
                .find(|transfer| spans_overlap(transfer.span, span) && (is_write || transfer.access == Access::Write))
                .expect("the pending counts agree with the pending transfers");
            return Err(VerificationError::BufferInUse { rank, access, span, owner });
        }
        Ok(())
    }

    fn add_pending_count(
        &mut self,
        transfer: PostedTransfer,
        change: i32,
        usage: &mut ResourceUsage,
    ) -> Result<(), ExceededLimit> {
        let PostedTransfer { access, span, .. } = transfer;
        // Nothing may write the input, so sends from it conflict with nothing.
        if span.len == 0 || span.buffer == Buffer::Input {
            return Ok(());
        }
        self.buffers[get_buffer_index(span.buffer)].update_pending_counts(get_bytes(span), usage, |pending| {
            let count = if access == Access::Read { &mut pending.sends } else { &mut pending.receives };
            *count = count.wrapping_add_signed(change);
        })
    }
}

fn get_buffer_index(buffer: Buffer) -> usize {
    match buffer {
        Buffer::Input => 0,
        Buffer::Output => 1,
        Buffer::Scratch(id) => FIRST_SCRATCH_INDEX + id as usize,
    }
}

fn get_bytes(span: Span) -> Range<u64> {
    span.offset..span.offset.saturating_add(span.len)
}

fn spans_overlap(a: Span, b: Span) -> bool {
    a.buffer == b.buffer && a.offset.max(b.offset) < get_bytes(a).end.min(get_bytes(b).end)
}
