#include "probes/race_results.h"

static bool is_real(const struct checked_run *run, const struct race_log *log,
                    const struct race_record *record, bool faulted) {
    size_t site_count = run->copy->reply.site_count;
    if (!__atomic_load_n(&record->problem, __ATOMIC_ACQUIRE) || record->earlier.site >= site_count ||
        record->later.site >= site_count)
        return false;
    if (!record->may_be_redundant) return true;
    const struct race_party *write =
        record->later.access <= RACE_COMPARED_READ ? &record->earlier : &record->later;
    size_t site = write->site % RACE_SITES;
    // A narrow launch may well have left out the write that agrees.
    bool agreed_before =
        run->parameters->races.is_narrow && run->launch->kernel->coverage.writes_agreed[site];
    return !faulted && !log->writes_agree[site] && !agreed_before;
}

// Barriers and masks come before the races that they cause, and then the earlier in the kernel.
static uint64_t rank_of(const struct race_record *record) {
    uint64_t is_race = record->problem <= RACE_IN_GLOBAL;
    return is_race << 62 | (uint64_t)larger(record->earlier.site, record->later.site) << 32 |
           smaller(record->earlier.site, record->later.site) << 1 |
           (record->earlier.site > record->later.site);
}

static uint64_t shared_size(const struct checked_run *run, uint32_t origin) {
    const struct copy_root *root = copy_root_of(run->copy, origin);
    if (!root) return 0;
    return root->root.kind == ROOT_DYNAMIC_SHARED ? run->launch->shape.shared_bytes : root->root.size;
}

struct violation race_as_violation(const struct checked_run *run, const struct race_record *record) {
    bool is_race = record->problem <= RACE_IN_GLOBAL;
    struct violation access = {.site = record->later.site, .origin = is_race ? record->origin : ORIGIN_NONE};
    const struct bounds *bounds =
        record->problem == RACE_IN_GLOBAL ? checked_run_bounds(run, record->origin) : NULL;
    access.start = bounds ? bounds->start : 0;
    access.size = bounds ? bounds->size : shared_size(run, access.origin);
    access.address = access.start + record->offset;
    return access;
}

size_t races_recorded(const struct checked_run *run, bool faulted,
                      const struct race_record *records[RACE_RECORDS]) {
    const struct violation_log *whole = run->log->host;
    if (!whole->races.is_changed) return 0;
    for (size_t site = 0; site < RACE_SITES; site++)
        if (whole->races.writes_agree[site]) run->launch->kernel->coverage.writes_agreed[site] = true;
    // An access that was left out gives zero, which could send many threads to one place.
    FOR_EACH_ITEM (violation, whole->records)
        if (violation->kind && violation->kind != VIOLATION_UNWRITTEN &&
            !(violation->flags & VIOLATION_AMBIGUOUS))
            return 0;
    size_t count = 0;
    FOR_EACH_ITEM (record, whole->races.records) {
        if (!is_real(run, &whole->races, record, faulted)) continue;
        size_t at = count++;
        for (; at > 0 && rank_of(records[at - 1]) > rank_of(record); at--) records[at] = records[at - 1];
        records[at] = record;
    }
    return count;
}
