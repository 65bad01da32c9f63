// The generator's kernels. Their arithmetic is exact, and depends on the order that they run in.
#pragma once

#include "generator.h"

#define FOR_MY_SHARE(i, count)                                                                               \
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

template <typename T> static __global__ void fill(T *values, size_t count, unsigned salt) {
    FOR_MY_SHARE(i, count) values[i] = (T)(i * 2654435761u + salt);
}

template <typename T> static __global__ void stir(T *values, size_t count, unsigned salt) {
    FOR_MY_SHARE(i, count) values[i] = (T)(values[i] * 5u + salt);
}

template <typename T> static __global__ void mix(T *into, const T *from, size_t count, unsigned salt) {
    FOR_MY_SHARE(i, count) into[i] = (T)(into[i] * 3u + from[i] + salt);
}

struct Spans {
    byte *into, *end;
    const byte *from;
};

static __global__ void mix_spans(Spans spans) {
    FOR_MY_SHARE(i, spans.end - spans.into) spans.into[i] = spans.into[i] * 7u + spans.from[i];
}

static __device__ inline uint64_t gpu_nanoseconds() {
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// A kernel's first launch loads it, which can wait for the whole device.
template <typename Kernel> static void load_now(Kernel *kernel) {
    cudaFuncAttributes unused;
    cudaFuncGetAttributes(&unused, kernel);
}
