// Runs a function on a roomy stack of its own. The program's threads and signal stacks can be tiny.
#pragma once

#include <stdbool.h>

// False if no stack could be had, in which case `work` did not run.
bool run_on_big_stack(void (*work)(void *state), void *state);
