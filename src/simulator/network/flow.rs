//! The types and the tolerance that both solvers use.

use crate::simulator::ids::{ConstraintId, MessageId, PathId};

/// Fair shares within this relative distance are equal: they differ only by rounding error.
pub(super) const SHARE_TOLERANCE: f64 = 1e-11;

/// A message that is using bandwidth.
#[derive(Clone, Copy, Default)]
pub(in crate::simulator) struct Flow {
    /// The remaining bytes times the path's penalty. It decreases by the flow's fair share per second.
    pub work: f64,
    pub path: PathId,
    pub message: MessageId,
}

/// The constraint that limits a flow, and the fair share that it allows.
#[derive(Clone, Copy)]
pub(super) struct Bottleneck {
    pub constraint: ConstraintId,
    pub fair_share: f64,
}
