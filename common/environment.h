// The environment, before main(). bash has a getenv() and a setenv() of its own, which do not work that
// early.
#pragma once

#include <dlfcn.h>
#include <stdlib.h>

// "" if it is not set.
static inline const char *variable_text(const char *variable) {
    const char *value = secure_getenv(variable);
    return value ? value : "";
}

static inline void variable_set(const char *variable, const char *value) {
    __typeof__(setenv) *libcs = dlsym(RTLD_NEXT, "setenv");
    (libcs ? libcs : setenv)(variable, value, 1); // In a static program nothing comes next.
}
