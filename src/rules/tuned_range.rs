//! The calls that rules were tuned for, as stated by `ranks`, `bytes` and `placement` under `tuned_for`.
//!
//! A table selects a valid algorithm for any call, but outside this range nothing is known about its speed. The MPI
//! runtime therefore leaves those calls to the MPI library.

use std::{fmt, str::FromStr};

use itertools::Itertools;

use super::{Interval, TunedPlacement};
use crate::{
    algorithms::{Call, Collective},
    units::{Bytes, parse_bytes},
};

/// Limit on `ranks * bytes` in a tuning of a collective that has one block per rank. It keeps a rank's buffer within
/// the memory per core of a typical node, and within the 32-bit counts of the MPI libraries.
pub const MAX_TUNED_TOTAL_BYTES: u64 = 1 << 30;

/// The text of the smallest tuned size. It is read as 1 byte, because a nonempty call has at least one element.
const ONE_ELEMENT: &str = "one element";

/// The rank counts, sizes and node occupancy that rules were tuned for. A field that is `None` sets no limit, so the
/// default contains every call.
///
/// It displays as one line without user-supplied text, which generated selectors embed and [`FromStr`] parses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TunedRange {
    /// Communicator sizes.
    pub ranks: Option<Interval>,
    /// Values of [`Call::bytes`]. Where it is set, [`MAX_TUNED_TOTAL_BYTES`] applies too.
    pub bytes: Option<Interval>,
    /// The placement, which determines the tuned values of [`Call::ranks_per_node`].
    pub placement: Option<TunedPlacement>,
}

/// The dimension in which a call lies outside a [`TunedRange`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum OutOfRange {
    /// The communicator is too large or too small.
    #[error("ranks outside the tuned range")]
    Ranks,
    /// The message is too large or too small.
    #[error("bytes outside the tuned range")]
    Bytes,
    /// The nodes hold more or fewer of the communicator's ranks than during tuning.
    #[error("ranks per node outside the tuned range")]
    RanksPerNode,
}

impl TunedRange {
    /// The range of a tuning, which starts at 2 ranks and one element.
    pub fn new(max_ranks: u32, max_bytes: u64, placement: TunedPlacement) -> Self {
        Self {
            ranks: Some(Interval::new(2..=u64::from(max_ranks))),
            bytes: Some(Interval::new(1..=max_bytes)),
            placement: Some(placement),
        }
    }

    /// Checks that `call` lies in the range. The result is the same on all ranks of the call: the size of an alltoallv,
    /// on which ranks do not agree, is not tested.
    pub fn check_call(&self, collective: Collective, call: &Call) -> Result<(), OutOfRange> {
        if self.ranks.is_some_and(|ranks| !ranks.contains(call.ranks.into())) {
            return Err(OutOfRange::Ranks);
        }
        if let Some(placement) = self.placement
            && !placement.get_ranks_per_node(call.ranks).contains(call.ranks_per_node.into())
        {
            return Err(OutOfRange::RanksPerNode);
        }
        if let Some(bytes) = self.bytes
            && collective.selects_by_bytes()
        {
            let total_bytes = call.bytes.saturating_mul(call.ranks.into());
            if !bytes.contains(call.bytes) || (collective.moves_blocks() && total_bytes > MAX_TUNED_TOTAL_BYTES) {
                return Err(OutOfRange::Bytes);
            }
        }
        Ok(())
    }
}

/// Formats the `ranks` field: `2 to 256`.
pub(super) fn format_rank_range(ranks: Interval) -> String {
    format!("{} to {}", ranks.min, ranks.max)
}

/// Formats the `bytes` field: `one element to 16 MiB`.
pub(super) fn format_byte_range(bytes: Interval) -> String {
    let min = if bytes.min == 1 { ONE_ELEMENT.to_owned() } else { Bytes(bytes.min).to_string() };
    format!("{min} to {}", Bytes(bytes.max))
}

/// Parses the `ranks` field. Returns `None` for free text.
pub(super) fn parse_rank_range(text: &str) -> Option<Interval> {
    parse_range(text, |count| count.parse::<u32>().ok().map(u64::from))
}

/// Parses the `bytes` field. Returns `None` for free text.
pub(super) fn parse_byte_range(text: &str) -> Option<Interval> {
    parse_range(text, |size| if size == ONE_ELEMENT { Some(1) } else { parse_bytes(size).ok() })
}

/// Parses `MIN to MAX` or `up to MAX`, optionally followed by a remark in parentheses.
fn parse_range(text: &str, parse_bound: impl Fn(&str) -> Option<u64>) -> Option<Interval> {
    let text = strip_remark(text);
    let (min, max) = text.split_once(" to ")?;
    let min = if min == "up" { 0 } else { parse_bound(min)? };
    Some(Interval { min, max: parse_bound(max)? }).filter(|range| !range.is_empty())
}

/// Returns the text before the first `(`, with normalised whitespace.
pub(super) fn strip_remark(text: &str) -> String {
    text.split_once('(').map_or(text, |(before, _)| before).split_whitespace().join(" ")
}

impl fmt::Display for TunedRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = [
            self.ranks.map(|ranks| format!("ranks: {}", format_rank_range(ranks))),
            self.bytes.map(|bytes| format!("bytes: {}", format_byte_range(bytes))),
            self.placement.map(|placement| format!("placement: {}", placement.format_with_notes(&[]))),
        ];
        formatter.pad(&fields.into_iter().flatten().join("; "))
    }
}

/// A field in the one-line form of a [`TunedRange`] cannot be parsed.
#[derive(Debug, thiserror::Error)]
#[error("cannot parse `{0}` in the tuned range; generate the selector again with `coll-tune emit`")]
pub struct InvalidTunedRange(String);

impl FromStr for TunedRange {
    type Err = InvalidTunedRange;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut range = Self::default();
        for field in text.split_terminator("; ") {
            let invalid = || InvalidTunedRange(field.to_owned());
            match field.split_once(": ") {
                Some(("ranks", value)) => range.ranks = Some(parse_rank_range(value).ok_or_else(invalid)?),
                Some(("bytes", value)) => range.bytes = Some(parse_byte_range(value).ok_or_else(invalid)?),
                Some(("placement", value)) => range.placement = Some(TunedPlacement::parse(value).ok_or_else(invalid)?),
                _ => return Err(invalid()),
            }
        }
        Ok(range)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_range(max_ranks: u32, max_bytes: u64) -> TunedRange {
        TunedRange::new(max_ranks, max_bytes, TunedPlacement::new(0..256, true))
    }

    #[test]
    fn bounds_are_inclusive() {
        let check = |ranks, bytes| build_range(8, 1024).check_call(Collective::Allreduce, &Call::new(ranks, bytes));
        assert_eq!([check(2, 4), check(8, 1024)], [Ok(()); 2]);
        assert_eq!([check(1, 4), check(9, 4)], [Err(OutOfRange::Ranks); 2]);
        assert_eq!([check(8, 0), check(8, 1025)], [Err(OutOfRange::Bytes); 2]);
    }

    #[test]
    fn total_bytes_are_limited_only_for_collectives_with_one_block_per_rank() {
        let check = |collective, bytes| build_range(256, 16 << 20).check_call(collective, &Call::new(256, bytes));
        assert_eq!(check(Collective::Alltoall, 4 << 20), Ok(()));
        assert_eq!(check(Collective::Alltoall, (4 << 20) + 1), Err(OutOfRange::Bytes));
        assert_eq!(check(Collective::Bcast, 16 << 20), Ok(()));
    }

    #[test]
    fn bytes_are_not_checked_for_barrier_and_alltoallv() {
        for collective in [Collective::Barrier, Collective::Alltoallv] {
            assert_eq!(build_range(8, 1024).check_call(collective, &Call::new(8, 0)), Ok(()));
        }
    }

    #[test]
    fn one_line_form_round_trips() {
        let range = build_range(8, 1536);
        assert_eq!(range.to_string(), "ranks: 2 to 8; bytes: one element to 1536 B; placement: 256 ranks on 256 nodes");
        for range in [range, TunedRange { ranks: None, ..range }, TunedRange::default()] {
            assert_eq!(range.to_string().parse::<TunedRange>().unwrap(), range);
        }
        assert!("ranks: many".parse::<TunedRange>().is_err());
    }

    #[test]
    fn edited_ranges_are_parsed_and_free_text_is_not() {
        assert_eq!(parse_rank_range("4  to 64 (checked in May)"), Some(Interval::new(4..=64)));
        assert_eq!(parse_byte_range("up to 1MiB"), Some(Interval::new(..=1 << 20)));
        for text in ["", "all", "64 to 4", "2 to the whole machine"] {
            assert_eq!(parse_rank_range(text), None, "{text}");
        }
    }
}
