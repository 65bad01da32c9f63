// Finds the file that was standard error at the first CUDA call, wherever the program has since moved it.
// We keep no pipe or socket open, because its reader waits for every writer to close it.
// Unless a function says otherwise, the caller holds LOCK_CHANNEL.
#pragma once

#include <stdbool.h>

// As the process starts. If number 2 is free then, the program's next file takes it, and is left alone.
void standard_error_start(void);
bool standard_error_exists(void);

// The program has put another file in its place on purpose. Needs no lock.
void standard_error_redirected(void);

void standard_error_remember(void);
void standard_error_forget(void);

// A file to write to, or -1. It may be used until standard_error_return().
int standard_error_borrow(void);
void standard_error_return(void);
