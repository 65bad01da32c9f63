// Questions about the process's own memory, answered without any risk of a crash.
#pragma once

#include "common/range_map.h"

bool host_readable(uintptr_t address);
bool host_writable(uintptr_t address);

// Copies `size` bytes (at most a page) from `address`. False if they are not all readable.
bool host_read(void *into, uintptr_t address, size_t size);

// True if `address` is in the live part of the calling thread's stack.
bool host_on_stack(uintptr_t address);

// The end of the calling thread's stack, or 0 if `frame` is not on it.
uintptr_t host_stack_top(uintptr_t frame);

// The part of the calling thread's stack that is deeper than `frame`. Empty on a foreign stack.
struct range host_stack_below(uintptr_t frame);

struct host_mapping {
    struct range range;
    bool writable;
    bool shared;
    const char *name; // A path, "[heap]", "[stack]" or "".
};

// The driver maps device and managed memory from its own files, and pinned memory from /dev/zero.
static inline bool host_mapping_is_cudas(const struct host_mapping *mapping) {
    return starts_with(mapping->name, "/dev/nvidia") || starts_with(mapping->name, "/dev/zero");
}

// Visits the readable mappings until `visit` returns false.
void host_visit_mappings(bool (*visit)(const struct host_mapping *mapping, void *state), void *state);
