//! Limits on platform files and hostfiles, which bound the memory that any input can take.
//!
//! The largest machine to date has about 160,000 nodes and 11 million cores. `docs/platforms.md` lists the limits.

pub const MAX_HOSTS: u64 = 2_000_000;
/// Links of a `<cluster>` take no memory here, but the simulator indexes arrays by link.
pub const MAX_LINKS: u64 = 100_000_000;
/// A `<link>` is one range of links, and a `<cluster>` has one range per level, dimension or role.
pub const MAX_LINK_RANGES: usize = 2_000_000;
pub const MAX_RANKS: u64 = 50_000_000;
/// The hosts that a hostfile names, with repetitions and after the expansion of ranges.
pub const MAX_HOSTFILE_ENTRIES: u64 = 20_000_000;
/// Zones and clusters. A platform may have one for each node.
pub const MAX_ZONES: u32 = 1_000_000;
pub const MAX_ZONE_DEPTH: u32 = 64;
/// The maximum length of a DNS name.
pub const MAX_NAME_BYTES: usize = 255;
/// The sockets, the NUMA domains or the network adapters of one node.
pub const MAX_NODE_PARTS: u32 = 64;
/// The levels of a fat tree, or the dimensions of a torus.
pub const MAX_DIMENSIONS: usize = 32;
/// The hosts along one dimension of a torus. It bounds the length of a route.
pub const MAX_TORUS_DIMENSION_SIZE: u32 = 10_000;
/// The links of a route between zones.
pub const MAX_ROUTE_LINKS: usize = 100_000;
/// The 4-byte entries in the shortest-path trees of all `Floyd` and `Dijkstra` zones.
pub const MAX_SHORTEST_PATH_ENTRIES: u64 = 500_000_000;
/// The `size:value` entries of one setting.
pub const MAX_TABLE_ENTRIES: usize = 10_000;
/// Elements and attributes together. Each takes under 100 bytes.
pub const MAX_XML_ITEMS: usize = 16_000_000;
/// The text that all entity references of a file expand to. SimGrid itself accepts no entity declarations.
pub const MAX_ENTITY_EXPANSION_BYTES: u64 = 8 << 20;

/// Returns `name` if it has at most [`MAX_NAME_BYTES`] bytes.
pub fn check_name_length(name: &str) -> Result<&str, String> {
    match name.len() {
        ..=MAX_NAME_BYTES => Ok(name),
        length => Err(format!("a name of {length} bytes is longer than the limit of {MAX_NAME_BYTES} bytes")),
    }
}
