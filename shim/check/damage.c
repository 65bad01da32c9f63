// Writes that landed on a canary or on poison.
#include "check/explain.h"

bool advise_on_overrun(struct finding *finding, const struct launch *launch,
                       const struct reference *reference) {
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
    for (size_t i = 0; damage->launch && i < damage->launch->reference_count; i++) {
        const struct reference *reference = &damage->launch->references[i];
        if (reference->block.start == damage->block.start &&
            advise_on_overrun(finding, damage->launch, reference))
            return;
    }
    finding_help(finding,
                 "check the last index, and that the block was sized in bytes; look for <= in place of <");
}

static void describe_bytes(struct finding *finding, const struct damage *damage,
                           const struct allocation *allocation) {
    uint64_t number = allocation->number;
    // The piece may have been given back since.
    const char *part = allocation->range.size == damage->block.size ? "" : "a piece of ";
    finding_extend_title(finding, " wrote %zu B ", damage->changed);
    if (damage->place == DAMAGE_FREED)
        finding_extend_title(finding, "to #%lu after it was freed, from offset %lu", number,
                             damage->bytes.start - damage->block.start);
    else if (damage->place == DAMAGE_BEFORE)
        finding_extend_title(finding, "outside #%lu, reaching %lu B before its start", number,
                             damage->block.start - damage->bytes.start);
    else
        finding_extend_title(finding, "outside %s#%lu, reaching %lu B past its end", part, number,
                             range_end(damage->bytes) - range_end(damage->block));
}

bool check_damage(const struct damage *damage, struct finding *finding) {
    struct allocation allocation;
    if (!allocations_find(damage->block.start, &allocation)) return false;
    const struct launch *launch = damage->launch;
    const struct stack *site = launch ? launch->stack : allocation.allocated_at;
    finding_start(finding, damage->place == DAMAGE_FREED ? RULE_USE_AFTER_FREE : RULE_OUT_OF_BOUNDS, site,
                  "%s", launch ? launch_title(launch).text : "a kernel");
    name_kernel(finding, launch);
    if (damage->other_suspects)
        finding_extend_title(finding, ", or one of the next %zu that were given the block,",
                             damage->other_suspects);
    if (memory_is_host_visible(allocation.kind)) finding_extend_title(finding, ", or the host,");
    describe_bytes(finding, damage, &allocation);
    finding_quote(finding, site);
    advise(finding, damage);
    if (damage->place != DAMAGE_FREED) allocation.freed_at = NULL;
    note_allocation(finding, &allocation);
    if (launch && launch->kernel)
        finding_note(finding, "launched as %s with %s", launch_configuration(launch).text,
                     launch_arguments(launch).text);

    if (!launch)
        finding_note(finding, "the block was no argument of that kernel's, so this was only found at %s",
                     damage->found_at ? PLACE(damage->found_at) : "exit");
    if (damage->has_guard_pages && damage->place != DAMAGE_FREED)
        finding_note(finding, "CUDAGUARD_OPTIONS=%s gives the device line",
                     damage->place == DAMAGE_BEFORE ? "guard=front" : "align=1");
    return true;
}
