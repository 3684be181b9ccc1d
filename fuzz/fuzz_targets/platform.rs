//! Platform files, and the routes and constants of those that load.

#![no_main]

use std::sync::Arc;

use coll_tune::platform::{Cluster, Model, Placement, Platform, Route, SettingKey};
use itertools::iproduct;

const HOSTS_PLACED: u32 = 6;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(platform) = Platform::parse(text, "fuzz.xml", &[]).map(Arc::new) else { return };
    let hosts = (0..platform.host_count()).rev().step_by(platform.host_count().div_ceil(HOSTS_PLACED) as usize);
    let placement = Placement::from_slots(hosts.clone().map(|host| (host, 2))).unwrap();
    for model in Model::ALL {
        let Ok(cluster) = Cluster::new_unchecked(Arc::clone(&platform), placement.clone(), model) else { continue };
        SettingKey::all().for_each(|key| drop(cluster.format_setting(key)));
        if cluster.check_connectivity().is_ok() {
            iproduct!(hosts.clone(), hosts.clone()).for_each(|(from, to)| check_route(&cluster, from, to));
            assert!(!cluster.summarize_routes().is_empty() && !platform.summarize_zones().is_empty());
        }
    }
});

fn check_route(cluster: &Cluster, from: u32, to: u32) {
    let mut route = Route::default();
    if cluster.find_route(from, to, &mut route).is_ok() {
        assert!(route.latency.is_finite() && route.latency >= 0.0);
        assert!(route.links.iter().all(|&link| (link as usize) < cluster.link_count()));
        assert!(route.links.iter().all(|&link| cluster.get_link(link).bandwidth > 0.0));
        assert!(!cluster.format_link_name(route.links[route.links.len() / 2]).is_empty());
    }
}
