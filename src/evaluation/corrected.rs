//! The decorator that applies measured times.

use itertools::Itertools;

use super::{Error, Evaluator, MeasuredTrial, NestedSelector, NodeOccupancy, Trial};
use crate::{
    algorithms::{Call, Collective},
    measurements::{Correction, estimate_trend_seconds},
    simulator::{Estimate, Limits, Outcome, Status},
};

/// The effort that is reported for a time interpolated without a platform. It is about that of a small simulation, so
/// that the budget of the search still limits the number of trials.
const INTERPOLATION_EFFORT: u64 = 1000;

/// An evaluator that returns the measured time where there is one, and corrects another evaluator's time elsewhere.
pub struct CorrectedEvaluator<'a> {
    inner: &'a dyn Evaluator,
    correction: &'a Correction,
}

impl<'a> CorrectedEvaluator<'a> {
    /// Wraps `inner`. If `correction` has no platform, `inner` only places ranks and simulates nothing.
    pub fn new(inner: &'a dyn Evaluator, correction: &'a Correction) -> Self {
        Self { inner, correction }
    }
}

impl Evaluator for CorrectedEvaluator<'_> {
    fn occupancies(&self) -> &[NodeOccupancy] {
        self.inner.occupancies()
    }

    fn build_call(&self, occupancy_index: usize, ranks: u32) -> Call {
        self.inner.build_call(occupancy_index, ranks)
    }

    fn list_size_breakpoints(&self) -> Vec<u64> {
        self.inner.list_size_breakpoints()
    }

    fn list_measured_trials(&self, collective: Collective, occupancy_index: usize) -> Vec<MeasuredTrial> {
        let max_ranks = self.occupancies()[occupancy_index].max_ranks;
        let mut trials = Vec::new();
        // Building a call takes time linear in its ranks, so adjacent points with equal ranks share one.
        for points in self.correction.get_points(collective).chunk_by(|a, b| a.call.ranks == b.call.ranks) {
            let ranks = points[0].call.ranks;
            if ranks > max_ranks {
                continue;
            }
            let placed_call = self.build_call(occupancy_index, ranks);
            for point in points.iter().filter(|point| point.call == Call { bytes: point.call.bytes, ..placed_call }) {
                trials.extend(point.get_choices().map(|choice| MeasuredTrial { choice, call: point.call }));
            }
        }
        trials.into_iter().unique().collect()
    }

    fn compute_fingerprint(&self) -> [u8; 32] {
        self.correction.compute_fingerprint(self.inner.compute_fingerprint())
    }

    fn evaluate(&self, trial: &Trial, nested: &NestedSelector) -> Result<Estimate, Error> {
        // A measured time holds under every stress, because the real run had perturbations of its own.
        if let Some(seconds) = self.correction.get_measured_seconds(trial.choice, &trial.call) {
            return Ok(Outcome { status: Status::Finished(seconds), message_count: 0, effort: 1 }.into());
        }
        let factor = self.correction.compute_factor(trial.choice, &trial.call);
        if self.correction.is_measurements_only() {
            let end = Status::Finished(estimate_trend_seconds(&trial.call) * factor);
            return Ok(Estimate { status: end, is_exact: false, message_count: 0, effort: INTERPOLATION_EFFORT });
        }
        let limits = Limits { seconds: trial.limits.seconds / factor, ..trial.limits };
        let outcome = self.inner.evaluate(&Trial { limits, ..*trial }, nested)?;
        let end = match outcome.status {
            Status::Finished(seconds) => Status::Finished(seconds * factor),
            Status::TimeLimitExceeded(seconds) => Status::TimeLimitExceeded(seconds * factor),
            Status::CostLimitExceeded => Status::CostLimitExceeded,
        };
        Ok(Estimate { status: end, ..outcome })
    }
}
