//! Hostfiles, and the mappings of those that load.

#![no_main]

use std::sync::LazyLock;

use coll_tune::platform::{Placement, Platform};

static PLATFORM: LazyLock<Platform> =
    LazyLock::new(|| Platform::parse(include_str!("../../platforms/twosite.xml"), "twosite.xml", &[]).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(placement) = Placement::parse(text, "fuzz.hosts", &PLATFORM)
        && placement.hosts().len() < 1000
    {
        assert_eq!(placement.to_cyclic_order().to_block_order(), placement.to_block_order());
    }
});
