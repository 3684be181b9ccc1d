//! The MPI libraries that rules can be written for, and their supported releases.

use strum::{Display, EnumString, VariantNames};

use super::{Error, Version, installation};
use crate::{algorithms::libraries::MpichLeaf, text};

/// A value of `--target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = Error, parse_err_fn = reject_library)]
pub enum Library {
    OpenMpi,
    Mpich,
    Smpi,
}

impl Library {
    /// The library's name in prose.
    pub const fn title(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::Smpi => "SMPI",
        }
    }

    /// Fails unless this release reads the file format that coll-tune writes.
    pub(super) fn validate_version(self, version: Version) -> Result<Version, Error> {
        let reason = match self {
            Self::OpenMpi if version < Version(4, 1, 0) => "releases before 4.1 have other algorithms",
            Self::OpenMpi if version >= Version(6, 0, 0) => {
                "6.x shifts each block of this file format to other rank counts"
            }
            Self::Mpich if version < MpichLeaf::ALL_RELEASES.start => "releases before 4.0 have other algorithms",
            Self::Mpich if version >= MpichLeaf::ALL_RELEASES.end => {
                "5.1 and later read neither the selection tree nor the variables of 4.0 to 5.0"
            }
            Self::OpenMpi | Self::Mpich | Self::Smpi => return Ok(version),
        };
        Err(Error::UnsupportedVersion { library: self, version, reason })
    }
}

fn reject_library(name: &str) -> Error {
    match installation::find_unsupported_library(name) {
        Some(title) => Error::UnsupportedLibrary(title),
        None => Error::UnknownName(text::format_unknown_name("target", name, Library::VARIANTS)),
    }
}
