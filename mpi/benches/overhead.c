// Times each collective through the runtime (MPI_X) and in the library (PMPI_X), alternating within one job.
// Usage: overhead BYTES..., each at most 1 MiB.

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLE_COUNT = 51, MAX_BYTES = 1 << 20, MAX_RANKS = 256 };
typedef enum {
    ALLGATHER, ALLGATHERV, ALLREDUCE, ALLTOALL, ALLTOALLV, BARRIER, BCAST, GATHER, REDUCE, REDUCE_SCATTER, SCATTER
} collective_kind;

static const char *const names[] = {"allgather", "allgatherv", "allreduce", "alltoall",       "alltoallv", "barrier",
                                    "bcast",     "gather",     "reduce",    "reduce_scatter", "scatter"};
static int *send, *recv, counts[MAX_RANKS], offsets[MAX_RANKS], ranks;

#define CALL(name, ...) (uses_runtime ? MPI_##name : PMPI_##name)(__VA_ARGS__ __VA_OPT__(, ) MPI_COMM_WORLD)

static int call_collective(collective_kind kind, bool uses_runtime, int count, int root) {
    switch (kind) {
    case ALLGATHER: return CALL(Allgather, send, count, MPI_INT, recv, count, MPI_INT);
    case ALLGATHERV: return CALL(Allgatherv, send, count, MPI_INT, recv, counts, offsets, MPI_INT);
    case ALLREDUCE: return CALL(Allreduce, send, recv, count, MPI_INT, MPI_SUM);
    case ALLTOALL: return CALL(Alltoall, send, count, MPI_INT, recv, count, MPI_INT);
    case ALLTOALLV: return CALL(Alltoallv, send, counts, offsets, MPI_INT, recv, counts, offsets, MPI_INT);
    case BARRIER: return CALL(Barrier);
    case BCAST: return CALL(Bcast, recv, count, MPI_INT, root);
    case GATHER: return CALL(Gather, send, count, MPI_INT, recv, count, MPI_INT, root);
    case REDUCE: return CALL(Reduce, send, recv, count, MPI_INT, MPI_SUM, root);
    case REDUCE_SCATTER: return CALL(Reduce_scatter, send, recv, counts, MPI_INT, MPI_SUM);
    default: return CALL(Scatter, send, count, MPI_INT, recv, count, MPI_INT, root);
    }
}

// Returns the mean time of a call. The root changes in every call, so that successive calls cannot overlap.
static double measure_microseconds(collective_kind kind, bool uses_runtime, int count) {
    int calls = count < 4096 ? 200 : 10;
    PMPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < calls; i++) call_collective(kind, uses_runtime, count, i % ranks);
    return (MPI_Wtime() - start) / calls * 1e6;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double compute_median(double *times) {
    qsort(times, SAMPLE_COUNT, sizeof *times, compare_doubles);
    return times[SAMPLE_COUNT / 2];
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    send = malloc((size_t)ranks * MAX_BYTES), recv = malloc((size_t)ranks * MAX_BYTES);
    for (size_t i = 0; i < ranks * (MAX_BYTES / sizeof *send); i++) send[i] = recv[i] = rank + 1;
    if (rank == 0) printf("%-14s %8s %11s %11s %9s\n", "collective", "bytes", "library us", "runtime us", "extra us");
    for (collective_kind kind = ALLGATHER; kind <= SCATTER; kind++) {
        for (int index = 1; index < (kind == BARRIER ? 2 : argc); index++) {
            int bytes = kind == BARRIER ? 0 : atoi(argv[index]), count = bytes / sizeof *send;
            double times[2][SAMPLE_COUNT];
            for (int r = 0; r < ranks; r++) counts[r] = count, offsets[r] = r * count;
            for (int sample = 0; sample < 2 * SAMPLE_COUNT; sample++)
                times[sample % 2][sample / 2] = measure_microseconds(kind, sample % 2, count);
            double library = compute_median(times[0]), runtime = compute_median(times[1]);
            if (rank == 0)
                printf("%-14s %8d %11.2f %11.2f %+9.2f\n", names[kind], bytes, library, runtime, runtime - library);
        }
    }
    MPI_Finalize();
}
