// Starts the cudaguard program as the library's helper.
#pragma once

// Notes where the library was loaded from, before the program can change directory.
void helper_locate(void);

// Returns a socket to a new helper that prints to `output`, or failing that to `spare`; or -1. The helper
// is no child of the program's, so wait() and SIGCHLD never show it. Safe in a signal handler.
int helper_start(int output, int spare);

// Moves a file out of the low numbers, which programs expect to get from open().
int file_tucked_away(int file);
