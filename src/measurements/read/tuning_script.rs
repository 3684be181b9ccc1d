//! The `detail.out` table of Open MPI's tuning scripts, `open-mpi/ompi-collectives-tuning`.
//!
//! ```text
//! #Nnodes    Message_size basic_linear   binomial       tuned
//! 2          1            64.33(0.94)    107.24(0.83)   107.78(0.61)
//! ```
//!
//! Despite its name, the first column is the number of ranks. Each further column is an algorithm, by Open MPI's name
//! or number. A field is OSU's mean time in microseconds, with the standard deviation over runs in parentheses.

use std::{num::NonZeroU32, path::Path};

use itertools::Itertools;

use super::{ParseError, collector::Collector, osu::ROOTED_MEAN_WARNING};
use crate::{
    algorithms::Collective,
    measurements::{Pattern, Setup, TimeUnit, Timing},
};

/// The field of an algorithm that cannot run on the row's rank count is `No data`. It is joined to one word.
const MISSING_TIME: &str = "No_data";

/// Returns whether `text` starts with the header of `detail.out` or `best.out`.
pub fn is_table(text: &str) -> bool {
    let mut words = text.split_whitespace();
    matches!((words.next(), words.next()), (Some("#Nnodes" | "#Nranks"), Some("Message_size")))
}

/// Passes the times in `text` to `collector`.
pub fn read_table(text: &str, file_name: &str, setup: &Setup, collector: &mut Collector) -> Result<(), ParseError> {
    let mut lines = (1..).zip(text.split_inclusive('\n')).filter(|(_, line)| !line.trim().is_empty());
    let (header_line, header) = lines.next().expect("`is_table` found the header");
    let add_header_location = |cause| ParseError { line: header_line, cause };
    let algorithms = parse_header(header).map_err(add_header_location)?;
    let collective = find_collective(file_name, setup).map_err(add_header_location)?;
    if collective.has_root() {
        collector.add_warning(header_line, ROOTED_MEAN_WARNING);
    }
    let row_rank_counts = text.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok());
    let mut table = DetailTable {
        algorithms,
        collective,
        setup: Setup { is_rooted_mean: collective.has_root(), ..setup.clone() },
        job_ranks: row_rank_counts.max().unwrap_or(1),
    };
    for (line, row) in lines {
        let result = if is_table(row) {
            parse_header(row).map(|algorithms| table.algorithms = algorithms)
        } else {
            table.read_row(line, row, collector)
        };
        result.map_err(|cause| ParseError { line, cause })?;
    }
    Ok(())
}

/// Returns the algorithm of each time column. `tuned` is the library's own selection, whose name is empty.
fn parse_header(header: &str) -> Result<Vec<&str>, String> {
    if header.contains("Best_Algorithm") {
        return Err("this is the `best.out` of Open MPI's tuning scripts, which lists only the fastest algorithm; \
                    use the `detail.out` in the same directory"
            .into());
    }
    Ok(header.split_whitespace().skip(2).map(|name| if name == "tuned" { "" } else { name }).collect())
}

/// Returns the collective in `setup`, or else the one in the scripts' path `output/<collective>/detail.out`.
fn find_collective(file_name: &str, setup: &Setup) -> Result<Collective, String> {
    let parse_directory_name = || Pattern::parse(Path::new(file_name).parent()?.file_name()?.to_str()?).ok();
    match setup.pattern.or_else(parse_directory_name) {
        Some(Pattern::Collective(collective)) => Ok(collective),
        _ => Err("this table of Open MPI's tuning scripts does not name its collective; \
                  write `,collective=NAME` after the file's name"
            .into()),
    }
}

struct DetailTable<'a> {
    algorithms: Vec<&'a str>,
    collective: Collective,
    setup: Setup,
    /// The largest rank count. The scripts launch all rank counts in one allocation, filling its nodes in order.
    job_ranks: u32,
}

impl DetailTable<'_> {
    fn read_row(&self, line: usize, row: &str, collector: &mut Collector) -> Result<(), String> {
        let normalized_row = row.replace("No data", MISSING_TIME);
        let fields = normalized_row.split_whitespace().collect_vec();
        if row.trim_start().starts_with('#') {
            return Ok(());
        }
        let time_count = fields.len().saturating_sub(2);
        // Current versions of the scripts repeat the library's own selection in a last column without a header.
        if time_count > self.algorithms.len() + 1 {
            return Err(format!("the row has {time_count} times, but the header has {}", self.algorithms.len()));
        }
        let is_last_field_complete =
            row.ends_with(['\n', ')']) || row.rsplit_once('.').is_some_and(|(_, decimals)| decimals.len() == 2);
        if time_count < self.algorithms.len().max(1) || !is_last_field_complete {
            collector.skip_row(line, "it is truncated");
            return Ok(());
        }
        let mut setup = self.setup.clone();
        setup.set_value("ranks", fields[0])?;
        let ranks = setup.ranks.map_or(1, NonZeroU32::get);
        setup.restrict_to_first_ranks(ranks, self.job_ranks);
        let size: u64 = fields[1].parse().map_err(|_| format!("size `{}` is not a non-negative integer", fields[1]))?;
        // OSU states the whole vector of a reduce_scatter.
        let bytes = if self.collective == Collective::ReduceScatter { size / u64::from(ranks) } else { size };

        for (&algorithm, &field) in self.algorithms.iter().zip(&fields[2..]) {
            if field == MISSING_TIME {
                continue;
            }
            let mean = field.split_once('(').map_or(field, |(mean, _)| mean);
            let microseconds = mean.parse().map_err(|_| format!("time `{field}` is not a number"))?;
            if microseconds == 0.0 {
                collector.add_warning(line, "skipped a time of 0.00");
                continue;
            }
            let timing = Timing {
                pattern: Pattern::Collective(self.collective),
                bytes,
                seconds: TimeUnit::MICROSECOND.convert_to_seconds(microseconds),
                setup: Setup { algorithm: algorithm.to_owned(), ..setup.clone() },
            };
            collector.add_timing(line, timing)?;
        }
        Ok(())
    }
}
