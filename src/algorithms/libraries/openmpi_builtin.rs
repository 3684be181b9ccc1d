//! The fixed decision of Open MPI's coll/tuned component (`coll_tuned_decision_fixed.c`), which applies where no rule
//! does. The thresholds are the same from 4.1.0 to 5.0.10.

use crate::algorithms::{Call, Collective};

/// `(rank bound, [(size bound in bytes, algorithm id)])`, in ascending order. Both bounds are exclusive.
type Bands = &'static [(u64, &'static [(u64, usize)])];

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const MAX: u64 = u64::MAX;

/// Returns the id of the algorithm that the fixed decision selects for `call`.
pub fn select_algorithm_id(collective: Collective, call: &Call) -> usize {
    let bands: Bands = match (collective, call.commutative) {
        (Collective::Allgather, _) => ALLGATHER,
        (Collective::Allgatherv, _) => ALLGATHERV,
        (Collective::Allreduce, true) => ALLREDUCE,
        (Collective::Allreduce, false) => NON_COMMUTATIVE_ALLREDUCE,
        (Collective::Alltoall, _) => ALLTOALL,
        (Collective::Alltoallv, _) => ALLTOALLV,
        (Collective::Barrier, _) => BARRIER,
        (Collective::Bcast, _) => BCAST,
        (Collective::Gather, _) => GATHER,
        (Collective::Reduce, true) => REDUCE,
        (Collective::Reduce, false) => NON_COMMUTATIVE_REDUCE,
        (Collective::ReduceScatter, true) => REDUCE_SCATTER,
        (Collective::ReduceScatter, false) => &[(MAX, &[(MAX, 1)])],
        (Collective::Scatter, _) => SCATTER,
    };
    // Unlike a rules file, the fixed decision measures one block, except in a reduce-scatter.
    let block_count = if collective == Collective::ReduceScatter { call.ranks.into() } else { 1 };
    find_band(find_band(bands, call.ranks.into()), call.bytes.saturating_mul(block_count))
}

/// Returns the item of the first band whose exclusive upper bound is above `value`, or else of the last band.
fn find_band<T: Copy>(bands: &[(u64, T)], value: u64) -> T {
    bands[bands.partition_point(|&(bound, _)| bound <= value).min(bands.len() - 1)].1
}

#[rustfmt::skip]
const ALLGATHER: Bands = &[
    (3, &[(MAX, 6)]),
    (32, &[(MAX, 3)]),
    (64, &[(KIB, 3), (64 * KIB, 5), (MAX, 4)]),
    (128, &[(512, 3), (64 * KIB, 5), (MAX, 4)]),
    (256, &[(512, 3), (128 * KIB, 5), (512 * KIB, 4), (MIB, 5), (MAX, 4)]),
    (512, &[(32, 3), (128, 2), (KIB, 3), (128 * KIB, 5), (512 * KIB, 4), (MIB, 5), (MAX, 4)]),
    (1024, &[(64, 3), (256, 2), (2 * KIB, 3), (MAX, 5)]),
    (2048, &[(4, 3), (8, 2), (16, 3), (32, 2), (256, 3), (512, 2), (4 * KIB, 3), (MAX, 5)]),
    (4096, &[(32, 2), (128, 3), (512, 2), (4 * KIB, 3), (MAX, 5)]),
    (MAX, &[(2, 3), (8, 2), (16, 3), (512, 2), (4 * KIB, 3), (MAX, 5)]),
];

#[rustfmt::skip]
const ALLGATHERV: Bands = &[
    (3, &[(2 * KIB, 3), (4 * KIB, 5), (8 * KIB, 3), (MAX, 5)]),
    (8, &[(256, 1), (4 * KIB, 4), (8 * KIB, 3), (16 * KIB, 4), (256 * KIB, 2), (MAX, 4)]),
    (16, &[(KIB, 1), (MAX, 2)]),
    (32, &[(128, 1), (256 * KIB, 2), (MAX, 3)]),
    (64, &[(256, 1), (8 * KIB, 2), (MAX, 3)]),
    (128, &[(256, 1), (4 * KIB, 2), (MAX, 3)]),
    (256, &[(KIB, 2), (64 * KIB, 4), (MAX, 3)]),
    (512, &[(KIB, 2), (MAX, 3)]),
    (1024, &[(512, 2), (KIB, 1), (4 * KIB, 2), (MIB, 4), (MAX, 3)]),
    (MAX, &[(4 * KIB, 2), (MAX, 4)]),
];

#[rustfmt::skip]
const ALLREDUCE: Bands = &[
    (4, &[(8, 4), (4 * KIB, 3), (8 * KIB, 4), (16 * KIB, 3), (64 * KIB, 4), (256 * KIB, 5), (MAX, 6)]),
    (8, &[(16, 4), (8 * KIB, 3), (MAX, 6)]),
    (16, &[(8 * KIB, 3), (MAX, 6)]),
    (32, &[(64, 5), (4 * KIB, 3), (MAX, 6)]),
    (64, &[(128, 5), (MAX, 6)]),
    (128, &[(256 * KIB, 3), (MAX, 6)]),
    (256, &[(128 * KIB, 2), (256 * KIB, 3), (MAX, 6)]),
    (512, &[(4 * KIB, 2), (MAX, 6)]),
    (2048, &[(2 * KIB, 2), (16 * KIB, 3), (MAX, 6)]),
    (4096, &[(2 * KIB, 2), (4 * KIB, 5), (16 * KIB, 3), (MAX, 6)]),
    (MAX, &[(2 * KIB, 2), (16 * KIB, 5), (32 * KIB, 3), (MAX, 6)]),
];

#[rustfmt::skip]
const NON_COMMUTATIVE_ALLREDUCE: Bands = &[
    (4, &[(128 * KIB, 3), (MAX, 1)]),
    (8, &[(MAX, 3)]),
    (16, &[(MIB, 3), (MAX, 2)]),
    (128, &[(MAX, 3)]),
    (256, &[(128 * KIB, 2), (512 * KIB, 3), (MAX, 2)]),
    (512, &[(4 * KIB, 2), (512 * KIB, 3), (MAX, 2)]),
    (MAX, &[(2 * KIB, 2), (MAX, 3)]),
];

#[rustfmt::skip]
const ALLTOALL: Bands = &[
    (3, &[(2, 2), (4, 5), (16, 2), (64, 5), (256, 2), (4 * KIB, 5), (32 * KIB, 2), (256 * KIB, 4), (MIB, 5),
        (MAX, 2)]),
    (8, &[(8 * KIB, 4), (16 * KIB, 1), (64 * KIB, 4), (512 * KIB, 1), (MIB, 2), (MAX, 1)]),
    (16, &[(256 * KIB, 4), (MAX, 1)]),
    (32, &[(4, 4), (512, 3), (8 * KIB, 4), (32 * KIB, 1), (256 * KIB, 4), (512 * KIB, 1), (MAX, 4)]),
    (64, &[(512, 3), (512 * KIB, 1), (MAX, 4)]),
    (128, &[(KIB, 3), (2 * KIB, 1), (4 * KIB, 4), (256 * KIB, 1), (MAX, 2)]),
    (256, &[(KIB, 3), (2 * KIB, 4), (256 * KIB, 1), (MAX, 2)]),
    (512, &[(KIB, 3), (8 * KIB, 4), (32 * KIB, 1), (MAX, 2)]),
    (1024, &[(512, 3), (8 * KIB, 4), (16 * KIB, 1), (128 * KIB, 4), (256 * KIB, 1), (MAX, 2)]),
    (2048, &[(512, 3), (KIB, 4), (2 * KIB, 1), (16 * KIB, 4), (256 * KIB, 1), (MAX, 4)]),
    (4096, &[(KIB, 3), (4 * KIB, 4), (8 * KIB, 1), (128 * KIB, 4), (MAX, 1)]),
    (MAX, &[(2 * KIB, 3), (8 * KIB, 4), (16 * KIB, 1), (32 * KIB, 4), (64 * KIB, 1), (MAX, 4)]),
];

#[rustfmt::skip]
const ALLTOALLV: Bands = &[
    (4, &[(MAX, 2)]),
    (64, &[(MAX, 1)]),
    (128, &[(MAX, 2)]),
    (256, &[(MAX, 1)]),
    (1024, &[(MAX, 2)]),
    (MAX, &[(MAX, 1)]),
];

#[rustfmt::skip]
const BARRIER: Bands = &[
    (4, &[(MAX, 3)]),
    (8, &[(MAX, 1)]),
    (64, &[(MAX, 3)]),
    (256, &[(MAX, 4)]),
    (512, &[(MAX, 6)]),
    (1024, &[(MAX, 4)]),
    (4096, &[(MAX, 6)]),
    (MAX, &[(MAX, 4)]),
];

#[rustfmt::skip]
const BCAST: Bands = &[
    (4, &[(32, 3), (256, 5), (512, 3), (KIB, 7), (32 * KIB, 1), (128 * KIB, 5), (256 * KIB, 2), (512 * KIB, 1),
        (MIB, 6), (MAX, 5)]),
    (8, &[(64, 5), (128, 6), (2 * KIB, 5), (8 * KIB, 6), (MIB, 1), (MAX, 2)]),
    (16, &[(8, 7), (64, 5), (4 * KIB, 7), (16 * KIB, 5), (32 * KIB, 6), (MAX, 1)]),
    (32, &[(4 * KIB, 7), (MIB, 6), (MAX, 8)]),
    (64, &[(2 * KIB, 6), (MAX, 7)]),
    (128, &[(MAX, 7)]),
    (256, &[(2, 6), (16 * KIB, 5), (32 * KIB, 1), (64 * KIB, 5), (MAX, 7)]),
    (1024, &[(16 * KIB, 7), (32 * KIB, 4), (MAX, 7)]),
    (2048, &[(512 * KIB, 7), (MAX, 8)]),
    (4096, &[(256 * KIB, 7), (MAX, 8)]),
    (MAX, &[(8 * KIB, 7), (16 * KIB, 5), (256 * KIB, 7), (MAX, 8)]),
];

#[rustfmt::skip]
const GATHER: Bands = &[
    (4, &[(2, 3), (4, 1), (32 * KIB, 2), (64 * KIB, 1), (128 * KIB, 2), (MAX, 3)]),
    (8, &[(KIB, 2), (8 * KIB, 1), (32 * KIB, 2), (256 * KIB, 1), (MAX, 3)]),
    (256, &[(MAX, 2)]),
    (512, &[(2 * KIB, 2), (8 * KIB, 1), (MAX, 2)]),
    (MAX, &[(MAX, 2)]),
];

#[rustfmt::skip]
const REDUCE: Bands = &[
    (4, &[(8, 7), (16, 4), (32, 3), (256 * KIB, 1), (512 * KIB, 3), (MIB, 2), (MAX, 3)]),
    (8, &[(4 * KIB, 4), (64 * KIB, 2), (256 * KIB, 5), (512 * KIB, 1), (MIB, 5), (MAX, 1)]),
    (16, &[(8 * KIB, 4), (MAX, 5)]),
    (32, &[(4 * KIB, 4), (MAX, 5)]),
    (256, &[(MAX, 5)]),
    (512, &[(8 * KIB, 5), (16 * KIB, 6), (MAX, 5)]),
    (2048, &[(MAX, 5)]),
    (4096, &[(512, 5), (KIB, 6), (8 * KIB, 5), (16 * KIB, 6), (MAX, 5)]),
    (MAX, &[(16, 5), (32, 6), (KIB, 5), (2 * KIB, 6), (8 * KIB, 5), (16 * KIB, 6), (MAX, 5)]),
];

#[rustfmt::skip]
const NON_COMMUTATIVE_REDUCE: Bands = &[
    (4, &[(8, 6), (MAX, 1)]),
    (8, &[(MAX, 1)]),
    (16, &[(KIB, 6), (8 * KIB, 1), (16 * KIB, 6), (256 * KIB, 1), (MAX, 6)]),
    (128, &[(MAX, 6)]),
    (256, &[(512, 6), (KIB, 1), (MAX, 6)]),
    (MAX, &[(MAX, 6)]),
];

#[rustfmt::skip]
const REDUCE_SCATTER: Bands = &[
    (4, &[(64 * KIB, 3), (128 * KIB, 4), (MAX, 3)]),
    (8, &[(8, 1), (256 * KIB, 2), (MAX, 3)]),
    (32, &[(256 * KIB, 2), (MAX, 3)]),
    (64, &[(64, 1), (2 * KIB, 2), (512 * KIB, 4), (MAX, 3)]),
    (128, &[(256, 1), (512, 2), (2 * KIB, 4), (4 * KIB, 2), (MAX, 4)]),
    (256, &[(256, 1), (512, 2), (MAX, 4)]),
    (512, &[(256, 1), (KIB, 2), (MAX, 4)]),
    (1024, &[(512, 1), (2 * KIB, 2), (8 * KIB, 4), (16 * KIB, 2), (MAX, 4)]),
    (2048, &[(512, 1), (4 * KIB, 2), (16 * KIB, 4), (32 * KIB, 2), (MAX, 4)]),
    (4096, &[(512, 1), (4 * KIB, 2), (MAX, 4)]),
    (MAX, &[(KIB, 1), (8 * KIB, 2), (MAX, 4)]),
];

#[rustfmt::skip]
const SCATTER: Bands = &[
    (4, &[(2, 3), (128 * KIB, 1), (256 * KIB, 3), (MAX, 1)]),
    (8, &[(2 * KIB, 2), (4 * KIB, 1), (8 * KIB, 2), (32 * KIB, 1), (MIB, 3), (MAX, 1)]),
    (16, &[(16 * KIB, 2), (MIB, 3), (MAX, 1)]),
    (32, &[(16 * KIB, 2), (32 * KIB, 1), (MAX, 3)]),
    (64, &[(512, 2), (8 * KIB, 3), (16 * KIB, 2), (MAX, 3)]),
    (MAX, &[(512, 2), (MAX, 3)]),
];
