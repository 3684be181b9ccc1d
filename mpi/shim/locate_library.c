// Run by build.rs. Prints the path of the shared MPI library that the compiler wrapper links.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(void) {
    // This reference keeps the linker from dropping the library.
    int is_initialized;
    MPI_Initialized(&is_initialized);

    Dl_info info;
    if (!dladdr(dlsym(RTLD_NEXT, "PMPI_Init"), &info)) {
        fputs("PMPI_Init is not defined by a shared library\n", stderr);
        return 1;
    }
    fputs(info.dli_fname, stdout);
    return 0;
}
