// Hashes small windows of a kernel's outputs before and after it, to prove what it changed.
// The rules for races between streams use that. It needs no wait, and no PTX.
#include "probes/probe.h"
#include "state/handles.h"

#include <stdlib.h>

enum { MOST_OUTPUTS = 4 };

struct hashes {
    size_t count;
    struct output {
        struct reference *reference;
        struct device_job *before, *after;
    } outputs[MOST_OUTPUTS];
};

// The host could be the one that changes host-visible memory, and a mapping need not be readable.
static bool is_output(const struct launch *launch, const struct reference *reference) {
    struct allocation allocation;
    return reference->certain && !reference->read_only && !reference->freed &&
           (reference->kind == MEMORY_DEVICE || reference->kind == MEMORY_POOL) &&
           !reference_type(launch, reference).points_to_volatile &&
           // The kernel may be unable to reach another device's block, and have no need to.
           allocations_find(reference->address, &allocation) && allocation.context == launch->context;
}

// With one stream there can be no race yet, but the program may be about to make a second.
static bool is_worth_hashing(const struct launch *launch) {
    bool any = false;
    if (launch->repeated && !handles_counted().streams && launch->stream != CU_STREAM_PER_THREAD)
        return false;
    for (size_t i = 0; i < launch->reference_count && !any; i++)
        any = is_output(launch, &launch->references[i]);
    return any;
}

static enum probe_steps plan(struct launch *launch, void **state) {
    if (!launch->kernel || !launch->plan.may_precede || launch->plan.follow != FOLLOW_AT_ONCE ||
        !order_is_followed() || !launch_is_selected(launch) || !is_worth_hashing(launch) ||
        !budget_grants_launch(&changed_bytes_probe, launch))
        return PROBE_SKIPS;
    *state = calloc(1, sizeof(struct hashes));
    launch->plan.learns_footprint |= *state != NULL;
    return *state ? PROBE_RUNS : PROBE_SKIPS;
}

static struct device_job *hash_windows(const struct launch *launch, const struct reference *reference) {
    struct pattern_range ranges[CHANGE_WINDOWS];
    size_t count = window_ranges(reference->block, 0, ranges);
    return device_job_start(launch->context, launch->stream, TASK_HASH, ranges, count);
}

static void before(struct launch *launch, void **state) {
    struct hashes *hashes = *state;
    for (size_t i = 0; i < launch->reference_count && hashes->count < MOST_OUTPUTS; i++) {
        struct reference *reference = &launch->references[i];
        if (is_output(launch, reference))
            hashes->outputs[hashes->count++] = (struct output){reference, hash_windows(launch, reference)};
    }
}

static struct device_job *after(struct launch *launch, void **state) {
    struct hashes *hashes = *state;
    struct device_job *last = NULL;
    for (struct output *output = hashes->outputs; output < hashes->outputs + hashes->count; output++)
        if (output->before) last = output->after = hash_windows(launch, output->reference);
    return device_job_hold(last);
}

static uint32_t changed_windows(const struct output *output) {
    struct range windows[CHANGE_WINDOWS];
    uint32_t changed = 0;
    for (size_t i = change_windows(output->reference->block, windows); i-- > 0;)
        changed |= (uint32_t)(device_job_completion(output->before, i).changed !=
                              device_job_completion(output->after, i).changed)
                   << i;
    return changed;
}

static void finish(struct launch *launch, void *state, bool ran) {
    (void)launch;
    struct hashes *hashes = state;
    for (struct output *output = hashes->outputs; output < hashes->outputs + hashes->count; output++) {
        if (ran && device_job_done(output->after))
            output->reference->footprint.changed_windows = changed_windows(output);
        device_job_release(output->before);
        device_job_release(output->after);
    }
    free(hashes);
}

const struct probe changed_bytes_probe = {plan, before, after, finish};
