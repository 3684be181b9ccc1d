//! A coarse classification of schedules by their communication pattern.

use super::{
    Call, Choice,
    blocks::tree::TreeShape,
    families::{
        Plan,
        tree::{TreeBcast, TreeReduce},
    },
};

/// Schedules of one kind load a machine in the same way, so a model misjudges them in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ScheduleKind {
    /// One rank communicates with all others.
    Flat,
    /// One or a few chains of consecutive ranks.
    Chain,
    /// A tree whose subtrees are consecutive ranks, so that most edges are short.
    Tree,
    /// A tree whose leaves are far from their parents.
    StridedTree,
    /// All ranks exchange data in each of a logarithmic number of rounds.
    Doubling,
    /// The vector is divided among the ranks in a logarithmic number of rounds.
    Halving,
    /// Bruck's alltoall, which packs its messages.
    PackedRounds,
    /// All ranks exchange data with their neighbours in a linear number of steps.
    Ring,
    /// All ranks exchange data with all others, one at a time.
    Pairwise,
    /// All ranks exchange data with all others, many at a time.
    Burst,
    /// A sequence of other collectives, or a pattern of its own.
    Other,
}

impl ScheduleKind {
    /// Classifies the schedule of `choice` in `call`, which must meet its requirements.
    pub fn classify(choice: Choice, call: &Call) -> Self {
        match choice.resolve_schedule(call).plan {
            Plan::TreeBcast(TreeBcast { shape, .. }) | Plan::TreeReduce(TreeReduce { shape, .. }) => {
                Self::classify_tree(shape)
            }
            Plan::TreeReduceBcast(tree) if tree.radix >= call.ranks => Self::Flat,
            Plan::LinearGatherScatter(_) | Plan::SynchronizedGather(_) | Plan::SequentialLinearBcast(_) => Self::Flat,
            Plan::TreeReduceBcast(_) | Plan::KnomialGatherScatter(_) => Self::Tree,
            Plan::SplitBinaryTreeBcast(_) | Plan::DoubleTree(_) => Self::StridedTree,
            Plan::RecursiveDoublingAllgather(_)
            | Plan::RecursiveDoublingAllreduce(_)
            | Plan::RecursiveDoublingBarrier(_)
            | Plan::RecursiveDoublingReduceScatter(_)
            | Plan::RecursiveExchange(_)
            | Plan::RecursiveMultiplying(_)
            | Plan::RadixAllgather(_)
            | Plan::DistanceHalvingAllgather(_)
            | Plan::Dissemination(_)
            | Plan::FullDissemination(_)
            | Plan::Sparbit(_) => Self::Doubling,
            Plan::RabenseifnerAllreduce(_)
            | Plan::RabenseifnerReduce(_)
            | Plan::RecursiveHalvingReduceScatter(_)
            | Plan::BitReversedHalving(_)
            | Plan::RadixReduceScatter(_)
            | Plan::ScatterAllgather(_) => Self::Halving,
            Plan::BruckAlltoall(_) => Self::PackedRounds,
            Plan::RingAllgather(_)
            | Plan::PrepostedRingAllgather(_)
            | Plan::SegmentedRingAllgather(_)
            | Plan::NeighborExchange(_)
            | Plan::RingAllreduce(_)
            | Plan::RingReduceScatter(_)
            | Plan::DoubleRingBarrier(_) => Self::Ring,
            Plan::PairwiseExchange(_) | Plan::PairwiseReduceScatter(_) => Self::Pairwise,
            Plan::LinearExchange(_) | Plan::SlidingWindowExchange(_) => Self::Burst,
            _ => Self::Other,
        }
    }

    /// Whether the two kinds are equal, or differ only in the shape of a tree of logarithmic depth.
    pub fn is_similar_to(self, other: Self) -> bool {
        self == other || [self, other].iter().all(|kind| matches!(kind, Self::Tree | Self::StridedTree))
    }

    const fn classify_tree(shape: TreeShape) -> Self {
        use TreeShape::*;
        match shape {
            Flat | FlatDescending => Self::Flat,
            Chains(_) => Self::Chain,
            KnomialNear(_) | KnomialFar(_) | KnomialPreorder(_) | InOrder => Self::Tree,
            Heap(_) | Strided | StridedBinomial => Self::StridedTree,
        }
    }
}
