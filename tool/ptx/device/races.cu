// The checks for races, barriers and masks, as instrumented kernels call them.
#include "tool/ptx/device/report.h"
#include "tool/ptx/device/suspect.h"
// After HELPER is defined.
#include "tool/ptx/device/race_shadow.h"

constexpr uint64_t LOWEST_ADDRESS = 1 << 16;
constexpr uint32_t WINDOW_MASK = (1 << 24) - 1; // The bits above give the block's rank in its cluster.

// What a visit found, with what its report needs.
struct race_report {
    race_findings findings;
    launch_t launch;
    uint64_t offset;
    uint32_t origin;
};

// Only one block uses a cell for its own shared memory, so the first cache may serve it.
HELPER race_entry load_entry(uint32_t description, const race_entry *entry) {
    uint64_t place, rest;
    if (is_for_one_block(description))
        asm volatile("ld.relaxed.cta.global.v2.u64 {%0, %1}, [%2];" : "=l"(place), "=l"(rest) : "l"(entry));
    else
        asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];" : "=l"(place), "=l"(rest) : "l"(entry));
    return {place, (uint32_t)rest, (uint32_t)(rest >> 32)};
}

HELPER void store_entry(uint32_t description, race_entry *entry, race_entry value) {
    uint64_t rest = (uint64_t)value.clock << 32 | value.event;
    if (is_for_one_block(description))
        asm volatile("st.relaxed.cta.global.v2.u64 [%2], {%0, %1};" ::"l"(value.place), "l"(rest),
                     "l"(entry));
    else
        asm volatile("st.relaxed.gpu.global.v2.u64 [%2], {%0, %1};" ::"l"(value.place), "l"(rest),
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

HELPER void log_race(volatile race_report *report, race_problem problem) {
    volatile race_findings *found = &report->findings;
    bool may_be_redundant = found->race == REDUNDANT_RACE;
    uint32_t sites = site_of(kept_entry(&found->earlier)) << 16 | site_of(kept_entry(&found->later)) << 1;
    uint32_t slot = hash_of(sites | may_be_redundant) % RACE_RECORDS;
    volatile race_record *record = claim_record(report->launch, slot);
    if (!record) return;
    record->may_be_redundant = may_be_redundant;
    write_party(&record->earlier, kept_entry(&found->earlier));
    write_party(&record->later, kept_entry(&found->later));
    record->origin = report->origin & ~ORIGIN_PRIVATE_FLAGS;
    record->offset = report->offset;
    publish_record(report->launch, slot, problem);
}

HELPER void log_agreement(launch_t launch, uint32_t site) {
    uint32_t *claim = &((race_shadow *)launch->races.shadow)->agreement_claims[site];
    uint32_t mine = launch->races.launch;
    if (*(volatile uint32_t *)claim == mine || atomicExch(claim, mine) == mine) return;
    log_of(launch)->writes_agree[site] = 1;
    log_of(launch)->is_changed = 1;
}

// `address` is that of a race_report, in local space.
ENTRY void cudaguard_log_race(size_t address, race_problem problem) {
    auto *report = (volatile race_report *)__cvta_local_to_generic(address);
#pragma unroll 1
    for (int i = 0; report->findings.has_agreement && i < 2; i++)
        log_agreement(report->launch, report->findings.agreeing_sites[i]);
    if (report->findings.race) log_race(report, problem);
}

HELPER void log_findings(volatile race_report *report, race_problem problem) {
    if (report->findings.race | report->findings.has_agreement)
        cudaguard_log_race(__cvta_generic_to_local((void *)report), problem);
}

HELPER uint32_t own_block() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
HELPER uint32_t own_thread() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
HELPER uint32_t own_lane() { return own_thread() % WARP_SIZE; }

// These two fields of race_parameters are arguments, since a function reads the kernel's parameters slowly.
#define SHADOW_PARAMETERS launch_t launch, race_shadow *shadow, uint32_t launch_number
#define START_VISIT(report, description, ...)                                                                \
    ((report).launch = launch, start_visit(shadow, &(report).findings, launch_number, own_block(),           \
                                           own_thread(), {__VA_ARGS__}, description))

HELPER uint32_t size_of(uint32_t description) { return bits_of(description, RACE_SIZE_SHIFT, 5); }
HELPER uint32_t grain_of(uint32_t description) { return 1U << bits_of(description, RACE_GRAIN_SHIFT, 3); }

HELPER uint64_t held_at(const volatile void *at, uint32_t grain) {
    if (grain == 4) return *(const volatile uint32_t *)at;
    if (grain == 1) return *(const volatile uint8_t *)at;
    if (grain == 2) return *(const volatile uint16_t *)at;
    auto *words = (const volatile uint64_t *)at;
    return grain == 8 ? words[0] : words[0] ^ words[1] * RACE_FOLDING_FACTOR;
}

HELPER uint64_t place_of(uint64_t address, uint32_t description) {
    return description & RACE_IS_SHARED ? __cvta_generic_to_shared((void *)address) & WINDOW_MASK : address;
}

// Runs just before an access, for each of its granules. The address is generic. `value` is what a write
// stores, or where a copy reads.
#define GRANULE_PARAMETERS                                                                                   \
    SHADOW_PARAMETERS, uint32_t description, uint64_t address, uint64_t value, uint32_t barriers,            \
        uint32_t warp_syncs, uint64_t partial_syncs, uint64_t phase, uint32_t origin, uint64_t offset

// The compiler leaves out what `space`, which is part of the description, does not need.
#define CHECK_GRANULE(space)                                                                                 \
    check_granule(launch, shadow, launch_number,                                                             \
                  description & ~(RACE_IS_SHARED | RACE_IN_CLUSTER) | (space), address, value, barriers,     \
                  warp_syncs, partial_syncs, phase, origin, offset)

HELPER void check_granule(GRANULE_PARAMETERS) {
    uint64_t place = place_of(address, description);
    bool is_possible = description & RACE_IS_SHARED
                           ? place < (1U << SHARED_ADDRESS_BITS) - RACE_WIDEST_ACCESS
                           : address >= LOWEST_ADDRESS && address >> ADDRESS_BITS == 0;
    if (!is_possible || place & (grain_of(description) - 1)) return;

    volatile race_report report;
    report.offset = offset, report.origin = origin;
    race_visit visit = START_VISIT(report, description, barriers, warp_syncs, partial_syncs, phase);
    bool needs_held = bits_of(description, RACE_ACCESS_SHIFT, 3) <= RACE_WRITE;
    visit_granule(&visit, place, needs_held ? held_at((void *)address, grain_of(description)) : 0, value);
    log_findings(&report, description & RACE_IS_SHARED ? RACE_IN_SHARED : RACE_IN_GLOBAL);
}

ENTRY void cudaguard_race_in_global(GRANULE_PARAMETERS) { CHECK_GRANULE(0); }
ENTRY void cudaguard_race_in_shared(GRANULE_PARAMETERS) { CHECK_GRANULE(RACE_IS_SHARED); }
ENTRY void cudaguard_race_in_cluster(GRANULE_PARAMETERS) { CHECK_GRANULE(RACE_IS_SHARED | RACE_IN_CLUSTER); }

// Whether the thread can keep track of one more cp.async. If so, the caller checks it as an access.
ENTRY uint32_t cudaguard_begin_copy(launch_t, race_thread *thread, uint32_t description, uint32_t address) {
    if (thread->copy_count == RACE_MOST_COPIES) return false;
    thread->copies[thread->copy_count++] = {address, description, thread->committed_groups};
    return true;
}

// The thread has waited for all but its `pending` latest groups. With -1, for uncommitted copies too.
ENTRY void cudaguard_wait_for_copies(SHADOW_PARAMETERS, race_thread *thread, int32_t pending,
                                     uint32_t barriers, uint32_t warp_syncs, uint64_t partial_syncs,
                                     uint64_t phase) {
    uint32_t kept = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < thread->copy_count; i++) {
        race_thread::race_copy copy = thread->copies[i];
        if ((int32_t)(thread->committed_groups - copy.group) <= pending) {
            thread->copies[kept++] = copy;
            continue;
        }
        volatile race_report report;
        race_visit visit = START_VISIT(report, copy.description, barriers, warp_syncs, partial_syncs, phase);
#pragma unroll 1
        for (uint32_t first = 0; first < size_of(copy.description); first += grain_of(copy.description))
            finish_copy(&visit, (copy.address & WINDOW_MASK) + first);
    }
    thread->copy_count = kept;
}

// Goes with an instruction at which the lanes of `mask` meet, so they all come here too. Takes and returns
// race_clock.partial_syncs.
ENTRY uint64_t cudaguard_sync_lanes(launch_t, uint32_t mask, uint64_t clock) {
    int all_agree;
    __match_all_sync(mask, clock, &all_agree);
    uint64_t joined = clock;
#pragma unroll 1
    for (uint32_t lanes = all_agree ? 0 : mask; lanes; lanes &= lanes - 1)
        joined = joined_clocks(joined, __shfl_sync(mask, clock, __ffs(lanes) - 1));
    return after_partial_sync(joined, mask);
}

// The same for race_clock.phase. A lane that hears from one with other waits may be ordered after anything,
// so it gets a history of its own.
ENTRY uint64_t cudaguard_sync_phases(launch_t, uint32_t mask, uint64_t phase) {
    int all_agree;
    __match_all_sync(mask, phase, &all_agree);
    return all_agree ? phase : after_wait(phase, UINT32_MAX, own_thread());
}

// A fence here would make up for one that the program lacks. So this waits for the atomic instead, in a loop
// that never repeats.
HELPER void announce(launch_t launch, uint32_t party) {
    auto *shadow = (race_shadow *)launch->races.shadow;
    while (shadow && atomicMax(signal_of(shadow, party), launch->races.launch) > RACE_LAST_LAUNCH) continue;
}

// The thread is about to set a flag.
ENTRY void cudaguard_signal(launch_t launch) { announce(launch, own_block() << THREAD_BITS | own_thread()); }

// The thread has read one. This number stands for its whole block, and for no warp.
HELPER uint32_t own_whole_block() { return ~own_block() << THREAD_BITS; }
ENTRY void cudaguard_tell_block(launch_t launch) { announce(launch, own_whole_block()); }

ENTRY uint32_t cudaguard_block_was_told(launch_t launch) {
    auto *shadow = (race_shadow *)launch->races.shadow;
    return !shadow || *(volatile uint32_t *)signal_of(shadow, own_whole_block()) >= launch->races.launch;
}

ENTRY uint64_t cudaguard_pass_wait(launch_t, uint64_t phase, uint32_t wait, uint32_t arrivals) {
    return after_wait(phase, wait, arrivals);
}

ENTRY void cudaguard_arrive_at_barrier(SHADOW_PARAMETERS, uint32_t site, uint32_t barriers) {
    volatile race_report report;
    race_visit visit = START_VISIT(report, site | RACE_IS_SHARED, barriers);
    arrive_at_barrier(&visit);
}

ENTRY void cudaguard_leave_barrier(SHADOW_PARAMETERS, uint32_t site, uint32_t barriers) {
    volatile race_report report;
    race_visit visit = START_VISIT(report, site | RACE_IS_SHARED, barriers);
    leave_barrier(&visit);
    log_findings(&report, RACE_DIFFERENT_BARRIERS);
}

// `lane`, this thread's own or the one that it reads from, is not in the mask.
ENTRY void cudaguard_bad_mask(launch_t launch, uint32_t site, uint32_t mask, uint32_t lane) {
    if (!launch->races.shadow) return;
    uint32_t slot = hash_of(site) % RACE_RECORDS;
    if (volatile race_record *record = claim_record(launch, slot)) {
        record->later.site = site;
        record->later.block = own_block();
        record->later.thread = own_thread();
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
