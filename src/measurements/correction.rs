//! Corrects simulated times by the ratio of measured to simulated time in nearby measured cells.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use itertools::Itertools;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::{AlgorithmResolver, Measurements, ResolvedCell, nearest::NearestCallIndex};
use crate::{
    algorithms::{Call, Choice, Collective, Schedule, find_schedule_representatives},
    platform::Cluster,
    simulator,
    statistics::{compute_median, compute_weighted_geometric_mean},
    targets::Target,
};

/// The effort limit for simulating one measured algorithm, which is a few seconds of CPU time. Beyond it there is no
/// ratio, and the measured time applies to its own cell only.
const MAX_SIMULATION_EFFORT: u64 = 5_000_000;
/// The number of measured cells from which a ratio is interpolated: all that surround a cell in a regular grid.
const NEIGHBOUR_COUNT: usize = 8;
/// The distance, in doublings of ranks, at which the logarithm of a ratio has decayed to 1/e of its value.
const DECAY_DISTANCE: f64 = 2.0;
/// Measured cells closer than this to a call count as dense. It is just under one doubling of bytes, so sizes that
/// are powers of two are not dense.
const DENSE_DISTANCE: f64 = 0.69;
/// The minimum number of dense cells for which their median replaces the weighted mean.
const MIN_DENSE_CELLS: usize = 4;
/// Under [`CorrectionBasis::MeasurementsOnly`], the factor for a choice that no neighbour measured. It is large enough
/// to lose against any measured choice.
const UNMEASURED_FACTOR: f64 = 1e6;

/// The prediction that a [`Correction`] multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CorrectionBasis {
    /// Simulated times. The correction decays to 1 with the distance from the measured cells.
    Simulation,
    /// [`estimate_trend_seconds`], for a cluster that only places ranks. The correction applies at any distance.
    MeasurementsOnly,
}

/// Ratios of measured to predicted times, by collective. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Correction {
    point_sets: Arc<BTreeMap<Collective, PointSet>>,
    basis: CorrectionBasis,
    /// A hash of all measured times and ratios.
    digest: [u8; 32],
}

/// The measured cells of one collective, indexed for exact and nearest-neighbour queries.
#[derive(Debug)]
struct PointSet {
    points: Vec<MeasuredPoint>,
    /// Indices into `points`. A call has several if it was measured in several runs.
    indices_by_call: HashMap<Call, Vec<usize>>,
    nearest_index: NearestCallIndex,
}

/// One measured cell with its ratios of measured to predicted time.
#[derive(Clone, Debug)]
pub struct MeasuredPoint {
    /// The call that was measured.
    pub call: Call,
    times: Vec<MeasuredTime>,
    /// The ratio that is assumed for the choices that were not measured in this cell.
    fallback_ratio: f64,
}

/// The measured time of one choice at a [`MeasuredPoint`].
#[derive(Clone, Copy, Debug)]
struct MeasuredTime {
    choice: Choice,
    schedule: Schedule,
    seconds: f64,
    /// Measured over predicted time, or `None` if the simulation exceeded its effort limit.
    ratio: Option<f64>,
}

/// The ratio that a neighbouring cell contributes to an interpolation.
struct NeighbourRatio {
    distance: f64,
    ratio: f64,
}

impl Correction {
    /// Builds the correction of `cluster` from all collectives in `measurements`.
    ///
    /// `target` names the MPI library that was measured. Each kind of skipped time adds a message to `warnings`.
    pub fn from_measurements(
        cluster: &Cluster,
        measurements: &Measurements,
        target: Option<&Target>,
        basis: CorrectionBasis,
        warnings: &mut Vec<String>,
    ) -> Result<Self, simulator::Error> {
        warnings.extend(measurements.describe_unused_point_to_point_times());
        let (cells, resolver) = (measurements.group_into_cells(), AlgorithmResolver::new(target, cluster));
        let resolved_cells = resolver.resolve_cells(&cells, cluster, warnings);
        Self::from_cells(cluster, &resolved_cells, basis, warnings)
    }

    /// Builds the correction of `cluster` from `cells`.
    ///
    /// Cells with another rank mapping than the cluster's do not apply to it. They add a message to `warnings`.
    pub fn from_cells(
        cluster: &Cluster,
        cells: &[ResolvedCell],
        basis: CorrectionBasis,
        warnings: &mut Vec<String>,
    ) -> Result<Self, simulator::Error> {
        let applicable: Vec<_> = cells.par_iter().filter(|cell| cell.has_same_mapping(cluster.placement())).collect();
        if applicable.len() < cells.len() {
            warnings.push(format!(
                "skipped {} measured cell(s) whose `map` differs from the cluster's rank mapping; see --map",
                cells.len() - applicable.len()
            ));
        }
        let points: Vec<_> = applicable.par_iter().map(|cell| MeasuredPoint::new(cluster, cell, basis)).collect();

        let mut hasher = Sha256::new_with_prefix(format!("{basis:?}"));
        let mut points_by_collective = BTreeMap::<Collective, Vec<MeasuredPoint>>::new();
        for (cell, point) in applicable.iter().zip(points) {
            let (collective, point) = (cell.measured.key.collective, point?);
            hasher.update(format!("{collective} {point:?}"));
            points_by_collective.entry(collective).or_default().push(point);
        }
        let point_sets =
            points_by_collective.into_iter().map(|(collective, points)| (collective, PointSet::new(points)));
        Ok(Self { point_sets: Arc::new(point_sets.collect()), basis, digest: hasher.finalize().into() })
    }

    /// Returns whether no measured cell applies to the cluster.
    pub fn is_empty(&self) -> bool {
        self.point_sets.is_empty()
    }

    /// Returns whether the basis is [`CorrectionBasis::MeasurementsOnly`].
    pub fn is_measurements_only(&self) -> bool {
        self.basis == CorrectionBasis::MeasurementsOnly
    }

    /// Returns the collectives that have measured cells.
    pub fn get_collectives(&self) -> impl Iterator<Item = Collective> {
        self.point_sets.keys().copied()
    }

    /// Returns the measured cells of `collective`.
    pub fn get_points(&self, collective: Collective) -> &[MeasuredPoint] {
        self.point_sets.get(&collective).map_or(&[], |point_set| &point_set.points)
    }

    /// Returns the measured cell of `collective` that is nearest to `call`, if there is any.
    pub fn find_nearest_point(&self, collective: Collective, call: &Call) -> Option<&MeasuredPoint> {
        let point_set = self.point_sets.get(&collective)?;
        point_set.nearest_index.find_nearest(call, 1).first().map(|neighbour| &point_set.points[neighbour.index])
    }

    /// Returns the measured time of `choice` if exactly this call was measured: the median over all runs.
    pub fn get_measured_seconds(&self, choice: Choice, call: &Call) -> Option<f64> {
        let point_set = self.point_sets.get(&choice.collective())?;
        let points = point_set.indices_by_call.get(call)?.iter().map(|&index| &point_set.points[index]);
        compute_median(points.flat_map(|point| point.find_equivalent_times(choice, call)).map(|time| time.seconds))
    }

    /// Returns the factor by which the predicted time of `choice` in `call` is to be multiplied.
    pub fn compute_factor(&self, choice: Choice, call: &Call) -> f64 {
        let ratios = self.collect_neighbour_ratios(choice, call);
        match (ratios.first(), self.basis) {
            (None, CorrectionBasis::MeasurementsOnly) => UNMEASURED_FACTOR,
            (None, CorrectionBasis::Simulation) => 1.0,
            (Some(_), CorrectionBasis::MeasurementsOnly) => interpolate_ratio(&ratios),
            (Some(nearest), CorrectionBasis::Simulation) => {
                let decay = libm::exp(-(nearest.distance / DECAY_DISTANCE).powi(2));
                libm::pow(interpolate_ratio(&ratios), decay)
            }
        }
    }

    /// Returns the ratios for `choice` in the measured cells nearest to `call`, sorted by distance.
    fn collect_neighbour_ratios(&self, choice: Choice, call: &Call) -> Vec<NeighbourRatio> {
        let Some(point_set) = self.point_sets.get(&choice.collective()) else { return Vec::new() };
        let mut ratios = Vec::new();
        for neighbour in point_set.nearest_index.find_nearest(call, NEIGHBOUR_COUNT) {
            let point = &point_set.points[neighbour.index];
            let measured_ratio =
                compute_median(point.find_equivalent_times(choice, call).filter_map(|time| time.ratio));
            let fallback_ratio = (!self.is_measurements_only()).then_some(point.fallback_ratio);
            if let Some(ratio) = measured_ratio.or(fallback_ratio) {
                ratios.push(NeighbourRatio { distance: neighbour.distance, ratio });
            }
        }
        ratios
    }

    /// Returns a hash of `prefix` and of this correction, as the key for cached results that depend on both.
    pub fn compute_fingerprint(&self, prefix: [u8; 32]) -> [u8; 32] {
        Sha256::new_with_prefix(prefix).chain_update(self.digest).finalize().into()
    }
}

/// Returns the time of a tree algorithm on a typical cluster: `log2(ranks) * (10 us + bytes / (1 GB/s))`.
///
/// It is the same for all choices, so it shapes the interpolation between measured cells and favours no algorithm.
pub fn estimate_trend_seconds(call: &Call) -> f64 {
    libm::log2(call.ranks.max(2).into()) * (10e-6 + call.bytes as f64 * 1e-9)
}

/// Interpolates between `neighbours`, of which there is at least one.
///
/// The result is their geometric mean, weighted by the inverse cube of the distance. Where measurements are dense it
/// is the median of the close ones instead, which is robust against outliers.
fn interpolate_ratio(neighbours: &[NeighbourRatio]) -> f64 {
    /// Keeps the weight finite at distance 0.
    const EPSILON: f64 = 1e-9;
    let close = neighbours.iter().filter(|neighbour| neighbour.distance < DENSE_DISTANCE);
    let ratio = if close.clone().count() >= MIN_DENSE_CELLS {
        compute_median(close.map(|neighbour| neighbour.ratio))
    } else {
        compute_weighted_geometric_mean(
            neighbours.iter().map(|neighbour| (neighbour.ratio, 1.0 / (neighbour.distance.powi(3) + EPSILON))),
        )
    };
    ratio.expect("there is at least one neighbour")
}

impl PointSet {
    fn new(points: Vec<MeasuredPoint>) -> Self {
        let calls = || points.iter().map(|point| point.call);
        Self {
            indices_by_call: calls().zip(0..).into_group_map(),
            nearest_index: NearestCallIndex::new(calls()),
            points,
        }
    }
}

impl MeasuredPoint {
    /// Predicts the time of each algorithm of `cell` on `basis`, and records the ratios.
    fn new(cluster: &Cluster, cell: &ResolvedCell, basis: CorrectionBasis) -> Result<Self, simulator::Error> {
        let call = cell.call;
        let predictions = match basis {
            CorrectionBasis::Simulation => cell
                .simulate(cluster, MAX_SIMULATION_EFFORT)?
                .iter()
                .map(|outcome| outcome.finished_seconds())
                .collect(),
            CorrectionBasis::MeasurementsOnly => vec![Some(estimate_trend_seconds(&call)); cell.algorithms.len()],
        };
        let mut times = Vec::with_capacity(cell.algorithms.len());
        for (algorithm, predicted_seconds) in cell.algorithms.iter().zip(predictions) {
            let (choice, seconds) = (algorithm.choice, algorithm.time.seconds);
            let ratio = predicted_seconds.filter(|&predicted| predicted > 0.0).map(|predicted| seconds / predicted);
            times.push(MeasuredTime { choice, schedule: choice.resolve_schedule(&call), seconds, ratio });
        }
        // An error that several algorithms share probably applies to the unmeasured ones too. Only a slowdown is
        // transferred, so that no choice wins because of a speedup that was not measured for it.
        let representatives = find_schedule_representatives(times.iter().map(|time| time.choice), &call);
        let ratios = representatives.into_iter().unique().filter_map(|index| times[index].ratio).collect_vec();
        let shared_ratio = if ratios.len() > 1 { compute_median(ratios) } else { None };
        Ok(Self { call, times, fallback_ratio: shared_ratio.map_or(1.0, |ratio| ratio.max(1.0)) })
    }

    /// Returns the choices that were measured in this cell.
    pub fn get_choices(&self) -> impl Iterator<Item = Choice> {
        self.times.iter().map(|time| time.choice)
    }

    /// Returns the times of the choices that have the same schedule as `choice`, both in this cell and in `call`.
    fn find_equivalent_times<'a>(&'a self, choice: Choice, call: &'a Call) -> impl Iterator<Item = &'a MeasuredTime> {
        let get_schedule = |choice: Choice, call| choice.check(call).is_ok().then(|| choice.resolve_schedule(call));
        let (schedule_at_point, schedule_at_call) = (get_schedule(choice, &self.call), get_schedule(choice, call));
        self.times.iter().filter(move |time| {
            Some(time.schedule) == schedule_at_point && get_schedule(time.choice, call) == schedule_at_call
        })
    }
}
