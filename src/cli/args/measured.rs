//! Arguments and loading that the commands which read measurements share.

use anyhow::{Result, ensure};
use coll_tune::{
    evaluation::DEFAULT_SEED,
    measurements::{Measurements, Source},
};

use crate::cli::{args::search as search_args, terminal};

/// The placeholder for a file of measurements in `--help`.
pub const SOURCE_VALUE_NAME: &str = "FILE[,KEY=VALUE..]";

/// The flags that split the measured cells between `calibrate` and `validate`.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct SampleArgs {
    /// A random fraction of the collectives' cells: `calibrate` uses only those, and `validate` only the others
    #[arg(long, value_name = "PERCENT", value_parser = parse_sample_fraction)]
    pub sample: Option<f64>,

    /// The seed of that sample
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEED)]
    pub seed: u64,
}

fn parse_sample_fraction(text: &str) -> Result<f64> {
    let fraction = search_args::parse_percent(text)?;
    ensure!(fraction <= 1.0, "the sample must be at most 100% of the cells");
    Ok(fraction)
}

/// Loads `sources`, and prints a warning for each kind of skipped row, column, table or file.
pub fn load_measurements(sources: &[Source]) -> Result<Measurements> {
    let measurements = Measurements::load(sources)?;
    measurements.warnings.iter().for_each(terminal::print_warning);
    Ok(measurements)
}
