//! A file that is passed in place of another kind is named for what it is, and endless input is rejected.

use std::fs;

use coll_tune::{
    platform::{Model, Placement, Platform},
    rules::Rules,
};

use super::{build_cluster_element, build_platform_xml, try_load_cluster};
use crate::support::{coll_tune, project_path};

/// The start of a file of each kind, with the phrase that must name it.
const RELATED_FILES: [(&str, &str); 12] = [
    ("# Tree\nSwitchName=s0 Nodes=n[0-3]\nSwitchName=top Switches=s0", "a Slurm topology.conf"),
    ("---\n- topology: tree\n  tree:\n    switches: []", "a Slurm topology.yaml"),
    ("ClusterName=c\nNodeName=n[0-3] CPUs=4", "a Slurm configuration"),
    (
        "#\n# Topology file\n#\n\nvendid=0x2c9\ndevid=0xd2f0\nSwitch\t40 \"S-1\"\t# \"leaf\"",
        "the output of ibnetdiscover",
    ),
    ("<platform version='4.1'><actor host='n0' function='f'/></platform>", "a SimGrid deployment file"),
    ("<?xml version='1.0'?>\n<topology version='2.0'><object type='Machine'/></topology>", "an hwloc topology"),
    ("format: 1\nclusters:\n  - platform: p.xml", "a job file"),
    ("1 # collectives\n7\n1\n2\n1\n0 6 0 0", "an Open MPI rules file"),
    ("{\n  \"collective=bcast\": {}\n}", "a JSON file"),
    ("# OSU MPI Latency Test v7.0\n# Size Latency (us)\n1 1.5", "the output of an MPI benchmark"),
    ("collective,algorithm,ranks,bytes,seconds\nbcast,NTSB,2,8,1e-6", "a CSV file of timings"),
    ("\u{1f}\u{8b}\u{8}\0\0", "a binary or compressed file"),
];

#[track_caller]
fn assert_named(error: Option<impl ToString>, actual_kind: &str, expected_kind: &str) {
    let message = error.unwrap_or_else(|| panic!("{actual_kind} is accepted as {expected_kind}")).to_string();
    let is_named = message.contains(&format!("this is {actual_kind}"));
    assert!(is_named && message.contains(&format!("not {expected_kind}")), "{message}");
}

#[test]
fn platform_hostfile_and_rules_readers_name_a_related_file() {
    let platform_xml = build_platform_xml(&build_cluster_element("0-3", ""));
    let platform = Platform::parse(&platform_xml, "p.xml", &[]).unwrap();
    let rules = fs::read_to_string(project_path("results/twosite/rules.yaml")).unwrap();
    let own_files =
        [(&*platform_xml, "a SimGrid platform file"), ("n0 slots=2\nn[1-3]", "a hostfile"), (&rules, "a rules file")];
    for (text, kind) in RELATED_FILES.into_iter().chain(own_files) {
        let errors = [
            ("a SimGrid platform file", Platform::parse(text, "file", &[]).err().map(|error| error.to_string())),
            ("a hostfile", Placement::parse(text, "file", &platform).err().map(|error| error.to_string())),
            ("a rules file", Rules::parse(text, "file").err().map(|error| error.to_string())),
        ];
        for (expected_kind, error) in errors {
            if kind == expected_kind {
                assert_eq!(error, None);
            } else {
                assert_named(error, kind, expected_kind);
            }
        }
    }
}

#[test]
fn damaged_file_of_the_right_kind_gets_its_own_error() {
    let xml = build_platform_xml(&build_cluster_element("0-3", ""));
    let get_error = |xml: &str, hostfile| try_load_cluster(xml, hostfile, "", Model::Smpi).err().unwrap().to_string();
    assert!(get_error(&format!("# note\n{xml}"), None).contains("text outside the root element"));
    assert!(get_error(&xml.replace("radical", "\0radical"), None).contains("p.xml:3:"));
    assert!(get_error(&xml, Some("0\n1\n2\n3\n4\n5\n6")).contains("has no host `0`"));
}

#[test]
#[cfg(unix)]
fn endless_input_is_rejected_with_the_size_limit() {
    for (arguments, expected_error) in [
        ("platform show /dev/zero", "limit of 256 MiB"),
        ("platform show platforms/twosite.xml --hostfile /dev/zero", "limit of 256 MiB"),
        ("select /dev/zero --collective bcast --ranks 2", "limit of 16 MiB"),
    ] {
        let assertion = coll_tune().args(arguments.split(' ')).assert().code(2);
        let error = String::from_utf8_lossy(&assertion.get_output().stderr);
        assert!(error.contains(expected_error), "{error}");
    }
}
