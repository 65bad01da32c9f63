// Background threads of our own.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

// Starts a detached thread with every signal blocked: the program's signals are for its own threads.
static inline bool thread_start(void *(*work)(void *unused)) {
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, work, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}
