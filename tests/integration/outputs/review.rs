//! `explain`, `diff`, `--keep` and their Markdown output.

use std::{fs, process::Command};

use coll_tune::{analysis::RulesDiff, platform::Model, rules::Rules};
use itertools::Itertools;

use super::{PLATFORM, Sandbox, assert_contains, format_single_table};
use crate::support::{project_path, sample};

/// Returns the cells of the first Markdown table row that contains `part`.
fn find_row<'a>(markdown: &'a str, part: &str) -> Vec<&'a str> {
    let row = markdown.lines().find(|line| line.starts_with('|') && line.contains(part));
    row.unwrap_or_else(|| panic!("no `{part}` in:\n{markdown}")).trim_matches('|').split('|').map(str::trim).collect()
}

#[test]
fn explain_reports_rule_traffic_and_invalid_algorithms() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.yaml",
        format_single_table(
            "alltoall",
            &["when: ranks < 4, use: bruck", "when: bytes < 2KiB, use: [pair, ring]", "use: bruck"],
        ),
    );
    let page = sandbox.capture_stdout(
        0,
        "explain a.yaml --platform small.xml --collective alltoall --ranks 7 --bytes 1KiB --format markdown",
    );
    assert_contains(
        &page,
        "Rule 2 matches (`bytes < 2 KiB`) and names `pair`, else `ring`. `pair` needs a power of two",
    );
    // Six steps, in each of which seven ranks send a block.
    assert_eq!(find_row(&page, "chosen")[3..6], ["6", "42", "42 KiB"]);
    assert_contains(find_row(&page, "a power of two")[1], "`pair_mpi_barrier`");
    assert_eq!(find_row(page.split_once("Candidates").unwrap().1, "| 1 |")[3], "1.00x");
    sandbox.assert_rejected("explain a.yaml --platform small.xml --collective bcast --ranks 9 --bytes 8", "room for 8");
}

#[test]
fn explain_marks_estimates_and_times_every_candidate() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", format_single_table("bcast", &["use: \"NTSL:segment=1024\""]));
    // 4 million segments cross 7 links each.
    let arguments = "explain a.yaml --platform small.xml --collective bcast --ranks 8 --bytes 4GiB --format markdown";
    let page = sandbox.capture_stdout(0, &format!("{arguments} --top 99"));
    std::assert_matches!(find_row(&page, "| chosen |")[2..4], [time, ""] if time.starts_with('~'), "{page}");
    assert_contains(&page, "A value with `~` is estimated");
    assert!(!page.contains("limits"), "{page}");
}

#[test]
fn collective_without_a_table_runs_the_builtin_choice_of_the_target() {
    let sandbox = Sandbox::new();
    let header = "format: 1\ntuned_for: { target: openmpi 4.1.4 }\n";
    let tables = "tables:\n  allreduce: [{ use: openmpi_nonoverlapping }]\n";
    let builtin_tables = "  bcast: [{ use: openmpi_builtin }]\n  reduce: [{ use: openmpi_builtin }]\n";
    sandbox.write("implicit.yaml", format!("{header}{tables}"));
    sandbox.write("explicit.yaml", format!("{header}{tables}{builtin_tables}"));
    sandbox.write("no-target.yaml", format!("format: 1\n{tables}"));
    let explain = |rules| {
        let call = "--collective allreduce --ranks 8 --bytes 64 --format markdown";
        let page = sandbox.capture_stdout(0, &format!("explain {rules}.yaml --platform small.xml {call}"));
        find_row(&page, "| chosen |").join(" ")
    };
    assert_eq!(explain("implicit"), explain("explicit"));
    assert_ne!(explain("implicit"), explain("no-target"));
    assert_contains(
        &sandbox.capture_stdout(0, "diff implicit.yaml explicit.yaml --platform small.xml"),
        "No decision changed",
    );
}

#[test]
fn diff_times_the_same_calls_with_any_effort() {
    let cluster = sample("ethernet", Model::Hardware);
    let parse_rules = |rules: &[&str]| Rules::parse(&format_single_table("allgather", rules), "rules.yaml").unwrap();
    let (old, new) = (parse_rules(&["use: bruck"]), parse_rules(&["when: bytes = 4KiB, use: ring", "use: bruck"]));
    let [exact, estimated] = [u64::MAX, 0]
        .map(|effort| RulesDiff::compute_with_effort(&cluster, &old, &new, effort).unwrap().regions.remove(0));
    assert_eq!((exact.is_estimated(), estimated.is_estimated()), (false, true));
    assert_eq!(estimated.samples.last().unwrap().call.ranks, 256);
    for (exact, estimated) in exact.samples.iter().zip_eq(&estimated.samples) {
        assert!((estimated.compute_speedup() / exact.compute_speedup() - 1.0).abs() < 0.1, "{estimated:?}, {exact:?}");
    }
}

#[test]
fn diff_merges_regions_and_matches_simulate() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "old.yaml",
        format_single_table(
            "bcast",
            &["when: bytes < 1KiB, use: binomial_tree", "when: bytes < 1MiB, use: binomial_tree", "use: NTSB"],
        ),
    );
    sandbox.write(
        "new.yaml",
        format_single_table(
            "bcast",
            &[
                "when: ranks > 4 and bytes < 1MiB, use: NTSL",
                "when: bytes < 1MiB, use: binomial_tree",
                "when: ranks > 100, use: NTSL",
                "use: NTSB",
            ],
        ),
    );
    let run_diff = |files| sandbox.capture_stdout(0, &format!("diff {files} --platform small.xml --format markdown"));
    let page = run_diff("old.yaml new.yaml");
    assert_contains(&page, "2 regions of 1 collective: 1 SLOWER, 1 beyond this platform");
    assert_eq!(find_row(&page, "ranks > 4")[..3], ["`ranks > 4 and bytes < 1 MiB`", "`binomial_tree`", "`NTSL`"]);
    assert_eq!(
        find_row(&page, "ranks > 4")[3].replace("SLOWER", "faster"),
        find_row(&run_diff("new.yaml old.yaml"), "ranks > 4")[3]
    );
    assert_contains(&run_diff("old.yaml old.yaml"), "No decision changed");

    sandbox.write(
        "one.yaml",
        format_single_table("bcast", &["when: ranks = 8 and bytes = 4KiB, use: NTSL", "use: default"]),
    );
    let simulated = sandbox
        .capture_stdout(0, "simulate --platform small.xml --collective bcast --algorithm NTSL --ranks 8 --bytes 4KiB");
    assert_contains(&simulated, find_row(&run_diff("default one.yaml"), "| new |")[2]);
}

#[test]
fn platform_names_are_escaped_in_markdown_and_csv() {
    let sandbox = Sandbox::new();
    let id = "=cmd|&lt;script&gt;`**[x](y)";
    sandbox.write(
        "=<b>|`x`.xml",
        PLATFORM.replace("\"small\"", &format!("\"{id}\"")).replace("\"node\"", &format!("\"{id}\"")),
    );
    let platform = "--platform '=<b>|`x`.xml'";
    sandbox.capture_stdout(0, &format!("{platform} --collective barrier --out a.yaml --out a.md --out a.csv"));
    let explained = sandbox.capture_stdout(
        0,
        &format!("explain a.yaml {platform} --collective bcast --ranks 8 --bytes 1MiB --format markdown"),
    );
    let compared = sandbox.capture_stdout(0, &format!("diff mpich a.yaml {platform} --format markdown"));
    for (page, name) in [(sandbox.read("a.md"), ".xml"), (explained, "script"), (compared, ".xml")] {
        let (outside_code, in_code): (String, String) = page.split('`').chain([""]).tuples().unzip();
        assert!(in_code.contains(name) && !in_code.contains('|'), "{page}");
        assert!(!outside_code.contains(name) && !outside_code.contains(['<', '*', '[']), "{page}");
    }
    assert!(!sandbox.read("a.csv").split([',', '\n']).any(|cell| cell.starts_with(['=', '+', '-', '@'])));
    assert_eq!(Rules::load(&sandbox.path("a.yaml")).unwrap().provenance.platform.unwrap(), "=<b>|`x`.xml");
}

#[test]
fn keep_preserves_rules_after_small_platform_change_but_not_after_large_one() {
    let sandbox = Sandbox::new();
    let ethernet = fs::read_to_string(project_path("platforms/ethernet.xml")).unwrap();
    let job = "--platform edited.xml --collective bcast --max-ranks 16 --out rules.yaml";
    let set_bandwidth = |bandwidth| sandbox.write("edited.xml", ethernet.replacen(" bw=\"1.25GBps\"", bandwidth, 1));
    set_bandwidth(" bw=\"1.25GBps\"");
    sandbox.capture_stdout(0, job);
    set_bandwidth(" bw=\"1.2625GBps\"");
    sandbox.capture_stdout(0, &format!("{job} --keep rules.yaml --check"));
    set_bandwidth(" bw=\"0.125GBps\"");
    let difference = sandbox.capture_stdout(1, &format!("{job} --keep rules.yaml --check"));
    assert_contains(&difference, "x faster");
    assert_contains(&difference, "busiest link");
}

/// Large all-to-all exchanges are too expensive to simulate in every cell, so two searches estimate them differently.
#[test]
fn keep_preserves_rules_after_1_percent_bandwidth_change() {
    let sandbox = Sandbox::new();
    let twosite = fs::read_to_string(project_path("platforms/twosite.xml")).unwrap();
    let job = "--platform edited.xml --collective allgather,alltoall --effort 0.5 --out rules.yaml";
    sandbox.write("edited.xml", &twosite);
    sandbox.capture_stdout(0, job);
    sandbox.write("edited.xml", twosite.replace("500MBps", "505MBps"));
    sandbox.capture_stdout(0, &format!("{job} --keep rules.yaml --check"));
}

/// Runs the binary with a 4 GB address space on a platform of 8,192 hosts.
fn run_on_8192_hosts(sandbox: &Sandbox, arguments: &str) -> assert_cmd::assert::Assert {
    sandbox.write("large.xml", PLATFORM.replace("0-7", "0-8191"));
    let mut command = Command::new("prlimit");
    command.args(["--as=4000000000", env!("CARGO_BIN_EXE_coll-tune")]).args(arguments.split(' '));
    command.args(["--platform", "large.xml", "--jobs", "2"]).current_dir(sandbox.path(""));
    assert_cmd::Command::from_std(command).assert()
}

#[test]
#[ignore = "needs prlimit and several seconds"]
fn diff_of_alltoall_on_8192_ranks_estimates_the_call() {
    let sandbox = Sandbox::new();
    sandbox.write("old.yaml", format_single_table("alltoall", &["use: basic_linear"]));
    let new_rules = ["when: ranks = 8192 and bytes = 8, use: bruck", "use: basic_linear"];
    sandbox.write("new.yaml", format_single_table("alltoall", &new_rules));
    let result = run_on_8192_hosts(&sandbox, "diff old.yaml new.yaml").success();
    let page = String::from_utf8_lossy(&result.get_output().stdout);
    // The backbone limits both, and Bruck's algorithm sends each block several times.
    assert_contains(&page, "1 region of 1 collective: 1 SLOWER");
    assert_contains(&page, "A value with ~ is estimated");
}

#[test]
#[ignore = "needs prlimit and several seconds"]
fn html_report_of_alltoallv_on_8192_ranks_fits_in_memory() {
    let sandbox = Sandbox::new();
    run_on_8192_hosts(&sandbox, "--collective alltoallv --max-bytes 1 --effort 0.01 --out report.html").success();
    assert_contains(&sandbox.read("report.html"), ">8192<");
}
