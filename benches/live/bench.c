/* Times ping-pongs and streams ("transfers"), or collectives, and prints a table that coll-tune reads. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BYTES = 1 << 22, WINDOW_SIZE = 64, SAMPLE_COUNT = 15 };

static int rank, ranks, *counts, *offsets;
static char *send, *recv;

static void ping_pong(int bytes) {
    if (rank == 0) MPI_Send(send, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(recv, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(send, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

/* Rank 0 sends a window of messages, and rank 1 acknowledges them. */
static void stream(int bytes) {
    MPI_Request requests[WINDOW_SIZE];
    for (int i = 0; i < WINDOW_SIZE; i++) {
        if (rank == 0) MPI_Isend(send, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else MPI_Irecv(recv, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW_SIZE, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(recv, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(send, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static void allgather(int bytes) { MPI_Allgather(send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, MPI_COMM_WORLD); }
static void allreduce(int bytes) { MPI_Allreduce(send, recv, bytes / 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD); }
static void alltoall(int bytes) { MPI_Alltoall(send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, MPI_COMM_WORLD); }
static void bcast(int bytes) { MPI_Bcast(recv, bytes, MPI_BYTE, 0, MPI_COMM_WORLD); }
static void gather(int bytes) { MPI_Gather(send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, 0, MPI_COMM_WORLD); }
static void reduce(int bytes) { MPI_Reduce(send, recv, bytes / 4, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD); }
static void scatter(int bytes) { MPI_Scatter(send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, 0, MPI_COMM_WORLD); }

static void allgatherv(int bytes) {
    for (int i = 0; i < ranks; i++) counts[i] = bytes, offsets[i] = i * bytes;
    MPI_Allgatherv(send, bytes, MPI_BYTE, recv, counts, offsets, MPI_BYTE, MPI_COMM_WORLD);
}

static void reduce_scatter(int bytes) {
    for (int i = 0; i < ranks; i++) counts[i] = bytes / 4;
    MPI_Reduce_scatter(send, recv, counts, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Prints one CSV row: the median over samples of the slowest rank's seconds per message. A sample is the mean over
   calls that each follow a barrier, and `messages` is the number of messages that one call times. */
static void measure_call(const char *name, void (*call)(int), int messages, int bytes) {
    /* About 1 MiB per sample, counting each message as 8 KiB longer to account for its latency. */
    int calls = 1 + (1 << 20) / messages / (bytes + 8192);
    double own_seconds[SAMPLE_COUNT] = {0}, max_seconds[SAMPLE_COUNT];
    call(bytes);
    for (int i = 0; i < SAMPLE_COUNT * calls; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        call(bytes);
        own_seconds[i / calls] += (MPI_Wtime() - start) / calls / messages;
    }
    MPI_Reduce(own_seconds, max_seconds, SAMPLE_COUNT, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank != 0) return;
    qsort(max_seconds, SAMPLE_COUNT, sizeof *max_seconds, compare_doubles);
    printf("%s,%d,%d,%.4e\n", name, ranks, bytes, max_seconds[SAMPLE_COUNT / 2]);
}

int main(int argc, char **argv) {
    static const struct { const char *name; void (*call)(int); } collectives[] = {
        {"allgather", allgather}, {"allgatherv", allgatherv}, {"allreduce", allreduce},
        {"alltoall", alltoall},   {"bcast", bcast},           {"gather", gather},
        {"reduce", reduce},       {"scatter", scatter},       {"reduce_scatter", reduce_scatter},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    send = malloc((size_t)ranks * MAX_BYTES), recv = malloc((size_t)ranks * MAX_BYTES);
    counts = malloc(ranks * sizeof *counts), offsets = malloc(ranks * sizeof *offsets);
    if (!send || !recv || !counts || !offsets) MPI_Abort(MPI_COMM_WORLD, 1);
    memset(send, 1, (size_t)ranks * MAX_BYTES);
    if (rank == 0) puts("collective,ranks,bytes,seconds");
    if (argc > 1 && strcmp(argv[1], "transfers") == 0) {
        for (int bytes = 1; bytes <= MAX_BYTES; bytes *= 2) measure_call("pingpong", ping_pong, 2, bytes);
        for (int bytes = 1; bytes <= MAX_BYTES / 16; bytes *= 2) measure_call("stream", stream, WINDOW_SIZE, bytes);
    } else {
        for (size_t i = 0; i < sizeof collectives / sizeof *collectives; i++)
            for (int bytes = 4; bytes <= MAX_BYTES; bytes *= 4)
                measure_call(collectives[i].name, collectives[i].call, 1, bytes);
    }
    return MPI_Finalize();
}
