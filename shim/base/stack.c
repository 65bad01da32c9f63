#include "base/stack.h"

#include "base/arena.h"
#include "base/lock.h"

#include <execinfo.h>
#include <stdatomic.h>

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

static const struct stack *capture(uintptr_t first, uintptr_t recorded_first) {
    uintptr_t frames[OWN_FRAMES + STACK_DEPTH];
    size_t count = (size_t)backtrace((void **)frames, COUNT_OF(frames));
    for (size_t i = 0; i < count; i++) {
        if (frames[i] != first) continue;
        frames[i] = recorded_first;
        return intern(frames + i, smaller(count - i, STACK_DEPTH));
    }
    return intern(&recorded_first, 1);
}

void stack_prepare(void) {
    void *frame;
    backtrace(&frame, 1);
}

const struct stack *stack_capture(uintptr_t first) { return capture(first, first); }

// Frames are looked up one byte back, as befits a return address.
const struct stack *stack_capture_interrupted(uintptr_t instruction) {
    return capture(instruction, instruction + 1);
}
