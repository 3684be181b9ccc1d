//! The stages of one search task, and the share of the budget that each gets.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{
    bound_checks, cost_matrix,
    error::Error,
    grid::RankClass,
    keep_audit, nested_filter,
    options::Options,
    robustness,
    search_result::SearchResult,
    segments, shortlist,
    state::{SearchState, TrialRequest},
    surrogate::{acquisition, table::EntryIndex},
    task::{Context, SearchTask},
};
use crate::{
    algorithms::{Choice, Collective},
    fit::{self, FitGoal, OccupancyTest, RuleCapabilities},
    rules::{Condition, Rule, Rules, Table},
    scoring::Ranges,
    simulator::Limits,
};

/// The fraction of a task's budget that each stage is granted. They sum to 1, and unspent budget passes to the next
/// stage. These and the counts below are heuristics; check a change with `scripts/measure-loss`.
mod budget_share {
    pub const TAIL_DRAFT: f64 = 0.03;
    pub const ANCHOR_ROWS: f64 = 0.37;
    pub const BOUND_CHECKS: f64 = 0.09;
    pub const INTERMEDIATE_ROWS: f64 = 0.18;
    pub const CONFIRMATION: f64 = 0.3;
    pub const ROBUSTNESS: f64 = 0.03;
}

/// The number of acquisition rounds for each octave of anchor rows, for all intermediate rows, and after each draft.
const ROUNDS_PER_OCTAVE: usize = 3;
const INTERMEDIATE_ROUNDS: usize = 4;
const ROUNDS_PER_CONFIRMATION: usize = 2;
/// The number of times that draft rules are fitted and their choices simulated.
const CONFIRMATION_COUNT: usize = 3;
/// The fraction of each confirmation's budget that goes to bound checks.
const CONFIRMATION_BOUND_SHARE: f64 = 0.3;
/// The largest number of rounds in one run of bound checks.
const MAX_BOUND_CHECK_ROUNDS: usize = 12;
/// The smallest rank count at which segment sizes are refined: enough for a pipeline, and still cheap to simulate.
const MIN_REFINEMENT_RANKS: u32 = 14;
/// The number of choices that pass from the anchor rows to the intermediate rows.
const SHORTLIST_LENGTH: usize = 48;
/// The largest size in bytes of the tail draft. The pipelines that call their own collective for the bytes after the
/// last whole segment have a default segment of 8 KiB.
const MAX_TAIL_BYTES: u64 = 16 << 10;

/// Runs all stages of `task`. The collectives that its candidates call obey `nested_rules`.
pub fn run_task(task: SearchTask, context: Context, nested_rules: &Rules) -> Result<SearchResult, Error> {
    let space = nested_filter::restrict_space(&context.options.space, task.collective, nested_rules);
    let options = &Options { space, ..context.options.clone() };
    let context = Context { options, ..context };
    let choices = list_choices(task.collective, options);
    let nested_rules = add_tail_draft(task, context, &choices, nested_rules)?;
    let mut state = SearchState::new(task, context, choices, options.ranges, &nested_rules);
    let refine_parameters = options.space.collectives[&task.collective].refine_parameters;
    search_anchor_rows(&mut state, budget_share::ANCHOR_ROWS, refine_parameters)?;
    check_bounds(&mut state, budget_share::BOUND_CHECKS)?;
    search_intermediate_rows(&mut state, budget_share::INTERMEDIATE_ROWS)?;
    confirm_draft_rules(&mut state, budget_share::CONFIRMATION)?;
    state.add_budget(budget_share::ROBUSTNESS);
    let penalties = robustness::measure_penalties(&mut state)?;

    let samples = cost_matrix::build_final_samples(&state.table, &penalties, options);
    let mut result = SearchResult::new(task, state.table, samples, state.timings);
    result.beats_kept_table = keep_audit::beats_kept_table(context, &result, &nested_rules)?;
    Ok(result)
}

/// Returns the candidates, and the incumbents' choices that differ from a candidate only in refinable parameter values.
fn list_choices(collective: Collective, options: &Options) -> Vec<Choice> {
    let candidates = &options.space.collectives[&collective];
    let is_variant = |choice: &Choice| {
        candidates.refine_parameters && candidates.choices.iter().any(|other| other.algorithm() == choice.algorithm())
    };
    let incumbent_variants = options.list_incumbent_choices(collective).filter(is_variant);
    candidates.choices.iter().copied().chain(incumbent_variants).unique().collect()
}

/// Returns `nested_rules` with a draft table for the task's own collective, if a candidate calls that collective.
///
/// Such a candidate is a pipeline whose tail obeys the table that is being tuned. The draft stands in for that table.
/// It comes from a short search of the small sizes among the other candidates.
fn add_tail_draft(
    task: SearchTask,
    context: Context,
    choices: &[Choice],
    nested_rules: &Rules,
) -> Result<Rules, Error> {
    let is_recursive = |choice: &Choice| choice.nested().contains(&task.collective);
    let non_recursive_choices = choices.iter().copied().filter(|choice| !is_recursive(choice)).collect_vec();
    let needs_draft = choices.iter().any(is_recursive) && !nested_rules.tables.contains_key(&task.collective);
    let mut rules = nested_rules.clone();
    if needs_draft && non_recursive_choices.iter().any(|choice| choice.requirements().is_empty()) {
        let ranges = context.options.ranges;
        let ranges = Ranges { max_bytes: ranges.max_bytes.min(MAX_TAIL_BYTES), ..ranges };
        let mut state = SearchState::new(task, context, non_recursive_choices, ranges, nested_rules);
        search_anchor_rows(&mut state, budget_share::TAIL_DRAFT, false)?;
        let draft_rules = fit_draft_rules(&state, Condition::default())?;
        rules.tables.insert(task.collective, Table::new(task.collective, draft_rules)?);
    } else {
        context.progress.advance(task.collective, (budget_share::TAIL_DRAFT * task.budget) as u64);
    }
    Ok(rules)
}

/// Opens and searches the anchor rows one octave of ranks at a time, so that cheap rows predict the expensive ones. The
/// budget of an octave is proportional to `sqrt(ranks)`.
fn search_anchor_rows(state: &mut SearchState, budget_share: f64, mut refine_parameters: bool) -> Result<(), Error> {
    let rows = state.table.grid.rows.clone();
    let anchor_rows = rows.iter().positions(|row| row.is_anchor).collect_vec();
    let get_octave_ranks = |row: usize| rows[row].call.ranks.next_power_of_two();
    let octaves = anchor_rows.chunk_by(|&a, &b| get_octave_ranks(a) == get_octave_ranks(b)).collect_vec();
    let compute_weight = |octave: &[usize]| f64::from(get_octave_ranks(octave[0])).sqrt();
    let total_weight: f64 = octaves.iter().map(|octave| compute_weight(octave)).sum();
    let is_refinement_row =
        |&row: &usize| rows[row].is_anchor_of(RankClass::Irregular) && rows[row].call.ranks >= MIN_REFINEMENT_RANKS;
    for octave in octaves {
        open_rows(state, octave)?;
        let octave_share = budget_share * compute_weight(octave) / total_weight;
        run_acquisition_rounds(state, octave_share, ROUNDS_PER_OCTAVE, |_, _| None)?;
        if refine_parameters && let Some(row) = octave.iter().copied().find(is_refinement_row) {
            let refined_choices = segments::refine_winners(state, row)?;
            let all_choices = (0..state.table.choices.len()).collect_vec();
            state.table.revise(&all_choices, &refined_choices, &state.context.options.space);
            state.table.refresh();
            refine_parameters = false;
        }
    }
    Ok(())
}

/// Computes lower bounds for estimated winners that are too expensive to simulate, and then for their successors. It
/// spends only `budget_share`, and not what earlier stages left.
fn check_bounds(state: &mut SearchState, budget_share: f64) -> Result<(), Error> {
    let reserved_budget = state.remaining_budget;
    state.add_budget(budget_share);
    for _ in 0..MAX_BOUND_CHECK_ROUNDS {
        let requests = bound_checks::select_bound_checks(&state.table, state.task.budget);
        if requests.is_empty() || state.remaining_budget < reserved_budget {
            break;
        }
        state.bound_entries(&requests)?;
    }
    Ok(())
}

/// Narrows the choices to the shortlist, the measured choices and the incumbents' choices. Then opens and searches the
/// rows between the anchor rows.
fn search_intermediate_rows(state: &mut SearchState, budget_share: f64) -> Result<(), Error> {
    let options = state.context.options;
    let measured_choices = state.measured_trials.iter().map(|trial| trial.choice);
    let required_choices: FxHashSet<Choice> =
        measured_choices.chain(options.list_incumbent_choices(state.task.collective)).collect();
    let required_indices = state.table.choices.iter().positions(|choice| required_choices.contains(choice));
    let shortlist = shortlist::select_shortlist(&state.table, SHORTLIST_LENGTH);
    let retained_indices = shortlist.into_iter().chain(required_indices).sorted().dedup().collect_vec();
    state.table.revise(&retained_indices, &[], &options.space);
    let intermediate_rows = state.table.grid.rows.iter().positions(|row| !row.is_anchor).collect_vec();
    open_rows(state, &intermediate_rows)?;
    run_acquisition_rounds(state, budget_share, INTERMEDIATE_ROUNDS, |_, _| None)
}

/// Alternates between fitting draft rules and simulating the choices that they make.
fn confirm_draft_rules(state: &mut SearchState, budget_share: f64) -> Result<(), Error> {
    let scope = state.task.build_scope(&state.context.options.space.collectives[&state.task.collective].capabilities);
    let confirmation_share = budget_share / CONFIRMATION_COUNT as f64;
    for _ in 0..CONFIRMATION_COUNT {
        check_bounds(state, confirmation_share * CONFIRMATION_BOUND_SHARE)?;
        let rules = fit_draft_rules(state, scope)?;
        let (grid, choices) = (state.table.grid.clone(), state.table.choices.clone());
        let find_draft_choice = |row, column| fit::find_chosen_index(&rules, &choices, &grid.build_call(row, column));
        let simulation_share = confirmation_share * (1.0 - CONFIRMATION_BOUND_SHARE);
        run_acquisition_rounds(state, simulation_share, ROUNDS_PER_CONFIRMATION, find_draft_choice)?;
    }
    Ok(())
}

/// Grants `budget_share`, and spends the budget in `round_count` rounds, each on the estimates that the last one left.
///
/// `find_draft_choice` maps a row and a column to the index of a choice whose time is worth confirming there.
fn run_acquisition_rounds(
    state: &mut SearchState,
    budget_share: f64,
    round_count: usize,
    find_draft_choice: impl Fn(usize, usize) -> Option<usize> + Sync,
) -> Result<(), Error> {
    state.add_budget(budget_share);
    for remaining_rounds in (1..=round_count).rev() {
        let round_budget = state.remaining_budget as f32 / remaining_rounds as f32;
        let requests = acquisition::propose(&state.table, round_budget, &find_draft_choice)
            .iter()
            .map(|proposal| TrialRequest { entry: proposal.entry, limits: proposal.limits })
            .collect_vec();
        if !requests.is_empty() {
            state.simulate_entries(&requests)?;
        }
    }
    Ok(())
}

/// Opens `rows`, and evaluates their measured trials. In the grid's first row it also simulates one candidate in every
/// column: that curve over the sizes is the initial estimate for all other choices.
fn open_rows(state: &mut SearchState, rows: &[usize]) -> Result<(), Error> {
    state.table.open(rows, &state.context.options.space);
    let table = &state.table;
    let is_candidate = |&entry: &EntryIndex| table.twin(entry).is_some();
    let mut entries = Vec::new();
    for column in 0..table.grid.rows[0].column_count {
        entries.extend((0..table.choices.len()).map(|choice| EntryIndex { row: 0, column, choice }).find(is_candidate));
    }
    for trial in &state.measured_trials {
        if let Some((row, column)) = table.grid.find_cell(&trial.call)
            && let Some(choice) = table.choices.iter().position(|&choice| choice == trial.choice)
        {
            entries.extend(Some(EntryIndex { row, column, choice }).filter(is_candidate));
        }
    }
    entries.retain(|entry| rows.contains(&entry.row));
    state.simulate_entries(&entries.into_iter().map(|entry| TrialRequest { entry, limits: Limits::NONE }).collect_vec())
}

/// Fits rules to the current estimates. For speed, it tries only bands of ranks that are split by one measure of size.
fn fit_draft_rules(state: &SearchState, scope: Condition) -> Result<Vec<Rule>, Error> {
    let (collective, options) = (state.task.collective, state.context.options);
    let mut capabilities = RuleCapabilities {
        bands_of_bytes: false,
        power_of_two: false,
        ranks_per_node: OccupancyTest::Unsupported,
        ..options.space.collectives[&collective].capabilities.clone()
    };
    capabilities.sizes.truncate(1);
    let samples = cost_matrix::build_draft_samples(&state.table, options);
    let goal = FitGoal::default();
    let pareto_front = fit::compute_pareto_front(collective, &samples, &capabilities, scope, goal.max_rules)?;
    Ok(goal.select_fit(&pareto_front).rules.clone())
}
