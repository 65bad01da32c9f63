#include "state/budget.h"

#include "common/options.h"

#include <stdatomic.h>

// Work that is not new may use only the first part of the budget, which keeps the rest for what is.
static const struct allowance {
    uint64_t percent_of_option, thousandths_of_run;
} whole = {100, 50}, for_repeats = {75, 5};

enum { NEW_VISITS = 4, REPEAT_VISITS = 8, WAYS = 2 };

// A key that is pushed out counts as new when it comes back.
static struct turns {
    _Atomic uint64_t key;
    _Atomic uint32_t visits;
    _Atomic uint32_t sampled_second; // Of the run.
} table[1 << 15];

static _Atomic uint64_t started, spent, refunded;

static uint64_t run_time(void) {
    uint64_t now = clock_now();
    uint64_t start = 0;
    if (!started) atomic_compare_exchange_strong(&started, &start, now);
    return now - smaller(started, now);
}

static uint64_t left_of(struct allowance allowance, uint64_t time) {
    uint64_t allowed = options.budget * SECOND / 100 * allowance.percent_of_option +
                       time / 1000 * allowance.thousandths_of_run;
    allowed += refunded;
    return allowed - smaller(spent, allowed);
}

// Threads may lose each other's counts, which only moves a sample.
static struct turns *visit(struct sample_key key) {
    uint64_t hash = hash_word(hash_word(0, (uintptr_t)key.check), (uintptr_t)key.kernel);
    hash = hash_word(hash_word(hash, (uintptr_t)key.site), key.sizes);
    struct turns *ways = &table[round_down(hash % COUNT_OF(table), WAYS)];
    struct turns *turns =
        ways[0].key == hash || (ways[1].key != hash && ways[0].visits <= ways[1].visits) ? ways : ways + 1;
    if (turns->key != hash) {
        turns->key = hash;
        turns->visits = 0;
    }
    if (turns->visits <= REPEAT_VISITS) turns->visits++;
    return turns;
}

static bool grants(struct sample_key key, bool suspected) {
    struct turns *turns = visit(key);
    uint64_t time = run_time();
    uint32_t second = (uint32_t)(time / SECOND);
    bool is_due = suspected || turns->visits <= NEW_VISITS || turns->sampled_second != second;
    if (!left_of(is_due ? whole : for_repeats, time)) return false;
    turns->sampled_second = second;
    return true;
}

bool budget_grants(struct sample_key key) { return grants(key, false); }

bool budget_grants_launch(const void *check, const struct launch *launch) {
    uint64_t sizes = shape_hash(&launch->shape);
    for (size_t i = 0; i < launch->reference_count; i++)
        sizes = hash_word(sizes, launch->references[i].block.size);
    struct kernel *kernel = launch->kernel;
    bool suspected = kernel && kernel->suspected_turns > 0;
    if (suspected) kernel->suspected_turns--;
    return grants((struct sample_key){check, kernel, launch->stack, sizes}, suspected);
}

void budget_suspect(struct kernel *kernel) {
    enum { TURNS = 16 }; // Each probe takes one for each launch.
    if (kernel && !budget_is_repeat((struct sample_key){&spent, kernel})) kernel->suspected_turns = TURNS;
}

bool budget_is_repeat(struct sample_key key) { return visit(key)->visits > REPEAT_VISITS; }

void budget_charge(uint64_t nanoseconds) { spent += nanoseconds; }

void budget_refund(uint64_t nanoseconds) { refunded += nanoseconds; }

uint64_t budget_spare(void) { return left_of(for_repeats, run_time()); }

bool budget_option_is_spent(void) { return left_of(for_repeats, 0) == 0; }
