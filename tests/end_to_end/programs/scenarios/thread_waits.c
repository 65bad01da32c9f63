// Correct programs in which a thread waits at a lock that lies beside a running kernel's output. A signal
// makes the operating system read the lock again, as it does at the start of any wait.
#include "scenario.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { SETTLING_MICROSECONDS = 50000 };

static struct {
    int result;
    bool is_ready;
    pthread_mutex_t mutex;
    pthread_rwlock_t lock;
    pthread_cond_t condition;
    pthread_barrier_t barrier;
    sem_t semaphore;
    pthread_once_t once;
} * shared;

static void begin(void) {
    shared = (void *)pinned_ints(sizeof *shared);
    pthread_mutex_init(&shared->mutex, NULL);
    pthread_rwlock_init(&shared->lock, NULL);
    pthread_cond_init(&shared->condition, NULL);
    pthread_barrier_init(&shared->barrier, NULL, 2);
    sem_init(&shared->semaphore, 0, 0);
}

static void ignore(int signal) { (void)signal; }

// Leaves the thread waiting and the kernel in flight.
static pthread_t launch_beside(void *(*wait)(void *)) {
    pthread_t thread;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    pthread_create(&thread, NULL, wait, NULL);
    usleep(SETTLING_MICROSECONDS);
    POKE((CUdeviceptr)&shared->result, 0);
    pthread_kill(thread, SIGUSR1);
    usleep(SETTLING_MICROSECONDS);
    return thread;
}

static void end(pthread_t thread) {
    void *status;
    if (pthread_join(thread, &status) != 0 || status) puts("the wait failed");
    cuCtxSynchronize();
}

#define WAITER(name, call)                                                                                   \
    static void *name(void *unused) {                                                                        \
        (void)unused;                                                                                        \
        return (void *)(long)(call);                                                                         \
    }

static int await_condition(const struct timespec *deadline) {
    int status = pthread_mutex_lock(&shared->mutex);
    while (status == 0 && !shared->is_ready)
        status = deadline ? pthread_cond_timedwait(&shared->condition, &shared->mutex, deadline)
                          : pthread_cond_wait(&shared->condition, &shared->mutex);
    pthread_mutex_unlock(&shared->mutex);
    return status;
}

WAITER(take_mutex, pthread_mutex_lock(&shared->mutex))
WAITER(take_to_read, pthread_rwlock_rdlock(&shared->lock))
WAITER(take_to_write, pthread_rwlock_wrlock(&shared->lock))
WAITER(take_semaphore, sem_wait(&shared->semaphore))
WAITER(reach_barrier, pthread_barrier_wait(&shared->barrier) > 0)
WAITER(await_for_ever, await_condition(NULL))
WAITER(await_for_a_minute, await_condition(&(struct timespec){time(NULL) + 60}))

SCENARIO(mutex_waits_beside_kernels_output) {
    begin();
    pthread_mutex_lock(&shared->mutex);
    pthread_t thread = launch_beside(take_mutex);
    pthread_mutex_unlock(&shared->mutex);
    end(thread);
}

static void hold_lock_against(void *(*wait)(void *)) {
    begin();
    pthread_rwlock_wrlock(&shared->lock);
    pthread_t thread = launch_beside(wait);
    pthread_rwlock_unlock(&shared->lock);
    end(thread);
}

SCENARIO(reader_waits_beside_kernels_output) { hold_lock_against(take_to_read); }
SCENARIO(writer_waits_beside_kernels_output) { hold_lock_against(take_to_write); }

SCENARIO(semaphore_waits_beside_kernels_output) {
    begin();
    pthread_t thread = launch_beside(take_semaphore);
    sem_post(&shared->semaphore);
    end(thread);
}

static pthread_t second_caller;
static void do_nothing(void) {}
WAITER(await_first_caller, pthread_once(&shared->once, do_nothing))
static void launch_beside_second_caller(void) { second_caller = launch_beside(await_first_caller); }

SCENARIO(once_waits_beside_kernels_output) {
    begin();
    shared->once = PTHREAD_ONCE_INIT;
    pthread_once(&shared->once, launch_beside_second_caller);
    end(second_caller);
}

SCENARIO(barrier_waits_beside_kernels_output) {
    begin();
    pthread_t thread = launch_beside(reach_barrier);
    pthread_barrier_wait(&shared->barrier);
    end(thread);
}

static void signal_condition_to(void *(*wait)(void *)) {
    begin();
    pthread_t thread = launch_beside(wait);
    pthread_mutex_lock(&shared->mutex);
    shared->is_ready = true;
    pthread_cond_signal(&shared->condition);
    pthread_mutex_unlock(&shared->mutex);
    end(thread);
}

SCENARIO(condition_waits_beside_kernels_output) { signal_condition_to(await_for_ever); }
SCENARIO(timed_condition_waits_beside_kernels_output) { signal_condition_to(await_for_a_minute); }
