//! The generated selector, linked into a program that runs under real SMPI.

use std::{fs, process::Command};

use coll_tune::{
    algorithms::{Collective, Selector},
    platform::{Cluster, Model},
    rules::Rules,
    simulator::{Run, Simulator},
    statistics::compute_geometric_mean,
    targets::Target,
};
use itertools::{Itertools, iproduct};
use tempfile::TempDir;

use super::{
    build_cluster,
    coverage::{build_coverage_rules, list_corner_cases},
    launcher::{Case, Observation, get_probe_source, observe_cases},
    tune_for_target,
};
use crate::support::{project_path, stdout_of};

/// A directory with `probe.c` built for SMPI.
struct SmpiProbe(TempDir);

impl SmpiProbe {
    /// Builds the probe, with the selector for `rules` if there are any.
    fn new(rules: Option<&Rules>) -> Self {
        let directory = tempfile::tempdir().unwrap();
        stdout_of(Command::new("smpicc").args(["-O1", "-c"]).arg(get_probe_source()).current_dir(&directory));
        let mut link = Command::new("smpicxx");
        link.args(["-std=c++17", "-Wall", "-Wextra", "-Werror", "probe.o", "-o", "probe"]).current_dir(&directory);
        if let Some(rules) = rules {
            fs::write(directory.path().join("selector.cpp"), Target::Smpi.render(rules).unwrap()).unwrap();
            link.arg("selector.cpp");
        }
        stdout_of(&mut link);
        Self(directory)
    }

    /// Runs `cases` under `smpirun` with the extra argument `option`.
    fn run(&self, platform: &str, cluster: &Cluster, option: &str, cases: &[Case]) -> Vec<Observation> {
        let hosts = (0..cluster.max_ranks()).map(|rank| format!("{}\n", cluster.host_name(cluster.get_host(rank))));
        fs::write(self.0.path().join("hosts"), hosts.format("").to_string()).unwrap();
        let mut launcher = Command::new("timeout");
        launcher.args(["-k", "5", "300", "smpirun", "-np", &cluster.max_ranks().to_string(), "-hostfile", "hosts"]);
        launcher.arg("-platform").arg(project_path(&format!("platforms/{platform}.xml"))).arg(option);
        let settings = ["smpi/simulate-computation:no", "smpi/wtime:0", "network/optim:Full"];
        launcher
            .args(settings.map(|setting| format!("--cfg={setting}")))
            .args(["--log=root.thres:critical", "./probe"]);
        observe_cases(self.0.path(), &mut launcher, cases)
    }
}

#[test]
#[ignore = "needs SimGrid"]
fn linked_selector_matches_simulated_times_and_beats_the_ompi_selector() {
    for (platform, node_count, ranks_per_node) in [("ethernet", 24, 1), ("multicore", 4, 4)] {
        let cluster = build_cluster(platform, node_count, ranks_per_node, Model::Smpi);
        let rules = tune_for_target(&Target::Smpi, &cluster, &Collective::ALL, 0.3, 128 << 10).rules;
        // SimGrid's `ompi` selector throws in an alltoall on 13 ranks, and 3.32 charges empty messages differently.
        let cases = iproduct!(Collective::ALL, [8, 13, 16], [12, 3000, 100_000]).filter(|&(collective, ranks, _)| {
            (ranks != 13 || !collective.name().starts_with("alltoall"))
                && (collective != Collective::Barrier || ranks_per_node == 1)
        });
        let cases = cases.map(|(collective, ranks, bytes)| Case::new(collective, ranks, bytes)).collect_vec();
        let tuned = SmpiProbe::new(Some(&rules)).run(platform, &cluster, "-no-privatize", &cases);
        let stock = SmpiProbe::new(None).run(platform, &cluster, "--cfg=smpi/coll-selector:ompi", &cases);
        let (mut simulator, mut max_error) = (Simulator::new(&cluster), 0.0_f64);
        for (case, observation) in cases.iter().zip(&tuned) {
            let call = simulator.call(case.ranks, if case.collective == Collective::Barrier { 0 } else { case.bytes });
            let choice = rules.select(case.collective, &call);
            let error = (observation.seconds / simulator.time(&Run::new(choice, call, &rules)).unwrap() - 1.0).abs();
            assert!(error < 0.01, "{platform}: {case}: {choice} is off by {error}");
            max_error = max_error.max(error);
        }
        let speedups = tuned.iter().zip(&stock).map(|(tuned, stock)| stock.seconds / tuned.seconds);
        let gain = compute_geometric_mean(speedups).unwrap();
        println!("{platform}: {} calls, off by at most {max_error:.1e}, {gain:.2} times as fast as ompi", cases.len());
        assert!(gain > 1.1);
    }
}

#[test]
#[ignore = "needs SimGrid"]
fn every_candidate_serves_every_legal_call() {
    let rules = build_coverage_rules(&Target::Smpi, &build_cluster("multicore", 12, 1, Model::Smpi), 0);
    let program = SmpiProbe::new(Some(&rules));
    for (node_count, ranks_per_node, rank_counts) in [(8, 1, &[1, 2, 5][..]), (3, 3, &[9]), (2, 4, &[8])] {
        let cluster = build_cluster("multicore", node_count, ranks_per_node, Model::Smpi);
        let mut cases = list_corner_cases(&rules, rank_counts, 70_000);
        // SMPI's own copy for an alltoallv in place fails on a type with gaps, whatever the algorithm.
        cases.retain(|case| (case.collective, case.flags) != (Collective::Alltoallv, "pmv"));
        program.run("multicore", &cluster, "--cfg=smpi/privatization:dlopen", &cases);
    }
}
