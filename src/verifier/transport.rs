//! The [`Transport`] through which algorithms act on a [`World`].

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    task::Poll,
};

use super::{error::VerificationError, world::World};
use crate::algorithms::{Buffer, Rank, RankList, Request, SendMode, Span, Stride, Tag, Transport};

/// A transport on symbolic data.
///
/// Transport calls cannot return errors, and a program may post any number of transfers before it next waits. An error
/// therefore stops the program at once by unwinding to [`catch_verification_error`].
pub struct SymbolicTransport {
    world: RefCell<World>,
    /// The size in bytes of one element of a reduction.
    element_size: u64,
}

/// Runs `body`, and returns the error with which a [`SymbolicTransport`] stopped it. Panics pass through.
pub fn catch_verification_error(body: impl FnOnce()) -> Result<(), VerificationError> {
    catch_unwind(AssertUnwindSafe(body))
        .map_err(|payload| *payload.downcast::<VerificationError>().unwrap_or_else(|panic| resume_unwind(panic)))
}

impl SymbolicTransport {
    pub fn new(world: World, element_size: u64) -> Self {
        Self { world: RefCell::new(world), element_size }
    }

    pub fn into_world(self) -> World {
        self.world.into_inner()
    }

    /// Applies `operation` to the world as one step, and unwinds if it fails.
    pub fn apply<T>(&self, operation: impl FnOnce(&mut World) -> Result<T, VerificationError>) -> T {
        let mut world = self.world.borrow_mut();
        let result = world.usage.add_steps(1).map_err(Into::into).and_then(|()| operation(&mut world));
        result.unwrap_or_else(|error| resume_unwind(Box::new(error)))
    }
}

impl Transport for SymbolicTransport {
    fn send(&self, to: Rank, tag: Tag, data: Span, mode: SendMode) -> Request {
        self.apply(|world| world.send(to, tag, data, mode))
    }

    fn receive(&self, from: Rank, tag: Tag, into: Span) -> Request {
        self.apply(|world| world.receive(from, tag, into))
    }

    fn wait_all(&self, requests: &[Request]) -> Poll<()> {
        self.apply(|world| world.wait_all(requests))
    }

    fn probe(&self, from: Rank, tag: Tag) -> Poll<bool> {
        self.apply(|world| world.probe(from, tag))
    }

    fn pause(&self, _seconds: f64) {}

    fn send_rank_list(&self, to: Rank, ranks: &RankList, _wire_bytes: u64) -> Request {
        self.apply(|world| world.send_rank_list(to, ranks))
    }

    fn receive_rank_list(&self, ranks: &mut RankList) -> Poll<Rank> {
        self.apply(|world| Ok(world.receive_rank_list(ranks)))
    }

    fn allocate_scratch(&self, bytes: u64) -> Buffer {
        self.apply(|world| world.allocate_scratch(bytes))
    }

    fn copy(&self, from: Span, to: Span, stride: Stride) {
        for (from, to) in stride.list_copies(from, to) {
            self.apply(|world| world.copy(from, to));
        }
    }

    fn reduce(&self, left: Span, right: Span) {
        self.apply(|world| world.reduce(left, right, self.element_size));
    }
}
