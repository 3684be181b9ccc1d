//! Validates the simulator against measurements.
//!
//! In each measured cell the simulator chooses among the algorithms that were measured there, and the choice is then
//! scored by the measured times. [`validate`] is the entry point.

mod accuracy;
mod cell;

pub use accuracy::{Accuracy, AccuracySummary};
pub use cell::{Margin, Prediction, ValidationResult};
use itertools::Itertools;
use rayon::prelude::*;

use crate::{
    evaluation::{DEFAULT_MAX_EXACT_EFFORT, DEFAULT_SEED, time_cell},
    measurements::{AlgorithmResolver, CellSplit, Correction, CorrectionBasis, Measurements, ModelError},
    platform::Cluster,
    simulator,
    targets::{BUILTIN_MARGIN, Target},
};

/// The settings of [`validate`].
#[derive(Clone, Copy)]
pub struct ValidationOptions<'a> {
    /// The MPI library that was measured. It determines the algorithm names and the default selection.
    pub target: Option<&'a Target>,
    /// The library's own selection is kept unless another algorithm is predicted to gain more than this fraction.
    /// With `None` the gain must exceed the [`ModelError`], or [`BUILTIN_MARGIN`] where that does not apply: under the
    /// `smpi` model, and to corrected times.
    pub margin: Option<f64>,
    /// The [effort](simulator::Outcome::effort) up to which a time is simulated exactly. Other times are estimated.
    pub max_effort: u64,
    /// The fraction of cells that is not validated, because a calibration or the correction uses it.
    pub sample_fraction: f64,
    /// The seed of that sample.
    pub seed: u64,
    /// Whether the sample's times correct the simulated ones, as measurements do in tuning.
    pub correct_with_sample: bool,
}

impl Default for ValidationOptions<'_> {
    fn default() -> Self {
        Self {
            target: None,
            margin: None,
            max_effort: DEFAULT_MAX_EXACT_EFFORT,
            sample_fraction: 0.0,
            seed: DEFAULT_SEED,
            correct_with_sample: false,
        }
    }
}

/// The output of [`validate`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Validation {
    /// One result per validated cell, sorted by key.
    pub results: Vec<ValidationResult>,
    /// What was skipped, and why.
    pub warnings: Vec<String>,
}

/// Validates `cluster` on the cells of `measurements` that have at least two algorithms and are not in the sample.
pub fn validate(
    cluster: &Cluster,
    measurements: &Measurements,
    options: &ValidationOptions,
) -> Result<Validation, simulator::Error> {
    let split = CellSplit::new(measurements.group_into_cells(), options.sample_fraction, options.seed);
    let mut validation = validate_split(cluster, split, options)?;
    validation.warnings.extend(measurements.describe_unused_point_to_point_times());
    Ok(validation)
}

/// Like [`validate`], for cells that the caller has split. The sample's fraction and seed in `options` are not used.
pub fn validate_split(
    cluster: &Cluster,
    CellSplit { sample, mut held_out }: CellSplit,
    options: &ValidationOptions,
) -> Result<Validation, simulator::Error> {
    let mut warnings = Vec::new();
    let single_algorithm_count = held_out.extract_if(.., |cell| cell.times.len() < 2).count();
    if single_algorithm_count > 0 {
        warnings.push(format!("skipped {single_algorithm_count} cell(s) in which only one algorithm was measured"));
    }
    let resolver = AlgorithmResolver::new(options.target, cluster);
    let mut correction = None;
    if options.correct_with_sample {
        let sample = resolver.resolve_cells(&sample, cluster, &mut warnings);
        correction = Some(Correction::from_cells(cluster, &sample, CorrectionBasis::Simulation, &mut warnings)?);
    }

    let margin = match (options.margin, &correction, ModelError::for_cluster(cluster)) {
        (None, None, Some(model_error)) => Margin::ModelError(model_error),
        (margin, ..) => Margin::Constant(margin.unwrap_or(BUILTIN_MARGIN)),
    };
    let cells = resolver.resolve_cells(&held_out, cluster, &mut warnings);
    let outcomes: Vec<_> = cells.par_iter().map(|cell| time_cell(cell, cluster, options.max_effort)).collect();
    let mut results = Vec::with_capacity(cells.len());
    for (cell, outcome) in cells.iter().zip(outcomes) {
        match outcome? {
            Some(times) => results.push(ValidationResult::new(cell, &times, correction.as_ref(), &margin)),
            None => warnings.push(format!(
                "skipped {}: an algorithm exceeds the simulator's limit on memory or segments",
                cell.measured.key
            )),
        }
    }
    Ok(Validation { results, warnings: warnings.into_iter().unique().collect() })
}

impl Validation {
    /// Aggregates the results by collective and overall. Returns `None` if no cell was validated.
    pub fn summarize(&self) -> Option<AccuracySummary> {
        AccuracySummary::compute(&self.results)
    }

    /// Returns up to `count` results with a positive loss, the largest loss first.
    pub fn find_worst_results(&self, count: usize) -> Vec<&ValidationResult> {
        let losing = self.results.iter().filter(|result| result.compute_loss() > 0.0);
        losing.k_largest_by(count, |a, b| a.compute_loss().total_cmp(&b.compute_loss())).collect()
    }
}
