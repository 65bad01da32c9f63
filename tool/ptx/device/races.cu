// The checks for races, barriers and masks, as instrumented kernels call them.
#include "tool/ptx/device/report.h"
#include "tool/ptx/device/suspect.h"
// After HELPER is defined.
#include "tool/ptx/device/race_shadow.h"

constexpr uint64_t LOWEST_ADDRESS = 1 << 16;

// What a record needs beside the two entries.
struct race_reporter {
    launch_t launch;
    race_problem problem;
    uint32_t origin;
    uint64_t offset;
};

// Only one block uses a cell for its shared memory, so the first cache may serve it.
HELPER race_entry load_entry(const race_visit *visit, const race_entry *entry) {
    race_entry value;
    if (visit->description & RACE_IS_SHARED)
        asm volatile("ld.relaxed.cta.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(value.place), "=l"(value.event)
                     : "l"(entry));
    else
        asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(value.place), "=l"(value.event)
                     : "l"(entry));
    return value;
}

HELPER void store_entry(const race_visit *visit, race_entry *entry, race_entry value) {
    if (visit->description & RACE_IS_SHARED)
        asm volatile("st.relaxed.cta.global.v2.u64 [%2], {%0, %1};" ::"l"(value.place), "l"(value.event),
                     "l"(entry));
    else
        asm volatile("st.relaxed.gpu.global.v2.u64 [%2], {%0, %1};" ::"l"(value.place), "l"(value.event),
                     "l"(entry));
}

HELPER uint64_t exchange_word(uint64_t *word, uint64_t value) {
    asm volatile("atom.global.exch.b64 %0, [%1], %0;" : "+l"(value) : "l"(word));
    return value;
}

HELPER volatile race_log *log_of(launch_t launch) { return &((violation_log *)launch->log)->races; }

// A claim holds twice the number of the launch, plus one once its record is whole.
HELPER uint32_t *claim_of(launch_t launch, uint32_t slot) {
    return &((race_shadow *)launch->races.shadow)->record_claims[slot];
}

// The record in this slot, for the first thread of the launch to ask.
HELPER volatile race_record *claim_record(launch_t launch, uint32_t slot) {
    uint32_t mine = 2 * launch->races.launch;
    if (*(volatile uint32_t *)claim_of(launch, slot) >= mine ||
        atomicMax(claim_of(launch, slot), mine) >= mine)
        return nullptr;
    return &log_of(launch)->records[slot];
}

HELPER void publish_record(launch_t launch, uint32_t slot, uint32_t problem) {
    log_of(launch)->is_changed = 1;
    __threadfence_system();
    log_of(launch)->records[slot].problem = problem;
    __threadfence_system();
    atomicMax(claim_of(launch, slot), 2 * launch->races.launch + 1);
}

HELPER void write_party(volatile race_party *party, race_entry entry) {
    party->site = site_of(entry);
    party->block = block_of(entry);
    party->thread = thread_of(entry);
    party->access = access_of(entry);
}

HELPER void report_race(const race_visit *visit, race_entry earlier, race_entry later,
                        bool may_be_redundant) {
    auto *reporter = (const race_reporter *)visit->reporter;
    uint32_t slot = hash_of(site_of(earlier) << 16 | site_of(later) << 1 | may_be_redundant) % RACE_RECORDS;
    volatile race_record *record = claim_record(reporter->launch, slot);
    if (!record) return;
    record->may_be_redundant = may_be_redundant;
    write_party(&record->earlier, earlier);
    write_party(&record->later, later);
    record->origin = reporter->origin & ~ORIGIN_PRIVATE_FLAGS;
    record->offset = reporter->offset;
    publish_record(reporter->launch, slot, reporter->problem);
}

HELPER void report_agreement(const race_visit *visit, uint32_t site) {
    uint32_t *claim = &visit->shadow->agreement_claims[site];
    if (*(volatile uint32_t *)claim == visit->launch || atomicExch(claim, visit->launch) == visit->launch)
        return;
    volatile race_log *log = log_of(((const race_reporter *)visit->reporter)->launch);
    log->writes_agree[site] = 1;
    log->is_changed = 1;
}

HELPER race_visit visit_for(race_reporter *reporter, uint32_t description, uint32_t barriers,
                            uint32_t warp_syncs, uint64_t partial_syncs) {
    return {(race_shadow *)reporter->launch->races.shadow,
            reporter->launch->races.launch,
            (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x,
            (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x,
            barriers,
            warp_syncs,
            partial_syncs,
            description,
            reporter};
}

HELPER uint32_t size_of(uint32_t description) { return bits_of(description, RACE_SIZE_SHIFT, 5); }
HELPER uint32_t grain_of(uint32_t description) { return 1U << bits_of(description, RACE_GRAIN_SHIFT, 3); }

// A granule of 16 bytes is folded into 8.
HELPER uint64_t folded(uint64_t low, uint64_t high) { return low ^ high * 0x9e3779b97f4a7c15U; }

HELPER uint64_t held_at(const volatile void *at, uint32_t grain) {
    if (grain == 4) return *(const volatile uint32_t *)at;
    if (grain == 1) return *(const volatile uint8_t *)at;
    if (grain == 2) return *(const volatile uint16_t *)at;
    auto *words = (const volatile uint64_t *)at;
    return grain == 8 ? words[0] : folded(words[0], words[1]);
}

HELPER uint64_t part_of(uint64_t low, uint64_t high, uint32_t first, uint32_t grain) {
    if (grain == 16) return folded(low, high);
    return (first < 8 ? low : high) >> first % 8 * 8 & UINT64_MAX >> (64 - 8 * grain);
}

// Runs just before an access, whose address is generic. `low` and `high` hold the bytes that a store writes.
ENTRY void cudaguard_race(launch_t launch, uint32_t description, uint64_t address, uint32_t barriers,
                          uint32_t warp_syncs, uint64_t partial_syncs, uint64_t low, uint64_t high,
                          uint32_t origin, uint64_t offset) {
    bool is_shared = description & RACE_IS_SHARED;
    uint32_t grain = grain_of(description);
    uint64_t place = is_shared ? __cvta_generic_to_shared((void *)address) : address;
    bool is_possible = is_shared ? place < (1U << SHARED_ADDRESS_BITS) - RACE_WIDEST_ACCESS
                                 : address >= LOWEST_ADDRESS && address >> ADDRESS_BITS == 0;
    if (!is_possible || place & (grain - 1)) return;

    race_reporter reporter = {launch, is_shared ? RACE_IN_SHARED : RACE_IN_GLOBAL, origin, offset};
    race_visit visit = visit_for(&reporter, description, barriers, warp_syncs, partial_syncs);
    uint32_t access = bits_of(description, RACE_ACCESS_SHIFT, 3);
#pragma unroll 1
    for (uint32_t first = 0; first < size_of(description); first += grain) {
        uint64_t held = access <= RACE_WRITE ? held_at((void *)(address + first), grain) : 0;
        visit_granule(&visit, place + first, held,
                      access == RACE_COPY ? low + first : part_of(low, high, first, grain));
    }
}

// Whether the thread can keep track of one more cp.async. If so, the caller checks it as an access.
ENTRY uint32_t cudaguard_begin_copy(launch_t, race_thread *thread, uint32_t description, uint32_t address) {
    if (thread->copy_count == RACE_MOST_COPIES) return false;
    thread->copies[thread->copy_count++] = {address, description, thread->committed_groups};
    return true;
}

// The thread has waited for all but its `pending` latest groups. With -1, for uncommitted copies too.
ENTRY void cudaguard_wait_for_copies(launch_t launch, race_thread *thread, int32_t pending, uint32_t barriers,
                                     uint32_t warp_syncs, uint64_t partial_syncs) {
    race_reporter reporter = {launch};
    uint32_t kept = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < thread->copy_count; i++) {
        race_thread::race_copy copy = thread->copies[i];
        if ((int32_t)(thread->committed_groups - copy.group) <= pending) {
            thread->copies[kept++] = copy;
            continue;
        }
        race_visit visit = visit_for(&reporter, copy.description, barriers, warp_syncs, partial_syncs);
#pragma unroll 1
        for (uint32_t first = 0; first < size_of(copy.description); first += grain_of(copy.description))
            finish_copy(&visit, copy.address + first);
    }
    thread->copy_count = kept;
}

HELPER uint32_t own_lane() {
    return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % WARP_SIZE;
}

// Goes with an instruction at which the lanes of `mask` meet, so they all come here too. Takes and returns
// race_visit.partial_syncs.
ENTRY uint64_t cudaguard_sync_lanes(launch_t, uint32_t mask, uint64_t clock) {
    int all_agree;
    __match_all_sync(mask, clock, &all_agree);
    uint64_t joined = clock;
#pragma unroll 1
    for (uint32_t lanes = all_agree ? 0 : mask; lanes; lanes &= lanes - 1)
        joined = joined_clocks(joined, __shfl_sync(mask, clock, __ffs(lanes) - 1));
    return after_partial_sync(joined, mask);
}

ENTRY void cudaguard_arrive_at_barrier(launch_t launch, uint32_t site, uint32_t barriers) {
    race_reporter reporter = {launch};
    race_visit visit = visit_for(&reporter, site | RACE_IS_SHARED, barriers, 0, 0);
    arrive_at_barrier(&visit);
}

ENTRY void cudaguard_leave_barrier(launch_t launch, uint32_t site, uint32_t barriers) {
    race_reporter reporter = {launch, RACE_DIFFERENT_BARRIERS};
    race_visit visit = visit_for(&reporter, site | RACE_IS_SHARED, barriers, 0, 0);
    leave_barrier(&visit);
}

// `lane`, this thread's own or the one that it reads from, is not in the mask.
ENTRY void cudaguard_bad_mask(launch_t launch, uint32_t site, uint32_t mask, uint32_t lane) {
    if (!launch->races.shadow) return;
    uint32_t slot = hash_of(site) % RACE_RECORDS;
    if (volatile race_record *record = claim_record(launch, slot)) {
        race_reporter reporter = {launch};
        race_visit visit = visit_for(&reporter, 0, 0, 0, 0);
        record->later.site = site;
        record->later.block = visit.block;
        record->later.thread = visit.thread;
        record->mask = mask;
        record->source_lane = lane;
        publish_record(launch, slot, lane == own_lane() ? RACE_LANE_NOT_IN_MASK : RACE_SOURCE_NOT_IN_MASK);
    }
}

// The `active` lanes are at a warp sync, and some of the `callers`, for which its guard holds, are missing
// from their own masks. Returns a mask with which this lane can go on. It waits for no lane that the given
// mask would not.
ENTRY uint32_t cudaguard_mend_mask(launch_t launch, uint32_t site, uint32_t mask, uint32_t active,
                                   uint32_t callers) {
    uint32_t peers = __match_any_sync(active, mask) & callers;
    bool is_missing = (callers & ~mask) >> own_lane() & 1;
    if (is_missing) cudaguard_bad_mask(launch, site, mask, own_lane());
    __syncwarp(active);
    if ((mask & ~peers) == 0) return peers;
    return is_missing ? peers & ~mask : mask;
}
