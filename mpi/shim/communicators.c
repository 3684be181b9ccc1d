// Communicators, their attributes, and the collectives that the runtime itself needs.

#include "library.h"

MPI_Comm ct_get_world(void) { return MPI_COMM_WORLD; }

int ct_get_rank(MPI_Comm comm, int *rank) { return ct_mpi.Comm_rank(comm, rank); }

int ct_get_size(MPI_Comm comm, int *size) { return ct_mpi.Comm_size(comm, size); }

bool ct_is_null_comm(MPI_Comm comm) { return comm == MPI_COMM_NULL; }

int ct_call_error_handler(MPI_Comm comm, int code) { return ct_mpi.Comm_call_errhandler(comm, code); }

int ct_finalize(void) { return ct_mpi.Finalize(); }

const int CT_ERR_COUNT = MPI_ERR_COUNT;
const int CT_ERR_INTERN = MPI_ERR_INTERN;
const int CT_ERR_NO_MEM = MPI_ERR_NO_MEM;
const int CT_ERR_TRUNCATE = MPI_ERR_TRUNCATE;

// Attributes

typedef void destructor(void *value);

static int skip_copy(MPI_Comm comm, int key, void *extra_state, void *value, void *copy, int *is_copied) {
    (void)comm, (void)key, (void)extra_state, (void)value, (void)copy;
    *is_copied = false;
    return MPI_SUCCESS;
}

static int call_destructor(MPI_Comm comm, int key, void *value, void *destroy) {
    (void)comm, (void)key;
    ((destructor *)destroy)(value);
    return MPI_SUCCESS;
}

// Creates an attribute key whose values are passed to `destroy` on deletion, and are not inherited by MPI_Comm_dup.
int ct_create_attribute_key(destructor *destroy, int *key) {
    return ct_mpi.Comm_create_keyval(skip_copy, call_destructor, key, destroy);
}

// Sets `*value` to NULL if the communicator has no such attribute.
int ct_get_attribute(MPI_Comm comm, int key, void **value) {
    int is_found = false;
    RETURN_IF_ERROR(ct_mpi.Comm_get_attr(comm, key, value, &is_found));
    if (!is_found) *value = NULL;
    return MPI_SUCCESS;
}

int ct_set_attribute(MPI_Comm comm, int key, void *value) { return ct_mpi.Comm_set_attr(comm, key, value); }

int ct_delete_attribute(MPI_Comm comm, int key) { return ct_mpi.Comm_delete_attr(comm, key); }

// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, in reverse order of creation. So `callback` runs while
// MPI still works, and after any collectives in the application's own attribute callbacks.
int ct_register_finalize_callback(destructor *callback) {
    int key;
    RETURN_IF_ERROR(ct_create_attribute_key(callback, &key));
    return ct_set_attribute(MPI_COMM_SELF, key, NULL);
}

int ct_get_max_tag(void) {
    int *max_tag, is_found;
    ct_mpi.Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &max_tag, &is_found);
    return *max_tag;
}

// Groups and duplicates

// Sets `*leader` to the lowest rank of MPI_COMM_WORLD that shares memory with this one. Collective.
int ct_find_node_leader(int *leader) {
    MPI_Comm node;
    RETURN_IF_ERROR(ct_mpi.Comm_rank(MPI_COMM_WORLD, leader));
    RETURN_IF_ERROR(ct_mpi.Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    RETURN_IF_ERROR(ct_mpi.Bcast(leader, 1, MPI_INT, 0, node));
    return ct_mpi.Comm_free(&node);
}

// Returns whether `comm` is an intracommunicator whose processes all belong to MPI_COMM_WORLD.
bool ct_is_subset_of_world(MPI_Comm comm) {
    MPI_Group group, world_group, difference;
    int is_intercommunicator, difference_size;
    if (ct_mpi.Comm_test_inter(comm, &is_intercommunicator) != MPI_SUCCESS || is_intercommunicator) return false;
    ct_mpi.Comm_group(comm, &group);
    ct_mpi.Comm_group(MPI_COMM_WORLD, &world_group);
    ct_mpi.Group_difference(group, world_group, &difference);
    ct_mpi.Group_size(difference, &difference_size);
    if (difference != MPI_GROUP_EMPTY) ct_mpi.Group_free(&difference);
    ct_mpi.Group_free(&world_group);
    ct_mpi.Group_free(&group);
    return difference_size == 0;
}

// Creates a communicator of the same ranks with MPI_ERRORS_RETURN. Unlike MPI_Comm_dup, it runs none of the
// application's attribute callbacks. A failure, such as running out of context ids, does not reach the application's
// error handler.
int ct_duplicate_comm(MPI_Comm comm, MPI_Comm *duplicate) {
    MPI_Group group;
    MPI_Errhandler handler;
    RETURN_IF_ERROR(ct_mpi.Comm_group(comm, &group));
    ct_mpi.Comm_get_errhandler(comm, &handler);
    ct_mpi.Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int status = ct_mpi.Comm_create(comm, group, duplicate);
    ct_mpi.Comm_set_errhandler(comm, handler);
    ct_mpi.Errhandler_free(&handler);
    ct_mpi.Group_free(&group);
    return status == MPI_SUCCESS ? ct_mpi.Comm_set_errhandler(*duplicate, MPI_ERRORS_RETURN) : status;
}

int ct_free_comm(MPI_Comm *comm) { return ct_mpi.Comm_free(comm); }

// The library's collectives

int ct_allgather(MPI_Comm comm, uint64_t value, uint64_t *values) {
    return ct_mpi.Allgather(&value, 1, MPI_UINT64_T, values, 1, MPI_UINT64_T, comm);
}

int ct_gather(MPI_Comm comm, const void *block, int block_bytes, void *blocks) {
    return ct_mpi.Gather(block, block_bytes, MPI_BYTE, blocks, block_bytes, MPI_BYTE, 0, comm);
}

// Calls the runtime's own MPI_Allreduce, for Rust programs without other MPI bindings.
int ct_sum_doubles(const double *terms, double *sums, int count) {
    return MPI_Allreduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}
