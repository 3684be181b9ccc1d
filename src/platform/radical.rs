//! The `radical` attribute of a cluster: the numbers in its host names, such as `0-3,7,10-11`.

use std::ops::RangeInclusive;

use super::limits;

/// A list of ranges of host numbers.
pub struct Radical(Vec<RangeInclusive<u64>>);

impl Radical {
    pub fn parse(text: &str) -> Result<Self, String> {
        // Each range has at least one host, so the caller's host limit rejects a list that is truncated here.
        text.split(',').take(limits::MAX_HOSTS as usize + 1).map(parse_range).collect::<Result<_, _>>().map(Self)
    }

    /// Returns the number of hosts. Saturates at `u64::MAX`.
    pub fn count_hosts(&self) -> u64 {
        self.0.iter().map(|range| (range.end() - range.start()).saturating_add(1)).fold(0, u64::saturating_add)
    }

    pub fn into_numbers(self) -> impl Iterator<Item = u64> {
        self.0.into_iter().flatten()
    }
}

/// Parses `N` or `FIRST-LAST`.
pub fn parse_range(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        (Ok(first), Ok(last)) => Err(format!("the range `{text}` is descending; write `{last}-{first}`")),
        _ => Err(format!("expected a number or a range such as `0-15`, found `{text}`")),
    }
}
