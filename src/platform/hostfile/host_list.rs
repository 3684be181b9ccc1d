//! Slurm's host ranges, such as `node[0-3,7]` and `r[1-2]n[01-04]`.

use std::{fmt::Write, ops::RangeInclusive};

use crate::platform::limits;

/// The maximum length of a pattern. Slurm's compact form of a whole fragmented machine is below 1 MiB.
const MAX_PATTERN_BYTES: usize = 4 << 20;

/// A host name with any number of bracketed ranges. It stands for all combinations, the last bracket varying fastest.
pub struct HostPattern<'a> {
    brackets: Vec<Bracket<'a>>,
    /// The text after the last bracket.
    suffix: &'a str,
}

/// One `[...]` with the text before it.
struct Bracket<'a> {
    prefix: &'a str,
    ranges: Vec<NumberRange>,
}

struct NumberRange {
    numbers: RangeInclusive<u64>,
    /// The digit count of the lower bound as written, to which each number is padded with zeros.
    width: usize,
    /// The count of numbers in this range and the earlier ones of its bracket.
    cumulative_count: u64,
}

impl<'a> HostPattern<'a> {
    /// Returns the pattern that stands for `name` alone, even if it contains brackets.
    pub fn from_name(name: &'a str) -> Self {
        Self { brackets: Vec::new(), suffix: name }
    }

    pub fn parse(text: &'a str) -> Result<Self, String> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(format!("a host range is longer than the limit of {MAX_PATTERN_BYTES} bytes"));
        }
        let (mut brackets, mut suffix) = (Vec::new(), text);
        while let Some((prefix, rest)) = suffix.split_once('[') {
            let (ranges, rest) = rest.split_once(']').ok_or_else(|| format!("`{text}` has no closing `]`"))?;
            brackets.push(Bracket { prefix, ranges: parse_ranges(ranges)? });
            suffix = rest;
        }
        Ok(Self { brackets, suffix })
    }

    /// Returns the number of names without expanding them. Saturates at `u64::MAX`.
    pub fn count_names(&self) -> u64 {
        self.brackets.iter().map(Bracket::count_numbers).fold(1, u64::saturating_mul)
    }

    /// Returns the names one at a time, in Slurm's order. [`count_names`](Self::count_names) must not saturate.
    pub fn expand(&self) -> impl Iterator<Item = String> {
        let name_count = self.count_names();
        (0..name_count).map(move |name_index| {
            // `name_index` is a mixed-radix number with one digit per bracket.
            let (mut name, mut stride) = (String::new(), name_count);
            for bracket in &self.brackets {
                stride /= bracket.count_numbers();
                bracket.append_to(&mut name, name_index / stride % bracket.count_numbers());
            }
            name + self.suffix
        })
    }
}

impl Bracket<'_> {
    fn count_numbers(&self) -> u64 {
        self.ranges.last().map_or(0, |range| range.cumulative_count)
    }

    /// Appends the prefix and the bracket's number with index `number_index`.
    fn append_to(&self, name: &mut String, number_index: u64) {
        let range = &self.ranges[self.ranges.partition_point(|range| range.cumulative_count <= number_index)];
        let number = range.numbers.end() - (range.cumulative_count - 1 - number_index);
        write!(name, "{}{number:0width$}", self.prefix, width = range.width).expect("a String accepts any text");
    }
}

/// Parses the content of a bracket.
fn parse_ranges(text: &str) -> Result<Vec<NumberRange>, String> {
    let (mut ranges, mut cumulative_count) = (Vec::new(), 0_u64);
    for item in text.split(',') {
        let numbers = crate::platform::radical::parse_range(item)?;
        let width = limits::check_name_length(item.split('-').next().unwrap_or_default().trim())?.len();
        cumulative_count = cumulative_count.saturating_add(numbers.end() - numbers.start()).saturating_add(1);
        ranges.push(NumberRange { numbers, width, cumulative_count });
    }
    Ok(ranges)
}
