#include "probes/marking_copy.h"

#include "probes/copy_choice.h"

#include <stdatomic.h>

// About so many markers cost as much as loading a copy.
enum { LAUNCHES_BETWEEN_TRIES = 1024 };

static _Atomic uint32_t generation = 1;

void marking_copies_forget(void) { generation++; }

CUfunction marking_copy_for(const struct launch *launch) {
    struct kernel_marking *marking = &launch->kernel->marking;
    uint32_t now = generation;
    if (marking->generation == now) return marking->context == launch->context ? marking->function : NULL;
    if (++marking->launches % LAUNCHES_BETWEEN_TRIES || !kernel_is_followed(launch->kernel)) return NULL;
    CUfunction function = copy_find_marking(launch);
    if (!function) return NULL;
    marking->function = function;
    marking->context = launch->context;
    marking->generation = now;
    return function;
}
