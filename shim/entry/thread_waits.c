#include "entry/thread_waits.h"

#include "entry/system_call_memory.h"
#include "guard/trappable.h"
#include "real/loader.h"
#include "real/objects.h"

#include <dlfcn.h>
#include <pthread.h>

enum { LARGEST_LOCK = sizeof(pthread_rwlock_t) };

// Each has its lock as the first argument. A wait for a condition has its mutex as the second.
// clang-format off
#define EACH_WAIT(LOCK, CONDITION)                                                                           \
    LOCK(pthread_mutex_lock) LOCK(pthread_mutex_timedlock) LOCK(pthread_mutex_clocklock)                     \
    LOCK(pthread_rwlock_rdlock) LOCK(pthread_rwlock_timedrdlock) LOCK(pthread_rwlock_clockrdlock)            \
    LOCK(pthread_rwlock_wrlock) LOCK(pthread_rwlock_timedwrlock) LOCK(pthread_rwlock_clockwrlock)            \
    LOCK(pthread_barrier_wait) LOCK(sem_wait) LOCK(sem_timedwait) LOCK(sem_clockwait)                        \
    LOCK(mtx_lock) LOCK(mtx_timedlock) CONDITION(cnd_wait) CONDITION(cnd_timedwait)                          \
    CONDITION(pthread_cond_wait) CONDITION(pthread_cond_timedwait) CONDITION(pthread_cond_clockwait)
// clang-format on

typedef long wait_function ANY_PARAMETERS;

__attribute__((noinline)) static long wait_clear_of_traps(wait_function *wait, long mutex, long a, long b,
                                                          long c, long d) {
    KEEP_CLEAR(a, LARGEST_LOCK);
    KEEP_CLEAR(mutex, LARGEST_LOCK);
    return wait(a, b, c, d, 0, 0);
}

#define WAIT_WRAPPER(name, mutex)                                                                            \
    static wait_function *_Atomic real_##name;                                                               \
    static long wrap_##name ANY_PARAMETERS {                                                                 \
        if (address_may_be_trapped((uintptr_t)a) || ((mutex) && address_may_be_trapped((uintptr_t)(mutex)))) \
            return wait_clear_of_traps(real_##name, mutex, a, b, c, d);                                      \
        return real_##name SAME_ARGUMENTS;                                                                   \
    }
#define LOCK_WRAPPER(name) WAIT_WRAPPER(name, 0)
#define CONDITION_WRAPPER(name) WAIT_WRAPPER(name, b)
EACH_WAIT(LOCK_WRAPPER, CONDITION_WRAPPER)

#define ROW(name) {#name, wrap_##name, &real_##name},
static const struct wait {
    const char *name;
    wait_function *wrapper;
    wait_function *_Atomic *real;
} waits[] = {EACH_WAIT(ROW, ROW)};

// NVIDIA's libraries and Python's packages take thousands of locks in a training step, all in their own
// memory.
bool thread_waits_are_wrapped_in(const char *path) {
    return !is_nvidia_library(path) && !strstr(path, "-packages/") &&
           path != object_path_at((uintptr_t)thread_waits_are_wrapped_in);
}

// An object that does not ask for this version gets older condition variables, which dlsym() does not give.
static bool gets_older_version(const char *name, const struct dl_phdr_info *object) {
    return starts_with(name, "pthread_cond") && !find_dynamic_name(object, "GLIBC_2.3.2");
}

void *thread_wait_wrapper(const char *name, const struct dl_phdr_info *object, void **wrapped) {
    FOR_EACH_ITEM (wait, waits) {
        if (*name != *wait->name || strcmp(name, wait->name) != 0) continue;
        if (!*wait->real) *wait->real = (wait_function *)find_symbol(RTLD_DEFAULT, name);
        *wrapped = (void *)*wait->real;
        return *wrapped && !gets_older_version(name, object) ? (void *)wait->wrapper : NULL;
    }
    return NULL;
}
