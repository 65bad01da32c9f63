// A line that keeps allocating blocks to which no pointer remains.
#include "check/explain.h"

bool check_leak(struct call *call, const struct allocation *latest, struct losses losses) {
    enum { FEWEST_LOST = 2 };
    // We cannot search __device__ variables, so more must be lost than they could hold.
    if (losses.lost < FEWEST_LOST || latest->allocated_at->live_blocks * losses.lost / losses.judged <=
                                         symbols_total_size() / sizeof(void *))
        return false;
    struct finding finding;
    start_about_call(&finding, RULE_LEAK, call,
                     "keeps allocating memory that is never freed: %zu blocks so far",
                     (size_t)latest->allocated_at->live_blocks);
    finding_help(&finding, "free each block before its pointer is overwritten or goes out of scope, or "
                           "allocate once outside the loop");
    finding_note(&finding, "no pointer remains to %zu of the %zu that were looked for", losses.lost,
                 losses.judged);
    finding_note(&finding, "the latest takes %zu B of %s memory", latest->range.size,
                 memory_kind_name(latest->kind));
    call_add_finding(call, &finding);
    return true;
}
