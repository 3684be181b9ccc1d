//! The surrogate model: an estimated time, with its uncertainty, for every choice in every cell of the sample grid.
//!
//! [`table`] holds the estimates. [`trend`] predicts a row from the rows with fewer ranks, [`time_estimate`] and
//! [`line`](mod@line) correct that prediction with the row's own trials, and [`acquisition`] selects the next trials.

pub mod acquisition;
mod line;
pub mod table;
pub mod time_estimate;
mod trend;
