// Wraps libc's waits for a mutex, a semaphore and the like, which abort if their futex is on a trapped page.
// The wrappers are not exported but put in an object's imports, so that some objects can be left out.
#pragma once

#include <link.h>
#include <stdbool.h>

bool thread_waits_are_wrapped_in(const char *path);

// The wrapper for an import of `name` by `object`, or NULL. Sets `wrapped` to the function that it calls.
void *thread_wait_wrapper(const char *name, const struct dl_phdr_info *object, void **wrapped);
