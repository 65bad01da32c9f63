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

// Unwinding by the tables takes microseconds. But nearly every frame has a fixed size at a given
// return address, so the sizes that the unwinder finds are kept, and later walks just add them up.
// An entry holds a return address and, in its top bits, the size in words.
enum { SIZE_SHIFT = 47, OUTERMOST = 0x1fffe, VARIABLE = 0x1ffff, SIZE_WAYS = 4 };
static _Atomic uint64_t frame_sizes[1 << 15];

static _Atomic uint64_t *size_entry(uintptr_t return_address) {
    _Atomic uint64_t *ways =
        &frame_sizes[round_down(hash_word(0, return_address) % COUNT_OF(frame_sizes), SIZE_WAYS)];
    for (size_t way = 0; way < SIZE_WAYS - 1; way++)
        if (!ways[way] || ways[way] << (64 - SIZE_SHIFT) == return_address << (64 - SIZE_SHIFT))
            return &ways[way];
    return &ways[SIZE_WAYS - 1];
}

static size_t known_size(uintptr_t return_address) {
    uint64_t entry = *size_entry(return_address);
    return (entry & (((uint64_t)1 << SIZE_SHIFT) - 1)) == return_address ? entry >> SIZE_SHIFT : 0;
}

static void learn_size(uintptr_t return_address, size_t words) {
    size_t known = known_size(return_address);
    if (known == words || return_address >> SIZE_SHIFT) return;
    *size_entry(return_address) = return_address | (uint64_t)(known || words > OUTERMOST ? VARIABLE : words)
                                                       << SIZE_SHIFT;
}

// 0 if it meets a frame whose size it does not know.
static size_t walk_by_sizes(const uintptr_t *slot, uintptr_t *frames) {
    uintptr_t top = host_stack_top((uintptr_t)slot);
    for (size_t depth = 0; (uintptr_t)slot < top;) {
        size_t words = known_size(frames[depth++] = *slot);
        if (words == OUTERMOST || (words && depth == STACK_DEPTH)) return depth;
        if (!words || words == VARIABLE) break;
        slot += words;
    }
    return 0;
}

struct unwinding {
    uintptr_t first;
    size_t skipped, depth;
    uintptr_t frames[STACK_DEPTH + 1];
    uintptr_t stack_pointers[STACK_DEPTH + 1];
};

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *state) {
    struct unwinding *unwinding = state;
    uintptr_t address = _Unwind_GetIP(context);
    if (!unwinding->depth && address != unwinding->first)
        return ++unwinding->skipped < OWN_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
    if (!address) return _URC_END_OF_STACK;
    unwinding->frames[unwinding->depth] = address;
    unwinding->stack_pointers[unwinding->depth++] = _Unwind_GetCFA(context);
    return unwinding->depth > STACK_DEPTH ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static size_t unwind(uintptr_t first, struct unwinding *unwinding) {
    *unwinding = (struct unwinding){.first = first, .frames = {first}};
    _Unwind_Backtrace(note_frame, unwinding);
    return smaller(larger(unwinding->depth, 1), STACK_DEPTH);
}

const struct stack *stack_capture(const uintptr_t *return_slot) {
    struct unwinding unwinding;
    size_t depth = walk_by_sizes(return_slot, unwinding.frames);
    if (depth) return intern(unwinding.frames, depth);

    depth = unwind(*return_slot, &unwinding);
    for (size_t i = 0; i < smaller(depth, unwinding.depth); i++) {
        const uintptr_t *pointers = &unwinding.stack_pointers[i];
        learn_size(unwinding.frames[i],
                   i + 1 == unwinding.depth ? OUTERMOST : (pointers[1] - pointers[0]) / sizeof *pointers);
    }
    return intern(unwinding.frames, depth);
}

const struct stack *stack_capture_interrupted(uintptr_t instruction) {
    struct unwinding unwinding;
    size_t depth = unwind(instruction, &unwinding);
    unwinding.frames[0]++; // Frames are looked up one byte back, as befits a return address.
    return intern(unwinding.frames, depth);
}
