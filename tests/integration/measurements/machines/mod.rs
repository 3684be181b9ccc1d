//! Validates the hardware model against published times of real machines. With `--nocapture`, the tests print the
//! figures of `docs/accuracy.md`.

mod constants;
mod data;

use std::{env, fs, path::Path};

use coll_tune::{
    calibration::{CalibrationOptions, calibrate_cells},
    evaluation::{RunTime, time_cell},
    measurements::{AlgorithmResolver, CellSplit, MeasuredCell, ModelError, Residual, ResolvedCell, compute_residuals},
    scoring::validation::{AccuracySummary, Margin, ValidationResult},
    units::Percent,
};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use self::{
    constants::{fit_values, format_settings, get_default_values, linearize_machine},
    data::{Machine, build_cluster, get_core_order, read_platform},
};

/// The machines that determine the default constants and the table of errors.
const FITTED_MACHINES: [&str; 5] = ["summit", "leonardo", "lumi", "marenostrum5", "orfeo-epyc"];
/// Simulations above this effort are estimated.
const MAX_EXACT_EFFORT: u64 = 20_000;
/// The fraction of a machine's cells that calibrates it, and the seed that draws them.
const SAMPLE_FRACTION: f64 = 0.2;
const SEED: u64 = 1;
/// The effort of the collectives that a calibration fits: a third of the default.
const CALIBRATION_EFFORT: u64 = 500_000;
/// No collective may lose this much more than the library's default.
const MAX_COLLECTIVE_REGRESSION: f64 = 0.03;
/// A loss may exceed the figure in `docs/accuracy.md` by this much, because a few cells are near ties.
const LOSS_TOLERANCE: f64 = 0.005;

/// Cells with the predicted times of their algorithms.
struct Predictions<'a>(Vec<(ResolvedCell<'a>, Vec<RunTime>)>);

impl<'a> Predictions<'a> {
    /// `settings` are those of `--cfg`.
    fn compute(resolver: &'a AlgorithmResolver, cells: &'a [MeasuredCell], platform_xml: &str, settings: &str) -> Self {
        let [by_core, by_socket] = ["core", "socket"]
            .map(|order| build_cluster(platform_xml, &format!("{settings} coll-tune/map-by:{order}")));
        let resolved = resolver.resolve_cells(cells, &by_core, &mut Vec::new());
        assert_eq!(resolved.len(), cells.len(), "a cell cannot be simulated");
        let predict_cell = |cell: ResolvedCell<'a>| {
            let cluster = if get_core_order(cell.measured) == "socket" { &by_socket } else { &by_core };
            let times = time_cell(&cell, cluster, MAX_EXACT_EFFORT).unwrap();
            let times = times.unwrap_or_else(|| panic!("{} exceeds a resource limit", cell.measured.key));
            (cell, times)
        };
        Self(resolved.into_par_iter().map(predict_cell).collect())
    }

    fn list_residuals(&self) -> Vec<Residual> {
        let seconds = |times: &[RunTime]| times.iter().map(|time| time.seconds).collect_vec();
        self.0.iter().flat_map(|(cell, times)| compute_residuals(cell, &seconds(times))).collect()
    }

    fn validate(&self, model_error: ModelError) -> Vec<ValidationResult> {
        let margin = Margin::ModelError(model_error);
        self.0.iter().map(|(cell, times)| ValidationResult::new(cell, times, None, &margin)).collect()
    }
}

fn create_resolver(machine: &Machine) -> AlgorithmResolver {
    AlgorithmResolver::new(Some(&machine.target), &build_cluster(&machine.read_outline(), ""))
}

/// Returns references to all `items` except the one at `index`.
fn omit_index<T>(items: &[Vec<T>], index: usize) -> Vec<&[T]> {
    izip!(0.., items).filter(|&(other, _)| other != index).map(|(_, item)| item.as_slice()).collect()
}

fn print_summary(label: &str, results: &[ValidationResult]) -> AccuracySummary {
    let summary = AccuracySummary::compute(results).unwrap();
    println!("{label}: {:.3?}", summary.overall);
    for (collective, accuracy) in &summary.by_collective {
        let [loss, default_loss] = [accuracy.mean_loss, accuracy.default_loss.unwrap()].map(Percent);
        println!("  {collective} loses {loss}, and the default {default_loss}");
    }
    summary
}

/// Writes a generated file to Cargo's directory for test output.
fn write_output(file_name: &str, content: &str) {
    let output_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("machines");
    fs::create_dir_all(&output_directory).unwrap();
    fs::write(output_directory.join(file_name), content).unwrap();
}

/// Each machine is predicted from its outline, with constants and a table of errors that only the other machines
/// determine. The table of all machines is written as `builtin.csv`.
#[test]
#[ignore = "needs COLL_TUNE_EXTERNAL_DATA"]
fn external_data_outlines_lose_less_than_library_defaults_on_left_out_machines() {
    // ORFEO THIN has only means over ranks, so it is judged but determines nothing.
    let machines = FITTED_MACHINES.into_iter().chain(["orfeo-thin"]).map(Machine::load).collect_vec();
    let resolvers = machines.iter().map(create_resolver).collect_vec();
    let rows = machines[..FITTED_MACHINES.len()].iter().map(linearize_machine).collect_vec();
    let default_values = get_default_values(&build_cluster(&machines[0].read_outline(), ""));
    let mut predictions = Vec::new();
    for (index, machine, resolver) in izip!(0.., &machines, &resolvers) {
        let settings = format_settings(&fit_values(&default_values, &omit_index(&rows, index)));
        println!("without {}: {settings}", machine.name);
        predictions.push(Predictions::compute(resolver, &machine.cells, &machine.read_outline(), &settings));
    }
    let residuals = predictions[..FITTED_MACHINES.len()].iter().map(Predictions::list_residuals).collect_vec();
    write_output("builtin.csv", &ModelError::estimate(&omit_index(&residuals, usize::MAX)).to_csv());

    let (mut pooled_results, mut failures) = (Vec::new(), Vec::new());
    let documented_losses = [0.107, 0.065, 0.076, 0.159, 0.199, 0.056];
    for (index, machine, predictions, documented_loss) in izip!(0.., &machines, &predictions, documented_losses) {
        let results = predictions.validate(ModelError::estimate(&omit_index(&residuals, index)));
        let AccuracySummary { overall, by_collective } = print_summary(machine.name, &results);
        if overall.mean_loss >= overall.default_loss.unwrap().min(documented_loss + LOSS_TOLERANCE) {
            failures.push(machine.name.to_owned());
        }
        for (collective, accuracy) in by_collective {
            if accuracy.mean_loss > accuracy.default_loss.unwrap() + MAX_COLLECTIVE_REGRESSION {
                failures.push(format!("{collective} on {}", machine.name));
            }
        }
        pooled_results.extend(results);
    }
    let pooled = print_summary("pooled", &pooled_results).overall;
    assert!(failures.is_empty(), "the loss is too high for {failures:?}");
    assert!(pooled.mean_loss <= pooled.default_loss.unwrap() / 2.0 + LOSS_TOLERANCE, "{pooled:?}");

    let fitted_values = fit_values(&default_values, &omit_index(&rows, usize::MAX));
    for (default, fitted) in izip!(default_values, fitted_values) {
        assert!((default / fitted).ln().abs() < 0.4, "the default {default:e} is far from the fit, {fitted:e}");
    }
}

/// Validates the calibrated platforms in `platforms/machines` on the cells that their calibration did not use. Summit's
/// is calibrated on Peak. With `RECALIBRATE=1` they are calibrated anew, and written as `NAME.xml`.
#[test]
#[ignore = "needs COLL_TUNE_EXTERNAL_DATA"]
fn external_data_calibrated_platforms_keep_their_documented_loss() {
    let mut failures = Vec::new();
    for (name, documented_loss) in izip!(FITTED_MACHINES, [0.069, 0.072, 0.081, 0.069, 0.183]) {
        let machine = Machine::load(name);
        let CellSplit { mut sample, mut held_out } = CellSplit::new(machine.cells.clone(), SAMPLE_FRACTION, SEED);
        if name == "summit" {
            sample = CellSplit::new(Machine::load("peak").cells, SAMPLE_FRACTION, SEED).sample;
            held_out.clone_from(&machine.cells);
        }
        let platform_xml = match env::var_os("RECALIBRATE") {
            Some(_) => calibrate_machine(&machine, sample),
            None => read_platform(name),
        };
        let resolver = create_resolver(&machine);
        let model_error = ModelError::for_cluster(&build_cluster(&platform_xml, "")).unwrap();
        let results = Predictions::compute(&resolver, &held_out, &platform_xml, "").validate(model_error);
        if print_summary(name, &results).overall.mean_loss > documented_loss + LOSS_TOLERANCE {
            failures.push(name);
        }
    }
    assert!(failures.is_empty(), "the loss is above the documented one on {failures:?}");
}

/// Calibrates the outline of `machine` on the cells of `sample` that were mapped by core, as a platform is by default.
fn calibrate_machine(machine: &Machine, mut sample: Vec<MeasuredCell>) -> String {
    sample.retain(|cell| get_core_order(cell) == "core");
    let outline = machine.read_outline();
    let base = build_cluster(&outline, "");
    let options =
        CalibrationOptions { target: Some(&machine.target), max_effort: CALIBRATION_EFFORT, ..Default::default() };
    let mut warnings = Vec::new();
    let calibration = calibrate_cells(&outline, &base, &machine.ping_pongs, &sample, &options, &mut warnings).unwrap();
    warnings.iter().for_each(|warning| println!("{}: {warning}", machine.name));
    write_output(&format!("{}.xml", machine.name), &calibration.platform_xml);
    calibration.platform_xml
}
