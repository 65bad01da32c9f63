#include "entry/signals.h"

#include "base/big_stack.h"
#include "base/host_memory.h"
#include "base/lock.h"
#include "check/check.h"
#include "guard/traps.h"
#include "hooks/hooks.h"
#include "launch/watchdog.h"
#include "real/loader.h"
#include "report/verdict.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE_FAULT_WAS_WRITE = 2 };
#define LONGEST_STOP (3 * SECOND)

static const int watched[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGINT, SIGTERM};
static struct sigaction programs[NSIG];
static _Atomic pid_t owner; // The process in which our handlers are installed.

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    static __typeof__(sigaction) *_Atomic real;
    if (!real) real = real_dlsym()(RTLD_NEXT, "sigaction");
    return real(number, action, old);
}

static bool is_watched(int number) {
    FOR_EACH_ITEM (each, watched) {
        if (*each == number) return true;
    }
    return false;
}

static bool is_request_to_stop(int number) { return number == SIGINT || number == SIGTERM; }

static bool is_write(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_ERR] & PAGE_FAULT_WAS_WRITE;
}

static const struct stack *interrupted_stack(const void *context) {
    return stack_capture_interrupted((uintptr_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]);
}

struct arrival {
    int number;
    const siginfo_t *info;
    const ucontext_t *context;
    const struct stack *stack;
    bool fatal;
};

static void examine_abort(const struct arrival *arrival) {
    uintptr_t words[NGREG + 256];
    memcpy(words, arrival->context->uc_mcontext.gregs, NGREG * sizeof *words);
    bool has_stack = host_read(words + NGREG, words[REG_RSP], sizeof words - NGREG * sizeof *words);
    struct finding finding;
    if (check_host_abort(words, has_stack ? COUNT_OF(words) : NGREG, arrival->stack, &finding))
        report(&finding);
}

static void examine(void *state) {
    const struct arrival *arrival = state;
    bool explained = current_call && call_outermost(current_call)->reported;
    struct call *interrupted = current_call;
    current_call = NULL;
    bool bad_access = (arrival->number == SIGSEGV || arrival->number == SIGBUS) && arrival->info->si_code > 0;
    struct finding finding;
    if (bad_access && !explained &&
        check_host_access((uintptr_t)arrival->info->si_addr, is_write(arrival->context), arrival->stack,
                          &finding))
        report(&finding);
    if (arrival->number == SIGABRT) examine_abort(arrival);
    if (is_request_to_stop(arrival->number)) watchdog_interrupted();
    if (arrival->fatal) hooks_finish(0, !is_request_to_stop(arrival->number));
    current_call = interrupted;
}

// Runtimes such as Java's take faults all the time, and those must stay cheap.
static bool is_of_interest(const struct arrival *arrival) {
    uintptr_t address = (uintptr_t)arrival->info->si_addr;
    if (arrival->fatal || arrival->number == SIGABRT || is_request_to_stop(arrival->number)) return true;
    return (arrival->number == SIGSEGV || arrival->number == SIGBUS) && check_may_explain_access(address);
}

static void examine_if_safe(struct arrival *arrival) {
    if (lock_any_held() || !is_of_interest(arrival) || !process_uses_cuda()) return;
    arrival->stack = interrupted_stack(arrival->context);
    run_on_big_stack(examine, arrival);
}

static void die(int number, const siginfo_t *info) {
    real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    // A fault happens again when we return, which leaves the core file as it would have been.
    bool recurs = info->si_code > 0 && !is_request_to_stop(number);
    if (!recurs) (void)raise(number);
}

enum reminder { NO_REMINDER, TRY_AGAIN = 0x63670001, OVERDUE };

// Sends the signal again later. libc's timer_create() may allocate.
static bool remind(int number, enum reminder reminder, uint64_t delay) {
    int timer;
    struct sigevent event = {
        .sigev_value.sival_int = (int)reminder, .sigev_signo = number, .sigev_notify = SIGEV_SIGNAL};
    struct itimerspec when = {.it_value = {(time_t)(delay / SECOND), (long)(delay % SECOND)}};
    return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
           syscall(SYS_timer_settime, timer, 0, &when, NULL) == 0;
}

// Within a CUDA call this thread may hold a lock of the driver's, for which another waits under ours. But
// the call may also be the wait for a kernel that hangs.
static bool is_bad_moment(void) {
    enum { TRIES_WITHIN_CALLS = 20 };
    static atomic_int tries;
    return lock_any_held() || (current_call && ++tries <= TRIES_WITHIN_CALLS);
}

// A request to stop can interrupt anything, so at a bad moment it is tried again. The summary could still
// wait for ever, as for libc's locks, so the process ends at a deadline regardless.
static void stop(struct arrival *arrival) {
    static atomic_flag requested = ATOMIC_FLAG_INIT;
    int number = arrival->number;
    int reminder = arrival->info->si_code == SI_TIMER ? arrival->info->si_value.sival_int : NO_REMINDER;
    if (reminder != OVERDUE && process_uses_cuda()) {
        if (reminder != TRY_AGAIN && atomic_flag_test_and_set(&requested)) return;
        if (reminder != TRY_AGAIN) remind(number, OVERDUE, LONGEST_STOP);
        if (is_bad_moment() && remind(number, TRY_AGAIN, MILLISECOND)) return;
        sigset_t own;
        sigemptyset(&own);
        sigaddset(&own, number);
        pthread_sigmask(SIG_UNBLOCK, &own, NULL);
        examine_if_safe(arrival);
    }
    die(number, arrival->info);
}

static bool is_trap(uintptr_t address, const ucontext_t *context) {
    return hooks_host_touches(range_at(address), is_write(context), interrupted_stack, context) ||
           traps_lately_held(address);
}

static void take_over(int number, const struct sigaction *programs_action);

static void handle(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    if (number == SIGSEGV && info->si_code == SEGV_ACCERR && is_trap((uintptr_t)info->si_addr, context)) {
        errno = saved_errno;
        return;
    }
    struct sigaction action = programs[number];
    struct arrival arrival = {number, info, context, .fatal = action.sa_handler == SIG_DFL};
    if (arrival.fatal && is_request_to_stop(number)) {
        stop(&arrival);
    } else {
        examine_if_safe(&arrival);
        if (arrival.fatal) die(number, info);
    }
    errno = saved_errno;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;

    if (action.sa_flags & (int)SA_RESETHAND) take_over(number, &(struct sigaction){.sa_handler = SIG_DFL});
    struct call *interrupted = current_call;
    current_call = NULL; // The handler may jump out and never come back.
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
    current_call = interrupted;
}

static void take_over(int number, const struct sigaction *programs_action) {
    struct sigaction ours = programs[number] = *programs_action;
    // An ignored signal must stay ignored across exec().
    if (ours.sa_handler != SIG_IGN) {
        ours.sa_flags = (ours.sa_flags | SA_SIGINFO) & ~(int)SA_RESETHAND;
        ours.sa_sigaction = handle;
    }
    real_sigaction(number, &ours, NULL);
}

// A fault that is blocked, or that goes to a handler which went round ours, would end the program.
static bool can_catch_faults(void) {
    struct sigaction action;
    sigset_t blocked;
    return real_sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_sigaction == handle &&
           pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGSEGV);
}

void signals_install(void) {
    hooks_can_catch_faults = can_catch_faults;
    if (atomic_exchange(&owner, getpid())) return;
    FOR_EACH_ITEM (number, watched) {
        struct sigaction action;
        if (real_sigaction(*number, NULL, &action) == 0) take_over(*number, &action);
    }
}

void signals_after_fork(void) {
    if (owner) owner = getpid();
}

EXPORTED int wrap_sigaction(int number, const struct sigaction *action,
                            struct sigaction *old) __asm__("sigaction");
EXPORTED sighandler_t wrap_signal(int number, sighandler_t handler) __asm__("signal");

// A vfork() child shares our memory but not our handlers, so it must not touch the record.
static bool is_ours_to_keep(int number) { return is_watched(number) && owner && owner == getpid(); }

int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    if (!is_ours_to_keep(number)) return real_sigaction(number, action, old);
    struct sigaction before;
    real_sigaction(number, NULL,
                   &before); // Something may have gone round us, by sysv_signal() or a system call.
    if (before.sa_sigaction == handle) before = programs[number];
    if (action) take_over(number, action->sa_sigaction == handle ? &before : action);
    if (old) *old = before;
    return 0;
}

sighandler_t wrap_signal(int number, sighandler_t handler) {
    if (!is_ours_to_keep(number) || handler == SIG_ERR) {
        static __typeof__(signal) *_Atomic real;
        if (!real) real = real_dlsym()(RTLD_NEXT, "signal");
        return real(number, handler);
    }
    struct sigaction old;
    wrap_sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, &old);
    return old.sa_handler;
}
