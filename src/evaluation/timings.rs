//! Evaluated trials as a polars data frame, for the cache files and for `--out timings.csv`.

use std::io::Write;

use itertools::izip;
use polars::prelude::{Column, CsvWriter, DataFrame, NamedFrom, ParquetWriter, PolarsResult, SerWriter, Series};

use super::Trial;
use crate::simulator::{Outcome, Status};

/// The values of the `status` column.
const STATUS_FINISHED: &str = "ok";
const STATUS_TIME_LIMIT_EXCEEDED: &str = "slower";
const STATUS_COST_LIMIT_EXCEEDED: &str = "too_costly";

/// A trial and its outcome.
#[derive(Clone, Copy, Debug)]
pub struct TrialRecord {
    /// What was evaluated.
    pub trial: Trial,
    /// Its status, time and cost.
    pub outcome: Outcome,
}

/// A log of evaluated trials. The order of a tuning run's log does not depend on the thread count.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    records: Vec<TrialRecord>,
}

impl Timings {
    /// Returns the records in the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = TrialRecord> + '_ {
        self.records.iter().copied()
    }

    /// Appends one record.
    pub fn push(&mut self, record: TrialRecord) {
        self.records.push(record);
    }

    /// Appends all records of `other`.
    pub fn append(&mut self, other: Self) {
        self.records.extend(other.records);
    }

    /// Returns one row for each trial. Where `status` is `slower`, the run was stopped and `seconds` is a lower bound.
    pub fn to_frame(&self) -> PolarsResult<DataFrame> {
        DataFrame::new_infer_height(vec![
            self.build_column("collective", |record| record.trial.choice.collective().name()),
            self.build_column("algorithm", |record| record.trial.choice.to_string()),
            self.build_column("ranks", |record| record.trial.call.ranks),
            self.build_column("bytes", |record| record.trial.call.bytes),
            self.build_column("seconds", |record| match record.outcome.status {
                Status::Finished(seconds) | Status::TimeLimitExceeded(seconds) => Some(seconds),
                Status::CostLimitExceeded => None,
            }),
            self.build_column("status", |record| match record.outcome.status {
                Status::Finished(_) => STATUS_FINISHED,
                Status::TimeLimitExceeded(_) => STATUS_TIME_LIMIT_EXCEEDED,
                Status::CostLimitExceeded => STATUS_COST_LIMIT_EXCEEDED,
            }),
            self.build_column("ranks_per_node", |record| record.trial.call.ranks_per_node),
            self.build_column("commutative", |record| record.trial.call.commutative),
            self.build_column("stress", |record| record.trial.stress.map(|stress| stress.to_string())),
            self.build_column("messages", |record| record.outcome.message_count),
            self.build_column("effort", |record| record.outcome.effort),
        ])
    }

    /// Writes [`frame`](Self::to_frame) as CSV with a header row.
    pub fn write_csv(&self, writer: impl Write) -> PolarsResult<()> {
        CsvWriter::new(writer).finish(&mut self.to_frame()?)
    }

    /// Writes [`frame`](Self::to_frame) as Parquet.
    pub fn write_parquet(&self, writer: impl Write) -> PolarsResult<()> {
        ParquetWriter::new(writer).finish(&mut self.to_frame()?).map(drop)
    }

    fn build_column<T>(&self, name: &str, get_value: impl Fn(TrialRecord) -> T) -> Column
    where
        Series: NamedFrom<Vec<T>, [T]>,
    {
        Series::new(name.into(), Vec::from_iter(self.iter().map(get_value))).into()
    }
}

/// Reads the outcomes back from a frame that [`Timings`] built.
pub fn read_outcomes(frame: &DataFrame) -> PolarsResult<Vec<Outcome>> {
    let rows = izip!(
        frame.column("status")?.str()?.iter(),
        frame.column("seconds")?.f64()?.iter(),
        frame.column("messages")?.u64()?.into_no_null_iter(),
        frame.column("effort")?.u64()?.into_no_null_iter(),
    );
    let mut outcomes = Vec::with_capacity(frame.height());
    for (status, seconds, messages, effort) in rows {
        let end = match (status, seconds) {
            (Some(STATUS_FINISHED), Some(seconds)) => Status::Finished(seconds),
            (Some(STATUS_TIME_LIMIT_EXCEEDED), Some(seconds)) => Status::TimeLimitExceeded(seconds),
            _ => Status::CostLimitExceeded,
        };
        outcomes.push(Outcome { status: end, message_count: messages, effort });
    }
    Ok(outcomes)
}
