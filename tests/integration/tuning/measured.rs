//! Tuning with `--measured`: the size of the search, and the range that the rules state.

use std::{fmt::Write, fs, path::Path};

use coll_tune::{
    algorithms::{Call, Collective, Selector},
    rules::{Interval, Rules},
};

use super::run_successfully;

/// Writes `times.csv` with two bcast algorithms on 8 ranks at each of `sizes`. `flattree` is faster below 10,000 bytes.
fn write_measurements(directory: &Path, sizes: impl Iterator<Item = u64>) {
    let mut csv = "collective,algorithm,ranks,bytes,seconds\n".to_owned();
    for bytes in sizes {
        writeln!(csv, "bcast,flattree,8,{bytes},{}", 1e-5 + 3e-9 * bytes as f64).unwrap();
        writeln!(csv, "bcast,binomial_tree,8,{bytes},{}", 3e-5 + 1e-9 * bytes as f64).unwrap();
    }
    fs::write(directory.join("times.csv"), csv).unwrap();
}

#[test]
fn search_evaluates_a_bounded_number_of_sizes_for_10000_measured_rows() {
    let directory = tempfile::tempdir().unwrap();
    write_measurements(directory.path(), (1..=5000).map(|index| index * 20));
    run_successfully(directory.path(), "--measured times.csv --out rules.yaml --out timings.csv");

    let timings = fs::read_to_string(directory.path().join("timings.csv")).unwrap();
    let mut sizes = Vec::from_iter(timings.lines().filter_map(|line| line.split(',').nth(3)?.parse::<u64>().ok()));
    sizes.sort_unstable();
    sizes.dedup();
    assert!((50..200).contains(&sizes.len()), "{} sizes", sizes.len());

    let rules = Rules::load(&directory.path().join("rules.yaml")).unwrap();
    let select = |bytes| rules.select(Collective::Bcast, &Call::new(8, bytes)).to_string();
    assert_eq!([select(8000), select(12_000)], ["flattree", "binomial_tree"]);
}

#[test]
fn without_a_platform_the_stated_range_ends_at_the_largest_measurement() {
    let directory = tempfile::tempdir().unwrap();
    write_measurements(directory.path(), [8, 1024, 65_536].into_iter());
    run_successfully(directory.path(), "--measured times.csv --out rules.yaml");
    let range = Rules::load(&directory.path().join("rules.yaml")).unwrap().provenance.tuned_range();
    assert_eq!((range.ranks, range.bytes), (Some(Interval::new(2..=8)), Some(Interval::new(1..=65_536))));
}
