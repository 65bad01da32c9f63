#include "state/reach.h"

#include "base/lock.h"
#include "report/summary.h"
#include "state/handles.h"

#include <stdatomic.h>

// A ring, under LOCK_RECENT_LAUNCHES.
static struct entry {
    struct launch *launch;
    uintptr_t stream;
    bool follows_pointers;
} history[1024];
static size_t noted, first_unfinished;
static uint64_t last_forgotten;

static atomic_bool variables_hold_pointers;
static _Atomic uint64_t allocations_at_last_following;

static struct entry *entry_at(size_t index) { return &history[index % COUNT_OF(history)]; }

static bool may_hold_pointers(const struct launch *launch, const struct reference *reference) {
    if (reference->holds_pointers) return true;
    if (launch_is_from_library(launch)) return false;
    struct parameter_type type = reference_type(launch, reference);
    return !type.element_size || (type.element_size == sizeof(void *) && type.format == FORMAT_OTHER);
}

bool launch_follows_pointers(const struct launch *launch) {
    if (!launch->kernel || launch->kernel->layout_is_unknown || launch->reference_count == MOST_REFERENCES)
        return true;
    for (size_t i = 0; i < launch->reference_count; i++)
        if (may_hold_pointers(launch, &launch->references[i])) return true;
    // A kernel that is given no memory finds it through variables.
    return !launch_is_from_library(launch) && (variables_hold_pointers || !launch->reference_count);
}

void reach_note_pointer_in_variable(void) { variables_hold_pointers = true; }

static bool is_given_canary(const struct launch *launch) {
    for (size_t i = 0; i < launch->reference_count; i++)
        if (launch->references[i].has_canary || launch->references[i].freed) return true;
    return false;
}

void reach_note_launch(struct launch *launch, bool follows_pointers) {
    if (!follows_pointers && !is_given_canary(launch)) return;
    if (follows_pointers) allocations_at_last_following = summary_counted(TALLY_ALLOCATIONS);
    HOLD(LOCK_RECENT_LAUNCHES);
    struct entry *entry = entry_at(noted++);
    if (entry->launch) last_forgotten = entry->launch->number;
    launch_release(entry->launch);
    *entry = (struct entry){launch_hold(launch), queue_identity(launch->context, launch->stream),
                            follows_pointers};
}

bool allocation_may_be_written_unseen(const struct allocation *allocation) {
    return allocation->contents.handed_on || allocation->number <= allocations_at_last_following;
}

static size_t oldest_remembered(void) { return noted - smaller(noted, COUNT_OF(history)); }

struct checkpoint reach_checkpoint(const struct context *context, CUstream stream, uint64_t latest) {
    HOLD(LOCK_RECENT_LAUNCHES);
    first_unfinished = larger(first_unfinished, oldest_remembered());
    while (first_unfinished < noted && entry_at(first_unfinished)->launch->finished) first_unfinished++;
    uint64_t ended = first_unfinished < noted ? entry_at(first_unfinished)->launch->number - 1 : latest;
    return (struct checkpoint){smaller(ended, latest), latest, stream ? queue_identity(context, stream) : 0};
}

static bool may_lie_between(const struct entry *entry, struct checkpoint from, struct checkpoint to) {
    const struct launch *launch = entry->launch;
    bool failed = launch->finished && !launch->pending.ran && !launch->context->ended;
    bool before = launch->number <= (entry->stream == from.stream ? from.latest : from.ended);
    bool after = launch->number > to.latest && (!to.stream || entry->stream == to.stream);
    return !failed && !before && !after;
}

enum reach { REACH_NONE, REACH_CONST_ARGUMENT, REACH_STORED_POINTER, REACH_ARGUMENT };

static enum reach reach_of(const struct entry *entry, struct range block) {
    enum reach reach = entry->follows_pointers ? REACH_STORED_POINTER : REACH_NONE;
    for (size_t i = 0; i < entry->launch->reference_count; i++) {
        const struct reference *reference = &entry->launch->references[i];
        if (!ranges_overlap(reference->block, block)) continue;
        if (!reference->read_only) return REACH_ARGUMENT;
        if (reach == REACH_NONE) reach = REACH_CONST_ARGUMENT;
    }
    return reach;
}

static void add_writer(struct possible_writers *writers, struct launch *launch) {
    writers->count++;
    FOR_EACH_ITEM (known, writers->launches) {
        if (!*known) *known = launch_hold(launch);
        if ((*known)->kernel == launch->kernel && (*known)->stack == launch->stack) return;
    }
}

struct possible_writers reach_find_writers(struct range block, struct checkpoint from, struct checkpoint to) {
    HOLD(LOCK_RECENT_LAUNCHES);
    struct possible_writers writers = {.maybe_older = last_forgotten > from.latest};
    for (enum reach reach = REACH_ARGUMENT; reach != REACH_NONE; reach--) {
        if (reach == REACH_CONST_ARGUMENT && writers.count) break; // Few kernels cast const away.
        for (size_t i = noted; i-- > oldest_remembered();)
            if (may_lie_between(entry_at(i), from, to) && reach_of(entry_at(i), block) == reach)
                add_writer(&writers, entry_at(i)->launch);
    }
    return writers;
}

void possible_writers_release(const struct possible_writers *writers) {
    FOR_EACH_ITEM (launch, writers->launches) {
        launch_release(*launch);
    }
}
