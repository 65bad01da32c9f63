#include "probes/race_sample.h"

#include "device/race_shadow.h"

enum { WIDE_REPLAYS = 4 };

// A line's first launches are checked widely. Later ones take a small sample, and each a different one.
static const struct sample { uint32_t blocks, checks_per_loop; } wide = {512, 4096}, narrow = {4, 256};

struct race_parameters race_sample_for(const struct launch *launch, const struct kernel_copy *copy,
                                       const struct context *context) {
    struct race_parameters parameters = {0};
    struct kernel_coverage *coverage = &launch->kernel->coverage;
    if (!(copy->variant.checks & CHECK_RACES) || !race_shadow_take(context, &parameters)) return parameters;
    coverage->has_unwatched_accesses = copy->reply.facts.has_unwatched_accesses;
    uint64_t earlier = coverage->race_checks++;
    bool is_node = launch->number == 0;
    const struct sample *sample = (is_node ? earlier >= WIDE_REPLAYS : launch->repeated) ? &narrow : &wide;
    uint64_t blocks = larger(dim3_volume(launch->shape.grid), sample->blocks);
    parameters.multiplier = (uint32_t)(hash_word(1, 2 * earlier) >> 32) | 1;
    parameters.block_threshold = (uint32_t)((uint64_t)UINT32_MAX * sample->blocks / blocks);
    parameters.checks_per_loop = sample->checks_per_loop;
    return parameters;
}
