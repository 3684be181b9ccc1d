//! Property tests: the solver's optimisations do not change results, and bounds and limits are valid.

use std::{
    ops::RangeInclusive,
    sync::{Arc, LazyLock},
};

use coll_tune::{
    algorithms::{self, Choice, Collective},
    platform::{Cluster, Model, Placement, Platform},
    simulator::{self, Limits, Run, Simulator, Status},
};
use itertools::iproduct;
use proptest::{prelude::*, sample::Index};

use crate::support::{SAMPLES, project_path, seeded};

/// A platform with the constraints that the samples lack: narrow fatpipes, a TCP window and unequal latencies.
const FATPIPES: &str = r#"<platform version="4.1">
  <config><prop id="network/TCP-gamma" value="65536"/></config>
  <zone id="all" routing="Full">
    <cluster id="a" prefix="a" suffix="" radical="0-5" speed="1Gf" bw="1GBps" lat="3us" core="2"
             bb_bw="700MBps" bb_lat="1us" bb_sharing_policy="FATPIPE" loopback_bw="5GBps" loopback_lat="0"/>
    <cluster id="b" prefix="b" suffix="" radical="0-6" speed="1Gf" bw="2GBps" lat="7us" limiter_link="3GBps"/>
    <cluster id="c" prefix="c" suffix="" radical="0-8" speed="1Gf" bw="3GBps" lat="31us" sharing_policy="SHARED"/>
    <link id="thin" bandwidth="330MBps" latency="11us" sharing_policy="FATPIPE"/>
    <link id="wide" bandwidth="4GBps" latency="20us"/>
    <zoneRoute src="a" dst="b" gw_src="aa_router" gw_dst="bb_router"><link_ctn id="thin"/></zoneRoute>
    <zoneRoute src="a" dst="c" gw_src="aa_router" gw_dst="cc_router"><link_ctn id="thin"/></zoneRoute>
    <zoneRoute src="b" dst="c" gw_src="bb_router" gw_dst="cc_router"><link_ctn id="wide"/></zoneRoute>
  </zone>
</platform>"#;

/// Every platform under both models, with ordered and with scattered hosts.
static CLUSTERS: LazyLock<Vec<Cluster>> = LazyLock::new(|| {
    let samples = SAMPLES.map(|name| Platform::load(&project_path(&format!("platforms/{name}.xml")), &[]));
    let platforms = samples.into_iter().chain([Platform::parse(FATPIPES, "fatpipes.xml", &[])]);
    let platforms = platforms.map(|platform| Arc::new(platform.unwrap()));
    let clusters = iproduct!(platforms, [Model::Smpi, Model::Hardware], [false, true]);
    let clusters = clusters.map(|(platform, model, scatter)| {
        let placement = Placement::filling(&platform).unwrap();
        Cluster::new(platform, if scatter { placement.shuffle_nodes(1) } else { placement }, model).unwrap()
    });
    clusters.collect()
});

/// A random run.
#[derive(Debug)]
pub struct Case {
    pub cluster_index: usize,
    pub choice: Choice,
    pub ranks: u32,
    pub bytes: u64,
    pub root: u32,
    pub arrivals: Vec<f64>,
}

impl Case {
    pub fn get_cluster(&self) -> &'static Cluster {
        &CLUSTERS[self.cluster_index]
    }

    pub fn build_run(&self) -> Run<'_> {
        let call = Simulator::new(self.get_cluster()).call(self.ranks, self.bytes);
        Run { root: self.root, arrivals: &self.arrivals, ..Run::new(self.choice, call, &self.choice) }
    }
}

fn generate_cases() -> impl Strategy<Value = Case> {
    generate_cases_with_ranks(2..=28)
}

pub fn generate_cases_with_ranks(ranks: RangeInclusive<u32>) -> impl Strategy<Value = Case> {
    let skew = prop_oneof![Just(0.0), 0.0..1e-4];
    let draws = (0..CLUSTERS.len(), 0..Collective::ALL.len(), any::<[Index; 2]>(), ranks, 0.0..19.0_f64, skew);
    let cases = draws.prop_map(|(cluster_index, collective, [choice, root], ranks, log_bytes, skew)| Case {
        cluster_index,
        choice: *choice.get(&algorithms::grid(Collective::ALL[collective])),
        ranks,
        bytes: log_bytes.exp2() as u64,
        root: root.index(ranks as usize) as u32,
        arrivals: simulator::draw_arrival_times(ranks, skew, 1),
    });
    cases.prop_filter("the algorithm applies", |case| case.choice.check(&case.build_run().call).is_ok())
}

proptest! {
    #![proptest_config(seeded(800))]

    #[test]
    fn optimised_solvers_match_the_reference_solver(case in generate_cases()) {
        let optimised = Simulator::new(case.get_cluster()).time(&case.build_run()).unwrap();
        let reference = Simulator::with_reference_solver(case.get_cluster()).time(&case.build_run()).unwrap();
        prop_assert!((optimised - reference).abs() <= reference * 1e-6, "got {optimised}, expected {reference}");
    }

    #[test]
    fn lower_bounds_do_not_exceed_the_simulated_time(case in generate_cases()) {
        let mut simulator = Simulator::new(case.get_cluster());
        let seconds = simulator.time(&case.build_run()).unwrap();
        prop_assert!(simulator.compute_rank_bound(&case.build_run(), f64::INFINITY).unwrap().seconds <= seconds);
        prop_assert!(simulator.compute_traffic_bound(&case.build_run(), Limits::NONE).unwrap().seconds <= seconds);
    }

    #[test]
    fn outcome_is_independent_of_earlier_runs(earlier in generate_cases(), case in generate_cases(), effort in 0..2000_u64) {
        let earlier = Case { cluster_index: case.cluster_index, ..earlier };
        let mut used = Simulator::new(case.get_cluster());
        let _ = used.run(&earlier.build_run(), Limits { effort, ..Limits::NONE });
        let fresh = Simulator::new(case.get_cluster()).run(&case.build_run(), Limits::NONE).unwrap();
        prop_assert_eq!(used.run(&case.build_run(), Limits::NONE).unwrap(), fresh);
    }

    #[test]
    fn time_limit_stops_only_runs_that_exceed_it(case in generate_cases(), limit_factor in 0.0..2.0_f64) {
        let mut simulator = Simulator::new(case.get_cluster());
        let seconds = simulator.time(&case.build_run()).unwrap();
        let limit = seconds * limit_factor;
        match simulator.run(&case.build_run(), Limits { seconds: limit, ..Limits::NONE }).unwrap().status {
            Status::Finished(limited_seconds) => prop_assert_eq!(limited_seconds, seconds),
            Status::TimeLimitExceeded(min_seconds) => prop_assert!(limit < min_seconds && min_seconds <= seconds),
            Status::CostLimitExceeded => prop_assert!(false, "the run has no effort limit"),
        }
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    /// From about 40 ranks on, the backbone's bottleneck group uses enough links to reserve more than its share.
    #[test]
    fn wide_group_reservations_match_the_reference_solver(case in generate_cases_with_ranks(40..=64), backbone in 2..40_u32) {
        let xml = format!(
            r#"<platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="0-63" speed="1Gf"
               bw="1GBps" lat="2us" bb_bw="{backbone}GBps" bb_lat="1us"/></platform>"#
        );
        let platform = Arc::new(Platform::parse(&xml, "backbone.xml", &[]).unwrap());
        let cluster = Cluster::new(platform.clone(), Placement::filling(&platform).unwrap(), Model::Hardware).unwrap();
        let run = Run { call: Simulator::new(&cluster).call(case.ranks, case.bytes), ..case.build_run() };
        prop_assume!(case.choice.check(&run.call).is_ok());
        let (optimised, reference) = (Simulator::new(&cluster).time(&run).unwrap(), Simulator::with_reference_solver(&cluster).time(&run).unwrap());
        prop_assert!((optimised - reference).abs() <= reference * 1e-6, "got {optimised}, expected {reference}");
    }
}
