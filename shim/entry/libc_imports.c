#include "entry/libc_imports.h"

#include "entry/system_call_memory.h"
#include "guard/trappable.h"
#include "real/loader.h"
#include "real/objects.h"

#include <dlfcn.h>
#include <limits.h>
#include <mqueue.h>
#include <pthread.h>
#include <sys/times.h>

enum { LARGEST_LOCK = sizeof(pthread_rwlock_t) };

// Each has its lock as the first argument. A wait for a condition has its mutex as the second.
// clang-format off
#define EACH_WAIT(LOCK, CONDITION)                                                                           \
    LOCK(pthread_mutex_lock) LOCK(pthread_mutex_timedlock) LOCK(pthread_mutex_clocklock)                     \
    LOCK(pthread_rwlock_rdlock) LOCK(pthread_rwlock_timedrdlock) LOCK(pthread_rwlock_clockrdlock)            \
    LOCK(pthread_rwlock_wrlock) LOCK(pthread_rwlock_timedwrlock) LOCK(pthread_rwlock_clockwrlock)            \
    LOCK(pthread_barrier_wait) LOCK(sem_wait) LOCK(sem_timedwait) LOCK(sem_clockwait)                        \
    LOCK(pthread_once) LOCK(call_once)                                                                       \
    LOCK(mtx_lock) LOCK(mtx_timedlock) CONDITION(cnd_wait) CONDITION(cnd_timedwait)                          \
    CONDITION(pthread_cond_wait) CONDITION(pthread_cond_timedwait) CONDITION(pthread_cond_clockwait)

#define EACH_CALL(CALL)                                                                                      \
    CALL(mq_open, KEEP_CLEAR(a, NAME_MAX); KEEP_ONE_CLEAR(d, struct mq_attr))                                \
    CALL(mq_unlink, KEEP_CLEAR(a, NAME_MAX))                                                                 \
    CALL(mq_getattr, KEEP_ONE_CLEAR(b, struct mq_attr))                                                      \
    CALL(mq_setattr, KEEP_ONE_CLEAR(b, struct mq_attr); KEEP_ONE_CLEAR(c, struct mq_attr))                   \
    CALL(mq_send, KEEP_CLEAR(b, (size_t)c))                                                                  \
    CALL(mq_timedsend, KEEP_CLEAR(b, (size_t)c); KEEP_ONE_CLEAR(e, struct timespec))                         \
    CALL(mq_receive, KEEP_CLEAR(b, (size_t)c); KEEP_ONE_CLEAR(d, int))                                       \
    CALL(mq_timedreceive, KEEP_CLEAR(b, (size_t)c); KEEP_ONE_CLEAR(d, int); KEEP_ONE_CLEAR(e, struct timespec))\
    CALL(timer_gettime, KEEP_ONE_CLEAR(b, struct itimerspec))                                                \
    CALL(timer_settime, KEEP_ONE_CLEAR(c, struct itimerspec); KEEP_ONE_CLEAR(d, struct itimerspec))          \
    CALL(times, KEEP_ONE_CLEAR(a, struct tms))                                                               \
    CALL(sched_getaffinity, KEEP_CLEAR(c, (size_t)b)) CALL(pthread_getaffinity_np, KEEP_CLEAR(c, (size_t)b)) \
    CALL(sched_setaffinity, KEEP_CLEAR(c, (size_t)b)) CALL(pthread_setaffinity_np, KEEP_CLEAR(c, (size_t)b)) \
    CALL(sched_getparam, KEEP_ONE_CLEAR(b, struct sched_param))                                              \
    CALL(sched_setparam, KEEP_ONE_CLEAR(b, struct sched_param))                                              \
    CALL(sched_setscheduler, KEEP_ONE_CLEAR(c, struct sched_param))                                          \
    CALL(pthread_setschedparam, KEEP_ONE_CLEAR(c, struct sched_param))                                       \
    CALL(pthread_setname_np, KEEP_CLEAR(b, NAME_MAX)) CALL(pthread_getname_np, KEEP_CLEAR(b, (size_t)c))     \
    CALL(ttyname_r, KEEP_CLEAR(b, (size_t)c)) CALL(memfd_create, KEEP_CLEAR(a, NAME_MAX))                    \
    CALL(posix_spawn, KEEP_ALL_CLEAR) CALL(posix_spawnp, KEEP_ALL_CLEAR)
// clang-format on

typedef long any_function ANY_PARAMETERS;

__attribute__((noinline)) static long wait_clear_of_traps(any_function *wait, long mutex, long a, long b,
                                                          long c, long d) {
    KEEP_CLEAR(a, LARGEST_LOCK);
    KEEP_CLEAR(mutex, LARGEST_LOCK);
    return wait(a, b, c, d, 0, 0);
}

#define CALL_WRAPPER(name, first)                                                                            \
    static any_function *_Atomic real_##name;                                                                \
    static long wrap_##name ANY_PARAMETERS {                                                                 \
        first;                                                                                               \
        return real_##name SAME_ARGUMENTS;                                                                   \
    }

// Locks are taken often, and nearly all lie where no trap can be.
#define WAIT_IF_TRAPPABLE(name, mutex)                                                                       \
    if (address_may_be_trapped((uintptr_t)a) || ((mutex) && address_may_be_trapped((uintptr_t)(mutex))))     \
    return wait_clear_of_traps(real_##name, mutex, a, b, c, d)
#define LOCK_WRAPPER(name) CALL_WRAPPER(name, WAIT_IF_TRAPPABLE(name, 0))
#define CONDITION_WRAPPER(name) CALL_WRAPPER(name, WAIT_IF_TRAPPABLE(name, b))
EACH_WAIT(LOCK_WRAPPER, CONDITION_WRAPPER)
EACH_CALL(CALL_WRAPPER)

#define ROW(name, ...) {#name, wrap_##name, &real_##name},
static const struct import {
    const char *name;
    any_function *wrapper;
    any_function *_Atomic *real;
} imports[] = {EACH_WAIT(ROW, ROW) EACH_CALL(ROW)};

// NVIDIA's libraries and Python's packages take thousands of locks in a training step, all in their own
// memory.
bool libc_imports_are_wrapped_in(const char *path) {
    return !is_nvidia_library(path) && !strstr(path, "-packages/") &&
           path != object_path_at((uintptr_t)libc_imports_are_wrapped_in);
}

// An object that does not ask for these versions gets older functions, which dlsym() does not give.
static bool gets_older_version(const char *name, const struct dl_phdr_info *object) {
    if (starts_with(name, "posix_spawn")) return !find_dynamic_name(object, "GLIBC_2.15");
    return starts_with(name, "pthread_cond") && !find_dynamic_name(object, "GLIBC_2.3.2");
}

void *libc_import_wrapper(const char *name, const struct dl_phdr_info *object, void **wrapped) {
    FOR_EACH_ITEM (import, imports) {
        if (*name != *import->name || strcmp(name, import->name) != 0) continue;
        if (!*import->real) *import->real = (any_function *)find_symbol(RTLD_DEFAULT, name);
        *wrapped = (void *)*import->real;
        return *wrapped && !gets_older_version(name, object) ? (void *)import->wrapper : NULL;
    }
    return NULL;
}
