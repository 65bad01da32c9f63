// Looks for lines that keep allocating blocks to which no pointer remains.
//
// The search runs while the program does, each time that a line's live blocks double. At exit
// main's variables are gone, and memory that was simply left could not be told from memory lost.
#include "base/arena.h"
#include "base/lock.h"
#include "check/check.h"
#include "common/options.h"
#include "guard/pointer_search.h"
#include "hooks/families.h"
#include "launch/markers.h"
#include "launch/visibility.h"
#include "probes/page_traps.h"
#include "real/objects.h"
#include "report/summary.h"
#include "state/budget.h"

#include <stdatomic.h>

enum { FIRST_SAMPLE = 12, FIRST_SEARCH = 16, LAST_SEARCH = 4096, MOST_LISTED = 50 };
#define PAGE_MIGRATION_TIME (20 * MILLISECOND)

struct site {
    struct range stack;

    atomic_size_t threshold;
    atomic_bool busy;
    size_t samples_tried;
    struct sample samples[MOST_SAMPLES];
    size_t blocks, bytes; // Left at exit.
};

static struct range_map sites;

static struct site *site_of(const struct stack *stack) {
    struct site *site = range_map_find(&sites, range_at((uintptr_t)stack));
    if (site || !(site = arena_take(sizeof *site))) return site;
    *site = (struct site){range_at((uintptr_t)stack), .threshold = FIRST_SEARCH};
    range_map_insert(&sites, site);
    return site;
}

static struct site *site_to_search(const struct stack *stack) {
    if (stack->live_blocks < FIRST_SAMPLE && options.leaks != LEAKS_ALL) return NULL;
    HOLD(LOCK_LEAKS);
    struct site *site = site_of(stack);
    return site && stack->live_blocks >= FIRST_SAMPLE && site->threshold <= LAST_SEARCH &&
                   !atomic_exchange(&site->busy, true)
               ? site
               : NULL;
}

// A search holds the host for milliseconds, which work in flight could notice. Page traps, though,
// report the host's early touch whether or not the kernel has ended.
static bool await_idle_gpu(const struct allocation *latest) {
    if (!pending_any()) return true;
    if (!may_follow_at_once()) return false;
    if (!wait_could_be_seen()) return mark_and_await_all(MILLISECOND);
    bool may_hold = !wait_could_be_seen_by_streams() && memory_is_host_visible(latest->kind) &&
                    budget_spare() && pending_all(page_traps_cover);
    uint64_t began = clock_now();
    bool is_idle = mark_and_await_all(may_hold ? PAGE_MIGRATION_TIME : 0);
    budget_charge(clock_now() - began);
    return is_idle;
}

static void search(struct site *site, struct call *call, const struct allocation *latest) {
    size_t live = latest->allocated_at->live_blocks;
    bool is_sample = !latest->hidden_start && site->samples_tried < MOST_SAMPLES;
    if (!is_sample && (live < site->threshold || live % FIRST_SEARCH != 0)) return;
    if (!await_idle_gpu(latest)) return;
    if (is_sample) {
        struct sample *sample = &site->samples[site->samples_tried++];
        if (!pointer_search_sample(call, latest, sample)) sample->allocation = 0;
        return;
    }
    // If a search cannot be made now, a later allocation tries again.
    struct losses losses;
    if (!pointer_search_losses(call, latest, site->samples, &losses.judged, &losses.lost)) return;
    site->threshold = 2 * live;
    if (check_leak(call, latest, losses)) site->threshold = SIZE_MAX;
}

void search_for_leak(struct call *call, const struct allocation *allocation) {
    if (options.leaks == LEAKS_OFF || allocation->kind > MEMORY_POOL || call_is_from_nvidia(call)) return;
    struct site *site = site_to_search(allocation->allocated_at);
    if (!site) return;
    search(site, call, allocation);
    site->busy = false;
}

struct leftovers {
    size_t blocks, bytes, listed;
};

static void count_leftover(const struct allocation *allocation, void *state) {
    struct leftovers *total = state;
    if (allocation->kind > MEMORY_POOL) return;
    total->blocks++;
    total->bytes += allocation->range.size;
    struct site *site = options.leaks == LEAKS_ALL
                            ? range_map_find(&sites, range_at((uintptr_t)allocation->allocated_at))
                            : NULL;
    if (!site) return;
    site->blocks++;
    site->bytes += allocation->range.size;
}

static void list_leftovers(void *record, void *state) {
    const struct site *site = record;
    struct leftovers *total = state;
    if (site->blocks && total->listed++ < MOST_LISTED)
        output_log("left at exit: %zu block%s (%zu B) from %s", site->blocks, plural(site->blocks, "s"),
                   site->bytes, PLACE((const struct stack *)site->stack.start));
}

void count_leaks_at_exit(void) {
    struct leftovers total = {0};
    if (options.leaks == LEAKS_OFF) return;
    HOLD(LOCK_LEAKS);
    allocations_visit_live(count_leftover, &total);
    range_map_visit(&sites, list_leftovers, &total);
    if (total.blocks)
        summary_caveat("%zu block%s (%zu B) left at exit%s", total.blocks, plural(total.blocks, "s"),
                       total.bytes, options.leaks == LEAKS_ALL ? "" : "; leaks=all lists them");
}
