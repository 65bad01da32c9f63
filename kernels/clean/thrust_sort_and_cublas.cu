// clean: Library kernels take packed structs, unwritten temporary storage and workspaces; beta = 0 leaves C
//   uninitialised, and scalars live on the host or the device.
// flags: -lcublas
#include "check.h"
#include <cublas_v2.h>
#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <vector>

int main() {
    const int side = 128, n = side * side;
    std::vector<int> keys(n);
    std::vector<float> values(n);
    for (int i = 0; i < n; i++) {
        keys[i] = (i * 7919) % n;
        values[i] = keys[i] % side;
    }
    thrust::device_vector<int> d_keys(keys.begin(), keys.end());
    thrust::device_vector<float> d_values(values.begin(), values.end());
    thrust::sort_by_key(d_keys.begin(), d_keys.end(), d_values.begin());
    bool ok = d_keys[0] == 0 && d_keys[n - 1] == n - 1;

    // Sorted, the values form a column-major matrix whose row r holds r everywhere.
    const float *d_a = thrust::raw_pointer_cast(d_values.data());
    float *d_c, *d_sum, sum = 0.0f;
    CHECK(cudaMalloc(&d_c, n * sizeof(float)));
    CHECK(cudaMalloc(&d_sum, sizeof(float)));
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas));
    const float one = 1.0f, zero = 0.0f;
    CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, side, side, side, &one, d_a, side, d_a, side, &zero,
                      d_c, side));
    std::vector<float> c(n);
    CHECK(cublasGetMatrix(side, side, sizeof(float), d_c, side, c.data(), side));
    for (int i = 0; i < n; i++) ok = ok && c[i] == (float)(side * (i % side) * (i / side));

    CHECK(cublasSasum(blas, side, d_a, 1, &sum));
    ok = ok && sum == side * (side - 1) / 2;
    CHECK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    CHECK(cublasSasum(blas, side, d_a + 3, side, d_sum));
    CHECK(cudaMemcpy(&sum, d_sum, sizeof(float), cudaMemcpyDeviceToHost));
    ok = ok && sum == 3 * side;

    CHECK(cublasDestroy(blas));
    CHECK(cudaFree(d_c));
    CHECK(cudaFree(d_sum));
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
