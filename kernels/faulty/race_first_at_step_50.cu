// fault: From step 50 on, a consumer in another stream does not wait for its producer.
// expect: warning[stream-race]
#include "check.h"
#include "timer.h"

__global__ void produce(int *mid, int step) {
    if (step == 50) work_for_ms(30);
    mid[threadIdx.x] = step + 1;
}
__global__ void consume(const int *mid, int *out) { out[threadIdx.x] = mid[threadIdx.x]; }

int main() {
    const int n = 256;
    int *mid, *out, host[n];
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaMalloc(&mid, sizeof host);
    cudaMalloc(&out, sizeof host);
    bool ok = true;
    for (int step = 0; step < 60; step++) {
        produce<<<1, n, 0, first>>>(mid, step);
#ifndef FIXED
        if (step < 50)
#endif
            cudaStreamSynchronize(first);
        consume<<<1, n, 0, second>>>(mid, out); // BUG
        cudaDeviceSynchronize();
        cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
        ok = ok && host[5] == step + 1;
    }
    print_result(ok);
}
