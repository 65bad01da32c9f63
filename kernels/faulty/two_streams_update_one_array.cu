// fault: Two streams each add to the same array, with nothing to order them.
// expect: warning[stream-race]
#include "check.h"

__global__ void deposit(int *balance) {
    int old = balance[threadIdx.x];
    for (long long start = clock64(); clock64() - start < 20000000;) {
    }
    balance[threadIdx.x] = old + 1;
}

int main() {
    int *d_balance, balance[256];
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaMalloc(&d_balance, sizeof balance);
    cudaMemset(d_balance, 0, sizeof balance);
    deposit<<<1, 256, 0, first>>>(d_balance);
#ifdef FIXED
    cudaStreamSynchronize(first);
#endif
    deposit<<<1, 256, 0, second>>>(d_balance); // BUG
    cudaMemcpy(balance, d_balance, sizeof balance, cudaMemcpyDeviceToHost);
    cudaFree(d_balance);
    print_result(balance[5] == 2);
}
