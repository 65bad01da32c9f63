// Two devices. `block` is on device 0, which is current at first.
#include "../framework.h"
#include "scenario.h"

#include <unistd.h>

#define LAUNCH_IN(stream, name, ...)                                                                         \
    cuLaunchKernel(kernel(name), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){__VA_ARGS__}, NULL)

static CUcontext context_of(CUdevice device) {
    CUcontext context = NULL;
    cuDevicePrimaryCtxRetain(&context, device);
    return context;
}

static CUdeviceptr new_block(void) {
    CUdeviceptr values = 0;
    cuMemAlloc(&values, BYTES);
    return values;
}

static CUstream new_stream(void) {
    CUstream stream = NULL;
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

static CUevent new_event(void) {
    CUevent event = NULL;
    cuEventCreate(&event, 0); // creates the event
    return event;
}

static CUmemoryPool pool_of(CUdevice device) {
    CUmemoryPool pool = NULL;
    cuDeviceGetDefaultMemPool(&pool, device);
    return pool;
}

static void open_pool_to_device_1(CUmemAccess_flags access) {
    cuMemPoolSetAccess(pool_of(0), &(CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, 1}, access}, 1);
}

static void print_wait(void) { printf("wait %d\n", cuCtxSynchronize()); }

// ---- Peer access ----

static void copy_to_device_1(void) {
    use_device(1);
    cuMemcpyPeer(new_block(), context_of(1), block, context_of(0), BYTES);
    if (!faulty) cuCtxEnablePeerAccess(context_of(0), 0);
}

SCENARIO(peer_access_missing) {
    copy_to_device_1();
    POKE(block, 0); // without access
    print_wait();
}

SCENARIO(peer_access_missing_for_member) {
    copy_to_device_1();
    LAUNCH(POKE_MEMBER_KERNEL, 1, 1, (uint64_t[]){0, block});
    print_wait();
}

SCENARIO(peer_access_missing_for_stored_pointer) {
    copy_to_device_1();
    CUdeviceptr table = new_block();
    cuMemcpyHtoD(table, &block, sizeof block);
    LAUNCH(POKE_STORED_KERNEL, 1, 1, &table, &(long){0});
    print_wait();
}

SCENARIO(peer_access_in_one_direction) {
    cuCtxEnablePeerAccess(context_of(1), 0);
    copy_to_device_1();
    POKE(block, 0);
    print_wait();
}

SCENARIO(peer_access_disabled) {
    use_device(1);
    cuCtxEnablePeerAccess(context_of(0), 0);
    POKE(block, 0);
    cuCtxSynchronize();
    if (faulty) cuCtxDisablePeerAccess(context_of(0));
    POKE(block, 1);
    print_wait();
}

SCENARIO(peer_access_lost_in_reset) {
    use_device(1);
    cuCtxEnablePeerAccess(context_of(0), 0);
    cuDevicePrimaryCtxReset(1);
    copy_to_device_1();
    POKE(block, 0);
    print_wait();
}

SCENARIO(peer_access_does_not_cover_pools) {
    CUdeviceptr values;
    cuMemAllocAsync(&values, BYTES, NULL);
    cuCtxSynchronize();
    use_device(1);
    cuCtxEnablePeerAccess(context_of(0), 0);
    if (!faulty) open_pool_to_device_1(CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    POKE(values, 0);
    print_wait();
}

SCENARIO(peer_access_missing_during_copy) {
    use_device(1);
    CUdeviceptr copy = new_block();
    int *flag = pinned_ints(1);
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    cuMemcpyAsync(copy, block, BYTES, NULL);
    POKE(faulty ? block : copy, 0);
    *flag = 1;
    print_wait();
}

SCENARIO(pointers_without_access_go_unused) {
    CUdeviceptr pooled;
    use_device(1);
    cuMemAllocFromPoolAsync(&pooled, BYTES, pool_of(0), NULL);
    new_stream();
    for (int i = 0; i < 2; i++) LAUNCH(POKE_KERNEL, 1, 1, &(CUdeviceptr){new_block()}, &(long){0});
    LAUNCH(TYPED_KERNEL, 1, 1, &block, &(int){0}, &(int){0}, &(float){0}, &(double){0});
    LAUNCH(TYPED_KERNEL, 1, 1, &pooled, &(int){0}, &(int){0}, &(float){0}, &(double){0});
    cuMemFreeAsync(pooled, NULL);
    print_wait();
}

// ---- Handles ----

SCENARIO(stream_of_another_device) {
    CUstream stream = new_stream();
    use_device(1);
    CUstream chosen = faulty ? stream : new_stream();
    LAUNCH_IN(chosen, POKE_KERNEL, &(CUdeviceptr){new_block()}, &(long){0}); // wrong stream

    cuMemcpyAsync(new_block(), block, BYTES, stream);
}

SCENARIO(event_of_another_device) {
    CUevent event = new_event();
    if (!faulty) cuEventRecord(event, NULL);
    use_device(1);
    if (faulty) cuEventRecord(event, new_stream()); // wrong event
    cuStreamWaitEvent(NULL, event, 0);
}

SCENARIO(events_of_two_devices) {
    CUevent start = new_event();
    cuEventRecord(start, NULL);
    use_device(faulty);
    CUevent end = new_event();
    cuEventRecord(end, NULL);
    cuEventSynchronize(end);
    cuEventElapsedTime(&(float){0}, start, end);
}

SCENARIO(kernel_of_another_device) {
    CUfunction poke = kernel(POKE_KERNEL);
    use_device(faulty);
    cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(CUdeviceptr){new_block()}, &(long){0}},
                   NULL);
}

// ---- Canaries ----

static void overrun_from_device_1(CUdeviceptr values) {
    use_device(1);
    POKE(values, faulty ? COUNT : 0); // overruns
    cuCtxSynchronize();
}

SCENARIO(overrun_by_peer) {
    use_device(1);
    cuCtxEnablePeerAccess(context_of(0), 0);
    overrun_from_device_1(block);
}

SCENARIO(overrun_by_peer_through_stored_pointer) {
    use_device(1);
    cuCtxEnablePeerAccess(context_of(0), 0);
    CUdeviceptr table = new_block();
    cuMemcpyHtoD(table, &block, sizeof block);
    LAUNCH(POKE_STORED_KERNEL, 1, 1, &table, &(long){faulty ? COUNT : 0});
}

SCENARIO(overrun_of_managed_memory) {
    CUdeviceptr values;
    cuMemAllocManaged(&values, BYTES, CU_MEM_ATTACH_GLOBAL);
    overrun_from_device_1(values);
}

SCENARIO(overrun_of_pinned_memory) { overrun_from_device_1((CUdeviceptr)pinned_ints(COUNT)); }

SCENARIO(overrun_of_shared_pool) {
    CUdeviceptr values;
    cuMemAllocAsync(&values, BYTES, NULL);
    cuCtxSynchronize();
    open_pool_to_device_1(CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    overrun_from_device_1(values);
}

SCENARIO(overrun_of_block_from_other_devices_stream) {
    CUdeviceptr values;
    use_device(1);
    CUstream stream = new_stream();
    use_device(0);
    cuMemAllocAsync(&values, BYTES, stream);
    cuStreamSynchronize(stream);
    overrun_from_device_1(values);
}

// Device 0 waits for the host until the end.
static int *occupy_device_0(void) {
    int *flag = pinned_ints(1);
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    use_device(1);
    return flag;
}

SCENARIO(overrun_beside_busy_device) {
    int *flag = occupy_device_0();
    CUdeviceptr values = new_block();
    for (int i = 1; i <= 20; i++) POKE(values, faulty && i == 12 ? COUNT : 0);
    cuCtxSynchronize();
    *flag = 1;
}

SCENARIO(overrun_found_at_exit_beside_busy_device) {
    occupy_device_0();
    POKE(new_block(), faulty ? COUNT : 0);
    cuCtxSynchronize();
}

// The kernel that was given the block has not yet run, nor has our check behind it.
SCENARIO(block_freed_before_peers_check) {
    use_device(1);
    cuCtxEnablePeerAccess(context_of(0), 0);
    int *flag = pinned_ints(1);
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    LAUNCH(TYPED_KERNEL, 1, 1, &block, &(int){0}, &(int){0}, &(float){0}, &(double){0});
    cuMemFree(block);
    *flag = 1;
    print_wait();
    size_t available;
    size_t total;
    use_device(0);
    cuMemGetInfo(&available, &total);
    printf("%zu in use\n", total - available);
}

// ---- Faults ----

SCENARIO(fault_on_the_older_device) {
    CUdeviceptr nowhere = 0;
    POKE(block, 0);
    use_device(1);
    POKE(new_block(), 0);
    cuCtxSynchronize();
    use_device(0);
    POKE(faulty ? nowhere : block, 0); // faults
    use_device(1);
    print_wait();
    use_device(0);
    print_wait();
}

// $STATUS is the error.
SCENARIO(fault_without_a_dump) {
    const char *status = getenv("STATUS");
    LAUNCH(FAIL_KERNEL, 1, 1, &(long){status ? strtol(status, NULL, 10) : 0}); // fails
    if (getenv("LINGER")) usleep(1500000);
    print_wait();
    cuMemFree(block);
}

// ---- Order ----

// The example in the programming guide's "Peer-to-Peer Memory Copy".
SCENARIO(copy_between_devices) {
    use_device(1);
    CUdeviceptr copy = new_block();
    use_device(0);
    FILL(block, 1, COUNT);
    use_device(1);
    if (faulty)
        cuMemcpyPeerAsync(copy, context_of(1), block, context_of(0), BYTES, new_stream());
    else
        cuMemcpyPeer(copy, context_of(1), block, context_of(0), BYTES);
    use_device(0);
    LAUNCH(FILL_KERNEL, 1, COUNT, &block, &(int){8});
    use_device(1);
    cuMemcpyDtoH(host, copy, BYTES);
}

SCENARIO(copy_node_between_devices) {
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    FILL(block, 1, COUNT);
    cuCtxSynchronize();
    use_device(1);
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = block,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = new_block(),
                          .WidthInBytes = BYTES,
                          .Height = 1,
                          .Depth = 1};
    cuGraphCreate(&graph, 0);
    cuGraphAddMemcpyNode(&node, graph, NULL, 0, &copy, context_of(1));
    cuGraphInstantiate(&executable, graph, 0);
    cuGraphLaunch(executable, NULL);
    cuMemcpyDtoH(host, copy.dstDevice, BYTES);
    printf("%d\n", host[COUNT - 1]);
}

// The only pointers to these blocks are in a table on the other device.
SCENARIO(pointers_kept_on_another_device) {
    enum { BLOCKS = 40 };
    cuMemsetD8(block, 0, BYTES);
    for (int i = 0; i < BLOCKS; i++) {
        use_device(1);
        volatile CUdeviceptr values = new_block();
        use_device(0);
        if (!faulty) cuMemcpyHtoD(block + (size_t)i * sizeof values, (const void *)&values, sizeof values);
        values = 0;
    }
}

// A wait after a launch would keep looking at its kernel, and so see it end.
SCENARIO(one_thread_drives_two_devices) {
    for (CUdevice device = 0; device < 2; device++) {
        use_device(device);
        CUdeviceptr counter = new_block();
        cuMemsetD32Async(counter, 100, 1, NULL);
        LAUNCH(COUNT_DOWN_KERNEL, 1, 1, &counter);
    }
    for (CUdevice device = 0; device < 2; device++) {
        use_device(device);
        puts(cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY ? "running" : "ended");
    }
    for (CUdevice device = 0; device < 2; device++) {
        use_device(device);
        cuCtxSynchronize();
    }
}

SCENARIO(tensors_on_two_devices) {
    CUdeviceptr first = tensor_new(BYTES);
    use_device(1);
    CUdeviceptr second = tensor_new(BYTES);
    cuMemcpyAsync(second, first, BYTES, NULL);
    POKE(second, faulty ? 1 << 20 : 0);
    print_wait();
    tensor_free(first);
    tensor_free(second);
}
