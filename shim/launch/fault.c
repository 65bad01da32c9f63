#include "launch/fault.h"

#include "check/check.h"

#include "device/device_job.h"
#include "device/dump.h"
#include "guard/canary_jobs.h"
#include "launch/crash_dir.h"
#include "launch/pending.h"
#include "launch/probes.h"
#include "probes/indices.h"
#include "real/driver.h"
#include "state/process_state.h"

#include "state/graphs.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { ASSERT_EXCEPTION = 12 };
#define LONGEST_DUMP (120 * SECOND)
#define SLOW_DUMP SECOND
// On a GPU that several processes share, a dump can be this slow to begin.
#define SLOWEST_START (4 * SECOND)

static atomic_bool any_fault, assertion_failed, allocation_failed, settling;
static atomic_bool dump_is_overdue; // A fault was reported without its dump, which may yet be written.

struct culprit {
    const char *kernel; // NULL accepts any.
    uint64_t grid;      // 0 accepts any.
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

static bool could_be_culprit(struct launch *launch, struct culprit *culprit) {
    size_t before = culprit->matches;
    if (culprit->kernel && launch->graph)
        graphs_visit(launch->graph, take_node, culprit);
    else
        culprit->matches +=
            !culprit->kernel || (runs_kernel(launch, culprit->kernel) &&
                                 (!culprit->grid || grid_may_have_id(launch->grids, culprit->grid)));
    return culprit->matches > before;
}

// The oldest launch that fits in any context that has faulted, which the caller releases, or NULL.
static struct launch *find_culprit(bool oldest_batches, struct culprit *culprit) {
    static struct launch *candidates[2048]; // Only one thread settles at a time.
    struct launch *found = NULL;
    size_t count = 0;
    FOR_EACH_CONTEXT (context) {
        if (context->fatal_status)
            count += pending_list(context, oldest_batches, candidates + count, COUNT_OF(candidates) - count);
    }
    for (size_t i = 0; i < count; i++) {
        if (could_be_culprit(candidates[i], culprit) && (!found || candidates[i]->number < found->number)) {
            launch_release(found);
            found = launch_hold(candidates[i]);
        }
        launch_release(candidates[i]);
    }
    return found;
}

// One kernel's fault ends the process's other contexts too, so an error does not say whose it was. Returns
// the error, or 0 if no context has a new one.
static int mark_faulted_contexts(void) {
    int found = 0;
    FOR_EACH_CONTEXT (context) {
        int status = context->fatal_status ? 0 : context_fault_status(context);
        if (!status) continue;
        any_fault = true;
        context->fatal_status = found = status;
    }
    return found;
}

static void for_each_faulted(void (*visit)(const struct context *context)) {
    FOR_EACH_CONTEXT (context) {
        if (context->fatal_status) visit(context);
    }
}

static int earlier_error(void) {
    FOR_EACH_CONTEXT (context) {
        if (context->fatal_status && !context->ended) return context->fatal_status;
    }
    return 0;
}

static bool any_context_can_fault(void) {
    FOR_EACH_CONTEXT (context) {
        if (!context->fatal_status && !context->ended) return true;
    }
    return false;
}

// Once a dump has begun, the error is certain to follow, unless the dump is that of an earlier fault.
static int await_error(void) {
    uint64_t patience = dump_is_overdue ? SLOWEST_START : LONGEST_DUMP;
    for (uint64_t start = clock_now(); any_context_can_fault(); sleep_for(MILLISECOND)) {
        // Asking before the dump has begun can cost us the dump.
        bool early = dump_is_coming() && !dump_begun() && clock_now() - start < SLOWEST_START;
        int status = early ? 0 : mark_faulted_contexts();
        if (status || !(early || dump_begun()) || clock_now() - start > patience) return status;
    }
    return 0;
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
    FOR_EACH_CONTEXT (context) {
        if (!process_uses_cuda() || !context->fatal_status || context->ended) continue;
        bool primary = context == context_primary(context->device);
        context->ended = true;
        if (context->parent) continue; // A green context ends with its parent.
        if (primary)
            driver.cuDevicePrimaryCtxReset_v2(context->device);
        else
            driver.cuCtxDestroy_v2(context->handle);
    }
}

static void explain(int status, struct call *call) {
    static struct fault_site site; // Only one thread settles at a time.
    // Without dumps a fault stops the stream, so whatever a finished marker follows is innocent.
    if (!dump_enabled()) pending_collect();
    bool has_site = read_dump(&site);
    if (!has_site) dump_is_overdue = true;
    // Only the dump of a failed assertion is ever started and then given up.
    bool dump_lost = !dump_begun() && dump_is_coming() && status == CUDA_ERROR_LAUNCH_FAILED;
    if (has_site ? site.exception == ASSERT_EXCEPTION : dump_lost) assertion_failed = true;

    struct culprit culprit = {has_site && *site.kernel ? site.kernel : NULL};
    struct launch *launch = find_culprit(true, &culprit);
    if (!launch) launch = find_culprit(false, &culprit);
    if (!launch) { // The kernel was launched by another kernel, or in a way that we do not see.
        culprit.kernel = NULL;
        launch = find_culprit(true, &culprit);
    }
    // Grids are numbered for each context, and our count is for all.
    struct culprit by_grid = {culprit.kernel, has_site && !contexts_newest()->next ? site.grid : 0};
    struct launch *numbered =
        culprit.matches > 1 && !culprit.node && by_grid.grid ? find_culprit(false, &by_grid) : NULL;
    if (numbered) {
        launch_release(launch);
        launch = numbered;
        culprit.matches = by_grid.matches;
    }
    struct fault fault = {native_status(status),          launch, culprit.node, has_site ? &site : NULL,
                          larger(culprit.matches, 1) - 1, call};
    if (launch) indices_explain_fault(launch);
    // What the probes found inside the kernel is the cause, so it comes first.
    for_each_faulted(pending_drop);
    // But a thread runs on after a failed assertion, into the access that it was there to prevent.
    if (fault.status != CUDA_ERROR_ASSERT) probes_finish_ended();
    report_fault(&fault);
    probes_finish_ended();
    launch_release(launch);
    launch_release(culprit.node);
}

static void finish_dump(void) {
    if (dump_is_coming()) (void)atexit(end_faulted_contexts);
    dump_discard();
}

void fault_find(struct call *call) {
    while (atomic_exchange(&settling, true)) sleep_for(MILLISECOND);
    context_current(); // It may have had no work of ours yet.
    int earlier = earlier_error();
    int status = await_error();
    if (status) {
        if (status != earlier || dump_is_coming()) explain(status, call);
        for_each_faulted(pending_drop);
        for_each_faulted(canary_jobs_drop);
        finish_dump();
    } else if (dump_is_coming() && (earlier || (dump_is_overdue && dump_begun()))) {
        finish_dump();
    } else if (dump_is_coming()) {
        // If all work has finished with no dump, the driver loaded its debugger for some other reason.
        pending_collect();
        if (!pending_any() && !dump_begun()) dump_discard();
    }
    settling = false;
}

static int current_fatal_status(void) {
    const struct context *context = any_fault ? context_current() : NULL;
    return context ? context->fatal_status : 0;
}

// Looking takes a system call, and no dump can begin while no kernel has run.
static bool dump_has_begun(void) {
    static _Atomic uint64_t ruled_out_at;
    uint64_t position = pending_position();
    bool idle = !pending_any();
    if (ruled_out_at == position && idle && !dump_is_announced()) return false;
    if (dump_begun()) return true;
    if (idle) ruled_out_at = position;
    return false;
}

void fault_after_call(struct call *call) {
    bool trusts_success = call->request.blocking && call->status == CUDA_SUCCESS;
    if ((status_is_fatal(call->status) && (settling || !current_fatal_status())) ||
        (trusts_success && dump_has_begun()))
        fault_find(call);
    if (trusts_success) call->status = current_fatal_status();
    if (call->request.action == ALLOCATE && status_is_fatal(call->status)) allocation_failed = true;
}

bool fault_left_pointer_unset(void) { return allocation_failed && current_fatal_status(); }

int native_status(int status) {
    return status == CUDA_ERROR_LAUNCH_FAILED && assertion_failed ? CUDA_ERROR_ASSERT : status;
}
