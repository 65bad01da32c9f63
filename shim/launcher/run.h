// `cudaguard [--name=value]... program [argument]...`
#pragma once

// Becomes the program, so that its signals, input and status need no passing on.
// Returns an exit status only if it does not.
int run_program(char **arguments);
