// fault: A kernel on one stream reads what a kernel on another stream is still writing, with no event between
//   them.
// expect: warning[stream-race]
#include <stdio.h>

__global__ void charge(float *volts, float supply, int steps) {
    float v = volts[threadIdx.x];
    for (int s = 0; s < steps; s++) v += 0.001f * (supply - v);
    volts[threadIdx.x] = v;
}

__global__ void digitise(const float *volts, int *code) {
    code[threadIdx.x] = (int)(volts[threadIdx.x] + 0.5f);
}

int main() {
    const int n = 128;
    float *d_volts;
    int *d_code, code[n] = {0};
    cudaMalloc(&d_volts, n * sizeof(float));
    cudaMalloc(&d_code, n * sizeof(int));
    cudaMemset(d_volts, 0, n * sizeof(float));
    cudaDeviceSynchronize();
    cudaStream_t model, readout;
    cudaStreamCreateWithFlags(&model, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&readout, cudaStreamNonBlocking);
    cudaEvent_t charged;
    cudaEventCreateWithFlags(&charged, cudaEventDisableTiming);

    bool ok = true;
    for (int supply = 3; supply <= 12; supply += 3) {
        charge<<<1, n, 0, model>>>(d_volts, supply, 1000000); // BUG
        cudaEventRecord(charged, model);
#ifdef FIXED
        cudaStreamWaitEvent(readout, charged);
#endif
        digitise<<<1, n, 0, readout>>>(d_volts, d_code); // BUG
        cudaDeviceSynchronize();
        cudaMemcpy(code, d_code, sizeof(code), cudaMemcpyDeviceToHost);
        for (int c : code) ok = ok && c == supply;
    }
    cudaEventDestroy(charged);
    cudaStreamDestroy(model);
    cudaStreamDestroy(readout);
    cudaFree(d_volts);
    cudaFree(d_code);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
