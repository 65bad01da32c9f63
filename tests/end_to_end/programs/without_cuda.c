// Says whether it can find each argument as a symbol, as programs with optional CUDA support do.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        if (dlsym(RTLD_DEFAULT, arguments[i]))
            puts("found");
        else
            puts(dlerror() ? "missing" : "missing, with no error");
    }
}
