// The driver's lightweight core dump, which holds a fault's address in the code.
//
// While dumps are on, the first wait after a fault reports success, and the error follows later.
// So a dump that has begun is itself the sign of a fault, and it goes to a file in memory, which
// no full disk can refuse.
#pragma once

#include "common/common.h"

// Seen with driver 580: a wait lasts at least 5 ms if a kernel faults, and its dump takes far longer.
#define QUICKER_THAN_ANY_FAULT MILLISECOND

// Just after cuInit(). Does nothing where dumps would do harm or belong to someone else.
void dump_enable(void);

// Puts the driver's settings back, because the program is about to set its own.
void dump_yield(void);

bool dump_enabled(void);

// Why a fault has no device line. Only meaningful if dumps are not enabled.
const char *dump_absence_reason(void);

size_t dump_size(void);
static inline bool dump_begun(void) { return dump_size() > 0; }

// The driver loads its debugger library when a fault happens. That can be seconds before the first
// byte of a large dump.
void dump_announce(void);
bool dump_is_announced(void);
// Announced, or begun.
bool dump_is_coming(void);

// A path that another process of this user can open.
const char *dump_path(void);

bool dump_save(int file);
void dump_discard(void);
