//! All ranks of an allreduce evaluate the same expression, and so get the same bits.

use coll_tune::{
    algorithms::{Choice, Collective::Allreduce, Comm, Operands, Rank, Span},
    verifier::{Case, NodeLayout, VerificationError},
};
use itertools::iproduct;

use super::define_algorithm;

/// Exchanges the inputs of all ranks, and returns a writable copy of each, indexed by rank.
async fn gather_inputs(comm: &Comm<'_>, op: &Operands<'_>) -> Vec<Span> {
    let inputs: Vec<_> = (0..comm.size()).map(|_| comm.scratch(op.input.len)).collect();
    comm.copy(op.input, inputs[comm.rank() as usize]);
    let sends = comm.others().map(|peer| (peer, op.input));
    comm.post_round(sends, comm.others().map(|peer: Rank| (peer, inputs[peer as usize]))).await;
    inputs
}

fn get_error_message(choice: Choice, ranks: u32) -> String {
    let error = Case::new(Allreduce, ranks, 16).verify(choice).unwrap_err();
    std::assert_matches!(error, VerificationError::DifferentExpressions { .. });
    error.to_string()
}

#[test]
fn swapped_operands_of_a_commutative_operation_are_detected() {
    let choice = define_algorithm!(Allreduce, |comm, op| {
        comm.swap(comm.rank() ^ 1, op.input, op.output).await;
        comm.reduce(op.input, op.output);
    });
    assert_eq!(
        get_error_message(choice, 2),
        "ranks 0 and 1 can get different bits in output[0..16]: rank 0 computes x0 ⊕ x1 where rank 1 computes x1 ⊕ x0 \
         (xN is the input of rank N)"
    );
}

#[test]
fn different_association_in_rank_order_is_detected() {
    let choice = define_algorithm!(Allreduce, |comm, op| {
        let inputs = gather_inputs(&comm, &op).await;
        let pairs = if comm.rank() == 2 { [(1, 2), (0, 2)] } else { [(0, 1), (1, 2)] };
        pairs.into_iter().for_each(|(left, right)| comm.reduce(inputs[left], inputs[right]));
        comm.copy(inputs[2], op.output);
    });
    let message = get_error_message(choice, 3);
    assert!(message.contains("rank 0 computes (x0 ⊕ x1) ⊕ x2 where rank 2 computes x0 ⊕ (x1 ⊕ x2)"), "{message}");
    let non_commutative = Case { commutative: false, ..Case::new(Allreduce, 3, 16) };
    std::assert_matches!(non_commutative.verify(choice), Err(VerificationError::DifferentExpressions { rank: 2, .. }));
}

#[test]
fn difference_in_one_element_of_an_inner_subexpression_is_detected() {
    let choice = define_algorithm!(Allreduce, |comm, op| {
        let inputs = gather_inputs(&comm, &op).await;
        let [(head_0, tail_0), (head_1, tail_1)] = [inputs[0], inputs[1]].map(|input| input.split_at(12));
        comm.reduce(head_0, head_1);
        if comm.rank() == 3 {
            comm.reduce(tail_1, tail_0);
            comm.copy(tail_0, tail_1);
        } else {
            comm.reduce(tail_0, tail_1);
        }
        comm.reduce(inputs[1], inputs[2]);
        comm.reduce(inputs[2], inputs[3]);
        comm.copy(inputs[3], op.output);
    });
    let message = get_error_message(choice, 4);
    assert!(message.contains("output[12..16]: rank 0 computes x0 ⊕ x1 where rank 3 computes x1 ⊕ x0"), "{message}");
}

#[test]
fn expression_that_all_ranks_compute_independently_is_accepted() {
    let choice = define_algorithm!(Allreduce, |comm, op| {
        let inputs = gather_inputs(&comm, &op).await;
        comm.reduce(inputs[2], inputs[0]);
        comm.reduce(inputs[0], inputs[1]);
        comm.copy(inputs[1], op.output);
    });
    assert!(Case::new(Allreduce, 3, 16).verify(choice).unwrap().is_some());
}

/// In these algorithms several ranks reduce the same elements; in all others one rank reduces and the rest copy.
#[test]
fn algorithms_with_redundant_reductions_give_identical_expressions() {
    let mut names = ["rdb", "smp_rdb", "mvapich2_two_level", "openmpi_recursive_doubling", "mpir_recursive_doubling"]
        .map(String::from)
        .to_vec();
    for (name, radix) in
        iproduct!(["mpir_recexch", "mpir_recursive_multiplying", "recursive_exchange"], [2, 3, 4, 7, 64])
    {
        names.push(format!("{name}:radix={radix}"));
    }
    for (name, ranks, ranks_per_node) in iproduct!(&names, [2, 3, 4, 12, 16, 28], [1, 2]) {
        let case = Case { layout: NodeLayout::PerNode(ranks_per_node), ..Case::new(Allreduce, ranks, 512) };
        let result = case.verify(Choice::parse(Allreduce, name).unwrap());
        std::assert_matches!(result, Ok(Some(_)), "{name} on {case}");
    }
}
