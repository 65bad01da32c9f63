// The accesses of this thread's library call, or group of NCCL calls, until the library launches a kernel in
// their stream. They take that launch's place in the happens-before record. So a call that does nothing has
// no accesses, and a wait that the library makes on its own counts.
#pragma once

#include "state/accesses.h"

struct library_access {
    const struct call_info *call;
    CUstream stream;
    struct range bytes;
    size_t pitch, width;
    bool writes;
};

void library_work_add(const struct library_access *access);
// Takes one that waits for `stream`. False if none does.
bool library_work_take(CUstream stream, struct access *access);
void library_work_clear(void);
bool library_work_is_waiting(void);

static inline struct access library_access_in_full(const struct library_access *brief) {
    return (struct access){ACCESS_OPERAND,        brief->writes,         .bytes = brief->bytes,
                           .pitch = brief->pitch, .width = brief->width, .call = brief->call};
}
