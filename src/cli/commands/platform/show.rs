//! `coll-tune platform show`: prints a platform's zones, representative routes and effective constants.

use std::path::PathBuf;

use anyhow::Result;
use coll_tune::{
    platform::{Cluster, Model, SettingKey, SettingOrigin, ZoneSummary},
    units::{Rate, Seconds},
};

use crate::cli::{args::cluster::SetupArgs, terminal};

/// The number of zones that are listed. A platform may have a zone for each switch or node.
const MAX_LISTED_ZONES: usize = 1000;

/// Show a platform's hosts, topology, latencies, bandwidths and model constants
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune platform show platforms/twosite.xml --model smpi")]
pub struct Args {
    /// SimGrid platform file
    #[arg(value_name = "XML")]
    platform: PathBuf,

    #[command(flatten)]
    setup: SetupArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let cluster = args.setup.load_unchecked(&args.platform, Model::Hardware)?;
    let zones = cluster.platform().summarize_zones();
    let sections =
        [format_header(&cluster, &zones), format_zones(&zones), format_routes(&cluster), format_constants(&cluster)];
    terminal::print(sections.join("\n\n"))?;
    match cluster.check_connectivity() {
        // The platform may still be usable with a hostfile that lists only connected hosts.
        Err(error) if args.setup.hostfile.is_none() => terminal::print_warning(error),
        result => result?,
    }
    Ok(())
}

fn format_header(cluster: &Cluster, zones: &[ZoneSummary]) -> String {
    let host_count = cluster.platform().host_count();
    let core_count: u64 = zones.iter().map(|zone| zone.core_count).sum();
    let (placement, model) = (cluster.placement(), cluster.model());
    format!("Platform:  {host_count} hosts, {core_count} cores\nPlacement: {placement}\nModel:     {model}")
}

fn format_zones(zones: &[ZoneSummary]) -> String {
    let rows = zones.iter().take(MAX_LISTED_ZONES).map(|zone| {
        vec![escape_name(zone.name), zone.host_count.to_string(), zone.core_count.to_string(), zone.network.clone()]
    });
    let table = terminal::format_table(&["zone", "hosts", "cores", "network"], rows);
    match zones.len().saturating_sub(MAX_LISTED_ZONES) {
        0 => table,
        omitted_count => format!("{table}\nand {omitted_count} more zones"),
    }
}

fn format_routes(cluster: &Cluster) -> String {
    let rows = cluster.summarize_routes().into_iter().map(|route| {
        vec![
            escape_name(cluster.host_name(route.source)),
            escape_name(cluster.host_name(route.destination)),
            route.link_count.to_string(),
            Seconds(route.latency).to_string(),
            Rate(route.bandwidth).to_string(),
            Rate(route.bandwidth).format_in_bits(),
        ]
    });
    terminal::format_table(&["from", "to", "links", "latency", "bandwidth", "in bits"], rows)
}

fn format_constants(cluster: &Cluster) -> String {
    let rows = SettingKey::all().map(|key| {
        let origin = match cluster.get_setting_origin(key) {
            SettingOrigin::Default => format!("{} default", cluster.model()),
            SettingOrigin::File => "the file".to_owned(),
            SettingOrigin::Property => "a <prop> in the file".to_owned(),
            SettingOrigin::CommandLine => "--cfg".to_owned(),
        };
        vec![key.to_string(), cluster.format_setting(key), origin]
    });
    terminal::format_table(&["constant", "value", "from"], rows)
}

/// Escapes line breaks and other control characters, which would break the table.
fn escape_name(name: &str) -> String {
    name.escape_debug().to_string()
}
