// Finds the application's MPI library, and looks up symbols in it. Nothing here depends on the library's ABI.

#define _GNU_SOURCE
#include "library.h"

#include <dlfcn.h>
#include <link.h>

struct ct_symbol_table ct_mpi;

// The dlopen handle of the MPI library.
static void *library_handle;

static bool is_defined_by_runtime(void *symbol) {
    Dl_info symbol_info, own_info;
    return dladdr(symbol, &symbol_info) && dladdr(&library_handle, &own_info) &&
           symbol_info.dli_fbase == own_info.dli_fbase;
}

// Returns the definition of `name` that would be used without the runtime, or NULL. The search includes objects that
// were loaded with RTLD_LOCAL, which is how Python loads an extension module and its MPI library.
void *ct_find_next_symbol(const char *name) {
    void *symbol = dlsym(RTLD_NEXT, name);
    struct link_map *object;
    if (symbol || dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &object) != 0) return symbol;
    for (; object; object = object->l_next) {
        void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
        if (!handle) continue;
        symbol = dlsym(handle, name);
        dlclose(handle);
        if (symbol && !is_defined_by_runtime(symbol)) return symbol;
    }
    return NULL;
}

// Opens the MPI library of the process, and returns its path or NULL. A process that has none, because it makes all
// its MPI calls through the runtime, loads `default_path`.
const char *ct_open_library(const char *default_path) {
    void *init = ct_find_next_symbol("PMPI_Init");
    if (!init && dlopen(default_path, RTLD_LAZY | RTLD_GLOBAL)) init = ct_find_next_symbol("PMPI_Init");
    Dl_info info;
    if (!init || !dladdr(init, &info)) return NULL;
    library_handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return library_handle ? info.dli_fname : NULL;
}

// Returns a symbol of the MPI library, or NULL. A global definition takes precedence, as it does for the library's own
// references: it may be an interposed function, or the executable's copy of a global object.
void *ct_find_library_symbol(const char *name) {
    void *local = library_handle ? dlsym(library_handle, name) : NULL;
    void *global = local ? dlsym(RTLD_DEFAULT, name) : NULL;
    return global ? global : local;
}

// Fills `ct_mpi`. Returns the name of the first symbol that the library lacks, or NULL on success.
const char *ct_bind_symbols(void) {
#define BIND(field, symbol) \
    if (!(ct_mpi.field = ct_find_library_symbol(symbol))) return symbol;
#define BIND_FUNCTION(name) BIND(name, "PMPI_" #name)
#define BIND_GLOBAL(name) BIND(name, #name)
    FOR_EACH_GLOBAL(BIND_GLOBAL)
    FOR_EACH_FUNCTION(BIND_FUNCTION)
    return NULL;
}

// Returns whether the MPI library supports GPU buffers, or a GPU runtime is loaded.
bool ct_may_use_gpu_buffers(void) {
    static const char *const queries[] = {"MPIX_Query_cuda_support", "MPIX_Query_hip_support",
                                          "MPIX_Query_rocm_support", "MPIX_Query_ze_support", NULL};
    static const char *const allocators[] = {"cudaMalloc", "cuMemAlloc", "hipMalloc", "zeMemAllocDevice", NULL};
    for (const char *const *name = queries; *name; name++) {
        int (*is_supported)(void) = dlsym(RTLD_DEFAULT, *name);
        if (!is_supported) is_supported = ct_find_library_symbol(*name);
        if (is_supported && is_supported()) return true;
    }
    for (const char *const *name = allocators; *name; name++)
        if (dlsym(RTLD_DEFAULT, *name) || ct_find_library_symbol(*name)) return true;
    return false;
}
