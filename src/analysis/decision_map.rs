//! The times of a tuning run's shortlist, rules and baselines on a grid of rank counts and sizes.

use std::{iter, ops::Range};

use itertools::Itertools;
use rayon::prelude::*;

use super::{Error, effective_rules::add_builtin_tables};
use crate::{
    algorithms::{Call, Choice, Collective},
    evaluation::{
        BULK_MAX_EXACT_EFFORT, CorrectedEvaluator, Evaluator, NestedSelector, PointEvaluator, RunTime, Scenarios,
    },
    platform::Cluster,
    search::{Options, Summary, Tuning},
};

/// Up to this rank count, a map has two rows for each octave of ranks and one tile for each octave of sizes. The cost of
/// a tile grows with its ranks, so above it there is one row for each octave, and a tile spans two octaves of sizes.
const MAX_FINE_RANKS: u32 = 256;
/// A row is left out if the largest rank count exceeds its own by less than this factor.
const MIN_TOP_ROW_RATIO: f64 = 1.25;
/// A candidate is stopped at this multiple of the rules' time, and is then left out of its tile.
const TIMEOUT_FACTOR: f64 = 10.0;

/// The maps of all collectives of a tuning run.
#[derive(Clone, Debug)]
pub struct DecisionMaps {
    pub maps: Vec<DecisionMap>,
    /// Whether measurements replace or correct the times.
    pub is_corrected: bool,
}

/// The times of one collective on the first ranks of the placement, with root 0 and a commutative operation.
#[derive(Clone, Debug)]
pub struct DecisionMap {
    pub collective: Collective,
    /// Sorted by rank count. Not empty.
    pub rows: Vec<MapRow>,
}

/// The tiles of one rank count.
#[derive(Clone, Debug)]
pub struct MapRow {
    /// Adjacent, and sorted by size. Not empty.
    pub tiles: Vec<MapTile>,
}

/// The times at one rank count and in one range of sizes, taken at the smallest size of the range.
#[derive(Clone, Debug)]
pub struct MapTile {
    pub call: Call,
    /// The range of sizes, as `log2(bytes)`. It starts at 0 for a barrier.
    pub octaves: Range<u32>,
    /// The index of the rule that matches `call`.
    pub rule_index: usize,
    /// Whether the search simulated that rule's choice only on fewer ranks.
    pub is_extrapolated: bool,
    /// The rule's choice and each shortlisted algorithm at its best parameters, sorted by time. Not empty.
    pub ranking: Vec<ChoiceTime>,
    /// The rule's choice.
    pub chosen: ChoiceTime,
    /// One entry for each baseline of the tuning run. `None` if it exceeds a resource limit of the simulator.
    pub baselines: Vec<Option<ChoiceTime>>,
}

/// The time of one choice in one call.
#[derive(Clone, Copy, Debug)]
pub struct ChoiceTime {
    pub choice: Choice,
    pub time: RunTime,
}

impl DecisionMaps {
    /// Times the tiles of each tuned collective. `cluster` and `options` are those that `tuning` was made with.
    pub fn compute(tuning: &Tuning, cluster: &Cluster, options: &Options) -> Result<Self, Error> {
        let scenarios = Scenarios::new(cluster, false, options.seed)?;
        let simulated = scenarios.create_evaluator();
        let corrected = options.correction.as_ref().map(|correction| CorrectedEvaluator::new(&simulated, correction));
        let rules = add_builtin_tables(&tuning.rules, cluster);
        let builder = MapBuilder {
            evaluator: corrected.as_ref().map_or(&simulated, |corrected| corrected as &dyn Evaluator),
            tuning,
            options,
            rules: NestedSelector::new(&rules),
            baselines: tuning.baselines.iter().map(|(_, rules)| NestedSelector::new(rules)).collect(),
            max_ranks: options.ranges.get_max_ranks(&simulated.occupancies()[0]),
        };
        let mut maps = Vec::new();
        for &collective in tuning.summaries.keys() {
            maps.push(builder.build_map(collective)?);
        }
        maps.retain(|map| !map.rows.is_empty());
        Ok(Self { maps, is_corrected: corrected.is_some() })
    }
}

impl DecisionMap {
    /// Returns at most `max_rows` evenly spaced rows, the last one included.
    pub fn select_rows(&self, max_rows: usize) -> Vec<&MapRow> {
        self.rows.iter().rev().step_by(self.rows.len().div_ceil(max_rows)).rev().collect()
    }
}

impl MapRow {
    /// Returns the call of the first tile. The other tiles' calls differ from it only in size.
    pub fn get_first_call(&self) -> Call {
        self.tiles[0].call
    }

    pub fn get_ranks(&self) -> u32 {
        self.get_first_call().ranks
    }

    /// Returns the sizes in bytes that the tiles cover.
    pub fn get_byte_range(&self) -> Range<u64> {
        1 << self.tiles[0].octaves.start..2u64.saturating_pow(self.tiles[self.tiles.len() - 1].octaves.end)
    }
}

impl MapTile {
    pub fn get_fastest(&self) -> ChoiceTime {
        self.ranking[0]
    }
}

/// Returns the rank counts of the rows: parts of one node, then whole nodes, and last `max_ranks`.
fn list_row_ranks(max_ranks: u32, ranks_per_node: u32) -> Vec<u32> {
    let ranks_per_node = u64::from(ranks_per_node);
    // 1, 2, 3, 4, 6, 8, 12, ...
    let counts = iter::once(1).chain((0..u32::BITS).flat_map(|exponent| [2u64 << exponent, 3 << exponent]));
    let mut rank_counts = counts.clone().take_while(|&ranks| ranks < ranks_per_node).collect_vec();
    for node_count in counts.take_while(|node_count| node_count * ranks_per_node < max_ranks.into()) {
        let ranks = node_count * ranks_per_node;
        if node_count.is_power_of_two() || ranks <= MAX_FINE_RANKS.into() {
            rank_counts.push(ranks);
        }
    }
    rank_counts.retain(|&ranks| ranks >= 2 && ranks as f64 * MIN_TOP_ROW_RATIO <= max_ranks.into());
    rank_counts.into_iter().map(|ranks| ranks as u32).chain([max_ranks]).collect()
}

/// Returns the choices that the table was fitted to at the full node occupancy and for a commutative operation.
fn get_shortlist(summary: &Summary) -> &[Choice] {
    let samples =
        summary.samples.iter().rfind(|samples| samples.cells.first().is_some_and(|cell| cell.call.commutative));
    samples.map_or(&[], |samples| &samples.choices)
}

/// The inputs that all tiles share.
struct MapBuilder<'a> {
    /// Has one occupancy, which is the cluster's own placement.
    evaluator: &'a dyn Evaluator,
    tuning: &'a Tuning,
    options: &'a Options,
    /// The rules that a job follows, with the target library's tables for the collectives that are not tuned.
    rules: NestedSelector<'a>,
    baselines: Vec<NestedSelector<'a>>,
    max_ranks: u32,
}

impl MapBuilder<'_> {
    fn build_map(&self, collective: Collective) -> Result<DecisionMap, Error> {
        let rank_counts = list_row_ranks(self.max_ranks, self.evaluator.occupancies()[0].ranks_per_node);
        let rows: Vec<_> =
            rank_counts.par_iter().with_max_len(1).map(|&ranks| self.build_row(collective, ranks)).collect();
        let rows = rows.into_iter().filter_ok(|row| !row.tiles.is_empty()).try_collect()?;
        Ok(DecisionMap { collective, rows })
    }

    /// A row ends before the first size at which the rules' choice exceeds a resource limit of the simulator.
    fn build_row(&self, collective: Collective, ranks: u32) -> Result<MapRow, Error> {
        let octaves_per_tile =
            if self.max_ranks <= MAX_FINE_RANKS || collective == Collective::Barrier { 1 } else { 2 };
        let call = self.evaluator.build_call(0, ranks);
        let byte_range = self.options.ranges.get_byte_range(collective, ranks);
        let [first_octave, last_octave] = [byte_range.min, byte_range.max].map(|bytes| bytes.max(1).ilog2());
        let first_octaves = (first_octave..=last_octave).step_by(octaves_per_tile as usize).collect_vec();
        let build_tile = |&octave: &u32| {
            let call = Call { bytes: byte_range.max.min(1 << octave), ..call };
            self.build_tile(collective, call, octave..octave + octaves_per_tile)
        };
        let tiles: Vec<_> = first_octaves.par_iter().with_max_len(1).map(build_tile).collect();
        Ok(MapRow { tiles: tiles.into_iter().map_while(Result::transpose).try_collect()? })
    }

    fn build_tile(&self, collective: Collective, call: Call, octaves: Range<u32>) -> Result<Option<MapTile>, Error> {
        let summary = &self.tuning.summaries[&collective];
        let mut point = PointEvaluator::new(self.evaluator, call, BULK_MAX_EXACT_EFFORT);
        let mut time_choice = |choice: Choice, nested, max_seconds| {
            let time = point.time_choice(choice, nested, max_seconds)?;
            Ok::<_, Error>(time.map(|time| ChoiceTime { choice, time }))
        };
        let select_choice = |rules: &NestedSelector| rules.as_selector().select(collective, &call);
        let Some(chosen) = time_choice(select_choice(&self.rules), &self.rules, f64::INFINITY)? else {
            return Ok(None);
        };
        let mut baselines = Vec::new();
        for rules in &self.baselines {
            baselines.push(time_choice(select_choice(rules), rules, f64::INFINITY)?);
        }
        let mut times = vec![chosen];
        for &choice in get_shortlist(summary) {
            if self.options.space.is_candidate(choice, &call) {
                times.extend(time_choice(choice, &self.rules, TIMEOUT_FACTOR * chosen.time.seconds)?);
            }
        }
        // The sort is stable, so the rule's choice wins its ties.
        times.sort_by(|a, b| a.time.seconds.total_cmp(&b.time.seconds));
        let ranking = times.into_iter().unique_by(|time| time.choice.algorithm().name).collect();
        let rule_index = self.tuning.rules.tables[&collective].find_rule_index(&call);
        let is_extrapolated = summary.extrapolated_rules.get(&rule_index).is_some_and(|&ranks| call.ranks > ranks);
        Ok(Some(MapTile { call, octaves, rule_index, is_extrapolated, ranking, chosen, baselines }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_parts_of_a_node_and_then_whole_nodes() {
        assert_eq!(list_row_ranks(2, 1), [2]);
        assert_eq!(list_row_ranks(13, 1), [2, 3, 4, 6, 8, 13]);
        assert_eq!(list_row_ranks(5, 64), [2, 3, 4, 5]);
        assert_eq!(list_row_ranks(2016, 28), [2, 3, 4, 6, 8, 12, 16, 24, 28, 56, 84, 112, 168, 224, 448, 896, 2016]);
    }
}
