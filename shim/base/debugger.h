// gdb, cuda-gdb or lldb, if one is running this process. Safe in a signal handler.
#pragma once

#include <stdbool.h>

bool debugger_is_attached(void);
// True if the name of this process's tracer holds this text.
bool debugger_is_named(const char *name);

// Stops as a breakpoint does. Without a debugger this would end the process.
static inline void debugger_stop(void) { __asm__ volatile("int3\n\tnop"); }
