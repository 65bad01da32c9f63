// Keeps the pairs of accesses that nothing orders, and judges each once its kernels have finished and their
// footprints are known. So no judgement needs a wait, or depends on how long a kernel runs.
#include "base/lock.h"
#include "check/check.h"
#include "hooks/families.h"
#include "report/verdict.h"
#include "state/budget.h"

#include <stdatomic.h>

// Under LOCK_ORDER. Pairs are judged oldest first, and a new one pushes the oldest out.
static struct pair { struct access earlier, later; } pairs[1024];
static atomic_size_t pairs_added, pairs_taken;

static void release_pair(const struct pair *pair) {
    launch_release(pair->earlier.launch);
    launch_release(pair->later.launch);
}

static bool can_be_judged(const struct access *access) {
    if (!access->launch || access->launch->plan.learns_footprint) return true;
    budget_suspect(access->launch->kernel);
    return false;
}

static void note_pair(const struct access *earlier, const struct access *later) {
    if (earlier->footprint && later->writes) earlier->footprint->other_writers = true;
    if (later->footprint && earlier->writes) later->footprint->other_writers = true;
    if (!(earlier->writes || later->writes) || !ranges_overlap(earlier->bytes, later->bytes)) return;
    // Only a kernel's use shows that memory outside the allocations is a variable.
    if (later->allocation == NO_ALLOCATION && !earlier->launch && !later->launch) return;
    // Loaded pointers pair with everything, and must not push the likelier pairs out.
    if (larger(earlier->allocation, later->allocation) == ANY_ALLOCATION &&
        pairs_added - pairs_taken > COUNT_OF(pairs) / 4)
        return;
    bool knows_earlier = can_be_judged(earlier);
    if (!can_be_judged(later) || !knows_earlier) return;
    if (pairs_added - pairs_taken == COUNT_OF(pairs)) release_pair(&pairs[pairs_taken++ % COUNT_OF(pairs)]);
    pairs[pairs_added % COUNT_OF(pairs)] = (struct pair){*earlier, *later};
    pairs_added++;
    launch_hold(earlier->launch);
    launch_hold(later->launch);
}

void races_note_access(const struct access *access) { accesses_visit_unordered(access, note_pair); }

static bool is_over(const struct access *access) { return !access->launch || access->launch->finished; }

// A kernel that runs for ever must not hold up the other pairs, so `thoroughly` looks past those not ready.
static bool take_ready_pair(struct pair *taken, bool thoroughly) {
    HOLD(LOCK_ORDER);
    struct pair *oldest = &pairs[pairs_taken % COUNT_OF(pairs)];
    for (size_t i = pairs_taken; i < pairs_added && (thoroughly || i == pairs_taken); i++) {
        struct pair *pair = &pairs[i % COUNT_OF(pairs)];
        if (!is_over(&pair->earlier) || !is_over(&pair->later)) continue;
        *taken = *pair;
        *pair = *oldest;
        pairs_taken++;
        return true;
    }
    return false;
}

// The access itself; or, for loaded pointers, one for each block that they have reached.
static bool access_at(const struct access *whole, size_t index, struct access *part) {
    *part = *whole;
    if (whole->allocation != ANY_ALLOCATION) return index == 0;
    struct other_memory *memory = whole->launch->other_memory;
    if (memory->variable_count + index >= memory->count) return false;
    *part = access_through(whole->launch, &memory->each[memory->variable_count + index].reference);
    return true;
}

static void judge_pair(const struct pair *pair) {
    struct access earlier;
    struct access later;
    struct finding finding;
    for (size_t i = 0; access_at(&pair->earlier, i, &earlier); i++)
        for (size_t j = 0; access_at(&pair->later, j, &later); j++)
            if (accesses_may_share_memory(&earlier, &later) && check_stream_race(&earlier, &later, &finding))
                report(&finding);
}

static RARELY void judge_ready_pairs(bool thoroughly) {
    for (struct pair pair; take_ready_pair(&pair, thoroughly); release_pair(&pair)) judge_pair(&pair);
}

void races_judge(bool thoroughly) {
    if (pairs_added != pairs_taken) judge_ready_pairs(thoroughly);
}
