// Background threads of our own.
#pragma once

#include "base/sanitizer.h"
#include "common/common.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

static inline void *thread_do_work(void *work) {
    OWN_WORK;
    return ((void *(*)(void *))work)(NULL);
}

// Starts a detached thread with every signal blocked: the program's signals are for its own threads.
static inline bool thread_start(void *(*work)(void *unused)) {
    pthread_t thread;
    pthread_attr_t small_stack; // The default is `ulimit -s`, all of which counts against `ulimit -v`.
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, MIB);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // The program's thread-local variables must fit in the stack too.
    bool started = pthread_create(&thread, &small_stack, thread_do_work, work) == 0 ||
                   pthread_create(&thread, NULL, thread_do_work, work) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&small_stack);
    if (started) pthread_detach(thread);
    return started;
}
