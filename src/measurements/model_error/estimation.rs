//! Estimates the model's errors from measured and predicted times.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use super::{Groups, ModelError, UNMEASURED_ERROR};
use crate::{algorithms::find_schedule_representatives, measurements::ResolvedCell, platform::PredictionError};

/// Residuals are clamped to a factor of 2, so that the outliers of a disturbed machine do not decide a group.
const MAX_LOG_RESIDUAL: f64 = 0.7;
/// The total weight of residuals at which a machine counts half in a group. No machine counts more than once.
const HALF_MACHINE_WEIGHT: f64 = 5.0;
/// Across machines, the number of machines that the prior of a group counts as. The prior has no bias, and the
/// deviation of the group's occupancy.
const PRIOR_MACHINE_COUNT: f64 = 0.5;
/// On one machine, the total weight of residuals that the prior of a group counts as: about the variance within a
/// group divided by that between groups.
const PRIOR_WEIGHT: f64 = 0.35;

/// The error of one prediction relative to its competitors in the same cell.
#[derive(Clone, Debug)]
pub struct Residual {
    groups: Groups,
    log_error: f64,
    /// From 0 to 1. It is low for an algorithm that is far from the fastest, or has no close competitor, because the
    /// error then changes no choice.
    weight: f64,
}

/// Returns one residual per distinct schedule of `cell`. `predicted_seconds` is parallel to its algorithms.
pub fn compute_residuals(cell: &ResolvedCell, predicted_seconds: &[f64]) -> Vec<Residual> {
    let representatives = find_schedule_representatives(cell.algorithms.iter().map(|entry| entry.choice), &cell.call);
    let mut residuals = Vec::new();
    for (index, algorithm, &predicted) in izip!(0.., &cell.algorithms, predicted_seconds) {
        if representatives[index] == index && predicted > 0.0 {
            residuals.push(Residual {
                groups: Groups::new(algorithm.choice, &cell.call),
                log_error: libm::log(algorithm.time.seconds / predicted),
                weight: (algorithm.time.seconds * predicted).sqrt().recip(),
            });
        }
    }
    if residuals.len() < 2 {
        return Vec::new();
    }
    let max_weight = residuals.iter().map(|residual| residual.weight).fold(0.0, f64::max);
    let total_weight: f64 = residuals.iter().map(|residual| residual.weight).sum();
    let mean = residuals.iter().map(|residual| residual.weight * residual.log_error).sum::<f64>() / total_weight;
    for residual in &mut residuals {
        residual.log_error = (residual.log_error - mean).clamp(-MAX_LOG_RESIDUAL, MAX_LOG_RESIDUAL);
        residual.weight = residual.weight.min(total_weight - residual.weight) / max_weight;
    }
    residuals
}

/// The weighted sums of the powers 0 to 2 of some residuals.
#[derive(Clone, Copy, Default)]
struct Moments {
    weight: f64,
    sum: f64,
    square_sum: f64,
}

impl Moments {
    fn add_scaled(&mut self, other: Self, factor: f64) {
        self.weight += factor * other.weight;
        self.sum += factor * other.sum;
        self.square_sum += factor * other.square_sum;
    }
}

fn sum_by_group(residuals: &[Residual], get_group: impl Fn(&Groups) -> &str) -> BTreeMap<String, Moments> {
    let mut sums = BTreeMap::<String, Moments>::new();
    for &Residual { ref groups, log_error, weight } in residuals {
        let moments = Moments { weight: 1.0, sum: log_error, square_sum: log_error * log_error };
        sums.entry(get_group(groups).to_owned()).or_default().add_scaled(moments, weight);
    }
    sums
}

/// Sums the residuals of each group so that each machine has a total weight below 1.
fn sum_across_machines(machines: &[&[Residual]], get_group: impl Fn(&Groups) -> &str) -> BTreeMap<String, Moments> {
    let mut sums = BTreeMap::<String, Moments>::new();
    for (group, moments) in machines.iter().flat_map(|residuals| sum_by_group(residuals, &get_group)) {
        sums.entry(group).or_default().add_scaled(moments, (moments.weight + HALF_MACHINE_WEIGHT).recip());
    }
    sums
}

impl ModelError {
    /// Estimates the errors across machines from the residuals of each. A deviation includes the differences between
    /// the machines.
    pub fn estimate(machines: &[&[Residual]]) -> Self {
        let mut errors = BTreeMap::new();
        for (group, Moments { weight, square_sum, .. }) in sum_across_machines(machines, |groups| groups.by_occupancy) {
            errors.insert(group, PredictionError { bias: 0.0, deviation: (square_sum / weight).sqrt() });
        }
        for (group, Moments { weight, sum, square_sum }) in sum_across_machines(machines, |groups| &groups.by_kind) {
            let occupancy = group.split('/').next().expect("a split has at least one part");
            let total_weight = weight + PRIOR_MACHINE_COUNT;
            let bias = sum / total_weight;
            let squared_distances = square_sum - 2.0 * bias * sum + bias * bias * weight;
            let variance =
                (squared_distances + PRIOR_MACHINE_COUNT * errors[occupancy].deviation.powi(2)) / total_weight;
            errors.insert(group, PredictionError { bias, deviation: variance.sqrt() });
        }
        Self { across_machines: errors, on_machine: BTreeMap::new() }
    }
}

/// Estimates the errors of one machine by collective. A deviation is the standard error of the bias.
pub fn estimate_machine_errors(residuals: &[Residual]) -> Vec<(String, PredictionError)> {
    let sums = sum_by_group(residuals, |groups| &groups.by_collective).into_iter();
    // A group with less weight than its prior is left to the errors across machines.
    sums.filter(|(_, moments)| moments.weight >= PRIOR_WEIGHT)
        .map(|(group, Moments { weight, sum, .. })| {
            let total_weight = weight + PRIOR_WEIGHT;
            let deviation = UNMEASURED_ERROR.deviation * (PRIOR_WEIGHT / total_weight).sqrt();
            (group, PredictionError { bias: sum / total_weight, deviation })
        })
        .collect_vec()
}
