//! The replacements for the MPI library's collectives.

use std::ffi::c_int;

use coll_tune::algorithms::Collective;

use super::forward::get_function;
use crate::{
    ffi::{Address, IntegerArray, RawHandle, library::find_library_symbol},
    operation::Operation,
    runtime,
};

/// Defines `MPI_<name><suffix>`, which falls back on `PMPI_<name><suffix>`. `$function` names the constructor of
/// [`Operation`], whose parameters are those of the MPI function except for the communicator.
macro_rules! define_exports {
    ($suffix:literal: $($name:literal $collective:ident $function:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(export_name = concat!("MPI_", $name, $suffix))]
        unsafe extern "C" fn $function($($argument: $type,)* comm: RawHandle) -> c_int {
            type Signature = unsafe extern "C" fn($($type,)* RawHandle) -> c_int;
            // SAFETY: `Signature` is the standard's, and the arguments are the application's own.
            let call_library = || unsafe {
                get_function!(find_library_symbol, concat!("PMPI_", $name, $suffix), Signature)($($argument,)* comm)
            };
            let describe = |comm_info| Operation::$function(comm_info, $($argument.into()),*);
            runtime::intercept_call(Collective::$collective, comm.into(), describe, call_library)
        }
    )*};
}

/// Defines, in a new module, the collectives that have counts and displacements of the given integer types.
macro_rules! define_collectives {
    ($module:ident, $suffix:literal, $count:ty, $displacement:ty) => {
        #[allow(clippy::useless_conversion, reason = "only handles and some counts need converting")]
        mod $module {
            use super::*;

            type Count = $count;
            type Counts = IntegerArray<$count>;
            type Displacements = IntegerArray<$displacement>;

            define_exports! { $suffix:
                "Allgather" Allgather allgather(
                    send: Address, send_count: Count, send_type: RawHandle,
                    recv: Address, recv_count: Count, recv_type: RawHandle);
                "Allgatherv" Allgatherv allgatherv(
                    send: Address, send_count: Count, send_type: RawHandle,
                    recv: Address, recv_counts: Counts, displacements: Displacements, recv_type: RawHandle);
                "Allreduce" Allreduce allreduce(
                    send: Address, recv: Address, count: Count, datatype: RawHandle, op: RawHandle);
                "Alltoall" Alltoall alltoall(
                    send: Address, send_count: Count, send_type: RawHandle,
                    recv: Address, recv_count: Count, recv_type: RawHandle);
                "Alltoallv" Alltoallv alltoallv(
                    send: Address, send_counts: Counts, send_displacements: Displacements, send_type: RawHandle,
                    recv: Address, recv_counts: Counts, recv_displacements: Displacements, recv_type: RawHandle);
                "Bcast" Bcast bcast(buffer: Address, count: Count, datatype: RawHandle, root: c_int);
                "Gather" Gather gather(
                    send: Address, send_count: Count, send_type: RawHandle,
                    recv: Address, recv_count: Count, recv_type: RawHandle, root: c_int);
                "Reduce" Reduce reduce(
                    send: Address, recv: Address, count: Count, datatype: RawHandle, op: RawHandle, root: c_int);
                "Reduce_scatter" ReduceScatter reduce_scatter(
                    send: Address, recv: Address, counts: Counts, datatype: RawHandle, op: RawHandle);
                "Scatter" Scatter scatter(
                    send: Address, send_count: Count, send_type: RawHandle,
                    recv: Address, recv_count: Count, recv_type: RawHandle, root: c_int);
            }
        }
    };
}

define_exports! { "": "Barrier" Barrier barrier(); }
define_collectives!(int_counts, "", c_int, c_int);
// One rank's MPI_Bcast may match another's MPI_Bcast_c, so the runtime must intercept both.
#[cfg(large_counts)]
define_collectives!(large_counts, "_c", i64, i64);
