//! The errors of target selection, file output and site file input.

use std::path::PathBuf;

use super::{Library, Version};
use crate::{
    algorithms::{Choice, Collective, libraries::InvalidVersion},
    emit,
    rules::TableError,
};

/// Why a target cannot be used, or its file cannot be written or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The complete message about an unknown library or assumption name.
    #[error("{0}")]
    UnknownName(String),
    #[error(transparent)]
    InvalidVersion(#[from] InvalidVersion),
    #[error("{} was not found on PATH; name the release with --library-version, as in 4.1", .0.title())]
    NotInstalled(Library),
    #[error("{} {version} is not supported: {reason}", library.title())]
    UnsupportedVersion { library: Library, version: Version, reason: &'static str },
    #[error("{0} is not supported: it selects algorithms in its own way; the targets are openmpi, mpich and smpi")]
    UnsupportedLibrary(&'static str),
    #[error(
        "the MPI library on PATH is {0}, which is not supported: it selects algorithms in its own way; to write a \
         file for Open MPI or MPICH, put that library on PATH or name its release with --library-version"
    )]
    UnsupportedInstallation(&'static str),
    #[error("SMPI reads no rules file, because its selector is compiled in; remove --target smpi")]
    NoSiteFileFormat,
    #[error("{library} cannot run the {collective} algorithm `{choice}`", collective = choice.collective())]
    CannotRun { library: String, choice: Choice },
    #[error("a {collective} rule for {} cannot test {predicate}", library.title())]
    CannotTest { library: Library, collective: Collective, predicate: String },
    #[error("these rules would break legal calls:\n  {}", .0.join("\n  "))]
    UnsafeRules(Vec<String>),
    /// `location` is a file name, optionally followed by `:` and a line number.
    #[error("{location}: {problem}")]
    InvalidSiteFile { location: String, problem: String },
    #[error("cannot write the path {} into a settings script: it is not valid UTF-8", .0.display())]
    UnquotablePath(PathBuf),
    #[error(transparent)]
    Emit(#[from] emit::Error),
}

impl Error {
    /// Reports that the rules which a site file has for `collective` do not form a valid table.
    pub(super) fn from_table_error(file_name: &str, collective: Collective, error: &TableError) -> Self {
        Self::InvalidSiteFile {
            location: file_name.into(),
            problem: format!("cannot load the {collective} rules: {error}"),
        }
    }
}
