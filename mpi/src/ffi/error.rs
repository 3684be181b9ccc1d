//! MPI status codes.

use std::ffi::c_int;

/// `MPI_SUCCESS`, which the standard defines as 0.
pub const SUCCESS: c_int = 0;

unsafe extern "C" {
    safe static CT_ERR_COUNT: c_int;
    safe static CT_ERR_INTERN: c_int;
    safe static CT_ERR_NO_MEM: c_int;
    safe static CT_ERR_TRUNCATE: c_int;
}

/// An MPI error code other than `MPI_SUCCESS`.
#[derive(Clone, Copy, Debug)]
pub struct MpiError(pub c_int);

impl MpiError {
    pub fn invalid_count() -> Self {
        Self(CT_ERR_COUNT)
    }

    pub fn internal() -> Self {
        Self(CT_ERR_INTERN)
    }

    pub fn out_of_memory() -> Self {
        Self(CT_ERR_NO_MEM)
    }

    pub fn truncated() -> Self {
        Self(CT_ERR_TRUNCATE)
    }
}

pub(super) fn check_status(status: c_int) -> Result<(), MpiError> {
    if status == SUCCESS { Ok(()) } else { Err(MpiError(status)) }
}

/// Calls a function that has one output parameter, which is initialised to `output`, and returns its final value.
pub(super) fn call_with_output<T>(mut output: T, function: impl FnOnce(&mut T) -> c_int) -> Result<T, MpiError> {
    check_status(function(&mut output)).map(|()| output)
}
