//! Finds the tables of OSU and IMB in a job's output, and reads their rows.
//!
//! The output may contain several runs, other programs' lines, and the rank labels of a launcher. [`osu`] and [`imb`]
//! interpret the titles and headers of their suites; this module handles what the suites share.

use itertools::Itertools;

use super::{
    ParseError,
    collector::Collector,
    imb::{self, ImbJob, ImbRanks},
    osu, parse_setup_comment, strip_comment_marker,
};
use crate::{
    algorithms::Collective,
    measurements::{Pattern, Setup, TimeUnit, Timing},
};

/// One table of a benchmark, from its title to the next.
pub struct BenchmarkTable {
    /// The benchmark's name as the title states it.
    pub name: String,
    pub title_line: usize,
    /// The pattern that was timed, or the reason why the table is skipped.
    pub pattern: Result<Pattern, &'static str>,
    pub setup: Setup,
    /// Whether the buffers were in GPU memory.
    pub uses_device_buffers: bool,
    /// Whether the size of a reduce_scatter is the whole vector instead of one rank's block.
    pub has_total_size: bool,
    /// The number of nodes over which the bandwidth of a stream is summed.
    pub sending_node_count: u32,
    /// The ranks that took part, if this is a table of IMB.
    pub imb_ranks: Option<ImbRanks>,
    /// The layout of the rows, from the header until the table ends.
    pub columns: Option<BenchmarkColumns>,
    pub rows: Vec<BenchmarkRow>,
}

/// The indices of the relevant fields among the whitespace-separated fields of a row.
#[derive(Clone, Copy)]
pub struct BenchmarkColumns {
    /// The size in bytes. A barrier has none.
    pub size: Option<usize>,
    /// The time in microseconds, or the bandwidth in MB/s for [`Pattern::Stream`].
    pub value: usize,
    /// The result of the benchmark's data validation, if that was enabled.
    pub validation: Option<usize>,
}

/// A row as the benchmark printed it.
pub struct BenchmarkRow {
    pub line: usize,
    pub size: u64,
    /// See [`BenchmarkColumns::value`].
    value: f64,
    /// The number of digits after the decimal point of `value`.
    decimal_count: usize,
}

/// Returns whether `text` has the title of an OSU or IMB table.
pub fn has_title(text: &str) -> bool {
    let is_title = |comment| osu::parse_title(comment).is_some() || imb::parse_title(comment).is_some();
    split_lines(text).filter_map(|line| strip_comment_marker(line.text)).any(is_title)
}

/// Returns whether `text` has the column header of an OSU or IMB table.
pub fn has_column_header(text: &str) -> bool {
    split_lines(text).any(|line| osu::is_header(line.text) || imb::is_header(line.text))
}

/// Passes the rows of all supported tables in `text` to `collector`.
pub fn read_output(text: &str, file_setup: &Setup, collector: &mut Collector) -> Result<(), ParseError> {
    let mut reader = OutputReader {
        file_setup,
        setup: file_setup.clone(),
        job: ImbJob::default(),
        tables: Vec::new(),
        pending_row_count: 0,
        collector,
    };
    for line in split_lines(text) {
        reader.read_line(line)?;
    }
    reader.finish_job()
}

/// A line of output without surrounding whitespace and without its rank label.
#[derive(Clone, Copy)]
struct OutputLine<'a> {
    /// Counted from 1.
    number: usize,
    text: &'a str,
    /// Whether a newline follows. If not, the benchmark may have been killed while it printed the line.
    is_terminated: bool,
}

/// Splits `text` into lines. An OSU title starts a new line even if it directly follows a truncated row.
fn split_lines(text: &str) -> impl Iterator<Item = OutputLine<'_>> {
    (1..).zip(text.split_inclusive('\n')).flat_map(|(number, raw_line)| {
        let line = strip_rank_label(raw_line.trim());
        let (start, title) = line.split_at(line.find("# OSU ").unwrap_or(line.len()));
        let is_terminated = title.is_empty() && raw_line.ends_with('\n');
        let parts =
            [OutputLine { number, text: start, is_terminated }, OutputLine { number, text: title, is_terminated }];
        parts.into_iter().filter(|part| !part.text.is_empty())
    })
}

/// Removes the prefix that `srun --label` (`0:`), `mpiexec -l` (`[0]`) or `mpirun --tag-output` adds to a line.
fn strip_rank_label(line: &str) -> &str {
    if let Some((_, rest)) = line.split_once("<stdout>:") {
        return rest.trim();
    }
    let is_rank_label = |label: &str| label.trim_start_matches('[').split(',').all(|id| id.parse::<u32>().is_ok());
    match line.split_once([':', ']']) {
        Some((label, rest)) if is_rank_label(label) => rest.trim(),
        _ => line,
    }
}

struct OutputReader<'a> {
    /// The settings that follow the file's name.
    file_setup: &'a Setup,
    /// `file_setup` with the settings of the latest setup comment.
    setup: Setup,
    /// What the preamble of the current IMB run states.
    job: ImbJob,
    /// The tables of the current run. They are held back because an IMB table's placement depends on the later ones.
    tables: Vec<BenchmarkTable>,
    /// The number of rows in `tables`.
    pending_row_count: usize,
    collector: &'a mut Collector,
}

impl OutputReader<'_> {
    fn read_line(&mut self, line: OutputLine) -> Result<(), ParseError> {
        let add_location = |cause| ParseError { line: line.number, cause };
        let comment = strip_comment_marker(line.text).unwrap_or_default();
        if let Some(setup) = parse_setup_comment(line.text, self.file_setup).map_err(add_location)? {
            // Only a job script prints this comment, so the benchmark before it has ended.
            self.finish_job()?;
            self.setup = setup;
        } else if let Some(job) = ImbJob::parse_boundary(comment) {
            self.finish_job()?;
            self.job = job;
        } else if let Some(name) = osu::parse_title(comment) {
            self.finish_job()?;
            self.tables.push(osu::create_table(name, line.number, self.setup.clone()));
        } else if let Some(name) = imb::parse_title(comment) {
            if self.tables.len() == imb::MAX_TABLES_PER_JOB {
                self.finish_job()?;
            }
            self.tables.push(self.job.create_table(name, line.number, self.setup.clone()));
        } else if let Some(table) = self.tables.last_mut() {
            let previous_row_count = table.rows.len();
            table.read_line(line, self.collector).map_err(add_location)?;
            self.pending_row_count += table.rows.len() - previous_row_count;
            self.collector.ensure_capacity(self.pending_row_count).map_err(add_location)?;
        } else if osu::is_header(line.text) || imb::is_header(line.text) {
            self.collector.add_warning(line.number, "skipped the table: no title line names its benchmark");
        } else if line.text.contains('.') && line.text.split_whitespace().all(|field| field.parse::<f64>().is_ok()) {
            self.collector.skip_row(line.number, "it belongs to no table; a setup comment must precede the title");
        } else {
            self.job.read_preamble_comment(comment);
        }
        Ok(())
    }

    /// Passes the tables of the current run to the collector.
    fn finish_job(&mut self) -> Result<(), ParseError> {
        let job_ranks = self.tables.iter().filter_map(|table| table.imb_ranks?.count_job_ranks()).max();
        self.pending_row_count = 0;
        for mut table in self.tables.drain(..) {
            if let Some(job_ranks) = job_ranks {
                imb::apply_placement(&mut table, job_ranks, self.collector);
            }
            table.submit_rows(self.collector)?;
        }
        Ok(())
    }
}

impl BenchmarkTable {
    /// Creates a table without rows, for host buffers and sizes per rank.
    pub fn new(name: &str, title_line: usize, pattern: Option<Pattern>, setup: Setup) -> Self {
        Self {
            name: name.to_owned(),
            title_line,
            pattern: pattern.ok_or("coll-tune has no model of this benchmark"),
            setup,
            uses_device_buffers: false,
            has_total_size: false,
            sending_node_count: 1,
            imb_ranks: None,
            columns: None,
            rows: Vec::new(),
        }
    }

    /// Marks the table as skipped. The first reason is kept.
    pub fn skip(&mut self, reason: &'static str) {
        self.pattern = self.pattern.and(Err(reason));
    }

    fn read_line(&mut self, line: OutputLine, collector: &mut Collector) -> Result<(), String> {
        if line.text.starts_with('#') || imb::is_header(line.text) {
            match self.imb_ranks {
                Some(_) => imb::read_comment(self, line.text)?,
                None => osu::read_comment(self, line.text),
            }
        } else if let (Ok(_), Some(columns)) = (self.pattern, self.columns) {
            match self.parse_row(line, columns)? {
                ParsedLine::Row(row) => self.rows.push(row),
                ParsedLine::Skipped(reason) => collector.skip_row(line.number, reason),
                ParsedLine::OtherOutput => return Ok(()),
            }
            // A barrier's table has one row, so any further number is another program's output.
            self.columns = self.columns.filter(|columns| columns.size.is_some() || self.rows.is_empty());
        }
        Ok(())
    }

    /// Classifies a line that follows the header. Fails for a number that no benchmark prints, such as `1,5`.
    fn parse_row(&self, line: OutputLine, columns: BenchmarkColumns) -> Result<ParsedLine, String> {
        const TRUNCATED: ParsedLine = ParsedLine::Skipped("it is truncated, or is not the benchmark's own output");
        let fields = line.text.split_whitespace().collect_vec();
        let starts_with_digit = |field: &&str| field.starts_with(|first: char| first.is_ascii_digit());
        if !fields[0].chars().all(|character| character.is_ascii_digit() || character == '.') {
            return Ok(ParsedLine::OtherOutput);
        }
        if let Some(second) = fields.get(1).filter(|field| !starts_with_digit(field)) {
            let is_failure = imb::FAILURE_PREFIXES.iter().any(|prefix| second.starts_with(prefix));
            if is_failure || second.parse::<f64>().is_ok() {
                return Ok(ParsedLine::Skipped("the benchmark printed an error instead of a result"));
            }
            return Ok(ParsedLine::OtherOutput);
        }
        let size = columns.size.map_or(Some(0), |index| fields.get(index)?.parse().ok());
        let (Some(size), Some(value_text)) = (size, fields.get(columns.value)) else { return Ok(TRUNCATED) };
        let value = match value_text.parse::<f64>() {
            Ok(value) => value,
            Err(_) if value_text.replacen(',', ".", 1).parse::<f64>().is_ok() => {
                return Err(format!("`{value_text}` is not a number; benchmark output has decimal points"));
            }
            // Another program's message continues the line.
            Err(_) => return Ok(TRUNCATED),
        };

        // Both suites print a fixed number of decimals, so a value with fewer than the previous row has lost digits.
        let decimal_count = value_text.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let previous_decimal_count = self.rows.last().map(|row| row.decimal_count);
        let is_truncated = if !line.is_terminated && columns.value + 1 == fields.len() {
            decimal_count < previous_decimal_count.unwrap_or(1)
        } else {
            decimal_count == 0 && previous_decimal_count.is_some_and(|count| count > 0)
        };
        let has_passed = |result: &&str| *result == "Pass" || result.parse() == Ok(0.0);
        Ok(if is_truncated {
            TRUNCATED
        } else if columns.validation.is_some_and(|index| !fields.get(index).is_some_and(has_passed)) {
            ParsedLine::Skipped("it did not pass the benchmark's data validation")
        } else if !value.is_normal() {
            ParsedLine::Skipped("its result is 0.00 or not finite")
        } else {
            ParsedLine::Row(BenchmarkRow { line: line.number, size, value, decimal_count })
        })
    }

    /// Converts the rows to timings, or reports why the table is skipped.
    fn submit_rows(mut self, collector: &mut Collector) -> Result<(), ParseError> {
        if self.uses_device_buffers {
            self.skip("its buffers are in GPU memory, and coll-tune models host memory");
        }
        if self.rows.is_empty() {
            self.skip("it has no usable row");
        }
        if self.setup.ranks.is_none() && matches!(self.pattern, Ok(Pattern::Collective(_))) {
            self.skip("the output does not state the number of ranks; write `,ranks=N` after the file's name");
        }
        let pattern = match self.pattern {
            Ok(pattern) => pattern,
            Err(reason) => {
                collector.add_warning(self.title_line, format!("skipped the table `{}`: {reason}", self.name));
                return Ok(());
            }
        };
        if self.setup.is_rooted_mean {
            collector.add_warning(self.title_line, format!("{}; run OSU with -f", osu::ROOTED_MEAN_WARNING));
        }
        let is_total = self.has_total_size && pattern == Pattern::Collective(Collective::ReduceScatter);
        let size_divisor = self.setup.ranks.filter(|_| is_total).map_or(1, |ranks| u64::from(ranks.get()));
        for BenchmarkRow { line, size, value, .. } in self.rows {
            let bytes = if pattern == Pattern::Collective(Collective::Barrier) { 0 } else { size / size_divisor };
            // A bandwidth in MB/s equals bytes per microsecond.
            let microseconds = if pattern == Pattern::Stream {
                bytes.max(1) as f64 * f64::from(self.sending_node_count) / value
            } else {
                value
            };
            let seconds = TimeUnit::MICROSECOND.convert_to_seconds(microseconds);
            let timing = Timing { pattern, bytes, seconds, setup: self.setup.clone() };
            collector.add_timing(line, timing).map_err(|cause| ParseError { line, cause })?;
        }
        Ok(())
    }
}

/// What a line after a table's header turns out to be.
enum ParsedLine {
    Row(BenchmarkRow),
    /// A row that cannot be used, with the reason.
    Skipped(&'static str),
    /// A line of another program.
    OtherOutput,
}
