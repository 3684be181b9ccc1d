//! How a registry entry maps to an algorithm of a real library: its identifier there, and its restrictions.
//!
//! A target offers only the entries that have a binding, and a binding cannot be built without its restrictions. So
//! no new or renamed algorithm counts as safe by default.

use std::ops::Range;

use super::version::Version;

/// The library implementation that a registry entry models.
#[derive(Clone, Copy, Debug)]
pub enum LibraryBinding {
    OpenMpi(OpenMpiBinding),
    /// The leaves of MPICH's selection tree that run this algorithm, the one with the fewest parameters first.
    Mpich(&'static [MpichLeaf]),
    /// SimGrid exports the algorithm under the entry's own name.
    Smpi(SmpiSupport),
}

/// An algorithm of Open MPI's coll/tuned component.
#[derive(Clone, Copy, Debug)]
pub struct OpenMpiBinding {
    /// The number that names the algorithm in a rules file.
    pub id: usize,
    /// In addition to the entry's requirements, which Open MPI does not check either.
    pub restrictions: &'static [OpenMpiRestriction],
}

/// A limit of an Open MPI algorithm that the library does not report when a rule selects it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMpiRestriction {
    /// Earlier releases abort on its id.
    Since(Version),
    /// It partitions the data by elements, so all ranks must use the same datatype.
    MatchingTypes,
    /// As `MatchingTypes`, but only with a nonzero segment size.
    MatchingTypesIfSegmented,
    /// As `MatchingTypes`, but only in releases before this one.
    MatchingTypesBefore(Version),
    /// It aborts unless the communicator has exactly 2 ranks.
    TwoRanks,
    /// It multiplies the count by the rank count in an `int`, which overflows from 2^31 elements.
    TotalCountFitsInt,
    /// For a non-commutative operation, the library runs its linear algorithm instead.
    FallsBackIfNonCommutative,
    /// With fewer elements than this, the library runs another algorithm instead.
    FallsBackBelow(MinElements),
}

/// The number of elements that an algorithm needs in order to partition the vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MinElements {
    Two,
    /// The largest power of two that is at most the rank count.
    PowerOfTwoOfRanks,
    Ranks,
}

/// A leaf `algorithm=MPIR_<Collective>_intra_<name>` of MPICH's selection tree.
#[derive(Clone, Debug)]
pub struct MpichLeaf {
    pub name: &'static str,
    /// MPICH checks none of these: a call that violates one aborts, crashes or gets wrong data.
    pub preconditions: &'static [MpichPrecondition],
    /// The releases that have the leaf.
    pub releases: Range<Version>,
    /// The keys that must appear under the leaf. MPICH reads uninitialised memory for one that is missing.
    pub parameters: &'static [&'static str],
    /// The value of the `tree_type` parameter, if the leaf has one and the model depends on it.
    pub tree_type: Option<MpichTreeType>,
    /// The entry that takes the calls that violate a precondition, if not the collective's general fallback.
    pub fallback: Option<&'static str>,
}

/// A property that every call must have before it reaches an MPICH leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MpichPrecondition {
    Commutative,
    BuiltInOperation,
    PowerOfTwo,
    /// The element count is at least the largest power of two that is at most the rank count.
    EnoughElements,
    EqualBlocks,
    /// Some node holds several ranks, and the communicator is not itself a stage of an `smp` algorithm.
    ParentCommunicator,
    InPlace,
    NotInPlace,
    /// All ranks use the same datatype. No condition of the tree can test this, so such a leaf is never safe.
    MatchingTypes,
}

/// The shape of a tree in MPICH's `tree` and `pipelined_tree` algorithms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MpichTreeType {
    Kary,
    Knomial,
}

impl MpichLeaf {
    /// The releases whose selection tree has this format. MPICH 5.1 replaced it.
    pub const ALL_RELEASES: Range<Version> = Version(4, 0, 0)..Version(5, 1, 0);

    /// Creates a leaf that has no parameters and exists in [`ALL_RELEASES`](Self::ALL_RELEASES).
    pub const fn new(name: &'static str, preconditions: &'static [MpichPrecondition]) -> Self {
        Self { name, preconditions, releases: Self::ALL_RELEASES, parameters: &[], tree_type: None, fallback: None }
    }

    /// Sets the first release that has the leaf.
    pub const fn added_in(self, major: u32, minor: u32) -> Self {
        Self { releases: Version(major, minor, 0)..self.releases.end, ..self }
    }

    /// Sets the first release that no longer has the leaf.
    pub const fn removed_in(self, major: u32, minor: u32) -> Self {
        Self { releases: self.releases.start..Version(major, minor, 0), ..self }
    }

    pub const fn with_parameters(self, parameters: &'static [&'static str]) -> Self {
        Self { parameters, ..self }
    }

    pub const fn with_tree_type(self, tree_type: MpichTreeType) -> Self {
        Self { tree_type: Some(tree_type), ..self }
    }

    pub const fn with_fallback(self, entry_name: &'static str) -> Self {
        Self { fallback: Some(entry_name), ..self }
    }
}

/// For which calls SimGrid's implementation of an algorithm is correct, given that the entry's requirements hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SmpiSupport {
    Correct,
    /// Correct for the calls that pass all these guards.
    Guarded(&'static [SmpiGuard]),
    /// Incorrect for calls that no guard can exclude. The text completes "SimGrid's implementation ...".
    Defective(&'static str),
}

/// A condition without which SimGrid's implementation returns wrong data, throws or hangs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SmpiGuard {
    OnePerNode,
    SeveralPerNode,
    /// Each node holds a power of two of ranks, or the nodes differ, in which case SimGrid ignores them.
    PowerOfTwoPerNode,
    /// Each node holds the same number of consecutive ranks.
    BlockPlacement,
    RootZero,
    ElementPerRank,
    /// Each half of the vector fills a segment of 1 KiB.
    TwoSegments,
    /// The length of SimGrid's fixed-size request arrays.
    AtMost128Ranks,
    EqualBlocks,
    /// Sufficient for the ranks to form a 2D mesh.
    EvenRanks,
    /// Sufficient for the ranks to form a 3D mesh.
    PowerOfTwoFromFour,
    /// A sum, minimum or maximum of a predefined arithmetic type.
    PlainArithmetic,
}
