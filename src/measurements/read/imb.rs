//! Preamble, titles and headers of the Intel MPI Benchmarks, as `src_c/IMB_output.c` of version 2021 prints them.
//!
//! ```text
//! # Benchmarking Bcast
//! # #processes = 4
//! # ( 28 additional processes waiting in MPI_Barrier)
//!        #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]
//!             1         1000         0.61         2.40         1.52
//! ```
//!
//! One job runs each benchmark on 2, 4, 8, ... of its ranks. The user's `nodes` and `ranks_per_node` describe the
//! whole job, so each table's placement is derived from them.

use std::num::NonZeroU32;

use itertools::Itertools;

use super::{
    benchmark::{BenchmarkColumns, BenchmarkTable},
    collector::Collector,
};
use crate::measurements::{Pattern, Setup};

/// What IMB prints after the size when it has no result for that size.
pub const FAILURE_PREFIXES: [&str; 3] = ["time-out", "out-of-mem", "int-overflow"];

/// Bounds the tables that are held in memory. A real job prints about 20 benchmarks on at most 20 rank counts.
pub const MAX_TABLES_PER_JOB: usize = 100_000;

/// The maximum bytes in flight, over all pairs, for which concurrent ping-pongs count as a single one. That much data
/// occupies a 100 Gb/s link for a third of its latency, so the pairs hardly delay each other.
const MAX_CONCURRENT_PING_PONG_BYTES: u64 = 4096;

/// What the preamble of one IMB run states. Without a preamble, a current version on host buffers is assumed.
#[derive(Default)]
pub struct ImbJob {
    /// Whether the size of `Reduce_scatter` is the whole vector. Since 2019 Update 1 it is one rank's block.
    has_total_size: bool,
    uses_device_buffers: bool,
    uses_derived_datatype: bool,
}

/// The ranks of the job that ran one table.
#[derive(Clone, Copy, Default)]
pub struct ImbRanks {
    /// The ranks of all concurrent groups together.
    active: u32,
    /// The ranks that waited in a barrier.
    idle: u32,
    /// The rank in `MPI_COMM_WORLD` of the communicator's rank 1, if the output lists it. `-map PxQ` makes it P.
    stride: Option<u32>,
    /// Whether the next comment starts the list of ranks.
    expects_rank_list: bool,
}

impl ImbRanks {
    /// Returns the size of `MPI_COMM_WORLD` as far as this table shows it.
    pub fn count_job_ranks(self) -> Option<u32> {
        (self.active > 0).then(|| self.active.saturating_add(self.idle))
    }
}

/// Returns the benchmark's name if `comment` is a title.
pub fn parse_title(comment: &str) -> Option<&str> {
    comment.strip_prefix("Benchmarking ").map(str::trim)
}

/// Returns whether `line` is a column header.
pub fn is_header(line: &str) -> bool {
    line.contains("#repetitions")
}

impl ImbJob {
    /// Returns the job that follows `comment`, if that is the first or the last line of a run.
    ///
    /// The first line has the form `Intel(R) MPI Benchmarks 2019 Update 6, MPI-1 part`, or for old versions
    /// `Intel (R) MPI Benchmark Suite V3.2.4, MPI-1 part`.
    pub fn parse_boundary(comment: &str) -> Option<Self> {
        if comment.starts_with("All processes entering MPI_Finalize") {
            return Some(Self::default());
        }
        let (version, suite) = comment.strip_prefix("Intel")?.split_once("MPI Benchmark")?.1.split_once(',')?;
        let major_version = parse_integers(version).next()?;
        Some(Self {
            has_total_size: major_version < 2019 || (major_version == 2019 && !version.contains("Update")),
            uses_device_buffers: suite.contains("(GPU)"),
            uses_derived_datatype: false,
        })
    }

    /// Reads the options that change the meaning of the tables from the command line that the preamble repeats.
    pub fn read_preamble_comment(&mut self, comment: &str) {
        for (option, value) in comment.split_whitespace().tuple_windows() {
            match option {
                "-mem_alloc_type" => self.uses_device_buffers = value != "cpu",
                "-contig_type" => self.uses_derived_datatype = value != "base",
                _ => {}
            }
        }
    }

    /// Creates the table of the benchmark `name`.
    pub fn create_table(&self, name: &str, title_line: usize, setup: Setup) -> BenchmarkTable {
        let pattern = match name.trim_start_matches("Multi-") {
            "PingPong" | "PingPongSpecificSource" | "PingPongAnySource" => Some(Pattern::PingPong),
            other => Pattern::parse(other).ok(),
        };
        let mut table = BenchmarkTable {
            has_total_size: self.has_total_size,
            uses_device_buffers: self.uses_device_buffers,
            imb_ranks: Some(ImbRanks::default()),
            ..BenchmarkTable::new(name, title_line, pattern, setup)
        };
        if name.starts_with("Multi-") && pattern != Some(Pattern::PingPong) {
            table.skip("several groups of ranks ran at once and shared the network; run IMB without -multi");
        }
        if self.uses_derived_datatype {
            table.skip("it uses a derived datatype (-contig_type)");
        }
        table
    }
}

/// Interprets a comment line or a header that follows the title of `table`.
pub fn read_comment(table: &mut BenchmarkTable, line: &str) -> Result<(), String> {
    let mut ranks = table.imb_ranks.unwrap_or_default();
    let numbers = parse_integers(line).take(3).collect_vec();
    let is_rank_list = std::mem::take(&mut ranks.expects_rank_list);
    if is_header(line) {
        read_header(table, line);
    } else if let Some((_, rest)) = line.split_once("#processes =") {
        table.setup.set_value("ranks", rest.split([';', '(']).next().unwrap_or_default().trim())?;
        ranks.active = table.setup.ranks.map_or(0, NonZeroU32::get);
        ranks.expects_rank_list = rest.contains("rank order");
    } else {
        match numbers[..] {
            [group_count, group_size] if line.contains("groups of") => {
                ranks.active = group_count.saturating_mul(group_size);
                table.setup.ranks = NonZeroU32::new(group_size);
            }
            [idle] if line.contains("waiting in MPI_Barrier") => ranks.idle = idle,
            // `# Group  0:     0    1`
            [0, 0, stride] if line.contains("Group") => ranks.stride = Some(stride),
            [0, stride, ..] if is_rank_list => ranks.stride = Some(stride),
            _ => {}
        }
    }
    table.imb_ranks = Some(ranks);
    Ok(())
}

/// Selects the columns of `table` by their names in `header`.
fn read_header(table: &mut BenchmarkTable, header: &str) {
    let find_column = |name| header.split_whitespace().position(|candidate| candidate == name);
    // A collective ends when its slowest rank does.
    let preferred_name = if table.pattern == Ok(Pattern::PingPong) { "t_avg[usec]" } else { "t_max[usec]" };
    match find_column(preferred_name).or(find_column("t[usec]")) {
        Some(value) => {
            let (size, validation) = (find_column("#bytes"), find_column("defects"));
            table.columns = Some(BenchmarkColumns { size, value, validation });
        }
        None => table.skip("its header has no column `t[usec]` or `t_max[usec]`"),
    }
}

/// Replaces the placement of the whole job in the setup of `table` by that of the table's own ranks.
pub fn apply_placement(table: &mut BenchmarkTable, job_ranks: u32, collector: &mut Collector) {
    let (Some(imb_ranks), Some(ranks), Ok(pattern)) = (table.imb_ranks, table.setup.ranks, table.pattern) else {
        return;
    };
    if pattern == Pattern::PingPong {
        // IMB-P2P pairs all ranks of its communicator: rank 0 with rank `ranks / 2`.
        place_pair(&mut table.setup, imb_ranks.stride.unwrap_or(ranks.get() / 2), job_ranks);
        skip_contended_rows(table, u64::from(imb_ranks.active / 2), collector);
        return;
    }
    if let Some(stride @ 2..) = imb_ranks.stride {
        // With `-map PxQ`, consecutive ranks of the communicator are P world ranks apart.
        match table.setup.compute_ranks_per_node(job_ranks) {
            Some(ranks_per_node) if ranks_per_node == 1 || ranks_per_node >= job_ranks => {}
            Some(ranks_per_node) if ranks_per_node == stride && !table.setup.cyclic => table.setup.cyclic = true,
            Some(_) => return table.skip("its -map order is neither block nor cyclic on the given nodes"),
            None => {
                table.setup.cyclic = true;
                let message = "assumed a cyclic mapping for the -map order; write `,nodes=N` after the file's name";
                collector.add_warning(table.title_line, message);
            }
        }
    }
    table.setup.restrict_to_first_ranks(ranks.get(), job_ranks.max(ranks.get()));
}

/// Sets the placement of a ping-pong between the world ranks 0 and `partner`, if that of the job is known.
fn place_pair(setup: &mut Setup, partner: u32, job_ranks: u32) {
    let Some(ranks_per_node) = setup.compute_ranks_per_node(job_ranks) else { return };
    let is_within_node = if setup.cyclic {
        partner.is_multiple_of(setup.nodes.map_or(job_ranks.div_ceil(ranks_per_node), NonZeroU32::get))
    } else {
        partner < ranks_per_node
    };
    let (nodes, ranks_per_node) = if is_within_node { (1, 2) } else { (2, 1) };
    [setup.ranks, setup.nodes, setup.ranks_per_node] = [2, nodes, ranks_per_node].map(NonZeroU32::new);
}

/// Removes the rows of a ping-pong in which `pair_count` concurrent pairs competed for bandwidth.
fn skip_contended_rows(table: &mut BenchmarkTable, pair_count: u64, collector: &mut Collector) {
    let max_size = if pair_count > 1 { MAX_CONCURRENT_PING_PONG_BYTES / pair_count } else { u64::MAX };
    for row in table.rows.extract_if(.., |row| row.size > max_size) {
        let reason = format!("{pair_count} pairs shared the bandwidth; run PingPong with a single pair");
        collector.skip_row(row.line, &reason);
    }
}

/// Returns the runs of decimal digits in `text` as numbers.
fn parse_integers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|character: char| !character.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}
