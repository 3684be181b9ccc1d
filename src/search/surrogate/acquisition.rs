//! Which trials are worth their cost: those most likely to change a cell's winner, for each simulated message.

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    table::{EntryIndex, EstimateTable},
    time_estimate::TimeEstimate,
};
use crate::{
    search::grid::{RankClass, Row, SampleGrid},
    simulator::{Limits, Status},
};

/// A run is stopped at this multiple of the best time. Nearer losers finish, so that their trend is known.
const TIMEOUT_FACTOR: f32 = 2.0;
/// A run is given up at this multiple of its expected effort, but never below the second number.
const COST_LIMIT_FACTOR: (f32, u64) = (10.0, 10_000);
/// A trial that is expected to avoid less loss than this, over all the cells that it tells about, is not proposed.
const MIN_GAIN: f32 = 0.002;
/// The number of columns on each side of a trial within which a round runs no second trial of the same choice.
pub const NEIGHBOURS: usize = 5;

pub struct Proposal {
    pub entry: EntryIndex,
    pub limits: Limits,
    pub effort: f32,
    gain_per_cost: f32,
}

/// What a trial costs before its first message.
pub fn set_up_effort(ranks: u32) -> u64 {
    100 + 3 * u64::from(ranks)
}

/// The best trials whose expected effort fits the budget. `favoured` names choices that rules rest on, which
/// are worth confirming even where they do not win.
pub fn propose(
    table: &EstimateTable,
    budget: f32,
    favoured: &(impl Fn(usize, usize) -> Option<usize> + Sync),
) -> Vec<Proposal> {
    let rows = table.open_rows().collect_vec();
    let in_row = |&row: &usize| in_row(table, row, budget, |column| favoured(row, column));
    let mut proposals: Vec<_> = rows.par_iter().flat_map_iter(in_row).collect();
    proposals.sort_by(|a, b| b.gain_per_cost.total_cmp(&a.gain_per_cost));
    let mut left = budget;
    proposals.retain(|proposal| {
        let fits = proposal.effort <= left;
        left -= if fits { proposal.effort } else { 0.0 };
        fits
    });
    proposals
}

fn in_row(table: &EstimateTable, row: usize, budget: f32, favoured: impl Fn(usize) -> Option<usize>) -> Vec<Proposal> {
    let Row { call, column_count, .. } = table.grid.rows[row];
    let (importance, set_up) = (importance(&table.grid, row), set_up_effort(call.ranks) as f32);
    let (mut gains, mut to_beat) = (vec![Vec::new(); table.choices.len()], Vec::new());
    for column in 0..column_count {
        let cell = table.distinct(row, column).collect_vec();
        to_beat.push(cell.iter().map(|(_, estimate)| estimate.at_worst()).fold(f32::MAX, f32::min));
        let favoured = favoured(column).and_then(|choice| table.twin(EntryIndex { row, column, choice }));
        for (choice, gain) in knowledge_gains(&cell, favoured).filter(|&(_, gain)| gain * NEIGHBOURS as f32 > MIN_GAIN)
        {
            gains[choice].resize(column_count, 0.0);
            gains[choice][column] = gain;
        }
    }
    let of_choice = |(choice, gains): (usize, &Vec<f32>)| {
        let estimates = &table.track(row, choice)?.estimates;
        let proposal = |column: usize| {
            let (entry, gain) = (EntryIndex { row, column, choice }, shared_gain(gains, estimates, column));
            let effort = (gain > MIN_GAIN).then(|| libm::exp2f(estimates[column].log_effort) + set_up)?;
            let is_for_others = gains[column] < 0.03 * gain;
            let limits = Limits {
                seconds: time_limit(table, entry, to_beat[column], is_for_others),
                effort: ((effort * COST_LIMIT_FACTOR.0).min(2.0 * budget) as u64).max(COST_LIMIT_FACTOR.1),
            };
            let proposal = Proposal { entry, limits, effort, gain_per_cost: importance * gain / effort };
            (effort <= budget && table.twin(entry) == Some(choice)).then_some(proposal)
        };
        Some(spaced((0..gains.len()).filter_map(proposal).collect()))
    };
    gains.iter().enumerate().filter_map(of_choice).flatten().collect()
}

/// An anchor row also speaks for the rows that are predicted from it.
pub fn importance(SampleGrid { rows, columns, .. }: &SampleGrid, row: usize) -> f32 {
    let height = (rows[row].call.ranks as f32 / rows[rows.len() - 1].call.ranks as f32).sqrt();
    match rows[row] {
        Row { is_anchor: true, rank_class: RankClass::Irregular, .. } => 0.3 * height,
        Row { is_anchor: true, .. } => 0.02 + 0.03 * height,
        Row { weight, column_count, .. } => {
            weight * columns[..column_count].iter().map(|column| column.weight).sum::<f32>()
        }
    }
}

/// For each choice of a cell, the loss that knowing its time is expected to avoid: its knowledge gradient, with a
/// heavier tail than the normal one. A leader counts as tied, since a long lead is often a wrong guess.
fn knowledge_gains(cell: &[(usize, TimeEstimate)], favoured: Option<usize>) -> impl Iterator<Item = (usize, f32)> {
    let leaders = cell.iter().k_smallest_by(2, |a, b| a.1.cautious().total_cmp(&b.1.cautious())).copied().collect_vec();
    cell.iter().filter(|(_, estimate)| estimate.spread > 0.0).filter_map(move |&(choice, estimate)| {
        let (_, competitor) = leaders.iter().find(|leader| leader.0 != choice)?;
        if favoured == Some(choice) {
            // The more a rule rests on a guess, the more it matters.
            return Some((choice, estimate.spread * (0.4 + 6.0 * estimate.spread)));
        }
        let gap = (1.0 - competitor.cautious() / estimate.seconds).max(0.0);
        let gap_in_spreads =
            gap / (estimate.spread * estimate.spread + 0.5 * competitor.spread * competitor.spread).sqrt();
        let remoteness = 1.0 + gap_in_spreads * (0.6 + 0.25 * gap_in_spreads);
        Some((choice, 0.4 * estimate.spread.min(0.5) / (remoteness * remoteness * remoteness)))
    })
}

/// A trial also tells about the sizes around it, as far as their uncertainty is its own.
fn shared_gain(gains: &[f32], estimates: &[TimeEstimate], column: usize) -> f32 {
    let around = column.saturating_sub(NEIGHBOURS)..gains.len().min(column + NEIGHBOURS + 1);
    let told = around.filter(|&other| gains[other] > 0.0).map(|other| {
        let nearness = 1.0 - other.abs_diff(column) as f32 / (NEIGHBOURS + 1) as f32;
        gains[other] * nearness * (estimates[column].spread / estimates[other].spread).min(1.0)
    });
    told.sum()
}

/// The worthiest of one choice's proposals in a row, no two of them neighbours.
fn spaced(mut open: Vec<Proposal>) -> Vec<Proposal> {
    let mut taken = Vec::new();
    while let Some(best) = open.iter().position_max_by(|a, b| a.gain_per_cost.total_cmp(&b.gain_per_cost)) {
        let best = open.swap_remove(best);
        open.retain(|other| other.entry.column.abs_diff(best.entry.column) > NEIGHBOURS);
        taken.push(best);
    }
    taken
}

/// A leader has nobody to lose to, and a trial for the sake of other sizes must finish even though it loses here.
fn time_limit(table: &EstimateTable, entry: EntryIndex, to_beat: f32, is_for_others: bool) -> f64 {
    let own = table.estimate(entry).unwrap_or_default().seconds;
    let timeout = match table.outcome(entry).map(|outcome| outcome.status) {
        _ if own <= 1.02 * table.best(entry.row)[entry.column].seconds => return f64::INFINITY,
        Some(Status::TimeLimitExceeded(_)) => 2.0 * TIMEOUT_FACTOR * own.max(to_beat),
        _ if is_for_others => TIMEOUT_FACTOR * own.max(to_beat),
        _ => TIMEOUT_FACTOR * to_beat,
    };
    timeout.into()
}
