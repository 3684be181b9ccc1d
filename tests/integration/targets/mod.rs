//! Tests of the library targets. The ignored ones run real Open MPI, MPICH and SMPI on this host.

mod command;
mod constraints;
mod coverage;
mod files;
mod gains;
mod launcher;
mod models;
mod real_libraries;
mod real_settings;
mod settings;
mod site_files;
mod smpi;

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc};

use coll_tune::{
    algorithms::Collective,
    platform::{Cluster, Model, Placement, Platform},
    rules::Rules,
    scoring::Space,
    search::{self, Options, Tuning},
    targets::Target,
};
use tempfile::TempDir;

use crate::support::project_path;

/// The Open MPI target that has the most candidates and conditions.
const UNRESTRICTED_OPENMPI: &str = "openmpi 5.0.7 assuming commutative,matching-types,send-arguments";

/// Builds a cluster of the first `node_count` hosts of a sample platform.
fn build_cluster(platform: &str, node_count: u32, ranks_per_node: u32, model: Model) -> Cluster {
    let platform = Platform::load(&project_path(&format!("platforms/{platform}.xml")), &[]).unwrap();
    let placement = Placement::from_slots((0..node_count).map(|host| (host, ranks_per_node))).unwrap();
    Cluster::new(Arc::new(platform), placement, model).unwrap()
}

fn parse_target(name: &str) -> Target {
    name.parse().unwrap()
}

/// Parses rules whose `tables` mapping has the entries `tables`, in YAML's flow style.
fn parse_tables(tables: &str) -> Rules {
    Rules::parse(&format!("format: 1\ntables: {{ {tables} }}"), "rules.yaml").unwrap()
}

fn tune_for_target(
    target: &Target,
    cluster: &Cluster,
    collectives: &[Collective],
    effort: f64,
    max_bytes: u64,
) -> Tuning {
    let space = Space::for_target(target, cluster, collectives.iter().copied());
    let mut options = Options { space, effort, ..Options::default() };
    options.ranges.max_bytes = max_bytes;
    search::tune(cluster, &options, &()).unwrap()
}

/// Creates a directory for `PATH` with one shell script for each `(program, output)`, which prints that output.
fn create_mock_tools(tools: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (program, output) in tools {
        let path = directory.path().join(program);
        fs::write(&path, format!("#!/bin/sh\nprintf '%s\\n' '{output}'\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    directory
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "`{expected}` is not in: {text}");
}
