// Which memory an instruction reads and writes.
#pragma once

#include "tool/ptx/kernel.h"

struct access {
    const struct statement *statement;
    const struct operand *address; // Of kind OPERAND_ADDRESS.
    enum space space;
    enum site_action action;
    uint32_t size;                      // In bytes. 0 if `size_operand` gives it, or if it is not known.
    const struct operand *size_operand; // A 32-bit register, whose value may be 0.
    uint32_t largest_size;              // That `size_operand` can give, or 0 if there is no such limit.
    const struct operand *skipped_if;   // A predicate: the ignore-src of cp.async.
    uint32_t lane_count;                // If not 0, only so many of a warp's first lanes make it.
    // A tile of wmma has gaps, and so no `size`. It reaches `span` bytes, and `stride_factor` more for each
    // unit of `stride`, which is a 32-bit register or NULL.
    uint32_t span, stride_factor;
    const struct operand *stride;
    uint32_t alignment;
    bool is_strong;       // Atomic, volatile, relaxed, acquiring or releasing.
    bool is_asynchronous; // cp.async, bulk copies and st.async.
    bool must_be_made;    // Leaving it out could make the kernel wait for ever.
};

enum { MAX_ACCESSES = 2 }; // A copy has a destination and then a source.

// Fills `accesses` and returns how many there are. Parameters and mbarrier objects do not count.
size_t statement_accesses(const struct statement *statement, struct access accesses[MAX_ACCESSES]);

static inline bool has_known_extent(const struct access *access) {
    return access->size || access->size_operand;
}

// The bytes from its first to its last, or 0 if that is not known before it runs.
static inline uint32_t fixed_length(const struct access *access) {
    return access->stride ? 0 : access->size + access->span;
}

// It reaches global memory by something other than an address: a tensor map, a texture or a surface.
bool has_unseen_access(const struct statement *statement);
