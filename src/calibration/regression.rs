//! Robust regression of times on costs, solved with L-BFGS. It knows nothing of what the costs mean.
//!
//! A time is the sum of the costs on its critical path. The sensitivity of a time to a cost is therefore that cost's
//! fraction of the time, and it predicts the effect of scaling the cost for as long as the critical path is unchanged.

use argmin::{
    core::{CostFunction, Error, Executor, Gradient, State},
    solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS},
};
use itertools::izip;
use libm::{exp, log, log1p};

/// The degrees of freedom of the Student's t distribution that errors are assumed to follow. 3 is the smallest integer
/// with a finite variance, and its heavy tails give outliers little weight.
const DEGREES_OF_FREEDOM: f64 = 3.0;
/// The iteration limit of L-BFGS, which bounds the time of a problem that does not converge.
const MAX_ITERATIONS: u64 = 200;
/// The number of past steps from which L-BFGS approximates the Hessian; 3 to 20 are customary.
const HISTORY_LENGTH: usize = 12;
/// L-BFGS stops when an iteration changes the loss by less than this.
const LOSS_TOLERANCE: f64 = 1e-7;
/// Caps the steps that the line search tries, far above any plausible one and far below overflow.
const MAX_LOG_STEP: f64 = 100.0;

/// One measured time compared with its prediction.
pub struct Residual {
    /// `ln(predicted / measured)`.
    pub log_error: f64,
    /// The scale of the distribution of `log_error`.
    pub noise: f64,
    /// For each cost, `d ln(predicted) / d ln(cost)`.
    pub sensitivities: Vec<f64>,
}

/// A Gaussian prior on the logarithm of a cost.
#[derive(Clone, Copy)]
pub struct Prior {
    /// `ln(current cost / mean of the prior)`.
    pub offset: f64,
    pub deviation: f64,
}

/// The problem of finding the most probable factor for each cost.
pub struct Regression {
    pub residuals: Vec<Residual>,
    /// One per cost.
    pub priors: Vec<Prior>,
}

/// Returns the negative log-likelihood of `log_error` under Student's t with scale `noise`, up to a constant.
pub fn compute_negative_log_likelihood(log_error: f64, noise: f64) -> f64 {
    0.5 * (DEGREES_OF_FREEDOM + 1.0) * log1p((log_error / noise).powi(2) / DEGREES_OF_FREEDOM)
}

impl Prior {
    /// Returns the negative log-likelihood, up to a constant, of the cost after multiplying it by `exp(log_step)`.
    pub fn compute_negative_log_likelihood(self, log_step: f64) -> f64 {
        0.5 * ((self.offset + log_step) / self.deviation).powi(2)
    }
}

impl Residual {
    /// Returns the log error after each cost is multiplied by its factor, and its derivative by each log step.
    ///
    /// Negative sensitivities, and those that sum to more than 1, cannot be fractions of a sum. They are treated as
    /// exponents instead.
    fn predict_log_error(&self, log_steps: &[f64], factors: &[f64]) -> (f64, impl Iterator<Item = f64>) {
        let exponent = self.sensitivities.iter().map(|sensitivity| sensitivity.max(0.0)).sum::<f64>().max(1.0);
        // The small excess over 1 keeps the sum positive under rounding when all factors approach 0.
        let (mut relative_time, mut log_error) = (1.0 + f64::EPSILON * 1e3, self.log_error);
        for (&sensitivity, log_step, factor) in izip!(&self.sensitivities, log_steps, factors) {
            relative_time += sensitivity.max(0.0) / exponent * (factor - 1.0);
            log_error += sensitivity.min(0.0) * log_step;
        }
        let derivatives = izip!(&self.sensitivities, factors)
            .map(move |(sensitivity, factor)| sensitivity.max(0.0) * factor / relative_time + sensitivity.min(0.0));
        (log_error + exponent * log(relative_time), derivatives)
    }
}

impl Regression {
    /// Returns, for each cost, the logarithm of the factor that minimises the loss.
    pub fn solve(&self) -> Vec<f64> {
        let zero_steps = vec![0.0; self.priors.len()];
        let solver = LBFGS::new(MoreThuenteLineSearch::new(), HISTORY_LENGTH)
            .with_tolerance_cost(LOSS_TOLERANCE)
            .expect("the tolerance is positive");
        let executor =
            Executor::new(self, solver).configure(|state| state.param(zero_steps.clone()).max_iters(MAX_ITERATIONS));
        let result = executor.run().expect("the loss and its gradient never fail");
        result.state.get_best_param().cloned().unwrap_or(zero_steps)
    }
}

fn compute_factors(log_steps: &[f64]) -> Vec<f64> {
    log_steps.iter().map(|log_step| exp(log_step.min(MAX_LOG_STEP))).collect()
}

impl CostFunction for &Regression {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, log_steps: &Vec<f64>) -> Result<f64, Error> {
        let factors = compute_factors(log_steps);
        let mut loss = 0.0;
        for residual in &self.residuals {
            let (log_error, _) = residual.predict_log_error(log_steps, &factors);
            loss += compute_negative_log_likelihood(log_error, residual.noise);
        }
        for (prior, &log_step) in izip!(&self.priors, log_steps) {
            loss += prior.compute_negative_log_likelihood(log_step);
        }
        Ok(loss)
    }
}

impl Gradient for &Regression {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, log_steps: &Vec<f64>) -> Result<Vec<f64>, Error> {
        let factors = compute_factors(log_steps);
        let mut gradient: Vec<f64> = izip!(&self.priors, log_steps)
            .map(|(prior, log_step)| (prior.offset + log_step) / prior.deviation.powi(2))
            .collect();
        for residual in &self.residuals {
            let (log_error, error_derivatives) = residual.predict_log_error(log_steps, &factors);
            let loss_derivative = (DEGREES_OF_FREEDOM + 1.0) * log_error
                / (DEGREES_OF_FREEDOM * residual.noise.powi(2) + log_error * log_error);
            for (component, error_derivative) in izip!(&mut gradient, error_derivatives) {
                *component += loss_derivative * error_derivative;
            }
        }
        Ok(gradient)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cost_that_is_half_of_a_time_triples_when_the_time_doubles() {
        // 0.5 + 0.5 * factor = 2 gives a factor of 3. The prior is too wide to matter.
        let residual = Residual { log_error: log(0.5), noise: 0.1, sensitivities: vec![0.5] };
        let regression =
            Regression { residuals: vec![residual], priors: vec![Prior { offset: 0.0, deviation: 100.0 }] };
        let factor = exp(regression.solve()[0]);
        assert!((factor - 3.0).abs() < 0.01, "{factor}");
    }
}
