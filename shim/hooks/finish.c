// The last checks, the summary and the exit status, and what a forked child forgets.
#include "base/debugger.h"
#include "base/lock.h"
#include "base/sanitizer.h"
#include "check/check.h"
#include "common/options.h"
#include "device/dump.h"
#include "device/scan.h"
#include "guard/canaries.h"
#include "guard/sharing.h"
#include "guard/traps.h"
#include "hooks/families.h"
#include "launch/fault.h"
#include "launch/markers.h"
#include "launch/results.h"
#include "launch/watchdog.h"
#include "probes/instrument.h"
#include "probes/timing.h"
#include "real/objects.h"
#include "report/summary.h"
#include "report/verdict.h"
#include "state/audit.h"
#include "state/coverage.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t final_checker;
static atomic_bool exiting;
static int first_status; // As exit() began. A destructor may call it again.
static atomic_flag finished = ATOMIC_FLAG_INIT;
static PER_THREAD bool checking_all;

bool is_exiting(void) { return exiting; }

bool is_checking_all(void) { return checking_all; }

static void list_what_is_skipped(void) {
    if (options.sync == SYNC_OFF && (options.values || *options.record))
        summary_caveat("not checked with sync=off: values");
    for (enum framework_id id = 0; id < FRAMEWORK_COUNT; id++)
        if (framework_name_if_opaque(id))
            summary_caveat("not checked: %soverruns from one tensor into the next within %s's pool; "
                           "tensors=1 guards each",
                           options.values ? "each tensor's values, and " : "", framework_name_if_opaque(id));
    if (framework_pool_seen() && loaded_library_named("libtorch") && !options.tensors && !values_are_read())
        summary_caveat(
            "not checked with a pool: the arguments of PyTorch's and NVIDIA's kernels, after their first "
            "few launches");
    if (options.host_races && debugger_is_attached())
        summary_caveat("not checked under a debugger: races with the host, and hangs");
    if (options.guard == GUARD_OFF) summary_caveat("not checked with guard=off: overruns that do not fault");
    if (!options.libraries && loaded_library_named("libmpi"))
        summary_caveat("not checked: device buffers handed to MPI while a kernel may still write them");
}

void check_contexts(const struct context *only, struct call *call, const struct stack *at) {
    checking_all = true;
    bool idle = mark_and_await_all(LONGEST_WAIT);
    for (struct context *context = contexts_newest(); context; context = context->next)
        if ((!only || context == only) && (idle || (!pending_any_on(context) && !dump_is_coming())))
            canaries_sweep_context(context, at);
    if (!idle || dump_is_coming()) fault_find(call);
    canary_jobs_collect(true);
    results_collect();
    races_judge(true);
    host_races_judge(false);
    checking_all = false;
}

static void check_everything(void) {
    lift_all_traps();
    host_races_await_kernels();
    check_contexts(NULL, NULL, NULL);
    if (pending_any()) summary_caveat("not checked: GPU work that was still running at exit");
    list_what_is_skipped();
    count_leaks_at_exit();
}

void hooks_final_checks(void) {
    OWN_WORK;
    if (final_checker != getpid() || atomic_exchange(&exiting, true)) return;
    check_everything();
    HOLD(LOCK_STREAM_USE); // cudart is about to end its contexts.
    pending_forget_streams((struct streams){0});
}

static void note_first_status(int status, void *unused) {
    (void)unused;
    first_status = status;
}

void arrange_final_checks(void) {
    static atomic_flag arranged = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&arranged)) return;
    final_checker = getpid();
    // Registered after cudart's own handler, so they run before that one.
    if (atexit(hooks_final_checks) != 0) summary_caveat("not checked: canaries at exit");
    on_exit(note_first_status, NULL);
}

static bool fault_is_reported(void) {
    for (const struct context *context = contexts_newest(); context; context = context->next)
        if (context->fatal_status) return findings_in_all(SEVERITY_ERROR) || findings_suppressed();
    return false;
}

// A large dump takes seconds, and until it is done the driver says nothing of the fault.
static void report_fault_in_progress(void) {
    if (!dump_is_coming() || fault_is_reported_early() || fault_is_reported()) return;
    struct launch *launch = pending_stall().launch;
    if (dump_begun() || (launch && !debugger_is_attached())) {
        struct finding finding;
        check_unexplained_fault(launch && launch->number ? launch : NULL, &finding);
        report(&finding);
    }
    launch_release(launch);
}

static void collect_without_cuda(void) {
    if (process_state.inherited) return;
    host_races_judge(true);
    results_report_damage();
    report_short_downloads();
    report_fault_in_progress();
}

// The driver can take a second to say anything of a fault, so work that has not been seen to end may hold
// one.
static void list_what_a_signal_left(void) {
    if (final_checker != getpid() || exiting) return;
    summary_caveat("not checked: the canaries, as a signal ended the process");
    if (pending_any()) summary_incomplete("the launches that were still running, which may have faulted");
}

// Under a profiler, a cudart without symbols gives no sign of its launches at all.
static void notice_profiler(void) {
    bool is_profiled = getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR") || getenv("CUDA_INJECTION64_PATH");
    if (is_profiled && !process_state.driver_started) note_driver_calls_unseen();
}

static void print_results(int status, bool crashed) {
    outcomes_at_end(crashed || (status != 0 && status != first_status));
    verdict_finish(crashed || status != 0);
    if (timing_is_on() && !process_state.inherited && !crashed) timing_collect();
    if (options.audit && !process_state.inherited) audit_print();
    notice_profiler();
    coverage_summarize();
    summary_print();
}

// This may run in a signal handler, so it calls no CUDA.
int hooks_finish(int status, bool crashed) {
    OWN_WORK;
    if (!process_uses_cuda()) return status;
    collect_without_cuda();
    if (!atomic_flag_test_and_set(&finished)) {
        watchdog_stop();
        instrument_report_unfinished();
        if (!findings_in_all(SEVERITY_ERROR)) list_what_a_signal_left();
        print_results(status, crashed);
    }
    return findings_status(status);
}

int hooks_before_exec(bool can_call_cuda) {
    OWN_WORK;
    if (can_call_cuda && final_checker == getpid() && !exiting) check_everything();
    collect_without_cuda();
    print_results(0, false);
    return findings_status(0);
}

void halt_if_asked(void) {
    if (!verdict_wants_halt() || exiting) return;
    int status = hooks_finish(0, false);
    (void)fflush(NULL);
    for (;;) syscall(SYS_exit_group, status);
}

void hooks_after_fork(void) {
    process_state.user = process_state.unavailable = 0;
    process_state.inherited = process_state.driver_started;
    atomic_flag_clear(&finished);
    findings_forget();
    verdict_forget();
    summary_forget();
    outcomes_forget();
    log_forget();
    pending_after_fork();
    instrument_after_fork();
    sharing_after_fork();
    traps_after_fork();
}
