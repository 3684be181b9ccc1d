//! The CSV reader, and the grouping of times into cells.

use coll_tune::measurements::{CellSplit, Measurements};
use itertools::Itertools;
use proptest::prelude::*;

use super::{
    assert_rejected, assert_warning, list_timings, parse_measurements, read_fault_input, try_parse_measurements,
};
use crate::support::seeded;

const CLEAN_CSV: &str =
    "collective,algorithm,ranks,bytes,time_us\nbcast,NTSB,16,1024,12.5\nreduce_scatter,,2048,1048576,1234.125\n";

fn list_algorithms(measurements: &Measurements) -> Vec<&str> {
    measurements.timings.iter().map(|timing| timing.setup.algorithm.as_str()).collect()
}

#[test]
fn spreadsheet_exports_give_same_times_as_clean_csv() {
    let exports = [
        "\u{feff}sep=;\r\nTimes of May;;;;\r\n;;;;\r\nCollective;Algorithm;Ranks;Bytes;Time (µs)\r\nbcast;NTSB;16;1024;12,5\r\n\
         ;;;;\r\n\r\nreduce_scatter;;2048;1048576;1234,125\r\n",
        "Operation;Algorithm;Processes;Size;Time [us]\nMPI_Bcast;NTSB;16;1.024;12,50\nReduce-Scatter;;2.048;1.048.576;1.234,125\n",
        "bytes\tranks\tcollective\talgorithm\tms\n1 KiB\t1.6E+01\tBcast\tNTSB\t0.0125\n1MiB\t2048.0\treduce_scatter\t\t1.234125\n",
        "collective,algorithm,ranks,bytes,seconds,status\nbcast,NTSB,16,\"1,024\",1.25E-05,ok\nbcast,rdb,3,8,,unsupported\n\
         reduce_scatter,,\"2,048\",\"1,048,576\",1.234125e-3,ok\n",
        &format!("# OSU MPI Broadcast Latency Test, converted\n{CLEAN_CSV}"),
    ];
    for text in exports {
        assert_eq!(
            list_timings(&parse_measurements(text, "")),
            list_timings(&parse_measurements(CLEAN_CSV, "")),
            "{text}"
        );
    }
}

#[test]
fn unit_column_applies_to_its_row_and_overrides_file_setting() {
    for settings in ["", "unit=us"] {
        let timings = list_timings(&parse_measurements(&read_fault_input("unit.csv"), settings));
        assert_eq!(timings.iter().map(|timing| timing.3).collect_vec(), [1_500_000, 950_000]);
    }
}

#[test]
fn parameter_columns_extend_algorithm_name() {
    let measurements = parse_measurements(&read_fault_input("segment-column.csv"), "");
    assert_eq!(list_algorithms(&measurements), ["NTSB:segment=8192", "NTSB:segment=1024", "flattree"]);
    assert_eq!(measurements.group_into_cells()[0].times.len(), 3);

    let open_mpi_names = "algorithm,faninout,segsize,bytes,us\nchain,2,8KiB,8,1.5\nchain,NA,0,8,1.5\n";
    let measurements = parse_measurements(open_mpi_names, "collective=bcast ranks=4");
    assert_eq!(list_algorithms(&measurements), ["chain:fanout=2:segment=8KiB", "chain"]);
}

#[test]
fn unknown_column_is_rejected_only_if_it_distinguishes_repetitions() {
    let settings = "collective=bcast ranks=4";
    for (name, first, second) in [("root", "0", "3"), ("datatype", "int", "double"), ("max_requests", "4", "")] {
        let text = format!("bytes,us,{name}\n8,1.5,{first}\n8,2.5,{second}\n");
        assert_rejected(
            &text,
            settings,
            &format!("times:3: the unknown column `{name}` distinguishes this row from line 2"),
        );
    }
    let harmless = "bytes,us,machine,repetition,p90_us,efficiency\n8,1.5,a,1,2,0.71\n8,2.5,a,2,3,0.43\n";
    let measurements = parse_measurements(harmless, settings);
    assert_eq!(measurements.timings.len(), 2);
    assert_warning(&measurements.warnings, "ignored the column(s) `machine`, `repetition`, `p90_us`, `efficiency`");
}

#[test]
fn rows_that_are_not_completed_ordinary_calls_are_skipped_with_warning() {
    let text = "ranks,bytes,us,status,commutative,stress\n4,8,1.5,ok,true,\n4,8,9.5,slower,true,\n4,8,9.5,ok,false,\n\
        4,8,9.5,ok,true,root\n4,8,NA,ok,true,\n1,8,9.5,ok,true,\n4,8,9";
    let measurements = parse_measurements(text, "collective=reduce");
    assert_eq!(measurements.timings.len(), 1);
    let reasons =
        ["its `status`", "its `commutative`", "its `stress`", "it has no time", "a run on 1 rank", "it is truncated"];
    for (line, reason) in (3..).zip(reasons) {
        assert_warning(&measurements.warnings, &format!("times:{line}: skipped the row: {reason}"));
    }
}

#[test]
fn setup_comment_applies_to_following_rows() {
    let text = "# coll-tune: algorithm=a\nbytes,us\n8,1.5\n# coll-tune: algorithm=b\n8,2.5\n";
    assert_eq!(list_algorithms(&parse_measurements(text, "collective=bcast ranks=4")), ["a", "b"]);
}

#[test]
fn ambiguous_or_invalid_csv_is_rejected_with_line_and_cause() {
    for (text, expected_error) in [
        ("collective;ranks;bytes;us\nbcast;4;8;1,234\n", "times:2: `1,234` may have a decimal or a thousands"),
        ("collective;ranks;bytes;us\nbcast;4;8;1,5\nbcast;4;16;2.5\n", "times:3: `2.5` has the decimal separator `.`"),
        ("collective,ranks,bytes,us\nbcast,4,8,1,5\n", "times:2: the row has more fields"),
        ("collective,ranks,bytes,time\nbcast,4,8,1.5\n", "times:2: the column `time` has no unit"),
        ("collective,ranks,bytes,us,unit\nbcast,4,8,1.5,ms\n", "`unit` is `ms`, which contradicts the header `us`"),
        ("collective,ranks,size,size_unit,us\nbcast,4,8,KiB,1.5\n", "times:1: the column `size_unit` is not supported"),
        ("collective,ranks,np,bytes,us\nbcast,4,4,8,1.5\n", "the columns `ranks`, `np` all state the ranks"),
        ("collective,ranks,nodes,ppn,bytes,us\nbcast,64,2,4,8,1.5\n", "ranks=64 exceeds nodes=2"),
        ("collective,ranks,bytes,us\nbcast,4,1.05E+06,1.5\n", "may have been rounded"),
        ("collective,ranks,bytes,us\n\n\nbcst,4,8,1.5\n", "times:4: unknown collective `bcst`"),
        ("collective,bytes,us\nbcast,8,1.5\n", "the row has no ranks"),
        ("collective,ranks,bytes,us\nbcast,4,8,-1\n", "is outside the range"),
    ] {
        assert_rejected(text, "", expected_error);
    }
}

#[test]
fn repetitions_give_their_median_and_sample_depends_only_on_seed_and_keys() {
    let rows = (2..50).cartesian_product([1.0, 900.0, 2.0]).map(|(ranks, time)| format!("{ranks},8,{time}\n"));
    let text = format!("ranks,bytes,seconds\n{}", rows.format(""));
    let cells = parse_measurements(&text, "collective=bcast").group_into_cells();
    assert!(cells.iter().all(|cell| cell.times.len() == 1 && cell.times[0].seconds == 2.0));
    let split = CellSplit::new(cells.clone(), 0.2, 1);
    assert_eq!((split.sample.len(), split.held_out.len()), (9, 39));
    assert!(split.sample.iter().all(|cell| !split.held_out.contains(cell)));
    assert_eq!(CellSplit::new(cells.iter().rev().cloned().collect(), 0.2, 1), split);
    assert_ne!(CellSplit::new(cells, 0.2, 2).sample, split.sample);
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn damaged_input_gives_error_or_positive_times(
        offset in 0..400usize,
        insertion in "[-0-9e,;.:\\]\"#µ \n]{0,6}",
        format_index in 0..4usize,
    ) {
        let original = match format_index {
            0 => CLEAN_CSV.to_owned(),
            1 => read_fault_input("imb-map.txt"),
            2 => read_fault_input("osu-with-put.txt"),
            _ => read_fault_input("tuning-script-table.out"),
        };
        let (prefix, suffix) = original.split_at(offset % original.len());
        match try_parse_measurements(&format!("{prefix}{insertion}{suffix}"), "collective=bcast nodes=2") {
            Ok(measurements) => {
                prop_assert!(measurements.timings.iter().all(|timing| timing.seconds > 0.0));
                prop_assert!(measurements.group_into_cells().iter().all(|cell| cell.key.ranks > 1));
            }
            Err(error) => prop_assert!(error.to_string().starts_with("times")),
        }
    }
}
