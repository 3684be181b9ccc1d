//! The trade-off between the length of a table and its loss.

use super::{Fit, samples::Loss};

/// The loss on the samples may be only this fraction of the goal, since the loss between the samples is higher.
const TRAINING_LOSS_FRACTION: f64 = 0.5;

/// The allowed fraction of bad cells, as a multiple of the allowed mean loss.
const BAD_SHARE_FACTOR: f64 = 2.0;

/// If no table meets the goal, a table counts as equal to the longest one within the goal divided by this.
const TIE_DIVISOR: f64 = 20.0;

/// The targets for one table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FitGoal {
    /// The maximum [`Loss::mean`] on held-out calls. [`Loss::bad_share`] may be twice this value.
    pub max_loss: f64,
    pub max_rules: usize,
}

impl Default for FitGoal {
    fn default() -> Self {
        Self { max_loss: 0.01, max_rules: 32 }
    }
}

impl FitGoal {
    /// Whether a loss on held-out calls meets the goal.
    pub fn is_met_by(self, loss: Loss) -> bool {
        loss.mean <= self.max_loss && loss.bad_share <= BAD_SHARE_FACTOR * self.max_loss
    }

    /// Whether a loss on the fitted samples is low enough to expect that held-out calls meet the goal.
    pub(crate) fn is_met_with_margin(self, loss: Loss) -> bool {
        Self { max_loss: self.max_loss * TRAINING_LOSS_FRACTION, ..self }.is_met_by(loss)
    }

    /// Returns the shortest fit that meets the goal with a margin, or is almost as good as the longest allowed fit.
    pub fn select_fit(self, pareto_front: &[Fit]) -> &Fit {
        let mut allowed = pareto_front.iter().filter(|fit| fit.rules.len() <= self.max_rules.max(1));
        let longest = allowed.clone().next_back().expect("a Pareto front starts with a table of one rule");
        let tolerance = self.max_loss / TIE_DIVISOR;
        let ties_with_longest = |Loss { mean, bad_share }| {
            mean <= longest.loss.mean + tolerance && bad_share <= longest.loss.bad_share + BAD_SHARE_FACTOR * tolerance
        };
        allowed.find(|fit| self.is_met_with_margin(fit.loss) || ties_with_longest(fit.loss)).unwrap_or(longest)
    }
}
