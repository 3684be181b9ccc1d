//! Calibration on synthetic benchmarks of known platforms, and the `calibrate` command.

use std::{env, fs, process::Command, sync::Arc};

use coll_tune::{
    algorithms::Collective,
    calibration::{Calibration, CalibrationOptions, calibrate},
    platform::{Cluster, Model, Placement, Platform, Setting},
    scoring::{self, Ranges, ScoreOptions, ScoreStatistics, Space},
    search::{self, Options},
};
use itertools::Itertools;

use super::{
    assert_warning, format_flat_platform, parse_cluster, parse_measurements, read_fault_input, simulate_seconds,
};
use crate::support::{SAMPLES, coll_tune, project_path, stdout_of};

/// Returns the platform from which calibration starts.
fn format_base_platform() -> String {
    format_flat_platform(r#"bw="5GBps" lat="2us""#, &[])
}

/// Returns the platform that the benchmarks run on. It differs from the base in its links, protocols and overheads.
fn format_true_platform() -> String {
    let settings = [
        ("smpi/async-small-thresh", "32768"),
        ("smpi/send-is-detached-thresh", "32768"),
        ("smpi/lat-factor", "0:1;527:1.5;32783:4.5"),
        ("smpi/bw-factor", "0:0.6;32783:0.93"),
        ("smpi/os", "0:4e-7:5e-11"),
        ("smpi/ois", "0:4e-7:5e-11;32767:4e-7:0"),
        ("smpi/or", "0:4e-7:5e-11"),
    ];
    format_flat_platform(r#"bw="11GBps" lat="800ns""#, &settings)
}

fn build_true_cluster() -> Cluster {
    parse_cluster(&format_true_platform(), Model::Hardware)
}

fn read_sample_platform(name: &str) -> String {
    fs::read_to_string(project_path(&format!("platforms/{name}.xml"))).unwrap()
}

/// Returns OSU's default sizes, from 1 B to 4 MiB.
pub(super) fn list_sizes() -> impl Iterator<Item = u64> {
    (0..=22).map(|exponent| 1 << exponent)
}

/// Returns the time of one message between the first two nodes.
pub(super) fn simulate_one_way(cluster: &Cluster, bytes: u64) -> f64 {
    let placement = Placement::from_slots(cluster.placement().list_nodes().into_iter().map(|host| (host, 1))).unwrap();
    simulate_seconds(&cluster.with_placement(placement), Collective::Bcast, "binomial_tree", 2, bytes)
}

/// Returns what `osu_latency` and `osu_bw` would print on `cluster`, with 3% of Gaussian noise.
fn synthesize_osu_output(cluster: &Cluster, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut draw_noise = || 1.0 + 0.03 * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0);
    let mut output = String::from("# OSU MPI Latency Test v7.3\n# Size Latency (us)\n");
    for bytes in list_sizes() {
        output += &format!("{bytes} {:.2}\n", simulate_one_way(cluster, bytes) * 1e6 * draw_noise());
    }
    // A flat broadcast from one node to 64 ranks on another equals a window of messages without its acknowledgement.
    let nodes = cluster.placement().list_nodes();
    let window = cluster.with_placement(Placement::from_slots([(nodes[0], 1), (nodes[1], 64)].into_iter()).unwrap());
    output += "# OSU MPI Bandwidth Test v7.3\n# Size Bandwidth (MB/s)\n";
    for bytes in list_sizes() {
        let seconds =
            simulate_seconds(&window, Collective::Bcast, "flattree", 65, bytes) + simulate_one_way(cluster, 0);
        output += &format!("{bytes} {:.2}\n", 64.0 * bytes as f64 / seconds / 1e6 * draw_noise());
    }
    output
}

pub(super) fn calibrate_with_warnings(
    base_xml: &str,
    benchmark_output: &str,
    warnings: &mut Vec<String>,
) -> Calibration {
    let (base, measurements) = (parse_cluster(base_xml, Model::Hardware), parse_measurements(benchmark_output, ""));
    calibrate(base_xml, &base, &measurements, &CalibrationOptions::default(), warnings).unwrap()
}

pub(super) fn calibrate_platform(base_xml: &str, benchmark_output: &str) -> Calibration {
    calibrate_with_warnings(base_xml, benchmark_output, &mut Vec::new())
}

/// Returns the largest relative error of the one-way time over all sizes.
fn compute_max_error(fitted: &Cluster, truth: &Cluster) -> f64 {
    let errors =
        list_sizes().map(|bytes| (simulate_one_way(fitted, bytes) / simulate_one_way(truth, bytes) - 1.0).abs());
    errors.fold(0.0, f64::max)
}

#[test]
fn noisy_benchmarks_recover_one_way_times() {
    let ethernet = format_flat_platform(r#"bw="1.25GBps" lat="15us""#, &[]);
    // The last two have pieces of one or two sizes, whose noise only repeated runs can remove.
    let true_platforms = [
        (format_true_platform(), Model::Hardware),
        (ethernet.clone(), Model::Hardware),
        (read_sample_platform("multicore"), Model::Hardware),
        (ethernet, Model::Smpi),
    ];
    let fit_count: u64 = env::var("CALIBRATION_FITS").map_or(5, |count| count.parse().unwrap());
    for (platform_xml, model) in true_platforms {
        let truth = parse_cluster(&platform_xml, model);
        for (run_count, max_median_error) in [(1, 0.1), (5, 0.05)] {
            let mut errors = Vec::new();
            for fit in 0..fit_count {
                let output = (0..run_count).map(|run| synthesize_osu_output(&truth, 10 * fit + run)).join("");
                errors.push(compute_max_error(&calibrate_platform(&format_base_platform(), &output).cluster, &truth));
            }
            errors.sort_by(f64::total_cmp);
            println!("error at the worst size, {run_count} run(s): {:.3}", errors.iter().format(" "));
            assert!(errors[errors.len() / 2] < max_median_error);
        }
    }
}

#[test]
fn rules_tuned_on_calibrated_platform_lose_under_2_percent_on_true_platform() {
    let truth = build_true_cluster();
    let fitted = calibrate_platform(&format_base_platform(), &synthesize_osu_output(&truth, 1)).cluster;
    assert_eq!(fitted.constants().detached_threshold, 32768);

    let space = Space::new([Collective::Allreduce, Collective::Alltoall, Collective::Bcast, Collective::Gather]);
    let ranges = Ranges { max_ranks: Some(16), max_bytes: 1 << 20 };
    let tune_options = Options { space: space.clone(), ranges, ..Options::default() };
    let score_options =
        ScoreOptions { space, ranges, cell_count: 30, stressed_cell_count: 0, ..ScoreOptions::default() };
    let compute_loss = |tuning_cluster: &Cluster| {
        let rules = search::tune(tuning_cluster, &tune_options, &()).unwrap().rules;
        let scores = scoring::score(&truth, &rules, &score_options, &()).unwrap();
        ScoreStatistics::compute(scores.iter().flat_map(|score| &score.points)).loss.mean
    };
    let calibrated_loss = compute_loss(&fitted);
    let base_loss = compute_loss(&parse_cluster(&format_base_platform(), Model::Hardware));
    println!("the rules lose {calibrated_loss}, and {base_loss} without calibration");
    assert!(calibrated_loss < 0.02 && base_loss > calibrated_loss);
}

/// Returns the latency table of `output`, with the times of the sizes that satisfy `is_affected` multiplied by `factor`.
fn disturb_latencies(output: &str, factor: f64, is_affected: impl Fn(u64) -> bool) -> String {
    let mut disturbed = String::new();
    for line in output.lines().take_while(|line| !line.contains("Bandwidth")) {
        let (size, time) = line.split_once(' ').unwrap();
        disturbed += &match (size.parse(), time.parse::<f64>()) {
            (Ok(bytes), Ok(time)) if is_affected(bytes) => format!("{bytes} {:.2}\n", time * factor),
            _ => format!("{line}\n"),
        };
    }
    disturbed
}

#[test]
fn outliers_and_one_disturbed_run_keep_error_under_5_percent() {
    let truth = build_true_cluster();
    let [first, second, third] = [1, 2, 3].map(|seed| synthesize_osu_output(&truth, seed));
    let large_outliers = disturb_latencies(&first, 8.0, |bytes| [1, 64, 128, 1 << 18, 1 << 22].contains(&bytes));
    let small_outliers = disturb_latencies(&first, 1.6, |bytes| [16, 1 << 19].contains(&bytes));
    let disturbed_run = [first, disturb_latencies(&second, 3.0, |_| true), third].concat();
    let mut warnings = Vec::new();
    for output in [large_outliers, small_outliers, disturbed_run] {
        let fitted = calibrate_with_warnings(&format_base_platform(), &output, &mut warnings).cluster;
        let error = compute_max_error(&fitted, &truth);
        assert!(error < 0.05, "{error} from\n{output}");
    }
    assert_warning(&warnings, "skipped 5 size(s) whose time contradicts the neighbouring sizes, first 1 B");
}

#[test]
fn one_sided_table_and_truncated_row_do_not_change_bandwidth() {
    for file_name in ["osu-with-put.txt", "osu-cut-off.txt"] {
        let fitted = calibrate_platform(&format_base_platform(), &read_fault_input(file_name)).cluster;
        // The slope between the rows for 64 KiB and 1 MiB is 983,040 B / 83 us = 11.8 GB/s.
        let bandwidth = f64::from(1 << 30) / simulate_one_way(&fitted, 1 << 30);
        assert!((bandwidth / 11.8e9 - 1.0).abs() < 0.05, "{file_name}: {bandwidth}");
    }
}

#[test]
fn fit_of_2000_sizes_uses_subset_and_reports_all() {
    let mut rows = (1..=2000).map(|step| format!("pingpong,{},{}\n", step * 500, 1e-6 + f64::from(step) * 5e-8));
    let (text, mut warnings) = (format!("collective,bytes,seconds\n{}", rows.join("")), Vec::new());
    let calibration = calibrate_with_warnings(&format_base_platform(), &text, &mut warnings);
    assert_warning(&warnings, "fitted 256 evenly spaced sizes of 2000");
    let summary = &calibration.summarize_errors()[0];
    assert!(summary.time_count == 2000 && summary.fitted_error < 0.01 && summary.base_error > 0.5, "{summary:?}");
}

#[test]
fn sample_platforms_are_rewritten_with_their_comments() {
    let truth = build_true_cluster();
    let output = synthesize_osu_output(&truth, 1);
    for name in SAMPLES {
        let base_xml = read_sample_platform(name);
        let fitted_xml = calibrate_platform(&base_xml, &output).platform_xml;
        let mut comments = base_xml.lines().filter(|line| line.contains("<!--"));
        assert!(comments.all(|comment| fitted_xml.contains(comment)), "{fitted_xml}");
        for model in [Model::Hardware, Model::Smpi] {
            assert!(compute_max_error(&parse_cluster(&fitted_xml, model), &truth) < 0.05, "{fitted_xml}");
        }
        let refitted_xml = calibrate_platform(&fitted_xml, &output).platform_xml;
        assert_eq!(refitted_xml.lines().count(), fitted_xml.lines().count(), "{refitted_xml}");
    }
}

#[test]
fn platform_calibrated_by_version_0_1_0_loads_and_can_be_recalibrated() {
    let old_xml = fs::read_to_string(project_path("tests/data/calibration/calibrated-by-0.1.0.xml")).unwrap();
    // The file was fitted to a ping-pong that takes 95 us for 1 MiB.
    assert!((simulate_one_way(&parse_cluster(&old_xml, Model::Hardware), 1 << 20) / 95e-6 - 1.0).abs() < 0.02);
    let new_xml = calibrate_platform(&old_xml, &read_fault_input("osu-echo-i.txt")).platform_xml;
    assert!(new_xml.contains("<!-- A flat cluster. -->") && !new_xml.contains("Calibrated by coll-tune"), "{new_xml}");
}

#[test]
fn command_replaces_only_its_unedited_output() {
    let directory = tempfile::tempdir().unwrap();
    let get_path = |file_name: &str| directory.path().join(file_name);
    let read_file = |file_name: &str| fs::read_to_string(get_path(file_name)).unwrap();
    let run_calibrate = |arguments: &str| {
        let mut command = coll_tune();
        command.current_dir(directory.path()).args(["calibrate", "--platform", "base.xml"]);
        command.args(arguments.split(' ')).assert()
    };
    let inputs = [("base.xml", format_base_platform()), ("osu.txt", read_fault_input("osu-echo-i.txt"))];
    for (file_name, content) in &inputs {
        fs::write(get_path(file_name), content).unwrap();
    }
    for (file_name, content) in &inputs {
        run_calibrate(&format!("--force --out {file_name} osu.txt")).code(2);
        assert_eq!(read_file(file_name), *content);
    }

    let stdout = run_calibrate("--out fitted.xml osu.txt").success().get_output().stdout.clone();
    assert!(String::from_utf8(stdout).unwrap().contains("ping-pong between nodes"));
    let fitted_xml = read_file("fitted.xml");
    run_calibrate("--out fitted.xml base.xml").code(2);
    run_calibrate("--check --out fitted.xml osu.txt").success();
    run_calibrate("--out fitted.xml osu.txt,nodes=1").success();
    assert_ne!(read_file("fitted.xml"), fitted_xml);

    let edited_xml = fitted_xml.replace("0-31", "0-63");
    fs::write(get_path("fitted.xml"), &edited_xml).unwrap();
    run_calibrate("--out fitted.xml osu.txt").code(2);
    assert_eq!(read_file("fitted.xml"), edited_xml);
    run_calibrate("--force --out fitted.xml osu.txt").success();
    assert_eq!(read_file("fitted.xml"), fitted_xml);
}

#[test]
#[ignore = "needs SimGrid"]
fn simgrid_simulates_calibrated_platform_with_same_times() {
    let directory = tempfile::tempdir().unwrap();
    let [platform, hostfile] = ["fitted.xml", "hosts"].map(|name| directory.path().join(name));
    fs::write(&hostfile, "n0\nn1\n").unwrap();
    // The allreduce adds a `coll-tune/*` property to the file, which SimGrid must accept.
    let output = synthesize_osu_output(&build_true_cluster(), 1)
        + "# coll-tune: ranks=4 nodes=4\n# OSU MPI Allreduce Latency Test\n# Size Avg Latency(us)\n1048576 2000.00\n";
    for name in SAMPLES {
        let fitted = calibrate_platform(&read_sample_platform(name), &output);
        assert!(fitted.platform_xml.contains("coll-tune/reduce-bandwidth"));
        fs::write(&platform, &fitted.platform_xml).unwrap();
        // SimGrid does not limit an adapter's message rate, which is the only difference for a single message.
        let settings = Setting::parse_list("coll-tune/message-rate:1e30").unwrap();
        let unlimited = Arc::new(Platform::parse(&fitted.platform_xml, name, &settings).unwrap());
        let cluster = Cluster::new(unlimited, fitted.cluster.placement().clone(), Model::Hardware).unwrap();
        let mut oracle = Command::new(project_path("tests/oracle/smpi-time"));
        oracle.arg("--platform").arg(&platform).arg("--hostfile").arg(&hostfile);
        oracle.args("--collective bcast --algorithm binomial_tree --ranks 2 --bytes 8,32767,32768,1048576".split(' '));
        let table = stdout_of(&mut oracle);
        assert_eq!(table.lines().count(), 1 + 4, "{name}: {table}");
        for row in table.lines().skip(1) {
            let fields = row.split(',').collect_vec();
            let (bytes, simgrid_seconds) = (fields[3].parse().unwrap(), fields[4].parse::<f64>().unwrap());
            assert!((simgrid_seconds / simulate_one_way(&cluster, bytes) - 1.0).abs() < 1e-5, "{name}: {row}");
        }
    }
}
