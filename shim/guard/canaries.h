// Writes and checks the canaries beside live blocks, and the fingerprints of quarantined ones. Thread-safe.
// Call these without LOCK_GUARD: a launch can block while its stream's queue is full.
#pragma once

#include "guard/canary_jobs.h"

// While none of the program's kernels runs, only other processes can delay ours, and the program's own would
// wait for them too.
#define LONGEST_IDLE_WAIT (10 * SECOND)

// Which blocks are meant, around a launch.
enum canary_scope { SCOPE_ARGUMENTS, SCOPE_ALL };

// True if it is given a block with a canary that it could damage.
bool canaries_at_risk(const struct launch *launch);

// Before a launch: writes those that are due, in its stream.
void canaries_write(const struct launch *launch, enum canary_scope scope);
// Before a block's first launch, so that what the host did to it is not blamed on a kernel.
void canaries_check_on_host(const struct launch *launch);
// After a launch. Returns the last job, for the caller to release, or NULL.
struct device_job *canaries_check(const struct launch *launch, enum canary_scope scope);

// Checks every block of the context, and waits a while for the answer.
void canaries_sweep_context(struct context *context, const struct stack *at);

// A job in our own stream has outlasted its wait, and any other would only queue up behind it.
bool canaries_own_stream_is_stuck(const struct context *context);

// The rest take a block that the caller uses. They work in our own stream, and wait a while for it.

// For managed and pinned memory, which the host may overrun before any kernel runs.
void canaries_write_on_host(struct block *block);

// Gives a paged block its first contents: the bytes at `source`, or zeros if that is 0. False if that is not
// done in time. It may then still happen, so the block must not be handed out.
bool canaries_initialize(struct block *block, CUdeviceptr source, uint64_t patience);

// Checks a quarantined block for the last time.
void canaries_check_before_reuse(struct block *block, const struct stack *at, uint64_t patience);

// Checks a block that is being freed, and leaves no canary in memory that CUDA will hand out again.
struct block_end {
    const struct stack *at;
    CUstream stream;   // That of a stream-ordered free, where the work is queued and not waited for. Or NULL.
    bool stays_mapped; // So it needs a fingerprint.
    bool is_untouched; // Its native copy, and any fingerprint, are up to date.
    uint64_t patience;
};
void canaries_check_at_free(struct block *block, struct block_end end);
