//! The process-wide state: created in `MPI_Init`, used by each intercepted call, and reported in `MPI_Finalize`.

use std::{
    ffi::{c_int, c_void},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use coll_tune::algorithms::{Choice, Collective, Rank};

use crate::{
    communicator::Communicator,
    fallback::FallbackReason,
    ffi::{self, AttributeKey, Comm, MpiError, SUCCESS},
    operation::{CommInfo, Operation},
    policy::Policy,
    startup::{self, Binding},
    statistics::Statistics,
};

struct Runtime {
    /// `None` if the job runs untuned.
    policy: Option<Policy>,
    /// The lowest rank of `MPI_COMM_WORLD` on this node.
    node_leader: Rank,
    /// The attribute is `None` for a communicator whose calls all go to the library.
    communicator_key: AttributeKey<Option<Communicator>>,
    statistics: Option<Statistics>,
    /// Set during `MPI_Finalize`, after which attribute callbacks may still call collectives.
    is_finalized: AtomicBool,
}

/// Stays empty if `MPI_Init` was not intercepted, or the MPI library has another ABI.
static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// Starts the runtime after the library's `MPI_Init` has succeeded, and returns an MPI status. Collective over
/// `MPI_COMM_WORLD`. Only the first call has an effect: a Fortran binding may have called the C function.
pub fn start_runtime(binding: Binding) -> c_int {
    static IS_STARTED: AtomicBool = AtomicBool::new(false);
    if IS_STARTED.swap(true, Relaxed) {
        return SUCCESS;
    }
    if let Err(mismatch) = ffi::library::check_compatibility() {
        startup::report_incompatible_library(mismatch);
        return SUCCESS;
    }
    catch_errors(Comm::world(), || {
        let runtime = Runtime::new(binding)?;
        RUNTIME.get_or_init(|| runtime);
        ffi::register_finalize_callback(finalize_runtime).map(|()| SUCCESS)
    })
}

extern "C" fn finalize_runtime(_: *mut c_void) {
    if let Some(runtime) = RUNTIME.get() {
        catch_errors(Comm::world(), || runtime.finalize().map(|()| SUCCESS));
    }
}

/// Runs one collective of the application, and returns its MPI status. `describe` converts its arguments, and
/// `call_library` passes them to the library's implementation.
pub fn intercept_call(
    collective: Collective,
    comm: Comm,
    describe: impl FnOnce(CommInfo) -> Result<Operation, FallbackReason>,
    call_library: impl FnOnce() -> c_int,
) -> c_int {
    let Some(runtime) = RUNTIME.get().filter(|runtime| !runtime.is_finalized.load(Relaxed)) else {
        return call_library();
    };
    let start_time = runtime.statistics.is_some().then(Instant::now);
    let attempt = catch_unwind(AssertUnwindSafe(|| runtime.try_run(collective, comm, describe)));
    let (decision, status) = match attempt {
        Ok(Attempt::Tuned(choice, Ok(()))) => (Ok(choice), SUCCESS),
        Ok(Attempt::Tuned(choice, Err(error))) => (Ok(choice), comm.raise_error(error)),
        Ok(Attempt::Fallback(reason)) => (Err(reason), call_library()),
        Ok(Attempt::InvalidCommunicator(error)) => (Err(FallbackReason::InvalidArguments), error.0),
        Err(_panic) => return comm.raise_error(MpiError::internal()),
    };
    if let Some((statistics, start_time)) = runtime.statistics.as_ref().zip(start_time) {
        statistics.record(collective, decision, start_time.elapsed());
    }
    status
}

/// The result of offering a call to the runtime.
enum Attempt {
    /// An algorithm ran, with this status.
    Tuned(Choice, Result<(), MpiError>),
    /// The library must run the call.
    Fallback(FallbackReason),
    /// The library has already reported the error to a handler.
    InvalidCommunicator(MpiError),
}

impl Runtime {
    fn new(binding: Binding) -> Result<Self, MpiError> {
        let statistics = startup::agree_on_statistics(Comm::world())?.then(Statistics::default);
        let policy = startup::agree_on_policy(Comm::world(), binding)?;
        ffi::create_validation_comm()?;
        Ok(Self {
            policy,
            node_leader: ffi::find_node_leader()?,
            communicator_key: AttributeKey::new()?,
            statistics,
            is_finalized: AtomicBool::new(false),
        })
    }

    fn try_run(
        &self,
        collective: Collective,
        comm: Comm,
        describe: impl FnOnce(CommInfo) -> Result<Operation, FallbackReason>,
    ) -> Attempt {
        let Some(policy) = &self.policy else { return Attempt::Fallback(FallbackReason::Disabled) };
        if let Err(reason) = policy.check_collective(collective) {
            return Attempt::Fallback(reason);
        }
        if comm.is_null() {
            return Attempt::Fallback(FallbackReason::InvalidArguments);
        }
        let communicator =
            match self.communicator_key.get_or_insert_with(&comm, || Communicator::new(comm, self.node_leader)) {
                Ok(Some(communicator)) => communicator,
                Ok(None) => return Attempt::Fallback(FallbackReason::UnsupportedCommunicator),
                Err(error) => return Attempt::InvalidCommunicator(error),
            };
        match describe(communicator.info).and_then(|operation| communicator.try_run(collective, operation, policy)) {
            Ok((choice, status)) => Attempt::Tuned(choice, status),
            Err(reason) => Attempt::Fallback(reason),
        }
    }

    fn finalize(&self) -> Result<(), MpiError> {
        self.is_finalized.store(true, Relaxed);
        if let Some(statistics) = &self.statistics {
            statistics.print_report(Comm::world())?;
        }
        self.communicator_key.remove_from_world()?;
        ffi::free_validation_comm()
    }
}

/// Passes an error or a panic in `action` to the error handler of `comm`, so that nothing unwinds into C.
fn catch_errors(comm: Comm, action: impl FnOnce() -> Result<c_int, MpiError>) -> c_int {
    let result = catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|_| Err(MpiError::internal()));
    result.unwrap_or_else(|error| comm.raise_error(error))
}
