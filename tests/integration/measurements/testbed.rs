//! The uncalibrated hardware model against Open MPI 4.1 over TCP, on hosts that are network namespaces with
//! rate-limited links. `docs/accuracy.md` describes the measurements.

use std::{fs, num::NonZeroU32};

use coll_tune::{
    evaluation::time_cell,
    measurements::AlgorithmResolver,
    platform::{Model, NetworkSpec, PlatformSpec},
    statistics::compute_median,
};

use super::{parse_cluster, parse_measurements};
use crate::support::project_path;

#[test]
fn predicted_times_are_within_20_percent_in_the_median() {
    for (host_count, hosts_per_switch, ranks_per_host) in [(12, 4, 1), (4, 2, 3)] {
        let [node_count, nodes_per_switch, cores_per_node] =
            [host_count, hosts_per_switch, ranks_per_host].map(|count| NonZeroU32::new(count).unwrap());
        let network = NetworkSpec::FatTree { nodes_per_switch, oversubscription: 2.0 };
        let spec = PlatformSpec { cores_per_node, network, ..PlatformSpec::new(node_count, 20e6 / 8.0, 25e-6) };
        let cluster = parse_cluster(&spec.to_xml().unwrap(), Model::Hardware);
        let text = fs::read_to_string(project_path(&format!("tests/data/testbed/{ranks_per_host}-per-host.csv")));
        let cells = parse_measurements(&text.unwrap(), "").group_into_cells();

        let resolver = AlgorithmResolver::new(Some(&"openmpi 4.1".parse().unwrap()), &cluster);
        let mut errors = Vec::new();
        for cell in resolver.resolve_cells(&cells, &cluster, &mut Vec::new()) {
            let predicted_seconds = time_cell(&cell, &cluster, u64::MAX).unwrap().unwrap()[0].seconds;
            errors.push((predicted_seconds / cell.algorithms[0].time.seconds - 1.0).abs());
        }
        let median_error = compute_median(errors.iter().copied()).unwrap();
        println!("{ranks_per_host} rank(s) per host: median {median_error:.3} of {errors:.2?}");
        assert!(errors.len() == 16 && median_error < 0.2);
    }
}
