#include "probes/early_reads.h"

#include <stdatomic.h>

// By queue: the last launch that let its dependent start early.
static struct launch *_Atomic triggers[MOST_QUEUES];

struct launch *early_predecessor(const struct checked_run *run) {
    struct launch *launch = run->launch;
    const struct ptx_facts *facts = &run->copy->reply.facts;
    bool is_dependent = launch_is_dependent(launch);
    if (!launch->stamp.tick || launch->stamp.queue >= MOST_QUEUES ||
        (!is_dependent && !facts->launches_dependents))
        return NULL;
    struct launch *earlier = atomic_exchange(&triggers[launch->stamp.queue],
                                             facts->launches_dependents ? launch_hold(launch) : NULL);
    // A kernel that polls, or uses atomics and fences, may have a handshake of its own.
    if (earlier && is_dependent && earlier->stream == launch->stream &&
        earlier->stamp.tick + 1 == launch->stamp.tick && !facts->may_wait_on_memory &&
        !(facts->has_atomics && facts->has_fences))
        return earlier;
    launch_release(earlier);
    return NULL;
}

int64_t early_read_site(const struct kernel_copy *copy, uint32_t root) {
    uint32_t wait_line = copy->reply.facts.first_wait_line;
    int64_t first = -1;
    for (uint32_t i = 0; i < copy->reply.site_count; i++) {
        const struct ptx_site *site = &copy->sites[i].access;
        bool may_be_root = site->root ? site->root == root + 1 : site->space <= SITE_GLOBAL;
        if (site->action != SITE_READ || !may_be_root) continue;
        if (wait_line && site->ptx_line >= wait_line) return -1;
        if (first < 0 && site->root) first = i;
    }
    return first;
}
