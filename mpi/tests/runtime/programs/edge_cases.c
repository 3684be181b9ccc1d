// Small MPI programs that each exercise one edge case. Usage: edge_cases CASE [BYTES], on at least 2 ranks.
// Prints "ok" at the end.

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD

static int rank, rank_count;
// The optional BYTES argument.
static int requested_bytes;

static int sum_over_ranks(int term, MPI_Comm comm) {
    MPI_Allreduce(MPI_IN_PLACE, &term, 1, MPI_INT, MPI_SUM, comm);
    return term;
}

static void run_single_allreduce(void) { EXPECT(sum_over_ranks(1, WORLD) == rank_count); }

static void run_four_collectives(void) {
    int bytes = requested_bytes;
    char *send = calloc(rank_count, bytes), *recv = calloc(rank_count, bytes);
    MPI_Bcast(recv, bytes, MPI_BYTE, 1, WORLD);
    MPI_Allreduce(send, recv, bytes / 4, MPI_INT, MPI_SUM, WORLD);
    MPI_Alltoall(send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, WORLD);
    MPI_Scatter(send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, 1, WORLD);
    free(send), free(recv);
}

// Legal but unusual calls

static void check_intercommunicator(void) {
    MPI_Comm half, intercommunicator;
    int remote_count;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &intercommunicator);
    MPI_Allreduce(&(int){1}, &remote_count, 1, MPI_INT, MPI_SUM, intercommunicator);
    EXPECT(remote_count == (rank_count + rank % 2) / 2);
    MPI_Comm_free(&intercommunicator), MPI_Comm_free(&half);
}

static void check_padded_datatype(void) {
    struct { double value; int owner; } own = {rank, rank}, max;
    MPI_Allreduce(&own, &max, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    EXPECT(max.owner == rank_count - 1);
}

static void check_absolute_addresses(void) {
    volatile int value = rank + 7;
    MPI_Aint address;
    MPI_Datatype type;
    MPI_Get_address((int *)&value, &address);
    MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &type), MPI_Type_commit(&type);
    rank ? MPI_Bcast(MPI_BOTTOM, 1, type, 0, WORLD) : MPI_Bcast((int *)&value, 1, MPI_INT, 0, WORLD);
    EXPECT(value == 7);
    MPI_Type_free(&type);
}

static void check_large_count_matches_int_count(void) {
    int value = rank + 7;
#if MPI_VERSION >= 4
    if (rank) MPI_Bcast_c(&value, 1, MPI_INT, 0, WORLD);
    else
#endif
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    EXPECT(value == 7);
}

// These types are predefined but not named, and must not be freed.
static void check_fortran_90_datatypes(void) {
    MPI_Datatype types[3], duplicate;
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &types[0]);
    MPI_Type_create_f90_complex(10, MPI_UNDEFINED, &types[1]);
    MPI_Type_create_f90_integer(15, &types[2]);
    for (int i = 0; i < 3; i++) {
        int64_t values[2] = {rank + 7};
        MPI_Type_dup(types[i], &duplicate), MPI_Type_commit(&duplicate);
        MPI_Bcast(values, 1, rank ? duplicate : types[i], 0, WORLD);
        EXPECT(values[0] == 7);
        MPI_Type_free(&duplicate);
    }
}

static int abort_on_copy(MPI_Comm comm, int key, void *extra_state, void *value, void *copy, int *is_copied) {
    (void)comm, (void)key, (void)extra_state, (void)value, (void)copy, (void)is_copied;
    return MPI_Abort(WORLD, 1);
}

// The runtime must neither run attribute callbacks nor send messages that a wildcard receive can match.
static void check_isolation(void) {
    MPI_Comm comm;
    MPI_Request wildcard_receive;
    int key, received = 0;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(abort_on_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL), MPI_Comm_set_attr(comm, key, NULL);
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &wildcard_receive);
    EXPECT(sum_over_ranks(1, comm) == rank_count);
    MPI_Send(&(int){42}, 1, MPI_INT, rank, 0, comm), MPI_Wait(&wildcard_receive, MPI_STATUS_IGNORE);
    EXPECT(received == 42);
    MPI_Comm_free(&comm);
}

static int allreduce_on_delete(MPI_Comm comm, int key, void *value, void *extra_state) {
    (void)comm, (void)key, (void)value, (void)extra_state;
    run_single_allreduce();
    return MPI_SUCCESS;
}

static void run_unusual_calls(void) {
    check_intercommunicator();
    check_padded_datatype();
    check_absolute_addresses();
    check_large_count_matches_int_count();
    check_fortran_90_datatypes();
    check_isolation();
    // MPI_Finalize runs this callback.
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, allreduce_on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

// Errors that occur only while an algorithm runs

static int get_error_class(int code) {
    int error_class;
    MPI_Error_class(code, &error_class);
    return error_class;
}

static void run_truncated_bcast(void) {
    int data[2] = {0};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EXPECT((MPI_Bcast(data, rank ? 1 : 2, MPI_INT, 0, WORLD) == MPI_SUCCESS) == (rank == 0));
}

// On 2 ranks. Only the root can see that the send and receive counts differ.
static void run_mismatched_counts(void) {
    int send[4] = {rank + 1, 5, 6, 7}, recv[4] = {0};
    int expected_class = rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EXPECT(MPI_Gather(send, 1, MPI_INT, recv, 2, MPI_INT, 0, WORLD) == MPI_SUCCESS);
    if (rank == 0) EXPECT(recv[0] == 1 && recv[1] == 0 && recv[2] == 2 && recv[3] == 0);
    EXPECT(get_error_class(MPI_Gather(send, 2, MPI_INT, recv, 1, MPI_INT, 0, WORLD)) == expected_class);
    EXPECT(get_error_class(MPI_Scatter(send, 2, MPI_INT, recv, 1, MPI_INT, 0, WORLD)) == expected_class);
    if (rank == 0)
        EXPECT(get_error_class(MPI_Scatter(send, 1, MPI_INT, recv, 2, MPI_INT, 0, MPI_COMM_SELF)) == MPI_ERR_COUNT);
}

// Returns field 0 (address space) or 1 (resident set) of /proc/self/statm, in bytes.
static long read_memory_usage(int field) {
    long pages[2];
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(fscanf(file, "%ld %ld", &pages[0], &pages[1]) == 2);
    fclose(file);
    return pages[field] * sysconf(_SC_PAGESIZE);
}

static void run_out_of_memory(void) {
    enum { BYTES = 256 << 20 };
    int *data = malloc(BYTES);
    run_single_allreduce();
    rlim_t limit = read_memory_usage(0) + BYTES / 2;
    setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EXPECT(MPI_Allreduce(MPI_IN_PLACE, data, BYTES / 4, MPI_INT, MPI_SUM, WORLD) == MPI_ERR_NO_MEM);
    free(data);
}

// Resource limits

// Reduces vectors that double up to 64 MiB. Afterwards, the resident set may have grown by at most BYTES.
static void run_growing_vectors(void) {
    enum { MAX_BYTES = 64 << 20 };
    int *data = memset(malloc(MAX_BYTES), 1, MAX_BYTES);
    run_single_allreduce();
    long initial_bytes = read_memory_usage(1);
    for (int bytes = 4; bytes <= MAX_BYTES; bytes *= 2)
        MPI_Allreduce(MPI_IN_PLACE, data, bytes / 4, MPI_INT, MPI_MAX, WORLD);
    EXPECT(read_memory_usage(1) - initial_bytes <= requested_bytes);
    free(data);
}

// Creates more communicators than MPICH can have at once, so that a leaked duplicate makes it fail.
static void run_short_lived_communicators(void) {
    for (int i = 0; i < 2100; i++) {
        MPI_Comm comm;
        MPI_Comm_split(WORLD, i % 2 ? rank : 0, 0, &comm);
        EXPECT(sum_over_ranks(1, comm) == (i % 2 ? 1 : rank_count));
        MPI_Comm_free(&comm);
    }
}

// Keeps more than half of MPICH's context ids in use, so that it fails if each communicator gets a duplicate.
static void run_long_lived_communicators(void) {
    enum { COUNT = 1100 };
    static MPI_Comm comms[COUNT];
    // This makes rank 0 reach the runtime's limit one communicator before the others.
    if (rank == 0) sum_over_ranks(1, MPI_COMM_SELF);
    for (int i = 0; i < COUNT; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        EXPECT(sum_over_ranks(1, comms[i]) == rank_count);
    }
    for (int i = 0; i < COUNT; i++) MPI_Comm_free(&comms[i]);
}

static void *run_allreduce_loop(void *comm) {
    for (int i = 0; i < 100; i++) EXPECT(sum_over_ranks(i, *(MPI_Comm *)comm) == i * rank_count);
    return NULL;
}

static void run_threads(void) {
    enum { THREAD_COUNT = 3 };
    MPI_Comm comms[THREAD_COUNT];
    pthread_t threads[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREAD_COUNT; i++) pthread_create(&threads[i], NULL, run_allreduce_loop, &comms[i]);
    for (int i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], NULL), MPI_Comm_free(&comms[i]);
}

static void run_bcast_above_2_gib(void) {
    enum { COUNT = (1 << 28) + 5, STEP = 1 << 20 };
    int64_t *data = calloc(COUNT, sizeof *data);
    for (int i = COUNT - 1; rank == 0 && i >= 0; i -= STEP) data[i] = i;
    MPI_Bcast(data, COUNT, MPI_INT64_T, 0, WORLD);
    for (int i = COUNT - 1; i >= 0; i -= STEP) EXPECT(data[i] == i);
    free(data);
}

#define CASE(name) {#name, run_##name}

static const struct { const char *name; void (*run)(void); } cases[] = {
    CASE(single_allreduce), CASE(four_collectives), CASE(unusual_calls), CASE(truncated_bcast),
    CASE(mismatched_counts), CASE(out_of_memory), CASE(growing_vectors), CASE(short_lived_communicators),
    CASE(long_lived_communicators), CASE(threads), CASE(bcast_above_2_gib), {NULL, NULL},
};

int main(int argc, char **argv) {
    int required = strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, provided;
    MPI_Init_thread(&argc, &argv, required, &provided);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &rank_count);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    EXPECT(provided >= required);
    requested_bytes = argc > 2 ? atoi(argv[2]) : 0;

    int index = 0;
    while (cases[index].name && strcmp(cases[index].name, argv[1]) != 0) index++;
    EXPECT(cases[index].name);
    cases[index].run();
    MPI_Finalize();
    if (rank == 0) puts("ok");
    return 0;
}
