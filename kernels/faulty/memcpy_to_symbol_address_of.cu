// fault: cudaMemcpyToSymbol is given &symbol instead of the symbol, so the constant keeps its zero value.
// expect: error[bad-symbol]
#include <stdio.h>

struct Calibration {
    float gain, offset;
};
__constant__ Calibration calibration;

__global__ void calibrate(float *reading, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) reading[i] = reading[i] * calibration.gain + calibration.offset;
}

int main() {
    const int n = 300;
    float reading[n];
    for (int i = 0; i < n; i++) reading[i] = i;

    Calibration measured = {2.0f, 0.5f};
#ifdef FIXED
    cudaMemcpyToSymbol(calibration, &measured, sizeof(measured));
#else
    cudaMemcpyToSymbol(&calibration, &measured, sizeof(measured)); // BUG
#endif
    float *d_reading;
    cudaMalloc(&d_reading, sizeof(reading));
    cudaMemcpy(d_reading, reading, sizeof(reading), cudaMemcpyHostToDevice);
    calibrate<<<3, 128>>>(d_reading, n);
    cudaMemcpy(reading, d_reading, sizeof(reading), cudaMemcpyDeviceToHost);
    cudaFree(d_reading);

    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && reading[i] == 2.0f * i + 0.5f;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
