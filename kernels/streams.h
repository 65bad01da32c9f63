// What the programs about order share. Its buffers, streams and events last until the end of their block.
#pragma once
#include "check.h"
#include <algorithm>

// Large enough that the driver takes none of its short cuts for small copies.
const int N = 1 << 18;
const size_t BYTES = N * sizeof(int);
const int THREADS = 256, BLOCKS = N / THREADS;

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Slow, so that whatever fails to wait for it comes first.
__global__ void fill(int *values, int value) {
    for (long long start = clock64(); clock64() - start < 2000000;) continue;
    values[thread_index()] = value;
}

__global__ void add_one(const int *from, int *to) { to[thread_index()] = from[thread_index()] + 1; }

inline bool host_equal(const int *values, int n, int value) {
    return std::count(values, values + n, value) == n;
}

template <class Handle, cudaError_t (*release)(Handle)> struct Owned {
    Handle handle;
    Owned() = default;
    Owned(const Owned &) = delete;
    ~Owned() { release(handle); }
    operator Handle() const { return handle; }
};

struct Stream : Owned<cudaStream_t, cudaStreamDestroy> {
    Stream(unsigned flags = cudaStreamNonBlocking) { CHECK(cudaStreamCreateWithFlags(&handle, flags)); }
};

struct Event : Owned<cudaEvent_t, cudaEventDestroy> {
    Event() { CHECK(cudaEventCreateWithFlags(&handle, cudaEventDisableTiming)); }
};

inline cudaError_t free_ints(int *values) { return cudaFree(values); }
inline cudaError_t free_pinned_ints(int *values) { return cudaFreeHost(values); }

// Each of these is N ints that all hold the value, with no work pending on them.
struct DeviceInts : Owned<int *, free_ints> {
    DeviceInts(int value = 0) {
        CHECK(cudaMalloc(&handle, BYTES));
        CHECK(cudaMemcpy(handle, std::vector<int>(N, value).data(), BYTES, cudaMemcpyHostToDevice));
        CHECK(cudaDeviceSynchronize());
    }
};

struct PinnedInts : Owned<int *, free_pinned_ints> {
    PinnedInts(int value = 0) {
        CHECK(cudaMallocHost(&handle, BYTES));
        std::fill_n(handle, N, value);
    }
};

struct ManagedInts : Owned<int *, free_ints> {
    ManagedInts(int value = 0) {
        CHECK(cudaMallocManaged(&handle, BYTES));
        std::fill_n(handle, N, value);
    }
};

// Waits for all work, and then asks whether N ints all hold the value.
inline bool ends_as(const int *values, int value) {
    cudaDeviceSynchronize();
    return all_equal(values, N, value);
}
