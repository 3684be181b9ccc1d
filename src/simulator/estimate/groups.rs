//! The ranks that are blocked at a mark, grouped by the mark's members.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::extrapolation::Extrapolation;
use crate::{
    algorithms::{
        Rank,
        sampling::{Loop, Members, Sample},
    },
    simulator::{ids::define_id, slab::Slab, state::SimulationState},
};

define_id!(pub(super) GroupId);

/// The members of one sampled loop or exchange.
#[derive(Default)]
pub(super) struct Group {
    /// `None` for an exchange.
    pub marked_loop: Option<Loop>,
    /// The members that have reached the mark. Once all have, they are in ascending order.
    pub ranks: Vec<Rank>,
    /// The members that have not reached the mark, or not finished the current pass.
    running_count: u32,
    /// The time at which each member entered the loop, in seconds.
    pub entry_times: Vec<f64>,
    /// The latest of them.
    pub entry_time: f64,
    /// The iterations of the latest pass that has been started.
    pub sample: Option<Sample>,
    pub extrapolation: Extrapolation,
    /// For a node stage, the groups of the other nodes that it represents.
    pub followers: Vec<GroupId>,
}

impl Group {
    /// Lists the clocks of the members, in seconds.
    pub fn list_clocks(&self, engine: &SimulationState) -> impl Iterator<Item = f64> {
        self.ranks.iter().map(|&rank| engine.processes[rank as usize].clock)
    }
}

/// What a blocked rank finds when it is polled again.
#[derive(Clone)]
pub(super) enum Release {
    Pass(Sample),
    Exit,
}

#[derive(Clone, Default)]
struct RankState {
    release: Option<Release>,
    /// The sampled loops that the rank is in, the innermost last.
    open_loops: SmallVec<GroupId, 4>,
}

pub(super) struct Groups {
    pub records: Slab<GroupId, Group>,
    /// The groups that some members have not reached yet.
    incomplete: FxHashMap<Members, GroupId>,
    /// The groups whose members are all blocked, in the order in which they became so.
    pub blocked: Vec<GroupId>,
    /// Indexed by rank. It stays empty in an exact run.
    ranks: Vec<RankState>,
    rank_count: usize,
}

impl Groups {
    pub fn new(rank_count: u32) -> Self {
        let (records, incomplete) = Default::default();
        Self { records, incomplete, blocked: Vec::new(), ranks: Vec::new(), rank_count: rank_count as usize }
    }

    /// Returns the release of `rank`, which it has only when it is polled after having blocked.
    pub fn take_release(&mut self, rank: Rank) -> Option<Release> {
        self.ranks.get_mut(rank as usize)?.release.take()
    }

    /// Blocks the running rank at the start of a loop, or at the end of an exchange if `marked_loop` is `None`.
    pub fn block_at_mark(&mut self, engine: &SimulationState, members: Members, marked_loop: Option<&Loop>) {
        let rank = engine.current_rank;
        self.ranks.resize_with(self.rank_count, RankState::default);
        let id = *self.incomplete.entry(members).or_insert_with(|| {
            let ranks = Vec::with_capacity(members.count as usize);
            let marked_loop = marked_loop.copied();
            self.records.insert(Group { marked_loop, ranks, running_count: members.count, ..Group::default() })
        });
        self.records[id].ranks.push(rank);
        self.ranks[rank as usize].open_loops.push(id);
        if self.block_member(id) {
            self.incomplete.remove(&members);
            let group = &mut self.records[id];
            group.ranks.sort_unstable();
            group.entry_times = group.list_clocks(engine).collect();
            group.entry_time = group.entry_times.iter().copied().fold(0.0, f64::max);
        }
    }

    /// Blocks `rank` at the end of a pass through its innermost loop.
    pub fn block_after_pass(&mut self, rank: Rank) {
        let id = *self.ranks[rank as usize].open_loops.last().expect("a pass belongs to an open loop");
        self.block_member(id);
    }

    /// Returns whether all members of the group are now blocked.
    fn block_member(&mut self, id: GroupId) -> bool {
        let group = &mut self.records[id];
        group.running_count -= 1;
        if group.running_count == 0 {
            self.blocked.push(id);
        }
        group.running_count == 0
    }

    /// Gives all members of a blocked group their release, and appends them to `runnable_ranks`.
    pub fn release_group(&mut self, id: GroupId, release: &Release, runnable_ranks: &mut Vec<Rank>) {
        let group = &mut self.records[id];
        group.running_count = group.ranks.len() as u32;
        runnable_ranks.extend(&group.ranks);
        for &rank in &group.ranks {
            let state = &mut self.ranks[rank as usize];
            state.release = Some(release.clone());
            if let Release::Exit = release {
                state.open_loops.pop();
            }
        }
        match release {
            Release::Pass(sample) => group.sample = Some(sample.clone()),
            Release::Exit => self.records.release(id),
        }
    }
}
