//! The line charts: time against size or ranks, and loss against the number of rules.

use std::collections::BTreeMap;

use itertools::Itertools;
use plotters::prelude::*;
use serde::Serialize;

use super::{
    canvas::{ChartSize, Drawing, StyleClass},
    legend::Legend,
    plot::{Axis, Plot, create_text_style},
};
use crate::{
    algorithms::Collective,
    analysis::{ChoiceTime, MapRow, MapTile},
    search::Summary,
    units::{Percent, Seconds},
};

/// The widths match the ratio of the two grid columns in the style sheet.
const TIME_CHART_SIZE: ChartSize = ChartSize { width: 760, height: 400 };
const LOSS_CHART_SIZE: ChartSize = ChartSize { width: 400, height: 400 };
/// Smaller values are drawn at these, because a logarithmic axis cannot show 0.
const MIN_SECONDS: f64 = 1e-9;
const MIN_LOSS: f64 = 1e-4;
/// The x coordinate of the label on the fitted loss, as a fraction of the axis.
const LOSS_LABEL_FRACTION: f64 = 0.2;

/// The time of each algorithm and of the rules. All layers share one frame, so that rank counts can be compared.
#[derive(Serialize)]
pub struct TimeChart {
    size: ChartSize,
    frame: Drawing,
    layers: Vec<TimeLayer>,
}

#[derive(Serialize)]
struct TimeLayer {
    /// `None` if the x axis is the rank count.
    ranks: Option<u32>,
    drawing: Drawing,
}

impl TimeChart {
    /// Draws time against size, with one layer for each row.
    pub fn over_sizes(collective: Collective, rows: &[&MapRow], legend: &Legend) -> Self {
        let plot = Plot { size: TIME_CHART_SIZE, x: Axis::for_sizes(collective, rows), y: create_time_axis(rows) };
        let compute_x = |tile: &MapTile| libm::log2(tile.call.bytes as f64);
        let layers = rows.iter().map(|row| TimeLayer {
            ranks: Some(row.get_ranks()),
            drawing: draw_time_curves(&plot, &row.tiles.iter().collect_vec(), compute_x, legend),
        });
        Self { size: plot.size, frame: plot.draw_frame(), layers: layers.collect() }
    }

    /// Draws time against ranks in one layer, for a collective that has no size.
    pub fn over_ranks(rows: &[&MapRow], legend: &Legend) -> Self {
        let tiles = rows.iter().flat_map(|row| &row.tiles).collect_vec();
        let compute_x = |tile: &MapTile| libm::log2(tile.call.ranks.into());
        let x = Axis::enclosing("ranks", tiles.iter().copied().map(compute_x), |octave| (1u64 << octave).to_string());
        let plot = Plot { size: TIME_CHART_SIZE, x, y: create_time_axis(rows) };
        let layer = TimeLayer { ranks: None, drawing: draw_time_curves(&plot, &tiles, compute_x, legend) };
        Self { size: plot.size, frame: plot.draw_frame(), layers: vec![layer] }
    }
}

fn to_time_coordinate(seconds: f64) -> f64 {
    libm::log10(seconds.max(MIN_SECONDS))
}

fn create_time_axis(rows: &[&MapRow]) -> Axis {
    let times = rows.iter().flat_map(|row| &row.tiles).flat_map(|tile| &tile.ranking);
    // Ticks are powers of ten, so `10.0 us` is shortened to `10 us`.
    let format_label =
        |exponent: i32| Seconds(libm::exp10(exponent.into())).to_string().replace(".00 ", " ").replace(".0 ", " ");
    Axis::enclosing("time", times.map(|entry| to_time_coordinate(entry.time.seconds)), format_label)
}

/// The points of one algorithm, in chart coordinates.
#[derive(Default)]
struct Curve {
    /// One entry for each tile up to the last with a time. The line is interrupted at `None`.
    points: Vec<Option<(f64, f64)>>,
    exact_points: Vec<(f64, f64)>,
}

/// Draws a line for each algorithm with a dot at each exact time, and a highlight along the rules' choices.
fn draw_time_curves(plot: &Plot, tiles: &[&MapTile], compute_x: fn(&MapTile) -> f64, legend: &Legend) -> Drawing {
    let mut curves_by_shade = BTreeMap::<usize, Curve>::new();
    let mut chosen_points = Vec::new();
    for (index, tile) in tiles.iter().enumerate() {
        let x = compute_x(tile);
        for &ChoiceTime { choice, time } in &tile.ranking {
            let curve = curves_by_shade.entry(legend.get_shade(choice)).or_default();
            let point = (x, to_time_coordinate(time.seconds));
            curve.points.resize(index, None);
            curve.points.push(Some(point));
            curve.exact_points.extend(time.is_exact.then_some(point));
        }
        chosen_points.push((x, to_time_coordinate(tile.chosen.time.seconds)));
    }
    plot.draw_layer(|chart| {
        for (shade, curve) in curves_by_shade {
            let color = StyleClass::Algorithm.to_shaded_color(shade);
            for segment in curve.points.split(Option::is_none).filter(|segment| segment.len() > 1) {
                chart.draw_series(LineSeries::new(segment.iter().flatten().copied(), color))?;
            }
            chart.draw_series(curve.exact_points.into_iter().map(|point| Pixel::new(point, color)))?;
        }
        chart.draw_series(LineSeries::new(chosen_points, StyleClass::Accent.to_color())).map(drop)
    })
}

/// The smallest fitted loss for each number of rules, with a horizontal line at the loss of the final table.
#[derive(Serialize)]
pub struct LossChart {
    size: ChartSize,
    frame: Drawing,
    curve: Drawing,
}

impl LossChart {
    pub fn new(summary: &Summary) -> Self {
        let to_coordinate = |loss: f64| libm::log10(loss.max(MIN_LOSS));
        let points =
            summary.pareto_front.iter().map(|&(rule_count, loss)| (rule_count as f64, to_coordinate(loss.mean)));
        let points = points.collect_vec();
        let final_y = to_coordinate(summary.fitted_loss.mean);
        let plot = Plot {
            size: LOSS_CHART_SIZE,
            x: Axis::enclosing("rules", points.iter().map(|&(x, _)| x + 1.0).chain([0.0]), |count| count.to_string()),
            y: Axis::enclosing("mean loss", points.iter().map(|&(_, y)| y).chain([final_y]), format_loss_tick),
        };
        let curve = plot.draw_layer(|chart| {
            let (color, max_x) = (StyleClass::Accent.to_color(), plot.x.range.end);
            chart.draw_series(LineSeries::new(points.iter().copied(), color))?;
            chart.draw_series(points.iter().map(|&point| Pixel::new(point, color)))?;
            chart.draw_series(LineSeries::new([(0.0, final_y), (max_x, final_y)], StyleClass::Boundary.to_color()))?;
            let label = format!("this table: {}", Percent(summary.fitted_loss.mean));
            let anchor = (max_x * LOSS_LABEL_FRACTION, final_y);
            chart.draw_series([Text::new(label, anchor, create_text_style(StyleClass::Boundary))]).map(drop)
        });
        Self { size: plot.size, frame: plot.draw_frame(), curve }
    }
}

/// Formats the loss `10^exponent` as a percentage without trailing zeros.
fn format_loss_tick(exponent: i32) -> String {
    let percent_exponent = exponent + 2;
    format!("{:.*}%", (-percent_exponent).max(0) as usize, libm::exp10(percent_exponent.into()))
}
