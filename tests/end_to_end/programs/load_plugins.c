// Loads each argument privately, and runs it. It has no CUDA of its own.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        void *plugin = dlopen(arguments[i], RTLD_NOW | RTLD_LOCAL);
        void (*run)(void) = plugin ? dlsym(plugin, "run_plugin") : NULL;
        if (!run) {
            puts(dlerror());
            return 1;
        }
        run();
    }
}
