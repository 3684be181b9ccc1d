//! Runs a collective within a node on one node for all that are alike.
//!
//! That node runs in the time of its enclosing run, so its ranks keep their own entry times.

use rustc_hash::FxHashMap;

use super::{
    exchange::find_transfer,
    groups::{GroupId, Groups},
};
use crate::{algorithms::sampling::Loop, platform, simulator::state::SimulationState};

/// Divides the groups `ids` into classes that run the same collective on equal hardware. Returns one group of each
/// class, and makes the others its followers.
///
/// The node that is entered last represents its class, because it is the most likely to be on the critical path.
pub(super) fn select_representatives(
    engine: &mut SimulationState,
    groups: &mut Groups,
    ids: &[GroupId],
) -> Result<Vec<GroupId>, Box<platform::Error>> {
    let (mut classes, mut class_indices) = (Vec::<Vec<GroupId>>::new(), FxHashMap::default());
    for &id in ids {
        let Loop { kind, members, .. } = groups.records[id].marked_loop.expect("a node stage is a loop");
        let (path, _) = find_transfer(engine, members.first, members.last, 0)?;
        let overheads = std::ptr::from_ref(engine.processes[members.first as usize].overheads);
        let key = (kind, members.count, overheads, path.latency.to_bits(), path.uncontended_share.to_bits());
        let index = *class_indices.entry(key).or_insert(classes.len());
        classes.resize_with(class_indices.len(), Vec::new);
        classes[index].push(id);
    }
    let mut representatives = Vec::new();
    for mut class in classes {
        class.sort_by(|&a, &b| groups.records[a].entry_time.total_cmp(&groups.records[b].entry_time));
        let id = class.pop().expect("a class has a node");
        groups.records[id].followers = class;
        representatives.push(id);
    }
    Ok(representatives)
}

/// Gives the followers of group `id`, which has run its stage, its exit times shifted by their entry times.
pub(super) fn copy_exit_times(engine: &mut SimulationState, groups: &Groups, id: GroupId) {
    let representative = &groups.records[id];
    for follower in representative.followers.iter().map(|&id| &groups.records[id]) {
        let shift = follower.entry_time - representative.entry_time;
        for (&rank, &source_rank) in follower.ranks.iter().zip(&representative.ranks) {
            let exit_time = engine.processes[source_rank as usize].clock + shift;
            let clock = &mut engine.processes[rank as usize].clock;
            *clock = clock.max(exit_time);
        }
    }
}
