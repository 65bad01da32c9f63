// The Python frameworks that keep a pool of device memory. Thread-safe.
#pragma once

#include <stdbool.h>

enum framework_id { FRAMEWORK_PYTORCH, FRAMEWORK_JAX, FRAMEWORK_CUPY, FRAMEWORK_COUNT };

struct framework {
    enum framework_id id;
    const char *name;
    const char *libraries[2];     // Texts that the paths of its libraries hold.
    const char *variable, *value; // The setting that turns its pool off, if it has one.
};

// NULL if the library at `path` is no framework's.
const struct framework *framework_of(const char *path);

// We stand between PyTorch and its pool, which can then stay on with tensors=1.
void framework_note_pytorch_hooked(void);
bool framework_keeps_pool(const struct framework *framework);
// It has got device memory, which `hides_no_tensors` if it is in stream order or imported. Returns true if
// that is for a pool.
bool framework_note_allocation(const struct framework *framework, bool hides_no_tensors);
// Its pool has told us of a tensor.
void framework_note_tensor(enum framework_id id);

bool framework_seen(void);
bool framework_pool_seen(void);
// It cuts tensors out of blocks, and has told us of none. Otherwise NULL.
const char *framework_name_if_opaque(enum framework_id id);

// Makes JAX ask CUDA for every tensor. For tensors=1, as the process starts.
void frameworks_drop_pools(void);
