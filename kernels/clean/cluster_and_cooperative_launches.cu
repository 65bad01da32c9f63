// clean: Blocks wait for each other and read each other's shared memory, through the less common launch
//   calls.
#include "check.h"
#include <cooperative_groups.h>

const int N = 1024;
const size_t BYTES = N * sizeof(int);

namespace cg = cooperative_groups;

__global__ void count_grid(int *count, int *out) {
    atomicAdd(count, 1);
    cg::this_grid().sync();
    out[blockIdx.x * blockDim.x + threadIdx.x] = *(volatile int *)count;
}

__global__ void sum_ranks(int *out) {
#if __CUDA_ARCH__ >= 900
    __shared__ int rank;
    cg::cluster_group cluster = cg::this_cluster();
    if (threadIdx.x == 0) rank = cluster.block_rank();
    cluster.sync();
    int sum = 0;
    for (unsigned i = 0; i < cluster.num_blocks(); i++) sum += *cluster.map_shared_rank(&rank, i);
    cluster.sync();
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
#endif
}

int main() {
    int *d_count, *d_out;
    CHECK(cudaMalloc(&d_count, sizeof(int)));
    CHECK(cudaMalloc(&d_out, BYTES));
    CHECK(cudaMemset(d_count, 0, sizeof(int)));
    void *arguments[] = {&d_count, &d_out};
    CHECK(cudaLaunchCooperativeKernel((void *)count_grid, N / 256, 256, arguments));
    REQUIRE(all_equal(d_out, N, N));

    cudaFuncAttributes built;
    CHECK(cudaFuncGetAttributes(&built, sum_ranks));
    if (built.ptxVersion >= 90) {
        cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
        cluster.val.clusterDim = {4, 1, 1};
        cudaLaunchConfig_t config = {dim3(N / 128), dim3(128), 0, 0, &cluster, 1};
        CHECK(cudaLaunchKernelEx(&config, sum_ranks, d_out));
        REQUIRE(all_equal(d_out, N, 0 + 1 + 2 + 3));
    }
    CHECK(cudaFree(d_count));
    CHECK(cudaFree(d_out));
    puts("result ok");
    return 0;
}
