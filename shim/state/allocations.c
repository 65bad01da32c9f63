#include "state/allocations.h"

#include "base/arena.h"
#include "base/lock.h"
#include "state/freed_tensors.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum { FREED_HISTORY = 16384 };

struct record {
    struct allocation allocation;
    TAILQ_ENTRY(record) in_history;
};

static struct range_map records;
static struct range_map pieces; // Each lies within a live record, and hides that part of it.
static _Atomic size_t device_bytes, shared_blocks, own_device_blocks;
static struct recycler recycler = {.record_size = sizeof(struct record)};
static TAILQ_HEAD(, record) history = TAILQ_HEAD_INITIALIZER(history);
static size_t history_length;
static _Atomic uint64_t free_count, generation, newest_number;
// A bit for each stretch of addresses, by hash, that is set once any record has reached into it.
// Most words that we ask about are no device pointers, and this turns them away without the lock.
enum { STRETCH_BITS = 24, FILTER_BITS = 1 << 16 };
static _Atomic uint64_t filter[FILTER_BITS / 64];

static _Atomic uintptr_t lowest = UINTPTR_MAX, highest; // Of all records, which turns most away sooner still.

static size_t filter_bit(uintptr_t address) { return hash_word(0, address >> STRETCH_BITS) % FILTER_BITS; }

static void add_to_filter(struct range range) {
    lowest = smaller(lowest, range.start);
    highest = larger(highest, range_end(range));
    for (uintptr_t at = round_down(range.start, 1 << STRETCH_BITS); at <= range_end(range);
         at += 1 << STRETCH_BITS)
        filter[filter_bit(at) / 64] |= (uint64_t)1 << filter_bit(at) % 64;
}

static struct out_slot slots[256];
static size_t slots_noted;

static void note_change(void) { ADD_UNDER_LOCK(generation, 1); }

static void count_live(const struct allocation *allocation, int change) {
    note_change();
    newest_number = larger(newest_number, allocation->number);
    ((struct stack *)allocation->allocated_at)->live_blocks += (size_t)change;
    if (memory_is_host_visible(allocation->kind) || allocation->kind == MEMORY_IMPORTED)
        shared_blocks += (size_t)change;
    if (!allocation->by_library && !memory_is_host_visible(allocation->kind))
        own_device_blocks += (size_t)change;
    if (allocation->kind != MEMORY_PINNED && allocation->kind != MEMORY_REGISTERED &&
        allocation->kind != MEMORY_HOST_POOL)
        device_bytes += (size_t)change * allocation->range.size;
}

static void leave_history(struct record *record) {
    TAILQ_REMOVE(&history, record, in_history);
    history_length--;
    note_change();
}

static void drop_pieces(struct range range) {
    for (struct record *piece; (piece = range_map_find(&pieces, range));) {
        note_change();
        range_map_remove(&pieces, piece);
        piece->allocation.is_piece = false;
        recycler_give(&recycler, piece);
    }
}

static struct record **recent_piece(uintptr_t start) {
    static struct record *recent[4096];
    return &recent[hash_word(0, start) % COUNT_OF(recent)];
}

// Records that have been given back are marked as no piece.
static struct allocation *piece_starting_at(uintptr_t start) {
    struct record *record = *recent_piece(start);
    if (!record || !record->allocation.is_piece || record->allocation.range.start != start)
        *recent_piece(start) = record = range_map_find(&pieces, range_at(start));
    return record && record->allocation.range.start == start ? &record->allocation : NULL;
}

// A pool hands out the same bytes again and again, and the map need not hear of that.
static bool replace_piece(struct allocation *piece, size_t padding) {
    struct allocation *old = piece_starting_at(piece->range.start);
    if (!old) return false;
    size_t extent = saturating_add(piece->range.size, padding);
    if (extent > old->range.size + old->padding) {
        // A framework's pool can be trusted to stay within its block.
        if (!piece->is_tensor || !old->is_tensor) return false;
        drop_pieces((struct range){range_end(old->range), extent - old->range.size});
    }
    piece->kind = old->kind;
    piece->context = old->context;
    piece->pool = old->pool;

    *old = *piece;
    return true;
}

static bool add_piece(struct allocation *piece, size_t padding) {
    struct range extent = {piece->range.start, saturating_add(piece->range.size, padding)};
    if (replace_piece(piece, padding)) return true;
    drop_pieces(extent);
    struct allocation *whole = range_map_find(&records, range_at(extent.start));
    // Mappings that lie side by side are used as one.
    if (!whole || whole->freed_at || whole->stays_whole ||
        (piece->is_tensor && memory_is_host_visible(whole->kind)) ||
        (range_end(extent) > range_end(whole->range) && whole->kind != MEMORY_MAPPED))
        return false;
    whole->contents.written_otherwise = true; // From now on we would not see it.
    piece->kind = whole->kind;
    piece->context = whole->context;
    piece->pool = whole->pool;

    // The piece before it must no longer count these bytes as its padding.
    struct allocation *before = range_map_find(&pieces, (struct range){0, extent.start});
    if (before) before->padding = (uint32_t)smaller(before->padding, extent.start - range_end(before->range));
    struct record *record = recycler_take_unzeroed(&recycler);
    if (!record) return false;
    record->allocation = *piece;
    *recent_piece(extent.start) = record;
    return range_map_insert(&pieces, record);
}

static void add_tensor(const struct tensor_event *made) {
    add_piece(&(struct allocation){made->range, made->number, .reserved = true, .is_piece = true,
                                   .is_tensor = true, .by_library = true, .padding = made->padding,
                                   .allocated_at = made->at,
                                   .contents = {.seen_by_vendor = true, .written_otherwise = true}},
              made->padding);
}

static void free_tensor(const struct tensor_event *freed) {
    struct allocation *tensor = piece_starting_at(freed->range.start);
    if (!tensor || !tensor->is_tensor || tensor->freed_at) return;
    tensor->freed_at = freed->at;
    tensor->has_canary = false;
    if (tensor->capture) free_count++;
    if (tensor->is_operand || tensor->capture) freed_tensors_add(tensor);
}

// Between two tensors a framework runs so much code that ours has left the caches. So the events wait until
// someone looks, and are then worked off together.
static struct tensor_event waiting[512];
static size_t waiting_count;

__attribute__((noinline)) static void apply_waiting_events(void) {
    // Asking for all the records first lets their cache misses overlap.
    for (size_t i = 0; i < waiting_count; i++)
        prefetch_record(*recent_piece(waiting[i].range.start), sizeof(struct allocation));
    for (const struct tensor_event *event = waiting; event < waiting + waiting_count; event++)
        (event->range.size ? add_tensor : free_tensor)(event);
    waiting_count = 0;
}

#define HOLD_UP_TO_DATE()                                                                                    \
    HOLD(LOCK_ALLOCATIONS);                                                                                  \
    if (waiting_count) apply_waiting_events()

void allocations_note_tensor(struct tensor_event event) {
    HOLD(LOCK_ALLOCATIONS);
    if (waiting_count == COUNT_OF(waiting)) apply_waiting_events();
    waiting[waiting_count++] = event;
    note_change();
}

static void drop(struct record *record) {
    drop_pieces(record->allocation.range);
    if (record->allocation.freed_at)
        leave_history(record);
    else
        count_live(&record->allocation, -1);
    range_map_remove(&records, record);
    recycler_give(&recycler, record);
}

static void drop_overlapping(struct range range) {
    for (struct record *record; (record = range_map_find(&records, range));) drop(record);
}

// A tensor's block is used again and again, and the map need not hear of that.
static bool revive(const struct allocation *allocation) {
    struct record *record = range_map_find(&records, allocation->range);
    if (!record || !record->allocation.freed_at ||
        memcmp(record, &allocation->range, sizeof allocation->range) != 0)
        return false;
    leave_history(record);
    record->allocation = *allocation;
    count_live(allocation, 1);
    return true;
}

void allocations_add(const struct allocation *allocation) {
    HOLD_UP_TO_DATE();
    if (revive(allocation)) return;
    drop_overlapping(allocation->range);
    while (history_length > FREED_HISTORY) drop(TAILQ_FIRST(&history));
    struct record *record = recycler_take(&recycler);
    if (!record) return;
    record->allocation = *allocation;
    if (!range_map_insert(&records, record)) {
        recycler_give(&recycler, record);
        return;
    }
    count_live(allocation, 1);
    add_to_filter(allocation->range);
}

bool allocations_may_hold(uintptr_t address) {
    return address >= lowest && address <= highest &&
           (filter[filter_bit(address) / 64] >> filter_bit(address) % 64 & 1);
}

static struct allocation *holding(uintptr_t address) {
    struct record *recent = pieces.branch_count ? *recent_piece(address) : NULL;
    if (recent && recent->allocation.is_piece && range_holds(recent->allocation.range, address))
        return &recent->allocation;
    struct allocation *piece = range_map_find(&pieces, range_at(address));
    return piece ? piece : range_map_find(&records, range_at(address));
}

bool allocations_add_piece(struct allocation *piece, size_t padding) {
    HOLD_UP_TO_DATE();
    note_change();
    return add_piece(piece, padding);
}

void allocations_keep_whole(struct range range) {
    HOLD_UP_TO_DATE();
    for (struct allocation *block; (block = range_map_find(&records, range));) {
        block->stays_whole = true;
        drop_pieces(block->range);
        range.size = block->range.start - smaller(range.start, block->range.start);
    }
}

bool allocations_drop_pieces(struct range range) {
    HOLD_UP_TO_DATE();
    bool any = range_map_find(&pieces, range) != NULL;
    drop_pieces(range);
    return any;
}

size_t allocations_device_bytes(void) { return device_bytes; }

bool allocations_all_by_libraries(void) { return own_device_blocks == 0; }

bool allocations_any_shared(void) { return shared_blocks > 0; }

bool allocations_find(uintptr_t address, struct allocation *found) {
    if (!allocations_may_hold(address)) return false;
    HOLD_UP_TO_DATE();
    const struct allocation *allocation = holding(address);
    if (allocation) *found = *allocation;
    return allocation != NULL;
}

bool allocations_find_block(uintptr_t address, struct allocation *found) {
    HOLD(LOCK_ALLOCATIONS);
    const struct allocation *block = range_map_find(&records, range_at(address));
    if (block) *found = *block;
    return block != NULL;
}

bool allocations_find_for_kernel(uintptr_t address, struct allocation *found) {
    if (!allocations_may_hold(address)) return false;
    HOLD_UP_TO_DATE();
    const struct allocation *allocation = holding(address);
    if (!allocation || allocation->freed_at) {
        const struct allocation *before = holding(address - 1);
        if (before && !before->freed_at && (!allocation || !allocation->is_tensor)) allocation = before;
    }
    if (allocation) *found = *allocation;
    return allocation != NULL;
}

static void mark_freed(struct record *record, const struct stack *at) {
    drop_pieces(record->allocation.range);
    record->allocation.freed_at = at;
    TAILQ_INSERT_TAIL(&history, record, in_history);
    history_length++;
    free_count++;
    count_live(&record->allocation, -1);
}

bool allocations_set_freed(uintptr_t start, const struct stack *at) {
    HOLD_UP_TO_DATE();
    struct record *record = range_map_find(&records, range_at(start));
    if (!record || record->allocation.range.start != start || !record->allocation.freed_at == !at)
        return false;
    if (at) {
        mark_freed(record, at);
    } else {
        leave_history(record);
        record->allocation.freed_at = NULL;
        count_live(&record->allocation, 1);
    }
    return true;
}

struct reset {
    const struct context *context;
    const struct stack *at;
};

static void free_if_reset(void *entry, void *state) {
    struct record *record = entry;
    struct allocation *allocation = &record->allocation;
    const struct reset *reset = state;
    bool outlives_context = memory_is_stream_ordered(allocation->kind) || allocation->kind == MEMORY_MAPPED;
    if (allocation->freed_at || allocation->context != reset->context || outlives_context) return;
    allocation->freed_by_reset = true;
    mark_freed(record, reset->at);
}

void allocations_end_context(const struct context *context, const struct stack *at) {
    HOLD_UP_TO_DATE();
    range_map_visit(&records, free_if_reset, &(struct reset){context, at});
}

void allocations_forget(struct range range) {
    HOLD_UP_TO_DATE();
    drop_overlapping(range);
}

void allocations_forget_freed(uintptr_t address) {
    HOLD_UP_TO_DATE();
    struct record *record = range_map_find(&records, range_at(address));
    if (record && record->allocation.freed_at) drop(record);
}

uint64_t allocations_free_count(void) {
    HOLD_UP_TO_DATE();
    return free_count;
}

void allocations_update(uintptr_t address, void (*change)(struct allocation *allocation, const void *state),
                        const void *state) {
    if (!allocations_may_hold(address)) return;
    HOLD_UP_TO_DATE();
    struct allocation *allocation = holding(address);
    if (allocation && !allocation->freed_at) change(allocation, state);
}

struct visitor {
    void (*visit)(const struct allocation *allocation, void *state);
    void *state;
};

static void visit_if_live(void *record, void *state) {
    const struct allocation *allocation = record;
    const struct visitor *visitor = state;
    if (!allocation->freed_at) visitor->visit(allocation, visitor->state);
}

void allocations_visit_live(void (*visit)(const struct allocation *allocation, void *state), void *state) {
    HOLD_UP_TO_DATE();
    range_map_visit(&records, visit_if_live, &(struct visitor){visit, state});
}

static void visit_if_innermost(void *record, void *state) {
    const struct allocation *allocation = record;
    const struct visitor *visitor = state;
    if (allocation->is_piece || !range_map_find(&pieces, allocation->range))
        visitor->visit(allocation, visitor->state);
}

void allocations_visit_innermost(void (*visit)(const struct allocation *allocation, void *state),
                                 void *state) {
    HOLD_UP_TO_DATE();
    range_map_visit(&records, visit_if_innermost, &(struct visitor){visit, state});
    range_map_visit(&pieces, visit_if_innermost, &(struct visitor){visit, state});
}

uint64_t allocations_generation(void) { return generation; }

uint64_t allocations_newest_number(void) { return newest_number; }

void allocations_note_slot(struct out_slot slot) {
    HOLD(LOCK_ALLOCATIONS);
    slots[slots_noted++ % COUNT_OF(slots)] = slot;
}

bool allocations_find_slot(uintptr_t address, struct out_slot *found) {
    HOLD(LOCK_ALLOCATIONS);
    for (size_t age = 1; age <= smaller(slots_noted, COUNT_OF(slots)); age++) {
        *found = slots[(slots_noted - age) % COUNT_OF(slots)];
        if (found->address == address) return true;
    }
    return false;
}

bool memory_is_host_visible(enum memory_kind kind) {
    return kind == MEMORY_MANAGED || kind == MEMORY_PINNED || kind == MEMORY_REGISTERED ||
           kind == MEMORY_HOST_POOL;
}

bool memory_is_stream_ordered(enum memory_kind kind) {
    return kind == MEMORY_POOL || kind == MEMORY_HOST_POOL;
}

const char *memory_kind_name(enum memory_kind kind) {
    static const char *const names[] = {[MEMORY_DEVICE] = "device",
                                        [MEMORY_MANAGED] = "managed",
                                        [MEMORY_PINNED] = "pinned host",
                                        [MEMORY_POOL] = "stream-ordered",
                                        [MEMORY_MAPPED] = "mapped device",
                                        [MEMORY_REGISTERED] = "registered host",
                                        [MEMORY_IMPORTED] = "imported device",
                                        [MEMORY_HOST_POOL] = "stream-ordered host"};
    return names[kind];
}

bool memory_is_freed_by(enum memory_kind kind, enum memory_kind by) {
    if (kind == MEMORY_HOST_POOL) kind = MEMORY_POOL;
    if (by == MEMORY_DEVICE && (kind == MEMORY_MANAGED || kind == MEMORY_POOL)) return true;
    return kind == by || (by == MEMORY_POOL && kind == MEMORY_DEVICE);
}
