// Preloaded together with the runtime. It emulates nodes and GPUs on one host, and observes the runtime's calls.
//
//   TEST_NODES=0120     the node of each rank, one character per rank
//   TEST_GPU_RANK=1     that rank's MPI library claims to support CUDA
//   TEST_ROUNDS=N       select, in round R of MPI_Pcontrol, the algorithm in TEST_<collective>_<R mod N>
//   TEST_SENDS=1        print "sends RANK: PEER:BYTES ..." at exit
//   TEST_ALLOCATIONS=1  print "allocations FIRST SECOND" at exit: the runtime's calls of malloc before and from round N

#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "selector.h"
// This header needs the types of the generated one.
#include "coll_tune_mpi.h"

// Declares `next`, the definition that this file's `function` replaces.
#define DECLARE_NEXT(function) static __typeof__(function) *next; if (!next) next = dlsym(RTLD_NEXT, #function)

static int rank = -1, round_index, round_count;
static long allocation_counts[2];
static char sends[4000];

static int get_world_rank(void) {
    if (rank < 0) PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

// There are more ranks than cores, so a waiting rank must sleep: a plain yield costs a time slice on a busy host.
// Open MPI calls sched_yield under mpi_yield_when_idle, and MPICH polls ucp_worker_progress.
int sched_yield(void) { return nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL); }

unsigned ucp_worker_progress(void *worker) {
    DECLARE_NEXT(ucp_worker_progress);
    unsigned events = next(worker);
    if (!events) sched_yield();
    return events;
}

int PMPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *node) {
    DECLARE_NEXT(PMPI_Comm_split_type);
    const char *nodes = getenv("TEST_NODES");
    int own_rank = get_world_rank();
    return nodes ? PMPI_Comm_split(comm, nodes[own_rank], key, node) : next(comm, type, key, info, node);
}

int MPIX_Query_cuda_support(void) {
    return getenv("TEST_GPU_RANK") && atoi(getenv("TEST_GPU_RANK")) == get_world_rank();
}

int MPI_Pcontrol(const int level, ...) {
    if (get_world_rank() == 0) fprintf(stderr, "round:%d\n", level);
    round_index = level;
    return MPI_SUCCESS;
}

static const char *select_by_round(const char *collective, coll_tune_call call) {
    char variable[64];
    (void)call;
    snprintf(variable, sizeof variable, "TEST_%s_%d", collective, round_index % round_count);
    return getenv(variable);
}

__attribute__((constructor)) static void install_selector(void) {
    if (!getenv("TEST_ROUNDS")) return;
    round_count = atoi(getenv("TEST_ROUNDS"));
    // The rounds cover every call, so the tuned range of selector.h must not apply.
    coll_tune_mpi_set_tuned_range("");
    coll_tune_mpi_select_with(select_by_round);
}

static void record_send(int peer, int bytes) {
    size_t len = strlen(sends);
    if (getenv("TEST_SENDS")) snprintf(sends + len, sizeof sends - len, " %d:%d", peer, bytes);
}

int PMPI_Send(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    DECLARE_NEXT(PMPI_Send);
    record_send(peer, count);
    return next(data, count, type, peer, tag, comm);
}

int PMPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request) {
    DECLARE_NEXT(PMPI_Isend);
    record_send(peer, count);
    return next(data, count, type, peer, tag, comm, request);
}

// Counts the calls that come directly from the runtime.
void *malloc(size_t bytes) {
    extern void *__libc_malloc(size_t);
    Dl_info caller;
    if (rank >= 0 && getenv("TEST_ALLOCATIONS") && dladdr(__builtin_return_address(0), &caller))
        allocation_counts[round_index >= round_count] += strstr(caller.dli_fname, "libcoll_tune_mpi") != NULL;
    return __libc_malloc(bytes);
}

__attribute__((destructor)) static void print_observations(void) {
    if (rank >= 0 && getenv("TEST_SENDS")) printf("sends %d:%s\n", rank, sends);
    if (rank >= 0 && getenv("TEST_ALLOCATIONS"))
        printf("allocations %ld %ld\n", allocation_counts[0], allocation_counts[1]);
}
