//! Adjusts parameters until simulated times match measured ones, by a damped Gauss-Newton-like iteration.
//!
//! Each round estimates the sensitivity of every time to every parameter by finite differences, solves the resulting
//! [`Regression`], and takes the step if a simulation confirms that it lowers the loss.

use itertools::izip;
use libm::{exp, log};

use super::{
    base_platform::BasePlatform,
    costs::{CostParameter, Costs, FitParameter},
    error::Error,
    observations::Observations,
    regression::{Prior, Regression, Residual, compute_negative_log_likelihood},
};

/// Bounds the run time: a round simulates all observations once per parameter.
const MAX_ROUNDS: usize = 6;
/// The relative change of a parameter in a finite difference. It is well above the platform file's four digits.
const FINITE_DIFFERENCE_STEP: f64 = 0.05;
/// The maximum change of a parameter's logarithm in one round. Beyond it, critical paths and sensitivities change.
const MAX_LOG_STEP: f64 = 1.5;
/// The fractions of the regression's step that the backtracking line search tries, in order.
const STEP_FRACTIONS: [f64; 3] = [1.0, 0.4, 0.15];
/// The iteration has converged once a round lowers the loss by less than this fraction.
const MIN_RELATIVE_IMPROVEMENT: f64 = 0.02;
/// A sensitivity up to this magnitude is rounding noise.
const MIN_SENSITIVITY: f64 = 1e-6;

/// A set of costs with its simulated times.
struct Iterate {
    costs: Costs,
    /// In the order of [`Observations::list`].
    simulated_seconds: Vec<f64>,
    /// The negative log-likelihood of the observations and the priors.
    loss: f64,
}

pub struct Optimizer<'a> {
    pub base: &'a BasePlatform<'a>,
    pub observations: &'a Observations<'a>,
    /// The starting point, which is also the mean of the priors.
    pub initial_costs: &'a Costs,
}

impl Optimizer<'_> {
    /// Returns the initial costs with `parameters` fitted to the observations.
    pub fn optimize(&self, mut parameters: Vec<FitParameter>) -> Result<Costs, Error> {
        // Steps are multiplicative, so they cannot change a parameter that is 0.
        parameters.retain(|&parameter| self.initial_costs[parameter] > 0.0);
        let mut best = self.evaluate(self.initial_costs.clone(), &parameters)?;
        for _ in 0..MAX_ROUNDS {
            let mut jacobian_columns = Vec::new();
            for parameter in std::mem::take(&mut parameters) {
                let sensitivities = self.compute_sensitivities(&best, parameter)?;
                // A parameter without effect is dropped, unless its prior still has to pull it back.
                let has_moved = best.costs[parameter] != self.initial_costs[parameter];
                if has_moved || sensitivities.iter().any(|sensitivity| sensitivity.abs() > MIN_SENSITIVITY) {
                    parameters.push(parameter);
                    jacobian_columns.push(sensitivities);
                }
            }
            let log_steps = self.build_regression(&best, &parameters, &jacobian_columns).solve();
            let Some(improved) = self.search_line(&best, &parameters, &log_steps)? else { break };
            let has_converged = improved.loss > (1.0 - MIN_RELATIVE_IMPROVEMENT) * best.loss;
            best = improved;
            if has_converged {
                break;
            }
        }
        Ok(best.costs)
    }

    fn simulate(&self, costs: &Costs) -> Result<Vec<f64>, Error> {
        // No step is omitted, because that would make the times discontinuous in the parameters.
        let cluster = self.base.build_cluster(&self.base.render_xml(costs, 0.0, &[]))?;
        self.observations.simulate(&cluster, costs.get_scalar(CostParameter::BarrierSkew))
    }

    /// Simulates `costs`, and computes their loss with the priors of `parameters`.
    fn evaluate(&self, costs: Costs, parameters: &[FitParameter]) -> Result<Iterate, Error> {
        let simulated_seconds = self.simulate(&costs)?;
        let mut loss = 0.0;
        for (simulated, observation) in izip!(&simulated_seconds, self.observations.list()) {
            loss += compute_negative_log_likelihood(log(simulated / observation.seconds), observation.noise);
        }
        for &parameter in parameters {
            loss += self.get_prior(&costs, parameter).compute_negative_log_likelihood(0.0);
        }
        Ok(Iterate { costs, simulated_seconds, loss })
    }

    fn get_prior(&self, costs: &Costs, parameter: FitParameter) -> Prior {
        Prior {
            offset: log(costs[parameter] / self.initial_costs[parameter]),
            deviation: parameter.get_prior_deviation(),
        }
    }

    /// Returns the relative change of each simulated time per relative change of `parameter`.
    fn compute_sensitivities(&self, iterate: &Iterate, parameter: FitParameter) -> Result<Vec<f64>, Error> {
        let mut perturbed_costs = iterate.costs.clone();
        perturbed_costs[parameter] *= 1.0 + FINITE_DIFFERENCE_STEP;
        let time_pairs = izip!(self.simulate(&perturbed_costs)?, &iterate.simulated_seconds);
        Ok(time_pairs.map(|(perturbed, current)| (perturbed / current - 1.0) / FINITE_DIFFERENCE_STEP).collect())
    }

    /// `jacobian_columns` has the sensitivities of all times for each of `parameters`.
    fn build_regression(
        &self,
        iterate: &Iterate,
        parameters: &[FitParameter],
        jacobian_columns: &[Vec<f64>],
    ) -> Regression {
        let mut residuals = Vec::new();
        for (row, simulated, observation) in izip!(0.., &iterate.simulated_seconds, self.observations.list()) {
            residuals.push(Residual {
                log_error: log(simulated / observation.seconds),
                noise: observation.noise,
                sensitivities: jacobian_columns.iter().map(|column| column[row]).collect(),
            });
        }
        let priors = parameters.iter().map(|&parameter| self.get_prior(&iterate.costs, parameter)).collect();
        Regression { residuals, priors }
    }

    /// Returns the first of [`STEP_FRACTIONS`] of `log_steps` that has a lower loss than `start`, if any has.
    fn search_line(
        &self,
        start: &Iterate,
        parameters: &[FitParameter],
        log_steps: &[f64],
    ) -> Result<Option<Iterate>, Error> {
        for fraction in STEP_FRACTIONS {
            let mut costs = start.costs.clone();
            for (&parameter, log_step) in izip!(parameters, log_steps) {
                costs[parameter] *= exp(fraction * log_step.clamp(-MAX_LOG_STEP, MAX_LOG_STEP));
            }
            let iterate = self.evaluate(costs, parameters)?;
            if iterate.loss < start.loss {
                return Ok(Some(iterate));
            }
        }
        Ok(None)
    }
}
