// clean: Look-alikes of races: equal values, repeatable updates, volatile warps, masks and flags.
// options: instrument=all
#include "arrays.h"

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>

namespace cg = cooperative_groups;

const int N = 256, BLOCKS = 40;

// Each kernel reads in[i] == i, has N zeros in `scratch`, and counts in *wrong what it should not have got.
#define KERNEL(name) __global__ void name(const int *in, int *scratch, int *wrong)
#define EXPECT(condition) (condition) ? (void)0 : (void)atomicAdd(wrong, 1)

KERNEL(all_fill_one_table) {
    __shared__ int table[8];
    for (int i = 0; i < 8; i++) table[i] = scratch[i] = in[i] + 1;
    int t = threadIdx.x % 8;
    EXPECT(table[t] + scratch[7 - t] == 9);
}

KERNEL(each_warp_fills_one_table) {
    __shared__ int table[32];
    int lane = threadIdx.x % 32;
    table[lane] = in[lane];
    __syncwarp();
    EXPECT(table[31 - lane] + lane == 31);
}

KERNEL(test_then_set) {
    __shared__ int seen[16], bits;
    int t = threadIdx.x;
    if (t < 16) seen[t] = 0;
    if (t == 0) bits = 0;
    __syncthreads();
    int key = in[t] % 16;
    if (!seen[key]) seen[key] = 1;
    if (!scratch[key]) scratch[key] = 1;
    if (key == 3) bits |= 4;
    scratch[16 + key] |= 2;
    __syncthreads();
    EXPECT(seen[t % 16] == 1 && bits == 4);
}

KERNEL(test_then_atomic) {
    __shared__ int largest;
    if (threadIdx.x == 0) largest = 0;
    __syncthreads();
    int value = in[threadIdx.x];
    if (value > largest) atomicMax(&largest, value);
    if (value > scratch[0]) atomicMax(scratch, value);
    if (scratch[1] + value < 0) atomicMin(scratch + 1, value);
    __syncthreads();
    EXPECT(largest == N - 1);
    int old = scratch[2], assumed;
    do old = atomicCAS(scratch + 2, assumed = old, max(old, value));
    while (old != assumed);
}

// Row k and column k are stored again, unchanged, while others read them.
KERNEL(shortest_paths) {
    __shared__ int distance[16][16];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    distance[y][x] = abs(in[x] - y) <= 1 ? abs(x - y) : 99;
    for (int k = 0; k < 16; k++) {
        __syncthreads();
        distance[y][x] = min(distance[y][x], distance[y][k] + distance[k][x]);
    }
    EXPECT(distance[y][x] == abs(x - y));
}

KERNEL(volatile_last_warp) {
    __shared__ int sums[N];
    int t = threadIdx.x;
    sums[t] = in[t];
    __syncthreads();
    for (int half = N / 2; half > 32; half /= 2) {
        if (t < half) sums[t] += sums[t + half];
        __syncthreads();
    }
    volatile int *last = sums;
    if (t < 32) {
#pragma unroll
        for (int half = 32; half > 0; half /= 2) last[t] += last[t + half];
    }
    if (t == 0) EXPECT(sums[0] == N * (N - 1) / 2);
}

// Lanes 0 and 2 never meet, but each meets lane 1 in turn.
KERNEL(handed_along_by_masks) {
    __shared__ int parcel[N];
    int t = threadIdx.x, lane = t % 32;
    parcel[t] = in[t];
    if (lane <= 1) __syncwarp(0b011);
    if (lane == 1 || lane == 2) __syncwarp(0b110);
    if (lane == 2) EXPECT(parcel[t - 2] == t - 2);
}

KERNEL(tiles_and_groups) {
    __shared__ int staged[N];
    auto block = cg::this_thread_block();
    auto tile = cg::tiled_partition<8>(block);
    int t = threadIdx.x;
    for (int round = 0; round < 20; round++) {
        staged[t] = in[t] + round;
        tile.sync();
        EXPECT(staged[t ^ 5] == (t ^ 5) + round);
        tile.sync();
    }
    EXPECT(cg::reduce(tile, 1, cg::plus<int>()) == 8);
    if (t % 3 == 0) {
        auto active = cg::coalesced_threads();
        EXPECT(cg::reduce(active, 1, cg::plus<int>()) == active.size());
    }
    block.sync();
    cg::memcpy_async(block, staged, in, sizeof staged);
    cg::wait(block);
    EXPECT(staged[N - 1 - t] == N - 1 - t);
}

// The upper lanes read from outside the mask, but only the first lane's sum is used. Or the value is dropped.
KERNEL(shuffles_past_the_mask) {
    int lane = threadIdx.x % 32, sum = in[1];
    if (lane < 16) {
        for (int step = 8; step > 0; step /= 2) sum += __shfl_down_sync(0xffff, sum, step);
        if (lane == 0) EXPECT(sum == 16);
    }
    int count = in[5];
    unsigned mask = __ballot_sync(~0u, lane < count);
    if (lane >= count) return;
    sum = 1;
    for (int step = 16; step > 0; step /= 2) {
        int other = __shfl_down_sync(mask, sum, step);
        if (lane + step < count) sum += other;
    }
    if (lane == 0) EXPECT(sum == count);
}

KERNEL(some_threads_leave) {
    __shared__ unsigned char bytes[N];
    int t = threadIdx.x;
    bytes[t] = in[t];
    if (t >= 100) return;
    __syncthreads();
    int other = bytes[t + 100];
    __syncthreads();
    bytes[t + 101] = 0;
    EXPECT(other == t + 100);
}

// Nothing stops the compiler from loading `total` in every thread.
KERNEL(one_thread_owns_a_scalar) {
    __shared__ int total, other[N];
    int t = threadIdx.x;
    if (t == 0) total = in[7];
    other[in[t]] = t;
    int value = t == 0 ? total + 1 : 8;
    EXPECT(value == 8 && other[t] == t);
}

KERNEL(flag_between_warps) {
    __shared__ int parcel[32];
    __shared__ volatile int is_ready;
    int t = threadIdx.x;
    if (t == 0) is_ready = 0;
    __syncthreads();
    if (t < 32) {
        parcel[t] = in[t];
        __syncwarp();
        __threadfence_block();
        if (t == 0) is_ready = 1;
    } else if (t < 64) {
        while (t == 32 && !is_ready) continue;
        __syncwarp();
        EXPECT(parcel[t - 32] + 32 == t);
    }
}

KERNEL(named_barriers) {
    __shared__ int parcel[32];
    int t = threadIdx.x;
    if (t < 32) {
        parcel[t] = in[t];
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else if (t < 64) {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        EXPECT(parcel[t - 32] + 32 == t);
    }
}

// Two warps take turns to write, so each waits as often as the other.
KERNEL(warps_take_turns) {
    __shared__ int parcels[6][32];
    __shared__ cuda::barrier<cuda::thread_scope_block> barriers[2];
    int t = threadIdx.x, lane = t % 32;
    if (t < 2) init(&barriers[t], 64);
    __syncthreads();
#pragma unroll 1
    for (int turn = 0; turn < 6 && t < 64; turn++) {
        if (t / 32 == turn % 2) {
            parcels[turn][lane] = in[lane] + turn;
            (void)barriers[turn % 2].arrive();
        } else {
            barriers[turn % 2].arrive_and_wait();
            EXPECT(parcels[turn][31 - lane] + lane == 31 + turn);
        }
    }
}

// One lane waits on behalf of its warp.
KERNEL(wait_passed_on) {
    __shared__ int parcel[32];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    int t = threadIdx.x;
    if (t == 0) init(&barrier, 33);
    __syncthreads();
    if (t == 32) barrier.arrive_and_wait();
    __syncwarp();
    if (t < 32) {
        parcel[t] = in[t];
        (void)barrier.arrive();
    } else if (t < 64) {
        EXPECT(parcel[t - 32] + 32 == t);
    }
}

// One warp has the fences, and the others only flags in shared memory.
KERNEL(fences_on_behalf_of_a_warp) {
    __shared__ int is_written, is_visible;
    int t = threadIdx.x, me = blockIdx.x, next = (me + 1) % BLOCKS;
    if (t == 0) is_written = is_visible = 0;
    __syncthreads();
    if (t == 0) {
        scratch[BLOCKS + me] = in[me];
        __threadfence_block();
        atomicExch(&is_written, 1);
        while (!atomicAdd(&is_visible, 0)) continue;
        __threadfence_block();
        EXPECT(scratch[BLOCKS + next] * 3 == next * 3);
    } else if (t == 32) {
        while (!atomicAdd(&is_written, 0)) continue;
        __threadfence();
        scratch[me] = 1;
        while (!atomicAdd(&scratch[next], 0)) continue;
        __threadfence();
        atomicExch(&is_visible, 1);
    }
}

KERNEL(last_block_sums) {
    __shared__ int ticket;
    if (threadIdx.x == 0) {
        scratch[1 + blockIdx.x] = 1;
        __threadfence();
        ticket = atomicAdd(scratch, 1);
    }
    __syncthreads();
    if (ticket != BLOCKS - 1 || threadIdx.x >= BLOCKS) return;
    EXPECT(scratch[1 + threadIdx.x] * 3 == 3);
    if (threadIdx.x == 0) scratch[0] = 0;
}

// The last block to arrive knows that the others have read, with no fence.
KERNEL(last_block_resets) {
    if (threadIdx.x > 0) return;
    int step = scratch[1] + 1;
    if (atomicAdd(scratch, step) == BLOCKS - 1) scratch[0] = scratch[1] = 7;
}

KERNEL(grid_sync) {
    if (threadIdx.x == 0) scratch[blockIdx.x] = in[blockIdx.x];
    cg::this_grid().sync();
    int other = (blockIdx.x + 1) % BLOCKS;
    EXPECT(scratch[other] * 2 + 1 == 2 * other + 1);
}

int main() {
    std::vector<int> rising(N);
    for (int i = 0; i < N; i++) rising[i] = i;
    DeviceArray<int> in(rising), wrong(1, 0);
    for (auto kernel :
         {all_fill_one_table, each_warp_fills_one_table, test_then_set, test_then_atomic, shortest_paths,
          volatile_last_warp, handed_along_by_masks, tiles_and_groups, shuffles_past_the_mask,
          some_threads_leave, one_thread_owns_a_scalar, flag_between_warps, named_barriers, warps_take_turns,
          wait_passed_on, fences_on_behalf_of_a_warp, last_block_sums, last_block_resets, grid_sync}) {
        for (int round = 0; round < 8; round++) {
            DeviceArray<int> scratch(N, 0);
            void *arguments[] = {&in.data, &scratch.data, &wrong.data};
            CHECK(cudaLaunchCooperativeKernel((void *)kernel, BLOCKS, N, arguments));
            REQUIRE(wrong.holds_only(0));
        }
    }
    print_result(true);
}
