// fault: A square is taken in half precision, where it overflows for two elements.
// expect: warning[not-finite]
// says: 2 Inf
// says: index 37
// says: read as half
// options: values=1
#include "arrays.h"
#include <cuda_fp16.h>

__global__ void scaled_square(const __half *in, __half *out) {
    __half value = in[threadIdx.x], scale = __float2half(1.0f / 512);
#ifdef FIXED
    out[threadIdx.x] = __hmul(__hmul(value, scale), value);
#else
    out[threadIdx.x] = __hmul(__hmul(value, value), scale);
#endif
}

int main() {
    const int n = 101;
    std::vector<__half> values(n, __float2half(2));
    values[37] = values[n - 1] = __float2half(512);
    DeviceArray<__half> in(values), out(n);
    scaled_square<<<1, n>>>(in.data, out.data); // BUG
    print_result(__half2float(out.download()[37]) == 512);
}
