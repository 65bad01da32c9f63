// Noticing that a kernel has faulted, and finding out which launch it was.
#include "check/check.h"
#include "common/options.h"
#include "device/dump.h"
#include "device/errand.h"
#include "hooks/families.h"
#include "real/driver.h"
#include "report/summary.h"
#include "state/graphs.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { ASSERT_EXCEPTION = 12 };
#define LONGEST_DUMP (120 * SECOND)
#define SLOW_DUMP SECOND

static atomic_bool any_fault, assertion_failed, settling;

void report_damage(void) {
    for (struct damage damage; inspection_take_damage(&damage); launch_release(damage.launch))
        check_damage(&damage);
}

struct culprit {
    const char *kernel; // NULL accepts any.
    size_t matches;
    struct launch *node;
};

static bool runs_kernel(const struct launch *launch, const char *mangled) {
    return launch->kernel &&
           strncmp(launch->kernel->mangled, mangled, sizeof((struct fault_site *)0)->kernel - 1) == 0;
}

static bool take_node(struct launch *node, void *state) {
    struct culprit *culprit = state;
    if (!runs_kernel(node, culprit->kernel)) return true;
    if (!culprit->matches++) culprit->node = launch_hold(node);
    return true;
}

static bool could_be_culprit(struct launch *launch, void *state) {
    struct culprit *culprit = state;
    size_t before = culprit->matches;
    if (culprit->kernel && launch->graph)
        graphs_visit(launch->graph, take_node, culprit);
    else
        culprit->matches += !culprit->kernel || runs_kernel(launch, culprit->kernel);
    return culprit->matches > before;
}

static struct context *find_faulted(int *status) {
    for (struct context *context = contexts_newest(); context; context = context->next)
        if (!context->fatal_status && (*status = context_probe(context))) return context;
    return NULL;
}

// Once a dump has begun, the error is certain to follow.
static struct context *await_error(int *status) {
    for (uint64_t start = clock_now();; sleep_for(MILLISECOND)) {
        // Asking before the dump has begun can cost us the dump.
        bool early = dump_is_coming() && !dump_begun() && clock_now() - start < SLOW_DUMP;
        struct context *context = early ? NULL : find_faulted(status);
        if (context || !(early || dump_begun()) || clock_now() - start > LONGEST_DUMP) return context;
    }
}

// The error can appear while the dump is still being written, or just before it begins.
static bool read_dump(struct fault_site *site) {
    size_t size = 0;
    for (uint64_t grew = clock_now(); dump_enabled() && clock_now() - grew < SLOW_DUMP;
         sleep_for(20 * MILLISECOND)) {
        if (dump_size() == size) continue;
        size = dump_size();
        grew = clock_now();
        if (output_ask_dump(dump_path(), site)) return true;
    }
    return size && output_ask_dump(dump_path(), site);
}

// The driver's dump thread keeps working on a faulted context, and crashes when exit() destroys
// its library's data under it. This is registered later than those destructors, so it runs first.
static void end_faulted_contexts(void) {
    for (struct context *context = contexts_newest(); context && hooks_cuda_used(); context = context->next) {
        if (!context->fatal_status || context->ended) continue;
        bool primary = context == context_primary(context->device);
        context->ended = true;
        if (primary)
            driver.cuDevicePrimaryCtxReset_v2(context->device);
        else
            driver.cuCtxDestroy_v2(context->handle);
    }
}

static void explain(struct context *context, int status, struct call *call) {
    static struct fault_site site; // Only one thread settles at a time.
    // Without dumps a fault stops the stream, so whatever has its receipt is innocent.
    if (!dump_enabled()) inspections_collect(true);
    bool has_site = read_dump(&site);
    // Only the dump of a failed assertion is ever started and then given up.
    bool dump_lost = !dump_begun() && dump_is_coming() && status == CUDA_ERROR_LAUNCH_FAILED;
    if (has_site ? site.exception == ASSERT_EXCEPTION : dump_lost) assertion_failed = true;

    struct culprit culprit = {has_site && *site.kernel ? site.kernel : NULL, 0, NULL};
    struct launch *launch = inspections_find(context, could_be_culprit, &culprit);
    if (!launch) { // The kernel was launched by another kernel, or in a way that we do not see.
        culprit.kernel = NULL;
        launch = inspections_find(context, could_be_culprit, &culprit);
    }
    struct fault fault = {native_status(status), launch, culprit.node, has_site ? &site : NULL,
                          culprit.matches <= 1,  call};
    report_fault(&fault);
    launch_release(launch);
    launch_release(culprit.node);
}

static void settle(struct call *call) {
    while (atomic_exchange(&settling, true)) sleep_for(MILLISECOND);
    int status = 0;
    context_current(); // It may have had no work of ours yet.
    struct context *context = await_error(&status);
    if (context) {

        any_fault = true;
        context->fatal_status = status;
        explain(context, status, call);
        inspections_drop(context);
        if (dump_is_coming()) (void)atexit(end_faulted_contexts);
        dump_discard();
    } else if (dump_is_coming()) {
        // If all work has finished with no dump, the driver loaded its debugger for some other reason.
        inspections_collect(true);
        if (!inspections_outstanding() && !dump_begun()) dump_discard();
    }
    settling = false;
}

static int current_fatal_status(void) {
    const struct context *context = any_fault ? context_current() : NULL;
    return context ? context->fatal_status : 0;
}

// Looking takes a system call, and no dump can begin while no kernel has run.
static bool dump_has_begun(void) {
    static _Atomic uint64_t ruled_out_after;
    uint64_t launches = summary_counted(TALLY_LAUNCHES);
    if (ruled_out_after == launches && !inspections_outstanding() && !dump_is_announced()) return false;
    bool idle = !inspections_outstanding();
    if (dump_begun()) return true;
    if (idle) ruled_out_after = launches;
    return false;
}

void watch_for_fault(struct call *call, bool suspected) {
    bool trusts_success = call && call->request.blocking && call->status == CUDA_SUCCESS;
    bool failed = call && status_is_fatal(call->status);
    if (trusts_success) inspections_collect(true);
    if (suspected || (failed && (settling || !current_fatal_status())) ||
        (trusts_success && dump_has_begun()))
        settle(call);
    if (trusts_success) call->status = current_fatal_status();
}

// On a busy GPU a fault can take longer to surface than our wait, and it must still be told first.
void settle_earlier_work(void) {
    enum { PATIENCE_MS = 2000 };
    if (!current_call || settling ||
        (options.sync && !wait_is_trailing() && !inspections_abandoned() && !dump_is_coming()))
        return;
    inspection_send_passengers(NULL);
    for (int waited = 0;
         waited < (dump_is_coming() ? 30 : 1) * PATIENCE_MS && inspections_outstanding() && !dump_begun();
         waited++) {
        sleep_for(MILLISECOND);
        inspections_collect(true);
    }
    if (dump_begun()) settle(current_call);
}

// With dumps on, the driver reports a failed assertion as it would any other trap.
int native_status(int status) {
    return status == CUDA_ERROR_LAUNCH_FAILED && assertion_failed ? CUDA_ERROR_ASSERT : status;
}
