// Memory that is read although nothing has written it. Padding, scratch space and unused tails are
// never written either, so only a block that is untouched from end to end is accused.
#include "base/host_memory.h"
#include "check/explain.h"
#include "common/options.h"
#include "guard/fill.h"
#include "real/objects.h"
#include "report/summary.h"
#include "state/budget.h"

#include <math.h>

static bool is_sampled(struct call *call) {
    return options.sync != SYNC_OFF &&
           budget_grants((struct sample_key){is_sampled, .site = call_stack(call)});
}

static bool is_untouched(const struct allocation *allocation) {
    const struct contents *contents = &allocation->contents;
    // After an error, empty results are a consequence.
    return contents->filled && !contents->uploaded && !contents->written_otherwise &&
           !contents->missed_launch && !allocation->freed_at && !findings_counted(SEVERITY_ERROR);
}

// A zero may be a count, a first step or a weight, with which the kernel leaves an input alone.
static bool has_zero_argument(const struct launch *launch) {
    for (size_t i = 0; i < launch->kernel->parameter_count; i++)
        if (launch->kernel->parameters[i].type.class == PARAMETER_REAL && launch_argument(launch, i) == 0)
            return true;
    return launch_has_integer(launch, 0);
}

static bool may_write_it_first(const struct launch *launch, const struct reference *input) {
    for (size_t i = 0; i < launch->reference_count; i++)
        if (launch->references[i].allocation == input->allocation && !launch->references[i].read_only)
            return true;
    return launch->from_nvidia || launch->kernel->from_thrust;
}

void check_input_written(struct call *call, const struct launch *launch, const struct reference *reference) {
    struct allocation allocation;
    if (!reference->read_only || !reference->partly_filled || !launch->number ||
        !launch_is_selected(launch) || !allocations_find(reference->address, &allocation) ||
        !is_untouched(&allocation) || allocation.context != launch->context || has_zero_argument(launch) ||
        may_write_it_first(launch, reference) || !is_sampled(call) ||
        !fill_is_intact(&allocation, launch->stream))
        return;
    struct finding finding;
    finding_start(&finding, RULE_NEVER_WRITTEN, call_stack(call),
                  "%s takes #%lu as an input (argument %u), but nothing has written any of its %zu B",
                  launch_title(launch).text, allocation.number, reference->parameter + 1,
                  allocation.range.size);
    name_kernel(&finding, launch);
    finding_quote(&finding, call_stack(call));
    finding_help(&finding,
                 "copy the data in first, or clear the block with cudaMemset; fresh memory is not zeroed");
    note_allocation(&finding, &allocation);
    call_add_finding(call, &finding);
}

struct glimpse {
    size_t count, filled, nans;
};

static void glimpse_at(struct glimpse *glimpse, uintptr_t address, size_t bytes, enum element_format format) {
    union {
        uint32_t words[16];
        float floats[16];
        double doubles[8];
    } seen;
    size_t count = smaller(bytes, sizeof seen) / sizeof(uint32_t);
    if (!host_read(&seen, address, count * sizeof(uint32_t))) return;
    for (size_t i = 0; i < count; i++) {
        glimpse->count++;
        glimpse->filled += seen.words[i] == FILL_PATTERN;
        glimpse->nans += (format == FORMAT_FLOAT && isnan(seen.floats[i])) ||
                         (format == FORMAT_DOUBLE && i % 2 && isnan(seen.doubles[i / 2]));
    }
}

static void note_if_written(const struct allocation *allocation, void *any) {
    *(bool *)any |= allocation->contents.uploaded || allocation->contents.written_otherwise;
}

// A program that writes nothing at all is only measuring its copies.
static bool has_written_anything(void) {
    bool any = summary_counted(TALLY_LAUNCHES) > 0;
    if (!any) allocations_visit_live(note_if_written, &any);
    return any;
}

void check_download(struct call *call, const struct transfer *transfer) {
    struct allocation allocation;
    if (transfer->to.space != SPACE_HOST && transfer->to.space != SPACE_ANY) return;
    if (!operand_is_address(&transfer->from) || !allocations_find(transfer->from.address, &allocation) ||
        !allocation.contents.filled || allocation.contents.uploaded >= allocation.range.size ||
        findings_counted(SEVERITY_ERROR) || call_is_from_nvidia(call))
        return;
    struct glimpse glimpse = {0};
    size_t last = round_down(transfer->width - smaller(transfer->width, 64), sizeof(double));
    glimpse_at(&glimpse, transfer->to.address, transfer->width, allocation.contents.format);
    glimpse_at(&glimpse, transfer->to.address + last, transfer->width - last, allocation.contents.format);

    if (glimpse.count && glimpse.filled == glimpse.count && is_untouched(&allocation) && is_sampled(call) &&
        has_written_anything() && fill_is_intact(&allocation, call->stream)) {
        struct finding finding;
        start_about_call(&finding, RULE_NEVER_WRITTEN, call,
                         "copies back %zu B of #%lu, but nothing has written any of it", transfer->width,
                         allocation.number);
        finding_help(&finding, "was this the block that the kernel was given? If a library call should have "
                               "filled it, check that call's status");
        note_allocation(&finding, &allocation);
        call_add_finding(call, &finding);
    } else if (glimpse.filled || (glimpse.nans && allocation.contents.first_written_by_kernel)) {
        summary_caveat("fresh memory was filled with NaN, and some results held that or NaN, which may have "
                       "changed what the program "
                       "printed; `cudaguard hunt` finds out");
    }
}
