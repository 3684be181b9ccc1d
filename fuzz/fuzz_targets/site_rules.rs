//! A site's own rules file for Open MPI or MPICH.

#![no_main]

use std::sync::{Arc, LazyLock};

use coll_tune::{
    algorithms::{Call, Collective, Selector},
    platform::{Cluster, Model, Placement, Platform},
    targets::Target,
};
use itertools::iproduct;

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let platform = Platform::parse(include_str!("../../platforms/multicore.xml"), "multicore.xml", &[]).unwrap();
    let placement = Placement::filling(&platform).unwrap();
    Cluster::new(Arc::new(platform), placement, Model::Hardware).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    for target in ["openmpi 4.1", "openmpi 5.0.7", "mpich 4.0", "mpich 5.0"] {
        let Ok(site) = target.parse::<Target>().unwrap().read_site_file(text, "fuzz.conf", &CLUSTER) else { continue };
        for (collective, ranks, bytes) in iproduct!(Collective::ALL, [1, 7, 64], [0, 4096, 1 << 40]) {
            let call = Call::new(ranks, bytes);
            assert!(site.rules.select(collective, &call).check(&call).is_ok());
        }
    }
});
