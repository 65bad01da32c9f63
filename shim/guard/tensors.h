// With tensors=1 a framework allocates and frees each tensor by itself, thousands of times a step.
// So its frees do not wait. The block goes into a cache, with its guards in place, and serves the next
// tensor of its size once the GPU has finished all that came before the free. Thread-safe.
#pragma once

#include "guard/block.h"

// Under LOCK_GUARD. A live block of exactly `size` bytes, or NULL.
struct block *tensors_reuse(struct context *context, size_t size, bool with_slack);
// Under LOCK_GUARD, like the next. If not, the context's blocks must be freed in the usual way.
bool tensors_have_cache(struct context *context);
void tensors_cache(struct block *block);

// After a free. Now and then this finds out how far the GPU has got.
void tensors_poll(struct context *context);

// Waits for the GPU, and gives back what the cache holds. True if there was any.
bool tensors_drain(struct context *context);
// Under LOCK_GUARD. Makes the context's cached blocks live again, so that they end with the others.
void tensors_end_context(const struct context *context);
