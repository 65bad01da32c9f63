// The command line: `[--name=value]... program [argument]...`
#pragma once

#include <stdbool.h>

// Returns an exit status, if it returns.
typedef int program_starter(char **program, const char *settings);

// Becomes the program, so that its signals, input and status need no passing on.
program_starter become_program;

// Reads the options, and hands the rest to `start`. `recording` is a path to record to, or NULL.
int run_program(char **arguments, const char *recording, program_starter *start);

// Prints "cudaguard: WHAT TYPED: WHY", where only `typed` is the user's, and returns `status`.
int complain(int status, const char *what, const char *typed, const char *why);

bool is_help_flag(const char *argument);
