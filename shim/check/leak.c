// Lines that keep allocating blocks to which no pointer remains.
//
// The search runs while the program does, each time that a line's live blocks double. At exit
// main's variables are gone, and memory that was simply left could not be told from memory lost.
#include "base/arena.h"
#include "base/lock.h"
#include "check/explain.h"
#include "guard/pointer_search.h"
#include "options/options.h"
#include "real/objects.h"
#include "report/summary.h"

enum { FIRST_SEARCH = 16, LAST_SEARCH = 4096, MOST_LISTED = 50 };

struct site {
    struct range stack;

    size_t threshold;
    bool reported;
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

static bool is_due(const struct stack *stack) {
    if (stack->live_blocks < FIRST_SEARCH && options.leaks != LEAKS_ALL) return false;
    HOLD(LOCK_LEAKS);
    struct site *site = site_of(stack);
    // If a search cannot start now, a few later allocations try again.
    size_t live = stack->live_blocks;
    return site && !site->reported && site->threshold <= LAST_SEARCH && live >= site->threshold &&
           live % FIRST_SEARCH == 0;
}

static void gather(const struct allocation *allocation, void *state) {
    struct pointer_search *search = state;
    if (allocation->allocated_at == search->site && search->count < COUNT_OF(search->blocks))
        search->blocks[search->count++] = allocation->range;
}

void check_for_leak(struct call *call, const struct allocation *allocation) {
    const struct stack *stack = allocation->allocated_at;
    const struct object *caller = object_at(call_outermost(call)->return_address);
    bool owned = allocation->kind <= MEMORY_POOL;
    if (options.leaks == LEAKS_OFF || !owned || (caller && caller->from_nvidia) || !is_due(stack)) return;

    struct pointer_search *search = pointer_search_begin();
    if (!search) return;
    {
        HOLD(LOCK_LEAKS);
        site_of(stack)->threshold *= 2;
    }
    search->site = stack;
    allocations_visit_live(gather, search);
    size_t count = search->count;
    size_t lost = pointer_search_count_lost(search, call, allocation);
    if (lost < FIRST_SEARCH / 2 || lost <= count / 2) return;

    struct finding finding;
    start_about_call(
        &finding, RULE_LEAK, call,
        "keeps allocating memory that is never freed: no pointer remains to %zu of its %zu blocks", lost,
        count);
    finding_help(&finding, "free each block before its pointer is overwritten or goes out of scope, or "
                           "allocate once outside the loop");
    finding_note(&finding, "the latest takes %zu B of %s memory", allocation->range.size,
                 memory_kind_name(allocation->kind));
    report_call(call, &finding);
    HOLD(LOCK_LEAKS);
    site_of(stack)->reported = true;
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

void check_leaks_at_exit(void) {
    struct leftovers total = {0};
    if (options.leaks == LEAKS_OFF) return;
    HOLD(LOCK_LEAKS);
    allocations_visit_live(count_leftover, &total);
    range_map_visit(&sites, list_leftovers, &total);
    if (total.blocks)
        summary_caveat("%zu block%s (%zu B) left at exit%s", total.blocks, plural(total.blocks, "s"),
                       total.bytes, options.leaks == LEAKS_ALL ? "" : "; leaks=all lists them");
}
