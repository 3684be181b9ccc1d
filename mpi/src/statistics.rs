//! The report that `COLL_TUNE_STATS` enables.

use std::{
    collections::BTreeMap,
    fmt::Write,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use coll_tune::{algorithms::Collective, units::Seconds};

use crate::{
    ffi::{Comm, MpiError},
    log::log_message,
    policy::Decision,
};

/// The number of calls of one kind on one rank, and the time spent in them.
#[derive(Clone, Copy, Default)]
struct Totals {
    call_count: u64,
    time: Duration,
}

/// The text that identifies a row of the report. `reason` is empty unless `algorithm` is `library`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowKey<'a> {
    collective: &'a str,
    algorithm: &'a str,
    reason: &'a str,
}

/// This rank's calls, grouped by collective and by decision.
#[derive(Default)]
pub struct Statistics(Mutex<BTreeMap<(Collective, Decision), Totals>>);

impl Statistics {
    pub fn record(&self, collective: Collective, decision: Decision, time: Duration) {
        let mut totals_by_key = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let totals = totals_by_key.entry((collective, decision)).or_default();
        totals.call_count += 1;
        totals.time += time;
    }

    /// Prints the report on rank 0. Collective, because an algorithm may have run only on other ranks.
    pub fn print_report(&self, world: Comm) -> Result<(), MpiError> {
        let records = world.gather_padded(self.serialize_records().into_bytes(), b'\n')?;
        if world.rank() == 0 {
            log_message(format_report(&String::from_utf8_lossy(&records)));
        }
        Ok(())
    }

    /// Returns one tab-separated line per row: collective, algorithm, reason, calls and nanoseconds.
    fn serialize_records(&self) -> String {
        let mut records = String::new();
        for ((collective, decision), totals) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            let (algorithm, reason) = match decision {
                Ok(choice) => (choice.to_string(), String::new()),
                Err(reason) => ("library".to_owned(), reason.to_string()),
            };
            let _ = writeln!(
                records,
                "{collective}\t{algorithm}\t{reason}\t{}\t{}",
                totals.call_count,
                totals.time.as_nanos()
            );
        }
        records
    }
}

/// Parses a line of [`Statistics::serialize_records`]. Returns `None` for the empty lines that pad each rank's block.
fn parse_record(line: &str) -> Option<(RowKey<'_>, Totals)> {
    let mut fields = line.split('\t');
    let key = RowKey { collective: fields.next()?, algorithm: fields.next()?, reason: fields.next()? };
    let call_count = fields.next()?.parse().ok()?;
    Some((key, Totals { call_count, time: Duration::from_nanos(fields.next()?.parse().ok()?) }))
}

/// Formats the records of all ranks as a table. Each row shows the rank that spent the most time in it.
fn format_report(records: &str) -> String {
    let mut rows = BTreeMap::<RowKey, Totals>::new();
    for (key, totals) in records.lines().filter_map(parse_record) {
        let row = rows.entry(key).or_default();
        if totals.time >= row.time {
            *row = totals;
        }
    }
    let width = rows.keys().map(|key| key.algorithm.len()).fold("algorithm".len(), usize::max);
    let format_line = |[collective, algorithm, calls, time, time_per_call, reason]: [&str; 6]| {
        let line =
            format!("\n  {collective:14}  {algorithm:width$}  {calls:>10}  {time:>9}  {time_per_call:>9}  {reason}");
        line.trim_end().to_owned()
    };
    let mut report = "collectives, each on the rank that spent longest in it".to_owned();
    report += &format_line(["collective", "algorithm", "calls", "time", "per call", "reason for library"]);
    for (key, Totals { call_count, time }) in rows {
        let seconds = time.as_secs_f64();
        let [time, time_per_call] = [seconds, seconds / call_count as f64].map(|seconds| Seconds(seconds).to_string());
        report +=
            &format_line([key.collective, key.algorithm, &call_count.to_string(), &time, &time_per_call, key.reason]);
    }
    report
}
