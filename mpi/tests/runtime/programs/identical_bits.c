// Checks that MPI_Allreduce of random doubles, NaNs and signed zeros gives the same bits on all ranks.
// Usage: identical_bits ROUNDS, on 7 ranks. It passes the index of each round to MPI_Pcontrol, and prints the indices
// of the rounds in which the results differ.

#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_COUNT = 67 };

// The sum of ordinary values depends on their grouping. The maximum and the minimum of the special values depend on
// the order of the two operands.
static double draw_value(bool allows_special_values) {
    double special_values[] = {NAN, 0.0, -0.0};
    return allows_special_values && rand() % 2 ? special_values[rand() % 3] : ldexp(drand48() - 0.5, rand() % 20);
}

static bool has_identical_results(MPI_Comm comm, MPI_Op op, int count) {
    double terms[MAX_COUNT], result[MAX_COUNT], root_result[MAX_COUNT];
    for (int i = 0; i < count; i++) terms[i] = draw_value(op != MPI_SUM);
    MPI_Allreduce(terms, result, count, MPI_DOUBLE, op, comm);
    memcpy(root_result, result, sizeof result);
    PMPI_Bcast(root_result, count, MPI_DOUBLE, 0, comm);
    return memcmp(result, root_result, count * sizeof *result) == 0;
}

int main(int argc, char **argv) {
    // Rank counts 7, 6 + 1 and 4 + 3.
    MPI_Comm comms[3] = {MPI_COMM_WORLD};
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank < 6, 0, &comms[1]);
    MPI_Comm_split(MPI_COMM_WORLD, rank < 4, 0, &comms[2]);
    srand(rank + 1), srand48(rank);

    for (int round_index = 0; round_index < atoi(argv[1]); round_index++) {
        int is_identical = true;
        MPI_Pcontrol(round_index);
        for (int i = 0; i < 3; i++) {
            is_identical &= has_identical_results(comms[i], MPI_SUM, MAX_COUNT);
            is_identical &= has_identical_results(comms[i], MPI_MAX, MAX_COUNT);
            // Many algorithms switch to another schedule for fewer elements than ranks.
            is_identical &= has_identical_results(comms[i], MPI_SUM, 2);
            is_identical &= has_identical_results(comms[i], MPI_MIN, 2);
        }
        PMPI_Allreduce(MPI_IN_PLACE, &is_identical, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
        if (rank == 0 && !is_identical) printf("%d\n", round_index);
    }
    return MPI_Finalize();
}
