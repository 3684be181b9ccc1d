// Validates and describes the buffers, datatypes and operations of the application's calls.
//
// Query functions such as MPI_Type_size report an invalid handle to the error handler of MPI_COMM_WORLD or
// MPI_COMM_SELF, which aborts even if the application's communicator has MPI_ERRORS_RETURN. Each handle is therefore
// first passed to a call on a private one-rank communicator, whose errors are returned.

#include "library.h"

static MPI_Comm validation_comm;

int ct_create_validation_comm(void) {
    RETURN_IF_ERROR(ct_mpi.Comm_split(MPI_COMM_SELF, 0, 0, &validation_comm));
    return ct_mpi.Comm_set_errhandler(validation_comm, MPI_ERRORS_RETURN);
}

int ct_free_validation_comm(void) { return ct_mpi.Comm_free(&validation_comm); }

// Buffers

bool ct_is_in_place(const void *buffer) { return buffer == MPI_IN_PLACE; }

// Must match `AliasCheck` in src/ffi/arguments.rs.
enum ct_alias_check { CT_ALLGATHER, CT_ALLREDUCE, CT_ALLTOALL, CT_GATHER, CT_REDUCE, CT_REDUCE_SCATTER, CT_SCATTER };

// Returns whether the library rejects a call whose send and receive buffers are the same. MPI forbids that, but the
// libraries check it only for some collectives and counts. `count` is 1 or 2. The caller serialises calls.
bool ct_rejects_aliased_buffers(enum ct_alias_check collective, int count) {
    int buffer[2] = {0};
    MPI_Comm comm = validation_comm;
    MPI_Datatype type = MPI_INT;
    switch (collective) {
    case CT_ALLGATHER: return ct_mpi.Allgather(buffer, count, type, buffer, count, type, comm) != MPI_SUCCESS;
    case CT_ALLTOALL: return ct_mpi.Alltoall(buffer, count, type, buffer, count, type, comm) != MPI_SUCCESS;
    case CT_GATHER: return ct_mpi.Gather(buffer, count, type, buffer, count, type, 0, comm) != MPI_SUCCESS;
    case CT_SCATTER: return ct_mpi.Scatter(buffer, count, type, buffer, count, type, 0, comm) != MPI_SUCCESS;
    case CT_REDUCE: return ct_mpi.Reduce(buffer, buffer, count, type, MPI_SUM, 0, comm) != MPI_SUCCESS;
    case CT_REDUCE_SCATTER: return ct_mpi.Reduce_scatter(buffer, buffer, &count, type, MPI_SUM, comm) != MPI_SUCCESS;
    case CT_ALLREDUCE:
#ifdef OPEN_MPI
        // Open MPI reports this error to the handler of MPI_COMM_WORLD, so a trial call could abort the job.
        return count > 1;
#else
        return ct_mpi.Allreduce(buffer, buffer, count, type, MPI_SUM, comm) != MPI_SUCCESS;
#endif
    }
    return false;
}

// Datatypes

// Must match `DatatypeInfo` in src/ffi/arguments.rs, which documents the fields.
struct ct_datatype_info {
    MPI_Datatype handle;
    MPI_Count size, extent;
    bool is_valid, is_named, is_contiguous, starts_at_zero;
};

// Returns the constructor of a type. Sets `*has_large_counts` if that was one of the `_c` functions.
static int get_combiner(MPI_Datatype type, bool *has_large_counts) {
    int combiner;
#if MPI_VERSION >= 4
    MPI_Count integers, addresses, large_counts, datatypes;
    ct_mpi.Type_get_envelope_c(type, &integers, &addresses, &large_counts, &datatypes, &combiner);
    *has_large_counts = large_counts > 0;
#else
    int integers, addresses, datatypes;
    ct_mpi.Type_get_envelope(type, &integers, &addresses, &datatypes, &combiner);
    *has_large_counts = false;
#endif
    return combiner;
}

// Predefined types must not be freed. They include the unnamed ones, such as those of MPI_Type_create_f90_real.
static bool is_predefined(int combiner) {
#if MPI_VERSION * 100 + MPI_SUBVERSION >= 401
    if (combiner == MPI_COMBINER_VALUE_INDEX) return true;
#endif
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

// Equal size and extent are not sufficient for a derived type, because its type map may be in another order.
static bool is_contiguous(MPI_Datatype type) {
    bool has_large_counts;
    int combiner = get_combiner(type, &has_large_counts);
    if (is_predefined(combiner)) {
        MPI_Count size, lower_bound, extent;
        ct_mpi.Type_size_x(type, &size);
        ct_mpi.Type_get_extent_x(type, &lower_bound, &extent);
        return size == extent;
    }
    if ((combiner != MPI_COMBINER_CONTIGUOUS && combiner != MPI_COMBINER_DUP) || has_large_counts) return false;

    MPI_Datatype element_type;
    ct_mpi.Type_get_contents(type, combiner == MPI_COMBINER_CONTIGUOUS, 0, 1, &(int){0}, &(MPI_Aint){0}, &element_type);
    bool is_element_contiguous = is_contiguous(element_type);
    if (!is_predefined(get_combiner(element_type, &has_large_counts))) ct_mpi.Type_free(&element_type);
    return is_element_contiguous;
}

// Returns whether the library accepts the type in a message, which also requires it to be committed.
static bool is_valid_datatype(MPI_Datatype type) {
    return ct_mpi.Ssend(&(char){0}, 1, type, MPI_PROC_NULL, 0, validation_comm) == MPI_SUCCESS;
}

struct ct_datatype_info ct_describe_datatype(MPI_Datatype type) {
    struct ct_datatype_info info = {.handle = type};
    if (type == MPI_DATATYPE_NULL || !is_valid_datatype(type)) return info;
    MPI_Count lower_bound, true_extent;
    ct_mpi.Type_size_x(type, &info.size);
    ct_mpi.Type_get_extent_x(type, &lower_bound, &info.extent);
    ct_mpi.Type_get_true_extent_x(type, &lower_bound, &true_extent);
    info.is_valid = true;
    info.is_named = get_combiner(type, &(bool){false}) == MPI_COMBINER_NAMED;
    info.is_contiguous = is_contiguous(type);
    info.starts_at_zero = lower_bound == 0;
    return info;
}

// Operations

bool ct_is_predefined_op(MPI_Op op) {
    return op == MPI_SUM || op == MPI_MAX || op == MPI_MIN || op == MPI_PROD || op == MPI_LAND || op == MPI_BAND ||
           op == MPI_LOR || op == MPI_BOR || op == MPI_LXOR || op == MPI_BXOR || op == MPI_MAXLOC || op == MPI_MINLOC;
}

// Fails if `op` is invalid, or not defined on `type`. The caller serialises calls.
int ct_describe_op(MPI_Op op, MPI_Datatype type, int *is_commutative) {
    if (op == MPI_OP_NULL) return MPI_ERR_OP;
    char input = 0, output = 0;
    RETURN_IF_ERROR(ct_mpi.Allreduce(&input, &output, 0, type, op, validation_comm));
    return ct_mpi.Op_commutative(op, is_commutative);
}

int ct_reduce_local(const void *left, void *right, int count, MPI_Datatype type, MPI_Op op) {
    return ct_mpi.Reduce_local(left, right, count, type, op);
}
