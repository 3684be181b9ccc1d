//! Release numbers of MPI libraries.

use std::{fmt, str::FromStr};

/// Major, minor and patch number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

/// The text is not a release number.
#[derive(Debug, thiserror::Error)]
#[error("invalid library version `{0}`; expected one like 4.1, 4.1.8 or 5")]
pub struct InvalidVersion(String);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// A missing number, or `x`, counts as 0, and a suffix such as `rc1` is dropped.
impl FromStr for Version {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let digits = text.trim().trim_start_matches('v').split(|c: char| !c.is_ascii_digit() && c != '.').next();
        let numbers: Result<Vec<u32>, _> = digits.unwrap_or_default().split_terminator('.').map(str::parse).collect();
        match numbers.as_deref() {
            // The files of 4.0 and 4.1 are incompatible, so a bare 4 is ambiguous.
            Ok(&[major]) if major != 4 => Ok(Self(major, 0, 0)),
            Ok(&[major, minor]) => Ok(Self(major, minor, 0)),
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err(InvalidVersion(text.into())),
        }
    }
}
