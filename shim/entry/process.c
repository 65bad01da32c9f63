#include "entry/process.h"

#include "base/lock.h"
#include "common/options.h"
#include "device/dump.h"
#include "entry/signals.h"
#include "entry/static_runtime.h"
#include "hooks/hooks.h"
#include "real/driver.h"
#include "real/frameworks.h"
#include "real/objects.h"
#include "report/summary.h"
#include "report/verdict.h"
#include "report/witness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_bool using_cuda;
static bool parent_used_cuda;

static _Noreturn void end_process(int status) {
    for (;;) syscall(SYS_exit_group, status);
}

static void report_no_work(void) {
    struct finding finding;
    finding_start(&finding, RULE_NO_CUDA, NULL,
                  "require_cuda is set, but no kernel, copy or allocation was seen in this process or its "
                  "children");
    finding_help(&finding,
                 "check that there is a GPU, that the tests were not skipped, and that children keep "
                 "LD_PRELOAD; for ranks on other hosts, put cudaguard after mpirun or srun");
    output_open();
    finding_print(&finding);
}

// The status to end with.
static int finish(int status) {
    if (!witness_found_none()) return hooks_finish(status, false);
    report_no_work();
    if (process_uses_cuda()) return hooks_finish(status, false);
    summary_print();
    return findings_status(status);
}

// Registered before main() starts, so it runs after every destructor.
static void finish_at_exit(int status, void *unused) {
    (void)unused;
    int final_status = finish(status);
    if (using_cuda) output_end();
    // glibc lets a handler call exit() again. It carries on from here, with the new status.
    if (final_status != status) exit(final_status);
}

EXPORTED void wrap_exit(int status) __asm__("_exit");
EXPORTED void wrap_Exit(int status) __asm__("_Exit") __attribute__((alias("_exit")));

// Python's multiprocessing and many crash handlers leave this way.
void wrap_exit(int status) {
    end_process((using_cuda || options.require_cuda) && !lock_any_held() ? finish(status) : status);
}

static void after_fork_in_child(void) {
    lock_release_all();
    output_after_fork();
    signals_after_fork();
    if (using_cuda) hooks_after_fork();
    parent_used_cuda |= using_cuda;
    using_cuda = false;
}

// Another library's constructor may call CUDA before ours has run.
__attribute__((constructor)) static void start(void) {
    static atomic_flag started = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&started)) return;
    options_load();
    output_start();
    if (options.tensors) frameworks_drop_pools();
    witness_start();

    on_exit(finish_at_exit, NULL);
    pthread_atfork(lock_take_all, lock_release_all, after_fork_in_child);
    static_runtime_hook(getauxval(AT_PHDR));
}

void process_use_cuda(void) {
    if (using_cuda) return;
    // Threads may race through here. Each step is safe to repeat, and none may wait for the loader's lock
    // while holding ours.
    start();

    output_open();
    signals_install();
    using_cuda = true;
}

__attribute__((destructor)) static void admit_if_bypassed(void) {
    int devices;
    if (using_cuda || parent_used_cuda || !loaded_library_named("libcuda.so") || !driver_handle() ||
        driver.cuDeviceGetCount(&devices) != CUDA_SUCCESS)
        return;
    output_open();
    output_line(
        "not checked: this process used CUDA by a way that bypasses LD_PRELOAD (RTLD_DEEPBIND or dlmopen)");
}

// Every object's _init() calls this if it exists, just before the object's constructors. That tells
// us of each dlopen() without wrapping it, which would change the caller's search path.
EXPORTED void on_object_loaded(void) __asm__("__gmon_start__");

void on_object_loaded(void) {
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    static_runtime_hook(caller);
    const struct object *object = dump_enabled() ? object_at(caller) : NULL;
    if (object) dump_note_library(object->path);
}

// ASan insists on being the first library unless it is told otherwise.
EXPORTED const char *address_sanitizer_defaults(void) __asm__("__asan_default_options");

const char *address_sanitizer_defaults(void) { return "verify_asan_link_order=0:protect_shadow_gap=0"; }
