// The Python frameworks that keep a pool of device memory.
#pragma once

#include <stdbool.h>

struct framework {
    const char *name;
    const char *libraries[2];     // Texts that the paths of its libraries hold.
    const char *variable, *value; // The setting that turns its pool off, if it has one.
};

// NULL if the library at `path` is no framework's.
const struct framework *framework_of(const char *path);
// It has allocated device memory. Returns true if that is for a pool.
bool framework_note_allocation(const struct framework *framework);
bool framework_seen(void);
bool framework_pool_seen(void);
// Makes each of them ask CUDA for every tensor. For tensors=1, as the process starts.
void frameworks_drop_pools(void);
