#include "guard/traps.h"

#include "base/lock.h"
#include "guard/block.h"

#include <stdatomic.h>
#include <sys/mman.h>

// Changing a page's protection costs time, and a program that races touches the start.
#define MOST_PROTECTED MIB

static struct trap traps[32];
static struct range lately_held[2 * COUNT_OF(traps)];
static size_t lifted_count;
static atomic_size_t trap_count;

static struct range whole_pages(uintptr_t start, uintptr_t end) {
    start = round_up(start, HOST_PAGE);
    end = round_down(end, HOST_PAGE);
    return (struct range){start, end > start ? smaller(end - start, MOST_PROTECTED) : 0};
}

struct range traps_pages_within(struct range bytes) {
    HOLD(LOCK_GUARD);
    const struct block *block = block_at(bytes.start);
    bool reaches_padding = block && range_end(bytes) == range_end(block->user);
    return whole_pages(bytes.start, reaches_padding ? smaller(round_up(range_end(bytes), HOST_PAGE),
                                                              range_end(block->extent))
                                                    : range_end(bytes));
}

static bool protect(struct range pages, int access) {
    return mprotect((void *)pages.start, pages.size, access) == 0;
}

void traps_set(const struct trap *trap) {
    HOLD(LOCK_TRAPS);
    if (!trap->pages.size || trap_count == COUNT_OF(traps)) return;
    for (size_t i = 0; i < trap_count; i++)
        if (ranges_overlap(traps[i].pages, trap->pages)) return;
    traps[trap_count] = *trap;
    trap_count++;
    if (protect(trap->pages, trap->access.writes ? PROT_NONE : PROT_READ))
        launch_hold(trap->access.launch);
    else
        trap_count--;
}

bool traps_any(void) { return trap_count > 0; }

static struct trap lift(size_t index) {
    struct trap trap = traps[index];
    protect(trap.pages, PROT_READ | PROT_WRITE);
    lately_held[lifted_count++ % COUNT_OF(lately_held)] = trap.pages;
    traps[index] = traps[trap_count - 1];
    trap_count--;
    return trap;
}

void traps_lift(bool (*should_lift)(const struct trap *trap, const void *state), const void *state) {
    if (!trap_count) return;
    HOLD(LOCK_TRAPS);
    for (size_t i = trap_count; i-- > 0;)
        if (should_lift(&traps[i], state)) launch_release(lift(i).access.launch);
}

bool traps_spring(struct range bytes, bool writing, struct trap *sprung) {
    if (!trap_count) return false;
    HOLD(LOCK_TRAPS);
    for (size_t i = 0; i < trap_count; i++) {
        if (!ranges_overlap(traps[i].pages, bytes) || !(writing || traps[i].access.writes)) continue;
        *sprung = lift(i);
        return true;
    }
    return false;
}

bool traps_lately_held(uintptr_t address) {
    // Trying again once is enough, and a real fault must get through.
    static PER_THREAD size_t retried_at;
    HOLD(LOCK_TRAPS);
    FOR_EACH_ITEM (pages, lately_held) {
        if (!range_holds(*pages, address) || retried_at == lifted_count) continue;
        retried_at = lifted_count;
        return true;
    }
    return false;
}
