#include "hooks/operator_values.h"

#include "device/resources.h"
#include "launch/pending.h"
#include "probes/values.h"
#include "report/summary.h"

struct scan_outcome {
    bool is_complete;
    struct operator_result first[NOT_FINITE_KINDS]; // The first tensor that holds each, or else all zeros.
};

// Of a tensor with gaps, `or_block` scans the whole block, and otherwise nothing.
static bool find_target(const struct tensor_view *view, const struct context *context, bool or_block,
                        struct scan_target *target) {
    struct allocation block;
    if (!view->format || (view->pitch && !or_block) || !allocations_find(view->bytes.start, &block) ||
        !scan_can_read(&block, context) || range_end(view->bytes) > range_end(block.range))
        return false;
    struct range bytes = view->pitch ? block.range : view->bytes;
    *target = (struct scan_target){bytes.start, bytes.size, (uint8_t)view->format};
    return true;
}

static void scan_some(const struct launch *launch, const struct scan_target *targets, size_t count,
                      struct scan_outcome *outcome) {
    struct device_job *job = scan_start(launch->context, launch->stream, targets, count);
    outcome->is_complete = device_job_await(job, LONGEST_WAIT);
    for (size_t i = 0; outcome->is_complete && i < count; i++) {
        struct scan_result result = scan_result_of(job, i);
        for (enum not_finite kind = 0; kind < NOT_FINITE_KINDS; kind++)
            if (!outcome->first[kind].target.size && count_not_finite(&result, kind))
                outcome->first[kind] = (struct operator_result){targets[i], result};
    }
    device_job_release(job);
}

static struct scan_outcome scan(const struct launch *launch, struct tensor_views views, bool are_inputs) {
    struct scan_outcome outcome = {true};
    struct scan_target targets[MOST_SCANNED];
    size_t count = 0;
    for (size_t i = 0; i < views.count && outcome.is_complete; i++) {
        count += find_target(&views.each[i], launch->context, are_inputs, &targets[count]);
        if (count < MOST_SCANNED && (!count || i + 1 < views.count)) continue;
        scan_some(launch, targets, count, &outcome);
        count = 0;
    }
    return outcome;
}

static void scan_inputs(struct operator_values *values, struct tensor_views inputs) {
    struct scan_outcome outcome = scan(values->launch, inputs, true);
    values->has_scanned_inputs = true;
    values->is_unjudged |= !outcome.is_complete;
    for (enum not_finite kind = 0; kind < NOT_FINITE_KINDS; kind++)
        values->is_given[kind] |= outcome.first[kind].target.size != 0;
}

void operator_values_before(struct operator_values *values, struct launch *launch,
                            struct tensor_views overwritten) {
    bool is_first = !values->launch;
    launch_release(values->launch);
    values->launch = launch_hold(launch);
    values->is_unjudged |= pending_any_may_block() || launch_is_collective(launch);
    for (enum not_finite kind = 0; kind < NOT_FINITE_KINDS; kind++)
        values->is_given[kind] |= launch_is_given_not_finite(launch, kind, true);
    if (is_first && overwritten.count && !values->is_unjudged) scan_inputs(values, overwritten);
}

// Most results are finite, and then the inputs need no scan.
static void judge(struct operator_values *values, struct tensor_views inputs, struct tensor_views results) {
    struct scan_outcome outcome = scan(values->launch, results, false);
    for (enum not_finite kind = 0; kind < NOT_FINITE_KINDS; kind++) {
        if (!outcome.first[kind].target.size || !values_are_news(kind)) continue;
        if (!values->has_scanned_inputs) scan_inputs(values, inputs);
        if (values->is_given[kind] || values->is_unjudged) continue;
        struct finding finding;
        explain_operator_values(values->launch, &outcome.first[kind], kind, &finding);
        values_report(kind, &finding);
    }
}

void operator_values_judge(struct operator_values *values, struct tensor_views inputs,
                           struct tensor_views results) {
    if (values->is_unjudged)
        summary_caveat("not checked: the values of operators that could not be waited for");
    else if (inputs.count && !values->launch->context->fatal_status)
        judge(values, inputs, results);
    launch_release(values->launch);
}
