// Reads the containers in which nvcc stores device code. A container holds one source file's kernels,
// with an entry for each architecture. Any bytes are safe to pass.
#pragma once

#include "common/fatbin_header.h"
#include "common/text.h"

// There are other kinds, which no driver runs.
enum code_kind { CODE_PTX = 1, CODE_CUBIN = 2 };
enum packing { PACKED_NOT, PACKED_LZ4, PACKED_ZSTD };

struct target {
    enum code_kind kind;
    unsigned sm; // 90 for compute capability 9.0.
    char suffix; // 'a' for that architecture alone, 'f' for its family, or 0.
};

static inline bool is_loadable(struct target target) {
    return target.kind == CODE_PTX || target.kind == CODE_CUBIN;
}

struct fatbin_entry {
    struct target target;
    unsigned ptx_cuda; // The oldest CUDA that reads this PTX, as 1300 for 13.0.
    enum packing packing;
    const char *bytes;
    size_t size, unpacked_size;
};

// The bytes that are still to be read.
struct fatbin_reader {
    const char *next;
    size_t left;
    bool damaged;
};

// Each is false at the end, and at bytes that make no sense, which also set `damaged`.
bool fatbin_next_container(struct fatbin_reader *section, struct fatbin_reader *container);
bool fatbin_next_entry(struct fatbin_reader *container, struct fatbin_entry *entry);

// The entry's `unpacked_size` bytes and a NUL, or NULL if they are damaged. The caller frees them.
char *fatbin_unpack(const struct fatbin_entry *entry);

// Whether a GPU of this architecture runs the target, given a driver that is new enough.
bool target_fits(struct target target, unsigned gpu_sm);

// The entry that such a GPU runs, and the PTX that a cubin was compiled from. `bytes` is NULL if there is
// none.
struct fatbin_entry fatbin_entry_for(struct fatbin_reader container, unsigned gpu_sm);
struct fatbin_entry fatbin_source_of(struct fatbin_reader container, struct target cubin);

// The oldest CUDA that reads this version of PTX, as 1300 for 13.0.
unsigned cuda_for_ptx(unsigned major, unsigned minor);

// As nvcc spells it: sm_90a, compute_75.
void target_add_name(struct text *out, struct target target);
