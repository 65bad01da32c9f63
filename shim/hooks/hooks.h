// What happens around each intercepted call: check, record, forward, record.
#pragma once

#include "api/call.h"
#include "base/polling.h"
#include "common/range_map.h"
#include "real/frameworks.h"
#include "state/process_state.h"

void hooks_before(struct call *call);

// True if the call is to be forwarded again: it ran out of memory and we have since given some back, or a
// kernel that we put in place of the program's could not be launched.
bool hooks_retry(struct call *call);

void hooks_after(struct call *call);

// A program registers its kernels and variables as it loads, whether or not it goes on to use CUDA.
void hooks_register(struct call *call);

// The program is about to make a call that could free, write, capture or order anything. From now on nothing
// is judged by our records, and no kernel of ours is queued. Faults are still reported. `cause` is safe to
// print.
void lose_track(const char *cause);

// Waits briefly for the GPU and sweeps the canaries, once. exit() does this by itself. It calls CUDA.
void hooks_final_checks(void);

// The last checks and the summary, in a way that lets the process go on if exec() fails. Returns what
// the findings make of exit status 0.
int hooks_before_exec(bool can_call_cuda);

// Prints what is held and the summary, once. Returns the status with which to exit.
int hooks_finish(int status, bool crashed);

void hooks_after_fork(void);

// A framework's pool has handed out a tensor, or is about to take it back.
void hooks_tensor_made(enum framework_id framework, struct range range, size_t padding,
                       const uintptr_t *return_slot);
void hooks_tensor_freed(uintptr_t address, const uintptr_t *return_slot);
// PyTorch has begun to use the GPU.
void hooks_watch_operators(void);

// For tensors=1. The first gives a guarded block to use instead of a place in PyTorch's pool, or 0. The
// second frees that block, and gives the place back.
uintptr_t hooks_guard_tensor(uintptr_t place_in_pool, size_t size, const uintptr_t *return_slot);
uintptr_t hooks_free_guarded_tensor(uintptr_t address, const uintptr_t *return_slot);
// True if the tensor is in such a block. This thread's next tensor will then stay in the pool.
bool hooks_leave_guard(uintptr_t address);

// A program describes its own pool. The second is true if `range` had any pieces.
void hooks_take_piece(struct range range, size_t padding, const struct stack *at);
bool hooks_give_back_pieces(struct range range);
void hooks_name_block(uintptr_t address, const char *name);

enum trap_outcome {
    NOT_A_TRAP,
    TRAP_LIFTED,
    TRAP_STEPS, // The page is open for this instruction only. Call traps_close_page() after it.
};
// An instruction has met a protected page. These two are signal-safe.
enum trap_outcome hooks_host_faults(struct interrupted_read *access, bool writing, bool can_step);
// A system call is about to use `bytes`. `return_slot` is NULL if they are only a guess.
void hooks_system_call_touches(struct range bytes, bool writing, const uintptr_t *return_slot);
