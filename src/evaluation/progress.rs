//! The callback through which long computations report progress and warnings.

use crate::algorithms::Collective;

/// Receives progress and warnings from any thread. `()` ignores both.
pub trait Progress: Sync {
    /// Is called once before the work starts, with the sum of all amounts that will follow.
    fn set_total(&self, total: u64);

    /// Reports that `amount` more of the total is done, in the work on `collective`.
    fn advance(&self, collective: Collective, amount: u64);

    /// Reports a problem that does not stop the work, such as a damaged file in the results directory.
    fn warn(&self, _message: &str) {}
}

impl Progress for () {
    fn set_total(&self, _: u64) {}

    fn advance(&self, _: Collective, _: u64) {}
}
