//! `coll-tune platform show` and `coll-tune platform new`.

use std::{fs, process::Command};

use coll_tune::platform::Model;
use itertools::Itertools;

use super::{build_cluster_element, build_platform_xml, try_load_cluster};
use crate::support::{coll_tune, project_path, stdout_of};

/// Options of `platform new`, each with the network that `platform show` reports for the result.
const NETWORKS: [(&str, &str); 6] = [
    ("--nodes 10 --oversubscription 2 --sockets 2 --numa-domains 2 --adapters 2", "one switch with a backbone"),
    ("--nodes 32 --nodes-per-switch 8 --oversubscription 2:1", "2-level fat tree, 8 hosts per switch, tapered 2:1"),
    ("--nodes 20 --nodes-per-switch 8 --oversubscription 3", "one non-blocking switch"),
    ("--nodes 24 --topology torus", "2x3x4 torus"),
    ("--nodes 24 --topology torus --dimensions 12,2", "12x2 torus"),
    ("--nodes 24 --topology dragonfly --nodes-per-switch 2", "dragonfly, 3 groups x 1 chassis x 4 routers x 2 hosts"),
];

fn build_new_command(flags: &str) -> assert_cmd::Command {
    let mut command = coll_tune();
    command.args("platform new --cores 2 --bandwidth 100Gb/s --latency 600ns".split(' ')).args(flags.split(' '));
    command
}

/// Returns the standard output of `command`, which must succeed, with each run of whitespace as one space.
fn run_and_normalize(command: &mut assert_cmd::Command) -> String {
    str::from_utf8(&command.assert().success().get_output().stdout).unwrap().split_whitespace().join(" ")
}

#[test]
fn show_prints_routes_and_the_origin_of_each_constant() {
    let output = run_and_normalize(coll_tune().args(["platform", "show", "platforms/twosite.xml"]));
    for row in ["64 hosts", "west 52 52", "n0 n1 3 22.0 us 1.25 GB/s 10.0 Gb/s", "n0 n12 4 237 us 125 MB/s"] {
        assert!(output.contains(row), "{row} in {output}");
    }
    let output = run_and_normalize(
        coll_tune().args("platform show platforms/multicore.xml --cfg network/crosstraffic:0".split(' ')),
    );
    for row in ["small-thresh 12 KiB the file", "crosstraffic no --cfg", "TCP-gamma 4 MiB hardware default"] {
        assert!(output.contains(row), "{row} in {output}");
    }
}

#[test]
fn show_escapes_line_breaks_in_names() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("p.xml");
    fs::write(&path, build_platform_xml(&build_cluster_element("0-1", "").replace("\"n\"", "'*/&#10;n'"))).unwrap();
    assert!(run_and_normalize(coll_tune().args(["platform", "show"]).arg(path)).contains(r"*/\nn0 */\nn1 2"));
}

#[test]
fn new_generates_the_requested_topology_and_links() {
    for (flags, network) in NETWORKS {
        let cluster =
            try_load_cluster(&run_and_normalize(&mut build_new_command(flags)), None, "", Model::Smpi).unwrap();
        let node_count: u32 = flags.split(' ').nth(1).unwrap().parse().unwrap();
        assert_eq!((cluster.max_ranks(), &*cluster.platform().summarize_zones()[0].network), (2 * node_count, network));
        let nearest_route = &cluster.summarize_routes()[1];
        let cable_count = if network.ends_with("torus") { 1.0 } else { 2.0 };
        assert_eq!((nearest_route.latency, nearest_route.bandwidth), (cable_count * (0.6 * 1e-6), 12.5e9));
    }
}

#[test]
fn new_writes_the_parts_of_a_node_as_properties() {
    let xml = run_and_normalize(&mut build_new_command("--nodes 2 --sockets 2 --adapters 4"));
    let cluster = try_load_cluster(&xml, None, "", Model::Hardware).unwrap();
    assert_eq!((cluster.get_endpoint(1).domain, cluster.constants().node.adapter_count), (1, 4));
}

#[test]
fn new_rejects_inconsistent_options_and_sizes_above_a_limit() {
    for flags in [
        "--nodes 7 --topology torus --dimensions 2,2",
        "--nodes 8 --topology fat-tree",
        "--nodes 8 --prefix <",
        "--nodes 8 --sockets 4",
        "--nodes 8 --sockets 2 --numa-domains 1",
        "--nodes 4000000000",
        "--nodes 2000000 --nodes-per-switch 1 --oversubscription 3",
        "--nodes 1999993 --topology torus",
    ] {
        build_new_command(flags).assert().code(2);
    }
}

#[test]
fn new_replaces_an_edited_file_only_under_force() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("p.xml");
    build_new_command("--nodes 8 --out").arg(&path).assert().success();
    build_new_command("--nodes 8 --check --out").arg(&path).assert().success();
    build_new_command("--nodes 9 --check --out").arg(&path).assert().code(1);
    build_new_command("--nodes 9 --out").arg(&path).assert().success();

    let edited_xml = fs::read_to_string(&path).unwrap().replace("0-8", "0-5");
    fs::write(&path, &edited_xml).unwrap();
    build_new_command("--nodes 9 --out").arg(&path).assert().code(2);
    assert_eq!(fs::read_to_string(&path).unwrap(), edited_xml);
    build_new_command("--nodes 9 --force --out").arg(&path).assert().success();
    assert!(fs::read_to_string(&path).unwrap().contains("0-8"));
}

#[test]
#[ignore = "needs SimGrid"]
fn simgrid_loads_new_platforms() {
    for (flags, _) in NETWORKS {
        let directory = tempfile::tempdir().unwrap();
        build_new_command(flags).arg("--out").arg(directory.path().join("p.xml")).assert().success();
        fs::write(directory.path().join("hosts"), "node0:2\nnode9\n").unwrap();
        let arguments = "--platform p.xml --hostfile hosts --collective alltoall --algorithm ring --ranks 3 --bytes 8";
        let csv = stdout_of(
            Command::new(project_path("tests/oracle/smpi-time")).current_dir(&directory).args(arguments.split(' ')),
        );
        assert!(csv.ends_with(",ok\n"), "{flags}: {csv}");
    }
}
