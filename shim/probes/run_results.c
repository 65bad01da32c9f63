#include "probes/run_results.h"

#include "base/arena.h"
#include "check/dependent_launch.h"
#include "check/device_place.h"
#include "check/kernel_race.h"
#include "check/short_grid.h"
#include "device/shadows.h"
#include "probes/early_reads.h"
#include "probes/race_results.h"
#include "probes/stored_nans.h"
#include "report/verdict.h"

static uint64_t distance_from_bounds(const struct violation *record) {
    uint64_t offset = record->address - record->start;
    return record->address < record->start ? -offset : offset - smaller(offset, record->size);
}

// An access that lands in another live block was meant for its own if the same pointer was used there too.
static bool has_evidence(const struct checked_run *run, const struct violation *record) {
    if (!(record->flags & VIOLATION_AMBIGUOUS)) return true;
    struct block_footprint footprint = checked_run_footprint(run, record->origin);
    return footprint.read.size || footprint.written.size;
}

static struct found_violation describe(const struct checked_run *run, const struct violation *record) {
    const struct bounds *bounds = checked_run_bounds(run, record->origin);
    struct found_violation found = {*record, checked_run_threads_at(run, record->site)};
    bool is_row = record->origin & ORIGIN_BLOCK;
    if (bounds && !is_row) found.pointer = bounds->value;
    if (!bounds || !bounds->start || !allocations_find(bounds->start, &found.block) ||
        found.block.range.start != bounds->start || (is_row && found.block.number != bounds->value))
        found.block = (struct allocation){0};
    // The program may have freed it since.
    if (bounds && bounds->state == BOUNDS_LIVE) found.block.freed_at = NULL;
    const struct bounds *landing = block_table_find(run->table, record->address);
    if (landing && landing->state == BOUNDS_LIVE && landing->start != record->start)
        found.lands_in = landing->value;
    return found;
}

static bool same_line(const struct checked_run *run, const struct violation *a, const struct violation *b) {
    return a->kind == b->kind && copy_line_identity(run->copy, a) == copy_line_identity(run->copy, b);
}

// An index that wrapped is the cause of its line's overruns.
static bool follows_overflow(const struct checked_run *run, const struct violation *record,
                             const struct violation *log, size_t count) {
    for (const struct violation *other = log; record->kind == VIOLATION_OUT_OF_BOUNDS && other < log + count;
         other++)
        if (other->kind == VIOLATION_INDEX_OVERFLOW && other->site < run->copy->reply.site_count &&
            copy_line_identity(run->copy, other) == copy_line_identity(run->copy, record))
            return true;
    return false;
}

// A read that begins inside its bounds is made too, but is no likely cause of a fault.
static bool may_have_faulted(const struct violation *record) {
    bool begins_inside = record->address - record->start < record->size;
    return (record->flags & (VIOLATION_MADE | VIOLATION_AMBIGUOUS)) == VIOLATION_MADE &&
           record->kind != VIOLATION_UNWRITTEN && !begins_inside;
}

// Gathers the records of the first one's kind and line, and keeps the nearest for each pointer and direction.
static size_t gather(const struct checked_run *run, const struct violation **records, size_t count,
                     struct found_violation *found) {
    const struct violation *first = records[0];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const struct violation *record = records[i];
        if (!record || !same_line(run, first, record)) continue;
        records[i] = NULL;
        struct found_violation *slot = found;
        while (slot < found + kept &&
               (slot->record.origin != record->origin || run->copy->sites[slot->record.site].access.action !=
                                                             run->copy->sites[record->site].access.action))
            slot++;
        if (slot == found + MOST_POINTERS_NAMED) continue;
        bool is_new = slot == found + kept;
        uint32_t threads =
            (uint32_t)larger(is_new ? 0 : slot->threads, checked_run_threads_at(run, record->site));
        if (is_new || distance_from_bounds(record) < distance_from_bounds(&slot->record))
            *slot = describe(run, record);
        slot->threads = threads;
        kept += is_new;
    }
    return kept;
}

static void report_line(const struct line_violations *line, struct launch *launch, bool faulted) {
    const struct found_violation *first = line->found;
    if (faulted && !launch->faulting_site &&
        (may_have_faulted(&first->record) || violation_is_plain_fault(&first->record))) {
        struct fault_site *site = arena_take(sizeof *site);
        if (site) *site = site_of_violation(line);
        launch->faulting_site = site;
    }
    if (violation_is_plain_fault(&first->record)) {
        if (faulted && !launch->faulting_access)
            launch->faulting_access = arena_keep(violation_phrase(line).text);
        return;
    }
    launch->fault_is_explained |= faulted && may_have_faulted(&first->record);
    struct finding finding;
    if (check_violations(line, &finding)) report(&finding);
}

// A store outside its bounds that was made all the same has marked no shadow, wherever it landed.
static bool has_stray_store(const struct checked_run *run, const struct violation *log, size_t count) {
    for (const struct violation *record = log; record < log + count; record++)
        if ((record->flags & VIOLATION_MADE) && record->site < run->copy->reply.site_count &&
            run->copy->sites[record->site].access.action != SITE_READ)
            return true;
    return false;
}

// One finding for each pair of source lines, and only the first few.
static void report_races(const struct checked_run *run, const struct launch *launch, bool faulted) {
    const struct race_record *records[RACE_RECORDS];
    uint64_t lines[4];
    size_t reported = 0;
    size_t count = races_recorded(run, faulted, records);
    for (size_t i = 0; i < count && reported < COUNT_OF(lines); i++) {
        struct violation access = race_as_violation(run, records[i]);
        struct line_violations line = {launch, run->launch, run->copy, 1, {describe(run, &access)}};
        struct finding finding;
        bool is_new = check_kernel_race(line, records[i], &finding);
        for (size_t j = 0; is_new && j < reported; j++) is_new = lines[j] != finding.device_line;
        if (!is_new) continue;
        lines[reported++] = finding.device_line;
        report(&finding);
    }
}

static void report_early_reads(const struct checked_run *run, const struct launch *launch) {
    struct launch *earlier = early_predecessor(run);
    for (uint32_t root = 0; earlier && root < run->copy->reply.given_root_count; root++) {
        int64_t site = early_read_site(run->copy, root);
        struct range read = checked_run_footprint(run, root).read;
        if (site < 0 || !read.size) continue;
        struct violation access = {.site = (uint32_t)site, .origin = root};
        struct line_violations line = {
            launch, run->launch, run->copy, 1, {describe(run, &access)}, .lacks_thread = true};
        struct finding finding;
        if (check_dependent_read(&line, read, earlier, &finding)) report(&finding);
    }
    launch_release(earlier);
}

// Threads log in any order, and the earlier line is the likelier cause.
static void sort_by_line(const struct kernel_copy *copy, const struct violation **records, size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (size_t later = i + 1; records[i] && later < count; later++) {
            const struct violation *other = records[later];
            if (!other ||
                copy->sites[other->site].access.ptx_line >= copy->sites[records[i]->site].access.ptx_line)
                continue;
            records[later] = records[i];
            records[i] = other;
        }
    }
}

void run_report(const struct checked_run *run, struct launch *launch, bool faulted) {
    const struct violation *log;
    const struct violation *records[MAX_VIOLATIONS];
    // A missing barrier is the cause of the unwritten words that follow from it.
    report_races(run, launch, faulted);
    report_early_reads(run, launch);
    size_t count = checked_run_records(run, &log);
    bool doubts_shadows = has_stray_store(run, log, count);
    if (doubts_shadows) shadows_give_up();
    for (size_t i = 0; i < count; i++) {
        bool is_doubtful = doubts_shadows && log[i].kind == VIOLATION_UNWRITTEN;
        bool counts = log[i].site < run->copy->reply.site_count && has_evidence(run, &log[i]) &&
                      !is_doubtful && !follows_overflow(run, &log[i], log, count);
        records[i] = counts ? &log[i] : NULL;
    }
    sort_by_line(run->copy, records, count);
    for (size_t i = 0; i < count; i++) {
        if (!records[i]) continue;
        struct line_violations line = {launch, run->launch, run->copy};
        line.count = gather(run, records + i, count - i, line.found);
        report_line(&line, launch, faulted);
    }
    nans_note_run(run, launch);
}

static void cover(struct range *whole, struct range part) {
    if (!part.size) return;
    uintptr_t start = whole->size ? smaller(whole->start, part.start) : part.start;
    *whole = (struct range){start, larger(range_end(*whole), range_end(part)) - start};
}

static void add_footprint(const struct checked_run *run, uint32_t origin, struct reference *reference) {
    struct block_footprint footprint = checked_run_footprint(run, origin);
    cover(&reference->footprint.read, footprint.read);
    cover(&reference->footprint.written, footprint.written);
}

// A launch may have one reference for several words that point into one block.
static struct reference *reference_for(struct launch *launch, const struct bounds *bounds) {
    struct reference *found = NULL;
    for (struct reference *each = launch->references; each < launch->references + launch->reference_count;
         each++)
        if (each->block.start == bounds->start &&
            (!found || (found->address != bounds->value && each->address == bounds->value)))
            found = each;
    return found;
}

void run_add_footprints(const struct checked_run *run, struct launch *launch) {
    for (uint32_t i = 0; i < run->copy->reply.given_root_count; i++) {
        struct reference *reference = reference_for(launch, &run->roots[i]);
        if (reference) add_footprint(run, i, reference);
    }
    for (size_t i = 0; run->parameters->block_footprints && i < launch->reference_count; i++) {
        struct reference *reference = &launch->references[i];
        const struct bounds *row = block_table_find(run->table, reference->block.start);
        if (row) add_footprint(run, ORIGIN_BLOCK | (uint32_t)(row - run->table->rows), reference);
    }
}

// Where the run's stores to the block end at the latest: at its start, if there can be none.
static uintptr_t writes_end(const struct checked_run *run, struct range block, bool has_finished) {
    const struct copy_reply *reply = &run->copy->reply;
    if (reply->facts.other_uses & (USE_WRITE | USE_ATOMIC)) return range_end(block);
    uintptr_t end = block.start;
    for (uint32_t i = 0; i < reply->given_root_count; i++) {
        unsigned uses = run->copy->roots[i].root.uses;
        bool is_unknown = run->roots[i].state == BOUNDS_UNKNOWN && run->roots[i].value >> 32;
        if (!(uses & (USE_WRITE | USE_ATOMIC)) || (run->roots[i].start != block.start && !is_unknown))
            continue;
        struct range written = has_finished ? checked_run_footprint(run, i).written : (struct range){0};
        end = larger(end, range_end(written.size && !(uses & USE_ATOMIC) ? written : block));
    }
    return end;
}

static bool may_write(const struct checked_run *run, const struct shadow *shadow) {
    return writes_end(run, shadow->block, false) > shadow->block.start;
}

void run_expect_writes(const struct checked_run *run) {
    for (size_t i = 0; i < run->table->shadow_count; i++)
        if (may_write(run, run->table->shadows[i])) shadow_expect_writer(run->table->shadows[i]);
}

void run_note_writes(const struct checked_run *run) {
    for (size_t i = 0; i < run->table->shadow_count; i++) {
        struct shadow *shadow = run->table->shadows[i];
        if (!may_write(run, shadow)) continue;
        uintptr_t end = writes_end(run, shadow->block, true);
        const struct reference *reference = short_grid_output(run->launch, shadow->block);
        shadow_note_written(shadow, end,
                            reference && range_end(reference->footprint.written) == end ? run->launch : NULL);
    }
}
