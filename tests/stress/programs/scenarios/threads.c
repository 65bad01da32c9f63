// Many threads, and what a process may do while they work.
#include "work.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CROWD = 32, FEW = 4 };

static pthread_t workers[CROWD];
static size_t worker_count;
static atomic_int rounds_begun;
static atomic_bool stopping;

static void *work_for_rounds(void *unused) {
    use_primary_context();
    for (long left = rounds(); left > 0; left--) do_round(++rounds_begun);
    if (faulty) make_mistake();
    return unused;
}

static void *work_until_stopped(void *unused) {
    use_primary_context();
    while (!stopping) do_round(++rounds_begun);
    return unused;
}

static void start_workers(size_t count, void *(*work)(void *)) {
    while (count-- > 0) INSIST(!pthread_create(&workers[worker_count++], NULL, work, NULL));
}

static void join_workers(void) {
    stopping = true;
    while (worker_count > 0) pthread_join(workers[--worker_count], NULL);
}

// Returns once $ROUNDS rounds have begun, so that a test can choose the moment.
static void start_background_work(void) {
    if (faulty) make_mistake();
    start_workers(FEW, work_until_stopped);
    while (rounds_begun < rounds()) sched_yield();
}

SCENARIO(crowd) {
    start_workers(CROWD, work_for_rounds);
    join_workers();
}

static void *work_and_count_without_lock(void *unused) {
    static volatile int count;
    work_for_rounds(unused);
    count++;
    return unused;
}

// This one is the sanitizer's to find.
SCENARIO(races_on_the_host) {
    start_workers(FEW, work_and_count_without_lock);
    join_workers();
}

static void *work_and_read_without_lock(void *unused) {
    static char buffer[64];
    int zeros = open("/dev/zero", O_RDONLY);
    work_for_rounds(unused);
    INSIST(read(zeros, buffer, sizeof buffer) == sizeof buffer);
    return unused;
}

// So is this one, although the call passes through our wrapper.
SCENARIO(races_in_a_system_call) {
    start_workers(FEW, work_and_read_without_lock);
    join_workers();
}

SCENARIO(return_during_work) { start_background_work(); }

static void *call_exit(void *unused) {
    (void)unused;
    exit(EXIT_SUCCESS);
}

SCENARIO(exit_from_another_thread) {
    start_background_work();
    start_workers(1, call_exit);
    work_until_stopped(NULL);
}

SCENARIO(exit_at_once_during_work) {
    start_background_work();
    _exit(EXIT_SUCCESS);
}

SCENARIO(terminated_during_work) {
    start_background_work();
    // NOLINTNEXTLINE(bugprone-bad-signal-to-kill-thread,cert-pos44-c): it is meant to end the process.
    pthread_kill(workers[0], SIGTERM);
    pthread_join(workers[0], NULL);
}

static atomic_long interruptions;

static void count_interruption(int number) { interruptions += number == SIGINT; }

SCENARIO(handles_interruptions_during_work) {
    (void)signal(SIGINT, count_interruption);
    start_workers(FEW, work_until_stopped);
    for (long sent = 0; sent < rounds(); sent++) {
        pthread_kill(workers[sent % FEW], SIGINT);
        while (interruptions == sent) usleep(100);
    }
    join_workers();
}

SCENARIO(exec_during_work) {
    start_background_work();
    execl("/proc/self/exe", "scenarios", "crowd", NULL);
}

static pid_t start_child(long way) {
    pid_t child = -1;
    if (way == 0)
        return posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) ? -1 : child;
    if ((child = fork()) != 0) return child;
    if (way == 1) execlp("true", "true", NULL);
    if (way == 2) _exit(EXIT_SUCCESS);
    // As natively, the child is told that it cannot use its parent's CUDA.
    if (way == 3) INSIST(cuMemAlloc(&block, BYTES) == CUDA_ERROR_NOT_INITIALIZED);
    exit(way == 1);
}

SCENARIO(children_during_work) {
    enum { WAYS = 5 };
    start_workers(FEW, work_until_stopped);
    for (long round = 0; round < rounds(); round++) {
        int status = -1;
        pid_t child = start_child(round % WAYS);
        INSIST(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
    join_workers();
}
