//! Reads a rules file as Open MPI does (`coll_tuned_dynamic_file.c`): as a stream of C integers, skipping other text.

use super::{
    Finding, OpenMpi,
    counts::find_wrong_count,
    file::{Block, Row, RuleFile, Section},
    get_collective_id,
};
use crate::algorithms::Collective;

/// The first bytes of a file in format 2, which the format number follows.
pub const VERSION_HEADER: &str = "rule-file-version-";

/// `COLLCOUNT` in the library: its number of collectives, including those that take no rules.
const COLLECTIVE_COUNT: u64 = 22;

/// A file that the library loads, and the parts of it that have no effect or no model.
pub struct ParsedFile {
    pub file: RuleFile,
    pub warnings: Vec<Finding>,
}

/// Parses a rules file. Fails if `library` would ignore or misread the whole file.
pub fn parse_file(text: &str, library: &OpenMpi) -> Result<ParsedFile, Finding> {
    let version = library.version;
    let reject_first_line = |message| Err(Finding { line: 1, message });
    if text.trim_start().starts_with('{') {
        return reject_first_line(format!("Open MPI {version} ignores rules in JSON, which only 6.x reads"));
    }
    let after_header = text.strip_prefix(VERSION_HEADER);
    if after_header.is_some() && !library.reads_request_limits() {
        return reject_first_line(format!("Open MPI {version} misreads this header, which came with 4.1.8 and 5.0.7"));
    }
    let numbers = scan_numbers(after_header.unwrap_or(text));
    let mut parser = Parser::new(&numbers);
    parser.has_request_limits = after_header.is_some() && parser.read_number("the format's version")? > 1;
    let body = parser.remaining;
    match parser.read_file() {
        Ok(mut parsed) => {
            if let Some(first_unread) = parser.remaining.first() {
                let consequence = format!("Open MPI stops reading in line {}", first_unread.line);
                parsed.warnings.push(match find_wrong_count(body) {
                    Some(Finding { line, message }) => {
                        Finding { line, message: format!("{message}, so {consequence}") }
                    }
                    None => Finding {
                        line: first_unread.line,
                        message: format!("the counts are used up, so {consequence}"),
                    },
                });
            }
            Ok(parsed)
        }
        Err(error) => {
            let Finding { line, message } = find_wrong_count(body).unwrap_or(error);
            Err(Finding { line, message: format!("{message}, so Open MPI would silently ignore the whole file") })
        }
    }
}

/// Tells whether the numbers in `text` form a complete file of format 1, with none left over.
pub fn has_tuned_structure(text: &str) -> bool {
    let numbers = scan_numbers(text);
    let mut parser = Parser::new(&numbers);
    parser.read_file().is_ok() && parser.remaining.is_empty()
}

/// An integer in the file.
#[derive(Clone, Copy)]
pub struct Number {
    /// Counted from 1.
    pub line: usize,
    /// `None` if the number is negative.
    pub value: Option<u64>,
}

struct Parser<'a> {
    remaining: &'a [Number],
    /// The line of the last number that was read.
    line: usize,
    has_request_limits: bool,
}

impl<'a> Parser<'a> {
    const fn new(numbers: &'a [Number]) -> Self {
        Self { remaining: numbers, line: 1, has_request_limits: false }
    }

    fn read_file(&mut self) -> Result<ParsedFile, Finding> {
        let mut sections = Vec::<Section>::new();
        let mut warnings = Vec::new();
        for _ in 0..self.read_bounded_number(COLLECTIVE_COUNT, "the number of collectives")? {
            let id = self.read_bounded_number(COLLECTIVE_COUNT - 1, "a collective's id")?;
            let line = self.line;
            let mut blocks = Vec::new();
            for _ in 0..self.read_number("a number of blocks")? {
                blocks.push(self.read_block()?);
            }
            let Some(collective) = Collective::ALL.into_iter().find(|&known| get_collective_id(known) == id) else {
                warnings
                    .push(Finding { line, message: format!("collective {id} is skipped: there is no model of it") });
                continue;
            };
            if let Some(index) = sections.iter().position(|earlier| earlier.collective == collective) {
                let message = format!("these {collective} rules replace those in line {}", sections.remove(index).line);
                warnings.push(Finding { line, message });
            }
            if !blocks.is_empty() {
                sections.push(Section::new(collective, blocks, line));
            }
        }
        Ok(ParsedFile { file: RuleFile { has_request_limits: self.has_request_limits, sections }, warnings })
    }

    fn read_block(&mut self) -> Result<Block, Finding> {
        let min_ranks = self.read_number("a number of ranks")?;
        let mut rows = Vec::new();
        for _ in 0..self.read_number("a number of rules")? {
            let min_size = if rows.is_empty() {
                self.read_bounded_number(0, "the size of a block's first rule")?
            } else {
                self.read_number("a size")?
            };
            rows.push(self.read_row(min_size)?);
        }
        // A block without rules leaves its calls to the library, as algorithm 0 does.
        if rows.is_empty() {
            rows.push(Row::default());
        }
        Ok(Block { min_ranks, rows })
    }

    /// Reads the numbers of a rule that follow its size.
    fn read_row(&mut self, min_size: u64) -> Result<Row, Finding> {
        let mut row = Row {
            min_size,
            line: self.line,
            algorithm_id: self.read_number("an algorithm")?,
            fanout: self.read_number("a fan-out")?,
            segment_bytes: self.read_number("a segment size")?,
            ..Row::default()
        };
        if self.has_request_limits && self.remaining.first().is_some_and(|next| next.line == self.line) {
            row.max_requests = self.read_number("a request limit")?;
        }
        Ok(row)
    }

    fn read_number(&mut self, field_name: &str) -> Result<u64, Finding> {
        self.read_bounded_number(u64::MAX, field_name)
    }

    fn read_bounded_number(&mut self, max: u64, field_name: &str) -> Result<u64, Finding> {
        let number = self.remaining.split_off_first();
        self.line = number.map_or(self.line, |number| number.line);
        let message = match number.map(|number| number.value) {
            Some(Some(value)) if value <= max => return Ok(value),
            Some(Some(value)) => format!("{field_name} is {value}, and can be at most {max}"),
            Some(None) => format!("{field_name} is negative"),
            None => format!("the file ends where {field_name} should be"),
        };
        Err(Finding { line: self.line, message })
    }
}

/// Extracts all integers outside `#` comments.
fn scan_numbers(text: &str) -> Vec<Number> {
    let mut numbers = Vec::new();
    for (line, line_text) in (1..).zip(text.lines()) {
        let mut rest = line_text.split('#').next().unwrap_or_default();
        while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
            let (magnitude, after) = split_c_integer(&rest[start..]);
            let is_negative = magnitude != 0 && rest[..start].ends_with('-');
            numbers.push(Number { line, value: (!is_negative).then_some(magnitude) });
            rest = after;
        }
    }
    numbers
}

/// Splits `text` into its leading integer and the rest. As in C, `010` is 8 and `0x10` is 16. Overflow saturates.
fn split_c_integer(text: &str) -> (u64, &str) {
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (16, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let (number, rest) = digits.split_at(digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len()));
    (u64::from_str_radix(number, radix).unwrap_or(u64::MAX), rest)
}
