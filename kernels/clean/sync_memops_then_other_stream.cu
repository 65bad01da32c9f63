// clean: With SYNC_MEMOPS set,  a blocking upload is complete when it returns.
// flags: -lcuda
#include "check.h"
#include <cuda.h>

int main() {
    static int sent[1024], received[1024];
    int *a, *b;
    unsigned on = 1;
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMalloc(&a, sizeof sent);
    cudaMalloc(&b, sizeof sent);
    bool ok = cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)a) == CUDA_SUCCESS;
    sent[1023] = 42;
    cudaMemcpy(a, sent, sizeof sent, cudaMemcpyHostToDevice);
    cudaMemcpyAsync(b, a, sizeof sent, cudaMemcpyDeviceToDevice, stream);
    cudaStreamSynchronize(stream);
    cudaMemcpy(received, b, sizeof sent, cudaMemcpyDeviceToHost);
    print_result(ok && received[1023] == 42);
}
