//! Predicts the fastest algorithm of one measured cell, and compares it with the measured times.

use itertools::Itertools;

use crate::{
    algorithms::{Call, Choice},
    evaluation::RunTime,
    measurements::{AlgorithmTime, Correction, MeasurementKey, ModelError, ResolvedCell},
};

/// Two measured times whose ratio is at most this are a tie, because benchmarks vary about that much between runs.
const TIE_RATIO: f64 = 1.05;

/// The simulator's choice in one cell. The times of `chosen`, `best` and `default` are measured ones.
#[derive(Clone, Debug, PartialEq)]
pub struct ValidationResult {
    pub key: MeasurementKey,
    /// The algorithm with the lowest predicted time, after the margin for the library's own selection.
    pub chosen: AlgorithmTime,
    /// The algorithm with the lowest measured time, which may be one without a model.
    pub best: AlgorithmTime,
    /// The library's own selection, if it was measured.
    pub default: Option<AlgorithmTime>,
    /// One entry per measured algorithm that has a model.
    pub predictions: Vec<Prediction>,
}

/// The measured and the predicted time of one algorithm.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub measured: AlgorithmTime,
    /// The simulated time, multiplied by the correction if there is one.
    pub predicted_seconds: f64,
    /// Whether the simulated time is exact, and not an estimate.
    pub is_exact: bool,
}

/// The pairs of algorithms in one cell whose measured times are not a tie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct PairCounts {
    pub total: u64,
    /// The pairs whose predicted times are in the same order as the measured ones.
    pub concordant: u64,
}

/// The predicted gain that another algorithm needs in order to replace the library's own selection.
#[derive(Clone, Debug)]
pub enum Margin {
    /// The same fraction in every cell.
    Constant(f64),
    /// See [`ModelError::compute_margin`].
    ModelError(ModelError),
}

impl Margin {
    fn evaluate(&self, baseline: Choice, candidate: Choice, call: &Call) -> f64 {
        match self {
            Self::Constant(margin) => *margin,
            Self::ModelError(model_error) => model_error.compute_margin(baseline, candidate, call),
        }
    }
}

impl ValidationResult {
    /// Chooses among the algorithms of `cell` by their simulated `times`, which are parallel to them.
    pub fn new(cell: &ResolvedCell, times: &[RunTime], correction: Option<&Correction>, margin: &Margin) -> Self {
        let baseline = cell.algorithms.iter().find(|algorithm| algorithm.time.is_default());
        let (mut predictions, mut costs) = (Vec::new(), Vec::new());
        for (algorithm, time) in cell.algorithms.iter().zip(times) {
            let factor = correction.map_or(1.0, |correction| correction.compute_factor(algorithm.choice, &cell.call));
            let predicted_seconds = time.seconds * factor;
            predictions.push(Prediction {
                measured: algorithm.time.clone(),
                predicted_seconds,
                is_exact: time.is_exact,
            });
            // The library's own selection needs no margin, and also wins ties.
            costs.push(match baseline.filter(|_| !algorithm.time.is_default()) {
                Some(baseline) => {
                    (predicted_seconds * (1.0 + margin.evaluate(baseline.choice, algorithm.choice, &cell.call)), 1)
                }
                None => (predicted_seconds, 0),
            });
        }
        let chosen_index = costs.iter().position_min_by(|a, b| a.partial_cmp(b).expect("no time is NaN"));
        let measured_times = &cell.measured.times;
        let best = measured_times.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Self {
            key: cell.measured.key.clone(),
            chosen: cell.algorithms[chosen_index.expect("a resolved cell has at least one algorithm")].time.clone(),
            best: best.expect("a cell has at least one time").clone(),
            default: measured_times.iter().find(|time| time.is_default()).cloned(),
            predictions,
        }
    }

    /// Returns whether any predicted time of this cell is an estimate.
    pub fn is_estimated(&self) -> bool {
        self.predictions.iter().any(|prediction| !prediction.is_exact)
    }

    /// Returns `t / t_best - 1` for the measured time of the simulator's choice.
    pub fn compute_loss(&self) -> f64 {
        self.chosen.seconds / self.best.seconds - 1.0
    }

    /// Returns `t / t_best - 1` for the library's own selection, if it was measured.
    pub fn compute_default_loss(&self) -> Option<f64> {
        self.default.as_ref().map(|default| default.seconds / self.best.seconds - 1.0)
    }
}

impl PairCounts {
    /// Counts the pairs among `predictions` by a sweep in order of measured time, without enumerating them.
    pub fn count(predictions: &[Prediction]) -> Self {
        let sorted = predictions.iter().sorted_by(|a, b| a.measured.seconds.total_cmp(&b.measured.seconds));
        let mut remaining = sorted.clone().peekable();
        // The predicted times of the algorithms that are clearly faster than the current one, in ascending order.
        let mut faster_predictions: Vec<f64> = Vec::new();
        let mut counts = Self::default();
        for slower in sorted {
            let count_below = |sorted: &[f64], limit| sorted.partition_point(|&seconds| seconds < limit);
            while let Some(faster) =
                remaining.next_if(|other| slower.measured.seconds > TIE_RATIO * other.measured.seconds)
            {
                let index = count_below(&faster_predictions, faster.predicted_seconds);
                faster_predictions.insert(index, faster.predicted_seconds);
            }
            counts.total += faster_predictions.len() as u64;
            counts.concordant += count_below(&faster_predictions, slower.predicted_seconds) as u64;
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pair_counts_exclude_ties_and_count_equal_predictions_as_discordant() {
        let predictions =
            [(1.0, 1.0), (1.04, 3.0), (2.0, 3.0), (4.0, 5.0)].map(|(seconds, predicted_seconds)| Prediction {
                measured: AlgorithmTime { algorithm: String::new(), seconds },
                predicted_seconds,
                is_exact: true,
            });
        // Of the 6 pairs, (1, 1.04) is a tie, and (1.04, 2) has equal predictions.
        assert_eq!(PairCounts::count(&predictions), PairCounts { total: 5, concordant: 4 });
    }
}
