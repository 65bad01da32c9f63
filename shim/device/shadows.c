#include "device/shadows.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/device_job.h"
#include "real/driver.h"
#include "real/objects.h"
#include "state/devices.h"

#include <stdatomic.h>

enum { MOST_SHADOWS = 256, BYTES_PER_MARK = 4 };

// Under LOCK_SHADOWS.
static struct shadow *shadows[MOST_SHADOWS];
static _Atomic size_t count;
static _Atomic uint64_t generation;
static _Atomic uint64_t settled; // Blocks up to this number have a shadow already, or never will.

// From the arena, where the leak search does not take their addresses for the program's pointers.
static struct recycler records = {.record_size = sizeof(struct shadow)}; // Under LOCK_JOBS.

// As `settled`, but for one device, while none can write another's memory.
static _Atomic uint64_t settled_on[MOST_DEVICES];

static atomic_bool has_several_writers;

uint64_t shadows_generation(void) { return generation; }

bool shadows_any(void) { return count; }

static struct shadow *take_record(void) {
    HOLD(LOCK_JOBS);
    return recycler_take(&records);
}

void shadow_release(struct shadow *shadow) {
    if (!shadow || --shadow->holders > 0) return;
    launch_release(shadow->short_grid);
    device_buffer_give(shadow->bytes);
    HOLD(LOCK_JOBS);
    recycler_give(&records, shadow);
}

static void drop(size_t index) {
    shadow_release(shadows[index]);
    shadows[index] = shadows[--count];
    generation++;
}

void shadows_give_up(void) {
    uint64_t newest = allocations_newest_number();
    if (settled == newest && !count) return;
    HOLD(LOCK_SHADOWS);
    settled = newest;
    while (count) drop(0);
}

struct shadow *shadow_of(uint64_t allocation) {
    if (!count) return NULL;
    HOLD(LOCK_SHADOWS);
    for (size_t i = 0; i < count; i++) {
        if (shadows[i]->allocation != allocation) continue;
        shadows[i]->holders++;
        return shadows[i];
    }
    return NULL;
}

void shadow_expect_writer(struct shadow *shadow) {
    HOLD(LOCK_SHADOWS);
    shadow->unfinished_writers++;
}

static void note_written(struct shadow *shadow, uintptr_t end, struct launch *short_grid) {
    if (end <= shadow->written_end) return;
    shadow->written_end = end;
    launch_release(shadow->short_grid);
    shadow->short_grid = launch_hold(short_grid);
}

void shadow_note_written(struct shadow *shadow, uintptr_t end, struct launch *short_grid) {
    HOLD(LOCK_SHADOWS);
    shadow->unfinished_writers--;
    note_written(shadow, end, short_grid);
}

struct launch *shadow_short_grid(struct shadow *shadow) {
    HOLD(LOCK_SHADOWS);
    return shadow->unfinished_writers ? NULL : launch_hold(shadow->short_grid);
}

static size_t marks_in(size_t bytes) { return round_up(bytes, BYTES_PER_MARK) / BYTES_PER_MARK; }

static bool set_marks(const struct shadow *shadow, size_t first, size_t end, bool written, CUstream stream) {
    return first >= end || driver.cuMemsetD8Async(shadow->bytes->range.start + first, written, end - first,
                                                  stream) == CUDA_SUCCESS;
}

struct candidates {
    const struct context *context;
    uint64_t newest;
    size_t count;
    struct candidate {
        struct range block;
        uint64_t number;
        size_t uploaded;
    } blocks[MOST_SHADOWS];
};

static void note_candidate(const struct allocation *block, void *state) {
    struct candidates *found = state;
    if (block->number > settled && block->number > settled_on[device_index(found->context)] &&
        block->number <= found->newest && block->context == found->context &&
        (block->kind == MEMORY_DEVICE || block->kind == MEMORY_POOL) && !block->contents.written_otherwise &&
        !block->contents.missed_launch && block->contents.uploaded < block->range.size &&
        count + found->count < MOST_SHADOWS)
        found->blocks[found->count++] =
            (struct candidate){block->range, block->number, block->contents.uploaded};
}

static void add(const struct candidate *candidate, const struct context *context, CUstream stream) {
    struct shadow *shadow = take_record();
    if (!shadow) return;
    size_t marks = marks_in(candidate->block.size);
    size_t written = marks_in(candidate->uploaded);
    *shadow = (struct shadow){1, candidate->block, candidate->number,
                              device_buffer_take(&context->pools->shadows, marks, false),
                              .written_end = candidate->block.start + candidate->uploaded};
    if (!shadow->bytes || !set_marks(shadow, 0, written, true, stream) ||
        !set_marks(shadow, written, marks, false, stream)) {
        shadow_release(shadow);
        return;
    }
    shadows[count++] = shadow;
    generation++;
}

static void drop_those_of_dead_blocks(void) {
    struct allocation block;
    for (size_t i = count; i-- > 0;)
        if (!allocations_find(shadows[i]->block.start, &block) || block.freed_at ||
            block.number != shadows[i]->allocation)
            drop(i);
}

// Returns true if it queued work in `stream`.
static bool add_for_new_blocks(const struct launch *launch, bool may_hold, CUstream stream) {
    static struct candidates found;
    HOLD(LOCK_SHADOWS);
    drop_those_of_dead_blocks();
    found.context = launch->context;
    found.newest = allocations_newest_number();
    found.count = 0;
    if (may_hold && !has_several_writers) allocations_visit_live(note_candidate, &found);
    settled_on[device_index(launch->context)] = found.newest;
    if (devices_visible() <= 1 || devices_share_memory()) settled = found.newest;
    USE_CONTEXT(launch->context->handle);
    for (size_t i = 0; i < found.count; i++) add(&found.blocks[i], launch->context, stream);
    return found.count;
}

bool shadows_have_new_blocks(const struct context *context) {
    uint64_t newest = allocations_newest_number();
    return settled != newest && settled_on[device_index(context)] != newest;
}

// These write device memory by ways that bypass the driver's public calls.
static bool has_unseen_writers(void) {
    static const char *const libraries[] = {"libnvoptix", "libnvcuvid", "libibverbs", "libgdrapi", "libmpi"};
    FOR_EACH_ITEM (library, libraries) {
        if (loaded_library_named(*library)) return true;
    }
    return false;
}

// A shadow must be cleared before a kernel in any stream marks it. The wait after the launch sees to that,
// where there is one stream of work.
void shadows_prepare(const struct launch *launch, bool may_hold) {
    IGNORE_OTHER_CAPTURES();
    bool in_its_stream = launch->plan.wait && launch->plan.wait_is_invisible;
    CUstream stream = in_its_stream ? launch->stream : context_own_stream(launch->context);
    if (add_for_new_blocks(launch, may_hold && !has_unseen_writers(), stream) && !in_its_stream &&
        !context_await_own_stream(launch->context, LONGEST_WAIT))
        shadows_give_up();
}

// The marks go into the call's stream ahead of it, so whatever is ordered after the call sees them.
static void mark(struct call *call, struct range written, bool is_dense) {
    const struct context *context =
        call->captured || call_outermost(call)->reported ? NULL : context_of_stream(call->stream);
    HOLD(LOCK_SHADOWS);
    for (size_t i = count; i-- > 0;) {
        struct range block = shadows[i]->block;
        if (!ranges_overlap(block, written)) continue;
        size_t first = larger(written.start, block.start) - block.start;
        size_t end = smaller(range_end(written), range_end(block)) - block.start;
        note_written(shadows[i], block.start + end, NULL);
        if (!is_dense || end - first == block.size || context != shadows[i]->bytes->pool->context ||
            !set_marks(shadows[i], first / BYTES_PER_MARK, marks_in(end), true,
                       call->stream ? call->stream : CU_STREAM_LEGACY))
            drop(i);
    }
}

static void stop_for_good(void) {
    HOLD(LOCK_SHADOWS);
    has_several_writers = true;
    while (count) drop(0);
}

// A shadow that one thread makes would miss a copy that another thread is in the middle of.
static void note_writing_thread(void) {
    static PER_THREAD bool is_counted;
    static atomic_int threads;
    if (is_counted) return;
    is_counted = true;
    if (++threads > 1) stop_for_good();
}

void shadows_before_call(struct call *call) {
    enum action action = call->request.action;
    if (action == TRANSFER || action == LAUNCH || action == LAUNCH_UNSEEN || action == LAUNCH_GRAPH)
        note_writing_thread();
    // Another device may then reach a block, and not its shadow.
    if (action == SET_POOL_ACCESS) stop_for_good();
    // These let another process, a network card or a stream's flag write memory.
    if (action == EXPORT_MEMORY || action == EXPORT_BACKING || action == SET_ATTRIBUTE ||
        action == SIGNAL_OUTSIDE || action == AWAIT_OUTSIDE)
        shadows_give_up();
    struct transfer transfer;
    for (size_t i = 0; action == TRANSFER && count && transfer_at(&call->request.transfer, i, &transfer); i++)
        if (operand_is_address(&transfer.to) && !transfer_is_empty(&transfer))
            mark(call, transfer_extent(&transfer, &transfer.to), transfer_is_dense(&transfer, &transfer.to));
}
