// Locks are held briefly and seldom contended, and a launch takes dozens. A mutex costs a call and an atomic
// instruction to release as well as to take, so these are spin locks whose waiters go to sleep.
#include "base/lock.h"

#include "base/sanitizer.h"
#include "common/common.h"

#include <errno.h>
#include <stdalign.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct { alignas(CACHE_LINE) atomic_bool is_held; } locks[LOCK_COUNT];

static PER_THREAD volatile int held_count;

static bool try_to_take(enum lock which) {
    return !atomic_exchange_explicit(&locks[which].is_held, true, memory_order_acquire);
}

static RARELY __attribute__((noinline)) void wait_and_take(enum lock which) {
    enum { SPINS = 200, NAP_NANOSECONDS = 20000 };
    for (unsigned tries = 0; locks[which].is_held || !try_to_take(which); tries++) {
        if (tries < SPINS) {
            __builtin_ia32_pause();
            continue;
        }
        // Not nanosleep(), at which the thread could be cancelled while it holds other locks.
        int saved = errno;
        syscall(SYS_nanosleep, &(struct timespec){0, NAP_NANOSECONDS}, NULL);
        errno = saved;
    }
}

enum lock lock_take(enum lock which) {
    own_work_begin();
    held_count++;
    if (!try_to_take(which)) wait_and_take(which);
    return which;
}

void lock_release(const enum lock *which) {
    atomic_store_explicit(&locks[*which].is_held, false, memory_order_release);
    held_count--;
    own_work_end(NULL);
}

bool lock_any_held(void) { return held_count > 0; }

void lock_take_all(void) {
    for (enum lock which = 0; which < LOCK_COUNT; which++) lock_take(which);
}

void lock_release_all(void) {
    for (enum lock which = 0; which < LOCK_COUNT; which++) lock_release(&which);
}
