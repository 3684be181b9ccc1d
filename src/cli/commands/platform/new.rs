//! `coll-tune platform new`: converts its options into a [`PlatformSpec`], and writes the generated file.

use std::{num::NonZeroU32, path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use coll_tune::{
    emit::MARKER,
    platform::{NetworkSpec, PlatformSpec, quantity},
};

use crate::cli::{
    file_writer::{self, OutputFile, WriteArgs},
    terminal,
};

/// Write a SimGrid platform file from a few parameters
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  coll-tune platform new --nodes 128 --cores 32 --bandwidth 100Gbps --latency 0.6us \\\n    \
                        --nodes-per-switch 16 --oversubscription 2 --out cluster.xml"
)]
#[command(mut_arg("check", |arg| arg.requires("out")), mut_arg("force", |arg| arg.requires("out")))]
pub struct Args {
    /// Number of nodes
    #[arg(long, value_name = "N")]
    nodes: NonZeroU32,

    /// Cores in each node
    #[arg(long, value_name = "N", default_value = "1")]
    cores: NonZeroU32,

    /// Sockets in each node [default: 2 from 16 cores on, else 1]
    #[arg(long, value_name = "N")]
    sockets: Option<NonZeroU32>,

    /// NUMA domains in each node [default: one per socket, or more with 16 to 31 cores each]
    #[arg(long, value_name = "N")]
    numa_domains: Option<NonZeroU32>,

    /// Network adapters in each node, among which --bandwidth is divided [default: 1]
    #[arg(long, value_name = "N")]
    adapters: Option<NonZeroU32>,

    /// Bandwidth of one link, in bits (100Gbps) or bytes (12.5GBps) per second
    #[arg(long, alias = "link-speed", value_name = "RATE", value_parser = parse_bandwidth_option)]
    bandwidth: f64,

    /// Latency of one link: half the latency between two nodes on a switch
    #[arg(long, value_name = "TIME", value_parser = parse_latency_option)]
    latency: f64,

    /// Network topology [default: flat, or fat-tree with --nodes-per-switch]
    #[arg(long, value_enum)]
    topology: Option<TopologyName>,

    /// Nodes on each leaf switch of a fat tree or dragonfly
    #[arg(long, value_name = "N")]
    nodes_per_switch: Option<NonZeroU32>,

    /// Total bandwidth of the nodes over that of the network's core, as 2 or 2:1 [default: 1]
    #[arg(long, value_name = "RATIO", value_parser = parse_ratio)]
    oversubscription: Option<f64>,

    /// Sizes of the dimensions of a torus, as 4,4,8 [default: three of nearly equal size]
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    dimensions: Vec<NonZeroU32>,

    /// Bandwidth between two ranks of a node
    #[arg(long, value_name = "RATE", value_parser = parse_bandwidth_option, default_value = "10GBps")]
    memory_bandwidth: f64,

    /// Latency between two ranks of a node
    #[arg(long, value_name = "TIME", value_parser = parse_latency_option, default_value = "200ns")]
    memory_latency: f64,

    /// Start of each host's name, before its number
    #[arg(long, default_value = "node")]
    prefix: String,

    /// File to write [default: standard output]
    #[arg(long, value_name = "XML")]
    out: Option<PathBuf>,

    #[command(flatten)]
    write: WriteArgs,
}

/// The value of `--topology`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum TopologyName {
    /// One switch
    Flat,
    /// Two levels of switches
    FatTree,
    /// A grid with wrap-around links
    Torus,
    /// Groups of switches, with links between all pairs of groups
    Dragonfly,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let spec = PlatformSpec {
        host_prefix: args.prefix.clone(),
        node_count: args.nodes,
        cores_per_node: args.cores,
        sockets_per_node: args.sockets,
        numa_domains_per_node: args.numa_domains,
        adapters_per_node: args.adapters,
        link_bandwidth: args.bandwidth,
        link_latency: args.latency,
        loopback_bandwidth: args.memory_bandwidth,
        loopback_latency: args.memory_latency,
        network: build_network_spec(args)?,
        header_comment: args.out.is_some().then(|| MARKER.to_owned()),
    };
    let content = spec.to_xml()?.into_bytes();
    let Some(path) = args.out.clone() else {
        return terminal::write_stdout(&content).map(|()| ExitCode::SUCCESS);
    };
    let outcome = file_writer::write_or_check(args.write, &[], vec![OutputFile { path, content }])?;
    outcome.print_differences()?;
    outcome.print_status()
}

/// Fails if an option does not apply to the topology, or if one that it needs is missing.
fn build_network_spec(args: &Args) -> Result<NetworkSpec> {
    use TopologyName::{Dragonfly, FatTree, Flat, Torus};
    let oversubscription = args.oversubscription.unwrap_or(1.0);
    let topology = args.topology.unwrap_or(if args.nodes_per_switch.is_some() { FatTree } else { Flat });
    Ok(match (topology, args.nodes_per_switch) {
        (Torus, None) if args.oversubscription.is_none() => NetworkSpec::Torus { dimensions: args.dimensions.clone() },
        (Torus, _) => bail!("--topology torus has no switches; remove --nodes-per-switch and --oversubscription"),
        _ if !args.dimensions.is_empty() => bail!("--dimensions needs --topology torus"),
        (Flat, None) => NetworkSpec::Flat { oversubscription },
        (Flat, Some(_)) => bail!("--topology flat has one switch; remove --nodes-per-switch"),
        (FatTree, Some(nodes_per_switch)) => NetworkSpec::FatTree { nodes_per_switch, oversubscription },
        (Dragonfly, Some(nodes_per_switch)) => NetworkSpec::Dragonfly { nodes_per_switch, oversubscription },
        (FatTree | Dragonfly, None) => bail!("--topology fat-tree and dragonfly need --nodes-per-switch"),
    })
}

/// Parses a bandwidth into bytes per second. `Gb/s` is accepted as well as SimGrid's `Gbps`.
fn parse_bandwidth_option(text: &str) -> Result<f64, String> {
    quantity::parse_bandwidth(&require_unit(text)?.replace("/s", "ps"))
}

/// Parses a latency into seconds.
fn parse_latency_option(text: &str) -> Result<f64, String> {
    quantity::parse_seconds(require_unit(text)?)
}

/// Rejects a bare number, which SimGrid would read as bytes per second or as seconds.
fn require_unit(text: &str) -> Result<&str, String> {
    if text.ends_with(char::is_alphabetic) { Ok(text) } else { Err("give a unit, as in 100Gbps or 1.5us".into()) }
}

/// Parses `X` or `X:Y` into the quotient, which must be at least 1.
fn parse_ratio(text: &str) -> Result<f64, &'static str> {
    let (numerator, denominator) = text.split_once(':').unwrap_or((text, "1"));
    match (numerator.parse::<f64>(), denominator.parse::<f64>()) {
        (Ok(numerator), Ok(denominator)) if (1.0..f64::INFINITY).contains(&(numerator / denominator)) => {
            Ok(numerator / denominator)
        }
        _ => Err("expected a ratio of at least 1, as 2 or 3:2"),
    }
}
