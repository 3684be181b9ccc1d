//! Proves an algorithm correct for one call by running it on symbolic data.
//!
//! The code under test is the same `async fn` that the simulator times and the MPI runtime executes. A buffer is a list
//! of byte ranges, each labelled with the expression that produced it, so the cost of a proof depends on the number of
//! messages and not on their size. This module knows nothing of time or network topology.

mod batch;
mod buffer;
mod case;
mod content;
mod contract;
mod error;
mod expression;
mod limits;
mod process;
mod rank_set;
mod scheduler;
mod sweep;
#[cfg(test)]
mod tests;
mod transport;
mod world;

use std::task::{Context, Waker};

pub use batch::{ChoiceResult, SweepBatch};
pub use case::{BlockSizes, Case, NodeLayout};
pub use error::{Access, BlockedRank, PostedTransfer, VerificationError, WaitReason};
pub use limits::{ExceededLimit, MAX_BYTES, MAX_RANKS};
pub use sweep::{Counterexample, Coverage, Sweep};

use self::{
    contract::Contract,
    limits::{MAX_MEMORY_BYTES, ResourceUsage},
    scheduler::Scheduler,
    transport::{SymbolicTransport, catch_verification_error},
    world::World,
};
use crate::algorithms::{Choice, Job, Program, Rank, Transport, build_program};

/// The number of interleavings tried for a program whose messages depend on timing. Any other program behaves
/// identically under all interleavings, so one is enough.
const INTERLEAVING_COUNT: u32 = 6;

/// The statistics of a verified call, taken from the interleaving in which ranks run round-robin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proof {
    /// The number of messages sent by all ranks together.
    pub messages: u64,
    /// The maximum over all ranks of the scratch memory allocated, in bytes.
    pub scratch_bytes: u64,
}

/// Runs all ranks of `job`, which must meet the requirements of `choice`, and checks that
///
/// - every rank ends with exactly the bytes that MPI specifies;
/// - each contribution is reduced once, and in rank order unless the job's operation is commutative;
/// - all ranks of an allreduce evaluate the same expression for each element, and so get the same bits;
/// - no buffer is accessed out of bounds, or while a pending transfer owns it;
/// - every message matches a receive of the same length, and nothing deadlocks even if no send is buffered;
/// - no rank leaves a barrier before all ranks have entered it.
///
/// ```
/// use coll_tune::algorithms::{Choice, Collective, Job, Nodes};
///
/// let choice = Choice::default_for(Collective::Allreduce);
/// let nodes = Nodes::new([0, 0, 1, 1, 2]);
/// let job = Job::new(&nodes, &nodes.call(1 << 40), 0, &choice);
/// assert_eq!(coll_tune::verifier::verify(&job, choice)?.messages, 8);
/// # Ok::<(), coll_tune::verifier::VerificationError>(())
/// ```
pub fn verify(job: &Job, choice: Choice) -> Result<Proof, VerificationError> {
    Verification::new(job, choice, MAX_MEMORY_BYTES).run()
}

/// Builds the program of one rank: [`build_program`], or a deliberately incorrect replacement in unit tests.
type ProgramBuilder = for<'a> fn(&'a Job<'a>, Choice, Rank, &'a dyn Transport) -> Program<'a>;

/// The verification of one call.
struct Verification<'a> {
    job: &'a Job<'a>,
    choice: Choice,
    program_builder: ProgramBuilder,
    memory_limit_bytes: u64,
}

impl<'a> Verification<'a> {
    fn new(job: &'a Job<'a>, choice: Choice, memory_limit_bytes: u64) -> Self {
        Self { job, choice, program_builder: build_program, memory_limit_bytes }
    }

    /// Runs the round-robin interleaving, and the random ones if the program depends on timing.
    fn run(&self) -> Result<Proof, VerificationError> {
        limits::check_rank_count(self.job.nodes.ranks())?;
        let world = self.run_interleaving(0)?;
        let scratch_bytes = world.processes.iter().map(|process| process.count_scratch_bytes()).max().unwrap_or(0);
        let proof = Proof { messages: world.usage.message_count(), scratch_bytes };
        let depends_on_timing = world.depends_on_timing;
        drop(world);
        if depends_on_timing {
            for interleaving in 1..INTERLEAVING_COUNT {
                self.run_interleaving(interleaving)?;
            }
        }
        Ok(proof)
    }

    /// Runs all ranks until none can proceed, checks the postconditions, and returns the final state.
    fn run_interleaving(&self, interleaving: u32) -> Result<World, VerificationError> {
        let job = self.job;
        let contract = Contract { collective: self.choice.collective(), job };
        let processes = (0..job.nodes.ranks()).map(|rank| contract.create_process(rank)).collect();
        let world =
            World::new(processes, Scheduler::new(interleaving, job), ResourceUsage::new(self.memory_limit_bytes));
        let transport = SymbolicTransport::new(world, job.element_size.into());
        catch_verification_error(|| self.poll_programs(&transport))?;
        let world = transport.into_world();
        world.check_termination()?;
        contract.check_postconditions(&world.processes, &world.expressions)?;
        Ok(world)
    }

    /// Polls the programs in the order that the scheduler picks, until no rank is runnable.
    fn poll_programs(&self, transport: &SymbolicTransport) {
        let ranks = 0..self.job.nodes.ranks();
        let mut programs: Vec<_> =
            ranks.map(|rank| (self.program_builder)(self.job, self.choice, rank, transport)).collect();
        let mut context = Context::from_waker(Waker::noop());
        while let Some(rank) = transport.apply(|world| Ok(world.switch_rank())) {
            if programs[rank as usize].as_mut().poll(&mut context).is_ready() {
                transport.apply(World::finish_rank);
            }
        }
    }
}
