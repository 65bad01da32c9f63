#include "guard/traps.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { MOST_TRAPS = 128, MOST_ON_ONE_RANGE = 4, MOST_SYSTEM_CALLS = 64 };

enum stage {
    UNUSED,
    ARMED,
    // It takes no more touches, but its kernel still runs, and a write by the host would spoil its snapshots.
    WATCHING_WRITES,
    LIFTED,
};

static struct slot {
    enum stage stage;
    uint64_t number;
    size_t reads;        // That have been stepped over.
    uint64_t operations; // order_operations() at the latest touch.
    struct trap trap;
} slots[MOST_TRAPS];

static size_t slots_end;
static atomic_size_t protecting_count;
static atomic_bool any_to_take, any_learned;
static struct clock learned;
static struct range lately_held[64];
static size_t lifted_count;

static struct { atomic_uintptr_t start, end; } system_calls[MOST_SYSTEM_CALLS];
static atomic_size_t calls_without_slot;

static atomic_flag locked = ATOMIC_FLAG_INIT;

static sigset_t lock(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (atomic_flag_test_and_set(&locked)) sched_yield();
    return before;
}

static void unlock(const sigset_t *before) {
    atomic_flag_clear(&locked);
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

#define HOLD_TRAPS() sigset_t mask_before __attribute__((cleanup(unlock), unused)) = lock()
#define FOR_EACH_SLOT(each) for (__typeof__(&*slots) each = slots; (each) < slots + slots_end; (each)++)

static int allowed_by(const struct slot *slot) {
    if (slot->stage == ARMED && slot->trap.access.writes) return PROT_NONE;
    return slot->stage == ARMED || slot->stage == WATCHING_WRITES ? PROT_READ : PROT_READ | PROT_WRITE;
}

static bool forbids(const struct slot *slot, struct range bytes, bool writing) {
    return !(allowed_by(slot) & (writing ? PROT_WRITE : PROT_READ)) &&
           ranges_overlap(slot->trap.pages, bytes);
}

static bool is_forbidden(struct range bytes, bool writing) {
    FOR_EACH_SLOT(slot) {
        if (forbids(slot, bytes, writing)) return true;
    }
    return false;
}

// Traps can overlap, and the strictest holds.
static bool update_protection(struct range pages) {
    bool done = true;
    for (uintptr_t start = pages.start, end; start < range_end(pages); start = end) {
        int allowed = PROT_READ | PROT_WRITE;
        end = range_end(pages);
        FOR_EACH_SLOT(slot) {
            struct range other = slot->trap.pages;
            if (!forbids(slot, (struct range){start, end - start}, true)) continue;
            if (other.start <= start) allowed &= allowed_by(slot);
            end = smaller(end, other.start <= start ? range_end(other) : other.start);
        }
        done &= mprotect((void *)start, end - start, allowed) == 0;
    }
    return done;
}

static bool is_protecting(const struct slot *slot) { return allowed_by(slot) != (PROT_READ | PROT_WRITE); }

static void move_to(struct slot *slot, enum stage stage) {
    if (!is_protecting(slot) || slot->stage == stage) return;
    slot->stage = stage;
    update_protection(slot->trap.pages);
    lately_held[lifted_count++ % COUNT_OF(lately_held)] = slot->trap.pages;
    if (stage != LIFTED) return;
    protecting_count--;
    any_to_take = true;
}

static void end(struct slot *slot) {
    const struct trap *trap = &slot->trap;
    bool needs_snapshots = trap->touch_count && trap->before && !device_job_done(trap->after);
    move_to(slot, needs_snapshots ? WATCHING_WRITES : LIFTED);
}

static void end_through(const struct clock *clock) {
    FOR_EACH_SLOT(slot) {
        if (clock_covers(clock, slot->trap.access.stamp)) end(slot);
    }
}

static void assume_host_learns(const struct trap *trap) {
    if (!trap->access.writes) return;
    clock_join(&learned, &trap->clock);
    any_learned = true;
}

static bool meets_system_call(struct range pages) {
    FOR_EACH_ITEM (call, system_calls) {
        if (call->start && call->start < range_end(pages) && call->end > pages.start) return true;
    }
    return calls_without_slot > 0;
}

// In a long run of work on one buffer, the first few traps and the latest are enough.
static void make_room(struct range pages, const struct access *access) {
    struct slot *newest = NULL;
    size_t count = 0;
    FOR_EACH_SLOT(slot) {
        const struct trap *trap = &slot->trap;
        if (slot->stage != ARMED || trap->pages.start != pages.start || trap->pages.size != pages.size ||
            trap->access.writes != access->writes || trap->access.stream != access->stream)
            continue;
        count++;
        if (!newest || slot->number > newest->number) newest = slot;
    }
    if (count >= MOST_ON_ONE_RANGE) end(newest);
}

static struct slot *unused_slot(void) {
    FOR_EACH_SLOT(slot) {
        if (slot->stage == UNUSED) return slot;
    }
    return slots_end < MOST_TRAPS ? &slots[slots_end++] : NULL;
}

uint64_t traps_set(struct range pages, const struct access *access, const struct clock *clock) {
    static uint64_t last_number;
    HOLD_TRAPS();
    struct slot *slot = unused_slot();
    if (!slot) return 0;
    // Counted first: a system call that we do not see yet will then come to look.
    protecting_count++;
    if (meets_system_call(pages)) {
        protecting_count--;
        return 0;
    }
    make_room(pages, access);
    *slot = (struct slot){ARMED, ++last_number, .trap = {pages, *access, *clock}};
    launch_hold(access->launch);
    if (update_protection(pages)) return slot->number;
    move_to(slot, LIFTED);
    return 0;
}

static bool attach(uint64_t number, struct device_job *job, bool is_after) {
    HOLD_TRAPS();
    FOR_EACH_SLOT(slot) {
        if (slot->stage == UNUSED || slot->number != number) continue;
        *(is_after ? &slot->trap.after : &slot->trap.before) = job;
        return true;
    }
    return false;
}

void traps_add_snapshot(uint64_t number, struct device_job *job, bool is_after) {
    if (job && !attach(number, job, is_after)) device_job_release(job);
}

bool traps_take(struct trap *trap, bool all) {
    if (!any_to_take) return false;
    HOLD_TRAPS();
    bool any_left = false;
    FOR_EACH_SLOT(slot) {
        const struct launch *launch = slot->trap.access.launch;
        bool touched = slot->stage != UNUSED && slot->trap.touch_count;
        any_left |= touched;
        if (touched ? launch && !launch->finished && !all : slot->stage != LIFTED) continue;
        move_to(slot, LIFTED);
        *trap = slot->trap;
        slot->stage = UNUSED;
        while (slots_end && slots[slots_end - 1].stage == UNUSED) slots_end--;
        return true;
    }
    any_to_take = any_left;
    return false;
}

void traps_release(const struct trap *trap) {
    device_job_release(trap->before);
    device_job_release(trap->after);
    launch_release(trap->access.launch);
}

bool traps_any(void) { return protecting_count > 0; }

bool traps_any_to_take(void) { return any_to_take; }

bool traps_watch(const struct block_footprint *footprint) {
    if (!protecting_count) return false;
    HOLD_TRAPS();
    FOR_EACH_SLOT(slot) {
        if (slot->stage == ARMED && slot->trap.access.footprint == footprint) return true;
    }
    return false;
}

void traps_order_launch(const struct launch *launch, const struct clock *clock) {
    if (!protecting_count) return;
    HOLD_TRAPS();
    FOR_EACH_SLOT(slot) {
        if (slot->stage == UNUSED || slot->trap.access.launch != launch) continue;
        slot->trap.access.stamp = launch->stamp;
        slot->trap.clock = *clock;
    }
}

void traps_finish_launch(const struct launch *launch, bool ran) {
    HOLD_TRAPS();
    FOR_EACH_SLOT(slot) {
        const struct access *access = &slot->trap.access;
        if (access->launch == launch && (!ran || access->stamp.tick == NOT_YET_ORDERED))
            move_to(slot, LIFTED);
    }
}

void traps_end_through(const struct clock *clock) {
    if (!protecting_count) return;
    HOLD_TRAPS();
    end_through(clock);
}

void traps_lift(struct range range) {
    if (!protecting_count) return;
    HOLD_TRAPS();
    FOR_EACH_SLOT(slot) {
        if (!forbids(slot, range, true)) continue;
        assume_host_learns(&slot->trap);
        move_to(slot, LIFTED);
    }
}

bool traps_take_learned(struct clock *clock) {
    if (!any_learned) return false;
    HOLD_TRAPS();
    *clock = learned;
    any_learned = false;
    return true;
}

bool traps_forbid(struct range bytes, bool writing, struct access *newest) {
    if (!protecting_count) return false;
    HOLD_TRAPS();
    uint64_t number = 0;
    FOR_EACH_SLOT(slot) {
        if (!forbids(slot, bytes, writing) || slot->number < number) continue;
        number = slot->number;
        *newest = slot->trap.access;
    }
    return number != 0;
}

// Reading the same address from the same place again, with no new work queued between, is polling.
static bool repeats_a_read(struct slot *slot, const struct touch *touch) {
    bool repeats = false;
    struct touch *touches = slot->trap.touches;
    if (touch->writing || slot->operations != order_operations()) return false;
    for (size_t i = 0; i < slot->trap.touch_count; i++)
        repeats |= touches[i].stack == touch->stack && touches[i].bytes.start == touch->bytes.start;
    for (size_t i = 0; i < slot->trap.touch_count; i++)
        touches[i].polls |= repeats && touches[i].bytes.start == touch->bytes.start;
    return repeats;
}

// False if the trap can take no more.
static bool add_touch(struct slot *slot, const struct touch *touch) {
    struct trap *trap = &slot->trap;
    if (slot->stage != ARMED || !touch->stack) return false;
    assume_host_learns(trap);
    if (touch->polls || repeats_a_read(slot, touch)) return false;
    if (ranges_overlap(touch->bytes, trap->access.bytes)) {
        trap->touches[trap->touch_count++] = *touch;
        slot->operations = order_operations();
        any_to_take = true;
    }
    return !touch->writing && ++slot->reads < MOST_TOUCHES;
}

// The host can now poll these pages unseen, and so learn of this work and of all that came before it.
static void give_way(struct slot *slot, bool writing) {
    struct trap *trap = &slot->trap;
    if (writing) {
        trap->host_wrote = !device_job_done(trap->after);
        move_to(slot, LIFTED);
    }
    end(slot);
    assume_host_learns(trap);
    if (trap->access.writes) end_through(&trap->clock);
}

bool traps_record(const struct touch *touch, bool can_step) {
    HOLD_TRAPS();
    bool met[MOST_TRAPS] = {false};
    bool steps = can_step;
    FOR_EACH_SLOT(slot) {
        met[slot - slots] = forbids(slot, touch->bytes, touch->writing);
        if (met[slot - slots]) steps &= add_touch(slot, touch);
    }
    void *page = (void *)round_down(touch->bytes.start, HOST_PAGE);
    if (steps && is_forbidden(touch->bytes, false) && mprotect(page, HOST_PAGE, PROT_READ) == 0) return true;
    FOR_EACH_SLOT(slot) {
        if (met[slot - slots]) give_way(slot, touch->writing);
    }
    return false;
}

void traps_close_page(uintptr_t address) {
    HOLD_TRAPS();
    if (is_forbidden(range_at(address), false))
        update_protection((struct range){round_down(address, HOST_PAGE), HOST_PAGE});
}

bool traps_lately_held(uintptr_t address) {
    // Trying again once is enough, and a real fault must get through.
    static PER_THREAD size_t retried_at;
    HOLD_TRAPS();
    FOR_EACH_ITEM (pages, lately_held) {
        if (!range_holds(*pages, address) || retried_at == lifted_count) continue;
        retried_at = lifted_count;
        return true;
    }
    return false;
}

size_t traps_begin_system_call(struct range bytes) {
    for (size_t slot = 0; slot < MOST_SYSTEM_CALLS; slot++) {
        if (!atomic_compare_exchange_strong(&system_calls[slot].start, &(uintptr_t){0}, bytes.start))
            continue;
        system_calls[slot].end = range_end(bytes);
        return slot;
    }
    calls_without_slot++;
    return MOST_SYSTEM_CALLS;
}

void traps_end_system_call(size_t slot) {
    if (slot < MOST_SYSTEM_CALLS)
        system_calls[slot].start = 0;
    else
        calls_without_slot--;
}

void traps_after_fork(void) {
    atomic_flag_clear(&locked);
    traps_lift((struct range){0, SIZE_MAX});
    slots_end = 0;
}
