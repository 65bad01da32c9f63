// Sets traps for the host on a kernel's pinned and managed arguments and variables, until the program waits
// for it. It needs no wait of ours, so the run goes as it would have. Snapshots of each output, taken in the
// stream on both sides of the kernel, prove which bytes it changed even without its PTX.
#include "probes/page_traps.h"

#include "guard/trappable.h"
#include "guard/traps.h"
#include "probes/probe.h"
#include "state/reach.h"

#include <stdatomic.h>
#include <stdlib.h>

// Of a larger argument, only the start and the end are watched.
#define WATCHED_AT_START (4 * MIB)
#define WATCHED_AT_END (MIB / 4)
#define MOST_SNAPSHOT_BYTES (32 * MIB)
enum { MOST_WATCHES = 16, SNAPSHOT_ALIGNMENT = 16, SNAPSHOT_BYTES_PER_NANOSECOND = 2 };

static atomic_size_t snapshot_bytes; // Of the launches in flight.

struct watches {
    size_t count, snapshot_bytes;
    struct watch {
        uint64_t trap;
        struct range bytes; // Empty unless it has a snapshot.
    } each[MOST_WATCHES];
};

static struct kernel_facts facts_of(const struct launch *launch) { return launch->kernel->facts; }

static bool is_input(const struct launch *launch, const struct reference *reference) {
    return reference->read_only || (facts_of(launch).known && reference->parameter < 64 &&
                                    (launch->kernel->inputs >> reference->parameter & 1));
}

// That a kernel reads some bytes, only its footprint can prove.
static bool is_worth_watching(const struct launch *launch, const struct reference *reference) {
    return memory_is_host_visible(reference->kind) && !reference->freed &&
           (!reference->read_only || facts_of(launch).known) && memory_can_be_trapped(reference->kind);
}

static enum probe_steps plan(struct launch *launch, void **state) {
    bool any = false;
    const struct reference *reference;
    for (size_t i = 0; launch->kernel && !any && (reference = launch_known_reference(launch, i)); i++)
        any = is_worth_watching(launch, reference);
    if (!any || launch->paused || launch_talks_to_host(launch) || !order_is_followed() ||
        !launch_is_selected(launch) || launch->plan.follow == FOLLOW_NEVER ||
        !budget_grants_launch(&page_traps_probe, launch))
        return PROBE_SKIPS;
    uint64_t start = clock_now();
    if (faults_can_be_caught() && innocent_touches_are_safe()) *state = calloc(1, sizeof(struct watches));
    budget_charge(clock_now() - start);
    return *state ? PROBE_RUNS : PROBE_SKIPS;
}

// Pinning memory for a snapshot may wait for running kernels, and one of those may be waiting for the host.
static bool can_take_snapshot(const struct launch *launch, struct range bytes) {
    const struct plan *plan = &launch->plan;
    return plan->may_precede && plan->follow == FOLLOW_AT_ONCE && !plan->behind_blocker &&
           snapshot_bytes + bytes.size <= MOST_SNAPSHOT_BYTES;
}

static struct device_job *snapshot(const struct launch *launch, struct range bytes) {
    return device_job_start(launch->context, launch->stream, TASK_COPY,
                            &(struct pattern_range){bytes.start, (uint32_t)bytes.size}, 1);
}

static void watch(struct launch *launch, struct reference *reference, struct range bytes,
                  struct watches *watches) {
    if (!bytes.size || watches->count == MOST_WATCHES) return;
    struct access access = access_through(launch, reference);
    access.writes = !is_input(launch, reference);
    access.stamp.tick = NOT_YET_ORDERED;
    access.bytes = bytes;
    uintptr_t first_page = round_down(bytes.start, HOST_PAGE);
    struct range pages = {first_page, round_up(range_end(bytes), HOST_PAGE) - first_page};
    struct watch *added = &watches->each[watches->count];
    added->trap = traps_set(pages, &access, &(struct clock){0});
    if (!added->trap) return;
    watches->count++;
    if (!access.writes || !can_take_snapshot(launch, bytes)) return;
    added->bytes = bytes;
    watches->snapshot_bytes += bytes.size;
    snapshot_bytes += bytes.size;
    traps_add_snapshot(added->trap, snapshot(launch, bytes), false);
}

static void before(struct launch *launch, void **state) {
    struct watches *watches = *state;
    uint64_t began = clock_now();
    struct reference *reference;
    for (size_t i = 0; (reference = launch_known_reference(launch, i)); i++) {
        if (!is_worth_watching(launch, reference)) continue;
        uintptr_t start = round_down(reference->address, SNAPSHOT_ALIGNMENT);
        uintptr_t end = range_end(reference->block);
        uintptr_t gap = smaller(start + WATCHED_AT_START, end);
        uintptr_t gap_end = larger(gap, round_down(end - WATCHED_AT_END, SNAPSHOT_ALIGNMENT));
        watch(launch, reference, (struct range){start, gap - start}, watches);
        watch(launch, reference, (struct range){gap_end, end - gap_end}, watches);
    }
    budget_charge(2 * (clock_now() - began) + watches->snapshot_bytes / SNAPSHOT_BYTES_PER_NANOSECOND);
}

static struct device_job *after(struct launch *launch, void **state) {
    const struct watches *watches = *state;
    struct device_job *last = NULL;
    for (const struct watch *each = watches->each; each < watches->each + watches->count; each++) {
        struct device_job *job = each->bytes.size ? snapshot(launch, each->bytes) : NULL;
        if (!job) continue;
        device_job_release(last);
        last = device_job_hold(job);
        traps_add_snapshot(each->trap, job, true);
    }
    return last;
}

static void finish(struct launch *launch, void *state, bool ran) {
    struct watches *watches = state;
    traps_finish_launch(launch, ran);
    snapshot_bytes -= watches->snapshot_bytes;
    free(watches);
}

const struct probe page_traps_probe = {plan, before, after, finish};

// Only an instrumented launch's variables and loaded pointers are known.
static bool may_reach_more(const struct launch *launch) {
    if (launch->plan.function) return launch->other_memory && launch->other_memory->loads_pointers;
    return launch_follows_pointers(launch) || variables_can_be_trapped();
}

bool page_traps_cover(const struct launch *launch) {
    const struct reference *reference;
    for (size_t i = 0; (reference = launch_known_reference(launch, i)); i++)
        if (memory_is_host_visible(reference->kind) && !traps_watch(&reference->footprint)) return false;
    return !may_reach_more(launch);
}
