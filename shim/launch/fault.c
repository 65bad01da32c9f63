#include "launch/fault.h"

#include "check/check.h"
#include "common/options.h"
#include "device/device_job.h"
#include "device/dump.h"
#include "device/dump_progress.h"
#include "device/early_site.h"
#include "guard/canary_jobs.h"
#include "launch/crash_dir.h"
#include "launch/pending.h"
#include "launch/probes.h"
#include "probes/indices.h"
#include "real/driver.h"
#include "report/verdict.h"
#include "state/describe.h"
#include "state/graphs.h"
#include "state/process_state.h"

#include <stdatomic.h>
#include <stdlib.h>

#define LONGEST_DUMP (120 * SECOND)
#define SLOW_DUMP SECOND
// On a GPU that several processes share, a dump can be this slow to begin.
#define SLOWEST_START (4 * SECOND)

static atomic_bool any_fault, assertion_failed, allocation_failed, settling;
static atomic_bool dump_is_overdue; // A fault was reported without its dump, which may yet be written.

// The report that was made while the dump was being collected.
static struct {
    atomic_bool is_made;
    bool was_printed, has_place;
    enum rule rule;
} early;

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

// Only one thread settles at a time.
static struct candidates {
    size_t count;
    struct launch *launches[2048];
} in_oldest_batches, all_pending;

static void gather_candidates(bool has_error) {
    FOR_EACH_CONTEXT (context) {
        if (has_error != (context->fatal_status != 0)) continue;
        for (int is_oldest = 0; is_oldest < 2; is_oldest++) {
            struct candidates *list = is_oldest ? &in_oldest_batches : &all_pending;
            list->count += pending_list(context, is_oldest, list->launches + list->count,
                                        COUNT_OF(list->launches) - list->count);
        }
    }
}

static void release_candidates(struct candidates *list) {
    while (list->count) launch_release(list->launches[--list->count]);
}

// The oldest that fits, or NULL.
static struct launch *find_culprit(const struct candidates *list, struct culprit *culprit) {
    struct launch *found = NULL;
    for (struct launch *const *each = list->launches; each < list->launches + list->count; each++)
        if (could_be_culprit(*each, culprit) && (!found || (*each)->number < found->number)) found = *each;
    return found;
}

// The caller releases `node`.
static struct launch *identify(const struct fault_site *site, struct launch **node, size_t *other_suspects) {
    struct culprit culprit = {site && *site->kernel ? site->kernel : NULL};
    struct launch *launch = find_culprit(&in_oldest_batches, &culprit);
    if (!launch) launch = find_culprit(&all_pending, &culprit);
    if (!launch) { // The kernel was launched by another kernel, or in a way that we do not see.
        culprit.kernel = NULL;
        launch = find_culprit(&in_oldest_batches, &culprit);
    }
    // Grids are numbered for each context, and our count is for all.
    struct culprit by_grid = {culprit.kernel, site && !contexts_newest()->next ? site->grid : 0};
    struct launch *numbered =
        culprit.matches > 1 && !culprit.node && by_grid.grid ? find_culprit(&all_pending, &by_grid) : NULL;
    launch_release(by_grid.node);
    *node = culprit.node;
    *other_suspects = larger(numbered ? by_grid.matches : culprit.matches, 1) - 1;
    return numbered ? numbered : launch;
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

static enum rule report_with_causes(const struct fault *fault, struct launch *launch) {
    if (launch) indices_explain_fault(launch);
    // What the probes found inside the kernel is the cause, so it comes first.
    for_each_faulted(pending_drop);
    // But a thread runs on after a failed assertion, into the access that it was there to prevent.
    if (fault->status != CUDA_ERROR_ASSERT) probes_finish_ended();
    struct finding finding;
    check_fault(fault, &finding);
    size_t errors = findings_in_all(SEVERITY_ERROR);
    report_fault(&finding);
    early.was_printed = findings_in_all(SEVERITY_ERROR) > errors;
    probes_finish_ended();
    return finding.rule;
}

// The error that the driver will give, or 0. The numbers are cudadebugger.h's.
static int status_of_exception(uint32_t exception) {
    static const CUresult statuses[] = {
        [4] = CUDA_ERROR_ILLEGAL_INSTRUCTION, [5] = CUDA_ERROR_ILLEGAL_ADDRESS,
        [6] = CUDA_ERROR_MISALIGNED_ADDRESS,  [7] = CUDA_ERROR_INVALID_ADDRESS_SPACE,
        [8] = CUDA_ERROR_INVALID_PC,          [9] = CUDA_ERROR_HARDWARE_STACK_ERROR,
        [10] = CUDA_ERROR_ILLEGAL_ADDRESS,    [ASSERT_EXCEPTION] = CUDA_ERROR_ASSERT,
        [14] = CUDA_ERROR_ILLEGAL_ADDRESS,    [30] = CUDA_ERROR_ILLEGAL_ADDRESS};
    return exception < COUNT_OF(statuses) ? (int)statuses[exception] : 0;
}

static bool is_small(const struct launch *launch) {
    enum { THREADS_DUMPED_IN_A_SECOND = 1 << 15 };
    return launch->kernel && launch_threads(launch) < THREADS_DUMPED_IN_A_SECOND;
}

// A small grid's dump is worth waiting for, as only that knows the block. crash_dir keeps it with the report.
static bool dump_is_slow(const struct dump_progress *progress) {
    enum { FEWEST_FULL_SMS = 6 };
    return progress->full_sms >= FEWEST_FULL_SMS && !*options.crash_dir && !dump_begun() &&
           !pending_all(is_small) &&
           clock_now() - progress->began_at > (progress->fault.magic ? SECOND / 3 : SLOW_DUMP);
}

static void report_early(const struct early_dump *known) {
    static struct fault_site site;
    int status = status_of_exception(known->exception);
    bool has_site = status && early_site_find(known, &site);
    struct fault fault = {status, .site = has_site ? &site : NULL, .dump_is_unfinished = true};
    gather_candidates(false);
    struct launch *node;
    struct launch *launch = identify(fault.site, &node, &fault.other_suspects);
    fault.launch = launch;
    fault.node = node;
    early.is_made = true;
    // The probes go by this. It is set for good once the driver has given the error.
    if (launch) launch->context->fatal_status = status ? status : CUDA_ERROR_LAUNCH_FAILED;
    early.rule = report_with_causes(&fault, launch);
    if (launch) launch->context->fatal_status = 0;
    early.has_place = has_site || (launch && launch->faulting_site);
    launch_release(node);
}

// Once a dump has begun, the error is certain to follow, unless the dump is that of an earlier fault.
static int await_error(void) {
    uint64_t patience = dump_is_overdue ? SLOWEST_START : LONGEST_DUMP;
    for (uint64_t start = clock_now(); any_context_can_fault(); sleep_for(MILLISECOND)) {
        struct dump_progress progress = dump_progress();
        if (!early.is_made && dump_is_slow(&progress)) report_early(&progress.fault);
        // Asking before the dump has begun can cost us the dump.
        bool too_soon = dump_is_coming() && !dump_begun() &&
                        clock_now() < larger(start, progress.latest_at) + SLOWEST_START;
        int status = too_soon ? 0 : mark_faulted_contexts();
        if (status || !(too_soon || dump_begun()) || clock_now() - start > patience) return status;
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

// The early report stands, unless it lacked the fault's kind or its place.
static void complete_early_report(const struct fault *fault) {
    struct finding finding;
    check_fault(fault, &finding);
    if (finding.rule != early.rule || (fault->site && !early.has_place)) {
        finding.device_line = UINT64_MAX; // It is no repeat.
        report(&finding);
    } else if (fault->site && fault->site->knows_block && fault->launch && !fault->launch->faulting_site &&
               early.was_printed) {
        const uint32_t *block = fault->site->block;
        const uint32_t *thread = fault->site->thread;
        output_line("the driver's dump adds: %s faulted in block (%u,%u,%u), at or near thread (%u,%u,%u)",
                    launch_title(fault->launch).text, block[0], block[1], block[2], thread[0], thread[1],
                    thread[2]);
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
    assertion_failed = (has_site ? site.exception == ASSERT_EXCEPTION : dump_lost) ||
                       dump_progress().fault.exception == ASSERT_EXCEPTION;

    struct fault fault = {native_status(status), .site = has_site ? &site : NULL, .noticed_by = call};
    if (!early.is_made) gather_candidates(true);
    struct launch *node;
    struct launch *launch = identify(fault.site, &node, &fault.other_suspects);
    fault.launch = launch;
    fault.node = node;
    if (early.is_made)
        complete_early_report(&fault);
    else
        report_with_causes(&fault, launch);
    launch_release(node);
    release_candidates(&in_oldest_batches);
    release_candidates(&all_pending);
    early.is_made = false;
}

static void finish_dump(void) {
    if (dump_is_coming()) (void)atexit(end_faulted_contexts);
    dump_discard();
    dump_progress_forget();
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
    } else if (dump_is_coming() && !early.is_made) {
        // If all work has finished with no dump, the driver loaded its debugger for some other reason.
        pending_collect();
        if (!pending_any() && !dump_begun()) dump_discard();
    }
    settling = false;
}

void fault_follow_slow_dump(void) {
    if (!dump_is_announced() || settling || early.is_made) return;
    struct dump_progress progress = dump_progress();
    if (dump_is_slow(&progress) && any_context_can_fault()) fault_find(NULL);
}

bool fault_is_reported_early(void) { return early.is_made; }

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
    return assertion_failed && status_is_fatal(status) ? CUDA_ERROR_ASSERT : status;
}
