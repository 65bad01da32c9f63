#include "base/stack.h"

#include "base/arena.h"
#include "base/host_memory.h"
#include "base/lock.h"

#include <stdatomic.h>
#include <unwind.h>

enum { BUCKETS = 1 << 14, OWN_FRAMES = 24, BRIEF_DEPTH = 3 };

static const struct stack *_Atomic buckets[BUCKETS];
static struct stack empty_stack;

static const struct stack *find(const struct stack *chain, const uintptr_t *frames, size_t depth,
                                const struct script_line *script) {
    for (; chain; chain = chain->next_in_bucket)
        if (chain->depth == depth && chain->script == script &&
            memcmp(chain->frames, frames, depth * sizeof *frames) == 0)
            break;
    return chain;
}

static const struct stack *intern(const uintptr_t *frames, size_t depth, const struct script_line *script) {
    uint64_t hash = (uintptr_t)script;
    for (size_t i = 0; i < depth; i++) hash = hash_word(hash, frames[i]);
    const struct stack *_Atomic *bucket = &buckets[hash % BUCKETS];
    const struct stack *known = find(*bucket, frames, depth, script);
    if (known) return known;

    HOLD(LOCK_STACKS);
    known = find(*bucket, frames, depth, script);
    if (known) return known;
    struct stack *stack = arena_take(sizeof *stack + depth * sizeof *frames);
    if (!stack) return &empty_stack;
    stack->next_in_bucket = *bucket;
    stack->script = script;
    stack->depth = depth;
    memcpy(stack->frames, frames, depth * sizeof *frames);
    *bucket = stack;
    return stack;
}

// Unwinding by the tables takes microseconds, so what the unwinder finds out about each return
// address is kept, and later walks just follow that.
struct layout {
    uint64_t return_address : 41; // Its low bits.
    uint64_t words : 20;          // From its return slot to the next, or one of the values below.
    // How many words below the next slot the caller's frame pointer is saved, or 0. In a realigned
    // frame: how many words below the frame pointer the caller's stack pointer is.
    uint64_t saved : 3;
};

enum { REALIGNED = 0xffffc, BY_FRAME_POINTER = 0xffffd, OUTERMOST = 0xffffe, UNPREDICTABLE = 0xfffff };
#define LOW_BITS(address) ((address)&0x1ffffffffff)
enum { WAYS = 4, FRAME_POINTER_REGISTER = 6, MOST_SAVED_REGISTERS = 7 };

static _Atomic struct layout layouts[1 << 15];

static _Atomic struct layout *layout_entry(uintptr_t return_address) {
    _Atomic struct layout *ways =
        &layouts[round_down(hash_word(0, return_address) % COUNT_OF(layouts), WAYS)];
    for (size_t way = 0; way < WAYS - 1; way++) {
        struct layout layout = ways[way];
        if (!layout.words || layout.return_address == LOW_BITS(return_address)) return &ways[way];
    }
    return &ways[WAYS - 1];
}

static struct layout known_layout(uintptr_t return_address) {
    struct layout layout = *layout_entry(return_address);
    return layout.return_address == LOW_BITS(return_address) ? layout : (struct layout){0};
}

// These read other functions' frames, which ASan would take for a stray access.
#define READS_FRAMES __attribute__((no_sanitize("address")))

static bool is_word_between(uintptr_t address, const uintptr_t *slot, const uintptr_t *top) {
    return address > (uintptr_t)slot && address < (uintptr_t)top && address % sizeof *slot == 0;
}

// 0 if it meets a frame whose layout it does not know. `frame` can be any number: most functions use that
// register as they like, and the place where one has saved it is only a guess.
READS_FRAMES static size_t walk_by_layouts(const uintptr_t *slot, uintptr_t *frames, size_t most) {
    const uintptr_t *top = (const uintptr_t *)host_stack_top((uintptr_t)slot);
    uintptr_t frame = slot[-1];
    for (size_t depth = 0; slot < top;) {
        struct layout layout = known_layout(frames[depth++] = *slot);
        if (layout.words == OUTERMOST || (layout.words && depth == most)) return depth;
        if (layout.words == UNPREDICTABLE) break;
        uintptr_t next = layout.words == BY_FRAME_POINTER ? frame + sizeof *slot
                                                          : (uintptr_t)slot + layout.words * sizeof *slot;
        bool realigned = layout.words == REALIGNED;
        if (realigned) {
            uintptr_t saved_at = frame - layout.saved * sizeof *slot;
            if (!is_word_between(frame, slot, top) || !is_word_between(saved_at, slot, top)) break;
            next = *(const uintptr_t *)saved_at - sizeof *slot;
        }
        if (!is_word_between(next, slot, top)) break;
        slot = (const uintptr_t *)next;
        if (layout.saved) frame = realigned ? *(const uintptr_t *)frame : *(slot - layout.saved);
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

// How many words below `from` the value is saved, or 0.
READS_FRAMES static unsigned saved_below(const uintptr_t *from, const uintptr_t *bottom, uintptr_t value) {
    for (unsigned below = 1; below <= MOST_SAVED_REGISTERS && from - below >= bottom; below++)
        if (*(from - below) == value) return below;
    return 0;
}

READS_FRAMES static struct layout layout_of(const struct unwinding *unwinding, size_t i) {
    if (i + 1 == unwinding->depth) return (struct layout){.words = OUTERMOST};
    const uintptr_t *bottom = (const uintptr_t *)unwinding->stack_pointers[i];
    const uintptr_t *next_slot = (const uintptr_t *)unwinding->stack_pointers[i + 1] - 1;
    const uintptr_t *frame = (const uintptr_t *)unwinding->frame_pointers[i];
    size_t words = (size_t)(next_slot - bottom) + 1;
    if (words >= REALIGNED || *next_slot != unwinding->frames[i + 1])
        return (struct layout){.words = UNPREDICTABLE};

    // A frame whose size can vary always has a frame pointer.
    bool has_frame_pointer = frame >= bottom && frame < next_slot && (uintptr_t)frame % sizeof *frame == 0 &&
                             frame[0] == unwinding->frame_pointers[i + 1] && frame[1] == *next_slot;
    if (has_frame_pointer && frame + 1 == next_slot)
        return (struct layout){.words = BY_FRAME_POINTER, .saved = 1};
    unsigned realigned = has_frame_pointer ? saved_below(frame, bottom, unwinding->stack_pointers[i + 1]) : 0;
    if (realigned) return (struct layout){.words = REALIGNED, .saved = realigned & 7};
    return (struct layout){.words = words & 0xfffff,
                           .saved = saved_below(next_slot, bottom, unwinding->frame_pointers[i + 1]) & 7};
}

static void learn_layout(const struct unwinding *unwinding, size_t i) {
    struct layout known = known_layout(unwinding->frames[i]);
    struct layout layout = layout_of(unwinding, i);
    if (known.words && known.words != layout.words) layout.words = UNPREDICTABLE;
    layout.return_address = LOW_BITS(unwinding->frames[i]);
    *layout_entry(unwinding->frames[i]) = layout;
}

static const struct stack *capture(const uintptr_t *return_slot, size_t most,
                                   const struct script_line *script) {
    struct unwinding unwinding;
    size_t depth = walk_by_layouts(return_slot, unwinding.frames, most);
    if (depth) return intern(unwinding.frames, depth, script);

    depth = unwind(*return_slot, &unwinding);
    for (size_t i = 0; i < smaller(depth, unwinding.depth); i++) learn_layout(&unwinding, i);
    return intern(unwinding.frames, smaller(depth, most), script);
}

const struct stack *stack_capture(const uintptr_t *return_slot) {
    return capture(return_slot, STACK_DEPTH, python_line());
}

const struct stack *stack_capture_briefly(const uintptr_t *return_slot) {
    const struct script_line *script = python_line();
    return capture(return_slot, script ? BRIEF_DEPTH : STACK_DEPTH, script);
}

const struct stack *stack_capture_script(const uintptr_t *return_slot) {
    struct script_line *script = (struct script_line *)python_line();
    if (!script) return capture(return_slot, STACK_DEPTH, NULL);
    if (!script->stack) script->stack = intern(return_slot, 0, script);
    return script->stack;
}

const struct stack *stack_capture_interrupted(uintptr_t instruction, const struct script_line *script) {
    struct unwinding unwinding;
    size_t depth = unwind(instruction, &unwinding);
    unwinding.frames[0]++; // Frames are looked up one byte back, as befits a return address.
    return intern(unwinding.frames, depth, script);
}
