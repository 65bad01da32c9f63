// fault: cudaMalloc is given the value of an uninitialised local pointer instead of its address.
// expect: error[bad-out-pointer]
// status: 66 signal
#include <stdio.h>
#include <stdlib.h>

__global__ void cube_each(int *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = values[i] * values[i] * values[i];
}

void cube_on_gpu(int *values, int n) {
    int *gpu_values;
#ifdef FIXED
    cudaMalloc((void **)&gpu_values, n * sizeof(int));
#else
    cudaMalloc((void **)gpu_values, n * sizeof(int)); // BUG
#endif
    cudaMemcpy(gpu_values, values, n * sizeof(int), cudaMemcpyHostToDevice);
    cube_each<<<(n + 63) / 64, 64>>>(gpu_values, n);
    cudaMemcpy(values, gpu_values, n * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(gpu_values);
}

int main() {
    int n = 500;
    int *values = (int *)malloc(n * sizeof(int));
    for (int i = 0; i < n; i++) values[i] = i;
    printf("cubing %d numbers\n", n);
    cube_on_gpu(values, n);

    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && values[i] == i * i * i;
    free(values);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
