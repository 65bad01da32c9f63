#include "base/stack.h"

#include "base/arena.h"
#include "base/host_memory.h"
#include "base/lock.h"

#include <stdatomic.h>
#include <unwind.h>

enum { BUCKETS = 1 << 14, OWN_FRAMES = 24 };

static const struct stack *_Atomic buckets[BUCKETS];
static struct stack empty_stack;

static const struct stack *find(const struct stack *chain, const uintptr_t *frames, size_t depth) {
    for (; chain; chain = chain->next_in_bucket)
        if (chain->depth == depth && memcmp(chain->frames, frames, depth * sizeof *frames) == 0) break;
    return chain;
}

static const struct stack *intern(const uintptr_t *frames, size_t depth) {
    uint64_t hash = 0;
    for (size_t i = 0; i < depth; i++) hash = hash_word(hash, frames[i]);
    const struct stack *_Atomic *bucket = &buckets[hash % BUCKETS];
    const struct stack *known = find(*bucket, frames, depth);
    if (known) return known;

    HOLD(LOCK_STACKS);
    known = find(*bucket, frames, depth);
    if (known) return known;
    struct stack *stack = arena_take(sizeof *stack + depth * sizeof *frames);
    if (!stack) return &empty_stack;
    stack->next_in_bucket = *bucket;
    stack->depth = depth;
    memcpy(stack->frames, frames, depth * sizeof *frames);
    *bucket = stack;
    return stack;
}

// Unwinding by the tables takes microseconds, so what the unwinder finds out about each return
// address is kept, and later walks just follow that.
struct layout {
    uint64_t return_address : 47;
    uint64_t words : 14;    // From its return slot to the next, or one of the values below.
    uint64_t saves_rbp : 3; // How many words below the next slot the caller's rbp is, or 0.
};

enum { BY_FRAME_POINTER = 0x3ffd, OUTERMOST = 0x3ffe, UNPREDICTABLE = 0x3fff };
enum { WAYS = 4, FRAME_POINTER_REGISTER = 6, MOST_SAVED_REGISTERS = 7 };

static _Atomic struct layout layouts[1 << 15];

static _Atomic struct layout *layout_entry(uintptr_t return_address) {
    _Atomic struct layout *ways =
        &layouts[round_down(hash_word(0, return_address) % COUNT_OF(layouts), WAYS)];
    for (size_t way = 0; way < WAYS - 1; way++) {
        struct layout layout = ways[way];
        if (!layout.words || layout.return_address == return_address) return &ways[way];
    }
    return &ways[WAYS - 1];
}

static struct layout known_layout(uintptr_t return_address) {
    struct layout layout = *layout_entry(return_address);
    return layout.return_address == return_address ? layout : (struct layout){0};
}

// 0 if it meets a frame whose layout it does not know.
__attribute__((no_sanitize("address"))) static size_t walk_by_layouts(const uintptr_t *slot,
                                                                      uintptr_t *frames) {
    uintptr_t top = host_stack_top((uintptr_t)slot);
    uintptr_t frame_pointer = slot[-1];
    for (size_t depth = 0; (uintptr_t)slot < top;) {
        struct layout layout = known_layout(frames[depth++] = *slot);
        if (layout.words == OUTERMOST || (layout.words && depth == STACK_DEPTH)) return depth;
        const uintptr_t *next =
            layout.words == BY_FRAME_POINTER ? (const uintptr_t *)frame_pointer + 1 : slot + layout.words;
        if (layout.words == UNPREDICTABLE || next <= slot || (uintptr_t)next >= top) break;
        slot = next;
        if (layout.saves_rbp) frame_pointer = *(slot - layout.saves_rbp);
    }
    return 0;
}

struct unwinding {
    uintptr_t first;
    size_t skipped, depth;
    uintptr_t frames[STACK_DEPTH + 1];
    uintptr_t stack_pointers[STACK_DEPTH + 1];
    uintptr_t frame_pointers[STACK_DEPTH + 1];
};

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *state) {
    struct unwinding *unwinding = state;
    uintptr_t address = _Unwind_GetIP(context);
    if (!unwinding->depth && address != unwinding->first)
        return ++unwinding->skipped < OWN_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
    if (!address) return _URC_END_OF_STACK;
    unwinding->frames[unwinding->depth] = address;
    unwinding->frame_pointers[unwinding->depth] = _Unwind_GetGR(context, FRAME_POINTER_REGISTER);
    unwinding->stack_pointers[unwinding->depth++] = _Unwind_GetCFA(context);
    return unwinding->depth > STACK_DEPTH ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static size_t unwind(uintptr_t first, struct unwinding *unwinding) {
    *unwinding = (struct unwinding){.first = first, .frames = {first}};
    _Unwind_Backtrace(note_frame, unwinding);
    return smaller(larger(unwinding->depth, 1), STACK_DEPTH);
}

__attribute__((no_sanitize("address"))) static void learn_layout(const struct unwinding *unwinding,
                                                                 size_t i) {
    size_t words = OUTERMOST;
    size_t saved = 0;
    if (i + 1 < unwinding->depth) {
        const uintptr_t *next_slot = (const uintptr_t *)unwinding->stack_pointers[i + 1] - 1;
        words = (unwinding->stack_pointers[i + 1] - unwinding->stack_pointers[i]) / sizeof(uintptr_t);
        if (words >= BY_FRAME_POINTER || *next_slot != unwinding->frames[i + 1]) words = UNPREDICTABLE;
        for (size_t below = smaller(words - 1, MOST_SAVED_REGISTERS); words != UNPREDICTABLE && below > 0;
             below--)
            if (*(next_slot - below) == unwinding->frame_pointers[i + 1]) saved = below;
        // A frame that can grow, by alloca() or an array of variable length, always has a frame pointer.
        if (saved == 1 && unwinding->frame_pointers[i] == (uintptr_t)(next_slot - 1))
            words = BY_FRAME_POINTER;
    }
    struct layout known = known_layout(unwinding->frames[i]);
    if (known.words && known.words != words) words = UNPREDICTABLE;
    *layout_entry(unwinding->frames[i]) =
        (struct layout){unwinding->frames[i] & 0x7fffffffffff, words & 0x3fff, saved & 7};
}

const struct stack *stack_capture(const uintptr_t *return_slot) {
    struct unwinding unwinding;
    size_t depth = walk_by_layouts(return_slot, unwinding.frames);
    if (depth) return intern(unwinding.frames, depth);

    depth = unwind(*return_slot, &unwinding);
    for (size_t i = 0; i < smaller(depth, unwinding.depth); i++) learn_layout(&unwinding, i);
    return intern(unwinding.frames, depth);
}

const struct stack *stack_capture_interrupted(uintptr_t instruction) {
    struct unwinding unwinding;
    size_t depth = unwind(instruction, &unwinding);
    unwinding.frames[0]++; // Frames are looked up one byte back, as befits a return address.
    return intern(unwinding.frames, depth);
}
