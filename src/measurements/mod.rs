//! Times from real machines: readers for benchmark output, and corrections of simulated times.
//!
//! [`Measurements::load`] reads files into [`Timing`]s. The times of collectives are grouped into [`MeasuredCell`]s,
//! which an [`AlgorithmResolver`] turns into [`ResolvedCell`]s that can be simulated. A [`Correction`] holds the
//! ratios of measured to simulated times. A [`ModelError`] holds how far predictions miss. This module knows nothing
//! of the search or of how rules are scored.

mod cell;
mod correction;
mod model_error;
mod nearest;
mod read;
mod resolved_cell;
mod resolver;
mod timing;

pub use cell::{AlgorithmTime, CellSplit, MeasuredCell, MeasurementKey};
pub use correction::{Correction, CorrectionBasis, MeasuredPoint, estimate_trend_seconds};
pub use model_error::{ModelError, Residual, compute_residuals, estimate_machine_errors};
pub use read::{MAX_TIMINGS, Measurements, ReadError, Source};
pub use resolved_cell::{ResolvedAlgorithm, ResolvedCell};
pub use resolver::AlgorithmResolver;
pub use timing::{Pattern, STREAM_WINDOW, Setup, TimeUnit, Timing};
