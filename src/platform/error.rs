//! The error type of this module, and the source text that errors quote.

use std::{fmt::Display, ops::Range, path::Path, sync::Arc};

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use crate::text::{self, FileKind};

/// Longer lines, as in a file without line breaks, are not quoted: rendering takes many times their size in memory.
const MAX_QUOTED_LINE_BYTES: usize = 10_000;

/// An error in a platform file, a hostfile or a setting. An error in a file shows the line, the column and an excerpt.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(super) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}

/// A range of byte offsets in [`Source::text`].
pub type Span = Range<usize>;

/// An input file, kept so that errors can quote it.
#[derive(Clone)]
pub struct Source {
    /// The file's name in error messages.
    pub name: String,
    /// The content, with `\n` line ends and without leading whitespace.
    pub text: Arc<str>,
    /// The number, from 1, of the file's line on which `text` starts.
    first_line_number: usize,
}

impl Source {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let text = text::read(path).map_err(|cause| Error::new(format!("cannot read {name}: {cause}")))?;
        Ok(Self::new(&name, &text))
    }

    pub fn new(name: &str, text: &str) -> Self {
        let normalized_text = text.replace("\r\n", "\n").replace('\r', "\n");
        let text = normalized_text.trim_start_matches('\u{feff}').trim_start();
        let first_line_number = 1 + normalized_text[..normalized_text.len() - text.len()].matches('\n').count();
        Self { name: name.to_owned(), text: text.into(), first_line_number }
    }

    /// Returns an error that quotes the line on which `span` starts and underlines `span`.
    pub fn build_error(&self, span: Span, message: impl Display) -> Error {
        let line_start = self.text[..span.start].rfind('\n').map_or(0, |newline_index| newline_index + 1);
        let line = self.text[line_start..].lines().next().unwrap_or_default();
        let line_number = self.first_line_number + self.text[..line_start].matches('\n').count();
        let title = Level::ERROR.no_name().primary_title(text::truncate_message(message.to_string()));
        let report = if line.len() > MAX_QUOTED_LINE_BYTES {
            let column = self.text[line_start..span.start].chars().count() + 1;
            title.element(Origin::path(&self.name).line(line_number).char_column(column))
        } else {
            let underlined = span.start - line_start..line.len().min(span.end - line_start);
            let excerpt = Snippet::source(line).path(&self.name).line_start(line_number);
            title.element(excerpt.annotation(AnnotationKind::Primary.span(underlined)))
        };
        Error(Renderer::plain().render(&[report]))
    }

    /// Returns an error that names the file's kind, if it is recognizably not `expected_kind`.
    pub fn explain_wrong_kind(&self, expected_kind: FileKind) -> Option<Error> {
        text::describe_wrong_kind(&self.text, expected_kind).map(|message| Error(format!("{}: {message}", self.name)))
    }
}
