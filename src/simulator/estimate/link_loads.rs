//! The time that each shared link needs for a set of messages.

use crate::{
    platform::HostId,
    simulator::{
        ids::{ConstraintId, Id},
        paths::{Constraint, Path, PathCache},
    },
};

/// The busiest links of a sample whose loads are averaged, which divides their noise by 8.
const BUSIEST_LINK_COUNT: u32 = 64;

/// An average of loads is lowered by this many standard errors, because the largest of several averages is used.
const STANDARD_ERRORS: f64 = 1.0;

/// A message as the links see it.
#[derive(Clone, Copy)]
pub(super) struct LinkTraffic {
    /// The time at which it starts to use bandwidth, in seconds.
    pub start_time: f64,
    /// [`Flow::work`](crate::simulator::network::Flow::work) times the number of messages that it represents.
    pub work: f64,
    pub hosts: [HostId; 2],
    /// 0 or 1: the half of the sample that it belongs to.
    pub half: usize,
}

/// The messages on one link. Loads are in seconds at the link's full bandwidth.
#[derive(Clone, Copy)]
pub(super) struct LinkLoad {
    constraint: ConstraintId,
    /// The inverse of the bandwidth.
    pub seconds_per_byte: f64,
    half_seconds: [f64; 2],
    /// The sums of the messages' start times and of their squares, each multiplied by the message's load.
    start_moments: [f64; 2],
    first_start_time: f64,
    last_start_time: f64,
    /// The hosts of the first message, each replaced by `None` once a message does not involve it.
    common_hosts: [Option<HostId>; 2],
}

impl LinkLoad {
    pub fn get_seconds(&self) -> f64 {
        self.half_seconds[0] + self.half_seconds[1]
    }

    pub fn compute_mean_start_time(&self) -> f64 {
        self.start_moments[0] / self.get_seconds()
    }

    /// Returns the time by which `fraction` of the load has started, if the start times are uniformly distributed.
    pub fn compute_start_quantile(&self, fraction: f64) -> f64 {
        let mean = self.compute_mean_start_time();
        let variance = (self.start_moments[1] / self.get_seconds() - mean * mean).max(0.0);
        (mean + (fraction - 0.5) * (12.0 * variance).sqrt()).clamp(self.first_start_time, self.last_start_time)
    }

    /// Whether the link serves a single host, whose traffic a sample represents without noise.
    pub fn is_private(&self) -> bool {
        self.common_hosts != [None, None]
    }
}

/// The loads of the links in use. A simulator keeps it between runs, since its index covers all links.
#[derive(Default)]
pub(in crate::simulator) struct LinkLoads {
    /// In order of first use, which does not depend on earlier runs.
    links: Vec<LinkLoad>,
    /// Per constraint, its index in `links` plus 1, or 0.
    link_numbers: Vec<u32>,
}

impl LinkLoads {
    pub(super) fn clear(&mut self) {
        for link in self.links.drain(..) {
            self.link_numbers[link.constraint.index()] = 0;
        }
    }

    pub(super) fn get_links(&self) -> &[LinkLoad] {
        &self.links
    }

    /// Returns the index in [`Self::get_links`] of a constraint, unless it is not a shared link.
    #[inline]
    pub(super) fn find_link(&self, constraint: ConstraintId) -> Option<usize> {
        (*self.link_numbers.get(constraint.index())? as usize).checked_sub(1)
    }

    /// Adds a message to every shared link of `path`.
    #[inline]
    pub(super) fn add_message(&mut self, paths: &PathCache, path: &Path, traffic: LinkTraffic) {
        let LinkTraffic { start_time, work, hosts, half } = traffic;
        for &element in paths.get_elements(path) {
            let Some(index) =
                self.find_link(element.constraint).or_else(|| self.add_link(paths, element.constraint, traffic))
            else {
                continue;
            };
            let link = &mut self.links[index];
            let seconds = work * path.compute_usage(element) * link.seconds_per_byte;
            link.half_seconds[half] += seconds;
            link.start_moments[0] += seconds * start_time;
            link.start_moments[1] += seconds * start_time * start_time;
            link.first_start_time = link.first_start_time.min(start_time);
            link.last_start_time = link.last_start_time.max(start_time);
            link.common_hosts = link.common_hosts.map(|host| host.filter(|&host| host == hosts[0] || host == hosts[1]));
        }
    }

    fn add_link(&mut self, paths: &PathCache, constraint: ConstraintId, traffic: LinkTraffic) -> Option<usize> {
        let Constraint::Shared { bandwidth } = paths.get_constraint(constraint) else { return None };
        self.links.push(LinkLoad {
            constraint,
            seconds_per_byte: 1.0 / bandwidth,
            half_seconds: [0.0; 2],
            start_moments: [0.0; 2],
            first_start_time: traffic.start_time,
            last_start_time: traffic.start_time,
            common_hosts: traffic.hosts.map(Some),
        });
        if self.link_numbers.len() <= constraint.index() {
            self.link_numbers.resize(constraint.index() + 1, 0);
        }
        self.link_numbers[constraint.index()] = self.links.len() as u32;
        Some(self.links.len() - 1)
    }

    pub(super) fn compute_max_seconds(&self) -> f64 {
        self.links.iter().map(LinkLoad::get_seconds).fold(0.0, f64::max)
    }

    /// Returns the most seconds by which the period in which a link is in use must grow if its load is multiplied by
    /// `scale`.
    pub(super) fn compute_max_extension(&self, scale: f64) -> f64 {
        let compute_extension = |link: &LinkLoad| {
            scale * link.get_seconds() - link.get_seconds().max(link.last_start_time - link.first_start_time)
        };
        self.links.iter().map(compute_extension).fold(0.0, f64::max)
    }

    /// Estimates the largest true load of a link that is not private, given that the loads come from a sample.
    ///
    /// The maximum of many noisy loads is too high. Each half of the sample therefore selects the busiest links, and
    /// the other half measures them.
    pub(super) fn estimate_max_shared_seconds(&self) -> f64 {
        let shared_links = self.links.iter().filter(|link| !link.is_private());
        let mut halves: Vec<[f64; 2]> = shared_links.map(|link| link.half_seconds).collect();
        let top_count = halves.len().min(BUSIEST_LINK_COUNT as usize);
        if top_count == 0 {
            return 0.0;
        }
        // The sums over both halves of the measured loads, by position in the selecting half's order.
        let mut measured = vec![0.0; top_count];
        for half in 0..2 {
            let compare =
                |a: &[f64; 2], b: &[f64; 2]| b[half].total_cmp(&a[half]).then(b[1 - half].total_cmp(&a[1 - half]));
            halves.select_nth_unstable_by(top_count - 1, compare);
            halves[..top_count].sort_unstable_by(compare);
            measured.iter_mut().zip(&halves).for_each(|(sum, loads)| *sum += loads[1 - half]);
        }
        halves.select_nth_unstable_by(top_count - 1, |a, b| (b[0] + b[1]).total_cmp(&(a[0] + a[1])));
        let variance = halves[..top_count].iter().map(|[a, b]| (a - b) * (a - b)).sum::<f64>() / top_count as f64;
        let (mut sum, mut max_seconds) = (0.0, 0.0_f64);
        for (count, seconds) in (1..).zip(measured) {
            sum += seconds;
            let count = f64::from(count);
            max_seconds = max_seconds.max(sum / count - STANDARD_ERRORS * (variance / count).sqrt());
        }
        max_seconds
    }
}
