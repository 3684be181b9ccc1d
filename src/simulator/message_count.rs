//! Counts the messages of a call without timing them, at a few nanoseconds per message.

use std::{
    cell::Cell,
    task::{Context, Poll, Waker},
};

use super::{
    resources::{ResourceLimit, abort_run, catch_abort},
    run::Run,
};
use crate::algorithms::{self, Buffer, Job, Rank, RankList, Request, SendMode, Span, Stride, Tag, Transport};

/// Whether the ranks of `job` post more than `max_messages` sends or receives.
///
/// A rank is counted up to its first call that depends on arrival order, so `true` is always right.
pub(super) fn exceeds_message_limit(job: &Job, run: &Run, max_messages: u64) -> bool {
    let transport = CountingTransport { sends_left: max_messages.into(), receives_left: max_messages.into() };
    let count_all_ranks = || {
        for rank in 0..run.call.ranks {
            let mut program = algorithms::build_program(job, run.choice, rank, &transport);
            let _ = program.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        }
    };
    catch_abort(count_all_ranks).is_err()
}

/// A transport in which every request completes at once. It aborts the run when a counter reaches zero.
struct CountingTransport {
    sends_left: Cell<u64>,
    receives_left: Cell<u64>,
}

fn count_request(remaining: &Cell<u64>) -> Request {
    remaining.update(|count| count.checked_sub(1).unwrap_or_else(|| abort_run(ResourceLimit::Messages)));
    Request(0)
}

impl Transport for CountingTransport {
    fn send(&self, _: Rank, _: Tag, _: Span, _: SendMode) -> Request {
        count_request(&self.sends_left)
    }

    fn receive(&self, _: Rank, _: Tag, _: Span) -> Request {
        count_request(&self.receives_left)
    }

    fn wait_all(&self, _: &[Request]) -> Poll<()> {
        Poll::Ready(())
    }

    fn probe(&self, _: Rank, _: Tag) -> Poll<bool> {
        Poll::Pending
    }

    fn pause(&self, _: f64) {}

    fn send_rank_list(&self, _: Rank, _: &RankList, _: u64) -> Request {
        count_request(&self.sends_left)
    }

    fn receive_rank_list(&self, _: &mut RankList) -> Poll<Rank> {
        Poll::Pending
    }

    fn allocate_scratch(&self, _: u64) -> Buffer {
        Buffer::Scratch(0)
    }

    fn copy(&self, _: Span, _: Span, _: Stride) {}

    fn reduce(&self, _: Span, _: Span) {}
}
