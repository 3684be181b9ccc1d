//! Splits a tuning run into search tasks, gives each a budget, and orders them by their dependencies.

use std::collections::BTreeMap;

use super::options::Options;
use crate::{
    algorithms::Collective,
    evaluation::{CachedEvaluator, Evaluator, Progress},
    fit::{OccupancyTest, RuleCapabilities},
    rules::Condition,
};

/// The budget in simulated messages of a task on [`REFERENCE_RANKS`] ranks at an effort of 1. It is a heuristic
/// trade-off between the loss and the run time.
const REFERENCE_BUDGET: f64 = 18e6;
const REFERENCE_RANKS: f64 = 256.0;
/// The budget is proportional to `sqrt(ranks)` between these rank counts. The lower limit gives a small machine an
/// almost exhaustive search, and the upper limit bounds the run time on a large one, where more is extrapolated.
const MIN_SCALED_RANKS: u32 = 128;
const MAX_SCALED_RANKS: u32 = 4096;
/// The factor on the budget for partly filled nodes, and again for non-commutative operations. Both are uncommon.
const SECONDARY_TASK_FACTOR: f64 = 0.25;

/// The inputs that all parts of one tuning run share.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub evaluator: CachedEvaluator<'a>,
    pub options: &'a Options,
    pub progress: &'a dyn Progress,
}

/// The search for one collective at one node occupancy, for either commutative or non-commutative operations.
#[derive(Clone, Copy, Debug)]
pub struct SearchTask {
    pub collective: Collective,
    /// An index into [`Evaluator::occupancies`].
    pub occupancy_index: usize,
    pub commutative: bool,
    /// The effort that the task may spend, in simulated messages.
    pub budget: f64,
}

impl SearchTask {
    /// Returns the condition that all calls meet which reach the rules of this task.
    pub fn build_scope(&self, capabilities: &RuleCapabilities) -> Condition {
        let commutative = (self.commutative && capabilities.commutative).then_some(true);
        Condition { commutative, ..Condition::default() }
    }

    /// Returns whether this is the task that the summary of its collective describes: full nodes, commutative
    /// operations.
    pub fn is_primary(&self, evaluator: &dyn Evaluator) -> bool {
        self.commutative && self.occupancy_index == evaluator.get_full_occupancy_index()
    }
}

/// Returns the tasks of each dependency level. A collective is one level after the last collective that it may call.
pub fn plan_dependency_levels(context: Context) -> Vec<Vec<SearchTask>> {
    let mut dependency_levels: Vec<Vec<SearchTask>> = Vec::new();
    let mut level_by_collective = BTreeMap::new();
    for collective in Collective::TUNING_ORDER {
        let Some(candidates) = context.options.space.collectives.get(&collective) else { continue };
        let callees = candidates.choices.iter().flat_map(|choice| choice.nested());
        let level = callees.filter_map(|callee| level_by_collective.get(callee)).max().map_or(0, |level| level + 1);
        level_by_collective.insert(collective, level);
        if level == dependency_levels.len() {
            dependency_levels.push(Vec::new());
        }
        dependency_levels[level].extend(list_tasks(collective, context));
    }
    dependency_levels
}

/// Returns a task for each occupancy and kind of operation that the output format can tell apart. They are sorted by
/// occupancy, with the commutative one first.
fn list_tasks(collective: Collective, Context { evaluator, options, .. }: Context) -> Vec<SearchTask> {
    let capabilities = &options.space.collectives[&collective].capabilities;
    let mut tasks = Vec::new();
    for (occupancy_index, occupancy) in evaluator.occupancies().iter().enumerate() {
        let is_partly_filled = occupancy_index < evaluator.get_full_occupancy_index();
        let is_testable = match capabilities.ranks_per_node {
            OccupancyTest::Unsupported => false,
            OccupancyTest::SingleOrMultiple => occupancy.ranks_per_node == 1,
            OccupancyTest::Any => true,
        };
        if is_partly_filled && !is_testable {
            continue;
        }
        let ranks = options.ranges.get_max_ranks(occupancy).clamp(MIN_SCALED_RANKS, MAX_SCALED_RANKS);
        let rank_factor = (f64::from(ranks) / REFERENCE_RANKS).sqrt();
        for commutative in [true, false].into_iter().filter(|&commutative| commutative || capabilities.commutative) {
            let task_factor = SECONDARY_TASK_FACTOR.powi(i32::from(is_partly_filled) + i32::from(!commutative));
            let budget = options.effort * task_factor * get_budget_factor(collective) * REFERENCE_BUDGET * rank_factor;
            tasks.push(SearchTask { collective, occupancy_index, commutative, budget });
        }
    }
    tasks
}

/// Returns the budget multiplier of `collective`. Allreduce, bcast and reduce have the most candidates and the most
/// expensive simulations. Alltoallv and barrier select by ranks alone, and gather and scatter have few candidates.
fn get_budget_factor(collective: Collective) -> f64 {
    match collective {
        Collective::Allreduce | Collective::Bcast | Collective::Reduce => 1.5,
        Collective::Allgather | Collective::Allgatherv | Collective::Alltoall | Collective::ReduceScatter => 1.0,
        Collective::Alltoallv | Collective::Barrier | Collective::Gather | Collective::Scatter => 0.4,
    }
}
