//! Implements the algorithms' [`Transport`] with MPI's point-to-point calls, and records the steps for replay.

use std::{
    cell::{Cell, RefCell},
    ffi::c_int,
    mem,
    task::Poll,
    thread,
    time::Duration,
};

use coll_tune::algorithms::{Buffer, Rank, RankList, Request, SendMode, Span, Stride, Tag, Transport};
use smallvec::SmallVec;

use crate::{
    ffi::{MpiError, MpiRequest, PackDirection, PrivateComm, Region, Scratch},
    operand::Operand,
    operation::Reduction,
    schedule_cache::{MAX_SCRATCH_BYTES, MAX_STEPS, RecordedSchedule, Step},
};

/// The transport's own tags follow those of the algorithms.
const RANK_LIST_TAG: c_int = Tag::MAX as c_int + 1;
const PACK_TAG: c_int = RANK_LIST_TAG + 1;
pub const TAGS_PER_CALL: c_int = PACK_TAG + 1;

/// One rank's transport for one call. After the first error it performs no more steps, and every wait is pending.
pub struct MpiTransport<'a> {
    comm: &'a PrivateComm,
    /// The call uses the [`TAGS_PER_CALL`] tags that start here.
    first_tag: c_int,
    reduction: Option<Reduction>,
    input: Region,
    output: Region,
    scratch: RefCell<Vec<Scratch>>,
    requests: RefCell<SmallVec<MpiRequest, 16>>,
    error: Cell<Option<MpiError>>,
    /// The steps so far, or `None` once the call cannot be replayed.
    recorded_steps: RefCell<Option<Vec<Step>>>,
}

impl<'a> MpiTransport<'a> {
    pub fn new(comm: &'a PrivateComm, first_tag: c_int, reduction: Option<Reduction>) -> Self {
        Self {
            comm,
            first_tag,
            reduction,
            input: Region::EMPTY,
            output: Region::EMPTY,
            scratch: RefCell::default(),
            requests: RefCell::default(),
            error: Cell::new(None),
            recorded_steps: RefCell::new(Some(Vec::new())),
        }
    }

    /// Sets the memory behind [`Buffer::Input`] and [`Buffer::Output`].
    pub fn set_buffers(&mut self, input: Region, output: Region) {
        (self.input, self.output) = (input, output);
    }

    pub fn replay(&self, schedule: &RecordedSchedule) -> Result<(), MpiError> {
        schedule.steps.iter().try_for_each(|&step| self.perform_step(step))
    }

    /// Returns the steps of a call that succeeded, unless they cannot be replayed or exceed the cache's limits.
    pub fn take_schedule(&self) -> Option<RecordedSchedule> {
        let steps = self.recorded_steps.take()?;
        let scratch_bytes: usize = self.scratch.borrow().iter().map(|scratch| scratch.region().len()).sum();
        (scratch_bytes <= MAX_SCRATCH_BYTES).then(|| RecordedSchedule { steps, scratch: self.scratch.take() })
    }

    /// Returns the first error of the call, if any.
    pub fn check_error(&self) -> Result<(), MpiError> {
        self.error.get().map_or(Ok(()), Err)
    }

    /// Allocates memory that lives as long as the transport, or as the schedule that is taken from it.
    pub fn allocate(&self, bytes: u64) -> Result<Region, MpiError> {
        let scratch = Scratch::new(bytes)?;
        let region = scratch.region();
        self.scratch.borrow_mut().push(scratch);
        Ok(region)
    }

    /// Copies between the application's buffer `operand` and its packed copy `packed`.
    pub fn pack_or_unpack(&self, direction: PackDirection, operand: &Operand, packed: Region) -> Result<(), MpiError> {
        for (elements, packed_block) in operand.pair_with_packed(packed) {
            if operand.datatype.is_contiguous {
                let block = elements.to_region(packed_block.len() as u64);
                self.perform_and_record(match direction {
                    PackDirection::Pack => Step::Copy { source: block, destination: packed_block },
                    PackDirection::Unpack => Step::Copy { source: packed_block, destination: block },
                });
            } else {
                let tag = self.first_tag + PACK_TAG;
                let _ = self.run_unrecordable(|| {
                    self.comm.pack_or_unpack(tag, direction, elements, operand.datatype, packed_block)
                });
            }
        }
        self.check_error()
    }

    /// After an error no memory is accessed, and the buffer may be one whose allocation failed.
    fn resolve_span(&self, span: Span) -> Region {
        let buffer = match span.buffer {
            _ if self.error.get().is_some() => return Region::EMPTY,
            Buffer::Input => self.input,
            Buffer::Output => self.output,
            Buffer::Scratch(index) => self.scratch.borrow()[index as usize].region(),
        };
        buffer.slice(span.offset, span.len)
    }

    #[inline(always)]
    fn perform_step(&self, step: Step) -> Result<(), MpiError> {
        match step {
            Step::Send { destination, tag, data, is_blocking } => {
                let request = self.comm.send(destination, self.first_tag + tag, data, is_blocking)?;
                self.requests.borrow_mut().push(request);
            }
            Step::Receive { source, tag, data } => {
                let request = self.comm.receive(source, self.first_tag + tag, data)?;
                self.requests.borrow_mut().push(request);
            }
            Step::Wait(request) => self.requests.borrow()[request.0 as usize].wait()?,
            Step::Copy { source, destination } => source.copy_to(destination),
            Step::Reduce { left, right } => {
                let Reduction { op, datatype, .. } = self.reduction.expect("only a reduction has reduce steps");
                op.reduce(datatype, left, right)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn perform_and_record(&self, step: Step) {
        let _ = self.run_unless_failed(|| self.perform_step(step));
        match &mut *self.recorded_steps.borrow_mut() {
            Some(steps) if steps.len() < MAX_STEPS => steps.push(step),
            steps => *steps = None,
        }
    }

    /// Runs an action that depends on timing or on a derived datatype's layout, and therefore prevents replay.
    fn run_unrecordable<T>(&self, action: impl FnOnce() -> Result<T, MpiError>) -> Poll<T> {
        self.recorded_steps.take();
        self.run_unless_failed(action)
    }

    /// Runs `action` unless the call has already failed. Stores an error, and reports it as pending.
    fn run_unless_failed<T>(&self, action: impl FnOnce() -> Result<T, MpiError>) -> Poll<T> {
        match self.check_error().and_then(|()| action()) {
            Ok(value) => Poll::Ready(value),
            Err(error) => {
                self.error.set(Some(error));
                Poll::Pending
            }
        }
    }

    /// Returns the number that the next send or receive will get.
    fn peek_next_request(&self) -> Request {
        Request(self.requests.borrow().len() as u32)
    }
}

impl Transport for MpiTransport<'_> {
    fn send(&self, destination: Rank, tag: Tag, data: Span, mode: SendMode) -> Request {
        let request = self.peek_next_request();
        let (data, is_blocking) = (self.resolve_span(data), mode == SendMode::Blocking);
        self.perform_and_record(Step::Send { destination, tag: tag.into(), data, is_blocking });
        request
    }

    fn receive(&self, source: Rank, tag: Tag, data: Span) -> Request {
        let request = self.peek_next_request();
        self.perform_and_record(Step::Receive { source, tag: tag.into(), data: self.resolve_span(data) });
        request
    }

    fn wait_all(&self, requests: &[Request]) -> Poll<()> {
        for &request in requests {
            self.perform_and_record(Step::Wait(request));
        }
        self.run_unless_failed(|| Ok(()))
    }

    fn probe(&self, source: Rank, tag: Tag) -> Poll<bool> {
        self.run_unrecordable(|| self.comm.probe(source, self.first_tag + c_int::from(tag)))
    }

    fn pause(&self, seconds: f64) {
        thread::sleep(Duration::from_secs_f64(seconds));
    }

    fn send_rank_list(&self, destination: Rank, ranks: &RankList, _wire_bytes: u64) -> Request {
        let request = self.peek_next_request();
        let send = || self.comm.send_rank_list(destination, self.first_tag + RANK_LIST_TAG, ranks);
        if let Poll::Ready(mpi_request) = self.run_unrecordable(send) {
            self.requests.borrow_mut().push(mpi_request);
        }
        request
    }

    fn receive_rank_list(&self, ranks: &mut RankList) -> Poll<Rank> {
        let mut received = Vec::new();
        let source =
            self.run_unrecordable(|| self.comm.receive_rank_list(self.first_tag + RANK_LIST_TAG, &mut received));
        *ranks = received.into();
        source
    }

    fn allocate_scratch(&self, bytes: u64) -> Buffer {
        let buffer = Buffer::Scratch(self.scratch.borrow().len() as u32);
        let _ = self.run_unless_failed(|| self.allocate(bytes));
        buffer
    }

    fn copy(&self, source: Span, destination: Span, stride: Stride) {
        for (source, destination) in stride.list_copies(source, destination) {
            let (source, destination) = (self.resolve_span(source), self.resolve_span(destination));
            self.perform_and_record(Step::Copy { source, destination });
        }
    }

    fn reduce(&self, left: Span, right: Span) {
        self.perform_and_record(Step::Reduce { left: self.resolve_span(left), right: self.resolve_span(right) });
    }
}

impl Drop for MpiTransport<'_> {
    /// Leaks the scratch memory of a failed call, because transfers may still be reading or writing it.
    fn drop(&mut self) {
        if self.error.get().is_some() || thread::panicking() {
            mem::forget(self.scratch.take());
        }
    }
}
