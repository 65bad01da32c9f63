// fault: Threads hand shared memory over through named barriers, mbarriers and clusters, with a wait missing.
// flags: -arch=sm_90
// options: instrument=all
// expect: warning[kernel-race]
// says: of one_barrier_of_two has a race
// says: of named_barrier_in_groups has a race
// says: of arrive_without_wait has a race
// says: of bulk_copy_without_wait has a race
// says: of pipeline_without_wait has a race
// says: of neighbour_not_ready has a race
// says: of one_cluster_sync_of_two has a race
// says: put cluster.sync() between the two
#include "arrays.h"
#include "twins/choose.h"

#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>

namespace cg = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

const int N = 128, BLOCKS = 4, STEPS = 4;

// Each kernel reads in[i] == i, and leaves 1 for each thread if it got what it should.
#define KERNEL(name) __global__ void name(const int *in, int *out)
#define RESULT out[blockIdx.x * N + threadIdx.x]

__device__ Barrier &new_barrier() {
    __shared__ Barrier barrier;
    if (threadIdx.x == 0) init(&barrier, N);
    __syncthreads();
    return barrier;
}

KERNEL(one_barrier_of_two) {
    __shared__ int tile[N];
    Barrier &barrier = new_barrier();
    int t = threadIdx.x, sum = 0;
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        tile[t] = in[t] + step; // BUG-DEVICE
        barrier.arrive_and_wait();
        sum += tile[N - 1 - t] - step; // BUG-DEVICE
        FIX(barrier.arrive_and_wait());
    }
    RESULT = sum == STEPS * (N - 1 - t);
}

KERNEL(named_barrier_in_groups) {
    __shared__ int tile[N];
    int t = threadIdx.x, sum = 0;
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        tile[t] = in[t] + step;
        asm volatile("bar.sync %0, 64;" ::"r"(1 + t / 64) : "memory");
        sum += tile[t ^ 32] - step;
        FIX(asm volatile("bar.sync %0, 64;" ::"r"(1 + t / 64) : "memory"));
    }
    RESULT = sum == STEPS * (t ^ 32);
}

KERNEL(arrive_without_wait) {
    __shared__ int tile[N];
    Barrier &barrier = new_barrier();
    int t = threadIdx.x;
    tile[t] = in[t];
    auto token = barrier.arrive();
    FIX(barrier.wait(std::move(token)));
    RESULT = tile[N - 1 - t] - in[N - 1 - t] + 1;
    CHOOSE(barrier.wait(std::move(token)), );
}

KERNEL(bulk_copy_without_wait) {
    __shared__ alignas(16) int tile[N];
    Barrier &barrier = new_barrier();
    int t = threadIdx.x;
    cuda::memcpy_async(cg::this_thread_block(), tile, in, cuda::aligned_size_t<16>(sizeof tile), barrier);
    CHOOSE(__syncthreads(), barrier.arrive_and_wait());
    RESULT = tile[t] - t + 1;
    barrier.arrive_and_wait();
}

KERNEL(pipeline_without_wait) {
    __shared__ int tile[N];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
    auto pipe = cuda::make_pipeline(cg::this_thread_block(), &state);
    int t = threadIdx.x, sum = 0;
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        pipe.producer_acquire();
        cuda::memcpy_async(&tile[t], &in[t], cuda::aligned_size_t<4>(sizeof(int)), pipe);
        pipe.producer_commit();
        FIX(pipe.consumer_wait());
        sum += tile[N - 1 - t];
        CHOOSE(pipe.consumer_wait(), );
        pipe.consumer_release();
    }
    RESULT = sum == STEPS * (N - 1 - t);
}

__global__ void __cluster_dims__(2) neighbour_not_ready(const int *in, int *out) {
    __shared__ int tile[N];
    auto cluster = cg::this_cluster();
    int t = threadIdx.x;
    cluster.sync();
    tile[t] = in[t] + cluster.block_rank();
    CHOOSE(__syncthreads(), cluster.sync());
    int other = cluster.block_rank() ^ 1;
    RESULT = cluster.map_shared_rank(tile, other)[t] - t - other + 1;
    cluster.sync();
}

__global__ void __cluster_dims__(2) one_cluster_sync_of_two(const int *in, int *out) {
    __shared__ int inbox[N];
    auto cluster = cg::this_cluster();
    int t = threadIdx.x, sum = 0, *theirs = cluster.map_shared_rank(inbox, cluster.block_rank() ^ 1);
    cluster.sync();
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        theirs[t] = in[t] + step;
        cluster.sync();
        sum += inbox[t] - step;
        FIX(cluster.sync());
    }
    RESULT = sum == STEPS * t;
}

int main() {
    std::vector<int> rising(N);
    for (int i = 0; i < N; i++) rising[i] = i;
    DeviceArray<int> in(rising);
    bool ok = true;
    for (auto kernel :
         {one_barrier_of_two, named_barrier_in_groups, arrive_without_wait, bulk_copy_without_wait,
          pipeline_without_wait, neighbour_not_ready, one_cluster_sync_of_two}) {
        DeviceArray<int> out(BLOCKS * N, 0);
        kernel<<<BLOCKS, N>>>(in.data, out.data);
        ok &= out.holds_only(1);
    }
    print_result(ok);
}
