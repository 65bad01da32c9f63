// fault: A consumer in another stream does not wait for its producer, and its input is not declared const.
// expect: warning[stream-race]
#include "check.h"
#include "timer.h"

__global__ void produce(int *mid) {
    work_for_ms(30);
    mid[threadIdx.x] = 7;
}
__global__ void consume(int *mid, int *out) { out[threadIdx.x] = 2 * mid[threadIdx.x]; }

int main() {
    const int n = 256;
    int *mid, *out, host[n];
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaMalloc(&mid, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaMemset(mid, 0, sizeof host);
    cudaFuncAttributes loaded;
    cudaFuncGetAttributes(&loaded, consume);
    cudaDeviceSynchronize();
    produce<<<1, n, 0, first>>>(mid);
#ifdef FIXED
    cudaStreamSynchronize(first);
#endif
    consume<<<1, n, 0, second>>>(mid, out); // BUG
    cudaDeviceSynchronize();
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    print_result(host[5] == 14);
}
