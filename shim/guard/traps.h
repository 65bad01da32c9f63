// Page protection on pinned and managed memory that work in flight may be using, so that the host's touches
// come to us. A trap only records them. They are judged later, outside any signal handler.
// Thread-safe. Its lock is held with signals blocked, so all but the first four calls are signal-safe too.
#pragma once

#include "device/device_job.h"
#include "state/accesses.h"

enum { MOST_TOUCHES = 32 };
#define NOT_YET_ORDERED UINT64_MAX

struct touch {
    struct range bytes;
    bool writing;
    bool polls;                // A read that the program repeats until the GPU has written there.
    const struct stack *stack; // NULL if it is not the program's doing, or its bytes are not known.
};

struct trap {
    struct range pages;
    struct access access; // For a kernel, `bytes` is what the snapshots hold.
    struct clock clock;   // What the host knows once it has seen this work's results.
    // A kernel's output just before it and just after it, or NULL.
    struct device_job *before, *after;
    bool host_wrote; // Between the two, so they prove nothing.
    size_t touch_count;
    struct touch touches[MOST_TOUCHES];
};

// Protects the pages, and holds the launch. Returns a number for the trap, or 0 if it could not be set. A
// kernel's trap starts with a tick of NOT_YET_ORDERED.
uint64_t traps_set(struct range pages, const struct access *access, const struct clock *clock);
// Takes over the job.
void traps_add_snapshot(uint64_t number, struct device_job *job, bool is_after);
// Hands over a trap that has nothing more to learn, or with `all` any that has been touched.
bool traps_take(struct trap *trap, bool all);
void traps_release(const struct trap *trap);

bool traps_any(void);
bool traps_any_to_take(void); // Now, or once a kernel has finished.

// The traps on a kernel's argument are known by that argument's footprint.
bool traps_watch(const struct block_footprint *footprint);
void traps_order_launch(const struct launch *launch, const struct clock *clock);
void traps_finish_launch(const struct launch *launch, bool ran);

// Ends the traps of all work that the clock covers.
void traps_end_through(const struct clock *clock);
void traps_lift(struct range range);

// The host may have learnt of some work through memory. False if it has not, since the last time.
bool traps_take_learned(struct clock *clock);

// False unless this touch would fault. `newest` gets the latest work that it meets.
bool traps_forbid(struct range bytes, bool writing, struct access *newest);
// Records the touch and lets it through. True if that holds for one instruction only: the caller then steps
// over it, and calls traps_close_page().
bool traps_record(const struct touch *touch, bool can_step);
void traps_close_page(uintptr_t address);
// True if a fault here may be from a trap that another thread has only just lifted.
bool traps_lately_held(uintptr_t address);

// No trap is set on these bytes until the system call that uses them has returned.
size_t traps_begin_system_call(struct range bytes);
void traps_end_system_call(size_t slot);

void traps_after_fork(void);
