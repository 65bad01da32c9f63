#include "entry/signals.h"

#include "base/big_stack.h"
#include "base/host_memory.h"
#include "base/lock.h"
#include "check/check.h"
#include "entry/signal_masks.h"
#include "guard/trappable.h"
#include "guard/traps.h"
#include "hooks/hooks.h"
#include "launch/watchdog.h"
#include "real/loader.h"
#include "real/objects.h"
#include "report/verdict.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE_FAULT_WAS_WRITE = 2, SINGLE_STEP_FLAG = 0x100 };
#define LONGEST_STOP (3 * SECOND)

static const int watched[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGINT, SIGTERM};
static struct sigaction programs[NSIG];
static atomic_bool masks_faults[NSIG]; // The program asked for SIGSEGV to be blocked in this handler.
static struct range libc_code;
static _Atomic pid_t owner; // The process in which our handlers are installed.

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    static __typeof__(sigaction) *_Atomic real;
    if (!real) real = real_dlsym()(RTLD_NEXT, "sigaction");
    return real(number, action, old);
}

// Any handler may meet a trap, so none runs with SIGSEGV blocked. See signal_masks.h.
static int set_programs_action(int number, const struct sigaction *action, struct sigaction *old) {
    struct sigaction unmasked = action ? *action : (struct sigaction){0};
    bool masks = action && sigismember(&unmasked.sa_mask, SIGSEGV);
    sigdelset(&unmasked.sa_mask, SIGSEGV);
    if (real_sigaction(number, action ? &unmasked : NULL, old) != 0) return -1;
    if (old && masks_faults[number]) sigaddset(&old->sa_mask, SIGSEGV);
    if (action) masks_faults[number] = masks;
    return 0;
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
    return stack_capture_interrupted((uintptr_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP],
                                     NULL);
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
    bool recurs = info->si_code > 0 && !is_request_to_stop(number) && number != SIGTRAP;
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

static void handle(int number, siginfo_t *info, void *context);

static bool is_handled_here(int number) {
    struct sigaction action;
    return real_sigaction(number, NULL, &action) == 0 && action.sa_sigaction == handle;
}

// The trapped pages that are open for the instruction that this thread is stepping over.
static PER_THREAD struct {
    bool has_begun; // Ever. A step's signal is then ours, even if a nested handler has closed its pages.
    size_t count;
    uintptr_t addresses[4];
} step;

// Once libc has read a buffer, it may hand that to the kernel by a call that we do not see.
static bool can_step(const ucontext_t *context) {
    return step.count < COUNT_OF(step.addresses) &&
           !range_holds(libc_code, (uintptr_t)context->uc_mcontext.gregs[REG_RIP]) &&
           !sigismember(&context->uc_sigmask, SIGTRAP) && is_handled_here(SIGTRAP);
}

static bool take_page_fault(uintptr_t address, ucontext_t *context) {
    static const int order[X86_REGISTERS] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                             REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                             REG_R12, REG_R13, REG_R14, REG_R15};
    greg_t *registers = context->uc_mcontext.gregs;
    struct interrupted_read access = {address, (uintptr_t)registers[REG_RIP]};
    for (size_t i = 0; i < X86_REGISTERS; i++) access.registers[i] = (uint64_t)registers[order[i]];
    enum trap_outcome outcome =
        hooks_host_faults(&access, is_write(context), traps_any() && can_step(context));
    if (outcome != TRAP_STEPS) return outcome == TRAP_LIFTED;
    step.has_begun = true;
    step.addresses[smaller(step.count++, COUNT_OF(step.addresses) - 1)] = address;
    registers[REG_EFL] |= SINGLE_STEP_FLAG;
    return true;
}

static bool finish_step(ucontext_t *context) {
    if (!step.has_begun) return false;
    context->uc_mcontext.gregs[REG_EFL] &= ~SINGLE_STEP_FLAG;
    while (step.count) traps_close_page(step.addresses[smaller(--step.count, COUNT_OF(step.addresses) - 1)]);
    return true;
}

static bool is_from_trap(int number, const siginfo_t *info, ucontext_t *context) {
    if (number == SIGTRAP) return info->si_code == TRAP_TRACE && finish_step(context);
    return number == SIGSEGV && info->si_code == SEGV_ACCERR &&
           take_page_fault((uintptr_t)info->si_addr, context);
}

static void take_over(int number, const struct sigaction *programs_action);

static void handle(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    if (is_from_trap(number, info, context)) {
        errno = saved_errno;
        return;
    }
    // From here on a second fault must end the program, as it would have. So no trap may cause one.
    if (number == SIGSEGV && !(programs[number].sa_flags & SA_NODEFER)) {
        traps_lift((struct range){0, SIZE_MAX});
        signal_masks_block_faults();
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
        // Another signal's handler may interrupt ours, and meet a trap itself.
        if (number == SIGSEGV || number == SIGTRAP) ours.sa_flags |= SA_NODEFER;
        sigdelset(&ours.sa_mask, SIGSEGV);
    }
    real_sigaction(number, &ours, NULL);
}

// A fault that goes to a handler which went round ours would end the program.
static bool can_catch_faults(void) { return is_handled_here(SIGSEGV); }

void signals_install(void) {
    const struct object *libc = object_at((uintptr_t)gnu_get_libc_version);
    if (libc) libc_code = libc->range;
    fault_handler_is_ours = can_catch_faults;
    if (atomic_exchange(&owner, getpid())) return;
    FOR_EACH_ITEM (number, watched) {
        struct sigaction action;
        if (set_programs_action(*number, NULL, &action) == 0) take_over(*number, &action);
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
    if (!is_ours_to_keep(number)) return set_programs_action(number, action, old);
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
