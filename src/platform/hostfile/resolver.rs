//! Finds the host of a platform that a name in a hostfile refers to.

use std::{cell::OnceCell, net::IpAddr};

use rustc_hash::FxHashMap;

use crate::{
    platform::{HostId, Platform, limits},
    text,
};

/// Resolves host names as Open MPI does: `user@` is dropped, and a name matches with or without its domain.
pub struct HostResolver<'a> {
    platform: &'a Platform,
    /// The hosts that have a domain, by their name without it. Built when a name first has no exact match.
    hosts_by_short_name: OnceCell<FxHashMap<&'a str, Vec<HostId>>>,
}

impl<'a> HostResolver<'a> {
    pub fn new(platform: &'a Platform) -> Self {
        Self { platform, hosts_by_short_name: OnceCell::new() }
    }

    /// Returns the host that `name` refers to. Two names with different domains never match.
    pub fn resolve_name(&self, name: &str) -> Result<HostId, String> {
        let platform = self.platform;
        let host_name = limits::check_name_length(name)?.split_once('@').map_or(name, |(_user, host_name)| host_name);
        let candidates = [Some(name), Some(host_name), strip_domain(host_name)];
        if let Some(host) = candidates.into_iter().flatten().find_map(|candidate| platform.find_host(candidate)) {
            return Ok(host);
        }
        match self.hosts_by_short_name.get_or_init(|| self.index_short_names()).get(host_name).map(Vec::as_slice) {
            Some(&[host]) => Ok(host),
            Some(&[first, second, ..]) => Err(format!(
                "`{host_name}` matches both `{}` and `{}`; write the name with its domain",
                platform.host_name(first),
                platform.host_name(second)
            )),
            _ => {
                let hint = text::format_suggestion(host_name, platform.hosts.iter().map(|host| &*host.name));
                Err(format!("{} has no host `{host_name}`{hint}", platform.source.name))
            }
        }
    }

    /// Returns the host for `+nN`. The allocation that N refers to is the platform's hosts in file order.
    pub fn resolve_index(&self, index: u32) -> Result<HostId, String> {
        let host_count = self.platform.host_count();
        if index >= host_count {
            return Err(format!("`+n{index}` is out of range: {} has {host_count} hosts", self.platform.source.name));
        }
        Ok(index)
    }

    fn index_short_names(&self) -> FxHashMap<&'a str, Vec<HostId>> {
        let mut hosts_by_short_name = FxHashMap::<_, Vec<_>>::default();
        for host in 0..self.platform.host_count() {
            if let Some(short_name) = strip_domain(self.platform.host_name(host)) {
                hosts_by_short_name.entry(short_name).or_default().push(host);
            }
        }
        hosts_by_short_name
    }
}

/// Returns the part of `name` before its first dot, unless it has no dot or is an IP address.
fn strip_domain(name: &str) -> Option<&str> {
    name.split_once('.').filter(|_| name.parse::<IpAddr>().is_err()).map(|(short_name, _domain)| short_name)
}
