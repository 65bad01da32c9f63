// A grid that was rounded down: every thread stores its own element, and the few after them are never
// written.
#include "check/short_grid.h"
#include "check/explain.h"

enum { WARP_THREADS = 32 };

static bool stops_short(const struct launch *launch, const struct reference *reference) {
    size_t element = reference_type(launch, reference).element_size;
    struct range written = reference->footprint.written;
    uint64_t threads = launch_threads(launch);
    if (!reference->certain || !element || written.start != reference->address ||
        reference->address != reference->block.start ||
        written.size != saturating_multiply(threads, element) || reference->block.size % element)
        return false;
    // Less than a block of threads is missing, and the program has not told the kernel to stop there.
    size_t missing = reference->block.size / element - threads;
    size_t block = dim3_volume(launch->shape.block);
    return missing && missing < block && block % WARP_THREADS == 0 && !launch_has_integer(launch, threads);
}

const struct reference *short_grid_output(const struct launch *launch, struct range block) {
    for (size_t i = 0; i < launch->reference_count; i++)
        if (launch->references[i].block.start == block.start && stops_short(launch, &launch->references[i]))
            return &launch->references[i];
    return NULL;
}

bool check_short_grid(struct call *call, const struct launch *launch, const struct allocation *block,
                      struct range downloaded, struct finding *finding) {
    const struct reference *reference = short_grid_output(launch, block->range);
    if (!reference || range_end(downloaded) <= range_end(reference->footprint.written) ||
        findings_counted(SEVERITY_ERROR))
        return false;
    size_t element = reference_type(launch, reference).element_size;
    finding_start(finding, RULE_NEVER_WRITTEN, launch->stack,
                  "%s has %lu threads for the %zu elements of argument %u, so the last %zu are never written",
                  launch_title(launch).text, launch_threads(launch), block->range.size / element,
                  reference->parameter + 1, block->range.size / element - launch_threads(launch));
    name_kernel(finding, launch);
    finding_quote(finding, launch->stack);
    finding_help(finding,
                 "round the grid up, as (n + threads - 1) / threads, and guard the kernel with if (i < n)");
    finding_note(finding, "%s copies them back at %s", call_name(call).text, PLACE(call_stack(call)));
    note_allocation(finding, block);
    return true;
}
