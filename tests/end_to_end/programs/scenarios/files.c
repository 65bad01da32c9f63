// For report files, suppressions and require_cuda.
#include "scenario.h"

#include <signal.h>

SCENARIO(killed_with_helper) {
    cuMemFree(block + 16);
    kill(0, SIGKILL);
}

SCENARIO(million_mistakes) {
    for (int i = 0; i < 1000000; i++) cuMemFree(block + 16);
}

SCENARIO(one_site_two_kernels) {
    const char *const names[] = {FILL_KERNEL, FILL_KERNEL, POKE_KERNEL};
    for (int i = 0; i < 3; i++) {
        cuMemAlloc(&block, BYTES);
        LAUNCH(names[i], 1, 1, &(CUdeviceptr){block + BYTES}, &(long){0});
    }
}

// This must stay last, since it renames the rest of the file.
#line 1 "/moved/odd \377 name.c"
SCENARIO(mistake_in_moved_file) { cuMemFree(block + 16); }
