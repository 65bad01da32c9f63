// clean: A kernel is given two buffers and reads one, while another stream uploads the other.
#include "check.h"

__global__ void add(const int *even, const int *odd, int step, int *sum) {
    atomicAdd(sum, (step % 2 ? odd : even)[threadIdx.x]);
}

int main() {
    const int n = 256;
    int *buffers[2], *pinned, *d_sum, sum;
    cudaStream_t compute, upload;
    CHECK(cudaStreamCreate(&compute));
    CHECK(cudaStreamCreate(&upload));
    CHECK(cudaMallocHost(&pinned, n * sizeof(int)));
    for (int i = 0; i < n; i++) pinned[i] = 1;
    for (int *&buffer : buffers) CHECK(cudaMalloc(&buffer, n * sizeof(int)));
    CHECK(cudaMalloc(&d_sum, sizeof sum));
    CHECK(cudaMemset(d_sum, 0, sizeof sum));
    CHECK(cudaMemcpy(buffers[0], pinned, n * sizeof(int), cudaMemcpyHostToDevice));
    for (int step = 0; step < 4; step++) {
        add<<<1, n, 0, compute>>>(buffers[0], buffers[1], step, d_sum);
        CHECK(cudaMemcpyAsync(buffers[(step + 1) % 2], pinned, n * sizeof(int), cudaMemcpyHostToDevice,
                              upload));
        CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaMemcpy(&sum, d_sum, sizeof sum, cudaMemcpyDeviceToHost));
    print_result(sum == 4 * n);
}
