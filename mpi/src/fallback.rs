//! The reasons for leaving a call to the MPI library.

use std::fmt;

use coll_tune::rules::OutOfRange;

/// Why the MPI library ran a call. The statistics report prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FallbackReason {
    /// The ranks did not agree on a usable policy during `MPI_Init`.
    Disabled,
    /// `COLL_TUNE_<COLLECTIVE>=library` is set.
    Forced,
    /// The rules have no table for the collective, or the compiled-in selector returned no name.
    NoRule,
    OutOfRange(OutOfRange),
    /// An intercommunicator, or a communicator with processes of another job, which may have other rules.
    UnsupportedCommunicator,
    /// Some rank could not create another private communicator.
    CommunicatorLimit,
    /// A reduction on a derived or padded datatype.
    UnsupportedDatatype,
    /// The call is erroneous, and the library reports the error.
    InvalidArguments,
}

impl fmt::Display for FallbackReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Disabled => "tuning disabled at MPI_Init",
            Self::Forced => "forced by the environment",
            Self::NoRule => "no rule",
            Self::OutOfRange(dimension) => return dimension.fmt(formatter),
            Self::UnsupportedCommunicator => "intercommunicator, or processes of another job",
            Self::CommunicatorLimit => "too many communicators",
            Self::UnsupportedDatatype => "reduction on a derived or padded datatype",
            Self::InvalidArguments => "invalid arguments",
        })
    }
}
