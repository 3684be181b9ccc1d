//! The runtime's state for one of the application's communicators.

use std::{
    cell::{Cell, OnceCell, RefCell},
    ffi::c_int,
    mem,
};

use coll_tune::algorithms::{Call, Choice, Collective, Nodes, Rank};

use crate::{
    budget::{Budget, Reservation},
    execution::execute_algorithm,
    fallback::FallbackReason,
    ffi::{self, Comm, MpiError, PrivateComm},
    log::log_message,
    operation::{CommInfo, CountMismatch, Operation},
    policy::{Decision, Policy},
    schedule_cache::ScheduleCache,
    transport::{MpiTransport, TAGS_PER_CALL},
};

/// Private communicators of this process. They use up context ids, of which MPICH has 2048, so the limit leaves over
/// 90% of those to the application.
static PRIVATE_COMM_COUNT: Budget = Budget::new(128);

/// The state attached to a communicator. It needs no lock, because MPI forbids concurrent collectives on it.
///
/// The parts that need communication are created by the first valid call that uses them.
pub struct Communicator {
    comm: Comm,
    pub info: CommInfo,
    /// Identifies this process's node: the lowest rank of `MPI_COMM_WORLD` on it.
    node_leader: Rank,
    nodes: OnceCell<Nodes>,
    /// `None` inside the cell if some rank could not create it.
    channel: OnceCell<Option<Box<Channel>>>,
    /// The last call of each collective and its decision, which saves a table lookup when the call is repeated.
    last_decisions: [Cell<Option<(Call, Decision)>>; Collective::ALL.len()],
}

impl Communicator {
    /// Does not communicate. Returns `None` if all calls on `comm` must go to the library.
    pub fn new(comm: Comm, node_leader: Rank) -> Option<Self> {
        comm.is_subset_of_world().then(|| Self {
            comm,
            info: CommInfo { rank: comm.rank(), size: comm.size() },
            node_leader,
            nodes: OnceCell::new(),
            channel: OnceCell::new(),
            last_decisions: Default::default(),
        })
    }

    /// Runs `operation` if the policy selects an algorithm for it. Collective.
    ///
    /// Returns the algorithm that ran and its status, or the reason why the library must run the call.
    pub fn try_run(
        &self,
        collective: Collective,
        operation: Operation,
        policy: &Policy,
    ) -> Result<(Choice, Result<(), MpiError>), FallbackReason> {
        let nodes = self.get_nodes().ok_or(FallbackReason::UnsupportedCommunicator)?;
        let choice = self.decide(collective, operation.to_call(nodes), policy)?;
        let channel = self.channel.get_or_init(|| Channel::new(self.comm).map(Box::new));
        let channel = channel.as_ref().ok_or(FallbackReason::CommunicatorLimit)?;
        let status = match operation.count_mismatch {
            None => channel.run(operation, choice, policy, nodes, self.info.rank),
            Some(CountMismatch::Truncation) => {
                channel.run(operation, choice, policy, nodes, self.info.rank).and(Err(MpiError::truncated()))
            }
            Some(CountMismatch::ShortScatter) => {
                log_message(
                    "MPI_Scatter: recvcount describes more data than sendcount, which MPI does not allow; \
                     correct the call, or set COLL_TUNE_SCATTER=library",
                );
                Err(MpiError::invalid_count())
            }
        };
        Ok((choice, status))
    }

    /// Returns which ranks share a node. Collective on first use.
    fn get_nodes(&self) -> Option<&Nodes> {
        if let Some(nodes) = self.nodes.get() {
            return Some(nodes);
        }
        let leaders = self.comm.allgather(self.node_leader.into()).ok()?;
        Some(self.nodes.get_or_init(|| Nodes::new(leaders.into_iter().map(|leader| leader as u32))))
    }

    fn decide(&self, collective: Collective, call: Call, policy: &Policy) -> Decision {
        let last_decision = &self.last_decisions[collective as usize];
        if let Some((last_call, decision)) = last_decision.get()
            && last_call == call
        {
            return decision;
        }
        let decision = policy.decide(collective, &call);
        last_decision.set(Some((call, decision)));
        decision
    }
}

/// A private duplicate of a communicator, which keeps the algorithms' messages apart from the application's.
struct Channel {
    comm: PrivateComm,
    _reservation: Reservation,
    /// The first tag of the next call. Calls use disjoint tags, so that a probe cannot see a message of the next call.
    next_tag: Cell<c_int>,
    /// Once `next_tag` exceeds this value, it wraps around to 0.
    wrap_threshold: c_int,
    /// Indexed by collective.
    schedule_caches: [RefCell<ScheduleCache>; Collective::ALL.len()],
}

impl Channel {
    /// Collective. Returns `None` on all ranks if any has reached [`PRIVATE_COMM_COUNT`] or the library's own limit.
    fn new(comm: Comm) -> Option<Self> {
        let reservation = PRIVATE_COMM_COUNT.try_reserve(1);
        let has_reservation_by_rank = comm.allgather(reservation.is_some().into()).ok()?;
        let reservation = reservation.filter(|_| !has_reservation_by_rank.contains(&0))?;
        Some(Self {
            comm: PrivateComm::new(comm).ok()?,
            _reservation: reservation,
            next_tag: Cell::new(0),
            wrap_threshold: ffi::get_max_tag() - 2 * TAGS_PER_CALL,
            schedule_caches: Default::default(),
        })
    }

    /// Replays the schedule of an equal operation, or else runs the algorithm. Equal operations have equal choices.
    fn run(
        &self,
        operation: Operation,
        choice: Choice,
        policy: &Policy,
        nodes: &Nodes,
        rank: Rank,
    ) -> Result<(), MpiError> {
        let mut transport = MpiTransport::new(&self.comm, self.allocate_tags(), operation.reduction);
        let mut cache = self.schedule_caches[choice.collective() as usize].borrow_mut();
        if let Some(schedule) = cache.get(&operation) {
            // After a failure, transfers may still use the schedule's memory, so it is leaked.
            return transport.replay(schedule).inspect_err(|_| mem::forget(mem::take(&mut *cache)));
        }
        execute_algorithm(&operation, choice, policy, nodes, rank, &mut transport)?;
        if let Some(schedule) = transport.take_schedule() {
            cache.insert(operation, schedule);
        }
        Ok(())
    }

    /// Returns the first of [`TAGS_PER_CALL`] consecutive tags.
    fn allocate_tags(&self) -> c_int {
        let first_tag = self.next_tag.get();
        self.next_tag.set(if first_tag > self.wrap_threshold { 0 } else { first_tag + TAGS_PER_CALL });
        first_tag
    }
}
