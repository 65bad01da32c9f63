// One mistake a scenario. The first BUG after its name marks the line that the report must give.
#include "scenario.h"

// Printed, so that the tests can compare it with the native result.
#define SHOW(call) printf("%d\n", call)

SCENARIO(out_pointer_null) {
    SHOW(cuMemAlloc(faulty ? NULL : &block, BYTES)); // BUG
}

SCENARIO(out_pointer_read_only) {
    static const CUdeviceptr constant = 1;
    cuMemAlloc(faulty ? (CUdeviceptr *)&constant : &block, BYTES); // BUG
}

SCENARIO(out_pointer_on_device) {
    cuMemAlloc(faulty ? (CUdeviceptr *)block : &block, BYTES); // BUG
}

SCENARIO(out_pointer_writable) {
    CUdeviceptr *values = (CUdeviceptr *)host;
    cuMemAlloc(values, BYTES); // BUG
    SHOW(cuMemsetD8(faulty ? (CUdeviceptr)values : *values, 0, BYTES));
}

SCENARIO(out_pointer_for_handle) {
    CUstream stream;
    SHOW(cuStreamCreate(faulty ? NULL : &stream, 0)); // BUG
}

SCENARIO(copy_to_address_of_pointer) {
    SHOW(cuMemcpyHtoD(faulty ? (CUdeviceptr)&block : block, host, BYTES)); // BUG
}

SCENARIO(free_address_of_pointer) {
    SHOW(cuMemFree(faulty ? (CUdeviceptr)&block : block)); // BUG
}

SCENARIO(copy_to_null) {
    SHOW(cuMemcpyHtoD(0, host, faulty ? BYTES : 0)); // BUG
}

SCENARIO(copy_from_wild_pointer) {
    SHOW(cuMemcpyDtoH(host, faulty ? 0x123456789000 : block, BYTES)); // BUG
}

SCENARIO(set_host_memory) {
    SHOW(cuMemsetD8(faulty ? (CUdeviceptr)host : block, 0, BYTES)); // BUG
}

SCENARIO(copy_in_wrong_direction) {
    SHOW(cuMemcpyDtoD(block, faulty ? (CUdeviceptr)host : block + BYTES / 2, BYTES / 2)); // BUG
}

SCENARIO(copy_past_device_block) {
    SHOW(cuMemcpyHtoD(block, host, BYTES + faulty)); // BUG
}

SCENARIO(copy_past_end_from_offset) {
    SHOW(cuMemcpyDtoH(host, block + BYTES - 4 + faulty, 4)); // BUG
}

SCENARIO(copy_past_heap_block) {
    void *source = calloc(1, faulty ? COUNT : BYTES);
    SHOW(cuMemcpyHtoD(block, source, BYTES)); // BUG
    free(source);
}

SCENARIO(copy_negative_size) {
    SHOW(cuMemcpyHtoD(block, host, (size_t)(faulty ? -4 : 4))); // BUG
}

SCENARIO(pitch_below_width) {
    SHOW(cuMemsetD2D8(block, faulty ? 39 : 40, 0, 40, 10)); // BUG
}

SCENARIO(copy_sizeof_pointer) {
    if (faulty)
        cuMemcpyHtoD(block, host, sizeof(block)); // BUG
    else
        cuMemcpyHtoD(block, host, sizeof(double));
}

SCENARIO(copy_count_in_elements) {
    size_t count = COUNT;
    LAUNCH(FILL_KERNEL, 1, COUNT, &block, &(int){COUNT});
    if (faulty)
        cuMemcpyDtoH(host, block, count); // BUG
    else
        cuMemcpyDtoH(host, block, count / 4 * sizeof(int));
}

SCENARIO(free_twice) {
    cuMemFree(block);
    SHOW(cuMemFree(faulty ? block : 0)); // BUG
}

SCENARIO(free_interior) {
    SHOW(cuMemFree(faulty ? block + 16 : block)); // BUG
}

SCENARIO(free_by_wrong_function) {
    void *pinned;
    cuMemHostAlloc(&pinned, BYTES, 0);
    SHOW(faulty ? cuMemFree((CUdeviceptr)pinned) : cuMemFreeHost(pinned)); // BUG
}

SCENARIO(free_host_memory) {
    if (faulty) cuMemFree((CUdeviceptr)host); // BUG
    if (!faulty && cuMemFree((CUdeviceptr)host) != CUDA_SUCCESS) puts("not CUDA's");
}

SCENARIO(copy_after_free) {
    if (faulty) cuMemFree(block);
    SHOW(cuMemcpyDtoH(host, block, BYTES)); // BUG
}

SCENARIO(copy_after_reset) {
    cuDevicePrimaryCtxReset(0);
    use_primary_context();
    if (!faulty) cuMemAlloc(&block, BYTES);
    SHOW(cuMemcpyDtoH(host, block, BYTES)); // BUG
}

SCENARIO(launch_on_destroyed_stream) {
    CUstream stream;
    cuStreamCreate(&stream, 0);
    if (faulty) cuStreamDestroy(stream);
    void *arguments[] = {&block, host};
    SHOW(cuLaunchKernel(kernel(FILL_KERNEL), 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL)); // BUG
}

SCENARIO(wait_on_stream_after_reset) {
    CUstream stream;
    cuStreamCreate(&stream, 0);
    cuDevicePrimaryCtxReset(0);
    use_primary_context();
    if (!faulty) cuStreamCreate(&stream, 0);
    SHOW(cuStreamSynchronize(stream)); // BUG
}

SCENARIO(record_destroyed_event) {
    CUevent event;
    cuEventCreate(&event, 0);
    if (faulty) cuEventDestroy(event);
    SHOW(cuEventRecord(event, NULL)); // BUG
}

static void *shaped_arguments[] = {&block, &(long){0}};
#define LAUNCH_SHAPED(columns, rows, threads, shared)                                                        \
    cuLaunchKernel(kernel(POKE_KERNEL), columns, rows, 1, threads, 1, 1, shared, NULL, shaped_arguments, NULL)

SCENARIO(empty_grid) {
    LAUNCH_SHAPED(faulty ? 0 : 1, 1, 32, 0); // BUG
}

SCENARIO(too_many_threads) {
    LAUNCH_SHAPED(1, 1, faulty ? 1025 : 1024, 0); // BUG
}

SCENARIO(swapped_grid_and_block) {
    LAUNCH_SHAPED(faulty ? 256 : 4096, 1, faulty ? 4096 : 256, 0); // BUG
}

SCENARIO(grid_too_tall) {
    LAUNCH_SHAPED(1, faulty ? 65536 : 65535, 32, 0); // BUG
}

SCENARIO(too_much_shared_memory) {
    LAUNCH_SHAPED(1, 1, 32, faulty ? 49153 : 49152); // BUG
}

SCENARIO(trial_launch) {
    if (faulty) LAUNCH_SHAPED(1, 1, 2048, 0); // BUG
    if (!faulty && LAUNCH_SHAPED(1, 1, 2048, 0) != CUDA_SUCCESS) LAUNCH_SHAPED(2, 1, 1024, 0);
}

SCENARIO(out_of_memory) {
    CUdeviceptr huge = 0;
    if (cuMemAlloc(&huge, (size_t)1 << 40) != CUDA_SUCCESS && !faulty) cuMemAlloc(&huge, BYTES); // BUG
    SHOW(cuMemsetD8(huge, 0, BYTES));
}

SCENARIO(write_past_end) {
    FILL(block, 1, faulty ? 128 : COUNT); // BUG
}

SCENARIO(write_before_start) {
    POKE(block, faulty ? -1 : 0); // BUG
}

SCENARIO(write_past_pinned_block) {
    void *pinned;
    cuMemHostAlloc(&pinned, BYTES, 0);
    POKE((CUdeviceptr)pinned, faulty ? COUNT : COUNT - 1); // BUG
}

SCENARIO(write_far_past_end) {
    POKE(block, faulty ? 1 << 20 : COUNT - 1); // BUG
    SHOW(cuCtxSynchronize());
}

SCENARIO(kernel_given_null) {
    POKE(faulty ? 0 : block, 0); // BUG
    SHOW(cuCtxSynchronize());
}

SCENARIO(kernel_given_host_memory) {
    POKE(faulty ? (CUdeviceptr)host : block, 0); // BUG
    SHOW(cuCtxSynchronize());
}

SCENARIO(kernel_given_misaligned_pointer) {
    POKE(block + (faulty ? 2 : 4), 0); // BUG
    SHOW(cuCtxSynchronize());
}

SCENARIO(host_reads_device_memory) {
    SHOW(faulty ? *(volatile int *)block : *host); // BUG
}

SCENARIO(leak_in_loop) {
    for (int i = 0; i < COUNT; i++) {
        cuMemAlloc(&block, BYTES); // BUG
        if (!faulty) cuMemFree(block);
    }
}
