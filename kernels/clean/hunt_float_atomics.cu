// clean: A sum made with float atomics rounds differently in each run, and the program prints all its digits.
// tool: hunt
#include "arrays.h"

__global__ void add_up(const float *values, float *sum) {
    atomicAdd(sum, values[blockIdx.x * blockDim.x + threadIdx.x]);
}

int main() {
    const int n = 1 << 14;
    std::vector<float> terms(n);
    double exact = 0;
    for (int i = 0; i < n; i++) exact += terms[i] = 1.0f / (1 + i % 97);
    DeviceArray<float> values(terms), sum(1, 0);
    add_up<<<n / 64, 64>>>(values.data, sum.data);
    float total = sum.download()[0];
    printf("sum %.9g\n", total);
    print_result(fabs(total - exact) < 1e-3 * exact);
}
