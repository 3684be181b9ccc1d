//! How a family selects the algorithm of a collective that it calls.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Plan;
use crate::algorithms::{
    Algorithm, Call, Choice, Collective, Comm, Operands, Parameter, Program, catalogue::selectors::select_flat_mpich,
    sampling::LoopKind,
};

/// The source of the algorithm for a nested collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NestedAlgorithm {
    /// The job's selector.
    Selected,
    /// The job's selector, asked as if each rank had its own node. This is how MPICH selects on the sub-communicators
    /// of its `smp` algorithms.
    SelectedWithoutNodes,
    /// The job's selector, for data that is a single element and so cannot be segmented. This is how Open MPI
    /// broadcasts the result of an allgatherv.
    SelectedUnsegmented,
    /// [`select_flat_mpich`].
    FlatMpich,
    /// `algorithm`, or `default` where its requirements do not hold. A `radix` or `segment` of 0 is its default.
    Fixed { algorithm: &'static Algorithm, radix: u32, segment: u32 },
}

impl NestedAlgorithm {
    /// `algorithm` with its default parameter values.
    pub const fn fixed(algorithm: &'static Algorithm) -> Self {
        Self::with_radix(algorithm, 0)
    }

    pub const fn with_radix(algorithm: &'static Algorithm, radix: u32) -> Self {
        Self::Fixed { algorithm, radix, segment: 0 }
    }

    /// Runs the nested collective. With `Selected` it uses the `split` of the selected choice, and otherwise that of
    /// the caller.
    pub fn run<'a>(&self, comm: &Comm<'a>, op: Operands<'a>) -> Program<'a> {
        if comm.is_node() && comm.transport.get_sampler().is_some() {
            let signature =
                FxBuildHasher.hash_one((self, op.collective, op.root, op.get_call_bytes(), comm.split_bytes));
            let mut stage = comm.mark_loop(LoopKind::NodeStage { signature }, 1_u64);
            if stage.is_sampled() {
                let (algorithm, comm) = (*self, *comm);
                return Box::pin(async move {
                    while stage.next_pass().await.is_some() {
                        algorithm.start_program(&comm, op).await;
                    }
                });
            }
        }
        self.start_program(comm, op)
    }

    fn start_program<'a>(&self, comm: &Comm<'a>, op: Operands<'a>) -> Program<'a> {
        let call = comm.describe_call(op.get_call_bytes());
        match self.resolve_plan(op.collective, &call) {
            Some(plan) => comm.run_plan(plan, op),
            None if *self == Self::SelectedWithoutNodes => {
                let call = Call { ranks_per_node: 1, uniform_nodes: true, ..call };
                comm.run_plan(comm.job.selector.select(op.collective, &call).build_plan(op.collective, &call), op)
            }
            None if *self == Self::SelectedUnsegmented => {
                // A plan for 1 byte has no segments. An entry that only selects another needs the real size.
                let choice = comm.job.selector.select(op.collective, &call);
                let bytes = if choice.algorithm().family == "selector" { call.bytes } else { 1 };
                comm.run_plan(choice.build_plan(op.collective, &Call { bytes, ..call }), op)
            }
            None => comm.run_selected(op),
        }
    }

    /// The plan for `call`, or `None` if it depends on the job's selector.
    pub fn resolve_plan(&self, collective: Collective, call: &Call) -> Option<Plan> {
        let choice = match *self {
            Self::Selected | Self::SelectedWithoutNodes | Self::SelectedUnsegmented => return None,
            Self::FlatMpich => Choice::new(select_flat_mpich(collective, call)),
            Self::Fixed { algorithm, radix, segment } => {
                let choice = Choice::new(algorithm)
                    .with_unchecked(Parameter::Radix, radix)
                    .with_unchecked(Parameter::Segment, segment);
                if choice.check(call).is_ok() { choice } else { Choice::default_for(collective) }
            }
        };
        Some(choice.build_plan(collective, call))
    }
}
