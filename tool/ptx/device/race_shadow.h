// Decides whether two accesses race. It is plain C, so that tests can run it without a GPU.
//
// Each cell of the shadow remembers one write and two other accesses to a few bytes. An entry is a true and
// complete statement about one access of this launch, so a stale or lost entry can hide a race but never
// invent one. That is why threads need no lock here.
//
// The including file defines HELPER, and then the functions that are only declared below.
#pragma once

#include "tool/ptx/device/race_site.h"

#include <stdbool.h>

// Each copy of a kernel compiles this code again, and lends it registers. OPAQUE keeps the compiler from
// holding the parts that a word was made of, beside the word.
#ifdef __CUDACC__
#define NOT_UNROLLED _Pragma("unroll 1")
#define OPAQUE(word) asm volatile("" : "+r"(word))
#else
#define NOT_UNROLLED
#define OPAQUE(word) (void)(word)
#endif

// A thread's clock counts its phases (tool/ptx/synchronization.h) and its block barriers; then syncs of its
// whole warp since the last barrier; then syncs of part of the warp since the last of either. A count that
// reaches its limit orders everything.
enum {
    LAST_PHASE = (1 << 6) - 1,
    LAST_BARRIER = (1 << 14) - 1,
    LAST_WARP_SYNC = (1 << 8) - 1,
    LAST_PARTIAL_SYNC = (1 << 4) - 1
};

// The layouts of a race_entry's place, clock and event.
enum { TAG_AT = RACE_BLOCK_BITS + RACE_LAUNCH_BITS };
enum { WARP_SYNCS_AT = 4, BARRIERS_AT = 12, PHASE_AT = 26 };
enum { THREAD_AT = RACE_ACQUIRED_SHIFT, VALUE_AT = 24 };

enum { WARP_SIZE = 32, THREAD_BITS = 10, SHARED_ADDRESS_BITS = 18, ADDRESS_BITS = 47 };

// What a thread knows of its synchronization.
struct race_clock {
    uint32_t barriers, warp_syncs;
    // The low half counts the partial syncs. The high half has a bit for each lane that the thread has heard
    // from in them.
    uint64_t partial_syncs;
    // The low half counts the phases. The high half is a hash of the waits that ended them, or, with
    // RACE_IN_CLUSTER, names the block whose shared memory the thread is about to use.
    uint64_t phase;
};

enum race_found { NO_RACE, REDUNDANT_RACE, SURE_RACE }; // See race_record.may_be_redundant.

// What one visit found. A check takes its registers from the kernel, which must then spill. This is seldom
// needed, so it is volatile, which keeps it in local memory.
struct race_findings {
    enum race_found race;
    uint32_t has_agreement; // Between two sites that wrote one value.
    uint32_t agreeing_sites[2];
    struct race_entry earlier, later;

    // What judge() works on, for the same reason.
    struct race_entry mine, others[RACE_ENTRIES];
    uint32_t description, distances;
};

// One thread at one access.
struct race_visit {
    struct race_shadow *shadow;
    volatile struct race_findings *findings;
    uint32_t description; // See race_site.h.
    uint32_t heard_lanes;
    uint32_t owner; // Which shared memory it uses: see start_visit().

    // For the granule in hand.
    uint32_t cell;
    struct race_entry mine;
};
typedef struct race_visit *visit_t;

HELPER struct race_entry load_entry(uint32_t description, const struct race_entry *entry);
HELPER void store_entry(uint32_t description, struct race_entry *entry, struct race_entry value);
HELPER uint64_t exchange_word(uint64_t *word, uint64_t value);

HELPER struct race_entry kept_entry(const volatile struct race_entry *kept) {
    struct race_entry entry = {kept->place, kept->event, kept->clock};
    return entry;
}

HELPER void keep_entry(volatile struct race_entry *kept, struct race_entry entry) {
    kept->place = entry.place, kept->event = entry.event, kept->clock = entry.clock;
}

HELPER uint32_t bits_of(uint64_t word, int at, int count) {
    return (uint32_t)(word >> at) & ((1U << count) - 1);
}

HELPER uint32_t site_of(struct race_entry entry) { return bits_of(entry.event, 0, RACE_SITE_BITS); }
HELPER uint32_t access_of(struct race_entry entry) { return bits_of(entry.event, RACE_ACCESS_SHIFT, 3); }
HELPER uint32_t thread_of(struct race_entry entry) { return bits_of(entry.event, THREAD_AT, THREAD_BITS); }
HELPER uint32_t value_of(struct race_entry entry) { return bits_of(entry.event, VALUE_AT, 8); }
HELPER uint32_t block_of(struct race_entry entry) { return bits_of(entry.place, 0, RACE_BLOCK_BITS); }

HELPER uint32_t launch_of(struct race_entry entry) {
    return bits_of(entry.place, RACE_BLOCK_BITS, RACE_LAUNCH_BITS);
}

HELPER bool is_for_one_block(uint32_t description) {
    return (description & (RACE_IS_SHARED | RACE_IN_CLUSTER)) == RACE_IS_SHARED;
}

HELPER bool is_same_place(uint32_t description, struct race_entry a, struct race_entry b) {
    return (a.place ^ b.place) >> (is_for_one_block(description) ? 0 : RACE_BLOCK_BITS) == 0;
}

HELPER uint32_t hash_of(uint64_t word) {
    word *= 0x9e3779b97f4a7c15U;
    return (uint32_t)(((word ^ word >> 32) * 0xd6e8feb86659fd93U) >> 32);
}

// What a lane knows once it has heard from another in a partial sync.
HELPER uint64_t joined_clocks(uint64_t mine, uint64_t other) {
    uint32_t partial = bits_of(mine, 0, 4);
    if (bits_of(other, 0, 4) > partial) partial = bits_of(other, 0, 4);
    return (mine & ~(uint64_t)LAST_PARTIAL_SYNC) | other >> 32 << 32 | partial;
}

// `joined` has the clocks of all the lanes in `mask`.
HELPER uint64_t after_partial_sync(uint64_t joined, uint32_t mask) {
    return (joined | (uint64_t)mask << 32) + (bits_of(joined, 0, 4) < LAST_PARTIAL_SYNC);
}

// A wait at a named barrier or an mbarrier ends a phase. `wait` says which one it was, and `arrivals` is a
// hash of the thread's arrivals so far. Threads that agree in all their waits have not been ordered by them.
HELPER uint64_t after_wait(uint64_t phase, uint32_t wait, uint32_t arrivals) {
    uint64_t history = hash_of(hash_of(phase ^ wait) | (uint64_t)arrivals << 32);
    return history << 32 | ((uint32_t)phase + ((uint32_t)phase < LAST_PHASE));
}

HELPER uint32_t at_most(uint32_t count, uint32_t last) { return count < last ? count : last; }

HELPER uint32_t packed_clock(struct race_clock clock) {
    return at_most((uint32_t)clock.phase, LAST_PHASE) << PHASE_AT |
           at_most(clock.barriers, LAST_BARRIER) << BARRIERS_AT |
           at_most(clock.warp_syncs, LAST_WARP_SYNC) << WARP_SYNCS_AT | bits_of(clock.partial_syncs, 0, 4);
}

// Each block has its own shared memory. Threads whose waits differ may be ordered, so they use different
// cells too, and never meet.
HELPER struct race_visit start_visit(struct race_shadow *shadow, volatile struct race_findings *findings,
                                     uint32_t launch, uint32_t block, uint32_t thread,
                                     struct race_clock clock, uint32_t description) {
    uint32_t owner = bits_of(clock.phase, 32, ADDRESS_BITS - SHARED_ADDRESS_BITS) ^
                     (description & RACE_IN_CLUSTER ? 0 : block);
    struct race_entry mine = {(uint64_t)launch << RACE_BLOCK_BITS | block,
                              bits_of(description, 0, THREAD_AT) | thread << THREAD_AT, packed_clock(clock)};
    struct race_visit visit = {shadow, findings, description, (uint32_t)(clock.partial_syncs >> 32),
                               owner,  0,        mine};
    findings->race = NO_RACE;
    findings->has_agreement = false;
    return visit;
}

// Finds the cell for the granule at `address`, and makes the entry for an access to it.
HELPER void turn_to(visit_t visit, uint64_t address, uint32_t access, uint32_t value_hash) {
    uint64_t key = address >> bits_of(visit->description, RACE_GRAIN_SHIFT, 3);
    if (visit->description & RACE_IS_SHARED)
        key |= (uint64_t)1 << ADDRESS_BITS | (uint64_t)visit->owner << SHARED_ADDRESS_BITS;
    uint32_t tag = (uint32_t)(key >> RACE_CELL_BITS);
    // A multiple of a warp, so that aligned words fill whole cache lines.
    uint32_t displacement = tag * 0x9e3779b1U >> (32 - RACE_CELL_BITS) & ~(WARP_SIZE - 1U);
    visit->cell = bits_of(key + displacement, 0, RACE_CELL_BITS);
    visit->mine.place = (uint64_t)tag << TAG_AT | (visit->mine.place & (((uint64_t)1 << TAG_AT) - 1));
    visit->mine.event = (bits_of(visit->mine.event, 0, VALUE_AT) & ~(7U << RACE_ACCESS_SHIFT)) |
                        access << RACE_ACCESS_SHIFT | value_hash << VALUE_AT;
}

HELPER struct race_entry entry_at(visit_t visit, uint32_t slot) {
    return load_entry(visit->description, &visit->shadow->entries[slot][visit->cell]);
}

HELPER void remember(visit_t visit, uint32_t slot) {
    store_entry(visit->description, &visit->shadow->entries[slot][visit->cell], visit->mine);
}

// The block and the thread, as one number.
HELPER uint32_t party_of(struct race_entry entry) {
    return block_of(entry) << THREAD_BITS | thread_of(entry);
}

// An enum race_distance, whatever the two have synchronized.
HELPER uint32_t threads_apart(struct race_entry a, struct race_entry b) {
    uint32_t difference = (a.event ^ b.event) & ((1U << THREAD_BITS) - 1) << THREAD_AT;
    if (bits_of(a.place ^ b.place, 0, RACE_BLOCK_BITS)) return RACE_IN_GRID;
    return difference >= WARP_SIZE << THREAD_AT ? RACE_IN_BLOCK : difference ? RACE_IN_WARP : RACE_ORDERED;
}

// Whether a count of the clock, which starts at bit `at`, may have changed between two entries.
HELPER bool may_differ(struct race_entry mine, struct race_entry other, int at, uint32_t last) {
    return (mine.clock ^ other.clock) & last << at || (~mine.clock & last << at) == 0;
}

// An enum race_distance: how far the thread is from an earlier access that nothing orders before its own.
HELPER uint32_t distance_to(visit_t visit, struct race_entry other) {
    struct race_entry mine = visit->mine;
    bool is_in_block = bits_of(mine.place ^ other.place, 0, RACE_BLOCK_BITS) == 0;
    if (!is_same_place(visit->description, mine, other) || may_differ(mine, other, PHASE_AT, LAST_PHASE) ||
        (is_in_block && may_differ(mine, other, BARRIERS_AT, LAST_BARRIER)))
        return RACE_ORDERED;
    uint32_t distance = threads_apart(mine, other);
    if (distance != RACE_IN_WARP) return distance;

    if (may_differ(mine, other, WARP_SYNCS_AT, LAST_WARP_SYNC)) return RACE_ORDERED;
    uint32_t partial = mine.clock & LAST_PARTIAL_SYNC;
    bool is_later = partial > (other.clock & LAST_PARTIAL_SYNC) || partial == LAST_PARTIAL_SYNC;
    return is_later && visit->heard_lanes >> thread_of(other) % WARP_SIZE & 1 ? RACE_ORDERED : RACE_IN_WARP;
}

HELPER bool is_write(uint32_t access) { return access >= RACE_WRITE && access <= RACE_COPY; }

// Whether two accesses need an order. `a` is the one that enum race_access lists first.
HELPER bool need_order(struct race_entry a, struct race_entry b, uint32_t distance, bool is_shared) {
    uint32_t first = access_of(a);
    uint32_t second = access_of(b);
    if (first <= RACE_COMPARED_READ) {
        if (second == RACE_IDEMPOTENT) return first == RACE_READ && is_shared;
        return second >= RACE_WRITE && second != RACE_SAME_WRITE;
    }
    if (is_write(second)) return first != RACE_COPY && value_of(a) != value_of(b);
    return is_write(first) || (distance == RACE_IN_GRID && !is_shared &&
                               (first == RACE_BLOCK_ATOMIC || second == RACE_BLOCK_ATOMIC));
}

HELPER uint32_t *signal_of(struct race_shadow *shadow, uint32_t party) {
    return &shadow->signals[party / WARP_SIZE * 0x9e3779b1U >> (32 - RACE_SIGNAL_BITS)];
}

// A flag that lacks a fence still keeps what follows it from happening early. Only a read can then go wrong,
// by finding an old value.
HELPER bool may_be_ordered_by_flag(visit_t visit, struct race_entry mine, struct race_entry other,
                                   uint32_t distance) {
    uint32_t acquired = bits_of(visit->description, RACE_ACQUIRED_SHIFT, 2);
    uint32_t released = bits_of(other.event, RACE_RELEASED_SHIFT, 2);
    uint32_t needed =
        distance == RACE_IN_GRID && access_of(mine) == RACE_READ ? RACE_GRID_SCOPE : RACE_BLOCK_SCOPE;
    if (acquired < needed || released < needed) return false;
    return !(other.event & RACE_NEEDS_OWN_SIGNAL) ||
           *(volatile uint32_t *)signal_of(visit->shadow, party_of(other)) >= launch_of(mine);
}

HELPER bool races(visit_t visit, struct race_entry mine, struct race_entry other, uint32_t distance) {
    uint32_t description = visit->description;
    // No barrier orders a copy that has not been waited for. A flag may tell of a wait by another thread.
    if (access_of(other) == RACE_COPY)
        return access_of(mine) != RACE_COPY && bits_of(description, RACE_ACQUIRED_SHIFT, 2) == RACE_NO_SCOPE;
    if (distance < bits_of(description, RACE_DISTANCE_SHIFT, 2)) return false;
    bool is_first = access_of(mine) <= access_of(other);
    return need_order(is_first ? mine : other, is_first ? other : mine, distance,
                      description & RACE_IS_SHARED) &&
           !may_be_ordered_by_flag(visit, mine, other, distance);
}

HELPER void note_race(visit_t visit, struct race_entry mine, struct race_entry other, bool may_be_redundant) {
    volatile struct race_findings *findings = visit->findings;
    if (findings->race >= (may_be_redundant ? REDUNDANT_RACE : SURE_RACE)) return;
    findings->race = may_be_redundant ? REDUNDANT_RACE : SURE_RACE;
    keep_entry(&findings->earlier, other);
    keep_entry(&findings->later, mine);
}

HELPER void note_conflict(visit_t visit, struct race_entry mine, struct race_entry other) {
    bool reads_write = access_of(mine) <= RACE_COMPARED_READ && is_write(access_of(other));
    bool overwrites_read = access_of(other) <= RACE_COMPARED_READ && is_write(access_of(mine));
    bool saw_other_value = access_of(mine) == RACE_WRITE && value_of(mine) != value_of(other);
    note_race(visit, mine, other, reads_write || (overwrites_read && !saw_other_value));
}

// The entry is this thread's own, from the same kind of access with no sync since.
HELPER bool is_repeat(struct race_entry mine, struct race_entry other) {
    return ((mine.place ^ other.place) | (mine.clock ^ other.clock) |
            (mine.event ^ other.event) >> RACE_SITE_BITS) == 0;
}

// A cell as the thread saw it, and its distance to each entry.
struct cell_view {
    struct race_entry write, first, second;
    uint32_t to_write, to_first, to_second;
};

// The loads come first, so that they overlap.
HELPER struct cell_view look(visit_t visit) {
    struct cell_view view = {entry_at(visit, RACE_LAST_WRITE), entry_at(visit, RACE_FIRST_OTHER),
                             entry_at(visit, RACE_SECOND_OTHER)};
    view.to_write = distance_to(visit, view.write);
    view.to_first = distance_to(visit, view.first);
    view.to_second = distance_to(visit, view.second);
    return view;
}

HELPER uint32_t sum_of(struct race_entry entry) {
    return (uint32_t)entry.place + (uint32_t)(entry.place >> 32) + entry.event + entry.clock;
}

// A checksum of the cell as the thread saw it, but with its own entry in `slot`.
HELPER uint32_t sum_with_mine(visit_t visit, struct cell_view view, uint32_t slot) {
    return sum_of(slot == RACE_LAST_WRITE ? visit->mine : view.write) +
           sum_of(slot == RACE_FIRST_OTHER ? visit->mine : view.first) +
           sum_of(slot == RACE_SECOND_OTHER ? visit->mine : view.second);
}

HELPER uint32_t sum_of_cell(visit_t visit) {
    return sum_of(entry_at(visit, RACE_LAST_WRITE)) + sum_of(entry_at(visit, RACE_FIRST_OTHER)) +
           sum_of(entry_at(visit, RACE_SECOND_OTHER));
}

// A quick test, which in a correct kernel nearly always holds. Two reads or two atomics of one kind cannot
// race, unless the atomics have the scope of a block.
HELPER bool is_surely_in_order(struct race_entry mine, struct cell_view view) {
    bool is_shareable = access_of(mine) != RACE_BLOCK_ATOMIC;
    return view.to_write == RACE_ORDERED && access_of(view.write) != RACE_COPY &&
           (view.to_first == RACE_ORDERED || (is_shareable && access_of(view.first) == access_of(mine))) &&
           (view.to_second == RACE_ORDERED || (is_shareable && access_of(view.second) == access_of(mine)));
}

HELPER void judge(visit_t visit, struct cell_view view) {
    volatile struct race_findings *kept = visit->findings;
    keep_entry(&kept->mine, visit->mine);
    keep_entry(&kept->others[RACE_LAST_WRITE], view.write);
    keep_entry(&kept->others[RACE_FIRST_OTHER], view.first);
    keep_entry(&kept->others[RACE_SECOND_OTHER], view.second);
    kept->description = visit->description;
    kept->distances = view.to_write | view.to_first << 2 | view.to_second << 4;
    NOT_UNROLLED
    for (int i = 0; i < RACE_ENTRIES; i++) {
        struct race_visit copy = {visit->shadow, kept, kept->description};
        struct race_entry mine = kept_entry(&kept->mine);
        struct race_entry other = kept_entry(&kept->others[i]);
        if (is_same_place(copy.description, mine, other) &&
            races(&copy, mine, other, bits_of(kept->distances, 2 * i, 2)))
            note_conflict(&copy, mine, other);
    }
}

// It is of the same kind, or about another place.
HELPER bool is_alike(visit_t visit, struct race_entry other) {
    return !is_same_place(visit->description, visit->mine, other) ||
           access_of(visit->mine) == access_of(other);
}

// Which entry is to remember an access, or RACE_ENTRIES if the cell says as much already. Of the reads and
// atomics, it keeps two threads that are as far apart as any, so that a writer is at least that far from one
// of them.
HELPER uint32_t slot_for(visit_t visit, struct cell_view view) {
    struct race_entry mine = visit->mine;
    if (is_write(access_of(mine))) {
        bool is_weaker = access_of(mine) == RACE_SAME_WRITE && view.to_write != RACE_ORDERED;
        return is_weaker || is_repeat(mine, view.write) ? RACE_ENTRIES : RACE_LAST_WRITE;
    }
    if (is_repeat(mine, view.first) || is_repeat(mine, view.second)) return RACE_ENTRIES;
    bool is_like_first = is_alike(visit, view.first);
    // What is ordered before this thread may still race with another block, so the last of its kind stays.
    if (!is_for_one_block(visit->description) && is_like_first != is_alike(visit, view.second))
        return is_like_first ? RACE_FIRST_OTHER : RACE_SECOND_OTHER;
    bool is_second_ordered = view.to_second == RACE_ORDERED;
    // An entry that is ordered before this one gives way to it, and one of the same kind does so first.
    if (view.to_first == RACE_ORDERED && (is_like_first || !is_second_ordered)) return RACE_FIRST_OTHER;
    return is_second_ordered || view.to_first > threads_apart(view.first, view.second) ? RACE_SECOND_OTHER
                                                                                       : RACE_ENTRIES;
}

// Two threads that write at the same moment could each miss the other's entry, so they also exchange one
// word, of hashes. If they store one value, their sites are noted, or we would accuse their reads. If not,
// the second waits a little for the first one's entry.
HELPER void meet_last_writer(visit_t visit, uint32_t value_hash) {
    enum { WRITER_AT = RACE_SITE_BITS, HASHED_VALUE_AT = 38, HASHED_PLACE_AT = 52, MOST_TRIES = 32 };
    struct race_entry mine = visit->mine;
    uint64_t barriers = visit->description & RACE_IS_SHARED ? mine.clock >> BARRIERS_AT : 0;
    uint64_t place = hash_of(mine.place >> RACE_BLOCK_BITS ^ barriers << 44);
    uint64_t word = place << HASHED_PLACE_AT | (uint64_t)bits_of(value_hash, 0, 14) << HASHED_VALUE_AT |
                    (uint64_t)party_of(mine) << WRITER_AT | site_of(mine);
    uint64_t last = exchange_word(&visit->shadow->last_writers[visit->cell], word);
    if ((last ^ word) >> HASHED_PLACE_AT || bits_of(last ^ word, WRITER_AT, 30) == 0) return;
    if ((last ^ word) >> HASHED_VALUE_AT == 0) {
        visit->findings->has_agreement = true;
        visit->findings->agreeing_sites[0] = bits_of(word, 0, WRITER_AT);
        visit->findings->agreeing_sites[1] = bits_of(last, 0, WRITER_AT);
        return;
    }
    NOT_UNROLLED
    for (int tries = 0; tries < MOST_TRIES; tries++)
        if (party_of(entry_at(visit, RACE_LAST_WRITE)) == bits_of(last, WRITER_AT, 30)) return;
}

// Judges and remembers an access to one granule, which holds `held`. `value` is what a write stores, or the
// source of a copy.
HELPER void visit_granule(visit_t visit, uint64_t address, uint64_t held, uint64_t value) {
    uint32_t access = bits_of(visit->description, RACE_ACCESS_SHIFT, 3);
    uint32_t value_hash = hash_of(is_write(access) ? value : held);
    // Until a block has synchronized, its shared memory holds what it does by chance.
    bool is_defined = !(visit->description & RACE_IS_SHARED) || visit->mine.clock;
    if (access == RACE_WRITE && held == value && is_defined) access = RACE_SAME_WRITE;
    turn_to(visit, address, access, value_hash);
    if (is_write(access)) meet_last_writer(visit, value_hash);

    // Looking again after the store finds a thread that came at the same moment, and may have taken the slot.
    NOT_UNROLLED
    for (int round = 0; round < 2; round++) {
        OPAQUE(visit->mine.event);
        OPAQUE(visit->mine.clock);
        OPAQUE(visit->cell);
        struct cell_view view = look(visit);
        uint32_t slot = slot_for(visit, view);
        bool is_done = slot == RACE_ENTRIES || (round > 0 && slot == RACE_LAST_WRITE);
        uint32_t expected = sum_with_mine(visit, view, slot);
        if (!is_done) remember(visit, slot);
        if (!is_surely_in_order(visit->mine, view)) judge(visit, view);
        if (is_done || sum_of_cell(visit) == expected) return;
    }
}

// The thread has waited for its copy to this granule, which from now on is a write like any other.
HELPER void finish_copy(visit_t visit, uint64_t address) {
    turn_to(visit, address, RACE_WRITE, 0);
    struct race_entry pending = entry_at(visit, RACE_LAST_WRITE);
    visit->mine.event |= value_of(pending) << VALUE_AT;
    if (pending.place == visit->mine.place && access_of(pending) == RACE_COPY &&
        thread_of(pending) == thread_of(visit->mine))
        remember(visit, RACE_LAST_WRITE);
}

// Each thread writes its site here before a barrier, and compares afterwards. These cells stand for addresses
// past any shared memory. Two take turns, since a thread may reach the next barrier before another compares.
HELPER void turn_to_barrier(visit_t visit) {
    turn_to(visit, (1U << SHARED_ADDRESS_BITS) - 1 - (visit->mine.clock >> BARRIERS_AT) % 2, RACE_WRITE, 0);
}

HELPER void arrive_at_barrier(visit_t visit) {
    turn_to_barrier(visit);
    remember(visit, RACE_LAST_WRITE);
}

// The clock is as it was on arrival.
HELPER void leave_barrier(visit_t visit) {
    turn_to_barrier(visit);
    struct race_entry mine = visit->mine;
    struct race_entry other = entry_at(visit, RACE_LAST_WRITE);
    if (other.place == mine.place && !may_differ(mine, other, BARRIERS_AT, LAST_BARRIER) &&
        site_of(other) != site_of(mine))
        note_race(visit, mine, other, false);
}
