//! The arguments that define a cluster: a platform file, a placement and a timing model.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use coll_tune::{
    algorithms::Collective,
    platform::{Cluster, HostfileDialect, Model, Placement, Platform, Setting},
    rules::Rules,
    targets::{Library, Target},
};

/// The defaults of a cluster that depend on the MPI library. A command derives them from its target or its rules.
#[derive(Clone, Copy, Debug)]
pub struct ClusterDefaults {
    /// The model if `--model` is absent.
    pub model: Model,
    /// The interpretation of `--hostfile`.
    pub hostfile_dialect: HostfileDialect,
}

impl ClusterDefaults {
    fn new(model: Model, library: Option<Library>) -> Self {
        let is_open_mpi = library == Some(Library::OpenMpi);
        let hostfile_dialect = if is_open_mpi { HostfileDialect::OpenMpi } else { HostfileDialect::Sequential };
        Self { model, hostfile_dialect }
    }
}

/// For a command that involves no MPI library.
impl From<Model> for ClusterDefaults {
    fn from(model: Model) -> Self {
        Self::new(model, None)
    }
}

/// For a command with `--target`.
impl From<Option<&Target>> for ClusterDefaults {
    fn from(target: Option<&Target>) -> Self {
        Self::new(target.map_or(Model::Hardware, Target::default_model), target.map(Target::library))
    }
}

/// For a command that evaluates rules: the model and the library that they were tuned for.
impl From<&Rules> for ClusterDefaults {
    fn from(rules: &Rules) -> Self {
        let model = rules.provenance.model.as_deref().and_then(|name| name.parse().ok());
        let library_name = rules.provenance.target.as_deref().and_then(|target| target.split_whitespace().next());
        Self::new(model.unwrap_or(Model::Hardware), library_name.and_then(|name| name.parse().ok()))
    }
}

/// `--platform` and the options of [`SetupArgs`].
#[derive(Clone, Debug, clap::Args)]
pub struct ClusterArgs {
    /// SimGrid platform file; `coll-tune platform new` writes one
    #[arg(long, value_name = "XML")]
    pub platform: PathBuf,

    #[command(flatten)]
    pub setup: SetupArgs,
}

impl ClusterArgs {
    /// Reads the platform and the hostfile, and checks that all placed hosts have routes to each other.
    pub fn load(&self, defaults: impl Into<ClusterDefaults>) -> Result<Cluster> {
        let cluster = self.setup.load_unchecked(&self.platform, defaults)?;
        cluster.check_connectivity()?;
        Ok(cluster)
    }
}

/// The options that turn a platform into a cluster.
#[derive(Clone, Debug, clap::Args)]
pub struct SetupArgs {
    /// Hosts to run on, in the syntax of smpirun, Open MPI, MPICH or Slurm [default: every core of every host]
    #[arg(long, value_name = "FILE")]
    pub hostfile: Option<PathBuf>,

    /// Number of ranks on each host; overrides its cores and slots
    #[arg(long, value_name = "N")]
    pub ranks_per_node: Option<NonZeroU32>,

    /// Order of ranks over hosts [default: the hostfile's, or block]
    #[arg(long, value_enum)]
    pub map: Option<Mapping>,

    /// Defaults for constants that the platform does not set: `hardware` (typical costs) or `smpi` (exactly SimGrid's)
    /// [default: hardware, but smpi for --target smpi]
    #[arg(long)]
    pub model: Option<Model>,

    /// A SimGrid setting, as for smpirun; overrides the platform's `<config>`
    #[arg(long, value_name = "KEY:VALUE", value_parser = Setting::parse_list)]
    cfg: Vec<SettingList>,
}

/// The value of one `--cfg`. The alias keeps clap from treating the inner `Vec` as repeated values.
type SettingList = Vec<Setting>;

/// The value of `--map`.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Mapping {
    /// Fill each host before the next
    Block,
    /// Assign ranks to hosts round-robin
    Cyclic,
}

impl SetupArgs {
    /// Reads the platform file and the hostfile, without checking that the placed hosts have routes to each other.
    pub fn load_unchecked(&self, platform_path: &Path, defaults: impl Into<ClusterDefaults>) -> Result<Cluster> {
        self.build_cluster(Platform::load(platform_path, &self.collect_settings())?, defaults)
    }

    /// Places ranks on `platform`, without checking that the placed hosts have routes to each other.
    pub fn build_cluster(&self, platform: Platform, defaults: impl Into<ClusterDefaults>) -> Result<Cluster> {
        let defaults = defaults.into();
        let placement = self.build_placement(&platform, defaults.hostfile_dialect)?;
        Ok(Cluster::new_unchecked(Arc::new(platform), placement, self.model.unwrap_or(defaults.model))?)
    }

    /// Returns the settings of all `--cfg` options, in command-line order.
    pub fn collect_settings(&self) -> Vec<Setting> {
        self.cfg.concat()
    }

    /// Returns the collective and the algorithm name of each `--cfg smpi/COLLECTIVE:NAME`, in command-line order.
    pub fn collect_algorithm_settings(&self) -> Vec<(Collective, String)> {
        let parse_setting =
            |Setting { key, value }: Setting| Some((key.strip_prefix("smpi/")?.replace('-', "_").parse().ok()?, value));
        self.collect_settings().into_iter().filter_map(parse_setting).collect()
    }

    fn build_placement(&self, platform: &Platform, dialect: HostfileDialect) -> Result<Placement> {
        let load_hostfile = |path| Placement::load_with_dialect(path, platform, dialect);
        let placement = match (&self.hostfile, self.ranks_per_node.map(NonZeroU32::get)) {
            (Some(path), None) => load_hostfile(path)?,
            (Some(path), Some(rank_count)) => load_hostfile(path)?.with_ranks_per_node(rank_count)?,
            (None, Some(rank_count)) => {
                Placement::from_slots((0..platform.host_count()).map(|host| (host, rank_count)))?
            }
            (None, None) => Placement::filling(platform)?,
        };
        Ok(match self.map {
            Some(Mapping::Block) => placement.to_block_order(),
            Some(Mapping::Cyclic) => placement.to_cyclic_order(),
            None => placement,
        })
    }
}
