//! Finds missing routes before any simulation, without testing every pair of hosts.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    Error, HostId, Platform, Route,
    graph::GraphRouting,
    zone::{MemberIndex, Routing, ZoneId},
};

/// For each zone, one host from each of some of its members.
type Representatives = BTreeMap<ZoneId, BTreeMap<MemberIndex, HostId>>;

impl Platform {
    /// Fails if one of `hosts` uses an unsupported feature, or if two of them have no route in either direction.
    ///
    /// In a zone with `Full` routing, every pair of members is tested. In other zones connectivity is transitive, so
    /// each host is tested against one host of another member in every zone that contains it.
    pub(super) fn check_connectivity(&self, hosts: &[HostId]) -> Result<(), Error> {
        for host in hosts {
            if let Some(feature) = self.unsupported_hosts.get(host) {
                return Err(self.build_unsupported_error(&format!("host `{}`", self.host_name(*host)), feature));
            }
        }
        let hosts = self.sample_cluster_hosts(hosts);
        self.check_unlinked_star_hosts(&hosts)?;
        let representatives = self.choose_representatives(&hosts);
        for (_, members) in representatives.iter().filter(|&(&zone, _)| self.has_full_routing(zone)) {
            members.values().array_combinations().try_for_each(|[&first, &second]| self.check_pair(first, second))?;
        }
        for &host in &hosts {
            self.check_pair(host, host)?;
            for point in self.iter_ancestors(self.get_host(host).point) {
                let mut members = representatives[&point.zone].iter();
                if let Some((_, &other_host)) = members.find(|&(&member, _)| member != point.member) {
                    self.check_pair(other_host, host)?;
                }
            }
        }
        Ok(())
    }

    /// Returns `hosts` with only the first two of each `<cluster>`, whose hosts are connected by construction.
    fn sample_cluster_hosts(&self, hosts: &[HostId]) -> Vec<HostId> {
        let mut host_counts = FxHashMap::<ZoneId, u32>::default();
        let mut sample = Vec::new();
        for &host in hosts {
            let zone = self.get_host(host).point.zone;
            let host_count = host_counts.entry(zone).or_default();
            *host_count += 1;
            if *host_count <= 2 || !matches!(self.get_zone(zone).routing, Routing::Cluster { .. }) {
                sample.push(host);
            }
        }
        sample
    }

    /// Tests the hosts of a star zone that lack a `<host_link>` against each other. They reach every host that has
    /// one, so transitivity does not hold for them.
    fn check_unlinked_star_hosts(&self, hosts: &[HostId]) -> Result<(), Error> {
        let mut first_unlinked_hosts = FxHashMap::<ZoneId, HostId>::default();
        for &host in hosts {
            let point = self.get_host(host).point;
            if let Routing::Star(star) = &self.get_zone(point.zone).routing
                && star.find_unlinked_host(point.member).is_some()
            {
                self.check_pair(*first_unlinked_hosts.entry(point.zone).or_insert(host), host)?;
            }
        }
        Ok(())
    }

    /// Chooses a host from every member of a zone with `Full` routing, and from two members of any other zone.
    fn choose_representatives(&self, hosts: &[HostId]) -> Representatives {
        let mut representatives = Representatives::new();
        for &host in hosts {
            for point in self.iter_ancestors(self.get_host(host).point) {
                let members = representatives.entry(point.zone).or_default();
                if members.len() < 2 || self.has_full_routing(point.zone) {
                    members.entry(point.member).or_insert(host);
                }
            }
        }
        representatives
    }

    fn check_pair(&self, source: HostId, destination: HostId) -> Result<(), Error> {
        self.find_route(source, destination, &mut Route::default())?;
        if self.has_one_way_routes {
            self.find_route(destination, source, &mut Route::default())?;
        }
        Ok(())
    }

    fn has_full_routing(&self, zone: ZoneId) -> bool {
        matches!(&self.get_zone(zone).routing, Routing::Graph(graph) if graph.routing == GraphRouting::Full)
    }
}
