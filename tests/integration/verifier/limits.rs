//! The verifier's limits, and the bound on the requests that pipelined algorithms keep outstanding.

use std::{
    cell::Cell,
    task::{Context, Poll, Waker},
};

use coll_tune::{
    algorithms::{
        Buffer, Choice, Collective, Parameter, Rank, RankList, Request, SendMode, Span, Stride, Tag, Transport,
        build_program, list_known,
    },
    verifier::{Case, Coverage, ExceededLimit, Sweep, VerificationError},
};

use crate::support::coll_tune;

#[test]
fn rank_counts_and_sizes_beyond_the_limits_are_refused() {
    let choice = Choice::default_for(Collective::Bcast);
    for ranks in [0, 2049, u32::MAX] {
        let counterexample = Sweep { choice, ranks, bytes: &[], coverage: Coverage::Sampled }.run().unwrap_err();
        assert_eq!(counterexample.error, VerificationError::LimitExceeded(ExceededLimit::Ranks(ranks)));
    }
    assert_eq!(Case::new(Collective::Bcast, 2, u64::MAX).verify(choice), Err(ExceededLimit::Bytes(u64::MAX).into()));
}

#[test]
fn one_byte_segments_of_16_mib_are_refused_with_the_message_limit() {
    let arguments = "verify --collective bcast --algorithm NTSB:segment=1 --ranks 8 --bytes 16MiB";
    let output = coll_tune().args(arguments.split(' ')).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{stderr}");
    assert!(stderr.contains("limit of 5000000 messages"), "{stderr}");
}

#[test]
fn pipelines_longer_than_the_request_limit_are_correct() {
    for (collective, name, bytes) in [
        (Collective::Bcast, "NTSB:segment=1", 66_000),
        (Collective::Bcast, "double_tree:segment=1", 65_537),
        (Collective::Reduce, "NTSL:segment=4", 4 * 66_000),
        (Collective::Reduce, "double_tree:segment=4", 4 * 65_539),
    ] {
        let result = Case::new(collective, 3, bytes).verify(Choice::parse(collective, name).unwrap());
        std::assert_matches!(result, Ok(Some(_)), "{collective} {name}");
    }
}

/// A transport on which no request ever completes. It panics if a rank posts too many requests before its first wait.
#[derive(Default)]
struct RequestCounter(Cell<u32>);

impl RequestCounter {
    /// The limits on the outstanding sends and receives of a pipeline, and on those of a leaf of the double tree.
    const MAX_REQUESTS: u32 = 3 << 16;

    fn add_request(&self) -> Request {
        self.0.set(self.0.get() + 1);
        assert!(self.0.get() <= Self::MAX_REQUESTS, "more than {} outstanding requests", Self::MAX_REQUESTS);
        Request(self.0.get())
    }
}

impl Transport for RequestCounter {
    fn send(&self, _: Rank, _: Tag, _: Span, _: SendMode) -> Request {
        self.add_request()
    }

    fn receive(&self, _: Rank, _: Tag, _: Span) -> Request {
        self.add_request()
    }

    fn wait_all(&self, _: &[Request]) -> Poll<()> {
        Poll::Pending
    }

    fn probe(&self, _: Rank, _: Tag) -> Poll<bool> {
        Poll::Pending
    }

    fn pause(&self, _: f64) {}

    fn send_rank_list(&self, _: Rank, _: &RankList, _: u64) -> Request {
        self.add_request()
    }

    fn receive_rank_list(&self, _: &mut RankList) -> Poll<Rank> {
        Poll::Pending
    }

    fn allocate_scratch(&self, _: u64) -> Buffer {
        Buffer::Scratch(self.add_request().0)
    }

    fn copy(&self, _: Span, _: Span, _: Stride) {}

    fn reduce(&self, _: Span, _: Span) {}
}

#[test]
fn one_byte_segments_keep_outstanding_requests_bounded() {
    let mut choice_count = 0;
    for algorithm in Collective::ALL.into_iter().flat_map(list_known) {
        let Ok(choice) = Choice::new(algorithm).with(Parameter::Segment, 1) else { continue };
        let choice = choice.with(Parameter::Window, *Parameter::Window.range().end()).unwrap_or(choice);
        choice_count += 1;
        Case::new(algorithm.collective, 8, 1 << 40).with_job(&choice, |job| {
            for rank in [0, 1, 7] {
                let transport = RequestCounter::default();
                let poll =
                    build_program(job, choice, rank, &transport).as_mut().poll(&mut Context::from_waker(Waker::noop()));
                assert!(poll.is_pending(), "{choice:?} on rank {rank}");
            }
        });
    }
    assert!(choice_count > 30, "only {choice_count} algorithms have a segment");
}
