// Sums vectors of several lengths, each with the algorithm that a generated selector chooses.
//
//     SELECTOR=results/multicore
//     mpicc -Impi/include -I$SELECTOR mpi/examples/sum.c $SELECTOR/selector.c -Ltarget/release -lcoll_tune_mpi -o sum
//     COLL_TUNE_STATS=1 LD_LIBRARY_PATH=target/release mpiexec -n 4 ./sum

#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "selector.h"
// This header needs the types of the generated one.
#include "coll_tune_mpi.h"

static const char *select_algorithm(const char *collective, coll_tune_call call) {
    if (strcmp(collective, "allreduce") == 0) return coll_tune_allreduce(call)->name;
    // Some allreduce algorithms call these collectives.
    if (strcmp(collective, "bcast") == 0) return coll_tune_bcast(call)->name;
    if (strcmp(collective, "reduce") == 0) return coll_tune_reduce(call)->name;
    return NULL;
}

int main(int argc, char **argv) {
    enum { MAX_COUNT = 100000 };
    static double terms[MAX_COUNT], sums[MAX_COUNT];
    int rank;

    coll_tune_mpi_select_with(select_algorithm);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < MAX_COUNT; i++) terms[i] = rank;
    for (int i = 0; i < 2; i++) {
        int count = i == 0 ? 1 : MAX_COUNT;
        MPI_Allreduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (rank == 0) printf("%d sums of %g\n", count, sums[count - 1]);
    }
    MPI_Finalize();
}
