// The fast path for the launches that a framework repeats. Between two of them it runs so much code that ours
// has left the caches, and each step of the full path costs several times what it does in a loop.
//
// Once the full path has found nothing to check in a launch, the next ones from the same site reuse that
// result. They still get a record, a number and a place in the order, so a fault or a hang names them.
#include "base/lock.h"
#include "common/options.h"
#include "device/shadows.h"
#include "guard/untouched.h"
#include "hooks/families.h"
#include "launch/pending.h"
#include "real/driver.h"
#include "report/summary.h"
#include "state/budget.h"
#include "state/coverage.h"
#include "state/handles.h"
#include "state/library_work.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SITES = 1024, WAYS = 2, FULL_PATH_NANOSECONDS = 4000 };

struct known_site {
    _Alignas(CACHE_LINE) uint64_t key;
    uint32_t generation;
    bool from_nvidia;
    enum queue_kind queue_kind : 8;
    struct kernel *kernel;
    struct context *context;
    const struct stack *stack;
    struct operator_name made_by;
};

static PER_THREAD struct known_site *sites;
static _Atomic uint32_t generation = 1;

// Any other call may change what a handle means, or leave a probe work to do before the next launch.
static bool keeps_sites(const struct call *call) {
    switch (call->request.action) {
    case OTHER:
    case TRANSFER:
    case LAUNCH:
    case LAUNCH_GRAPH:
    case WAIT:
    case RECORD_EVENT:
    case AWAIT_EVENT:
    case TIME_EVENTS:
    case FIND_MODULE:
    case FIND_KERNEL:
    case ASK_ATTRIBUTES: return true;
    case DESTROY: return call->arguments[0].type == VALUE_EVENT;
    default: return false;
    }
}

void fast_launch_note_call(const struct call *call) {
    if (!keeps_sites(call)) generation++;
}

static uint64_t key_of(struct call *call) {
    const struct launch_request *request = &call->request.launch;
    uint64_t key = hash_word(hash_word(0, (uintptr_t)request->function), (uintptr_t)call->stream);
    key = hash_word(hash_word(key, call_return_address(call_outermost(call))), (uintptr_t)python_line());
    for (const CUlaunchAttribute *attribute = request->attributes;
         attribute < request->attributes + request->attribute_count; attribute++)
        key = hash_word(key, (uint64_t)attribute->id << 32 |
                                 (uint32_t)attribute->value.programmaticStreamSerializationAllowed);
    return key;
}

// The site with this key, or else the one that it would replace.
static struct known_site *site_for(uint64_t key) {
    struct known_site *ways = &sites[round_down(key % SITES, WAYS)];
    if (ways[0].key == key) return ways;
    return ways[1].key == key || ways[1].generation < ways[0].generation ? ways + 1 : ways;
}

static bool options_allow(void) {
    return options.sync == SYNC_AUTO && !options.halt_on_error && !options.breaks.at_findings &&
           options.launches.last == UINT64_MAX;
}

static bool needs_nothing(const struct launch *launch) {
    const struct plan *plan = &launch->plan;
    // Only under Python does the innermost frame, with the Python line, say all that the stack does.
    return launch->stack->script && launch_is_selected(launch) && !launch->kernel->breaks &&
           kernel_is_followed(launch->kernel) && !plan->probes && !plan->wait && !plan->may_block &&
           launch->stream != CU_STREAM_PER_THREAD && !launch->cooperative &&
           !launch_attribute(launch, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) &&
           !launch_attribute(launch, CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT);
}

static pthread_key_t sites_key;

static void free_sites(void *table) {
    sites = NULL;
    free(table);
}

static void make_sites_key(void) { pthread_key_create(&sites_key, free_sites); }

static bool make_sites(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_sites_key);
    sites = aligned_alloc(sizeof *sites, SITES * sizeof *sites);
    if (sites) pthread_setspecific(sites_key, memset(sites, 0, SITES * sizeof *sites));
    return sites != NULL;
}

void fast_launch_learn(struct call *call, const struct launch *launch) {
    struct queue_name queue;
    if (!launch->skips_arguments || !options_allow() || !needs_nothing(launch)) return;
    // Until then the full path gives such launches markers, and so is a close check.
    if (!budget_option_is_spent()) {
        budget_charge(FULL_PATH_NANOSECONDS);
        return;
    }
    if (!order_name_queue(call, &queue) || (!sites && !make_sites())) return;
    uint64_t key = key_of(call);
    struct known_site *site = site_for(key);
    struct operator_name made_by = launch->made_by;
    // Several operators may launch the kernel from one line.
    if (site->key == key && site->made_by.name != made_by.name) made_by.name = NULL;
    *site = (struct known_site){key,           generation,     launch->from_nvidia,
                                queue.kind,    launch->kernel, launch->context,
                                launch->stack, made_by};
}

static bool is_in_context(CUstream stream, const struct context *context) {
    CUcontext current = NULL;
    return stream != CU_STREAM_LEGACY ||
           (driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context->handle);
}

bool fast_launch_before(struct call *call) {
    if (!sites) return false;
    uint64_t key = key_of(call);
    const struct known_site *site = site_for(key);
    struct call *outermost = call_outermost(call);
    if (site->key != key || site->generation != generation || call->request.launch.cooperative ||
        outermost->launch || outermost->reported || site->context->fatal_status || process_state.inherited ||
        process_state.lost_track || verdict_is_paused() || streams_any_capturing() ||
        operator_current().name || library_work_is_waiting() ||
        !pending_has_room(site->context, call->stream) || !is_in_context(call->stream, site->context))
        return false;
    struct launch *launch = launch_of_kernel(site->kernel, &call->request.launch, false);
    if (!launch) return false;
    launch->repeated = true;
    launch->from_nvidia = site->from_nvidia;
    launch->made_by = site->made_by;
    launch->stream = call->stream;
    launch->context = site->context;
    launch->stack = site->stack;
    launch->number = summary_count(TALLY_LAUNCHES);
    launch->grids = grids_count_launch();
    shadows_give_up();
    outermost->launch = launch;
    call->recorded = true;
    call->known_site = site;
    return true;
}

void fast_launch_after(struct call *call) {
    struct launch *launch = call_outermost(call)->launch;
    if (options.instrument != INSTRUMENT_OFF) coverage_count(NULL, UNCHECKED_LIBRARY);
    if (order_is_followed()) {
        HOLD(LOCK_ORDER);
        launch->stamp = order_enqueue((struct queue_name){(uintptr_t)launch->stream, launch->context->device,
                                                          call->known_site->queue_kind});
    }
    pending_add(launch);
    quiet_period_end();
}
