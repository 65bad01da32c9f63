#include "real/loader.h"

#include <dlfcn.h>
#include <stddef.h>

dlsym_function *real_dlsym(void) {
    static dlsym_function *_Atomic real;
    // Every glibc for x86-64 has this version, in libdl or in libc.
    if (!real) real = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return real;
}

static void *without_error(void *found) {
    if (!found) dlerror();
    return found;
}

void *find_symbol(void *handle, const char *name) { return without_error(real_dlsym()(handle, name)); }

void *find_loaded(const char *path) { return without_error(dlopen(path, RTLD_LAZY | RTLD_NOLOAD)); }
