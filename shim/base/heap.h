// Recognises blocks from glibc's malloc by their headers, so that malloc itself is never hooked.
#pragma once

#include "common/common.h"

// The usable size that the header before `address` claims, or 0 if it looks like no header.
// Data can look like a header: this is a hint until heap_confirm_block() agrees.
size_t heap_apparent_size(uintptr_t address);

// True if a block certainly starts at `address`. Slow, and false for other threads' arenas and
// other allocators.
bool heap_confirm_block(uintptr_t address);

// For a block that heap_confirm_block() once agreed to. It misses a block that has been handed out again, and
// some of the smallest.
bool heap_looks_freed(uintptr_t address);
