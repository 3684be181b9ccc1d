//! Reads the hostfiles of `smpirun`, Open MPI, MPICH and Slurm, and Open MPI's rankfiles.
//!
//! One reader accepts the union of their syntaxes. The launchers disagree only on a host without a slot count and on
//! a repeated host, and a [`HostfileDialect`] decides those cases.

mod host_list;
mod line;
mod resolver;

use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    line::{HostItem, Line},
    resolver::HostResolver,
};
use super::{
    Error, HostId, Placement, Platform,
    error::{Source, Span},
    limits,
};
use crate::text::FileKind;

/// The launcher whose interpretation of a hostfile applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostfileDialect {
    /// `smpirun`, MPICH's Hydra and `srun`: a host without a slot count gets one rank, and ranks follow the lines.
    #[default]
    Sequential,
    /// Open MPI's `mpirun`: a host that appears once and has no slot count gets one rank per core. The lines of a
    /// repeated host are merged, so that its ranks are consecutive.
    OpenMpi,
}

/// One occurrence of a host in the file.
#[derive(Clone, Copy)]
struct Entry {
    host: HostId,
    slot_count: Option<u32>,
}

/// A `rank N=host` line.
struct RankAssignment {
    rank: u32,
    host: HostId,
    span: Span,
}

/// A `+e` or `+e:N` line, which requests hosts that no other line names.
struct UnusedHostRequest {
    /// The number of entries that precede the line.
    entry_index: usize,
    /// `None` requests all unused hosts.
    host_count: Option<u32>,
    slot_count: Option<u32>,
    span: Span,
}

/// The content of the lines read so far.
struct Reader<'a> {
    platform: &'a Platform,
    resolver: HostResolver<'a>,
    dialect: HostfileDialect,
    entries: Vec<Entry>,
    rank_assignments: Vec<RankAssignment>,
    unused_host_requests: Vec<UnusedHostRequest>,
    excluded_hosts: FxHashSet<HostId>,
    /// The hosts named so far, with repetitions, for [`limits::MAX_HOSTFILE_ENTRIES`].
    name_count: u64,
}

/// Returns the placement that the hostfile `source` describes on `platform`.
pub fn read_placement(source: &Source, platform: &Platform, dialect: HostfileDialect) -> Result<Placement, Error> {
    let EntryList { entries, is_rankfile } = read_entries(source, platform, dialect)
        .map_err(|error| source.explain_wrong_kind(FileKind::Hostfile).unwrap_or(error))?;
    if dialect == HostfileDialect::OpenMpi && !is_rankfile {
        return place_like_open_mpi(&entries, platform);
    }
    Placement::from_slots(entries.iter().map(|entry| (entry.host, entry.slot_count.unwrap_or(1))))
}

/// Applies the rules of [`HostfileDialect::OpenMpi`], which are those of PRRTE's `src/util/hostfile/hostfile.c`.
fn place_like_open_mpi(entries: &[Entry], platform: &Platform) -> Result<Placement, Error> {
    let mut occurrence_counts = FxHashMap::<HostId, u32>::default();
    for entry in entries {
        *occurrence_counts.entry(entry.host).or_default() += 1;
    }
    let default_slot_count = |host| if occurrence_counts[&host] == 1 { platform.core_count(host) } else { 1 };
    let slots = entries.iter().map(|entry| (entry.host, entry.slot_count.unwrap_or(default_slot_count(entry.host))));
    Ok(Placement::from_slots(slots)?.to_block_order())
}

/// The entries of a file in rank order, without the excluded hosts.
struct EntryList {
    entries: Vec<Entry>,
    /// Whether every line assigns one rank by number.
    is_rankfile: bool,
}

fn read_entries(source: &Source, platform: &Platform, dialect: HostfileDialect) -> Result<EntryList, Error> {
    let mut reader = Reader {
        platform,
        resolver: HostResolver::new(platform),
        dialect,
        entries: Vec::new(),
        rank_assignments: Vec::new(),
        unused_host_requests: Vec::new(),
        excluded_hosts: FxHashSet::default(),
        name_count: 0,
    };
    for span in line::find_content_spans(source) {
        let span = span?;
        reader.read_line(&source.text[span.clone()], &span).map_err(|cause| source.build_error(span, cause))?;
    }
    // In a file that also has ordinary lines, Open MPI ignores the rank numbers.
    let is_rankfile = reader.rank_assignments.len() == reader.entries.len() && reader.unused_host_requests.is_empty();
    let mut entries = if is_rankfile { reader.sort_by_rank(source)? } else { reader.insert_unused_hosts(source)? };
    entries.retain(|entry| !reader.excluded_hosts.contains(&entry.host) && entry.slot_count != Some(0));
    if entries.is_empty() {
        return Err(Error::new(format!("{} names no host with a slot; list one host per line", source.name)));
    }
    Ok(EntryList { entries, is_rankfile })
}

impl Reader<'_> {
    /// Records the line `text`, which has no comment and lies at `span`.
    fn read_line(&mut self, text: &str, span: &Span) -> Result<(), String> {
        match line::parse_line(text, self.platform, self.dialect)? {
            Line::Hosts { list, slot_count } => {
                for item in line::split_host_items(list, self.platform) {
                    self.read_host_item(item?, slot_count)?;
                }
            }
            Line::RelativeHost { index, slot_count } => {
                let host = self.resolver.resolve_index(index)?;
                self.count_names(1)?;
                self.entries.push(Entry { host, slot_count: slot_count.or(Some(self.platform.core_count(host))) });
            }
            Line::UnusedHosts { host_count, slot_count } => {
                self.count_names(1)?;
                let (entry_index, span) = (self.entries.len(), span.clone());
                self.unused_host_requests.push(UnusedHostRequest { entry_index, host_count, slot_count, span });
            }
            Line::Rank { rank, host } => {
                let host = match line::parse_relative_index(host) {
                    Some(index) => self.resolver.resolve_index(index)?,
                    None => self.resolver.resolve_name(host)?,
                };
                self.count_names(1)?;
                self.entries.push(Entry { host, slot_count: Some(1) });
                self.rank_assignments.push(RankAssignment { rank, host, span: span.clone() });
            }
        }
        Ok(())
    }

    /// Adds or excludes the hosts of `item`. `line_slot_count` is the line's `slots` option.
    fn read_host_item(&mut self, item: HostItem, line_slot_count: Option<u32>) -> Result<(), String> {
        if let (Some(first), Some(second)) = (item.slot_count, line_slot_count) {
            return Err(format!("the slot count is given twice, as {first} and {second}; remove one"));
        }
        self.count_names(item.pattern.count_names())?;
        for name in item.pattern.expand() {
            let host = self.resolver.resolve_name(&name)?;
            if item.is_excluded {
                self.excluded_hosts.insert(host);
            } else {
                self.entries.push(Entry { host, slot_count: item.slot_count.or(line_slot_count) });
            }
        }
        Ok(())
    }

    fn count_names(&mut self, added_count: u64) -> Result<(), String> {
        self.name_count = self.name_count.saturating_add(added_count);
        if self.name_count > limits::MAX_HOSTFILE_ENTRIES {
            return Err(format!("the hostfile has more than the limit of {} host names", limits::MAX_HOSTFILE_ENTRIES));
        }
        Ok(())
    }

    /// Returns the entries of a rankfile, whose ranks must be 0 to n - 1 in any order.
    fn sort_by_rank(&mut self, source: &Source) -> Result<Vec<Entry>, Error> {
        self.rank_assignments.sort_by_key(|assignment| assignment.rank);
        for (expected_rank, RankAssignment { rank, span, .. }) in (0..).zip(&self.rank_assignments) {
            if *rank < expected_rank {
                return Err(source.build_error(span.clone(), format!("rank {rank} is assigned twice; remove one line")));
            } else if *rank > expected_rank {
                let message = format!("rank {rank} is assigned, but rank {expected_rank} is not; add a line for it");
                return Err(source.build_error(span.clone(), message));
            }
        }
        Ok(self
            .rank_assignments
            .iter()
            .map(|assignment| Entry { host: assignment.host, slot_count: Some(1) })
            .collect())
    }

    /// Returns the entries, with those for each `+e` line inserted at its position.
    fn insert_unused_hosts(&self, source: &Source) -> Result<Vec<Entry>, Error> {
        let used_hosts: FxHashSet<HostId> = self.entries.iter().map(|entry| entry.host).collect();
        let mut unused_hosts = (0..self.platform.host_count())
            .filter(|host| !used_hosts.contains(host) && !self.excluded_hosts.contains(host));
        let (mut entries, mut copied_count) = (Vec::new(), 0);
        for request in &self.unused_host_requests {
            entries.extend(&self.entries[copied_count..request.entry_index]);
            copied_count = request.entry_index;
            let requested_count = request.host_count.map_or(usize::MAX, |count| count as usize);
            let hosts: Vec<HostId> = unused_hosts.by_ref().take(requested_count).collect();
            if request.host_count.is_some() && hosts.len() < requested_count {
                let message = format!("{requested_count} unused hosts are requested, but only {} remain", hosts.len());
                return Err(source.build_error(request.span.clone(), message));
            }
            for host in hosts {
                entries.push(Entry { host, slot_count: request.slot_count.or(Some(self.platform.core_count(host))) });
            }
        }
        entries.extend(&self.entries[copied_count..]);
        Ok(entries)
    }
}
