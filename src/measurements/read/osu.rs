//! Titles and headers of the OSU Micro-Benchmarks, as `c/util/osu_util_mpi.c` of version 7.4 prints them.
//!
//! ```text
//! # OSU MPI Broadcast Latency Test v7.4
//! # Datatype: MPI_CHAR.
//! # Size       Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations
//! 1                       1.52              0.61              2.40        1000
//! ```

use std::num::NonZeroU32;

use itertools::Itertools;

use super::{
    benchmark::{BenchmarkColumns, BenchmarkTable},
    strip_comment_marker,
};
use crate::measurements::{Pattern, STREAM_WINDOW, Setup};

/// The title of `osu_mbw_mr`, after the API.
const MULTI_PAIR_OPERATION: &str = "Multiple Bandwidth / Message Rate";
/// Bounds the cost of simulating a multi-pair stream. It is above the core count of any node.
const MAX_PAIRS_PER_NODE: u32 = 1024;

/// The warning for times with [`Setup::is_rooted_mean`].
pub const ROOTED_MEAN_WARNING: &str = "these times of a rooted collective are means over ranks, which favour the \
    algorithms whose ranks return early, and `calibrate` skips them";

/// Returns the benchmark's name if `comment` is a title: `MPI Allreduce Latency` for
/// `OSU MPI Allreduce Latency Test v5.8`.
pub fn parse_title(comment: &str) -> Option<&str> {
    Some(comment.strip_prefix("OSU ")?.split_once(" Test")?.0)
}

/// Returns whether `line` is a column header. That of a barrier has no size.
pub fn is_header(line: &str) -> bool {
    strip_comment_marker(line).is_some_and(|comment| {
        comment.starts_with("Avg Latency") || (comment.starts_with("Size") && comment.contains(['(', '/']))
    })
}

/// Creates the table of the benchmark `name`.
///
/// The first word of the name is the API: `MPI`, `MPI-CUDA` and the like for GPU buffers, `MPI_Put` and the like for
/// one-sided operations, or another library. Non-blocking, persistent, neighbourhood, bidirectional and multi-pair
/// latency variants have additional words, so they match no pattern.
pub fn create_table(name: &str, title_line: usize, setup: Setup) -> BenchmarkTable {
    let (api, operation) = name.split_once(' ').unwrap_or((name, ""));
    let uses_device_buffers = api.starts_with("MPI-");
    let pattern = match operation {
        _ if api != "MPI" && !uses_device_buffers => None,
        "Latency" => Some(Pattern::PingPong),
        "Bandwidth" | MULTI_PAIR_OPERATION => Some(Pattern::Stream),
        _ => operation.strip_suffix(" Latency").and_then(|collective| Pattern::parse(collective).ok()),
    };
    let table = BenchmarkTable::new(&format!("OSU {name}"), title_line, pattern, setup);
    BenchmarkTable { uses_device_buffers, has_total_size: true, ..table }
}

/// Interprets a comment line that follows the title of `table`.
pub fn read_comment(table: &mut BenchmarkTable, line: &str) {
    if line.contains("Send Buffer on") {
        table.uses_device_buffers = line.matches("HOST").count() < 2;
    } else if let Some((_, parameters)) = line.split_once("[ pairs:") {
        if let Err(reason) = read_pairs(table, parameters) {
            table.skip(reason);
        }
    } else if let (Ok(pattern), true) = (table.pattern, is_header(line)) {
        read_header(table, pattern, line);
    }
}

/// Sets the placement of `osu_mbw_mr` from the rest of the line `# [ pairs: 4 ] [ window size: 64 ]`, or returns the
/// reason to skip the table. Rank `i` sends to rank `i + pairs`. Two nodes are assumed unless a key states otherwise.
fn read_pairs(table: &mut BenchmarkTable, parameters: &str) -> Result<(), &'static str> {
    let mut numbers = parameters.split([' ', ']']).filter_map(|word| word.parse::<u32>().ok());
    let (Some(pair_count @ 1..), Some(STREAM_WINDOW)) = (numbers.next(), numbers.next()) else {
        return Err("its window size is not the default of 64 messages");
    };
    let (setup, active_ranks) = (&mut table.setup, pair_count.saturating_mul(2));
    let job_ranks = setup.ranks.map_or(active_ranks, NonZeroU32::get);
    let ranks_per_node = setup.compute_ranks_per_node(job_ranks).unwrap_or(pair_count);
    let is_within_node = ranks_per_node >= active_ranks;
    if !is_within_node && ((setup.cyclic && ranks_per_node > 1) || !pair_count.is_multiple_of(ranks_per_node)) {
        return Err("its senders and receivers are neither on one node nor on separate nodes in block order");
    }
    let pairs_per_node = pair_count.min(ranks_per_node);
    if pairs_per_node > MAX_PAIRS_PER_NODE {
        return Err("it has more than 1024 pairs per node; write `,nodes=N` after the file's name");
    }
    let node_count = if is_within_node { 1 } else { 2 };
    [setup.ranks, setup.nodes, setup.ranks_per_node, setup.pair_count] =
        [2 * pairs_per_node, node_count, 2 * pairs_per_node / node_count, pairs_per_node].map(NonZeroU32::new);
    table.sending_node_count = pair_count / pairs_per_node;
    Ok(())
}

/// Selects the columns of `table` by their names in `header`.
fn read_header(table: &mut BenchmarkTable, pattern: Pattern, header: &str) {
    if header.contains("Transmit Size") {
        return table.skip("it uses a derived datatype, so its sizes are not the bytes that were sent");
    }
    if table.name.ends_with(MULTI_PAIR_OPERATION) && table.setup.pair_count.is_none() {
        return table.skip("no line `# [ pairs: N ] [ window size: 64 ]` precedes its header");
    }
    // Column names contain spaces. Each has exactly one word that is a unit or one of these three.
    let is_last_word = |word: &&str| {
        word.ends_with(')') || word.ends_with("/s") || ["Size", "Iterations", "Validation"].contains(word)
    };
    let words = header.trim_start_matches('#').split_whitespace().collect_vec();
    let names = words.split_inclusive(is_last_word).map(<[&str]>::concat).collect_vec();
    let find_column = |name: &str| names.iter().position(|candidate| candidate == name);

    // A collective ends when its slowest rank does. OSU prints that time only with `-f`.
    let max_column = find_column("MaxLatency(us)").filter(|_| !pattern.is_point_to_point());
    let value_column = match pattern {
        Pattern::Stream => find_column("Bandwidth(MB/s)").or(find_column("MB/s")),
        _ => max_column.or(find_column("AvgLatency(us)")).or(find_column("Latency(us)")),
    };
    let Some(value) = value_column else {
        return table.skip("its header has no column of latencies in us or of bandwidths in MB/s");
    };
    table.setup.is_rooted_mean =
        max_column.is_none() && matches!(pattern, Pattern::Collective(collective) if collective.has_root());
    table.columns = Some(BenchmarkColumns { size: find_column("Size"), value, validation: find_column("Validation") });
}
