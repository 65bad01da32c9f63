// cudaguard's life in a process: start, first use of CUDA, fork and exit.
#pragma once

// Call before each CUDA call. Until the first, we leave the process alone.
void process_use_cuda(void);
