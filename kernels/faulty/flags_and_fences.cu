// fault: Blocks hand data over through counters, flags, locks and grid syncs, with a fence or a sync missing.
// options: instrument=all
// expect: warning[kernel-race]
// says: of reader_without_fence has a race
// says: the reader needs a fence too
// says: of writer_without_fence has a race
// says: put __threadfence() between the write and that atomic
// says: of fence_for_one_block has a race
// says: of write_after_the_flag has a race
// says: of lock_without_release has a race
// says: of lock_without_acquire has a race
// says: of relaxed_flag has a race
// says: of flag_for_one_block has a race
// says: of flag_too_early_in_a_block has a race
// says: of flag_before_the_barrier has a race
// says: of one_thread_waits has a race
// says: of one_grid_sync_of_two has a race
#include "arrays.h"
#include "twins/choose.h"

#include <cooperative_groups.h>
#include <cuda/atomic>

const int BLOCKS = 8, THREADS = 64;

// Each kernel starts with zeros, and leaves BLOCKS in *out if it got what it should.
#define KERNEL(name) __global__ void name(int *data, int *flags, int *out)

KERNEL(reader_without_fence) {
    if (threadIdx.x > 0) return;
    data[blockIdx.x] = blockIdx.x + 1; // BUG-DEVICE
    __threadfence();
    if (atomicAdd(flags, 1) != BLOCKS - 1) return;
    FIX(__threadfence());
    int sum = 0;
    for (int i = 0; i < gridDim.x; i++) sum += data[i] - i; // BUG-DEVICE
    *out = sum;
}

KERNEL(writer_without_fence) {
    __shared__ bool is_last;
    data[blockIdx.x * THREADS + threadIdx.x] = blockIdx.x + 1;
    FIX(__threadfence());
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicAdd(flags, 1) == BLOCKS - 1;
    __syncthreads();
    if (!is_last || threadIdx.x >= BLOCKS) return;
    __threadfence();
    out[1 + threadIdx.x] = data[threadIdx.x * THREADS] - threadIdx.x;
    if (threadIdx.x == 0) *flags = 0, *out = BLOCKS;
}

__device__ void await(int *flag) {
    while (*(volatile int *)flag == 0) continue;
    __threadfence();
}

KERNEL(fence_for_one_block) {
    int me = blockIdx.x, next = (me + 1) % BLOCKS;
    if (threadIdx.x > 0) return;
    data[me] = me + 1;
    CHOOSE(__threadfence_block(), __threadfence());
    atomicExch(&flags[me], 1);
    await(&flags[next]);
    out[me] = data[next] - next + BLOCKS - 1;
}

KERNEL(write_after_the_flag) {
    if (threadIdx.x > 0) return;
    if (blockIdx.x == 0) {
        data[0] = 3;
        FIX(data[1] = 5);
        __threadfence();
        atomicExch(flags, 1);
        CHOOSE(data[1] = 5, );
    } else {
        await(flags);
        out[blockIdx.x - 1] = data[0] + data[1];
    }
}

__device__ void lock(int *flag) {
    while (atomicCAS(flag, 0, 1) != 0) continue;
}

KERNEL(lock_without_release) {
    if (threadIdx.x > 0) return;
    lock(flags);
    __threadfence();
    *out += 1;
    FIX(__threadfence());
    atomicExch(flags, 0);
}

KERNEL(lock_without_acquire) {
    if (threadIdx.x > 0) return;
    lock(flags);
    FIX(__threadfence());
    *out += 1;
    __threadfence();
    atomicExch(flags, 0);
}

using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

KERNEL(relaxed_flag) {
    if (blockIdx.x == 0) {
        data[threadIdx.x] = BLOCKS;
        __syncthreads();
        if (threadIdx.x == 0)
            Flag(*flags).store(1, CHOOSE(cuda::memory_order_relaxed, cuda::memory_order_release));
    } else if (blockIdx.x == 1) {
        while (Flag(*flags).load(cuda::memory_order_acquire) == 0) continue;
        out[threadIdx.x] = data[threadIdx.x];
    }
}

KERNEL(flag_for_one_block) {
    using OwnFlag = cuda::atomic_ref<int, CHOOSE(cuda::thread_scope_block, cuda::thread_scope_device)>;
    if (threadIdx.x > 0) return;
    if (blockIdx.x == 0) {
        *data = BLOCKS;
        OwnFlag(*flags).store(1, cuda::memory_order_release);
    } else {
        while (Flag(*flags).load(cuda::memory_order_acquire) == 0) continue;
        out[blockIdx.x - 1] = *data;
    }
}

KERNEL(flag_before_the_barrier) {
    int t = threadIdx.x;
    if (blockIdx.x == 0) {
        data[t] = BLOCKS;
        __threadfence();
        FIX(__syncthreads());
        if (t == 0) atomicExch(flags, 1);
    } else if (blockIdx.x == 1) {
        await(flags);
        out[t] = data[THREADS - 1 - t];
    }
}

KERNEL(one_thread_waits) {
    int t = threadIdx.x;
    if (blockIdx.x == 0) {
        data[t] = BLOCKS;
        __threadfence();
        __syncthreads();
        if (t == 0) atomicExch(flags, 1);
    } else if (blockIdx.x == 1) {
        if (t == 0) await(flags);
        CHOOSE(__nanosleep(100000), __syncthreads());
        out[t] = data[THREADS - 1 - t];
    }
}

KERNEL(flag_too_early_in_a_block) {
    __shared__ int parcel[2], is_ready;
    if (threadIdx.x == 0) is_ready = 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        FIX(parcel[data[0]] = BLOCKS; __threadfence_block());
        atomicExch(&is_ready, 1);
        CHOOSE(parcel[data[0]] = BLOCKS, );
    } else if (threadIdx.x == 32) {
        while (atomicAdd(&is_ready, 0) == 0) continue;
        __nanosleep(100000);
        __threadfence_block();
        out[blockIdx.x] = parcel[data[1]];
    }
}

KERNEL(one_grid_sync_of_two) {
    auto grid = cooperative_groups::this_grid();
    int me = grid.thread_rank();
#pragma unroll 1
    for (int step = 0; step < BLOCKS; step++) {
        int value = data[(me + THREADS) % grid.size()] + 1;
        grid.sync();
        data[me] = value;
        FIX(grid.sync());
    }
    if (me == 0) *out = data[0];
}

int main() {
    bool ok = true;
    for (auto kernel :
         {reader_without_fence, writer_without_fence, fence_for_one_block, write_after_the_flag,
          lock_without_release, lock_without_acquire, relaxed_flag, flag_for_one_block,
          flag_before_the_barrier, one_thread_waits, flag_too_early_in_a_block, one_grid_sync_of_two}) {
        DeviceArray<int> data(BLOCKS * THREADS, 0), flags(BLOCKS, 0), out(THREADS, 0);
        void *arguments[] = {&data.data, &flags.data, &out.data};
        CHECK(cudaLaunchCooperativeKernel((void *)kernel, BLOCKS, THREADS, arguments));
        ok &= out.download()[0] == BLOCKS;
    }
    print_result(ok);
}
