// Scans a launch's buffers before and after it, for values=1 and for recordings.
#include "probes/values.h"

#include "common/options.h"
#include "common/unchecked.h"
#include "probes/probe.h"
#include "probes/recording.h"
#include "report/summary.h"
#include "report/verdict.h"
#include "state/handles.h"

#include <stdatomic.h>
#include <stdlib.h>

struct scans {
    struct device_job *before, *after;
    size_t count;
    const struct reference *references[MOST_SCANNED];
    struct scan_target targets[MOST_SCANNED];
};

static struct scan_target target_for(const struct launch *launch, const struct reference *reference,
                                     const struct allocation *allocation) {
    struct parameter_type type = reference_type(launch, reference);
    enum element_format guess = allocation->contents.format;
    if (!allocation->contents.element_size && launch->kernel) guess = launch->kernel->hinted_format;
    bool known = type.element_size != 0;
    return (struct scan_target){reference->block.start, reference->block.size,
                                (uint8_t)(known ? type.format : guess), !known,
                                !known || type.element_size == sizeof(void *)};
}

static enum probe_steps plan(struct launch *launch, void **state) {
    // An operator's values are judged as a whole.
    if (values_are_read() && launch_is_selected(launch) && (*options.record || !launch->made_by.name))
        *state = calloc(1, sizeof(struct scans));
    return *state ? PROBE_RUNS : PROBE_SKIPS;
}

static void before(struct launch *launch, void **state) {
    struct scans *scans = *state;
    for (const struct reference *reference = launch->references;
         reference < launch->references + launch->reference_count; reference++) {
        struct allocation allocation;
        bool seen = false;
        for (size_t i = 0; i < scans->count; i++)
            seen |= scans->references[i]->allocation == reference->allocation;

        if (seen || scans->count == MOST_SCANNED || !allocations_find(reference->block.start, &allocation) ||
            !scan_can_read(&allocation, launch->context) || allocation.number != reference->allocation)
            continue;
        scans->references[scans->count] = reference;
        scans->targets[scans->count++] = target_for(launch, reference, &allocation);
    }
    // Memory that a running kernel is changing has no one value to compare.
    if (launch->plan.wait)
        scans->before = scan_start(launch->context, launch->stream, scans->targets, scans->count);
}

static struct device_job *after(struct launch *launch, void **state) {
    struct scans *scans = *state;
    if (scans->before)
        scans->after = scan_start(launch->context, launch->stream, scans->targets, scans->count);
    return device_job_hold(scans->after);
}

static atomic_bool reported[NOT_FINITE_KINDS];

bool values_are_news(enum not_finite kind) { return !reported[NOT_FINITE_NAN] && !reported[kind]; }

void values_report(enum not_finite kind, struct finding *finding) {
    reported[kind] = true;
    report(finding);
}

static void report_first_not_finite(const struct launch *launch, const struct scanned_buffer *buffers,
                                    size_t count) {
    struct finding finding;
    for (enum not_finite kind = 0; kind < NOT_FINITE_KINDS; kind++)
        if (values_are_news(kind) && check_values(launch, buffers, count, kind, &finding))
            values_report(kind, &finding);
}

static void read_scans(const struct launch *launch, const struct scans *scans) {
    struct scanned_buffer buffers[MOST_SCANNED];
    size_t count = device_job_done(scans->after) ? scans->count : 0;
    for (size_t i = 0; i < count; i++)
        buffers[i] =
            (struct scanned_buffer){scans->references[i], scans->targets[i], scan_result_of(scans->before, i),
                                    scan_result_of(scans->after, i)};
    if (count < scans->count)
        summary_caveat(VALUES_CAVEAT " that could not be waited for, or ran beside one");
    if (options.values && !launch->made_by.name) report_first_not_finite(launch, buffers, count);
    // A launch in another stream could be the one that made the changes.
    bool ran_alone = launch->number == summary_counted(TALLY_LAUNCHES) || !handles_counted().streams;
    if (*options.record) record_launch(launch, buffers, ran_alone ? count : 0);
}

static void finish(struct launch *launch, void *state, bool ran) {
    struct scans *scans = state;
    if (ran) read_scans(launch, scans);
    device_job_release(scans->before);
    device_job_release(scans->after);
    free(scans);
}

const struct probe values_probe = {plan, before, after, finish};
