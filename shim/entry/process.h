// cudaguard's life in a process: start, first use of CUDA, fork, exec and exit.
#pragma once

#include <stdbool.h>

// Runs once: as the library loads, or sooner if another library's constructor calls CUDA.
void process_start(void);

// Call before each CUDA call. Until the first, we leave the process alone.
void process_use_cuda(void);

// True if this process has used CUDA, in this program or in one before an exec().
bool process_has_results(void);

// Makes the last checks and prints the summary. Returns what the findings make of exit status 0.
int process_before_exec(void);
void process_after_failed_exec(void);
