//! Fits a platform file to measurements. [`calibrate`] is the entry point.
//!
//! A ping-pong determines the one-way time of a message as a piecewise linear function of its size. Streams and
//! collectives then determine how much of that time occupies a processor or a link, and what reductions, copies and
//! shared memory cost. Every candidate is rendered as XML and parsed again before it is simulated, so the reported
//! errors are those of the written file. A fit that raises the error is not written.
//! This module knows nothing of the formats that measurements come in.

mod acceptance;
mod base_platform;
mod costs;
mod curve;
mod error;
mod observations;
mod optimizer;
mod outliers;
mod point_to_point;
mod regression;
mod rewrite;
mod settings;
mod stages;

use acceptance::compute_error;
use base_platform::BasePlatform;
pub use error::Error;
use itertools::{Itertools, izip};
pub use observations::Channel;
use observations::Observations;

use crate::{
    algorithms::Collective,
    evaluation::DEFAULT_SEED,
    measurements::{AlgorithmResolver, CellSplit, MeasuredCell, Measurements, Timing},
    platform::Cluster,
    statistics::compute_median,
    targets::Target,
};

/// The default of [`CalibrationOptions::max_effort`]. A fit simulates all collectives up to a hundred times, which
/// then takes about a minute.
pub const DEFAULT_MAX_EFFORT: u64 = 1_500_000;

/// The settings of [`calibrate`].
#[derive(Clone, Copy)]
pub struct CalibrationOptions<'a> {
    /// The MPI library that was measured. It determines the algorithm names and the default selection.
    pub target: Option<&'a Target>,
    /// The effort limit for simulating all fitted collectives once. Cells beyond it are not used.
    pub max_effort: u64,
    /// The fraction of the collectives' cells that may be used. The others are left for validation.
    pub sample_fraction: f64,
    /// The seed of that sample and of the order in which cells are taken.
    pub seed: u64,
}

impl Default for CalibrationOptions<'_> {
    fn default() -> Self {
        Self { target: None, max_effort: DEFAULT_MAX_EFFORT, sample_fraction: 1.0, seed: DEFAULT_SEED }
    }
}

/// A fitted platform, with the measured and simulated times behind it.
pub struct Calibration {
    /// The content of the fitted platform file.
    pub platform_xml: String,
    /// The cluster that this file describes, with the placement and the model of the base.
    pub cluster: Cluster,
    /// The point-to-point benchmarks, including the sizes that the fit discarded as outliers.
    pub channels: Vec<ChannelFit>,
    /// The collectives that were fitted, in the order of [`Collective`].
    pub collectives: Vec<CollectiveFit>,
}

/// The times of one point-to-point benchmark, in ascending order of size.
pub struct ChannelFit {
    pub channel: Channel,
    pub times: Vec<FittedTime>,
}

/// The times of one collective: one for each algorithm in each fitted cell.
pub struct CollectiveFit {
    pub collective: Collective,
    pub times: Vec<FittedTime>,
}

/// A measured time beside the simulated times on the base platform and on the fitted one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FittedTime {
    pub bytes: u64,
    pub measured_seconds: f64,
    pub base_seconds: f64,
    pub fitted_seconds: f64,
}

/// The median and the maximum of `max(measured, simulated) / min(measured, simulated) - 1` over the times of one
/// benchmark.
#[derive(Clone, Debug, PartialEq)]
pub struct ErrorSummary {
    /// The description of a [`Channel`], or the name of a collective.
    pub benchmark: String,
    pub time_count: usize,
    pub base_error: f64,
    pub fitted_error: f64,
    pub base_worst_error: f64,
    pub fitted_worst_error: f64,
}

/// Fits `platform_xml`, the file from which `base` was loaded, to `measurements`.
///
/// Point-to-point times are taken to be between the first two nodes of the placement. Each kind of unused time adds a
/// message to `warnings`, also if the calibration fails.
pub fn calibrate(
    platform_xml: &str,
    base: &Cluster,
    measurements: &Measurements,
    options: &CalibrationOptions,
    warnings: &mut Vec<String>,
) -> Result<Calibration, Error> {
    // The reader has already warned that these times are not used here.
    let timings = measurements.timings.iter().filter(|timing| !timing.setup.is_rooted_mean).cloned().collect();
    let usable = Measurements { timings, warnings: Vec::new() };
    let cells = CellSplit::new(usable.group_into_cells(), options.sample_fraction, options.seed).sample;
    calibrate_cells(platform_xml, base, &usable.timings, &cells, options, warnings)
}

/// Like [`calibrate`], for the point-to-point times among `timings` and for cells that the caller has selected.
///
/// `cells` are used in their order, up to the effort limit. The sample's fraction and seed in `options` are not used.
pub fn calibrate_cells(
    platform_xml: &str,
    base: &Cluster,
    timings: &[Timing],
    cells: &[MeasuredCell],
    options: &CalibrationOptions,
    warnings: &mut Vec<String>,
) -> Result<Calibration, Error> {
    let base_platform = BasePlatform::new(platform_xml, base)?;
    let resolver = AlgorithmResolver::new(options.target, base);
    let mut observations = Observations::from_point_to_point(base_platform.hosts, timings);
    let cells = resolver.resolve_cells(cells, base, warnings);
    observations.add_collectives(base, cells.clone(), options.max_effort, warnings)?;
    if observations.channels.is_empty() && observations.cells.is_empty() {
        return Err(Error::NoUsableMeasurements);
    }
    let mut plausible = observations.clone();
    stages::remove_implausible_times(&mut plausible, warnings);
    let stages = stages::fit_costs(&base_platform, &plausible, warnings)?;
    let fitted_xml = acceptance::select_platform(&base_platform, base, &plausible, &stages, &cells, warnings)?;
    let cluster = base_platform.build_cluster(&fitted_xml)?;

    let (base_times, fitted_times) = (observations.simulate(base, 0.0)?, observations.simulate(&cluster, 0.0)?);
    let mut times =
        izip!(observations.list(), base_times, fitted_times).map(|(observation, base, fitted)| FittedTime {
            bytes: observation.bytes,
            measured_seconds: observation.seconds,
            base_seconds: base,
            fitted_seconds: fitted,
        });
    let mut channels = Vec::new();
    for (&channel, points) in &observations.channels {
        channels.push(ChannelFit { channel, times: times.by_ref().take(points.len()).collect() });
    }
    let algorithms = observations.cells.iter().flat_map(|cell| &cell.algorithms);
    let times_by_collective = algorithms.map(|algorithm| algorithm.choice.collective()).zip(times).into_group_map();
    let collectives = times_by_collective.into_iter().map(|(collective, times)| CollectiveFit { collective, times });
    Ok(Calibration {
        platform_xml: fitted_xml,
        cluster,
        channels,
        collectives: collectives.sorted_by_key(|fit| fit.collective).collect(),
    })
}

impl Calibration {
    /// Returns the errors of each point-to-point benchmark, and then of each collective.
    pub fn summarize_errors(&self) -> Vec<ErrorSummary> {
        let channels = self.channels.iter().map(|fit| ErrorSummary::new(fit.channel.to_string(), &fit.times));
        let collectives = self.collectives.iter().map(|fit| ErrorSummary::new(fit.collective.to_string(), &fit.times));
        channels.chain(collectives).collect()
    }
}

impl ErrorSummary {
    fn new(benchmark: String, times: &[FittedTime]) -> Self {
        let base_errors = times.iter().map(|time| compute_error(time.measured_seconds, time.base_seconds));
        let fitted_errors = times.iter().map(|time| compute_error(time.measured_seconds, time.fitted_seconds));
        Self {
            benchmark,
            time_count: times.len(),
            base_error: compute_median(base_errors.clone()).unwrap_or(0.0),
            fitted_error: compute_median(fitted_errors.clone()).unwrap_or(0.0),
            base_worst_error: base_errors.fold(0.0, f64::max),
            fitted_worst_error: fitted_errors.fold(0.0, f64::max),
        }
    }
}
