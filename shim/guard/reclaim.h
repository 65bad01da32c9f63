// The last resort when device memory runs out. A small block's page cannot be shrunk or moved to other
// addresses, but host memory can take its place at the same ones. The block is slower from then on.
// Thread-safe.
#pragma once

#include "state/contexts.h"

// True if that gave any memory back. It is not tried if `wanted` bytes would not fit even so. No kernel may
// be running, since the pages are unmapped for a moment.
bool reclaim_small_pages(struct context *context, size_t wanted);

// Before any call: holds other threads back while that goes on.
void reclaim_await(void);
