// Writes that landed on a canary or in a freed block.
#include "check/explain.h"

bool advise_on_overrun(struct finding *finding, const struct launch *launch,
                       const struct reference *reference, struct overrun overrun) {
    size_t element = launch->kernel ? launch->kernel->parameters[reference->parameter].type.element_size : 0;
    if (!reference->certain || reference->freed || !element) return false;
    size_t bytes = range_end(reference->block) - reference->address;
    size_t elements = bytes / element;
    uint64_t threads = launch_threads(launch);
    if (element > 1 && bytes > element && (launch_has_integer(launch, bytes) || threads == bytes)) {
        finding_help(
            finding,
            "argument %u has %zu B, and the kernel works on %zu elements: allocate count * sizeof(element)",
            reference->parameter + 1, bytes, bytes);
        return true;
    }
    // Small buffers are counters and tables, which no thread index is meant to fit.
    if (threads <= elements || threads >= 2 * elements + dim3_volume(launch->shape.block) || elements < 8)
        return false;
    size_t spare_bytes = (threads - elements) * element;
    if (overrun.at_least > spare_bytes) return false;
    if (overrun.at_most < spare_bytes) {
        finding_help(
            finding,
            "only some of the spare threads went past the %zu elements of argument %u: if the kernel tests "
            "i < n, look for <= in place of <, or an n that is too large",
            elements, reference->parameter + 1);
        return true;
    }
    finding_help(finding,
                 "%lu threads ran for the %zu elements of argument %u: guard the access with if (i < n)",
                 threads, elements, reference->parameter + 1);
    return true;
}

static void advise(struct finding *finding, const struct damage *damage) {
    if (damage->place == DAMAGE_FREED) {
        finding_help(finding,
                     "a struct or a table on the device still points to it; free it after its last use");
        return;
    }
    if (damage->place == DAMAGE_BEFORE) {
        finding_help(finding, "an index is negative; look for i - 1 in the first thread");
        return;
    }
    // A longer overrun may have been cut short by the canary's end.
    enum { SURELY_WITHIN_CANARY = 16 };
    size_t reach = range_end(damage->bytes) - range_end(damage->block);
    struct overrun overrun = {reach, reach <= SURELY_WITHIN_CANARY ? reach : SIZE_MAX};
    const struct launch *launch = damage->writers.launches[0];
    for (size_t i = 0; launch && i < launch->reference_count; i++) {
        const struct reference *reference = &launch->references[i];
        if (reference->block.start == damage->block.start &&
            advise_on_overrun(finding, launch, reference, overrun))
            return;
    }
    finding_help(finding,
                 "check the last index, and that the block was sized in bytes; look for <= in place of <");
}

static void describe_writer(struct finding *finding, const struct damage *damage) {
    const struct possible_writers *writers = &damage->writers;
    bool host_can = memory_is_host_visible(damage->allocation.kind);
    if (!writers->count) {
        finding_extend_title(finding, !host_can              ? "a kernel"
                                      : writers->maybe_older ? "a kernel, or the host,"
                                                             : "the host");
        return;
    }
    finding_extend_title(finding, "%s", launch_title(writers->launches[0]).text);
    if (writers->count > 1 || writers->maybe_older)
        finding_extend_title(finding, ", or another launch that could reach the block");
    if (host_can) finding_extend_title(finding, ", or the host");
    if (writers->count > 1 || writers->maybe_older || host_can) finding_extend_title(finding, ",");
}

static void describe_bytes(struct finding *finding, const struct damage *damage) {
    uint64_t number = damage->allocation.number;
    // The piece may have been given back since.
    const char *part = damage->allocation.range.size == damage->block.size ? "" : "a piece of ";
    if (damage->place == DAMAGE_FREED)
        finding_extend_title(finding, " wrote to #%lu after it was freed", number);
    else if (damage->place == DAMAGE_BEFORE)
        finding_extend_title(finding, " wrote %zu B outside #%lu, reaching %lu B before its start",
                             damage->changed, number, damage->block.start - damage->bytes.start);
    else
        finding_extend_title(finding, " wrote %zu B outside %s#%lu, reaching %lu B past its end",
                             damage->changed, part, number,
                             range_end(damage->bytes) - range_end(damage->block));
}

static void note_other_writers(struct finding *finding, const struct possible_writers *writers) {
    if (writers->count < 2 && !writers->maybe_older) return;
    finding_note(finding, "since the block was last checked, %s%zu launch%s could reach it",
                 writers->maybe_older ? "at least " : "", writers->count, plural(writers->count, "es"));
    for (size_t i = 1; i < COUNT_OF(writers->launches) && writers->launches[i]; i++)
        finding_note(finding, "among them is %s, at %s", launch_title(writers->launches[i]).text,
                     PLACE(writers->launches[i]->stack));
}

void check_damage(const struct damage *damage, struct finding *finding) {
    struct allocation allocation = damage->allocation;
    const struct launch *launch = damage->writers.launches[0];
    const struct stack *site = launch                ? launch->stack
                               : damage->host_writer ? damage->host_writer
                                                     : allocation.allocated_at;
    finding_start(finding, damage->place == DAMAGE_FREED ? RULE_USE_AFTER_FREE : RULE_OUT_OF_BOUNDS, site,
                  "%s", "");
    name_kernel(finding, launch);
    describe_writer(finding, damage);
    describe_bytes(finding, damage);
    finding_quote(finding, site);
    advise(finding, damage);
    if (damage->place != DAMAGE_FREED) allocation.freed_at = NULL;
    note_allocation(finding, &allocation);
    if (launch && launch->kernel)
        finding_note(finding, "launched as %s with %s", launch_configuration(launch).text,
                     launch_arguments(launch).text);
    note_other_writers(finding, &damage->writers);
    if (!launch && !damage->writers.maybe_older && !memory_is_host_visible(allocation.kind))
        finding_note(finding,
                     "no kernel was given the block since it was last checked: look for a wild index "
                     "into another one");
    if (!damage->host_writer && (!launch || !damage->follows_launch))
        finding_note(finding, "this was found at %s", damage->found_at ? PLACE(damage->found_at) : "exit");
    if (damage->has_guard_pages && damage->place != DAMAGE_FREED)
        finding_note(finding, "CUDAGUARD_OPTIONS=%s gives the device line",
                     damage->place == DAMAGE_BEFORE ? "guard=front" : "align=1");
}
