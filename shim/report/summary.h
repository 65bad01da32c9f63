// The closing lines: what was found, what was checked, and what could not be.
#pragma once

#include "common/text.h"

enum tally { TALLY_LAUNCHES, TALLY_ALLOCATIONS, TALLY_CONSEQUENCES, TALLY_COUNT };

// Adds one, and returns the new count.
uint64_t summary_count(enum tally tally);
uint64_t summary_counted(enum tally tally);

// Adds a line, unless the summary has the same one already.
RARELY void summary_caveat(const char *format, ...) PRINTF_LIKE(1);

// So much is `unchecked`, which must live for ever, that the summary must not say "0 errors".
void summary_incomplete(const char *unchecked);

void summary_print(void);
void summary_forget(void);
