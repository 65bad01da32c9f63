// Every block of memory that CUDA gave the program, and the recently freed ones. Thread-safe:
// readers get copies.
#pragma once

#include "api/call.h"
#include "common/number_format.h"
#include "state/contexts.h"

struct call_site {
    const struct stack *stack; // NULL if there was no such call.
    const struct call_info *call;
};

// What the program has put into a block, as far as its calls show.
struct contents {
    size_t uploaded;                 // Copies and sets have filled this many bytes from the start.
    const struct stack *uploaded_at; // The last of those, if it was a copy.
    // The last copy or set, and the last download, whose size in bytes could be a count of the elements.
    struct call_site short_write, short_download;
    uintptr_t stored_address; // A word of that copy which may be a pointer, or 0.
    uint64_t missed_launch;   // A held failure of a launch that should have filled the block.
    enum element_format format;
    uint16_t element_size; // From a kernel's signature, or 0.
    uint8_t short_download_ratio;
    bool downloaded_otherwise : 1;
    bool handed_on : 1; // Another process or a network card may have been told of it.
    bool filled : 1;    // It started out holding FILL_PATTERN.
    bool first_written_by_kernel : 1;
    bool seen_by_vendor : 1;      // One of NVIDIA's kernels has been given it.
    bool counted_in_elements : 1; // A kernel was told the number of elements.
    bool written_otherwise : 1;   // By a kernel, or by a copy that `uploaded` does not describe.
};

struct allocation {
    struct range range;
    uint64_t number;
    enum memory_kind kind;
    bool freed_by_reset : 1;
    bool reserved : 1; // Its addresses are ours, so they mean nothing else while this record lasts.
    bool has_canary : 1;
    bool hidden_start : 1; // The driver has never been told its address.
    bool is_piece : 1;     // The program has carved it out of a block.
    bool is_tensor : 1;    // A piece of a framework's pool. Its record stays once it is freed.
    bool is_operand : 1;   // One of a framework's operators has been seen to use it.
    bool stays_whole : 1;  // It takes no pieces.
    bool by_library : 1;   // It is part of a framework's pool, or one of NVIDIA's libraries allocated it.
    uint32_t pitch;
    uint32_t padding;        // After a tensor: the bytes that no other can have.
    uint32_t capture;        // The number of the last stream capture that used it, or 0.
    const char *name;        // What the program calls it, safe to print, or NULL.
    struct context *context; // For a pool's block, one on the pool's device. It can be NULL.
    CUmemoryPool pool;
    const struct stack *allocated_at;
    const struct stack *freed_at; // NULL while it is live.
    struct contents contents;
};

// Replaces any records that it overlaps.
void allocations_add(const struct allocation *allocation);

// Gives the piece its block's kind and context, and replaces any pieces that it or its padding overlaps.
// False if no live block holds it.
bool allocations_add_piece(struct allocation *piece, size_t padding);
// True if there were any.
bool allocations_drop_pieces(struct range range);
// A pool has made a tensor, or, if the size is 0, freed the one that starts there.
struct tensor_event {
    struct range range;
    uint64_t number;
    const struct stack *at;
    uint32_t padding;
};
void allocations_note_tensor(struct tensor_event event);
// The blocks that overlap `range` lose their pieces, and take no more.
void allocations_keep_whole(struct range range);

size_t allocations_device_bytes(void);
// True while some live block is within reach of both the GPU and this or another process's CPU code.
bool allocations_any_shared(void);
// True while every live block of device memory is `by_library`.
bool allocations_all_by_libraries(void);
// The piece that holds `address`, or else the record.
bool allocations_find(uintptr_t address, struct allocation *found);
// The record, whatever pieces it has.
bool allocations_find_block(uintptr_t address, struct allocation *found);

// Like allocations_find(), except that one past the end of a live block means that block, not a freed
// neighbour.
bool allocations_find_for_kernel(uintptr_t address, struct allocation *found);

// A quick test that lets through every address that any record has held.
bool allocations_may_hold(uintptr_t address);

// Marks the live block that starts at `start` as freed, or as live again if `at` is NULL.
bool allocations_set_freed(uintptr_t start, const struct stack *at);
void allocations_end_context(const struct context *context, const struct stack *at);
void allocations_forget(struct range range);
void allocations_forget_freed(uintptr_t address);

// Changes each time that a block is freed, or a tensor that a capture has used.
uint64_t allocations_free_count(void);

// Runs `change` under the lock, on the live block that holds `address`.
void allocations_update(uintptr_t address, void (*change)(struct allocation *allocation, const void *state),
                        const void *state);

// Runs `visit` under the lock, on each live block.
void allocations_visit_live(void (*visit)(const struct allocation *allocation, void *state), void *state);

// The same on each record and piece, freed ones too, but not on a block that has pieces.
void allocations_visit_innermost(void (*visit)(const struct allocation *allocation, void *state),
                                 void *state);

// Changes whenever a block or a piece comes or goes.
uint64_t allocations_generation(void);
uint64_t allocations_newest_number(void);

// Remembers where recent allocations stored their pointers, to explain a missing &.
struct out_slot {
    uintptr_t address;
    const struct stack *used_at;
    struct call_name callee;
};
void allocations_note_slot(struct out_slot slot);
bool allocations_find_slot(uintptr_t address, struct out_slot *found);

// True for the kinds that host code can dereference.
bool memory_is_host_visible(enum memory_kind kind);
bool memory_is_stream_ordered(enum memory_kind kind);
const char *memory_kind_name(enum memory_kind kind);

// True if a call that frees memory of kind `by` also takes `kind`.
bool memory_is_freed_by(enum memory_kind kind, enum memory_kind by);

// Above every small number and every int, and within a process's address space.
static inline bool looks_like_address(uint64_t word) { return word >> 32 && !(word >> 47) && word % 4 == 0; }
