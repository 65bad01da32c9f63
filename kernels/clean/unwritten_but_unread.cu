// clean: Fresh blocks are copied back only to time the copy, and given as an input whose weight is 0.
#include "arrays.h"

__global__ void blend(const float *old, float weight, float *out) {
    out[threadIdx.x] = weight == 0 ? 1 : 1 + weight * old[threadIdx.x];
}

int main() {
    const int n = 250;
    DeviceArray<float> old(n), out(n);
    old.download();
    blend<<<1, n>>>(old.data, 0, out.data);
    print_result(out.holds_only(1));
}
