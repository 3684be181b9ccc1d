// Access to the application's MPI library through a table of symbols that is filled at run time.
//
// The runtime is not linked with an MPI library. If it were, preloading it into a program that uses another library
// would load both, and the program's own calls could bind to the wrong one.

#ifndef COLL_TUNE_SHIM_LIBRARY_H
#define COLL_TUNE_SHIM_LIBRARY_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(sizeof(MPI_Datatype) == sizeof(MPI_Comm) && sizeof(MPI_Op) == sizeof(MPI_Comm) &&
                   sizeof(MPI_Request) == sizeof(MPI_Comm) && sizeof(MPI_Count) == sizeof(int64_t),
               "the Rust bindings assume one size for all handles, and 64-bit MPI_Count");

#define RETURN_IF_ERROR(call)                       \
    do {                                            \
        int status_ = (call);                       \
        if (status_ != MPI_SUCCESS) return status_; \
    } while (0)

// clang-format off
#if MPI_VERSION >= 4
#define FOR_EACH_VERSION_DEPENDENT_FUNCTION(X) X(Sendrecv_c) X(Type_get_envelope_c)
#else
#define FOR_EACH_VERSION_DEPENDENT_FUNCTION(X) X(Sendrecv) X(Type_get_envelope)
#endif

#define FOR_EACH_FUNCTION(X)                                                                                          \
    FOR_EACH_VERSION_DEPENDENT_FUNCTION(X)                                                                            \
    X(Allgather) X(Allreduce) X(Alltoall) X(Bcast) X(Gather) X(Reduce) X(Reduce_scatter) X(Scatter)                   \
    X(Comm_call_errhandler) X(Comm_create) X(Comm_create_keyval) X(Comm_delete_attr) X(Comm_free) X(Comm_get_attr)    \
    X(Comm_get_errhandler) X(Comm_group) X(Comm_rank) X(Comm_set_attr) X(Comm_set_errhandler) X(Comm_size)            \
    X(Comm_split) X(Comm_split_type) X(Comm_test_inter) X(Errhandler_free) X(Finalize)                                \
    X(Group_difference) X(Group_free) X(Group_size) X(Op_commutative) X(Reduce_local)                                 \
    X(Get_count) X(Iprobe) X(Irecv) X(Isend) X(Recv) X(Send) X(Ssend) X(Wait)                                         \
    X(Type_commit) X(Type_contiguous) X(Type_create_struct) X(Type_free) X(Type_get_contents) X(Type_get_extent_x)    \
    X(Type_get_true_extent_x) X(Type_size_x)

// Open MPI's predefined handles are the addresses of global objects, so they are looked up like functions.
#ifdef OMPI_PREDEFINED_GLOBAL
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)ct_mpi.global)
#define FOR_EACH_GLOBAL(X)                                                                                            \
    X(ompi_mpi_comm_null) X(ompi_mpi_comm_self) X(ompi_mpi_comm_world) X(ompi_mpi_errors_return)                      \
    X(ompi_mpi_group_empty) X(ompi_mpi_info_null) X(ompi_request_null)                                                \
    X(ompi_mpi_byte) X(ompi_mpi_datatype_null) X(ompi_mpi_double) X(ompi_mpi_int) X(ompi_mpi_packed)                  \
    X(ompi_mpi_uint64_t) X(ompi_mpi_op_null) X(ompi_mpi_op_max) X(ompi_mpi_op_min) X(ompi_mpi_op_sum)                 \
    X(ompi_mpi_op_prod) X(ompi_mpi_op_land) X(ompi_mpi_op_band) X(ompi_mpi_op_lor) X(ompi_mpi_op_bor)                 \
    X(ompi_mpi_op_lxor) X(ompi_mpi_op_bxor) X(ompi_mpi_op_maxloc) X(ompi_mpi_op_minloc)
#else
#define FOR_EACH_GLOBAL(X)
#endif
// clang-format on

// `ct_mpi.Send` is the library's PMPI_Send, and so on. Valid once `ct_bind_symbols` has succeeded.
extern struct ct_symbol_table {
#define DECLARE_FUNCTION(name) __typeof__(PMPI_##name) *name;
#define DECLARE_GLOBAL(name) void *name;
    FOR_EACH_FUNCTION(DECLARE_FUNCTION)
    FOR_EACH_GLOBAL(DECLARE_GLOBAL)
} ct_mpi;

#endif
