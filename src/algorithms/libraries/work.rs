//! The processor work that Open MPI's implementation of an algorithm does beyond that of its family.
//!
//! A family sends the library's messages, but copies as little as it can and needs no datatypes. The amounts here are
//! those of the busiest rank, from `ompi/mca/coll/base/coll_base_*.c` of Open MPI 4.1.6.

use crate::algorithms::{
    Call, Collective, LibraryWork,
    blocks::tree::TreeShape,
    families::{Plan, tree::TreeReduce},
};

/// glibc's `malloc` maps a block of this size anew on every call (`DEFAULT_MMAP_THRESHOLD_MAX`).
const ALWAYS_MAPPED_BYTES: u64 = 32 << 20;
/// Smaller blocks stay on glibc's heap (`DEFAULT_MMAP_THRESHOLD_MIN`).
const MIN_TRIMMED_BYTES: u64 = 128 << 10;

/// Returns the work of Open MPI's `collective` when it runs as `plan`.
pub(in crate::algorithms) fn describe_openmpi_work(collective: Collective, plan: &Plan, call: &Call) -> LibraryWork {
    let (ranks, bytes) = (u64::from(call.ranks), call.bytes);
    let round_count = u64::from(ranks.next_power_of_two().ilog2());
    let total_bytes = bytes.saturating_mul(ranks);
    match (collective, plan) {
        // Each round builds an indexed datatype of half of the blocks, and copies them back from the receive buffer.
        (Collective::Alltoall, Plan::BruckAlltoall(_)) => LibraryWork {
            datatype_count: round_count,
            datatype_block_count: round_count * ranks / 2,
            ..describe_buffers(round_count.saturating_mul(total_bytes / 2), &[total_bytes])
        },
        // The result is rotated into place through a temporary buffer.
        (Collective::Allgather, Plan::RadixAllgather(_)) => {
            describe_buffers(total_bytes.saturating_mul(2), &[total_bytes])
        }
        // Each step builds one indexed datatype for its send and one for its receive.
        (Collective::Allgatherv, Plan::RadixAllgather(_)) => describe_datatypes(2 * round_count, 2 * ranks),
        (Collective::Allgatherv, Plan::NeighborExchange(_)) => describe_datatypes(ranks - 2, 2 * (ranks - 2)),
        (Collective::Allgatherv, Plan::GatherBcast(_)) => describe_datatypes(1, ranks),
        // These reductions start with a copy of the whole input.
        (_, Plan::RecursiveDoublingAllreduce(_)) => describe_buffers(bytes, &[bytes]),
        (_, Plan::RabenseifnerAllreduce(_)) => exclude_untouched(describe_buffers(bytes, &[bytes]), bytes / 2),
        (_, Plan::RingAllreduce(_)) => describe_buffers(bytes, &[]),
        (_, Plan::RabenseifnerReduce(_)) => exclude_untouched(describe_buffers(bytes, &[bytes, bytes]), bytes / 2),
        (_, Plan::RecursiveHalvingReduceScatter(_)) => {
            // Only a rank into which another is folded receives more than half of the vector.
            let untouched_bytes = if ranks.is_power_of_two() { total_bytes / 2 } else { 0 };
            exclude_untouched(describe_buffers(total_bytes, &[total_bytes, total_bytes]), untouched_bytes)
        }
        (_, Plan::RingReduceScatter(_)) => describe_buffers(total_bytes, &[total_bytes, bytes, bytes]),
        (_, Plan::ReduceThenScatter(_)) => describe_buffers(0, &[total_bytes]),
        (_, Plan::TreeReduce(TreeReduce { shape: TreeShape::FlatDescending, .. })) => describe_buffers(0, &[bytes]),
        // An inner rank has an accumulator and two receive buffers.
        (_, Plan::TreeReduce(TreeReduce { flow, .. })) => {
            let segment_bytes = if flow.segment == 0 { bytes } else { flow.segment };
            describe_buffers(0, &[bytes, segment_bytes, segment_bytes])
        }
        // The root's largest child stages the blocks of its subtree.
        (_, Plan::KnomialGatherScatter(_)) if ranks > 3 => describe_buffers(0, &[total_bytes / 2]),
        _ => LibraryWork::default(),
    }
}

fn describe_datatypes(datatype_count: u64, datatype_block_count: u64) -> LibraryWork {
    LibraryWork { datatype_count, datatype_block_count, ..LibraryWork::default() }
}

/// Excludes `untouched_bytes` of the temporary buffers of `work`, whose pages cause no faults.
fn exclude_untouched(work: LibraryWork, untouched_bytes: u64) -> LibraryWork {
    LibraryWork {
        mapped_bytes: work.mapped_bytes.saturating_sub(untouched_bytes),
        trimmed_bytes: work.trimmed_bytes.saturating_sub(untouched_bytes),
        ..work
    }
}

/// Describes copies of `copied_bytes`, and temporary buffers of `buffer_bytes` that each call allocates and frees.
///
/// glibc keeps freed memory for the next call unless a block is too large for its heap, or the free memory reaches
/// twice the largest block, at which it trims the heap.
fn describe_buffers(copied_bytes: u64, buffer_bytes: &[u64]) -> LibraryWork {
    let largest_bytes = buffer_bytes.iter().copied().max().unwrap_or(0);
    let total_bytes = buffer_bytes.iter().copied().fold(0, u64::saturating_add);
    let mut work = LibraryWork { copied_bytes, ..LibraryWork::default() };
    match largest_bytes {
        ALWAYS_MAPPED_BYTES.. => work.mapped_bytes = total_bytes,
        MIN_TRIMMED_BYTES.. if total_bytes >= 2 * largest_bytes => work.trimmed_bytes = total_bytes,
        _ => {}
    }
    work
}
