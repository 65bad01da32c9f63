#include "entry/signal_masks.h"

#include "entry/next_function.h"
#include "entry/system_call_memory.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

static PER_THREAD bool asked_to_block_faults;

static const sigset_t *without_faults(const sigset_t *mask, sigset_t *copy) {
    if (!mask) return NULL;
    *copy = *mask;
    sigdelset(copy, SIGSEGV);
    return copy;
}

#define WITHOUT_FAULTS(mask) without_faults(mask, &(sigset_t){0})

WRAPPER(int, pthread_sigmask, (int how, const sigset_t *mask, sigset_t *old)) {
    bool was_asked = asked_to_block_faults;
    bool names_faults = mask && sigismember(mask, SIGSEGV);
    int error = NEXT(pthread_sigmask)(how, how == SIG_UNBLOCK ? mask : WITHOUT_FAULTS(mask), old);
    if (error) return error;
    if (names_faults || (mask && how == SIG_SETMASK))
        asked_to_block_faults = names_faults && how != SIG_UNBLOCK;
    if (old && was_asked) sigaddset(old, SIGSEGV);
    return 0;
}

EXPORTED int wrap_sigprocmask(int how, const sigset_t *mask, sigset_t *old) __asm__("sigprocmask");

int wrap_sigprocmask(int how, const sigset_t *mask, sigset_t *old) {
    int error = wrap_pthread_sigmask(how, mask, old);
    if (error) errno = error;
    return error ? -1 : 0;
}

// The handlers that interrupt these calls run under their masks.
WRAPPER(int, sigsuspend, (const sigset_t *mask)) { return NEXT(sigsuspend)(WITHOUT_FAULTS(mask)); }

WRAPPER(int, ppoll,
        (struct pollfd * files, nfds_t count, const struct timespec *limit, const sigset_t *mask)) {
    KEEP_CLEAR(files, count * sizeof *files);
    return NEXT(ppoll)(files, count, limit, WITHOUT_FAULTS(mask));
}

WRAPPER(int, pselect,
        (int count, fd_set *reads, fd_set *writes, fd_set *errors, const struct timespec *limit,
         const sigset_t *mask)) {
    KEEP_FILE_SETS_CLEAR(count, reads, writes, errors);
    return NEXT(pselect)(count, reads, writes, errors, limit, WITHOUT_FAULTS(mask));
}

WRAPPER(int, epoll_pwait, (int file, struct epoll_event *events, int most, int limit, const sigset_t *mask)) {
    KEEP_CLEAR(events, (unsigned)most * sizeof *events);
    return NEXT(epoll_pwait)(file, events, most, limit, WITHOUT_FAULTS(mask));
}

void signal_masks_block_faults(void) {
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    NEXT(pthread_sigmask)(SIG_BLOCK, &faults, NULL);
}

// A mask lasts across exec().
__attribute__((constructor)) static void unblock_inherited_faults(void) {
    sigset_t mask;
    if (NEXT(pthread_sigmask)(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV))
        wrap_pthread_sigmask(SIG_SETMASK, &mask, NULL);
}
