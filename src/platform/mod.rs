//! Reads SimGrid platform files and hostfiles into hosts, links, routes and model constants. Knows nothing of MPI.
//!
//! A [`Platform`] is a machine as its file describes it. A [`Placement`] assigns ranks to its hosts. A [`Cluster`]
//! combines the two with a [`Model`], and is the input of the simulator. A [`PlatformSpec`] generates a platform file
//! from a few parameters.
//!
//! Routes are computed on demand, so memory does not grow with the number of host pairs.

mod cluster;
mod config;
mod connectivity;
mod constants;
mod error;
mod generator;
mod graph;
mod hostfile;
mod limits;
mod links;
mod node;
mod placement;
pub mod quantity;
mod radical;
mod routing;
mod star;
mod summary;
mod topology;
pub(crate) mod xml;
mod zone;

use std::{path::Path, sync::Arc};

use rustc_hash::FxHashMap;

pub use self::{
    cluster::Cluster,
    config::{Model, Setting, SettingKey, SettingOrigin},
    constants::{AffineCost, Constants, ENVELOPE_BYTES, LibraryCosts, Overheads, PredictionError, StepFunction},
    error::Error,
    generator::{NetworkSpec, PlatformSpec},
    hostfile::HostfileDialect,
    links::{Link, LinkId, Route},
    node::{CoreOrder, Endpoint, Interconnect, InterconnectId, NodeConstants, NodeLayout},
    placement::Placement,
    summary::{RouteSummary, ZoneSummary},
    xml::document::SyntaxError as XmlSyntaxError,
};
use self::{
    config::Config,
    error::{Source, Span},
    links::LinkTable,
    zone::{NetPoint, Zone, ZoneId},
};

/// The index of a host in the order of its platform file.
pub type HostId = u32;

/// An index into [`Platform::host_configs`].
type HostConfigId = u32;

/// A machine, as a SimGrid platform file describes it.
pub struct Platform {
    source: Source,
    /// The SHA-256 digest of the file's elements outside `<config>`, independent of layout and spelling.
    digest: [u8; 32],
    /// The settings that apply to the whole platform.
    config: Config,
    hosts: Vec<Host>,
    /// The overheads that hosts or clusters set as properties. The first entry is empty, for all other hosts.
    host_configs: Vec<Config>,
    /// Indexed by [`ZoneId`]. The first zone represents the `<platform>` element and contains all others.
    zones: Vec<Zone>,
    entities_by_name: FxHashMap<Arc<str>, Entity>,
    links: LinkTable,
    /// Whether a route from `a` to `b` may exist without one from `b` to `a`.
    has_one_way_routes: bool,
    unsupported_hosts: FxHashMap<HostId, UnsupportedFeature>,
    unsupported_links: FxHashMap<LinkId, UnsupportedFeature>,
}

struct Host {
    name: Arc<str>,
    point: NetPoint,
    core_count: u32,
    config_id: HostConfigId,
}

/// What a name refers to. Hosts, routers and zones share one namespace.
#[derive(Clone, Copy)]
enum Entity {
    Host(HostId),
    Router(NetPoint),
    Zone(ZoneId),
}

/// A SimGrid feature that affects times and is not modelled. It is an error only if a placed host or a route uses it.
#[derive(Clone)]
struct UnsupportedFeature {
    /// A noun phrase, such as `a bandwidth trace`.
    description: &'static str,
    span: Span,
}

impl Platform {
    /// Reads a platform file. `settings` override the file's `<config>`, as on the command line of `smpirun`.
    pub fn load(path: &Path, settings: &[Setting]) -> Result<Self, Error> {
        xml::read_platform(&Source::load(path)?, settings)
    }

    /// Like [`load`](Self::load), for the text of a file. `file_name` appears in error messages.
    pub fn parse(text: &str, file_name: &str, settings: &[Setting]) -> Result<Self, Error> {
        xml::read_platform(&Source::new(file_name, text), settings)
    }

    pub fn host_count(&self) -> u32 {
        self.hosts.len() as u32
    }

    pub fn host_name(&self, host: HostId) -> &str {
        &self.get_host(host).name
    }

    /// Returns the host with exactly this `name`.
    pub fn find_host(&self, name: &str) -> Option<HostId> {
        match self.entities_by_name.get(name)? {
            Entity::Host(host) => Some(*host),
            Entity::Router(_) | Entity::Zone(_) => None,
        }
    }

    pub fn core_count(&self, host: HostId) -> u32 {
        self.get_host(host).core_count
    }

    fn get_host(&self, host: HostId) -> &Host {
        &self.hosts[host as usize]
    }

    fn get_zone(&self, zone: ZoneId) -> &Zone {
        &self.zones[zone as usize]
    }

    /// Returns the error for `subject`, a phrase that names a host or a route, which depends on `feature`.
    fn build_unsupported_error(&self, subject: &str, feature: &UnsupportedFeature) -> Error {
        let message = format!("{subject} depends on {}, which coll-tune does not model", feature.description);
        self.source.build_error(feature.span.clone(), message)
    }
}
