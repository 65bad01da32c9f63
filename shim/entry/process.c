#include "entry/process.h"

#include "base/lock.h"
#include "check/check.h"
#include "common/job.h"
#include "common/options.h"
#include "entry/next_function.h"
#include "entry/python_frameworks.h"
#include "entry/runtime_compilers.h"
#include "entry/signals.h"
#include "hooks/hooks.h"
#include "real/driver.h"
#include "real/objects.h"
#include "report/require_cuda.h"
#include "report/summary.h"
#include "report/verdict.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

static atomic_bool using_cuda;
static bool parent_used_cuda;

static _Noreturn void end_process(int status) {
    for (;;) syscall(SYS_exit_group, status);
}

static bool report_if_no_work(void) {
    struct finding finding;
    if (!check_cuda_was_used(!require_cuda_is_unmet(), &finding)) return false;
    output_open();
    finding_print(&finding);
    return true;
}

static int finish_this_program(int status) {
    if (!report_if_no_work()) return hooks_finish(status, false);
    if (process_uses_cuda()) return hooks_finish(status, false);
    summary_print();
    return findings_status(status);
}

// A vfork() child shares our memory, and so this record, with its parent.
static int status_before_exec(void) { return getpid() == job.process ? job.status_before_exec : 0; }

// Prints the summary, and returns the status to end with.
static int finish(int status) {
    status = finish_this_program(status);
    if ((status & 0xff) == 0 && status_before_exec()) {
        status = status_before_exec();
        if (process_uses_cuda()) output_line("the exit status is %d, for the errors before exec()", status);
    }
    if (process_uses_cuda()) output_end();
    return status;
}

// Registered before main() starts, so it runs after every destructor.
static void finish_at_exit(int status, void *unused) {
    (void)unused;
    int final_status = finish(status);
    // glibc lets a handler call exit() again. It carries on from here, with the new status.
    if (final_status != status) exit(final_status);
}

static _Unwind_Reason_Code find_signal_frame(struct _Unwind_Context *frame, void *found) {
    _Unwind_GetIPInfo(frame, found);
    return *(int *)found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// A signal handler may have interrupted the driver or malloc(), and a call of ours would then never return.
static bool can_call_cuda(void) {
    int in_signal_handler = 0;
    _Unwind_Backtrace(find_signal_frame, &in_signal_handler);
    return !in_signal_handler && !current_call;
}

// For the ways out that run no atexit() handler.
static _Noreturn void finish_now(int status) {
    if (lock_any_held()) end_process(process_uses_cuda() ? findings_status(status) : status);
    if (process_uses_cuda() && can_call_cuda()) hooks_final_checks();
    end_process(finish(status));
}

EXPORTED void wrap_exit(int status) __asm__("_exit");
EXPORTED void wrap_Exit(int status) __asm__("_Exit") __attribute__((alias("_exit")));

// Python's multiprocessing and many crash handlers leave this way.
void wrap_exit(int status) { finish_now(status); }

static int quick_exit_status;

static void finish_at_quick_exit(void) { finish_now(quick_exit_status); }

WRAPPER(void, quick_exit, (int status)) {
    quick_exit_status = status;
    NEXT(quick_exit)(status);
}

bool process_has_results(void) {
    return process_uses_cuda() || (job.follows_exec && getpid() == job.process);
}

int process_before_exec(void) {
    int status = 0;
    if (process_uses_cuda())
        status = lock_any_held() ? findings_status(0) : hooks_before_exec(can_call_cuda());
    return status ? status : status_before_exec();
}

void process_after_failed_exec(void) {
    if (process_uses_cuda() && !lock_any_held()) output_resume();
}

static void after_fork_in_child(void) {
    lock_release_all();
    output_after_fork();
    signals_after_fork();
    if (using_cuda) hooks_after_fork();
    parent_used_cuda |= using_cuda;
    using_cuda = false;
}

void process_start(void) {
    static atomic_flag started = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&started)) return;
    options_load();
    output_start();
    python_frameworks_start();
    runtime_compilers_start();
    require_cuda_start();

    on_exit(finish_at_exit, NULL);
    (void)at_quick_exit(finish_at_quick_exit);
    pthread_atfork(lock_take_all, lock_release_all, after_fork_in_child);
}

void process_use_cuda(void) {
    if (using_cuda) return;
    // Threads may race through here. Each step is safe to repeat, and none may wait for the loader's lock
    // while holding ours.
    process_start();

    output_open();
    signals_install();
    using_cuda = true;
}

__attribute__((destructor)) static void report_if_bypassed(void) {
    int devices;
    if (using_cuda || parent_used_cuda || !loaded_library_named("libcuda.so") || !driver_handle() ||
        driver.cuDeviceGetCount(&devices) != CUDA_SUCCESS)
        return;
    output_open();
    output_line("not checked: this process used CUDA by a way that bypasses LD_PRELOAD (a profiler, "
                "RTLD_DEEPBIND or dlmopen)");
}

// ASan insists on being the first library unless it is told otherwise.
EXPORTED const char *address_sanitizer_defaults(void) __asm__("__asan_default_options");

const char *address_sanitizer_defaults(void) { return "verify_asan_link_order=0:protect_shadow_gap=0"; }
