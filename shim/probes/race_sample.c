#include "probes/race_sample.h"

#include "device/race_shadow.h"

enum { WIDE_REPLAYS = 4 };

// A line's first launches are checked widely. Later ones take a narrow sample, and each a different one.
struct race_parameters race_sample_for(const struct launch *launch, const struct kernel_copy *copy,
                                       const struct context *context) {
    struct race_parameters parameters = {0};
    struct kernel_coverage *coverage = &launch->kernel->coverage;
    if (!(copy->variant.checks & CHECK_RACES)) return parameters;
    uint64_t earlier = coverage->race_checks;
    bool is_node = launch->number == 0;
    race_choose_sample(&parameters, dim3_volume(launch->shape.grid),
                       is_node ? earlier >= WIDE_REPLAYS : launch->repeated,
                       (uint32_t)(hash_word(1, 2 * earlier) >> 32));
    if (!race_shadow_take(context, launch->plan.wait, &parameters)) return parameters;
    coverage->race_checks++;
    coverage->has_unwatched_accesses = copy->reply.facts.has_unwatched_accesses;
    return parameters;
}
