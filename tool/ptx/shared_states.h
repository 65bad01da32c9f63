// Keeps two bits for each word of a block's shared memory, in shared memory of our own: whether it holds a
// good value, and if not, whether its value was computed from unwritten ones.
#pragma once

#include "tool/ptx/emit.h"

// How many bytes of the shared window to keep states for. 0 if the kernel has no shared memory, no room for
// more, or ways to write it that are not followed.
uint32_t shared_bytes_to_follow(const struct emitter *e);

// At the start of the kernel.
void emit_shared_states_entry(struct emitter *e, uint32_t followed_bytes);

// These take an access that is, or may turn out to be, in shared memory. States are as device/taint.h has
// them.

const char *emit_shared_read(struct emitter *e, uint32_t followed_bytes, const struct access *access);
// `states` is NULL if the value is good.
void emit_shared_write(struct emitter *e, uint32_t followed_bytes, const struct access *access,
                       const char *states);
// What an atomic makes of unwritten words is computed from them. Returns the states before.
const char *emit_shared_atomic(struct emitter *e, uint32_t followed_bytes, const struct access *access);

// The address of a word that holds the taint of some value that a thread of the block computed from an
// unwritten word and then stored. It is valid once any state is TAINT_COMPUTED.
const char *shared_cause(struct emitter *e, uint32_t followed_bytes);
