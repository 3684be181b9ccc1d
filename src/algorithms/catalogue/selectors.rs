//! The fixed decisions that some of SimGrid's algorithms contain: they call one of SimGrid's own selectors, whatever
//! selector the job has.
//!
//! The baselines in `rules` state the same selectors as decision tables. A test compares the two.

use super::{allgather, allreduce, alltoall, bcast, reduce, reduce_scatter};
use crate::algorithms::{Algorithm, Call, Choice, Collective};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// SimGrid's `mpich` selector without its node-aware branches, which is what the two-level algorithms run within a
/// node and among the node leaders. Collectives that no algorithm selects this way get `default`.
pub fn select_flat_mpich(collective: Collective, call: &Call) -> &'static Algorithm {
    let Call { ranks, bytes, .. } = *call;
    let total_bytes = bytes.saturating_mul(ranks.into());
    // Recursive halving needs one element for each rank of the largest power of two.
    let can_halve = call.commutative && bytes >= u64::from(call.element_size) << ranks.ilog2();
    match collective {
        Collective::Allgather if ranks.is_power_of_two() && total_bytes < 512 * KIB => &allgather::DOUBLING,
        Collective::Allgather if total_bytes <= 80 * KIB => &allgather::BRUCK,
        Collective::Allgather => &allgather::SHIFT,

        Collective::Allreduce if can_halve && bytes > 2 * KIB => &allreduce::HALVING,
        Collective::Allreduce => &allreduce::DOUBLING,

        Collective::Bcast if ranks <= 8 || bytes < 12 * KIB => &bcast::BINOMIAL,
        Collective::Bcast if ranks.is_multiple_of(2) && bytes < 512 * KIB => &bcast::SCATTER_DOUBLING,
        Collective::Bcast => &bcast::SCATTER_RING,

        Collective::Reduce if can_halve && bytes >= 2 * KIB => &reduce::SCATTER_GATHER,
        Collective::Reduce => &reduce::BINOMIAL_UNLESS_EMPTY,

        Collective::ReduceScatter if call.commutative && total_bytes > 2 * MIB => &reduce_scatter::PAIRWISE,
        Collective::ReduceScatter if !call.commutative && ranks.is_power_of_two() => &reduce_scatter::BIT_REVERSED,
        Collective::ReduceScatter => &reduce_scatter::DOUBLING,

        _ => Choice::default_for(collective).algorithm(),
    }
}

/// The alltoall of SimGrid's `ompi` selector, which follows the fixed decisions of Open MPI 4.1.
pub fn select_ompi_alltoall(call: &Call) -> &'static Algorithm {
    const NEVER: std::ops::Range<u64> = 0..0;
    // The block sizes in bytes that use Bruck's algorithm, and those that use a pairwise exchange.
    let (bruck_sizes, pairwise_sizes) = match call.ranks {
        ..=2 => {
            let is_linear = matches!(call.bytes, 2..4 | 16..64 | 256..4096 | 32_768..MIB);
            return if is_linear { &alltoall::LINEAR_CONCURRENT } else { &alltoall::PAIR };
        }
        3..8 => (NEVER, 512 * KIB..MIB),
        8..16 => (NEVER, NEVER),
        16..32 => (4..512, NEVER),
        32..64 => (0..512, NEVER),
        64..256 => (0..KIB, 256 * KIB..u64::MAX),
        256..512 => (0..KIB, 32 * KIB..u64::MAX),
        512..1024 => (0..512, 256 * KIB..u64::MAX),
        1024..2048 => (0..512, NEVER),
        2048..4096 => (0..KIB, NEVER),
        4096.. => (0..2 * KIB, NEVER),
    };
    if bruck_sizes.contains(&call.bytes) {
        &alltoall::BRUCK
    } else if !pairwise_sizes.contains(&call.bytes) {
        &alltoall::LINEAR_CONCURRENT
    } else if call.ranks.is_power_of_two() {
        &alltoall::PAIR
    } else {
        &alltoall::SHIFT
    }
}
