#include "state/coverage.h"

#include "base/arena.h"
#include "base/lock.h"
#include "common/options.h"
#include "report/summary.h"

#include <stdatomic.h>

enum { MOST_NAMED = 3, MOST_REFUSALS = 4 };

static const char *const explanations[UNCHECKED_REASON_COUNT] = {
    [UNCHECKED_NO_PTX] = "there is no PTX for this GPU; build with -lineinfo",
    [UNCHECKED_DAMAGED] = "the device code is damaged, or over 512 MiB",
    [UNCHECKED_NO_COMPILER] = "the driver's PTX compiler could not be run",
    [UNCHECKED_LIBRARY] = "the code is NVIDIA's or a framework's own",
    [UNCHECKED_IMAGE_UNSEEN] = "the code was loaded by a private way, as CUDA 11's runtime does",
    [UNCHECKED_NO_WORKER] = "the cudaguard program is not beside the library, or ended early",
    [UNCHECKED_DOES_NOT_FIT] = "the checks need more registers or memory than the launch leaves",
    [UNCHECKED_NO_MEMORY] = "memory ran out",
    [UNCHECKED_BUSY] = "other work was in flight, which loading the checks would have held up",
    [UNCHECKED_COMPILING] = "compiling the checks takes too long",
    [UNCHECKED_BUDGET] = "the budget was spent",
    [UNCHECKED_GRAPH] =
        "the graph had a copy or a set changed, or holds more than kernels, copies, sets and host functions",
    [UNCHECKED_FILTERED] = "the filters or a pause left them out",
    [UNCHECKED_DEBUGGER] = "a debugger is attached",
    [UNCHECKED_FAILED] = "the launch failed",
};

// For a run without that option.
static const char *const advice[UNCHECKED_REASON_COUNT] = {
    [UNCHECKED_BUSY] = "instrument=all waits for it",
    [UNCHECKED_COMPILING] = "one run with instrument=all puts them in the cache",
    [UNCHECKED_BUDGET] = "instrument=all checks every launch",
    [UNCHECKED_DEBUGGER] = "instrument=all checks them anyway",
};

static _Atomic uint64_t launches[UNCHECKED_REASON_COUNT];
static struct kernel *first, **last = &first; // Under LOCK_KERNELS.

static void add_reason(struct kernel *kernel, enum unchecked_reason reason) {
    HOLD(LOCK_KERNELS);
    struct kernel_coverage *coverage = &kernel->coverage;
    if (!coverage->reasons) {
        coverage->first_reason = (uint8_t)reason;
        *last = kernel;
        last = &coverage->next;
    }
    // A reason that will pass gives way to one that will not.
    if (coverage->first_reason == UNCHECKED_BUSY && reason < UNCHECKED_BUSY)
        coverage->first_reason = (uint8_t)reason;
    coverage->reasons |= 1U << reason;
}

void coverage_set_detail(struct kernel *kernel, const char *detail) {
    HOLD(LOCK_KERNELS);
    if (*detail && !kernel->coverage.detail) kernel->coverage.detail = arena_keep(detail);
}

void coverage_note(struct kernel *kernel, enum unchecked_reason reason) {
    if (!(kernel->coverage.reasons >> reason & 1)) add_reason(kernel, reason);
}

void coverage_count(struct kernel *kernel, enum unchecked_reason reason) {
    atomic_fetch_add_explicit(&launches[reason], 1, memory_order_relaxed);
    if (kernel) coverage_note(kernel, reason);
}

static bool was_checked(const struct kernel *kernel) { return kernel->coverage.reasons >> UNCHECKED_NOT & 1; }

static bool never_checked_for(const struct kernel *kernel, enum unchecked_reason reason) {
    return !was_checked(kernel) && kernel->coverage.first_reason == reason;
}

static void add_name(struct text *names, const struct kernel *kernel, size_t index) {
    if (index <= MOST_NAMED)
        text_add(names, "%s%.120s", index ? ", " : "", index < MOST_NAMED ? kernel->name : "...");
}

static void summarize_refusals(void) {
    size_t count = 0;
    for (const struct kernel *kernel = first; kernel; kernel = kernel->coverage.next)
        if (kernel->coverage.reasons >> UNCHECKED_REFUSED & 1 && count++ < MOST_REFUSALS)
            summary_caveat("not checked inside: %s, because %s", kernel->name,
                           kernel->coverage.detail ? kernel->coverage.detail
                                                   : "its PTX could not be rewritten");
    if (count > MOST_REFUSALS)
        summary_caveat("not checked inside: %zu more kernels whose PTX could not be rewritten",
                       count - MOST_REFUSALS);
}

static void summarize_bounds_only(void) {
    TEXT(names, 512);
    size_t count = 0;
    for (const struct kernel *kernel = first; kernel; kernel = kernel->coverage.next)
        if (kernel->coverage.bounds_only) add_name(&names, kernel, count++);
    if (count)
        summary_caveat("checked inside for bounds but not for all else: %zu kernel%s (%s), because the other "
                       "checks did not fit or take too long to compile",
                       count, plural(count, "s"), names.data);
}

static void summarize_reason(enum unchecked_reason reason) {
    TEXT(names, 512);
    const char *detail = NULL;
    size_t count = 0;
    for (const struct kernel *kernel = first; kernel; kernel = kernel->coverage.next) {
        if (!never_checked_for(kernel, reason)) continue;
        add_name(&names, kernel, count++);
        if (!detail) detail = kernel->coverage.detail;
    }
    uint64_t left_out = launches[reason];
    TEXT(what, 1024);
    if (count) text_add(&what, "%zu kernel%s", count, plural(count, "s"));
    if (count && reason != UNCHECKED_LIBRARY) text_add(&what, " (%s)", names.data);
    if (left_out) text_add(&what, "%s%lu launch%s", count ? " and " : "", left_out, plural(left_out, "es"));
    if (!what.length) return;
    text_add(&what, ", because %s", explanations[reason]);
    if (advice[reason] && options.instrument != INSTRUMENT_ALL) text_add(&what, "; %s", advice[reason]);
    summary_caveat("not checked inside: %s%s%s", what.data, detail ? ": " : "", detail ? detail : "");
}

static void summarize_races(bool in_part, const char *explanation) {
    TEXT(names, 512);
    size_t count = 0;
    for (const struct kernel *kernel = first; kernel; kernel = kernel->coverage.next) {
        bool counts = in_part ? kernel->coverage.has_unwatched_accesses
                              : was_checked(kernel) && !kernel->coverage.race_checks;
        if (counts && count++ < MOST_NAMED) text_add(&names, "%s%.120s", count > 1 ? ", " : "", kernel->name);
    }
    if (count)
        summary_caveat("not checked for races: %s%zu kernel%s (%s%s), %s", in_part ? "parts of " : "", count,
                       plural(count, "s"), names.data, count > MOST_NAMED ? ", ..." : "", explanation);
}

void coverage_summarize(void) {
    HOLD(LOCK_KERNELS);
    size_t kernels = 0;
    size_t checked = 0;
    uint64_t total = 0;
    for (const struct kernel *kernel = first; kernel; kernel = kernel->coverage.next, kernels++)
        checked += was_checked(kernel);
    FOR_EACH_ITEM (count, launches) {
        total += *count;
    }
    if (!total) return;
    summary_caveat("checked inside: %zu of %zu kernel%s, in %lu of %lu launch%s", checked, kernels,
                   plural(kernels, "s"), launches[UNCHECKED_NOT], total, plural(total, "es"));
    summarize_bounds_only();
    summarize_refusals();
    summarize_races(true, "where flags, locks, mbarriers or named barriers may order the threads, or "
                          "the code is very long");
    summarize_races(false, "because of checks=bounds, or for want of registers or memory");
    for (enum unchecked_reason reason = 0; reason < UNCHECKED_REASON_COUNT; reason++)
        if (explanations[reason]) summarize_reason(reason);
}

void coverage_forget(void) {
    FOR_EACH_ITEM (count, launches) {
        *count = 0;
    }
}
