//! Printing to standard output and standard error: aligned tables, CSV, reports, warnings and errors.
//!
//! A closed pipe is not an error, so `coll-tune ... | head` changes neither the files nor the exit code.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
};

use anyhow::{Context, Result};
use coll_tune::report::{Block, NO_BREAK_SPACE, Page};
use comfy_table::{CellAlignment, ColumnConstraint, ContentLineStyle, LineStyle, Table, TableStyle, Width};
use console::{measure_text_width, style};
use itertools::Itertools;

/// The width of tables when standard output is not a terminal, in columns: that of a wide terminal.
const PIPE_WIDTH: u16 = 120;
/// A word in a table's body is split only if it is wider than this, which is half a standard terminal.
const MAX_UNSPLIT_WIDTH: usize = 40;
/// Spaces to the right of each cell. [`TABLE_STYLE`] puts one more between cells.
const CELL_PADDING: u16 = 1;

/// No borders, and a dashed line under the header.
const TABLE_STYLE: TableStyle = TableStyle::new()
    .header_lines(ContentLineStyle::none().junction(' '))
    .header_separator(LineStyle::none().fill('-').junction(' '))
    .content_lines(ContentLineStyle::none().junction(' '));

/// The value of `--format` for commands that print rows of data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DataFormat {
    /// Aligned columns with readable units
    #[default]
    Table,
    /// Comma-separated values in bytes and seconds
    Csv,
}

impl DataFormat {
    /// Prints the rows under the header.
    pub fn print(self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
        match self {
            Self::Table => print(format_table(header, rows)),
            Self::Csv => write_stdout(&format_csv(header, rows)?),
        }
    }

    /// Formats a size: with a binary unit in a table, and in bytes in CSV.
    pub fn format_bytes(self, bytes: u64) -> String {
        match self {
            Self::Table => coll_tune::units::Bytes(bytes).to_string(),
            Self::Csv => bytes.to_string(),
        }
    }
}

/// The value of `--format` for commands that print a report.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum ReportFormat {
    /// For the terminal
    #[default]
    #[value(alias = "table")]
    Text,
    /// For a comment on a pull request
    #[value(alias = "md")]
    Markdown,
}

impl ReportFormat {
    /// Prints a report.
    pub fn print(self, page: &Page) -> Result<()> {
        match self {
            Self::Text => print(page.blocks().iter().map(format_block).join("\n")),
            Self::Markdown => print(page.to_markdown()),
        }
    }
}

/// Formats a block as plain text. Paragraphs and tables end with a newline, which leaves an empty line after them.
fn format_block(block: &Block) -> String {
    let strip_backticks = |text: &String| text.replace('`', "");
    match block {
        Block::Title { text } | Block::Heading { text } => style(strip_backticks(text)).bold().to_string(),
        Block::Paragraph { text } => strip_backticks(text) + "\n",
        Block::Table { header, rows } => {
            let header = header.iter().map(String::as_str).collect_vec();
            let rows = rows.iter().map(|row| row.iter().map(strip_backticks).collect());
            format_table(&header, rows).replace(NO_BREAK_SPACE, " ") + "\n"
        }
    }
}

/// Formats aligned columns, with numbers right-aligned.
///
/// Cells wrap between words to fit the terminal. The table exceeds the terminal's width rather than split a number or
/// a word of the header.
pub fn format_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows = Vec::from_iter(rows);
    let layouts = header.iter().enumerate().map(|(index, title)| ColumnLayout::new(title, &rows, index)).collect_vec();
    let mut table = Table::new();
    let width_limit = find_column_width_limit(&layouts, table.width().unwrap_or(PIPE_WIDTH).into());
    table.load_style(TABLE_STYLE).set_header(header).add_rows(&rows);
    for (column, layout) in table.column_iter_mut().zip(&layouts) {
        let width = u16::try_from(layout.compute_width(width_limit)).unwrap_or(u16::MAX);
        column.set_padding((0, CELL_PADDING));
        column.set_constraint(ColumnConstraint::Absolute(Width::Fixed(width.saturating_add(CELL_PADDING))));
        if layout.is_numeric {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// The range of widths that a column can take, without padding.
///
/// comfy-table's dynamic arrangement does not always respect lower bounds, so widths are assigned here.
struct ColumnLayout {
    /// The width of the widest text that must not be split.
    min_width: usize,
    /// The width at which no cell wraps.
    max_width: usize,
    is_numeric: bool,
}

impl ColumnLayout {
    fn new(title: &str, rows: &[Vec<String>], index: usize) -> Self {
        let cells = rows.iter().filter_map(|row| row.get(index)).filter(|cell| !cell.is_empty()).collect_vec();
        let measure_widest_word = |text: &str| text.split(' ').map(measure_text_width).max().unwrap_or(0);
        let widest_cell = cells.iter().map(|cell| measure_text_width(cell)).max().unwrap_or(0);
        let widest_word = cells.iter().map(|cell| measure_widest_word(cell)).max().unwrap_or(0);
        let is_numeric = cells.iter().all(|cell| is_quantity(cell));
        let min_body_width = if is_numeric { widest_cell } else { widest_word.min(MAX_UNSPLIT_WIDTH) };
        Self {
            min_width: min_body_width.max(measure_widest_word(title)).max(1),
            max_width: widest_cell.max(measure_text_width(title)),
            is_numeric,
        }
    }

    fn compute_width(&self, limit: usize) -> usize {
        self.max_width.min(limit).max(self.min_width)
    }
}

/// Returns the largest limit on the columns' widths under which the table fits in `table_width`, or 0 if none does.
fn find_column_width_limit(layouts: &[ColumnLayout], table_width: usize) -> usize {
    let gap_width = layouts.len().saturating_sub(1) * (usize::from(CELL_PADDING) + 1);
    let compute_total = |limit| gap_width + layouts.iter().map(|layout| layout.compute_width(limit)).sum::<usize>();
    (0..=table_width).rfind(|&limit| compute_total(limit) <= table_width).unwrap_or(0)
}

/// Whether `cell` is a number with at most a unit after it.
fn is_quantity(cell: &str) -> bool {
    cell.starts_with(|first: char| first.is_ascii_digit() || "+-~".contains(first)) && cell.split(' ').count() <= 2
}

fn format_csv(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = header.iter().map(ToString::to_string).collect_vec();
    for row in [header].into_iter().chain(rows) {
        writer.write_record(row.iter().map(|cell| escape_formula(cell).into_owned()))?;
    }
    Ok(writer.into_inner()?)
}

/// Prefixes an apostrophe to a cell that a spreadsheet would evaluate as a formula. Signed numbers stay unchanged.
fn escape_formula(cell: &str) -> Cow<'_, str> {
    let is_number = cell.parse::<f64>().is_ok_and(f64::is_finite);
    let is_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !is_number { format!("'{cell}").into() } else { cell.into() }
}

/// Prints a line on standard output.
pub fn print(line: impl Display) -> Result<()> {
    write_stdout(format!("{line}\n").as_bytes())
}

/// Writes bytes to standard output and flushes it.
pub fn write_stdout(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Prints a line on standard error. A failure is ignored, because there is no other stream to report it on.
pub fn print_note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints `warning: MESSAGE` on standard error.
pub fn print_warning(message: impl Display) {
    print_note(format_args!("{} {message}", style("warning:").for_stderr().yellow().bold()));
}

/// Prints `error: MESSAGE` on standard error.
pub fn print_error(message: impl Display) {
    print_note(format_args!("{} {message}", style("error:").for_stderr().red().bold()));
}
