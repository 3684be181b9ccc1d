// Runs a selector that coll-tune generated. Include the generated header first, and link with -lcoll_tune_mpi.

#ifndef COLL_TUNE_MPI_H
#define COLL_TUNE_MPI_H

#ifdef __cplusplus
extern "C" {
#endif

// Returns the name of the algorithm for a call of a collective such as "bcast", or NULL to leave the call to the MPI
// library. The result must depend only on the arguments. It is called from any thread that calls a collective.
typedef const char *coll_tune_mpi_selector(const char *collective, coll_tune_call call);

// Makes the runtime use `selector` instead of COLL_TUNE_RULES. Call it once, before MPI_Init.
void coll_tune_mpi_select_with(coll_tune_mpi_selector *selector);

// Restricts the selector to the calls that it was tuned for; the MPI library runs all others. `range` is the
// COLL_TUNE_TUNED_RANGE of the generated header, or "" for no limit. Only the first call has an effect.
void coll_tune_mpi_set_tuned_range(const char *range);

// Installing a selector also sets the tuned range of the generated header.
#ifdef COLL_TUNE_TUNED_RANGE
#define coll_tune_mpi_select_with(selector) \
    (coll_tune_mpi_set_tuned_range(COLL_TUNE_TUNED_RANGE), coll_tune_mpi_select_with(selector))
#endif

#ifdef __cplusplus
}
#endif

#endif
