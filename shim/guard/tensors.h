// With tensors=1 a framework allocates and frees each tensor by itself, thousands of times a step.
// So its frees do not wait. The block goes on a shelf, with its guards in place, and serves the next
// tensor of its size once the GPU has finished all that came before the free. Thread-safe.
#pragma once

#include "base/stack.h"
#include "guard/block.h"

// Under LOCK_GUARD. A live block of exactly `size` bytes, or NULL.
struct block *tensors_reuse(struct context *context, size_t size, bool with_slack);
// Under LOCK_GUARD. A graph keeps the addresses of whatever was allocated or freed during its capture.
void tensors_note_capture(struct block *block);

// Under LOCK_GUARD. False if the block must be freed in the usual way.
bool tensors_shelve(struct block *block);
// After a free. Now and then this finds out how far the GPU has got.
void tensors_tend(struct context *context);

// Waits for the GPU, and gives back what the shelf holds. True if there was any.
bool tensors_drain(struct context *context);
// Under LOCK_GUARD. Makes the context's shelved blocks live again, so that they end with the others.
void tensors_end_context(const struct context *context);

// The graphs and executable graphs that come from a capture keep its blocks until the last is destroyed.
void tensors_begin_capture(void);
void tensors_end_capture(CUgraph graph, const struct stack *at);
void tensors_instantiate(CUgraphExec executable, CUgraph graph);
void tensors_destroy_graph(uintptr_t handle, const struct stack *at);
