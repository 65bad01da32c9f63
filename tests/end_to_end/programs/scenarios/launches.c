// For the launch log, the filters and the wait after each kernel.
#include "scenario.h"

SCENARIO(typed_arguments) {
    CUstream stream;
    cuStreamCreate(&stream, 0);
    void *arguments[] = {&(CUdeviceptr){block + 16}, &(int){-3}, &(unsigned){4000000000}, &(float){1.5F},
                         &(double){0.25}};
    cuLaunchKernel(kernel(TYPED_KERNEL), 2, 3, 4, 5, 6, 7, 128, stream, arguments, NULL); // typed launch
}

SCENARIO(five_launches) {
    for (int i = 0; i < 3; i++) FILL(block, 1, COUNT);
    POKE(block, 0);
    FILL(block, 2, COUNT / 2);
    cuMemcpyDtoH(host, block, sizeof *host);
}

SCENARIO(many_shapes) {
    for (unsigned threads = 1; threads <= COUNT; threads++) FILL(block, 1, threads);
}

SCENARIO(escape_codes_in_name) {
    LAUNCH(ESCAPING_KERNEL, 1, 1, NULL);
    LAUNCH(ESCAPING_KERNEL, 0, 1, NULL);
}

static int *start_waiting_kernel(void) {
    int *flag = pinned_ints(1);
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    return flag;
}

SCENARIO(kernel_never_ends) {
    start_waiting_kernel();
    CUevent event;
    cuEventCreate(&event, 0);
    cuEventRecord(event, NULL);
    if (cuEventQuery(event) == CUDA_ERROR_NOT_READY) puts("not ready");
}

SCENARIO(kernel_waits_for_host) {
    int *flag = start_waiting_kernel();
    FILL(block, 1, faulty ? COUNT + 1 : COUNT); // queued launch
    *flag = 1;
    cuMemcpyDtoH(host, block, sizeof *host);
    printf("%d\n", *host);
}

static void overrun_in_last_of(int launches) {
    for (int i = 1; i <= launches; i++) FILL(block, 1, faulty && i == launches ? COUNT + 1 : COUNT);
}

SCENARIO(routine_overrun) { overrun_in_last_of(30); }

SCENARIO(routine_overrun_then_exit) {
    overrun_in_last_of(30);
    _Exit(0);
}

SCENARIO(routine_overrun_then_set) {
    overrun_in_last_of(30);
    cuMemsetD8Async(block, 0, BYTES, NULL);
}

SCENARIO(routine_overrun_then_crash) {
    overrun_in_last_of(30);
    abort();
}

SCENARIO(routine_kernel_waits_for_host) {
    int *flag = pinned_ints(1);
    for (int i = 1; i <= 32; i++) {
        *flag = i < 30;
        LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    }
    *flag = 1;
    cuCtxSynchronize();
}

SCENARIO(failed_and_good_launches) {
    for (unsigned threads = 1; threads <= 5; threads++) FILL(block, 1, threads);
    if (LAUNCH(POKE_KERNEL, 0, 1, &block, &(long){0}) != CUDA_SUCCESS) FILL(block, 1, 1);
}
