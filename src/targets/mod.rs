//! The MPI libraries that load generated rules: what each can run, what its file can express, and which rules would
//! break a legal call. This module neither simulates nor searches; it returns its constraints as data.
//!
//! ```
//! use coll_tune::{rules::Rules, targets::Target};
//!
//! let text = "
//! format: 1
//! tables:
//!   reduce:
//!     - { when: bytes < 4 KiB, use: openmpi_builtin }
//!     - { use: 'openmpi_in_order_binary:segment=16384' }
//! ";
//! let target: Target = "openmpi 4.1.4".parse()?;
//! assert!(target.render(&Rules::parse(text, "rules.yaml")?)?.contains("4096 6 0 16384"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assumption;
mod candidates;
mod constraints;
mod error;
mod installation;
mod library;
mod mpich;
mod openmpi;
mod settings;
mod site_file;
mod smpi;
mod template;

use std::{fmt, ops::Deref, path::Path, str::FromStr};

pub use assumption::Assumption;
pub use constraints::{
    BUILTIN_MARGIN, BuiltinRules, CandidateFilter, CollectiveConstraints, Reservation, TunedBounds, TuningConstraints,
};
pub use error::Error;
use installation::{MPICH_VERSION_TOOL, OPENMPI_VERSION_TOOL, detect_version};
use itertools::Itertools;
pub use library::Library;
pub use mpich::Mpich;
pub use openmpi::OpenMpi;
pub(crate) use openmpi::build_openmpi_builtin_rules;
pub use site_file::{SiteRules, identify_site_file};

pub use crate::algorithms::libraries::Version;
use crate::{
    algorithms::Collective,
    platform::{Cluster, Model},
    rules::Rules,
};

/// What tuning, file output and scoring need from an MPI library. [`Target`] dereferences to it.
pub trait TargetLibrary {
    /// Builds the constraints on tuning for this library on `cluster`.
    fn build_constraints(&self, cluster: &Cluster) -> TuningConstraints;

    /// Lists this target under each assumption that applies to it and has not been made yet.
    fn list_relaxed_targets(&self) -> Vec<RelaxedTarget>;

    /// Renders the library's file. Fails if the format cannot express `rules` exactly, or if they would break a legal
    /// call.
    fn render(&self, rules: &Rules) -> Result<String, Error>;

    /// Renders the shell script that makes the library load the file at the absolute path `file`, which has rules for
    /// `collectives`. Returns `None` if the library needs no settings.
    fn render_settings(&self, file: &Path, collectives: &[Collective]) -> Result<Option<String>, Error>;

    /// Reads a site file as the library would on `cluster`. `file_name` appears in errors and warnings.
    fn read_site_file(&self, text: &str, file_name: &str, cluster: &Cluster) -> Result<SiteRules, Error>;
}

/// A library, its release and the user's assumptions. The text form is as in `openmpi 4.1.4 assuming commutative`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    OpenMpi(OpenMpi),
    Mpich(Mpich),
    /// SimGrid 3.32 to 4.1, which have the same algorithms.
    Smpi,
}

/// A target with one more assumption, for estimating what `--assume` would gain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RelaxedTarget {
    pub assumption: Assumption,
    pub target: Target,
}

impl Target {
    /// Creates a target. Without `version`, the release of the library on `PATH` is used.
    ///
    /// `assumptions` affect only Open MPI, because the files of the other libraries test each call.
    pub fn new(library: Library, version: Option<Version>, assumptions: &[Assumption]) -> Result<Self, Error> {
        let resolve_version =
            |tool| library.validate_version(version.map_or_else(|| detect_version(library, tool), Ok)?);
        Ok(match library {
            Library::OpenMpi => Self::OpenMpi(OpenMpi {
                version: resolve_version(&OPENMPI_VERSION_TOOL)?,
                assumed: assumptions.iter().copied().collect(),
            }),
            Library::Mpich => Self::Mpich(Mpich { version: resolve_version(&MPICH_VERSION_TOOL)? }),
            Library::Smpi => Self::Smpi,
        })
    }

    pub const fn library(&self) -> Library {
        match self {
            Self::OpenMpi(_) => Library::OpenMpi,
            Self::Mpich(_) => Library::Mpich,
            Self::Smpi => Library::Smpi,
        }
    }

    /// The library's release. SMPI's file does not depend on it.
    pub const fn version(&self) -> Option<Version> {
        match *self {
            Self::OpenMpi(OpenMpi { version, .. }) | Self::Mpich(Mpich { version }) => Some(version),
            Self::Smpi => None,
        }
    }

    pub fn assumptions(&self) -> Vec<Assumption> {
        match self {
            Self::OpenMpi(library) => library.assumed.iter().copied().collect(),
            Self::Mpich(_) | Self::Smpi => Vec::new(),
        }
    }

    /// The simulation model that applies unless the user names one.
    pub const fn default_model(&self) -> Model {
        match self {
            Self::OpenMpi(_) | Self::Mpich(_) => Model::Hardware,
            Self::Smpi => Model::Smpi,
        }
    }

    /// Builds the rules that the library follows on `cluster` without a file. Returns `None` for SMPI, which has
    /// several stock selectors.
    pub fn build_builtin_rules(&self, cluster: &Cluster) -> Option<Rules> {
        self.build_constraints(cluster).builtin.map(|builtin| builtin.rules)
    }
}

impl Deref for Target {
    type Target = dyn TargetLibrary;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::OpenMpi(library) => library,
            Self::Mpich(library) => library,
            Self::Smpi => &smpi::Smpi,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.library())?;
        if let Some(version) = self.version() {
            write!(f, " {version}")?;
        }
        match &self.assumptions()[..] {
            [] => Ok(()),
            assumptions => write!(f, " assuming {}", assumptions.iter().format(",")),
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (release, assumptions) = text.split_once("assuming").unwrap_or((text, ""));
        let release = release.trim();
        let (library, version) = release.split_once(' ').map_or((release, None), |(name, rest)| (name, Some(rest)));
        let assumptions: Vec<_> = assumptions.split_terminator(',').map(|name| name.trim().parse()).try_collect()?;
        Self::new(library.parse()?, version.map(str::parse).transpose()?, &assumptions)
    }
}
