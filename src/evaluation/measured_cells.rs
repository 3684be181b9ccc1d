//! Predicts the times of the algorithms that were measured in a cell.

use itertools::Itertools;
use rayon::prelude::*;

use super::{RunTime, time_run};
use crate::{
    algorithms::find_schedule_representatives,
    measurements::{Residual, ResolvedCell, compute_residuals},
    platform::Cluster,
    simulator::{Error, Simulator},
};

/// Returns the time of each algorithm of `cell`: exact up to `max_exact_effort`, and estimated above it. Algorithms
/// with the same schedule share one run. Returns `None` if an algorithm exceeds a resource limit of the simulator.
pub fn time_cell(cell: &ResolvedCell, cluster: &Cluster, max_exact_effort: u64) -> Result<Option<Vec<RunTime>>, Error> {
    let cluster = cell.apply_placement(cluster);
    let mut simulator = Simulator::new(&cluster);
    let choices = cell.algorithms.iter().map(|algorithm| algorithm.choice);
    let mut times = Vec::<RunTime>::new();
    for (choice, representative) in choices.clone().zip(find_schedule_representatives(choices, &cell.call)) {
        let time = match times.get(representative) {
            Some(&shared_time) => Some(shared_time),
            None => time_run(&mut simulator, &cell.create_run(choice), max_exact_effort)?,
        };
        let Some(time) = time else { return Ok(None) };
        times.push(time);
    }
    Ok(Some(times))
}

/// Returns the residuals of the times of [`time_cell`] in all `cells`, in their order.
pub fn list_residuals(
    cells: &[ResolvedCell],
    cluster: &Cluster,
    max_exact_effort: u64,
) -> Result<Vec<Residual>, Error> {
    let times_by_cell: Vec<_> = cells.par_iter().map(|cell| time_cell(cell, cluster, max_exact_effort)).collect();
    let mut residuals = Vec::new();
    for (cell, times) in cells.iter().zip(times_by_cell) {
        if let Some(times) = times? {
            residuals.extend(compute_residuals(cell, &times.iter().map(|time| time.seconds).collect_vec()));
        }
    }
    Ok(residuals)
}
