//! The values of `--assume`.

use strum::{Display, EnumString, VariantArray, VariantNames};

use super::Error;
use crate::text;

/// A property of all programs that will run under a file, which MPI does not guarantee and a rule cannot test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive, parse_err_ty = Error, parse_err_fn = reject_assumption)]
pub enum Assumption {
    Commutative,
    MatchingTypes,
    SendArguments,
}

impl Assumption {
    /// Every assumption, in the order of declaration.
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    /// The assumed property, as a clause that can follow "if".
    pub const fn description(self) -> &'static str {
        match self {
            Self::Commutative => "every reduction's operation commutes",
            Self::MatchingTypes => "all ranks of a call send and receive with one datatype",
            Self::SendArguments => "the send count and type are filled in even where MPI ignores them",
        }
    }
}

fn reject_assumption(name: &str) -> Error {
    Error::UnknownName(text::format_unknown_name("assumption", name, <Assumption as VariantNames>::VARIANTS))
}
