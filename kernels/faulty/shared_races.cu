// fault: Threads hand data over in shared memory without a barrier, a warp sync, an atomic or a wait.
// options: instrument=all
// expect: warning[kernel-race]
// says: of refill_tile has a race on the shared variable tile
// says: of reduce has a race
// says: of warp_list has a race
// says: of half_synced has a race
// says: of count_evens has a race
// says: of clear_then_add has a race
// says: of append_then_read has a race
// says: of flag_for_all has a race
// says: of behind_a_wrapper has a race
// says: of late_in_a_loop has a race
// says: of after_a_long_loop has a race
// says: of last_block_only has a race
// says: of bytes_in_a_struct has a race
// says: of copy_without_wait has a race
// says: of wait_for_too_few has a race
#include "arrays.h"
#include "twins/choose.h"

#include <cuda_pipeline.h>

const int N = 256;

// Each kernel reads in[i] == i, and leaves 1 in out[threadIdx.x] if it got what it should.

__global__ void refill_tile(const int *in, int *out) {
    __shared__ int tile[N];
    int t = threadIdx.x, sum = 0;
#pragma unroll 1
    for (int page = 0; page < 4; page++) {
        tile[t] = in[t] + page; // BUG-DEVICE
        __syncthreads();
        sum += tile[N - 1 - t]; // BUG-DEVICE
        FIX(__syncthreads());
    }
    out[t] = sum == 4 * (N - 1 - t) + 6;
}

__global__ void reduce(const int *in, int *out) {
    extern __shared__ float sums[];
    int t = threadIdx.x;
    sums[t] = in[t];
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (t < half) sums[t] += sums[t + half];
        FIX(__syncthreads());
    }
    out[t] = t > 0 || sums[0] == N * (N - 1) / 2;
}

__global__ void warp_list(const int *in, int *out) {
    __shared__ double list[N];
    int t = threadIdx.x;
    list[t] = __shfl_xor_sync(~0u, in[t], 1);
    FIX(__syncwarp());
    out[t] = list[t ^ 1] == t;
}

__global__ void half_synced(const int *in, int *out) {
    __shared__ int list[N];
    int t = threadIdx.x;
    list[t] = in[t];
    __syncwarp(t & 16 ? 0xffff0000 : 0xffff);
    int other = t ^ CHOOSE(16, 8);
    out[t] = list[other] == other;
}

__global__ void count_evens(const int *in, int *out) {
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    if (threadIdx.x < 32 && in[threadIdx.x] % 2 == 0) CHOOSE(count++, atomicAdd(&count, 1));
    __syncthreads();
    out[threadIdx.x] = count == 16;
}

__global__ void clear_then_add(const int *in, int *out) {
    __shared__ int bins[16];
    int t = threadIdx.x;
    if (t < 16) bins[t] = 0;
    FIX(__syncthreads());
    atomicAdd(&bins[in[t] / 16], 1);
    __syncthreads();
    out[t] = bins[t % 16] == 16;
}

__global__ void append_then_read(const int *in, int *out) {
    __shared__ int list[N], count;
    int t = threadIdx.x;
    if (t == 0) count = 0;
    __syncthreads();
    int slot = atomicAdd(&count, 1);
    if (slot < N) list[slot] = in[t] + N;
    FIX(__syncthreads());
    out[t] = list[N - 1 - t] / N;
}

__global__ void flag_for_all(const int *in, int *out) {
    __shared__ bool is_wanted;
    out[threadIdx.x] = 0;
    if (threadIdx.x == 0) is_wanted = in[1] == 1;
    FIX(__syncthreads());
    if (is_wanted) out[threadIdx.x] = in[1];
}

__device__ __noinline__ void put(int *slots, int value) { slots[threadIdx.x] = value; }
__device__ __noinline__ int take(const int *slots) {
    FIX(__syncthreads());
    return slots[N - 1 - threadIdx.x];
}

__global__ void behind_a_wrapper(const int *in, int *out) {
    __shared__ int slots[N];
    put(slots, in[threadIdx.x]);
    out[threadIdx.x] = take(slots) == N - 1 - threadIdx.x;
}

__global__ void late_in_a_loop(const int *in, int *out) {
    __shared__ int ring[N];
    int t = threadIdx.x, value = in[t];
    for (int step = 0; step < 2 * N; step++) {
        ring[t] = value;
        if (step != CHOOSE(500, -1)) __syncthreads();
        value = ring[(t + 1) % N];
        __syncthreads();
    }
    out[t] = value == t;
}

__global__ void after_a_long_loop(const int *in, int *out) {
    __shared__ int table[N];
    int t = threadIdx.x, at = t;
    table[t] = in[(t + 1) % N];
    __syncthreads();
    for (int step = 0; step < 200 * N; step++) at = table[at];
    __syncthreads();
    table[t] = at;
    FIX(__syncthreads());
    out[t] = table[N - 1 - t] == N - 1 - t;
}

__global__ void last_block_only(const int *in, int *out) {
    __shared__ int staged[N];
    int t = threadIdx.x;
    bool is_last = blockIdx.x == gridDim.x - 1;
    staged[t] = in[t];
    if (CHOOSE(!is_last, true)) __syncthreads();
    if (is_last) out[t] = staged[N - 1 - t] == N - 1 - t;
}

struct Scratch {
    float4 corners[N];
    unsigned char marks[N];
};

__global__ void bytes_in_a_struct(const int *in, int *out) {
    __shared__ Scratch scratch;
    int t = threadIdx.x;
    scratch.corners[t] = make_float4(in[t], 0, 0, 1);
    scratch.marks[t] = in[t];
    CHOOSE(__syncwarp(), __syncthreads());
    out[t] = scratch.marks[N - 1 - t] == N - 1 - t && scratch.corners[t ^ 1].x == (t ^ 1);
}

__global__ void copy_without_wait(const int *in, int *out) {
    __shared__ __align__(16) int staged[N];
    int t = threadIdx.x;
    if (t < N / 4) __pipeline_memcpy_async(&staged[4 * t], &in[4 * t], 16);
    __pipeline_commit();
    FIX(__pipeline_wait_prior(0));
    __syncthreads();
    out[t] = staged[t] == t;
}

__global__ void wait_for_too_few(const int *in, int *out) {
    __shared__ int stages[2][N];
    int t = threadIdx.x, sum = 0;
    __pipeline_memcpy_async(&stages[0][t], &in[t], sizeof(int));
    __pipeline_commit();
    for (int step = 0; step < 6; step++) {
        if (step < 5) __pipeline_memcpy_async(&stages[(step + 1) % 2][t], &in[t], sizeof(int));
        if (CHOOSE(step < 5, true)) __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        sum += stages[step % 2][N - 1 - t];
        __syncthreads();
    }
    out[t] = sum == 6 * (N - 1 - t);
}

int main() {
    std::vector<int> rising(N);
    for (int i = 0; i < N; i++) rising[i] = i;
    DeviceArray<int> in(rising);
    bool ok = true;
    for (auto kernel : {refill_tile, reduce, warp_list, half_synced, count_evens, clear_then_add,
                        append_then_read, flag_for_all, behind_a_wrapper, late_in_a_loop, after_a_long_loop,
                        last_block_only, bytes_in_a_struct, copy_without_wait, wait_for_too_few}) {
        DeviceArray<int> out(N, 0);
        kernel<<<kernel == last_block_only ? 5000 : 1, N, N * sizeof(float)>>>(in.data, out.data);
        ok &= out.holds_only(1);
    }
    print_result(ok);
}
