//! The replacements for `MPI_Init` and `MPI_Init_thread`, in C and in Fortran.
//!
//! Start-up is collective, so every rank must take part, including the ranks of a Fortran program whose bindings call
//! `PMPI_Init` directly. Otherwise a job that couples a C and a Fortran executable would hang.

use std::ffi::{c_int, c_void};

use super::forward::get_function;
use crate::{
    ffi::{
        SUCCESS,
        library::{find_library_symbol, find_next_symbol},
    },
    runtime,
    startup::Binding,
};

/// An argument that is only forwarded.
type Pointer = *mut c_void;

#[unsafe(export_name = "MPI_Init")]
pub(super) unsafe extern "C" fn init(argc: Pointer, argv: Pointer) -> c_int {
    type Signature = unsafe extern "C" fn(Pointer, Pointer) -> c_int;
    // SAFETY: `Signature` is the standard's, and the arguments are the application's own.
    let status = unsafe { get_function!(find_library_symbol, "PMPI_Init", Signature)(argc, argv) };
    if status == SUCCESS { runtime::start_runtime(Binding::C) } else { status }
}

#[unsafe(export_name = "MPI_Init_thread")]
unsafe extern "C" fn init_thread(argc: Pointer, argv: Pointer, required: c_int, provided: Pointer) -> c_int {
    type Signature = unsafe extern "C" fn(Pointer, Pointer, c_int, Pointer) -> c_int;
    // SAFETY: `Signature` is the standard's, and the arguments are the application's own.
    let status =
        unsafe { get_function!(find_library_symbol, "PMPI_Init_thread", Signature)(argc, argv, required, provided) };
    if status == SUCCESS { runtime::start_runtime(Binding::C) } else { status }
}

/// Defines Fortran subroutines that call the library's and then start the runtime, unless the library's did so through
/// the C interface. Fortran passes each argument by reference; the last is the status, which `mpi_f08` may omit.
macro_rules! define_fortran_exports {
    ($($name:ident($($argument:ident),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: Pointer,)* status: *mut c_int) {
            // SAFETY: the signature is the standard's, and the arguments are the application's own.
            let has_succeeded = unsafe {
                get_function!(
                    find_next_symbol,
                    stringify!($name),
                    unsafe extern "C" fn($($argument: Pointer,)* status: *mut c_int)
                )($($argument,)* status);
                status.is_null() || *status == SUCCESS
            };
            if has_succeeded {
                runtime::start_runtime(Binding::Fortran);
            }
        }
    )*};
}

// gfortran, ifx, flang, nvfortran and Cray Fortran all append one underscore by default.
define_fortran_exports! {
    mpi_init_();
    mpi_init_f08_();
    mpi_init_thread_(required, provided);
    mpi_init_thread_f08_(required, provided);
}
