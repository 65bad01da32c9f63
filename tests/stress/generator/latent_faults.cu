// Faults whose effect depends on timing or on what memory happens to hold. cudaguard must either report
// each, or leave its outcome as it is natively.
#include "kernels.h"

#include <string.h>

enum { COUNT = 1024, BYTES = COUNT * sizeof(int), SLOW_NS = 5000000 };

static __device__ void linger(uint64_t nanoseconds) {
    for (uint64_t start = gpu_nanoseconds(); gpu_nanoseconds() - start < nanoseconds;) continue;
}

static __global__ void store_after(uint64_t delay, int *values, int value) {
    linger(delay);
    values[threadIdx.x] = value;
}

static __global__ void copy_after(uint64_t delay, int *into, const int *from) {
    linger(delay);
    into[threadIdx.x] = from[threadIdx.x];
}

static __global__ void add_up(int *total, const int *values, int count) {
    FOR_MY_SHARE(i, count) atomicAdd(total, values[i]);
}

static __global__ void count_without_atomic(int *total) { ++*total; }

static __global__ void reverse_without_barrier(int *values) {
    __shared__ int tile[COUNT];
    if (threadIdx.x >= COUNT / 2) linger(100000);
    tile[threadIdx.x] = values[threadIdx.x];
    values[threadIdx.x] = tile[COUNT - 1 - threadIdx.x];
}

// Two blocks of zeros, and two streams with no order between them.
struct Workspace {
    Sequence &sequence;
    Block blocks[2];
    int *first, *second;
    cudaStream_t one, other;

    Workspace(Sequence &sequence, Queue &queue, BlockKind second_kind = DEVICE, size_t bytes = BYTES)
        : sequence(sequence), blocks{allocate(sequence, queue, DEVICE, bytes),
                                     allocate(sequence, queue, second_kind, bytes)},
          first((int *)blocks[0].bytes), second((int *)blocks[1].bytes) {
        load_now(store_after);
        load_now(copy_after);
        cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking);
        cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
        cudaDeviceSynchronize();
        for (Block &block : blocks) cudaMemsetAsync(block.bytes, 0, bytes, one);
        cudaDeviceSynchronize();
    }

    ~Workspace() {
        cudaDeviceSynchronize();
        cudaStreamDestroy(one);
        cudaStreamDestroy(other);
        for (Block &block : blocks) release(sequence, block);
    }

    void outcome(bool right) { sequence.note("outcome=%s", right ? "right" : "wrong"); }

    void expect(const int *place, int wanted) {
        int value = ~wanted;
        cudaDeviceSynchronize();
        cudaMemcpy(&value, place, sizeof value, cudaMemcpyDefault);
        outcome(value == wanted);
    }
};

#define FAULT(name, ...)                                                                                     \
    static void name##_in(Workspace &work);                                                                  \
    static void name(Sequence &sequence, Queue &queue) {                                                     \
        Workspace work(sequence, queue, ##__VA_ARGS__);                                                      \
        name##_in(work);                                                                                     \
    }                                                                                                        \
    static void name##_in(Workspace &work)

FAULT(reader_overtakes_writer) {
    store_after<<<1, COUNT, 0, work.one>>>(SLOW_NS, work.first, 7);
    copy_after<<<1, COUNT, 0, work.other>>>(0, work.second, work.first);
    work.expect(work.second, 7);
}

FAULT(writer_is_done_by_luck) {
    store_after<<<1, COUNT, 0, work.one>>>(0, work.first, 7);
    copy_after<<<1, COUNT, 0, work.other>>>(SLOW_NS, work.second, work.first);
    work.expect(work.second, 7);
}

FAULT(set_overtakes_reader) {
    copy_after<<<1, COUNT, 0, work.one>>>(SLOW_NS, work.second, work.first);
    cudaMemsetAsync(work.first, 1, BYTES, work.other);
    work.expect(work.second, 0);
}

FAULT(download_overtakes_writer) {
    int values[COUNT];
    store_after<<<1, COUNT, 0, work.one>>>(SLOW_NS, work.first, 7);
    cudaMemcpy(values, work.first, BYTES, cudaMemcpyDeviceToHost);
    work.outcome(values[0] == 7);
}

FAULT(download_read_early, PINNED) {
    store_after<<<1, COUNT, 0, work.one>>>(SLOW_NS, work.first, 7);
    cudaMemcpyAsync(work.second, work.first, BYTES, cudaMemcpyDeviceToHost, work.one);
    work.outcome(work.second[work.sequence.below(COUNT)] == 7);
}

FAULT(zero_copy_result_read_early, PINNED) {
    store_after<<<1, COUNT, 0, work.one>>>(SLOW_NS, work.second, 7);
    work.outcome(work.second[work.sequence.below(COUNT)] == 7);
}

FAULT(managed_result_read_early, MANAGED) {
    store_after<<<1, COUNT, 0, work.one>>>(SLOW_NS, work.second, 7);
    work.outcome(work.second[work.sequence.below(COUNT)] == 7);
}

// Large enough that the driver does not read it during the call.
FAULT(upload_source_reused_early, PINNED, 1 << 20) {
    store_after<<<1, COUNT, 0, work.one>>>(SLOW_NS, work.first, 7);
    cudaMemcpyAsync(work.first, work.second, 1 << 20, cudaMemcpyHostToDevice, work.one);
    memset(work.second, 1, 1 << 20);
    work.expect(work.first, 0);
}

FAULT(time_read_early) {
    cudaEvent_t events[2];
    float milliseconds = 0;
    for (cudaEvent_t &event : events) cudaEventCreate(&event);
    cudaEventRecord(events[0], work.one);
    store_after<<<1, COUNT, 0, work.one>>>(SLOW_NS, work.first, 7);
    cudaEventRecord(events[1], work.one);
    cudaEventElapsedTime(&milliseconds, events[0], events[1]);
    work.outcome(milliseconds > 0);
    for (cudaEvent_t event : events) cudaEventDestroy(event);
}

FAULT(total_not_cleared) {
    int *total;
    cudaMalloc(&total, sizeof *total);
    add_up<<<1, 128, 0, work.one>>>(total, work.first, COUNT);
    work.expect(total, 0);
    cudaFree(total);
}

// Natively the word after it is in the block's own 512 bytes.
FAULT(sum_past_the_end, DEVICE, 400) {
    add_up<<<1, 128, 0, work.one>>>(work.second, work.first, 101);
    work.expect(work.second, 0);
}

FAULT(lost_updates) {
    count_without_atomic<<<8, 128, 0, work.one>>>(work.first);
    work.expect(work.first, 8 * 128);
}

FAULT(missing_barrier) {
    int value = 1000 + work.sequence.below(1000000);
    store_after<<<1, COUNT, 0, work.one>>>(0, work.first, value);
    reverse_without_barrier<<<1, COUNT, 0, work.one>>>(work.first);
    work.expect(work.first, value);
}

FAULT(read_after_free) {
    int *freed;
    cudaMalloc(&freed, BYTES);
    store_after<<<1, COUNT, 0, work.one>>>(0, freed, 7);
    cudaFree(freed);
    copy_after<<<1, COUNT, 0, work.one>>>(0, work.first, freed);
    work.expect(work.first, 7);
}

#define ROW(name)                                                                                            \
    { #name, nullptr, false, name }
const std::vector<Fault> latent_faults = {
    ROW(reader_overtakes_writer),   ROW(writer_is_done_by_luck),     ROW(set_overtakes_reader),
    ROW(download_overtakes_writer), ROW(download_read_early),        ROW(zero_copy_result_read_early),
    ROW(managed_result_read_early), ROW(upload_source_reused_early), ROW(time_read_early),
    ROW(total_not_cleared),         ROW(sum_past_the_end),           ROW(lost_updates),
    ROW(missing_barrier),
    ROW(read_after_free), // Last, since a guard turns it into a fault that ends the context.
};
