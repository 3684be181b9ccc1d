//! Accumulates the times and warnings of one file, and applies the checks that all formats share.

use std::{collections::HashMap, ops::RangeInclusive};

use itertools::Itertools;

use super::{MAX_TIMINGS, Measurements};
use crate::{
    algorithms::Collective,
    measurements::{Pattern, Timing},
};

/// No MPI call takes a time outside this range, so such a value is not a time or has another unit.
const VALID_SECONDS: RangeInclusive<f64> = 1e-12..=1e6;
/// The maximum message size, 1 TiB, which is above the memory of most nodes.
const MAX_BYTES: u64 = 1 << 40;
/// The maximum length of an algorithm name or a run label. Each time holds a copy of both.
const MAX_LABEL_BYTES: usize = 255;
/// The maximum number of distinct warnings for one file. Further ones are only counted.
const MAX_WARNINGS: usize = 100;

/// The lines to which one warning applies.
struct Occurrences {
    first_line: usize,
    count: usize,
}

#[derive(Default)]
pub struct Collector {
    timings: Vec<Timing>,
    warnings: HashMap<String, Occurrences>,
    suppressed_warning_count: usize,
}

impl Collector {
    /// Records a warning about `line`. Equal messages are reported once, with their first line and their count.
    pub fn add_warning(&mut self, line: usize, message: impl Into<String>) {
        let message = message.into();
        if self.warnings.len() >= MAX_WARNINGS && !self.warnings.contains_key(&message) {
            self.suppressed_warning_count += 1;
        } else {
            self.warnings.entry(message).or_insert(Occurrences { first_line: line, count: 0 }).count += 1;
        }
    }

    /// Records that the row on `line` is not used.
    pub fn skip_row(&mut self, line: usize, reason: &str) {
        self.add_warning(line, format!("skipped the row: {reason}"));
    }

    /// Fails if `additional_count` further times would exceed [`MAX_TIMINGS`].
    pub fn ensure_capacity(&self, additional_count: usize) -> Result<(), String> {
        if self.timings.len() + additional_count > MAX_TIMINGS {
            return Err(format!(
                "the file exceeds the limit of {MAX_TIMINGS} times; replace repetitions by their median"
            ));
        }
        Ok(())
    }

    /// Adds the time on `line`, or skips it if it measures no communication. Fails if a value is out of range.
    pub fn add_timing(&mut self, line: usize, timing: Timing) -> Result<(), String> {
        let Timing { pattern, bytes, seconds, ref setup } = timing;
        if !VALID_SECONDS.contains(&seconds) {
            return Err(format!("time {seconds} s is outside the range 1e-12 to 1e6 s; check the column's unit"));
        }
        if bytes > MAX_BYTES {
            return Err(format!("size {bytes} B exceeds the limit of 1 TiB"));
        }
        if setup.algorithm.len().max(setup.run.len()) > MAX_LABEL_BYTES {
            return Err(format!("`algorithm` or `run` exceeds the limit of {MAX_LABEL_BYTES} bytes"));
        }
        self.ensure_capacity(1)?;
        if let (Some(ranks), Some(nodes), Some(ranks_per_node)) = (setup.ranks, setup.nodes, setup.ranks_per_node)
            && ranks > nodes.saturating_mul(ranks_per_node)
        {
            return Err(format!("ranks={ranks} exceeds nodes={nodes} times ranks_per_node={ranks_per_node}"));
        }
        let has_payload = bytes > 0 || matches!(pattern, Pattern::PingPong | Pattern::Collective(Collective::Barrier));
        if setup.ranks.is_some_and(|ranks| ranks.get() == 1) {
            self.skip_row(line, "a run on 1 rank sends no message");
        } else if !has_payload {
            self.skip_row(line, "a call with 0 bytes per rank transfers no data");
        } else {
            self.timings.push(timing);
        }
        Ok(())
    }

    /// Returns the times, and the warnings in the order of their first lines.
    pub fn into_measurements(self, file_name: &str) -> Measurements {
        let mut warnings = Vec::new();
        let sorted = self.warnings.iter().sorted_by_key(|&(message, occurrences)| (occurrences.first_line, message));
        for (message, Occurrences { first_line, count }) in sorted {
            let others = if *count > 1 { format!(" (and {} more like it)", count - 1) } else { String::new() };
            warnings.push(format!("{file_name}:{first_line}: {message}{others}"));
        }
        if self.suppressed_warning_count > 0 {
            warnings.push(format!("{file_name}: {} more warnings are not shown", self.suppressed_warning_count));
        }
        Measurements { timings: self.timings, warnings }
    }
}
