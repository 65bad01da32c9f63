// Decides when a finding is printed. A certain one goes out at once, after its likely causes.
// A failed call is held, because a correct program may provoke a failure and handle it.
#pragma once

#include "report/finding.h"

// True if it was printed, and not just counted.
bool report(const struct finding *finding);

enum attention {
    ATTENTION_NONE,    // The result was thrown away. cudaGetLastError() may still fetch it.
    ATTENTION_UNKNOWN, // We cannot see what the program does with the result.
    ATTENTION_PAID,    // The program looked at the result.
};

// Names a held finding. Never 0.
typedef uint64_t held_id;

// A library's status is its own: cudaGetLastError() never gives it.
enum { NOT_A_LAST_ERROR = -1 };

held_id verdict_hold(const struct finding *finding, int status, enum attention attention);

// cudaGetLastError() or cudaPeekAtLastError() has given this thread `status`.
void verdict_error_read(int status);

// The program has done some GPU work successfully.
void verdict_progress(void);

// The program is relying on what the failed call should have done, as `evidence` says.
void verdict_went_on(held_id id, const char *evidence);

// Prints the failures that the program has not looked at.
void verdict_release_unread(void);

// Prints what was never read, and what made the program fail. Lists what could not be judged.
void verdict_finish(bool program_failed);

// Stops the debugger, after saying why. For the option `break`.
void verdict_break(const char *reason, const struct stack *at);
// While the program has paused checking, its calls draw no findings. Pauses nest.
void verdict_pause(bool pause);
bool verdict_is_paused(void);
void verdict_forget(void);

// True once halt_on_error says that the program must end.
bool verdict_wants_halt(void);
