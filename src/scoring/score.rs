//! The loss of any rules against all candidates, on cells drawn at random.

use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;

use super::{Comparison, Error, PointScore, Ranges, Space, sample_random_points};
use crate::{
    algorithms::{Call, Collective},
    evaluation::{BULK_MAX_EXACT_EFFORT, DEFAULT_SEED, Evaluator, Progress, Scenarios, Stress, run_with_cache},
    platform::Cluster,
    rules::Rules,
};

/// The limit on the cells of one [`score`] call, over all collectives and stresses. Each result takes up to 1 kB, so
/// this keeps the results within 2 GB. The default is about 800 cells.
pub const MAX_SCORED_CELLS: usize = 2_000_000;

/// The parameters of [`score`].
#[derive(Clone)]
pub struct ScoreOptions {
    /// The collectives to score, the candidates that the best time is taken from, and the baselines.
    pub space: Space,
    /// The range that cells are drawn from.
    pub ranges: Ranges,
    /// The number of cells for each collective.
    pub cell_count: usize,
    /// The number of cells for each collective and stress. They are the first cells of the unstressed sample.
    pub stressed_cell_count: usize,
    /// Whether the operation of a reduction commutes.
    pub commutative: bool,
    /// The effort up to which a run is simulated exactly instead of estimated.
    pub max_exact_effort: u64,
    /// The seed of all random draws.
    pub seed: u64,
    /// A directory that caches every outcome, so that a later run does not simulate it again.
    pub results_directory: Option<PathBuf>,
}

impl Default for ScoreOptions {
    fn default() -> Self {
        Self {
            space: Space::new(Collective::ALL),
            ranges: Ranges::default(),
            cell_count: 50,
            stressed_cell_count: 5,
            commutative: true,
            max_exact_effort: BULK_MAX_EXACT_EFFORT,
            seed: DEFAULT_SEED,
            results_directory: None,
        }
    }
}

/// The scored cells of one collective, under one stress or none.
#[derive(Clone, Debug)]
pub struct Score {
    /// The collective that was scored.
    pub collective: Collective,
    /// The perturbation of the job. Baselines are timed only without one.
    pub stress: Option<Stress>,
    /// One entry for each cell, in the order in which the cells were drawn.
    pub points: Vec<PointScore>,
}

/// The cells to draw for one [`Score`].
struct SampleRequest {
    collective: Collective,
    stress: Option<Stress>,
    cell_count: usize,
}

/// Times `rules` and every valid candidate of `options.space` on random cells of `cluster`.
pub fn score(
    cluster: &Cluster,
    rules: &Rules,
    options: &ScoreOptions,
    progress: &dyn Progress,
) -> Result<Vec<Score>, Error> {
    let requests = list_sample_requests(options);
    let total_cell_count = requests.iter().fold(0, |total: usize, request| total.saturating_add(request.cell_count));
    if total_cell_count > MAX_SCORED_CELLS {
        return Err(Error::TooManyCells(total_cell_count));
    }
    let scenarios = Scenarios::new(cluster, false, options.seed)?;
    let evaluator = scenarios.create_evaluator();
    let max_ranks = options.ranges.validate_max_ranks(&evaluator)?;
    let rules = options.space.complete_rules(rules);
    progress.set_total(total_cell_count as u64);
    run_with_cache(&evaluator, options.results_directory.as_deref(), progress, |evaluator| {
        let scorer = Scorer { evaluator: &evaluator, rules: &rules, options, max_ranks, progress };
        requests.par_iter().with_max_len(1).map(|request| scorer.score_sample(request)).collect()
    })
}

fn list_sample_requests(options: &ScoreOptions) -> Vec<SampleRequest> {
    let mut requests = Vec::new();
    for &collective in options.space.collectives.keys() {
        requests.push(SampleRequest { collective, stress: None, cell_count: options.cell_count });
        for stress in Stress::list_for(collective) {
            requests.push(SampleRequest { collective, stress: Some(stress), cell_count: options.stressed_cell_count });
        }
    }
    requests.retain(|request| request.cell_count > 0);
    requests
}

/// The inputs that all samples of one [`score`] call share.
struct Scorer<'a> {
    evaluator: &'a dyn Evaluator,
    rules: &'a Rules,
    options: &'a ScoreOptions,
    max_ranks: u32,
    progress: &'a dyn Progress,
}

impl Scorer<'_> {
    fn score_sample(&self, request: &SampleRequest) -> Result<Score, Error> {
        let Self { evaluator, options, .. } = *self;
        let SampleRequest { collective, stress, cell_count } = *request;
        let commutative = options.commutative || !collective.reduces();
        let occupancy_index = evaluator.get_full_occupancy_index();
        let calls = sample_random_points(collective, options.ranges, self.max_ranks, options.seed)
            .take(cell_count)
            .map(|point| Call { bytes: point.bytes, commutative, ..evaluator.build_call(occupancy_index, point.ranks) })
            .collect_vec();
        let comparison =
            Comparison::new(evaluator, collective, self.rules).with_max_exact_effort(options.max_exact_effort);
        let comparison = match stress {
            Some(stress) => comparison.with_stress(stress),
            None => comparison.with_baselines(&options.space.baselines).with_best_of_simgrid(),
        };
        let points = comparison.score_points(&calls, |call| {
            self.progress.advance(collective, 1);
            let choices = options.space.collectives[&collective].choices.iter().copied();
            choices.filter(|&choice| options.space.is_candidate(choice, call)).collect()
        })?;
        let incomplete_count = cell_count - points.iter().filter(|point| !point.is_incomplete).count();
        if incomplete_count > 0 {
            self.progress.warn(&format!(
                "in {incomplete_count} of {cell_count} {collective} cells even an estimate exceeds the simulator's limit on \
                 memory or segments, so the cell or that candidate is left out; lower --max-ranks or --max-bytes"
            ));
        }
        Ok(Score { collective, stress, points })
    }
}
