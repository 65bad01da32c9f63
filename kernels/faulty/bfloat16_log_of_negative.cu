// fault: The logarithm of a bfloat16 is taken in place, without regard to its sign.
// expect: warning[not-finite]
// says: 1 NaN
// says: index 98
// says: read as bfloat16
// options: values=1
#include "arrays.h"
#include <cuda_bf16.h>

__global__ void log_magnitude(__nv_bfloat16 *values) {
    float value = __bfloat162float(values[threadIdx.x]);
#ifdef FIXED
    value = fabsf(value);
#endif
    values[threadIdx.x] = __float2bfloat16(logf(value));
}

int main() {
    const int n = 99;
    std::vector<__nv_bfloat16> samples(n, __float2bfloat16(2));
    samples[98] = __float2bfloat16(-1);
    DeviceArray<__nv_bfloat16> values(samples);
    log_magnitude<<<1, n>>>(values.data); // BUG
    print_result(__bfloat162float(values.download()[98]) == 0);
}
