// Keeps page traps off the memory of libc's waits, which abort if their futex is on a trapped page, and of
// some rarer calls. These wrappers are not exported but put in an object's imports. So some objects can be
// left out, and a function need not be in the process at all.
#pragma once

#include <link.h>
#include <stdbool.h>

bool libc_imports_are_wrapped_in(const char *path);

// The wrapper for an import of `name` by `object`, or NULL. Sets `wrapped` to the function that it calls.
void *libc_import_wrapper(const char *name, const struct dl_phdr_info *object, void **wrapped);
