// Keeps two bits for each word of a block's shared memory, in shared memory of our own: whether it holds a
// good value, and if not, whether its value was computed from unwritten ones.
#pragma once

#include "tool/ptx/emit.h"

struct shared_states {
    // How much of the shared window has states. 0 if the kernel has no shared memory, no room for more, or
    // ways to write it that are not followed.
    uint32_t followed_bytes;
    // The block counts its bad words. That costs each first write an atomic, and pays where loops read.
    bool is_counted;
};

struct shared_states plan_shared_states(const struct emitter *e);

// At the start of the kernel.
void emit_shared_states_entry(struct emitter *e, struct shared_states shared);
// A predicate that is false once every word holds a good value, or NULL if that is not counted.
const char *emit_has_bad_words(struct emitter *e, struct shared_states shared);

// These take an access that is, or may turn out to be, in shared memory. States are as device/taint.h has
// them.

const char *emit_shared_read(struct emitter *e, struct shared_states shared, const struct access *access);
// `states` is NULL if the value is good.
void emit_shared_write(struct emitter *e, struct shared_states shared, const struct access *access,
                       const char *states);
// What an atomic makes of unwritten words is computed from them. Returns the states before.
const char *emit_shared_atomic(struct emitter *e, struct shared_states shared, const struct access *access);

// The address of a word that holds the taint of some value that a thread of the block computed from an
// unwritten word and then stored. It is valid once any state is TAINT_COMPUTED.
const char *shared_cause(struct emitter *e, struct shared_states shared);
