//! The verifier detects each class of error, and every known algorithm passes it.

mod command;
mod detection;
mod identical_results;
mod limits;
mod matrix;

/// Defines an unregistered algorithm of a collective from the body of its `async fn`, and returns its choice.
macro_rules! define_algorithm {
    ($collective:expr, |$comm:ident, $op:ident| $body:expr) => {{
        use coll_tune::algorithms::{Algorithm, Choice};
        static ALGORITHM: Algorithm =
            Algorithm::new($collective, "under_test", "", |$comm, $op, _| Box::pin(async move { $body }));
        Choice::new(&ALGORITHM)
    }};
}
use define_algorithm;
