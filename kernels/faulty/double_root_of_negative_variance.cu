// fault: A variance comes out just below zero, its root is NaN, and a later kernel passes that on.
// expect: warning[not-finite]
// says: launch 2 of deviation
// says: 3 NaN in argument 2
// says: index 70001
// says: read as double
// options: values=1
#include "arrays.h"

__global__ void shift(double *values, double by) { values[blockIdx.x * blockDim.x + threadIdx.x] += by; }

__global__ void deviation(const double *variance, double *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef FIXED
    out[i] = sqrt(fmax(variance[i], 0.0));
#else
    out[i] = sqrt(variance[i]);
#endif
}

int main() {
    const int n = 1 << 18;
    std::vector<double> mean_squares(n, 5);
    mean_squares[70001] = mean_squares[70002] = mean_squares[n - 1] = 1 - 1e-15;
    DeviceArray<double> variance(mean_squares), out(n);
    shift<<<n / 256, 256>>>(variance.data, -1);
    deviation<<<n / 256, 256>>>(variance.data, out.data); // BUG
    shift<<<n / 256, 256>>>(out.data, 1);
    print_result(out.download()[70001] == 1);
}
