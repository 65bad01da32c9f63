// `reload ROUNDS LIBRARY...` loads each library, calls its run_plugin if it has one, and unloads it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    for (long rounds = count > 1 ? strtol(arguments[1], NULL, 10) : 0; rounds > 0; rounds--) {
        for (int i = 2; i < count; i++) {
            void *library = dlopen(arguments[i], RTLD_NOW | RTLD_LOCAL);
            if (!library) {
                puts(dlerror());
                return EXIT_FAILURE;
            }
            void (*run)(void) = dlsym(library, "run_plugin");
            if (run) run();
            dlclose(library);
        }
    }
}
