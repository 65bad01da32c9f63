// What the host and an instrumented kernel exchange. Both C and CUDA C include this file.
//
// The instrumented copy of a kernel takes the original's parameters and then one more, by value: a
// `struct check_parameters` followed by one `struct bounds` for each given root (tool/ptx/rewrite.h). A root
// is where a pointer comes from, such as a word of the parameters or a module variable.
//
// Nothing has to run before or after the kernel in its stream. Launches that may overlap need a
// `struct check_scratch` and a `struct violation_log` each. A launch that finds nothing leaves both all zero.
#pragma once

#include "common/race_records.h"

#include <stdint.h>

// What a copy checks. Each set of these gives different code.
enum kernel_check {
    CHECK_BOUNDS = 1 << 0,     // Bounds, lifetime, NULL, alignment and the device heap. The others need it.
    CHECK_FOOTPRINTS = 1 << 1, // Worth its cost once the program has two streams or host-visible memory.
    CHECK_INDEX_OVERFLOW = 1 << 2, // Can only find something while a block of 2 GiB or more is live.
    CHECK_UNWRITTEN = 1 << 3,      // Uses of global words that nothing wrote. See bounds.shadow.
    // The same for shared words. The copy takes up to 4 KiB more of static shared memory.
    CHECK_UNWRITTEN_SHARED = 1 << 8,
    CHECK_RACES = 1 << 4, // Races, barriers and masks. See race_records.h.
    CHECK_NAN = 1 << 5,   // Stores of NaN. See nan_record.
    // The copy is for narrow launches alone (race_parameters). Its blocks outside the sample then need few
    // registers, so more of them fit on the GPU at once. Only short kernels without loops and calls have one.
    CHECK_NARROWLY = 1 << 6,
};

// A copy with no checks at all is a marking copy. Its added parameter is only the device address of a 32-bit
// flag, which its first thread sets to 1. Otherwise it is the kernel as it was.
enum { NO_CHECKS };

// What a kernel is left with if there is no room for more.
#define FEWEST_CHECKS ((unsigned)(CHECK_BOUNDS | CHECK_FOOTPRINTS))
// What it has while a copy with more is being compiled. Any copy changes the threads' timing, which can make
// a race come out right, so this one must find races too.
#define RESERVE_CHECKS (FEWEST_CHECKS | CHECK_RACES)

// A copy with all the checks takes this many registers for each thread, or more, unless it is given a limit.
enum { USUAL_REGISTERS = 64 };

enum bounds_state {
    BOUNDS_UNKNOWN, // In no block that the host knows, so not checked: start 0 and size UINT64_MAX.
    BOUNDS_LIVE,
    BOUNDS_FREED,
    // NULL, or memory that the device cannot reach: start and size 0. An access that lands in no live block
    // is recorded and then made, so that it faults as it would natively. Report it only if the launch did
    // fault.
    BOUNDS_UNREACHABLE,
};

// The block that a root points into, or one row of the table of blocks.
struct bounds {
    uint64_t start;
    uint64_t size;  // As the program asked for it. For a freed root 0; for a freed row the size that it had.
    uint64_t value; // Of a root: the parameter's word, or the original variable's address. Of a row: the
                    // host's own.
    uint32_t state; // enum bounds_state
    // The bytes between this block and the nearest other live one, on either side, up to UINT32_MAX. 0 if it
    // is no block. Too little is safe: a bad access that could be meant for another block is then made, not
    // left out.
    uint32_t clearance;
    // With CHECK_UNWRITTEN, in device memory, or 0 if the block counts as all written: a byte for each 4
    // bytes from `start`, which must be a multiple of 4, nonzero once any of them is written. A root and its
    // block's row share one. The kernel marks its own stores, and the host marks copies and sets (too early
    // is safe). The host gives shadows up for good where a launch could write a block without marking it: one
    // without CHECK_UNWRITTEN, with has_unseen_accesses, that writes through a root with BOUNDS_UNKNOWN, or
    // that made a write outside its bounds.
    uint64_t shadow;
};

// An origin says which bounds an access was held to: an index into the roots, or one of these.
enum {
    ORIGIN_INDEX = (1 << 24) - 1,
    ORIGIN_BLOCK = 1 << 27, // A pointer from memory or a call. The index is its row in the table of blocks.
    ORIGIN_HEAP = 1 << 28,  // From malloc in a kernel.
    ORIGIN_INTERIOR = 1 << 29, // With ORIGIN_BLOCK: the pointer was not at the block's start.
    ORIGIN_NONE = 1 << 30,
};

enum violation_kind {
    VIOLATION_NONE,
    VIOLATION_OUT_OF_BOUNDS,
    VIOLATION_FREED,
    VIOLATION_UNREACHABLE, // See BOUNDS_UNREACHABLE. With ORIGIN_HEAP, malloc had returned NULL.
    VIOLATION_MISALIGNED,
    VIOLATION_INDEX_OVERFLOW, // `detail` is the address that wider arithmetic would have given.
    // The site is the read. For a shared word, the origin is ORIGIN_NONE, and `address` is its offset in the
    // site's root.
    VIOLATION_UNWRITTEN,
    VIOLATION_BAD_FREE, // Of `address`, in a kernel. `start` is not 0 if it is a block that was freed before.
};

enum violation_flag {
    VIOLATION_MADE = 1 << 0, // The access was not left out.
    // It landed inside another live block, which the pointer may have been meant for: it was one past that
    // block's end, or not at its own block's start. The access is made. Report it only with more evidence,
    // such as a footprint that shows the same root used inside its own block.
    VIOLATION_AMBIGUOUS = 1 << 1,
};

struct violation {
    uint32_t kind; // enum violation_kind. Written last.
    uint32_t flags;
    uint32_t site; // Index into the table of sites.
    uint32_t origin;
    uint64_t address;
    uint64_t start, size; // The bounds, in the same address space as `address`.
    uint64_t detail;      // For the kinds up to VIOLATION_MISALIGNED, the size of the access.
    uint32_t block[3], thread[3];
};

// A float or double NaN that a thread stored in global memory.
struct nan_record {
    uint32_t size; // Written last.
    uint32_t site;
    uint64_t address;
    uint32_t block[3], thread[3];
};

enum { MAX_VIOLATIONS = 64, NAN_RECORDS = 4, NAN_SITE_SHIFT = 4 };

// In mapped host memory, so that it outlives a fault. Records are filled from the first on. A site can have
// several, of which the one nearest its bounds is the one to report.
struct violation_log {
    struct violation records[MAX_VIOLATIONS];
    struct race_log races;
    // With gaps. The first half is from threads that took in only finite numbers, and so made the NaN.
    struct nan_record nans[2 * NAN_RECORDS];
};

enum { SITE_SLOTS = 1024 };

// In device memory, and zero at the launch. After a launch that left a record, read it and clear it.
struct check_scratch {
    uint32_t record_count;
    uint32_t unused;
    uint32_t nan_claims[2 * NAN_RECORDS];
    struct site_tally {
        uint32_t threads;  // How many threads went wrong there.
        uint32_t nearness; // Of the best record so far.
        uint32_t is_logged;
    } sites[SITE_SLOTS]; // By site % SITE_SLOTS.
};

// The bytes that plain (not atomic, not volatile) accesses touched, as offsets from the start of the bounds.
// Each field only grows, and 0 means untouched. In a block of 4 GiB or more, only that distinction holds.
struct footprint {
    struct extent {
        uint32_t inverted_first; // ~offset of the lowest byte.
        uint32_t end;            // One past the highest.
    } read, written;
};

// Threads spread their updates over this many copies of the roots' footprints. Take the maximum of each
// field. It is a power of two.
enum { FOOTPRINT_STRIPES = 128 };

// The blocks that kernels got from malloc: a hash table by start, in device memory, one for each context.
// Zero at first. Clear it after a launch that may call malloc or free and is not instrumented.
enum { HEAP_SLOTS = 1 << 16 };
struct heap_block {
    uint64_t start;
    uint64_t size; // HEAP_FREED once freed.
};
#define HEAP_FREED UINT64_MAX

// Fields of type uint64_t are device addresses.
struct check_parameters {
    uint64_t log;     // struct violation_log
    uint64_t scratch; // struct check_scratch
    // struct bounds[block_count], live and freed, sorted by start and not overlapping (so a pool's pieces,
    // not the pool). It must not change while the launch runs. Where `looks_up_blocks` is false it is read
    // only after a failed check, and mapped host memory is fast enough.
    uint64_t blocks;
    // With CHECK_FOOTPRINTS, in device memory and zero at the launch: struct
    // footprint[FOOTPRINT_STRIPES][given roots], and struct footprint[block_count] for pointers that were
    // looked up. Either may be 0.
    uint64_t root_footprints, block_footprints;
    uint64_t heap; // struct heap_block[HEAP_SLOTS], or 0.
    struct race_parameters races;
    uint32_t block_count;
    uint32_t unused;
};
