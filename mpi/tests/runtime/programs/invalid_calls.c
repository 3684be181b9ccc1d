// Makes erroneous calls, and prints the error class of each and how often an error handler ran. The output must be the
// same with and without the runtime. Usage: invalid_calls, on 2 ranks.
//
// MPI_COMM_WORLD and MPI_COMM_SELF keep MPI_ERRORS_ARE_FATAL until the last cases, so the job aborts if the runtime
// reports an error anywhere but on the call's communicator.

#include <mpi.h>
#include <stdio.h>

static int rank, handler_call_count;

static void count_error(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    handler_call_count++;
}

static void print_result(const char *call, int code) {
    int error_class;
    MPI_Error_class(code, &error_class);
    if (rank == 0) printf("%s: class %d, handler calls %d\n", call, error_class, handler_call_count);
    handler_call_count = 0;
}

#define CHECK(call) print_result(#call, call)

static void ignore_operands(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)left, (void)right, (void)count, (void)type;
}

static void check_invalid_operations(MPI_Comm comm) {
    float send[4] = {0}, recv[4];
    int counts[] = {1, 1};
    CHECK(MPI_Allreduce(send, recv, 1, MPI_FLOAT, MPI_BAND, comm));
    CHECK(MPI_Allreduce(send, recv, 0, MPI_FLOAT, MPI_BAND, comm));
    CHECK(MPI_Allreduce(send, recv, 1, MPI_FLOAT, MPI_MAXLOC, comm));
    CHECK(MPI_Allreduce(send, recv, 1, MPI_FLOAT, MPI_OP_NULL, comm));
    CHECK(MPI_Reduce(send, recv, 1, MPI_FLOAT, MPI_BXOR, 0, comm));
    CHECK(MPI_Reduce_scatter(send, recv, counts, MPI_FLOAT, MPI_BOR, comm));
#ifdef MPICH
    // Open MPI does not validate these.
    CHECK(MPI_Allreduce(send, recv, 1, MPI_FLOAT, MPI_REPLACE, comm));
    CHECK(MPI_Allreduce(send, recv, 1, MPI_FLOAT, (MPI_Op)12345, comm));
#endif
    // A valid call after the invalid ones.
    MPI_Op op;
    MPI_Op_create(ignore_operands, 0, &op);
    CHECK(MPI_Allreduce(send, recv, 1, MPI_FLOAT, op, comm));
    MPI_Op_free(&op);
}

static void check_invalid_datatypes(MPI_Comm comm) {
    int send[8] = {0}, recv[8], zeros[2] = {0};
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    CHECK(MPI_Bcast(send, 1, pair, 0, comm));
    CHECK(MPI_Allgather(send, 1, pair, recv, 2, MPI_INT, comm));
    CHECK(MPI_Bcast(send, 1, MPI_DATATYPE_NULL, 0, comm));
    CHECK(MPI_Alltoall(send, 0, MPI_DATATYPE_NULL, recv, 0, MPI_DATATYPE_NULL, comm));
    CHECK(MPI_Alltoallv(send, zeros, zeros, MPI_DATATYPE_NULL, recv, zeros, zeros, MPI_DATATYPE_NULL, comm));
    CHECK(MPI_Allgatherv(send, 0, MPI_INT, recv, zeros, zeros, MPI_DATATYPE_NULL, comm));
    CHECK(MPI_Allreduce(send, recv, 1, MPI_DATATYPE_NULL, MPI_SUM, comm));
#ifdef MPICH
    CHECK(MPI_Bcast(send, 1, (MPI_Datatype)12345, 0, comm));
#else
    // MPICH 4.0 itself aborts on this call.
    CHECK(MPI_Bcast(send, 0, MPI_DATATYPE_NULL, 0, comm));
#endif
    MPI_Type_commit(&pair);
    CHECK(MPI_Allreduce(send, recv, 1, pair, MPI_SUM, comm));
#ifdef MPICH
    CHECK(MPI_Bcast(NULL, 1, pair, 0, comm));
    CHECK(MPI_Allreduce(NULL, NULL, 1, MPI_INT, MPI_SUM, comm));
#endif
    MPI_Type_free(&pair);
}

static void check_invalid_counts_and_roots(MPI_Comm comm) {
    int send[8] = {0}, recv[8], counts[] = {-1, -1}, displacements[] = {0, 1};
    CHECK(MPI_Bcast(send, -1, MPI_INT, 0, comm));
    CHECK(MPI_Bcast(send, 1, MPI_INT, 2, comm));
    CHECK(MPI_Gather(send, 1, MPI_INT, recv, 1, MPI_INT, -7, comm));
    CHECK(MPI_Allgather(send, -1, MPI_INT, recv, -1, MPI_INT, comm));
    CHECK(MPI_Alltoallv(send, counts, displacements, MPI_INT, recv, counts, displacements, MPI_INT, comm));
    CHECK(MPI_Reduce_scatter(send, recv, counts, MPI_INT, MPI_SUM, comm));
}

// On MPI_COMM_SELF, so that a check which applies only to the root cannot leave another rank waiting.
static void check_aliased_buffers(void) {
    int buffer[8] = {0}, counts[] = {2};
    CHECK(MPI_Allreduce(buffer, buffer, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF));
    CHECK(MPI_Allreduce(buffer, buffer, 2, MPI_INT, MPI_SUM, MPI_COMM_SELF));
    CHECK(MPI_Reduce(buffer, buffer, 2, MPI_INT, MPI_SUM, 0, MPI_COMM_SELF));
    CHECK(MPI_Reduce_scatter(buffer, buffer, counts, MPI_INT, MPI_SUM, MPI_COMM_SELF));
    CHECK(MPI_Allgather(buffer, 2, MPI_INT, buffer, 2, MPI_INT, MPI_COMM_SELF));
    CHECK(MPI_Alltoall(buffer, 2, MPI_INT, buffer, 2, MPI_INT, MPI_COMM_SELF));
    CHECK(MPI_Gather(buffer, 2, MPI_INT, buffer, 2, MPI_INT, 0, MPI_COMM_SELF));
    CHECK(MPI_Scatter(buffer, 2, MPI_INT, buffer, 2, MPI_INT, 0, MPI_COMM_SELF));
}

int main(int argc, char **argv) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);

    // The first collective on the communicator, on one rank only: it must return without waiting for the other.
    if (rank == 0) CHECK(MPI_Bcast(&rank, 1, MPI_INT, 99, comm));
    PMPI_Barrier(MPI_COMM_WORLD);
    check_invalid_operations(comm);
    check_invalid_datatypes(comm);
    check_invalid_counts_and_roots(comm);

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    check_aliased_buffers();
    CHECK(MPI_Barrier(MPI_COMM_NULL));
#ifdef MPICH
    CHECK(MPI_Barrier((MPI_Comm)12345));
#endif
    return MPI_Finalize();
}
