//! The MPI collectives that are tuned, and their names.

use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount, IntoStaticStr, VariantArray};

use crate::text;

/// A blocking MPI collective on an intracommunicator.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumCount,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Collective {
    /// `MPI_Allgather`.
    Allgather,
    /// `MPI_Allgatherv`.
    Allgatherv,
    /// `MPI_Allreduce`.
    Allreduce,
    /// `MPI_Alltoall`.
    Alltoall,
    /// `MPI_Alltoallv`.
    Alltoallv,
    /// `MPI_Barrier`.
    Barrier,
    /// `MPI_Bcast`.
    Bcast,
    /// `MPI_Gather`.
    Gather,
    /// `MPI_Reduce`.
    Reduce,
    /// `MPI_Reduce_scatter`.
    ReduceScatter,
    /// `MPI_Scatter`.
    Scatter,
}

impl Collective {
    /// All collectives in alphabetical order, which is also the order of their discriminants.
    pub const ALL: [Self; Self::COUNT] = *Self::VARIANTS.as_array().expect("COUNT is the number of variants");

    /// All collectives in dependency order: each follows every other collective that its algorithms call through the
    /// selector.
    pub const TUNING_ORDER: [Self; Self::COUNT] = [
        Self::Barrier,
        Self::Bcast,
        Self::Reduce,
        Self::Gather,
        Self::Scatter,
        Self::Allgather,
        Self::Allgatherv,
        Self::Alltoall,
        Self::Alltoallv,
        Self::ReduceScatter,
        Self::Allreduce,
    ];

    /// The name on the command line and in files, such as `reduce_scatter`.
    pub const fn name(self) -> &'static str {
        self.into_str()
    }

    /// Whether the collective applies a reduction operation.
    pub const fn reduces(self) -> bool {
        matches!(self, Self::Allreduce | Self::Reduce | Self::ReduceScatter)
    }

    /// Whether the collective has a `root` argument.
    pub const fn has_root(self) -> bool {
        matches!(self, Self::Bcast | Self::Gather | Self::Reduce | Self::Scatter)
    }

    /// Whether [`Call::bytes`](super::Call::bytes) is the size of one rank's block, and not of the whole vector.
    pub const fn moves_blocks(self) -> bool {
        !matches!(self, Self::Allreduce | Self::Barrier | Self::Bcast | Self::Reduce)
    }

    /// Whether all ranks know [`Call::bytes`](super::Call::bytes), so that rules may test it.
    pub const fn selects_by_bytes(self) -> bool {
        !matches!(self, Self::Alltoallv | Self::Barrier)
    }
}

/// The other blocking collectives of the MPI standard.
const UNTUNED_COLLECTIVES: [&str; 11] = [
    "alltoallw",
    "exscan",
    "gatherv",
    "neighbor_allgather",
    "neighbor_allgatherv",
    "neighbor_alltoall",
    "neighbor_alltoallv",
    "neighbor_alltoallw",
    "reduce_scatter_block",
    "scan",
    "scatterv",
];

/// Whether `name` is an MPI collective without a [`Collective`]: an untuned one, or the nonblocking (`ibcast`) or
/// persistent (`bcast_init`) form of any. Case, an `MPI_` prefix and the large-count suffix `_c` are ignored.
fn is_unsupported_collective(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('-', "_");
    let name = name.strip_prefix("mpi_").unwrap_or(&name);
    let name = name.strip_suffix("_c").unwrap_or(name);
    match name.strip_prefix('i').or_else(|| name.strip_suffix("_init")) {
        Some(blocking) => UNTUNED_COLLECTIVES.contains(&blocking) || find_collective(blocking).is_some(),
        None => UNTUNED_COLLECTIVES.contains(&name),
    }
}

fn find_collective(name: &str) -> Option<Collective> {
    Collective::ALL.into_iter().find(|collective| collective.name().eq_ignore_ascii_case(name))
}

/// Why a text is not the name of a [`Collective`].
#[derive(Debug, thiserror::Error)]
pub enum ParseCollectiveError {
    /// The text names an MPI collective that is not tuned.
    #[error("collective `{0}` is not supported; the supported collectives are {all}", all = Collective::ALL.iter().join(", "))]
    Unsupported(String),
    /// The text names no MPI collective.
    #[error("unknown collective `{0}`{hint}", hint = text::format_suggestion(.0, Collective::ALL.map(Collective::name)))]
    Unknown(String),
}

impl FromStr for Collective {
    type Err = ParseCollectiveError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let name = name.trim();
        match find_collective(name) {
            Some(collective) => Ok(collective),
            None if is_unsupported_collective(name) => Err(ParseCollectiveError::Unsupported(name.to_owned())),
            None => Err(ParseCollectiveError::Unknown(name.to_owned())),
        }
    }
}
