//! Fits the default constants of the hardware model to several machines, so that each can be left out.
//!
//! The predicted times of a fixed sample of cheap cells are linearised in the logarithms of the constants. A robust
//! regression then minimises the errors between the algorithms of a cell, and with less weight the absolute errors.

use coll_tune::{
    measurements::{AlgorithmResolver, CellSplit, MeasuredCell, ResolvedCell},
    platform::{Cluster, Constants},
};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::data::{Machine, build_cluster, get_core_order};

/// A constant that is fitted.
struct Parameter {
    /// A key of `--cfg`, or one of the names that [`format_settings`] combines into tables.
    name: &'static str,
    /// The mean of its prior: the default of release 0.1.0, or else an estimate from data sheets.
    prior: f64,
    get_default: fn(&Constants) -> f64,
}

const fn define_parameter(name: &'static str, prior: f64, get_default: fn(&Constants) -> f64) -> Parameter {
    Parameter { name, prior, get_default }
}

const PARAMETERS: [Parameter; 15] = [
    define_parameter("send time", 0.15e-6, |constants| constants.overheads.send.evaluate(1).seconds),
    define_parameter("receive time", 0.15e-6, |constants| constants.overheads.receive.evaluate(1).seconds),
    define_parameter("eager time per byte", 0.1e-9, |constants| constants.overheads.send.evaluate(1).seconds_per_byte),
    define_parameter("rendezvous factor", 4.0, |constants| constants.latency_factor.evaluate(u64::MAX)),
    define_parameter("coll-tune/reduce-bandwidth", 5e9, |constants| constants.reduce_seconds_per_byte.recip()),
    define_parameter("coll-tune/copy-bandwidth", 10e9, |constants| constants.copy_seconds_per_byte.recip()),
    define_parameter("coll-tune/memory-bandwidth", 50e9, |constants| constants.memory_bandwidth.unwrap()),
    define_parameter("coll-tune/message-rate", 20e6, |constants| constants.node.message_rate),
    define_parameter("coll-tune/numa-bandwidth", 15e9, |constants| constants.node.domain_link.bandwidth),
    define_parameter("coll-tune/numa-latency", 0.15e-6, |constants| constants.node.domain_link.latency),
    define_parameter("coll-tune/socket-bandwidth", 25e9, |constants| constants.node.socket_link.bandwidth),
    define_parameter("coll-tune/socket-latency", 0.25e-6, |constants| constants.node.socket_link.latency),
    define_parameter("coll-tune/datatype-time", 1.5e-6, |constants| constants.library.datatype_seconds),
    define_parameter("coll-tune/mmap-bandwidth", 3e9, |constants| constants.library.mapping_seconds_per_byte.recip()),
    define_parameter("coll-tune/trim-bandwidth", 10e9, |constants| constants.library.trimming_seconds_per_byte.recip()),
];

/// One number for each of [`PARAMETERS`].
pub type Values = [f64; PARAMETERS.len()];

/// The cells of each machine that are fitted, and the effort limit of each of their simulations.
const SAMPLED_CELL_COUNT: usize = 100;
const MAX_EFFORT: u64 = 10_000;
const FINITE_DIFFERENCE_FACTOR: f64 = 1.25;
/// The weight of the absolute errors, relative to that of the errors within a cell.
const ABSOLUTE_WEIGHT: f64 = 0.1;
/// The errors within a cell, and the absolute ones, beyond which the loss grows linearly.
const HUBER_SCALES: [f64; 2] = [0.1, 0.4];
/// The weight of each prior, relative to that of all machines together.
const PRIOR_WEIGHT: f64 = 6e-4;
/// The sweeps of coordinate descent, after which the values change by less than 1%.
const SWEEP_COUNT: usize = 60;

/// One term of the regression: a log error under the default constants, and the derivatives of its prediction.
#[derive(Clone)]
pub struct Row {
    log_error: f64,
    sensitivities: Values,
    weight: f64,
    huber_scale: f64,
}

pub fn get_default_values(cluster: &Cluster) -> Values {
    PARAMETERS.each_ref().map(|parameter| (parameter.get_default)(cluster.constants()))
}

/// Formats `values` as the argument of `--cfg`.
pub fn format_settings(values: &Values) -> String {
    let [send, receive, per_byte, rendezvous, ..] = *values;
    let format_overhead = |seconds: f64| format!("0:{seconds:.2e}:{per_byte:.2e};8191:{seconds:.2e}:0");
    let (send, receive) = (format_overhead(send), format_overhead(receive));
    let keys = izip!(&PARAMETERS, values).filter(|(parameter, _)| parameter.name.contains('/'));
    let properties = keys.map(|(parameter, value)| format!("{}:{value:.2e}", parameter.name)).join(" ");
    format!("smpi/os:{send} smpi/ois:{send} smpi/or:{receive} smpi/lat-factor:0:1;8207:{rendezvous:.2} {properties}")
}

/// Returns the rows of `machine`, whose weights add up to about 1.
pub fn linearize_machine(machine: &Machine) -> Vec<Row> {
    let outline = machine.read_outline();
    let cluster = build_cluster(&outline, "");
    let is_cheap = |cell: &&MeasuredCell| (3..=256).contains(&cell.key.ranks) && get_core_order(cell) == "core";
    let mut sample = CellSplit::new(machine.cells.iter().filter(is_cheap).cloned().collect(), 1.0, 1).sample;
    sample.truncate(SAMPLED_CELL_COUNT);
    let resolver = AlgorithmResolver::new(Some(&machine.target), &cluster);
    let scaled_clusters = std::array::from_fn(|index| {
        let mut values = get_default_values(&cluster);
        values[index] *= FINITE_DIFFERENCE_FACTOR;
        build_cluster(&outline, &format_settings(&values))
    });
    let cells = resolver.resolve_cells(&sample, &cluster, &mut Vec::new());
    let mut rows: Vec<Row> =
        cells.into_par_iter().flat_map_iter(|cell| linearize_cell(cell, &cluster, &scaled_clusters)).collect();
    let total_weight: f64 = rows.iter().map(|row| row.weight).sum();
    rows.iter_mut().for_each(|row| row.weight /= total_weight);
    rows
}

/// Returns two rows for each distinct and cheap schedule of `cell`. Slow algorithms have a low weight.
fn linearize_cell(
    mut cell: ResolvedCell,
    cluster: &Cluster,
    scaled_clusters: &[Cluster; PARAMETERS.len()],
) -> Vec<Row> {
    let mut outcomes = cell.simulate(cluster, MAX_EFFORT).unwrap().into_iter();
    cell.algorithms.retain(|_| outcomes.next().is_some_and(|run| run.finished_seconds().is_some() && run.effort > 0));
    let predict = |cluster: &Cluster| {
        let outcomes = cell.simulate(cluster, u64::MAX).unwrap();
        outcomes.iter().map(|outcome| outcome.finished_seconds().unwrap().ln()).collect_vec()
    };
    let (log_times, scaled_log_times) = (predict(cluster), scaled_clusters.each_ref().map(predict));
    let best_seconds = cell.measured.times.iter().map(|time| time.seconds).fold(f64::INFINITY, f64::min);
    let mut rows = Vec::new();
    for (index, algorithm, log_time) in izip!(0.., &cell.algorithms, log_times) {
        rows.push(Row {
            log_error: algorithm.time.seconds.ln() - log_time,
            sensitivities: scaled_log_times
                .each_ref()
                .map(|times| (times[index] - log_time) / FINITE_DIFFERENCE_FACTOR.ln()),
            weight: best_seconds / algorithm.time.seconds,
            huber_scale: HUBER_SCALES[0],
        });
    }
    let total_weight: f64 = rows.iter().map(|row| row.weight).sum();
    let compute_mean = |get_value: &dyn Fn(&Row) -> f64| {
        rows.iter().map(|row| row.weight * get_value(row)).sum::<f64>() / total_weight
    };
    let relative_rows = rows.iter().map(|row| Row {
        log_error: row.log_error - compute_mean(&|other| other.log_error),
        sensitivities: std::array::from_fn(|index| {
            row.sensitivities[index] - compute_mean(&|other| other.sensitivities[index])
        }),
        ..*row
    });
    let absolute_rows =
        rows.iter().map(|row| Row { weight: ABSOLUTE_WEIGHT * row.weight, huber_scale: HUBER_SCALES[1], ..*row });
    relative_rows.chain(absolute_rows).collect()
}

/// Returns the values that fit the rows of `machines` best, by iteratively reweighted coordinate descent.
pub fn fit_values(default_values: &Values, machines: &[&[Row]]) -> Values {
    let mut rows = machines.concat();
    let mut values = *default_values;
    for index in (0..SWEEP_COUNT).flat_map(|_| 0..PARAMETERS.len()) {
        let prior_weight = PRIOR_WEIGHT * machines.len() as f64;
        let (mut gradient, mut curvature) =
            (prior_weight * (PARAMETERS[index].prior / values[index]).ln(), prior_weight);
        for row in &rows {
            let weight = row.weight / (row.log_error / row.huber_scale).hypot(1.0);
            gradient += weight * row.sensitivities[index] * row.log_error;
            curvature += weight * row.sensitivities[index].powi(2);
        }
        let log_step = gradient / curvature;
        values[index] *= log_step.exp();
        rows.iter_mut().for_each(|row| row.log_error -= log_step * row.sensitivities[index]);
    }
    values
}
