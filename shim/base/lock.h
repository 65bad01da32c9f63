// Every lock in the library. A thread takes them in the order listed, and holds none while it
// waits for the GPU.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum lock {
    LOCK_OPERATORS,
    LOCK_UNFINISHED_RUNS,
    LOCK_CHECKED_GRAPHS,
    LOCK_COPY_LOADS,
    LOCK_STREAM_USE, // Held to use a stream that is not the current call's, and to destroy or capture one.
    LOCK_TIMING,
    LOCK_AUDIT,
    LOCK_PENDING,
    LOCK_LEAKS,
    LOCK_HELD,
    LOCK_GRAPHS,
    LOCK_GUARD,
    LOCK_BLOCK_TABLE,
    LOCK_SHADOWS,
    LOCK_RACE_SHADOW,
    LOCK_NANS,
    LOCK_COPIES,
    LOCK_MODULES,
    LOCK_RECENT_LAUNCHES,
    LOCK_JOBS,
    LOCK_CONTEXTS,
    LOCK_KERNELS,
    LOCK_ORDER,
    LOCK_LIBRARIES,
    LOCK_HANDLES,
    LOCK_ALLOCATIONS,
    LOCK_FREED_TENSORS,
    LOCK_FINDINGS,
    LOCK_REPORT,
    LOCK_CHANNEL,
    LOCK_LAUNCHES,
    LOCK_STACKS,
    LOCK_COUNT
};

// Holds `which` until the enclosing block ends.
#define HOLD(which) enum lock held_##which __attribute__((cleanup(lock_release), unused)) = lock_take(which)

// Adds to an atomic counter that only a lock's holder changes, with no atomic addition. Gives the sum.
#define ADD_UNDER_LOCK(counter, change)                                                                      \
    (atomic_store_explicit(&(counter), (counter) + (change), memory_order_release), (counter))

enum lock lock_take(enum lock which);
void lock_release(const enum lock *which);

// True if this thread holds any lock, in which case a signal handler must not take one.
bool lock_any_held(void);

// Around fork(), so that the child inherits no half-changed state.
void lock_take_all(void);
void lock_release_all(void);
