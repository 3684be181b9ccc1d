//! Tests that need the verifier's internals: errors that only some interleavings expose, and the memory limit.

use std::future::poll_fn;

use super::{Case, ExceededLimit, MAX_MEMORY_BYTES, ProgramBuilder, Verification, VerificationError};
use crate::algorithms::{Choice, Collective, Rank, SendMode, Span, Transport};

async fn send_empty_message(transport: &dyn Transport, to: Rank) {
    let request = transport.send(to, 0, Span::EMPTY, SendMode::Blocking);
    poll_fn(|_| transport.wait_all(&[request])).await;
}

async fn receive_empty_message(transport: &dyn Transport, from: Rank) {
    let request = transport.receive(from, 0, Span::EMPTY);
    poll_fn(|_| transport.wait_all(&[request])).await;
}

/// Passes `body` the verification of `program_builder` as an empty gather on three ranks.
fn with_verification<T>(program_builder: ProgramBuilder, body: impl FnOnce(Verification) -> T) -> T {
    let choice = Choice::default_for(Collective::Gather);
    Case::new(Collective::Gather, 3, 0).with_job(&choice, |job| {
        body(Verification { program_builder, ..Verification::new(job, choice, MAX_MEMORY_BYTES) })
    })
}

fn get_error_message(program_builder: ProgramBuilder) -> String {
    with_verification(program_builder, |verification| verification.run().unwrap_err().to_string())
}

#[test]
fn single_probe_misses_a_message_in_a_random_interleaving() {
    let program_builder: ProgramBuilder = |_, _, rank, transport| {
        Box::pin(async move {
            if rank > 0 {
                return send_empty_message(transport, 0).await;
            }
            for peer in [1, 2] {
                if poll_fn(|_| transport.probe(peer, 0)).await {
                    receive_empty_message(transport, peer).await;
                }
            }
        })
    };
    assert!(with_verification(program_builder, |verification| verification.run_interleaving(0).is_ok()));
    let message = get_error_message(program_builder);
    assert!(message.contains("send of output[0..0] to rank 0"), "{message}");
}

#[test]
fn endless_polling_is_reported_as_deadlock() {
    let message = get_error_message(|_, _, rank, transport| {
        Box::pin(async move { while rank == 0 && !poll_fn(|_| transport.probe(1, 7)).await {} })
    });
    assert_eq!(message, "deadlock: rank 0 keeps probing rank 1 (tag 7)");
}

#[test]
fn concurrent_rank_lists_to_one_rank_are_rejected() {
    let message = get_error_message(|_, _, rank, transport| {
        Box::pin(async move {
            if rank > 0 {
                let request = transport.send_rank_list(0, &[rank].into(), 4);
                poll_fn(|_| transport.wait_all(&[request])).await;
            }
        })
    });
    assert_eq!(message, "rank 2 sends a rank list to rank 0, which has not yet received the previous one");
}

#[test]
fn memory_limit_stops_programs_that_never_wait() {
    const LIMIT_BYTES: u64 = 1 << 16;
    let endless_programs: [ProgramBuilder; 3] = [
        |_, _, _, transport| {
            Box::pin(async move {
                loop {
                    transport.receive(1, 0, Span::EMPTY);
                }
            })
        },
        |_, _, _, transport| {
            Box::pin(async move {
                loop {
                    transport.send(1, 0, Span::EMPTY, SendMode::Immediate);
                }
            })
        },
        |_, _, _, transport| {
            Box::pin(async move {
                loop {
                    transport.allocate_scratch(1);
                }
            })
        },
    ];
    for program_builder in endless_programs {
        let result = with_verification(program_builder, |verification| {
            Verification { memory_limit_bytes: LIMIT_BYTES, ..verification }.run()
        });
        assert_eq!(result, Err(VerificationError::LimitExceeded(ExceededLimit::Memory(LIMIT_BYTES))));
    }
}

/// The alltoall `rdb` sends only 6 messages per rank on 64 ranks, but its buffers hold one extent per pair of ranks.
#[test]
fn memory_limit_counts_buffer_extents() {
    let (choice, case) = (Choice::parse(Collective::Alltoall, "rdb").unwrap(), Case::new(Collective::Alltoall, 64, 1));
    assert_eq!(case.verify_within(choice, 1 << 16), Err(ExceededLimit::Memory(1 << 16).into()));
    assert_eq!(case.verify_within(choice, 1 << 20).unwrap().unwrap().messages, 6 * 64);
}
