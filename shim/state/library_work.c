#include "state/library_work.h"

static PER_THREAD struct {
    size_t count;
    struct library_access waiting[12];
} work;

void library_work_add(const struct library_access *access) {
    if (work.count < COUNT_OF(work.waiting)) work.waiting[work.count++] = *access;
}

bool library_work_take(CUstream stream, struct access *access) {
    for (struct library_access *found = work.waiting; found < work.waiting + work.count; found++) {
        if (found->stream != stream) continue;
        *access = library_access_in_full(found);
        *found = work.waiting[--work.count];
        return true;
    }
    return false;
}

void library_work_clear(void) { work.count = 0; }

bool library_work_is_waiting(void) { return work.count > 0; }
