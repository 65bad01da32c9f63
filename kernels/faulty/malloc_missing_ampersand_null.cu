// fault: cudaMalloc is given the value of a NULL pointer instead of its address, so the output buffer is
//   never allocated.
// expect: error[bad-out-pointer]
#include <stdio.h>

__global__ void to_fahrenheit(const float *celsius, float *fahrenheit, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) fahrenheit[i] = celsius[i] * 1.8f + 32.0f;
}

int main() {
    const int n = 365;
    float celsius[n], fahrenheit[n] = {0};
    for (int i = 0; i < n; i++) celsius[i] = i % 40 - 5.0f;

    float *d_celsius = NULL, *d_fahrenheit = NULL;
    cudaMalloc((void **)&d_celsius, sizeof(celsius));
#ifdef FIXED
    cudaMalloc((void **)&d_fahrenheit, sizeof(fahrenheit));
#else
    cudaMalloc((void **)d_fahrenheit, sizeof(fahrenheit)); // BUG
#endif
    cudaMemcpy(d_celsius, celsius, sizeof(celsius), cudaMemcpyHostToDevice);
    to_fahrenheit<<<(n + 127) / 128, 128>>>(d_celsius, d_fahrenheit, n);
    cudaMemcpy(fahrenheit, d_fahrenheit, sizeof(fahrenheit), cudaMemcpyDeviceToHost);
    cudaFree(d_celsius);
    cudaFree(d_fahrenheit);

    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && fabsf(fahrenheit[i] - (celsius[i] * 1.8f + 32.0f)) < 1e-3f;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
