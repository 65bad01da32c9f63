#include "check/kernel_race.h"

#include "check/device_place.h"
#include "check/explain.h"

enum { WARP_SIZE = 32 };

static void coordinates_of(uint32_t number, dim3 size, uint32_t coordinates[3]) {
    coordinates[0] = number % size.x;
    coordinates[1] = number / size.x % size.y;
    coordinates[2] = number / size.x / size.y;
}

// "thread (3,0,0) of block (1,0,0)"
static struct phrase thread_phrase(const struct launch *launch, const struct race_party *party,
                                   bool with_block) {
    uint32_t thread[3];
    uint32_t block[3];
    coordinates_of(party->thread, launch->shape.block, thread);
    coordinates_of(party->block, launch->shape.grid, block);
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    text_add(&text, "thread (%u,%u,%u)", thread[0], thread[1], thread[2]);
    if (with_block) text_add(&text, " of block (%u,%u,%u)", block[0], block[1], block[2]);
    return phrase;
}

static const char *verb_of(const struct race_party *party) {
    switch (party->access) {
    case RACE_READ:
    case RACE_COMPARED_READ: return "reads";
    case RACE_WRITE:
    case RACE_SAME_WRITE: return "writes";
    case RACE_COPY: return "asynchronously copies to";
    default: return "atomically updates";
    }
}

static bool is_atomic(const struct race_party *party) { return party->access >= RACE_ATOMIC; }
static bool is_read(const struct race_party *party) { return party->access <= RACE_COMPARED_READ; }

// The read follows a flag, a lock or a counter, which does not order it after the write.
static void advise_on_flag(struct finding *finding, const struct ptx_site *write, bool is_in_block) {
    if (is_in_block || write->released == RACE_NO_SCOPE)
        finding_help(finding, "if a flag or a lock hands the data over, it must be set after this write, and "
                              "seen before the read");
    else if (write->released == RACE_BLOCK_SCOPE)
        finding_help(finding,
                     "if a flag, a lock or a counter hands the data over, put __threadfence() between "
                     "the write and that atomic or store; the scope of a block is not enough");
    else
        finding_help(finding, "the reader needs a fence too: put __threadfence() between seeing the flag, "
                              "the lock or the counter and this read; and where one thread sets or reads it "
                              "for its block, __syncthreads() between that thread and the others");
}

static void advise_on_race(struct finding *finding, const struct kernel_copy *copy,
                           const struct race_record *race, bool is_one_line) {
    const struct race_party *earlier = &race->earlier;
    const struct race_party *later = &race->later;
    if (earlier->access == RACE_COPY) {
        finding_help(
            finding,
            "the thread that starts a copy must wait for it (__pipeline_wait_prior, cp.async.wait_group) "
            "before the barrier that hands the data over; or else the reader must wait at the copy's "
            "mbarrier");
        return;
    }
    if (copy->sites[later->site].access.may_follow_flag && is_read(later)) {
        advise_on_flag(finding, &copy->sites[earlier->site].access, earlier->block == later->block);
        return;
    }
    if (is_atomic(earlier) && is_atomic(later)) {
        finding_help(finding,
                     "an atomic whose scope is one block is not atomic to other blocks: drop the _block");
        return;
    }
    // No barrier mends a lost update, so this comes first.
    if (is_one_line || (!is_read(earlier) && !is_read(later) && !is_atomic(earlier) && !is_atomic(later)))
        finding_help(finding,
                     "if several threads are meant to update one place, use an atomic such as atomicAdd");
    if (earlier->block != later->block && race->problem == RACE_IN_SHARED)
        finding_help(finding, "no __syncthreads() orders two blocks: put cluster.sync() between the two");
    else if (earlier->block != later->block)
        finding_help(finding,
                     "no __syncthreads() orders two blocks: write to another buffer, split the kernel in "
                     "two, or put grid.sync() between them");
    else if (earlier->thread / WARP_SIZE != later->thread / WARP_SIZE)
        finding_help(
            finding,
            "put __syncthreads() between the two; in a loop, the way back to its start needs one too");
    else
        finding_help(
            finding,
            "the lanes of a warp need not run in step: put __syncwarp() between the two, with both lanes in "
            "its mask, or __syncthreads() if other warps take part");
}

static void explain_race(struct finding *finding, const struct line_violations *line,
                         const struct race_record *race, bool is_one_line) {
    bool with_block = race->earlier.block != race->later.block;
    bool is_own = !with_block && race->earlier.thread == race->later.thread;
    bool both_write = race->earlier.access >= RACE_WRITE && race->earlier.access <= RACE_SAME_WRITE &&
                      race->later.access >= RACE_WRITE && race->later.access <= RACE_SAME_WRITE;
    finding_extend_title(
        finding, " has a race on %s: %s %s %s, which %s %s%s at %s", violation_memory(line).text,
        thread_phrase(line->node, &race->later, with_block).text, verb_of(&race->later),
        violation_element(line).text,
        is_own ? "it" : thread_phrase(line->node, &race->earlier, with_block).text, verb_of(&race->earlier),
        both_write ? " with another value" : "", site_phrase(line->copy, race->earlier.site).text);
    note_callers(finding, line->copy, race->earlier.site, "the other access is called from");
    advise_on_race(finding, line->copy, race, is_one_line);
    finding_note(
        finding,
        "nothing orders the two, so the result can change from run to run even if this one's is right");
    if (line->found->block.number) note_allocation(finding, &line->found->block);
}

static void explain_barrier(struct finding *finding, const struct line_violations *line,
                            const struct race_record *record) {
    if (record->problem == RACE_DIFFERENT_BARRIERS) {
        finding_extend_title(finding,
                             " has threads of one block at different barriers: %s waits here, and %s at %s",
                             thread_phrase(line->node, &record->later, false).text,
                             thread_phrase(line->node, &record->earlier, false).text,
                             site_phrase(line->copy, record->earlier.site).text);
        note_callers(finding, line->copy, record->earlier.site, "the other barrier is called from");
        finding_help(
            finding,
            "all threads of a block that have not exited must reach the same __syncthreads(): move it out "
            "of the branch, or give every thread the same number of turns of the loop");
    } else if (record->problem == RACE_LANE_NOT_IN_MASK) {
        finding_extend_title(finding, " runs a warp sync in lane %u, which is not in its mask 0x%08x",
                             record->source_lane, record->mask);
        finding_help(
            finding,
            "the mask must have a bit for each lane that makes the call; __ballot_sync() of the branch's "
            "condition, taken before the branch, gives it");
    } else {
        finding_extend_title(
            finding,
            " reads from lane %u in a shuffle whose mask 0x%08x leaves that lane out, and uses the value",
            record->source_lane, record->mask);
        finding_help(
            finding,
            "the value is undefined: let every lane take part with a neutral value, or use the result only "
            "where its source is in the mask");
    }
}

// Without line information each instruction counts as a line.
static uint64_t line_of(const struct kernel_copy *copy, const struct race_party *party) {
    const struct copy_site *site = &copy->sites[party->site];
    return site->place ? copy_line_identity(copy, &(struct violation){.site = party->site})
                       : hash_word(1, site->access.ptx_line);
}

bool check_kernel_race(struct line_violations line, const struct race_record *record,
                       struct finding *finding) {
    bool is_race = record->problem <= RACE_IN_GLOBAL;
    bool has_two_sites = record->problem <= RACE_DIFFERENT_BARRIERS;
    uint64_t here = line_of(line.copy, &record->later);
    uint64_t there = has_two_sites ? line_of(line.copy, &record->earlier) : 0;
    // The compiler may make several instructions of one barrier.
    if (!is_race && here == there) return false;

    coordinates_of(record->later.block, line.node->shape.grid, line.found->record.block);
    coordinates_of(record->later.thread, line.node->shape.block, line.found->record.thread);
    start_inside_kernel(finding, is_race ? RULE_KERNEL_RACE : RULE_BARRIER, &line);
    finding->device_line = here + there;
    // A copy that was waited for too late is recorded as a write.
    struct race_record race = *record;
    if (line.copy->sites[race.earlier.site].access.is_asynchronous) race.earlier.access = RACE_COPY;
    if (is_race)
        explain_race(finding, &line, &race, here == there);
    else
        explain_barrier(finding, &line, record);
    note_launch(finding, &line);
    return true;
}

static void note_waiting_in_block(struct finding *finding, const struct launch *launch,
                                  const struct kernel_copy *copy, const uint16_t *waiting, uint32_t block) {
    enum { MOST_NOTED = 4 };
    uint16_t sites[RACE_MOST_THREADS];
    memcpy(sites, waiting, sizeof sites);
    uint32_t threads = (uint32_t)smaller(dim3_volume(launch->shape.block), RACE_MOST_THREADS);
    for (uint32_t first = 0, noted = 0; first < threads && noted < MOST_NOTED; first++) {
        uint32_t site = sites[first];
        if (site == 0 || site > copy->reply.site_count) continue;
        uint32_t count = 0;
        for (uint32_t thread = first; thread < threads; thread++) {
            count += sites[thread] == site;
            if (sites[thread] == site) sites[thread] = 0;
        }
        finding_note(finding, "at the barrier at %s wait %u of the block's %u threads, starting with %s",
                     site_phrase(copy, site - 1).text, count, threads,
                     thread_phrase(launch, &(struct race_party){0, block, first}, true).text);
        note_callers(finding, copy, site - 1, "that barrier is called from");
        noted++;
    }
}

void note_waiting_threads(struct finding *finding, const struct launch *launch,
                          const struct kernel_copy *copy, const struct race_log *log) {
    note_waiting_in_block(finding, launch, copy, log->waiting[0], 0);
    note_waiting_in_block(finding, launch, copy, log->waiting[1],
                          (uint32_t)(dim3_volume(launch->shape.grid) - 1));
}
