// Runs made-up kernels through the shadow, and through a checker that compares every pair of accesses.
#define HELPER static inline __attribute__((unused))
#include "tool/ptx/device/race_shadow.h"

#include "inputs.h"
#include "unit.h"

enum { BLOCKS = 2, WARPS = 2, LANES = 4, THREADS = BLOCKS * WARPS * LANES, WORDS = 24, MOST_EVENTS = 256 };
enum { FIRST_ADDRESS = 1 << 20, GRAIN_BITS = 2 };

struct event {
    uint32_t thread, word, access, value;
    bool is_shared;
    bool is_pending; // A copy that has not been waited for.
    uint32_t time;
    enum race_scope acquired, released;
};

static struct race_shadow shadow;
static struct race_findings findings; // Of the last visit.
static uint32_t launch_number;

static struct simulation {
    uint32_t barriers[THREADS], warp_syncs[THREADS];
    uint64_t partial_syncs[THREADS], phases[THREADS];
    uint32_t known[THREADS][THREADS]; // Vector clocks.
    struct event events[MOST_EVENTS];
    size_t event_count;
    uint32_t last_value;
    bool has_race, is_accused, is_doubted, writes_agree;
} now;

HELPER struct race_entry load_entry(uint32_t description, const struct race_entry *entry) {
    (void)description;
    return *entry;
}

HELPER void store_entry(uint32_t description, struct race_entry *entry, struct race_entry value) {
    (void)description;
    *entry = value;
}

HELPER uint64_t exchange_word(uint64_t *word, uint64_t value) {
    uint64_t old = *word;
    *word = value;
    return old;
}

static void take_findings(void) {
    now.is_accused |= findings.race == SURE_RACE;
    now.is_doubted |= findings.race == REDUNDANT_RACE;
    now.writes_agree |= findings.has_agreement != 0;
}

static bool is_reported(void) { return now.is_accused || (now.is_doubted && !now.writes_agree); }

static void start_launch(void) {
    launch_number++;
    memset(&now, 0, sizeof now);
    for (uint32_t thread = 0; thread < THREADS; thread++) now.known[thread][thread] = 1;
}

static uint32_t block_number(uint32_t thread) { return thread / (WARPS * LANES); }

static struct race_visit visit_by(uint32_t thread, uint32_t description) {
    struct race_clock clock = {now.barriers[thread], now.warp_syncs[thread], now.partial_syncs[thread],
                               now.phases[thread]};
    return start_visit(&shadow, &findings, launch_number, block_number(thread),
                       thread / LANES % WARPS * WARP_SIZE + thread % LANES, clock, description);
}

static struct race_visit visit_for(const struct event *event) {
    return visit_by(event->thread,
                    event->access << RACE_ACCESS_SHIFT | GRAIN_BITS << RACE_GRAIN_SHIFT |
                        RACE_IN_WARP << RACE_DISTANCE_SHIFT | event->acquired << RACE_ACQUIRED_SHIFT |
                        event->released << RACE_RELEASED_SHIFT | (event->is_shared ? RACE_IS_SHARED : 0));
}

static uint64_t address_of(const struct event *event) {
    return (event->is_shared ? 0 : FIRST_ADDRESS) + 4 * event->word;
}

// The reference. Every write here stores a value of its own.
static bool truly_races(const struct event *event) {
    for (const struct event *old = now.events; old < now.events + now.event_count; old++) {
        bool is_same_memory = old->is_shared == event->is_shared && old->word == event->word &&
                              (!old->is_shared || block_number(old->thread) == block_number(event->thread));
        bool is_ordered = !old->is_pending && now.known[event->thread][old->thread] >= old->time;
        if (is_same_memory && !is_ordered && (old->access != event->access || is_write(old->access)))
            return true;
    }
    return false;
}

static void make_access(struct event event, uint32_t held) {
    struct race_visit visit = visit_for(&event);
    now.has_race |= truly_races(&event);
    visit_granule(&visit, address_of(&event), held, event.value);
    take_findings();
    event.time = now.known[event.thread][event.thread];
    event.is_pending = event.access == RACE_COPY;
    now.events[now.event_count++] = event;
}

static void wait_for_copies(uint32_t thread) {
    for (struct event *event = now.events; event < now.events + now.event_count; event++) {
        if (event->thread != thread || !event->is_pending) continue;
        struct race_visit visit = visit_for(event);
        finish_copy(&visit, address_of(event));
        event->is_pending = false;
        event->time = now.known[thread][thread];
    }
}

#define FOR_EACH_THREAD(thread, set)                                                                         \
    for (uint32_t thread = 0; thread < THREADS; thread++)                                                    \
        if ((set) >> thread & 1)

static void meet(uint32_t threads) {
    uint32_t joined[THREADS] = {0};
    FOR_EACH_THREAD(thread, threads)
    for (size_t i = 0; i < THREADS; i++) joined[i] = (uint32_t)larger(joined[i], now.known[thread][i]);
    FOR_EACH_THREAD(thread, threads) {
        memcpy(now.known[thread], joined, sizeof joined);
        now.known[thread][thread]++;
    }
}

static void sync_block(uint32_t block) {
    uint32_t threads = ((1U << WARPS * LANES) - 1) << block * WARPS * LANES;
    meet(threads);
    FOR_EACH_THREAD(thread, threads) {
        now.barriers[thread]++;
        now.warp_syncs[thread] = 0;
        now.partial_syncs[thread] = 0;
    }
}

static void sync_grid(void) {
    meet((1U << THREADS) - 1);
    for (uint32_t thread = 0; thread < THREADS; thread++) now.phases[thread]++;
}

static void sync_lanes(uint32_t warp, uint32_t mask) {
    uint32_t threads = mask << warp * LANES;
    uint64_t before[THREADS];
    memcpy(before, now.partial_syncs, sizeof before);
    meet(threads);
    FOR_EACH_THREAD(thread, threads) {
        uint64_t joined = before[thread];
        FOR_EACH_THREAD(other, threads) joined = joined_clocks(joined, before[other]);
        bool is_whole = mask == (1U << LANES) - 1;
        now.warp_syncs[thread] += is_whole;
        now.partial_syncs[thread] = is_whole ? 0 : after_partial_sync(joined, mask);
    }
}

static uint32_t pick(uint32_t limit) { return (uint32_t)random_below(limit); }

static struct event random_access(uint32_t words) {
    static const uint32_t kinds[] = {RACE_READ,  RACE_READ,   RACE_READ, RACE_WRITE,
                                     RACE_WRITE, RACE_ATOMIC, RACE_COPY};
    uint32_t access = RANDOM_ITEM(kinds);
    return (struct event){pick(THREADS), pick(words), access, ++now.last_value,
                          access == RACE_COPY || pick(2)};
}

// Two copies to one place are let pass, so they are never the planted race.
static bool repeats_copy(const struct event *event) {
    for (const struct event *old = now.events; old < now.events + now.event_count; old++)
        if (old->access == RACE_COPY && event->access == RACE_COPY && old->word == event->word) return true;
    return false;
}

// Makes only accesses that the reference finds ordered, and then one that is not if `is_racy`.
static void run_random_kernel(bool is_racy) {
    uint32_t words = 1 + pick(WORDS);
    start_launch();
    for (uint32_t steps = 20 + pick(MOST_EVENTS - 21); steps > 0; steps--) {
        struct event event = random_access(words);
        uint32_t choice = pick(40);
        if (choice == 0)
            sync_block(pick(BLOCKS));
        else if (choice < 10)
            sync_lanes(pick(BLOCKS * WARPS), 1 + pick((1U << LANES) - 1));
        else if (choice < 16)
            wait_for_copies(event.thread);
        else if (!truly_races(&event))
            make_access(event, 0);
    }
    for (int tries = 0; is_racy && !now.has_race && tries < 1000; tries++) {
        struct event event = random_access(words);
        if (truly_races(&event) && !repeats_copy(&event)) make_access(event, 0);
    }
}

TEST(no_kernel_without_a_race_is_accused) {
    for (int round = 0; round < ROUNDS; round++) {
        run_random_kernel(false);
        REQUIRE(!now.has_race && !now.is_accused && !now.is_doubted);
    }
}

TEST(nearly_every_single_race_is_found) {
    int racy = 0;
    int found = 0;
    for (int round = 0; round < ROUNDS; round++) {
        run_random_kernel(true);
        racy += now.has_race;
        found += now.has_race && is_reported();
    }
    ck_assert_int_ge(racy, ROUNDS * 9 / 10);
    ck_assert_int_ge(found * 100, racy * 98);
}

static void read_word(uint32_t thread, uint32_t held) {
    make_access((struct event){thread, 0, RACE_READ}, held);
}

static void write_word(uint32_t thread, uint32_t held, uint32_t value) {
    make_access((struct event){thread, 0, RACE_WRITE, value}, held);
}

TEST(threads_that_write_one_value_may_read_it) {
    start_launch();
    write_word(0, 0, 7);
    read_word(0, 7);
    write_word(9, 0, 7);
    read_word(0, 7);
    ck_assert(!is_reported());
}

TEST(increments_race_even_if_they_store_one_value) {
    start_launch();
    read_word(0, 0);
    read_word(1, 0);
    write_word(0, 0, 1);
    write_word(1, 0, 1);
    ck_assert(is_reported());
}

TEST(storing_what_is_there_races_with_no_read) {
    start_launch();
    read_word(0, 5);
    write_word(9, 5, 5);
    read_word(1, 5);
    ck_assert(!is_reported());
}

TEST(an_earlier_launch_races_with_nothing) {
    start_launch();
    write_word(0, 0, 1);
    start_launch();
    write_word(9, 1, 2);
    ck_assert(!is_reported());
}

TEST(a_count_that_runs_out_orders_everything) {
    start_launch();
    for (int i = 0; i < LAST_WARP_SYNC; i++) sync_lanes(0, (1U << LANES) - 1);
    write_word(0, 0, 1);
    sync_lanes(0, (1U << LANES) - 1);
    write_word(1, 1, 2);
    for (int i = 0; i <= LAST_BARRIER; i++) sync_block(0);
    write_word(LANES, 2, 3);
    sync_block(0);
    write_word(0, 3, 4);
    ck_assert(!is_reported());
}

TEST_RUNS(a_grid_sync_orders_two_blocks, 2) {
    start_launch();
    sync_grid();
    write_word(0, 0, 1);
    if (run) sync_grid();
    read_word(THREADS - 1, 1);
    ck_assert_int_eq(is_reported(), !run);
}

static const struct hand_over {
    enum race_scope released, acquired;
    uint32_t thread, access; // Of the second access. The first is a write by thread 0.
    bool races;
} hand_overs[] = {
    {RACE_GRID_SCOPE, RACE_GRID_SCOPE, THREADS - 1, RACE_READ, false},
    {RACE_BLOCK_SCOPE, RACE_GRID_SCOPE, THREADS - 1, RACE_READ, true},
    {RACE_GRID_SCOPE, RACE_BLOCK_SCOPE, THREADS - 1, RACE_READ, true},
    {RACE_BLOCK_SCOPE, RACE_BLOCK_SCOPE, THREADS - 1, RACE_WRITE, false},
    {RACE_BLOCK_SCOPE, RACE_BLOCK_SCOPE, LANES, RACE_READ, false},
    {RACE_NO_SCOPE, RACE_GRID_SCOPE, LANES, RACE_WRITE, true},
    {RACE_GRID_SCOPE, RACE_NO_SCOPE, LANES, RACE_WRITE, true},
};

TEST_EACH(a_flag_needs_a_release_and_an_acquire_of_enough_scope, hand_overs) {
    const struct hand_over *row = &hand_overs[run];
    start_launch();
    make_access((struct event){0, 0, RACE_WRITE, 1, .released = row->released}, 0);
    make_access((struct event){row->thread, 0, row->access, 2, .acquired = row->acquired}, 1);
    ck_assert_int_eq(is_reported(), row->races);
}

// The runs differ in the barrier that the reader waited at, in its arrivals, and then in nothing.
TEST_RUNS(threads_race_only_if_their_waits_agree, 3) {
    start_launch();
    now.phases[0] = after_wait(0, 8, 1);
    now.phases[LANES] = after_wait(0, run == 0 ? 16 : 8, run == 1 ? 2 : 1);
    make_access((struct event){0, 0, RACE_WRITE, 1, .is_shared = true}, 0);
    make_access((struct event){LANES, 0, RACE_READ, .is_shared = true}, 1);
    ck_assert_int_eq(is_reported(), run == 2);
}

TEST_RUNS(threads_must_be_at_one_barrier, 2) {
    start_launch();
    struct race_visit visits[] = {visit_by(0, RACE_IS_SHARED),
                                  visit_by(LANES, RACE_IS_SHARED | (uint32_t)run)};
    FOR_EACH_ITEM (visit, visits) arrive_at_barrier(visit);
    FOR_EACH_ITEM (visit, visits) leave_barrier(visit);
    take_findings();
    ck_assert_int_eq(is_reported(), run);
}
