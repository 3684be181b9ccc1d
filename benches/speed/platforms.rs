//! Writes platform files that the samples do not cover, with the links of the sample fat tree.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use coll_tune::platform::{self, Cluster, Model, Placement, Platform};

/// Loads `file` under the hardware model, with a rank on every core. A `shuffle_seed` scatters the nodes.
pub fn load_cluster(file: &Path, shuffle_seed: Option<u64>) -> Result<Cluster, platform::Error> {
    let platform = Arc::new(Platform::load(file, &[])?);
    let placement = Placement::filling(&platform)?;
    let placement = shuffle_seed.map_or_else(|| placement.clone(), |seed| placement.shuffle_nodes(seed));
    Cluster::new(platform, placement, Model::Hardware)
}

/// A two-level fat tree with 16 nodes per leaf switch, tapered 2:1.
pub fn write_fat_tree(directory: &Path, nodes: u32, cores: u32) -> io::Result<PathBuf> {
    let attributes = format!(r#"core="{cores}" topology="FAT_TREE" topo_parameters="2;16,{};1,8;1,1""#, nodes / 16);
    write_platform(directory, &format!("fat-tree-{nodes}x{cores}"), nodes, &attributes)
}

/// Hosts on a non-blocking switch.
pub fn write_flat_cluster(directory: &Path, hosts: u32) -> io::Result<PathBuf> {
    write_platform(directory, &format!("flat-{hosts}"), hosts, "")
}

/// Hosts that share one backbone link.
pub fn write_backbone_cluster(directory: &Path, hosts: u32) -> io::Result<PathBuf> {
    write_platform(directory, &format!("backbone-{hosts}"), hosts, r#"bb_bw="200GBps" bb_lat="100ns""#)
}

/// A 4x4x4x4 torus whose hosts have limiter links, which makes its routes long.
pub fn write_limited_torus(directory: &Path) -> io::Result<PathBuf> {
    write_platform(directory, "torus-4d", 256, r#"limiter_link="30GBps" topology="TORUS" topo_parameters="4,4,4,4""#)
}

fn write_platform(directory: &Path, name: &str, hosts: u32, attributes: &str) -> io::Result<PathBuf> {
    let path = directory.join(name).with_extension("xml");
    let last_host = hosts - 1;
    let xml = format!(
        r#"<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
           <platform version="4.1"><cluster id="{name}" prefix="n" suffix="" radical="0-{last_host}" speed="50Gf"
           bw="12.5GBps" lat="600ns" loopback_bw="40GBps" loopback_lat="150ns" {attributes}/></platform>"#
    );
    fs::write(&path, xml).map(|()| path)
}
