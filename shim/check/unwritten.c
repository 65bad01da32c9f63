// Downloads of memory that nothing has written. Padding, scratch space and unused tails are never written
// either, so only a block that is untouched from end to end is accused. Reads inside a kernel are found by
// instrumenting it: a pointer argument is no proof of one.
#include "base/host_memory.h"
#include "check/explain.h"
#include "real/objects.h"
#include "report/summary.h"

#include <math.h>

// No call shows a write, and no kernel that could have found the block by itself has run.
static bool is_untouched(const struct allocation *allocation) {
    const struct contents *contents = &allocation->contents;
    return (allocation->kind == MEMORY_DEVICE || allocation->kind == MEMORY_POOL) && !allocation->freed_at &&
           !contents->uploaded && !contents->written_otherwise && !contents->missed_launch &&
           !allocation_may_be_written_unseen(allocation);
}

// Counts of the downloaded words that were looked at.
struct word_counts {
    size_t all, zeros, fills, nans;
};

static void count_words(struct word_counts *counts, uintptr_t address, size_t bytes,
                        enum element_format format) {
    union {
        uint32_t words[16];
        float floats[16];
        double doubles[8];
    } seen;
    size_t count = smaller(bytes, sizeof seen) / sizeof(uint32_t);
    if (!host_read(&seen, address, count * sizeof(uint32_t))) return;
    for (size_t i = 0; i < count; i++) {
        counts->all++;
        counts->zeros += seen.words[i] == 0;
        counts->fills += seen.words[i] == FILL_PATTERN;
        counts->nans += (format == FORMAT_FLOAT && isnan(seen.floats[i])) ||
                        (format == FORMAT_DOUBLE && i % 2 && isnan(seen.doubles[i / 2]));
    }
}

static struct word_counts count_at_both_ends(const struct transfer *transfer, enum element_format format) {
    struct word_counts counts = {0};
    size_t last = round_down(transfer->width - smaller(transfer->width, 64), sizeof(double));
    count_words(&counts, transfer->to.address, transfer->width, format);
    count_words(&counts, transfer->to.address + last, transfer->width - last, format);
    return counts;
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

void check_download(struct call *call, const struct transfer *transfer, const struct allocation *source) {
    const struct contents *contents = &source->contents;
    bool untouched = is_untouched(source);
    // After an error, empty results are a consequence.
    if ((!untouched && (!contents->filled || contents->uploaded >= source->range.size)) ||
        findings_counted(SEVERITY_ERROR) || call_is_from_nvidia(call) || framework_calling(call))
        return;
    // A disguised pointer, or another device, could still have written it. So the bytes must look fresh too.
    struct word_counts counts = count_at_both_ends(transfer, contents->format);
    bool looks_fresh = counts.all && (contents->filled ? counts.fills : counts.zeros) == counts.all;
    if (untouched && looks_fresh && has_written_anything()) {
        struct finding finding;
        start_about_call(&finding, RULE_NEVER_WRITTEN, call,
                         "copies back %zu B of #%lu, but nothing has written any of it", transfer->width,
                         source->number);
        finding_help(&finding, "was this the block that the kernel was given? If a library call should have "
                               "filled it, check that call's status");
        note_allocation(&finding, source);
        call_add_finding(call, &finding);
    } else if (contents->filled && (counts.fills || (counts.nans && contents->first_written_by_kernel))) {
        summary_caveat("fresh memory was filled with NaN, and some results held that or NaN, which may have "
                       "changed what the program printed; `cudaguard hunt` finds out");
    }
}
