#include "base/lock.h"

#include "common/common.h"

#include <pthread.h>
#include <stdalign.h>

static struct {
    alignas(64) pthread_mutex_t mutex;
} locks[LOCK_COUNT] = {
    [0 ... LOCK_COUNT - 1] = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP}}; // They are held briefly.

static PER_THREAD volatile int held_count;

enum lock lock_take(enum lock which) {
    held_count++;
    pthread_mutex_lock(&locks[which].mutex);
    return which;
}

void lock_release(const enum lock *which) {
    pthread_mutex_unlock(&locks[*which].mutex);
    held_count--;
}

bool lock_any_held(void) { return held_count > 0; }

void lock_take_all(void) {
    for (enum lock which = 0; which < LOCK_COUNT; which++) lock_take(which);
}

void lock_release_all(void) {
    for (enum lock which = 0; which < LOCK_COUNT; which++) lock_release(&which);
}
