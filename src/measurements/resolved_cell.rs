//! Measured cells translated into the simulator's terms: a call, a placement and choices of the registry.

use std::collections::BTreeSet;

use super::{AlgorithmResolver, AlgorithmTime, MeasuredCell};
use crate::{
    algorithms::{Call, Choice, Nodes, find_schedule_representatives},
    platform::{Cluster, Placement},
    rules::Rules,
    simulator::{self, Limits, Outcome, Run, Simulator},
};

/// A measured cell that can be simulated.
#[derive(Clone)]
pub struct ResolvedCell<'a> {
    /// The cell as it was measured, including the algorithms that have no model.
    pub measured: &'a MeasuredCell,
    /// The call that the benchmark made.
    pub call: Call,
    /// The measured algorithms that have a model. Never empty.
    pub algorithms: Vec<ResolvedAlgorithm<'a>>,
    /// The cluster's whole placement, which all cells share. A cell's own placement is derived from it on demand, so
    /// that memory does not grow with cells times ranks.
    available_placement: Placement,
    /// The rules that select the algorithms of nested collectives.
    nested_rules: &'a Rules,
}

/// A measured time with the choice that ran.
#[derive(Clone, Copy)]
pub struct ResolvedAlgorithm<'a> {
    /// The measured name and time.
    pub time: &'a AlgorithmTime,
    /// The registry's model of that algorithm.
    pub choice: Choice,
}

impl AlgorithmResolver {
    /// Resolves the cells that fit on `cluster` and have an algorithm with a model, in their order.
    ///
    /// Appends one message to `warnings` for each distinct reason for which a cell or an algorithm is skipped.
    pub fn resolve_cells<'a>(
        &'a self,
        cells: &'a [MeasuredCell],
        cluster: &Cluster,
        warnings: &mut Vec<String>,
    ) -> Vec<ResolvedCell<'a>> {
        let mut skip_reasons = BTreeSet::new();
        let resolved = cells.iter().filter_map(|cell| self.resolve_cell(cell, cluster, &mut skip_reasons)).collect();
        warnings.extend(skip_reasons.iter().map(|reason| format!("not simulated: {reason}")));
        resolved
    }

    fn resolve_cell<'a>(
        &'a self,
        cell: &'a MeasuredCell,
        cluster: &Cluster,
        skip_reasons: &mut BTreeSet<String>,
    ) -> Option<ResolvedCell<'a>> {
        let key = &cell.key;
        let Some(placement) = key.place_ranks(cluster.placement()) else {
            skip_reasons.insert(format!(
                "the runs on {} ranks need more nodes than the platform has; check `nodes` and `ranks_per_node`",
                key.ranks
            ));
            return None;
        };
        let call = Nodes::new(placement.hosts()[..key.ranks as usize].iter().copied()).call(key.bytes);
        let mut algorithms = Vec::new();
        for time in &cell.times {
            match self.resolve_choice(key.collective, time, &call) {
                Ok(choice) => algorithms.push(ResolvedAlgorithm { time, choice }),
                Err(reason) => drop(skip_reasons.insert(reason)),
            }
        }
        (!algorithms.is_empty()).then(|| ResolvedCell {
            measured: cell,
            call,
            algorithms,
            available_placement: cluster.placement().clone(),
            nested_rules: &self.default_rules,
        })
    }
}

impl ResolvedCell<'_> {
    fn place_ranks(&self) -> Placement {
        self.measured.key.place_ranks(&self.available_placement).expect("the cell was resolved on this placement")
    }

    /// Returns whether this cell and `placement` are both mapped in blocks or both round-robin.
    ///
    /// The mapping makes no difference with one rank per node, or with all ranks on one node.
    pub(super) fn has_same_mapping(&self, placement: &Placement) -> bool {
        !(2..self.call.ranks).contains(&self.call.ranks_per_node)
            || self.place_ranks().is_in_block_order() == placement.is_in_block_order()
    }

    /// Returns `cluster` with ranks placed as in the benchmark. It must have the hosts that the cell was resolved on.
    pub fn apply_placement(&self, cluster: &Cluster) -> Cluster {
        cluster.with_placement(self.place_ranks())
    }

    /// Returns the simulator's input for `choice` in this cell.
    pub fn create_run(&self, choice: Choice) -> Run<'_> {
        Run::new(choice, self.call, self.nested_rules)
    }

    /// Simulates each of [`Self::algorithms`] on `cluster`, and stops a simulation whose effort exceeds `max_effort`.
    ///
    /// Algorithms with the same schedule share one simulation, whose effort is reported for the first of them only.
    pub fn simulate(&self, cluster: &Cluster, max_effort: u64) -> Result<Vec<Outcome>, simulator::Error> {
        let cluster = self.apply_placement(cluster);
        let mut simulator = Simulator::new(&cluster);
        let limits = Limits { effort: max_effort, ..Limits::NONE };
        let choices = self.algorithms.iter().map(|algorithm| algorithm.choice);
        let mut outcomes: Vec<Outcome> = Vec::with_capacity(self.algorithms.len());
        for (choice, representative) in choices.clone().zip(find_schedule_representatives(choices, &self.call)) {
            outcomes.push(match outcomes.get(representative) {
                Some(&shared) => Outcome { message_count: 0, effort: 0, ..shared },
                None => simulator.run(&self.create_run(choice), limits)?,
            });
        }
        Ok(outcomes)
    }
}
