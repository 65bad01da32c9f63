// fault: A counter on the device decides which launch of a long loop stores far past its block.
// expect: error[kernel-fault]
// options: budget=0
// says: launch 150001 of advance made
// alone: yes
#include "streams.h"
#include "twins/choose.h"

const int STEPS = 150300;

// By then its marking copy runs in its place.
__global__ void advance(int *values, int bad_step) {
    __shared__ int step;
    if (threadIdx.x == 0) step = ++values[0];
    __syncthreads();
    values[step == bad_step ? 1L << 36 : 1 + threadIdx.x] = step; // BUG-DEVICE
}

int main() {
    int *values, last[2] = {};
    CHECK(cudaMalloc(&values, 33 * sizeof(int)));
    CHECK(cudaMemset(values, 0, 33 * sizeof(int)));
    for (int step = 0; step < STEPS; step++) advance<<<1, 32>>>(values, CHOOSE(150001, -1)); // BUG
    cudaError_t status = cudaMemcpy(last, values, sizeof last, cudaMemcpyDeviceToHost);
    print_result(status == cudaSuccess && last[0] == STEPS && last[1] == STEPS);
    cudaFree(values);
}
