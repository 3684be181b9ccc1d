//! The map of ranks against size: the fastest algorithm, the loss and the speedups, under the rules' boundaries.
//!
//! The x coordinate is `log2(bytes)`, and row `i` covers the y coordinates from `i` to `i + 1`.

use std::{collections::BTreeMap, ops::Range};

use itertools::Itertools;
use plotters::prelude::*;
use serde::Serialize;

use super::{
    canvas::{ChartSize, Drawing, StyleClass},
    legend::Legend,
    plot::{Axis, Plot, Tick, create_text_style},
};
use crate::{
    algorithms::{Call, Collective},
    analysis::{MapRow, MapTile},
    evaluation::RunTime,
    rules::{Predicate, Table},
    statistics::compute_time_ratio,
};

const CHART_SIZE: ChartSize = ChartSize { width: 760, height: 560 };
/// The narrowest span, in octaves, that has room for a rule number of two digits.
const MIN_LABELLED_OCTAVES: f64 = 0.7;

/// A range of time ratios that share a colour. Its index in a scale is its shade in the style sheet.
struct RatioBin {
    min_ratio: f64,
    label: &'static str,
}

/// For the time of the rules' choice over that of the fastest algorithm.
const LOSS_SCALE: &[RatioBin] = &[
    RatioBin { min_ratio: 0.0, label: "under 1%" },
    RatioBin { min_ratio: 1.01, label: "1 to 2%" },
    RatioBin { min_ratio: 1.02, label: "2 to 5%" },
    RatioBin { min_ratio: 1.05, label: "5 to 10%" },
    RatioBin { min_ratio: 1.1, label: "10 to 25%" },
    RatioBin { min_ratio: 1.25, label: "over 25%" },
];
/// For the time of a baseline over that of the rules.
const GAIN_SCALE: &[RatioBin] = &[
    RatioBin { min_ratio: 0.0, label: "under 0.9x" },
    RatioBin { min_ratio: 0.9, label: "0.9 to 0.98x" },
    RatioBin { min_ratio: 0.98, label: "equal" },
    RatioBin { min_ratio: 1.02, label: "1.02 to 1.25x" },
    RatioBin { min_ratio: 1.25, label: "1.25 to 2x" },
    RatioBin { min_ratio: 2.0, label: "2 to 4x" },
    RatioBin { min_ratio: 4.0, label: "4 to 10x" },
    RatioBin { min_ratio: 10.0, label: "over 10x" },
];

/// The layers of one map. The page shows the frame, the boundaries and one of the others.
#[derive(Serialize)]
pub struct MapChart {
    size: ChartSize,
    frame: Drawing,
    winners: Drawing,
    loss: Drawing,
    /// One layer for each baseline.
    gains: Vec<Drawing>,
    boundaries: Drawing,
    loss_labels: Vec<&'static str>,
    gain_labels: Vec<&'static str>,
}

impl MapChart {
    pub fn new(collective: Collective, table: &Table, rows: &[&MapRow], legend: &Legend) -> Self {
        let ticks = rows
            .iter()
            .enumerate()
            .map(|(index, row)| Tick { coordinate: index as f64 + 0.5, label: row.get_ranks().to_string() });
        let y = Axis { title: "ranks", range: 0.0..rows.len() as f64, ticks: ticks.collect() };
        let plot = Plot { size: CHART_SIZE, x: Axis::for_sizes(collective, rows), y };

        let winners = draw_tiles(&plot, rows, StyleClass::Algorithm, |tile| {
            let fastest = tile.get_fastest();
            Some(TileStyle { shade: legend.get_shade(fastest.choice), is_exact: fastest.time.is_exact })
        });
        let loss = draw_tiles(&plot, rows, StyleClass::Loss, |tile| {
            Some(TileStyle::for_ratio(tile.chosen.time, tile.get_fastest().time, LOSS_SCALE))
        });
        let mut gains = Vec::new();
        for baseline_index in 0..rows[0].tiles[0].baselines.len() {
            gains.push(draw_tiles(&plot, rows, StyleClass::Gain, |tile| {
                Some(TileStyle::for_ratio(tile.baselines[baseline_index]?.time, tile.chosen.time, GAIN_SCALE))
            }));
        }
        let list_labels = |scale: &[RatioBin]| scale.iter().map(|bin| bin.label).collect();
        Self {
            size: CHART_SIZE,
            frame: plot.draw_frame(),
            winners,
            loss,
            gains,
            boundaries: draw_rule_boundaries(&plot, rows, table),
            loss_labels: list_labels(LOSS_SCALE),
            gain_labels: list_labels(GAIN_SCALE),
        }
    }
}

/// How one tile is drawn in one layer.
struct TileStyle {
    shade: usize,
    /// Whether all times that determine the shade are exact.
    is_exact: bool,
}

impl TileStyle {
    fn for_ratio(time: RunTime, reference: RunTime, scale: &[RatioBin]) -> Self {
        let ratio = compute_time_ratio(time.seconds, reference.seconds);
        Self {
            shade: scale.iter().rposition(|bin| ratio >= bin.min_ratio).unwrap_or(0),
            is_exact: time.is_exact && reference.is_exact,
        }
    }
}

/// Fills each tile for which `get_style` returns a style, and puts a dot on the exact ones.
fn draw_tiles(
    plot: &Plot,
    rows: &[&MapRow],
    class: StyleClass,
    get_style: impl Fn(&MapTile) -> Option<TileStyle>,
) -> Drawing {
    plot.draw_layer(|chart| {
        for (index, row) in rows.iter().enumerate() {
            let y = index as f64;
            chart.draw_series(merge_tiles(row, y, |tile| Some(class.to_shaded_color(get_style(tile)?.shade))))?;
            let exact_tiles = row.tiles.iter().filter(|tile| get_style(tile).is_some_and(|style| style.is_exact));
            let centers =
                exact_tiles.map(|tile| (f64::from(tile.octaves.start).midpoint(tile.octaves.end.into()), y + 0.5));
            chart.draw_series(centers.map(|center| Pixel::new(center, StyleClass::Exact.to_color())))?;
        }
        Ok(())
    })
}

/// Returns one rectangle for each run of adjacent tiles with the same colour, which keeps the page small.
fn merge_tiles(row: &MapRow, y: f64, get_color: impl Fn(&MapTile) -> Option<RGBColor>) -> Vec<Rectangle<(f64, f64)>> {
    let mut rectangles = Vec::new();
    for run in row.tiles.chunk_by(|a, b| get_color(a) == get_color(b)) {
        let (left, right) = (run[0].octaves.start.into(), run[run.len() - 1].octaves.end.into());
        rectangles
            .extend(get_color(&run[0]).map(|color| Rectangle::new([(left, y), (right, y + 1.0)], color.filled())));
    }
    rectangles
}

/// The sizes that one rule decides in one row.
struct RuleSpan {
    rule_index: usize,
    octaves: Range<f64>,
}

/// Draws the outline and the number of each rule, and hatches the tiles in which it is extrapolated.
fn draw_rule_boundaries(plot: &Plot, rows: &[&MapRow], table: &Table) -> Drawing {
    let spans_by_row =
        rows.iter().map(|row| find_rule_spans(table, row.get_first_call(), row.get_byte_range())).collect_vec();
    let create_line = |from, to| [PathElement::new([from, to], StyleClass::Boundary.to_color())];
    let hatching = StyleClass::Extrapolated.to_color();
    plot.draw_layer(|chart| {
        for (index, row) in rows.iter().enumerate() {
            let (y, spans, spans_below) = (index as f64, &spans_by_row[index], &spans_by_row[index.saturating_sub(1)]);
            chart.draw_series(merge_tiles(row, y, |tile| tile.is_extrapolated.then_some(hatching)))?;
            for span in &spans[1..] {
                chart.draw_series(create_line((span.octaves.start, y), (span.octaves.start, y + 1.0)))?;
            }
            for (span, below) in spans.iter().cartesian_product(spans_below) {
                let overlap = span.octaves.start.max(below.octaves.start)..span.octaves.end.min(below.octaves.end);
                if span.rule_index != below.rule_index && !overlap.is_empty() {
                    chart.draw_series(create_line((overlap.start, y), (overlap.end, y)))?;
                }
            }
        }
        chart.draw_series(create_rule_labels(&spans_by_row)).map(drop)
    })
}

/// Divides `byte_range` among the rules at their exact thresholds, which need not coincide with the edges of tiles.
fn find_rule_spans(table: &Table, call: Call, byte_range: Range<u64>) -> Vec<RuleSpan> {
    let mut edges = vec![byte_range.start, byte_range.end];
    for (test, _) in table.rules().iter().flat_map(|rule| rule.when.predicates()) {
        if let Predicate::Below(quantity, limit) = test {
            edges.push(find_first_match(byte_range.clone(), |bytes| {
                quantity.evaluate(&Call { bytes, ..call }) >= limit
            }));
        }
    }
    let mut spans = Vec::<RuleSpan>::new();
    for (start_bytes, end_bytes) in edges.into_iter().sorted().dedup().tuple_windows() {
        let rule_index = table.find_rule_index(&Call { bytes: start_bytes, ..call });
        let octaves = libm::log2(start_bytes as f64)..libm::log2(end_bytes as f64);
        match spans.last_mut() {
            Some(last) if last.rule_index == rule_index => last.octaves.end = octaves.end,
            _ => spans.push(RuleSpan { rule_index, octaves }),
        }
    }
    spans
}

/// Returns the smallest value in the range that satisfies the monotonic `predicate`, or the range's end, by bisection.
fn find_first_match(Range { mut start, mut end }: Range<u64>, predicate: impl Fn(u64) -> bool) -> u64 {
    while start < end {
        let middle = start.midpoint(end);
        (start, end) = if predicate(middle) { (start, middle) } else { (middle + 1, end) };
    }
    start
}

/// Labels each rule with its number, in the median of the rows in which its span is wide enough.
fn create_rule_labels(spans_by_row: &[Vec<RuleSpan>]) -> Vec<Text<'static, (f64, f64), String>> {
    let mut centers_by_rule = BTreeMap::<usize, Vec<_>>::new();
    for (row_index, spans) in spans_by_row.iter().enumerate() {
        for span in spans.iter().filter(|span| span.octaves.end - span.octaves.start >= MIN_LABELLED_OCTAVES) {
            let center = (span.octaves.start.midpoint(span.octaves.end), row_index as f64 + 0.5);
            centers_by_rule.entry(span.rule_index).or_default().push(center);
        }
    }
    let labels = centers_by_rule.into_iter().map(|(rule_index, centers)| {
        Text::new((rule_index + 1).to_string(), centers[centers.len() / 2], create_text_style(StyleClass::Boundary))
    });
    labels.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Rules;

    #[test]
    fn rule_spans_end_at_the_thresholds_of_every_size_quantity() {
        let text = "
format: 1
tables:
  bcast:
    - { when: ranks > 8, use: default }
    - { when: total_bytes < 128, use: default }
    - { when: bytes < 256, use: default }
    - { when: bytes_per_rank < 512, use: default }
    - { use: default }
";
        let rules = Rules::parse(text, "rules.yaml").unwrap();
        let spans = find_rule_spans(&rules.tables[&Collective::Bcast], Call::new(8, 0), 1..1 << 20);
        let actual = spans.into_iter().map(|span| (span.rule_index, span.octaves)).collect_vec();
        // On 8 ranks the thresholds are 128 / 8 = 2^4, 256 = 2^8 and 512 * 8 = 2^12 bytes.
        assert_eq!(actual, [(1, 0.0..4.0), (2, 4.0..8.0), (3, 8.0..12.0), (4, 12.0..20.0)]);
    }
}
