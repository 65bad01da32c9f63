// For wrappers of libc's functions.
#pragma once

#include "common/common.h"
#include "real/loader.h"

#include <dlfcn.h>

// Begins the definition of our `name`. The function that it hides is found as we load, since a signal
// handler or a vfork() child may be the first to call it.
#define WRAPPER(result, name, parameters)                                                                    \
    EXPORTED result wrap_##name parameters __asm__(#name);                                                   \
    static __typeof__(wrap_##name) *_Atomic next_##name;                                                     \
    __attribute__((constructor)) static void find_next_##name(void) {                                        \
        next_##name = real_dlsym()(RTLD_NEXT, #name);                                                        \
    }                                                                                                        \
    result wrap_##name parameters

// The function that our `name` hides. Another library's constructor may call it before ours has run.
#define NEXT(name) (next_##name ? next_##name : (find_next_##name(), next_##name))
