// Another preloaded library. If RTLD_NEXT were counted from cudaguard, it would find itself.
#include <dlfcn.h>
#include <stdio.h>

int puts(const char *s) {
    static int calls;
    int (*next)(const char *) = dlsym(RTLD_NEXT, "puts");
    printf(calls++ ? "found itself\n" : "wrapped: ");
    return calls > 1 ? EOF : next(s);
}
