//! A plotters backend that produces compact SVG without colours.
//!
//! plotters' own SVG backend writes one element with inline colours for each shape, which allows neither a dark theme
//! nor thousands of tiles in a small page. This one merges all shapes of a style into one path, and leaves the colours
//! to the style sheet.

use std::{cmp::Reverse, collections::BTreeMap};

use plotters::style::RGBColor;
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind, FontTransform,
    text_anchor::{HPos, VPos},
};
use serde::Serialize;

/// The CSS class of a shape. Later variants are painted over earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::FromRepr)]
#[serde(rename_all = "lowercase")]
#[repr(u8)]
pub enum StyleClass {
    Grid,
    Algorithm,
    Loss,
    Gain,
    Exact,
    Extrapolated,
    Boundary,
    Accent,
    Axis,
}

impl StyleClass {
    /// Encodes the class and the index of one of its colours as an RGB colour, which is all that plotters passes to a
    /// backend.
    pub fn to_shaded_color(self, shade: usize) -> RGBColor {
        RGBColor(self as u8, shade.try_into().unwrap_or(u8::MAX), 0)
    }

    /// Encodes a class that has only one colour.
    pub fn to_color(self) -> RGBColor {
        self.to_shaded_color(0)
    }

    /// Returns the class and the shade in `color`. A default colour of plotters is treated as part of the axes.
    fn decode_color(BackendColor { rgb: (class, shade, _), .. }: BackendColor) -> (Self, u8) {
        (Self::from_repr(class).unwrap_or(Self::Axis), shade)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Area,
    Line,
    Dot,
}

/// The content of one SVG group, which `drawing.html.tera` renders.
#[derive(Default, Serialize)]
pub struct Drawing {
    #[serde(serialize_with = "serialize_in_painting_order")]
    paths: BTreeMap<PathKey, SvgPath>,
    labels: Vec<Label>,
}

/// Identifies a path, and sorts in painting order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PathKey {
    class: StyleClass,
    /// Low shades belong to the algorithms with the most wins, so they are painted last.
    shade: Reverse<u8>,
    shape: Shape,
}

fn serialize_in_painting_order<S: serde::Serializer>(
    paths: &BTreeMap<PathKey, SvgPath>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.values())
}

#[derive(Serialize)]
struct SvgPath {
    class: StyleClass,
    shade: u8,
    shape: Shape,
    /// The value of the `d` attribute.
    commands: String,
    #[serde(skip)]
    current_point: BackendCoord,
}

impl SvgPath {
    /// Appends `m` (move) or `l` (line) with coordinates relative to the current point, which need the fewest digits.
    fn append_command(&mut self, command: char, point: BackendCoord) {
        let (dx, dy) = (point.0 - self.current_point.0, point.1 - self.current_point.1);
        self.commands += &format!("{command}{dx} {dy}").replace(" -", "-");
        self.current_point = point;
    }
}

#[derive(Serialize)]
struct Label {
    class: StyleClass,
    text: String,
    /// The anchor point, in pixels.
    x: i32,
    y: i32,
    /// The CSS classes that say which point of the text lies on the anchor.
    horizontal_anchor: &'static str,
    vertical_anchor: &'static str,
    is_rotated: bool,
}

/// The backend, which appends to a [`Drawing`].
pub struct Canvas<'a> {
    pub size: ChartSize,
    pub drawing: &'a mut Drawing,
}

/// The size of a chart in pixels, labels included.
#[derive(Clone, Copy, Serialize)]
pub struct ChartSize {
    pub width: u32,
    pub height: u32,
}

impl Canvas<'_> {
    /// Returns the path for this colour and shape, with its current point moved to `point`.
    fn start_subpath(&mut self, color: BackendColor, shape: Shape, point: BackendCoord) -> &mut SvgPath {
        let (class, shade) = StyleClass::decode_color(color);
        let empty_path = SvgPath { class, shade, shape, commands: String::new(), current_point: (0, 0) };
        let path = self.drawing.paths.entry(PathKey { class, shade: Reverse(shade), shape }).or_insert(empty_path);
        path.append_command('m', point);
        path
    }
}

type BackendResult = Result<(), DrawingErrorKind<!>>;

impl DrawingBackend for Canvas<'_> {
    type ErrorType = !;

    fn get_size(&self) -> (u32, u32) {
        (self.size.width, self.size.height)
    }

    fn ensure_prepared(&mut self) -> BackendResult {
        Ok(())
    }

    fn present(&mut self) -> BackendResult {
        Ok(())
    }

    /// Draws a subpath of length zero, which the style sheet's round line caps turn into a dot.
    fn draw_pixel(&mut self, point: BackendCoord, color: BackendColor) -> BackendResult {
        self.start_subpath(color, Shape::Dot, point).commands.push('z');
        Ok(())
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> BackendResult {
        self.draw_path([from, to], style)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        points: I,
        style: &S,
    ) -> BackendResult {
        let mut points = points.into_iter();
        if let Some(first) = points.next() {
            let path = self.start_subpath(style.color(), Shape::Line, first);
            points.for_each(|point| path.append_command('l', point));
        }
        Ok(())
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
        is_filled: bool,
    ) -> BackendResult {
        let (width, height) = (to.0 - from.0, to.1 - from.1);
        let path = self.start_subpath(style.color(), if is_filled { Shape::Area } else { Shape::Line }, from);
        path.commands += &format!("h{width}v{height}h{}z", -width);
        Ok(())
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, (x, y): BackendCoord) -> BackendResult {
        let horizontal_anchor = match style.anchor().h_pos {
            HPos::Left => "left",
            HPos::Center => "center",
            HPos::Right => "right",
        };
        let vertical_anchor = match style.anchor().v_pos {
            VPos::Top => "top",
            VPos::Center => "middle",
            VPos::Bottom => "bottom",
        };
        let (class, _) = StyleClass::decode_color(style.color());
        let is_rotated = !matches!(style.transform(), FontTransform::None);
        self.drawing.labels.push(Label {
            class,
            text: text.to_owned(),
            x,
            y,
            horizontal_anchor,
            vertical_anchor,
            is_rotated,
        });
        Ok(())
    }
}
