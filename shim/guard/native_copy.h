// Fresh pages are zeroed. But CUDA cuts small blocks out of shared pages and does not clear them, so a small
// block starts with whatever the last one there held. A program that reads fresh memory must get the same
// from us. So each small paged block has a second one from CUDA's allocator, which is given its bytes at the
// free and gives them to the next block. Thread-safe.
#pragma once

#include "guard/block.h"

// 0 if a block of this size needs none, or if memory ran out.
CUdeviceptr native_copy_allocate(const struct device_guards *guards, size_t size);

// Frees in `stream`, or else waits for the GPU as any free does. Accepts 0. Call without LOCK_GUARD.
CUresult native_copy_free(const struct context *context, CUdeviceptr copy, CUstream stream);

// Waits for the GPU, or fails, exactly as cuMemFree() would. Call without LOCK_GUARD.
CUresult wait_as_free_does(const struct context *context);
// The same, but quicker, for when the wait is sure to be brief.
CUresult wait_as_free_does_when_idle(const struct context *context);
