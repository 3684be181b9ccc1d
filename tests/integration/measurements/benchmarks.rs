//! The readers of OSU, IMB and Open MPI's tuning scripts.

use coll_tune::{
    algorithms::Collective,
    measurements::{MAX_TIMINGS, Measurements, Pattern, Setup, Source},
};
use itertools::Itertools;

use super::{
    assert_rejected, assert_warning, list_timings, parse_measurements, read_fault_input, try_parse_measurements,
};
use crate::support::external_data_path;

const OSU_LATENCY: &str = "# OSU MPI Latency Test v7.3\n# Size          Latency (us)\n1  2.00\n1024  12.40\n";
const IMB_COLLECTIVE_HEADER: &str = "#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]";

fn list_sizes(measurements: &Measurements) -> Vec<u64> {
    measurements.timings.iter().map(|timing| timing.bytes).collect()
}

/// Returns the distinct combinations of ranks, ranks per node and cyclic mapping among the cells.
fn list_placements(measurements: &Measurements) -> Vec<(u32, Option<u32>, bool)> {
    let cells = measurements.group_into_cells();
    cells.iter().map(|cell| (cell.key.ranks, cell.key.ranks_per_node, cell.key.cyclic)).dedup().collect()
}

/// Returns an IMB table with one row. `rank_lines` follow its title.
fn format_imb_table(name: &str, rank_lines: &str) -> String {
    format!("# Benchmarking {name}\n{rank_lines}\n{IMB_COLLECTIVE_HEADER}\n1024 1000 1.00 3.00 2.00\n")
}

#[test]
fn osu_tables_are_read_among_other_output_and_rank_labels() {
    let text = "module loaded\n# OSU MPI Latency Test v7.3\n# Size  Latency (us)\n# Datatype: MPI_CHAR.\n0  1.00\n8  1.25\n\
        2 total processes killed\n{\"timestamp\": 1}\n\
        0: # OSU MPI Bandwidth Test v5.8\n0: # Size  Bandwidth (MB/s)\n0: 1000  500.00\n\
        # coll-tune: ranks=4 algorithm=2\n[0] # OSU MPI Reduce_scatter Latency Test v5.8\n\
        [0] # Size  Avg Latency(us)  Min Latency(us)  Max Latency(us)  Iterations\n[0] 64  5.00  4.00  7.00  1000\n\
        [1,0]<stdout>:# OSU MPI Barrier Latency Test v5.8\n[1,0]<stdout>:# Avg Latency(us)\n[1,0]<stdout>:   3.50\n";
    let expected = [
        (Pattern::PingPong, 0, 0, 1000),
        (Pattern::PingPong, 0, 8, 1250),
        (Pattern::Stream, 0, 1000, 2000),
        (Pattern::Collective(Collective::ReduceScatter), 4, 16, 7000),
        (Pattern::Collective(Collective::Barrier), 4, 0, 3500),
    ];
    let measurements = parse_measurements(text, "");
    assert_eq!(list_timings(&measurements), expected);
    assert_eq!(measurements.timings[3].setup.algorithm, "2");
    assert_eq!(measurements.warnings, [""; 0]);
}

#[test]
fn osu_put_table_is_skipped_with_warning() {
    let measurements = parse_measurements(&read_fault_input("osu-with-put.txt"), "");
    assert_eq!(list_timings(&measurements).iter().map(|timing| timing.3).collect_vec(), [2000, 2400, 12000, 95000]);
    assert_warning(&measurements.warnings, "times:7: skipped the table `OSU MPI_Put Latency`");
}

#[test]
fn osu_variants_without_model_are_skipped_by_name() {
    for name in [
        "MPI_Get Bandwidth",
        "MPI_Put-CUDA Latency",
        "MPI Bi-Directional Bandwidth",
        "MPI Multi Latency",
        "MPI Multi-threaded Latency",
        "MPI Latency Persistent",
        "MPI Allreduce Persistent Latency",
        "MPI Non-blocking Allreduce Latency",
        "MPI Neighborhood Allgather Latency",
        "MPI Reduce_scatter_block Latency",
        "MPI-CUDA Latency",
        "MPI-ROCM Allreduce Latency",
        "NCCL-CUDA Allreduce Latency",
        "OpenSHMEM Broadcast Latency",
        "UPC Reduce Latency",
    ] {
        let text = format!("{OSU_LATENCY}# OSU {name} Test v7.4\n# Size  Avg Latency(us)\n4096  99.00\n");
        let measurements = parse_measurements(&text, "ranks=2");
        assert_eq!(list_sizes(&measurements), [1, 1024], "{name}");
        assert_warning(&measurements.warnings, &format!("skipped the table `OSU {name}`"));
    }
}

#[test]
fn osu_gpu_build_is_read_only_with_host_buffers() {
    let format_output = |receive_buffer| {
        format!(
            "# OSU MPI-CUDA Latency Test v5.8\n# Send Buffer on HOST (H) and Receive Buffer on {receive_buffer}\n\
             # Size  Latency (us)\n8  1.50\n"
        )
    };
    assert_eq!(list_sizes(&parse_measurements(&format_output("HOST (H)"), "")), [8]);
    assert_rejected(&format_output("DEVICE (D)"), "", "GPU memory");
}

#[test]
fn osu_validation_and_percentile_columns_are_interpreted() {
    let text = "# OSU MPI Allreduce Latency Test v7.4\n# Datatype: MPI_INT.\n\
        # Size  Avg Latency(us)  Min Latency(us)  Max Latency(us)  Iterations  Validation  P50 Tail Lat(us)\n\
        4  2.00  1.00  3.00  1000  Pass  2.10\n8  2.00  1.00  3.00  1000  Fail  2.10\n";
    let measurements = parse_measurements(text, "ranks=4");
    assert_eq!(list_timings(&measurements), [(Pattern::Collective(Collective::Allreduce), 4, 4, 3000)]);
    assert_warning(&measurements.warnings, "times:5: skipped the row: it did not pass");
    let derived_datatype = "# OSU MPI Latency Test v7.4\n# Size  Avg Latency(us)  Transmit Size\n8  1.50  4\n";
    assert_rejected(derived_datatype, "", "derived datatype");
}

#[test]
fn truncated_row_is_skipped_with_warning() {
    let measurements = parse_measurements(&read_fault_input("osu-cut-off.txt"), "");
    assert_eq!(list_sizes(&measurements), [1, 1024, 65536, 1_048_576]);
    assert_warning(&measurements.warnings, "times:7: skipped the row: it is truncated");

    let last_row = "4096   123.45";
    for length in 1..last_row.len() {
        let measurements = parse_measurements(&format!("{OSU_LATENCY}{}", &last_row[..length]), "");
        assert_eq!(list_sizes(&measurements), [1, 1024], "{}", &last_row[..length]);
        assert_warning(&measurements.warnings, "truncated");
    }
    assert_eq!(list_sizes(&parse_measurements(&format!("{OSU_LATENCY}{last_row}"), "")), [1, 1024, 4096]);
}

#[test]
fn truncated_row_is_skipped_when_other_output_follows() {
    for continuation in ["\n", "slurmstepd: error: CANCELLED\n"] {
        let measurements = parse_measurements(&format!("{OSU_LATENCY}4096  1{continuation}"), "");
        assert_eq!(list_sizes(&measurements), [1, 1024]);
    }
    let next_run = "# OSU MPI Bandwidth Test v7.3\n# Size  Bandwidth (MB/s)\n8  4.00\n";
    let measurements = parse_measurements(&format!("{OSU_LATENCY}4096  1{next_run}"), "");
    assert_eq!(list_timings(&measurements)[2..], [(Pattern::Stream, 0, 8, 2000)]);
}

#[test]
fn loop_counters_between_runs_are_not_rows() {
    let measurements = parse_measurements(&read_fault_input("osu-echo-i.txt"), "");
    assert_eq!(list_sizes(&measurements), [1, 1024, 65536, 1_048_576].repeat(2));
    assert_eq!(list_sizes(&parse_measurements(&format!("{OSU_LATENCY}2 16\n{OSU_LATENCY}"), "")), [1, 1024].repeat(2));
    let barrier = "# OSU MPI Barrier Latency Test v7.3\n# Avg Latency(us)\n   3.50\n";
    assert_eq!(parse_measurements(&format!("1\n{barrier}2\n{barrier}"), "ranks=4").timings.len(), 2);
}

#[test]
fn rows_after_setup_comment_without_title_are_skipped_with_warning() {
    let measurements = parse_measurements(&format!("{OSU_LATENCY}# coll-tune: nodes=1\n1  0.20\n"), "");
    assert_eq!(list_sizes(&measurements), [1, 1024]);
    assert_warning(&measurements.warnings, "times:6: skipped the row: it belongs to no table");
}

#[test]
fn colour_codes_are_ignored() {
    let coloured = OSU_LATENCY.lines().map(|line| format!("\x1b[1;32m{line}\x1b[0m\x1b[K\r\n")).join("");
    assert_eq!(parse_measurements(&coloured, ""), parse_measurements(OSU_LATENCY, ""));
}

#[test]
fn imb_time_is_that_of_slowest_rank_and_skipped_rows_are_reported() {
    let text = format!(
        "# Benchmarking PingPong\n# #processes = 2\n #bytes #repetitions t[usec] Mbytes/sec\n 0 1000 1.03 0.00\n\
         # Benchmarking Sendrecv\n# #processes = 2\n{IMB_COLLECTIVE_HEADER}\n 4 10 1.00 1.00 1.00\n\
         # Benchmarking Bcast\n# #processes = 8\n{IMB_COLLECTIVE_HEADER}\n\
         0 1000 0.05 0.25 0.06\n 4 1000 1.00 3.00 2.00\n 8 time-out.; Time limit is over\n"
    );
    let measurements = parse_measurements(&text, "");
    let expected = [(Pattern::PingPong, 2, 0, 1030), (Pattern::Collective(Collective::Bcast), 8, 4, 3000)];
    assert_eq!(list_timings(&measurements), expected);
    assert_warning(&measurements.warnings, "times:5: skipped the table `Sendrecv`");
    assert_warning(&measurements.warnings, "times:12: skipped the row: a call with 0 bytes");
    assert_warning(&measurements.warnings, "times:14: skipped the row: the benchmark printed an error");
}

#[test]
fn imb_reduce_scatter_size_is_per_rank_since_2019_update_1() {
    let table = read_fault_input("imb-reduce-scatter.txt");
    assert_eq!(list_sizes(&parse_measurements(&table, "")), [8, 65536]);
    for (version, expected_bytes) in [
        ("Intel (R) MPI Benchmark Suite V3.2.4", 4096),
        ("Intel (R) MPI Benchmarks 2018 Update 1", 4096),
        ("Intel(R) MPI Benchmarks 2019", 4096),
        ("Intel(R) MPI Benchmarks 2019 Update 1", 65536),
        ("Intel(R) MPI Benchmarks 2021.7", 65536),
    ] {
        let measurements = parse_measurements(&format!("#    {version}, MPI-1 part\n{table}"), "");
        assert_eq!(list_sizes(&measurements).last(), Some(&expected_bytes), "{version}");
    }
}

#[test]
fn imb_tables_run_on_first_ranks_of_job() {
    let sweep = read_fault_input("imb-sweep.txt");
    let parse_placements = |text: &str, settings| list_placements(&parse_measurements(text, settings));
    assert_eq!(parse_placements(&sweep, "nodes=4"), [(4, Some(4), false), (32, Some(8), false)]);
    assert_eq!(parse_measurements(&sweep, "nodes=4").timings[0].setup.nodes.unwrap().get(), 1);
    assert_eq!(parse_placements(&sweep, "ranks_per_node=8 map=cyclic"), [(4, Some(1), true), (32, Some(8), true)]);

    let with_idle_ranks = "# #processes = 16\n# ( 48 additional processes waiting in MPI_Barrier)";
    assert_eq!(parse_placements(&format_imb_table("Bcast", with_idle_ranks), "nodes=8"), [(16, Some(8), false)]);

    let banner = "#    Intel(R) MPI Benchmarks 2021.7, MPI-1 part\n";
    let format_job = |ranks| format!("{banner}{}", format_imb_table("Bcast", &format!("# #processes = {ranks}")));
    let two_jobs = format_job(4) + &format_job(32);
    assert_eq!(parse_placements(&two_jobs, "nodes=4"), [(4, Some(1), false), (32, Some(8), false)]);
}

#[test]
fn ping_pong_is_within_node_if_first_two_ranks_share_one() {
    let is_within_node =
        |text: &str, settings| parse_measurements(text, settings).timings[0].setup.is_pair_within_node();
    let imb = format_imb_table("PingPong", "# #processes = 2\n# ( 30 additional processes waiting in MPI_Barrier)");
    assert!(is_within_node(&imb, "nodes=4"));
    assert!(!is_within_node(&imb, "nodes=32"));
    assert!(!is_within_node(&imb, "nodes=4 map=cyclic"));
    assert!(is_within_node(OSU_LATENCY, "ranks_per_node=2"));
    assert!(!is_within_node(OSU_LATENCY, ""));
}

#[test]
fn imb_map_option_is_read_with_its_rank_order() {
    let measurements = parse_measurements(&read_fault_input("imb-map.txt"), "");
    assert_eq!(list_sizes(&measurements), [8, 65536]);
    assert_eq!(list_placements(&measurements), [(16, None, false)]);

    // `-map 2x2` orders the world ranks 0, 2, 1, 3.
    let rank_lines = "# #processes = 4; rank order (rowwise): \n#     0    2\n# \n#     1    3\n# ";
    let table = format_imb_table("Bcast", rank_lines);
    assert_eq!(list_placements(&parse_measurements(&table, "nodes=2")), [(4, Some(2), true)]);
    assert_warning(&parse_measurements(&table, "").warnings, "assumed a cyclic mapping");
    assert_rejected(&table, "ranks_per_node=3", "neither block nor cyclic");
}

#[test]
fn imb_concurrent_groups_and_gpu_buffers_are_skipped() {
    let groups = "# ( 4 groups of 2 processes each running simultaneous )\n# Group  0:     0    1";
    assert_rejected(&format_imb_table("Multi-Allreduce", groups), "", "several groups of ranks ran at once");

    // `-multi 1` prints the group before the size.
    let text = format!(
        "# Benchmarking Multi-PingPong\n{groups}\nGroup #bytes #repetitions t[usec] Mbytes/sec\n\
         3 8 1000 1.50 5.33\n3 65536 640 90.00 728.18\n"
    );
    let measurements = parse_measurements(&text, "");
    assert_eq!(list_timings(&measurements), [(Pattern::PingPong, 2, 8, 1500)]);
    assert_warning(&measurements.warnings, "4 pairs shared the bandwidth");

    let (banner, table) =
        ("#    Intel(R) MPI Benchmarks 2021.7, MPI-1 part (GPU)\n", format_imb_table("Bcast", "# #processes = 2"));
    assert_rejected(&format!("{banner}{table}"), "", "GPU memory");
    assert_eq!(
        list_sizes(&parse_measurements(&format!("{banner}# IMB-MPI1-GPU -mem_alloc_type cpu\n{table}"), "")),
        [1024]
    );
}

#[test]
fn tuning_script_table_has_one_time_per_algorithm_column() {
    let table = read_fault_input("tuning-script-table.out");
    let cells = parse_measurements(&table, "collective=gather").group_into_cells();
    assert_eq!(cells.iter().map(|cell| (cell.key.ranks, cell.key.bytes)).collect_vec(), [(2, 8), (4, 8)]);
    let times = cells[1].times.iter().map(|time| (time.algorithm.as_str(), (time.seconds * 1e9).round()));
    assert_eq!(times.collect_vec(), [("", 90_500.0), ("basic_linear", 60_200.0), ("binomial", 90_100.0)]);

    let from_directory = Measurements::parse(&table, "output/gather/detail.out", &Setup::default()).unwrap();
    assert_eq!(from_directory.group_into_cells(), cells);
    assert_rejected(&table, "", "write `,collective=NAME`");
}

#[test]
fn tuning_script_table_with_algorithm_numbers_and_missing_times_is_read() {
    let table = "#Nnodes Message_size 0 1 2\n4 64 5.00(0.10) 6.00 No data 5.00(0.10)\n";
    let reduce_scatter = Pattern::Collective(Collective::ReduceScatter);
    assert_eq!(
        list_timings(&parse_measurements(table, "collective=reduce_scatter")),
        [(reduce_scatter, 4, 16, 5000), (reduce_scatter, 4, 16, 6000)]
    );
    let best = "\n#Nranks Message_size Best_Algorithm Best_Latency\n2 1 1 6.00\n";
    assert_rejected(best, "collective=gather", "use the `detail.out`");
}

#[test]
fn file_beyond_row_limit_is_rejected() {
    let text = format!("{OSU_LATENCY}{}", "8 1.00\n".repeat(MAX_TIMINGS));
    let error = try_parse_measurements(&text, "").expect_err("the file has too many rows").to_string();
    assert!(error.contains("exceeds the limit of 1000000 times"), "{error}");
}

#[test]
fn unusable_output_is_rejected_with_its_cause() {
    for (text, expected_error) in [
        ("# OSU MPI Allreduce Latency Test v5.8\n# Size Avg Latency(us)\n4 1.5\n", "write `,ranks=N`"),
        ("# OSU MPI Latency Test v5.8\n# Size Latency (us)\n4 1,5\n", "times:3: `1,5` is not a number"),
        ("# OSU MPI Latency Test v5.8\n# Size Latency (us)\n", "it has no usable row"),
        ("# OSU MPI Latency Test v5.8\n# Size Bandwidth (MB/s)\n4 1.5\n", "its header has no column"),
        ("# Size Latency (us)\n4 1.5\n", "benchmark output without the"),
        ("<platform version=\"4.1\"/>", "this is a SimGrid platform file"),
        ("", "the file is empty"),
    ] {
        assert_rejected(text, "", expected_error);
    }
}

#[test]
#[ignore = "needs COLL_TUNE_EXTERNAL_DATA"]
fn external_data_published_outputs_are_read() {
    let expected_counts = [
        ("osu_latency-5.6.2", 24),
        ("osu_latency-5.6.3", 24),
        ("osu_latency-5.8", 24),
        ("osu_latency-7.3", 23),
        ("osu_bw-5.6.2", 23),
        ("osu_bw-5.6.3", 23),
        ("osu_bw-5.8", 23),
        ("osu_allreduce-5.6.2", 19),
        ("osu_allreduce-5.7.1-bom", 19),
        ("osu_allreduce-5.7.1-full", 2),
        ("osu_allreduce-5.8", 19),
        ("osu_bcast-5.7.1-full", 2),
        ("imb-pingpong-2019u5", 24),
        ("imb-multi-pingpong-2019u6", 2),
        ("imb-allreduce-2019u6", 21),
    ];
    let load_sample = |name| {
        let source = format!("{},ranks=8", external_data_path(&format!("measured/samples/{name}.txt")).display());
        Measurements::load(&[source.parse::<Source>().unwrap()]).unwrap()
    };
    for (name, expected_count) in expected_counts {
        assert_eq!(load_sample(name).timings.len(), expected_count, "{name}");
    }
    let whole_suite = load_sample("imb-all-2018");
    assert_eq!(whole_suite.timings.iter().map(|timing| timing.pattern).dedup().count(), 1 + Collective::ALL.len());
}
