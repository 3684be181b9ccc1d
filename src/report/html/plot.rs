//! Axes with labels in readable units, and layers that share one coordinate system.

use std::ops::Range;

use itertools::Itertools;
use plotters::{
    coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter},
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::canvas::{Canvas, ChartSize, Drawing, StyleClass};
use crate::{algorithms::Collective, analysis::MapRow, units::Bytes};

/// Matches the font size of `text` in the style sheet, since plotters spaces the labels by it.
const FONT: (&str, u32) = ("sans-serif", 12);
/// The margins around the plotting area, in pixels. Those at the left and the bottom hold the tick labels and titles.
const MARGIN_LEFT: u32 = 68;
const MARGIN_BOTTOM: u32 = 44;
const MARGIN_TOP: u32 = 8;
const MARGIN_RIGHT: u32 = 24;
/// The most intervals between ticks, so that the labels of the narrowest chart do not overlap.
const MAX_TICK_INTERVALS: usize = 8;

pub type Chart<'a> = ChartContext<'a, Canvas<'a>, Cartesian2d<Axis, Axis>>;
pub type DrawResult = Result<(), DrawingAreaErrorKind<!>>;

/// An axis that is linear in its coordinates. The coordinates of a logarithmic axis are exponents.
#[derive(Clone)]
pub struct Axis {
    pub title: &'static str,
    pub range: Range<f64>,
    pub ticks: Vec<Tick>,
}

/// A labelled coordinate on an axis.
#[derive(Clone)]
pub struct Tick {
    pub coordinate: f64,
    pub label: String,
}

impl Axis {
    /// Creates the shortest axis with integer ends that contains `coordinates`, with evenly spaced ticks.
    pub fn enclosing(
        title: &'static str,
        coordinates: impl Iterator<Item = f64>,
        format_label: impl Fn(i32) -> String,
    ) -> Self {
        let (min, max) = coordinates.minmax().into_option().unwrap_or_default();
        let start = min.floor() as i32;
        let end = (max.ceil() as i32).max(start + 1);
        let step = (end.abs_diff(start) as usize).div_ceil(MAX_TICK_INTERVALS) as i32;
        let ticks = (start..=end)
            .filter(|coordinate| coordinate % step == 0)
            .map(|coordinate| Tick { coordinate: coordinate.into(), label: format_label(coordinate) });
        Self { title, range: start.into()..end.into(), ticks: ticks.collect() }
    }

    /// Creates the axis of message sizes for all tiles of `rows`. Its coordinate is `log2(bytes)`.
    pub fn for_sizes(collective: Collective, rows: &[&MapRow]) -> Self {
        let tiles = rows.iter().flat_map(|row| &row.tiles);
        let edges = tiles.flat_map(|tile| [tile.octaves.start, tile.octaves.end].map(f64::from));
        let format_label = |octave: i32| Bytes(2u64.saturating_pow(octave.unsigned_abs())).format_rounded();
        match collective {
            Collective::Barrier => Self { title: "a barrier has no size", range: 0.0..1.0, ticks: Vec::new() },
            _ if collective.moves_blocks() => Self::enclosing("size of one rank's block", edges, format_label),
            _ => Self::enclosing("size of the whole vector", edges, format_label),
        }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, coordinate: &f64, (start_pixel, end_pixel): (i32, i32)) -> i32 {
        let fraction = (coordinate - self.range.start) / (self.range.end - self.range.start);
        start_pixel + (f64::from(end_pixel - start_pixel) * fraction).round() as i32
    }

    /// Returns the ticks for major grid lines, and nothing for minor ones.
    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            return Vec::new();
        }
        self.ticks.iter().map(|tick| tick.coordinate).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, coordinate: &f64) -> String {
        self.ticks.iter().find(|tick| tick.coordinate == *coordinate).map(|tick| tick.label.clone()).unwrap_or_default()
    }
}

/// A coordinate system. All its layers align, so the page can show any of them over one frame.
pub struct Plot {
    pub size: ChartSize,
    pub x: Axis,
    pub y: Axis,
}

impl Plot {
    /// Draws the axes and the grid, and a transparent rectangle from which the script reads the plotting area.
    pub fn draw_frame(&self) -> Drawing {
        self.draw_layer(|chart| {
            let corners = [(self.x.range.start, self.y.range.start), (self.x.range.end, self.y.range.end)];
            chart.draw_series([Rectangle::new(corners, StyleClass::Grid.to_color().filled())])?;
            chart
                .configure_mesh()
                .x_desc(self.x.title)
                .y_desc(self.y.title)
                .bold_line_style(StyleClass::Grid.to_color())
                .axis_style(StyleClass::Axis.to_color())
                .label_style(create_text_style(StyleClass::Axis))
                .draw()
        })
    }

    /// Returns what `draw` draws in this coordinate system.
    pub fn draw_layer(&self, draw: impl FnOnce(&mut Chart) -> DrawResult) -> Drawing {
        let mut drawing = Drawing::default();
        let area = Canvas { size: self.size, drawing: &mut drawing }.into_drawing_area();
        ChartBuilder::on(&area)
            .margin_top(MARGIN_TOP)
            .margin_right(MARGIN_RIGHT)
            .y_label_area_size(MARGIN_LEFT)
            .x_label_area_size(MARGIN_BOTTOM)
            .build_cartesian_2d(self.x.clone(), self.y.clone())
            .and_then(|mut chart| draw(&mut chart))
            .expect("the canvas backend has no errors");
        drop(area);
        drawing
    }
}

/// Returns the style of text that is centred on its anchor point.
pub fn create_text_style(class: StyleClass) -> TextStyle<'static> {
    FONT.into_font().color(&class.to_color()).pos(Pos::new(HPos::Center, VPos::Center))
}
