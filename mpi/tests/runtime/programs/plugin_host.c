// Loads a shared object with RTLD_LOCAL and runs its `main`, as Python loads an extension module. It is not linked with
// any MPI library. Usage: plugin_host PLUGIN [ARGUMENT...]

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int (*plugin_main)(int, char **) = dlsym(plugin, "main");
    return plugin_main(argc - 1, argv + 1);
}
