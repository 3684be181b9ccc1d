//! Decides whether a fitted platform is written, or the base values stay.

use itertools::{Itertools, izip};

use super::{base_platform::BasePlatform, costs::Costs, error::Error, observations::Observations};
use crate::{
    evaluation::list_residuals,
    measurements::{ResolvedCell, estimate_machine_errors},
    platform::{Cluster, Model},
    statistics::{compute_geometric_mean, compute_median},
    units::Percent,
};

/// The relative change of a message's time below which the written file omits a step of its factors. It is a third of
/// the noise of a ping-pong.
const STEP_TOLERANCE: f64 = 0.01;
/// A benchmark's median error may rise up to this value if the mean over all benchmarks falls. It is the noise of a
/// ping-pong.
const NEGLIGIBLE_ERROR: f64 = 0.03;
/// The minimum number of times whose median can reject a fit. Fewer times count only in the mean over all benchmarks,
/// so that one disturbed time cannot discard the fit to the others.
const MIN_MEDIAN_TIMES: usize = 5;
/// The remaining errors cover all cells, also those that were too expensive to fit. Times above this effort, which
/// takes about 10 ms, are estimated.
const MAX_EXACT_EFFORT: u64 = 20_000;

/// Returns `max(measured, simulated) / min(measured, simulated) - 1`.
pub fn compute_error(measured_seconds: f64, simulated_seconds: f64) -> f64 {
    let ratio = simulated_seconds / measured_seconds;
    ratio.max(ratio.recip()) - 1.0
}

/// Returns the platform file of the last of `stages` whose error does not rise above that of `base_cluster`, or else
/// the file with the base values. Each rejected stage adds a message to `warnings`.
///
/// A fitted file also states the model's remaining errors in `cells`.
pub fn select_platform(
    base: &BasePlatform,
    base_cluster: &Cluster,
    observations: &Observations,
    stages: &[Costs],
    cells: &[ResolvedCell],
    warnings: &mut Vec<String>,
) -> Result<String, Error> {
    let base_errors = compute_errors(observations, base_cluster)?;
    for (index, costs) in stages.iter().enumerate().rev() {
        let cluster = base.build_cluster(&base.render_xml(costs, STEP_TOLERANCE, &[]))?;
        let fitted_errors = compute_errors(observations, &cluster)?;
        let Some(increase) = describe_increase(observations, &base_errors, &fitted_errors) else {
            let residuals = match cluster.model() {
                Model::Hardware => list_residuals(cells, &cluster, MAX_EXACT_EFFORT)?,
                Model::Smpi => Vec::new(),
            };
            return Ok(base.render_xml(costs, STEP_TOLERANCE, &estimate_machine_errors(&residuals)));
        };
        let consequence = if index == 0 {
            "kept the base platform's values"
        } else {
            "discarded the fit to all benchmarks in favour of that to the ping-pong and the stream"
        };
        warnings.push(format!("{consequence}, because the fit raises {increase}"));
    }
    Ok(base.render_unchanged_xml())
}

/// Returns the error of each time of [`Observations::list`] on `cluster`.
fn compute_errors(observations: &Observations, cluster: &Cluster) -> Result<Vec<f64>, Error> {
    let times = izip!(observations.list(), observations.simulate(cluster, 0.0)?);
    Ok(times.map(|(observation, simulated)| compute_error(observation.seconds, simulated)).collect())
}

/// Describes the error that rises, if any does: the median of a point-to-point benchmark, the median of all
/// collectives together, or the geometric mean over all times.
fn describe_increase(observations: &Observations, base_errors: &[f64], fitted_errors: &[f64]) -> Option<String> {
    let mut groups =
        observations.channels.iter().map(|(channel, points)| (channel.to_string(), points.len())).collect_vec();
    groups.push(("collectives".to_owned(), observations.cells.iter().map(|cell| cell.algorithms.len()).sum()));
    let mut start = 0;
    for (name, time_count) in groups {
        let [before, after] = [base_errors, fitted_errors]
            .map(|errors| compute_median(errors[start..start + time_count].iter().copied()).unwrap_or(0.0));
        if time_count >= MIN_MEDIAN_TIMES && after > before.max(NEGLIGIBLE_ERROR) {
            return Some(format!("the median error of the {name} from {} to {}", Percent(before), Percent(after)));
        }
        start += time_count;
    }
    let [before, after] = [base_errors, fitted_errors]
        .map(|errors| compute_geometric_mean(errors.iter().map(|error| 1.0 + error)).map_or(0.0, |ratio| ratio - 1.0));
    (after > before).then(|| format!("the mean error from {} to {}", Percent(before), Percent(after)))
}
