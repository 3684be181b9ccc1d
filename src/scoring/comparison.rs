//! Times rules against baselines and candidate choices on given calls.

use rayon::prelude::*;

use crate::{
    algorithms::{self, Call, Choice, Collective, Origin, Selector},
    evaluation::{BULK_MAX_EXACT_EFFORT, Error, Evaluator, NestedSelector, PointEvaluator, RunTime, Stress},
    rules::Rules,
    statistics::compute_time_ratio,
};

/// The name of the baseline that takes the fastest of SimGrid's algorithms in each cell.
pub const BEST_OF_SIMGRID: &str = "best_simgrid";

/// The time of some rules in one call, beside the times of the best candidate and of the baselines.
#[derive(Clone, Debug)]
pub struct PointScore {
    /// The call that was timed.
    pub call: Call,
    /// What the rules choose for it.
    pub choice: Choice,
    /// The time of `choice`, in seconds.
    pub seconds: f64,
    /// The fastest candidate, or `choice` if none is faster, so that the loss is never negative.
    pub best: Choice,
    /// The time of `best`, in seconds.
    pub best_seconds: f64,
    /// The baselines, in the order in which they were given.
    pub baselines: Vec<BaselineTime>,
    /// Whether no run for this call was estimated, those of the candidates and the baselines included.
    pub is_exact: bool,
    /// Whether a candidate or a baseline exceeded a resource limit of the simulator, and so is missing.
    pub is_incomplete: bool,
}

/// The choice and the time of one baseline in one call.
#[derive(Clone, Debug)]
pub struct BaselineTime {
    /// The baseline's name, such as `ompi`.
    pub name: String,
    /// What the baseline chooses.
    pub choice: Choice,
    /// The time of `choice`, in seconds.
    pub seconds: f64,
}

impl PointScore {
    /// Returns `seconds / best_seconds - 1`.
    pub fn compute_loss(&self) -> f64 {
        compute_time_ratio(self.seconds, self.best_seconds) - 1.0
    }
}

/// The setup under which one collective of some rules is timed against baselines and candidates.
pub struct Comparison<'a> {
    evaluator: &'a dyn Evaluator,
    collective: Collective,
    rules: NestedSelector<'a>,
    baselines: Vec<(&'a str, NestedSelector<'a>)>,
    /// The selector for all nested calls. With `None`, the rules and each baseline answer their own.
    shared_nested: Option<NestedSelector<'a>>,
    includes_best_of_simgrid: bool,
    occupancy_index: usize,
    stress: Option<Stress>,
    max_exact_effort: u64,
}

impl<'a> Comparison<'a> {
    /// Prepares to time `rules` at the full occupancy, without stress or baselines, and exactly up to
    /// [`BULK_MAX_EXACT_EFFORT`].
    pub fn new(
        evaluator: &'a dyn Evaluator,
        collective: Collective,
        rules: &'a (impl Selector + std::fmt::Debug),
    ) -> Self {
        Self {
            evaluator,
            collective,
            rules: NestedSelector::new(rules),
            baselines: Vec::new(),
            shared_nested: None,
            includes_best_of_simgrid: false,
            occupancy_index: evaluator.get_full_occupancy_index(),
            stress: None,
            max_exact_effort: BULK_MAX_EXACT_EFFORT,
        }
    }

    /// Adds baselines, each with its name.
    pub fn with_baselines(self, baselines: &'a [(String, Rules)]) -> Self {
        baselines.iter().fold(self, |comparison, (name, rules)| comparison.with_baseline(name, rules))
    }

    /// Adds one baseline.
    pub fn with_baseline(mut self, name: &'a str, rules: &'a Rules) -> Self {
        self.baselines.push((name, NestedSelector::new(rules)));
        self
    }

    /// Adds the baseline [`BEST_OF_SIMGRID`] after all others.
    pub fn with_best_of_simgrid(self) -> Self {
        Self { includes_best_of_simgrid: true, ..self }
    }

    /// Makes all nested calls obey `rules`, so that only the outermost choice differs between the compared times.
    pub fn with_nested_rules(self, rules: &'a Rules) -> Self {
        Self { shared_nested: Some(NestedSelector::new(rules)), ..self }
    }

    /// Selects one of the evaluator's occupancies.
    pub fn with_occupancy(self, occupancy_index: usize) -> Self {
        Self { occupancy_index, ..self }
    }

    /// Applies `stress` to every run.
    pub fn with_stress(self, stress: Stress) -> Self {
        Self { stress: Some(stress), ..self }
    }

    /// Sets the effort up to which a run is simulated exactly instead of estimated.
    pub fn with_max_exact_effort(self, max_exact_effort: u64) -> Self {
        Self { max_exact_effort, ..self }
    }

    /// Scores `calls` in parallel, and returns the results in the same order. A call is omitted only if even an estimate
    /// of the rules' own choice exceeds a resource limit of the simulator.
    pub fn score_points(
        &self,
        calls: &[Call],
        list_candidates: impl Fn(&Call) -> Vec<Choice> + Sync,
    ) -> Result<Vec<PointScore>, Error> {
        let results: Vec<_> =
            calls.par_iter().with_max_len(1).map(|call| self.score_point(*call, list_candidates(call))).collect();
        results.into_iter().filter_map(Result::transpose).collect()
    }

    /// Times the rules, the baselines and the `candidates` in `call`.
    ///
    /// The nested calls of each candidate obey the rules. A candidate is stopped as soon as it is slower than the best
    /// so far, which changes no result.
    fn score_point(&self, call: Call, candidates: Vec<Choice>) -> Result<Option<PointScore>, Error> {
        let mut point = PointEvaluator::new(self.evaluator, call, self.max_exact_effort)
            .with_scenario(self.occupancy_index, self.stress);
        let nested = self.shared_nested.unwrap_or(self.rules);
        let choice = self.rules.as_selector().select(self.collective, &call);
        let Some(RunTime { seconds, .. }) = point.time_choice(choice, &nested, f64::INFINITY)? else { return Ok(None) };
        // The baselines come first because their time limits are higher, so that candidates can reuse their runs.
        let mut baselines = self.time_baselines(&mut point, &call)?;
        if self.includes_best_of_simgrid {
            let best_of_simgrid = self.time_best_of_simgrid(&mut point, &call, &baselines)?;
            baselines.extend(best_of_simgrid);
        }
        let (mut best, mut best_seconds) = (choice, seconds);
        for candidate in candidates {
            if let Some(time) = point.time_choice(candidate, &nested, best_seconds)?
                && time.seconds < best_seconds
            {
                (best, best_seconds) = (candidate, time.seconds);
            }
        }
        let (is_exact, is_incomplete) = (point.is_exact(), point.has_exceeded_resource_limit());
        Ok(Some(PointScore { call, choice, seconds, best, best_seconds, baselines, is_exact, is_incomplete }))
    }

    fn time_baselines(&self, point: &mut PointEvaluator, call: &Call) -> Result<Vec<BaselineTime>, Error> {
        let mut times = Vec::new();
        for &(name, rules) in &self.baselines {
            let choice = rules.as_selector().select(self.collective, call);
            if let Some(RunTime { seconds, .. }) =
                point.time_choice(choice, &self.shared_nested.unwrap_or(rules), f64::INFINITY)?
            {
                times.push(BaselineTime { name: name.to_owned(), choice, seconds });
            }
        }
        Ok(times)
    }

    /// Runs each of SimGrid's algorithms as SMPI does when only that algorithm is selected, and returns the fastest.
    fn time_best_of_simgrid(
        &self,
        point: &mut PointEvaluator,
        call: &Call,
        baselines: &[BaselineTime],
    ) -> Result<Option<BaselineTime>, Error> {
        let mut best: Option<BaselineTime> = None;
        // The baselines' choices come first. Their times are known, and are a time limit for all others.
        let (known_choices, other_choices): (Vec<_>, Vec<_>) = algorithms::list_registered(self.collective)
            .into_iter()
            .map(Choice::new)
            .partition(|&choice| baselines.iter().any(|baseline| baseline.choice == choice));
        for choice in known_choices.into_iter().chain(other_choices) {
            if choice.algorithm().origin != Origin::SimGrid || choice.check(call).is_err() {
                continue;
            }
            let max_seconds = best.as_ref().map_or(f64::INFINITY, |best| best.seconds);
            if let Some(RunTime { seconds, .. }) =
                point.time_choice(choice, &NestedSelector::new(&choice), max_seconds)?
            {
                best = Some(BaselineTime { name: BEST_OF_SIMGRID.to_owned(), choice, seconds });
            }
        }
        Ok(best)
    }
}
