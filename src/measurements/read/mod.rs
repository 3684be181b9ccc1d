//! Readers for files of measurements. The format is detected from the content.
//!
//! A reader either uses a row, column or table, or reports in a warning that it skipped it and why.

mod benchmark;
mod collector;
mod csv;
mod csv_columns;
mod imb;
mod number_format;
mod osu;
mod tuning_script;

use std::{
    io,
    path::{Path, PathBuf},
    str::FromStr,
};

use collector::Collector;
use itertools::Itertools;

use super::{Setup, Timing};
use crate::text::{self, FileKind};

/// The maximum number of times in all files together. The largest published data sets have under 100,000.
pub const MAX_TIMINGS: usize = 1_000_000;

/// The start of a comment in which a job script states the setup of the rows that follow.
const SETUP_COMMENT_PREFIX: &str = "coll-tune:";

/// The reason why measurements cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file cannot be opened or read.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        /// The file's path.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// The file has an unknown format, or an invalid line.
    #[error("{file}:{line}: {cause}")]
    Malformed {
        /// The file's name.
        file: String,
        /// The line number, counted from 1.
        line: usize,
        /// What is invalid, with the remedy.
        cause: String,
    },
    /// The file has a known format, but all its rows were skipped.
    #[error("{file} has no usable times{}", warnings.iter().map(|warning| format!("\n  {warning}")).join(""))]
    Empty {
        /// The file's name.
        file: String,
        /// What was skipped, and why.
        warnings: Vec<String>,
    },
    /// The files have more than [`MAX_TIMINGS`] times.
    #[error("{file}: the measurements exceed the limit of {MAX_TIMINGS} times; replace repetitions by their median")]
    TooManyTimings {
        /// The name of the file in which the limit was exceeded.
        file: String,
    },
}

/// A file of measurements with the setup that it does not state itself, as in `bcast.txt,ranks=64,algorithm=6`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The file's path.
    pub path: PathBuf,
    /// The settings that follow the path.
    pub setup: Setup,
}

impl FromStr for Source {
    type Err = String;

    /// Removes `,key=value` suffixes until the rest names an existing file, because a path may contain such text too.
    fn from_str(text: &str) -> Result<Self, String> {
        let (mut path, mut setup) = (text, Setup::default());
        while let Some((rest, setting)) = path.rsplit_once(',').filter(|(_, suffix)| suffix.contains('='))
            && !Path::new(path).exists()
        {
            setup.apply_settings([setting])?;
            path = rest;
        }
        Ok(Self { path: path.into(), setup })
    }
}

/// The times in one or more files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measurements {
    /// The times, in the order of the files and their rows.
    pub timings: Vec<Timing>,
    /// What was skipped or assumed, and why. Each message starts with the file's name.
    pub warnings: Vec<String>,
}

impl Measurements {
    /// Reads all `sources`.
    ///
    /// Fails if any file is unreadable or malformed, or if no file has a usable time. Otherwise a file without usable
    /// times only adds a warning.
    pub fn load(sources: &[Source]) -> Result<Self, ReadError> {
        let (mut combined, mut first_empty_file_error) = (Self::default(), None);
        for Source { path, setup } in sources {
            let text = text::read(path).map_err(|cause| ReadError::Unreadable { path: path.clone(), cause })?;
            let file = path.display().to_string();
            match Self::parse(&text, &file, setup) {
                Ok(Self { timings, warnings }) => {
                    combined.timings.extend(timings);
                    combined.warnings.extend(warnings);
                }
                Err(error @ ReadError::Empty { .. }) => {
                    combined.warnings.push(error.to_string());
                    first_empty_file_error.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
            if combined.timings.len() > MAX_TIMINGS {
                return Err(ReadError::TooManyTimings { file });
            }
        }
        match first_empty_file_error {
            Some(error) if combined.timings.is_empty() => Err(error),
            _ => Ok(combined),
        }
    }

    /// Parses OSU or IMB output, a `detail.out` of Open MPI's tuning scripts, or a CSV.
    ///
    /// What `text` states takes precedence over `setup`.
    pub fn parse(text: &str, file_name: &str, setup: &Setup) -> Result<Self, ReadError> {
        // Concatenated files have byte-order marks in the middle, and terminal logs have colour codes.
        let text = console::strip_ansi_codes(text).replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "");
        let mut collector = Collector::default();
        let file = file_name.to_owned();
        if let Err(ParseError { line, cause }) = read_any_format(&text, file_name, setup, &mut collector) {
            return Err(ReadError::Malformed { file, line, cause });
        }
        let measurements = collector.into_measurements(file_name);
        if measurements.timings.is_empty() {
            return Err(ReadError::Empty { file, warnings: measurements.warnings });
        }
        Ok(measurements)
    }
}

/// An invalid line of an input file.
struct ParseError {
    /// The line number, counted from 1.
    line: usize,
    cause: String,
}

/// Detects the format of `text`, and passes its rows to `collector`.
fn read_any_format(text: &str, file_name: &str, setup: &Setup, collector: &mut Collector) -> Result<(), ParseError> {
    let has_benchmark_title = benchmark::has_title(text);
    // A CSV may quote a benchmark's title in a comment, so a title alone does not decide.
    if has_benchmark_title && benchmark::has_column_header(text) {
        benchmark::read_output(text, setup, collector)
    } else if tuning_script::is_table(text) {
        tuning_script::read_table(text, file_name, setup, collector)
    } else if let Some(header) = csv::find_header(text) {
        csv::read_rows(text, &header, setup, collector)
    } else if has_benchmark_title {
        benchmark::read_output(text, setup, collector)
    } else {
        Err(ParseError { line: 1, cause: describe_unknown_format(text) })
    }
}

/// Returns the error message for a file in none of the supported formats, naming its kind where that is recognisable.
fn describe_unknown_format(text: &str) -> String {
    const EXPECTED: &str = "the output of OSU or Intel MPI Benchmarks, or a CSV with a header such as \
                            `collective,algorithm,ranks,bytes,seconds`";
    let description = if text.trim().is_empty() {
        "the file is empty".into()
    } else if benchmark::has_column_header(text) {
        "this is benchmark output without the `# OSU ...` or `# Benchmarking ...` line that names the benchmark".into()
    } else {
        match FileKind::detect(text) {
            Some(FileKind::BenchmarkOutput) => "the benchmark ended before it printed a table".into(),
            Some(FileKind::TimingsCsv) => "the CSV has no column `bytes` or `size`".into(),
            Some(kind) => format!("this is {kind}"),
            None => "unknown file format".into(),
        }
    };
    format!("{description}; expected {EXPECTED}")
}

/// Returns the text after `#` if `line` is a comment.
fn strip_comment_marker(line: &str) -> Option<&str> {
    line.strip_prefix('#').map(str::trim)
}

/// Returns `file_setup` with the settings of a `# coll-tune: key=value ...` line, or `None` for any other line.
fn parse_setup_comment(line: &str, file_setup: &Setup) -> Result<Option<Setup>, String> {
    let settings = strip_comment_marker(line).and_then(|comment| comment.strip_prefix(SETUP_COMMENT_PREFIX));
    let Some(settings) = settings else { return Ok(None) };
    let mut setup = file_setup.clone();
    setup.apply_settings(settings.split_whitespace())?;
    Ok(Some(setup))
}
