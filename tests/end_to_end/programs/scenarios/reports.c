// For folding and repeats.
#include "scenario.h"

SCENARIO(founding_case) {
    CUdeviceptr *ticks = NULL;
    cuMemAlloc(ticks, sizeof(long));
    POKE((CUdeviceptr)ticks, 0);
    printf("%d\n", cuMemcpyDtoH(host, block, BYTES));
    printf("%d\n", cuMemFree(block));
}

SCENARIO(uses_of_missing_block) {
    CUdeviceptr *values = NULL;
    cuMemAlloc(values, BYTES);
    cuMemcpyHtoD((CUdeviceptr)values, host, BYTES);
    cuMemcpyDtoH(host, (CUdeviceptr)values, BYTES);
}

SCENARIO(uses_of_block_that_a_fault_denied) {
    CUdeviceptr values = 0;
    POKE(block, 1 << 20);
    cuCtxSynchronize();
    cuMemAlloc(&values, BYTES);
    cuMemcpyHtoD(values, host, BYTES);
    FILL(values, 1, 1);
}

SCENARIO(mistake_in_loop) {
    for (int i = 0; i < 10; i++) cuMemcpyHtoD(block, host, BYTES + 1); // repeated
}

SCENARIO(two_mistakes) {
    puts("started");
    cuMemFree(block + 16);
    cuMemcpyHtoD(block, host, BYTES + 1);
}
