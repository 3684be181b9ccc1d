//! What is known and estimated of every choice in every cell of a sample grid.

use itertools::{Itertools, izip};
use rayon::prelude::*;
use strum::VariantArray;

use super::{
    line,
    time_estimate::{self, Drift, Evidence, TimeEstimate},
    trend::{self, AnchorRow, AnchorRows},
};
use crate::{
    algorithms::{Call, Choice, find_schedule_representatives},
    scoring::Space,
    search::grid::{RankClass, SampleGrid},
    simulator::Outcome,
};

/// A choice in a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryIndex {
    pub row: usize,
    pub column: usize,
    pub choice: usize,
}

pub struct EstimateTable {
    pub grid: SampleGrid,
    pub choices: Vec<Choice>,
    /// `None` until the row is opened.
    rows: Vec<Option<TableRow>>,
    /// The lowest row with outcomes that the estimates do not reflect yet.
    stale_from: usize,
}

struct TableRow {
    /// By choice; `None` if it is no candidate anywhere in the row.
    tracks: Vec<Option<Track>>,
    /// By column, the estimate in the fastest choice.
    best: Vec<TimeEstimate>,
}

/// One choice along one row.
#[derive(Clone)]
pub struct Track {
    /// By column, the first choice that sends the very same messages; `None` where it is no candidate.
    pub twins: Vec<Option<u16>>,
    pub outcomes: Vec<Option<Outcome>>,
    pub estimates: Vec<TimeEstimate>,
}

impl EstimateTable {
    pub fn new(grid: SampleGrid, choices: Vec<Choice>) -> Self {
        Self { rows: grid.rows.iter().map(|_| None).collect(), grid, choices, stale_from: 0 }
    }

    pub fn open_rows(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        self.rows.iter().positions(Option::is_some)
    }

    pub fn track(&self, row: usize, choice: usize) -> Option<&Track> {
        self.rows[row].as_ref()?.tracks[choice].as_ref()
    }

    /// The candidates of a cell that differ from all before them.
    pub fn distinct(&self, row: usize, column: usize) -> impl Iterator<Item = (usize, TimeEstimate)> + '_ {
        (0..self.choices.len()).filter_map(move |choice| {
            let track = self.track(row, choice).filter(|track| track.twins[column] == Some(choice as u16))?;
            Some((choice, track.estimates[column]))
        })
    }

    /// `None` where the choice is no candidate.
    pub fn estimate(&self, EntryIndex { row, column, choice }: EntryIndex) -> Option<TimeEstimate> {
        self.track(row, choice).and_then(|track| track.twins[column].map(|_| track.estimates[column]))
    }

    /// The first choice that sends the same messages; `None` where the choice is no candidate.
    pub fn twin(&self, entry: EntryIndex) -> Option<usize> {
        self.track(entry.row, entry.choice)?.twins[entry.column].map(usize::from)
    }

    pub fn outcome(&self, entry: EntryIndex) -> Option<Outcome> {
        self.track(entry.row, entry.choice)?.outcomes[entry.column]
    }

    pub fn best(&self, row: usize) -> &[TimeEstimate] {
        self.rows[row].as_ref().map_or(&[], |row| &row.best)
    }

    /// Finds out which choices are candidates in these rows, and which are twins. Outcomes already known stay.
    pub fn open(&mut self, rows: &[usize], space: &Space) {
        // A library's own choice must compete on every rank count, and its algorithms depend on parity at most.
        let erratic = self.choices.iter().map(|choice| !space.has_builtin_rules() && is_erratic(choice)).collect_vec();
        let opened: Vec<_> = rows.par_iter().map(|&row| self.opened(row, space, &erratic)).collect();
        for (&row, tracks) in rows.iter().zip(opened) {
            self.rows[row] = Some(TableRow { tracks, best: Vec::new() });
            self.stale_from = self.stale_from.min(row);
        }
    }

    fn opened(&self, row: usize, space: &Space, erratic: &[bool]) -> Vec<Option<Track>> {
        let columns = self.grid.columns.len();
        let track = |choice| Track {
            twins: vec![None; columns],
            outcomes: self.track(row, choice).map_or_else(|| vec![None; columns], |known| known.outcomes.clone()),
            estimates: Vec::new(),
        };
        let mut tracks = (0..self.choices.len()).map(track).collect_vec();
        for column in 0..self.grid.rows[row].column_count {
            let call = self.grid.build_call(row, column);
            let is_candidate = |&index: &usize| {
                space.is_candidate(self.choices[index], &call) && (call.ranks.is_power_of_two() || !erratic[index])
            };
            let candidates = (0..self.choices.len()).filter(is_candidate).collect_vec();
            let representatives =
                find_schedule_representatives(candidates.iter().map(|&index| self.choices[index]), &call);
            for (&index, representative) in candidates.iter().zip(representatives) {
                let twin = candidates[representative];
                tracks[index].twins[column] = Some(twin as u16);
                tracks[index].outcomes[column] = tracks[twin].outcomes[column];
            }
        }
        tracks.into_iter().map(|track| track.twins.iter().any(Option::is_some).then_some(track)).collect()
    }

    /// Keeps the choices at these positions, and adds new ones after them.
    pub fn revise(&mut self, kept: &[usize], added: &[Choice], space: &Space) {
        self.choices = kept.iter().map(|&choice| self.choices[choice]).chain(added.iter().copied()).collect();
        for row in self.rows.iter_mut().flatten() {
            row.tracks =
                kept.iter().map(|&choice| row.tracks[choice].take()).chain(added.iter().map(|_| None)).collect();
        }
        self.open(&self.open_rows().collect_vec(), space);
    }

    pub fn record(&mut self, entry @ EntryIndex { row, column, .. }: EntryIndex, outcome: Outcome) {
        let twin = self.twin(entry);
        let tracks = self.rows[row].iter_mut().flat_map(|row| &mut row.tracks).flatten();
        for track in tracks.filter(|track| track.twins[column].map(usize::from) == twin) {
            track.outcomes[column] = Some(outcome);
        }
        self.stale_from = self.stale_from.min(row);
    }

    /// Brings the estimates up to date: first the anchor rows in ascending order, then the rows between them.
    pub fn refresh(&mut self) {
        let (anchor_rows, between): (Vec<_>, Vec<_>) = self.open_rows().partition(|&row| self.grid.rows[row].is_anchor);
        for row in anchor_rows.into_iter().filter(|&row| row >= self.stale_from).collect_vec() {
            let estimates = self.estimated(row);
            self.adopt(row, estimates);
        }
        let estimated: Vec<_> = between.par_iter().map(|&row| self.estimated(row)).collect();
        between.into_iter().zip(estimated).for_each(|(row, estimates)| self.adopt(row, estimates));
        self.stale_from = usize::MAX;
    }

    fn adopt(&mut self, row: usize, estimates: Vec<Vec<TimeEstimate>>) {
        let Some(TableRow { tracks, best }) = &mut self.rows[row] else { return };
        *best = vec![TimeEstimate { seconds: f32::MAX, ..TimeEstimate::default() }; self.grid.columns.len()];
        for (track, own) in tracks.iter_mut().zip(&estimates).filter_map(|(track, own)| Some((track.as_mut()?, own))) {
            let shared =
                |(column, twin): (usize, &Option<u16>)| twin.map_or(own, |twin| &estimates[twin as usize])[column];
            track.estimates = track.twins.iter().enumerate().map(shared).collect();
            for (best, estimate, twin) in izip!(&mut *best, &track.estimates, &track.twins) {
                if twin.is_some() && estimate.seconds < best.seconds {
                    *best = *estimate;
                }
            }
        }
        // Sizes too large for this row still count in the trends of larger ones.
        for column in 1..best.len() {
            if best[column].seconds == f32::MAX {
                best[column] = best[column - 1];
            }
        }
    }

    /// By choice and column.
    fn estimated(&self, row: usize) -> Vec<Vec<TimeEstimate>> {
        let (columns, usual) = (&self.grid.columns, self.usual(row));
        let weighed = |choice| {
            let track = self.track(row, choice)?;
            let mut prior = self.prior(row, choice, &usual);
            time_estimate::correct_efforts(&mut prior, &track.outcomes, columns);
            Some((time_estimate::evidence(&prior, &track.outcomes, columns), prior, track))
        };
        let weighed: Vec<_> = (0..self.choices.len()).into_par_iter().with_min_len(32).map(weighed).collect();
        let mut drifts = vec![Drift::default(); columns.len()];
        for (choice, (evidence, prior, track)) in
            weighed.iter().enumerate().filter_map(|(index, item)| Some((index, item.as_ref()?)))
        {
            let own = izip!(&mut drifts, evidence, prior, &track.twins).filter(|item| *item.3 == Some(choice as u16));
            own.for_each(|(drift, evidence, prior, _)| drift.add(evidence, prior));
        }
        let posterior = |(evidence, prior, track): (Vec<Evidence>, Vec<TimeEstimate>, &Track)| {
            let mut estimates = prior;
            for (column, estimate) in estimates.iter_mut().enumerate() {
                *estimate = drifts[column].posterior(evidence[column], *estimate);
            }
            line::straighten(&mut estimates, &track.outcomes, columns);
            estimates
        };
        weighed.into_iter().map(|weighed| weighed.map(posterior).unwrap_or_default()).collect()
    }

    fn ranks(&self, row: usize) -> f32 {
        self.grid.rows[row].call.ranks as f32
    }

    /// Up to three anchor rows of a rank class below a row, nearest first, and the one above if the row is no anchor
    /// row itself. `None` if `estimates` has none below it.
    fn anchors<'a>(
        &self,
        row: usize,
        rank_class: RankClass,
        estimates: impl Fn(usize) -> Option<&'a [TimeEstimate]>,
    ) -> Option<AnchorRows<'a>> {
        let rows = &self.grid.rows;
        let anchor = |row| Some(AnchorRow { ranks: self.ranks(row), estimates: estimates(row)? });
        let below = (0..row)
            .rev()
            .filter(|&below| rows[below].is_anchor_of(rank_class))
            .filter_map(anchor)
            .take(3)
            .collect_vec();
        let above = (row..rows.len()).find(|&above| rows[above].is_anchor_of(rank_class) && !rows[row].is_anchor);
        (!below.is_empty()).then(|| AnchorRows { below, above: above.and_then(anchor) })
    }

    /// A row's own rank class, then those that stand in for it.
    fn rank_classes(&self, row: usize) -> impl Iterator<Item = RankClass> {
        [self.grid.rows[row].rank_class].into_iter().chain(RankClass::VARIANTS.iter().copied())
    }

    fn prior(&self, row: usize, choice: usize, usual: &Usual) -> Vec<TimeEstimate> {
        let along = |rank_class| {
            let anchors =
                self.anchors(row, rank_class, |row| self.track(row, choice).map(|track| track.estimates.as_slice()))?;
            Some((rank_class, trend::prior(&self.grid, self.ranks(row), &anchors, &usual.growth)))
        };
        match self.rank_classes(row).find_map(along) {
            Some((RankClass::Irregular, prior)) => prior,
            // The irregular rank class gets most of the trials, and most choices do not care what kind the rank count
            // is.
            Some((_, own)) => {
                along(RankClass::Irregular).map(|(_, odd)| trend::with_hearsay(&own, &odd)).unwrap_or(own)
            }
            None => trend::blind(&usual.seconds, self.ranks(row)),
        }
    }

    fn usual(&self, row: usize) -> Usual {
        let best = |row| Some(self.best(row)).filter(|best| !best.is_empty());
        let below = self
            .rank_classes(row)
            .find_map(|rank_class| self.anchors(row, rank_class, best))
            .map_or(Vec::new(), |item| item.below);
        let seconds = match below.first() {
            Some(anchor) => anchor.estimates.iter().map(|best| best.seconds).collect(),
            None => (0..self.grid.columns.len()).map(|column| self.first_time(row, column)).collect(),
        };
        match below[..] {
            [to, from, ..] => Usual { seconds, growth: trend::growth(from, to) },
            _ => Usual { seconds, growth: vec![1.5; self.grid.columns.len()] },
        }
    }

    /// Something to go by in the first row: the time of its first choice that was simulated in a column.
    fn first_time(&self, row: usize, column: usize) -> f32 {
        let mut outcomes =
            (0..self.choices.len()).filter_map(|choice| self.outcome(EntryIndex { row, column, choice }));
        outcomes.find_map(|outcome| outcome.finished_seconds()).unwrap_or(1.0) as f32
    }
}

/// By column: the best time of the anchor row below, and how the best times grew up to that row.
struct Usual {
    seconds: Vec<f32>,
    growth: Vec<f32>,
}

/// Whether a choice switches back and forth between schedules as the ranks grow, as a mesh does that needs certain
/// divisors. No sample of rank counts can predict it, so it is a candidate on powers of two only.
fn is_erratic(choice: &Choice) -> bool {
    let calls = (33..64).map(|ranks| Call::new(ranks, 1024)).filter(|call| choice.check(call).is_ok());
    !calls.map(|call| choice.resolve_schedule(&call)).dedup().all_unique()
}
