// clean: float4 accesses rely on cudaMalloc's alignment, in a block whose size is no multiple of 16.
// tool: hunt
#include "arrays.h"

__global__ void double_all(float *values, int n) {
    int i = threadIdx.x;
    if (i < n / 4) {
        float4 four = ((float4 *)values)[i];
        ((float4 *)values)[i] = make_float4(2 * four.x, 2 * four.y, 2 * four.z, 2 * four.w);
    }
    if (i < n % 4) values[n - 1 - i] *= 2;
}

int main() {
    const int n = 1001;
    DeviceArray<float> values(n, 3);
    double_all<<<1, 256>>>(values.data, n);
    print_result(values.holds_only(6));
}
