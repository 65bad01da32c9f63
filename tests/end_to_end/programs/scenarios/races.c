// For races, hangs and sync=off.
#include "scenario.h"

#include <signal.h>
#include <unistd.h>

static CUstream new_stream(void) {
    CUstream stream = NULL;
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

static void wait_unless_faulty(CUstream stream) {
    if (!faulty) cuStreamSynchronize(stream);
}

// A pointer argument is no proof of an access, and this kernel makes none.
SCENARIO(kernel_ignores_kernels_output) {
    CUstream stream = new_stream();
    FILL(block, 1, COUNT);
    void *arguments[] = {&block, &(int){0}, &(unsigned){0}, &(float){0}, &(double){0}};
    cuLaunchKernel(kernel(TYPED_KERNEL), 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

// The kernel ends long after both calls have returned.
SCENARIO(copy_reads_slow_kernels_output) {
    CUstream stream = new_stream();
    int *flag = pinned_ints(1);
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    FILL(block, 1, COUNT); // earlier
    *flag = !faulty;
    wait_unless_faulty(NULL);
    cuMemcpyDtoHAsync(host, block, BYTES, stream); // later
    usleep(300000);
    *flag = 1;
    cuCtxSynchronize();
}

// By then the stream's record of accesses has been filled and overwritten many times.
SCENARIO(race_after_long_history) {
    CUstream stream = new_stream();
    CUdeviceptr other;
    cuMemAlloc(&other, BYTES);
    for (int i = 0; i < 1024; i++) cuMemsetD8Async(i < 768 ? block : other, 0, BYTES, NULL);
    cuMemsetD8Async(block, 1, BYTES, NULL); // earlier
    wait_unless_faulty(NULL);
    cuMemcpyDtoHAsync(host, block, BYTES, stream); // later
}

// The twin's kernel leaves the copied half alone.
SCENARIO(copy_reads_kernels_output) {
    CUstream stream = new_stream();
    FILL(block, 1, faulty ? COUNT : COUNT / 2);                    // earlier
    cuMemcpyDtoHAsync(host, block + BYTES / 2, BYTES / 2, stream); // later
}

SCENARIO(query_that_fails) {
    cuMemsetD8Async(block, 0, BYTES, NULL); // earlier
    int *flag = pinned_ints(1);
    *flag = !faulty;
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    cuStreamQuery(NULL);
    cuMemcpyDtoHAsync(host, block, BYTES, new_stream()); // later
    *flag = 1;
}

// The kernel ends after three seconds, unless the signal in $SIGNAL ends the program first.
SCENARIO(slow_kernel) {
    const char *named = getenv("SIGNAL");
    int number = named ? (int)strtol(named, NULL, 10) : 0;
    if (number) (void)signal(number, SIG_DFL); // A background job starts with SIGINT ignored.
    int *flag = pinned_ints(1);
    LAUNCH(WAIT_KERNEL, 1, 1, &flag); // slow launch
    sleep(3);
    if (number) (void)raise(number);
    *flag = 1;
    cuCtxSynchronize();
}

// All 100 are queued before the first one runs.
static void poke_37th_at(long index) {
    CUdeviceptr flag;
    cuMemAlloc(&flag, sizeof(int));
    cuMemsetD8(flag, 0, sizeof(int));
    CUstream other = new_stream();
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    for (int launch = 2; launch <= 100; launch++)
        POKE(block, faulty && launch == 37 ? index : 0); // one of many
    cuMemsetD8Async(flag, 1, sizeof(int), other);
    cuCtxSynchronize();
}

SCENARIO(overrun_among_many) { poke_37th_at(COUNT); }

SCENARIO(fault_among_many) { poke_37th_at(100L * COUNT); }

// A kernel holds the stream until the host has queued nearly all that a stream's queue can take.
SCENARIO(queue_filled_behind_gate) {
    int *flag = pinned_ints(1);
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    for (int launch = 2; launch <= 1000; launch++)
        if (POKE(block, faulty && launch == 37 ? 100L * COUNT : 0) != CUDA_SUCCESS) abort();
    *flag = 1;
    cuCtxSynchronize();
}
