// Another preloaded library. If RTLD_NEXT were counted from cudaguard, it would find itself.
#include <dlfcn.h>
#include <stdio.h>

int puts(const char *s) {
    int (*next)(const char *) = dlsym(RTLD_NEXT, "puts");
    printf(next == puts ? "found itself\n" : "wrapped: ");
    return next == puts ? EOF : next(s);
}
