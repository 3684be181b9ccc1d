//! The hostfile syntaxes of `smpirun`, Open MPI, MPICH and Slurm.

use std::{fs, process::Command};

use coll_tune::platform::{HostId, HostfileDialect, Placement, Platform};

use super::{build_cluster_element, build_platform_xml, build_zone_element};
use crate::support::{coll_tune, project_path, stdout_of};

/// Returns hosts `n0` to `n11`, with 2 cores each.
fn build_platform() -> Platform {
    Platform::parse(&build_platform_xml(&build_cluster_element("0-11", "core='2'")), "p.xml", &[]).unwrap()
}

/// Returns a platform whose hosts have these `names`, in this order.
fn build_platform_with_hosts(names: &[&str]) -> Platform {
    let hosts: String = names.iter().map(|name| format!("<host id='{name}' speed='1f'/>")).collect();
    Platform::parse(&build_platform_xml(&build_zone_element("Full", &hosts)), "p.xml", &[]).unwrap()
}

fn parse_hosts(hostfile: &str, platform: &Platform, dialect: HostfileDialect) -> Result<Vec<HostId>, String> {
    let placement = Placement::parse_with_dialect(hostfile, "hosts", platform, dialect);
    placement.map(|placement| placement.hosts().to_vec()).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_hosts(hostfile: &str, dialect: HostfileDialect, expected_hosts: &[HostId]) {
    assert_eq!(parse_hosts(hostfile, &build_platform(), dialect).as_deref(), Ok(expected_hosts), "{hostfile}");
}

#[test]
fn explicit_slot_counts_give_the_same_placement_in_every_syntax_and_dialect() {
    let hostfiles = [
        "n3:2\nn1:1\n",
        "# rack 1\nn3 slots=2 max_slots=8  # large\n\n\tn1 slots = 1\n",
        "n3 max-slots=2\nn1 cpu_max=1",
        "n3 count=2 port=22 user-name=ops\nn1 cpu=1",
        "n3 : 2 ifhn=ib0\nn1:1",
        "n3:2 binding=user:0,1\nn1:1",
        "n3:2,n1:1",
        "n3:2, n1:1,",
        "n3*2\nn1*1",
        "n0 slots=0\nops@n3 slots=2\nn1.example.org slots=1",
        "// rack 1\nn3 slots=2 /* n4\n n5 */\nn1 slots=1 // small",
        "n3:2\nn[1-2]:1\n^n2",
        "^ops@n2\nn3:2\nn1,n2 slots=1",
        "+n3\n+n1 slots=1",
        "rank 2=n1 slot=0:1\nrank 0 = n3 slot=0,1\nrank 1=+n3 slot=1-2",
    ];
    for hostfile in hostfiles {
        assert_hosts(hostfile, HostfileDialect::Sequential, &[3, 3, 1]);
        assert_hosts(hostfile, HostfileDialect::OpenMpi, &[3, 3, 1]);
    }
}

#[test]
fn bare_host_names_fill_all_cores_only_for_open_mpi() {
    assert_hosts("n3\nn1", HostfileDialect::Sequential, &[3, 1]);
    assert_hosts("n3\nn1", HostfileDialect::OpenMpi, &[3, 3, 1, 1]);
    assert_hosts("n3\nn1\nn3\nn3", HostfileDialect::Sequential, &[3, 1, 3, 3]);
    assert_hosts("n3\nn1\nn3\nn3", HostfileDialect::OpenMpi, &[3, 3, 3, 1, 1]);
    assert_hosts("n3 slots=3\nn3", HostfileDialect::OpenMpi, &[3, 3, 3, 3]);
    assert_hosts("rank 0=n3\nrank 1=n1\nrank 2=n3", HostfileDialect::OpenMpi, &[3, 1, 3]);
}

#[test]
#[ignore = "needs Open MPI"]
fn repeated_hosts_get_as_many_slots_as_in_open_mpi() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("hosts");
    let platform = build_platform_with_hosts(&["localhost"]);
    for hostfile in ["localhost\nlocalhost\n", "localhost slots=2\nlocalhost\n", "localhost max_slots=1 // one\n"] {
        fs::write(&path, hostfile).unwrap();
        let mut mpirun = Command::new("mpirun.openmpi");
        mpirun.args(["--allow-run-as-root", "--bind-to", "none", "--hostfile"]).arg(&path).args(["echo", "rank"]);
        let rank_count = parse_hosts(hostfile, &platform, HostfileDialect::OpenMpi).unwrap().len();
        assert_eq!(rank_count, stdout_of(&mut mpirun).lines().count(), "{hostfile}");
    }
}

#[test]
fn unused_host_requests_take_hosts_that_no_line_names() {
    assert_hosts("n1:1\n+e:2 slots=1\nn0:1", HostfileDialect::OpenMpi, &[1, 2, 3, 0]);
    assert_hosts("^n[0-9]\n+e", HostfileDialect::OpenMpi, &[10, 10, 11, 11]);
}

#[test]
fn slurm_ranges_expand_in_order_and_keep_leading_zeros() {
    assert_hosts("n[9-11,2],n0", HostfileDialect::Sequential, &[9, 10, 11, 2, 0]);
    assert_hosts("n[0-1] slots=2", HostfileDialect::Sequential, &[0, 0, 1, 1]);
    let platform = build_platform_with_hosts(&["r2n10", "r2n09", "r1n10", "r1n09"]);
    assert_eq!(parse_hosts("r[1-2]n[09-10]", &platform, HostfileDialect::Sequential), Ok(vec![3, 2, 1, 0]));
}

#[test]
fn names_match_exactly_or_without_their_domain() {
    let platform = build_platform_with_hosts(&["a.east", "a.west", "b.east", "c d", "e:2", "f[1]", "g,h", "10"]);
    let parse = |hostfile| parse_hosts(hostfile, &platform, HostfileDialect::Sequential);
    assert_eq!(parse("a.west\nb\nc d:2\ne:2\nf[1]\ng,h"), Ok(vec![1, 2, 3, 3, 4, 5, 6]));
    assert!(parse("a").unwrap_err().contains("matches both `a.east` and `a.west`"));
    assert!(parse("b.west").unwrap_err().contains("no host `b.west`"));
    assert!(parse("10.0.0.1").unwrap_err().contains("no host `10.0.0.1`"));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let cases = [
        ("\n# all\nn0\n  N1 slots=2", "hosts:4:3", "no host `N1`; did you mean `n1`?"),
        ("n0:x", "hosts:1:1", "slot count must be an integer"),
        ("n0 slot=2", "hosts:1:1", "did you mean `slots`?"),
        ("n0:2 slots=3", "hosts:1:1", "given twice, as 2 and 3"),
        ("n0 n1", "hosts:1:1", "separate hosts by commas"),
        ("n0 4", "hosts:1:1", "write `slots=4`"),
        ("# none", "hosts", "names no host"),
        ("n0:0", "hosts", "names no host"),
        ("n0\nn[1-", "hosts:2:1", "no closing `]`"),
        ("n[10-12]", "hosts:1:1", "no host `n12`"),
        ("n0 /* n1", "hosts:1:4", "no closing `*/`"),
        ("+n12", "hosts:1:1", "has 12 hosts"),
        ("n0\n+e:12", "hosts:2:1", "only 11 remain"),
        ("rank 0=n0\nrank 0=n1", "hosts:2:1", "rank 0 is assigned twice"),
        ("rank 0=n0\nrank 2=n1", "hosts:2:1", "rank 1 is not"),
        ("n[0-99999999999][0-99999999999]", "hosts:1:1", "limit of 20000000 host names"),
        ("n[0-11]:4000000000", "placement", "limit of 50000000"),
    ];
    for (hostfile, expected_location, expected_error) in cases {
        let error = parse_hosts(hostfile, &build_platform(), HostfileDialect::OpenMpi).unwrap_err();
        assert!(error.contains(expected_location) && error.contains(expected_error), "{hostfile}: {error}");
    }
}

#[test]
fn platform_show_reads_a_slurm_range_and_a_rankfile() {
    for (hostfile, expected_text) in [("slurm-range.txt", "4 ranks on 4 nodes"), ("rankfile.txt", "2 ranks on 2 nodes")]
    {
        let mut command = coll_tune();
        command.current_dir(project_path("tests/data/faults"));
        let assertion =
            command.args(["platform", "show", "eight-by-four.xml", "--hostfile", hostfile]).assert().success();
        let output = String::from_utf8_lossy(&assertion.get_output().stdout);
        assert!(output.contains(expected_text), "{output}");
    }
}
