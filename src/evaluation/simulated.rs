//! The evaluator that runs the simulator.

use std::sync::Mutex;

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::{
    Error, Evaluator, Method, NestedSelector, NodeOccupancy, Stress, Trial,
    bounded::{run_bounded, run_traffic_bound},
    lock_ignoring_poison, run_or_estimate,
};
use crate::{
    algorithms::{Call, Nodes},
    platform::{Cluster, Route},
    simulator::{Estimate, Run, Simulator},
};

/// The spread of entry times under [`Stress::Skew`], in latencies of the route from the first rank to the last.
const SKEW_IN_LATENCIES: f64 = 10.0;
/// The factor on all latencies under [`Stress::Latency`].
const STRESSED_LATENCY_FACTOR: f64 = 1.2;
/// The factor on all bandwidths under [`Stress::Bandwidth`].
const STRESSED_BANDWIDTH_FACTOR: f64 = 0.8;
/// A simulator is dropped after a run with more messages than this, so that idle ones hold no large buffers. Creating
/// a new one is cheap compared with such a run.
const MAX_MESSAGES_FOR_REUSE: u64 = 1 << 20;

/// A cluster at each node occupancy and under each stress. It owns the clusters that the simulators borrow.
pub struct Scenarios {
    occupancies: Vec<NodeOccupancy>,
    /// One entry for each of `occupancies`.
    clusters: Vec<PerStress<Cluster>>,
    /// The time in seconds at which each rank enters a call under [`Stress::Skew`].
    skewed_arrivals: Vec<f64>,
    seed: u64,
}

/// One value for the unchanged cluster, and one for each stress that changes the cluster.
#[derive(Default)]
struct PerStress<T> {
    unchanged: T,
    scattered: T,
    higher_latency: T,
    lower_bandwidth: T,
}

impl<T> PerStress<T> {
    fn get(&self, stress: Option<Stress>) -> &T {
        match stress {
            None | Some(Stress::Root | Stress::Skew) => &self.unchanged,
            Some(Stress::Scatter) => &self.scattered,
            Some(Stress::Latency) => &self.higher_latency,
            Some(Stress::Bandwidth) => &self.lower_bandwidth,
        }
    }
}

impl Scenarios {
    /// Prepares `cluster` for evaluation. With `partly_filled_nodes`, multi-core nodes are also prepared with one rank
    /// each and half full. `seed` determines the scattered allocation and the skewed entry times.
    pub fn new(cluster: &Cluster, partly_filled_nodes: bool, seed: u64) -> Result<Self, Error> {
        let full_ranks_per_node = cluster.placement().max_ranks_per_node();
        let mut placed_clusters = Vec::new();
        for ranks_per_node in [1, full_ranks_per_node / 2].into_iter().dedup() {
            if partly_filled_nodes && (1..full_ranks_per_node).contains(&ranks_per_node) {
                placed_clusters.push(cluster.with_placement(cluster.placement().limit_ranks_per_node(ranks_per_node)));
            }
        }
        placed_clusters.retain(|cluster| cluster.max_ranks() > 1);
        placed_clusters.push(cluster.clone());

        let mut route = Route::default();
        cluster.find_route(cluster.get_host(0), cluster.get_host(cluster.max_ranks() - 1), &mut route)?;
        let mut random = fastrand::Rng::with_seed(seed);
        let draw_arrival = |_| random.f64() * SKEW_IN_LATENCIES * route.latency;
        Ok(Self {
            occupancies: placed_clusters.iter().map(describe_occupancy).collect(),
            clusters: placed_clusters.iter().map(|cluster| apply_stresses(cluster, seed)).collect(),
            skewed_arrivals: (0..cluster.max_ranks()).map(draw_arrival).collect(),
            seed,
        })
    }

    /// Returns an evaluator that simulates these scenarios. All threads can share it.
    pub fn create_evaluator(&self) -> impl Evaluator + '_ {
        let idle_simulators = self.clusters.iter().map(|_| PerStress::default()).collect();
        SimulatedEvaluator { scenarios: self, idle_simulators }
    }
}

fn describe_occupancy(cluster: &Cluster) -> NodeOccupancy {
    NodeOccupancy {
        ranks_per_node: cluster.placement().max_ranks_per_node(),
        max_ranks: cluster.max_ranks(),
        boundaries: cluster.find_topology_boundaries(),
    }
}

fn apply_stresses(cluster: &Cluster, seed: u64) -> PerStress<Cluster> {
    PerStress {
        unchanged: cluster.clone(),
        scattered: cluster.with_placement(cluster.placement().shuffle_nodes(seed)),
        higher_latency: cluster.with_scaled_links(STRESSED_LATENCY_FACTOR, 1.0),
        lower_bandwidth: cluster.with_scaled_links(1.0, STRESSED_BANDWIDTH_FACTOR),
    }
}

struct SimulatedEvaluator<'a> {
    scenarios: &'a Scenarios,
    /// A pool of simulators for each cluster of `scenarios`. They are reused because they keep routes and buffers.
    idle_simulators: Vec<PerStress<Mutex<Vec<Simulator<'a>>>>>,
}

impl Evaluator for SimulatedEvaluator<'_> {
    fn occupancies(&self) -> &[NodeOccupancy] {
        &self.scenarios.occupancies
    }

    fn build_call(&self, occupancy_index: usize, ranks: u32) -> Call {
        let hosts = self.scenarios.clusters[occupancy_index].unchanged.placement().hosts();
        Nodes::new(hosts[..ranks as usize].iter().copied()).call(0)
    }

    fn list_size_breakpoints(&self) -> Vec<u64> {
        self.scenarios.clusters[0].unchanged.constants().list_size_breakpoints()
    }

    fn compute_fingerprint(&self) -> [u8; 32] {
        let mut hash = Sha256::new_with_prefix(self.scenarios.seed.to_le_bytes());
        for clusters in &self.scenarios.clusters {
            hash.update(clusters.unchanged.compute_fingerprint());
        }
        hash.finalize().into()
    }

    fn evaluate(&self, trial: &Trial, nested: &NestedSelector) -> Result<Estimate, Error> {
        let mut run = Run::new(trial.choice, trial.call, nested.as_selector());
        match trial.stress {
            Some(Stress::Root) => run.root = trial.call.ranks / 2,
            Some(Stress::Skew) => run.arrivals = &self.scenarios.skewed_arrivals[..trial.call.ranks as usize],
            None | Some(Stress::Scatter | Stress::Latency | Stress::Bandwidth) => {}
        }
        let cluster = self.scenarios.clusters[trial.occupancy_index].get(trial.stress);
        let pool = self.idle_simulators[trial.occupancy_index].get(trial.stress);
        let idle_simulator = lock_ignoring_poison(pool).pop();
        let mut simulator = idle_simulator.unwrap_or_else(|| Simulator::new(cluster));
        let outcome = match trial.method {
            Method::Exact => run_bounded(&mut simulator, &run, trial.limits)?.into(),
            Method::ExactOrEstimate => {
                run_or_estimate(&mut simulator, &run, trial.limits.seconds, trial.limits.effort)?
            }
            Method::LowerBound => run_traffic_bound(&mut simulator, &run, trial.limits)?.into(),
        };
        if outcome.message_count <= MAX_MESSAGES_FOR_REUSE {
            lock_ignoring_poison(pool).push(simulator);
        }
        Ok(outcome)
    }
}
