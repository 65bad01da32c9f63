// Looks at a kernel's outputs before and after it runs, to learn what it really changed.
// That takes extra kernels, so it is done for a sample of the launches from each line.

#include "common/options.h"
#include "device/errand.h"
#include "guard/inspection.h"
#include "hooks/families.h"
#include "report/summary.h"

static bool is_output(const struct launch *launch, const struct reference *reference) {
    return reference_is_plain(launch, reference) && !reference->read_only &&
           reference->kind != MEMORY_PINNED && reference->kind != MEMORY_REGISTERED &&
           reference->kind != MEMORY_MAPPED;
}

static struct errand *hash_windows(const struct launch *launch, struct range block) {
    struct band bands[CHANGE_WINDOWS];
    size_t count = window_bands(block, 0, bands);
    return errand_start(launch->context, launch->stream, BANDS_HASH, bands, count);
}

void observe_before(struct observation *observation, struct call *call, const struct launch *launch) {
    observation->count = 0;
    bool any_output = false;

    for (const struct reference *reference = launch->references;
         reference < launch->references + launch->reference_count; reference++)
        any_output |= is_output(launch, reference);
    if (!any_output || !options.sync || !order_is_followed() || !launch_is_selected(launch)) return;
    if (!stack_is_sampled(call_stack(call))) return;
    wait_catch_up(call, NULL);
    if (inspections_abandoned()) return;

    observation->launches = summary_counted(TALLY_LAUNCHES);
    for (size_t i = 0; i < launch->reference_count && observation->count < COUNT_OF(observation->outputs);
         i++) {
        const struct reference *reference = &launch->references[i];
        struct allocation allocation;
        // The kernel may be unable to reach another device's block, and have no need to.
        if (!is_output(launch, reference) || !allocations_find(reference->address, &allocation) ||
            allocation.context != launch->context)
            continue;
        struct observed *output = &observation->outputs[observation->count++];
        *output = (struct observed){.reference = reference};
        output->before = hash_windows(launch, reference->block);
        if (reference->kind != MEMORY_MANAGED || !options.host_races) continue;
        output->watched = (struct range){
            reference->address, smaller(range_end(reference->block) - reference->address, SNAPSHOT_BYTES)};
        output->snapshot =
            errand_start(launch->context, launch->stream, BANDS_COPY,
                         &(struct band){output->watched.start, (uint32_t)output->watched.size, 0}, 1);
    }
}

void observe_after(struct observation *observation, const struct launch *launch) {
    for (struct observed *output = observation->outputs; output < observation->outputs + observation->count;
         output++)
        if (output->before) output->after = hash_windows(launch, output->reference->block);
}

static bool is_done(const struct errand *errand) { return errand && errand_done(errand); }

// Any other launch in the meantime could be the one that made the changes.
bool launch_ran_alone(uint64_t launches) {
    return launches == summary_counted(TALLY_LAUNCHES) && !inspections_outstanding();
}

uint32_t observed_changes(const struct observation *observation, const struct reference *reference) {
    struct range windows[CHANGE_WINDOWS];
    uint32_t changed = 0;
    for (const struct observed *output = observation->outputs;
         output < observation->outputs + observation->count; output++) {
        if (output->reference != reference || !is_done(output->before) || !is_done(output->after) ||
            !launch_ran_alone(observation->launches))
            continue;
        for (size_t i = change_windows(reference->block, windows); i-- > 0;)
            changed |= (uint32_t)(errand_receipt(output->before, i).changed !=
                                  errand_receipt(output->after, i).changed)
                       << i;
    }
    return changed;
}

const unsigned char *observed_snapshot(const struct observation *observation, uintptr_t address,
                                       struct range *watched) {
    for (const struct observed *output = observation->outputs;
         output < observation->outputs + observation->count; output++) {
        if (output->reference->address != address || !is_done(output->snapshot) ||
            !launch_ran_alone(observation->launches))
            continue;
        *watched = output->watched;
        return errand_snapshot(output->snapshot);
    }
    return NULL;
}

void observe_finish(struct observation *observation) {
    for (struct observed *output = observation->outputs; output < observation->outputs + observation->count;
         output++) {
        errand_release(output->before);
        errand_release(output->after);
        errand_release(output->snapshot);
    }
    observation->count = 0;
}
