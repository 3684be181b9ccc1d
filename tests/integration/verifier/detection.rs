//! Deliberately incorrect algorithms, one for each class of error that the verifier detects.

use coll_tune::{
    algorithms::{Choice, Collective::*, Comm, Operands, Rank, Span},
    verifier::{BlockSizes, Case, Counterexample, Coverage, NodeLayout, Sweep},
};

use super::define_algorithm;

/// The message of the first error in a call of 16 bytes.
fn get_error_message(choice: Choice, ranks: u32) -> String {
    Case::new(choice.collective(), ranks, 16).verify(choice).unwrap_err().to_string()
}

fn find_counterexample(choice: Choice, ranks: u32) -> Counterexample {
    *Sweep { choice, ranks, bytes: &[], coverage: Coverage::Exhaustive }.run().unwrap_err()
}

/// A correct linear broadcast of `data`.
async fn broadcast(comm: &Comm<'_>, root: Rank, data: Span) {
    if comm.rank() != root {
        return comm.receive(root, data).await;
    }
    for peer in comm.others() {
        comm.send(peer, data).await;
    }
}

/// Computes `x[order[0]] ⊕ (x[order[1]] ⊕ ...)` on the root, where `x[r]` is the input of rank `r`.
async fn reduce_in_order(comm: &Comm<'_>, op: &Operands<'_>, order: &[Rank]) {
    let operand = comm.scratch(op.input.len);
    for (step, &rank) in order.iter().rev().enumerate() {
        let into = if step == 0 { op.output } else { operand };
        match (comm.rank() == op.root, comm.rank() == rank) {
            (true, true) => comm.copy(op.input, into),
            (true, false) => comm.receive(rank, into).await,
            (false, true) => comm.send(op.root, op.input).await,
            (false, false) => {}
        }
        if comm.rank() == op.root && step > 0 {
            comm.reduce(operand, op.output);
        }
    }
}

#[test]
fn dropped_remainder_is_detected_at_an_undeclared_segment_size() {
    let choice = define_algorithm!(Bcast, |comm, op| {
        let segment = op.output.len.clamp(1, 5000);
        for index in 0..op.output.len / segment {
            broadcast(&comm, op.root, op.output.subspan(index * segment, segment)).await;
        }
    });
    let Counterexample { case, error, .. } = find_counterexample(choice, 3);
    let message = error.to_string();
    assert!(case.bytes > 5000);
    assert!(message.starts_with("rank 1 ends with wrong data in output[5000.."), "{message}");
    assert!(message.ends_with("expected bytes 5000.. of rank 0, found the output's initial bytes"), "{message}");
}

#[test]
fn duplicate_contribution_is_detected() {
    assert_eq!(
        get_error_message(define_algorithm!(Reduce, |comm, op| reduce_in_order(&comm, &op, &[0, 1, 1, 2]).await), 3),
        "rank 0 ends with wrong data in output[0..16]: expected bytes 0.. of ranks 0-2, found \
         (bytes 0.. of rank 1) ⊕ (bytes 0.. of ranks 1-2) as reduced by rank 0, which counts rank 1 twice"
    );
}

#[test]
fn missing_contribution_is_detected() {
    let message =
        get_error_message(define_algorithm!(Reduce, |comm, op| reduce_in_order(&comm, &op, &[0, 2, 3]).await), 4);
    assert!(message.ends_with("expected bytes 0.. of ranks 0-3, found bytes 0.. of ranks 0, 2-3"), "{message}");
}

#[test]
fn reduce_out_of_rank_order_is_an_error_only_if_non_commutative() {
    let in_order = define_algorithm!(Reduce, |comm, op| reduce_in_order(&comm, &op, &[0, 1, 2]).await);
    assert!(Sweep { choice: in_order, ranks: 3, bytes: &[], coverage: Coverage::Exhaustive }.run().unwrap() > 0);
    let swapped = define_algorithm!(Reduce, |comm, op| reduce_in_order(&comm, &op, &[0, 2, 1]).await);
    assert!(Case::new(Reduce, 3, 16).verify(swapped).unwrap().is_some());
    let Counterexample { case, error, .. } = find_counterexample(swapped, 3);
    let message = error.to_string();
    assert!(!case.commutative);
    assert!(message.ends_with("of rank 2) ⊕ (bytes 0.. of rank 1) as reduced by rank 0, which is out of rank order"));
}

#[test]
fn misaligned_or_split_elements_are_detected() {
    let misaligned = define_algorithm!(Allreduce, |comm, op| {
        let received = comm.scratch(16);
        comm.swap(comm.after(1), op.input, received).await;
        comm.copy(op.input, op.output);
        comm.reduce(received.subspan(8, 8), op.output.subspan(0, 8));
    });
    assert!(get_error_message(misaligned, 2).ends_with("which mixes different elements"));
    let split = define_algorithm!(Allreduce, |comm, op| comm.reduce(op.input.subspan(0, 6), op.output.subspan(0, 6)));
    assert_eq!(get_error_message(split, 2), "rank 0 reduces input[0..6], which splits an element of 4 bytes");
}

#[test]
fn write_to_a_pending_send_buffer_is_detected() {
    let choice = define_algorithm!(Scatter, |comm, op| {
        if comm.rank() != op.root {
            return comm.receive(op.root, op.output).await;
        }
        op.copy_own_block(&comm);
        let (staging, mut sends) = (comm.scratch(op.output.len), comm.transfers());
        for peer in comm.others() {
            comm.copy(op.sent_to(&comm, peer), staging);
            sends.send(peer, staging);
        }
        sends.await;
    });
    assert!(Case::new(Scatter, 2, 16).verify(choice).is_ok());
    assert_eq!(
        get_error_message(choice, 3),
        "rank 0 writes scratch0[0..16] before it has waited for its send of scratch0[0..16] to rank 1 (tag 0)"
    );
}

#[test]
fn read_of_a_pending_receive_buffer_is_detected() {
    let choice = define_algorithm!(Bcast, |comm, op| {
        let mut transfers = comm.transfers();
        if comm.rank() > 0 {
            transfers.receive(comm.before(1), op.output);
        }
        if comm.after(1) > 0 {
            transfers.send(comm.after(1), op.output);
        }
        transfers.await;
    });
    assert!(
        get_error_message(choice, 3)
            .starts_with("rank 1 reads output[0..16] before it has waited for its receive into")
    );
}

#[test]
fn deadlock_without_send_buffering_is_detected() {
    let choice = define_algorithm!(Allgather, |comm, op| {
        op.copy_own_block(&comm);
        comm.send(comm.after(1), op.input).await;
        comm.receive(comm.before(1), op.received_from(&comm, comm.before(1))).await;
    });
    assert_eq!(
        get_error_message(choice, 2),
        "deadlock: rank 0 waits for its send of input[0..16] to rank 1 (tag 0); \
         rank 1 waits for its send of input[0..16] to rank 0 (tag 0)"
    );
}

#[test]
fn barrier_that_synchronizes_only_neighbours_is_detected() {
    let choice = define_algorithm!(Barrier, |comm, op| comm
        .send_receive(comm.after(1), op.input, comm.before(1), op.output)
        .await);
    assert!(Case::new(Barrier, 2, 0).verify(choice).is_ok());
    assert_eq!(get_error_message(choice, 3), "rank 0 can leave the barrier before rank 1 has entered it");
}

#[test]
fn barrier_that_relies_on_synchronous_sends_is_detected() {
    let choice = define_algorithm!(Barrier, |comm, op| broadcast(&comm, 0, op.output).await);
    assert_eq!(get_error_message(choice, 2), "rank 0 can leave the barrier before rank 1 has entered it");
}

#[test]
fn leaked_request_and_length_mismatch_are_detected() {
    let leaked = define_algorithm!(Bcast, |comm, op| drop(comm.send(comm.after(1), op.output)));
    assert_eq!(
        get_error_message(leaked, 2),
        "rank 0 returns without waiting for its send of output[0..16] to rank 1 (tag 0)"
    );
    let short = define_algorithm!(Bcast, |comm, op| broadcast(&comm, 0, op.output.subspan(0, 16 >> comm.rank())).await);
    assert!(get_error_message(short, 2).contains("differs in length from the receive into output[0..8] from rank 0"));
}

#[test]
fn out_of_bounds_access_and_write_to_the_input_are_detected() {
    let out_of_bounds = define_algorithm!(Bcast, |comm, op| broadcast(&comm, 0, op.output.subspan(8, 16)).await);
    assert_eq!(get_error_message(out_of_bounds, 2), "rank 0 reads output[8..24], but the buffer has 16 bytes");
    let ignored = define_algorithm!(Reduce, |comm, op| comm.copy(op.input, op.output));
    assert_eq!(get_error_message(ignored, 2), "rank 1 writes output[0..16], but the buffer has 0 bytes");
    let input = define_algorithm!(Allreduce, |comm, op| comm.copy(op.output, op.input));
    assert_eq!(get_error_message(input, 2), "rank 0 writes input[0..16], which is read-only");
}

#[test]
fn exhaustive_sweep_varies_root_block_sizes_and_node_layout() {
    let from_rank_0 = define_algorithm!(Bcast, |comm, op| broadcast(&comm, 0, op.output).await);
    assert_ne!(find_counterexample(from_rank_0, 4).case.root, 0);

    let equal_blocks = define_algorithm!(Allgatherv, |comm, op| {
        op.copy_own_block(&comm);
        let received = op.output.subspan(u64::from(comm.after(1)) * op.input.len, op.input.len);
        comm.swap(comm.after(1), op.input, received).await;
    });
    assert_ne!(find_counterexample(equal_blocks, 2).case.blocks, BlockSizes::Equal);

    let leaders_only = define_algorithm!(Allreduce, |comm, op| {
        if let Some(leaders) = comm.leaders() {
            leaders.run_choice(Choice::default_for(Allreduce), op).await;
        }
    });
    assert_ne!(find_counterexample(leaders_only, 4).case.layout, NodeLayout::PerNode(1));
}
