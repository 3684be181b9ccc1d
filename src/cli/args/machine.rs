//! The flags that describe the machine to tune for: a platform, measured times, or both.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use coll_tune::{
    measurements::{Correction, CorrectionBasis, Measurements, Source},
    platform::{Cluster, Platform},
    search::InputNames,
    targets::Target,
};
use itertools::Itertools;

use crate::cli::{
    args::{
        cluster::{ClusterArgs, SetupArgs},
        measured::{self as measured_args, SOURCE_VALUE_NAME},
    },
    terminal,
};

const NO_COLLECTIVE_MESSAGE: &str = "--measured holds no time of a collective that applies; \
    point-to-point times are for `coll-tune calibrate`, and runs with `map=cyclic` need --map cyclic";

/// `--platform`, `--measured`, and the options of [`SetupArgs`].
#[derive(clap::Args)]
pub struct MachineArgs {
    /// SimGrid platform file; `coll-tune platform new` writes one
    #[arg(long, value_name = "XML", required_unless_present = "measured")]
    platform: Option<PathBuf>,

    /// Measured times of collectives, as a CSV or benchmark output. They replace the simulated times in their cells and
    /// correct those nearby. Without --platform, rules choose among the measured algorithms alone
    #[arg(long, value_name = SOURCE_VALUE_NAME, num_args = 1..)]
    measured: Vec<Source>,

    #[command(flatten)]
    pub setup: SetupArgs,
}

/// A cluster, and the measured times that apply to it.
pub struct Machine {
    pub cluster: Cluster,
    /// `None` without `--measured`.
    pub correction: Option<Correction>,
}

impl MachineArgs {
    /// Reads the platform, the hostfile and the measurements. Prints a warning for each kind of skipped measurement.
    pub fn load_machine(&self, target: Option<&Target>) -> Result<Machine> {
        let measurements = measured_args::load_measurements(&self.measured)?;
        let cluster = self.load_cluster(&measurements, target)?;
        if self.measured.is_empty() {
            return Ok(Machine { cluster, correction: None });
        }
        let basis =
            if self.platform.is_some() { CorrectionBasis::Simulation } else { CorrectionBasis::MeasurementsOnly };
        let mut warnings = Vec::new();
        let correction = Correction::from_measurements(&cluster, &measurements, target, basis, &mut warnings)?;
        warnings.iter().for_each(terminal::print_warning);
        ensure!(!correction.is_empty(), NO_COLLECTIVE_MESSAGE);
        Ok(Machine { cluster, correction: Some(correction) })
    }

    /// Loads `--platform`, or else synthesizes a platform that is only used to place the measured ranks.
    fn load_cluster(&self, measurements: &Measurements, target: Option<&Target>) -> Result<Cluster> {
        if let Some(platform) = self.platform.clone() {
            return ClusterArgs { platform, setup: self.setup.clone() }.load(target);
        }
        ensure!(
            self.setup.model.is_none() && self.setup.collect_settings().is_empty(),
            "--model and --cfg have no effect without --platform, because nothing is simulated; remove them"
        );
        let xml = measurements.synthesize_platform_xml().context(NO_COLLECTIVE_MESSAGE)?;
        self.setup.build_cluster(Platform::parse(&xml, "the measured machine", &[])?, target)
    }

    /// Returns whether nodes may also be tuned partly filled, which holds unless the user fixed the ranks on each node.
    pub fn allows_partly_filled_nodes(&self) -> bool {
        self.setup.hostfile.is_none() && self.setup.ranks_per_node.is_none()
    }

    /// Returns the file that names the machine: the platform, or else the first file of measurements.
    pub fn get_primary_path(&self) -> &Path {
        self.platform.as_deref().unwrap_or_else(|| &self.measured[0].path)
    }

    /// Returns the paths of all files that [`load_machine`](Self::load_machine) reads.
    pub fn list_input_paths(&self) -> Vec<&Path> {
        let measured_paths = self.measured.iter().map(|source| &source.path);
        self.platform.iter().chain(&self.setup.hostfile).chain(measured_paths).map(PathBuf::as_path).collect()
    }

    /// Describes the inputs for the provenance. Files are named without their directories, so that the outputs do not
    /// depend on where they are generated.
    pub fn describe_inputs(&self) -> InputNames {
        let get_file_name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let measured = self.measured.iter().map(|source| get_file_name(&source.path)).dedup().join(", ");
        let platform = match &self.platform {
            Some(platform) if measured.is_empty() => get_file_name(platform),
            Some(platform) => format!("{}, corrected by {measured}", get_file_name(platform)),
            None => format!("as measured in {measured}"),
        };
        let hostfile_note = self.setup.hostfile.as_deref().map(|hostfile| format!("from {}", get_file_name(hostfile)));
        let mapping_note = self.setup.map.map(|mapping| format!("mapped {mapping:?}").to_lowercase());
        let settings =
            self.setup.collect_settings().iter().map(|setting| format!("{}:{}", setting.key, setting.value)).join(" ");
        InputNames {
            platform: Some(platform),
            placement_notes: hostfile_note.into_iter().chain(mapping_note).collect(),
            settings: (!settings.is_empty()).then_some(settings),
        }
    }
}
