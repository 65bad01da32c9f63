// fault: Counts are turned into shares of their total, but nothing was counted, so each is 0 / 0.
// expect: warning[not-finite]
// options: values=1
// says: made 256 NaN in argument 2
#include "arrays.h"

__global__ void to_shares(const float *counts, float *shares, int n) {
    float total = 0;
    for (int i = 0; i < n; i++) total += counts[i];
#ifdef FIXED
    if (total == 0) total = 1;
#endif
    shares[threadIdx.x] = counts[threadIdx.x] / total;
}

int main() {
    const int n = 256;
    DeviceArray<float> counts(n, 0), shares(n, 0);
    to_shares<<<1, n>>>(counts.data, shares.data, n); // BUG
    print_result(shares.holds_only(0));
}
