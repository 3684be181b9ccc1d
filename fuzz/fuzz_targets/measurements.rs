//! Benchmark output and tables of times.

#![no_main]

use coll_tune::measurements::{Measurements, Setup};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(measurements) = Measurements::parse(text, "fuzz.txt", &Setup::default()) {
        assert!(measurements.timings.iter().all(|timing| timing.seconds > 0.0 && timing.seconds.is_finite()));
        drop(measurements.group_into_cells());
    }
});
