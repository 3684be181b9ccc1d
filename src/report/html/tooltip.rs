//! The data for the tooltip of each tile of a map.
//!
//! It is most of the page's size, so it is encoded as JSON arrays instead of objects. The `@typedef`s in
//! `templates/report/script.js` name their elements.

use itertools::Itertools;
use serde_json::{Value, json};

use super::legend::Legend;
use crate::{
    algorithms::{Choice, find_schedule_representatives},
    analysis::{ChoiceTime, MapRow, MapTile},
    statistics::compute_time_ratio,
    units::{Bytes, Seconds},
};

/// The number of candidates that a tooltip lists. `POSITION_LABELS` in the script has one label for each.
const TOP_CANDIDATE_COUNT: usize = 4;

/// Encodes `rows` as the script's `TooltipData`.
pub fn format_tooltip_data(rows: &[&MapRow], legend: &Legend) -> String {
    let mut encoder = Encoder::default();
    let mut encoded_rows = Vec::new();
    for row in rows {
        encoded_rows.push(row.tiles.iter().map(|tile| encoder.encode_tile(tile)).collect_vec());
    }
    let rank_counts = rows.iter().map(|row| row.get_ranks()).collect_vec();
    let choices = encoder.choices.iter().map(|&choice| json!([choice.to_string(), legend.get_shade(choice)]));
    json!([rank_counts, encoded_rows, choices.collect_vec()]).to_string()
}

#[derive(Default)]
struct Encoder {
    /// The choices encoded so far. Entries refer to them by index.
    choices: Vec<Choice>,
}

impl Encoder {
    /// Encodes a `Tile`.
    fn encode_tile(&mut self, tile: &MapTile) -> Value {
        let best_seconds = tile.get_fastest().time.seconds;
        let representatives = find_schedule_representatives(tile.ranking.iter().map(|time| time.choice), &tile.call);
        let distinct = representatives.into_iter().unique().map(|index| tile.ranking[index]);
        let top_candidates =
            distinct.take(TOP_CANDIDATE_COUNT).map(|time| self.encode_entry(time, best_seconds)).collect_vec();
        let chosen = self.encode_entry(tile.chosen, best_seconds);
        let mut baselines = Vec::new();
        for baseline in &tile.baselines {
            baselines.push(baseline.map(|mut baseline| {
                baseline.time.is_exact &= tile.chosen.time.is_exact;
                self.encode_entry(baseline, tile.chosen.time.seconds)
            }));
        }
        let (size, best_time) = (Bytes(tile.call.bytes).format_rounded(), Seconds(best_seconds).to_string());
        json!([size, best_time, tile.rule_index, u8::from(tile.is_extrapolated), top_candidates, chosen, baselines])
    }

    /// Encodes an `Entry`, which gives the time as its excess over `reference_seconds` in thousandths.
    fn encode_entry(&mut self, ChoiceTime { choice, time }: ChoiceTime, reference_seconds: f64) -> Value {
        let choice_index = self.choices.iter().position(|&known| known == choice).unwrap_or_else(|| {
            self.choices.push(choice);
            self.choices.len() - 1
        });
        let excess = (compute_time_ratio(time.seconds, reference_seconds) - 1.0) * 1000.0;
        json!([choice_index, excess.round() as i64, u8::from(time.is_exact)])
    }
}
