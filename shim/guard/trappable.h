// Which pages may be protected without harm to a correct program. Thread-safe.
#pragma once

#include "api/request.h"

bool memory_can_be_trapped(enum memory_kind kind);

// The program has a __managed__ variable, which is trapped like a managed block.
void note_managed_variable(void);
bool variables_can_be_trapped(void);

// Quick tests for system calls, which let through all that has a trap or could get one. Signal-safe.
bool anything_may_be_trapped(void);
bool address_may_be_trapped(uintptr_t address);

// The pages that hold nothing of the program's but these bytes of one block. Empty if there are none.
struct range pages_holding_only(struct range bytes);

// A fault on a trap would reach our handler, and not stop a debugger.
bool faults_can_be_caught(void);

// A kernel may leave part of its argument to the host, so a correct program can touch a kernel's trap. That
// is safe only while every thread can take the fault, and every system call comes through our wrappers.
bool innocent_touches_are_safe(void);
// For good, as the program does input or output that we cannot see. Signal-safe.
void forbid_innocent_touches(void);

// Set as the process starts.
extern bool (*fault_handler_is_ours)(void);
