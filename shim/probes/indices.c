#include "probes/indices.h"

#include "base/arena.h"
#include "device/exchange.h"
#include "probes/probe.h"
#include "real/pytorch.h"

#include <stdlib.h>

#define MOST_COPIED (256 * KIB)

struct copied_indices {
    struct index_check check;
    struct device_job *job;
};

static struct range copied_range(const struct index_check *check) {
    uintptr_t start = round_down(check->indices.start, sizeof(uint64_t));
    return (struct range){
        start, smaller(round_up(range_end(check->indices), sizeof(uint64_t)) - start, MOST_COPIED)};
}

static enum probe_steps plan(struct launch *launch, void **state) {
    if (!launch->index_check || !launch->plan.may_precede || !budget_grants_launch(&indices_probe, launch))
        return PROBE_SKIPS;
    *state = launch->copied_indices = calloc(1, sizeof(struct copied_indices));
    return *state ? PROBE_BEFORE_ONLY : PROBE_SKIPS;
}

static void before(struct launch *launch, void **state) {
    struct copied_indices *copied = *state;
    copied->check = *launch->index_check;
    struct range from = copied_range(&copied->check);
    struct job_addresses addresses;
    struct device_job *job = device_job_new(launch->context, 1, from.size, &addresses);
    copied->job = device_job_launch(
        job, launch->stream, OWN_EXCHANGE, (struct job_shape){1, 1, EXCHANGE_THREADS, 0},
        &(struct exchange_job){addresses.completions, from.start, addresses.result, from.size});
}

static const char *describe_bad_index(const struct index_check *check, const char *copy) {
    struct range copied = copied_range(check);
    size_t skipped = check->indices.start - copied.start;
    for (size_t i = 0; i < smaller(check->indices.size, copied.size - skipped) / check->index_size; i++) {
        const char *at = copy + skipped + i * check->index_size;
        int64_t index = check->index_size == sizeof(int32_t) ? *(const int32_t *)at : *(const int64_t *)at;
        if ((index >= check->lowest && index < check->limit) ||
            (check->has_ignored && index == check->ignored))
            continue;
        TEXT(words, 200);
        text_add(&words, "element %zu of the indices is %ld, and must be at least %ld and less than %ld", i,
                 index, check->lowest, check->limit);
        return arena_keep(words.data);
    }
    return NULL;
}

void indices_explain_fault(struct launch *launch) {
    const struct copied_indices *copied = launch->copied_indices;
    if (copied && device_job_done(copied->job))
        launch->faulting_access = describe_bad_index(&copied->check, device_job_result(copied->job));
}

static void finish(struct launch *launch, void *state, bool ran) {
    (void)ran;
    struct copied_indices *copied = state;
    launch->copied_indices = NULL;
    device_job_release(copied->job);
    free(copied);
}

const struct probe indices_probe = {plan, before, NULL, finish};
