//! The checks during `MPI_Init`. If any rank fails one, a single message is printed and the whole job runs untuned.

use std::env;

use crate::{
    ffi::{Comm, MpiError, library},
    log::log_message,
    policy::Policy,
};

/// The end of every message that disables tuning.
const UNTUNED_NOTE: &str = "(the job continues with the MPI library's own collectives)";

/// The variables in which launchers pass a process its rank. Slurm's is last, because the ranks of an `mpiexec` inside
/// a batch job inherit it from the batch script.
const RANK_VARIABLES: [&str; 7] =
    ["OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PMI_ID", "PALS_RANKID", "SLURM_PROCID"];

/// The language binding through which the application initialised MPI.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    /// The C interface, or a binding that calls it.
    C,
    /// A Fortran binding that bypasses the C interface.
    Fortran,
}

/// Reports that the library has another ABI. Its `MPI_Comm_rank` cannot be called, so the launcher's environment
/// determines which process prints.
pub fn report_incompatible_library(mismatch: &str) {
    if RANK_VARIABLES.iter().find_map(env::var_os).is_none_or(|rank| rank == "0") {
        log_message(format_args!("{mismatch}; rebuild it with MPICC set to the program's mpicc {UNTUNED_NOTE}"));
    }
}

/// Returns whether any rank sets `COLL_TUNE_STATS`. Collective.
pub fn agree_on_statistics(world: Comm) -> Result<bool, MpiError> {
    Ok(world.allgather(is_enabled("COLL_TUNE_STATS").into())?.contains(&1))
}

/// Returns the policy if all ranks have the same one. Otherwise the lowest rank that failed or differs prints why.
/// Collective.
pub fn agree_on_policy(world: Comm, binding: Binding) -> Result<Option<Policy>, MpiError> {
    /// No policy has this fingerprint, because the lowest bit is set in all others.
    const FAILED: u64 = 0;
    let policy = load_policy(binding);
    let fingerprints = world.allgather(policy.as_ref().map_or(FAILED, |policy| policy.compute_fingerprint() | 1))?;
    let failed_rank = fingerprints.iter().position(|&fingerprint| fingerprint == FAILED);
    let reporting_rank = failed_rank.or_else(|| fingerprints.iter().position(|&other| other != fingerprints[0]));
    let rank = world.rank() as usize;
    match (reporting_rank, policy) {
        (None, Ok(policy)) => {
            let unparsed_keys = policy.list_unparsed_range_keys();
            if rank == 0 && !unparsed_keys.is_empty() {
                let keys = unparsed_keys.join("`, `");
                log_message(format_args!(
                    "COLL_TUNE_RULES: `tuned_for` has free text under `{keys}`, which sets no limit on the tuned \
                     calls; restore the range, or delete the line"
                ));
            }
            return Ok(Some(policy));
        }
        (Some(reporting_rank), policy) if reporting_rank == rank => {
            let mismatch = "the rules, forced algorithms, runtime version or CPU architecture differ from rank 0";
            let problem = policy.as_ref().err().map_or(mismatch, String::as_str);
            log_message(format_args!("rank {rank}: {problem} {UNTUNED_NOTE}"));
        }
        _ => {}
    }
    Ok(None)
}

/// Loads this rank's policy, unless its calls could differ from other ranks' in a way that no rank can see. Agreeing
/// on that in each call would need messages, so the whole job decides once.
fn load_policy(binding: Binding) -> Result<Policy, String> {
    if !is_enabled("COLL_TUNE_HOST_BUFFERS") && library::may_use_gpu_buffers() {
        return Err("buffers may be in GPU memory; set COLL_TUNE_HOST_BUFFERS=1 if no collective uses one".into());
    }
    if !is_enabled("COLL_TUNE_NO_MIXED_CALLS")
        && (binding == Binding::Fortran || library::has_open_mpi_fortran_bindings())
    {
        return Err(
            "this MPI library's Fortran calls bypass the runtime; set COLL_TUNE_NO_MIXED_CALLS=1 to tune the C \
                    calls if no collective is called from Fortran on some ranks and from C on others"
                .into(),
        );
    }
    Policy::from_environment()
}

/// Returns whether an environment variable is set to anything but a common spelling of false.
fn is_enabled(variable: &str) -> bool {
    let value = env::var_os(variable).unwrap_or_default();
    !["", "0", "no", "off", "false"].iter().any(|disabled| value.eq_ignore_ascii_case(disabled))
}
